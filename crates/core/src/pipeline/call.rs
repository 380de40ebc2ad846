//! A call as its caller sees it: what goes in, what may be asked meanwhile, and the wait for the result.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::Session;
use super::job::{Handle, Job};
use super::running::Status;
use crate::Result;
use crate::json::{Object, object};

/// Progress is passed on at most this often.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// A completion that takes longer is of no use to someone who is typing.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Call {
    pub action: String,
    pub params: Object,
    /// The caller's own yes to a destructive action or a reveal.
    pub confirm: bool,
    pub origin: Origin,
}

/// Where a call comes from.
#[derive(Debug, Clone)]
pub struct Origin {
    pub purpose: Purpose,
    /// The surface and the tool, for the audit record.
    pub surface: &'static str,
    pub tool: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A result cut to size, or `status: "running"` after the wait.
    Tool,
    /// The same, for a tool that is approved once because it only reads and reveals nothing.
    ReadTool,
    /// Waits to the end, and is not cut.
    Command,
    /// The whole value, redacted as resources are.
    Resource,
    /// The whole value, masked.
    Completion,
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub value: Object,
    /// The identifiers that the action ran with, names replaced by IDs.
    pub identifiers: Object,
}

/// Whoever waits for a call. Dropping the call's future cancels it, unless it has begun to write.
pub trait Caller: Sync {
    /// Puts a question to the user.
    fn ask(&self, question: &Question) -> impl Future<Output = Answer> + Send;

    fn progress(&self, progress: Progress) -> impl Future<Output = ()> + Send;
}

#[derive(Debug, Clone)]
pub struct Question {
    pub text: String,
    /// All that a yes agrees to: equal for two questions only if they allow the same thing.
    /// It holds the arguments unmasked, so it is for hashing and never for showing.
    pub scope: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    /// There is no way to ask.
    CannotAsk,
    /// The question travels back with this call's result, and the call will be made again.
    Deferred,
}

#[derive(Debug, Clone)]
pub struct Progress {
    /// Rises with every report.
    pub count: u64,
    pub message: String,
}

/// A caller with no user behind it.
#[derive(Debug, Clone, Copy)]
pub struct Unattended;

impl Caller for Unattended {
    async fn ask(&self, _: &Question) -> Answer {
        Answer::CannotAsk
    }

    async fn progress(&self, _: Progress) {}
}

impl Purpose {
    pub(super) fn is_tool(self) -> bool {
        matches!(self, Self::Tool | Self::ReadTool)
    }

    /// Whether the result is a view of everything, with no paging and no summary.
    pub(super) fn is_view(self) -> bool {
        matches!(self, Self::Resource | Self::Completion)
    }

    pub(super) fn deadline(self, action_timeout: Duration) -> Duration {
        if self == Self::Completion {
            action_timeout.min(COMPLETION_TIMEOUT)
        } else {
            action_timeout
        }
    }
}

impl Session {
    /// Runs one action.
    pub async fn call(&self, call: Call, caller: &impl Caller) -> Result<Reply> {
        let patience = call.origin.purpose.is_tool().then_some(self.config().wait);
        let only_watches = call.action == "activity.wait";
        let Handle {
            mut work,
            status,
            mut questions,
            cancel_on_drop,
        } = Job::start(self.clone(), call);
        // The work has not been polled yet, so no change is missed.
        let mut watcher = status.subscribe();
        let mut give_up_at = patience.map(|wait| Instant::now() + wait);
        let mut reported = (0, None::<Instant>);
        loop {
            tokio::select! {
                biased;
                outcome = &mut work => return outcome,
                Ok(()) = watcher.changed() => {
                    let Status { reports, message, .. } = watcher.borrow_and_update().clone();
                    if reports > reported.0 && reported.1.is_none_or(|then| then.elapsed() >= PROGRESS_INTERVAL) {
                        reported = (reports, Some(Instant::now()));
                        work.detach();
                        caller.progress(Progress { count: reports, message }).await;
                    }
                }
                Some((question, answer)) = questions.recv() => {
                    work.detach();
                    let _ = answer.send(caller.ask(&question).await);
                    // The user's time to think is not the work's.
                    give_up_at = patience.map(|wait| Instant::now() + wait);
                }
                () = sleep_until(give_up_at.unwrap_or_else(Instant::now)), if give_up_at.is_some() => {}
            }
            if give_up_at.is_some_and(|then| then <= Instant::now()) {
                break;
            }
        }

        let seen = watcher.borrow().clone();
        let id = if only_watches {
            seen.handle.clone().unwrap_or_default()
        } else {
            cancel_on_drop.disarm();
            tokio::spawn(async move {
                let outcome = work.await;
                status.send_modify(|status| status.outcome = Some(outcome));
            });
            self.account.running.keep(watcher)
        };
        Ok(still_running(&id, seen))
    }
}

fn still_running(id: &str, status: Status) -> Reply {
    let mut value =
        object(json!({"status": "running", "activityId": id, "progress": status.message}));
    value.extend(status.facts);
    value.insert(
        "hint".to_owned(),
        "The work goes on. Follow it with `activity.wait {activityId}`; do not repeat the call."
            .into(),
    );
    crate::output::drop_empty(&mut value);
    Reply {
        value,
        identifiers: Object::new(),
    }
}
