//! Which services a deploy would put on another image, and which can be kept on the one that they run.
//!
//! A tag belongs to the host, so a pull for one project moves it under all the others. A service is kept on
//! its image by pointing the tag back at that for the length of the deploy.

use std::collections::BTreeMap;

use arcane_catalog::names::{familiar, split_tag};
use arcane_common::Result;
use arcane_common::text::short_id;
use arcane_engine::Reader;
use futures_util::future::try_join_all;
use serde::Serialize;

use super::{Lineup, TagMap, Tags};
use crate::model::{Container, ImageRow, PullPolicy, ServiceConfig};

/// A service with the image that its files name, and the one that it has run.
#[derive(Debug, Clone)]
pub struct Slot {
    pub service: String,
    pub reference: String,
    pub policy: PullPolicy,
    pub is_built: bool,
    /// The ID of the image that it ran last, if that is known.
    pub ran: Option<String>,
    /// What its container was made from, if it has one.
    pub ran_as: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub service: String,
    pub from: String,
    pub to: String,
    #[serde(skip)]
    pub reference: String,
    /// The IDs of the two images. The new one may not be on the host yet.
    #[serde(skip)]
    pub ids: (String, Option<String>),
}

#[derive(Default)]
pub struct Choice {
    pub changes: Vec<Change>,
    /// The tags that must point at the images that run.
    pub held: TagMap,
}

impl Slot {
    /// `last_ran` has the images of services whose containers have been removed.
    pub async fn all(
        cx: &Reader,
        lineup: &Lineup,
        last_ran: &BTreeMap<String, String>,
    ) -> Result<Vec<Self>> {
        let slot = async |(service, config): (&str, &ServiceConfig)| {
            let container = lineup.containers_of(service).next();
            let ran_as = match container {
                // Once its tag has moved, a list gives the image's ID in the place of its name.
                Some(row) if row.image_id.contains(&row.image) => {
                    Some(Container::get(cx, &row.id).await?.image)
                }
                row => row.map(|row| row.image.clone()),
            };
            Ok(Self {
                service: service.to_owned(),
                reference: config.image.clone().or(ran_as.clone()).unwrap_or_default(),
                policy: config.pull_policy(),
                is_built: config.build.is_some(),
                ran: container
                    .map(|row| &row.image_id)
                    .or(last_ran.get(service))
                    .cloned(),
                ran_as,
            })
        };
        let slots: Vec<_> = lineup.services().into_iter().map(slot).collect();
        try_join_all(slots).await
    }

    /// Why no pull can bring it a newer image, if there is a reason.
    pub fn why_never_pulled(&self) -> Option<&'static str> {
        match self.policy {
            _ if self.reference.contains("sha256:") => Some("it is pinned by digest"),
            PullPolicy::Never => Some("it has pull_policy: never"),
            _ if self.is_built => Some("it is built on the host"),
            _ => None,
        }
    }

    /// Whether its files name the image that its container was made from.
    pub fn is_as_deployed(&self) -> bool {
        self.ran_as
            .as_deref()
            .is_some_and(|name| familiar(name) == familiar(&self.reference))
    }

    pub fn shares_its_tag_with(&self, other: &Self) -> bool {
        familiar(&self.reference) == familiar(&other.reference)
    }

    /// Whether its tag can be pointed at the image that it runs, with no harm to the others.
    pub fn can_be_held(&self, all: &[Self]) -> bool {
        let agrees =
            |other: &Self| other.ran.is_none() || (other.ran == self.ran && other.is_as_deployed());
        let sharers = || all.iter().filter(|other| self.shares_its_tag_with(other));
        self.is_as_deployed()
            && sharers().all(|other| agrees(other) && other.policy != PullPolicy::Always)
    }

    pub fn change_to(&self, old_id: &str, new: Option<&ImageRow>, tags: &Tags) -> Change {
        let old_name = self.ran_as.as_deref().unwrap_or(&self.reference);
        Change {
            service: self.service.clone(),
            from: tags
                .by_id(old_id)
                .map_or(short_id(old_id).to_owned(), |image| {
                    version_of(image, old_name)
                }),
            to: new.map_or(self.reference.clone(), |image| {
                version_of(image, &self.reference)
            }),
            reference: self.reference.clone(),
            ids: (old_id.to_owned(), new.map(|image| image.id.clone())),
        }
    }
}

impl Choice {
    /// `follows` says whether a service may go to the image that its tag has moved to.
    pub fn of(slots: &[Slot], tags: &Tags, follows: impl Fn(&Slot) -> bool) -> Self {
        let mut choice = Self::default();
        for slot in slots {
            let new = tags.image_of(&slot.reference);
            let is_pinned = slot.reference.contains("sha256:") && slot.is_as_deployed();
            let Some(ran) = slot
                .ran
                .as_ref()
                .filter(|ran| !is_pinned && new.is_none_or(|new| new.id != **ran))
            else {
                continue;
            };
            let is_wanted = slots
                .iter()
                .any(|other| slot.shares_its_tag_with(other) && follows(other));
            if !is_wanted && slot.can_be_held(slots) {
                choice.held.insert(slot.reference.clone(), ran.clone());
            } else {
                choice.changes.push(slot.change_to(ran, new, tags));
            }
        }
        choice
    }
}

impl Change {
    pub fn in_a_line(&self) -> String {
        format!("{} from {} to {}", self.service, self.from, self.to)
    }
}

/// Reads `1.27.3 (71c06f471b39)`: the version in its label or else its tag, and its digest or else its ID.
fn version_of(image: &ImageRow, reference: &str) -> String {
    let version = image.version().unwrap_or(split_tag(reference).1);
    let hash = short_id(image.digests().next().unwrap_or(&image.id));
    format!("{version} ({hash})").trim_start().to_owned()
}

/// In words, the changes that are on the host already, and those that Arcane's last check has found.
pub fn expected_changes(asked: &[&Slot], tags: &Tags, known: &[Change]) -> Vec<String> {
    let announced = |slot: &&Slot| {
        let image = tags.image_of(&slot.reference).filter(|image| {
            image.has_update()
                && image.newer_tag().is_none()
                && known.iter().all(|change| change.service != slot.service)
        })?;
        let to = short_id(image.latest_digest()?).to_owned();
        Some(
            Change {
                to,
                ..slot.change_to(slot.ran.as_ref()?, None, tags)
            }
            .in_a_line(),
        )
    };
    known
        .iter()
        .map(Change::in_a_line)
        .chain(asked.iter().filter_map(announced))
        .collect()
}
