//! Where checkpoints are kept: one hidden volume for each project, on the project's own host.
//!
//! Anyone may read a vault, through Arcane's file routes. Only the holder of its [`Lock`] writes to it.

pub mod format;
mod lock;

use std::collections::HashSet;

use arcane_common::text::size;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Request};
use arcane_secrets::Secret;
use format::{CheckpointId, Index, Manifest};
use futures_util::future::try_join_all;
pub use lock::{Lock, VAULT_MOUNT};
use sha2::{Digest, Sha256};

use crate::files::Root;
use crate::helper::SUBJECT_LABEL;
use crate::model::{Container, VAULT_PREFIX, Volume};

const LOCK_PREFIX: &str = "arcane-mcp-lock-";
/// All lies in this folder of the volume, which only root can enter.
const STORE: &str = "checkpoints";
const INDEX: &str = "index.json";
pub const MANIFEST: &str = "manifest.json";

/// The vault of one subject, whether or not it exists.
#[derive(Debug, Clone)]
pub struct Vault {
    pub subject: String,
    /// The call has seen its volume, so taking the lock need not look again.
    is_known_to_exist: bool,
}

/// What the checkpoints of one host hold.
#[derive(Default)]
pub struct Holdings {
    count: usize,
    bytes: u64,
    pub images: HashSet<String>,
}

