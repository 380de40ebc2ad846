//! Reads a host's records, and makes one list of steps of them in which none stands twice.

use std::collections::{HashMap, HashSet};

use arcane_common::Result;
use arcane_engine::{ActivityStatus, List};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::fleet::survey::Visit;
use crate::model::{ActivityRow, ContainerBrief, Event, ProjectRow, compose_name};
use crate::vault::Vault;
use crate::vault::format::Index;

const PAGE: usize = 100;
const MAX_PAGES: usize = 10;
/// An event and an activity this close tell of the same thing.
const CLOSE: SignedDuration = SignedDuration::from_secs(2);
/// Records that are of a look, a login or a health check, and of no change.
const NO_CHANGES: [&str; 9] = [
    "scan",
    "check",
    "login",
    "logout",
    "test",
    "download",
    "error",
    "exchange",
    "unhealthy",
];

/// One step, by whichever record.
pub struct Change {
    pub start: Timestamp,
    pub end: Timestamp,
    /// Such as `project`, and the ID or the name that the record has for it.
    pub object: (String, String),
    pub verb: String,
    pub has_failed: bool,
    pub by: Option<String>,
    pub checkpoint: Option<String>,
}

/// What was read of one host.
pub struct Records {
    events: Vec<Event>,
    activities: Vec<ActivityRow>,
    vaults: Vec<(Vault, Index)>,
    pub containers: Vec<ContainerBrief>,
    projects: Vec<ProjectRow>,
}

impl Records {
    pub(super) async fn read(visit: &Visit<'_>, since: Timestamp) -> Result<Self> {
        let cx = &visit.cx;
        let containers = ContainerBrief::all(cx).await?;
        let (events, activities, projects, vaults) = tokio::join!(
            visit.part(
                "events of",
                back_to(visit, Event::LIST, since, |event| event.timestamp)
            ),
            visit.part(
                "activities of",
                back_to(visit, ActivityRow::LIST, since, |activity| activity
                    .started_at)
            ),
            visit.part("projects of", ProjectRow::all(cx)),
            vaults(visit),
        );
        Ok(Self {
            events: events.unwrap_or_default(),
            activities: activities.unwrap_or_default(),
            projects: projects.unwrap_or_default(),
            vaults,
            containers,
        })
    }

    /// The name for each ID that any record knows one for.
    pub(super) fn names(&self) -> HashMap<&str, &str> {
        // Early versions write the word `name` in the place of a container's name.
        let of_events = self.events.iter().filter_map(|event| {
            event
                .resource_id
                .as_deref()
                .zip(event.resource_name.as_deref())
        });
        let of_activities = self.activities.iter().map(|activity| {
            (
                activity.resource_id.as_str(),
                activity.resource_name.as_str(),
            )
        });
        let of_vaults = self.vaults.iter().flat_map(|(vault, index)| {
            index
                .checkpoints
                .iter()
                .filter_map(|entry| Some((entry.project_id.as_deref()?, vault.subject.as_str())))
        });
        (of_vaults.chain(of_activities).chain(of_events))
            .filter(|(id, name)| id != name && !["", "name"].contains(name))
            .chain(
                self.containers
                    .iter()
                    .map(|container| (container.id.as_str(), container.name())),
            )
            .chain(
                self.projects
                    .iter()
                    .map(|project| (project.id.as_str(), project.name.as_str())),
            )
            .collect()
    }

    pub(super) fn changes(&self, names: &HashMap<&str, &str>) -> Vec<Change> {
        let mut changes: Vec<Change> = self
            .activities
            .iter()
            .filter_map(Change::of_activity)
            .collect();
        let mut spans: HashMap<String, Vec<(Timestamp, Timestamp)>> = HashMap::new();
        let name = |change: &Change| {
            names
                .get(change.object.1.as_str())
                .map_or(change.object.1.clone(), |name| (*name).to_owned())
        };
        changes.iter().for_each(|change| {
            spans
                .entry(name(change))
                .or_default()
                .push((change.start, change.end))
        });
        let is_covered = |name: &str, time: Timestamp| {
            let mut spans = spans.get(name).into_iter().flatten();
            spans.any(|(start, end)| {
                start.duration_since(time) <= CLOSE && time.duration_since(*end) <= CLOSE
            })
        };
        let of_events = self.events.iter().filter_map(Change::of_event);
        let of_events: Vec<Change> = of_events
            .filter(|event| !is_covered(&name(event), event.start))
            .collect();

        // A container that no record accounts for was made past Arcane.
        let recorded: HashSet<String> = of_events.iter().map(name).collect();
        let unrecorded = self
            .containers
            .iter()
            .filter(|container| !container.labels.is_swarm_task())
            .filter_map(|container| {
                let time = Timestamp::from_second(container.created).ok()?;
                let is_known = is_covered(&self.project_of(container), time)
                    || is_covered(container.name(), time)
                    || recorded.contains(container.name());
                (!is_known).then(|| Change::at(time, "container", &container.id, "create"))
            });
        let checkpoints = self.vaults.iter().flat_map(|(vault, index)| {
            index.checkpoints.iter().map(|entry| Change {
                checkpoint: Some(vault.id(entry.number).to_string()),
                ..Change::at(
                    entry.time,
                    "project",
                    entry.project_id.as_ref().unwrap_or(&vault.subject),
                    &entry.cause,
                )
            })
        });
        changes.extend(unrecorded.chain(checkpoints).chain(of_events));
        changes
    }

