//! What arcane-mcp's helper container does to files, in place of its shell script.
//!
//! The simulation has no owners, modes or links, so only names and texts are kept. An archive is a real tar.

use std::io::{self, Read};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Files, Host, digest};
use crate::compose::Mount;

/// A helper is known by this variable.
pub const SCRIPT_VARIABLE: &str = "ARCANE_MCP_SCRIPT";
const PROJECTS: &str = "/app/data/projects";

/// Is given each command's verb and first argument.
pub type CommandRule = Arc<dyn Fn(&str) -> Fate + Send + Sync>;

/// What becomes of a command that a helper is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Runs,
    /// It fails as on a full disk.
    Fails,
    /// It neither runs nor is answered.
    Hangs,
    BreaksTerminal,
    RunsAndBreaksTerminal,
}

pub struct Helper {
    mounts: Vec<Mount>,
    /// By their paths in the helper. A folder with nothing in it ends in a slash.
    files: Files,
}

impl Helper {
    pub fn new(mounts: Vec<Mount>) -> Self {
        Self {
            mounts,
            files: Files::new(),
        }
    }

    /// Runs a command on the files as the host has them now, and gives its output.
    pub fn run(&mut self, host: &mut Host, verb: &str, args: &[Vec<u8>]) -> Result<String, String> {
        for mount in &self.mounts {
            self.files
                .retain(|path, _| rest(&mount.target, path).is_none());
            for (root, files) in stores(host, mount) {
                let mounted = files.iter().filter_map(|(name, text)| {
                    Some((
                        rest(&mount.source, &format!("{root}/{name}"))?.to_owned(),
                        text,
                    ))
                });
                self.files.extend(
                    mounted.map(|(path, text)| (format!("{}{path}", mount.target), text.clone())),
                );
            }
        }
        let before = self.files.clone();
        let names: Vec<String> = args
            .iter()
            .map(|arg| String::from_utf8_lossy(arg).replace("/./", "/"))
            .collect();
        let names: Vec<&str> = names
            .iter()
            .map(|name| name.trim_end_matches("/.").trim_end_matches('/'))
            .collect();
        let output = match (verb, &names[..]) {
            ("write", [path, ..]) => self.put(path, inflated(&args[2..].concat())),
            ("look", paths) => Ok(paths.iter().map(|path| self.stat(host, path)).collect()),
            _ => self.command(verb, &names),
        };
        let folders: Vec<String> = self
            .files
            .keys()
            .filter(|path| path.ends_with('/') && self.under(path).count() > 1)
            .cloned()
            .collect();
        self.files.retain(|path, _| !folders.contains(path));
        if self.files != before {
            self.store(host);
        }
        if let ("unpack", [_, folder, ..]) = (verb, &names[..]) {
            self.rediscover(host, folder);
        }
        output
    }

