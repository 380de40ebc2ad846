//! The workflows of one container.

mod delete;
mod diagnose;
mod exec;
pub mod preview;
mod stats;

pub use delete::Delete;
pub use diagnose::{Evidence, HealthReport, diagnose, events_in_words};
pub use exec::Exec;
use serde::Deserialize;
pub use stats::stats;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerId {
    container_id: String,
}
