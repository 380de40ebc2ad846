//! Restoring from one of Arcane's volume backups, on the versions whose own restore loses data.

use std::collections::{BTreeMap, HashSet};

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Writer};

use super::{Contents, Restored, quieten};
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::helper::tree::{Tree, ancestors};
use crate::helper::{Checked, Mounted, Shell, Stat};
use crate::model::{BACKUP_VOLUME, Volume, below, is_generated_name};
use crate::power;
use crate::vault::Vault;
use crate::vault::format::{Origin, Part, Source};

const BACKUPS: &str = "/backups";
/// SQLite replays these over the file whose name they extend.
const JOURNALS: [&str; 3] = ["-wal", "-shm", "-journal"];
/// The files of a folder that has one of these are right only all together.
const DATABASE_MARKS: [&str; 3] = ["PG_VERSION", "ibdata1", "WiredTiger"];

pub struct FromBackup {
    vault: Vault,
    volume: String,
    backup_id: String,
    paths: Vec<String>,
}

/// What a backup has of the paths that were asked for.
struct Found {
    checked: Checked,
    /// The names to unpack.
    members: Vec<String>,
}

impl FromBackup {
    pub fn new(vault: &Vault, volume: String, backup_id: String, paths: Vec<String>) -> Self {
        Self {
            vault: vault.clone(),
            volume,
            backup_id,
            paths,
        }
    }

    fn part(&self) -> Part {
        let name = self.volume.clone();
        Part::new(
            if is_generated_name(&name) {
                Source::Anonymous(name)
            } else {
                Source::Volume(name)
            },
            true,
        )
    }

    fn archive(&self) -> String {
        format!("{BACKUPS}/{}.tar.gz", self.backup_id)
    }

    /// Opens the backups and, if it is given, the volume.
    async fn open(
        &self,
        cx: &Writer,
        turn: &mut Turn,
        site: &Site,
        parts: &[Part],
    ) -> Result<Vec<Tree>> {
        let arcane = site
            .own
            .iter()
            .chain(&site.others)
            .filter(|container| container.is_arcane() && container.state.is_up());
        let mounted = arcane
            .flat_map(|container| &container.mounts)
            .find(|mount| mount.destination == BACKUPS);
        let store = mounted
            .and_then(|mount| mount.volume.as_deref().or(mount.host_path.as_deref()))
            .unwrap_or(BACKUP_VOLUME);
        turn.open(
            cx,
            site,
            parts,
            &self.vault,
            &[Mounted::new(store, BACKUPS, false)],
        )
        .await
    }

    /// The folders above the paths, each as it is or else as the backup has it. None that is written to may be a link.
    async fn folders_on_the_way(
        &self,
        shell: &Shell,
        base: &str,
        checked: &Checked,
    ) -> Result<BTreeMap<String, Stat>> {
        let members: Vec<String> = self.paths.iter().map(|path| format!("./{path}")).collect();
        let above: Vec<&str> = members
            .iter()
            .flat_map(|member| ancestors(member))
            .collect();
        let inside = checked.folders.keys().filter(|name| {
            members
                .iter()
                .any(|member| below(member, &String::from_utf8_lossy(name)).is_some())
        });
        let names: Vec<&[u8]> = above
            .iter()
            .map(|name| name.as_bytes())
            .chain(inside.map(Vec::as_slice))
            .collect();
        let stats = shell
            .look_at_all(
                &names
                    .iter()
                    .map(|name| [base.as_bytes(), b"/", name].concat())
                    .collect::<Vec<_>>(),
            )
            .await?;
        if let Some((name, _)) = names
            .iter()
            .zip(&stats)
            .find(|(_, stat)| stat.is_some_and(|stat| !stat.is_folder()))
        {
            return Err(Error::refused(format!(
                "{} is a folder in the backup, and now a link or a file.",
                String::from_utf8_lossy(name)
            )));
        }
        let stamp = |(name, stat): (&&str, Option<Stat>)| {
            Some((
                (*name).to_owned(),
                stat.or(checked.folders.get(name.as_bytes()).copied())?,
            ))
        };
        Ok(above.iter().zip(stats).filter_map(stamp).collect())
    }