    fn command(&mut self, verb: &str, args: &[&str]) -> Result<String, String> {
        match (verb, args) {
            ("names", [folder]) => {
                let names = self
                    .under(folder)
                    .filter_map(|(path, _)| path[folder.len()..].split('/').nth(1));
                let names: std::collections::BTreeSet<&str> =
                    names.filter(|name| !name.is_empty()).collect();
                Ok(names.into_iter().map(|name| format!("{name}/")).collect())
            }
            ("find", [folder, _]) => Ok(self
                .under(folder)
                .map(|(path, _)| format!("{path}\n"))
                .collect()),
            ("show", ["/proc/mounts"]) => Ok(String::new()),
            ("show" | "stream", [path]) => self.text(path),
            ("copy", [from, to]) => self.put(to, self.text(from)?),
            ("make", [folder]) => self.put(&format!("{folder}/"), String::new()),
            ("space", _) => Ok("100000000 4096\n".to_owned()),
            ("inflate", [from, to]) => {
                let whole = self.text(to).unwrap_or_default()
                    + &self.entries(from)?.into_values().collect::<String>();
                self.files.remove(*from);
                self.put(to, whole)
            }
            ("remove", paths) => {
                self.files
                    .retain(|path, _| paths.iter().all(|removed| rest(removed, path).is_none()));
                Ok(String::new())
            }
            ("measure", paths) => Ok(paths
                .iter()
                .flat_map(|path| self.under(path))
                .map(|(_, text)| format!("{}\n", text.len()))
                .collect()),
            ("pack", [archive, base, members @ ..]) => self.put(
                archive,
                self.pack(base, members)
                    .map_err(|error| error.to_string())?,
            ),
            ("entries", [archive]) => {
                let line = |(name, text): (&String, &String)| {
                    let kind = if name.ends_with('/') { 'd' } else { '-' };
                    format!(
                        "{kind}rwxr-xr-x 0/0 {} 2026-01-01 00:00:00 {name}\n",
                        text.len()
                    )
                };
                Ok(self.entries(archive)?.iter().map(line).collect())
            }
            ("extract", [archive, file]) => {
                self.put(file, self.entries(archive)?.into_values().collect())
            }
            ("unpack", [archive, base, members @ ..]) => {
                let mut entries = self.entries(archive)?;
                entries.retain(|name, _| {
                    members.is_empty() || members.iter().any(|member| rest(member, name).is_some())
                });
                self.files.extend(entries.into_iter().map(|(name, text)| {
                    (format!("{base}/{}", name.trim_start_matches("./")), text)
                }));
                Ok(String::new())
            }
            _ => Err(format!("{verb}: not in the demo")),
        }
    }

    /// A file's time stands for its content, except that of an index, which was written just now.
    fn stat(&self, host: &Host, path: &str) -> String {
        match self.files.get(path) {
            Some(text) if path.ends_with(".tar") => format!(
                "81a4 {} {} 0 0 1\n",
                text.len(),
                u32::from_str_radix(&digest(text)[..7], 16).unwrap_or(0)
            ),
            Some(text) => format!(
                "81a4 {} {} 0 0 1\n",
                text.len(),
                Timestamp::now().as_second()
            ),
            None if self.under(path).next().is_some()
                || self.mounts.iter().any(|mount| mount.target == path) =>
            {
                format!("41ed 0 0 0 0 {}\n", self.inode(host, path).unwrap_or(1))
            }
            None => "-\n".to_owned(),
        }
    }

    /// A project's folder is told from an earlier one at its path by the time when it was made.
    fn inode(&self, host: &Host, path: &str) -> Option<i64> {
        let mount = self.mounts.iter().find(|mount| mount.target == path)?;
        let mut projects = host.projects.iter().chain(host.trash.iter().rev());
        let project = projects.find(|project| project.path() == mount.source)?;
        Some(project.created.as_microsecond())
    }

    fn pack(&self, base: &str, members: &[&str]) -> io::Result<String> {
        let mut archive = tar::Builder::new(Vec::new());
        for member in members {
            let (path, root) = (format!("{base}/{member}"), format!("{base}/{member}/"));
            let empty = String::new();
            let root = (!self.files.contains_key(&path) && !self.files.contains_key(&root))
                .then_some((&root, &empty));
            for (path, text) in root.into_iter().chain(self.under(&path)) {
                let mut header = tar::Header::new_gnu();
                header.set_entry_type(if path.ends_with('/') {
                    tar::EntryType::Directory
                } else {
                    tar::EntryType::Regular
                });
                header.set_size(text.len() as u64);
                archive.append_data(&mut header, &path[base.len() + 1..], text.as_bytes())?;
            }
        }
        String::from_utf8(archive.into_inner()?).map_err(io::Error::other)
    }

