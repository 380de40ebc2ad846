//! Having a deploy use the very images that a checkpoint ran.

use arcane_common::Result;
use arcane_engine::{Reader, Writer};
use serde_json::json;

use crate::checkpoint::site::{Site, service_of};
use crate::checkpoint::turn::Turn;
use crate::model::ImageRow;
use crate::project::Retag;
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

/// Points each service's tag at its image. A tag that others rely on is only borrowed, and the intent says so.
pub async fn pin(
    cx: &Writer,
    turn: &mut Turn,
    site: &Site,
    services: &[Service],
    is_a_copy: bool,
) -> Result<()> {
    let (images, folder, mut pinned) = (
        ImageRow::all(cx).await?,
        &site.located()?.files.path,
        Vec::new(),
    );
    for service in services {
        let (reference, tagged) = (
            service.image.as_str(),
            images.iter().find(|image| image.has_tag(&service.image)),
        );
        let Some(image_id) =
            local_id(&images, service).filter(|id| tagged.is_none_or(|image| image.id != *id))
        else {
            continue;
        };
        if reference.contains("sha256:") || pinned.contains(&reference) {
            continue;
        }
        if let Some(image) = tagged.filter(|image| {
            is_a_copy
                || site
                    .others
                    .iter()
                    .any(|container| container.image_id == image.id)
        }) {
            turn.note(cx, |restoration| {
                drop(
                    restoration
                        .borrowed_tags
                        .insert(reference.to_owned(), image.id.clone()),
                )
            })
            .await?;
        }
        Retag {
            reference,
            image_id,
            folder,
        }
        .run(cx)
        .await?;
        pinned.push(reference);
    }
    Ok(())
}

/// Otherwise the next deploy of another project would put an older image on its data.
pub async fn give_back(cx: &Writer, turn: &Turn, site: &Site) -> Result<()> {
    for (reference, image_id) in turn
        .lock
        .index()
        .restoration()
        .iter()
        .flat_map(|restoration| &restoration.borrowed_tags)
    {
        Retag {
            reference,
            image_id,
            folder: &site.located()?.files.path,
        }
        .run(cx)
        .await?;
    }
    Ok(())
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
