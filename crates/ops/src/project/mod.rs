//! The workflows of one Compose project.

mod create;
mod deploy;
mod diagnose;
mod edit;
mod pins;
pub mod preview;
mod tags;
mod upgrade;
mod watch;

pub use create::Create;
pub use deploy::Deploy;
pub use diagnose::{diagnose, runtime};
pub use edit::{Replace, SetEnv};
pub use upgrade::Upgrade;
