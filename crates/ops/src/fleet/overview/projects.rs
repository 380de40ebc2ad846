//! Makes one line of all that is wrong with a project, which begins with the likeliest cause.

use std::collections::{HashMap, HashSet};

use arcane_common::text::listed;
use indexmap::IndexMap;
use jiff::Timestamp;

use super::containers::Look;
use super::problem::{Kind, Problem};
use crate::diagnosis::{History, deploy_still_matters, has_only_waited};
use crate::model::{ContainerBrief, ProjectRow, age, compose_name};
use crate::next::Next;

const MAX_OTHERS: usize = 4;

struct Ailing<'c> {
    container: &'c ContainerBrief,
    kind: Kind,
    words: String,
}

pub fn problems(
    containers: &[ContainerBrief],
    looks: Vec<Look>,
    projects: &[ProjectRow],
    history: &History,
) -> Vec<Problem> {
    let mut members: HashMap<&str, Vec<&ContainerBrief>> = HashMap::new();
    for container in containers
        .iter()
        .filter(|container| !container.labels.is_one_off())
    {
        members
            .entry(&container.labels.project)
            .or_default()
            .push(container);
    }
    // A container of no project is a group of its own.
    let mut groups: IndexMap<(&str, &str), Vec<Ailing>> = IndexMap::new();
    for Look {
        container, problem, ..
    } in looks
    {
        let project = container.labels.project.as_str();
        let key = (
            project,
            if project.is_empty() {
                container.name()
            } else {
                ""
            },
        );
        if let Some((kind, words)) = problem {
            groups.entry(key).or_default().push(Ailing {
                container,
                kind,
                words,
            });
        }
    }
    let mut problems = Vec::new();
    for project in projects {
        let name = compose_name(&project.name);
        let own = members.get(name.as_str()).map_or(&[][..], Vec::as_slice);
        let ailing = own
            .first()
            .and_then(|first| groups.get_mut(&(first.labels.project.as_str(), "")))
            .map(std::mem::take);
        let problem = of_project(project, own, ailing.unwrap_or_default(), history);
        problems.extend(problem.map(|problem| problem.in_project(&project.name)));
    }
    problems.extend(groups.into_iter().filter_map(|((project, _), ailing)| {
        Some(of_containers(ailing, None)?.in_project(project))
    }));
    problems
}

fn of_project(
    project: &ProjectRow,
    containers: &[&ContainerBrief],
    ailing: Vec<Ailing>,
    history: &History,
) -> Option<Problem> {
    let (name, now) = (&project.name, Timestamp::now());
    let diagnose = || Next::new("project.diagnose").with("projectId", name);
    let services: HashSet<&str> = containers
        .iter()
        .map(|container| container.labels.service.as_str())
        .collect();
    let is_complete = i64::try_from(services.len())
        .is_ok_and(|count| count > 0 && count >= project.service_count);
    let has_own_fault = ailing
        .iter()
        .any(|ailing| ailing.kind != Kind::NeverStarted);

    let failed = history.failed_deploy(&project.id).and_then(|deploy| {
        let (error, time) = (deploy.error.unscrubbed(), deploy.ended_at?);
        let has_started_since = containers
            .iter()
            .any(|container| container.created > time.as_second());
        let matters = deploy_still_matters(
            error,
            now.duration_since(time),
            is_complete && ailing.is_empty(),
            has_started_since,
        );
        (matters && !(has_own_fault && (has_only_waited(error) || has_started_since)))
            .then(|| age(now.as_second() - time.as_second()))
    });
    if let Some(ago) = failed {
        let names: Vec<String> = ailing
            .iter()
            .map(|ailing| format!("; {} {}", ailing.container.name(), ailing.words))
            .take(MAX_OTHERS)
            .collect();
        return Some(Problem::new(
            Kind::DeployFailed,
            format!(
                "the last deploy of {name} failed {ago} ago{}",
                names.concat()
            ),
            diagnose(),
        ));
    }
    of_containers(ailing, Some(diagnose())).or_else(|| {
        let words = format!(
            "project {name} has containers for {} of {} services",
            services.len(),
            project.service_count
        );
        (!is_complete && containers.iter().any(|container| container.state.is_up()))
            .then(|| Problem::new(Kind::PartlyRunning, words, diagnose()))
    })
}

/// One that is down comes before one that runs and complains, and a dependency before what needs it.
fn of_containers(mut ailing: Vec<Ailing>, diagnose_project: Option<Next>) -> Option<Problem> {
    let services: HashSet<&str> = ailing
        .iter()
        .map(|ailing| ailing.container.labels.service.as_str())
        .collect();
    ailing.sort_by_key(|one| {
        let needs_another = one
            .container
            .labels
            .dependencies()
            .any(|needed| services.contains(needed));
        (
            one.kind == Kind::Errors,
            needs_another,
            one.kind,
            one.container.name(),
        )
    });
    let (first, others) = ailing.split_first()?;
    let name = first.container.name();
    let kind = ailing.iter().map(|ailing| ailing.kind).min()?;
    let names: Vec<&str> = others.iter().map(|other| other.container.name()).collect();
    let also =
        (!others.is_empty()).then(|| format!("; also in trouble: {}", listed(&names, MAX_OTHERS)));
    let next = diagnose_project
        .filter(|_| !others.is_empty())
        .unwrap_or_else(|| Next::new("container.diagnose").with("containerId", name));
    let project = &first.container.labels.project;
    let of = (!name.contains(project)).then(|| format!(" of {project}"));
    let words = format!(
        "{name}{} {}{}",
        of.unwrap_or_default(),
        first.words,
        also.unwrap_or_default()
    );
    Some(Problem::new(kind, words, next))
}
