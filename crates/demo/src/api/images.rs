//! Images.

use serde_json::{Value, json};

use super::paging::{Page, Source};
use super::time::prune_cutoff;
use super::{Answer, Call, Fault, data, progress, updates};
use crate::compose::assignments;
use crate::host::{Host, Image, PROJECT_LABEL, daemon_error, full_tag};
use crate::json::{text, with};

pub fn list(host: &mut Host, call: &Call) -> Answer {
    let rows = host.images.iter().rev().map(|image| summary(host, image));
    Page::of(
        rows.filter(|row| updates::passes_filter(row, call)),
        Source::Docker,
        call,
    )
    .reply()
}

pub fn get(host: &mut Host, call: &Call) -> Answer {
    let image = host.image(call.path("imageId"))?;
    let release = &image.release;
    let details = json!({
        "created": image.created.to_string(), "architecture": "amd64", "os": "linux",
        "config": { "env": assignments(&release.environment()), "cmd": release.cmd },
        "descriptor": { "mediaType": "application/vnd.oci.image.index.v1+json", "digest": release.digest(), "size": release.size() },
    });
    data(with(identity(image), details))
}

pub fn pull(host: &mut Host, call: &Call) -> Answer {
    let reference = tagged(call.field("imageName"), call.field("tag"));
    progress(host, "image_pull", &reference.clone(), move |host, log| {
        let release = host.pull(&reference)?;
        log.extend([
            format!("Digest: {}", release.digest()),
            format!("Status: Downloaded image for {reference}"),
        ]);
        host.add_event("image.pull", &release.id(), &reference);
        Ok(())
    })
}

/// A Dockerfile of one `FROM` line yields that same image, so it only moves tags.
pub fn build(host: &mut Host, call: &Call) -> Answer {
    let (dockerfile, tags): (String, Vec<String>) =
        (call.field("dockerfileInline"), call.field("tags"));
    let (from, script) = dockerfile.split_once("\nCMD ").unwrap_or((&dockerfile, ""));
    let script = script.to_owned();
    let base = match from.split_whitespace().collect::<Vec<_>>()[..] {
        ["FROM", base] => base.to_owned(),
        _ => {
            return Err(Fault::problem(
                501,
                "a build of more than an inline FROM and CMD is not in the demo",
            ));
        }
    };
    progress(host, "image_build", &tags.join(", "), move |host, log| {
        let mut release = host.ensure_image(&base)?;
        if let Some(tag) = tags.first().filter(|_| !script.is_empty()) {
            release = host.publish(tag, &script);
            host.add_image(release.clone());
        }
        let id = release.id();
        log.push(format!("writing image {id}"));
        tags.iter().try_for_each(|tag| host.tag(&id, tag))
    })
}

pub fn tag(host: &mut Host, call: &Call) -> Answer {
    let tag = tagged(call.field("repository"), call.field("tag"));
    host.tag(call.path("name"), &tag)?;
    host.add_event("image.tag", call.path("name"), &tag);
    data(json!({ "message": "Image tagged successfully" }))
}

pub fn remove(host: &mut Host, call: &Call) -> Answer {
    let reference = call.path("imageId");
    let Image { id, tags, .. } = host.image(reference)?.clone();
    let tag = full_tag(reference);
    let blockers = host
        .container_ids(|user| user.image_id == id && (user.phase().is_up() || !call.flag("force")));
    if tags.len() > 1 && tags.contains(&tag) {
        host.images
            .iter_mut()
            .for_each(|image| image.tags.retain(|other| *other != tag));
    } else if let Some(user) = blockers.first() {
        let conflict = format!(
            "conflict: unable to delete {reference} - image is being used by container {}",
            &user[..12]
        );
        return Err(daemon_error(conflict).into());
    } else {
        host.images.retain(|image| image.id != id);
    }
    host.add_event("image.delete", &id, reference);
    data(json!({ "message": "Image removed successfully" }))
}

/// With no arguments it takes every unused image, tagged or not.
pub fn prune(host: &mut Host, call: &Call) -> Answer {
    let dangling = call.body["dangling"]
        .as_bool()
        .unwrap_or(call.flag("dangling"));
    let pruned = prune_by(
        host,
        &with(
            json!({ "mode": if dangling { "dangling" } else { "all" } }),
            call.body.clone(),
        ),
    )?;
    let ids: Vec<&String> = pruned.iter().map(|image| &image.id).collect();
    data(
        json!({ "imagesDeleted": ids, "spaceReclaimed": pruned.iter().map(|image| image.release.size()).sum::<u64>() }),
    )
}

/// `options` holds `mode` and `until`.
pub fn prune_by(host: &mut Host, options: &Value) -> Result<Vec<Image>, String> {
    let cutoff = prune_cutoff(options)?;
    match text(&options["mode"]).as_str() {
        "none" => Ok(Vec::new()),
        "dangling" => Ok(host.prune_images(|image| image.tags.is_empty())),
        "all" | "olderThan" => Ok(host.prune_images(|image| image.created <= cutoff)),
        other => Err(format!("unsupported image prune mode: {other}")),
    }
}

fn tagged(name: String, tag: String) -> String {
    if tag.is_empty() {
        name
    } else {
        format!("{name}:{tag}")
    }
}

fn identity(
    Image {
        id, release, tags, ..
    }: &Image,
) -> Value {
    let digests = [format!("{}@{}", release.repository(), release.digest())];
    json!({ "id": id, "repoTags": tags, "repoDigests": digests, "size": release.size() })
}

fn summary(host: &Host, image: &Image) -> Value {
    let tag = image.tags.first();
    let (repo, version) = tag
        .and_then(|tag| tag.rsplit_once(':'))
        .unwrap_or((image.release.repository(), "<none>"));
    let mut users: Vec<Value> = (host
        .containers
        .iter()
        .filter(|user| user.image_id == image.id))
    .map(|user| match user.label(PROJECT_LABEL) {
        "" => json!({ "type": "container", "name": user.name, "id": user.id }),
        project => json!({ "type": "project", "name": project }),
    })
    .collect();
    users.dedup();
    let row = json!({
        "repo": repo, "tag": version, "created": image.created.as_second(), "virtualSize": -1,
        "labels": image.release.labels(), "inUse": !users.is_empty(), "usedBy": (!users.is_empty()).then_some(&users),
        "updateInfo": tag.and_then(|tag| updates::info(host, tag)),
    });
    with(identity(image), row)
}
