//! The files of a project or a volume. 2.x lists the whole tree with its revision, and 3.0 one folder with none.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Call, Fault, Reply, data};
use crate::compose::{COMPOSE_FILE, ENV_FILE, OVERRIDE_FILE};
use crate::host::{Files, Host, digest};
use crate::json::with;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    file_tree_revision: String,
    file_changes: Vec<Change>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Change {
    operation: String,
    relative_path: String,
    upload_index: Option<usize>,
    baseline_index: Option<usize>,
    recursive: bool,
}

pub fn tree(host: &mut Host, call: &Call) -> Answer {
    let workspace = Workspace::open(host, call)?;
    if workspace.is_whole {
        return data(workspace.tree());
    }
    let (paths, folder) = (workspace.paths(), call.query("path"));
    if !folder.is_empty() && !paths.contains(checked(folder)?) {
        return Err(Fault::problem(404, "workspace path not found"));
    }
    let is_child = |path: &&str| path.rsplit_once('/').unwrap_or_default().0 == folder;
    data(workspace.listing(paths.into_iter().filter(is_child), ""))
}

pub fn file(host: &mut Host, call: &Call) -> Answer {
    let (workspace, path) = (Workspace::open(host, call)?, call.query("relativePath"));
    let content =
        json!({ "content": workspace.read(path)?, "mimeType": "text/plain; charset=utf-8" });
    data(with(workspace.entry(path), content))
}

pub fn download(host: &mut Host, call: &Call) -> Answer {
    let text = Workspace::open(host, call)?
        .read(call.query("relativePath"))?
        .clone();
    Ok(Reply::Bytes("application/octet-stream", text.into()))
}

/// All changes or none. Nothing checks what the files hold, so a broken include is saved.
pub fn update(host: &mut Host, call: &Call) -> Answer {
    let (manifest, workspace): (Manifest, _) =
        (call.json_part("manifest")?, Workspace::open(host, call)?);
    if workspace.is_whole && manifest.file_tree_revision.is_empty() {
        return Err(Fault::problem(400, "workspace revision is required"));
    }
    if !(1..=500).contains(&manifest.file_changes.len()) {
        return Err(Fault::problem(
            400,
            "fileChanges must contain between 1 and 500 changes",
        ));
    }
    if workspace.is_whole && manifest.file_tree_revision != workspace.revision() {
        return Err(Fault::problem(
            409,
            "workspace changed; refresh it and try again",
        ));
    }
    let mut files = workspace.files.clone();
    let uploads = call
        .parts
        .iter()
        .filter(|part| part.name == "files" && part.is_file);
    let uploads: Vec<&String> = uploads.map(|part| &part.text).collect();
    for change in &manifest.file_changes {
        change.apply(&mut files, &uploads)?;
    }
    if workspace
        .protected
        .iter()
        .any(|name| files.get(*name) != workspace.files.get(*name))
    {
        return Err(Fault::problem(
            403,
            "protected project configuration cannot be modified through the workspace",
        ));
    }
    *workspace.files = files;
    data(match workspace.is_whole {
        true => workspace.tree(),
        false => json!({ "message": "Workspace updated successfully" }),
    })
}

impl Change {
    fn apply(&self, files: &mut Files, uploads: &[&String]) -> Result<(), Fault> {
        let path = checked(&self.relative_path)?;
        let upload = |index: Option<usize>| {
            index
                .and_then(|index| uploads.get(index).copied())
                .ok_or(Fault::problem(400, "upload index is out of range"))
        };
        let exists = files.keys().any(|name| is_within(name, path));
        match self.operation.as_str() {
            "create_file" | "create_folder" if exists => {
                return Err(Fault::problem(
                    409,
                    format!("workspace path already exists: {path}"),
                ));
            }
            "create_file" => {
                drop(files.insert(path.to_owned(), upload(self.upload_index)?.clone()))
            }
            "create_folder" => drop(files.insert(format!("{path}/"), String::new())),
            _ if !exists => {
                return Err(Fault::problem(
                    404,
                    format!("workspace path not found: {path}"),
                ));
            }
            "update_file" => {
                let file = files
                    .get_mut(path)
                    .ok_or(Fault::problem(400, format!("path is a folder: {path}")))?;
                if self.baseline_index.is_some() && upload(self.baseline_index)? != file {
                    let detail = "file content changed since it was loaded: workspace changed; refresh it and try again";
                    return Err(Fault::problem(409, detail));
                }
                file.clone_from(upload(self.upload_index)?);
            }
            "delete" => {
                let folder = format!("{path}/");
                if !self.recursive
                    && files
                        .keys()
                        .any(|name| name.starts_with(&folder) && *name != folder)
                {
                    return Err(Fault::problem(409, "folder is not empty"));
                }
                files.retain(|name, _| !is_within(name, path));
            }
            other @ ("rename" | "move" | "restore_file") => {
                return Err(Fault::problem(501, format!("{other} is not in the demo")));
            }
            other => {
                return Err(Fault::problem(
                    400,
                    format!("unsupported workspace operation {other:?}"),
                ));
            }
        }
        Ok(())
    }
}

