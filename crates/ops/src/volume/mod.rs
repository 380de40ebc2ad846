//! The workflows of volumes and their backups.

mod backups;
pub mod preview;
mod prune;

pub use backups::list_backups;
pub use prune::{Prune, Pruned, unused};
