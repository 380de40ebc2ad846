//! `volume_backup.restore` and `restore_files`.
//!
//! Up to 2.8.1 Arcane's first empties the volume, and its second writes under running containers. There
//! a helper does both. Later versions stop the containers and take a safety backup themselves.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Draft, Output, Planner, Request, Workflow, Writer};
use serde::Deserialize;
use serde_json::json;

use super::tell_undo;
use crate::checkpoint::recovery;
use crate::checkpoint::restore::{self, Contents, FromBackup};
use crate::checkpoint::site::Site;
use crate::files::file_path;
use crate::guards::versions::has_broken_restore;
use crate::model::{Backup, Volume};
use crate::power;
use crate::vault::Vault;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    volume_name: String,
    backup_id: String,
    paths: Option<Vec<String>>,
    #[serde(default)]
    skip_data: Vec<String>,
}

pub enum RestoreBackup {
    ByArcane(Request),
    ByHelper {
        contents: FromBackup,
        vault: Vault,
        skipped: Vec<String>,
    },
}

impl Workflow for RestoreBackup {
    type Args = Args;
    type Output = Draft;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let by_arcane = async || cx.add(cx.own_request()).await.map(Self::ByArcane);
        if !has_broken_restore(cx).await? {
            return by_arcane().await;
        }
        let Args {
            volume_name,
            backup_id,
            paths,
            skip_data,
        } = args;
        let backups = cx
            .list(Backup::LIST, json!({"volumeName": volume_name}))
            .await?;
        let backup = backups
            .iter()
            .find(|backup| backup.id == backup_id)
            .ok_or_else(|| {
                Error::new(
                    Fault::NotFound,
                    format!("Volume {volume_name} has no backup {backup_id}."),
                )
                .hint("See `volume_backup.list`.")
            })?;
        // A host that does not tell its version shows by this that it is a late one.
        if paths.is_some() && backup.has_status() {
            return by_arcane().await;
        }
        let paths: Vec<String> = match paths {
            Some(paths) if paths.is_empty() => {
                return Err(Error::bad_call("`paths` is empty.")
                    .hint("`volume_backup.restore` restores all."));
            }
            paths => paths
                .iter()
                .flatten()
                .map(|path| file_path(path))
                .collect::<Result<_>>()?,
        };
        let vault = match Volume::get(cx, &volume_name).await {
            Err(error) if error.fault() == Fault::NotFound => {
                Vault::of(format!("volume:{volume_name}"))
            }
            volume => Site::vault_of(&volume?),
        };
        let is_partial = !paths.is_empty();
        let contents = FromBackup::new(&vault, volume_name, backup_id, paths);
        let site = contents.site(cx).await?;
        power::refuse_unstoppable(&site.running().collect::<Vec<_>>())?;
        match recovery::reserve(cx).await {
            Err(error)
                if error.is_unavailable() && is_partial && site.running().next().is_none() =>
            {
                return by_arcane().await;
            }
            Err(error) => {
                return Err(error.context(
                    "Up to Arcane 2.8.1 a restore is safe only through a helper container.",
                ));
            }
            Ok(()) => {}
        }
        cx.add_note("Check the backup, stop the containers that use the volume, save its data, restore, and start them again");
        Ok(Self::ByHelper {
            contents,
            vault,
            skipped: skip_data,
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        if matches!(self, Self::ByArcane(request) if request.args().contains_key("paths")) {
            cx.say("A folder that is named can lose the files that the backup lacks.");
        }
        cx.say(match self {
            Self::ByArcane(_) => "Arcane backs up what the volume holds now, and stops its containers meanwhile.",
            Self::ByHelper { skipped, .. } if !skipped.is_empty() => "Its containers stop meanwhile. What it holds now is not saved, and cannot be brought back.",
            Self::ByHelper { .. } => "Its containers stop meanwhile, and what it holds now is saved in a checkpoint first.",
        });
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Draft> {
        let (contents, vault, skipped) = match self {
            Self::ByArcane(request) => return cx.write(&request).await.map(Output::into_draft),
            Self::ByHelper {
                contents,
                vault,
                skipped,
            } => (contents, vault, skipped),
        };
        let mut turn = recovery::begin(cx, &vault, None).await?;
        let result = Box::pin(async {
            let site = contents.site(cx).await?;
            restore::run(cx, &mut turn, contents, site, &skipped).await
        })
        .await;
        let restored = recovery::end(cx, turn, result).await?;
        restored
            .replaced
            .iter()
            .for_each(|id| tell_undo(cx, id, None));
        Ok(restored.into_draft())
    }
}
