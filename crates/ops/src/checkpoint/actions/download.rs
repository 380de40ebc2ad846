//! `checkpoint.download`.

use arcane_common::Result;
use arcane_engine::{Planner, Workflow, Writer};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::archive::{BLOCK, ENTRY, SUMS, header, sum_line};
use super::{Found, inbox};
use crate::checkpoint::recovery;
use crate::checkpoint::save::archive_name;
use crate::checkpoint::turn::Turn;
use crate::files::{Destination, Partial, Saved, next_chunk};
use crate::vault::MANIFEST;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    checkpoint_id: String,
    save_as: String,
    #[serde(default)]
    overwrite: bool,
}

pub struct Download {
    found: Found,
    destination: Destination,
}

impl Workflow for Download {
    type Args = Args;
    type Output = Saved;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        recovery::reserve(cx).await?;
        let destination = Destination::of(cx, &args.save_as, args.overwrite)?;
        let found = Found::by_id(cx, &args.checkpoint_id).await?;
        cx.add_note(format!("Save checkpoint {} as {}", found.id, args.save_as));
        Ok(Self { found, destination })
    }

    /// It settles nothing, so that a checkpoint can be had even from a project that is stuck.
    async fn apply(self, cx: &Writer) -> Result<Saved> {
        let mut turn = Turn::take(cx, &self.found.vault, None).await?;
        let result = self.save(cx, &mut turn).await;
        turn.release(cx).await;
        result
    }
}

impl Download {
    async fn save(self, cx: &Writer, turn: &mut Turn) -> Result<Saved> {
        let Found { id, entry, .. } = self.found;
        let manifest = turn.lock.manifest(id.number).await?;
        let (mut file, mut sums) = (self.destination.begin()?, String::new());
        for (name, value) in [(MANIFEST, json!(manifest)), (ENTRY, json!(entry))] {
            sums += &add_text(cx, &mut file, name, &value.to_string()).await?;
        }
        for (position, seal) in manifest
            .parts
            .iter()
            .enumerate()
            .filter_map(|(position, part)| Some((position, part.archive?)))
        {
            let (name, mut archive) = (
                archive_name(position),
                inbox::open(cx, turn, id.number, position, seal).await?,
            );
            let mut sum = Sha256::new();
            file.write(cx, header(&name, seal.bytes).as_bytes()).await?;
            while let Some(chunk) = next_chunk(cx, &mut archive).await? {
                sum.update(&chunk);

                file.write(cx, &chunk).await?;
            }
            sums += &sum_line(&name, sum);
        }
        add_text(cx, &mut file, SUMS, &sums).await?;
        file.write(cx, &[0; 2 * BLOCK]).await?;
        file.commit().await
    }
}

/// Gives its line of the checksums.
async fn add_text(cx: &Writer, file: &mut Partial, name: &str, text: &str) -> Result<String> {
    let mut bytes = [header(name, text.len() as u64).as_bytes(), text.as_bytes()].concat();
    bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
    file.write(cx, &bytes)
        .await
        .map(|()| sum_line(name, Sha256::new_with_prefix(text)))
}
