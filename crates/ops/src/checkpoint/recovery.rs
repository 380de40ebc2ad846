//! The two ends of a turn. At both, a change that has not reached its own end is finished or taken back.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Request, Writer};
use serde_json::json;

use super::moved::SelfStarting;
use super::save::is_unchanged;
use super::site::Site;
use super::turn::Turn;
use super::{restore, rollout};
use crate::deploy::{Idle, Lineup};
use crate::model::{Container, ProjectRow};
use crate::power;
use crate::vault::format::{Intent, Shape, Stage, Upgrading};
use crate::vault::{Lock, Vault};

const TAKEN_BACK: &str = "was taken back";
const FINISHED: &str = "is now finished";
const ROLLED_BACK: &str = "is now rolled back";

/// What a call that finds a change unfinished is about to do itself.
#[derive(Clone, Copy, PartialEq)]
enum Aim {
    Change,
    Replace,
    Upgrade,
}

/// Checks that the policy allows a turn, and lets the call settle whatever it may find unfinished.
pub async fn reserve(cx: &Planner) -> Result<()> {
    Lock::reserve(cx).await?;
    let anywhere = cx.on(Request::LATER);
    let project = cx
        .own_request()
        .identifiers()
        .remove("projectId")
        .unwrap_or(Request::LATER.into());
    for (cx, action, args) in [
        (
            &anywhere,
            "container.stop",
            json!({"containerId": Request::LATER}),
        ),
        (
            &anywhere,
            "project.up",
            json!({"projectId": Request::LATER, "dropAnonymousVolumes": true}),
        ),
        (
            &anywhere,
            "project.update",
            json!({"projectId": Request::LATER, "name": Request::LATER, "composeContent": Request::LATER, "envContent": Request::LATER}),
        ),
        (
            &anywhere,
            "project.update",
            json!({"projectId": Request::LATER, "overrideContent": Request::LATER}),
        ),
        (
            cx,
            "project.destroy",
            json!({"projectId": project, "removeFiles": true, "removeVolumes": true}),
        ),
    ] {
        // One that is withheld fails only the call that comes to need it.
        if let Ok(request) = cx.request(action, args).await {
            cx.reserve(request);
        }
    }
    Ok(())
}

/// Waits for the project's turn, and settles what an earlier holder left.
pub async fn begin(cx: &Writer, vault: &Vault, folder: Option<&str>) -> Result<Turn> {
    resume(cx, Turn::take(cx, vault, folder).await?).await
}

/// The second half of [`begin`].
pub async fn resume(cx: &Writer, turn: Turn) -> Result<Turn> {
    settle_orphan(cx, turn, Aim::Change).await
}

/// The same for a call that replaces the whole project, and so is the way out of a restore that cannot be finished.
pub async fn resume_or_replace(cx: &Writer, turn: Turn) -> Result<Turn> {
    settle_orphan(cx, turn, Aim::Replace).await
}

/// The same for an upgrade. If an earlier one is rolled back now, that is its answer.
pub async fn resume_an_upgrade(cx: &Writer, turn: Turn) -> Result<Turn> {
    settle_orphan(cx, turn, Aim::Upgrade).await
}

async fn settle_orphan(cx: &Writer, mut turn: Turn, aim: Aim) -> Result<Turn> {
    let Some(intent) = turn.lock.index().intent.clone() else {
        return Ok(turn);
    };
    cx.progress(&format!(
        "Settling `{}`, which was cut short",
        intent.action
    ));
    turn.forget_folder();
    let settled = async {
        turn.lock.end_old_worker(cx).await?;
        Box::pin(settle(&cx.to_the_end(), &mut turn, &intent, true)).await
    };
    match settled.await {
        // The caller may not know that, and its call could start a second copy on data that is now stale.
        Ok(FINISHED) if matches!(intent.stage, Stage::Moving { .. }) => {
            turn.release(cx).await;
            Err(Error::refused("This call did nothing of its own. A move had been cut short and is now finished, so the project runs on the other host.")
                .hint("This is the stopped original. Repeat the call if it is still meant for this one."))
        }
        Ok(ROLLED_BACK) if aim == Aim::Upgrade => {
            let failure = turn.rolled_back.take().unwrap_or_else(|| {
                Error::new(Fault::Failed, "Its new version had failed.")
                    .details(json!({"outcome": rollout::Outcome::RolledBack}))
            });
            turn.release(cx).await;
            Err(failure.context(format!(
                "This call only saw an earlier `{}` to its end, which had been cut short.",
                intent.action
            )))
        }
        Ok(outcome) => {
            cx.remark(json!({"recovered": format!("An earlier `{}` had been cut short, and {outcome}.", intent.action)}));
            Ok(turn)
        }
        Err(error) if aim == Aim::Replace && restore::is_final(&error) => Ok(turn),
        Err(error) => {
            turn.drop_half_made(cx).await;
            let way_out =
                "If that cannot be mended, `checkpoint.restore` and `project.destroy` still work.";
            let error = match turn.lock.index().intent {
                Some(_) => {
                    let hint = format!("{} {way_out}", error.next_step());
                    error.hint(hint.trim())
                }
                None => error,
            };
            turn.release(cx).await;
            Err(error.context(format!("This call did nothing of its own. An earlier `{}` had been cut short, and settling it failed.", intent.action)))
        }
    }
}

