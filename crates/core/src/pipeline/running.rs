//! Work that outlived the wait of its call, kept for `activity.wait`.

use std::sync::Mutex;

use indexmap::IndexMap;
use tokio::sync::watch;

use super::{Reply, lock};
use crate::Result;
use crate::json::Object;

/// Marks the IDs that we make up, which mean nothing to Arcane or to another process.
const OWN_PREFIX: &str = "mcp-";
/// How many finished results are kept.
const MAX_FINISHED: usize = 50;

/// How far a job has come.
#[derive(Debug, Default, Clone)]
pub(crate) struct Status {
    /// The ID under which the job can be followed, once it has one.
    pub handle: Option<String>,
    /// The host and ID of the activity that Arcane is running for the job.
    pub activity: Option<(String, String)>,
    pub reports: u64,
    pub message: String,
    /// What the caller must know even if it never sees the end.
    pub facts: Object,
    /// Its result shows secrets.
    pub is_revealed: bool,
    /// Only work that has outlived its call leaves its result here.
    pub outcome: Option<Result<Reply>>,
}

#[derive(Debug, Default)]
pub(crate) struct Running(Mutex<IndexMap<String, watch::Receiver<Status>>>);

impl Running {
    pub fn new_id() -> String {
        format!(
            "{OWN_PREFIX}{}",
            &uuid::Uuid::new_v4().simple().to_string()[..12]
        )
    }

    pub fn is_own_id(id: &str) -> bool {
        id.starts_with(OWN_PREFIX)
    }

    /// Keeps a job, and gives the ID under which to find it.
    pub(super) fn keep(&self, status: watch::Receiver<Status>) -> String {
        let mut jobs = lock(&self.0);
        let mut excess = jobs
            .values()
            .filter(|job| is_finished(job))
            .count()
            .saturating_sub(MAX_FINISHED);
        jobs.retain(|_, job| {
            let is_dropped = excess > 0 && is_finished(job);
            excess -= usize::from(is_dropped);
            !is_dropped
        });
        let id = status.borrow().handle.clone().unwrap_or_else(Self::new_id);
        jobs.insert(id.clone(), status);
        id
    }

    pub fn get(&self, id: &str) -> Option<watch::Receiver<Status>> {
        lock(&self.0).get(id).cloned()
    }

    pub(super) fn is_busy(&self) -> bool {
        !lock(&self.0).values().all(is_finished)
    }
}

fn is_finished(job: &watch::Receiver<Status>) -> bool {
    job.borrow().outcome.is_some()
}
