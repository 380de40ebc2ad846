//! The guards of a project's name and files.

use arcane_secrets::FileKind;
use serde_json::{Value, json};

use crate::json::{Json, gather};
use crate::pipeline::Step;
use crate::workflows::docker::{self, PROJECT_LABEL};
use crate::{Error, Fault, Result};

/// Two projects with one Compose name share their containers and volumes.
pub(super) async fn name_is_unshared(step: &Step) -> Result<()> {
    let projects = all_projects(step).await?;
    let Some(project) = projects.iter().find(|project| project["id"] == step.arg("projectId")) else {
        return Ok(());
    };
    // A name set in the files does not show in the list, but the containers that it shares do.
    let containers = |project: &Value| -> Vec<String> {
        gather(project, "runtimeServices.containerId")
            .into_iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()
    };
    let (name, own) = (compose_name(project.text("name")), containers(project));
    let shares = |other: &&Value| {
        compose_name(other.text("name")) == name
            || containers(other).iter().any(|id| !id.is_empty() && own.contains(id))
    };
    match projects.iter().filter(|other| other["id"] != project["id"]).find(shares) {
        None => Ok(()),
        Some(twin) => Err(Error::refused(format!(
            "Refused: project {} ({}) has the same Compose name, so this would hit its containers and volumes too.",
            twin.text("name"),
            twin.text("id"),
        ))
        .hint("First give the duplicate another name with `project.update {projectId, name}`.")),
    }
}

/// Arcane saves a broken `.env` without complaint, and accepts a name that is taken.
pub(super) async fn definition(step: &Step) -> Result<()> {
    for (name, kind) in [
        ("composeContent", FileKind::Compose),
        ("overrideContent", FileKind::Compose),
        ("envContent", FileKind::Dotenv),
    ] {
        let check = kind.check(step.arg(name));
        check.map_err(|error| {
            Error::bad_call(format!("`{name}` does not parse: {error}.")).hint("Nothing was saved.")
        })?;
    }
    let given = ["projectName", "name"].map(|name| step.arg(name)).into_iter().find(|name| !name.is_empty());
    let declared = [(step.arg("composeContent"), "name:"), (step.arg("envContent"), "COMPOSE_PROJECT_NAME=")];
    let mut names: Vec<&str> =
        declared.into_iter().filter_map(|(text, key)| top_level_value(text, key)).collect();
    names.extend(given.filter(|_| step.arg("targetType") != "swarm_stack"));
    for sync in step.args.list("items") {
        names.extend(
            [sync.text("projectName"), sync.text("syncName")].into_iter().find(|name| !name.is_empty()),
        );
    }
    if names.is_empty() {
        return Ok(());
    }

    let projects = all_projects(step).await?;
    let (own, others): (Vec<&Value>, Vec<&Value>) =
        projects.iter().partition(|project| project["id"] == step.arg("projectId"));
    let own_containers: Vec<&Value> =
        own.iter().flat_map(|project| gather(project, "runtimeServices.containerId")).collect();
    let containers = match docker::containers(step).await {
        // The projects, at least, can be checked.
        Err(error) if error.is_denial() => Default::default(),
        containers => containers?,
    };
    for name in names.into_iter().map(compose_name) {
        let is_own = own.iter().any(|project| compose_name(project.text("name")) == name);
        let is_theirs = |container: &&Value| {
            container.text(PROJECT_LABEL) == name && !own_containers.contains(&&container["id"])
        };
        let project = others.iter().find(|other| compose_name(other.text("name")) == name);
        let user = project.map(|project| format!("project {}", project.text("name")));
        let user = user.or_else(|| {
            containers.iter().find(is_theirs).map(|found| format!("container {}", docker::name(found)))
        });
        if let Some(user) = user.filter(|_| !is_own) {
            return Err(Error::refused(format!(
                "Refused: the Compose name {name:?} is in use on this host by {user}."
            ))
            .hint(
                "Two projects with one name would share their containers and volumes. Choose another name.",
            ));
        }
    }
    Ok(())
}

pub(super) async fn all_projects(step: &Step) -> Result<std::sync::Arc<Vec<Value>>> {
    let projects = step.whole_list("project.list", json!({"archived": "all"})).await;
    projects.map_err(|error| match error.fault() {
        Fault::Withheld | Fault::Permission => {
            error.context("The check for a shared project name cannot run.")
        }
        _ => error,
    })
}

/// Whether a listed container belongs to the project.
pub(crate) fn owns(project: &Value, container: &Value) -> bool {
    container.text(PROJECT_LABEL) == compose_name(project.text("name"))
        || container["labels"]
            .get("com.docker.compose.project.working_dir")
            .is_some_and(|folder| *folder == project["path"])
}

/// The name as Compose normalises it.
pub(crate) fn compose_name(name: &str) -> String {
    let kept: String =
        name.to_lowercase().chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).collect();
    kept.trim_start_matches(['_', '-']).to_owned()
}

/// The literal after `key` on the last line that starts with it.
fn top_level_value<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let lines =
        text.trim_start_matches('\u{feff}').lines().map(|line| line.strip_prefix("export ").unwrap_or(line));
    let value = lines.filter_map(|line| line.strip_prefix(key)).next_back()?;
    let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
    Some(value).filter(|value| !value.is_empty() && !value.contains('$'))
}

/// Arcane restarts nothing, and reports success.
pub(super) async fn is_up(step: &Step) -> Result<()> {
    name_is_unshared(step).await?;
    let projects = all_projects(step).await?;
    let project = projects.iter().find(|project| project["id"] == step.arg("projectId"));
    match project.filter(|project| {
        project["status"] == "stopped" && docker::deployed_services(project).next().is_none()
    }) {
        Some(_) => Err(Error::refused("The project has no containers to restart.")
            .hint("Start it with `project.up {projectId}`.")),
        None => Ok(()),
    }
}