    /// Arcane's name for the project, which Compose writes in lower case.
    pub(super) fn project_of(&self, container: &ContainerBrief) -> String {
        let label = &container.labels.project;
        let project = self
            .projects
            .iter()
            .find(|project| compose_name(&project.name) == *label);
        project.map_or(label, |project| &project.name).clone()
    }
}

impl Change {
    fn at(time: Timestamp, kind: &str, id: &str, verb: &str) -> Self {
        Self {
            start: time,
            end: time,
            object: (kind.to_owned(), id.to_owned()),
            verb: verb.to_owned(),
            has_failed: false,
            by: None,
            checkpoint: None,
        }
    }

    fn of_activity(activity: &ActivityRow) -> Option<Self> {
        let (start, kind) = (activity.started_at?, activity.resource_type.as_str());
        let words = activity
            .action()
            .filter(|_| activity.kind == "resource_action")
            .unwrap_or(&activity.kind);
        let verb = Vec::from_iter(words.split('_').filter(|word| *word != kind)).join(" ");
        let id = [&activity.resource_id, &activity.resource_name]
            .into_iter()
            .find(|id| !id.is_empty());
        is_a_change(&verb).then(|| Self {
            end: activity.ended_at.unwrap_or(start),
            has_failed: matches!(
                activity.status,
                ActivityStatus::Failed | ActivityStatus::Cancelled
            ),
            by: activity.username().map(str::to_owned),
            ..Self::at(start, kind, id.map_or("", String::as_str), &verb)
        })
    }

    fn of_event(event: &Event) -> Option<Self> {
        let (time, (kind, verb)) = (event.timestamp?, event.object_and_verb());
        let id = [&event.resource_id, &event.resource_name]
            .into_iter()
            .flatten()
            .find(|id| !id.is_empty());
        is_a_change(verb).then(|| Self {
            by: if event.is_dockers() {
                Some("Docker".to_owned())
            } else {
                event.username.clone()
            },
            ..Self::at(
                time,
                kind,
                id.map_or("", String::as_str),
                &verb.replace(['.', '_'], " "),
            )
        })
    }
}

fn is_a_change(verb: &str) -> bool {
    !verb
        .split([' ', '.', '_'])
        .any(|word| NO_CHANGES.contains(&word))
}

/// The rows of a list that comes newest first, page by page until one is older than `since`.
async fn back_to<T: DeserializeOwned>(
    visit: &Visit<'_>,
    list: List<T>,
    since: Timestamp,
    time: fn(&T) -> Option<Timestamp>,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    for _ in 0..MAX_PAGES {
        let page = visit
            .cx
            .list(
                List::<T>::new(list.action),
                json!({"start": rows.len(), "limit": PAGE}),
            )
            .await?;
        let is_last =
            page.len() < PAGE || page.last().and_then(time).is_some_and(|time| time < since);
        rows.extend(page);
        if is_last {
            return Ok(rows);
        }
    }
    visit.note(
        "older records of",
        &format!("Only the newest {} were read.", rows.len()),
        list.action,
    );
    Ok(rows)
}

async fn vaults(visit: &Visit<'_>) -> Vec<(Vault, Index)> {
    let vaults = visit
        .part("checkpoints of", Vault::all(&visit.cx))
        .await
        .unwrap_or_default();
    let vaults = vaults
        .into_iter()
        .map(|vault| (vault.subject.clone(), vault))
        .collect();
    visit
        .each("checkpoints of", vaults, async |vault: Vault| {
            vault.index(&visit.cx).await.map(|index| (vault, index))
        })
        .await
}
