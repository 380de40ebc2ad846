//! The small views of a host: its versions, settings, networks, events and activities.

use std::collections::BTreeMap;

use arcane_common::Untrusted;
use arcane_engine::{ActivityStatus, List, Read};
use arcane_secrets::Secret;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::time::or_never;
use super::{Labels, or_empty};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub current_version: String,
}

#[derive(Debug, Deserialize)]
pub struct DockerInfo {
    #[serde(rename = "ServerVersion")]
    pub server_version: String,
    /// As `uname` gives it.
    #[serde(default, rename = "Architecture")]
    pub architecture: String,
}

#[derive(Debug, Deserialize)]
pub struct Settings {
    /// 2.x gives a bare list, and 3.x an object with the list in it.
    #[serde(alias = "settings")]
    pub items: Vec<Setting>,
}

#[derive(Debug, Deserialize)]
pub struct Setting {
    pub key: String,
    pub value: Secret,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Network {
    pub name: String,
    pub in_use: bool,
    pub is_default: bool,
    #[serde(default, deserialize_with = "or_empty")]
    pub labels: Labels,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(deserialize_with = "or_never")]
    pub timestamp: Option<Timestamp>,
    pub resource_name: Option<String>,
    pub resource_id: Option<String>,
    pub username: Option<String>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActivityRow {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub status: ActivityStatus,
    #[serde(default)]
    pub resource_type: String,
    #[serde(default)]
    pub resource_id: String,
    /// Often only the ID again.
    #[serde(default)]
    pub resource_name: String,
    #[serde(default, deserialize_with = "or_never")]
    pub started_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_never")]
    pub ended_at: Option<Timestamp>,
    started_by: Option<Starter>,
    #[serde(default)]
    pub error: Untrusted,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Debug, Deserialize)]
struct Starter {
    username: String,
}

/// Free-form details, which can quote an error.
type Metadata = Secret<Option<BTreeMap<String, Value>>>;

impl Version {
    pub const GET: Read<Self> = Read::new("environment.version");
}

impl DockerInfo {
    pub const GET: Read<Self> = Read::new("system.info");
}

impl Settings {
    pub const GET: Read<Self> = Read::new("settings.get");
}

impl Network {
    pub const LIST: List<Self> = List::new("network.list");
}

impl Event {
    pub const LIST: List<Self> = List::new("event.list_for_environment");

    /// Whether the Docker daemon reported it, which late 2.x records, and not a call to Arcane.
    pub fn is_dockers(&self) -> bool {
        detail(&self.metadata, "source").is_some_and(|source| source == "docker")
    }

    /// The kind of its object, and what happened to that, such as `container` and `die`.
    pub fn object_and_verb(&self) -> (&str, &str) {
        self.kind.split_once('.').unwrap_or((&self.kind, ""))
    }

    /// The code with which a container has ended, if that is what it tells of.
    pub fn exit_code(&self) -> Option<i64> {
        let code = detail(&self.metadata, "exitCode")?;
        code.as_i64().or_else(|| code.as_str()?.parse().ok())
    }
}

impl ActivityRow {
    pub const LIST: List<Self> = List::new("activity.list");

    pub fn username(&self) -> Option<&str> {
        Some(&self.started_by.as_ref()?.username)
    }

    /// What an activity of the type `resource_action` did, such as `create_project`.
    pub fn action(&self) -> Option<&str> {
        detail(&self.metadata, "action")?.as_str()
    }
}

fn detail<'m>(metadata: &'m Metadata, name: &str) -> Option<&'m Value> {
    metadata.expose().as_ref()?.get(name)
}
