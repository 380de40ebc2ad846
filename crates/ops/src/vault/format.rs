//! What a vault holds, as `docs/checkpoints.md` describes it. This is a stored format: a change that an
//! older release would misread needs a new [`FORMAT`].

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::helper::Stat;

pub const FORMAT: u32 = 1;
const MOST_OF_FILES: usize = 20;
const MOST_WITH_DATA: usize = 2;

/// The list of a vault's checkpoints, and the state of its project. A checkpoint exists once it is here.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Index {
    format: u32,
    /// The number of the last checkpoint that was begun. None is used twice.
    pub last_number: u32,
    /// Oldest first.
    pub checkpoints: Vec<Entry>,
    /// The change that has begun and not ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intent: Option<Intent>,
    /// The services that each `project.stop` has stopped, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stops: Vec<Vec<String>>,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub number: u32,
    pub time: Timestamp,
    /// The action that made it.
    pub cause: String,
    pub purpose: Purpose,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub bytes: u64,
    pub has_data: bool,
    /// Some of the project's data was left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_gaps: bool,
    /// It holds what a restore replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_set_aside: bool,
    /// What it is of, if that is not the project.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// Arcane's ID of the project at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project_id: Option<String>,
    /// The IDs of the images that a restore may need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    /// Made before a change, which it takes back.
    Undo,
    /// Made on the way, and no undo of anything.
    Spare,
    /// Asked for, so it never expires.
    Kept,
}

/// One checkpoint.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    format: u32,
    /// Nothing if only volumes were saved.
    pub project: Option<Project>,
    /// The archive of the first is `0.tar`, and so on.
    pub parts: Vec<Part>,
    /// It came from outside this host, so its parts prove no right to any volume or path here.
    #[serde(default)]
    pub is_foreign: bool,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    pub id: String,
    pub name: String,
    /// Its folder as Arcane sees it, and as the host does.
    pub path: String,
    pub host_path: String,
    /// By this the folder is found after Arcane has renamed it.
    pub inode: u64,
    pub compose_file: String,
    /// One for each container.
    pub services: Vec<Service>,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    pub name: String,
    pub container_id: String,
    pub was_running: bool,
    /// As the Compose file names it.
    pub image: String,
    pub image_id: String,
    /// Each a repository, `@` and a digest, by which the image can be pulled again.
    #[serde(default)]
    pub digests: Vec<String>,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub source: Source,
    /// Containers write to it.
    pub is_data: bool,
    /// The change could alter it, so an undo puts it back.
    pub is_at_risk: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mounted_at: Vec<MountPoint>,
    /// The key of a volume in the Compose file that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compose_key: Option<String>,
    /// Paths from its root that it does not cover.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    /// Its root, or nothing if it did not exist.
    pub root: Option<Stat>,
    /// The folders above `without`, which the archive lacks, by their names in it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub open_folders: BTreeMap<String, Stat>,
    pub archive: Option<Seal>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// A path from the project's folder, which itself is the empty path.
    Project(String),
    Volume(String),
    /// A volume that is known only by where it is mounted: a new container gets another.
    Anonymous(String),
    /// Any other path of the host.
    Host(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct MountPoint {
    /// The Compose service, or else the container's name.
    pub service: String,
    /// Which of the service's containers, by the order of their names.
    #[serde(default)]
    pub replica: usize,
    pub target: String,
}

/// The size and the time of an archive when it was whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub struct Seal {
    pub bytes: u64,
    pub modified: i64,
}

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
    /// The tags that it has moved and must move back, each with the image that it had.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub borrowed_tags: BTreeMap<String, String>,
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

/// Reads `blog.7`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct CheckpointId {
    /// The Compose name of a project, or `volume:` and the name of a volume that belongs to none.
    pub subject: String,
    pub number: u32,
}

impl Index {
    pub fn entry(&self, number: u32) -> Option<&Entry> {
        self.checkpoints.iter().find(|entry| entry.number == number)
    }

    /// The checkpoint that was made before the last change.
    pub fn last_change(&self) -> Option<&Entry> {
        self.checkpoints
            .iter()
            .rfind(|entry| entry.purpose == Purpose::Undo)
    }

    /// The restore that has begun and not ended.
    pub fn restoration(&self) -> Option<&Restoration> {
        match &self.intent.as_ref()?.stage {
            Stage::Restoring(restoration) => Some(restoration),
            _ => None,
        }
    }

    /// Whether the change that has not ended may still read this checkpoint.
    pub fn is_needed(&self, checkpoint: &CheckpointId) -> bool {
        match self.intent.as_ref().map(|intent| &intent.stage) {
            Some(Stage::Destroying { .. }) => checkpoint.number == self.last_number,
            Some(Stage::Restoring(Restoration { from, replaced, .. })) => {
                *replaced == Some(checkpoint.number)
                    || matches!(from, Origin::Checkpoint { id, .. } if id == checkpoint)
            }
            _ => false,
        }
    }

