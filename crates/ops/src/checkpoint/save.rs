//! Making a checkpoint. All that takes time is done before the containers stop, except the copy itself.

use arcane_common::text::size;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Writer};
use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::coverage::{Coverage, LeftOut, Reason};
use super::site::{Site, service_of};
use super::turn::{Turn, new_intent, tree_of};
use crate::helper::tree::Tree;
use crate::helper::{Mounted, Shell};
use crate::model::{Container, ContainerRow, ImageRow};
use crate::power;
use crate::settings::Settings;
use crate::system::free_disk;
use crate::vault::format::{Entry, Manifest, Part, Project, Purpose, Seal, Service, Source};
use crate::vault::{Lock, VAULT_MOUNT};

/// What stays free on the disk after data has been saved.
const RESERVE_BYTES: u64 = 256 << 20;
/// A smaller checkpoint is simply tried.
const UNCHECKED_BYTES: u64 = 1 << 20;
/// Files that only a database has, by the ends of their paths.
const DATABASE_FILES: [&str; 13] = [
    "/PG_VERSION",
    "/ibdata1",
    "/aria_log_control",
    "/WiredTiger",
    "/dump.rdb",
    "/appendonlydir",
    ".sqlite",
    ".sqlite3",
    ".db",
    ".mdf",
    ".bolt",
    "/nodes",
    "/CURRENT",
];

pub struct Saving {
    pub coverage: Coverage,
    pub purpose: Purpose,
    pub note: Option<String>,
    /// Every container stops, and not only those that write to what is copied.
    pub stops_all: bool,
    /// The IDs of containers that stop although they write to none of it.
    pub also_stops: Vec<String>,
    /// The images are noted in full, so that the project can be made again.
    pub keeps_images: bool,
    /// What the change that follows will write, in place of what is saved.
    pub incoming_bytes: u64,
    /// How many copies of it the disk must have room for.
    pub copies: u64,
    /// A checkpoint of files that have been edited since. They are taken from there, as they were.
    pub earlier: Option<(u32, Manifest)>,
}

/// A checkpoint that is whole, but not yet in the index.
pub struct Saved {
    pub entry: Entry,
    pub manifest: Manifest,
    /// What it leaves out, in words.
    pub gaps: Vec<String>,
}

impl Saving {
    pub fn before_change(coverage: Coverage) -> Self {
        Self {
            coverage,
            purpose: Purpose::Undo,
            note: None,
            stops_all: false,
            keeps_images: false,
            incoming_bytes: 0,
            also_stops: Vec::new(),
            copies: 1,
            earlier: None,
        }
    }

    /// The containers that it stops are left stopped, and the intent names them.
    pub async fn run(mut self, cx: &Writer, turn: &mut Turn, site: &Site) -> Result<Saved> {
        if let Some((_, earlier)) = &self.earlier {
            self.coverage
                .parts
                .retain(|part| earlier.parts.iter().all(|file| file.source != part.source));
        }
        let bytes = self.survey(cx, turn, site).await?;
        self.coverage.refuse_gaps()?;
        self.refuse_missed_databases(cx, turn, site).await?;
        let trees = turn
            .open(cx, site, &self.coverage.parts, &site.vault, &[])
            .await?;
        refuse_without_room(
            cx,
            turn.shell(),
            (bytes * self.copies).max(self.incoming_bytes),
        )
        .await?;
        let project = self.project(cx, turn.shell(), site).await?;

        let data: Vec<&Source> = self.coverage.data().map(|part| &part.source).collect();
        let mut stopped: Vec<&ContainerRow> = if self.stops_all {
            site.running().collect()
        } else {
            site.writers_of(&data)
        };
        stopped.extend(
            site.running()
                .filter(|container| self.also_stops.contains(&container.id)),
        );
        power::refuse_unstoppable(&stopped)?;
        let number = turn.lock.begin(new_intent(cx)).await?;
        turn.stop(cx, &power::in_start_order(&stopped, &site.own))
            .await?;
        for (position, (part, tree)) in self
            .coverage
            .parts
            .iter_mut()
            .zip(&trees)
            .enumerate()
            .filter(|(_, (part, _))| part.root.is_some())
        {
            cx.progress(&format!("Saving {}", part.source));
            let copied = cx
                .unless_interrupted(copy(turn.shell(), part, tree, number, position))
                .await;
            copied.flatten().map_err(|error| {
                error.context(format!(
                    "Nothing was changed, because {} could not be saved.",
                    part.source
                ))
            })?;
        }

        if let Some((from, earlier)) = &self.earlier {
            inherit(
                turn.shell(),
                &mut self.coverage.parts,
                number,
                *from,
                earlier,
            )
            .await?;
        }

        let has_gaps = self
            .coverage
            .left_out
            .iter()
            .any(|left| left.reason != Reason::System && !left.part.mounted_at.is_empty());
        let (gaps, manifest) = (
            self.coverage.gaps(),
            Manifest::new(project, self.coverage.parts),
        );
        turn.lock.write_manifest(number, &manifest).await?;
        let entry = Entry {
            note: self.note,
            has_gaps,
            ..entry_for(cx, number, &manifest, self.purpose, self.keeps_images)
        };
        Ok(Saved {
            entry,
            manifest,
            gaps,
        })
    }

