//! What Arcane's records say of a host's containers and projects. Only the newest are read.
//!
//! Both records are needed. A manager may lack the events of a remote host, and only events, from late 2.x on,
//! tell what Docker did by itself.

use arcane_common::Result;
use arcane_engine::{ActivityStatus, Reader};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::logs::Phrase;
use crate::model::{ActivityRow, Container, Event, compose_name};

/// The most that Arcane gives on one page.
const NEWEST: usize = 100;
/// A record is written this close to what it tells of.
const CLOSE: SignedDuration = SignedDuration::from_secs(2);
const DEPLOYS: [&str; 2] = ["project_deploy", "project_redeploy"];
const TAKE_DOWNS: [&str; 2] = ["project_down", "project_destroy"];

/// A project that runs whole on what it had before a failed deploy is left in peace after this.
const LONGEST_RELEVANT: SignedDuration = SignedDuration::from_hours(24);

static WAITED: Phrase = Phrase::new(
    r"dependency\sfailed | is\sunhealthy | exited\s\(\d+\) | didn't\scomplete | not\shealthy | application\snot",
);

/// Both are newest first.
#[derive(Default)]
pub struct History {
    pub events: Vec<Event>,
    pub activities: Vec<ActivityRow>,
    /// The ID and the name of each project in question, since an activity may have only the ID.
    pub projects: Vec<(String, String)>,
}

impl History {
    pub async fn events(cx: &Reader) -> Result<Vec<Event>> {
        cx.list(Event::LIST, json!({"limit": NEWEST})).await
    }

    pub async fn activities(cx: &Reader) -> Result<Vec<ActivityRow>> {
        let filters = json!({"limit": NEWEST, "resourceType": "project,container"});
        cx.list(ActivityRow::LIST, filters).await
    }

    pub fn of_container<'h>(&'h self, container: &'h Container) -> impl Iterator<Item = &'h Event> {
        self.events.iter().filter(|event| {
            let mut names = [&event.resource_id, &event.resource_name]
                .into_iter()
                .flatten();
            event.object_and_verb().0 == "container" && names.any(|name| is_called(container, name))
        })
    }

    pub fn of_project<'h>(&'h self, name: &'h str) -> impl Iterator<Item = &'h Event> {
        self.events.iter().filter(move |event| {
            event.object_and_verb().0 == "project" && event.resource_name.as_deref() == Some(name)
        })
    }

    /// Who asked for the container to be stopped or started at that time, if anyone is known to have.
    pub fn asked_by(&self, container: &Container, time: Timestamp) -> Option<String> {
        let is_about_it = |activity: &&ActivityRow| match activity.resource_type.as_str() {
            "container" => is_called(container, &activity.resource_id),
            // A deploy goes on while what it has started crashes.
            _ => {
                !DEPLOYS.contains(&activity.kind.as_str())
                    && self.projects.iter().any(|(id, name)| {
                        *id == activity.resource_id
                            && compose_name(name) == container.labels.project
                    })
            }
        };
        let covers = |activity: &&ActivityRow| {
            activity
                .started_at
                .is_some_and(|start| start.duration_since(time) <= CLOSE)
                && activity
                    .ended_at
                    .is_none_or(|end| time.duration_since(end) <= CLOSE)
        };
        let by_activity = self
            .activities
            .iter()
            .filter(is_about_it)
            .find(covers)
            .map(ActivityRow::username);
        let by_event = || {
            let event = self
                .near(container, time, &["stop", "restart", "kill"])
                .next();
            event.map(|event| event.username.as_deref().filter(|_| !event.is_dockers()))
        };
        Some(
            by_activity
                .or_else(by_event)?
                .unwrap_or("someone")
                .to_owned(),
        )
    }

    /// Whether Docker has reported that it ran out of memory at that time.
    pub fn ran_out_of_memory(&self, container: &Container, time: Timestamp) -> bool {
        self.near(container, time, &["oom"]).next().is_some()
    }

    /// The code with which it ended at that time. An inspection forgets it with the next start.
    pub fn exit_code(&self, container: &Container, time: Timestamp) -> Option<i64> {
        self.near(container, time, &["die"])
            .find_map(Event::exit_code)
    }

    /// The project's last deploy, if that failed and the project was not taken down afterwards.
    pub fn failed_deploy(&self, project_id: &str) -> Option<&ActivityRow> {
        let last = self.activities.iter().find(|activity| {
            activity.resource_id == project_id
                && [DEPLOYS, TAKE_DOWNS]
                    .concat()
                    .contains(&activity.kind.as_str())
        })?;
        (DEPLOYS.contains(&last.kind.as_str()) && last.status == ActivityStatus::Failed)
            .then_some(last)
    }

    fn near<'h>(
        &'h self,
        container: &'h Container,
        time: Timestamp,
        verbs: &'h [&str],
    ) -> impl Iterator<Item = &'h Event> {
        self.of_container(container).filter(move |event| {
            verbs.contains(&event.object_and_verb().1)
                && event
                    .timestamp
                    .is_some_and(|at| at.duration_since(time).abs() <= CLOSE)
        })
    }
}

/// Whether a deploy failed only in waiting for a container, whose own state then tells more.
pub fn has_only_waited(error: &str) -> bool {
    WAITED.is_in(error)
}

/// Whether a failed deploy of this age is still a problem. `is_whole` says that every service is well.
pub fn deploy_still_matters(
    error: &str,
    age: SignedDuration,
    is_whole: bool,
    has_started_since: bool,
) -> bool {
    !is_whole || !(age > LONGEST_RELEVANT || has_started_since || has_only_waited(error))
}

/// Arcane records whatever the call named: the name, the ID or the start of it.
fn is_called(container: &Container, reference: &str) -> bool {
    reference == container.name() || (reference.len() >= 12 && container.id.starts_with(reference))
}
