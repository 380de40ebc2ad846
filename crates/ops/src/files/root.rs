//! Reads below one root: a project's folder, a volume or the build folder.
//!
//! Early servers browse a folder at a time. From 2.8 there is a workspace, which is listed whole and has a
//! revision, and in 3.0 it is listed a folder at a time again. The operation and its parameters tell which.

#[cfg(test)]
mod contract;

use arcane_common::{Error, Fault, Object, Result};
use arcane_engine::{Reader, Request};
use arcane_secrets::Secret;
use base64::Engine;
use serde::{Deserialize, Serialize};

/// The largest file that Arcane's workspace handles, and so the largest that is read as text.
const MAX_FILE_BYTES: usize = 10 << 20;
/// Arcane's `path`, which our own parameter of that name hides.
pub(super) const THEIR_PATH: &str = "arcane.path";

#[derive(Clone)]
pub struct Root {
    domain: String,
    identifiers: Object,
}

pub struct Listing {
    pub items: Vec<Entry>,
    pub revision: Option<String>,
    pub is_truncated: bool,
    is_whole_tree: bool,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    path: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    size: Option<i64>,
    mod_time: Option<String>,
    /// Where a link points.
    target: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Folder,
    Link,
}

/// What the listings say of a path.
pub struct Found {
    pub revision: Option<String>,
    pub kind: Option<Kind>,
    pub has_parent: bool,
    target: Option<String>,
}

/// What reading a path gives.
enum Contents {
    Text(Secret),
    Link,
    /// Binary, too large, or a device.
    Other,
}