    async fn read(&self, cx: &Writer, turn: &Turn) -> Result<Found> {
        if turn.shell().look(&self.archive()).await?.is_none() {
            return Err(Error::new(
                Fault::NotFound,
                "Arcane lists this backup, but its archive is gone.",
            ));
        }
        let journals = self
            .paths
            .iter()
            .flat_map(|path| JOURNALS.map(|ending| format!("{path}{ending}")));
        let wanted: HashSet<String> = self.paths.iter().cloned().chain(journals).collect();
        let (mut present, mut databases, archive) = (HashSet::new(), Vec::new(), self.archive());
        let note = |name: &[u8]| {
            let name = String::from_utf8_lossy(name);
            let path = name.trim_start_matches("./");
            let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
            databases.extend(DATABASE_MARKS.contains(&file).then(|| folder.to_owned()));
            present.extend(wanted.get(path).cloned());
        };
        let checked = cx
            .unless_interrupted(Checked::read(turn.shell(), &archive, note))
            .await?;
        let checked = checked.map_err(|error| {
            if error.fault() == Fault::Failed {
                error.context("The backup is damaged.")
            } else {
                error
            }
        })?;

        for path in &self.paths {
            if !present.contains(path) {
                return Err(
                    Error::new(Fault::NotFound, format!("The backup has no {path}."))
                        .hint("`volume_backup.files` lists its paths."),
                );
            }
            if databases.iter().any(|folder| {
                folder.is_empty() || below(folder, path).or(below(path, folder)).is_some()
            }) && !is_config(path)
            {
                return Err(Error::refused(format!("{path} belongs to a database, which would undo or be damaged by a restore of some of its files."))
                    .hint("Restore all of it with `volume_backup.restore`."));
            }
        }
        // What lies in a folder that is asked for comes with it.
        let is_inner = |path: &&String| {
            self.paths
                .iter()
                .any(|outer| below(outer, path).is_some_and(|rest| !rest.is_empty()))
        };
        Ok(Found {
            checked,
            members: present
                .iter()
                .filter(|path| !is_inner(path))
                .map(|path| format!("./{path}"))
                .collect(),
        })
    }
}

impl Contents for FromBackup {
    fn origin(&self) -> Origin {
        Origin::Backup {
            volume: self.volume.clone(),
            backup_id: self.backup_id.clone(),
            paths: self.paths.clone(),
        }
    }

    fn writes_twice(&self) -> bool {
        false
    }

    fn is_of_a_project(&self) -> bool {
        false
    }

    async fn site(&self, cx: &Reader) -> Result<Site> {
        Site::of_sources(cx, &self.vault, &[self.part().source]).await
    }

    async fn check(&mut self, cx: &Writer, turn: &mut Turn, site: &mut Site) -> Result<u64> {
        let existing = self.replaces(cx, site).await?;
        self.open(cx, turn, site, &existing).await?;
        self.read(cx, turn).await.map(|found| found.checked.bytes)
    }

    async fn replaces(&self, cx: &Reader, _: &Site) -> Result<Vec<Part>> {
        match Volume::get(cx, &self.volume).await {
            Err(error) if error.fault() == Fault::NotFound => Ok(Vec::new()),
            found => found.map(|_| vec![self.part()]),
        }
    }

    fn needs_quiet(&self, _: &Site) -> bool {
        true
    }

    async fn write(&mut self, cx: &Writer, turn: &mut Turn) -> Result<()> {
        let site = self.site(cx).await?;
        quieten(cx, turn, &site).await?;
        let volume = self.open(cx, turn, &site, &[self.part()]).await?.remove(0);
        let (Found { checked, members }, shell) = (self.read(cx, turn).await?, turn.shell());
        cx.progress(&format!("Restoring {}", self.volume));
        let whole = Tree {
            base: volume.path(),
            root: ".".to_owned(),
            without: Vec::new(),
        };
        let (stamped, missing) = if self.paths.is_empty() {
            cx.unless_interrupted(volume.clear(shell, &[])).await??;
            (checked, BTreeMap::new())
        } else {
            let missing = self
                .folders_on_the_way(shell, &whole.base, &checked)
                .await?;
            let journals = self
                .paths
                .iter()
                .flat_map(|path| JOURNALS.map(|ending| format!("{}/{path}{ending}", whole.base)));
            shell.remove(&journals.collect::<Vec<_>>()).await?;
            (Checked::default(), missing)
        };
        cx.unless_interrupted(shell.unpack(&self.archive(), &whole.base, &members))
            .await??;
        whole.stamp(shell, &stamped, &missing, "/tmp").await
    }

    async fn start(&mut self, cx: &Writer, turn: &mut Turn) -> Result<Restored> {
        power::start(cx, &turn.stopped()).await?;
        let restored = if self.paths.is_empty() {
            vec![self.volume.clone()]
        } else {
            self.paths.clone()
        };
        Ok(Restored {
            restored,
            ..Restored::default()
        })
    }
}

fn is_config(path: &str) -> bool {
    [".conf", ".cnf"]
        .iter()
        .any(|ending| path.ends_with(ending))
}
