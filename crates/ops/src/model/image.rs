//! Images, with what Arcane has stored of their updates and scans.

use arcane_catalog::names::{familiar, split_tag};
use arcane_common::Result;
use arcane_common::text::short_id;
use arcane_engine::{List, Read, Reader};
use arcane_secrets::Secret;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::or_empty;
use super::time::or_never;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    #[serde(default)]
    config: Config,
}

#[derive(Debug, Default, Deserialize)]
struct Config {
    /// Each is `NAME=value`.
    #[serde(default, deserialize_with = "or_empty")]
    env: Vec<Secret>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageRow {
    pub id: String,
    #[serde(deserialize_with = "or_empty")]
    repo_tags: Vec<String>,
    /// Each is a repository, `@` and a digest.
    #[serde(default, deserialize_with = "or_empty")]
    pub repo_digests: Vec<String>,
    #[serde(default)]
    pub created: i64,
    pub size: i64,
    pub in_use: bool,
    #[serde(default, deserialize_with = "or_empty")]
    pub used_by: Vec<User>,
    #[serde(default, deserialize_with = "or_empty")]
    labels: ImageLabels,
    update_info: Option<UpdateInfo>,
    vulnerability_scan: Option<Scan>,
}

/// Any other label can hold a secret, and is not read.
#[derive(Debug, Default, Deserialize)]
struct ImageLabels {
    #[serde(rename = "org.opencontainers.image.version")]
    version: Option<String>,
}

/// A project or a container that uses an image.
#[derive(Debug, Deserialize)]
pub struct User {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct UpdateInfo {
    has_update: bool,
    #[serde(default)]
    latest_digest: String,
    /// The newer tag, where Arcane looks for one.
    #[serde(default)]
    latest_version: String,
    #[serde(default, deserialize_with = "or_never")]
    check_time: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
struct Scan {
    status: String,
    summary: Option<ScanSummary>,
}

#[derive(Debug, Deserialize)]
struct ScanSummary {
    critical: i64,
}

impl Image {
    pub const GET: Read<Self> = Read::new("image.get");

    /// PostgreSQL's own image, and those that are built on it, say which version's files they can read.
    pub fn postgres_major(&self) -> Option<u32> {
        self.config
            .env
            .iter()
            .find_map(|pair| pair.expose().strip_prefix("PG_MAJOR="))?
            .split('.')
            .next()?
            .parse()
            .ok()
    }
}

impl UpdateInfo {
    pub(super) fn latest_tag(&self) -> Option<&str> {
        Some(self.latest_version.as_str())
            .filter(|tag| self.has_update && !tag.is_empty() && !tag.starts_with("sha256:"))
    }
}

impl ImageRow {
    pub const LIST: List<Self> = List::new("image.list");

    pub async fn all(cx: &Reader) -> Result<Vec<Self>> {
        cx.list(Self::LIST, json!({})).await
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.repo_tags
            .iter()
            .map(String::as_str)
            .filter(|tag| !tag.starts_with("<none>"))
    }

    pub fn has_tag(&self, reference: &str) -> bool {
        let reference = familiar(reference);
        self.tags().any(|tag| familiar(tag) == reference)
    }

    /// Its tags or, if it has none, what it was and its short ID.
    pub fn names(&self) -> Vec<String> {
        let tags: Vec<String> = self.tags().map(str::to_owned).collect();
        if !tags.is_empty() {
            return tags;
        }
        let repository = self
            .repo_digests
            .iter()
            .find_map(|digest| digest.split_once('@'))
            .map(|(name, _)| name);
        let was = repository
            .filter(|name| *name != "<none>")
            .map_or("an untagged build".to_owned(), |name| {
                format!("an old {name}")
            });
        let made = Timestamp::from_second(self.created)
            .ok()
            .filter(|_| self.created > 0);
        let made = made
            .map(|time| time.strftime(" of %F").to_string())
            .unwrap_or_default();
        vec![format!("{was}{made} ({})", short_id(&self.id))]
    }

    /// The digests by which registries know it.
    pub fn digests(&self) -> impl Iterator<Item = &str> {
        self.repo_digests
            .iter()
            .filter_map(|digest| Some(digest.split_once('@')?.1))
    }

    /// What its maker calls it, if that looks like a version.
    pub fn version(&self) -> Option<&str> {
        let is_plain = |version: &&str| {
            (1..=40).contains(&version.len())
                && version
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
        };
        self.labels.version.as_deref().filter(is_plain)
    }

    pub fn user_names(&self) -> Vec<&str> {
        self.used_by.iter().map(|user| user.name.as_str()).collect()
    }

    pub fn has_update(&self) -> bool {
        self.update_info
            .as_ref()
            .is_some_and(|info| info.has_update)
    }

    /// Whether Arcane has ever asked a registry about it.
    pub fn is_checked(&self) -> bool {
        self.update_info.is_some()
    }

    pub fn checked_at(&self) -> Option<Timestamp> {
        self.update_info.as_ref()?.check_time
    }

    /// The digest that the registry had at the last check.
    pub fn latest_digest(&self) -> Option<&str> {
        Some(self.update_info.as_ref()?.latest_digest.as_str()).filter(|digest| !digest.is_empty())
    }

    /// A tag that Arcane has found to be newer than any of its own.
    pub fn newer_tag(&self) -> Option<&str> {
        let latest = self.update_info.as_ref()?.latest_tag()?;
        let is_own = self.tags().any(|tag| split_tag(tag).1 == latest);
        (!is_own).then_some(latest)
    }

    pub fn is_scanned(&self) -> bool {
        self.vulnerability_scan
            .as_ref()
            .is_some_and(|scan| scan.status == "completed")
    }

    pub fn critical_vulnerabilities(&self) -> i64 {
        let summary = self
            .vulnerability_scan
            .as_ref()
            .and_then(|scan| scan.summary.as_ref());
        summary.map_or(0, |summary| summary.critical)
    }
}
