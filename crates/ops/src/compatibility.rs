//! `server.check_replies`: holds this Arcane's replies against our views and the descriptions that we have.
//!
//! The answer is meant to be pasted into a bug report, so it has only our own words and Arcane's member names.

use std::collections::{BTreeMap, BTreeSet};

use arcane_common::{Error, Fault, Json, Result};
use arcane_engine::{Host, List, Read, Reader};
use arcane_secrets::{is_described_name, undescribed_members};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_path_to_error::Segment;

use crate::model::{
    ActivityRow, Backup, Container, ContainerBrief, ContainerRow, Definitions, DockerInfo, Event,
    Image, ImageRow, Network, NoArgs, ProjectFiles, ProjectRow, Runtime, Settings, Version, Volume,
    VolumeSize,
};

/// How many rows of a list are looked at, and how many of its objects are then read one by one.
const MAX_ROWS: usize = 100;
const MAX_OBJECTS: usize = 3;

#[derive(Serialize)]
pub struct Report {
    items: Vec<Finding>,
}

/// What the replies to one action have shown.
#[derive(Default, Serialize)]
struct Finding {
    action: &'static str,
    /// How many objects were decoded.
    decoded: usize,
    /// Where a view cannot decode a reply, and why.
    undecodable: BTreeSet<String>,
    /// The members that no description has, which are masked cautiously.
    undescribed: BTreeSet<String>,
    /// Why there was no reply.
    fault: Option<Fault>,
}

struct Checker {
    cx: Reader,
    findings: BTreeMap<&'static str, Finding>,
}

pub async fn check_replies(cx: Reader, _: NoArgs) -> Result<Report> {
    let findings = BTreeMap::new();
    let mut check = Checker { cx, findings };
    check.get(Version::GET, json!({})).await;
    check.get(DockerInfo::GET, json!({})).await;
    check.get(Settings::GET, json!({})).await;
    check.list(Host::LIST, json!({})).await;
    check.list(ActivityRow::LIST, json!({})).await;
    check.list(Network::LIST, json!({})).await;
    check.list(VolumeSize::LIST, json!({})).await;
    check.list(ContainerBrief::LIST, json!({})).await;
    let host = json!({"environmentId": check.cx.host()});
    check.list(Event::LIST, host).await;
    for row in check.list(ContainerRow::LIST, json!({})).await {
        check
            .get(Container::GET, json!({"containerId": row["id"]}))
            .await;
    }
    for row in check.list(ImageRow::LIST, json!({})).await {
        check.get(Image::GET, json!({"imageId": row["id"]})).await;
    }
    for row in check.list(Volume::LIST, json!({})).await {
        let volume = json!({"volumeName": row["name"]});
        check.get(Volume::GET, volume.clone()).await;
        check.list(Backup::LIST, volume).await;
    }
    for row in check.list(ProjectRow::LIST, json!({})).await {
        check
            .get(Definitions::GET, json!({"projectId": row["id"]}))
            .await;
        let project = json!({"projectId": row["id"]});
        check.get(ProjectRow::GET, project.clone()).await;
        check.get(ProjectFiles::GET, project.clone()).await;
        check.get(Runtime::GET, project).await;
    }
    let items = check.findings.into_values().collect();
    check.cx.interruption().map_or(Ok(Report { items }), Err)
}

impl Checker {
    async fn get<T: DeserializeOwned>(&mut self, read: Read<T>, args: Value) {
        if let Some(reply) = self.reply(read.action, args).await {
            self.finding(read.action).decode::<T>(&reply);
        }
    }

    /// Gives the first rows.
    async fn list<T: DeserializeOwned>(&mut self, list: List<T>, args: Value) -> Vec<Value> {
        let reply = self.reply(list.action, args).await.unwrap_or_default();
        let finding = self.finding(list.action);
        if reply.is_object() && !reply["items"].is_array() {
            finding.undecodable.insert("it is not a list".to_owned());
        }
        let rows = reply.list("items");
        rows.iter().for_each(|row| finding.decode::<T>(row));
        rows.iter().take(MAX_OBJECTS).cloned().collect()
    }

    async fn reply(&mut self, action: &'static str, args: Value) -> Option<Value> {
        let reading = async {
            let mut request = self.cx.request(action, args).await?;
            if request.takes("limit") {
                request = request.with("limit", MAX_ROWS);
            }
            let reply: Value = self.cx.send(&request).await?.decode()?;
            Ok::<_, Error>((
                undescribed_members(request.action().operation_id(), &reply),
                reply,
            ))
        };
        let read = reading.await;
        let finding = self.finding(action);
        match read {
            Ok((undescribed, reply)) => {
                finding.undescribed.extend(undescribed);
                Some(reply)
            }
            Err(error) => {
                finding.fault = Some(error.fault());
                None
            }
        }
    }

    fn finding(&mut self, action: &'static str) -> &mut Finding {
        self.findings.entry(action).or_insert_with(|| Finding {
            action,
            ..Finding::default()
        })
    }
}

impl Finding {
    fn decode<T: DeserializeOwned>(&mut self, value: &Value) {
        let Err(error) = serde_path_to_error::deserialize::<_, T>(value) else {
            self.decoded += 1;
            return;
        };
        // The key of a map is the user's, and any other message of serde's quotes a value.
        let steps = error.path().iter().filter_map(|step| match step {
            Segment::Seq { .. } => None,
            Segment::Map { key } if is_described_name(key) => Some(key.as_str()),
            _ => Some("*"),
        });
        let problem = match error.inner().to_string() {
            missing if missing.starts_with("missing field") => missing,
            _ => "not of the expected form".to_owned(),
        };
        let path = Vec::from_iter(steps).join(".");
        self.undecodable.insert(format!(".{path}: {problem}"));
    }
}
