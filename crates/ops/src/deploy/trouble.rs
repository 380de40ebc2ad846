//! What can be wrong with a container after a deploy, with the evidence for it.

use arcane_engine::Reader;
use futures_util::future::join_all;
use serde::Serialize;

use crate::container::HealthReport;
use crate::logs::telling_lines;
use crate::model::{Container, HealthStatus, Status, exit_meaning};

/// How many failed containers have their log read.
const MAX_EXPLAINED: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    CrashLoop,
    Exited,
    Quit,
    Removed,
    Unhealthy,
    Restarted,
    Errors,
    UnknownState,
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

impl Trouble {
    /// What one look at a container shows.
    pub fn of(container: &Container) -> Option<Self> {
        match container.state.status {
            Status::Restarting => Some(Self::CrashLoop),
            // A one-off job that has done its work.
            Status::Exited if container.state.exit_code == 0 => None,
            Status::Exited | Status::Dead => Some(Self::Exited),
            Status::Unknown => Some(Self::UnknownState),
            _ => (container.health_status() == Some(HealthStatus::Unhealthy))
                .then_some(Self::Unhealthy),
        }
    }

    /// Whether Docker starts it again, so that it may yet come right.
    pub fn is_a_crash(self) -> bool {
        matches!(self, Self::CrashLoop | Self::Restarted)
    }

    fn in_words(self, exit_code: i64) -> String {
        match self {
            Self::CrashLoop => format!("keeps crashing, exit {exit_code}"),
            Self::Exited => format!("exited with {exit_code} ({})", exit_meaning(exit_code)),
            Self::Quit => "ran before, and has now exited".to_owned(),
            Self::Removed => "was removed".to_owned(),
            Self::Unhealthy => "is unhealthy".to_owned(),
            Self::Restarted => "ended and was restarted".to_owned(),
            Self::Errors => {
                "runs, but keeps logging an error that it did not log before".to_owned()
            }
            Self::UnknownState => "is in a state that we do not know".to_owned(),
        }
    }
}

impl Failed {
    /// This reads their logs, which go when the containers are replaced.
    pub async fn explain(cx: &Reader, troubled: Vec<(&Container, Trouble)>) -> Vec<Self> {
        let explain = async |(rank, (container, kind)): (usize, (&Container, Trouble))| {
            let health = container.state.health.as_ref();
            Self {
                container: container.name().to_owned(),
                problem: kind.in_words(container.state.exit_code),
                kind,
                health: health
                    .filter(|health| health.status == HealthStatus::Unhealthy)
                    .map(HealthReport::of),
                log: match rank < MAX_EXPLAINED {
                    true => telling_lines(cx, &container.id).await.ok(),
                    false => None,
                },
            }
        };
        let explaining: Vec<_> = troubled.into_iter().enumerate().map(explain).collect();
        join_all(explaining).await
    }
}
