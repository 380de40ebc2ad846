//! `index.json`: which checkpoints a vault has, and how long each stays.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CheckpointId, FORMAT, Intent, Origin, Restoration, Stage, Upgrading};

const MOST_OF_FILES: usize = 20;
const MOST_WITH_DATA: usize = 2;
const MOST_REJECTED: usize = 20;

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
    /// The images that have been rolled back, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<Rejected>,
    /// The image that each service ran when `project.down` or a move removed its container.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub last_ran: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rejected {
    pub image_id: String,
    /// By these Arcane's update checks name it.
    pub digests: Vec<String>,
}

impl Rejected {
    pub fn is(&self, id_or_digest: &str) -> bool {
        self.image_id == id_or_digest || self.digests.iter().any(|digest| digest == id_or_digest)
    }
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
    /// The change put other images on the project, so an undo brings the old ones back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changes_images: bool,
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

    /// The upgrade that has begun and not ended.
    pub fn upgrading(&self) -> Option<&Upgrading> {
        match &self.intent.as_ref()?.stage {
            Stage::Upgrading(upgrading) => Some(upgrading),
            _ => None,
        }
    }

    /// Remembers images that have failed.
    pub fn reject(&mut self, images: &[Rejected]) {
        self.rejected.retain(|earlier| !images.contains(earlier));
        self.rejected.extend_from_slice(images);
        self.rejected
            .drain(..self.rejected.len().saturating_sub(MOST_REJECTED));
    }

    /// Whether the change that has not ended may still read this checkpoint.
    pub fn is_needed(&self, checkpoint: &CheckpointId) -> bool {
        match self.intent.as_ref().map(|intent| &intent.stage) {
            Some(Stage::Upgrading(upgrading)) => upgrading.checkpoint == Some(checkpoint.number),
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
            rejected: Vec::new(),
            last_ran: BTreeMap::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vault::format::parse;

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
            changes_images: false,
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
                "isDeployed": false, "isRollback": true}}}}"#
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
            r#"{"upgrading": {"projectId": "p", "checkpoint": 8, "pulledTags": {"app:1": "sha256:1"}, "newImages": {"app": "sha256:2"},
            "candidates": [{"imageId": "sha256:2", "digests": ["sha256:3"]}], "watchSeconds": 30, "isDeploying": true, "hasFailed": false}}"#,
            r#"{"sending": {"host": "2", "name": "blog"}}"#,
            r#"{"moving": {"host": "2", "name": "blog"}}"#,
            &restoring(r#"{"backup": {"volume": "data", "backupId": "b", "paths": ["a"]}}"#),
            &of_shape(r#""same""#),
            &of_shape(r#""undeployed""#),
            &of_shape(r#"{"drill": {"name": "trial"}}"#),
        ] {
            let text = format!(
                r#"{{"format": 1, "lastNumber": 8, "checkpoints": [], "stops": [["web"]],
                "rejected": [{{"imageId": "sha256:2", "digests": []}}], "lastRan": {{"web": "sha256:1"}},
                "intent": {{"action": "a", "stopped": [["db"], ["web"]], "leftAt": 9, "idle": ["game"],
                "borrowedTags": {{"app:1": "sha256:1"}}, "stage": {stage}}}}}"#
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
