//! Files of projects, volumes and the build folder: one action each, whatever the version.
//!
//! Newer servers have a workspace, which is changed through a manifest with the tree's revision. Older
//! ones browse a folder at a time, with a route for each kind of change.

mod project;

use arcane_secrets::FileKind;
pub(crate) use project::ProjectFile;
use serde_json::{Value, json};

use super::transfer;
use crate::client::{Attachment, Content};
use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

/// The largest file that Arcane's workspace handles, and so the largest that is read as text.
const MAX_FILE_BYTES: usize = 10 << 20;
/// Arcane's `path`, which our own parameter of that name hides.
const THEIR_PATH: &str = "arcane.path";

pub(super) async fn list(step: &Step) -> Result<Value> {
    let folder = relative(step.arg("path"))?;
    let is_browsed = has(step, THEIR_PATH);
    let lister = if is_browsed { step.raw().with(THEIR_PATH, format!("/{folder}")) } else { step.raw() };
    let listing = lister.send().await?;
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let entries = ["items", "files", "directoryFiles"].into_iter().flat_map(|name| listing.list(name));
    let items = entries.filter_map(|entry| {
        let path = if is_browsed {
            format!("{prefix}{}", entry.text("name"))
        } else {
            entry.text("relativePath").to_owned()
        };
        let size = if entry.flag("isDirectory") { &Value::Null } else { &entry["size"] };
        let kind =
            [("isDirectory", "folder"), ("isSymlink", "link")].into_iter().find(|(flag, _)| entry.flag(flag));
        let kind = kind.map_or("file", |(_, kind)| kind);
        path.starts_with(&prefix)
            .then(|| json!({"path": path, "type": kind, "size": size, "modTime": entry["modTime"]}))
    });
    Ok(json!({
        "items": items.collect::<Vec<_>>(),
        "revision": listing["fileTreeRevision"],
        "note": listing.flag("fileTreeTruncated").then_some("Arcane left some files out of this list."),
    }))
}

pub(super) async fn read(step: &Step) -> Result<Value> {
    let path = file_path(step)?;
    let text = if step.action.domain() == "project" {
        let file = ProjectFile::find(step, &path).await?;
        let text = match &file.text {
            Some(text) => text.clone(),
            None => fetch(step, &path).await?,
        };
        file.masked(step, &text)
    } else {
        masked(step, FileKind::of(&path), &fetch(step, &path).await?)
    };
    let skipped = usize::try_from(step.args.number("startLine") - 1).unwrap_or(0);
    Ok(json!({"path": path, "content": text.split_inclusive('\n').skip(skipped).collect::<String>()}))
}

pub(super) async fn write(step: &Step) -> Result<Value> {
    let path = file_path(step)?;
    let content = match (step.args.get("content"), step.args.contains_key("file")) {
        (Some(text), false) => Content::Memory(text.text("").to_owned().into()),
        (None, true) => transfer::local_file(step)?.content,
        _ => return Err(Error::bad_call("Give either `content` or `file`.")),
    };
    let exists_already =
        || Error::refused(format!("{path} exists.")).hint("Pass `overwrite` to replace it whole.");
    let written = json!({"path": path, "bytes": content.size()});
    if step.action.domain() == "project" {
        let file = ProjectFile::find(step, &path).await?;
        file.check(step.arg("content"))?;
        if let Some(text) = file.text.as_ref() {
            if !text.is_empty() && !step.args.flag("overwrite") {
                return Err(exists_already());
            }
            return file.save(step, step.arg("content")).await.map(|()| written);
        }
    }

    let Found { revision, entry, has_parent } = look_up(step, &path).await?;
    let exists =
        entry.is_some() || (step.action.domain() == "project" && is_unlisted_file(step, &path).await?);
    if exists && !step.args.flag("overwrite") {
        return Err(exists_already());
    }
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let file = Attachment { field: "file".to_owned(), name: name.to_owned(), content };
    if has(step, "manifest") {
        let operation = if exists { "update_file" } else { "create_file" };
        change(step, revision, json!({"operation": operation, "relativePath": path, "uploadIndex": 0}))
            .send_with(vec![file])
            .await?;
    } else if has(step, "arcane.content") {
        step.clone().with(THEIR_PATH, &*path).with("arcane.content", step.arg("content")).send().await?;
    } else {
        if !has_parent {
            about_same_root(step, "create_folder", folder).await?;
        }
        transfer::send_file(&step.clone().with(THEIR_PATH, format!("/{folder}")), file).await?;
    }
    Ok(written)
}

