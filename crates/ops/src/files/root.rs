//! Reads below one root: a project's folder, a volume or the build folder.
//!
//! Newer servers have a workspace, which is listed whole and has a revision. Older ones browse a folder at
//! a time. The parameters of a request tell which.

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
        let is_browsed = request.takes(THEIR_PATH);
        let request = if is_browsed {
            request.with(THEIR_PATH, format!("/{folder}"))
        } else {
            request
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
                (true, _) => Kind::Folder,
                (_, true) => Kind::Link,
                _ => Kind::File,
            },
            size: entry.size.filter(|_| !entry.is_directory),
            mod_time: entry.mod_time,
        };
        Ok(Listing {
            items: reported
                .items
                .into_iter()
                .flatten()
                .map(entry)
                .filter(|entry| entry.path.starts_with(&prefix))
                .collect(),
            revision: reported.file_tree_revision,
            is_truncated: reported.file_tree_truncated,
            is_whole_tree: !is_browsed,
        })
    }

    /// Walks down from the root, because a listing does not tell a missing folder, or a link to one, from an empty one.
    pub async fn look_up(&self, cx: &Reader, path: &str) -> Result<Found> {
        let mut listing = self.list(cx, "").await?;
        let revision = listing.revision.take();
        for folder in path.match_indices('/').map(|(end, _)| &path[..end]) {
            match listing.kind_of(folder) {
                Some(kind @ (Kind::File | Kind::Link)) => {
                    return Err(
                        Error::refused(format!("{folder} is a {kind}, not a folder."))
                            .hint("Give the real path."),
                    );
                }
                _ if listing.is_whole_tree => {}
                Some(Kind::Folder) => listing = self.list(cx, folder).await?,
                None => {
                    return Ok(Found {
                        revision,
                        kind: None,
                        has_parent: false,
                    });
                }
            }
        }
        Ok(Found {
            revision,
            kind: listing.kind_of(path),
            has_parent: true,
        })
    }

    /// The file's real text, or nothing if it is not text.
    pub async fn text_if_any(&self, cx: &Reader, path: &str) -> Result<Option<Secret>> {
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
            let ReportedFile {
                content,
                read_only_reason,
            } = file.expose();
            (!["binary", "too_large", "special"].contains(&read_only_reason.as_str()))
                .then(|| content.clone())
        };
        Ok(text
            .filter(|text| text.len() <= MAX_FILE_BYTES && !text.contains('\0'))
            .map(Secret::new))
    }

    pub async fn text(&self, cx: &Reader, path: &str) -> Result<Secret> {
        self.text_if_any(cx, path).await?.ok_or_else(|| {
            Error::new(
                Fault::Failed,
                format!(
                    "{path} is not UTF-8 text, or is over the limit of {} MiB.",
                    MAX_FILE_BYTES >> 20
                ),
            )
            .hint(format!(
                "`{}` saves it as it is.",
                self.action("download_file")
            ))
        })
    }
}

impl Listing {
    fn kind_of(&self, path: &str) -> Option<Kind> {
        self.items
            .iter()
            .find(|entry| entry.path == path)
            .map(|entry| entry.kind)
    }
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