/// Starts what the work has stopped, and lets the next one in.
pub async fn end<T>(cx: &Writer, mut turn: Turn, result: Result<T>) -> Result<T> {
    let cx = &cx.to_the_end();
    let unfinished =
        || json!({"unfinished": "The next change or `project.up` of this project settles it."});
    let result = match turn.lock.index().intent.clone() {
        None => result,
        // A restore has had its second try already, and a rollout has said why it cannot go on.
        Some(Intent {
            stage:
                Stage::Restoring(_)
                | Stage::Upgrading(Upgrading {
                    is_deploying: true, ..
                }),
            ..
        }) => result.map_err(|error| error.details(unfinished())),
        Some(intent) => match (
            Box::pin(settle(cx, &mut turn, &intent, false)).await,
            result,
        ) {
            (Ok(outcome), Err(error))
                if !matches!(
                    intent.stage,
                    Stage::Saving
                        | Stage::Sending { .. }
                        | Stage::Editing { .. }
                        | Stage::Upgrading(_)
                ) =>
            {
                Err(error.details(json!({"then": format!("The change {outcome}.")})))
            }
            (Ok(_), result) => result,
            (Err(_), Ok(done)) if intent.stopped.is_empty() => Ok(done),
            (Err(error), Ok(_)) => Err(error
                .context("The work is done, but its containers may not all run again.")
                .details(unfinished())),
            (Err(after), Err(error)) => Err(error
                .details(unfinished())
                .details(json!({"then": after.cause()}))),
        },
    };
    turn.release(cx).await;
    result
}

/// Ends the intent, and says in words what became of the change. `is_orphan` means that its own call has gone.
async fn settle(
    cx: &Writer,
    turn: &mut Turn,
    intent: &Intent,
    is_orphan: bool,
) -> Result<&'static str> {
    // A copy that is still going on must not see the containers start.
    if is_orphan || !matches!(intent.stage, Stage::Editing { .. }) {
        turn.drop_half_made(cx).await;
    }
    let outcome = match &intent.stage {
        Stage::Saving => {
            power::start(cx, &intent.stopped).await?;
            after_deploy(cx, turn, intent, is_orphan).await?;
            TAKEN_BACK
        }
        Stage::Upgrading(upgrading) => {
            return match Box::pin(rollout::settle(cx, turn, intent, upgrading)).await? {
                None => Ok(TAKEN_BACK),
                Some(Ok(_)) => Ok(FINISHED),
                Some(Err(failure))
                    if rollout::Outcome::of(&failure) == Some(rollout::Outcome::RolledBack) =>
                {
                    turn.rolled_back = Some(failure);
                    Ok(ROLLED_BACK)
                }
                Some(Err(error)) => Err(error),
            };
        }
        Stage::Editing { number, deploys } => {
            power::start(cx, &intent.stopped).await?;
            after_deploy(cx, turn, intent, is_orphan).await?;
            if is_orphan && *deploys && !deploy(cx, turn, intent, *number).await? {
                return turn
                    .lock
                    .conclude_with(cx, |index| {
                        index.checkpoints.retain(|entry| entry.number != *number)
                    })
                    .await
                    .map(|()| TAKEN_BACK);
            }
            "`project.undo` takes back what it did"
        }
        Stage::Destroying {
            project_id,
            remove_files,
            remove_volumes,
        } => {
            let destroy = json!({"projectId": project_id, "removeFiles": remove_files, "removeVolumes": remove_volumes});
            if is_destroyed(cx, turn, intent, project_id, destroy).await? {
                FINISHED
            } else {
                TAKEN_BACK
            }
        }
        Stage::Restoring(restoration) => {
            return restore::resume(cx, turn, restoration.clone())
                .await
                .map(|_| {
                    if restoration.is_rollback {
                        ROLLED_BACK
                    } else {
                        FINISHED
                    }
                });
        }
        Stage::Sending { host, name } => {
            power::start(cx, &intent.stopped).await?;
            // A copy may be waiting there to be finished, or its pieces to be removed. If that fails, it waits on.
            if is_orphan && has_arrived(&cx.on(host), name).await.unwrap_or(false) {
                FINISHED
            } else {
                TAKEN_BACK
            }
        }
        Stage::Moving { host, name } => match has_arrived(&cx.on(host), name).await {
            Ok(true) => {
                let site = Site::of_vault(cx, &turn.lock.vault, None).await?;
                SelfStarting::of(cx, &site).await?.remove(cx, turn).await?;
                FINISHED
            }
            Ok(false) => power::start(cx, &intent.stopped)
                .await
                .map(|()| TAKEN_BACK)?,
            Err(error) => {
                turn.lock.conclude(cx).await?;
                return Err(error.context("The project stays stopped here, because it may be running on the other host.").hint("If it is not, `project.start` brings it back here."));
            }
        },
    };
    turn.lock.conclude(cx).await.map(|()| outcome)
}