pub(super) async fn delete(step: &Step) -> Result<Value> {
    let path = file_path(step)?;
    let Found { revision, entry, .. } = look_up(step, &path).await?;
    let recursive = step.args.flag("recursive");
    match entry {
        None => {
            return Err(Error::new(Fault::NotFound, format!("There is no file {path}."))
                .hint(format!("See `{}.list_files`.", step.action.domain())));
        }
        Some(entry) if entry["type"] == "folder" && !recursive => {
            return Err(Error::refused(format!("{path} is a folder."))
                .hint("Pass `recursive` to delete it with all that it holds."));
        }
        Some(_) => {}
    }
    apply(step, revision, json!({"operation": "delete", "relativePath": path, "recursive": recursive}))
        .await?;
    Ok(json!({"deleted": path}))
}

pub(super) async fn create_folder(step: &Step) -> Result<Value> {
    let path = file_path(step)?;
    let revision = look_up(step, &path).await?.revision;
    apply(step, revision, json!({"operation": "create_folder", "relativePath": path})).await?;
    Ok(json!({"created": path}))
}

/// The file's real text.
async fn fetch(step: &Step, path: &str) -> Result<String> {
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
    text.filter(|text| text.len() <= MAX_FILE_BYTES && !text.contains('\0')).ok_or_else(|| {
        Error::new(
            Fault::Failed,
            format!("{path} is not UTF-8 text, or is over the limit of {} MiB.", MAX_FILE_BYTES >> 20),
        )
        .hint(format!("`{}.download_file` saves it as it is.", step.action.domain()))
    })
}

fn masked(step: &Step, kind: FileKind, text: &str) -> String {
    if step.shows_secrets() { text.to_owned() } else { step.with_known(|known| kind.mask(text, known)) }
}

/// What the listings say of a path.
struct Found {
    revision: Value,
    entry: Option<Value>,
    has_parent: bool,
}

/// Walks down from the root, because a listing does not tell a missing folder, or a link to one, from an empty one.
async fn look_up(step: &Step, path: &str) -> Result<Found> {
    let mut listing = about_same_root(step, "list_files", "").await?;
    let revision = listing["revision"].take();
    let is_whole_tree = step.action.domain() == "project" || has(step, "manifest");
    let entry_at = |listing: &Value, path: &str| {
        listing.list("items").iter().find(|entry| entry["path"] == path).cloned()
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
            None => return Ok(Found { revision, entry: None, has_parent: false }),
        }
    }
    Ok(Found { revision, entry: entry_at(&listing, path), has_parent: true })
}

/// A project's listing leaves out deep files, and folders such as `build`, so only a read can tell.
async fn is_unlisted_file(step: &Step, path: &str) -> Result<bool> {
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
    step.call(&format!("{}.{verb}", step.action.domain()), args.into()).await
}

/// Makes a change that carries no content.
async fn apply(step: &Step, revision: Value, file_change: Value) -> Result<Value> {
    let path = format!("/{}", file_change.text("relativePath"));
    let step = if has(step, "manifest") {
        change(step, revision, file_change)
    } else {
        step.clone().with(THEIR_PATH, path)
    };
    step.send().await
}

fn change(step: &Step, revision: Value, file_change: Value) -> Step {
    step.clone().with("manifest", json!({"fileTreeRevision": revision, "fileChanges": [file_change]}))
}

fn has(step: &Step, name: &str) -> bool {
    step.action.signature().get(name).is_some()
}

fn file_path(step: &Step) -> Result<String> {
    Some(relative(step.arg("path"))?)
        .filter(|path| !path.is_empty())
        .ok_or_else(|| Error::bad_call("`path` must name something below the root."))
}

/// The path from the root, without `.` segments or surplus slashes.
pub(crate) fn relative(path: &str) -> Result<String> {
    let segments: Vec<&str> = path.split('/').filter(|segment| !["", "."].contains(segment)).collect();
    if segments.contains(&"..") || path.contains(|c: char| c.is_control() || c == '\\') {
        return Err(Error::bad_call("A path must not hold `..`, a backslash or control characters."));
    }
    Ok(segments.join("/"))
}
