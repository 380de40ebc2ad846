//! What a change notes before each step, so that another call can settle it if it is cut short.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CheckpointId, Rejected};

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    /// The action that began it.
    pub action: String,
    /// The IDs of the containers that it has stopped, in groups that start one after another.
    pub stopped: Vec<Vec<String>>,
    pub stage: Stage,
    /// When its own call last wrote it, in seconds on the host's clock. The next holder takes that from the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_at: Option<i64>,
    /// The tags that it has moved for a deploy and must move back, each with the image that it had.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub borrowed_tags: BTreeMap<String, String>,
    /// The services that were stopped on purpose, and that a deploy starts all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idle: Vec<String>,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Stage {
    /// Nothing but the stopped containers has changed.
    Saving,
    /// The checkpoint is whole, and Arcane is being asked to write files and perhaps to deploy.
    Editing {
        number: u32,
        deploys: bool,
    },
    Destroying {
        project_id: String,
        remove_files: bool,
        remove_volumes: bool,
    },
    Restoring(Restoration),
    Upgrading(Upgrading),
    /// A checkpoint is being made and sent to another host, where nothing runs yet.
    Sending {
        host: String,
        name: String,
    },
    /// The project is stopped here while it is restored there.
    Moving {
        host: String,
        name: String,
    },
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restoration {
    pub from: Origin,
    /// The checkpoint that takes it back if it fails.
    pub replaced: Option<u32>,
    /// What the caller lets it replace unsaved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// The files are in place.
    pub is_written: bool,
    /// The containers have been made, and at most remain to be started.
    #[serde(default)]
    pub is_deployed: bool,
    /// It takes back a change that has failed, and so is no change of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rollback: bool,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Origin {
    Checkpoint {
        id: CheckpointId,
        parts: Vec<usize>,
        with_services: bool,
        shape: Shape,
    },
    /// One of Arcane's volume backups. With no `paths`, all of it.
    Backup {
        volume: String,
        backup_id: String,
        paths: Vec<String>,
    },
}

/// A deploy that may put other images on the project's data.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrading {
    pub project_id: String,
    /// What takes it back: at first the checkpoint of the files that it has edited, and then that of all.
    pub checkpoint: Option<u32>,
    /// The tags that it pulls, each with the image that it had.
    pub pulled_tags: BTreeMap<String, String>,
    /// The image that each service is to get, where that is another one.
    pub new_images: BTreeMap<String, String>,
    /// What is remembered if those fail.
    pub candidates: Vec<Rejected>,
    pub watch_seconds: u64,
    /// The checkpoint is whole, and Arcane may have been asked to deploy.
    pub is_deploying: bool,
    /// The new version has been judged, and must go.
    pub has_failed: bool,
}

/// What a restored project is to be.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Shape {
    /// What it was.
    Same,
    /// A copy of this name, which shares nothing with the original.
    Drill { name: String },
    /// What it was on another host, but left undeployed.
    Undeployed,
}

impl Restoration {
    pub fn of(from: Origin) -> Self {
        Self {
            from,
            replaced: None,
            skipped: Vec::new(),
            is_written: false,
            is_deployed: false,
            is_rollback: false,
        }
    }
}
