//! Which image a tag points at on a host, and moving it to another.

use serde_json::{Value, json};

use crate::docker::{self, familiar};
use crate::json::Json;
use crate::output::short_id;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

/// The host's tags at one moment.
pub(super) struct Tags(Vec<Value>);

impl Tags {
    pub async fn read(step: &Step) -> Result<Self> {
        step.raw().all("image.list", json!({})).await.map(Self)
    }

    /// The ID of the image that has this tag.
    pub fn image_of(&self, reference: &str) -> Option<&str> {
        let reference = familiar(reference);
        let has_it = |image: &&Value| {
            image
                .texts("repoTags")
                .iter()
                .any(|tag| familiar(tag) == reference)
        };
        self.0.iter().find(has_it).map(|image| image.text("id"))
    }
}

/// Points a tag at an image, and checks that it does. Older servers have no tag route; there, building
/// nothing on top of the image in any `folder` tags that same image.
pub(super) async fn point(
    step: &Step,
    reference: &str,
    image_id: &str,
    folder: &str,
) -> Result<()> {
    let reference = &familiar(reference);
    let (repository, tag) = docker::split_tag(reference);
    match step
        .call(
            "image.tag",
            json!({"imageId": image_id, "repository": repository, "tag": tag}),
        )
        .await
    {
        Err(error) if lacks_tag_route(&error) => {
            let dockerfile = format!("FROM {image_id}\n");
            step.call("image.build", json!({"contextDir": folder, "dockerfileInline": dockerfile, "tags": [reference], "load": true})).await?
        }
        tagged => tagged?,
    };
    if step.is_rehearsal() || Tags::read(step).await?.image_of(reference) == Some(image_id) {
        return Ok(());
    }
    Err(Error::new(
        Fault::Failed,
        format!(
            "{reference} does not point at image {} after tagging.",
            short_id(image_id)
        ),
    ))
}

/// The route may be missing, be described without our parameters, or be unknown to a host that lags.
fn lacks_tag_route(error: &Error) -> bool {
    error.is_denial()
        || matches!(error.fault(), Fault::NoRoute | Fault::BadCall)
        || error.status() == Some(501)
}
