//! The calls that mend a finding.

use arcane_secrets::Written;
use serde_json::{Value, json};

use crate::diagnosis::facts::{Facts, Member, Place, Project};
use crate::next::Next;

pub fn on_project(action: &'static str, project: &Project) -> Next {
    Next::new(action).with("projectId", project.name.as_str())
}

pub fn on_container(action: &'static str, name: &str) -> Next {
    Next::new(action).with("containerId", name)
}

/// A change of the member's service whose value only its owner knows.
pub fn configure(facts: &Facts, member: &Member) -> Option<Next> {
    let next = on_project("project.configure", facts.project_of(member)?);
    Some(next.with("services", json!([member.service()])))
}

pub fn set_key(facts: &Facts, member: &Member, key: &str, value: impl Into<Value>) -> Option<Next> {
    Some(
        configure(facts, member)?
            .with("set", json!({key: value.into()}))
            .with("apply", true),
    )
}

pub fn edit_file(facts: &Facts, path: &str) -> Option<Next> {
    Some(on_project("project.edit", facts.project.as_ref()?).with("file", path))
}

/// Puts `new` in the place of `old` in a setting, where that is written.
pub fn replace(facts: &Facts, member: &Member, place: Place, old: &str, new: &str) -> Option<Next> {
    match place {
        Place::File(path) => Some(
            edit_file(facts, path)?
                .with("find", old)
                .with("replace", new),
        ),
        // Any other value holds more than `old`, and may hold a secret.
        Place::Variable(name) if member.container.config.variable(name) == Some(old) => {
            set_variable(facts, member, name, new)
        }
        _ => configure(facts, member),
    }
}

pub fn set_variable(facts: &Facts, member: &Member, name: &str, value: &str) -> Option<Next> {
    let project = facts.project_of(member)?;
    match dotenv_name(project, member, name) {
        Some(name) => Some(
            on_project("project.set_env", project)
                .with("set", json!({name: value}))
                .with("apply", true),
        ),
        None => set_key(facts, member, &format!("environment.{name}"), value),
    }
}

/// How the Compose files write one of the member's variables.
pub fn written<'p>(project: &'p Project, member: &Member, name: &str) -> Option<&'p Written> {
    let mut all = project.written.iter().rev();
    all.find(|(service, written)| service == member.service() && written.name == name)
        .map(|(_, written)| written)
}

/// The variable of `.env` that one of the member's variables takes its whole value from.
pub fn dotenv_name(project: &Project, member: &Member, name: &str) -> Option<String> {
    let mut names = Written::in_dotenv(project.dotenv.expose())
        .into_iter()
        .map(|entry| entry.name);
    match written(project, member, name) {
        Some(written) => {
            let reference = written.value.expose().strip_prefix('$')?;
            let reference = reference
                .trim_start_matches('{')
                .split([':', '-', '?', '}'])
                .next()?;
            let is_whole = written.value.expose().matches('$').count() == 1
                && (written.value.expose().ends_with('}')
                    || written.value.expose().ends_with(reference));
            names.find(|name| is_whole && name == reference)
        }
        None => names.find(|other| other == name),
    }
}
