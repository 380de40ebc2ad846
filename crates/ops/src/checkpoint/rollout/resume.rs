//! Ending a rollout, or the deploy of an edit, when nobody has heard how it went.

use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::Writer;
use tokio::time::Instant;

use super::{Backing, Deployed, Order, Rollout, back, has_data};
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::deploy::{Choice, Ending, Idle, Launch, Lineup, Slot, Tags, Watch, point_tags};
use crate::project::follow_the_files;
use crate::vault::format::{Intent, Upgrading};

/// How long a deploy that Arcane may never have got is given to show its containers.
const TIME_TO_ARRIVE: Duration = Duration::from_secs(10);

impl Rollout<'_> {
    /// Tells from the containers whether the deploy went through. A write is never sent twice.
    pub(super) async fn find_out(&self, launch: &mut Launch<'_>, unanswered: Error) -> Ending {
        let (cx, began) = (&self.cx.to_the_end(), Instant::now());
        loop {
            if let Err(error) = launch.watch.look_patiently(cx).await {
                return Ending::Unseen(error);
            }
            let is_new = |(service, image): (&String, &String)| {
                let mut rows = launch
                    .watch
                    .rows
                    .iter()
                    .filter(|row| row.labels.service == *service)
                    .peekable();
                rows.peek().is_some() && rows.all(|row| row.image_id == *image)
            };
            if !self.state.new_images.is_empty() && self.state.new_images.iter().all(is_new) {
                return match self.cx.interruption() {
                    Some(cancellation) => Ending::Unseen(cancellation),
                    None => launch.resume(self.cx).await,
                };
            }
            if began.elapsed() > TIME_TO_ARRIVE
                || cx.sleep(Duration::from_millis(500)).await.is_err()
            {
                return Ending::Unanswered(
                    Error::new(Fault::Failed, "Its containers never came.")
                        .said(unanswered.cause().unscrubbed()),
                );
            }
        }
    }
}

/// Gives what a new version that was still running has come to: kept, or rolled back with the error that says why.
/// It gives nothing if none had run.
pub async fn settle(
    cx: &Writer,
    turn: &mut Turn,
    intent: &Intent,
    state: &Upgrading,
) -> Result<Option<Result<Deployed>>> {
    let site = Site::of_vault(cx, &turn.lock.vault, Some(&state.project_id)).await?;
    let Some(project) = &site.project else {
        return turn.lock.conclude(cx).await.map(|()| None);
    };
    if !state.is_deploying {
        let tags = state
            .pulled_tags
            .clone()
            .into_iter()
            .chain(intent.borrowed_tags.clone())
            .collect();
        point_tags(cx, &project.files.path, &tags).await?;
        return back::undo_preparations(cx, turn, state)
            .await
            .map(|()| None);
    }
    let before = &Lineup::read(cx, &project.id).await?;
    let order = &Order::new(
        &project.id,
        Launch::request(cx, &project.id, true).await?,
        Duration::from_secs(state.watch_seconds),
    );
    let mut watch = Watch::of(before, order.watch_time);
    if let Some(number) = state.checkpoint {
        let saved = turn.lock.manifest(number).await?;
        watch.ignored = saved
            .services()
            .iter()
            .filter(|service| service.was_failing)
            .map(|service| service.container_id.clone())
            .collect();
    }
    let rollout = Rollout {
        cx,
        order,
        backing: Backing::Turn(turn, None),
        before,
        state: Upgrading {
            project_id: project.id.clone(),
            ..state.clone()
        },
        borrowed: intent.borrowed_tags.clone(),
        report: Deployed::default(),
    };
    if state.has_failed {
        return Ok(Some(Err(rollout
            .roll_back(Error::new(Fault::Failed, "The new version failed."))
            .await)));
    }
    let cut_short = Error::new(Fault::Failed, "its call was cut short");
    let ending = rollout
        .find_out(
            &mut Launch::new(watch, Idle::of(intent.idle.clone())),
            cut_short,
        )
        .await;
    Ok(Some(rollout.conclude(ending).await))
}

/// Deploys the files with no watch, and with each service on the image that it runs. A database first takes the
/// password that they give it. It does nothing, and gives
/// false, if the files name another image and the project has data.
pub async fn keeping_images(
    cx: &Writer,
    turn: &mut Turn,
    site: &Site,
    idle: Vec<String>,
) -> Result<bool> {
    let project = site.located()?;
    let (before, tags) = tokio::try_join!(Lineup::read(cx, &project.id), Tags::read(cx))?;
    let slots = Slot::all(cx, &before, &Default::default()).await?;
    let Choice { changes, held } = Choice::of(&slots, &tags, |_| false);
    if !changes.is_empty() && has_data(site, &before) {
        return Ok(false);
    }
    let request = cx
        .planner()
        .add(Launch::request(cx, &project.id, false).await?)
        .await?;
    follow_the_files(cx, &project.id).await?;
    turn.borrow_tags(cx, &project.files.path, &held, |_| true)
        .await?;
    let ending = Launch::new(Watch::of(&before, Duration::ZERO), Idle::of(idle))
        .run(cx, &request, false)
        .await;
    turn.give_back_tags(cx, &project.files.path).await?;
    ending.into_result().map(|_| true)
}
