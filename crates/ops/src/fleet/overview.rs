//! `fleet.overview`: every host with its counts, then what is wrong, worst first.

use arcane_common::text::listed;
use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Reader, host_failure};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::model::{Container, ContainerBrief, ImageRow, Labels, ProjectRow, Status, age};
use crate::next::Next;
use crate::vault::Vault;

/// After a reboot every container is young. Only this many on a host are then inspected.
const MAX_INSPECTED: usize = 40;
const MAX_PROBLEMS: usize = 60;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    environment_id: String,
}

#[derive(Serialize)]
pub struct Overview {
    hosts: Vec<HostRow>,
    problems: Vec<ProblemRow>,
    hint: Option<String>,
}

#[derive(Serialize)]
struct HostRow {
    name: String,
    status: HostStatus,
    #[serde(flatten)]
    counts: Option<Counts>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum HostStatus {
    Online,
    Offline,
    Disabled,
    #[serde(rename = "docker down")]
    DockerDown,
    Unknown,
}

#[derive(Serialize)]
struct Counts {
    running: usize,
    containers: usize,
    projects: Option<usize>,
}

#[derive(Serialize)]
struct ProblemRow {
    host: String,
    problem: Words,
    /// `call` in words.
    next: Option<String>,
    kind: Kind,
    call: Option<Next>,
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    HostDown,
    Unfinished,
    CrashLoop,
    Unhealthy,
    Restarted,
    Exited,
    PartlyRunning,
    Update,
    Unchecked,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Words {
    Own(String),
    Quoted(Untrusted),
}

struct Problem(Kind, Words, Option<Next>);

pub async fn overview(cx: Reader, args: Args) -> Result<Overview> {
    let (mut hosts, mut rows) = (Vec::new(), Vec::new());
    for (host, survey) in cx.each_host(&args.environment_id, survey).await? {
        let (status, counts, problems) = match survey {
            Ok((counts, problems)) => (HostStatus::Online, Some(counts), problems),
            Err(error) => {
                let (status, problem) = unreachable_host(&error);
                (status, None, Vec::from_iter(problem))
            }
        };
        let is_default = [&host.id, &host.name].contains(&&cx.config().default_environment);
        rows.extend(problems.into_iter().map(|Problem(kind, problem, next)| {
            let call = next.map(|next| {
                if is_default {
                    next
                } else {
                    next.on_host(&host.name)
                }
            });
            ProblemRow {
                host: host.name.clone(),
                problem,
                next: call.as_ref().map(Next::to_string),
                kind,
                call,
            }
        }));
        hosts.push(HostRow {
            name: host.name,
            status,
            counts,
        });
    }
    rows.sort_by_key(|row| row.kind);
    let left_out = rows.len().saturating_sub(MAX_PROBLEMS);
    rows.truncate(MAX_PROBLEMS);
    let hint = (left_out > 0).then(|| {
        format!("{left_out} lesser problems are left out. Pass one host as `environmentId`.")
    });
    Ok(Overview {
        hosts,
        problems: rows,
        hint,
    })
}

async fn survey(cx: Reader) -> Result<(Counts, Vec<Problem>)> {
    // A dead daemon fails this list, although Arcane calls the host online.
    let mut containers = cx
        .list(ContainerBrief::LIST, json!({"includeInternal": true}))
        .await?;
    let (mut problems, mut young) = (
        containers
            .iter()
            .filter_map(unfinished_change)
            .collect::<Vec<_>>(),
        Vec::new(),
    );
    containers.retain(|container| !container.labels.is_internal());
    for container in &containers {
        match container_problem(container) {
            Some(problem) => problems.push(problem),
            None => young.extend(
                container
                    .recent_uptime()
                    .map(|seconds| (seconds, container.id.as_str())),
            ),
        }
    }
    let (restarts, projects, images) = tokio::join!(
        restarts(&cx, young),
        cx.list(ProjectRow::LIST, json!({})),
        cx.list(ImageRow::LIST, json!({"updates": "has_update"})),
    );
    problems.extend(restarts);
    for (what, error) in [
        ("projects", projects.as_ref().err()),
        ("updates", images.as_ref().err()),
    ] {
        let cause =
            error.map(|error| host_failure(error).after(format_args!("{what} not checked: ")));
        problems.extend(cause.map(|cause| Problem(Kind::Unchecked, Words::Quoted(cause), None)));
    }
    problems.extend(projects.iter().flatten().filter_map(project_problem));
    problems.extend(images.iter().flatten().filter_map(pending_update));
    let counts = Counts {
        running: containers
            .iter()
            .filter(|container| container.state == Status::Running)
            .count(),
        containers: containers.len(),
        projects: projects.ok().map(|all| all.len()),
    };
    Ok((counts, problems))
}

fn unreachable_host(error: &Error) -> (HostStatus, Option<Problem>) {
    let (status, next) = match error.fault() {
        // A host that was switched off on purpose is no problem.
        Fault::HostDisabled => return (HostStatus::Disabled, None),
        Fault::HostOffline => (HostStatus::Offline, "environment.test"),
        Fault::DaemonDown => (HostStatus::DockerDown, "system.info"),
        _ => (HostStatus::Unknown, "system.info"),
    };
    (
        status,
        Some(Problem(
            Kind::HostDown,
            Words::Quoted(host_failure(error)),
            Some(Next::new(next)),
        )),
    )
}

/// A lock that has stopped was left by a call that did not reach its end.
fn unfinished_change(container: &ContainerBrief) -> Option<Problem> {
    (Vault::is_lock(container.name()) && container.state == Status::Exited).then(|| {
        let Labels { subject, holder, .. } = &container.labels;
        let words = format!("{subject}: {holder} was cut short; the next change or start of it finishes or takes that back");
        Problem(Kind::Unfinished, Words::Own(words), Some(Next::new("checkpoint.list").with("projectId", subject)))
    })
}

fn container_problem(container: &ContainerBrief) -> Option<Problem> {
    let code = || container.exit_code().unwrap_or(0);
    let (kind, what) = match container.state {
        Status::Restarting => (
            Kind::CrashLoop,
            format!(
                "is in a crash loop: Docker is restarting it after exit {}",
                code()
            ),
        ),
        Status::Running if container.is_unhealthy() => (Kind::Unhealthy, "is unhealthy".to_owned()),
        Status::Dead => (Kind::Exited, "is dead".to_owned()),
        // Swarm keeps the containers of replaced tasks as history.
        Status::Exited if code() != 0 && !container.labels.is_swarm_task() => {
            (Kind::Exited, container.status.to_lowercase())
        }
        _ => return None,
    };
    Some(about_container(kind, container.name(), &what))
}

/// Between two crashes a container looks well in the list, so the young ones are inspected. Each is given
/// as its uptime and its ID.
async fn restarts(cx: &Reader, mut young: Vec<(u32, &str)>) -> Vec<Problem> {
    young.sort_by_key(|(seconds, _)| *seconds);
    let inspected = join_all(
        young
            .iter()
            .take(MAX_INSPECTED)
            .map(|(_, id)| Container::get(cx, id)),
    )
    .await;
    let mut problems: Vec<Problem> = inspected
        .iter()
        .flatten()
        .filter_map(restart_problem)
        .collect();
    // One that has gone since the list was read is no gap.
    let is_seen = |result: &&Result<Container>| {
        result
            .as_ref()
            .err()
            .is_none_or(|error| error.fault() == Fault::NotFound)
    };
    let missed = young.len() - inspected.iter().filter(is_seen).count();
    if missed > 0 {
        problems.push(Problem(
            Kind::Unchecked,
            Words::Own(format!(
                "{missed} recently started containers not checked for restarts"
            )),
            None,
        ));
    }
    problems
}

fn restart_problem(container: &Container) -> Option<Problem> {
    if container.state.status == Status::Restarting {
        return Some(about_container(
            Kind::CrashLoop,
            container.name(),
            "is in a crash loop: Docker is restarting it",
        ));
    }
    // Without a restart policy, only a person can have restarted it.
    let seconds = container
        .seconds_since_restart()
        .filter(|_| container.host_config.restarts())?;
    Some(about_container(
        Kind::Restarted,
        container.name(),
        &format!("restarted {} ago", age(seconds)),
    ))
}

fn project_problem(project: &ProjectRow) -> Option<Problem> {
    let ProjectRow {
        name,
        running_count,
        service_count,
        ..
    } = project;
    project.status.starts_with("partial").then(|| {
        let words = Words::Own(format!(
            "project {name} runs {running_count} of {service_count} services"
        ));
        Problem(
            Kind::PartlyRunning,
            words,
            Some(Next::new("project.diagnose").with("projectId", name)),
        )
    })
}

fn pending_update(image: &ImageRow) -> Option<Problem> {
    if !image.has_update() || !image.in_use {
        return None;
    }
    let next = image.used_by.first().map(|user| match user.kind.as_str() {
        "project" => Next::new("project.upgrade").with("projectId", &user.name),
        _ => Next::new("container.update").with("containerId", &user.name),
    });
    let words = format!(
        "update for {}, used by {}",
        image.names()[0],
        listed(&image.user_names(), 5)
    );
    Some(Problem(Kind::Update, Words::Own(words), next))
}

fn about_container(kind: Kind, name: &str, what: &str) -> Problem {
    Problem(
        kind,
        Words::Own(format!("{name} {what}")),
        Some(Next::new("container.diagnose").with("containerId", name)),
    )
}
