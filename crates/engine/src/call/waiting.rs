//! The caller's side of a job: it passes on progress and questions until the job ends or its time is up.

use std::sync::Arc;
use std::time::Duration;

use arcane_catalog::WAIT;
use arcane_common::Object;
use arcane_common::json::{drop_empty, object};
use serde_json::json;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::session::Session;
use super::supervise::supervise;
use super::terms::{Call, Caller, Progress};
use super::work::Work;
use crate::gate::{CallResult, Outcome};
use crate::jobs::{Job, Status};
use crate::workflow::Context;

/// Progress is passed on at most this often.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub enum Begun {
    Ended(Outcome),
    Running(Work),
}

impl Session {
    /// Runs one action, as a job.
    pub async fn call(&self, call: Call, caller: &impl Caller) -> Outcome {
        let (job, leaving) = self.attend(call, caller).await;
        let mut status = job.status.borrow().clone();
        if let Some(outcome) = status.outcome.take() {
            return outcome;
        }
        if status.follows.is_none() {
            leaving.disarm();
            self.access.shared.jobs.keep(&job);
        }
        Ok(still_running(&job, status))
    }

    /// The same for a caller that follows long work by itself, through [`Session::work`].
    pub async fn begin(&self, call: Call, caller: &impl Caller) -> Begun {
        let (job, leaving) = self.attend(call, caller).await;
        if let Some(outcome) = job.status.borrow().outcome.clone() {
            return Begun::Ended(outcome);
        }
        leaving.disarm();
        let kept = self.access.shared.jobs.keep(&job);
        Begun::Running(Work::new(job, kept))
    }

    /// Starts the job, and stays until it ends or the caller's time is up. Dropping the guard tells the job
    /// that its caller has left.
    async fn attend(&self, call: Call, caller: &impl Caller) -> (Arc<Job>, DropGuard) {
        let (options, jobs) = (call.options, &self.access.shared.jobs);
        let after = |time: Option<Duration>| time.map(|time| Instant::now() + time);
        let (job, mut questions) = Job::new(self.principal_id(), &call.action);
        let mut changes = job.status.subscribe();
        let caller_left = CancellationToken::new();
        let leaving = caller_left.clone().drop_guard();
        let context = Context::new(
            self.access.clone(),
            Arc::clone(&self.registry),
            Arc::clone(&job),
        );
        jobs.start(&job, supervise(context, call, caller_left));

        let (mut give_up_at, mut look_at) = (after(options.wait), after(options.wait_for_writes));
        let (mut reported, mut may_report_at) = (0, Instant::now());
        loop {
            tokio::select! {
                biased;
                Ok(()) = changes.changed() => {
                    let progress = match &*changes.borrow_and_update() {
                        Status { outcome: Some(_), .. } => break,
                        Status { reports, message, .. } => Progress { count: *reports, message: message.clone() },
                    };
                    if progress.count > reported && Instant::now() >= may_report_at {
                        (reported, may_report_at) = (progress.count, Instant::now() + PROGRESS_INTERVAL);
                        caller.progress(progress).await;
                    }
                }
                Some((question, answer)) = questions.recv() => {
                    let _ = answer.send(caller.ask(&question).await);
                    // The user's time to think is not the work's.
                    (give_up_at, look_at) = (after(options.wait), after(options.wait_for_writes));
                }
                // Until its first write, a job may still have a question for the caller.
                () = sleep_until(look_at.unwrap_or_else(Instant::now)), if look_at.is_some() => {
                    if job.has_written() {
                        break;
                    }
                    look_at = after(options.wait_for_writes);
                }
                () = sleep_until(give_up_at.unwrap_or_else(Instant::now)), if give_up_at.is_some() => {}
            }
            if give_up_at.is_some_and(|then| then <= Instant::now()) {
                break;
            }
        }
        (job, leaving)
    }
}

fn still_running(job: &Job, status: Status) -> CallResult {
    let id = status
        .follows
        .or(status.alias)
        .unwrap_or_else(|| job.id.clone());
    let mut value =
        object(json!({"status": "running", "activityId": id, "progress": status.message}));
    value.extend(status.facts);
    let hint = format!(
        "The work goes on. Follow it with `{WAIT} {{activityId}}`; do not repeat the call."
    );
    value.insert("hint".to_owned(), hint.into());
    drop_empty(&mut value);
    CallResult {
        value,
        identifiers: Object::new(),
    }
}
