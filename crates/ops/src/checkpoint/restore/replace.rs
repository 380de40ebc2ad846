//! Putting the parts of a checkpoint in the place of what is there. Each step can be repeated.

use arcane_common::{Error, Fault, Result};
use arcane_engine::Writer;
use serde_json::json;

use super::checkpoint::{FromCheckpoint, Pair};
use super::is_folder;
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::{ROOT, Turn, tree_of};
use crate::helper::tree::Tree;
use crate::helper::{Shell, Stat};
use crate::model::Volume;
use crate::vault::Vault;
use crate::vault::format::{Part, Source};

impl FromCheckpoint {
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

    /// Gives each pair's tree, less the file systems that are mounted in it.
    pub(super) async fn open(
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
