//! The updates that Arcane has on record, each under the tag that it is for.

use std::collections::HashMap;

use arcane_catalog::names::{familiar, split_tag};
use arcane_common::text::listed;
use arcane_common::{Result, Untrusted};
use arcane_engine::{Read, Reader};
use indexmap::{IndexMap, IndexSet};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::json;

use super::problem::{Kind, Problem};
use crate::fleet::survey::Visit;
use crate::model::{ActivityRow, Container, ContainerBrief, ImageRow, compose_name};
use crate::next::Next;
use crate::vault::Vault;
use crate::vault::format::Index;

const MAX_USERS: usize = 5;
const CHECKS_SEARCHED: usize = 20;
/// A verdict is stored this close to the check that it comes of.
const CLOSE: SignedDuration = SignedDuration::from_secs(5);

/// What an update check has logged, a line for each tag.
#[derive(Deserialize)]
struct Check {
    messages: Option<Vec<Message>>,
}

#[derive(Deserialize)]
struct Message {
    message: Untrusted,
}

/// The containers that run one image under one name.
struct Use<'h> {
    image: &'h ImageRow,
    /// The tags that the image's stored verdict may be about.
    tags: Vec<&'h str>,
    containers: Vec<&'h ContainerBrief>,
}

/// A newer image for a use.
struct Update<'h> {
    used: &'h Use<'h>,
    what: String,
    /// Its ID if it is on the host, and otherwise its digest, if Arcane has kept that.
    image: Option<&'h str>,
}

pub fn was_never_checked(images: &[ImageRow]) -> bool {
    images.iter().any(|image| image.in_use) && !images.iter().any(ImageRow::is_checked)
}

pub async fn pending(
    visit: &Visit<'_>,
    images: &[ImageRow],
    containers: &[ContainerBrief],
) -> Vec<Problem> {
    let by_id: HashMap<&str, &ImageRow> = images
        .iter()
        .map(|image| (image.id.as_str(), image))
        .collect();
    let mut uses: IndexMap<(&str, &str), Use> = IndexMap::new();
    for container in containers
        .iter()
        .filter(|container| !container.labels.is_swarm_task())
    {
        if let Some(image) = by_id.get(container.image_id.as_str()) {
            let known = uses
                .entry((&container.image_id, &container.image))
                .or_insert_with(|| Use {
                    image,
                    tags: checked_tags(image, images),
                    containers: Vec::new(),
                });
            known.containers.push(container);
        }
    }
    let (tagged, moved): (Vec<Use>, Vec<Use>) = uses
        .into_values()
        .partition(|used| used.image.has_tag(used.reference()));

    let shared: Vec<&Use> = tagged
        .iter()
        .filter(|used| used.tags.len() > 1 && used.image.is_checked())
        .collect();
    let verdicts = match shared.is_empty() {
        true => HashMap::new(),
        false => visit
            .part("updates of", verdicts(&visit.cx, &shared))
            .await
            .unwrap_or_default(),
    };
    let mut updates: Vec<Update> = tagged
        .iter()
        .filter_map(|used| used.with_its_tag(&verdicts))
        .collect();
    let moved = moved
        .iter()
        .map(|used| (used.containers[0].name().to_owned(), used))
        .collect();
    let moved = visit
        .each("updates of", moved, |used| {
            used.without_its_tag(&visit.cx, images)
        })
        .await;
    updates.extend(moved.into_iter().flatten());
    let rejected = rolled_back(visit, &updates).await;
    updates
        .iter()
        .filter_map(|update| update.problem(&rejected))
        .collect()
}

/// Its own tags, and those of the update that the check found, if that has been pulled since.
fn checked_tags<'h>(image: &'h ImageRow, images: &'h [ImageRow]) -> Vec<&'h str> {
    let digest = image
        .latest_digest()
        .filter(|_| image.newer_tag().is_none());
    let update = digest.and_then(|digest| {
        let mut others = images.iter().filter(|other| other.id != image.id);
        others.find(|other| other.repo_digests.iter().any(|own| own.ends_with(digest)))
    });
    let holders = [image].into_iter().chain(update);
    holders.flat_map(ImageRow::tags).collect()
}

/// By project, the index that has the images which it has tried and rolled back.
async fn rolled_back(visit: &Visit<'_>, updates: &[Update<'_>]) -> HashMap<String, Index> {
    let projects: IndexSet<&String> = updates
        .iter()
        .flat_map(|update| &update.used.containers)
        .map(|container| &container.labels.project)
        .filter(|project| !project.is_empty())
        .collect();
    if projects.is_empty() {
        return HashMap::new();
    }
    let mut vaults = Vault::all(&visit.cx).await.unwrap_or_default();
    vaults.retain(|vault| projects.contains(&vault.subject));
    let vaults = vaults
        .into_iter()
        .map(|vault| (vault.subject.clone(), vault))
        .collect();
    let read = async |vault: Vault| {
        let index = vault.index(&visit.cx).await?;
        Ok((vault.subject, index))
    };
    HashMap::from_iter(visit.each("checkpoints of", vaults, read).await)
}

