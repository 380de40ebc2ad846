//! Taking a rollout back: before any new container has run, and after.

use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::Writer;
use serde_json::json;

use super::{Backing, Outcome, Rollout};
use crate::checkpoint::restore::{self, FromCheckpoint, Restored};
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::deploy::{Ending, Idle, Launch, Lineup, TagMap, Watch, point_tags};
use crate::model::ContainerRow;
use crate::power;
use crate::project::Edit;
use crate::vault::format::{Shape, Stage, Upgrading};

/// The old version has run before, so a short watch tells whether it runs again.
const ROLLBACK_WATCH: Duration = Duration::from_secs(5);

impl Rollout<'_> {
    /// Nothing has been deployed. What was pulled goes from its tags, or a deploy by hand would bring it unwatched.
    pub(super) async fn abandon(mut self, error: Error) -> Error {
        let (cx, is_noted) = (&self.cx.to_the_end(), self.is_noted());
        let is_an_edit_at_stake =
            is_noted || self.order.is_upgrade || error.fault() == Fault::Unconfirmed;
        let has_edited = self.has_edited() && is_an_edit_at_stake;
        let tags = self.tags_to_put_back();
        let undone = async {
            point_tags(cx, &self.before.runtime.path, &tags).await?;
            match &mut self.backing {
                Backing::Turn(turn, _) if is_noted || has_edited => {
                    undo_preparations(cx, turn, &self.state).await
                }
                Backing::None {
                    edit: Some(edit), ..
                } if has_edited => edit.take_back(cx).await,
                _ => Ok(()),
            }
        };
        not_deployed(error, undone.await, has_edited)
    }

    /// Adds the rollback's outcome to `failure`.
    pub(super) async fn roll_back(mut self, failure: Error) -> Error {
        let cx = &self.cx.to_the_end();
        cx.progress("Rolling back");
        let (tags, changes) = (
            self.tags_to_put_back(),
            json!({"changes": self.report.changes}),
        );
        let rolled_back = match &mut self.backing {
            Backing::Turn(turn, _) => by_checkpoint(cx, turn, &self.state, &tags).await,
            Backing::None { edit, .. } => {
                by_images(
                    cx,
                    self.before,
                    edit.as_ref(),
                    &tags,
                    &self.report.still_stopped,
                )
                .await
            }
            Backing::Needless => {
                by_images(cx, self.before, None, &tags, &self.report.still_stopped).await
            }
        };
        let failure = failure.details(changes);
        let hint = match self.backing {
            Backing::Turn(..) => "",
            _ => "Data was not rolled back: what the new version changed in volumes stays changed.",
        };
        match rolled_back {
            Ok(restored) => {
                let (verified, what) = (
                    restored.verified.unwrap_or("nothing runs".to_owned()),
                    what_is_back(&restored.set_aside),
                );
                let details = json!({
                    "outcome": Outcome::RolledBack, "changed": self.has_edited().then_some(false), "rolledBack": format!("{what}, {verified}"),
                    "setAside": restored.replaced.filter(|_| restored.set_aside.is_some()), "notRestored": self.report.not_saved,
                });
                failure.details(details).hint(restored.hint.unwrap_or(hint))
            }
            Err(mut error) => {
                let details = match error.take_details().remove("failed") {
                    Some(failed) if failed != json!([]) => {
                        json!({"rolledBack": "the old images are back, but THEY FAIL TOO", "failedAfterRollback": failed})
                    }
                    _ => {
                        json!({"rolledBack": error.cause().after("NO, the rollback did not end: ")})
                    }
                };
                let checkpoint = self
                    .turn()
                    .zip(self.state.checkpoint)
                    .map(|(turn, number)| turn.lock.vault.id(number));
                let outcome = json!({"outcome": Outcome::Stuck, "checkpointId": checkpoint});
                failure
                    .details(outcome)
                    .details(details)
                    .hint(format!("{hint} The cause may be an edit of its files that had not been deployed before. See `project.diagnose {{projectId}}`.").trim())
            }
        }
    }

    fn tags_to_put_back(&self) -> TagMap {
        self.state
            .pulled_tags
            .clone()
            .into_iter()
            .chain(self.borrowed.clone())
            .collect()
    }
}

/// An upgrade that fails before its rollout has begun must not leave its new tags in the files.
pub async fn drop_untried_edit(cx: &Writer, turn: &mut Turn, error: Error) -> Error {
    let stage = turn
        .lock
        .index()
        .intent
        .as_ref()
        .map(|intent| &intent.stage);
    let Some(&Stage::Editing { number, .. }) = stage else {
        return error;
    };
    let state = Upgrading {
        checkpoint: Some(number),
        ..Upgrading::default()
    };
    not_deployed(
        error,
        undo_preparations(&cx.to_the_end(), turn, &state).await,
        true,
    )
}

