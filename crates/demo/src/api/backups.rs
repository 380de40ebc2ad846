//! Volume backups.

use serde_json::{Value, json};

use super::paging::{Page, Source};
use super::{Answer, Call, Fault, Job, Reply, data, done};
use crate::host::{BACKUP_VOLUME, Backup, Files, Host};
use crate::json::with;

pub fn list(host: &mut Host, call: &Call) -> Answer {
    let backups = host
        .backups
        .iter()
        .rev()
        .filter(|backup| backup.volume == call.path("volumeName"));
    Page::of(
        backups.map(|backup| summary(host, backup)),
        Source::Database,
        call,
    )
    .reply()
}

pub fn create(host: &mut Host, call: &Call) -> Answer {
    if !host.version.is_before([3, 0, 0]) {
        return begin(host, call.path("volumeName"));
    }
    let backup = host.back_up(call.path("volumeName"));
    let activity = host.record(
        "volume.backup.create",
        &backup.volume,
        &backup.volume,
        "Volume backup created successfully",
    );
    data(with(
        summary(host, &backup),
        json!({ "activityId": activity }),
    ))
}

/// 3.x answers before the backup is made.
fn begin(host: &mut Host, volume: &str) -> Answer {
    let is_running = |backup: &Backup| backup.volume == volume && status(host, backup) == "running";
    if host.backups.iter().any(is_running) {
        return Err(Fault::problem(
            409,
            "a backup of this volume is already running",
        ));
    }
    let activity = host.begin_activity("resource_action", "volume", volume, "Creating backup");
    let backup = host.begin_backup(volume, Some(activity.id.clone()));
    let record = with(summary(host, &backup), json!({ "activityId": activity.id }));
    let job = Job {
        host_id: host.id.clone(),
        activity,
        run: Box::new(|host, _| {
            host.finish_backup(backup);
            Ok(())
        }),
    };
    Ok(Reply::Accepted(
        json!({ "success": true, "data": record }),
        job,
    ))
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
    restart_users(host, name)?;
    done(
        host,
        "volume.backup.restore",
        name,
        name,
        "Restore initiated successfully",
    )
}

/// Works in every version and takes a safety backup. In 3.x a named folder loses the files that the backup lacks.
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
    let version = host.version;
    let files = &mut host.ensure_volume(name).files;
    if !version.is_before([3, 0, 0]) {
        let folders = || {
            paths
                .iter()
                .map(|path| format!("{}/", path.trim_matches('/')))
        };
        files.retain(|file, _| !folders().any(|folder| file.starts_with(&folder)));
    }
    files.extend(chosen);
    if !version.is_before([2, 8, 2]) {
        restart_users(host, name)?;
    }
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

fn restart_users(host: &mut Host, volume: &str) -> Result<(), String> {
    let users = host.volume_users(volume);
    host.container_ids(|container| users.contains(&container.id) && container.phase().is_up())
        .iter()
        .try_for_each(|id| host.restart(id))
}

fn summary(host: &Host, backup: &Backup) -> Value {
    let record = json!({ "id": backup.id, "volumeName": backup.volume, "size": backup.size, "createdAt": backup.created.to_string() });
    let since_3_0 =
        json!({ "status": status(host, backup), "trigger": "manual", "destination": "local" });
    with(
        record,
        json!((!host.version.is_before([3, 0, 0])).then_some(since_3_0)),
    )
}

fn status(host: &Host, backup: &Backup) -> &'static str {
    let mut activities = host.activities.iter();
    let activity = activities.find(|activity| Some(&activity.id) == backup.activity_id.as_ref());
    match activity.map(|activity| activity.status()) {
        None | Some("success") => "succeeded",
        Some("running") => "running",
        Some(_) => "failed",
    }
}
