//! The routes behind the file actions, which differ by version.
//!
//! Newer servers have a workspace, which is changed through a manifest with the tree's revision. Older
//! ones browse a folder at a time, with a route for each kind of change. A step's parameters tell which.

use serde_json::{Value, json};

use crate::client::{Attachment, Content};
use crate::json::Json;
use crate::pipeline::Step;
use crate::procedures::transfer;
use crate::{Error, Fault, Result};

/// The largest file that Arcane's workspace handles, and so the largest that is read as text.
const MAX_FILE_BYTES: usize = 10 << 20;
/// Arcane's `path`, which our own parameter of that name hides.
pub(super) const THEIR_PATH: &str = "arcane.path";

/// The file's real text.
pub(super) async fn fetch(step: &Step, path: &str) -> Result<String> {
    let text = if has(step, "maxBytes") {
        let browsing = step.raw().with(THEIR_PATH, format!("/{path}"));
        transfer::encoded_content(&browsing, MAX_FILE_BYTES + 1)
            .await?
            .and_then(|bytes| String::from_utf8(bytes).ok())
    } else {
        let reply = step.raw().with(THEIR_PATH, path).send().await?;
        let is_text = !["binary", "too_large", "special"].contains(&reply.text("readOnlyReason"));
        is_text.then(|| reply.text("content").to_owned())
    };
    text.filter(|text| text.len() <= MAX_FILE_BYTES && !text.contains('\0'))
        .ok_or_else(|| {
            Error::new(
                Fault::Failed,
                format!(
                    "{path} is not UTF-8 text, or is over the limit of {} MiB.",
                    MAX_FILE_BYTES >> 20
                ),
            )
            .hint(format!(
                "`{}.download_file` saves it as it is.",
                step.action.domain()
            ))
        })
}

/// Writes a file, by whichever kind of route the step is bound to.
pub(super) async fn store(
    step: &Step,
    path: &str,
    content: Content,
    found: Found,
    exists: bool,
) -> Result<()> {
    let Found {
        revision,
        has_parent,
        ..
    } = found;
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let file = Attachment {
        field: "file".to_owned(),
        name: name.to_owned(),
        content,
    };
    if has(step, "manifest") {
        let operation = if exists { "update_file" } else { "create_file" };
        change(
            step,
            revision,
            json!({"operation": operation, "relativePath": path, "uploadIndex": 0}),
        )
        .send_with(vec![file])
        .await?;
    } else if has(step, "arcane.content") {
        step.clone()
            .with(THEIR_PATH, path)
            .with("arcane.content", step.arg("content"))
            .send()
            .await?;
    } else {
        if !has_parent {
            about_same_root(step, "create_folder", folder).await?;
        }
        transfer::send_file(&step.clone().with(THEIR_PATH, format!("/{folder}")), file).await?;
    }
    Ok(())
}

/// What the listings say of a path.
pub(super) struct Found {
    pub revision: Value,
    pub entry: Option<Value>,
    has_parent: bool,
}

/// Walks down from the root, because a listing does not tell a missing folder, or a link to one, from an empty one.
pub(super) async fn look_up(step: &Step, path: &str) -> Result<Found> {
    let mut listing = about_same_root(step, "list_files", "").await?;
    let revision = listing["revision"].take();
    let is_whole_tree = step.action.domain() == "project" || has(step, "manifest");
    let entry_at = |listing: &Value, path: &str| {
        listing
            .list("items")
            .iter()
            .find(|entry| entry["path"] == path)
            .cloned()
    };
    for (end, _) in path.match_indices('/') {
        match entry_at(&listing, &path[..end]) {
            Some(entry) if entry["type"] != "folder" => {
                return Err(Error::refused(format!(
                    "{} is a {}, not a folder.",
                    &path[..end],
                    entry.text("type")
                ))
                .hint("Give the real path."));
            }
            _ if is_whole_tree => {}
            Some(_) => listing = about_same_root(step, "list_files", &path[..end]).await?,
            None => {
                return Ok(Found {
                    revision,
                    entry: None,
                    has_parent: false,
                });
            }
        }
    }
    Ok(Found {
        revision,
        entry: entry_at(&listing, path),
        has_parent: true,
    })
}

/// A project's listing leaves out deep files, and folders such as `build`, so only a read can tell.
pub(super) async fn is_unlisted_file(step: &Step, path: &str) -> Result<bool> {
    match about_same_root(&step.raw(), "read_file", path).await {
        Err(error) if error.fault() == Fault::NotFound => Ok(false),
        // It is there, but is not text.
        Err(error) if error.fault() == Fault::Failed && error.status().is_none() => Ok(true),
        read => read.map(|_| true),
    }
}

/// Runs another of the domain's file actions on the same project or volume.
async fn about_same_root(step: &Step, verb: &str, path: &str) -> Result<Value> {
    let mut args = step.identifiers();
    args.insert("path".to_owned(), path.into());
    step.call(&format!("{}.{verb}", step.action.domain()), args.into())
        .await
}

/// Makes a change that carries no content.
pub(super) async fn apply(step: &Step, revision: Value, file_change: Value) -> Result<Value> {
    let path = format!("/{}", file_change.text("relativePath"));
    let step = if has(step, "manifest") {
        change(step, revision, file_change)
    } else {
        step.clone().with(THEIR_PATH, path)
    };
    step.send().await
}

fn change(step: &Step, revision: Value, file_change: Value) -> Step {
    step.clone().with(
        "manifest",
        json!({"fileTreeRevision": revision, "fileChanges": [file_change]}),
    )
}

pub(super) fn has(step: &Step, name: &str) -> bool {
    step.action.signature().get(name).is_some()
}
