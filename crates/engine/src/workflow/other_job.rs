//! A view of the job table for workflows: another job of the same principal, to follow or to cancel.

use std::sync::Arc;

use arcane_catalog::LIST_ACTIVITIES;
use arcane_common::{Error, Fault, Result};

use super::reader::Reader;
use super::reply::Draft;
use super::writer::Writer;
use crate::jobs::Job;

pub struct OtherJob(Arc<Job>);

impl Reader {
    /// The job that was announced under this ID. Nothing if the ID may be one of Arcane's own.
    pub fn other_job(&self, id: &str) -> Result<Option<OtherJob>> {
        let access = &self.context().access;
        match access.shared.jobs.find(&access.account.id, id) {
            None if Job::is_own_id(id) => Err(Error::new(Fault::NotFound, format!("This server knows no work with the ID {id}."))
                .hint(format!("Such an ID is good only in the process that gave it. `{LIST_ACTIVITIES}` shows what Arcane did."))),
            job => Ok(job.map(OtherJob)),
        }
    }

    /// Says that this call only waits for the work with this ID, so it is not kept when its caller's time is up.
    pub fn only_follows(&self, id: &str) {
        let job = &self.context().job;
        if job.action == self.own.action.id() {
            job.status
                .send_modify(|status| status.follows = Some(id.to_owned()));
        }
    }
}

impl OtherJob {
    pub fn action(&self) -> &str {
        &self.0.action
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The host and ID of the latest activity that Arcane has begun for it.
    pub fn activity(&self) -> Option<(String, String)> {
        self.0.status.borrow().activity.clone()
    }

    /// Passes on its progress, and then its result or failure.
    pub async fn follow(&self, cx: &Reader) -> Result<Draft> {
        let mut changes = self.0.status.subscribe();
        loop {
            let status = changes.borrow_and_update().clone();
            if status.reveals && !cx.screen().shows_secrets() {
                return Err(Error::bad_call("That call reveals secrets.")
                    .hint("Wait for it with `reveal` too."));
            }
            if let Some(outcome) = status.outcome {
                return Ok(Draft::Finished(outcome));
            }
            cx.note_while_running(status.facts);
            cx.progress(&status.message);
            // The sender lives as long as the job, which we hold.
            let _ = cx.unless_interrupted(changes.changed()).await?;
        }
    }

    /// Interrupts whatever it is waiting for. It then says what it has done, or takes that back.
    pub fn cancel(&self, _: &Writer) {
        self.0.cancel();
    }
}
