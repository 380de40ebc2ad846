//! One call in progress: how far it has come, its way to the user, and the ways to stop it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use arcane_client::failure::unknown_outcome;
use arcane_common::{Error, Fault, Object, lock};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::gate::Outcome;

/// Marks the IDs that we make up, which mean nothing to Arcane or to another process.
const OWN_PREFIX: &str = "mcp-";

pub(crate) type Asked = (Question, oneshot::Sender<Answer>);

pub(crate) struct Job {
    pub id: String,
    /// The ID of the principal that may follow and cancel it.
    pub owner: String,
    pub action: String,
    pub status: watch::Sender<Status>,
    questions: mpsc::Sender<Asked>,
    has_written: AtomicBool,
    /// Replaced when a workflow has taken a cancellation in, so that its recovery can be cancelled too.
    cancel: Mutex<CancellationToken>,
    ended: CancellationToken,
    why_ended: OnceLock<Interruption>,
    /// Each part that must run to its end holds a clone.
    protection: Arc<()>,
}

/// How far a job has come. All of its text has passed the gate.
#[derive(Debug, Default, Clone)]
pub(crate) struct Status {
    /// The ID of Arcane's activity, if that stands for the job as a whole.
    pub alias: Option<String>,
    /// The host and ID of the latest activity that Arcane has begun for the job.
    pub activity: Option<(String, String)>,
    /// The ID of the work that this job only waits for.
    pub follows: Option<String>,
    pub reports: u64,
    pub message: String,
    /// What the caller must know even if it never sees the end.
    pub facts: Object,
    /// Its result shows secrets.
    pub reveals: bool,
    pub outcome: Option<Outcome>,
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
    /// The question was closed or timed out, perhaps with nobody having seen it.
    Dismissed,
    /// There is no way to ask.
    CannotAsk,
    /// The question travels back with this call's result, and the call will be made again.
    Deferred,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Interruption {
    Cancelled,
    Stopping,
    Deadline(Duration),
}

/// What can interrupt one part of a job.
#[derive(Clone)]
pub(crate) struct Stop {
    job: Arc<Job>,
    cancel: CancellationToken,
    /// With this, only a cancellation does.
    protection: Option<Arc<()>>,
}

impl Job {
    pub fn new(owner: &str, action: &str) -> (Arc<Self>, mpsc::Receiver<Asked>) {
        let (questions, asked) = mpsc::channel(1);
        let job = Self {
            id: format!(
                "{OWN_PREFIX}{}",
                &uuid::Uuid::new_v4().simple().to_string()[..12]
            ),
            owner: owner.to_owned(),
            action: action.to_owned(),
            status: watch::Sender::default(),
            questions,
            has_written: AtomicBool::new(false),
            cancel: Mutex::default(),
            ended: CancellationToken::new(),
            why_ended: OnceLock::new(),
            protection: Arc::default(),
        };
        (Arc::new(job), asked)
    }

    pub fn is_own_id(id: &str) -> bool {
        id.starts_with(OWN_PREFIX)
    }

    pub async fn ask(&self, question: Question) -> Answer {
        let (answer, answered) = oneshot::channel();
        // A caller that has stopped waiting has dropped the other end. Its user has not agreed.
        let _ = self.questions.send((question, answer)).await;
        answered.await.unwrap_or(Answer::Dismissed)
    }

    pub fn report(&self, message: String) {
        self.status.send_modify(|status| {
            status.reports += 1;
            status.message = message;
        });
    }

    pub fn is_finished(&self) -> bool {
        self.status.borrow().outcome.is_some()
    }

    pub fn note_write(&self) {
        self.has_written.store(true, Ordering::Relaxed);
    }

    pub fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    /// Interrupts every part of the job.
    pub fn cancel(&self) {
        lock(&self.cancel).cancel();
    }

    /// Interrupts all but the parts that must run to their end.
    pub fn end(&self, why: Interruption) {
        self.why_ended.get_or_init(|| why);
        self.ended.cancel();
    }

    pub fn is_protected(&self) -> bool {
        Arc::strong_count(&self.protection) > 1
    }

    pub fn stop(self: &Arc<Self>) -> Stop {
        Stop {
            job: Arc::clone(self),
            cancel: lock(&self.cancel).clone(),
            protection: None,
        }
    }
}

impl Stop {
    /// One that only a later cancellation interrupts.
    pub fn protected(&self) -> Self {
        let mut cancel = lock(&self.job.cancel);
        if cancel.is_cancelled() {
            *cancel = CancellationToken::new();
        }
        Self {
            job: Arc::clone(&self.job),
            cancel: cancel.clone(),
            protection: Some(Arc::clone(&self.job.protection)),
        }
    }

    pub fn is_protected(&self) -> bool {
        self.protection.is_some()
    }

    pub fn interruption(&self) -> Option<Interruption> {
        if self.cancel.is_cancelled() {
            return Some(Interruption::Cancelled);
        }
        self.job
            .why_ended
            .get()
            .copied()
            .filter(|_| !self.is_protected())
    }

    pub async fn interrupted(&self) -> Interruption {
        tokio::select! {
            () = self.cancel.cancelled() => {}
            () = self.job.ended.cancelled(), if !self.is_protected() => {}
        }
        self.interruption().unwrap_or(Interruption::Cancelled)
    }
}

impl Interruption {
    /// The error of something that was not begun, or that changes nothing.
    pub fn error(self) -> Error {
        let fault = if matches!(self, Self::Deadline(_)) {
            Fault::Timeout
        } else {
            Fault::Cancelled
        };
        Error::new(fault, format!("{}.", self.cause()))
    }

    /// The error of a write that has been sent.
    pub fn error_of_write(self) -> Error {
        unknown_outcome(&self.cause())
    }

    fn cause(self) -> String {
        match self {
            Self::Cancelled => "The call was cancelled".to_owned(),
            Self::Stopping => "The server is stopping".to_owned(),
            Self::Deadline(limit) => {
                format!("The action passed its deadline of {limit:?} (ARCANE_MCP_ACTION_TIMEOUT)")
            }
        }
    }
}
