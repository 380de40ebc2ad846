//! Files of projects, volumes and the build folder: one action each, whatever the version.

mod project;
mod routes;

use arcane_secrets::FileKind;
pub(crate) use project::{OWN_FILES, ProjectFile};
use serde_json::{Value, json};

use self::routes::{Found, THEIR_PATH, apply, fetch, has, is_unlisted_file, look_up, store};
use super::transfer;
use crate::client::Content;
use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

pub(super) async fn list(step: &Step) -> Result<Value> {
    let folder = relative(step.arg("path"))?;
    let is_browsed = has(step, THEIR_PATH);
    let lister = if is_browsed {
        step.raw().with(THEIR_PATH, format!("/{folder}"))
    } else {
        step.raw()
    };
    let listing = lister.send().await?;
    let prefix = if folder.is_empty() {
        String::new()
    } else {
        format!("{folder}/")
    };
    let entries = ["items", "files", "directoryFiles"]
        .into_iter()
        .flat_map(|name| listing.list(name));
    let items = entries.filter_map(|entry| {
        let path = if is_browsed {
            format!("{prefix}{}", entry.text("name"))
        } else {
            entry.text("relativePath").to_owned()
        };
        let size = if entry.flag("isDirectory") {
            &Value::Null
        } else {
            &entry["size"]
        };
        let kind = [("isDirectory", "folder"), ("isSymlink", "link")]
            .into_iter()
            .find(|(flag, _)| entry.flag(flag));
        let kind = kind.map_or("file", |(_, kind)| kind);
        path.starts_with(&prefix)
            .then(|| json!({"path": path, "type": kind, "size": size, "modTime": entry["modTime"]}))
    });
    let items: Vec<Value> = items.collect();
    if items.is_empty() && !folder.is_empty() {
        require_folder(step, &folder).await?;
    }
    Ok(json!({
        "items": items,
        "revision": listing["fileTreeRevision"],
        "note": listing.flag("fileTreeTruncated").then_some("Arcane left some files out of this list."),
    }))
}

/// A mistyped path must not look like a folder with nothing in it.
async fn require_folder(step: &Step, path: &str) -> Result<()> {
    match look_up(step, path).await?.entry {
        Some(entry) if entry["type"] == "folder" => Ok(()),
        Some(entry) => Err(Error::bad_call(format!(
            "{path} is a {}, not a folder.",
            entry.text("type")
        ))),
        None => Err(
            Error::new(Fault::NotFound, format!("Arcane lists no folder {path}."))
                .hint("Leave out `path` to start from the root."),
        ),
    }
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
    Ok(
        json!({"path": path, "content": text.split_inclusive('\n').skip(skipped).collect::<String>()}),
    )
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

    let found = look_up(step, &path).await?;
    let exists = found.entry.is_some()
        || (step.action.domain() == "project" && is_unlisted_file(step, &path).await?);
    if exists && !step.args.flag("overwrite") {
        return Err(exists_already());
    }
    store(step, &path, content, found, exists).await?;
    Ok(written)
}

pub(super) async fn delete(step: &Step) -> Result<Value> {
    let path = file_path(step)?;
    let Found {
        revision, entry, ..
    } = look_up(step, &path).await?;
    let recursive = step.args.flag("recursive");
    match entry {
        None => {
            return Err(
                Error::new(Fault::NotFound, format!("There is no file {path}."))
                    .hint(format!("See `{}.list_files`.", step.action.domain())),
            );
        }
        Some(entry) if entry["type"] == "folder" && !recursive => {
            return Err(Error::refused(format!("{path} is a folder."))
                .hint("Pass `recursive` to delete it with all that it holds."));
        }
        Some(_) => {}
    }
    apply(
        step,
        revision,
        json!({"operation": "delete", "relativePath": path, "recursive": recursive}),
    )
    .await?;
    Ok(json!({"deleted": path}))
}

pub(super) async fn create_folder(step: &Step) -> Result<Value> {
    let path = file_path(step)?;
    let revision = look_up(step, &path).await?.revision;
    apply(
        step,
        revision,
        json!({"operation": "create_folder", "relativePath": path}),
    )
    .await?;
    Ok(json!({"created": path}))
}

fn masked(step: &Step, kind: FileKind, text: &str) -> String {
    if step.shows_secrets() {
        text.to_owned()
    } else {
        step.with_known(|known| kind.mask(&crate::output::without_escapes(text), known))
    }
}

fn file_path(step: &Step) -> Result<String> {
    Some(relative(step.arg("path"))?)
        .filter(|path| !path.is_empty())
        .ok_or_else(|| Error::bad_call("`path` must name something below the root."))
}

/// The path from the root, without `.` segments or surplus slashes.
pub(crate) fn relative(path: &str) -> Result<String> {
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
