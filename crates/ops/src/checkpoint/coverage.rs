//! Which of a project's files and mounts a checkpoint takes, and why it leaves the others out.

use std::fmt;

use arcane_common::text::size;
use arcane_common::{Error, Result};
use arcane_engine::{Planner, Reader};
use indexmap::IndexMap;

use super::site::Site;
use crate::model::{Runtime, Storage, Volume, below};
use crate::settings::Settings;
use crate::vault::format::{MountPoint, Part, Source};

/// Nothing at or below these is a project's data.
const SYSTEM_TREES: [&str; 15] = [
    "/dev",
    "/proc",
    "/sys",
    "/run",
    "/var/run",
    "/boot",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/sbin",
    "/var/lib/docker",
    "/var/lib/containerd",
];
/// These hold far more than one project's data, although a folder below them may be just that.
const SYSTEM_FOLDERS: [&str; 14] = [
    "",
    "/etc",
    "/etc/localtime",
    "/etc/timezone",
    "/home",
    "/root",
    "/usr",
    "/var",
    "/var/lib",
    "/var/log",
    "/tmp",
    "/mnt",
    "/opt",
    "/srv",
];

#[derive(Default)]
pub struct Coverage {
    /// A folder comes before all that lies in it.
    pub parts: Vec<Part>,
    pub left_out: Vec<LeftOut>,
    /// The change deletes or replaces what is at risk, so none of that may be left out unasked.
    pub is_strict: bool,
    skipped: Vec<String>,
}

#[derive(Clone)]
pub struct LeftOut {
    pub part: Part,
    pub reason: Reason,
}

#[derive(Clone, PartialEq)]
pub enum Reason {
    /// The caller named it in `skipData`.
    Skipped,
    System,
    Elsewhere,
    /// This container of another project writes there too.
    Shared(String),
    Link,
    OtherFileSystem,
    TooLarge(u64),
}

impl Coverage {
    /// The files that define the project. Only those in `touched`, which may name others too, are at risk.
    pub fn of_files(site: &Site, touched: &[String]) -> Self {
        let own = site
            .project
            .iter()
            .flat_map(|project| project.files.own_paths());
        let paths: IndexMap<&str, bool> = own
            .map(|path| (path, false))
            .chain(touched.iter().map(|path| (path.as_str(), true)))
            .collect();
        let part = |(path, is_at_risk): (&str, bool)| Part {
            is_at_risk,
            ..Part::new(Source::Project(path.to_owned()), false)
        };
        Self {
            parts: paths.into_iter().map(part).collect(),
            is_strict: true,
            ..Self::default()
        }
    }

    /// All that the project has: its folder, and every writable mount.
    pub async fn of_all(cx: &Reader, site: &Site, skipped: &[String]) -> Result<Self> {
        let volumes = Volume::all(cx).await?;
        let mut mounts: IndexMap<Source, Vec<MountPoint>> = IndexMap::new();
        for (source, point) in writable_mounts(cx, site, &volumes).await? {
            mounts.entry(source).or_default().extend(point);
        }
        let mut coverage = Self {
            is_strict: false,
            skipped: skipped.to_vec(),
            ..Self::of_files(site, &[])
        };
        coverage
            .parts
            .iter_mut()
            .for_each(|part| part.is_at_risk = true);
        coverage.add(Part::new(Source::FOLDER, false));
        for (source, mounted_at) in mounts {
            let volume = volumes
                .iter()
                .find(|volume| volume.name == site.address_of(&source));
            let (source, reason) = match volume.map(Volume::storage) {
                Some(Storage::Elsewhere) => (source, Some(Reason::Elsewhere)),
                Some(Storage::Folder(path)) => (site.source_at(path), None),
                _ => (source, None),
            };
            let reason = reason.or_else(|| reason_against(site, &source));
            let compose_key = volume
                .and_then(|volume| volume.label("com.docker.compose.volume"))
                .map(str::to_owned);
            let part = Part {
                mounted_at,
                compose_key,
                ..Part::new(source, true)
            };
            match reason {
                Some(reason) => coverage.left_out.push(LeftOut { part, reason }),
                None => coverage.add(part),
            }
        }
        // What another project writes in this one's folder is not ours to put back.
        for (container, source) in site.written_by_others() {
            if matches!(&source, Source::Project(path) if !path.is_empty())
                && coverage
                    .left_out
                    .iter()
                    .all(|left| left.part.source != source)
            {
                coverage.left_out.push(LeftOut {
                    part: Part::new(source, true),
                    reason: Reason::Shared(container.name().to_owned()),
                });
            }
        }
        Ok(coverage.skipping(skipped))
    }

