//! `manifest.json`: what one checkpoint holds.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::FORMAT;
use crate::helper::Stat;

/// One checkpoint.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    format: u32,
    /// Nothing if only volumes were saved.
    pub project: Option<Project>,
    /// The archive of the first is `0.tar`, and so on.
    pub parts: Vec<Part>,
    /// It came from outside this host, so its parts prove no right to any volume or path here.
    #[serde(default)]
    pub is_foreign: bool,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    pub id: String,
    pub name: String,
    /// Its folder as Arcane sees it, and as the host does.
    pub path: String,
    pub host_path: String,
    /// By this the folder is found after Arcane has renamed it.
    pub inode: u64,
    pub compose_file: String,
    /// One for each container.
    pub services: Vec<Service>,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    pub name: String,
    pub container_id: String,
    pub was_running: bool,
    /// It was crashing or unhealthy, so it says nothing about a restore if it is so again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_failing: bool,
    /// As the Compose file names it.
    pub image: String,
    pub image_id: String,
    /// Each a repository, `@` and a digest, by which the image can be pulled again.
    #[serde(default)]
    pub digests: Vec<String>,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub source: Source,
    /// Containers write to it.
    pub is_data: bool,
    /// The change could alter it, so an undo puts it back.
    pub is_at_risk: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mounted_at: Vec<MountPoint>,
    /// The key of a volume in the Compose file that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compose_key: Option<String>,
    /// Paths from its root that it does not cover.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    /// Its root, or nothing if it did not exist.
    pub root: Option<Stat>,
    /// The folders above `without`, which the archive lacks, by their names in it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub open_folders: BTreeMap<String, Stat>,
    pub archive: Option<Seal>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// A path from the project's folder, which itself is the empty path.
    Project(String),
    Volume(String),
    /// A volume that is known only by where it is mounted: a new container gets another.
    Anonymous(String),
    /// Any other path of the host.
    Host(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct MountPoint {
    /// The Compose service, or else the container's name.
    pub service: String,
    /// Which of the service's containers, by the order of their names.
    #[serde(default)]
    pub replica: usize,
    pub target: String,
}

/// The size and the time of an archive when it was whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub struct Seal {
    pub bytes: u64,
    pub modified: i64,
}

impl Manifest {
    pub fn new(project: Option<Project>, parts: Vec<Part>) -> Self {
        Self {
            format: FORMAT,
            project,
            parts,
            is_foreign: false,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.parts
            .iter()
            .filter_map(|part| part.archive)
            .map(|seal| seal.bytes)
            .sum()
    }

    /// Whether it was made on this host, of the project with this ID.
    pub fn is_of(&self, project_id: &str) -> bool {
        !self.is_foreign
            && self
                .project
                .as_ref()
                .is_some_and(|project| project.id == project_id)
    }

    pub fn services(&self) -> &[Service] {
        self.project
            .as_ref()
            .map_or(&[], |project| &project.services)
    }
}

impl Part {
    pub fn new(source: Source, is_data: bool) -> Self {
        Self {
            source,
            is_data,
            is_at_risk: true,
            mounted_at: Vec::new(),
            compose_key: None,
            without: Vec::new(),
            root: None,
            open_folders: BTreeMap::new(),
            archive: None,
        }
    }

    /// Whether a plain copy lies beside its archive, to be read without a helper.
    pub fn has_copy(&self) -> bool {
        const MAX_COPY_BYTES: u64 = 1 << 20;
        !self.is_data
            && self
                .root
                .is_some_and(|root| root.is_file() && root.bytes <= MAX_COPY_BYTES)
    }
}

impl Source {
    /// The project's folder itself.
    pub const FOLDER: Self = Self::Project(String::new());
}

impl From<Stat> for Seal {
    fn from(stat: Stat) -> Self {
        Self {
            bytes: stat.bytes,
            modified: stat.modified,
        }
    }
}

/// As `skipData` takes it.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(path) => write!(f, "./{path}"),
            Self::Anonymous(name) => f.write_str(arcane_common::text::short_id(name)),
            Self::Volume(name) | Self::Host(name) => f.write_str(name),
        }
    }
}

/// The names of the parts that existed. The project's folder stands for the files in it.
pub fn names_of<'p>(parts: impl IntoIterator<Item = &'p Part> + Clone) -> Vec<String> {
    let has_folder = parts
        .clone()
        .into_iter()
        .any(|part| part.source == Source::FOLDER);
    let is_named = |part: &&Part| {
        part.root.is_some() && (part.is_data || part.source == Source::FOLDER || !has_folder)
    };
    parts
        .into_iter()
        .filter(is_named)
        .map(|part| part.source.to_string())
        .collect()
}
