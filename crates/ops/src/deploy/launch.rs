//! Sends Arcane's deploy, and sees it through to a verdict.
//!
//! Arcane's own answer is not one. It waits two minutes behind a crash loop and then reports success, gives up
//! on a migration that takes longer, fails over a job that has ended well, and starts what was stopped.

use std::pin::pin;
use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Request, Writer};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::trouble::Failed;
use super::watch::POLL_INTERVAL;
use super::{Idle, Seen, Watch};
use crate::model::{ContainerRow, Status};
use crate::power;

/// By now Compose has made all the containers that it will, unless it has to pull or build.
const TIME_TO_CREATE: Duration = Duration::from_secs(10);
/// What a job gets to end by itself, beyond twice the length of its last run.
const JOB_MARGIN: Duration = Duration::from_secs(3);

pub struct Launch<'l> {
    pub watch: Watch<'l>,
    idle: Idle,
    /// No image has to be pulled or built.
    pub has_its_images: bool,
    pub activity_id: Option<String>,
}

pub enum Ending {
    /// With what was seen, unless there was to be no watch.
    Works(Option<Seen>),
    Fails(Vec<Failed>),
    /// Arcane says that the deploy failed. Any containers that fail are in the details.
    NotDeployed(Error),
    /// Nothing says whether Arcane got the request.
    Unanswered(Error),
    /// It is deployed, and may be running well or badly.
    Unseen(Error),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Accepted {
    activity_id: Option<String>,
}

impl Ending {
    /// For a caller to whom every ending but the good one is a failure.
    pub fn into_result(self) -> Result<Option<Seen>> {
        match self {
            Self::Works(seen) => Ok(seen),
            Self::Fails(failures) => Err(Error::new(Fault::Failed, "A service does not work.")
                .details(json!({"failed": failures}))),
            Self::NotDeployed(error) | Self::Unanswered(error) | Self::Unseen(error) => Err(error),
        }
    }
}

impl<'l> Launch<'l> {
    pub fn new(mut watch: Watch<'l>, idle: Idle) -> Self {
        watch.ignored.extend(idle.stopped.iter().cloned());
        let is_asleep = |row: &&ContainerRow| {
            !watch.untouched.contains(row.id.as_str())
                && !idle.stopped.contains(&row.labels.service)
        };
        watch.asleep = watch
            .before
            .containers
            .iter()
            .filter(is_asleep)
            .map(|row| row.id.clone())
            .collect();
        Self {
            watch,
            idle,
            has_its_images: false,
            activity_id: None,
        }
    }

    /// A `project.up` that pulls no image that the host has. The host's own default may be to pull.
    pub async fn request(cx: &Reader, project_id: &str, drops_anonymous: bool) -> Result<Request> {
        let args = json!({"projectId": project_id, "dropAnonymousVolumes": drops_anonymous});
        let request = cx.request("project.up", args).await?;
        Ok(if request.takes("pullPolicy") {
            request.with("pullPolicy", "missing")
        } else {
            request
        })
    }

    /// Lets the call do what may turn out to be needed. One that is withheld fails only the call that needs it.
    pub async fn reserve(cx: &Planner, project_id: &str) {
        let requests = [
            Self::request(cx, project_id, true).await,
            power::request(cx, "container.stop", Request::LATER).await,
            power::removal(cx, Request::LATER).await,
        ];
        requests
            .into_iter()
            .flatten()
            .for_each(|request| drop(cx.reserve(request)));
    }

    /// Deploys, and watches unless the watch has no time and `must_look` is false.
    pub async fn run(&mut self, cx: &Writer, request: &Request, must_look: bool) -> Ending {
        let refusal = match self.send(cx, request).await {
            Ok(refusal) => refusal,
            Err(ending) => return ending,
        };
        let is_watched = must_look || !self.watch.duration.is_zero();
        let has_riders = self
            .watch
            .before
            .containers
            .iter()
            .any(|row| row.host_config.network_owner().is_some());
        if refusal.is_none() {
            self.watch.asleep.clear();
        }
        if refusal.is_none() && self.idle.is_empty() && !has_riders {
            return if is_watched {
                self.judge(cx).await
            } else {
                Ending::Works(None)
            };
        }
        self.see_through(cx, refusal, is_watched).await
    }

