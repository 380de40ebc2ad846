//! `project.undo`: restores what the last change put at risk. An undo is a change too, so a second one redoes.

use arcane_catalog::Effect;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Workflow, Writer};
use serde::{Deserialize, Serialize};

use super::{Found, Restore, vault_of};
use crate::checkpoint::recovery;
use crate::checkpoint::restore::{Contents, FromCheckpoint, Restored};
use crate::vault::Vault;
use crate::vault::format::{Shape, Source, Stage};

const DESTROY: &str = "project.destroy";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    #[serde(default)]
    skip_data: Vec<String>,
}

pub enum Undo {
    Restore(Box<Restore>),
    /// The last thing that happened was cut short, and settling it is all that the caller can mean.
    Settle(Vault),
}

#[derive(Serialize)]
pub struct Undone {
    /// The action whose change is taken back.
    undone: Option<String>,
    #[serde(flatten)]
    restored: Restored,
}

impl Workflow for Undo {
    type Args = Args;
    type Output = Undone;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        recovery::reserve(cx).await?;
        let (vault, index) = vault_of(cx, &args.project_id).await?;
        if let Some(intent) = &index.intent
            && (matches!(intent.stage, Stage::Saving)
                || (matches!(intent.stage, Stage::Restoring(_)) && intent.action == "project.undo"))
        {
            cx.raise_to(Effect::Write);
            cx.add_note(format!("Settle `{}`, which has not ended", intent.action));
            return Ok(Self::Settle(vault));
        }
        let entry = index.last_change().cloned().ok_or_else(|| {
            Error::new(
                Fault::NotFound,
                format!("No change of {} has a checkpoint.", vault.subject),
            )
            .hint("Only changes made through this server get one. See `checkpoint.list`.")
        })?;
        let manifest = vault.manifest(cx, entry.number).await?;
        let found = Found {
            id: vault.id(entry.number),
            vault,
            entry,
        };
        let contents = FromCheckpoint::new(found.id.clone(), manifest, Shape::Same)
            .those(|part| part.is_at_risk);
        let site = contents.site(cx).await?;
        let had_folder = contents.parts().any(|part| part.source == Source::FOLDER);
        if found.entry.cause == DESTROY
            && had_folder
            && site
                .project
                .as_ref()
                .is_some_and(|project| !contents.manifest().is_of(&project.id))
        {
            return Err(Error::refused(format!("Refused: a new project has taken the name {} since the destroy.", site.vault.subject))
                .hint(format!("`checkpoint.restore {{checkpointId: {}}}` replaces it, or with `name` restores beside it.", found.id)));
        }
        let is_gone = site.project.is_none() && contents.manifest().project.is_some();
        let contents = contents
            .those(|part| part.is_at_risk || is_gone)
            .with_services(!found.entry.images.is_empty());
        Restore::of(cx, found, contents, site, args.skip_data)
            .await
            .map(|restore| Self::Restore(Box::new(restore)))
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        match self {
            Self::Restore(restore) => restore.preview(cx).await,
            Self::Settle(_) => Ok(()),
        }
    }

    async fn apply(self, cx: &Writer) -> Result<Undone> {
        let restore = match self {
            Self::Restore(restore) => restore,
            Self::Settle(vault) => {
                let turn = recovery::begin(cx, &vault, None).await?;
                let hint =
                    Some("Another change had not ended, and this call only saw it to its end.");
                return recovery::end(
                    cx,
                    turn,
                    Ok(Undone {
                        undone: None,
                        restored: Restored {
                            hint,
                            ..Restored::default()
                        },
                    }),
                )
                .await;
            }
        };
        let (mut turn, planned) = (restore.take_turn(cx).await?, restore.found.entry.clone());
        let result = match turn.lock.index().last_change().map(|entry| entry.number) {
            Some(last) if last == planned.number => Box::pin(restore.in_turn(cx, &mut turn)).await,
            // Settling a destroy that had not begun has taken it back already.
            last if last < Some(planned.number)
                && turn.lock.index().entry(planned.number).is_some() =>
            {
                Ok(Restored::default())
            }
            _ => Err(Error::refused(
                "Nothing was undone: another change has been made since this call was planned.",
            )
            .hint("See `checkpoint.list`.")),
        };
        recovery::end(
            cx,
            turn,
            result.map(|restored| Undone {
                undone: Some(planned.cause),
                restored,
            }),
        )
        .await
    }
}
