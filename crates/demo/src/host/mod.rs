//! A Docker host in memory, with what Arcane keeps about it. Errors are worded as Docker words them.

mod container;
pub mod helper;
mod image;
mod journal;
mod network;
mod process;
mod project;
pub mod shell;
mod swarm;
mod syntax;
mod upload;
mod volume;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

pub use self::container::{Container, Health};
pub use self::image::{Image, Release, full_tag};
pub use self::journal::Activity;
pub use self::network::Network;
pub use self::process::{Line, Phase};
pub use self::project::{
    DeployOptions, FILES_LABEL, FOLDER_LABEL, PROJECT_LABEL, Project, SERVICE_LABEL,
};
pub use self::swarm::{Change, SWARM_LABEL, SwarmService};
pub use self::upload::Upload;
pub use self::volume::{BACKUP_VOLUME, Backup, Volume};
pub use crate::compose::{Files, Labels};
use crate::version::Version;

pub const CPUS: u64 = 4;
pub const MEMORY: u64 = 16 << 30;

#[derive(Clone, Default)]
pub struct Host {
    pub id: String,
    pub name: String,
    pub url: String,
    pub version: Version,
    pub online: bool,
    pub daemon_stopped: bool,
    pub in_swarm: bool,
    /// Lets the home lab be built in the past.
    pub clock_behind: SignedDuration,
    pub ids_issued: u64,

    pub registry: Vec<Release>,
    pub images: Vec<Image>,
    pub containers: Vec<Container>,
    pub volumes: BTreeMap<String, Volume>,
    pub networks: Vec<Network>,
    pub services: Vec<SwarmService>,

    pub projects: Vec<Project>,
    /// Projects that were destroyed with their files kept.
    pub trash: Vec<Project>,
    pub backups: Vec<Backup>,
    pub uploads: BTreeMap<String, Upload>,
    /// When each image tag was last compared with the registry.
    pub update_checks: BTreeMap<String, Timestamp>,
    pub activities: Vec<Activity>,
    pub events: Vec<serde_json::Value>,

    /// The IDs of the helper containers whose script has been started over a terminal.
    pub served_helpers: Vec<String>,
    pub command_rule: Option<helper::CommandRule>,
}

impl Host {
    pub fn now(&self) -> Timestamp {
        Timestamp::now() - self.clock_behind
    }

    pub fn hostname(&self) -> &str {
        if self.id == "0" {
            "homelab"
        } else {
            &self.name
        }
    }

    pub fn reach_daemon(&self) -> Result<(), String> {
        if self.daemon_stopped {
            return Err("failed to connect to the docker API at unix:///var/run/docker.sock; check if the path is \
                correct and if the daemon is running: dial unix /var/run/docker.sock: connect: no such file or directory"
                .to_owned());
        }
        Ok(())
    }

    /// 64 hex digits. Every run issues the same sequence, so the demo's output repeats.
    pub fn new_id(&mut self) -> String {
        self.ids_issued += 1;
        digest(format!("{} {}", self.id, self.ids_issued))
    }

    pub fn new_uuid(&mut self) -> String {
        let id = self.new_id();
        format!(
            "{}-{}-4{}-8{}-{}",
            &id[..8],
            &id[8..12],
            &id[12..15],
            &id[15..18],
            &id[18..30]
        )
    }
}

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Whether `reference` is `id` or a start of it that is long enough not to be meant as a name.
fn abbreviates(reference: &str, id: &str) -> bool {
    reference.len() >= 4 && id.starts_with(reference)
}

pub fn daemon_error(message: impl std::fmt::Display) -> String {
    format!("Error response from daemon: {message}")
}
