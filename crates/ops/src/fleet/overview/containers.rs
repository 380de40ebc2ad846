//! How each container is doing. The list tells most of it. A container that runs has the end of its log read,
//! and only one that is in doubt is inspected.

use std::collections::{HashMap, HashSet};

use arcane_common::Result;
use arcane_engine::Reader;
use jiff::{SignedDuration, Timestamp};

use super::problem::Kind;
use crate::diagnosis::{self, CODES_OF_A_STOP, History, NO_SPACE, Restart, Trouble};
use crate::fleet::survey::Visit;
use crate::logs::{Glance, Line, Source, ongoing_errors};
use crate::model::{Container, ContainerBrief, Status, age};

/// A glance that reaches back less far than this can miss an error among the other lines, so more are read.
const SHORT_REACH: SignedDuration = SignedDuration::from_mins(1);
const LONGER_GLANCE: usize = 499;

/// A container that something is to be said of.
pub struct Look<'c> {
    pub container: &'c ContainerBrief,
    /// The kind, and the words after its name. Nothing for a restart that may have been by hand.
    pub problem: Option<(Kind, String)>,
    pub lacks_space: bool,
}

struct Host<'h> {
    visit: &'h Visit<'h>,
    history: &'h History,
    by_id: HashMap<&'h str, &'h ContainerBrief>,
    /// The projects in which something runs.
    alive: HashSet<&'h str>,
}

pub async fn look_at_all<'c>(
    visit: &Visit<'_>,
    containers: &'c [ContainerBrief],
    history: &History,
) -> Vec<Look<'c>> {
    let up = containers
        .iter()
        .filter(|container| container.state.is_up());
    let host = Host {
        visit,
        history,
        by_id: containers
            .iter()
            .flat_map(|container| {
                [
                    (container.id.as_str(), container),
                    (container.name(), container),
                ]
            })
            .collect(),
        alive: up
            .map(|container| container.labels.project.as_str())
            .filter(|project| !project.is_empty())
            .collect(),
    };
    let (mut looks, mut in_doubt) = (Vec::new(), Vec::new());
    for container in containers {
        // Swarm keeps the containers of replaced tasks as history, and a one-off is no service.
        if container.state != Status::Running
            && (container.labels.is_swarm_task() || container.labels.is_one_off())
        {
            continue;
        }
        match host.by_the_list(container) {
            Some(problem) => looks.push(Look {
                container,
                problem: Some(problem),
                lacks_space: false,
            }),
            None if host.is_in_doubt(container) => {
                in_doubt.push((container.name().to_owned(), container))
            }
            None => {}
        }
    }
    // If time runs out, it does so on those that have run longest.
    in_doubt.sort_by_key(|(_, container)| {
        (
            container.state == Status::Running,
            container.recent_uptime().unwrap_or(u32::MAX),
        )
    });
    let closer = visit
        .each("containers", in_doubt, |container| {
            host.look_closer(container)
        })
        .await;
    looks.extend(closer.into_iter().flatten());
    looks
}

