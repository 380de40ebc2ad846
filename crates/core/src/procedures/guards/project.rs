//! The guards of a project's name and files.

use arcane_secrets::{Declared, dotenv_value, interpolated};
use serde_json::{Value, json};

use crate::docker::{self, PROJECT_LABEL};
use crate::json::{Json, gather};
use crate::pipeline::Step;
use crate::procedures::OWN_FILES;
use crate::{Error, Result};

/// Two projects with one Compose name share their containers and volumes.
pub(super) async fn name_is_unshared(step: &Step) -> Result<()> {
    let projects = all_projects(step).await?;
    let Some(project) = projects
        .iter()
        .find(|project| project["id"] == step.arg("projectId"))
    else {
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
            || containers(other)
                .iter()
                .any(|id| !id.is_empty() && own.contains(id))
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
    for (name, kind) in OWN_FILES {
        let check = kind.check(step.arg(name));
        check.map_err(|error| {
            Error::bad_call(format!("`{name}` does not parse: {error}.")).hint("Nothing was saved.")
        })?;
    }
    let names = new_names(step).await?;
    if names.is_empty() {
        return Ok(());
    }

    let projects = all_projects(step).await?;
    let (own, others): (Vec<&Value>, Vec<&Value>) = projects
        .iter()
        .partition(|project| project["id"] == step.arg("projectId"));
    let own_containers: Vec<&Value> = own
        .iter()
        .flat_map(|project| gather(project, "runtimeServices.containerId"))
        .collect();
    let containers = match step.containers().await {
        // The projects, at least, can be checked.
        Err(error) if error.is_denial() => Default::default(),
        containers => containers?,
    };
    for name in names.iter().map(|name| compose_name(name)) {
        let is_own = own
            .iter()
            .any(|project| compose_name(project.text("name")) == name);
        let is_theirs = |container: &&Value| {
            container.text(PROJECT_LABEL) == name && !own_containers.contains(&&container["id"])
        };
        let project = others
            .iter()
            .find(|other| compose_name(other.text("name")) == name);
        let user = project.map(|project| format!("project {}", project.text("name")));
        let user = user.or_else(|| {
            containers
                .iter()
                .find(is_theirs)
                .map(|found| format!("container {}", docker::name(found)))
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
    let projects = step
        .whole_list("project.list", json!({"archived": "all"}))
        .await;
    projects.map_err(|error| {
        if error.is_denial() {
            error.context("The check for a shared project name cannot run.")
        } else {
            error
        }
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
    let kept: String = name
        .to_lowercase()
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c))
        .collect();
    kept.trim_start_matches(['_', '-']).to_owned()
}

/// Every name that the call would give a project: in its arguments, or anew in its files.
async fn new_names(step: &Step) -> Result<Vec<String>> {
    let mut stored = Value::Null;
    if step.action.id() == "project.update"
        && OWN_FILES
            .iter()
            .any(|(member, _)| step.args.contains_key(*member))
    {
        stored = step
            .raw()
            .call("project.compose", step.identifiers().into())
            .await?;
    }
    let before = declared_names(|member| stored.text(member));
    let mut names =
        declared_names(|member| step.args.get(member).unwrap_or(stored.at(member)).text(""));
    names.retain(|name| !before.contains(name));

    // A Git sync names its project after itself unless told otherwise.
    let of_syncs = step
        .args
        .list("items")
        .iter()
        .map(|sync| [sync.text("projectName"), sync.text("syncName")]);
    let given = (step.arg("targetType") != "swarm_stack")
        .then(|| [step.arg("projectName"), step.arg("name")]);
    names.extend(
        of_syncs
            .chain(given)
            .filter_map(|choices| choices.into_iter().find(|name| !name.is_empty()))
            .map(str::to_owned),
    );
    Ok(names)
}

/// The project names in a set of files, with variables filled in from their `.env`.
fn declared_names<'t>(text_of: impl Fn(&str) -> &'t str) -> Vec<String> {
    let dotenv = text_of("envContent");
    let in_compose = ["composeContent", "overrideContent"]
        .into_iter()
        .filter_map(|member| Declared::read(text_of(member)).ok()?.name);
    let names = in_compose.chain(dotenv_value(dotenv, "COMPOSE_PROJECT_NAME").map(str::to_owned));
    names
        .map(|name| interpolated(&name, dotenv))
        .filter(|name| !name.is_empty())
        .collect()
}

/// Arcane restarts nothing, and reports success.
pub(super) async fn is_up(step: &Step) -> Result<()> {
    name_is_unshared(step).await?;
    let projects = all_projects(step).await?;
    let project = projects
        .iter()
        .find(|project| project["id"] == step.arg("projectId"));
    match project.filter(|project| {
        project["status"] == "stopped" && docker::deployed_services(project).next().is_none()
    }) {
        Some(_) => Err(Error::refused("The project has no containers to restart.")
            .hint("Start it with `project.up {projectId}`.")),
        None => Ok(()),
    }
}
