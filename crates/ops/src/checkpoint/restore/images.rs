//! Having a deploy use the very images that a checkpoint ran.

use arcane_catalog::names::familiar;
use arcane_common::Result;
use arcane_engine::{Reader, Writer};
use indexmap::IndexMap;
use serde_json::json;

use crate::checkpoint::site::{Site, service_of};
use crate::checkpoint::turn::Turn;
use crate::deploy::Lineup;
use crate::model::{ImageRow, PullPolicy};
use crate::project::Edit;
use crate::vault::format::Service;

/// The ID of the service's image on this host. Two kinds of image store give one image different IDs.
pub fn local_id<'i>(images: &'i [ImageRow], service: &Service) -> Option<&'i str> {
    let by_digest = || {
        images.iter().find(|image| {
            image
                .repo_digests
                .iter()
                .any(|digest| service.digests.contains(digest))
        })
    };
    images
        .iter()
        .find(|image| image.id == service.image_id)
        .or_else(by_digest)
        .map(|image| image.id.as_str())
}

/// Pulls by their digests the images that the host lacks, as far as a registry still has them.
pub async fn fetch_missing(cx: &Writer, services: &[Service]) -> Result<()> {
    let mut images = ImageRow::all(cx).await?;
    for service in services {
        for digest in &service.digests {
            if local_id(&images, service).is_none() {
                cx.progress(&format!("Pulling {}", service.image));
                match async {
                    cx.write(
                        &cx.request("image.pull", json!({"imageName": digest}))
                            .await?,
                    )
                    .await
                }
                .await
                {
                    Err(error) if !super::is_final(&error) => return Err(error),
                    _ => images = ImageRow::all(cx).await?,
                }
            }
        }
    }
    Ok(())
}

/// Points each service's tag at its image. A tag that others rely on is only borrowed.
pub async fn pin(
    cx: &Writer,
    turn: &mut Turn,
    site: &Site,
    services: &[Service],
    is_a_copy: bool,
) -> Result<()> {
    let images = ImageRow::all(cx).await?;
    let tagged = services
        .iter()
        .rev()
        .filter(|service| !service.image.contains("sha256:"));
    let wanted = tagged.filter_map(|service| {
        Some((
            service.image.clone(),
            local_id(&images, service)?.to_owned(),
        ))
    });
    let is_relied_on =
        |id: &str| is_a_copy || site.others.iter().any(|container| container.image_id == id);
    turn.borrow_tags(
        cx,
        &site.located()?.files.path,
        &wanted.collect(),
        is_relied_on,
    )
    .await
}

/// Edits the files where a deploy would not give a service its image whatever the tags say: they name another
/// one, or have Arcane pull. It says whether it did.
pub async fn name_in_files(cx: &Writer, site: &Site, services: &[Service]) -> Result<bool> {
    let (id, strays) = (&site.located()?.id, strays(cx, site, services).await?);
    let lineup = Lineup::read(cx, id).await?;
    let configs = lineup.services();
    let wanted = |service: &Service| {
        let config = configs.get(service.name.as_str())?;
        let is_pulled =
            config.pull_policy() == PullPolicy::Always && strays.contains(&service.name);
        let image = match service
            .digests
            .first()
            .and_then(|digest| digest.split_once('@'))
        {
            Some((_, digest)) if is_pulled && !service.image.contains('@') => {
                format!("{}@{digest}", service.image)
            }
            _ => service.image.clone(),
        };
        (familiar(config.image.as_ref()?) != familiar(&image))
            .then(|| (service.name.clone(), image))
    };
    let wanted: IndexMap<String, String> = services.iter().filter_map(wanted).collect();
    if !wanted.is_empty() {
        Edit::of_images(&cx.planner(), id, &wanted)
            .await?
            .write(cx)
            .await?;
    }
    Ok(!wanted.is_empty())
}

/// The services that have a container on another image than the saved one.
pub async fn strays(cx: &Reader, site: &Site, services: &[Service]) -> Result<Vec<String>> {
    let images = ImageRow::all(cx).await?;
    let is_stray = |service: &&Service| {
        site.own.iter().any(|container| {
            service_of(container) == service.name
                && Some(container.image_id.as_str()) != local_id(&images, service)
        })
    };
    let mut names: Vec<String> = services
        .iter()
        .filter(is_stray)
        .map(|service| service.name.clone())
        .collect();
    names.dedup();
    Ok(names)
}
