//! The workflows that make, use or wait for checkpoints.

mod applied;
mod archive;
mod backup;
mod browse;
mod create;
mod delete;
mod destroy;
mod download;
mod in_turn;
mod inbox;
mod preflight;
mod protect;
mod restore;
mod rotate;
mod stop;
mod transfer;
mod undo;
mod up;
mod upgrade;
mod upload;

pub use applied::Editing;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Writer};
pub use backup::RestoreBackup;
pub use browse::{get, list};
pub use create::Create;
pub use delete::Delete;
pub use destroy::Destroy;
pub use download::Download;
pub use in_turn::InTurn;
pub use protect::Checkpointed;
pub use restore::Restore;
pub use rotate::Rotate;
use serde::Deserialize;
use serde_json::json;
pub use stop::{Start, Stop};
pub use transfer::Transfer;
pub use undo::Undo;
pub use up::Up;
pub use upgrade::Upgrade;
pub use upload::Upload;

use super::recovery;
use crate::model::{ProjectRow, compose_name};
use crate::next::Next;
use crate::settings::Settings;
use crate::vault::Vault;
use crate::vault::format::{CheckpointId, Entry, Index};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfCheckpoint {
    checkpoint_id: String,
}

/// A checkpoint that exists.
struct Found {
    id: CheckpointId,
    vault: Vault,
    entry: Entry,
}

/// A rename leaves a project's earlier checkpoints in the vault of its old name.
struct History {
    id: String,
    /// The vault of its present name.
    own: (Vault, Index),
    others: Vec<(Vault, Index)>,
}

impl Found {
    async fn by_id(cx: &Reader, given: &str) -> Result<Self> {
        let id = CheckpointId::try_from(given.to_owned()).map_err(|_| no_such_checkpoint(given))?;
        let vault = Vault::of(&id.subject);
        let entry = vault
            .index(cx)
            .await?
            .entry(id.number)
            .cloned()
            .ok_or_else(|| no_such_checkpoint(given))?;
        Ok(Self { id, vault, entry })
    }
}

fn no_such_checkpoint(id: impl std::fmt::Display) -> Error {
    Error::new(
        Fault::NotFound,
        format!("There is no checkpoint {id} on this host."),
    )
    .hint("See `checkpoint.list`. An ID reads like blog.7.")
}

/// The vaults of a project that is given by its ID or its name, and may have been destroyed.
/// Reading them all is slow, so that is left out if the one of its present name `suffices`.
async fn vaults_of(cx: &Reader, project: &str, suffices: fn(&Index) -> bool) -> Result<History> {
    let rows = ProjectRow::all(cx).await?;
    let row = rows.iter().find(|row| row.id == project).or_else(|| {
        rows.iter()
            .find(|row| compose_name(&row.name) == compose_name(project))
    });
    let vault = Vault::of(compose_name(row.map_or(project, |row| &row.name)));
    let id = row.map_or(project, |row| &row.id).to_owned();
    let index = vault.index(cx).await?;
    let mut others = match suffices(&index) {
        true => Vec::new(),
        false => Vault::readable_indexes(cx, &vault).await?,
    };
    others.retain(|(_, index)| {
        index
            .checkpoints
            .iter()
            .any(|entry| entry.project_id.as_ref() == Some(&id))
    });
    if row.is_none() && index.checkpoints.is_empty() && others.is_empty() {
        return Err(Error::new(
            Fault::NotFound,
            format!("No project or checkpoint is called {project:?}."),
        )
        .hint("See `project.list` and `checkpoint.list`."));
    }
    Ok(History {
        id,
        own: (vault, index),
        others,
    })
}

/// The vault in which the project's last change is, or one that has not ended.
async fn vault_of(cx: &Reader, project: &str) -> Result<(Vault, Index)> {
    // A project that has had another name since left this one by an update, or by the undo of one.
    let has_kept_its_name = |index: &Index| {
        index.last_change().is_some_and(|entry| {
            !["project.update", "project.undo"].contains(&entry.cause.as_str()) || entry.has_data
        })
    };
    let History { id, own, others } = vaults_of(cx, project, has_kept_its_name).await?;
    let changed_at = |index: &Index| index.last_change().map(|entry| entry.time);
    let is_later = |(_, index): &(Vault, Index)| {
        let is_ours = |entry: &Entry| entry.project_id.as_ref() == Some(&id);
        own.1.intent.is_none()
            && index.last_change().is_some_and(is_ours)
            && changed_at(index) > changed_at(&own.1)
    };
    let later = others
        .into_iter()
        .filter(is_later)
        .max_by_key(|(_, index)| changed_at(index));
    Ok(later.unwrap_or(own))
}

/// Lets the call take a turn, unless automatic checkpoints are off or not allowed. Then it gives the reason.
pub async fn why_no_turn(cx: &Planner) -> Result<Option<Error>> {
    let off = |why: &str| Ok(Some(Error::new(Fault::Forbidden, why)));
    if cx.own_request().args().get("noCheckpoint") == Some(&true.into()) {
        return off("`noCheckpoint` is set.");
    }
    if cx.settings::<Settings>().keep.is_zero() {
        return off("Checkpoints are off (ARCANE_MCP_CHECKPOINT_KEEP).");
    }
    match recovery::reserve(cx).await {
        Err(error) if error.is_unavailable() => Ok(Some(error)),
        reserved => reserved.map(|()| None),
    }
}

/// Whether a helper has failed for a cause that trying again would not remove.
fn is_impossible(error: &Error) -> bool {
    let said = error.quote().unscrubbed();
    error.is_unavailable()
        || (error.fault() == Fault::Failed
            && ["pull", "No such image", "executable file not found"]
                .iter()
                .any(|words| said.contains(words)))
}

fn on_this_host(cx: &Reader, next: Next) -> String {
    match cx.host() == cx.config().default_environment {
        true => next.to_string(),
        false => next.on_host(cx.host()).to_string(),
    }
}

/// Has the answer say how the change is taken back.
fn tell_undo(cx: &Writer, id: &CheckpointId, project: Option<&str>) {
    let next = match project {
        Some(name) => Next::new("project.undo").with("projectId", name),
        None => Next::new("checkpoint.restore").with("checkpointId", id.to_string()),
    };
    cx.remark(json!({"undo": on_this_host(cx, next), "checkpointId": id}));
}

fn tell_no_undo(cx: &Writer, why: &Error) {
    cx.remark(json!({"noUndo": why.cause()}));
}
