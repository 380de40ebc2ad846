//! Having a deploy use the very images that a checkpoint ran.

use arcane_common::Result;
use arcane_engine::Writer;
use serde_json::json;

use crate::checkpoint::site::Site;
use crate::model::ImageRow;
use crate::project::Retag;
use crate::vault::format::Service;

/// The tags that were moved although other containers run what they pointed at, each with that image.
pub struct Borrowed(Vec<(String, String)>);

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

/// Points each service's tag at its image. It also names the services whose image is gone.
pub async fn pin(
    cx: &Writer,
    site: &Site,
    services: &[Service],
) -> Result<(Borrowed, Vec<String>)> {
    let (images, folder) = (ImageRow::all(cx).await?, &site.located()?.files.path);
    let (mut pinned, mut borrowed, mut gone) = (Vec::new(), Vec::new(), Vec::new());
    for service in services {
        let Some(image_id) = local_id(&images, service) else {
            gone.push(service.name.clone());
            continue;
        };
        let (reference, tagged) = (
            service.image.as_str(),
            images.iter().find(|image| image.has_tag(&service.image)),
        );
        if reference.contains("sha256:")
            || pinned.contains(&reference)
            || tagged.is_some_and(|image| image.id == image_id)
        {
            continue;
        }
        Retag {
            reference,
            image_id,
            folder,
        }
        .run(cx)
        .await?;
        pinned.push(reference);
        let is_used = |image: &&ImageRow| {
            site.others
                .iter()
                .any(|container| container.image_id == image.id)
        };
        borrowed.extend(
            tagged
                .filter(is_used)
                .map(|image| (reference.to_owned(), image.id.clone())),
        );
    }
    Ok((Borrowed(borrowed), gone))
}

impl Borrowed {
    /// Otherwise the next deploy of another project would put an older image on its data.
    pub async fn give_back(self, cx: &Writer, site: &Site) -> Result<()> {
        for (reference, image_id) in &self.0 {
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
}
