//! A call as its caller states it: what to run, on what terms, and who can be asked meanwhile.

use std::time::Duration;

use arcane_common::Object;

use crate::access::Origin;
use crate::config::Config;
use crate::jobs::{Answer, Question};

#[derive(Clone)]
pub struct Call {
    pub action: String,
    pub params: Object,
    /// The caller's own yes to a destructive action or a reveal.
    pub confirm: bool,
    pub origin: Origin,
    pub options: CallOptions,
}

#[derive(Debug, Clone, Copy)]
pub struct CallOptions {
    /// After this long the answer is `status: "running"`, and the work goes on.
    pub wait: Option<Duration>,
    /// A shorter wait, which holds once the call has begun to write.
    pub wait_for_writes: Option<Duration>,
    pub deadline: Duration,
    /// The most characters in either form of the result.
    pub max_chars: Option<usize>,
    pub form: Form,
    /// The caller may neither write nor reveal. This names the tool that may.
    pub only_reads: Option<&'static str>,
    /// A question would reach a person who is not the caller.
    pub has_user: bool,
    pub is_rate_limited: bool,
    /// Whether "not found" is worth a further request, for the nearest names.
    pub suggests_names: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Masked, paged and summarised as the arguments say. Only the actions on offer can be called.
    Shaped,
    /// The whole value, masked.
    Whole,
    /// The whole value, redacted as resources are.
    Redacted,
}

impl CallOptions {
    /// Waits to the end, and is not cut.
    pub fn unhurried(config: &Config) -> Self {
        Self {
            wait: None,
            wait_for_writes: None,
            deadline: config.action_timeout,
            max_chars: None,
            form: Form::Shaped,
            only_reads: None,
            has_user: false,
            is_rate_limited: true,
            suggests_names: true,
        }
    }
}

/// Whoever waits for a call. Dropping the call's future cancels it, unless it has begun to write.
pub trait Caller: Sync {
    /// Puts a question to the user.
    fn ask(&self, question: &Question) -> impl Future<Output = Answer> + Send;

    fn progress(&self, progress: Progress) -> impl Future<Output = ()> + Send;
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
