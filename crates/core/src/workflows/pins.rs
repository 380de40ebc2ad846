//! Which image runs under each of a project's tags, which is what an upgrade can go back to.

use serde_json::{Value, json};

use crate::docker::familiar;
use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Result};

/// One image reference of the project, and the image that runs under it.
#[derive(Debug)]
pub(super) struct Pinned {
    pub reference: String,
    pub services: Vec<String>,
    pub image_id: String,
    /// The registry digest, by which the old image can be pulled again.
    pub digest: Option<String>,
    /// Whether the caller asked for one of its services.
    pub is_chosen: bool,
}

/// The image that runs under each of the project's tags, from its services and their containers.
pub(super) async fn pin_images(
    step: &Step,
    chosen: &[&str],
    services: Vec<(&Value, &Value)>,
) -> Result<Vec<Pinned>> {
    let mut images: Vec<Pinned> = Vec::new();
    for (service, container) in services {
        let Some(reference) = tag_in_use(service, container)? else {
            continue;
        };
        let (name, image_id) = (service.text("name").to_owned(), container.text("imageId"));
        let is_chosen = chosen.contains(&name.as_str());
        match images
            .iter_mut()
            .find(|pinned| pinned.reference == reference)
        {
            Some(pinned) if pinned.image_id != image_id => {
                return Err(no_way_back(&format!(
                    "{name} and {} run different images under one tag",
                    pinned.services[0]
                )));
            }
            // Another replica of the same service.
            Some(pinned) if pinned.services.contains(&name) => {}
            Some(pinned) => {
                pinned.is_chosen |= is_chosen;
                pinned.services.push(name);
            }
            None => {
                let image = step.call("image.get", json!({"imageId": image_id})).await?;
                let digest = image
                    .text("repoDigests.0")
                    .split_once('@')
                    .map(|(_, digest)| digest.to_owned());
                let (reference, image_id) = (reference.to_owned(), image_id.to_owned());
                images.push(Pinned {
                    reference,
                    services: vec![name],
                    image_id,
                    digest,
                    is_chosen,
                });
            }
        }
    }
    Ok(images)
}

/// The tag that a service follows. One that is pinned to a digest or built on the host has none.
fn tag_in_use<'v>(service: &'v Value, container: &Value) -> Result<Option<&'v str>> {
    let (name, config) = (service.text("name"), &service["serviceConfig"]);
    let reference = config["image"].as_str().unwrap_or(service.text("image"));
    if reference.contains("sha256:") && container["image"] == reference
        || !config["build"].is_null()
    {
        return Ok(None);
    }
    if familiar(container.text("image")) != familiar(reference) {
        return Err(no_way_back(&format!(
            "the compose file gives {name} another image than the one it runs"
        )));
    }
    let policy = config.text("pull_policy");
    if !["", "missing", "if_not_present", "never"].contains(&policy) {
        return Err(no_way_back(&format!(
            "{name} has pull_policy: {policy}, so a rollback would pull the new image again"
        )));
    }
    Ok(Some(reference))
}

fn no_way_back(reason: &str) -> Error {
    Error::refused(format!("Refused, for lack of a way back: {reason}.")).hint(
        "Change that first, or use `project.redeploy {projectId}`, which verifies but does not roll back.",
    )
}
