//! Volumes, their sizes and their backups.

use std::collections::{BTreeMap, HashMap};

use arcane_engine::{List, Read, Reader};
use arcane_secrets::Secret;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::or_empty;
use super::time::or_never;

/// Where Arcane keeps volume backups unless it is told otherwise.
pub const BACKUP_VOLUME: &str = "arcane-backups";

/// How the names of the volumes begin that hold our checkpoints.
pub const VAULT_PREFIX: &str = "arcane-mcp-checkpoints-";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub name: String,
    pub driver: String,
    pub in_use: bool,
    #[serde(default, deserialize_with = "or_never")]
    pub created_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_empty")]
    labels: BTreeMap<String, Secret>,
    #[serde(default, deserialize_with = "or_empty")]
    options: BTreeMap<String, Secret>,
}

/// Where a volume keeps its files.
#[derive(Debug, PartialEq)]
pub enum Storage<'v> {
    /// In Docker's own folder. They go with the volume.
    Own,
    /// In this folder of the host.
    Folder(&'v str),
    /// On another machine, in memory, or with a plugin.
    Elsewhere,
}

#[derive(Debug, Deserialize)]
pub struct VolumeSize {
    name: String,
    /// Docker gives -1 where it cannot measure.
    size: i64,
}

#[derive(Debug, Deserialize)]
pub struct Backup {
    pub id: String,
    /// Before late 2.x a backup has none, and is listed only if it succeeded.
    status: Option<String>,
}

impl Volume {
    pub const LIST: List<Self> = List::new("volume.list");
    pub const GET: Read<Self> = Read::new("volume.get");

    pub async fn get(cx: &Reader, name: &str) -> arcane_common::Result<Self> {
        cx.get(Self::GET, json!({"volumeName": name})).await
    }

    /// The Compose name of the project that made it.
    pub fn project(&self) -> Option<&str> {
        self.label("com.docker.compose.project")
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(|value| value.expose().as_str())
    }

    /// Every volume on the host, hidden ones included.
    pub async fn all(cx: &Reader) -> arcane_common::Result<Vec<Self>> {
        cx.list(Self::LIST, json!({"includeInternal": true})).await
    }

    pub fn storage(&self) -> Storage<'_> {
        let option = |name: &str| {
            self.options
                .get(name)
                .map_or("", |value| value.expose().as_str())
        };
        let is_bound = option("o")
            .split(',')
            .any(|flag| flag == "bind" || flag == "rbind");
        match (self.driver.as_str(), option("device")) {
            ("local", "") => Storage::Own,
            ("local", folder) if is_bound => Storage::Folder(folder),
            _ => Storage::Elsewhere,
        }
    }

    /// Whether it is Arcane's own or ours.
    pub fn is_arcanes(&self) -> bool {
        self.name == BACKUP_VOLUME
            || self.name.starts_with(VAULT_PREFIX)
            || self
                .labels
                .keys()
                .any(|label| label.starts_with("com.getarcaneapp."))
    }

    /// Docker labels anonymous volumes only from version 23 on, so before that their names must tell.
    pub fn is_anonymous(&self) -> bool {
        self.labels.contains_key("com.docker.volume.anonymous")
            || (is_generated_name(&self.name) && self.project().is_none())
    }
}

impl VolumeSize {
    pub const LIST: List<Self> = List::new("volume.sizes");

    /// The size of each volume, if Docker can tell.
    pub async fn by_name(cx: &Reader) -> Option<HashMap<String, i64>> {
        Self::all(cx).await.ok()
    }

    pub async fn all(cx: &Reader) -> arcane_common::Result<HashMap<String, i64>> {
        let sizes = cx.list(Self::LIST, json!({})).await?.into_iter();
        Ok(sizes
            .filter(|volume| volume.size >= 0)
            .map(|volume| (volume.name, volume.size))
            .collect())
    }
}

impl Backup {
    pub const LIST: List<Self> = List::new("volume_backup.list");

    pub fn has_status(&self) -> bool {
        self.status.is_some()
    }

    pub fn has_failed(&self) -> bool {
        self.status.as_deref() == Some("failed")
    }
}

pub fn is_generated_name(name: &str) -> bool {
    name.len() == 64 && name.chars().all(|c| c.is_ascii_hexdigit())
}
