//! Saving a tree of files in an archive, and putting it back exactly.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use arcane_common::{Error, Fault, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use super::listing::Checked;
use super::shell::{Shell, Stat};

const STAMPS: &str = "stamps.tar.gz";
/// The most bytes in the name field of a tar header.
const NAME_BYTES: usize = 100;

/// A file or a folder that a helper has mounted, less some paths below it.
#[derive(Debug, Clone)]
pub struct Tree {
    /// The folder that an archive's names start from.
    pub base: String,
    /// Its own name in an archive.
    pub root: String,
    /// Names in the archive's terms that are neither saved nor touched.
    pub without: Vec<String>,
}

impl Tree {
    pub fn path(&self) -> String {
        self.path_of(&self.root)
    }

    pub fn leaves_out(&self, name: &str) -> bool {
        self.without
            .iter()
            .any(|left_out| with_ancestors(name).any(|above| above == left_out))
    }

    /// What its root is. A link on the way there is refused, because it could lead out of the mount.
    pub async fn look(&self, shell: &Shell) -> Result<Option<Stat>> {
        let paths: Vec<String> = with_ancestors(&self.root)
            .map(|name| self.path_of(name))
            .collect();
        let stats = shell.look_at_all(&paths).await?;
        let (root, above) = stats.split_last().unwrap_or((&None, &[]));
        match above.iter().flatten().all(|stat| stat.is_folder()) {
            true => Ok(*root),
            false => Err(Error::refused(
                "A link or a file stands where a folder on its way should be.",
            )),
        }
    }

    /// The file systems that are mounted below it, in the archive's terms.
    pub async fn mounts_within(&self, shell: &Shell) -> Result<Vec<String>> {
        let table = shell.read("/proc/mounts").await?;
        let (below, base) = (format!("{}/", self.path()), format!("{}/", self.base));
        let table = String::from_utf8_lossy(&table);
        let points = table
            .lines()
            .filter_map(|line| line.split(' ').nth(1))
            .map(unescaped);
        Ok(points
            .filter(|point| point.starts_with(&below))
            .map(|point| point[base.len()..].to_owned())
            .collect())
    }

    /// How large its archive would be. It stops counting soon after `limit`.
    pub async fn measure(&self, shell: &Shell, limit: u64) -> Result<u64> {
        match self.pieces(shell, &[]).await? {
            pieces if pieces.is_empty() => Ok(0),
            pieces => shell.measure(&pieces, limit).await,
        }
    }

    /// Whether there was anything to save.
    pub async fn save(&self, shell: &Shell, archive: &str) -> Result<bool> {
        let pieces = self.pieces(shell, &[]).await?;
        let members: Vec<&[u8]> = pieces
            .iter()
            .map(|path| &path[self.base.len() + 1..])
            .collect();
        if !members.is_empty() {
            shell.pack(archive, &self.base, &members).await?;
        }
        Ok(!members.is_empty())
    }

    /// The folders that its archive lacks, because something below them is left out.
    pub async fn open_folders(&self, shell: &Shell) -> Result<BTreeMap<String, Stat>> {
        let names: Vec<&str> = self
            .without
            .iter()
            .flat_map(|name| ancestors(name))
            .filter(|name| name.len() >= self.root.len())
            .collect();
        let paths: Vec<String> = names.iter().map(|name| self.path_of(name)).collect();
        let found = names.into_iter().zip(shell.look_at_all(&paths).await?);
        Ok(found
            .filter_map(|(name, stat)| {
                Some((name.to_owned(), stat.filter(|stat| stat.is_folder())?))
            })
            .collect())
    }

    /// Removes all of it but `spared`, which are names of files that the archive will replace.
    pub async fn clear(&self, shell: &Shell, spared: &[String]) -> Result<()> {
        match self.pieces(shell, spared).await? {
            pieces if pieces.is_empty() => Ok(()),
            pieces => shell.remove(&pieces).await,
        }
    }

