//! Putting saved files back. This deletes files, so its order is strict:
//!
//! 1. Check the archives, and that every path is ours to replace.
//! 2. Save what is there now.
//! 3. Write the intent. From here on each step can be repeated, so a later call can finish the work.
//! 4. Replace the files, and start the containers.

mod backup;
mod checkpoint;
mod checks;
mod drill;
mod images;
mod newcomer;
mod replace;
mod revive;
mod services;

use arcane_common::text::size;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Writer};
pub use backup::FromBackup;
pub use checkpoint::FromCheckpoint;
pub use images::{fetch_missing, local_id};
pub use newcomer::{reserve_discard, run_as_new};
use serde::Serialize;

use super::coverage::Coverage;
use super::recovery::has_run_since;
use super::save::Saving;
use super::site::Site;
use super::turn::Turn;
use crate::deploy::Seen;
use crate::power;
use crate::vault::format::{CheckpointId, Entry, Origin, Part, Purpose, Restoration, Shape, Stage};

/// Something that can be restored.
pub trait Contents: Send + Sync {
    fn origin(&self) -> Origin;

    fn is_of_a_project(&self) -> bool;

    /// Whether it writes the data once more after the containers have been made.
    fn writes_twice(&self) -> bool;

    fn site(&self, cx: &Reader) -> impl Future<Output = Result<Site>> + Send;

    /// Refuses what cannot be restored whole. It removes nothing, and gives the size of the archives.
    /// It renews `site` if it finds the project in a folder that a destroy has kept.
    fn check(
        &mut self,
        cx: &Writer,
        turn: &mut Turn,
        site: &mut Site,
    ) -> impl Future<Output = Result<u64>> + Send;

    /// What it would replace, as far as that exists.
    fn replaces(&self, cx: &Reader, site: &Site) -> impl Future<Output = Result<Vec<Part>>> + Send;

    /// Whether the containers that are there may run on what it has restored.
    fn has_its_containers(&self, _cx: &Reader) -> impl Future<Output = bool> + Send {
        async { true }
    }

    /// Whether no container of the site may run meanwhile.
    fn needs_quiet(&self, site: &Site) -> bool;

    fn write(&mut self, cx: &Writer, turn: &mut Turn) -> impl Future<Output = Result<()>> + Send;

    fn start(
        &mut self,
        cx: &Writer,
        turn: &mut Turn,
    ) -> impl Future<Output = Result<Restored>> + Send;
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    pub restored: Vec<String>,
    /// The files that did not exist then.
    pub removed: Vec<String>,
    /// The checkpoint of what was replaced.
    #[serde(skip)]
    pub replaced: Option<CheckpointId>,
    pub set_aside: Option<String>,
    pub verified: Option<String>,
    #[serde(flatten)]
    pub seen: Option<Seen>,
    /// The services that do not run the image that they ran then.
    pub other_images: Vec<String>,
    pub hint: Option<&'static str>,
}

impl Restored {
    /// For a rollback that has brought the old version back, and so is not stuck, but could not see it work.
    pub fn unwatched() -> Self {
        Self {
            verified: Some("but their watch was cut short".to_owned()),
            ..Self::default()
        }
    }
}

/// `site` must have been read in this turn. `skipped` are the mounts that the caller lets it replace unsaved.
pub async fn run(
    cx: &Writer,
    turn: &mut Turn,
    contents: impl Contents,
    site: Site,
    skipped: &[String],
) -> Result<Restored> {
    restore(cx, turn, contents, site, skipped, false).await
}

/// Takes back a change that has failed. What that left is set aside, but `project.undo` does not return to it.
pub async fn roll_back(cx: &Writer, turn: &mut Turn, contents: FromCheckpoint) -> Result<Restored> {
    let site = contents.site(cx).await?;
    Box::pin(restore(cx, turn, contents, site, &[], true)).await
}

/// Puts back the files of an edit that was never deployed. The intent stays as it is, and each step can be repeated.
pub async fn only_files(cx: &Writer, turn: &mut Turn, contents: FromCheckpoint) -> Result<()> {
    let mut contents = contents.those(|part| part.is_at_risk && !part.is_data);
    if contents.parts().next().is_none() {
        return Ok(());
    }
    write(cx, turn, &mut contents).await
}

