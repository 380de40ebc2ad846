//! Which image a tag points at on a host, and moving it to another.

use std::collections::BTreeMap;

use arcane_catalog::names::{familiar, split_tag};
use arcane_common::text::short_id;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Request, Writer};
use serde_json::json;

use crate::model::ImageRow;

/// Tags, each with the ID of an image.
pub type TagMap = BTreeMap<String, String>;

/// The host's tags at one moment.
pub struct Tags(Vec<ImageRow>);

/// Pointing a tag at an image.
pub struct Retag<'r> {
    pub reference: &'r str,
    pub image_id: &'r str,
    /// Any folder that Arcane can build in.
    pub folder: &'r str,
}

impl Tags {
    pub async fn read(cx: &Reader) -> Result<Self> {
        ImageRow::all(cx).await.map(Self)
    }

    /// The image that has this tag or, if the reference ends in one, this digest.
    pub fn image_of(&self, reference: &str) -> Option<&ImageRow> {
        self.0.iter().find(|image| match reference.split_once('@') {
            Some((_, digest)) => image.digests().any(|own| own == digest),
            None => image.id == reference || image.has_tag(reference),
        })
    }

    pub fn by_id(&self, id: &str) -> Option<&ImageRow> {
        self.0.iter().find(|image| image.id == id)
    }

    fn is_at(&self, reference: &str, image_id: &str) -> bool {
        self.image_of(reference)
            .is_some_and(|image| image.id == image_id)
    }
}

impl Retag<'_> {
    /// The request that does it. Only a version that lacks the tag route gets the detour: an operator who
    /// has forbidden tagging has not allowed it by another name.
    pub async fn request(&self, cx: &Reader) -> Result<Request> {
        let reference = familiar(self.reference);
        let (repository, tag) = split_tag(&reference);
        match cx
            .request(
                "image.tag",
                json!({"imageId": self.image_id, "repository": repository, "tag": tag}),
            )
            .await
        {
            // The route may also be described without our parameters.
            Err(error) if error.lacks_the_route() || error.fault() == Fault::BadCall => {
                self.by_build(cx).await
            }
            request => request,
        }
    }

    pub async fn send(&self, cx: &Writer) -> Result<()> {
        let request = self.request(cx).await?;
        match cx.write(&request).await {
            // The host may run an older Arcane than its manager.
            Err(error) if request.action().id() == "image.tag" && error.lacks_the_route() => {
                cx.write(&self.by_build(cx).await?).await
            }
            tagged => tagged,
        }
        .map(drop)
    }

    /// Building nothing on top of an image tags that same image.
    async fn by_build(&self, cx: &Reader) -> Result<Request> {
        let dockerfile = format!("FROM {}\n", self.image_id);
        let build = json!({"contextDir": self.folder, "dockerfileInline": dockerfile, "tags": [familiar(self.reference)], "load": true});
        cx.request("image.build", build).await
    }
}

/// Points each tag at its image unless it is there already, and checks the result. `folder` is for [`Retag`].
pub async fn point_tags(cx: &Writer, folder: &str, wanted: &TagMap) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    let tags = Tags::read(cx).await?;
    let moved: Vec<_> = wanted
        .iter()
        .filter(|(reference, id)| !reference.contains('@') && !tags.is_at(reference, id))
        .collect();
    if moved.is_empty() {
        return Ok(());
    }
    for (reference, image_id) in &moved {
        Retag {
            reference,
            image_id,
            folder,
        }
        .send(cx)
        .await?;
    }
    let tags = Tags::read(cx).await?;
    match moved
        .into_iter()
        .find(|(reference, id)| !tags.is_at(reference, id))
    {
        Some((reference, id)) => Err(Error::new(
            Fault::Failed,
            format!(
                "{reference} does not point at image {} after tagging.",
                short_id(id)
            ),
        )),
        None => Ok(()),
    }
}
