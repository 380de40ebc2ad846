//! The guards of a project's state and files.

use arcane_common::{Error, Result};
use arcane_engine::{Planner, Reader};
use serde::Deserialize;

use crate::model::{OWN_FILES, OwnFiles, ProjectRow};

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