async fn restore(
    cx: &Writer,
    turn: &mut Turn,
    mut contents: impl Contents,
    mut site: Site,
    skipped: &[String],
    is_rollback: bool,
) -> Result<Restored> {
    cx.progress("Checking the archives");
    let incoming_bytes = contents
        .check(cx, turn, &mut site)
        .await
        .map_err(|error| error.context("Nothing was changed."))?;
    // Checking data can take minutes, in which a container may have started or stopped.
    if contents.needs_quiet(&site) {
        site = contents.site(cx).await?;
    }
    let saving = Saving {
        incoming_bytes,
        purpose: if is_rollback {
            Purpose::Spare
        } else {
            Purpose::Undo
        },
        ..saving(cx, &site, &contents, skipped).await?
    };
    let saved = saving.run(cx, turn, &site).await?;

    let (cx, number) = (&cx.to_the_end(), saved.entry.number);
    let data_bytes: u64 = saved
        .manifest
        .parts
        .iter()
        .filter(|part| part.is_data)
        .filter_map(|part| part.archive)
        .map(|seal| seal.bytes)
        .sum();
    // A restore can bring back neither what was not saved, nor that a project did not exist.
    let has_way_back =
        saved.gaps.is_empty() && (site.project.is_some() || !contents.is_of_a_project());
    let restoration = Restoration {
        replaced: (has_way_back && !is_rollback).then_some(number),
        is_rollback,
        skipped: skipped.to_vec(),
        ..Restoration::of(contents.origin())
    };
    let entry = Entry {
        is_set_aside: true,
        ..saved.entry
    };
    turn.advance(cx, Some(entry), Stage::Restoring(restoration.clone()))
        .await?;
    let replaced = Some(site.vault.id(number)).filter(|_| saved.manifest.bytes() > 0);
    let finished = finish(cx, turn, contents, restoration).await;
    Ok(Restored {
        replaced,
        set_aside: (data_bytes > 0).then(|| size(data_bytes)),
        ..finished?
    })
}

/// Finishes a restore that another call began.
pub async fn resume(cx: &Writer, turn: &mut Turn, restoration: Restoration) -> Result<Restored> {
    match restoration.from.clone() {
        Origin::Backup {
            volume,
            backup_id,
            paths,
        } => {
            resume_with(
                cx,
                turn,
                FromBackup::new(&turn.lock.vault, volume, backup_id, paths),
                restoration,
            )
            .await
        }
        Origin::Checkpoint {
            id,
            parts,
            with_services,
            shape,
        } => {
            let contents = FromCheckpoint::load(cx, turn, id, shape)
                .await?
                .choosing(parts, with_services);
            resume_with(cx, turn, contents, restoration).await
        }
    }
}

/// Whether trying again would change nothing: Arcane has answered, and the answer is no.
pub fn is_final(error: &Error) -> bool {
    error.is_unavailable()
        || matches!(
            error.fault(),
            Fault::Failed | Fault::Refused | Fault::BadCall | Fault::NotFound | Fault::Unreadable
        )
}

async fn resume_with(
    cx: &Writer,
    turn: &mut Turn,
    contents: impl Contents,
    restoration: Restoration,
) -> Result<Restored> {
    let site = contents.site(cx).await?;
    // Someone may have started the half-restored project, and what it wrote since is not ours to drop.
    let will_write =
        !restoration.is_written || (!restoration.is_deployed && contents.writes_twice());
    let left_at = turn
        .lock
        .index()
        .intent
        .as_ref()
        .and_then(|intent| intent.left_at);
    if will_write && contents.needs_quiet(&site) && has_run_since(cx, &site, left_at).await? {
        let saving = Saving {
            purpose: Purpose::Kept,
            note: Some("Written while a restore was unfinished".to_owned()),
            ..saving(cx, &site, &contents, &restoration.skipped).await?
        };
        let saved = saving.run(cx, turn, &site).await?;
        turn.advance(cx, Some(saved.entry), Stage::Restoring(restoration.clone()))
            .await?;
    }
    finish(cx, turn, contents, restoration).await
}

