//! Typed views of what Arcane reports, each with the read that gives it.
//!
//! A view has only the members that some workflow reads. One that a guard relies on is required, so a
//! release that renames it makes the call fail and not pass. Text that may hold a secret is a `Secret`,
//! and free text is `Untrusted`; a plain `String` is a name, a path or an ID.

mod container;
#[cfg(test)]
mod contract;
mod host;
mod image;
mod paths;
mod project;
mod time;
mod volume;

pub use container::{
    Container, ContainerBrief, ContainerRow, Health, HealthStatus, Labels, Mount, Status,
    exit_meaning,
};
pub use host::{ActivityRow, DockerInfo, Event, Network, Settings, Version};
pub use image::{Image, ImageRow};
pub use paths::{below, host_path};
pub use project::{
    Definitions, ENV_FILES, OWN_FILES, OwnFiles, ProjectFiles, ProjectRow, PullPolicy, Runtime,
    Service, ServiceConfig, ServiceVolume, chosen_services, compose_name,
};
use serde::{Deserialize, Deserializer};
pub use time::{age, seconds_since, to_the_second};
pub use volume::{
    BACKUP_VOLUME, Backup, Storage, VAULT_PREFIX, Volume, VolumeSize, is_generated_name,
};

/// The arguments of code that reads none.
#[derive(Deserialize)]
pub struct NoArgs {}

/// Go writes an empty list or map as null. Without `default` beside it, the member is still required.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