    /// Looks at each part, leaves out those that cannot be saved, and says how large the rest is.
    async fn survey(&mut self, cx: &Writer, turn: &mut Turn, site: &Site) -> Result<u64> {
        let (limit, mut total) = (cx.settings::<Settings>().max_size, 0);
        turn.open(cx, site, &self.coverage.parts, &site.vault, &[])
            .await?;
        let shell = turn.shell();
        // From the inside out, so that a folder knows what it goes without.
        for mut part in std::mem::take(&mut self.coverage.parts).into_iter().rev() {
            let is_behind_link = match tree_of(&part).look(shell).await {
                Err(error) if error.fault() == Fault::Refused && part.is_data => true,
                root => {
                    part.root = root?;
                    part.is_data && part.root.is_some_and(|root| root.is_link())
                }
            };
            let is_special = part
                .root
                .is_some_and(|root| !root.is_file() && !root.is_folder() && !root.is_link());
            let bytes = match part.root {
                Some(root) if root.is_folder() => {
                    self.mark_inner_parts(shell, site, &mut part).await?;
                    cx.unless_interrupted(tree_of(&part).measure(shell, limit))
                        .await??
                }
                root => root.map_or(0, |root| root.bytes),
            };
            let reason = [
                (is_behind_link, Reason::Link),
                (is_special, Reason::System),
                (bytes > limit, Reason::TooLarge(limit)),
            ];
            match reason.into_iter().find(|(holds, _)| *holds) {
                Some((_, reason)) => self.coverage.left_out.push(LeftOut { part, reason }),
                None => {
                    total += bytes;
                    self.coverage.parts.insert(0, part);
                }
            }
        }
        Ok(total)
    }

    /// Has a folder go without what is saved by itself, is left out, or lies on another file system.
    async fn mark_inner_parts(
        &mut self,
        shell: &Shell,
        site: &Site,
        folder: &mut Part,
    ) -> Result<()> {
        let left_out = self
            .coverage
            .left_out
            .iter()
            .filter(|left| left.reason != Reason::Link)
            .map(|left| &left.part);
        let inner = self
            .coverage
            .data()
            .chain(left_out)
            .filter_map(|part| site.within(&folder.source, &part.source));
        folder
            .without
            .extend(inner.filter(|path| !path.is_empty()).collect::<Vec<_>>());
        let tree = tree_of(folder);
        for name in tree
            .mounts_within(shell)
            .await?
            .into_iter()
            .filter(|name| !tree.leaves_out(name))
        {
            let path = name[tree.root.len() + 1..].to_owned();
            let source = site.source_at(&format!("{}/{path}", site.address_of(&folder.source)));
            self.coverage.left_out.push(LeftOut {
                part: Part {
                    is_at_risk: folder.is_at_risk,
                    ..Part::new(source, true)
                },
                reason: Reason::OtherFileSystem,
            });
            folder.without.push(path);
        }
        folder.without.sort();
        folder.without.dedup();
        // A folder that a change touches is data if a container writes in it.
        folder.is_data |=
            folder.source != Source::FOLDER && !site.writers_of(&[&folder.source]).is_empty();
        Ok(())
    }

