//! `fleet.changes`: who changed what, from the events, the activities and the checkpoints of every host.
//!
//! No one record has it all. A manager may lack the events of a remote host, an activity often has only an ID,
//! and only a checkpoint knows the workflow that a run of requests belonged to.

mod records;

use std::collections::{HashMap, HashSet};

use arcane_common::text::{listed, short_id};
use arcane_common::{Result, Untrusted};
use arcane_engine::Reader;
use indexmap::{IndexMap, IndexSet};
use jiff::{SignedDuration, Timestamp};
use records::{Change, Records};
use serde::{Deserialize, Serialize};

use crate::fleet::survey::{Survey, Visit};
use crate::logs;
use crate::model::to_the_second;

const MAX_ROWS: usize = 50;
const MAX_STEPS: usize = 8;
/// Changes of one thing with no longer pause between them make one row.
const ONE_SITTING: SignedDuration = SignedDuration::from_mins(2);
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

    /// What a change is listed under, and its words there. A container's is listed under its project, and
    /// those of images, which mostly come with a deploy, are listed together.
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
        let mut containers = self.containers.iter();
        let member = containers
            .find(|container| container.name() == name && !container.labels.project.is_empty());
        match (kind, member) {
            ("project", _) => (name.to_owned(), step),
            ("container", Some(member)) => (
                self.project_of(member),
                format!("{step} {}", member.labels.service),
            ),
            ("image", _) => {
                let untagged = name.split('@').next().unwrap_or(name);
                let last_part = untagged.rsplit('/').next().unwrap_or(untagged);
                ("images".to_owned(), format!("{step} {last_part}"))
            }
            _ => (format!("{kind} {name}").trim().to_owned(), step),
        }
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
