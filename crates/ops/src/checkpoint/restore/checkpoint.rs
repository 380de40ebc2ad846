//! One of our own checkpoints as something to restore: which of its parts, and where each of them goes.

use std::collections::HashMap;

use arcane_common::{Error, Result};
use arcane_engine::{Reader, Writer};

use super::{Contents, Restored, drill, images, is_folder, quieten, revive, services};
use crate::checkpoint::save::archive_name;
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::helper::Checked;
use crate::model::{Status, Volume, compose_name};
use crate::vault::format::{CheckpointId, Manifest, Origin, Part, Shape, Source, names_of};
use crate::vault::{Lock, Vault};

pub struct FromCheckpoint {
    pub(super) id: CheckpointId,
    pub(super) manifest: Manifest,
    pub(super) shape: Shape,
    /// The vault of the project that it is restored as.
    pub(super) vault: Vault,
    /// The positions of the parts that are restored.
    pub(super) chosen: Vec<usize>,
    /// The images come back too, and the services that ran.
    pub(super) with_services: bool,
    pub(super) checked: HashMap<usize, Checked>,
    pub(super) removed: Vec<String>,
}

/// A part of the checkpoint, and the same part as the site has it now.
pub(super) struct Pair<'m> {
    pub(super) position: usize,
    pub(super) saved: &'m Part,
    pub(super) now: Part,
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

    pub fn brings_services(&self) -> bool {
        self.with_services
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

    /// An anonymous volume has no counterpart until its container exists.
    pub(super) fn pairs(&self, site: &Site) -> Vec<Pair<'_>> {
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

    pub(super) fn archive(&self, position: usize) -> String {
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

    async fn check(&mut self, cx: &Writer, turn: &mut Turn, site: &mut Site) -> Result<u64> {
        self.check_archives(cx, turn, site).await?;
        if let Some(saved) = self
            .manifest
            .project
            .as_ref()
            .filter(|_| self.shape == Shape::Same && !self.manifest.is_foreign)
        {
            match &site.project {
                None if revive::kept_folder(cx, turn, saved).await? => {
                    *site = self.site(cx).await?
                }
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
        self.refuse_shared(site)?;
        self.check_places(cx, turn, site).await?;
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

    async fn has_its_containers(&self, cx: &Reader) -> bool {
        let strays =
            async { images::strays(cx, &self.site(cx).await?, self.manifest.services()).await };
        !self.with_services
            || self.shape != Shape::Same
            || strays.await.is_ok_and(|strays| strays.is_empty())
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
            revive::save_what_was_there(cx, turn, &site).await?;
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
pub(super) fn exists(site: &Site, volumes: &[Volume], source: &Source) -> bool {
    match source {
        Source::Project(_) => site.project.is_some(),
        Source::Volume(name) | Source::Anonymous(name) => {
            volumes.iter().any(|volume| volume.name == *name)
        }
        Source::Host(_) => true,
    }
}