fn not_deployed(error: Error, undone: Result<()>, has_edited: bool) -> Error {
    match undone {
        Ok(()) if has_edited => error
            .context("Nothing was deployed, and the edit was taken back.")
            .details(json!({"changed": false})),
        Ok(()) => error.context("Nothing was deployed."),
        Err(stuck) => error
            .context("Nothing was deployed, but not all that led up to it could be taken back.")
            .details(json!({"then": stuck.cause()})),
    }
}

fn what_is_back(set_aside: &Option<String>) -> &'static str {
    match set_aside {
        Some(_) => "the old images and data are back",
        None => "the old images run again",
    }
}

/// No container has been replaced, so only the files need to come back, and what was stopped to start.
pub(super) async fn undo_preparations(
    cx: &Writer,
    turn: &mut Turn,
    state: &Upgrading,
) -> Result<()> {
    turn.drop_half_made(cx).await;
    power::start(cx, &turn.stopped()).await?;
    if let Some(number) = state.checkpoint {
        let contents =
            FromCheckpoint::load(cx, turn, turn.lock.vault.id(number), Shape::Same).await?;
        restore::only_files(cx, turn, contents).await?;
    }
    turn.lock
        .conclude_with(cx, |index| {
            index
                .checkpoints
                .retain(|entry| Some(entry.number) != state.checkpoint)
        })
        .await
}

/// The failed version is no change to undo, so neither its checkpoint nor the one of the rollback counts as one.
pub(super) async fn by_checkpoint(
    cx: &Writer,
    turn: &mut Turn,
    state: &Upgrading,
    tags: &TagMap,
) -> Result<Restored> {
    let number = state
        .checkpoint
        .ok_or_else(|| Error::new(Fault::Unreadable, "The upgrade names no checkpoint."))?;
    turn.renew(cx).await?;
    let site = Site::of_project(cx, &state.project_id).await?;
    let contents = FromCheckpoint::load(cx, turn, turn.lock.vault.id(number), Shape::Same).await?;
    let saved = contents.manifest().services();
    let is_old = |id: &String| saved.iter().any(|service| service.container_id == *id);
    let (is_untried, was_down) = (
        site.own.iter().all(|container| is_old(&container.id)),
        saved.is_empty(),
    );
    point_tags(cx, &site.located()?.files.path, tags).await?;
    if is_untried && site.own.len() == saved.len() {
        return undo_preparations(cx, turn, state)
            .await
            .map(|()| never_replaced());
    }

    let failed = Upgrading {
        has_failed: true,
        pulled_tags: TagMap::new(),
        ..state.clone()
    };
    turn.advance_with(cx, Stage::Upgrading(failed), |index| {
        index.demote(number);
        index.reject(&state.candidates);
        index
            .intent
            .iter_mut()
            .for_each(|intent| intent.borrowed_tags.clear());
    })
    .await?;
    if was_down {
        for container in &site.own {
            power::remove(cx, &container.id).await?;
        }
    }
    restore::roll_back(
        cx,
        turn,
        contents.those(|part| part.is_at_risk).with_services(true),
    )
    .await
}

/// With no checkpoint, only the tags and the edit come back.
async fn by_images(
    cx: &Writer,
    before: &Lineup,
    edit: Option<&Edit>,
    tags: &TagMap,
    idle: &[String],
) -> Result<Restored> {
    if let Some(edit) = edit {
        edit.take_back(cx).await?;
    }
    let (folder, now) = (
        &before.runtime.path,
        Lineup::read(cx, &before.project_id).await?,
    );
    let services = now.services();
    let old_image = |row: &ContainerRow| {
        let reference = services.get(row.labels.service.as_str())?.image.clone()?;
        (!reference.contains("sha256:")).then(|| (reference, row.image_id.clone()))
    };
    point_tags(
        cx,
        folder,
        &before.containers.iter().filter_map(old_image).collect(),
    )
    .await?;
    let is_as_before = |row: &ContainerRow| before.containers.iter().any(|old| old.id == row.id);
    if now.containers.len() == before.containers.len() && now.containers.iter().all(is_as_before) {
        return point_tags(cx, folder, tags)
            .await
            .map(|()| never_replaced());
    }
    let mut watch = Watch::of(&now, ROLLBACK_WATCH);
    watch.ignored = before
        .containers
        .iter()
        .filter(|row| row.is_failing())
        .map(|row| row.labels.service.clone())
        .collect();
    let request = Launch::request(cx, &before.project_id, true).await?;
    let ending = Launch::new(watch, Idle::of(idle.to_vec()))
        .run(cx, &request, true)
        .await;
    point_tags(cx, folder, tags).await?;
    match ending {
        Ending::Works(seen) => Ok(Restored {
            verified: seen.map(|seen| seen.sentence()),
            ..Restored::default()
        }),
        Ending::Unseen(_) => Ok(Restored::unwatched()),
        ending => ending.into_result().map(|_| Restored::default()),
    }
}

fn never_replaced() -> Restored {
    Restored {
        verified: Some("and were never replaced".to_owned()),
        ..Restored::default()
    }
}