    async fn refuse_missed_databases(
        &self,
        cx: &Writer,
        turn: &mut Turn,
        site: &Site,
    ) -> Result<()> {
        let is_suspect = |left: &&LeftOut| {
            left.part.is_data
                && left.reason != Reason::System
                && !self.coverage.is_skipped(&left.part)
                && !left.part.mounted_at.is_empty()
        };
        let suspects: Vec<&LeftOut> = self.coverage.left_out.iter().filter(is_suspect).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        let place = |position: usize| format!("/mnt/left-out/{position}");
        let mount = |(position, left): (usize, &&LeftOut)| {
            Mounted::new(&site.address_of(&left.part.source), &place(position), false)
        };
        turn.mount(cx, suspects.iter().enumerate().map(mount).collect())
            .await?;
        for (position, left) in suspects.iter().enumerate() {
            let mut has_database = is_database_file(site.address_of(&left.part.source).as_bytes());
            let path = place(position);
            cx.unless_interrupted(
                turn.shell()
                    .find(&path, 3, |path| has_database |= is_database_file(path)),
            )
            .await??;
            if has_database {
                return Err(left.refusal("holds a database"));
            }
        }
        Ok(())
    }

    async fn project(&self, cx: &Reader, shell: &Shell, site: &Site) -> Result<Option<Project>> {
        let Some(project) = &site.project else {
            return Ok(None);
        };
        let inode = match self
            .earlier
            .as_ref()
            .and_then(|(_, earlier)| earlier.project.as_ref())
        {
            Some(earlier) => earlier.inode,
            None => tree_of(&Part::new(Source::FOLDER, false))
                .look(shell)
                .await?
                .map_or(0, |folder| folder.inode),
        };
        Ok(Some(Project {
            id: project.id.clone(),
            name: project.files.name.clone(),
            path: project.files.path.clone(),
            host_path: project.host_path.clone(),
            inode,
            compose_file: project.files.compose_file_name().to_owned(),
            services: services_of(cx, site, self.keeps_images).await?,
        }))
    }
}

/// Only with `in_full` can the images be found again.
pub async fn services_of(cx: &Reader, site: &Site, in_full: bool) -> Result<Vec<Service>> {
    let images = if in_full {
        ImageRow::all(cx).await?
    } else {
        Vec::new()
    };
    let service = async |container: &ContainerRow| {
        // Once its tag has moved, a list gives the image's ID in the place of its name.
        let image = match in_full {
            true => Container::get(cx, &container.id).await?.image,
            false => container.image.clone(),
        };
        let digests = images
            .iter()
            .filter(|image| image.id == container.image_id)
            .flat_map(|image| image.repo_digests.clone());
        Ok::<_, Error>(Service {
            name: service_of(container).to_owned(),
            container_id: container.id.clone(),
            was_running: container.state.is_up(),
            was_failing: container.is_failing(),
            image,
            image_id: container.image_id.clone(),
            digests: digests.collect(),
        })
    };
    try_join_all(site.own.iter().map(service)).await
}

pub fn entry_for(
    cx: &Reader,
    number: u32,
    manifest: &Manifest,
    purpose: Purpose,
    keeps_images: bool,
) -> Entry {
    let mut images: Vec<String> = manifest
        .services()
        .iter()
        .filter(|_| keeps_images)
        .map(|service| service.image_id.clone())
        .collect();
    images.sort();
    images.dedup();
    let is_bulky =
        |part: &Part| part.root.is_some() && (part.is_data || part.source == Source::FOLDER);
    Entry {
        number,
        time: Timestamp::now(),
        cause: cx.own_request().action().id().to_owned(),
        purpose,
        note: None,
        bytes: manifest.bytes(),
        has_data: manifest.parts.iter().any(is_bulky),
        has_gaps: false,
        is_set_aside: false,
        changes_images: false,
        volumes: manifest
            .parts
            .iter()
            .filter(|_| manifest.project.is_none())
            .map(|part| part.source.to_string())
            .collect(),
        project_id: manifest.project.as_ref().map(|project| project.id.clone()),
        images,
    }
}

