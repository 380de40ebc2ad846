//! A checkpoint as one file: a tar of its entry, its manifest, its archives and their checksums.
//!
//! One that is read comes from outside, and a helper will unpack it as root. So all of it is checked here first.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use arcane_common::{Error, Result};
use sha2::{Digest, Sha256};
use tar::{Archive, EntryType, Header};

use crate::checkpoint::coverage::is_system_path;
use crate::checkpoint::save::archive_name;
use crate::checkpoint::turn::tree_of;
use crate::files::relative;
use crate::model::{BACKUP_VOLUME, compose_name};
use crate::vault::format::{self, Entry, Manifest, Part, Source};
use crate::vault::{MANIFEST, Vault};

pub const ENTRY: &str = "entry.json";
pub const SUMS: &str = "SHA256SUMS";
pub const BLOCK: usize = 512;
const MAX_TEXT_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 1_000;

/// A file that has been checked.
pub struct Packed {
    pub entry: Entry,
    pub manifest: Manifest,
    /// Where each of its files begins, and how long that is.
    pub places: BTreeMap<String, (u64, u64)>,
}

pub fn header(name: &str, bytes: u64) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_size(bytes);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_cksum();
    header
}

/// A line of `SHA256SUMS`, as `sha256sum` reads it.
pub fn sum_line(name: &str, sum: Sha256) -> String {
    format!("{:x}  {name}\n", sum.finalize())
}

pub fn read(mut file: &File) -> Result<Packed> {
    let (mut places, mut sums) = (BTreeMap::new(), String::new());
    file.rewind().map_err(damaged)?;
    for entry in Archive::new(BufReader::new(file))
        .entries()
        .map_err(damaged)?
        .raw(true)
        .take(MAX_FILES)
    {
        let (mut entry, mut sum) = (entry.map_err(damaged)?, Sha256::new());
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        io::copy(&mut entry, &mut sum).map_err(damaged)?;
        if name != SUMS {
            sums += &sum_line(&name, sum);
        }
        places.insert(name, (entry.raw_file_position(), entry.size()));
    }
    let open = |name: &str| {
        let (start, bytes) = places
            .get(name)
            .ok_or_else(|| refusal(&format!("it has no {name}")))?;
        let mut file = file;
        file.seek(SeekFrom::Start(*start)).map_err(damaged)?;
        Ok::<_, Error>(BufReader::new(file).take(*bytes))
    };
    let text = |name: &str| {
        let mut text = Vec::new();
        open(name)?
            .take(MAX_TEXT_BYTES)
            .read_to_end(&mut text)
            .map(|_| text)
            .map_err(damaged)
    };
    let manifest: Manifest = format::parse("Its manifest", &text(MANIFEST)?)?;
    if text(SUMS)? != sums.as_bytes() {
        return Err(refusal("its checksums do not match"));
    }
    let entry =
        serde_json::from_slice(&text(ENTRY)?).map_err(|_| refusal("its entry cannot be read"))?;
    check_manifest(&manifest)?;
    for (position, part) in manifest.parts.iter().enumerate() {
        let Some(seal) = part.archive else { continue };
        let archive = open(&archive_name(position))?;
        if archive.limit() != seal.bytes {
            return Err(refusal(
                "an archive has another size than the manifest says",
            ));
        }
        check_archive(archive, &tree_of(part).root)?;
    }
    Ok(Packed {
        entry,
        manifest,
        places,
    })
}

fn check_manifest(manifest: &Manifest) -> Result<()> {
    let is_plain = |path: &str| relative(path).is_ok_and(|plain| plain == path);
    let is_volume = |name: &str| {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        is_name && name != BACKUP_VOLUME && !Vault::is_volume(name)
    };
    let is_sound = |part: &Part| {
        let root = tree_of(part).root;
        let is_inside = |name: &String| {
            is_plain(name) && (*name == root || name.starts_with(&format!("{root}/")))
        };
        let has_sound_source = match &part.source {
            Source::Project(path) => is_plain(path) && manifest.project.is_some(),
            Source::Volume(name) | Source::Anonymous(name) => is_volume(name) && part.is_data,
            Source::Host(path) => {
                path.strip_prefix('/').is_some_and(is_plain)
                    && !is_system_path(path)
                    && part.is_data
            }
        };
        has_sound_source
            && part
                .without
                .iter()
                .all(|path| is_plain(path) && !path.is_empty())
            && part.open_folders.keys().all(is_inside)
    };
    let has_sound_project = manifest.project.as_ref().is_none_or(|project| {
        is_plain(&project.compose_file) && !compose_name(&project.name).is_empty()
    });
    match has_sound_project && !manifest.parts.is_empty() && manifest.parts.iter().all(is_sound) {
        true => Ok(()),
        false => Err(refusal(
            "its manifest names a path or a volume that no checkpoint may have",
        )),
    }
}

