//! `fleet.overview`: every host with its counts, then what is wrong, worst first and one line for each cause.

mod containers;
mod problem;
mod projects;
mod updates;

use arcane_common::text::listed;
use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Reader, host_failure};
use problem::{Kind, Problem, Words};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::survey::{Survey, Visit};
use crate::diagnosis::History;
use crate::model::{ContainerBrief, ImageRow, Labels, ProjectRow, Status};
use crate::next::Next;
use crate::usage::HostUsage;
use crate::vault::Vault;

const MAX_PROBLEMS: usize = 60;
const MAX_NAMED: usize = 5;
/// Linux lends memory that is free to its caches, and this figure leaves those out.
const FULL_MEMORY_PERCENT: f64 = 95.0;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    environment_id: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    hosts: Vec<HostRow>,
    /// What is no problem, and keeps "none" from meaning more than was seen.
    notes: Vec<String>,
    not_read: Vec<Untrusted>,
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
    project: Option<String>,
    users: Vec<String>,
    call: Option<Next>,
}

/// What was found on a host that answers.
struct Findings {
    counts: Counts,
    problems: Vec<Problem>,
    is_default: bool,
    was_never_checked: bool,
    unexplained_restarts: Vec<String>,
}

pub async fn overview(cx: Reader, args: Args) -> Result<Overview> {
    let survey = Survey::new();
    let (mut hosts, mut rows, mut never_checked, mut restarts) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (name, found) in survey
        .try_each_host(&cx, &args.environment_id, of_host)
        .await?
    {
        let (status, counts, problems, is_default) = match found {
            Ok(found) => {
                never_checked.extend(found.was_never_checked.then(|| name.clone()));
                restarts.extend(
                    found
                        .unexplained_restarts
                        .iter()
                        .map(|restart| format!("{name}/{restart}")),
                );
                (
                    HostStatus::Online,
                    Some(found.counts),
                    found.problems,
                    found.is_default,
                )
            }
            Err(error) => {
                let (status, problem) = unreachable_host(&error);
                (status, None, Vec::from_iter(problem), false)
            }
        };
        rows.extend(problems.into_iter().map(
            |Problem {
                 kind,
                 words,
                 next,
                 project,
                 users,
             }| {
                let call = next.map(|next| {
                    if is_default {
                        next
                    } else {
                        next.on_host(&name)
                    }
                });
                ProblemRow {
                    host: name.clone(),
                    problem: words,
                    next: call.as_ref().map(Next::to_string),
                    kind,
                    project,
                    users,
                    call,
                }
            },
        ));
        hosts.push(HostRow {
            name,
            status,
            counts,
        });
    }
    rows.sort_by_key(|row| row.kind);
    let left_out = rows.len().saturating_sub(MAX_PROBLEMS);
    rows.truncate(MAX_PROBLEMS);
    let note = |names: Vec<String>, words: fn(String) -> String| {
        (!names.is_empty()).then(|| words(listed(&names, MAX_NAMED)))
    };
    let notes = [
        note(never_checked, |hosts| {
            format!("No update check has ever run on {hosts}; `image_update.check_all` runs one.")
        }),
        note(restarts, |restarts| {
            format!("Nothing tells whether by hand: {restarts}.")
        }),
    ];
    Ok(Overview {
        hosts,
        notes: notes.into_iter().flatten().collect(),
        not_read: survey.not_read(),
        problems: rows,
        hint: (left_out > 0).then(|| {
            format!("{left_out} lesser problems are left out. Pass one host as `environmentId`.")
        }),
    })
}

async fn of_host(visit: Visit<'_>) -> Result<Findings> {
    let cx = &visit.cx;
    // A dead daemon fails this list, although Arcane calls the host online.
    let mut containers = ContainerBrief::all(cx).await?;
    let mut problems: Vec<Problem> = containers.iter().filter_map(unfinished_change).collect();
    containers.retain(|container| !container.labels.is_internal());

    let of_projects = async {
        let (projects, events, activities) = tokio::join!(
            visit.part("projects of", cx.list(ProjectRow::LIST, json!({}))),
            visit.part("events of", History::events(cx)),
            visit.part("deploys of", History::activities(cx)),
        );
        let history = History {
            events: events.unwrap_or_default(),
            activities: activities.unwrap_or_default(),
            projects: projects
                .iter()
                .flatten()
                .map(|project| (project.id.clone(), project.name.clone()))
                .collect(),
        };
        (
            containers::look_at_all(&visit, &containers, &history).await,
            projects,
            history,
        )
    };
    let of_images = async {
        let images = visit
            .part("updates of", ImageRow::all(cx))
            .await
            .unwrap_or_default();
        (
            updates::pending(&visit, &images, &containers).await,
            updates::was_never_checked(&images),
        )
    };
    let ((mut looks, projects, history), (updates, was_never_checked), usage) = tokio::join!(
        of_projects,
        of_images,
        visit.part("disk and memory of", HostUsage::measure(cx))
    );

    let unexplained_restarts = looks
        .iter()
        .filter_map(containers::Look::unexplained_restart)
        .collect();
    problems.extend(
        usage
            .iter()
            .flat_map(|usage| [full_disk(usage, &mut looks), full_memory(usage)])
            .flatten(),
    );
    problems.extend(projects::problems(
        &containers,
        looks,
        projects.as_deref().unwrap_or_default(),
        &history,
    ));
    problems.extend(updates);
    let counts = Counts {
        running: containers
            .iter()
            .filter(|container| container.state == Status::Running)
            .count(),
        containers: containers.len(),
        projects: projects.map(|all| all.len()),
    };
    let is_default = [cx.host(), &visit.host].contains(&cx.config().default_environment.as_str());
    Ok(Findings {
        counts,
        problems,
        is_default,
        was_never_checked,
        unexplained_restarts,
    })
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
        Some(Problem::new(
            Kind::HostDown,
            Words::Quoted(host_failure(error)),
            Next::new(next),
        )),
    )
}

/// A lock that has stopped was left by a call that did not reach its end.
fn unfinished_change(container: &ContainerBrief) -> Option<Problem> {
    (Vault::is_lock(container.name()) && container.state == Status::Exited).then(|| {
        let Labels { subject, holder, .. } = &container.labels;
        let words = format!("{subject}: {holder} was cut short; the next change or start of it finishes or takes that back");
        Problem::new(Kind::Unfinished, words, Next::new("checkpoint.list").with("projectId", subject)).in_project(subject)
    })
}

/// The containers that fail for want of space are a part of this problem, and are taken out of `looks`.
fn full_disk(usage: &HostUsage, looks: &mut Vec<containers::Look>) -> Option<Problem> {
    let disk = Some(usage.disk()).filter(|disk| disk.is_nearly_full())?;
    let victims: Vec<&str> = looks
        .extract_if(.., |look| look.lacks_space)
        .map(|look| look.container.name())
        .collect();
    let victims = (!victims.is_empty())
        .then(|| format!("; no space is left for {}", listed(&victims, MAX_NAMED)));
    Some(Problem::new(
        Kind::DiskFull,
        format!(
            "the disk is nearly full: {disk}{}",
            victims.unwrap_or_default()
        ),
        Next::new("system.reclaimable"),
    ))
}

fn full_memory(usage: &HostUsage) -> Option<Problem> {
    let memory = Some(usage.memory())
        .filter(|memory| memory.1 > 0 && memory.percent() >= FULL_MEMORY_PERCENT)?;
    Some(Problem::new(
        Kind::MemoryFull,
        format!("the memory is nearly full: {memory}"),
        Next::new("fleet.top").with("by", "memory"),
    ))
}
