//! `checkpoint.create`: all of a project, kept until it is deleted.

use arcane_catalog::Effect;
use arcane_common::Result;
use arcane_common::text::size;
use arcane_engine::{Planner, Workflow, Writer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::checkpoint::coverage::Coverage;
use crate::checkpoint::recovery;
use crate::checkpoint::save::Saving;
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::vault::format::{CheckpointId, Purpose, Stage, names_of};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    note: Option<String>,
    #[serde(default)]
    skip_data: Vec<String>,
}

pub struct Create {
    args: Args,
    site: Site,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Created {
    id: CheckpointId,
    size: String,
    bytes: u64,
    saved: Vec<String>,
    not_saved: Vec<String>,
}

impl Workflow for Create {
    type Args = Args;
    type Output = Created;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        recovery::reserve(cx).await?;
        let site = Site::of_project(cx, &args.project_id).await?;
        let coverage = Coverage::of_all(cx, &site, &args.skip_data).await?;
        let writers =
            site.writers_of(&coverage.data().map(|part| &part.source).collect::<Vec<_>>());
        cx.raise_to(Effect::Write);
        cx.add_note("Stop the containers that write data, copy it, and start them again");
        cx.show(json!({
            "stopped": writers.iter().map(|container| container.name()).collect::<Vec<_>>(),
            "saved": coverage.data().map(|part| part.source.to_string()).collect::<Vec<_>>(),
            "notSaved": coverage.gaps(),
        }));
        Ok(Self { args, site })
    }

    async fn apply(self, cx: &Writer) -> Result<Created> {
        let mut turn = recovery::begin(cx, &self.site.vault, self.site.folder()).await?;
        let result = Box::pin(self.args.in_turn(cx, &mut turn)).await;
        recovery::end(cx, turn, result).await
    }
}

impl Args {
    async fn in_turn(self, cx: &Writer, turn: &mut Turn) -> Result<Created> {
        let site = Site::of_project(cx, &self.project_id).await?;
        let coverage = Coverage::of_all(cx, &site, &self.skip_data).await?;
        let saving = Saving {
            purpose: Purpose::Kept,
            note: self.note,
            keeps_images: true,
            ..Saving::before_change(coverage)
        };
        let saved = saving.run(cx, turn, &site).await?;
        let (id, bytes) = (site.vault.id(saved.entry.number), saved.entry.bytes);
        turn.advance(cx, Some(saved.entry), Stage::Saving).await?;
        turn.restart(cx)
            .await
            .map_err(|error| error.context(format!("Checkpoint {id} is made.")))?;
        Ok(Created {
            id,
            size: size(bytes),
            bytes,
            saved: names_of(&saved.manifest.parts),
            not_saved: saved.gaps,
        })
    }
}
