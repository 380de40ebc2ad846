//! The workflows of one Compose project.

mod create;
mod deploy;
mod diagnose;
mod edit;
mod pins;
pub mod preview;
mod tags;
mod update;
mod upgrade;
mod watch;

pub use create::{Create, lasting_id};
pub use deploy::Deploy;
pub use diagnose::{diagnose, runtime};
pub use edit::{Replace, SetEnv};
pub use tags::Retag;
pub use update::Update;
pub use upgrade::Upgrade;
pub use watch::{Seen, Watch};
