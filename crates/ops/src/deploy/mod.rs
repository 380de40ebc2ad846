//! One deploy of a project, seen through to a verdict. Nothing here makes a checkpoint.
//!
//! - `lineup` says what a project runs, `idle` which of that was stopped on purpose, and `pending` which
//!   edits are waiting.
//! - `tags` moves a host's tags, and `images` works out which services would get another image.
//! - `launch` sends Arcane's deploy and makes up for what that gets wrong.
//! - `watch` judges the containers, and `trouble` words what it finds.

mod idle;
mod images;
mod launch;
mod lineup;
mod pending;
mod tags;
mod trouble;
mod watch;

pub use idle::Idle;
pub use images::{Change, Choice, Slot, expected_changes};
pub use launch::{Ending, Launch};
pub use lineup::Lineup;
pub use pending::pending_edits;
pub use tags::{Retag, TagMap, Tags, point_tags};
pub use watch::{Seen, Watch};
