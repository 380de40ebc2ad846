//! What must hold before a restore of a checkpoint removes anything.

use arcane_common::{Error, Fault, Result};
use arcane_engine::Writer;

use super::checkpoint::{FromCheckpoint, Pair, exists};
use crate::checkpoint::coverage::{Reason, reason_against};
use crate::checkpoint::save::archive_name;
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::helper::{Checked, Mounted, Shell};
use crate::model::{Storage, Volume};
use crate::vault::Vault;
use crate::vault::format::{Seal, Shape, Source};

impl FromCheckpoint {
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

    pub(super) async fn check_archives(
        &mut self,
        cx: &Writer,
        turn: &mut Turn,
        site: &Site,
    ) -> Result<()> {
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
    pub(super) async fn check_places(
        &self,
        cx: &Writer,
        turn: &mut Turn,
        site: &Site,
    ) -> Result<()> {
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