/// Whether the files that a checkpoint has at risk are still as it has them. The turn must reach them.
pub async fn is_unchanged(turn: &Turn, manifest: &Manifest, number: u32) -> Result<bool> {
    let shell = turn.shell();
    for (position, part) in manifest
        .parts
        .iter()
        .enumerate()
        .filter(|(_, part)| part.is_at_risk)
    {
        let tree = tree_of(part);
        let is_same = match (part.root, tree.look(shell).await?) {
            (None, None) => true,
            (Some(_), Some(now)) if part.has_copy() && now.is_file() => {
                shell.read(&tree.path()).await?
                    == shell
                        .read(&Lock::path(number, &copy_name(position)))
                        .await?
            }
            _ => false,
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn archive_name(position: usize) -> String {
    format!("{position}.tar")
}

pub fn copy_name(position: usize) -> String {
    format!("{position}.txt")
}

/// Notes an archive as whole, and makes the plain copy that goes with it.
pub async fn seal(shell: &Shell, part: &mut Part, number: u32, position: usize) -> Result<()> {
    let archive = Lock::path(number, &archive_name(position));
    part.archive = Some(
        shell
            .look(&archive)
            .await?
            .map(Seal::from)
            .ok_or_else(|| Error::new(Fault::Failed, "Its archive was not written."))?,
    );
    match part.has_copy() {
        true => {
            shell
                .extract(&archive, &Lock::path(number, &copy_name(position)))
                .await
        }
        false => Ok(()),
    }
}

/// The smallest BusyBox cannot tell what is free. Then the disk that Arcane watches stands in.
pub async fn refuse_without_room(cx: &Reader, shell: &Shell, needed: u64) -> Result<()> {
    if needed < UNCHECKED_BYTES {
        return Ok(());
    }
    let free = match shell.free_space(VAULT_MOUNT).await {
        Some(free) => Some(free),
        None => free_disk(cx).await,
    };
    refuse_if_fuller(free, needed)
}

pub fn refuse_if_fuller(free: Option<u64>, needed: u64) -> Result<()> {
    match free {
        Some(free) if free < needed.saturating_add(RESERVE_BYTES) => Err(Error::refused(format!(
            "The disk is too full: this needs {}, {} are free, and {} must stay so.",
            size(needed),
            size(free),
            size(RESERVE_BYTES)
        ))
        .hint(
            "See `system.reclaimable` and `checkpoint.list`, or name a large mount in `skipData`.",
        )),
        _ => Ok(()),
    }
}

async fn copy(
    shell: &Shell,
    part: &mut Part,
    tree: &Tree,
    number: u32,
    position: usize,
) -> Result<()> {
    // A database removes some of its files as it stops.
    if part.is_data {
        part.root = tree.look(shell).await?;
    }
    part.open_folders = tree.open_folders(shell).await?;
    if part.root.is_some()
        && tree
            .save(shell, &Lock::path(number, &archive_name(position)))
            .await?
    {
        seal(shell, part, number, position).await?;
    }
    Ok(())
}

/// Adds the parts of an earlier checkpoint. They come last, so they win over a folder that holds them.
async fn inherit(
    shell: &Shell,
    parts: &mut Vec<Part>,
    number: u32,
    from: u32,
    earlier: &Manifest,
) -> Result<()> {
    for (old_position, part) in earlier.parts.iter().enumerate() {
        let (mut part, position) = (part.clone(), parts.len());
        if part.archive.is_some() {
            shell
                .copy(
                    &Lock::path(from, &archive_name(old_position)),
                    &Lock::path(number, &archive_name(position)),
                )
                .await?;
            seal(shell, &mut part, number, position).await?;
        }
        parts.push(part);
    }
    Ok(())
}

fn is_database_file(path: &[u8]) -> bool {
    DATABASE_FILES
        .iter()
        .any(|ending| path.ends_with(ending.as_bytes()))
        && !path.ends_with(b"/Thumbs.db")
}
