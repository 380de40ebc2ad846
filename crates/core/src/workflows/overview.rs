//! `fleet.overview`: every host with its counts, then what is wrong, worst first.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::docker;
use crate::json::{Json, gather};
use crate::output::listed;
use crate::pipeline::{Host, Step, each_host, host_failure};
use crate::{Error, Fault, Result};

/// After a reboot every container is young. Only this many on a host are then inspected.
const MAX_INSPECTED: usize = 40;
const MAX_PROBLEMS: usize = 60;

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    HostDown,
    CrashLoop,
    Unhealthy,
    Restarted,
    Exited,
    PartlyRunning,
    Update,
    Unchecked,
}

struct Problem {
    severity: Severity,
    text: String,
    /// The action to call next, with its arguments apart from the host.
    next: Option<(&'static str, String)>,
}

struct Survey {
    counts: Value,
    problems: Vec<Problem>,
}

pub(crate) async fn run(step: &Step) -> Result<Value> {
    let (mut hosts, mut problems) = (Vec::new(), Vec::new());
    for (host, survey) in each_host(step, step.arg("environmentId"), survey).await? {
        let Survey {
            counts,
            problems: found,
        } = survey.unwrap_or_else(|error| unreachable_host(&host, &error));
        let mut row = json!({"name": host.name});
        row.as_object_mut()
            .into_iter()
            .for_each(|row| row.extend(crate::json::object(counts.clone())));
        hosts.push(row);
        problems.extend(
            found
                .into_iter()
                .map(|problem| (problem.severity, row_of(step, &host, problem))),
        );
    }
    problems.sort_by_key(|(severity, _)| *severity);
    let left_out = problems.len().saturating_sub(MAX_PROBLEMS);
    let problems: Vec<Value> = problems
        .into_iter()
        .take(MAX_PROBLEMS)
        .map(|(_, row)| row)
        .collect();
    Ok(json!({
        "hosts": hosts,
        "problems": if problems.is_empty() { json!("none") } else { problems.into() },
        "hint": (left_out > 0).then(|| format!("{left_out} lesser problems are left out. Pass one host as `environmentId`.")),
    }))
}

async fn survey(step: Step) -> Result<Survey> {
    // Only names and states are passed on. A dead daemon fails this list, although Arcane calls the host online.
    let step = &step.raw();
    let wanted = ["id", "names", "state", "status", docker::TASK_LABEL];
    let containers = step.all_reduced_to(&wanted, "container.list").await?;
    let (mut problems, mut young, mut running) = (Vec::new(), Vec::new(), 0);
    for container in &containers {
        let state = container.text("state");
        running += usize::from(state == "running");
        match container_problem(container, state) {
            Some(problem) => problems.push(problem),
            None => young.extend(
                recent_uptime(container.text("status")).map(|seconds| (seconds, container)),
            ),
        }
    }
    let (restarts, projects, images) = tokio::join!(
        restarts(step, young),
        step.all("project.list", json!({})),
        step.all("image.list", json!({"updates": "has_update"})),
    );

    problems.extend(restarts);
    let mut checked = |what: &str, list: Result<Vec<Value>>| {
        list.inspect_err(|error| {
            problems.push(unchecked(format!(
                "{what} not checked: {}",
                host_failure(error)
            )))
        })
        .ok()
    };
    let (projects, images) = (checked("projects", projects), checked("updates", images));
    problems.extend(projects.iter().flatten().filter_map(project_problem));
    problems.extend(images.iter().flatten().filter_map(pending_update));

    let counts = json!({"status": "online", "running": running, "containers": containers.len(), "projects": projects.map(|all| all.len())});
    Ok(Survey { counts, problems })
}

fn unreachable_host(host: &Host, error: &Error) -> Survey {
    let text = host_failure(error);
    let (status, next) = match error.fault() {
        Fault::HostOffline => (text.as_str(), "environment.test"),
        Fault::DaemonDown => ("docker down", "system.info"),
        _ => ("unknown", "system.info"),
    };
    let counts = json!({"status": status});
    let problem = Problem {
        severity: Severity::HostDown,
        text,
        next: Some((next, String::new())),
    };
    // A host that was switched off on purpose is no problem.
    Survey {
        counts,
        problems: host.is_enabled.then_some(problem).into_iter().collect(),
    }
}

fn container_problem(container: &Value, state: &str) -> Option<Problem> {
    let code = || docker::listed_exit_code(container).unwrap_or(0);
    // Swarm keeps the containers of replaced tasks as history.
    let is_past_task = || !container.text(docker::TASK_LABEL).is_empty();
    let (severity, what) = match state {
        "restarting" => (
            Severity::CrashLoop,
            format!(
                "is in a crash loop: Docker is restarting it after exit {}",
                code()
            ),
        ),
        "running" if docker::is_listed_unhealthy(container) => {
            (Severity::Unhealthy, "is unhealthy".to_owned())
        }
        "dead" => (Severity::Exited, "is dead".to_owned()),
        "exited" if code() != 0 && !is_past_task() => {
            (Severity::Exited, container.text("status").to_lowercase())
        }
        _ => return None,
    };
    Some(about_container(severity, container, &what))
}

/// Between two crashes a container looks well in the list, so the young ones, each given after its
/// uptime, are inspected.
async fn restarts(step: &Step, mut young: Vec<(u32, &Value)>) -> Vec<Problem> {
    young.sort_by_key(|(seconds, _)| *seconds);
    let inspect = |(_, container): &(u32, &Value)| {
        step.call("container.get", json!({"containerId": container["id"]}))
    };
    let inspected = join_all(young.iter().take(MAX_INSPECTED).map(inspect)).await;

    // One that has gone since the list was read is no gap.
    let is_seen = |result: &&Result<Value>| {
        result
            .as_ref()
            .err()
            .is_none_or(|error| error.fault() == Fault::NotFound)
    };
    let missed = young.len() - inspected.iter().filter(is_seen).count();
    let restarted = inspected.iter().flatten().filter_map(|container| {
        if container["state"]["status"] == "restarting" {
            return Some(about_container(
                Severity::CrashLoop,
                container,
                "is in a crash loop: Docker is restarting it",
            ));
        }
        // Without a restart policy, only a person can have restarted it.
        let seconds = docker::seconds_since_restart(container)
            .filter(|_| !["", "no"].contains(&container.text("hostConfig.restartPolicy")))?;
        Some(about_container(
            Severity::Restarted,
            container,
            &format!("restarted {} ago", docker::age(seconds)),
        ))
    });
    restarted
        .chain((missed > 0).then(|| {
            unchecked(format!(
                "{missed} recently started containers not checked for restarts"
            ))
        }))
        .collect()
}

/// The uptime in a status such as `Up 9 seconds`, if it is five minutes or less. The host's own clock wrote it.
fn recent_uptime(status: &str) -> Option<u32> {
    match status.strip_prefix("Up ")?.split(' ').collect::<Vec<_>>()[..] {
        ["Less", ..] => Some(0),
        ["About", "a", "minute", ..] => Some(60),
        [count, "second" | "seconds", ..] => count.parse().ok(),
        [count, "minutes", ..] => count
            .parse()
            .ok()
            .filter(|minutes| *minutes <= 5)
            .map(|minutes: u32| minutes * 60),
        _ => None,
    }
}

fn project_problem(project: &Value) -> Option<Problem> {
    let name = project.text("name");
    project
        .text("status")
        .starts_with("partial")
        .then(|| Problem {
            severity: Severity::PartlyRunning,
            text: format!(
                "project {name} runs {} of {} services",
                project["runningCount"], project["serviceCount"]
            ),
            next: Some(("project.diagnose", format!("projectId: {name}"))),
        })
}

fn pending_update(image: &Value) -> Option<Problem> {
    let users: Vec<&str> = gather(image, "usedBy.name")
        .into_iter()
        .filter_map(Value::as_str)
        .collect();
    let (action, parameter) = if image.at("usedBy.0.type") == "project" {
        ("project.upgrade", "projectId")
    } else {
        ("container.update", "containerId")
    };
    (image.flag("updateInfo.hasUpdate") && image.flag("inUse")).then(|| Problem {
        severity: Severity::Update,
        text: format!(
            "update for {}, used by {}",
            image.text("repoTags.0"),
            listed(&users, 5)
        ),
        next: users
            .first()
            .map(|user| (action, format!("{parameter}: {user}"))),
    })
}

fn about_container(severity: Severity, container: &Value, what: &str) -> Problem {
    let name = docker::name(container);
    Problem {
        severity,
        text: format!("{name} {what}"),
        next: Some(("container.diagnose", format!("containerId: {name}"))),
    }
}

fn unchecked(text: String) -> Problem {
    Problem {
        severity: Severity::Unchecked,
        text,
        next: None,
    }
}

fn row_of(step: &Step, host: &Host, problem: Problem) -> Value {
    let is_default = [&host.id, &host.name].contains(&&step.config().default_environment);
    let next = problem.next.map(|(action, arguments)| {
        let on_host = (!is_default).then(|| format!("environmentId: {}", host.name));
        let arguments: Vec<String> = on_host
            .into_iter()
            .chain((!arguments.is_empty()).then_some(arguments))
            .collect();
        format!("{action} {{{}}}", arguments.join(", "))
    });
    let text = if problem.severity == Severity::Unchecked {
        step.scrub(&problem.text)
    } else {
        problem.text
    };
    json!({"host": host.name, "problem": text, "next": next})
}
