//! `container.diagnose`: the causes that the facts show, and then the evidence.

use arcane_common::text::bytes;
use arcane_common::{Result, Untrusted};
use arcane_engine::Reader;
use indexmap::IndexMap;
use serde::Serialize;

use super::{ContainerId, stats};
use crate::diagnosis::{self, Facts, Finding, Member, NotRead, state_in_words};
use crate::logs::telling;
use crate::model::{Container, Event, Health, HealthStatus, Status, age, seconds_since};

const MAX_TEXT_CHARS: usize = 300;
const MAX_EVENTS: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    findings: Vec<Finding>,
    hint: Option<&'static str>,
    #[serde(flatten)]
    evidence: Evidence,
    not_read: NotRead,
}

/// How one container is doing, with no cause read into it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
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
    events: Vec<String>,
    depends_on: Option<Dependencies>,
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

pub async fn diagnose(cx: Reader, args: ContainerId) -> Result<Diagnosis> {
    let cx = cx.sharing_replies();
    let container = Container::get(&cx, &args.container_id).await?;
    let ((facts, mut not_read), resources) = tokio::join!(
        Facts::of_container(&cx, container.clone()),
        Evidence::resources(&cx, &container)
    );
    let (member, mut findings) = (&facts.members[0], diagnosis::findings(&cx, &facts));
    findings.retain(|finding| {
        finding.concerns(container.name())
            && (facts.is_troubled(member) || finding.is_about_a_container())
    });
    Ok(Diagnosis {
        hint: (findings.is_empty() && facts.is_troubled(member)).then_some(diagnosis::NO_CAUSE),
        findings,
        evidence: Evidence::of(
            &facts,
            member,
            not_read.part("resources", resources).flatten(),
        ),
        not_read,
    })
}

impl Evidence {
    pub fn of(facts: &Facts, member: &Member, resources: Option<String>) -> Self {
        let (container, state) = (&member.container, &member.container.state);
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
            log: member.log.as_deref().map(telling),
            resources,
            events: events_in_words(facts.history.of_container(container)),
            depends_on: dependencies(facts, container),
        }
    }

    /// What it uses, against its limits.
    pub async fn resources(cx: &Reader, container: &Container) -> Result<Option<String>> {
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

/// The newest of some events.
pub fn events_in_words<'e>(events: impl Iterator<Item = &'e Event>) -> Vec<String> {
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
    events.take(MAX_EVENTS).map(describe).collect()
}

/// The state of the services that the container depends on or, if it names none, of the rest of its project.
fn dependencies(facts: &Facts, container: &Container) -> Option<Dependencies> {
    let project = &container.labels.project;
    if project.is_empty() || facts.neighbours.is_empty() {
        return None;
    }
    let mut siblings = Vec::from_iter(&facts.neighbours);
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
        return Some(Dependencies::Declared(declared));
    }
    let unwell = siblings
        .iter()
        .filter(|other| other.state != Status::Running || other.is_unhealthy());
    let unwell: Vec<String> = unwell
        .map(|other| format!("{} is {}", other.name(), other.status))
        .collect();
    Some(Dependencies::Undeclared(match siblings.len() {
        0 => return None,
        count if unwell.is_empty() => {
            format!("none declared; the project's {count} other containers are up")
        }
        _ => format!("none declared; in its project {}", unwell.join(", ")),
    }))
}