    /// Has a checkpoint no longer count as the undo of a change.
    pub fn demote(&mut self, number: u32) {
        self.checkpoints
            .iter_mut()
            .filter(|entry| entry.number == number)
            .for_each(|entry| entry.purpose = Purpose::Spare);
    }

    /// Remembers a stop. What has been seen running belongs to no earlier one.
    pub fn note_stop(&mut self, stopped: &[String], running: &[String]) {
        self.stops
            .iter_mut()
            .for_each(|stop| stop.retain(|service| !running.contains(service)));
        self.stops.push(stopped.to_vec());
        self.stops.retain(|stop| !stop.is_empty());
    }

    /// Drops the automatic checkpoints that are too old or too many.
    pub fn expire(&mut self, now: Timestamp, keep: Duration) {
        let all = self.checkpoints.clone();
        self.checkpoints.retain(|entry| {
            let alike = all.iter().filter(|other| {
                other.purpose != Purpose::Kept
                    && (other.has_data, &other.volumes) == (entry.has_data, &entry.volumes)
            });
            let (older, newer): (Vec<&Entry>, Vec<&Entry>) = alike
                .filter(|other| other.number != entry.number)
                .partition(|other| other.number < entry.number);
            // Someone who tries one checkpoint after another still has the state from before the first try.
            let opens_the_restores = entry.is_set_aside
                && older.last().is_none_or(|last| !last.is_set_aside)
                && newer.iter().all(|later| later.is_set_aside);
            let has_room = match entry.has_data {
                true => newer.len() < MOST_WITH_DATA || opens_the_restores,
                false => newer.len() < MOST_OF_FILES,
            };
            // Turning checkpoints off does not delete those that there are.
            let is_old = !keep.is_zero()
                && now.duration_since(entry.time).as_secs_f64() > keep.as_secs_f64();
            entry.purpose == Purpose::Kept || (has_room && !is_old)
        });
    }
}

impl Default for Index {
    fn default() -> Self {
        Self {
            format: FORMAT,
            last_number: 0,
            checkpoints: Vec::new(),
            intent: None,
            stops: Vec::new(),
        }
    }
}

impl Manifest {
    pub fn new(project: Option<Project>, parts: Vec<Part>) -> Self {
        Self {
            format: FORMAT,
            project,
            parts,
            is_foreign: false,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.parts
            .iter()
            .filter_map(|part| part.archive)
            .map(|seal| seal.bytes)
            .sum()
    }

    /// Whether it was made on this host, of the project with this ID.
    pub fn is_of(&self, project_id: &str) -> bool {
        !self.is_foreign
            && self
                .project
                .as_ref()
                .is_some_and(|project| project.id == project_id)
    }

    pub fn services(&self) -> &[Service] {
        self.project
            .as_ref()
            .map_or(&[], |project| &project.services)
    }
}

impl Part {
    pub fn new(source: Source, is_data: bool) -> Self {
        Self {
            source,
            is_data,
            is_at_risk: true,
            mounted_at: Vec::new(),
            compose_key: None,
            without: Vec::new(),
            root: None,
            open_folders: BTreeMap::new(),
            archive: None,
        }
    }

    /// Whether a plain copy lies beside its archive, to be read without a helper.
    pub fn has_copy(&self) -> bool {
        const MAX_COPY_BYTES: u64 = 1 << 20;
        !self.is_data
            && self
                .root
                .is_some_and(|root| root.is_file() && root.bytes <= MAX_COPY_BYTES)
    }
}

impl Restoration {
    pub fn of(from: Origin) -> Self {
        Self {
            from,
            replaced: None,
            skipped: Vec::new(),
            is_written: false,
            is_deployed: false,
            borrowed_tags: BTreeMap::new(),
        }
    }
}

impl Source {
    /// The project's folder itself.
    pub const FOLDER: Self = Self::Project(String::new());
}

impl From<Stat> for Seal {
    fn from(stat: Stat) -> Self {
        Self {
            bytes: stat.bytes,
            modified: stat.modified,
        }
    }
}

/// As `skipData` takes it.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(path) => write!(f, "./{path}"),
            Self::Anonymous(name) => f.write_str(arcane_common::text::short_id(name)),
            Self::Volume(name) | Self::Host(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.subject, self.number)
    }
}

impl From<CheckpointId> for String {
    fn from(id: CheckpointId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CheckpointId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parsed = text.rsplit_once('.').and_then(|(subject, number)| {
            Some(Self {
                subject: subject.to_owned(),
                number: number.parse().ok()?,
            })
        });
        parsed.ok_or("not the ID of a checkpoint")
    }
}

/// The names of the parts that existed. The project's folder stands for the files in it.
pub fn names_of<'p>(parts: impl IntoIterator<Item = &'p Part> + Clone) -> Vec<String> {
    let has_folder = parts
        .clone()
        .into_iter()
        .any(|part| part.source == Source::FOLDER);
    let is_named = |part: &&Part| {
        part.root.is_some() && (part.is_data || part.source == Source::FOLDER || !has_folder)
    };
    parts
        .into_iter()
        .filter(is_named)
        .map(|part| part.source.to_string())
        .collect()
}