    /// Goes on with a deploy whose answer nobody has heard.
    pub async fn resume(&mut self, cx: &Writer) -> Ending {
        self.see_through(cx, None, true).await
    }

    async fn see_through(
        &mut self,
        cx: &Writer,
        refusal: Option<Error>,
        is_watched: bool,
    ) -> Ending {
        let began = Instant::now();
        let ending = match self.complete(cx, refusal).await {
            Err(ending) => ending,
            Ok(()) if is_watched => self.judge(cx).await,
            Ok(()) => Ending::Works(None),
        };
        match (self.stop_what_was_no_job(cx, began).await, ending) {
            (Err(error), Ending::Works(_)) => Ending::Unseen(error),
            (_, ending) => ending,
        }
    }

    /// Gives Arcane's error if it tried and failed. It does not wait for that while a container keeps crashing.
    async fn send(&mut self, cx: &Writer, request: &Request) -> Result<Option<Error>, Ending> {
        let mut sending = pin!(cx.write(request));
        let reply = tokio::select! {
            biased;
            reply = &mut sending => reply,
            () = self.until_a_crash_loop(cx), if !self.watch.duration.is_zero() => {
                let _ = self.stop_idle(cx).await;
                return Err(Ending::Fails(self.watch.failures(cx).await));
            }
        };
        match reply {
            Ok(reply) => {
                self.activity_id = reply
                    .decode::<Accepted>()
                    .ok()
                    .and_then(|accepted| accepted.activity_id);
                Ok(None)
            }
            Err(error) if error.fault() == Fault::Failed => Ok(Some(error)),
            Err(error) if error.fault() == Fault::OutcomeUnknown => Err(Ending::Unanswered(error)),
            Err(error) => Err(Ending::NotDeployed(error)),
        }
    }

    async fn until_a_crash_loop(&mut self, cx: &Writer) {
        let began = Instant::now();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if self.watch.look(cx).await.is_err() {
                continue;
            }
            // Compose makes all containers before it starts any. Until then an old one may be about to go.
            let is_new = |row: &&ContainerRow| {
                self.watch
                    .before
                    .containers
                    .iter()
                    .all(|old| old.id != row.id)
            };
            let has_started_all = self
                .watch
                .rows
                .iter()
                .all(|row| row.state != Status::Created)
                && (self.watch.rows.iter().find(is_new).is_some()
                    || (self.has_its_images && began.elapsed() > TIME_TO_CREATE));
            // A service that was stopped runs no longer than Compose needs it to.
            if has_started_all && !self.has_unstarted() {
                let _ = self.stop_idle(cx).await;
            }
            if self.watch.has_crash_loop(has_started_all) {
                return;
            }
        }
    }

    /// Deploys again for as long as that brings the project further.
    async fn complete(&mut self, cx: &Writer, mut refusal: Option<Error>) -> Result<(), Ending> {
        for _ in 0..=self.watch.before.services().len() {
            let said = refusal
                .as_ref()
                .map_or("", |error| error.quote().unscrubbed());
            let names = |row: &ContainerRow| said.contains(&format!("container {} ", row.name()));
            // One that Compose complains of has been started, however quickly it has ended again.
            let started: Vec<&String> = self
                .watch
                .before
                .containers
                .iter()
                .filter(|row| names(row))
                .map(|row| &row.id)
                .collect();
            self.watch.asleep.retain(|id| !started.contains(&id));
            if let Err(error) = self.watch.look_patiently(cx).await {
                return Err(refusal.map_or(Ending::Unseen(error), Ending::NotDeployed));
            }
            let is_ignored = self
                .watch
                .rows
                .iter()
                .any(|row| names(row) && self.watch.ignores(row));
            let has_run_out = said.contains("not healthy after")
                || ((said.contains("timeout") || said.contains("timed out"))
                    && (self.watch.is_starting() || self.has_unstarted()));
            // Compose's last wait comes when it has started everything.
            if said.contains("exited (0)") && !said.contains("dependency failed") {
                self.watch.asleep.clear();
            }
            let (stranded, is_harmless) = (
                self.stranded(),
                is_ignored || has_run_out || said.contains("exited (0)"),
            );
            if stranded.is_empty() {
                if let Some(error) = refusal.filter(|_| !is_harmless) {
                    let _ = self.stop_idle(cx).await;
                    return Err(Ending::NotDeployed(
                        error.details(json!({"failed": self.watch.failures(cx).await})),
                    ));
                }
                if has_run_out || self.has_unstarted() {
                    self.watch.await_health(cx).await.map_err(Ending::Unseen)?;
                }
                if !self.has_unstarted() || self.watch.is_starting() {
                    return self.stop_idle(cx).await.map_err(Ending::Unseen);
                }
                if self.watch.has_failed() {
                    return Err(Ending::Fails(self.watch.failures(cx).await));
                }
            }
            let again = async {
                for id in &stranded {
                    power::remove(cx, id).await?;
                }
                Self::request(cx, &self.watch.before.project_id, true).await
            };
            let again = again.await.map_err(Ending::NotDeployed)?;
            refusal = self.send(cx, &again).await?;
            if refusal.is_none() {
                self.watch.asleep.clear();
            }
        }
        let unfinished = || Error::new(Fault::Failed, "The deploy does not start every service.");
        Err(Ending::NotDeployed(refusal.unwrap_or_else(unfinished)))
    }

