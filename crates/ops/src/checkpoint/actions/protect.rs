//! Wraps a change of a project's files in its lock and a checkpoint.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Workflow, Writer};
use serde_json::json;

use super::in_turn::take_turn;
use super::{tell_no_undo, tell_undo, why_no_turn};
use crate::checkpoint::coverage::Coverage;
use crate::checkpoint::recovery;
use crate::checkpoint::restore::is_final;
use crate::checkpoint::rollout::Backing;
use crate::checkpoint::save::{Saved, Saving, is_unchanged};
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::files::{ChangesFiles, DeleteFile, Stake, WriteFile};
use crate::guards::projects::ProjectId;
use crate::model::{ProjectRow, compose_name};
use crate::project::Update;
use crate::vault::Vault;
use crate::vault::format::{Part, Stage};

/// A change that can be made under a checkpoint. One that goes on to deploy needs to know what backs it.
pub trait Protected: ChangesFiles {
    fn apply_with(
        self,
        cx: &Writer,
        _: Backing<'_>,
    ) -> impl Future<Output = Result<Self::Output>> + Send {
        self.apply(cx)
    }
}

impl Protected for DeleteFile {}
impl Protected for Update {}
impl Protected for WriteFile {}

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

impl<W: Protected> Workflow for Checkpointed<W> {
    type Args = W::Args;
    type Output = W::Output;

    async fn plan(cx: &Planner, args: W::Args) -> Result<Self> {
        let project_id = cx.own_request().decode::<ProjectId>()?.project_id;
        let (change, site) = tokio::join!(W::plan(cx, args), site_for_a_turn(cx, &project_id));
        let change = change?;
        let Some(stake) = change.stake() else {
            return Ok(Self {
                change,
                protection: Protection::Needless,
            });
        };
        let protection = match site {
            Ok(site) => {
                cx.show(json!({"checkpoint": "The files would be saved first."}));
                Protection::Planned(Box::new(site))
            }
            Err(why) if why.is_unavailable() => {
                if stake.loses {
                    cx.cannot_be_undone();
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
            Protection::None(why) => return unsaved(cx, self.change, why, cx.is_confirmed()).await,
        };
        let mut turn = match take_turn(cx, &site.vault, site.folder()).await? {
            Ok(turn) => turn,
            Err(why) => return go_without(cx, self.change, why).await,
        };
        let result = Box::pin(in_turn(cx, &mut turn, self.change, *site)).await;
        recovery::end(cx, turn, result).await
    }
}

/// It fails as unavailable where no checkpoint can be made.
async fn site_for_a_turn(cx: &Planner, project_id: &str) -> Result<Site> {
    why_no_turn(cx).await?.map_or(Ok(()), Err)?;
    let vault = async {
        let projects = ProjectRow::all(cx).await.ok()?;
        let project = projects.iter().find(|project| project.id == project_id)?;
        Some(Vault::of(compose_name(&project.name)).looked_up(cx).await)
    };
    let (site, vault) = tokio::join!(Site::of_project(cx, project_id), vault);
    site.map(|site| Site {
        vault: vault
            .filter(|vault| *vault == site.vault)
            .unwrap_or(site.vault),
        ..site
    })
}

async fn in_turn<W: Protected>(
    cx: &Writer,
    turn: &mut Turn,
    mut change: W,
    mut site: Site,
) -> Result<W::Output> {
    let (own, project) = (cx.own_request(), site.located()?);
    let own_paths = project.files.own_paths();
    let touches_only_those = change.stake().is_some_and(|stake| {
        stake
            .paths
            .iter()
            .all(|path| own_paths.contains(&path.as_str()))
    });
    // Another process may have changed the files since the plan. Then the change is planned again.
    if !(turn.lock.was_free && touches_only_those && turn.has_files_of(&site).await?) {
        let (planner, project_id) = (cx.planner(), project.id.clone());
        (change, site) = tokio::try_join!(
            W::plan(&planner, own.decode()?),
            Site::of_project(&planner, &project_id)
        )?;
    }
    let Some(stake) = change.stake() else {
        return change.apply_with(cx, Backing::Turn(turn, None)).await;
    };
    let Saved {
        entry, manifest, ..
    } = match save_files(cx, turn, &site, &stake, stake.deploys).await {
        Err(why) if why.fault() == Fault::Unsupported => return go_without(cx, change, why).await,
        Err(error) if error.fault() == Fault::Refused => {
            return Err(error.hint("`noCheckpoint` goes ahead with no way back."));
        }
        saved => saved?,
    };
    let result = change
        .apply_with(cx, Backing::Turn(turn, Some(entry.number)))
        .await;
    // A deploy of another image puts a checkpoint with the data in the place of this one, and a rollback leaves none to undo.
    let last = turn
        .lock
        .index()
        .last_change()
        .map(|last| last.number)
        .filter(|last| *last >= entry.number);
    let Some(number) = last else {
        return result;
    };
    if number == entry.number
        && result.as_ref().is_err_and(is_final)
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

/// Saves the files, and has the intent say that they are about to be written.
pub(super) async fn save_files(
    cx: &Writer,
    turn: &mut Turn,
    site: &Site,
    stake: &Stake,
    deploys: bool,
) -> Result<Saved> {
    let saved = Saving::before_change(Coverage::of_files(site, &stake.paths))
        .run(cx, turn, site)
        .await?;
    let is_link = |part: &&Part| part.is_at_risk && part.root.is_some_and(|root| root.is_link());
    if let Some(link) = saved
        .manifest
        .parts
        .iter()
        .find(is_link)
        .filter(|_| stake.follows_links)
    {
        return Err(Error::new(
            Fault::Unsupported,
            format!("{} is a link, and a checkpoint follows none.", link.source),
        ));
    }
    let stage = Stage::Editing {
        number: saved.entry.number,
        deploys,
    };
    turn.advance(cx, Some(saved.entry.clone()), stage)
        .await
        .map(|()| saved)
}

/// The plan has promised a checkpoint, and none can be made. What loses something then goes on only with a yes.
async fn go_without<W: Protected>(cx: &Writer, change: W, why: Error) -> Result<W::Output> {
    if change.stake().is_some_and(|stake| stake.loses) && !cx.may_be_irreversible() {
        return Err(Error::new(Fault::Unconfirmed, "Nothing was done: with no checkpoint this change is destructive, and needs confirmation.")
            .details(json!({"impact": [why.cause().after("It cannot be taken back: ")]}))
            .hint("Tell the user. If they agree, repeat the call with noCheckpoint: true and confirm: true."));
    }
    unsaved(cx, change, why, false).await
}

async fn unsaved<W: Protected>(
    cx: &Writer,
    change: W,
    why: Error,
    is_agreed: bool,
) -> Result<W::Output> {
    tell_no_undo(cx, &why);
    change
        .apply_with(
            cx,
            Backing::None {
                why,
                is_agreed,
                edit: None,
            },
        )
        .await
}