    /// One of Arcane's simulated backups is a JSON object, and has the folders of its files too.
    fn entries(&self, archive: &str) -> Result<Files, String> {
        let text = self.text(archive)?;
        if let Ok(files) = serde_json::from_str::<Files>(&text) {
            let folders = files.keys().flat_map(|name| {
                name.match_indices('/')
                    .map(|(at, _)| (name[..=at].to_owned(), String::new()))
            });
            return Ok(folders
                .chain(files.clone())
                .map(|(name, text)| (format!("./{name}"), text))
                .collect());
        }
        let read = |entry: io::Result<tar::Entry<&[u8]>>| {
            let entry = entry?;
            let name = String::from_utf8_lossy(&entry.path_bytes())
                .trim_end_matches('/')
                .to_owned();
            let slash = if entry.header().entry_type().is_dir() {
                "/"
            } else {
                ""
            };
            Ok((name + slash, io::read_to_string(entry)?))
        };
        let entries: io::Result<Files> = tar::Archive::new(text.as_bytes())
            .entries()
            .and_then(|entries| entries.map(read).collect());
        entries.map_err(|_| "tar: invalid tar magic".to_owned())
    }

    fn store(&self, host: &mut Host) {
        for mount in self.mounts.iter().filter(|mount| !mount.read_only) {
            for (root, files) in stores(host, mount) {
                files.retain(|name, _| rest(&mount.source, &format!("{root}/{name}")).is_none());
                for (path, text) in self.under(&mount.target) {
                    let on_host = format!("{}{}", mount.source, &path[mount.target.len()..]);
                    let name = on_host
                        .strip_prefix(&format!("{root}/"))
                        .filter(|name| !name.is_empty());
                    files.extend(name.map(|name| (name.to_owned(), text.clone())));
                }
            }
        }
    }

    /// Arcane lists a kept folder as a project again once a file in it is written.
    fn rediscover(&self, host: &mut Host, folder: &str) {
        let name = self
            .mounts
            .iter()
            .filter(|mount| mount.source == PROJECTS)
            .find_map(|mount| rest(&mount.target, folder));
        if let Some(position) = host
            .trash
            .iter()
            .rposition(|project| name == Some(&format!("/{}", project.folder)))
        {
            let mut project = host.trash.remove(position);
            project.id = host.new_uuid();
            host.projects.push(project);
        }
    }

    fn under<'s>(
        &'s self,
        folder: &str,
    ) -> impl Iterator<Item = (&'s String, &'s String)> + use<'s> {
        let folder = folder.trim_end_matches('/').to_owned();
        self.files
            .iter()
            .filter(move |(path, _)| rest(&folder, path).is_some())
    }

    fn text(&self, path: &str) -> Result<String, String> {
        self.files
            .get(path)
            .cloned()
            .ok_or_else(|| format!("{path}: No such file or directory"))
    }

    fn put(&mut self, path: &str, text: String) -> Result<String, String> {
        self.files.insert(path.to_owned(), text);
        Ok(String::new())
    }
}

/// The simulation holds only text, so what is compressed is stored as what it stands for.
fn inflated(bytes: &[u8]) -> String {
    let mut text = String::new();
    match flate2::read::GzDecoder::new(bytes).read_to_string(&mut text) {
        Ok(_) if bytes.starts_with(b"\x1f\x8b") => text,
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

/// The sets of files that a mount can reach, each with the path or the name that it goes by.
fn stores<'h>(host: &'h mut Host, mount: &Mount) -> Vec<(String, &'h mut Files)> {
    if mount.is_volume() {
        return Vec::from_iter(
            host.volumes
                .get_mut(&mount.source)
                .map(|volume| (mount.source.clone(), &mut volume.files)),
        );
    }
    let live: Vec<String> = host
        .projects
        .iter()
        .map(|project| project.folder.clone())
        .collect();
    let kept = host
        .trash
        .iter_mut()
        .filter(|project| !live.contains(&project.folder));
    host.projects
        .iter_mut()
        .chain(kept)
        .map(|project| (project.path(), &mut project.files))
        .collect()
}

/// What follows `folder` in a path that is it or lies below it.
fn rest<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    path.strip_prefix(folder)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}