/// Each generation has the entries under a name of its own, and leaves it out if there are none.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportedListing {
    #[serde(alias = "files", alias = "directoryFiles")]
    items: Option<Vec<ReportedEntry>>,
    file_tree_revision: Option<String>,
    #[serde(default)]
    file_tree_truncated: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ReportedEntry {
    name: String,
    relative_path: String,
    is_directory: bool,
    is_symlink: bool,
    size: Option<i64>,
    mod_time: Option<String>,
    link_target: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ReportedFile {
    content: String,
    read_only_reason: String,
}

impl Root {
    /// The root that a file action is about.
    pub fn of(request: &Request) -> Self {
        Self {
            domain: request.action().domain().to_owned(),
            identifiers: request.identifiers(),
        }
    }

    pub fn of_project(project_id: &str) -> Self {
        Self {
            domain: "project".to_owned(),
            identifiers: Object::from_iter([("projectId".to_owned(), project_id.into())]),
        }
    }

    pub fn of_volume(name: &str) -> Self {
        Self {
            domain: "volume".to_owned(),
            identifiers: Object::from_iter([("volumeName".to_owned(), name.into())]),
        }
    }

    pub fn project_id(&self) -> Option<&str> {
        self.identifiers.get("projectId")?.as_str()
    }

    /// The ID of one of the root's file actions.
    pub fn action(&self, verb: &str) -> String {
        format!("{}.{verb}", self.domain)
    }

    pub async fn request(&self, cx: &Reader, verb: &str, path: &str) -> Result<Request> {
        let mut args = self.identifiers.clone();
        args.insert("path".to_owned(), path.into());
        cx.request(&self.action(verb), args.into()).await
    }

    /// What lies in a folder or, where Arcane lists the whole tree, anywhere below it.
    pub async fn list(&self, cx: &Reader, folder: &str) -> Result<Listing> {
        let request = self.request(cx, "list_files", folder).await?;
        let is_by_folder = request.takes(THEIR_PATH);
        let is_browsed = is_by_folder && !is_of_workspace(&request);
        let request = match folder {
            _ if is_browsed => request.with(THEIR_PATH, format!("/{folder}")),
            "" => request,
            _ => request.with(THEIR_PATH, folder),
        };
        let reported: ReportedListing = cx.send(&request).await?.decode()?;
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let entry = |entry: ReportedEntry| Entry {
            path: if is_browsed {
                format!("{prefix}{}", entry.name)
            } else {
                entry.relative_path
            },
            kind: match (entry.is_directory, entry.is_symlink) {
                (_, true) => Kind::Link,
                (true, _) => Kind::Folder,
                _ => Kind::File,
            },
            size: entry.size.filter(|_| !entry.is_directory),
            mod_time: entry.mod_time,
            target: entry.link_target,
        };
        Ok(Listing {
            items: reported
                .items
                .into_iter()
                .flatten()
                .map(entry)
                .filter(|entry| entry.path.starts_with(&prefix))
                .collect(),
            revision: reported.file_tree_revision.filter(|it| !it.is_empty()),
            is_truncated: reported.file_tree_truncated,
            is_whole_tree: !is_by_folder,
        })
    }

    /// Walks down from the root, because a listing does not tell a missing folder, or a link to one, from an empty one.
    pub async fn look_up(&self, cx: &Reader, path: &str) -> Result<Found> {
        let mut listing = self.list(cx, "").await?;
        let (revision, mut has_parent) = (listing.revision.take(), true);
        for folder in path.match_indices('/').map(|(end, _)| &path[..end]) {
            match listing.entry(folder).map(|entry| entry.kind) {
                Some(kind @ (Kind::File | Kind::Link)) => {
                    return Err(
                        Error::refused(format!("{folder} is a {kind}, not a folder."))
                            .hint("Give the real path."),
                    );
                }
                _ if listing.is_whole_tree => {}
                Some(Kind::Folder) => listing = self.list(cx, folder).await?,
                None => {
                    has_parent = false;
                    break;
                }
            }
        }
        // Without saying so, a project's listing leaves out deep files and folders such as `build`.
        let may_be_unlisted = listing.is_truncated || self.project_id().is_some();
        let entry = listing.entry(path);
        let kind = match entry {
            None if may_be_unlisted => self.kind_by_reading(cx, path).await?,
            entry => entry.map(|entry| entry.kind),
        };
        Ok(Found {
            revision,
            kind,
            has_parent,
            target: entry.and_then(|entry| entry.target.clone()),
        })
    }

    /// Whether Arcane has a workspace here, and not the routes that came before.
    pub(super) async fn is_workspace(&self, cx: &Reader) -> Result<bool> {
        Ok(is_of_workspace(&self.request(cx, "list_files", "").await?))
    }

    /// The file's real text, or nothing if it is not text.
    pub async fn text_if_any(&self, cx: &Reader, path: &str) -> Result<Option<Secret>> {
        Ok(match self.read(cx, path).await? {
            Contents::Text(text) => Some(text),
            Contents::Link | Contents::Other => None,
        })
    }

    pub async fn text(&self, cx: &Reader, path: &str) -> Result<Secret> {
        let (what, hint) = match self.read(cx, path).await? {
            Contents::Text(text) => return Ok(text),
            // Following it here would mask the target by the link's name.
            Contents::Link => {
                let target = self
                    .look_up(cx, path)
                    .await
                    .ok()
                    .and_then(|link| link.target);
                let target = target.map(|to| format!(" to {to}")).unwrap_or_default();
                (
                    format!("is a link{target}, which Arcane does not follow"),
                    "Give the real path.".to_owned(),
                )
            }
            Contents::Other => (
                format!(
                    "is not UTF-8 text, or is over the limit of {} MiB",
                    MAX_FILE_BYTES >> 20
                ),
                format!("`{}` saves it as it is.", self.action("download_file")),
            ),
        };
        Err(Error::new(Fault::Failed, format!("{path} {what}.")).hint(hint))
    }

    async fn read(&self, cx: &Reader, path: &str) -> Result<Contents> {
        let request = self.request(cx, "read_file", path).await?;
        let text = if request.takes("maxBytes") {
            let request = request
                .with(THEIR_PATH, format!("/{path}"))
                .with("maxBytes", MAX_FILE_BYTES + 1);
            decoded_content(&cx.send(&request).await?)?
                .and_then(|bytes| String::from_utf8(bytes).ok())
        } else {
            let file: Secret<ReportedFile> = cx
                .send(&request.with(THEIR_PATH, path))
                .await?
                .decode_secret()?;
            let file = file.expose();
            match file.read_only_reason.as_str() {
                "symlink" => return Ok(Contents::Link),
                "" | "gitops_managed" => Some(file.content.clone()),
                _ => Some(file.content.clone()).filter(|text| !text.is_empty()),
            }
        };
        Ok(text
            .filter(|text| text.len() <= MAX_FILE_BYTES && !text.contains('\0'))
            .map_or(Contents::Other, |text| Contents::Text(Secret::new(text))))
    }

    async fn kind_by_reading(&self, cx: &Reader, path: &str) -> Result<Option<Kind>> {
        let says = |error: &Error, word| {
            error.status() == Some(400) && error.quote().unscrubbed().contains(word)
        };
        match self.read(cx, path).await {
            Ok(Contents::Link) => Ok(Some(Kind::Link)),
            Ok(_) => Ok(Some(Kind::File)),
            Err(error) if error.fault() == Fault::NotFound => Ok(None),
            Err(error) if says(&error, " a directory") => Ok(Some(Kind::Folder)),
            Err(error) if says(&error, "binary") => Ok(Some(Kind::File)),
            Err(error) => Err(error),
        }
    }
}

impl Listing {
    fn entry(&self, path: &str) -> Option<&Entry> {
        self.items.iter().find(|entry| entry.path == path)
    }
}

impl Entry {
    pub(super) fn path(&self) -> &str {
        &self.path
    }
}

fn is_of_workspace(request: &Request) -> bool {
    request.action().operation_id().contains("workspace")
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The bytes of a file that a browsing route gives as base64.
pub(super) fn decoded_content(reply: &arcane_engine::Reply) -> Result<Option<Vec<u8>>> {
    let file: Secret<ReportedFile> = reply.decode_secret()?;
    Ok(base64::engine::general_purpose::STANDARD
        .decode(&file.expose().content)
        .ok())
}

/// The path of something below the root.
pub fn file_path(path: &str) -> Result<String> {
    Some(relative(path)?)
        .filter(|path| !path.is_empty())
        .ok_or_else(|| Error::bad_call("`path` must name something below the root."))
}

/// The path from the root, without `.` segments or surplus slashes.
pub fn relative(path: &str) -> Result<String> {
    let segments: Vec<&str> = path
        .split('/')
        .filter(|segment| !["", "."].contains(segment))
        .collect();
    if segments.contains(&"..") || path.contains(|c: char| c.is_control() || c == '\\') {
        return Err(Error::bad_call(
            "A path must not hold `..`, a backslash or control characters.",
        ));
    }
    // Arcane trims a path, so `.env ` would be read as `.env` and masked as something else.
    let path = segments.join("/");
    if path.trim() != path {
        return Err(Error::bad_call(
            "A path must not begin or end with a space.",
        ));
    }
    Ok(path)
}
