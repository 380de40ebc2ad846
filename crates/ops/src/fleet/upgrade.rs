//! `fleet.upgrade`: one plan and one yes for many projects. Each is a `project.upgrade` of its own.

use std::collections::HashMap;

use arcane_common::json::{Json, object};
use arcane_common::{Error, Fault, Object, Result, Untrusted};
use arcane_engine::{Cleared, Host, PlannedCall, Planner, Reader, Workflow, Writer, host_failure};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::deploy::{Choice, Lineup, Slot, Tags};
use crate::model::{ProjectRow, compose_name};

const MAX_HOSTS_AT_ONCE: usize = 8;
/// What the report keeps of each project's own answer.
const REPORTED: [&str; 13] = [
    "outcome",
    "changes",
    "verified",
    "error",
    "failed",
    "rolledBack",
    "failedAfterRollback",
    "notUpgraded",
    "notSaved",
    "newerTags",
    "releaseNotes",
    "lostTheirNetwork",
    "noUndo",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    environment_id: String,
    #[serde(default)]
    projects: Vec<String>,
    /// These go to each `project.upgrade` as they are.
    #[serde(flatten)]
    options: Options,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    min_age_days: Option<u32>,
    verify_seconds: Option<u64>,
    retry: Option<bool>,
}

pub struct Upgrade {
    hosts: Vec<(Host, Vec<Project>)>,
    not_reached: IndexMap<String, Untrusted>,
}

struct Project {
    name: String,
    /// The tags that a pull can move.
    references: Vec<String>,
    /// A newer image is on the host already.
    is_behind: bool,
    /// What is known beforehand to change, in words.
    expected: Vec<String>,
    /// Or why it cannot be upgraded.
    call: Result<PlannedCall>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    upgraded: usize,
    rolled_back: usize,
    failed: usize,
    up_to_date: usize,
    projects: Vec<Entry>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    not_reached: IndexMap<String, Untrusted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'static str>,
}

#[derive(Serialize)]
struct Entry {
    project: String,
    /// Nothing on the default host.
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<String>,
    result: Ended,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Ended {
    Ran(Cleared),
    NotTried(Untrusted),
}

/// What a registry has said of one tag.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    has_update: bool,
    #[serde(default)]
    error: Untrusted,
}

impl Workflow for Upgrade {
    type Args = Args;
    type Output = Report;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let lists = cx
            .each_host(&args.environment_id, async |host| {
                ProjectRow::all(&host).await
            })
            .await?;
        let is_called = |row: &ProjectRow, name: &String| {
            row.id == *name || compose_name(&row.name) == compose_name(name)
        };
        let rows = || lists.iter().flat_map(|(_, rows)| rows.iter().flatten());
        if let Some(unknown) = args
            .projects
            .iter()
            .find(|name| !rows().any(|row| is_called(row, name)))
        {
            return Err(Error::new(
                Fault::NotFound,
                format!("No host that answers has a project {unknown:?}."),
            )
            .hint("See `project.list`."));
        }
        let (mut hosts, mut not_reached) = (Vec::new(), IndexMap::new());
        for (host, rows) in lists {
            let mut rows = match rows {
                Ok(rows) => rows,
                Err(error) => {
                    not_reached.insert(host.name, host_failure(&error));
                    continue;
                }
            };
            rows.retain(|row| match &args.projects[..] {
                [] => row.running_count > 0,
                named => named.iter().any(|name| is_called(row, name)),
            });
            rows.sort_by(|one, other| one.name.cmp(&other.name));
            hosts.push((host, rows));
        }
        let plan_host = async |(host, rows): (Host, Vec<ProjectRow>)| {
            let on_host = cx.on(&host.id);
            let planning: Vec<_> = rows
                .iter()
                .map(|row| Project::plan(&on_host, row, &args.options))
                .collect();
            (host, join_all(planning).await)
        };
        let planning: Vec<_> = hosts.into_iter().map(plan_host).collect();
        let hosts: Vec<(Host, Vec<Project>)> = stream::iter(planning)
            .buffered(MAX_HOSTS_AT_ONCE)
            .collect()
            .await;
        hosts
            .iter()
            .flat_map(|(_, projects)| projects)
            .flat_map(|project| &project.call)
            .for_each(|call| call.join(cx));
        Ok(Self { hosts, not_reached })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        for (host, projects) in &self.hosts {
            let names: Vec<&str> = projects
                .iter()
                .filter(|project| project.call.is_ok())
                .map(|project| project.name.as_str())
                .collect();
            cx.say_names(
                &format!(
                    "On {}, upgraded one after another if an image is new",
                    host.name
                ),
                &names,
            );
            for project in projects {
                match &project.call {
                    Ok(call) if !project.expected.is_empty() => {
                        call.describe(cx, &format!("{}:", project.name)).await?
                    }
                    Ok(_) => {}
                    Err(why) => cx.say(
                        why.cause()
                            .after(format_args!("{} is left out: ", project.name)),
                    ),
                }
            }
        }
        match crate::checkpoint::actions::why_no_turn(cx).await? {
            Some(why) => cx.say(why.cause().after("A rollback brings back the images but NOT the data: ")),
            None => cx.say("Each is stopped while its data is saved. If its new version fails, its images, files and data come back."),
        }
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Report> {
        let on_hosts: Vec<_> = self
            .hosts
            .into_iter()
            .map(|(host, projects)| upgrade_host(cx.on(&host.id), host, projects))
            .collect();
        let ended: Vec<Vec<Option<Entry>>> = stream::iter(on_hosts)
            .buffered(MAX_HOSTS_AT_ONCE)
            .collect()
            .await;
        let mut report = Report {
            not_reached: self.not_reached,
            ..Report::default()
        };
        ended
            .into_iter()
            .flatten()
            .for_each(|entry| report.add(entry));
        report.hint =
            (report.upgraded > 0).then_some("`project.undo {projectId}` takes an upgrade back.");
        match report.failed {
            0 => Ok(report),
            failed => Err(Error::new(
                Fault::Failed,
                format!("{failed} of the projects could not be upgraded."),
            )
            .details(Report {
                hint: None,
                ..report
            })),
        }
    }
}