    /// Adds a part, in the place of one with the same source.
    pub fn add(&mut self, part: Part) {
        self.parts.retain(|other| other.source != part.source);
        self.parts.push(part);
        self.parts
            .sort_by(|one, other| one.source.cmp(&other.source));
    }

    /// Leaves out what the caller has named.
    pub fn skipping(mut self, skipped: &[String]) -> Self {
        self.skipped = skipped.to_vec();
        for part in std::mem::take(&mut self.parts) {
            match self.is_skipped(&part) {
                true => self.left_out.push(LeftOut {
                    part,
                    reason: Reason::Skipped,
                }),
                false => self.parts.push(part),
            }
        }
        self
    }

    /// Keeps only the data and the folder that pass a test.
    pub fn retain(&mut self, test: impl Fn(&Source) -> bool) {
        let stays =
            |part: &Part| (!part.is_data && part.source != Source::FOLDER) || test(&part.source);
        self.parts.retain(stays);
        self.left_out.retain(|left| stays(&left.part));
    }

    /// Keeps what containers write, and the files that define the project. A deploy puts only the former at risk.
    pub fn keep_only_data(&mut self) {
        self.parts
            .retain(|part| part.is_data || part.source != Source::FOLDER);
        self.parts
            .iter_mut()
            .for_each(|part| part.is_at_risk = part.is_data);
        self.left_out
            .retain(|left| !left.part.mounted_at.is_empty());
    }

    pub fn is_skipped(&self, part: &Part) -> bool {
        let (Source::Project(whole)
        | Source::Volume(whole)
        | Source::Anonymous(whole)
        | Source::Host(whole)) = &part.source;
        let names = [part.source.to_string(), whole.clone()]
            .into_iter()
            .chain(part.mounted_at.iter().map(|point| point.target.clone()));
        let same =
            |one: &str, other: &str| one.trim_end_matches('/') == other.trim_end_matches('/');
        names
            .filter(|name| !name.is_empty())
            .any(|name| self.skipped.iter().any(|skipped| same(skipped, &name)))
    }

    /// Refuses if something that the change would destroy is left out without the caller's word.
    pub fn refuse_gaps(&self) -> Result<()> {
        let is_gap = |left: &&LeftOut| {
            self.is_strict
                && left.part.is_at_risk
                && left.would_be_missed()
                && !self.is_skipped(&left.part)
        };
        self.left_out
            .iter()
            .find(is_gap)
            .map_or(Ok(()), |gap| Err(gap.refusal("would be lost")))
    }

    pub fn data(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.is_data)
    }

    /// What is left out, in words. Sockets and the like need no mention.
    pub fn gaps(&self) -> Vec<String> {
        self.left_out
            .iter()
            .filter(|left| left.reason != Reason::System)
            .map(LeftOut::to_string)
            .collect()
    }

    /// Tells the preview and safe mode what it takes.
    pub fn describe(&self, cx: &Planner) {
        let saved = self
            .parts
            .iter()
            .filter(|part| part.is_data || part.source == Source::FOLDER);
        let saved: Vec<String> = ["its Compose and .env files".to_owned()]
            .into_iter()
            .chain(saved.map(|part| part.source.to_string()))
            .collect();
        cx.say_names("Saved in a checkpoint first", &saved);
        cx.say_names(
            "Not saved",
            &self
                .left_out
                .iter()
                .map(LeftOut::to_string)
                .collect::<Vec<_>>(),
        );
        if self.data().next().is_some() {
            cx.say(format!(
                "A mount over {} cannot be saved.",
                size(cx.settings::<Settings>().max_size)
            ));
        }
    }
}

impl LeftOut {
    /// Deleting a volume, a link or a socket does not delete the files that it stands for.
    fn would_be_missed(&self) -> bool {
        !matches!(
            self.reason,
            Reason::System | Reason::Elsewhere | Reason::Link
        )
    }

    pub fn refusal(&self, what: &str) -> Error {
        let name = self.part.source.to_string();
        Error::refused(format!(
            "Nothing was changed: {name} {what}, and no checkpoint can take it, because {}.",
            self.reason
        ))
        .hint(format!(
            "To go ahead without saving it, pass skipData: [{name:?}]."
        ))
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.part.source, self.reason)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skipped => f.write_str("`skipData` names it"),
            Self::System => f.write_str("it belongs to the system"),
            Self::Elsewhere => f.write_str("its files are not on this host's disk"),
            Self::Shared(container) => write!(f, "{container} writes there too"),
            Self::Link => f.write_str("it is a link to another place"),
            Self::OtherFileSystem => f.write_str("another file system is mounted there"),
            Self::TooLarge(limit) => write!(
                f,
                "it is over {} (ARCANE_MCP_CHECKPOINT_MAX_SIZE)",
                size(*limit)
            ),
        }
    }
}

