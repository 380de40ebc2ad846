//! `project.undo`: restores what the last change put at risk. An undo is a change too, so a second one redoes.

use arcane_catalog::{Confirm, Effect};
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Workflow, Writer};
use serde::{Deserialize, Serialize};

use serde_json::json;

use super::restore::another_project;
use super::{Found, Restore, vault_of};
use crate::checkpoint::recovery;
use crate::checkpoint::restore::{Contents, FromCheckpoint, Restored};
use crate::checkpoint::turn::Turn;
use crate::model::{ProjectRow, compose_name};
use crate::vault::Vault;
use crate::vault::format::{Index, Manifest, Shape, Source, Stage};

const DESTROY: &str = "project.destroy";
const UNREAD: &str = "The checkpoint cannot be read beforehand. If it holds data, that comes back too, and the present data is set aside.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    #[serde(default)]
    skip_data: Vec<String>,
}

pub enum Undo {
    Restore(Box<Restore>),
    /// The last thing that happened was cut short, and settling it is all that the caller can mean.
    Settle(Vault),
    /// Arcane will not show a volume's files, so the checkpoint can be read only once the lock is taken.
    Unread {
        vault: Vault,
        skipped: Vec<String>,
        asks: bool,
    },
}

#[derive(Serialize)]
pub struct Undone {
    /// The action whose change is taken back.
    undone: Option<String>,
    #[serde(flatten)]
    restored: Restored,
}

