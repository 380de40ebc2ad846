//! Makes the jobs of this process take turns at one object.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use arcane_common::lock;
use tokio::sync::watch;

use super::job::Job;

#[derive(Default)]
pub(crate) struct Locks {
    holders: Mutex<HashMap<String, Arc<Job>>>,
    releases: watch::Sender<u64>,
}

pub(crate) struct Held<'l> {
    locks: &'l Locks,
    keys: BTreeSet<String>,
}

impl Locks {
    /// Rises whenever a job has ended its turn, and so may have changed what another has read.
    pub fn releases(&self) -> u64 {
        *self.releases.borrow()
    }

    /// Takes all the keys at once, so two jobs never wait for each other. `waiting` is told who is ahead.
    pub async fn take(
        &self,
        keys: &BTreeSet<String>,
        job: &Arc<Job>,
        waiting: impl Fn(&Job),
    ) -> Held<'_> {
        let mut releases = self.releases.subscribe();
        while let Some(holder) = self.try_take(keys, job) {
            waiting(&holder);
            // The sender lives as long as `self`.
            let _ = releases.changed().await;
        }
        Held {
            locks: self,
            keys: keys.clone(),
        }
    }

    fn try_take(&self, keys: &BTreeSet<String>, job: &Arc<Job>) -> Option<Arc<Job>> {
        let mut holders = lock(&self.holders);
        let holder = keys.iter().find_map(|key| holders.get(key)).cloned();
        if holder.is_none() {
            holders.extend(keys.iter().map(|key| (key.clone(), Arc::clone(job))));
        }
        holder
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if !self.keys.is_empty() {
            let mut holders = lock(&self.locks.holders);
            holders.retain(|key, _| !self.keys.contains(key));
            // Counted before the next job can take the keys, so that it knows to plan again.
            self.locks.releases.send_modify(|count| *count += 1);
        }
    }
}
