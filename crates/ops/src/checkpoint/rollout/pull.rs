//! Getting the new images while the old ones still run, and judging whether they are wanted.

use arcane_catalog::names::split_tag;
use arcane_common::{Error, Result};
use arcane_engine::{Reader, Writer};
use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde_json::json;

use super::{Backing, Rollout};
use crate::deploy::{Change, Idle, Lineup, Retag, Slot, Tags};
use crate::model::{Image, age};

impl Rollout<'_> {
    /// Gives the host's tags afterwards, if anything was pulled.
    pub(super) async fn pull(
        &mut self,
        slots: &mut [Slot],
        idle: &Idle,
        tags: &Tags,
    ) -> Result<Option<Tags>> {
        let (cx, order) = (self.cx, self.order);
        // Arcane would pull these too, but only once the project is stopped.
        let is_missing = |slot: &Slot| {
            !matches!(self.backing, Backing::Needless)
                && !slot.is_built
                && !slot.is_as_deployed()
                && slot.policy.allows_a_pull()
                && tags.image_of(&slot.reference).is_none()
        };
        let pulled = slots
            .iter()
            .filter(|slot| order.is_pulled(slot, idle) || is_missing(slot));
        let references: IndexSet<String> = pulled.map(|slot| slot.reference.clone()).collect();
        if order.is_upgrade && (!references.is_empty() || self.has_edited()) {
            self.prove_the_way_back(slots, tags).await?;
        }
        if references.is_empty() {
            return Ok(None);
        }
        let present =
            |reference: &String| Some((reference.clone(), tags.image_of(reference)?.id.clone()));
        self.state.pulled_tags = references.iter().filter_map(present).collect();
        // Of a service whose container is gone, the best guess is that it ran what its tag has now.
        for slot in slots.iter_mut().filter(|slot| slot.ran.is_none()) {
            slot.ran = self.state.pulled_tags.get(&slot.reference).cloned();
        }
        self.note(&idle.stopped, true).await?;

        let pulls: Vec<_> = references
            .iter()
            .map(|reference| pull(cx, reference))
            .collect();
        for (reference, pulled) in references.iter().zip(join_all(pulls).await) {
            match pulled {
                Err(error)
                    if order.goes_on_without_pull && super::super::restore::is_final(&error) =>
                {
                    self.report
                        .not_pulled
                        .insert(reference.clone(), error.cause());
                }
                pulled => pulled?,
            }
        }
        Tags::read(cx).await.map(Some)
    }

    /// The services whose tag has moved to an image that is not to be tried, each with the reason.
    pub(super) fn unwanted(&self, slots: &[Slot], tags: &Tags) -> IndexMap<String, String> {
        let order = self.order;
        let rejected = self.index().map_or(&[][..], |index| &index.rejected);
        let reason = |slot: &Slot| {
            let new = tags
                .image_of(&slot.reference)
                .filter(|new| slot.is_as_deployed() && slot.ran.as_ref() != Some(&new.id))?;
            let seconds_old = Timestamp::now().as_second() - new.created;
            if !order.insists && rejected.iter().any(|rejected| rejected.image_id == new.id) {
                Some("its newest image was rolled back before; `project.upgrade` with `retry` tries it again".to_owned())
            } else {
                let is_young = seconds_old.max(0).unsigned_abs() < order.min_age.as_secs();
                is_young.then(|| format!("its newest image is only {} old", age(seconds_old)))
            }
        };
        let asked = slots
            .iter()
            .filter(|slot| order.follows(slot, &Idle::default()));
        asked
            .filter_map(|slot| Some((slot.service.clone(), reason(slot)?)))
            .collect()
    }

    /// Points a tag at the image that it has, which changes nothing and shows that a rollback could move it.
    pub(super) async fn prove_the_way_back(&self, slots: &[Slot], tags: &Tags) -> Result<()> {
        let tagged = |slot: &Slot| {
            let name = slot
                .ran_as
                .as_ref()
                .filter(|name| !name.contains("sha256:"))?;
            Some((name.clone(), tags.image_of(name)?.id.clone()))
        };
        let Some((reference, image_id)) = slots.iter().find_map(tagged) else {
            return Ok(());
        };
        let retag = Retag {
            reference: &reference,
            image_id: &image_id,
            folder: &self.before.runtime.path,
        };
        let proof = retag.send(self.cx).await;
        proof.map_err(|error| error.context("A rollback could not put the old images back."))
    }
}

async fn pull(cx: &Writer, reference: &str) -> Result<()> {
    cx.progress(&format!("Pulling {reference}"));
    let request = cx
        .request("image.pull", json!({"imageName": reference}))
        .await?;
    cx.write(&request).await.map(drop)
}

/// The tag says nothing of `postgres:latest`, or of an image that is built on PostgreSQL's. Its variables do.
pub(super) async fn refuse_new_postgres(
    cx: &Reader,
    lineup: &Lineup,
    changes: &[Change],
) -> Result<()> {
    let major = async |id: &String| {
        Ok::<_, Error>(
            cx.get(Image::GET, json!({"imageId": id}))
                .await?
                .postgres_major(),
        )
    };
    for change in changes
        .iter()
        .filter(|change| keeps_data(lineup, &change.service) && !converts(&change.reference))
    {
        if let (old, Some(new)) = &change.ids
            && let Some(old) = major(old).await?
            && let Some(new) = major(new).await?
        {
            refuse_jump(&change.service, old, new)?;
        }
    }
    Ok(())
}

/// The same before anything is pulled, where the two tags tell.
pub fn refuse_new_postgres_by_tag(
    lineup: &Lineup,
    service: &str,
    old: &str,
    new: &str,
) -> Result<()> {
    let major = |reference: &str| {
        let (repository, tag) = split_tag(reference);
        let is_postgres = matches!(
            repository.rsplit('/').next(),
            Some("postgres" | "postgresql" | "postgis")
        );
        tag.split(['.', '-'])
            .next()?
            .parse::<u32>()
            .ok()
            .filter(|_| is_postgres)
    };
    match major(old).zip(major(new)) {
        Some((old, new)) if keeps_data(lineup, service) => refuse_jump(service, old, new),
        _ => Ok(()),
    }
}

fn refuse_jump(service: &str, old: u32, new: u32) -> Result<()> {
    if old == new {
        return Ok(());
    }
    Err(Error::refused(format!(
        "Refused: {service} would go from PostgreSQL {old} to {new}, which cannot read the data files of {old}."
    ))
    .hint(format!("Stay on a tag of {old}, or run pg_dumpall and load the dump into {new} on a new, empty volume.")))
}

fn keeps_data(lineup: &Lineup, service: &str) -> bool {
    lineup
        .containers_of(service)
        .flat_map(|container| &container.mounts)
        .any(|mount| mount.is_writable)
}

/// This image exists to convert the files of an older version.
fn converts(reference: &str) -> bool {
    reference.contains("pgautoupgrade")
}
