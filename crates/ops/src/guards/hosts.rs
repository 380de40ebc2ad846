//! The guard of a host's sync.

use arcane_common::Result;
use arcane_engine::Planner;
use serde_json::json;

use crate::model::{DockerInfo, NoArgs};

/// Arcane only logs that it could not reach the host, and reports success.
pub async fn answers(cx: Planner, _: NoArgs) -> Result<()> {
    match cx.get(DockerInfo::GET, json!({})).await {
        Err(error) if !error.is_unavailable() => Err(error),
        _ => Ok(()),
    }
}