impl Workflow for Undo {
    type Args = Args;
    type Output = Undone;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        recovery::reserve(cx).await?;
        match Self::by_reading(cx, &args).await {
            Err(error) if error.is_unavailable() || error.lacks_the_route() => {}
            planned => return planned,
        }
        let row = ProjectRow::all(cx)
            .await?
            .into_iter()
            .find(|row| row.id == args.project_id);
        let vault = Vault::of(compose_name(
            row.as_ref().map_or(&args.project_id, |row| &row.name),
        ));
        if !vault.exists(cx).await? {
            return Err(no_change(&vault));
        }
        // A person can be asked only now, so where only a person's yes counts it is asked for in any case.
        let asks = cx.config().policy.confirm == Confirm::Human;
        cx.raise_to(if asks {
            Effect::Destructive
        } else {
            Effect::Write
        });
        cx.add_note(
            "Read the last checkpoint through a helper, save the present state, and restore it",
        );
        Ok(Self::Unread {
            vault,
            skipped: args.skip_data,
            asks,
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        match self {
            Self::Restore(restore) => return restore.preview(cx).await,
            Self::Unread { .. } => cx.say(UNREAD),
            Self::Settle(_) => {}
        }
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Undone> {
        let mut turn = match &self {
            Self::Restore(restore) => restore.take_turn(cx).await?,
            Self::Settle(vault) => return settle(cx, Turn::take(cx, vault, None).await?).await,
            Self::Unread { vault, .. } => match Turn::take(cx, vault, None).await? {
                turn if is_cut_short(turn.lock.index()) => return settle(cx, turn).await,
                turn => recovery::resume_or_replace(cx, turn).await?,
            },
        };
        let result = Box::pin(self.in_turn(cx, &mut turn)).await;
        recovery::end(cx, turn, result).await
    }
}

impl Undo {
    async fn by_reading(cx: &Planner, args: &Args) -> Result<Self> {
        let settling = |vault| {
            cx.add_note("Settle the change that has not ended");
            Ok(Self::Settle(vault))
        };
        let (vault, index) = match vault_of(cx, &args.project_id).await {
            // A transfer that died early has left its target a lock or an intent, and no project or checkpoint.
            Err(error) if error.fault() == Fault::NotFound => {
                let vault = Vault::of(compose_name(&args.project_id));
                let has_intent = vault.index(cx).await?.intent.is_some();
                return match has_intent || vault.is_locked(cx).await? {
                    true => settling(vault),
                    false => Err(error),
                };
            }
            found => found?,
        };
        let only_arrived = || {
            index
                .checkpoints
                .iter()
                .all(|entry| entry.cause == "project.transfer")
        };
        if is_cut_short(&index)
            || ((index.last_change().is_none() || only_arrived()) && vault.is_locked(cx).await?)
        {
            return settling(vault);
        }
        let found = last_change(vault, &index)?;
        let manifest = found.vault.manifest(cx, found.id.number).await?;
        restore_of(cx, found, manifest, args.skip_data.clone())
            .await
            .map(|restore| Self::Restore(Box::new(restore)))
    }

    async fn in_turn(self, cx: &Writer, turn: &mut Turn) -> Result<Undone> {
        let index = turn.lock.index();
        let restore = match self {
            Self::Restore(restore) => *restore,
            Self::Settle(vault) => return Err(no_change(&vault)),
            Self::Unread {
                vault,
                skipped,
                asks,
            } => {
                let found = last_change(vault, index)?;
                let manifest = turn.lock.manifest(found.id.number).await?;
                let restore = restore_of(&cx.planner(), found, manifest, skipped).await?;
                if restore.is_destructive && !asks && !cx.is_confirmed() {
                    let Found { id, entry, .. } = &restore.found;
                    let impact = format!(
                        "Data goes back to checkpoint {id} of {}. What was written since is set aside in a new one.",
                        entry.time
                    );
                    return Err(Error::new(Fault::Unconfirmed, "Nothing was done: this undo is destructive and needs confirmation.")
                        .details(json!({"impact": [impact]}))
                        .hint("Tell the user what it would affect. If they agree, repeat the call with confirm: true."));
                }
                restore
            }
        };
        let (planned, undone) = (
            restore.found.entry.number,
            Some(restore.found.entry.cause.clone()),
        );
        let restored = match index.last_change().map(|entry| entry.number) {
            Some(last) if last == planned => restore.in_turn(cx, turn).await?,
            // Settling a destroy that had not begun has taken it back already.
            last if last < Some(planned) && index.entry(planned).is_some() => Restored::default(),
            _ => {
                return Err(Error::refused(
                    "Nothing was undone: another change has been made since this call was planned.",
                )
                .hint("See `checkpoint.list`."));
            }
        };
        Ok(Undone { undone, restored })
    }
}

async fn restore_of(
    cx: &Planner,
    found: Found,
    manifest: Manifest,
    skipped: Vec<String>,
) -> Result<Restore> {
    let contents =
        FromCheckpoint::new(found.id.clone(), manifest, Shape::Same).those(|part| part.is_at_risk);
    let (site, saved) = (
        contents.site(cx).await?,
        contents.manifest().project.clone(),
    );
    let mut inode = None;
    if let (Some(saved), Some(now)) = (&saved, &site.project)
        && saved.id != now.id
    {
        let was_kept = found.entry.cause == DESTROY
            && contents.parts().all(|part| part.source != Source::FOLDER);
        if !was_kept || saved.path != now.files.path {
            return Err(another_project(&found));
        }
        inode = Some(saved.inode);
    }
    if found.entry.cause == "project.rotate_password"
        && site.project.is_some()
        && site.running().next().is_none()
    {
        return Err(Error::refused("The database must run, or it would keep the new password while the files get the old one.").hint("See `project.up`."));
    }
    let is_gone = site.project.is_none() && saved.is_some();
    // An old image must not meet newer data, which a destroy cannot have left.
    let with_services = found.entry.changes_images
        || (!found.entry.images.is_empty()
            && (!found.entry.has_gaps || found.entry.cause == DESTROY));
    let contents = contents
        .those(|part| part.is_at_risk || is_gone)
        .with_services(with_services);
    let mut restore = Restore::of(cx, found, contents, site, skipped).await?;
    restore.inode = inode;
    Ok(restore)
}

/// Whether the last thing that happened has left nothing to undo but itself.
fn is_cut_short(index: &Index) -> bool {
    index
        .intent
        .as_ref()
        .is_some_and(|intent| match intent.stage {
            Stage::Saving | Stage::Sending { .. } | Stage::Upgrading(_) => true,
            Stage::Restoring(ref restoration) if restoration.is_rollback => true,
            // A transfer brings a project that was not here, so no earlier state is there to go back to.
            Stage::Restoring(_) => {
                ["project.undo", "project.transfer"].contains(&intent.action.as_str())
            }
            _ => false,
        })
}

async fn settle(cx: &Writer, turn: Turn) -> Result<Undone> {
    let turn = recovery::resume(cx, turn).await?;
    let hint = Some("Another change had not ended, and this call only saw it to its end.");
    recovery::end(
        cx,
        turn,
        Ok(Undone {
            undone: None,
            restored: Restored {
                hint,
                ..Restored::default()
            },
        }),
    )
    .await
}

fn last_change(vault: Vault, index: &Index) -> Result<Found> {
    let entry = index
        .last_change()
        .cloned()
        .ok_or_else(|| no_change(&vault))?;
    Ok(Found {
        id: vault.id(entry.number),
        vault,
        entry,
    })
}

fn no_change(vault: &Vault) -> Error {
    Error::new(
        Fault::NotFound,
        format!("No change of {} has a checkpoint.", vault.subject),
    )
    .hint("Only changes made through this server get one. See `checkpoint.list`.")
}
