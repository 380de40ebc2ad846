//! The workflows of a host as a whole.

pub mod images;
pub mod preview;
mod prune;
mod status;

pub use prune::{Prune, reclaimable};
pub use status::{free_disk, health, stats};