/// Whether each tag has an update. Arcane keeps one verdict for an image, that of whichever tag it checked
/// last, and files it under the first. Only the messages of that check have one for each.
async fn verdicts(cx: &Reader, uses: &[&Use<'_>]) -> Result<HashMap<String, bool>> {
    let checks = cx
        .list(
            ActivityRow::LIST,
            json!({"type": "image_update_check", "limit": CHECKS_SEARCHED}),
        )
        .await?;
    let mut verdicts = HashMap::new();
    for check in &checks {
        let is_from_it = |used: &&&Use| {
            let times = used
                .image
                .checked_at()
                .zip(check.started_at)
                .zip(check.ended_at);
            times.is_some_and(|((checked, start), end)| {
                start.duration_since(checked) <= CLOSE && checked.duration_since(end) <= CLOSE
            })
        };
        let tags: Vec<String> = uses
            .iter()
            .filter(is_from_it)
            .flat_map(|used| &used.tags)
            .map(|tag| familiar(tag).to_string())
            .collect();
        if tags.iter().all(|tag| verdicts.contains_key(tag)) {
            continue;
        }
        let logged = cx
            .get(
                Read::<Check>::new("activity.get"),
                json!({"activityId": check.id}),
            )
            .await?;
        for Message { message } in logged.messages.iter().flatten() {
            let (tag, verdict) = match message.unscrubbed().split_once(" — ") {
                Some(parts) => parts,
                // A check of one tag has it as its name.
                None => (check.resource_name.as_str(), message.unscrubbed()),
            };
            let (tag, verdict) = (familiar(tag).to_string(), verdict.to_lowercase());
            if tags.contains(&tag)
                && (verdict.contains("update available") || verdict.contains("up to date"))
            {
                verdicts
                    .entry(tag)
                    .or_insert(verdict.contains("update available"));
            }
        }
    }
    Ok(verdicts)
}

impl<'h> Use<'h> {
    fn reference(&self) -> &str {
        &self.containers[0].image
    }

    fn with_its_tag(&'h self, verdicts: &HashMap<String, bool>) -> Option<Update<'h>> {
        let (tag, image, tags) = (self.reference(), self.image, &self.tags);
        let verdict = |tag: &str| verdicts.get(&familiar(tag).to_string()).copied();
        let what = match (verdict(tag), image.newer_tag()) {
            (Some(false), _) => return None,
            // The image's verdict may be that of another tag, which alone was checked.
            (None, _)
                if !image.has_update() || tags.iter().any(|tag| verdict(tag) == Some(true)) =>
            {
                return None;
            }
            (None, _) if tags.len() > 1 => format!("one of {}", tags.join(" and ")),
            (_, Some(newer)) => format!("{tag} (to {newer})"),
            _ => tag.to_owned(),
        };
        // Of an image with several tags, the stored digest may be that of another.
        Some(self.update(what, image.latest_digest().filter(|_| tags.len() == 1)))
    }

    /// Its tag has moved on to another image, as after the upgrade of another project, and a list no longer tells it.
    async fn without_its_tag(
        &'h self,
        cx: &Reader,
        images: &'h [ImageRow],
    ) -> Result<Option<Update<'h>>> {
        let tag = Container::get(&cx.apart(), &self.containers[0].id)
            .await?
            .image;
        let holder = images.iter().find(|image| image.has_tag(&tag));
        let is_pinned = tag.contains("sha256:") || split_tag(&tag).0.is_empty();
        Ok(
            match holder.filter(|holder| holder.created >= self.image.created) {
                _ if is_pinned => None,
                Some(holder) => {
                    Some(self.update(format!("{tag} (pulled already)"), Some(&holder.id)))
                }
                None => self
                    .image
                    .has_update()
                    .then(|| self.update(tag, self.image.latest_digest())),
            },
        )
    }

    fn update(&'h self, what: String, image: Option<&'h str>) -> Update<'h> {
        Update {
            used: self,
            what,
            image,
        }
    }
}

impl Update<'_> {
    fn was_rolled_back_by(&self, index: &Index) -> bool {
        let Some(image) = self.image else {
            // A check that is older than a rollback can only have found the image that failed.
            let mut rollbacks = index
                .checkpoints
                .iter()
                .filter(|entry| entry.changes_images);
            return !index.rejected.is_empty()
                && rollbacks.any(|entry| Some(entry.time) > self.used.image.checked_at());
        };
        index.rejected.iter().any(|tried| tried.is(image))
    }

    /// Nothing if every project that uses the image has rolled this update back.
    fn problem(&self, rejected: &HashMap<String, Index>) -> Option<Problem> {
        let Self { used, what, .. } = self;
        let users = used.image.used_by.iter();
        let projects: HashMap<String, &str> = users
            .filter(|user| user.kind == "project")
            .map(|user| (compose_name(&user.name), user.name.as_str()))
            .collect();
        let wants_it = |container: &&&ContainerBrief| {
            let index = rejected.get(&container.labels.project);
            !index.is_some_and(|index| self.was_rolled_back_by(index))
        };
        let user = |container: &&'_ ContainerBrief| match projects.get(&container.labels.project) {
            Some(project) => ((*project).to_owned(), true),
            None => (container.name().to_owned(), false),
        };
        let users: IndexSet<(String, bool)> =
            used.containers.iter().filter(wants_it).map(user).collect();
        let next = match users.first()? {
            (name, true) => Next::new("project.upgrade").with("projectId", name),
            (name, false) => Next::new("container.update").with("containerId", name),
        };
        let names: Vec<&str> = users.iter().map(|(name, _)| name.as_str()).collect();
        let words = format!("update for {what}, used by {}", listed(&names, MAX_USERS));
        Some(Problem {
            users: names.into_iter().map(str::to_owned).collect(),
            ..Problem::new(Kind::Update, words, next)
        })
    }
}
