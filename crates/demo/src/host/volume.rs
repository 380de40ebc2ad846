//! Volumes and their backups.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::{Files, Host, Labels, daemon_error};

/// Arcane keeps its archives in an ordinary volume, which is how a prune can take them.
pub const BACKUP_VOLUME: &str = "arcane-backups";
const ANONYMOUS_LABEL: &str = "com.docker.volume.anonymous";

#[derive(Clone, Default)]
pub struct Volume {
    pub created: Timestamp,
    pub labels: Labels,
    pub options: Labels,
    pub files: Files,
}

/// The record of a backup, which outlives its archive.
#[derive(Clone)]
pub struct Backup {
    pub id: String,
    pub volume: String,
    pub created: Timestamp,
    pub size: usize,
    /// The work that makes it, if that goes on after the request.
    pub activity_id: Option<String>,
}

impl Volume {
    pub fn size(&self) -> usize {
        self.files.values().map(String::len).sum()
    }

    pub fn is_anonymous(&self) -> bool {
        self.labels.contains_key(ANONYMOUS_LABEL)
    }
}

impl Host {
    pub fn volume(&self, name: &str) -> Result<&Volume, String> {
        self.volumes
            .get(name)
            .ok_or_else(|| daemon_error(format!("get {name}: no such volume")))
    }

    /// Docker creates a volume on its first mention.
    pub fn ensure_volume(&mut self, name: &str) -> &mut Volume {
        let created = self.now();
        self.volumes
            .entry(name.to_owned())
            .or_insert_with(|| Volume {
                created,
                ..Volume::default()
            })
    }

    pub fn create_anonymous_volume(&mut self) -> String {
        let name = self.new_id();
        self.ensure_volume(&name)
            .labels
            .insert(ANONYMOUS_LABEL.to_owned(), String::new());
        name
    }

    /// The IDs of the containers that mount it, stopped ones included.
    pub fn volume_users(&self, name: &str) -> Vec<String> {
        self.container_ids(|container| {
            container
                .service
                .named_volumes()
                .any(|volume| volume == name)
        })
    }

    /// Removes the unused volumes that pass a test.
    pub fn prune_volumes(
        &mut self,
        test: impl Fn(&str, &Volume) -> bool,
    ) -> BTreeMap<String, Volume> {
        let volumes = std::mem::take(&mut self.volumes).into_iter();
        let (pruned, kept) = volumes
            .partition(|(name, volume)| self.volume_users(name).is_empty() && test(name, volume));
        self.volumes = kept;
        pruned
    }

    pub fn back_up(&mut self, volume: &str) -> Backup {
        let backup = self.begin_backup(volume, None);
        self.finish_backup(backup)
    }

    /// Adds the record of a backup that has no archive yet.
    pub fn begin_backup(&mut self, volume: &str, activity_id: Option<String>) -> Backup {
        let created = self.now();
        let id = format!(
            "{volume}-{}-{}",
            created.as_nanosecond(),
            &self.new_id()[..8]
        );
        let backup = Backup {
            id,
            volume: volume.to_owned(),
            created,
            size: 0,
            activity_id,
        };
        self.backups.push(backup.clone());
        backup
    }

    /// The helper container mounts the volume by name, so a misspelt name makes an empty one.
    pub fn finish_backup(&mut self, mut backup: Backup) -> Backup {
        let archive = json!(self.ensure_volume(&backup.volume).files).to_string();
        backup.size = archive.len();
        self.ensure_volume(BACKUP_VOLUME)
            .files
            .insert(backup.file_name(), archive);
        for record in self.backups.iter_mut().filter(|it| it.id == backup.id) {
            record.size = backup.size;
        }
        backup
    }

    pub fn backup(&self, id: &str) -> Result<&Backup, String> {
        self.backups
            .iter()
            .find(|backup| backup.id == id)
            .ok_or_else(|| "record not found".to_owned())
    }

    /// The archive is the volume's files as a JSON object.
    pub fn archive(&self, backup_id: &str) -> Result<&String, String> {
        let name = self.backup(backup_id)?.file_name();
        let archive = self
            .volumes
            .get(BACKUP_VOLUME)
            .and_then(|volume| volume.files.get(&name));
        archive
            .ok_or_else(|| format!("tar: can't open '/backups/{name}': No such file or directory"))
    }
}

impl Backup {
    pub fn file_name(&self) -> String {
        format!("{}.tar.gz", self.id)
    }
}
