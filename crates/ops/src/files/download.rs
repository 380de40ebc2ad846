//! Saves a reply as a local file.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Request, Workflow, Writer};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use tokio_util::bytes::Bytes;

use super::destination::{Destination, Saved};
use super::root::decoded_content;

/// The largest file whose base64 fits in one reply.
const MAX_ENCODED_BYTES: usize = 40 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    save_as: String,
    #[serde(default)]
    overwrite: bool,
}

pub struct Download {
    request: Request,
    destination: Destination,
}

impl Workflow for Download {
    type Args = Args;
    type Output = Saved;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let destination = Destination::of(cx, &args.save_as, args.overwrite)?;
        let request = cx.own_request();
        let request = if is_encoded(&request) {
            request.with("maxBytes", MAX_ENCODED_BYTES + 1)
        } else {
            request
        };
        Ok(Self {
            request: cx.add(request).await?,
            destination,
        })
    }

    async fn apply(self, cx: &Writer) -> Result<Saved> {
        let mut chunks = open(cx, &self.request).await?;
        let mut file = self.destination.begin()?;
        while let Some(chunk) = next_chunk(cx, &mut chunks).await? {
            file.write(cx, &chunk).await?;
        }
        file.commit().await
    }
}

pub async fn next_chunk(
    cx: &Reader,
    chunks: &mut arcane_engine::Download,
) -> Result<Option<Bytes>> {
    let broken = || {
        Error::new(
            Fault::Unreachable,
            "The download broke off or stalled, and nothing was saved.",
        )
        .hint("Try again.")
    };
    let chunk = tokio::time::timeout(cx.config().connection.timeout, chunks.try_next());
    cx.unless_interrupted(chunk)
        .await?
        .map_err(|_| broken())?
        .map_err(|_| broken())
}

/// The download route of the build folder is broken in 2.x, so there the file comes through its viewer.
fn is_encoded(request: &Request) -> bool {
    request.takes("maxBytes")
}

async fn open(cx: &Writer, request: &Request) -> Result<arcane_engine::Download> {
    if !is_encoded(request) {
        return cx.download(request).await;
    }
    match decoded_content(&cx.write(request).await?)? {
        Some(content) if content.len() <= MAX_ENCODED_BYTES => {
            Ok(stream::iter([Ok(content.into())]).boxed())
        }
        _ => Err(Error::new(
            Fault::Failed,
            format!(
                "On this version such a file must be under the limit of {} MiB.",
                MAX_ENCODED_BYTES >> 20
            ),
        )),
    }
}