    /// Sets what unpacking does not: the times of folders, and all of those that the archive lacks.
    ///
    /// The helper has no `touch` or `chown`, so this unpacks an archive of bare folders.
    pub async fn stamp(
        &self,
        shell: &Shell,
        checked: &Checked,
        open: &BTreeMap<String, Stat>,
        scratch: &str,
    ) -> Result<()> {
        let names: Vec<&[u8]> = checked
            .folders
            .keys()
            .map(Vec::as_slice)
            .chain(open.keys().map(String::as_bytes))
            .collect();
        let paths: Vec<Vec<u8>> = names
            .iter()
            .map(|name| [self.base.as_bytes(), b"/", name].concat())
            .collect();
        let found: BTreeMap<&[u8], Option<Stat>> = names
            .into_iter()
            .zip(shell.look_at_all(&paths).await?)
            .collect();

        // A name can forge a line of a listing, so only real folders with real folders above them count.
        let (mut stamps, mut real) = (Vec::new(), HashSet::new());
        for (name, stat) in found {
            let parent = name
                .iter()
                .rposition(|byte| *byte == b'/')
                .map(|end| &name[..end]);
            let is_inside = name == self.root.as_bytes()
                || (parent.is_some_and(|parent| real.contains(parent)) && !name.ends_with(b"/.."));
            let saved = str::from_utf8(name).ok().and_then(|name| open.get(name));
            let stamp = match (stat, saved) {
                (Some(stat), _) if !stat.is_folder() => None,
                (_, Some(saved)) => Some(*saved),
                (stat, None) => stat.map(|stat| Stat {
                    modified: checked.folders[name].modified,
                    ..stat
                }),
            };
            if let Some(stamp) = stamp.filter(|_| is_inside) {
                real.insert(name);
                stamps.push((name, stamp));
            }
        }
        if stamps.is_empty() {
            return Ok(());
        }
        let archive = format!("{scratch}/{STAMPS}");
        let unwritable = |error: std::io::Error| {
            Error::new(
                Fault::Failed,
                format!("The times of the folders cannot be set: {error}."),
            )
        };
        shell
            .write(&archive, &bare_folders(&stamps).map_err(unwritable)?)
            .await?;
        shell.unpack(&archive, &self.base, &[]).await
    }

    /// The fewest paths that hold all of the tree, and nothing that it is without or that is `spared`.
    async fn pieces(&self, shell: &Shell, spared: &[String]) -> Result<Vec<Vec<u8>>> {
        let left_out: Vec<String> = self
            .without
            .iter()
            .chain(spared)
            .map(|name| self.path_of(name))
            .collect();
        let (mut pieces, mut open) = (Vec::new(), vec![self.path().into_bytes()]);
        while let Some(path) = open.pop() {
            let is_above = |name: &String| {
                name.as_bytes()
                    .strip_prefix(&path[..])
                    .is_some_and(|rest| rest.starts_with(b"/"))
            };
            if left_out.iter().any(|name| name.as_bytes() == path) {
                continue;
            }
            if left_out.iter().any(is_above)
                && shell.look_at_all(&[&path]).await?[0].is_some_and(Stat::is_folder)
            {
                open.extend(shell.children(&path).await?);
            } else {
                pieces.push(path);
            }
        }
        Ok(pieces)
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.base)
    }
}

fn bare_folders(stamps: &[(&[u8], Stat)]) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
    // Making a folder changes the time of its parent, so each is given once more, from the deepest up.
    for (name, stat) in stamps.iter().chain(stamps.iter().rev()) {
        if name.len() >= NAME_BYTES {
            let long = [name, &b"\0"[..]].concat();
            archive.append(
                &header(b"././@LongLink", EntryType::GNULongName, stat, long.len()),
                &long[..],
            )?;
        }
        archive.append(
            &header(name, EntryType::Directory, stat, 0),
            std::io::empty(),
        )?;
    }
    let mut compressed = archive.into_inner()?;
    compressed.flush()?;
    compressed.finish()
}

/// The name is set as bytes, since not every system that we run on can hold it in a path.
fn header(name: &[u8], kind: EntryType, stat: &Stat, size: usize) -> Header {
    let (mut header, length) = (Header::new_gnu(), name.len().min(NAME_BYTES - 1));
    header.as_old_mut().name[..length].copy_from_slice(&name[..length]);
    header.set_entry_type(kind);
    header.set_mode(stat.mode & 0o7777);
    header.set_uid(stat.uid);
    header.set_gid(stat.gid);
    header.set_mtime(stat.modified.try_into().unwrap_or(0));
    header.set_size(size as u64);
    header.set_cksum();
    header
}

pub fn ancestors(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(end, _)| &name[..end])
}

fn with_ancestors(name: &str) -> impl Iterator<Item = &str> {
    ancestors(name).chain([name])
}

/// The kernel's table has these four in octal.
fn unescaped(point: &str) -> String {
    point
        .replace("\\040", " ")
        .replace("\\011", "\t")
        .replace("\\012", "\n")
        .replace("\\134", "\\")
}
