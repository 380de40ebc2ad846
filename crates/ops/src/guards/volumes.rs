//! The guards of volumes.

use arcane_common::json::{parse_boolean, plain};
use arcane_common::{Error, Fault, Result};
use arcane_engine::Planner;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Settings, Volume};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeName {
    #[serde(alias = "name")]
    pub volume_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScheduledPrune {
    job_id: String,
    /// Text or a boolean, by version.
    scheduled_prune_enabled: Value,
    prune_volume_mode: Option<String>,
}

/// Mounting a volume creates it, so work on a misspelt name would succeed on a new, empty one.
pub async fn exists(cx: Planner, args: VolumeName) -> Result<()> {
    Volume::get(&cx, &args.volume_name).await.map(drop)
}

pub async fn is_new(cx: Planner, args: VolumeName) -> Result<()> {
    match Volume::get(&cx, &args.volume_name).await {
        Ok(_) => Err(Error::refused(
            "A volume of that name exists, and Docker would keep it as it is.",
        )),
        Err(error) if error.fault() == Fault::NotFound || error.is_unavailable() => Ok(()),
        Err(error) => Err(error),
    }
}

/// The scheduled prune is Arcane's own, which can delete every backup.
pub async fn scheduled_prune_spares_them(cx: Planner, args: ScheduledPrune) -> Result<()> {
    let spares = |mode: &str| ["", "none"].contains(&mode);
    let starts_it = args.job_id.contains("prune")
        || parse_boolean(&plain(&args.scheduled_prune_enabled)) == Some(true);
    let is_safe = match args.prune_volume_mode {
        Some(mode) => spares(&mode),
        // A setting that cannot be found may have been renamed, and so proves nothing.
        None if starts_it => {
            let settings = cx.get(Settings::GET, json!({})).await?;
            settings
                .items
                .iter()
                .any(|setting| setting.key == "pruneVolumeMode" && spares(setting.value.expose()))
        }
        None => true,
    };
    if is_safe {
        return Ok(());
    }
    Err(Error::refused("Refused: Arcane's scheduled prune would take volumes, and it can delete every backup with them.")
        .hint("Keep pruneVolumeMode at none with `settings.update`, and use `volume.prune` instead."))
}
