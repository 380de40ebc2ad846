//! Which services were stopped on purpose. Docker does not record that, so it is read from how they ended.

use std::time::Duration;

use arcane_common::Result;
use arcane_engine::Reader;
use futures_util::future::try_join_all;

use super::Lineup;
use crate::model::{Container, ContainerRow, Status};

/// What ran for longer than this before it ended well is taken for a service, and not for a set-up job.
const LONGEST_JOB: Duration = Duration::from_secs(60);
const SIGKILL: i64 = 137;
const SIGTERM: i64 = 143;

#[derive(Debug, Clone, Default)]
pub struct Idle {
    pub stopped: Vec<String>,
    /// Services that ended well after a short run, each with the length of that run. A job and a service that
    /// was stopped look alike then, so such a one is stopped only if it does not end by itself again.
    pub unclear: Vec<(String, Duration)>,
}

impl Idle {
    pub fn of(stopped: Vec<String>) -> Self {
        Self {
            stopped,
            unclear: Vec::new(),
        }
    }

    /// `remembered` are the services that `project.stop` has stopped.
    pub async fn read(cx: &Reader, lineup: &Lineup, remembered: &[String]) -> Result<Self> {
        let is_off = |row: &&ContainerRow| {
            let service = &row.labels.service;
            row.state == Status::Exited
                && lineup
                    .containers_of(service)
                    .all(|replica| !replica.state.is_up())
        };
        let off = lineup.containers.iter().filter(is_off);
        let mut idle = Self::default();
        for container in try_join_all(off.map(|row| Container::get(cx, &row.id))).await? {
            let (service, state) = (container.labels.service.clone(), &container.state);
            let is_awaited = lineup
                .containers
                .iter()
                .any(|other| other.labels.awaits_the_end_of(&service));
            let is_kept_alive = container.host_config.is_meant_to_stay();
            let run = state
                .started_at
                .zip(state.finished_at)
                .map(|(from, to)| to.duration_since(from).unsigned_abs());
            match (state.exit_code, run) {
                _ if is_awaited => {}
                _ if is_kept_alive || remembered.contains(&service) => idle.stopped.push(service),
                (0, Some(run)) if run <= LONGEST_JOB => idle.unclear.push((service, run)),
                // Under a memory limit, a kill is more likely the kernel's.
                (SIGKILL, _) if container.host_config.memory > 0 => {}
                (0 | SIGKILL | SIGTERM, _) => idle.stopped.push(service),
                _ => {}
            }
        }
        idle.stopped.dedup();
        Ok(idle)
    }

    /// Leaves out the services that pass the test.
    pub fn except(mut self, test: impl Fn(&String) -> bool) -> Self {
        self.stopped.retain(|service| !test(service));
        self.unclear.retain(|(service, _)| !test(service));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.stopped.is_empty() && self.unclear.is_empty()
    }
}
