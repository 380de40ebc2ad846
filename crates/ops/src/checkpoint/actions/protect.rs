//! Wraps a change of a project's files in its lock and a checkpoint.

use arcane_catalog::Effect;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Workflow, Writer};
use serde_json::json;

use super::{is_impossible, tell_no_undo, tell_undo, why_no_turn};
use crate::checkpoint::coverage::Coverage;
use crate::checkpoint::recovery;
use crate::checkpoint::restore::is_final;
use crate::checkpoint::save::{Saved, Saving, is_unchanged};
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::files::{ChangesFiles, Stake};
use crate::guards::projects::ProjectId;
use crate::vault::format::{Part, Stage};

pub struct Checkpointed<W> {
    change: W,
    protection: Protection,
}

enum Protection {
    /// It changes no file.
    Needless,
    /// The plan has said that there is none, and why.
    None(Error),
    Planned(Box<Site>),
}

impl<W: ChangesFiles> Workflow for Checkpointed<W> {
    type Args = W::Args;
    type Output = W::Output;

    async fn plan(cx: &Planner, args: W::Args) -> Result<Self> {
        let change = W::plan(cx, args).await?;
        let Some(stake) = change.stake() else {
            return Ok(Self {
                change,
                protection: Protection::Needless,
            });
        };
        let site = match why_no_turn(cx).await? {
            Some(why) => Err(why),
            None => Site::of_project(cx, &cx.own_request().decode::<ProjectId>()?.project_id).await,
        };
        let protection = match site {
            Ok(site) => {
                cx.show(json!({"checkpoint": "The files would be saved first."}));
                Protection::Planned(Box::new(site))
            }
            Err(why) if why.is_unavailable() => {
                if stake.loses {
                    cx.raise_to(Effect::Destructive);
                }
                cx.say(why.cause().after("It cannot be taken back: "));
                Protection::None(why)
            }
            Err(error) => return Err(error),
        };
        Ok(Self { change, protection })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        if matches!(self.protection, Protection::Planned(_)) {
            cx.say("The files are saved first, so `project.undo` can take it back.");
        }
        self.change.preview(cx).await
    }

    async fn apply(self, cx: &Writer) -> Result<W::Output> {
        let site = match self.protection {
            Protection::Planned(site) => site,
            Protection::Needless => return self.change.apply(cx).await,
            Protection::None(why) => {
                tell_no_undo(cx, &why);
                return self.change.apply(cx).await;
            }
        };
        let mut turn = match Turn::take(cx, &site.vault, site.folder()).await {
            Ok(turn) => recovery::resume(cx, turn).await?,
            Err(why) => return go_without(cx, self.change, why).await,
        };
        let result = Box::pin(in_turn::<W>(cx, &mut turn)).await;
        recovery::end(cx, turn, result).await
    }
}

/// Another process may have changed the files since the plan, so the change is planned again.
async fn in_turn<W: ChangesFiles>(cx: &Writer, turn: &mut Turn) -> Result<W::Output> {
    let (planner, own) = (cx.planner(), cx.own_request());
    let project_id = own.decode::<ProjectId>()?.project_id;
    let (change, site) = tokio::try_join!(
        W::plan(&planner, own.decode()?),
        Site::of_project(&planner, &project_id)
    )?;
    let Some(stake) = change.stake() else {
        return change.apply(cx).await;
    };
    let Saved {
        entry, manifest, ..
    } = match save(cx, turn, &site, &stake).await {
        Err(why) if why.fault() == Fault::Unsupported => return go_without(cx, change, why).await,
        saved => saved.map_err(|error| {
            if error.fault() == Fault::Refused {
                error.hint("`noCheckpoint` goes ahead with no way back.")
            } else {
                error
            }
        })?,
    };
    let number = entry.number;
    turn.advance(
        cx,
        Some(entry),
        Stage::Editing {
            number,
            deploys: stake.deploys,
        },
    )
    .await?;
    let result = change.apply(cx).await;
    if result.as_ref().is_err_and(is_final)
        && is_unchanged(turn, &manifest, number).await.unwrap_or(false)
    {
        // If this fails, the checkpoint stays, and an undo of it changes nothing.
        let _ = turn
            .lock
            .update(|index| index.checkpoints.retain(|entry| entry.number != number))
            .await;
    } else {
        let renamed = own
            .args()
            .get("name")
            .and_then(|name| name.as_str())
            .filter(|_| result.is_ok());
        tell_undo(
            cx,
            &site.vault.id(number),
            Some(renamed.unwrap_or(&site.located()?.files.name)),
        );
    }
    result
}

async fn save(cx: &Writer, turn: &mut Turn, site: &Site, stake: &Stake) -> Result<Saved> {
    let saved = Saving::before_change(Coverage::of_files(site, &stake.paths))
        .run(cx, turn, site)
        .await?;
    let is_link = |part: &&Part| part.is_at_risk && part.root.is_some_and(|root| root.is_link());
    match saved
        .manifest
        .parts
        .iter()
        .find(is_link)
        .filter(|_| stake.follows_links)
    {
        Some(link) => Err(Error::new(
            Fault::Unsupported,
            format!("{} is a link, and a checkpoint follows none.", link.source),
        )),
        None => Ok(saved),
    }
}

/// The plan has promised a checkpoint. What loses something goes on only with a yes, and only if none can ever be made.
async fn go_without<W: ChangesFiles>(cx: &Writer, change: W, why: Error) -> Result<W::Output> {
    let loses = change.stake().is_some_and(|stake| stake.loses);
    if cx.interruption().is_some() || why.fault() == Fault::Unreadable {
        return Err(why);
    }
    if loses && !is_impossible(&why) {
        return Err(why
            .context("Nothing was changed, because no checkpoint could be made.")
            .hint("Try again. `noCheckpoint` goes ahead with no way back."));
    }
    if loses && !cx.is_confirmed() {
        return Err(Error::new(Fault::Unconfirmed, "Nothing was done: with no checkpoint this change is destructive, and needs confirmation.")
            .details(json!({"impact": [why.cause().after("It cannot be taken back: ")]}))
            .hint("Tell the user. If they agree, repeat the call with noCheckpoint: true and confirm: true."));
    }
    tell_no_undo(cx, &why);
    change.apply(cx).await
}