impl Vault {
    pub fn of(subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            is_known_to_exist: false,
        }
    }

    /// The same, after a look at whether it exists. A plan can take that look beside its other reads.
    pub async fn looked_up(self, cx: &Reader) -> Self {
        Self {
            is_known_to_exist: self.exists(cx).await.unwrap_or(false),
            ..self
        }
    }

    /// Every vault on the host.
    pub async fn all(cx: &Reader) -> Result<Vec<Self>> {
        let vault = |volume: &Volume| {
            Self::in_volume(volume).ok_or_else(|| {
                Error::new(
                    Fault::Unreadable,
                    format!(
                        "Volume {} has lost the label that says whose checkpoints it holds.",
                        volume.name
                    ),
                )
            })
        };
        Volume::all(cx)
            .await?
            .iter()
            .filter(|volume| Self::is_volume(&volume.name))
            .map(vault)
            .collect()
    }

    /// Every vault on the host, with its index.
    pub async fn all_indexes(cx: &Reader) -> Result<Vec<(Self, Index)>> {
        let read = async |vault: Self| vault.stored_index(cx).await.map(|index| (vault, index));
        try_join_all(Self::all(cx).await?.into_iter().map(read)).await
    }

    /// The same, less one vault and those that are damaged: those are no concern of another project.
    pub async fn readable_indexes(cx: &Reader, except: &Self) -> Result<Vec<(Self, Index)>> {
        let read = async |vault: Self| match vault.stored_index(cx).await {
            Err(error) if error.fault() == Fault::Unreadable => Ok(None),
            index => index.map(|index| Some((vault, index))),
        };
        let volumes = Volume::all(cx).await?;
        let vaults = volumes
            .iter()
            .filter_map(Self::in_volume)
            .filter(|vault| vault != except);
        Ok(try_join_all(vaults.map(read))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    pub fn volume(&self) -> String {
        self.named(VAULT_PREFIX)
    }

    /// The name of the container that holds its lock.
    pub fn lock_name(&self) -> String {
        self.named(LOCK_PREFIX)
    }

    pub fn is_volume(name: &str) -> bool {
        name.starts_with(VAULT_PREFIX)
    }

    pub fn is_lock(container_name: &str) -> bool {
        container_name.starts_with(LOCK_PREFIX)
    }

    pub fn id(&self, number: u32) -> CheckpointId {
        CheckpointId {
            subject: self.subject.clone(),
            number,
        }
    }

    pub async fn exists(&self, cx: &Reader) -> Result<bool> {
        match Volume::get(cx, &self.volume()).await {
            Err(error) if error.fault() == Fault::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// Whether a call has its lock, or has died with it.
    pub async fn is_locked(&self, cx: &Reader) -> Result<bool> {
        match Container::get(cx, &self.lock_name()).await {
            Err(error) if error.fault() == Fault::NotFound => Ok(false),
            holder => holder.map(|_| true),
        }
    }

    pub async fn index(&self, cx: &Reader) -> Result<Index> {
        // Reading a file would create the volume.
        match self.exists(cx).await? {
            true => self.stored_index(cx).await,
            false => Ok(Index::default()),
        }
    }

    /// The manifest of a checkpoint that the index has.
    pub async fn manifest(&self, cx: &Reader, number: u32) -> Result<Manifest> {
        let what = format!("Checkpoint {}", self.id(number));
        let text = self.text(cx, number, MANIFEST).await;
        let text = text.map_err(|error| error.context(format!("{what} cannot be read.")))?;
        format::parse(what, text.unwrap_or_default().expose().as_bytes())
    }

    /// A file of a checkpoint, if it is text.
    pub async fn text(&self, cx: &Reader, number: u32, name: &str) -> Result<Option<Secret>> {
        self.root().text_if_any(cx, &Self::path(number, name)).await
    }

    /// The path in the volume of a checkpoint's file.
    pub fn path(number: u32, name: &str) -> String {
        format!("{STORE}/{number}/{name}")
    }

    pub fn root(&self) -> Root {
        Root::of_volume(&self.volume())
    }

    fn in_volume(volume: &Volume) -> Option<Self> {
        volume
            .label(SUBJECT_LABEL)
            .map(Self::of)
            .filter(|vault| vault.volume() == volume.name)
    }

    async fn stored_index(&self, cx: &Reader) -> Result<Index> {
        let path = format!("{STORE}/{INDEX}");
        let error = match self.root().text(cx, &path).await {
            Ok(text) if !text.expose().is_empty() => {
                return self.parse_index(text.expose().as_bytes());
            }
            Ok(_) => self.parse_index(b"").err(),
            Err(error) => Some(error),
        };
        // Arcane does not tell a missing file from any other failure.
        match (self.root().look_up(cx, &path).await?.kind, error) {
            (Some(_), Some(error)) => Err(error),
            _ => Ok(Index::default()),
        }
    }

    fn parse_index(&self, json: &[u8]) -> Result<Index> {
        format::parse(
            format_args!(
                "The list of the checkpoints of {} (volume {})",
                self.subject,
                self.volume()
            ),
            json,
        )
    }

    /// The name holds a hash, so that a search or a clean-up by the project's name does not find it.
    fn named(&self, prefix: &str) -> String {
        format!("{prefix}{}", short_hash(&self.subject))
    }
}

impl PartialEq for Vault {
    fn eq(&self, other: &Self) -> bool {
        self.subject == other.subject
    }
}

impl Holdings {
    pub fn sentence(&self) -> Option<String> {
        let size = size(self.bytes);
        (self.count > 0).then(|| {
            format!(
                "{} checkpoints stay ({size}); see `checkpoint.list`.",
                self.count
            )
        })
    }

    pub async fn read(cx: &Reader) -> Result<Self> {
        let indexes = Vault::all_indexes(cx).await?;
        let entries = || indexes.iter().flat_map(|(_, index)| &index.checkpoints);
        Ok(Self {
            count: entries().count(),
            bytes: entries().map(|entry| entry.bytes).sum(),
            images: entries().flat_map(|entry| entry.images.clone()).collect(),
        })
    }
}

pub fn short_hash(text: &str) -> String {
    format!("{:.16x}", Sha256::digest(text))
}

/// A vault holds every secret of its project, and only our own code keeps it whole.
pub fn refuse_direct_use(request: &Request) -> Result<()> {
    let names_one = |name: &str| {
        request
            .args()
            .get(name)
            .and_then(|value| value.as_str())
            .is_some_and(|volume| Vault::is_volume(volume.trim()))
    };
    let action = request.action();
    match action.domain().starts_with("volume")
        && action.id() != "volume.get"
        && ["volumeName", "name", "newName"].into_iter().any(names_one)
    {
        true => Err(Error::refused("Refused: this volume holds checkpoints.")
            .hint("Use `checkpoint.list`, `checkpoint.get` and `checkpoint.delete`.")),
        false => Ok(()),
    }
}