/// Reads an index or a manifest. `what` names it in an error.
pub fn parse<T: DeserializeOwned>(what: impl fmt::Display, json: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    // The position is enough. The rest of serde's message can quote the file.
    let damaged = |error: serde_json::Error| {
        Error::new(
            Fault::Unreadable,
            format!("{what} is damaged at column {}.", error.column()),
        )
    };
    match serde_json::from_slice::<Versioned>(json)
        .map_err(damaged)?
        .format
    {
        FORMAT => serde_json::from_slice(json).map_err(damaged),
        other => Err(Error::new(
            Fault::Unreadable,
            format!("{what} has format {other}, and this release reads only format {FORMAT}."),
        )
        .hint("Update arcane-mcp. Nothing was changed.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    fn index_of(entries: impl IntoIterator<Item = (Purpose, bool)>) -> Index {
        let entry = |(number, (purpose, has_data))| Entry {
            number,
            time: Timestamp::UNIX_EPOCH,
            cause: String::new(),
            purpose,
            note: None,
            bytes: 0,
            has_data,
            has_gaps: false,
            is_set_aside: false,
            volumes: Vec::new(),
            project_id: None,
            images: Vec::new(),
        };
        Index {
            checkpoints: (1..).zip(entries).map(entry).collect(),
            ..Index::default()
        }
    }

    fn numbers(index: &Index) -> Vec<u32> {
        index.checkpoints.iter().map(|entry| entry.number).collect()
    }

    #[test]
    fn the_last_twenty_of_files_and_the_last_two_with_data_stay() {
        let mut index = index_of(
            [(Purpose::Kept, true)]
                .into_iter()
                .chain([(Purpose::Undo, true); 3])
                .chain([(Purpose::Undo, false); 22]),
        );
        index.expire(Timestamp::UNIX_EPOCH, DAY);
        assert_eq!(
            numbers(&index),
            [1, 3, 4].into_iter().chain(7..=26).collect::<Vec<_>>()
        );
    }

    #[test]
    fn only_one_that_was_asked_for_outlives_its_time() {
        let mut index = index_of([
            (Purpose::Undo, true),
            (Purpose::Kept, true),
            (Purpose::Spare, false),
        ]);
        index.expire(Timestamp::UNIX_EPOCH + 2 * DAY, Duration::ZERO);
        assert_eq!(numbers(&index), [1, 2, 3]);
        index.expire(Timestamp::UNIX_EPOCH + 2 * DAY, DAY);
        assert_eq!(numbers(&index), [2]);
    }

    /// These texts are on users' hosts, so a failure here calls for a new format and not for new texts.
    #[test]
    fn each_intent_of_format_1_is_read_and_written_as_it_is_stored() {
        let restoring = |from: &str| {
            format!(
                r#"{{"restoring": {{"from": {from}, "replaced": 8, "skipped": ["./films"], "isWritten": true,
                "isDeployed": false, "borrowedTags": {{"app:1": "sha256:1"}}}}}}"#
            )
        };
        let of_shape = |shape: &str| {
            restoring(&format!(
                r#"{{"checkpoint": {{"id": "blog.7", "parts": [0, 2], "withServices": true, "shape": {shape}}}}}"#
            ))
        };
        for stage in [
            r#""saving""#,
            r#"{"editing": {"number": 8, "deploys": true}}"#,
            r#"{"destroying": {"projectId": "p", "removeFiles": true, "removeVolumes": false}}"#,
            r#"{"moving": {"host": "2", "name": "blog"}}"#,
            &restoring(r#"{"backup": {"volume": "data", "backupId": "b", "paths": ["a"]}}"#),
            &of_shape(r#""same""#),
            &of_shape(r#""undeployed""#),
            &of_shape(r#"{"drill": {"name": "trial"}}"#),
        ] {
            let text = format!(
                r#"{{"format": 1, "lastNumber": 8, "checkpoints": [], "stops": [["web"]],
                "intent": {{"action": "a", "stopped": [["db"], ["web"]], "leftAt": 9, "stage": {stage}}}}}"#
            );
            let index: Index = parse("The index", text.as_bytes()).unwrap();
            let stored: serde_json::Value = serde_json::from_str(&text).unwrap();
            assert_eq!(serde_json::json!(index), stored);
        }
    }

    #[test]
    fn a_run_of_restores_keeps_the_state_from_before_it_and_each_volume_counts_alone() {
        let mut index = index_of([(Purpose::Undo, true); 6]);
        index.checkpoints[0].volumes = vec!["lone".to_owned()];
        index.checkpoints[2..]
            .iter_mut()
            .for_each(|entry| entry.is_set_aside = true);
        index.expire(Timestamp::UNIX_EPOCH, DAY);
        assert_eq!(numbers(&index), [1, 3, 5, 6]);
    }

    #[test]
    fn a_newer_format_is_refused_by_its_number() {
        let error = parse::<Index>("The index", br#"{"format": 2, "else": []}"#).unwrap_err();
        assert_eq!(
            error.message(),
            "The index has format 2, and this release reads only format 1."
        );
    }
}
