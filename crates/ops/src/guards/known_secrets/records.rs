//! Activities and events, whose messages can quote the files or the build arguments of their objects.

use std::collections::BTreeMap;

use arcane_common::{Fault, Result, Untrusted};
use arcane_engine::{Extent, Reader, Reply, Request};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;

use super::{of_container, of_project, unless_gone};

/// So many objects of one list have their secrets read. The text about any other is withheld.
const MOST_OBJECTS: usize = 100;

const FREE_TEXT: [&str; 6] = [
    "error",
    "latestMessage",
    "step",
    "message",
    "payload",
    "description",
];

#[derive(Deserialize)]
struct Records {
    items: Option<Vec<Record>>,
    activity: Option<Record>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    #[serde(rename = "type")]
    kind: String,
    resource_type: Option<String>,
    resource_id: Option<String>,
    resource_name: Option<String>,
    /// Only an event has this.
    severity: Option<String>,
    environment_id: Option<String>,
    error: Option<Untrusted>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Builds,
    Project(String),
    /// Its ID and its name.
    Container(String, String),
    Service(String),
}

/// Sends a read of activities or events, and withholds the text of each whose object's secrets cannot be read.
pub async fn with_records(cx: &Reader, request: &Request) -> Result<Reply> {
    let mut reply = cx.send(request).await?;
    if cx.screen().shows_secrets() {
        return Ok(reply);
    }
    let Records { items, activity } = reply.decode()?;
    let rows = items
        .into_iter()
        .flatten()
        .enumerate()
        .filter(|(_, record)| record.shows_text(cx.extent()));
    let records = rows
        .map(|(index, record)| (format!("/items/{index}"), record))
        .chain(activity.map(|record| (String::new(), record)));

    let (mut places, mut withheld) = (BTreeMap::<_, Vec<String>>::new(), Vec::new());
    for (pointer, record) in records {
        let of_event = record
            .severity
            .as_ref()
            .and(record.environment_id.as_deref());
        let host = of_event.unwrap_or(request.host()).to_owned();
        match record.object().map(|object| (host, object)) {
            Some(key) if places.len() < MOST_OBJECTS || places.contains_key(&key) => {
                places.entry(key).or_default().push(pointer)
            }
            Some(_) => withheld.push(pointer),
            None => {}
        }
    }
    let learned = join_all(
        places
            .keys()
            .cloned()
            .map(|(host, object)| object.learn(cx.on(&host))),
    )
    .await;
    let unread = places
        .into_values()
        .zip(learned)
        .filter(|(_, learned)| learned.is_err());
    withheld.extend(unread.flat_map(|(pointers, _)| pointers));
    withheld
        .iter()
        .for_each(|pointer| reply.withhold(pointer, &FREE_TEXT));
    Ok(reply)
}

/// The secrets that an activity's failure can quote.
pub async fn of_activity(cx: Reader, id: String) -> Result<()> {
    let request = cx
        .request("activity.get", json!({"activityId": id, "limit": 1}))
        .await?;
    let records: Records = cx.send(&request).await?.decode()?;
    match records.activity.and_then(|record| record.object()) {
        Some(object) => object.learn(cx).await,
        None => Ok(()),
    }
}

impl Record {
    /// Whether its row has words that are not Arcane's own.
    fn shows_text(&self, extent: Extent) -> bool {
        match &self.severity {
            Some(severity) => !["success", "info"].contains(&severity.as_str()),
            None => {
                extent != Extent::Summary
                    || self.error.as_ref().is_some_and(|error| !error.is_empty())
            }
        }
    }

    fn object(&self) -> Option<Object> {
        let name = self.resource_name.clone().unwrap_or_default();
        let id = self.resource_id.clone().filter(|id| !id.is_empty());
        match self.resource_type.as_deref().unwrap_or_default() {
            _ if self.kind == "image_build" || self.kind.starts_with("image.") => {
                Some(Object::Builds)
            }
            "project" => id.map(Object::Project),
            "container" => id.map(|id| Object::Container(id, name)),
            "service" | "swarm_service" => id.map(Object::Service),
            _ => None,
        }
    }
}

impl Object {
    async fn learn(self, cx: Reader) -> Result<()> {
        unless_gone(match self {
            Self::Builds => cx.learn_from("build.list", json!({"limit": 100})).await,
            Self::Project(id) => of_project(cx, id).await,
            Self::Service(id) => {
                cx.learn_from("swarm_service.get", json!({"serviceId": id}))
                    .await
            }
            Self::Container(id, name) => match of_container(cx.clone(), id).await {
                // A deploy gives a container another ID, and leaves it its name and its secrets.
                Err(error) if error.fault() == Fault::NotFound && !name.is_empty() => {
                    of_container(cx, name.trim_start_matches('/').to_owned()).await
                }
                learned => learned,
            },
        })
    }
}
