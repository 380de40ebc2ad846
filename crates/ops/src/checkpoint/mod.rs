//! Every change can be taken back: the state that it replaces is saved first, on the host.
//!
//! `actions` has the workflows. They are made of the rest:
//!
//! - `site` and `coverage` say what a project consists of, and which of it a checkpoint takes.
//! - `turn` holds the project's lock and helpers, and `recovery` settles a change that was cut short.
//! - `save` makes a checkpoint, and `restore` puts one back.
//! - `rollout` deploys another image on top of one, and goes back to it if that fails.
//! - `moved` keeps the source of a move from starting again.

pub mod actions;
mod coverage;
mod moved;
mod recovery;
mod restore;
mod rollout;
mod save;
mod site;
mod turn;

pub use coverage::is_system_path;
