//! `container.diagnose`: the evidence, and no cause that it does not show.

use arcane_common::text::bytes;
use arcane_common::{Result, Untrusted};
use arcane_engine::Reader;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::{ContainerId, stats};
use crate::logs::telling_lines;
use crate::model::{
    Container, ContainerRow, Event, Health, HealthStatus, Status, age, exit_meaning, seconds_since,
};

const MAX_TEXT_CHARS: usize = 300;
const MAX_EVENTS: usize = 3;
/// How many of the newest events that mention a name are looked through.
const EVENTS_SEARCHED: usize = 20;
/// A restart longer ago than this is not worth a mention.
const RECENT_SECONDS: i64 = 900;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    name: String,
    image: String,
    project: String,
    state: String,
    status: Status,
    exit_code: Option<i64>,
    restart_policy: String,
    health: Option<HealthReport>,
    log: Option<Vec<String>>,
    resources: Option<String>,
    events: Option<Vec<String>>,
    depends_on: Option<Dependencies>,
    not_read: NotRead,
}

/// The health check's verdict and, unless that is good, its last run.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum HealthReport {
    Good(HealthStatus),
    Other {
        status: HealthStatus,
        failures_in_a_row: i64,
        exit_code: Option<i64>,
        output: Option<Untrusted>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Dependencies {
    /// Docker's words for the state of each service.
    Declared(IndexMap<String, String>),
    /// How the rest of the project is doing.
    Undeclared(String),
}

/// The parts that could not be read, each with the cause. One that fails does not sink the rest.
#[derive(Default, Serialize)]
pub struct NotRead(IndexMap<&'static str, Untrusted>);

pub async fn diagnose(cx: Reader, args: ContainerId) -> Result<Diagnosis> {
    Ok(Diagnosis::of(&cx, &Container::get(&cx, &args.container_id).await?).await)
}

impl Diagnosis {
    pub async fn of(cx: &Reader, container: &Container) -> Self {
        let (log, resources, events, dependencies) = tokio::join!(
            telling_lines(cx, &container.id),
            resources(cx, container),
            events(cx, container.name()),
            dependencies(cx, container),
        );
        let (mut not_read, state) = (NotRead::default(), &container.state);
        Self {
            name: container.name().to_owned(),
            image: container.image.clone(),
            project: container.labels.project.clone(),
            state: state_in_words(container),
            status: state.status,
            exit_code: matches!(state.status, Status::Exited | Status::Restarting)
                .then_some(state.exit_code),
            restart_policy: container.host_config.restart_policy.clone(),
            health: state.health.as_ref().map(HealthReport::of),
            log: not_read.part("log", log),
            resources: not_read.part("resources", resources).flatten(),
            events: not_read.part("events", events),
            depends_on: not_read.part("dependsOn", dependencies).flatten(),
            not_read,
        }
    }
}

impl HealthReport {
    pub fn of(health: &Health) -> Self {
        let last = health.log.last();
        match health.status {
            HealthStatus::Healthy => Self::Good(health.status),
            status => Self::Other {
                status,
                failures_in_a_row: health.failing_streak,
                exit_code: last.and_then(|run| run.exit_code),
                output: last.map(|run| run.output.trimmed().at_most(MAX_TEXT_CHARS)),
            },
        }
    }
}

impl NotRead {
    pub fn part<T>(&mut self, name: &'static str, part: Result<T>) -> Option<T> {
        part.map_err(|error| self.0.insert(name, error.cause().at_most(MAX_TEXT_CHARS)))
            .ok()
    }
}

pub fn is_troubled(container: &Container) -> bool {
    let has_failed = match container.state.status {
        Status::Exited => container.state.exit_code != 0,
        status => matches!(status, Status::Restarting | Status::Dead),
    };
    has_failed
        || recent_restart(container).is_some()
        || container.health_status() == Some(HealthStatus::Unhealthy)
}

pub fn state_in_words(container: &Container) -> String {
    let state = &container.state;
    let ago = |time: Option<_>| age(time.map_or(0, seconds_since));
    let exit = format!(
        "exit {} ({})",
        state.exit_code,
        exit_meaning(state.exit_code)
    );
    match (state.status, recent_restart(container)) {
        (Status::Running, Some(seconds)) => format!("running, restarted {} ago", age(seconds)),
        (Status::Running, None) => format!("running for {}", ago(state.started_at)),
        (Status::Restarting, _) => format!("crash loop: Docker is restarting it after {exit}"),
        (Status::Exited, _) => format!("ended {} ago with {exit}", ago(state.finished_at)),
        (other, _) => other.to_string(),
    }
}

/// The newest events about the object of this name.
pub async fn events(cx: &Reader, name: &str) -> Result<Vec<String>> {
    let found = cx
        .list(
            Event::LIST,
            json!({"search": name, "limit": EVENTS_SEARCHED}),
        )
        .await?;
    let describe = |event: &Event| {
        let when = event
            .timestamp
            .map(seconds_since)
            .map(age)
            .unwrap_or_default();
        let by = event
            .username
            .as_ref()
            .map(|user| format!(" by {user}"))
            .unwrap_or_default();
        format!("{}{by} {when} ago", event.kind)
    };
    Ok(found
        .iter()
        .filter(|event| event.resource_name.as_deref() == Some(name))
        .take(MAX_EVENTS)
        .map(describe)
        .collect())
}

fn recent_restart(container: &Container) -> Option<i64> {
    container
        .seconds_since_restart()
        .filter(|seconds| *seconds < RECENT_SECONDS)
}

async fn resources(cx: &Reader, container: &Container) -> Result<Option<String>> {
    if container.state.status != Status::Running {
        let limit = container.host_config.memory;
        return Ok((limit > 0).then(|| format!("memory limit {}", bytes(limit))));
    }
    let usage = stats::usage(cx, container).await?;
    let limit = usage
        .cpu_limit
        .map(|cpus| format!(" of {}%", cpus * 100.0))
        .unwrap_or_default();
    Ok(Some(format!(
        "CPU {:.1}%{limit}, memory {}",
        usage.cpu_percent, usage.memory
    )))
}

/// The state of the services that the container depends on or, if it names none, of the rest of its project.
async fn dependencies(cx: &Reader, container: &Container) -> Result<Option<Dependencies>> {
    let project = &container.labels.project;
    if project.is_empty() {
        return Ok(None);
    }
    let mut siblings = ContainerRow::all(cx).await?;
    siblings.retain(|other| other.labels.project == *project && other.id != container.id);
    let status = |service: &str| {
        let sibling = siblings
            .iter()
            .find(|other| other.labels.service == service);
        (
            service.to_owned(),
            sibling
                .map_or("no container", |other| &other.status)
                .to_owned(),
        )
    };
    let declared: IndexMap<String, String> = container.labels.dependencies().map(status).collect();
    if !declared.is_empty() {
        return Ok(Some(Dependencies::Declared(declared)));
    }
    let unwell = siblings
        .iter()
        .filter(|other| other.state != Status::Running || other.is_unhealthy());
    let unwell: Vec<String> = unwell
        .map(|other| format!("{} is {}", other.name(), other.status))
        .collect();
    Ok(Some(Dependencies::Undeclared(match siblings.len() {
        0 => return Ok(None),
        count if unwell.is_empty() => {
            format!("none declared; the project's {count} other containers are up")
        }
        _ => format!("none declared; in its project {}", unwell.join(", ")),
    })))
}
