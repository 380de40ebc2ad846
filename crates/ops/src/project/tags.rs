//! Which image a tag points at on a host, and moving it to another.

use arcane_catalog::names::{familiar, split_tag};
use arcane_common::text::short_id;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Request, Writer};
use serde_json::json;

use crate::model::ImageRow;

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

    /// The ID of the image that has this tag.
    pub fn image_of(&self, reference: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|image| image.has_tag(reference))
            .map(|image| image.id.as_str())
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
            Err(error) if lacks_tag_route(&error) => self.by_build(cx).await,
            request => request,
        }
    }

    /// Does it, and checks that it is done.
    pub async fn run(&self, cx: &Writer) -> Result<()> {
        let request = self.request(cx).await?;
        match cx.write(&request).await {
            // The host may run an older Arcane than its manager.
            Err(error) if request.action().id() == "image.tag" && lacks_tag_route(&error) => {
                cx.write(&self.by_build(cx).await?).await?
            }
            tagged => tagged?,
        };
        if Tags::read(cx).await?.image_of(self.reference) == Some(self.image_id) {
            return Ok(());
        }
        Err(Error::new(
            Fault::Failed,
            format!(
                "{} does not point at image {} after tagging.",
                self.reference,
                short_id(self.image_id)
            ),
        ))
    }

    /// Building nothing on top of an image tags that same image.
    async fn by_build(&self, cx: &Reader) -> Result<Request> {
        let dockerfile = format!("FROM {}\n", self.image_id);
        let build = json!({"contextDir": self.folder, "dockerfileInline": dockerfile, "tags": [familiar(self.reference)], "load": true});
        cx.request("image.build", build).await
    }
}

/// The route may be missing, be described without our parameters, or be unknown to a host that lags.
fn lacks_tag_route(error: &Error) -> bool {
    matches!(
        error.fault(),
        Fault::Unsupported | Fault::NoRoute | Fault::BadCall
    ) || error.status() == Some(501)
}
