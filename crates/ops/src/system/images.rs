//! `image.prune`. Where a checkpoint needs an image, the others are deleted one by one: Docker's own prune
//! cannot be told to spare any.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Draft, Output, Planner, Reader, Request, Workflow, Writer};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::model::ImageRow;
use crate::vault::Holdings;
use crate::volume::preview::Prunable;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Args {
    pub mode: String,
    pub until: String,
}

pub struct Prune {
    /// Arcane's own prune, if that is safe.
    request: Option<Request>,
    choice: Choice,
}

/// The images that a prune would take.
pub struct Choice {
    images: Vec<ImageRow>,
    holdings: Holdings,
    /// Those that stay only because of a checkpoint.
    spared: Vec<ImageRow>,
    /// A checkpoint needs some image of the host, whether or not a container has it too.
    pub needs_care: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    images_deleted: Vec<String>,
    /// At most, since images share layers.
    space_reclaimed: i64,
}

impl Workflow for Prune {
    type Args = Args;
    type Output = Draft;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let choice = Choice::of(cx, &args).await?;
        let request = match choice.spared.is_empty() {
            true => Some(cx.add(cx.own_request()).await?),
            false => choice.list_deletes(cx).await.map(|()| None)?,
        };
        Ok(Self { request, choice })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        self.choice.say(cx);
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Draft> {
        match &self.request {
            Some(request) => cx.write(request).await.map(Output::into_draft),
            None => self.choice.delete(cx).await.map(Output::into_draft),
        }
    }
}

impl Choice {
    pub async fn of(cx: &Reader, args: &Args) -> Result<Self> {
        let (mut images, holdings) = tokio::try_join!(ImageRow::all(cx), Holdings::read(cx))
            .map_err(|error| error.context("It cannot be told which images a checkpoint needs."))?;
        let needs_care = images
            .iter()
            .any(|image| holdings.images.contains(&image.id));
        let newest = if args.mode == "olderThan" {
            cutoff(&args.until)?
        } else {
            i64::MAX
        };
        let takes_tagged = ["all", "olderThan"].contains(&args.mode.as_str());
        images.retain(|image| {
            !image.in_use
                && image.created < newest
                && (takes_tagged || image.tags().next().is_none())
        });
        let (spared, images) = images
            .into_iter()
            .partition(|image| holdings.images.contains(&image.id));
        Ok(Self {
            images,
            holdings,
            spared,
            needs_care,
        })
    }

    pub fn prunable(&self) -> Prunable {
        Prunable {
            kind: "images",
            names: self
                .images
                .iter()
                .map(|image| image.names().join(" = "))
                .collect(),
            bytes: Some(self.images.iter().map(|image| image.size).sum()),
        }
    }

    /// What checkpoints keep from a prune, if there are any.
    pub fn held(&self) -> Option<String> {
        let images = match self.spared.len() {
            0 => String::new(),
            count => format!(
                " So do {count} unused images that they need (up to {}).",
                arcane_common::text::bytes(self.spared.iter().map(|image| image.size).sum())
            ),
        };
        self.holdings.sentence().map(|sentence| sentence + &images)
    }

    pub fn say(&self, cx: &Planner) {
        self.prunable().say(cx);
        self.held().into_iter().for_each(|held| cx.say(held));
    }

    pub async fn list_deletes(&self, cx: &Planner) -> Result<()> {
        for image in &self.images {
            cx.add(deletion(cx, image).await?).await?;
        }
        Ok(())
    }

    pub async fn delete(&self, cx: &Writer) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        for image in &self.images {
            match cx.write(&deletion(cx, image).await?).await {
                Ok(_) => {
                    pruned.images_deleted.extend(image.names());
                    pruned.space_reclaimed += image.size;
                }
                // Docker's own prune also passes over one that has gone, or that another image is built on.
                Err(error)
                    if error.fault() == Fault::NotFound
                        || error.quote().unscrubbed().contains("conflict") => {}
                Err(error) => {
                    return Err(error
                        .context("The prune is only partly done.")
                        .details(pruned));
                }
            }
        }
        Ok(pruned)
    }
}

/// Docker deletes an image of several tags by its ID only if it is forced to.
async fn deletion(cx: &Reader, image: &ImageRow) -> Result<Request> {
    cx.request(
        "image.delete",
        json!({"imageId": image.id, "force": image.tags().count() > 1}),
    )
    .await
}

/// The time before which an image is old enough, in seconds.
fn cutoff(until: &str) -> Result<i64> {
    let by_age = until
        .parse::<SignedDuration>()
        .map(|age| Timestamp::now().as_second().saturating_sub(age.as_secs()));
    let by_time = by_age
        .or_else(|_| until.parse::<Timestamp>().map(Timestamp::as_second))
        .ok()
        .or(until.parse().ok());
    by_time.ok_or_else(|| Error::bad_call("With olderThan, `until` must be an age such as 720h."))
}
