//! Watches a project's containers after a deploy. Arcane counts a crash loop as a success; we do not.

use std::collections::HashMap;
use std::time::Duration;

use arcane_common::text::short_id;
use arcane_common::{Error, Fault, Result};
use arcane_engine::Reader;
use futures_util::future::{join_all, try_join_all};
use jiff::Timestamp;
use serde::Serialize;
use tokio::time::Instant;

use crate::container::HealthReport;
use crate::logs::telling_lines;
use crate::model::{Container, HealthStatus, Runtime, Status, exit_meaning};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How many failed containers have their log read.
const MAX_EXPLAINED: usize = 3;

#[derive(Clone, Copy)]
pub struct Watch<'w> {
    pub project_id: &'w str,
    pub duration: Duration,
    /// How much longer to wait for health checks that have no verdict yet.
    pub health_patience: Duration,
    /// Containers whose state says nothing about this deploy.
    pub ignored: &'w [String],
    /// Services for which even a clean exit is a failure.
    pub must_run: &'w [String],
}

pub struct Verdict {
    pub seen: Seen,
    pub failures: Vec<Failed>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    watched_seconds: u64,
    running: usize,
    /// Containers whose health check has no verdict yet.
    pub starting: Vec<String>,
}

/// A container that failed, with the evidence.
#[derive(Serialize)]
pub struct Failed {
    container: String,
    problem: String,
    kind: Trouble,
    health: Option<HealthReport>,
    log: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    CrashLoop,
    Exited,
    Quit,
    Removed,
    Unhealthy,
    Restarted,
    UnknownState,
}

impl<'w> Watch<'w> {
    /// One look at every container of the project.
    pub fn of(project_id: &'w str) -> Self {
        Self {
            project_id,
            duration: Duration::ZERO,
            health_patience: Duration::ZERO,
            ignored: &[],
            must_run: &[],
        }
    }

    pub async fn run(self, cx: &Reader) -> Result<Verdict> {
        let began = Instant::now();
        let project = Runtime::get(cx, self.project_id).await?;
        let mut ids: Vec<&String> = project
            .deployed()
            .map(|service| &service.container_id)
            .collect();
        if ids.is_empty() {
            return Err(Error::new(Fault::Failed, "The project has no container.")
                .hint("Its services may all belong to profiles that are off."));
        }
        ids.retain(|id| !self.ignored.contains(id));
        let mut first_starts = HashMap::new();
        loop {
            // Read before the inspection, so that the last one falls after the full time.
            let watched = began.elapsed();
            let looks = try_join_all(ids.iter().map(|id| inspect(cx, id))).await?;
            let mut troubled = Vec::new();
            for (id, look) in ids.iter().zip(&looks) {
                let trouble = look.as_ref().map_or(Some(Trouble::Removed), |container| {
                    self.judge(
                        container,
                        *first_starts
                            .entry(*id)
                            .or_insert(container.state.started_at),
                    )
                });
                troubled.extend(trouble.map(|trouble| (id.as_str(), look.as_ref(), trouble)));
            }
            let seen = Seen::of(looks.iter().flatten(), watched);
            let end = if seen.starting.is_empty() {
                self.duration
            } else {
                self.duration + self.health_patience
            };
            if !troubled.is_empty() || watched >= end {
                let explain = |(rank, (id, container, kind))| {
                    Failed::explain(cx, id, container, kind, rank < MAX_EXPLAINED)
                };
                return Ok(Verdict {
                    seen,
                    failures: join_all(troubled.into_iter().enumerate().map(explain)).await,
                });
            }
            cx.progress(&format!(
                "Watching the services: {} of {} s",
                watched.as_secs(),
                self.duration.as_secs()
            ));
            cx.sleep(POLL_INTERVAL.min(end.saturating_sub(began.elapsed())))
                .await?;
        }
    }

    fn judge(&self, container: &Container, first_start: Option<Timestamp>) -> Option<Trouble> {
        let has_quit = container.state.status == Status::Exited
            && self.must_run.contains(&container.labels.service);
        Trouble::of(container, first_start).or(has_quit.then_some(Trouble::Quit))
    }
}

impl Seen {
    fn of<'c>(containers: impl Iterator<Item = &'c Container> + Clone, watched: Duration) -> Self {
        let starting = containers.clone().filter(|container| {
            container.state.running && container.health_status() == Some(HealthStatus::Starting)
        });
        Self {
            watched_seconds: watched.as_secs(),
            starting: starting
                .map(|container| container.name().to_owned())
                .collect(),
            running: containers
                .filter(|container| container.state.status == Status::Running)
                .count(),
        }
    }

    pub fn sentence(&self) -> String {
        let pending = match self.starting.is_empty() {
            true => String::new(),
            false => format!("; no health verdict yet for {}", self.starting.join(", ")),
        };
        format!(
            "watched for {} s: {} running, no crash{pending}",
            self.watched_seconds, self.running
        )
    }
}

impl Trouble {
    /// What is wrong with a container whose start time was `first_start` when the watch began.
    pub fn of(container: &Container, first_start: Option<Timestamp>) -> Option<Self> {
        match container.state.status {
            Status::Restarting => Some(Self::CrashLoop),
            // A one-off job that has done its work.
            Status::Exited if container.state.exit_code == 0 => None,
            Status::Exited | Status::Dead => Some(Self::Exited),
            Status::Unknown => Some(Self::UnknownState),
            _ if container.health_status() == Some(HealthStatus::Unhealthy) => {
                Some(Self::Unhealthy)
            }
            _ => (container.state.started_at != first_start).then_some(Self::Restarted),
        }
    }

    fn in_words(self, exit_code: i64) -> String {
        match self {
            Self::CrashLoop => format!("keeps crashing, exit {exit_code}"),
            Self::Exited => format!("exited with {exit_code} ({})", exit_meaning(exit_code)),
            Self::Quit => "ran before, and has now exited".to_owned(),
            Self::Removed => "was removed".to_owned(),
            Self::Unhealthy => "is unhealthy".to_owned(),
            Self::Restarted => "ended and was restarted".to_owned(),
            Self::UnknownState => "is in a state that we do not know".to_owned(),
        }
    }
}

impl Failed {
    async fn explain(
        cx: &Reader,
        id: &str,
        container: Option<&Container>,
        kind: Trouble,
        with_log: bool,
    ) -> Self {
        let health = container.and_then(|container| container.state.health.as_ref());
        Self {
            container: container.map_or(short_id(id), Container::name).to_owned(),
            problem: kind.in_words(container.map_or(0, |container| container.state.exit_code)),
            kind,
            health: health
                .filter(|health| health.status == HealthStatus::Unhealthy)
                .map(HealthReport::of),
            log: if with_log {
                telling_lines(cx, id).await.ok()
            } else {
                None
            },
        }
    }
}

/// Nothing if the container has gone.
async fn inspect(cx: &Reader, id: &str) -> Result<Option<Container>> {
    match Container::get(cx, id).await {
        Err(error) if error.fault() == Fault::NotFound => Ok(None),
        container => container.map(Some),
    }
}
