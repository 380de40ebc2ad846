//! A job that its caller no longer waits for, as it is at one moment.

use std::sync::Arc;

use jiff::Timestamp;

use super::session::Session;
use crate::gate::Outcome;
use crate::jobs::{Job, Kept};

pub struct Work {
    job: Arc<Job>,
    kept: Kept,
}

impl Session {
    /// The work that this principal was handed under this ID, for as long as the job table keeps it.
    pub fn work(&self, id: &str) -> Option<Work> {
        let (job, kept) = self.access.shared.jobs.kept(self.principal_id(), id)?;
        Some(Work { job, kept })
    }
}

impl Work {
    pub(super) fn new(job: Arc<Job>, kept: Kept) -> Self {
        Self { job, kept }
    }

    pub fn id(&self) -> &str {
        &self.job.id
    }

    pub fn handed_over(&self) -> Timestamp {
        self.kept.since
    }

    pub fn changed(&self) -> Timestamp {
        self.kept.changed
    }

    pub fn progress(&self) -> String {
        self.job.status.borrow().message.clone()
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.job.status.borrow().outcome.clone()
    }

    pub fn has_written(&self) -> bool {
        self.job.has_written()
    }

    /// Cancels work that has changed nothing. Any other takes `activity.cancel`, which meets the policy.
    pub fn abandon(&self) -> bool {
        let is_harmless = !self.has_written();
        if is_harmless {
            self.job.cancel();
        }
        is_harmless
    }
}