struct Workspace<'a> {
    files: &'a mut Files,
    root: String,
    modified: Timestamp,
    /// What a project's update route owns is out of reach here.
    protected: &'static [&'static str],
    is_whole: bool,
}

impl<'a> Workspace<'a> {
    fn open(host: &'a mut Host, call: &Call) -> Result<Workspace<'a>, Fault> {
        let is_whole = host.version.is_before([3, 0, 0]);
        if let Some(name) = call.path.get("volumeName") {
            let volume = host
                .volumes
                .get_mut(name)
                .ok_or(Fault::problem(404, "volume not found"))?;
            return Ok(Workspace {
                root: String::new(),
                modified: volume.created,
                files: &mut volume.files,
                protected: &[],
                is_whole,
            });
        }
        let project = host
            .project(call.path("projectId"))
            .map_err(|_| Fault::problem(404, "Project not found"))?;
        let protected = &[COMPOSE_FILE, OVERRIDE_FILE, ENV_FILE];
        Ok(Workspace {
            root: project.path(),
            modified: project.updated,
            files: &mut project.files,
            protected,
            is_whole,
        })
    }

    fn read(&self, path: &str) -> Result<&String, Fault> {
        let path = checked(path)?;
        if self.protected.contains(&path) {
            return Err(Fault::problem(
                403,
                "project configuration is not part of the workspace",
            ));
        }
        if !self.files.contains_key(path) && self.paths().contains(path) {
            return Err(Fault::problem(400, "workspace path is a directory"));
        }
        self.files
            .get(path)
            .ok_or(Fault::problem(404, "workspace file not found"))
    }

    /// Every file and folder.
    fn paths(&self) -> BTreeSet<&str> {
        let names = self
            .files
            .keys()
            .filter(|name| !self.protected.contains(&name.as_str()));
        names
            .flat_map(|name| {
                name.match_indices('/')
                    .map(|(at, _)| &name[..at])
                    .chain([name.trim_end_matches('/')])
            })
            .collect()
    }

    /// A project's covers names only, and leaves a change of content to `baselineIndex`.
    fn revision(&self) -> String {
        let is_volume = self.protected.is_empty();
        digest(json!([self.paths(), is_volume.then_some(&self.files)]).to_string())
    }

    fn tree(&self) -> Value {
        self.listing(self.paths().into_iter(), &self.revision())
    }

    fn listing<'p>(&self, paths: impl Iterator<Item = &'p str>, revision: &str) -> Value {
        let entries = paths.map(|path| {
            let is_folder = !self.files.contains_key(path);
            with(
                self.entry(path),
                json!({ "isDirectory": is_folder, "isSymlink": false, "modTime": self.modified.to_string() }),
            )
        });
        json!({ "files": entries.collect::<Vec<_>>(), "fileTreeRevision": revision, "fileTreeTruncated": false })
    }

    fn entry(&self, path: &str) -> Value {
        let file = self.files.get(path);
        json!({
            "name": path.rsplit('/').next(), "path": format!("{}/{path}", self.root), "relativePath": path,
            "size": file.map_or(0, String::len), "editable": file.is_some(),
        })
    }
}

/// The path without a leading `./`, if it stays inside the workspace.
fn checked(path: &str) -> Result<&str, Fault> {
    let path = path.trim_start_matches("./");
    if path
        .split('/')
        .any(|segment| ["", ".", ".."].contains(&segment))
    {
        return Err(Fault::problem(
            403,
            format!("invalid workspace path: {path}"),
        ));
    }
    Ok(path)
}

fn is_within(name: &str, path: &str) -> bool {
    name.strip_prefix(path)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