/// Gives back the tags that a deploy has borrowed. If its call has died, it also stops what was to stay stopped.
async fn after_deploy(
    cx: &Writer,
    turn: &mut Turn,
    intent: &Intent,
    is_orphan: bool,
) -> Result<()> {
    let must_stop = is_orphan && !intent.idle.is_empty();
    if intent.borrowed_tags.is_empty() && !must_stop {
        return Ok(());
    }
    let site = Site::of_vault(cx, &turn.lock.vault, None).await?;
    let started: Vec<_> = site
        .running()
        .filter(|container| must_stop && intent.idle.contains(&container.labels.service))
        .collect();
    power::stop(cx, &power::in_start_order(&started, &site.own)).await?;
    match &site.project {
        Some(project) => turn.give_back_tags(cx, &project.files.path).await,
        None => Ok(()),
    }
}

/// Deploys an edit that was written before its call died. One that would put another image on data is taken
/// back instead, and then this gives false.
async fn deploy(cx: &Writer, turn: &mut Turn, intent: &Intent, number: u32) -> Result<bool> {
    let id = turn
        .lock
        .index()
        .entry(number)
        .and_then(|entry| entry.project_id.as_deref());
    let site = Site::of_vault(cx, &turn.lock.vault, id).await?;
    let Some(project) = &site.project else {
        return Ok(true);
    };
    let deployed = async {
        let contents =
            restore::FromCheckpoint::load(cx, turn, site.vault.id(number), Shape::Same).await?;
        turn.open(cx, &site, &contents.manifest().parts, &site.vault, &[])
            .await?;
        let is_unwritten = is_unchanged(turn, contents.manifest(), number).await?;
        turn.dismiss(cx).await;
        let idle = Idle::read(cx, &Lineup::read(cx, &project.id).await?, &intent.idle)
            .await?
            .stopped;
        // An upgrade is not left unwatched, even where there is no data.
        let is_done = is_unwritten
            || (intent.action != "project.upgrade"
                && rollout::keeping_images(cx, turn, &site, idle).await?);
        if !is_done {
            restore::only_files(cx, turn, contents).await?;
        }
        Ok(is_done)
    };
    match deployed.await {
        // The edit would have ended with this failure too, and the next call may be the one that mends it.
        Err(error) if restore::is_final(&error) => Ok(true),
        deployed => deployed,
    }
}

/// A destroy that has removed no container is taken back. One that has is finished, unless the project is in use again.
async fn is_destroyed(
    cx: &Writer,
    turn: &mut Turn,
    intent: &Intent,
    project_id: &str,
    destroy: serde_json::Value,
) -> Result<bool> {
    if ProjectRow::all(cx)
        .await?
        .iter()
        .all(|project| project.id != project_id)
    {
        return Ok(true);
    }
    let (site, number) = (
        Site::of_project(cx, project_id).await?,
        turn.lock.index().last_number,
    );
    let saved = turn.lock.manifest(number).await?;
    let is_there = |id: &String| site.own.iter().any(|container| container.id == *id);
    if !saved.services().is_empty()
        && saved
            .services()
            .iter()
            .all(|service| is_there(&service.container_id))
    {
        power::start(cx, &intent.stopped).await?;
    } else if !has_run_since(cx, &site, intent.left_at).await? {
        return match cx
            .write(&cx.request("project.destroy", destroy).await?)
            .await
        {
            // It stays the last change, so `project.undo` brings back what is gone.
            Err(error) if restore::is_final(&error) => turn.lock.conclude(cx).await.and(Err(error)),
            destroyed => destroyed.map(|_| true),
        };
    }
    turn.lock.update(|index| index.demote(number)).await?;
    Ok(false)
}

/// Whether a container of the site has been started since a time on the host's clock.
pub async fn has_run_since(cx: &Reader, site: &Site, time: Option<i64>) -> Result<bool> {
    for container in &site.own {
        let state = match Container::get(cx, &container.id).await {
            Err(error) if error.fault() == Fault::NotFound => continue,
            container => container?.state,
        };
        if state.status.is_up()
            || state
                .started_at
                .is_some_and(|started| time.is_some_and(|time| started.as_second() > time))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Settles a transfer on its target, and says whether the project is there.
async fn has_arrived(target: &Writer, name: &str) -> Result<bool> {
    let vault = Vault::of(name);
    if !vault.exists(target).await? {
        return Ok(false);
    }
    let mut turn = Turn::take(target, &vault, None).await?;
    let settled = match turn.lock.index().intent.clone() {
        Some(intent) if !matches!(intent.stage, Stage::Sending { .. } | Stage::Moving { .. }) => {
            Box::pin(settle(target, &mut turn, &intent, true))
                .await
                .map(drop)
        }
        _ => Ok(()),
    };
    turn.release(target).await;
    match settled {
        Err(error) if !restore::is_final(&error) => Err::<bool, Error>(error),
        _ => Ok(Site::of_vault(target, &vault, None)
            .await?
            .running()
            .next()
            .is_some()),
    }
}
