//! Volume backups.

use serde_json::{Value, json};

use super::paging::{Page, Source};
use super::{Answer, Call, Fault, Reply, data, done};
use crate::host::{BACKUP_VOLUME, Backup, Files, Host};
use crate::json::with;

pub fn list(host: &mut Host, call: &Call) -> Answer {
    let backups = host
        .backups
        .iter()
        .rev()
        .filter(|backup| backup.volume == call.path("volumeName"));
    Page::of(backups.map(summary), Source::Database, call).reply()
}

pub fn create(host: &mut Host, call: &Call) -> Answer {
    let backup = host.back_up(call.path("volumeName"));
    let activity = host.record(
        "volume.backup.create",
        &backup.volume,
        &backup.volume,
        "Volume backup created successfully",
    );
    data(with(summary(&backup), json!({ "activityId": activity })))
}

/// The first entry, which stands for the archive's root, is empty.
pub fn files(host: &mut Host, call: &Call) -> Answer {
    let names = unpack(host, call)?
        .into_keys()
        .filter(|name| !name.ends_with('/'));
    data([String::new()].into_iter().chain(names).collect())
}

pub fn download(host: &mut Host, call: &Call) -> Answer {
    Ok(Reply::Bytes(
        "application/x-gzip",
        host.archive(call.path("backupId"))?.clone().into(),
    ))
}

/// Up to 2.8.1 Arcane refuses a volume in use, and empties any other.
pub fn restore(host: &mut Host, call: &Call) -> Answer {
    let (name, files) = (call.path("volumeName"), unpack(host, call)?);
    let (is_broken, users) = (host.version.is_before([2, 8, 2]), host.volume_users(name));
    if is_broken && !users.is_empty() {
        return Err(Fault::problem(
            500,
            format!("volume is in use by {} container(s)", users.len()),
        ));
    }
    host.back_up(name);
    if is_broken {
        host.ensure_volume(name).files.clear();
        return Err(Fault::problem(
            500,
            "restore container exited with code 1 (volume may be partially wiped)",
        ));
    }
    host.ensure_volume(name).files = files;
    for id in
        host.container_ids(|container| users.contains(&container.id) && container.phase().is_up())
    {
        host.restart(&id)?;
    }
    done(
        host,
        "volume.backup.restore",
        name,
        name,
        "Restore initiated successfully",
    )
}

/// Works in every version, takes a safety backup, and leaves other files alone.
pub fn restore_files(host: &mut Host, call: &Call) -> Answer {
    let (name, paths): (_, Vec<String>) = (call.path("volumeName"), call.field("paths"));
    if paths.is_empty() {
        return Err(Fault::problem(400, "paths are required"));
    }
    let (archived, mut chosen) = (unpack(host, call)?, Files::new());
    for path in &paths {
        let path = path.trim_start_matches("./").trim_matches('/');
        let folder = format!("{path}/");
        let mut found = archived
            .iter()
            .filter(|(name, _)| *name == path || name.starts_with(&folder))
            .peekable();
        found
            .peek()
            .ok_or_else(|| format!("tar: ./{path}: not found in archive"))?;
        chosen.extend(found.map(|(name, text)| (name.clone(), text.clone())));
    }
    host.back_up(name);
    host.ensure_volume(name).files.extend(chosen);
    done(
        host,
        "volume.backup.restore_files",
        name,
        name,
        "Restore initiated successfully",
    )
}

pub fn delete(host: &mut Host, call: &Call) -> Answer {
    let backup = host.backup(call.path("backupId"))?.clone();
    host.backups.retain(|other| other.id != backup.id);
    host.ensure_volume(BACKUP_VOLUME)
        .files
        .remove(&backup.file_name());
    done(
        host,
        "volume.backup.delete",
        &backup.volume,
        &backup.volume,
        "Backup deleted successfully",
    )
}

fn unpack(host: &Host, call: &Call) -> Result<Files, String> {
    let backup = host.backup(call.path("backupId"))?;
    if call
        .path
        .get("volumeName")
        .is_some_and(|volume| *volume != backup.volume)
    {
        return Err("backup does not belong to volume".to_owned());
    }
    serde_json::from_str(host.archive(&backup.id)?).map_err(|_| "tar: invalid magic".to_owned())
}

fn summary(backup: &Backup) -> Value {
    json!({ "id": backup.id, "volumeName": backup.volume, "size": backup.size, "createdAt": backup.created.to_string() })
}
