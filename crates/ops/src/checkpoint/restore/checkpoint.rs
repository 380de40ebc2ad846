//! Restoring the files and the data of one of our own checkpoints.

use std::collections::HashMap;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Writer};
use serde_json::json;

use super::{Contents, Restored, drill, images, is_folder, quieten, revive, services};
use crate::checkpoint::coverage::{Reason, reason_against};
use crate::checkpoint::save::archive_name;
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::{ROOT, Turn, tree_of};
use crate::helper::tree::Tree;
use crate::helper::{Checked, Mounted, Shell, Stat};
use crate::model::{Status, Storage, Volume, compose_name};
use crate::vault::format::{CheckpointId, Manifest, Origin, Part, Seal, Shape, Source, names_of};
use crate::vault::{Lock, Vault};

pub struct FromCheckpoint {
    pub(super) id: CheckpointId,
    pub(super) manifest: Manifest,
    pub(super) shape: Shape,
    /// The vault of the project that it is restored as.
    pub(super) vault: Vault,
    /// The positions of the parts that are restored.
    chosen: Vec<usize>,
    /// The images come back too, and the services that ran.
    pub(super) with_services: bool,
    checked: HashMap<usize, Checked>,
    removed: Vec<String>,
}

/// A part of the checkpoint, and the same part as the site has it now.
struct Pair<'m> {
    position: usize,
    saved: &'m Part,
    now: Part,
}

impl FromCheckpoint {
    pub fn new(id: CheckpointId, manifest: Manifest, shape: Shape) -> Self {
        let vault = match &shape {
            Shape::Drill { name } => Vault::of(compose_name(name)),
            Shape::Same | Shape::Undeployed => Vault::of(&id.subject),
        };
        Self {
            id,
            manifest,
            shape,
            vault,
            chosen: Vec::new(),
            with_services: false,
            checked: HashMap::new(),
            removed: Vec::new(),
        }
    }

    pub async fn load(cx: &Reader, turn: &Turn, id: CheckpointId, shape: Shape) -> Result<Self> {
        let manifest = match id.subject == turn.lock.vault.subject {
            true => turn.lock.manifest(id.number).await?,
            false => Vault::of(&id.subject).manifest(cx, id.number).await?,
        };
        Ok(Self::new(id, manifest, shape))
    }

    pub fn choosing(self, chosen: Vec<usize>, with_services: bool) -> Self {
        Self {
            chosen,
            with_services,
            ..self
        }
    }

    /// Chooses the parts that pass a test.
    pub fn those(self, test: impl Fn(&Part) -> bool) -> Self {
        let chosen = (0..)
            .zip(&self.manifest.parts)
            .filter(|(_, part)| test(part))
            .map(|(position, _)| position);
        Self {
            chosen: chosen.collect(),
            ..self
        }
    }

