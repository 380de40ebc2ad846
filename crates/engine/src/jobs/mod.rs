//! The table of jobs. Every call is one from its start, so waiting, cancelling, progress and the drain
//! are all views of this table.

mod job;
mod locks;

use std::sync::{Arc, Mutex};

use arcane_common::lock;
use indexmap::IndexMap;
use jiff::Timestamp;
pub use job::{Answer, Question};
pub(crate) use job::{Interruption, Job, Status, Stop};
pub(crate) use locks::Locks;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How many results are kept for callers that did not wait for them: for one principal, and in all.
const MAX_FINISHED_EACH: usize = 50;
const MAX_FINISHED: usize = 1_000;

#[derive(Default)]
pub(crate) struct Jobs {
    /// Oldest first.
    table: Mutex<IndexMap<String, Row>>,
    pub locks: Locks,
    pub stopping: CancellationToken,
    tasks: TaskTracker,
}

struct Row {
    job: Arc<Job>,
    /// It is there once the caller has been told to come back for the result.
    kept: Option<Kept>,
}

#[derive(Clone, Copy)]
pub(crate) struct Kept {
    pub since: Timestamp,
    /// When the job was first seen to have come as far as `progress`.
    pub changed: Timestamp,
    /// Its number of reports, and whether it has ended.
    progress: (u64, bool),
}

impl Jobs {
    /// Runs the job's work, whatever becomes of its caller.
    pub fn start(
        self: &Arc<Self>,
        job: &Arc<Job>,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        lock(&self.table).insert(
            job.id.clone(),
            Row {
                job: Arc::clone(job),
                kept: None,
            },
        );
        let (jobs, id) = (Arc::clone(self), job.id.clone());
        self.tasks.spawn(async move {
            work.await;
            let mut table = lock(&jobs.table);
            if table.get(&id).is_some_and(|row| row.kept.is_none()) {
                table.shift_remove(&id);
            }
        });
    }

    /// Keeps the job after its end, in place of the oldest results if there are too many.
    pub fn keep(&self, job: &Arc<Job>) -> Kept {
        let now = Timestamp::now();
        let kept = Kept {
            since: now,
            changed: now,
            progress: progress_of(job),
        };
        let mut table = lock(&self.table);
        forget_oldest(&mut table, MAX_FINISHED_EACH, |other| {
            other.owner == job.owner
        });
        forget_oldest(&mut table, MAX_FINISHED, |_| true);
        table.insert(
            job.id.clone(),
            Row {
                job: Arc::clone(job),
                kept: Some(kept),
            },
        );
        kept
    }

    /// The principal's job with this ID, if it has been kept.
    pub fn kept(&self, owner: &str, id: &str) -> Option<(Arc<Job>, Kept)> {
        let mut table = lock(&self.table);
        let row = table.get_mut(id).filter(|row| row.job.owner == owner)?;
        let (kept, progress) = (row.kept.as_mut()?, progress_of(&row.job));
        if kept.progress != progress {
            (kept.progress, kept.changed) = (progress, Timestamp::now());
        }
        Some((Arc::clone(&row.job), *kept))
    }

    /// The principal's job with this ID, or the one that Arcane's activity of this ID stands for.
    pub fn find(&self, owner: &str, id: &str) -> Option<Arc<Job>> {
        let table = lock(&self.table);
        let mut owned = table
            .values()
            .map(|row| &row.job)
            .filter(|job| job.owner == owner);
        owned
            .find(|job| job.id == id || job.status.borrow().alias.as_deref() == Some(id))
            .cloned()
    }

    pub fn is_busy_for(&self, owner: &str) -> bool {
        lock(&self.table)
            .values()
            .any(|row| row.job.owner == owner && !row.job.is_finished())
    }

    /// Resolves when no job runs.
    pub async fn idle(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}

fn progress_of(job: &Job) -> (u64, bool) {
    let status = job.status.borrow();
    (status.reports, status.outcome.is_some())
}

fn forget_oldest(table: &mut IndexMap<String, Row>, limit: usize, counts: impl Fn(&Job) -> bool) {
    let is_spare = |row: &Row| counts(&row.job) && row.job.is_finished();
    let mut excess = table
        .values()
        .filter(|row| is_spare(row))
        .count()
        .saturating_sub(limit);
    table.retain(|_, row| {
        let goes = excess > 0 && is_spare(row);
        excess -= usize::from(goes);
        !goes
    });
}
