//! What a checkpoint is of, as it stands now: a project or a lone volume, with the containers around it.

use arcane_common::{Error, Fault, Result};
use arcane_engine::Reader;

use crate::model::{
    ContainerRow, Mount, ProjectFiles, ProjectRow, Volume, below, compose_name, host_path,
    is_generated_name,
};
use crate::vault::Vault;
use crate::vault::format::{MountPoint, Source};

pub const AFTER_A_RESTART: &str =
    "A service has the file mounted, and may read it anew only after `project.restart`.";

pub struct Site {
    pub vault: Vault,
    pub project: Option<Located>,
    /// The project's containers, or those that use the volume. They are sorted by name.
    pub own: Vec<ContainerRow>,
    pub others: Vec<ContainerRow>,
}

pub struct Located {
    pub id: String,
    pub files: ProjectFiles,
    /// Its folder on the host. Arcane mostly runs in a container, and then sees it at another path.
    pub host_path: String,
}

impl Site {
    pub async fn of_project(cx: &Reader, id: &str) -> Result<Self> {
        let (files, containers) = tokio::try_join!(ProjectFiles::get(cx, id), containers(cx))?;
        let host_path = host_path(&files.path, &containers).unwrap_or_else(|| files.path.clone());
        let (own, others) = containers
            .into_iter()
            .partition(|container| files.owns(&container.labels) && !container.labels.is_one_off());
        Ok(Self {
            vault: Vault::of(compose_name(&files.name)),
            project: Some(Located {
                id: id.to_owned(),
                files,
                host_path,
            }),
            own,
            others,
        })
    }

    /// The project that has this ID or else the vault's name. It may not exist.
    pub async fn of_vault(cx: &Reader, vault: &Vault, id: Option<&str>) -> Result<Self> {
        let projects = ProjectRow::all(cx).await?;
        let named: Vec<&ProjectRow> = projects
            .iter()
            .filter(|project| compose_name(&project.name) == vault.subject)
            .collect();
        let found = match (
            projects
                .iter()
                .find(|project| Some(project.id.as_str()) == id),
            &named[..],
        ) {
            (_, [_, _, ..]) => {
                return Err(Error::refused(format!(
                    "Refused: two projects have the Compose name {:?}.",
                    vault.subject
                )));
            }
            (Some(project), _) | (None, &[project]) => project,
            (None, []) => {
                let (own, others) = containers(cx)
                    .await?
                    .into_iter()
                    .partition(|container| container.labels.project == vault.subject);
                return Ok(Self {
                    vault: vault.clone(),
                    project: None,
                    own,
                    others,
                });
            }
        };
        Ok(Self {
            vault: vault.clone(),
            ..Self::of_project(cx, &found.id).await?
        })
    }

    pub async fn of_sources(cx: &Reader, vault: &Vault, sources: &[Source]) -> Result<Self> {
        let mut site = Self {
            vault: vault.clone(),
            project: None,
            own: Vec::new(),
            others: Vec::new(),
        };
        let uses_one = |container: &ContainerRow| {
            container
                .mounts
                .iter()
                .filter_map(|mount| site.source_of(mount))
                .any(|source| sources.contains(&source))
        };
        (site.own, site.others) = containers(cx).await?.into_iter().partition(uses_one);
        Ok(site)
    }

    /// A volume shares the vault, and so the lock, of the project that made it.
    pub fn vault_of(volume: &Volume) -> Vault {
        Vault::of(
            volume
                .project()
                .map_or_else(|| format!("volume:{}", volume.name), str::to_owned),
        )
    }

    pub fn located(&self) -> Result<&Located> {
        self.project.as_ref().ok_or_else(|| {
            Error::new(
                Fault::NotFound,
                format!("Project {} does not exist.", self.vault.subject),
            )
        })
    }

    /// Whether Compose knows the project by this name.
    pub fn is_called(&self, name: &str) -> bool {
        name == self.vault.subject
            || self
                .own
                .iter()
                .any(|container| container.labels.project == name)
    }

    pub fn folder(&self) -> Option<&str> {
        self.project
            .as_ref()
            .map(|project| project.host_path.as_str())
    }

    pub fn source_of(&self, mount: &Mount) -> Option<Source> {
        match (&mount.volume, &mount.host_path) {
            (Some(name), _) if is_generated_name(name) => Some(Source::Anonymous(name.clone())),
            (Some(name), _) => Some(Source::Volume(name.clone())),
            (None, path) => path.as_deref().map(|path| self.source_at(path)),
        }
    }