impl Project {
    async fn plan(cx: &Planner, row: &ProjectRow, options: &Options) -> Self {
        let mut params = object(json!(options));
        params.retain(|_, value| !value.is_null());
        params.extend(object(
            json!({"environmentId": cx.host(), "projectId": row.id}),
        ));
        let (call, images) = tokio::join!(
            PlannedCall::within(cx, "project.upgrade", params, 1),
            Self::images(cx, &row.id)
        );
        let (references, is_behind, expected) = images.unwrap_or((Vec::new(), true, Vec::new()));
        Self {
            name: row.name.clone(),
            references,
            is_behind,
            expected,
            call,
        }
    }

    async fn images(cx: &Reader, project_id: &str) -> Result<(Vec<String>, bool, Vec<String>)> {
        let (lineup, tags) = tokio::try_join!(Lineup::read(cx, project_id), Tags::read(cx))?;
        let slots = Slot::all(cx, &lineup, &Default::default()).await?;
        let known = Choice::of(&slots, &tags, |_| true).changes;
        let pulled: Vec<&Slot> = slots
            .iter()
            .filter(|slot| slot.why_never_pulled().is_none())
            .collect();
        let expected = crate::deploy::expected_changes(&pulled, &tags, &known);
        Ok((
            pulled.iter().map(|slot| slot.reference.clone()).collect(),
            !known.is_empty(),
            expected,
        ))
    }
}

/// Gives nothing for a project that is up to date. Asking a registry is cheaper than a pull, and takes no lock.
async fn upgrade_host(cx: Writer, host: Host, projects: Vec<Project>) -> Vec<Option<Entry>> {
    let references: IndexSet<&String> = projects
        .iter()
        .flat_map(|project| &project.references)
        .collect();
    let checks = check(&cx, json!(references)).await.unwrap_or_default();
    let is_current = |reference: &String| {
        checks
            .get(reference)
            .is_some_and(|check| !check.has_update && check.error.is_empty())
    };
    let mut entries = Vec::new();
    for project in projects {
        if !project.is_behind && project.references.iter().all(is_current) {
            entries.push(None);
            continue;
        }
        cx.progress(&format!("Upgrading {} on {}", project.name, host.name));
        let result = match (cx.interruption(), project.call) {
            (Some(why), _) | (None, Err(why)) => Ended::NotTried(why.cause().after("not tried: ")),
            (None, Ok(call)) => Ended::Ran(
                call.run(&cx)
                    .await
                    .unwrap_or_else(|(_, failure)| failure)
                    .keeping(&REPORTED),
            ),
        };
        let host = (host.id != cx.config().default_environment).then(|| host.name.clone());
        entries.push(Some(Entry {
            project: project.name,
            host,
            result,
        }));
    }
    entries
}

async fn check(cx: &Writer, references: Value) -> Result<HashMap<String, Check>> {
    if references == json!([]) {
        return Ok(HashMap::new());
    }
    let request = cx
        .request("image_update.check_many", json!({"imageRefs": references}))
        .await?;
    cx.write(&request).await?.decode()
}

impl Report {
    fn add(&mut self, entry: Option<Entry>) {
        let facts: Option<&Object> = match entry.as_ref().map(|entry| &entry.result) {
            Some(Ended::Ran(result)) => Some(result.facts()),
            _ => None,
        };
        let has_news = facts.is_none_or(|facts| facts.len() > 1);
        *match facts.map(|facts| facts.text("outcome")) {
            None if entry.is_none() => &mut self.up_to_date,
            Some("up_to_date") => &mut self.up_to_date,
            Some("upgraded") => &mut self.upgraded,
            Some("rolled_back") => &mut self.rolled_back,
            _ => &mut self.failed,
        } += 1;
        let is_quiet =
            !has_news && facts.is_some_and(|facts| facts.text("outcome") == "up_to_date");
        self.projects.extend(entry.filter(|_| !is_quiet));
    }
}
