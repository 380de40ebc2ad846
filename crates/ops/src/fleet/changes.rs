//! `fleet.changes`: who changed what, from the events, the activities and the checkpoints of every host.
//!
//! No one record has it all. A manager may lack the events of a remote host, an activity often has only an ID,
//! and only a checkpoint knows the workflow that a run of requests belonged to.

use std::collections::{HashMap, HashSet};

use arcane_common::text::{listed, short_id};
use arcane_common::{Result, Untrusted};
use arcane_engine::{ActivityStatus, List, Reader};
use indexmap::{IndexMap, IndexSet};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::survey::{Survey, Visit};
use crate::logs;
use crate::model::{ActivityRow, ContainerBrief, Event, ProjectRow, compose_name, to_the_second};
use crate::vault::Vault;
use crate::vault::format::Index;

const PAGE: usize = 100;
const MAX_PAGES: usize = 10;
const MAX_ROWS: usize = 50;
const MAX_STEPS: usize = 8;
/// Changes of one thing with no longer pause between them make one row.
const ONE_SITTING: SignedDuration = SignedDuration::from_mins(2);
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
/// How the names of our helpers and vaults begin.
const OURS: &str = "arcane-mcp-";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    environment_id: String,
    since: String,
    #[serde(default)]
    search: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    items: Vec<Row>,
    since: Timestamp,
    hint: Option<String>,
    not_read: Vec<Untrusted>,
}

#[derive(Serialize)]
struct Row {
    /// That of the last step.
    time: Timestamp,
    host: String,
    name: String,
    /// The steps, oldest first.
    what: String,
    by: String,
    checkpoints: String,
}

/// One step, by whichever record.
struct Change {
    start: Timestamp,
    end: Timestamp,
    /// Such as `project`, and the ID or the name that the record has for it.
    object: (String, String),
    verb: String,
    has_failed: bool,
    by: Option<String>,
    checkpoint: Option<String>,
}

/// What was read of one host.
struct Records {
    events: Vec<Event>,
    activities: Vec<ActivityRow>,
    vaults: Vec<(Vault, Index)>,
    containers: Vec<ContainerBrief>,
    projects: Vec<ProjectRow>,
}

pub async fn changes(cx: Reader, args: Args) -> Result<Changes> {
    let since = logs::since(&args.since)?.unwrap_or_default();
    let (survey, search) = (Survey::new(), args.search.trim().to_lowercase());
    let of_host =
        async |visit: Visit<'_>| Ok(Records::read(&visit, since).await?.rows(&visit.host, since));
    let found = survey.each_host(&cx, &args.environment_id, of_host).await?;
    let mut items: Vec<Row> = found.into_iter().flatten().collect();
    items.retain(|row| {
        [&row.name, &row.what, &row.by]
            .iter()
            .any(|text| text.to_lowercase().contains(&search))
    });
    items.sort_by_key(|row| std::cmp::Reverse(row.time));
    let left_out = items.len().saturating_sub(MAX_ROWS);
    items.truncate(MAX_ROWS);
    let hint = (left_out > 0).then(|| {
        format!("{left_out} older rows are left out. Narrow it with `search` or `environmentId`.")
    });
    Ok(Changes {
        items,
        since: to_the_second(since),
        hint,
        not_read: survey.not_read(),
    })
}

