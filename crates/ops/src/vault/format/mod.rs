//! What a vault holds, as `docs/checkpoints.md` describes it. This is a stored format: a change that an
//! older release would misread needs a new [`FORMAT`].

mod index;
mod intent;
mod manifest;

use std::fmt;

use arcane_common::{Error, Fault, Result};

pub use index::{Entry, Index, Purpose, Rejected};
pub use intent::{Intent, Origin, Restoration, Shape, Stage, Upgrading};
pub use manifest::{Manifest, MountPoint, Part, Project, Seal, Service, Source, names_of};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;

/// Reads `blog.7`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct CheckpointId {
    /// The Compose name of a project, or `volume:` and the name of a volume that belongs to none.
    pub subject: String,
    pub number: u32,
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.subject, self.number)
    }
}

impl From<CheckpointId> for String {
    fn from(id: CheckpointId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CheckpointId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parsed = text.rsplit_once('.').and_then(|(subject, number)| {
            Some(Self {
                subject: subject.to_owned(),
                number: number.parse().ok()?,
            })
        });
        parsed.ok_or("not the ID of a checkpoint")
    }
}

/// Reads an index or a manifest. `what` names it in an error.
pub fn parse<T: DeserializeOwned>(what: impl fmt::Display, json: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    // The position is enough. The rest of serde's message can quote the file.
    let damaged = |error: serde_json::Error| {
        Error::new(
            Fault::Unreadable,
            format!("{what} is damaged at column {}.", error.column()),
        )
    };
    match serde_json::from_slice::<Versioned>(json)
        .map_err(damaged)?
        .format
    {
        FORMAT => serde_json::from_slice(json).map_err(damaged),
        other => Err(Error::new(
            Fault::Unreadable,
            format!("{what} has format {other}, and this release reads only format {FORMAT}."),
        )
        .hint("Update arcane-mcp. Nothing was changed.")),
    }
}