    fn has_unstarted(&self) -> bool {
        let is_due = |row: &ContainerRow| {
            row.state == Status::Created || self.watch.asleep.contains(&row.id)
        };
        self.watch
            .rows
            .iter()
            .any(|row| is_due(row) && !self.watch.ignores(row))
    }

    /// The containers whose network has gone with the one that owned it. Compose makes them anew only if they
    /// name its service, and not if they name the container.
    fn stranded(&self) -> Vec<String> {
        let is_there = |old: &ContainerRow| self.watch.rows.iter().any(|row| row.id == old.id);
        let before = &self.watch.before.containers;
        let is_stranded = |rider: &&ContainerRow| {
            is_there(rider)
                && before
                    .iter()
                    .any(|owner| rider.rides_on(owner) && !is_there(owner))
        };
        before
            .iter()
            .filter(is_stranded)
            .map(|rider| rider.id.clone())
            .collect()
    }

    async fn stop_idle(&self, cx: &Writer) -> Result<()> {
        self.stop(cx, |service| self.idle.stopped.contains(service))
            .await
    }

    async fn stop_what_was_no_job(&mut self, cx: &Writer, began: Instant) -> Result<()> {
        for (name, last_run) in self.idle.unclear.clone() {
            let runs = |watch: &Watch| {
                watch
                    .rows
                    .iter()
                    .any(|row| row.labels.service == name && row.state.is_up())
            };
            while runs(&self.watch) && began.elapsed() < last_run * 2 + JOB_MARGIN {
                cx.sleep(POLL_INTERVAL).await?;
                self.watch.look_patiently(cx).await?;
            }
            if runs(&self.watch) {
                self.stop(cx, |service| *service == name).await?;
                self.idle.stopped.push(name);
            }
        }
        Ok(())
    }

    async fn stop(&self, cx: &Writer, test: impl Fn(&String) -> bool) -> Result<()> {
        let rows = &self.watch.rows;
        let chosen: Vec<&ContainerRow> = rows
            .iter()
            .filter(|row| row.state.is_up() && test(&row.labels.service))
            .collect();
        let stopped = power::stop(&cx.to_the_end(), &power::in_start_order(&chosen, rows)).await;
        stopped.map_err(|error| {
            error.context(
                "A service that was stopped has been started, and could not be stopped again.",
            )
        })
    }

    /// The services that were stopped before, and are so again.
    pub fn still_stopped(&self) -> &[String] {
        &self.idle.stopped
    }

    async fn judge(&mut self, cx: &Reader) -> Ending {
        match self.watch.run(cx).await {
            Ok(verdict) if verdict.failures.is_empty() => Ending::Works(Some(verdict.seen)),
            Ok(verdict) => Ending::Fails(verdict.failures),
            Err(error) => Ending::Unseen(error),
        }
    }
}