pub fn is_system_path(path: &str) -> bool {
    // A disk that the desktop has mounted, and the inside of a volume, are data wherever they lie.
    let is_data = below("/run/media", path).is_some_and(|rest| rest.contains('/'))
        || below("/var/lib/docker/volumes", path).is_some_and(|rest| rest.contains("/_data"));
    path.ends_with(".sock")
        || SYSTEM_FOLDERS.contains(&path.trim_end_matches('/'))
        || (!is_data && SYSTEM_TREES.iter().any(|tree| below(tree, path).is_some()))
}

/// Why we may neither save nor replace it, if there is a reason.
pub fn reason_against(site: &Site, source: &Source) -> Option<Reason> {
    if let Source::Host(path) = source
        && (is_system_path(path)
            || site
                .folder()
                .is_some_and(|folder| below(path, folder).is_some()))
    {
        return Some(Reason::System);
    }
    let (sharer, _) = site
        .written_by_others()
        .find(|(_, written)| site.overlap(source, written))?;
    Some(Reason::Shared(sharer.name().to_owned()))
}

/// Those of its containers, those of its services that have none, and its volumes that nothing mounts.
async fn writable_mounts(
    cx: &Reader,
    site: &Site,
    volumes: &[Volume],
) -> Result<Vec<(Source, Option<MountPoint>)>> {
    let writable = site.mounts().filter(|(mount, _)| mount.is_writable);
    let mut mounts: Vec<_> = writable
        .filter_map(|(mount, point)| Some((site.source_of(mount)?, Some(point))))
        .collect();
    let project = site.located()?;
    let is_own = |volume: &&Volume| volume.project().is_some_and(|name| site.is_called(name));
    for service in Runtime::get(cx, &project.id)
        .await?
        .services
        .iter()
        .filter(|service| service.container_id.is_empty())
    {
        for mount in service
            .config
            .volumes
            .iter()
            .filter(|mount| !mount.read_only)
        {
            let by_key = volumes
                .iter()
                .filter(is_own)
                .find(|volume| volume.label("com.docker.compose.volume") == Some(&mount.source));
            let source = match (
                mount.kind.as_str(),
                below(&project.files.path, &mount.source),
            ) {
                ("bind", Some(path)) => Some(Source::Project(path.to_owned())),
                ("bind", None) => Some(site.source_at(&mount.source)),
                _ => by_key
                    .or(volumes.iter().find(|volume| volume.name == mount.source))
                    .map(|volume| Source::Volume(volume.name.clone())),
            };
            let point = MountPoint {
                service: service.name.clone(),
                replica: 0,
                target: mount.target.clone(),
            };
            mounts.extend(source.map(|source| (source, Some(point))));
        }
    }
    let named = volumes
        .iter()
        .filter(is_own)
        .filter(|volume| !volume.is_anonymous());
    mounts.extend(named.map(|volume| (Source::Volume(volume.name.clone()), None)));
    Ok(mounts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_below_a_system_folder_can_be_data_and_one_in_a_system_tree_cannot() {
        for path in [
            "/",
            "/srv/",
            "/etc/localtime",
            "/dev/dri",
            "/var/lib/docker/volumes",
            "/data/app.sock",
        ] {
            assert!(is_system_path(path), "{path}");
        }
        for path in ["/srv/blog", "/var/lib/postgresql", "/library", "/devices"] {
            assert!(!is_system_path(path), "{path}");
        }
    }

    #[test]
    fn a_mount_is_skipped_by_its_source_or_its_target_and_by_no_empty_name() {
        let point = MountPoint {
            service: "web".to_owned(),
            replica: 0,
            target: "/srv/www".to_owned(),
        };
        let uploads = Part {
            mounted_at: vec![point],
            ..Part::new(Source::Project("uploads".to_owned()), true)
        };
        let skips = |name: &str, part: &Part| {
            Coverage::default()
                .skipping(&[name.to_owned()])
                .is_skipped(part)
        };
        for name in ["./uploads", "uploads/", "/srv/www"] {
            assert!(skips(name, &uploads), "{name}");
        }
        assert!(!skips("upload", &uploads));
        assert!(!skips("", &Part::new(Source::FOLDER, false)));
    }
}
