//! Which image runs under each of a project's tags, which is what an upgrade can go back to.

use arcane_catalog::names::familiar;
use arcane_common::{Error, Result};
use arcane_engine::Reader;
use serde_json::json;

use crate::model::{Container, Image, Service};

/// One image reference of the project, and the image that runs under it.
#[derive(Debug)]
pub struct Pinned {
    pub reference: String,
    pub services: Vec<String>,
    pub image_id: String,
    /// The registry digest, by which the old image can be pulled again.
    pub digest: Option<String>,
    /// Whether the caller asked for one of its services.
    pub is_chosen: bool,
}

/// The image that runs under each of the project's tags, from its services and their containers.
pub async fn pin_images(
    cx: &Reader,
    chosen: &[&str],
    services: &[&Service],
    containers: &[Container],
) -> Result<Vec<Pinned>> {
    let mut images: Vec<Pinned> = Vec::new();
    for (service, container) in services.iter().zip(containers) {
        let Some(reference) = tag_in_use(service, container)? else {
            continue;
        };
        let (name, image_id) = (service.name.clone(), container.image_id.clone());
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
                let digest = cx
                    .get(Image::GET, json!({"imageId": image_id}))
                    .await?
                    .digest()
                    .map(str::to_owned);
                images.push(Pinned {
                    reference: reference.to_owned(),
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
fn tag_in_use<'s>(service: &'s Service, container: &Container) -> Result<Option<&'s str>> {
    let Service { name, config, .. } = service;
    let reference = config.image.as_deref().unwrap_or(&service.image);
    if (reference.contains("sha256:") && container.image == reference) || config.build.is_some() {
        return Ok(None);
    }
    if familiar(&container.image) != familiar(reference) {
        return Err(no_way_back(&format!(
            "the compose file gives {name} another image than the one it runs"
        )));
    }
    let policy = config.pull_policy.as_str();
    if !["", "missing", "if_not_present", "never"].contains(&policy) {
        return Err(no_way_back(&format!(
            "{name} has pull_policy: {policy}, so a rollback would pull the new image again"
        )));
    }
    Ok(Some(reference))
}

fn no_way_back(reason: &str) -> Error {
    Error::refused(format!("Refused, for lack of a way back: {reason}."))
        .hint("Change that first, or use `project.redeploy {projectId}`, which verifies but does not roll back.")
}