    pub fn source_at(&self, host_path: &str) -> Source {
        match self.folder().and_then(|folder| below(folder, host_path)) {
            Some(path) => Source::Project(path.to_owned()),
            None => Source::Host(host_path.trim_end_matches('/').to_owned()),
        }
    }

    /// The path on the host, or the name of the volume.
    pub fn address_of(&self, source: &Source) -> String {
        match source {
            Source::Project(path) => format!("{}/{path}", self.folder().unwrap_or_default())
                .trim_end_matches('/')
                .to_owned(),
            Source::Volume(name) | Source::Anonymous(name) | Source::Host(name) => name.clone(),
        }
    }

    /// The path from `outer` to `inner`, if that is it or lies below it.
    pub fn within(&self, outer: &Source, inner: &Source) -> Option<String> {
        below(&self.address_of(outer), &self.address_of(inner)).map(str::to_owned)
    }

    pub fn overlap(&self, one: &Source, other: &Source) -> bool {
        self.within(one, other)
            .or_else(|| self.within(other, one))
            .is_some()
    }

    /// Each mount of the site's own containers, with where it is.
    pub fn mounts(&self) -> impl Iterator<Item = (&Mount, MountPoint)> {
        self.own
            .iter()
            .enumerate()
            .flat_map(|(position, container)| {
                let service = service_of(container);
                let replica = self.own[..position]
                    .iter()
                    .filter(|earlier| service_of(earlier) == service)
                    .count();
                container.mounts.iter().map(move |mount| {
                    (
                        mount,
                        MountPoint {
                            service: service.to_owned(),
                            replica,
                            target: mount.destination.clone(),
                        },
                    )
                })
            })
    }

    /// What those containers write to.
    pub fn written_by<'s>(
        &'s self,
        containers: &'s [ContainerRow],
    ) -> impl Iterator<Item = (&'s ContainerRow, Source)> {
        containers.iter().flat_map(move |container| {
            let writable = container.mounts.iter().filter(|mount| mount.is_writable);
            writable.filter_map(move |mount| Some((container, self.source_of(mount)?)))
        })
    }

    /// What other containers write to. One that has all of the host or all of the projects, as Arcane and
    /// file managers do, is no owner of any one project's data.
    pub fn written_by_others(&self) -> impl Iterator<Item = (&ContainerRow, Source)> {
        self.written_by(&self.others).filter(|(container, source)| {
            let has_all = matches!(source, Source::Host(path) if path.is_empty() || self.folder().is_some_and(|folder| below(path, folder).is_some()));
            !has_all && !container.is_arcane()
        })
    }

    /// The containers that run and write to any of these.
    pub fn writers_of(&self, sources: &[&Source]) -> Vec<&ContainerRow> {
        let writes = |container: &&ContainerRow| {
            self.written_by(std::slice::from_ref(container))
                .any(|(_, written)| sources.iter().any(|source| self.overlap(source, &written)))
        };
        self.running().filter(writes).collect()
    }

    /// The containers that run and have any of these mounted. Compose notices no change in such a file.
    pub fn readers_of(&self, sources: impl IntoIterator<Item = Source>) -> Vec<&ContainerRow> {
        let is_composes = |source: &Source| match (source, &self.project) {
            (Source::Project(path), Some(project)) => {
                project.files.own_paths().contains(&path.as_str())
            }
            _ => false,
        };
        let files: Vec<Source> = sources
            .into_iter()
            .filter(|source| !is_composes(source))
            .collect();
        let reads = |container: &&ContainerRow| {
            let mut mounted = container
                .mounts
                .iter()
                .filter_map(|mount| self.source_of(mount));
            mounted.any(|mount| files.iter().any(|file| self.within(&mount, file).is_some()))
        };
        self.running().filter(reads).collect()
    }

    pub fn running(&self) -> impl Iterator<Item = &ContainerRow> {
        self.own.iter().filter(|container| container.state.is_up())
    }
}

pub fn service_of(container: &ContainerRow) -> &str {
    Some(container.labels.service.as_str())
        .filter(|service| !service.is_empty())
        .unwrap_or(container.name())
}

/// Helpers, Arcane's and ours, use no data of their own.
async fn containers(cx: &Reader) -> Result<Vec<ContainerRow>> {
    let mut containers = ContainerRow::all(cx).await?;
    containers.retain(|container| {
        !container.labels.is_internal() || !container.labels.project.is_empty()
    });
    // What `compose run` has left behind is no part of its project.
    containers.retain(|container| !container.labels.is_one_off() || container.state.is_up());
    containers.sort_by(|one, other| one.name().cmp(other.name()));
    Ok(containers)
}
