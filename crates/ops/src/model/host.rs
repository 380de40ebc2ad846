//! The small views of a host: its versions, settings, networks, events and activities.

use arcane_engine::{ActivityStatus, List, Read};
use arcane_secrets::Secret;
use jiff::Timestamp;
use serde::Deserialize;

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
    pub username: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct ActivityRow {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub status: ActivityStatus,
}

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
}

impl ActivityRow {
    pub const LIST: List<Self> = List::new("activity.list");
}
