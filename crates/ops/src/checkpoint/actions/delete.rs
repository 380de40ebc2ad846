//! `checkpoint.delete`.

use arcane_common::text::size;
use arcane_common::{Error, Result};
use arcane_engine::{Planner, Workflow, Writer};
use serde::Serialize;

use super::{Found, OfCheckpoint};
use crate::checkpoint::recovery;
use crate::checkpoint::turn::Turn;
use crate::vault::format::CheckpointId;

pub struct Delete(Found);

#[derive(Serialize)]
pub struct Deleted {
    deleted: CheckpointId,
    freed: String,
    bytes: u64,
}

impl Workflow for Delete {
    type Args = OfCheckpoint;
    type Output = Deleted;

    async fn plan(cx: &Planner, args: OfCheckpoint) -> Result<Self> {
        recovery::reserve(cx).await?;
        let found = Found::by_id(cx, &args.checkpoint_id).await?;
        cx.add_note(format!("Delete checkpoint {}", found.id));
        Ok(Self(found))
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        let Found { id, entry, .. } = &self.0;
        let kind = if entry.has_data {
            "with data"
        } else {
            "files only"
        };
        cx.say(format!("Checkpoint {id} of {:.0} (`{}`, {kind}, {}) is deleted. It may be the only copy of what it holds.", entry.time, entry.cause, size(entry.bytes)));
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Deleted> {
        let Found { id, vault, entry } = self.0;
        // Nothing is settled first, since a change may be stuck for want of this very space.
        let mut turn = Turn::take(cx, &vault, None).await?;
        let deleted = async {
            if turn.lock.index().is_needed(&id) {
                return Err(Error::refused(format!(
                    "Refused: a change that is not finished needs checkpoint {id}."
                ))
                .hint("`project.up` settles it."));
            }
            turn.lock
                .update(|index| index.checkpoints.retain(|entry| entry.number != id.number))
                .await?;
            turn.lock.remove_unlisted().await.map_err(|error| {
                error.context("The checkpoint is off the list, but its files are still there.")
            })
        };
        let result = deleted.await.map(|()| Deleted {
            deleted: id,
            freed: size(entry.bytes),
            bytes: entry.bytes,
        });
        turn.release(cx).await;
        result
    }
}
