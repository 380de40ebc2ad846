//! Everything that is more than one plain request: the workflows, the guards against Arcane's bugs, and
//! the previews of destructive calls. [`registry`] hands them to the engine.
//!
//! A folder for each domain holds a file for each workflow. They stand on `guards`, `files`, `logs`,
//! `usage` and `diagnosis`, and all of them read Arcane through the typed views of `model`. `checkpoint` wraps the changes of a
//! project; it stands on `vault`, where checkpoints are stored, and on `helper`, which reaches the files.

mod activity;
mod batch;
mod checkpoint;
mod compatibility;
mod container;
mod deploy;
mod diagnosis;
mod files;
mod fleet;
mod guards;
mod helper;
mod logs;
mod merge;
mod model;
mod network;
mod next;
mod power;
mod project;
mod registry;
mod settings;
mod swarm_stack;
mod system;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod usage;
mod vault;
mod volume;

pub use registry::registry;
pub use settings::Settings;