/// Every entry must lie under `root`, and be reached through no link. Extended headers are refused, because
/// two programs can read them differently.
fn check_archive(archive: impl Read, root: &str) -> Result<()> {
    let (mut leaves, mut files) = (HashSet::new(), HashSet::new());
    for entry in Archive::new(archive).entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let (kind, whole) = (entry.header().entry_type(), entry.path_bytes().into_owned());
        let name = whole.strip_suffix(b"/").unwrap_or(&whole);
        let is_inside = name
            .strip_prefix(root.as_bytes())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
            && !name.contains(&0)
            && name
                .split(|byte| *byte == b'/')
                .all(|part| ![&b""[..], b".", b".."].contains(&part));
        let mut way =
            (0..=name.len()).filter(|end| name.get(*end).is_none_or(|byte| *byte == b'/'));
        let is_direct = !way.any(|end| leaves.contains(&name[..end]));
        let is_allowed = match kind {
            EntryType::Regular => true,
            EntryType::Directory | EntryType::Symlink | EntryType::Fifo => entry.size() == 0,
            EntryType::Link => {
                entry.size() == 0
                    && entry
                        .link_name_bytes()
                        .is_some_and(|target| files.contains(&*target))
            }
            _ => false,
        };
        if !is_inside
            || !is_direct
            || !is_allowed
            || entry.pax_extensions().map_err(damaged)?.is_some()
        {
            return Err(refusal(&format!(
                "its entry {:?} leads out of its place, or is a device",
                String::from_utf8_lossy(name)
            )));
        }
        match kind {
            EntryType::Regular => drop(files.insert(name.to_vec())),
            EntryType::Symlink => drop(leaves.insert(name.to_vec())),
            _ => {}
        }
    }
    Ok(())
}

fn refusal(why: &str) -> Error {
    Error::refused(format!("The file is no sound checkpoint: {why}."))
        .hint("Nothing was stored. It must be as `checkpoint.download` wrote it.")
}

fn damaged(_: io::Error) -> Error {
    refusal("it is cut short, or no tar archive")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(entries: &[(EntryType, &str, &str)]) -> bool {
        let mut archive = tar::Builder::new(Vec::new());
        for (kind, name, target) in entries {
            let mut header = header(name, 0);
            header.set_entry_type(*kind);
            header.set_link_name_literal(target).unwrap();
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
        }
        check_archive(&archive.into_inner().unwrap()[..], "data").is_ok()
    }

    #[test]
    fn links_are_allowed_as_long_as_nothing_is_written_through_them() {
        use EntryType::{Directory, Link, Regular, Symlink};
        assert!(check(&[
            (Directory, "data/", ""),
            (Symlink, "data/out", "/etc"),
            (Regular, "data/a", ""),
            (Link, "data/b", "data/a")
        ]));
        assert!(!check(&[
            (Symlink, "data/out", "/etc"),
            (Regular, "data/out/passwd", "")
        ]));
        assert!(!check(&[
            (Symlink, "data/out", "/etc"),
            (Directory, "data/out/", "")
        ]));
        assert!(!check(&[(Link, "data/b", "/vault/checkpoints/index.json")]));
    }

    #[test]
    fn no_name_that_is_let_through_leads_out_of_the_root() {
        const PIECES: &[&str] = &["data", "data/", "/", ".", "..", "a", " ", "\\", "\n"];
        arcane_harness::fuzz(2_000, arcane_harness::text_of(PIECES, 1..8), |name| {
            let mut steps = name.split('/');
            let stays_inside = steps.next() == Some("data") && steps.all(|step| step != "..");
            assert!(stays_inside || !check(&[(EntryType::Regular, &name, "")]));
        });
    }

    #[test]
    fn a_name_outside_the_root_or_a_device_is_refused() {
        for name in [
            "/data/a",
            "database",
            "data/../a",
            "../data",
            "data//a",
            "other",
        ] {
            assert!(!check(&[(EntryType::Regular, name, "")]), "{name}");
        }
        assert!(!check(&[(EntryType::Block, "data/disk", "")]));
    }

    #[test]
    fn a_manifest_may_not_name_the_system_or_a_vault() {
        let check =
            |source| check_manifest(&Manifest::new(None, vec![Part::new(source, true)])).is_ok();
        assert!(
            check(Source::Host("/srv/photos".into())) && check(Source::Volume("blog_data".into()))
        );
        for source in ["/etc", "/srv/../etc", "/var/lib/docker/volumes", "srv"] {
            assert!(!check(Source::Host(source.into())), "{source}");
        }
        for name in ["/", "a:/b", &Vault::of("blog").volume(), BACKUP_VOLUME] {
            assert!(!check(Source::Volume(name.into())), "{name}");
        }
    }
}
