//! Image update checks and the updater.

use serde_json::{Value, json};

use super::{Answer, Call, data};
use crate::host::{DeployOptions, Host, Release, full_tag};
use crate::json::with;

pub fn stored(host: &mut Host, call: &Call) -> Answer {
    data(
        call.query("imageRefs")
            .split(',')
            .filter_map(|tag| Some((tag, info(host, tag)?)))
            .collect(),
    )
}

pub fn summary(host: &mut Host, _: &Call) -> Answer {
    let outdated = host
        .update_checks
        .keys()
        .filter(|tag| host.has_update(tag))
        .count();
    data(
        json!({ "totalImages": host.images.len(), "imagesWithUpdates": outdated, "digestUpdates": outdated, "errorsCount": 0 }),
    )
}

pub fn check_one(host: &mut Host, call: &Call) -> Answer {
    let tag = match call.path("imageId") {
        "" => call.query("imageRef").to_owned(),
        id => host
            .image(id)?
            .tags
            .first()
            .cloned()
            .ok_or_else(|| format!("image {id} has no tag"))?,
    };
    data(check(host, &tag))
}

pub fn check_batch(host: &mut Host, call: &Call) -> Answer {
    data(
        call.field::<Vec<String>>("imageRefs")
            .iter()
            .map(|tag| (tag, check(host, tag)))
            .collect(),
    )
}

pub fn check_all(host: &mut Host, _: &Call) -> Answer {
    let tags: Vec<String> = host
        .images
        .iter()
        .flat_map(|image| image.tags.clone())
        .collect();
    data(tags.iter().map(|tag| (tag, check(host, tag))).collect())
}

/// Applies the stored updates of projects, deletes the old images, and does not look at what runs afterwards.
pub fn run(host: &mut Host, call: &Call) -> Answer {
    // Before 2.1 Arcane updates everything, whatever was named.
    let named: Vec<String> = if host.version.is_before([2, 1, 0]) {
        Vec::new()
    } else {
        call.field("resourceIds")
    };
    let dry_run: bool = call.field("dryRun");
    let mut pending = Vec::new();
    for project in &host.projects {
        for container in host.containers_of(project) {
            let names = [&project.id, &project.name, &container.id, &container.name];
            if host.has_stored_update(&container.service.image)
                && (named.is_empty() || named.iter().any(|name| names.contains(&name)))
            {
                pending.push((project.clone(), container.clone()));
            }
        }
    }
    let mut items = Vec::new();
    for (project, container) in &pending {
        if !dry_run {
            host.pull(&container.service.image)?;
            host.up(project, &DeployOptions::default(), &mut Vec::new())?;
            host.prune_images(|image| image.id == container.image_id);
        }
        items.push(json!({
            "resourceId": container.id, "resourceName": container.name, "resourceType": "container",
            "status": if dry_run { "skipped" } else { "updated" }, "updateAvailable": true, "updateApplied": !dry_run,
        }));
    }
    let updated = if dry_run { 0 } else { items.len() };
    data(json!({
        "success": true, "checked": items.len(), "updated": updated, "skipped": items.len() - updated, "failed": 0,
        "duration": "0s", "items": items, "activityId": host.record("system.auto_update", "updater", "updater", "Auto-update completed"),
    }))
}

/// What is known of a tag, if it was ever checked. A failed check reads as "no update", with an error.
pub fn info(host: &Host, tag: &str) -> Option<Value> {
    let checked = host.update_checks.get(&full_tag(tag))?;
    let latest = host.published(tag).map(Release::digest);
    let info = json!({ "hasUpdate": host.has_update(tag), "updateType": "digest", "currentVersion": "", "checkTime": checked.to_string() });
    let current = host.image(tag).ok().map(|image| image.release.digest());
    Some(with(
        info,
        json!({ "currentDigest": current, "latestDigest": latest.as_ref().ok(), "error": latest.as_ref().err() }),
    ))
}

/// Whether a container's or an image's row passes the `updates` filter of its list.
pub fn passes_filter(row: &Value, call: &Call) -> bool {
    let info = &row["updateInfo"];
    match call.query("updates") {
        "has_update" | "true" => info["hasUpdate"] == true,
        "up_to_date" => info["hasUpdate"] == false && info["error"].is_null(),
        "error" => !info["error"].is_null(),
        "unknown" => info.is_null(),
        _ => true,
    }
}

fn check(host: &mut Host, tag: &str) -> Value {
    host.update_checks.insert(full_tag(tag), host.now());
    info(host, tag).unwrap_or_default()
}
