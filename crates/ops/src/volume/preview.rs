//! What a destructive call would do to a volume, and how a prune's preview is worded.

use arcane_common::Result;
use arcane_common::text::bytes;
use arcane_engine::{Planner, Reader};
use serde_json::json;

use crate::container::preview::warn_if_arcane;
use crate::guards::volumes::VolumeName;
use crate::model::{BACKUP_VOLUME, Backup, ContainerRow, Volume, VolumeSize};

/// The objects of one kind that a prune would take.
pub struct Prunable {
    pub kind: &'static str,
    pub names: Vec<String>,
    pub bytes: Option<i64>,
}

pub async fn users(cx: Planner, args: VolumeName) -> Result<()> {
    name_users(&cx, &args.volume_name).await
}

pub async fn delete(cx: Planner, args: VolumeName) -> Result<()> {
    let name = &args.volume_name;
    name_users(&cx, name).await?;
    if name != BACKUP_VOLUME {
        hold_only_for(&cx, &Volume::get(&cx, name).await?);
        let backups = cx.list(Backup::LIST, json!({"volumeName": name})).await?;
        let size = VolumeSize::by_name(&cx)
            .await
            .and_then(|sizes| sizes.get(name).copied());
        let size = size.map_or("data of unknown size".to_owned(), bytes);
        cx.say(format!(
            "It holds {size} and has {} backups.",
            backups.len()
        ));
    }
    Ok(())
}

impl Prunable {
    pub async fn volumes(cx: &Reader, kind: &'static str, names: Vec<String>) -> Self {
        let sizes = if names.is_empty() {
            None
        } else {
            VolumeSize::by_name(cx).await
        };
        let bytes = sizes.map(|sizes| names.iter().filter_map(|name| sizes.get(name)).sum());
        Self { kind, names, bytes }
    }

    /// The sentence that the names follow, if there are any.
    pub fn heading(&self) -> String {
        let size = self
            .bytes
            .map(|size| format!(" (up to {})", bytes(size)))
            .unwrap_or_default();
        match self.names.len() {
            0 => format!("Would delete no {}.", self.kind),
            count => format!("Would delete {count} {}{size}", self.kind),
        }
    }

    pub fn say(&self, cx: &Planner) {
        if self.names.is_empty() {
            cx.say(self.heading())
        } else {
            cx.say_names(&self.heading(), &self.names)
        }
    }
}

/// A volume has no ID, so its time of creation tells it from a newer one of the same name.
pub fn hold_only_for(cx: &Planner, volume: &Volume) {
    cx.holds_only_for(json!([volume.name, volume.created_at]));
}

async fn name_users(cx: &Planner, name: &str) -> Result<()> {
    if name == BACKUP_VOLUME {
        cx.say("This is Arcane's own volume, and it holds every volume backup on this host.");
    }
    let mut users = ContainerRow::all(cx).await?;
    users.retain(|container| {
        container
            .mounts
            .iter()
            .any(|mount| mount.volume.as_deref() == Some(name))
    });
    if users.is_empty() {
        cx.say(format!("No container uses volume {name}."));
    }
    cx.say_names(
        &format!("Volume {name} is used by"),
        &users.iter().map(ContainerRow::name).collect::<Vec<_>>(),
    );
    warn_if_arcane(cx, users.iter().any(ContainerRow::is_arcane));
    Ok(())
}