    pub fn with_services(self, with_services: bool) -> Self {
        Self {
            with_services,
            ..self
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> + Clone {
        self.chosen
            .iter()
            .filter_map(|position| self.manifest.parts.get(*position))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The names of what it brings back.
    pub fn names(&self) -> Vec<String> {
        names_of(self.parts())
    }

    /// Where the site has or would have each part.
    pub(super) fn targets(&self, site: &Site) -> Vec<Part> {
        self.pairs(site).into_iter().map(|pair| pair.now).collect()
    }

    /// Refuses a part that is no longer the project's alone.
    pub fn refuse_shared(&self, site: &Site) -> Result<()> {
        for pair in self.pairs(site) {
            // A part goes without what others write inside it, and a file of the project's own is its own.
            let mut sharers = site.written_by_others().filter(|(_, written)| {
                pair.now.is_data && site.within(written, &pair.now.source).is_some()
            });
            let reason =
                reason_against(site, &pair.now.source).filter(|reason| *reason == Reason::System);
            let reason = reason.or(sharers
                .next()
                .map(|(container, _)| Reason::Shared(container.name().to_owned())));
            if let Some(reason) = reason {
                return Err(Error::refused(format!(
                    "{} cannot be restored, because {reason}.",
                    pair.now.source
                )));
            }
        }
        Ok(())
    }

    /// Replaces each part that passes the test.
    pub(super) async fn replace(
        &mut self,
        cx: &Writer,
        turn: &mut Turn,
        site: &Site,
        test: impl Fn(&Part) -> bool + Send,
    ) -> Result<()> {
        self.check_archives(cx, turn, site).await?;
        let mut pairs = self.pairs(site);
        pairs.retain(|pair| test(pair.saved));
        create_volumes(cx, site, &pairs).await?;
        let trees = self.open(cx, turn, site, &pairs).await?;
        let mut removed = Vec::new();
        for (pair, tree) in pairs.iter().zip(&trees) {
            let now = tree.look(turn.shell()).await?;
            removed.extend(
                (now.is_some() && pair.saved.root.is_none()).then(|| pair.now.source.to_string()),
            );
            cx.progress(&format!("Restoring {}", pair.now.source));
            cx.unless_interrupted(self.replace_part(turn.shell(), site, pair, tree, now))
                .await??;
        }
        self.remove_other_compose_file(turn.shell(), site).await?;
        // This comes last, since putting a part into a folder changes that folder's time.
        for (pair, tree) in pairs
            .iter()
            .zip(&trees)
            .filter(|(pair, _)| is_folder(pair.saved))
        {
            if let Some(checked) = self.checked.get(&pair.position) {
                tree.stamp(turn.shell(), checked, &pair.saved.open_folders, "/tmp")
                    .await?;
            }
        }
        self.removed.extend(removed);
        Ok(())
    }

    /// An anonymous volume has no counterpart until its container exists.
    fn pairs(&self, site: &Site) -> Vec<Pair<'_>> {
        let pair = |&position: &usize| {
            let saved = self.manifest.parts.get(position)?;
            let source = match (&saved.source, &self.shape) {
                (Source::Project(_), _) => saved.source.clone(),
                (_, Shape::Drill { .. }) => drill::source_for(&self.vault, position, saved),
                (Source::Anonymous(_), _) if self.manifest.project.is_some() => {
                    let mut mounts = site
                        .mounts()
                        .filter(|(_, point)| saved.mounted_at.contains(point));
                    mounts
                        .find_map(|(mount, _)| site.source_of(mount))
                        .filter(|source| matches!(source, Source::Anonymous(_)))?
                }
                (source, _) => source.clone(),
            };
            // What has been mounted in a folder since is not covered, and stays.
            let own = site
                .written_by(&site.own)
                .filter(|_| !saved.is_data && source == Source::FOLDER);
            let inner = site
                .written_by_others()
                .chain(own)
                .filter_map(|(_, written)| site.within(&source, &written));
            let without = saved
                .without
                .iter()
                .cloned()
                .chain(inner.filter(|path| !path.is_empty()))
                .collect();
            let now = Part {
                without,
                mounted_at: saved.mounted_at.clone(),
                compose_key: saved.compose_key.clone(),
                ..Part::new(source, saved.is_data)
            };
            // Only a file that a change has created is removed for not having been there.
            (saved.root.is_some() || matches!(saved.source, Source::Project(_))).then_some(Pair {
                position,
                saved,
                now,
            })
        };
        self.chosen.iter().filter_map(pair).collect()
    }

    /// Gives each pair's tree, less the file systems that are mounted in it.
    async fn open(
        &self,
        cx: &Writer,
        turn: &mut Turn,
        site: &Site,
        pairs: &[Pair<'_>],
    ) -> Result<Vec<Tree>> {
        let parts: Vec<Part> = pairs.iter().map(|pair| pair.now.clone()).collect();
        let mut trees = turn
            .open(cx, site, &parts, &Vault::of(&self.id.subject), &[])
            .await?;
        for (pair, tree) in pairs
            .iter()
            .zip(&mut trees)
            .filter(|(pair, _)| is_folder(pair.saved))
        {
            tree.without.extend(tree.mounts_within(turn.shell()).await?);
            let is_in_archive = |name: &&String| {
                self.checked
                    .get(&pair.position)
                    .is_some_and(|checked| checked.has(name))
            };
            if let Some(name) = tree.without.iter().find(is_in_archive) {
                let name = &name[tree.root.len() + 1..];
                return Err(Error::refused(format!(
                    "The mounts have changed: {name} in {} is now a mount of its own, and the checkpoint has files there.",
                    pair.now.source
                )));
            }
        }
        Ok(trees)
    }

    async fn check_archives(&mut self, cx: &Writer, turn: &mut Turn, site: &Site) -> Result<()> {
        let unchecked: Vec<usize> = self
            .chosen
            .iter()
            .copied()
            .filter(|position| !self.checked.contains_key(position))
            .collect();
        if !unchecked.is_empty() && self.id.subject != turn.lock.vault.subject {
            turn.open(cx, site, &[], &Vault::of(&self.id.subject), &[])
                .await?;
        }
        let shell: &Shell = if self.id.subject == turn.lock.vault.subject {
            &turn.lock.helper
        } else {
            turn.shell()
        };
        for position in unchecked {
            let damaged = |what: &str| {
                Error::new(
                    Fault::Failed,
                    format!(
                        "Checkpoint {} is damaged: {} {what}.",
                        self.id,
                        archive_name(position)
                    ),
                )
            };
            let part = self
                .manifest
                .parts
                .get(position)
                .ok_or_else(|| damaged("is not in its manifest"))?;
            let path = self.archive(position);
            let checked = match part.archive {
                None if part.root.is_some() && part.open_folders.is_empty() => {
                    return Err(damaged("is not in its manifest"));
                }
                None => Checked::default(),
                Some(seal) => match shell.look(&path).await?.map(Seal::from) {
                    None => return Err(damaged("is missing")),
                    Some(found) if found != seal => {
                        return Err(damaged("has been changed since it was written"));
                    }
                    Some(_) => cx
                        .unless_interrupted(Checked::read(shell, &path, |_| {}))
                        .await?
                        .map_err(|error| match error.fault() {
                            Fault::Failed => {
                                damaged("cannot be read").said(error.quote().unscrubbed())
                            }
                            _ => error,
                        })?,
                },
            };
            self.checked.insert(position, checked);
        }
        Ok(())
    }

    /// Refuses a mount that has become another kind of thing, or that the checkpoint has no right to.
    async fn check_places(&self, cx: &Writer, turn: &mut Turn, site: &Site) -> Result<()> {
        let mut pairs = self.pairs(site);
        refuse_missing_files(cx, turn, &pairs).await?;
        let has_volumes = pairs
            .iter()
            .any(|pair| !matches!(pair.now.source, Source::Project(_)));
        let volumes = if has_volumes {
            Volume::all(cx).await?
        } else {
            Vec::new()
        };
        pairs.retain(|pair| exists(site, &volumes, &pair.now.source));
        let trees = self.open(cx, turn, site, &pairs).await?;
        for (pair, tree) in pairs.iter().zip(&trees) {
            let source = &pair.now.source;
            let refusal = |why: &str| {
                Err(Error::refused(format!(
                    "{source} cannot be restored, because {why}."
                )))
            };
            let now = tree
                .look(turn.shell())
                .await
                .map_err(|error| error.context(format!("{source} cannot be restored.")))?;
            let volume = volumes
                .iter()
                .find(|volume| volume.name == site.address_of(source));
            if volume.is_some_and(|volume| {
                volume.storage() != Storage::Own && self.manifest.project.is_some()
            }) {
                return refusal("it now keeps its files in another place");
            }
            if matches!(source, Source::Host(_))
                && now.map(|now| now.is_folder()) != pair.saved.root.map(|root| root.is_folder())
            {
                return refusal("a file and a folder have changed places");
            }
            let is_ours = matches!(source, Source::Project(_))
                || volume.is_some_and(|volume| volume.project() == Some(&site.vault.subject))
                || site
                    .written_by(&site.own)
                    .any(|(_, written)| written == *source);
            let is_stranger = self.manifest.is_foreign || self.shape != Shape::Same;
            if is_stranger
                && !is_ours
                && (now.is_some_and(|now| !now.is_folder())
                    || !turn
                        .shell()
                        .children(tree.path().as_bytes())
                        .await?
                        .is_empty())
            {
                return refusal("it holds files here that are not this project's");
            }
        }
        Ok(())
    }

    async fn replace_part(
        &self,
        shell: &Shell,
        site: &Site,
        pair: &Pair<'_>,
        tree: &Tree,
        now: Option<Stat>,
    ) -> Result<()> {
        let archive = self.archive(pair.position);
        let stays_a_file = now.is_some_and(|now| now.is_file())
            && pair.saved.root.is_some_and(|root| root.is_file());
        // A container keeps the very file that it has mounted, so a new one would never reach it.
        let is_mounted = |source: &Source| {
            site.running()
                .flat_map(|container| &container.mounts)
                .any(|mount| site.source_of(mount).as_ref() == Some(source))
        };
        if stays_a_file
            && (matches!(pair.now.source, Source::Host(_)) || is_mounted(&pair.now.source))
        {
            return shell.extract(&archive, &tree.path()).await;
        }
        if now.is_some() && !stays_a_file {
            // Arcane forgets a project that is without its Compose file for a moment.
            let compose = site
                .project
                .iter()
                .filter(|_| matches!(pair.now.source, Source::Project(_)) && tree.root == ROOT);
            let spared: Vec<String> = compose
                .map(|project| format!("{ROOT}/{}", project.files.compose_file_name()))
                .collect();
            tree.clear(shell, &spared).await?;
        }
        if pair.saved.archive.is_some() {
            shell.unpack(&archive, &tree.base, &[]).await?;
        }
        Ok(())
    }

    /// A project that Arcane has made anew has a Compose file of the usual name, which would hide the restored one.
    async fn remove_other_compose_file(&self, shell: &Shell, site: &Site) -> Result<()> {
        let (Some(saved), Some(now)) = (&self.manifest.project, &site.project) else {
            return Ok(());
        };
        let (name, restores) = (now.files.compose_file_name(), |path: &str| {
            self.parts()
                .any(|part| part.source == Source::Project(path.to_owned()))
        });
        let in_folder = self
            .checked
            .values()
            .any(|checked| checked.has(&format!("{ROOT}/{name}")));
        if name == saved.compose_file || !restores(&saved.compose_file) || in_folder {
            return Ok(());
        }
        tree_of(&Part::new(Source::Project(name.to_owned()), false))
            .clear(shell, &[])
            .await
    }

    fn archive(&self, position: usize) -> String {
        Lock::path(self.id.number, &archive_name(position))
    }
}

impl Contents for FromCheckpoint {
    fn origin(&self) -> Origin {
        Origin::Checkpoint {
            id: self.id.clone(),
            parts: self.chosen.clone(),
            with_services: self.with_services,
            shape: self.shape.clone(),
        }
    }

    /// A new container has new anonymous volumes, so those can be filled only once it exists.
    fn writes_twice(&self) -> bool {
        self.with_services
            && self.shape == Shape::Same
            && self
                .parts()
                .any(|part| matches!(part.source, Source::Anonymous(_)))
    }

    fn is_of_a_project(&self) -> bool {
        self.manifest.project.is_some()
    }

    async fn site(&self, cx: &Reader) -> Result<Site> {
        match &self.manifest.project {
            Some(project) => {
                let is_the_same = self.shape == Shape::Same && !self.manifest.is_foreign;
                Site::of_vault(cx, &self.vault, is_the_same.then_some(&project.id)).await
            }
            None => {
                Site::of_sources(
                    cx,
                    &self.vault,
                    &self
                        .parts()
                        .map(|part| part.source.clone())
                        .collect::<Vec<_>>(),
                )
                .await
            }
        }
    }

    async fn check(&mut self, cx: &Writer, turn: &mut Turn) -> Result<u64> {
        let mut site = self.site(cx).await?;
        self.check_archives(cx, turn, &site).await?;
        if let Some(saved) = self
            .manifest
            .project
            .as_ref()
            .filter(|_| self.shape == Shape::Same && !self.manifest.is_foreign)
        {
            match &site.project {
                None if revive::kept_folder(cx, turn, saved).await? => site = self.site(cx).await?,
                Some(now)
                    if self.with_services
                        && compose_name(&now.files.name) != self.vault.subject =>
                {
                    return Err(Error::refused(format!(
                        "The project is now called {}, and its volumes are named after it.",
                        now.files.name
                    ))
                    .hint(format!(
                        "First rename it to {} with `project.update`.",
                        saved.name
                    )));
                }
                _ => {}
            }
        }
        self.refuse_shared(&site)?;
        self.check_places(cx, turn, &site).await?;
        if self.with_services {
            images::fetch_missing(cx, self.manifest.services()).await?;
        }
        Ok(self
            .parts()
            .filter_map(|part| part.archive)
            .map(|seal| seal.bytes)
            .sum())
    }

    async fn replaces(&self, cx: &Reader, site: &Site) -> Result<Vec<Part>> {
        let mut parts = self.targets(site);
        let has_volumes = parts
            .iter()
            .any(|part| matches!(part.source, Source::Volume(_) | Source::Anonymous(_)));
        let volumes = if has_volumes {
            Volume::all(cx).await?
        } else {
            Vec::new()
        };
        parts.retain(|part| exists(site, &volumes, &part.source));
        Ok(parts)
    }

    fn needs_quiet(&self, site: &Site) -> bool {
        let is_mounted = |part: &Part| {
            site.mounts()
                .filter_map(|(mount, _)| site.source_of(mount))
                .any(|mounted| site.overlap(&part.source, &mounted))
        };
        self.parts()
            .any(|part| part.is_data || (is_folder(part) && is_mounted(part)))
    }

    async fn write(&mut self, cx: &Writer, turn: &mut Turn) -> Result<()> {
        let mut site = self.site(cx).await?;
        if let (Some(saved), None) = (&self.manifest.project, &site.project) {
            let name = match &self.shape {
                Shape::Drill { name } => name,
                _ => &saved.name,
            };
            revive::create(cx, name).await?;
            turn.forget_folder();
            site = self.site(cx).await?;
            site.located()?;
        }
        if self.needs_quiet(&site) {
            quieten(cx, turn, &site).await?;
            site.own
                .iter_mut()
                .for_each(|container| container.state = Status::Exited);
        }
        self.replace(cx, turn, &site, |_| true).await?;

        match self.shape {
            Shape::Drill { .. } => drill::isolate(cx, turn, self).await,
            _ => Ok(()),
        }
    }

    async fn start(&mut self, cx: &Writer, turn: &mut Turn) -> Result<Restored> {
        Ok(Restored {
            restored: self.names(),
            removed: self.removed.clone(),
            ..services::bring_back(cx, turn, self).await?
        })
    }
}

/// Docker makes a path of the host when it is mounted, so one of those always exists.
fn exists(site: &Site, volumes: &[Volume], source: &Source) -> bool {
    match source {
        Source::Project(_) => site.project.is_some(),
        Source::Volume(name) | Source::Anonymous(name) => {
            volumes.iter().any(|volume| volume.name == *name)
        }
        Source::Host(_) => true,
    }
}

/// A volume that Docker makes on its first mention lacks the labels by which Compose knows its own.
async fn create_volumes(cx: &Writer, site: &Site, pairs: &[Pair<'_>]) -> Result<()> {
    let named = pairs.iter().filter_map(|pair| match &pair.now.source {
        Source::Volume(name) => Some((name, pair)),
        _ => None,
    });
    for (name, pair) in named {
        match Volume::get(cx, name).await {
            Err(error) if error.fault() == Fault::NotFound => {}
            found => {
                found?;
                continue;
            }
        }
        let key = name
            .strip_prefix(&format!("{}_", site.vault.subject))
            .or(pair.saved.compose_key.as_deref());
        let labels = key.map_or(json!({}), |key| json!({"com.docker.compose.project": site.vault.subject, "com.docker.compose.volume": key}));
        cx.write(
            &cx.request("volume.create", json!({"name": name, "labels": labels}))
                .await?,
        )
        .await?;
    }
    Ok(())
}

/// Mounting a file of the host that is not there would have Docker make a folder in its place.
async fn refuse_missing_files(cx: &Writer, turn: &mut Turn, pairs: &[Pair<'_>]) -> Result<()> {
    for pair in pairs
        .iter()
        .filter(|pair| pair.saved.root.is_some_and(|root| root.is_file()))
    {
        let Source::Host(path) = &pair.now.source else {
            continue;
        };
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        turn.mount(
            cx,
            vec![Mounted::new(&format!("{folder}/"), "/mnt/around", false)],
        )
        .await?;
        if turn
            .shell()
            .look(&format!("/mnt/around/{name}"))
            .await?
            .is_none()
        {
            return Err(Error::refused(format!("The file {path} is gone, and one outside the project's folder can only be refilled.")).hint("Make an empty file there, and try again."));
        }
    }
    Ok(())
}
