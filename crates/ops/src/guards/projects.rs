//! The guards of a project's state and files.

use arcane_catalog::Effect;
use arcane_common::{Error, Result};
use arcane_engine::{Planner, Reader};
use arcane_secrets::interpolated;
use serde::Deserialize;

use crate::files::Sources;
use crate::model::{OWN_FILES, OwnFiles, ProjectFiles, ProjectRow, Runtime};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectId {
    pub project_id: String,
}

/// Changes of one project take turns, so that none works from what another is about to replace.
pub async fn take_turns(cx: Planner, args: ProjectId) -> Result<()> {
    cx.take_turns_at(&format!("project {}", args.project_id));
    Ok(())
}

/// Arcane restarts nothing, and reports success.
pub async fn has_containers(cx: Planner, args: ProjectId) -> Result<()> {
    if all_projects(&cx)
        .await?
        .iter()
        .any(|project| project.id == args.project_id && project.is_down())
    {
        return Err(Error::refused("The project has no containers to restart.")
            .hint("Start it with `project.up {projectId}`."));
    }
    Ok(())
}

/// A plain deploy removes the containers of services that the files no longer have, if a variable says so or
/// the project comes from Git. No argument turns that off.
pub async fn orphans_need_a_yes(cx: Planner, args: ProjectId) -> Result<()> {
    let project = Runtime::get(&cx, &args.project_id).await?;
    let orphans: Vec<&str> = project
        .deployed()
        .filter(|service| !service.config.is_known())
        .map(|service| service.name.as_str())
        .collect();
    if orphans.is_empty() || project.defined().next().is_none() {
        return Ok(());
    }
    let sources = Sources::read(
        &cx,
        &args.project_id,
        &ProjectFiles::get(&cx, &args.project_id).await?,
    )
    .await;
    let is_asked_for = sources.map_or(true, |sources| {
        let value = interpolated("$COMPOSE_REMOVE_ORPHANS", sources.dotenv().expose());
        ["1", "t", "true"].contains(&value.to_lowercase().as_str())
    });
    if is_asked_for
        || project
            .git_ops_managed_by
            .as_ref()
            .is_some_and(|sync| !sync.is_empty())
    {
        cx.raise_to(Effect::Destructive);
        cx.say_names(
            "Removed, because the files no longer have their services",
            &orphans,
        );
    }
    Ok(())
}

/// Arcane saves a broken `.env` without complaint.
pub async fn files_parse(_: Planner, files: OwnFiles) -> Result<()> {
    OWN_FILES.into_iter().try_for_each(|(member, kind)| {
        let checked = kind.check(files.text(member).expose());
        checked.map_err(|error| {
            Error::bad_call(format!("`{member}` does not parse: {error}."))
                .hint("Nothing was saved.")
        })
    })
}

pub(super) async fn all_projects(cx: &Reader) -> Result<Vec<ProjectRow>> {
    match ProjectRow::all(cx).await {
        Err(error) if error.is_unavailable() => {
            Err(error.context("The check for a shared project name cannot run."))
        }
        projects => projects,
    }
}
