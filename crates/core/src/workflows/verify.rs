//! Watches a project's containers after a deploy. Arcane counts a crash loop as a success; we do not.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::diagnose;
use crate::docker;
use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How many failed containers have their log read.
const MAX_EXPLAINED: usize = 3;

pub(super) struct Watch<'w> {
    pub duration: Duration,
    /// How much longer to wait for health checks that have no verdict yet.
    pub health_patience: Duration,
    /// Containers whose state says nothing about this deploy.
    pub ignored: &'w [String],
    /// Services for which even a clean exit is a failure.
    pub must_run: &'w [String],
}

pub(super) struct Verdict {
    pub watched: Duration,
    pub running: usize,
    /// Containers whose health check has no verdict yet.
    pub starting: Vec<String>,
    /// For each container that failed: its name, what happened, and the evidence.
    pub failures: Vec<Value>,
}

impl Watch<'_> {
    pub async fn run(&self, step: &Step) -> Result<Verdict> {
        let began = Instant::now();
        let project = step
            .call(
                "project.runtime",
                json!({"projectId": step.arg("projectId")}),
            )
            .await?;
        let ids = docker::deployed_services(&project).map(|service| service.text("containerId"));
        let ids: Vec<&str> = ids
            .filter(|id| !self.ignored.iter().any(|ignored| ignored == id))
            .collect();
        if docker::deployed_services(&project).next().is_none() {
            return Err(Error::new(Fault::Failed, "The project has no container.")
                .hint("Its services may all belong to profiles that are off."));
        }
        let mut first_starts: HashMap<String, String> = HashMap::new();
        loop {
            // Read before the inspection, so that the last one falls after the full time.
            let watched = began.elapsed();
            let containers = try_join_all(ids.iter().map(|id| inspect(step, id))).await?;
            let mut judge = |container: &Value| {
                let first_start = first_starts
                    .entry(container.text("id").to_owned())
                    .or_insert(container.text("state.startedAt").to_owned());
                let has_quit = container["state"]["status"] == "exited"
                    && self
                        .must_run
                        .iter()
                        .any(|service| container.at(docker::SERVICE_LABEL) == service);
                trouble(container, first_start)
                    .or(has_quit.then(|| "ran before, and has now exited".to_owned()))
            };
            let troubled: Vec<(&Value, String)> = containers
                .iter()
                .filter_map(|container| Some((container, judge(container)?)))
                .collect();
            let starting = containers.iter().filter(|container| {
                container.at("state.health.status") == "starting" && container.flag("state.running")
            });
            let starting: Vec<String> = starting
                .map(|container| docker::name(container).to_owned())
                .collect();

            let end = if starting.is_empty() {
                self.duration
            } else {
                self.duration + self.health_patience
            };
            if !troubled.is_empty() || watched >= end {
                let failures = troubled
                    .into_iter()
                    .enumerate()
                    .map(|(rank, (container, what))| evidence(step, container, what, rank));
                let running = containers
                    .iter()
                    .filter(|container| container["state"]["status"] == "running")
                    .count();
                return Ok(Verdict {
                    watched,
                    running,
                    starting,
                    failures: join_all(failures).await,
                });
            }
            step.progress(&format!(
                "Watching the services: {} of {} s",
                watched.as_secs(),
                self.duration.as_secs()
            ));
            sleep(POLL_INTERVAL.min(end.saturating_sub(began.elapsed()))).await;
        }
    }
}

impl Verdict {
    /// What was seen, in a sentence.
    pub fn summary(&self) -> String {
        let pending = match self.starting.is_empty() {
            true => String::new(),
            false => format!("; no health verdict yet for {}", self.starting.join(", ")),
        };
        format!(
            "watched for {} s: {} running, no crash{pending}",
            self.watched.as_secs(),
            self.running
        )
    }
}

/// What is wrong with an inspected container whose start time was `first_start` when the watch began.
pub(super) fn trouble(container: &Value, first_start: &str) -> Option<String> {
    let code = container.number("state.exitCode");
    match container.text("state.status") {
        "restarting" => Some(format!("keeps crashing, exit {code}")),
        // A one-off job that has done its work.
        "exited" if code == 0 => None,
        "exited" | "dead" => Some(format!(
            "exited with {code} ({})",
            docker::exit_meaning(code)
        )),
        "removed" => Some("was removed".to_owned()),
        _ if container.at("state.health.status") == "unhealthy" => Some("is unhealthy".to_owned()),
        _ => (container.text("state.startedAt") != first_start)
            .then(|| "ended and was restarted".to_owned()),
    }
}

async fn inspect(step: &Step, id: &str) -> Result<Value> {
    match step.call("container.get", json!({"containerId": id})).await {
        Err(error) if error.fault() == Fault::NotFound => Ok(
            json!({"id": id, "name": crate::output::short_id(id), "state": {"status": "removed"}}),
        ),
        other => other,
    }
}

async fn evidence(step: &Step, container: &Value, what: String, rank: usize) -> Value {
    let log = if rank < MAX_EXPLAINED {
        diagnose::telling_lines(step, container.text("id"))
            .await
            .ok()
    } else {
        None
    };
    let health =
        (container.at("state.health.status") == "unhealthy").then(|| diagnose::health(container));
    json!({"container": docker::name(container), "problem": what, "health": health, "log": log})
}