impl Host<'_> {
    fn by_the_list(&self, container: &ContainerBrief) -> Option<(Kind, String)> {
        let code = container.exit_code().unwrap_or(0);
        let has_lost_its_owner = container
            .host_config
            .network_owner()
            .is_some_and(|owner| !self.by_id.contains_key(owner));
        Some(match container.state {
            Status::Restarting => (
                Kind::CrashLoop,
                format!("is in a crash loop: Docker is restarting it after exit {code}"),
            ),
            Status::Created => (
                Kind::NeverStarted,
                "was created and never started".to_owned(),
            ),
            Status::Running if has_lost_its_owner => (
                Kind::LostNetwork,
                "uses the network of a container that is gone".to_owned(),
            ),
            Status::Running if container.is_unhealthy() => {
                (Kind::Unhealthy, "is unhealthy".to_owned())
            }
            Status::Paused => (Kind::PartlyRunning, "is paused".to_owned()),
            Status::Dead => (Kind::Exited, "is dead".to_owned()),
            Status::Exited if !CODES_OF_A_STOP.contains(&code) => {
                (Kind::Exited, container.status.to_lowercase())
            }
            _ => return None,
        })
    }

    fn is_in_doubt(&self, container: &ContainerBrief) -> bool {
        let may_matter = container.exit_code() != Some(0)
            || self.alive.contains(container.labels.project.as_str());
        container.state == Status::Running || (container.state == Status::Exited && may_matter)
    }

    async fn look_closer<'c>(&self, container: &'c ContainerBrief) -> Result<Option<Look<'c>>> {
        // Its secrets are of no use here, since none of its text is shown.
        let (cx, now) = (self.visit.cx.apart(), Timestamp::now());
        let look = |problem, lacks_space| {
            Some(Look {
                container,
                problem,
                lacks_space,
            })
        };
        if container.state == Status::Exited {
            let problem = match Trouble::of(
                &Container::get(&cx, &container.id).await?,
                &[],
                self.history,
                now,
            ) {
                Some(Trouble::Failed) => (Kind::Exited, container.status.to_lowercase()),
                Some(Trouble::Stopped)
                    if self.alive.contains(container.labels.project.as_str()) =>
                {
                    (Kind::PartlyRunning, "is stopped".to_owned())
                }
                _ => return Ok(None),
            };
            return Ok(look(Some(problem), false));
        }
        let mut glance = self.glance(&cx, container).await;
        let is_erring = holds(&glance, |lines| !ongoing_errors(lines, now).is_empty());
        let is_suspect = holds(&glance, |lines| {
            diagnosis::has_failed_to_connect(lines, now)
        });
        let owner = container.host_config.network_owner();
        if !is_erring && !is_suspect && owner.is_none() && container.recent_uptime().is_none() {
            return Ok(None);
        }
        // Between two crashes a container looks well in the list.
        let inspected = Container::get(&cx, &container.id).await?;
        // Its last words may have come after that glance.
        let since_glance = Timestamp::now().duration_since(now).as_secs();
        if inspected
            .seconds_since_restart()
            .is_some_and(|seconds| seconds <= since_glance + 1)
        {
            glance = self.glance(&cx, container).await;
        }
        let judge = |test: &dyn Fn(&[Line]) -> bool| holds(&glance, test);
        let lacks_space = judge(&|lines| {
            lines
                .iter()
                .rev()
                .take(10)
                .any(|line| NO_SPACE.is_in(&line.text))
        });
        let is = |trouble| {
            judge(&|lines| Trouble::of(&inspected, lines, self.history, now) == Some(trouble))
        };
        let problem = if is(Trouble::CrashLoop) {
            (
                Kind::CrashLoop,
                "is in a crash loop: Docker is restarting it".to_owned(),
            )
        } else if is(Trouble::Crashed) {
            (
                Kind::Restarted,
                format!(
                    "restarted {} ago after a crash",
                    age(inspected.seconds_since_restart().unwrap_or(0))
                ),
            )
        } else if let Some(owner) = owner
            && Container::get(&cx, owner).await.is_ok_and(|owner| {
                !owner.state.running || owner.state.started_at > inspected.state.started_at
            })
        {
            (
                Kind::LostNetwork,
                "has lost the network that it shares with another container".to_owned(),
            )
        } else if is(Trouble::Erring) {
            (Kind::Errors, "runs, and keeps logging errors".to_owned())
        } else if is_suspect && diagnosis::has_likely_cause(&cx, inspected.clone()).await {
            (
                Kind::Errors,
                "runs, and cannot reach a service that it needs".to_owned(),
            )
        } else {
            let is_unexplained = judge(&|lines| {
                Restart::of(&inspected, lines, self.history, now) == Some(Restart::Unexplained)
            });
            return Ok(look(None, false).filter(|_| is_unexplained));
        };
        Ok(look(Some(problem), lacks_space))
    }

    /// A log that cannot be read is noted, and the container is judged without it.
    async fn glance(&self, cx: &Reader, container: &ContainerBrief) -> Option<Glance> {
        let read = async {
            let source = Source::of_container(cx, &container.id, "").await?;
            let glance = source.glance(cx).await?;
            let is_busy = |lines: &[Line]| {
                lines
                    .first()
                    .is_some_and(|line| Timestamp::now().duration_since(line.time) < SHORT_REACH)
            };
            match glance.ending.is_cut && glance.judge(is_busy) {
                true => source.glance_at(cx, LONGER_GLANCE).await,
                false => Ok(glance),
            }
        };
        let glance: Result<Glance> = read.await;
        match &glance {
            Ok(glance) => self.visit.note_gap(glance.ending.gap, container.name()),
            Err(error) => self
                .visit
                .note("logs of", error.message(), container.name()),
        }
        glance.ok()
    }
}

/// A log that could not be read counts as empty.
fn holds(glance: &Option<Glance>, test: impl Fn(&[Line]) -> bool) -> bool {
    match glance {
        Some(glance) => glance.judge(test),
        None => test(&[]),
    }
}

impl Look<'_> {
    pub fn unexplained_restart(&self) -> Option<String> {
        let seconds = self
            .container
            .recent_uptime()
            .filter(|_| self.problem.is_none())?;
        Some(format!(
            "{} restarted {} ago",
            self.container.name(),
            age(seconds.into())
        ))
    }
}