async fn saving(
    cx: &Reader,
    site: &Site,
    contents: &impl Contents,
    skipped: &[String],
) -> Result<Saving> {
    let mut coverage = Coverage::of_files(site, &[]);
    contents
        .replaces(cx, site)
        .await?
        .into_iter()
        .for_each(|part| coverage.add(part));
    let is_quiet = contents.needs_quiet(site);
    Ok(Saving {
        stops_all: is_quiet,
        keeps_images: is_quiet && site.project.is_some(),
        ..Saving::before_change(coverage.skipping(skipped))
    })
}

/// Each half gets a second try. If the files still cannot be written, those that were replaced come back.
async fn finish(
    cx: &Writer,
    turn: &mut Turn,
    mut contents: impl Contents,
    restoration: Restoration,
) -> Result<Restored> {
    if !restoration.is_written {
        if write(cx, turn, &mut contents).await.is_err()
            && let Err(error) = write(cx, turn, &mut contents).await
        {
            return Err(match restoration.replaced.filter(|_| is_final(&error)) {
                Some(number) => match Box::pin(take_back(cx, turn, number)).await {
                    Ok(_) => {
                        error.context("The restore failed, and all that it had replaced is back.")
                    }
                    Err(after) => error
                        .context("The restore failed, and so did taking it back.")
                        .details(serde_json::json!({"then": after.cause()})),
                },
                None => error.context("The restore is not finished."),
            });
        }
        turn.note(cx, |restoration| restoration.is_written = true)
            .await?;
    }
    let mut started = contents.start(cx, turn).await;
    // Even a refusal may pass, and to give up now would leave the project stopped. A failure that comes after
    // the intent has ended is the watch's own.
    if turn.lock.index().intent.is_some()
        && started
            .as_ref()
            .is_err_and(|error| error.fault() != Fault::Cancelled)
    {
        started = start_again(cx, turn, &mut contents).await;
    }
    let is_written = turn
        .lock
        .index()
        .restoration()
        .is_none_or(|restoration| restoration.is_written);
    // The containers of another version must not start on the data that has come back.
    let may_end = match &started {
        Ok(_) => true,
        Err(error) => is_final(error) && contents.has_its_containers(cx).await,
    };
    if may_end && is_written && turn.lock.index().intent.is_some() {
        turn.dismiss(cx).await;
        if started.is_err() {
            let _ = power::start(cx, &turn.stopped()).await;
        }
        // The work is done. If this is not noted, the next call only starts the containers once more.
        let _ = turn.lock.conclude(cx).await;
    }
    started.map_err(|error| {
        error.context(if is_written {
            "The files are restored."
        } else {
            "The restore is not finished."
        })
    })
}

/// A start may write the data a second time. If it broke off there, the data is not whole.
async fn start_again(
    cx: &Writer,
    turn: &mut Turn,
    contents: &mut impl Contents,
) -> Result<Restored> {
    let restoration = turn.lock.index().restoration();
    if restoration.is_some_and(|restoration| !restoration.is_written) {
        turn.dismiss(cx).await;
        write(cx, turn, contents).await?;
        turn.note(cx, |restoration| restoration.is_written = true)
            .await?;
    }
    contents.start(cx, turn).await
}

async fn write(cx: &Writer, turn: &mut Turn, contents: &mut impl Contents) -> Result<()> {
    let written = contents.write(cx, turn).await;
    if written.is_err() {
        turn.dismiss(cx).await;
    }
    written
}

async fn take_back(cx: &Writer, turn: &mut Turn, number: u32) -> Result<Restored> {
    let contents = FromCheckpoint::load(cx, turn, turn.lock.vault.id(number), Shape::Same).await?;
    let contents = contents.those(|part| part.is_at_risk);
    let restoration = Restoration::of(contents.origin());
    // The restore that failed is no change to undo.
    turn.lock.update(|index| index.demote(number)).await?;
    turn.advance(cx, None, Stage::Restoring(restoration.clone()))
        .await?;
    finish(cx, turn, contents, restoration).await
}

/// Stops whatever of the site runs. Normally the checkpoint before has done so.
async fn quieten(cx: &Writer, turn: &mut Turn, site: &Site) -> Result<()> {
    turn.stop(
        cx,
        &power::in_start_order(&site.running().collect::<Vec<_>>(), &site.own),
    )
    .await
}

fn is_folder(part: &Part) -> bool {
    part.root.is_some_and(|root| root.is_folder())
}