impl Records {
    async fn read(visit: &Visit<'_>, since: Timestamp) -> Result<Self> {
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

    fn rows(&self, host: &str, since: Timestamp) -> Vec<Row> {
        let names = self.names();
        let mut changes = self.changes(&names);
        changes.retain(|change| change.end >= since);
        changes.sort_by_key(|change| change.start);
        let mut helpers = helpers(&changes, &names);
        let internal = self
            .containers
            .iter()
            .filter(|container| container.labels.is_internal());
        helpers.extend(internal.map(|container| container.id.clone()));

        let mut sittings: IndexMap<String, Vec<Vec<(String, Change)>>> = IndexMap::new();
        for change in changes
            .into_iter()
            .filter(|change| !helpers.contains(&change.object.1))
        {
            let (name, step) = self.subject_and_step(&change, &names);
            let sittings = sittings.entry(name).or_default();
            let goes_on = |steps: &&mut Vec<(String, Change)>| {
                steps
                    .last()
                    .is_some_and(|(_, last)| change.start.duration_since(last.end) <= ONE_SITTING)
            };
            match sittings.last_mut().filter(goes_on) {
                Some(steps) => steps.push((step, change)),
                None => sittings.push(vec![(step, change)]),
            }
        }
        sittings.retain(|name, _| !name.contains(OURS));
        let rows = sittings
            .iter()
            .flat_map(|(name, sittings)| sittings.iter().map(|steps| Row::of(host, name, steps)));
        rows.collect()
    }

    /// The name for each ID that any record knows one for.
    fn names(&self) -> HashMap<&str, &str> {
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

    fn changes(&self, names: &HashMap<&str, &str>) -> Vec<Change> {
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

    /// What a change is listed under, and its words there. A container's is listed under its project.
    fn subject_and_step(&self, change: &Change, names: &HashMap<&str, &str>) -> (String, String) {
        let (kind, id) = (change.object.0.as_str(), change.object.1.as_str());
        let is_hash = id.len() >= 32 && id.chars().all(|c| c.is_ascii_hexdigit());
        let name = names
            .get(id)
            .copied()
            .unwrap_or(if is_hash { short_id(id) } else { id });
        let step = format!(
            "{}{}",
            change.verb,
            if change.has_failed { " (failed)" } else { "" }
        );
        let member = || {
            self.containers
                .iter()
                .find(|container| container.name() == name && !container.labels.project.is_empty())
        };
        match kind {
            "project" => (name.to_owned(), step),
            "container" if member().is_some() => (
                member()
                    .map(|container| self.project_of(container))
                    .unwrap_or_default(),
                format!("{step} {name}"),
            ),
            _ => (format!("{kind} {name}").trim().to_owned(), step),
        }
    }

    /// Arcane's name for the project, which Compose writes in lower case.
    fn project_of(&self, container: &ContainerBrief) -> String {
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

impl Row {
    fn of(host: &str, name: &str, steps: &[(String, Change)]) -> Self {
        let mut counts: IndexMap<&str, usize> = IndexMap::new();
        steps
            .iter()
            .for_each(|(step, _)| *counts.entry(step).or_default() += 1);
        let counted = counts.into_iter().map(|(step, count)| {
            if count > 1 {
                format!("{step} ×{count}")
            } else {
                step.to_owned()
            }
        });
        let changes = || steps.iter().map(|(_, change)| change);
        let users: IndexSet<&str> = changes()
            .filter_map(|change| change.by.as_deref())
            .collect();
        Self {
            time: to_the_second(changes().map(|change| change.end).max().unwrap_or_default()),
            host: host.to_owned(),
            name: name.to_owned(),
            what: listed(&Vec::from_iter(counted), MAX_STEPS),
            by: listed(&Vec::from_iter(users), MAX_STEPS),
            checkpoints: listed(
                &Vec::from_iter(changes().filter_map(|change| change.checkpoint.as_deref())),
                MAX_STEPS,
            ),
        }
    }
}

fn is_a_change(verb: &str) -> bool {
    !verb
        .split([' ', '.', '_'])
        .any(|word| NO_CHANGES.contains(&word))
}

/// The IDs of containers that are gone and have no name, and that came and went as a helper does.
fn helpers(changes: &[Change], names: &HashMap<&str, &str>) -> HashSet<String> {
    let nameless = || {
        changes.iter().filter(|change| {
            change.object.0 == "container" && !names.contains_key(change.object.1.as_str())
        })
    };
    let checkpoints: Vec<Timestamp> = changes
        .iter()
        .filter(|change| change.checkpoint.is_some())
        .map(|change| change.start)
        .collect();
    let is_of_a_workflow = |change: &Change| {
        checkpoints
            .iter()
            .any(|time| time.duration_since(change.start).abs() <= ONE_SITTING)
    };
    let is_a_hash = |change: &&Change| change.object.1.len() == 64;
    let helpers = nameless()
        .filter(is_a_hash)
        .filter(|change| change.verb == "create" || is_of_a_workflow(change));
    helpers.map(|change| change.object.1.clone()).collect()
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
