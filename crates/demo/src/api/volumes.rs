//! Volumes.

use serde_json::{Value, json};

use super::paging::{Page, Source, usage_counts};
use super::{Answer, Call, INTERNAL_LABEL, data, done};
use crate::host::{BACKUP_VOLUME, Host, Volume, daemon_error};
use crate::json::with;

pub fn list(host: &mut Host, call: &Call) -> Answer {
    let shown = host.volumes.iter().filter(|(name, volume)| {
        (*name != BACKUP_VOLUME && !volume.labels.contains_key(INTERNAL_LABEL))
            || call.flag("includeInternal")
    });
    let rows: Vec<Value> = shown
        .map(|(name, volume)| summary(host, name, volume))
        .collect();
    let counts = usage_counts(&rows);
    Page::of(rows, Source::Docker, call).reply_with(counts)
}

pub fn get(host: &mut Host, call: &Call) -> Answer {
    let name = call.path("volumeName");
    let volume = host.volume(name)?;
    let usage = json!({ "RefCount": host.volume_users(name).len(), "Size": volume.size() });
    data(with(
        summary(host, name, volume),
        json!({ "size": volume.size(), "usageData": usage }),
    ))
}

pub fn usage(host: &mut Host, call: &Call) -> Answer {
    host.volume(call.path("volumeName"))?;
    let users = host.volume_users(call.path("volumeName"));
    data(json!({ "inUse": !users.is_empty(), "containers": users }))
}

pub fn sizes(host: &mut Host, _: &Call) -> Answer {
    let row = |(name, volume): (&String, &Volume)| json!({ "name": name, "size": volume.size(), "refCount": host.volume_users(name).len() });
    data(host.volumes.iter().map(row).collect())
}

/// A name that is in use is no error.
pub fn create(host: &mut Host, call: &Call) -> Answer {
    let name = Some(call.field::<String>("name")).filter(|name| !name.is_empty());
    let name = name.unwrap_or_else(|| host.create_anonymous_volume());
    if host.volume(&name).is_err() {
        let volume = host.ensure_volume(&name);
        (volume.labels, volume.options) = (call.field("labels"), call.field("driverOpts"));
    }
    let activity = host.record("volume.create", &name, &name, "Volume created successfully");
    data(with(
        summary(host, &name, host.volume(&name)?),
        json!({ "activityId": activity }),
    ))
}

pub fn remove(host: &mut Host, call: &Call) -> Answer {
    let name = call.path("volumeName");
    host.volume(name)?;
    if host.prune_volumes(|other, _| other == name).is_empty() {
        return Err(daemon_error(format!(
            "remove {name}: volume is in use - [{}]",
            host.volume_users(name).join(", ")
        ))
        .into());
    }
    done(
        host,
        "volume.delete",
        name,
        name,
        "Volume removed successfully",
    )
}

/// As on a daemon before Docker 23, it takes named volumes too, and so every backup.
pub fn prune(host: &mut Host, _: &Call) -> Answer {
    let pruned = host.prune_volumes(|_, _| true);
    data(json!({
        "volumesDeleted": pruned.keys().collect::<Vec<_>>(), "spaceReclaimed": pruned.values().map(Volume::size).sum::<usize>(),
        "activityId": host.record("volume.delete", "bulk_prune", "bulk_prune", "Volumes pruned successfully"),
    }))
}

pub fn mountpoint(name: &str) -> String {
    format!("/var/lib/docker/volumes/{name}/_data")
}

/// A list gives no sizes.
fn summary(host: &Host, name: &str, volume: &Volume) -> Value {
    let users = host.volume_users(name);
    json!({
        "id": name, "name": name, "driver": "local", "mountpoint": mountpoint(name), "scope": "local",
        "options": volume.options, "labels": volume.labels, "createdAt": format!("{:.0}", volume.created),
        "inUse": !users.is_empty(), "size": 0, "containers": users,
    })
}
