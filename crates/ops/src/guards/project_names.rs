//! Two projects with one Compose name share their containers and volumes, and Arcane allows that.

use arcane_common::{Error, Result};
use arcane_engine::{Planner, Reader};
use arcane_secrets::{Declared, dotenv_value, interpolated};
use serde::Deserialize;

use super::projects::{ProjectId, all_projects};
use crate::model::{ContainerRow, OwnFiles, ProjectFiles, ProjectRow, compose_name};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    /// A project that is being created has none.
    project_id: Option<String>,
    name: Option<String>,
    #[serde(flatten)]
    files: OwnFiles,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sync {
    project_id: Option<String>,
    project_name: Option<String>,
    #[serde(alias = "syncName")]
    name: Option<String>,
    target_type: Option<String>,
}

#[derive(Deserialize)]
pub struct Syncs {
    items: Vec<Sync>,
}

pub async fn is_unshared(cx: Planner, args: ProjectId) -> Result<()> {
    let projects = all_projects(&cx).await?;
    let Some(project) = projects
        .iter()
        .find(|project| project.id == args.project_id)
    else {
        return Ok(());
    };
    // A name set in the files does not show in the list, but the containers that it shares do.
    let shares = |other: &&ProjectRow| {
        compose_name(&other.name) == compose_name(&project.name)
            || other
                .container_ids()
                .any(|id| project.container_ids().any(|own| own == id))
    };
    match projects.iter().filter(|other| other.id != project.id).find(shares) {
        None => Ok(()),
        Some(twin) => Err(Error::refused(format!(
            "Refused: project {} ({}) has the same Compose name, so this would hit its containers and volumes too.",
            twin.name, twin.id,
        ))
        .hint("First give the duplicate another name with `project.update {projectId, name}`.")),
    }
}

/// Checks every name that a create or an update would give a project: in its arguments, or anew in its files.
pub async fn is_free(cx: Planner, args: Definition) -> Result<()> {
    let stored = match &args.project_id {
        Some(id) if !args.files.is_empty() => ProjectFiles::get(&cx, id).await?.own(),
        _ => OwnFiles::default(),
    };
    let before = declared_names(&stored);
    let mut names = declared_names(&args.files.over(stored));
    names.retain(|name| !before.contains(name));
    names.extend(args.name.filter(|name| !name.is_empty()));
    refuse_taken(&cx, &names, args.project_id.as_deref()).await
}

pub async fn is_free_for_sync(cx: Planner, sync: Sync) -> Result<()> {
    refuse_taken(
        &cx,
        sync.project_name().as_slice(),
        sync.project_id.as_deref(),
    )
    .await
}

pub async fn are_free_for_syncs(cx: Planner, syncs: Syncs) -> Result<()> {
    refuse_taken(
        &cx,
        &syncs
            .items
            .iter()
            .filter_map(Sync::project_name)
            .collect::<Vec<_>>(),
        None,
    )
    .await
}

impl Sync {
    /// A Git sync names its project after itself unless told otherwise.
    fn project_name(&self) -> Option<String> {
        let name = [&self.project_name, &self.name]
            .into_iter()
            .flatten()
            .find(|name| !name.is_empty());
        name.filter(|_| self.target_type.as_deref() != Some("swarm_stack"))
            .cloned()
    }
}

/// Refuses a name that anything but the project `own_id` has on this host.
pub async fn refuse_taken(cx: &Reader, names: &[String], own_id: Option<&str>) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let projects = all_projects(cx).await?;
    let own = projects
        .iter()
        .find(|project| Some(project.id.as_str()) == own_id);
    let containers = match ContainerRow::all(cx).await {
        // The projects, at least, can be checked.
        Err(error) if error.is_unavailable() => Vec::new(),
        containers => containers?,
    };
    let is_own = |container: &ContainerRow| {
        own.is_some_and(|own| own.container_ids().any(|id| id == container.id))
    };
    for name in names.iter().map(|name| compose_name(name)) {
        if own.is_some_and(|own| compose_name(&own.name) == name) {
            continue;
        }
        let project = projects
            .iter()
            .find(|other| compose_name(&other.name) == name);
        let container = containers
            .iter()
            .find(|container| container.labels.project == name && !is_own(container));
        let user = match (project, container) {
            (Some(project), _) => format!("project {}", project.name),
            (None, Some(container)) => format!("container {}", container.name()),
            (None, None) => continue,
        };
        return Err(Error::refused(format!("Refused: the Compose name {name:?} is in use on this host by {user}."))
            .hint("Two projects with one name would share their containers and volumes. Choose another name."));
    }
    Ok(())
}

/// The project names in a set of files, with variables filled in from their `.env`.
pub fn declared_names(files: &OwnFiles) -> Vec<String> {
    let dotenv = files.dotenv();
    let in_file = |member| Declared::read(files.get(member)?.expose()).ok()?.name;
    let in_compose = ["composeContent", "overrideContent"]
        .into_iter()
        .filter_map(in_file);
    let names =
        in_compose.chain(dotenv_value(dotenv.expose(), "COMPOSE_PROJECT_NAME").map(str::to_owned));
    names
        .map(|name| interpolated(&name, dotenv.expose()))
        .filter(|name| !name.is_empty())
        .collect()
}
