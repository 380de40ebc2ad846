//! `project.upgrade`: a rollout to newer images, or to other tags, that touches only what was asked.

use std::time::Duration;

use arcane_catalog::names::split_tag;
use arcane_common::{Error, Result, Untrusted};
use arcane_engine::{Planner, Workflow, Writer};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::protect::save_files;
use super::up::plan_deploy;
use super::{is_impossible, tell_no_undo, tell_undo, why_no_turn};
use crate::checkpoint::coverage::Coverage;
use crate::checkpoint::recovery;
use crate::checkpoint::rollout::{
    self, Backing, Deployed, Order, Outcome, Scope, Verified, has_data, refuse_new_postgres_by_tag,
};
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::deploy::{
    Change, Choice, Idle, Launch, Lineup, Retag, Slot, Tags, expected_changes, pending_edits,
};
use crate::model::ProjectRow;
use crate::project::{Edit, with_tag};
use crate::vault::format::Index;

const DAY: Duration = Duration::from_secs(86_400);
const MAX_NOTES_CHARS: usize = 400;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    #[serde(default)]
    services: Vec<String>,
    #[serde(default)]
    tags: IndexMap<String, String>,
    verify_seconds: u64,
    #[serde(default)]
    retry: bool,
    #[serde(default)]
    min_age_days: u32,
    #[serde(default)]
    skip_data: Vec<String>,
}

pub struct Upgrade {
    order: Order,
    site: Site,
    lineup: Lineup,
    /// The image that `tags` gives each service.
    wanted: IndexMap<String, String>,
    /// What is known beforehand to change, in words.
    expected: Vec<String>,
    /// By service, why no registry is asked about it.
    not_checked: IndexMap<String, &'static str>,
    newer_tags: IndexMap<String, String>,
    no_turn: Option<Error>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgraded {
    status: &'static str,
    services: Vec<String>,
    verified: Option<Verified>,
    #[serde(flatten)]
    deployed: Deployed,
    not_checked: IndexMap<String, &'static str>,
    /// By service, a newer tag that Arcane knows of.
    newer_tags: IndexMap<String, String>,
    release_notes: IndexMap<String, ReleaseNotes>,
    hint: Option<&'static str>,
}

#[derive(Deserialize, Serialize)]
struct ReleaseNotes {
    #[serde(rename(deserialize = "releaseUrl"))]
    url: Option<Untrusted>,
    notes: Untrusted,
}

impl Workflow for Upgrade {
    type Args = Args;
    type Output = Upgraded;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let id = &args.project_id;
        let (lineup, site, tags) = tokio::try_join!(
            Lineup::read(cx, id),
            Site::of_project(cx, id),
            Tags::read(cx)
        )?;
        let named: Vec<String> = args
            .services
            .iter()
            .chain(args.tags.keys())
            .cloned()
            .collect();
        lineup.runtime.chosen(&named)?;
        let slots = Slot::all(cx, &lineup, &Default::default()).await?;
        refuse_without_way_back(&lineup, &slots, &named)?;
        let wanted = wanted_images(&lineup, &slots, &args.tags)?;
        if !wanted.is_empty() {
            Edit::of_images(cx, id, &wanted).await?;
        }

        // The upgrade's own guard has looked at the anonymous volumes.
        let request = Launch::request(cx, id, true).await?;
        let mut order = Order {
            pulls: Scope::of(&named),
            moves: Scope::of(&named),
            is_upgrade: true,
            insists: args.retry,
            min_age: DAY * args.min_age_days,
            skipped: args.skip_data,
            ..Order::new(id, request, Duration::from_secs(args.verify_seconds))
        };
        let idle = order.idle(cx, &lineup, &Index::default()).await?;
        let asked: Vec<&Slot> = slots
            .iter()
            .filter(|slot| order.follows(slot, &idle) && !wanted.contains_key(&slot.service))
            .collect();
        let retag = Retag {
            reference: "any:any",
            image_id: "any",
            folder: &lineup.runtime.path,
        };
        retag.request(cx).await.map_err(|error| {
            error.context("Refused: a rollback could not put the old images back.")
        })?;
        let pulled = asked
            .iter()
            .filter(|slot| order.is_pulled(slot, &idle))
            .map(|slot| &slot.reference);
        for reference in pulled
            .chain(wanted.values())
            .collect::<indexmap::IndexSet<_>>()
        {
            cx.add(
                cx.request("image.pull", json!({"imageName": reference}))
                    .await?,
            )
            .await?;
        }
        let no_turn = why_no_turn(cx).await?;
        if no_turn.is_none() {
            cx.add_note("If an image is new, stop what writes data, and save that in a checkpoint");
        }
        order.request = plan_deploy(cx, &order).await?;
        cx.add_note("If a service fails, bring back what was there, and watch again");

        let known = Choice::of(&slots, &tags, |slot| order.follows(slot, &idle)).changes;
        let expected = expected_changes(&asked, &tags, &known).into_iter().chain(
            wanted
                .iter()
                .map(|(service, image)| format!("{service} to {image}")),
        );
        let upgrade = Self {
            expected: expected.collect(),
            not_checked: asked
                .iter()
                .filter_map(|slot| Some((slot.service.clone(), slot.why_never_pulled()?)))
                .collect(),
            newer_tags: newer_tags(cx, id, &asked, &tags).await?,
            order,
            site,
            lineup,
            wanted,
            no_turn,
        };
        cx.show(json!({"changes": upgrade.expected, "notChecked": upgrade.not_checked}));
        Ok(upgrade)
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        let Self {
            order,
            site,
            lineup,
            ..
        } = self;
        for change in &self.expected {
            cx.say_once(format!("Changes {change}"));
        }
        cx.say_names(
            "Edits that are not deployed yet, and come along",
            &pending_edits(cx, lineup).await?,
        );
        let is_asked = |service: &String| order.moves.has(service, &Idle::default());
        let riders = lineup.riders_elsewhere(|owner| is_asked(&owner.labels.service));
        cx.say_names(
            "Containers of other projects that lose their network, and must then be recreated",
            &riders,
        );
        match &self.no_turn {
            _ if !has_data(site, lineup) => cx.say(
                "The services restart on their new images. If one fails, the old ones come back.",
            ),
            Some(why) => cx.say(
                why.cause()
                    .after("A rollback brings back the images but NOT the data: "),
            ),
            None => {
                let mut coverage = Coverage::of_all(cx, site, &order.skipped).await?;
                coverage.keep_only_data();
                coverage.describe(cx);
                let writers =
                    site.writers_of(&coverage.data().map(|part| &part.source).collect::<Vec<_>>());
                cx.say_names(
                    "Stopped for the copy, if an image is new",
                    &writers.iter().map(|row| row.name()).collect::<Vec<_>>(),
                );
            }
        }
        Ok(())
    }

    async fn apply(mut self, cx: &Writer) -> Result<Upgraded> {
        let taken = match self.no_turn.take() {
            Some(why) => Err(why),
            None => match Turn::take(cx, &self.site.vault, self.site.folder()).await {
                Ok(turn) => Ok(recovery::resume_an_upgrade(cx, turn).await?),
                Err(why) if is_impossible(&why) && !has_data(&self.site, &self.lineup) => Err(why),
                Err(why) => {
                    return Err(why
                        .context("Nothing was changed, because no checkpoint could be made.")
                        .hint("`noCheckpoint` goes ahead with no way back for the data."));
                }
            },
        };
        let cx = &cx.to_the_end();
        let deployed = match taken {
            Ok(mut turn) => {
                let result = Box::pin(self.in_turn(cx, &mut turn)).await;
                recovery::end(cx, turn, result).await?
            }
            Err(why) => Box::pin(self.without_checkpoint(cx, why)).await?,
        };
        Ok(self.answer(cx, deployed).await)
    }
}

impl Upgrade {
    async fn in_turn(&self, cx: &Writer, turn: &mut Turn) -> Result<Deployed> {
        let deployed = match self
            .edit(cx)
            .await?
            .and_then(|edit| Some((edit.stake()?, edit)))
        {
            None => rollout::run(cx, &self.order, Backing::Turn(turn, None)).await?,
            Some((stake, mut edit)) => {
                let site = Site::of_project(cx, &self.order.project_id).await?;
                let files = save_files(cx, turn, &site, &stake, true)
                    .await?
                    .entry
                    .number;
                let deployed = async {
                    edit.write(cx).await?;
                    rollout::run(cx, &self.order, Backing::Turn(turn, Some(files))).await
                };
                match deployed.await {
                    Ok(deployed) => deployed,
                    Err(error) => return Err(rollout::drop_untried_edit(cx, turn, error).await),
                }
            }
        };
        if let Some(id) = &deployed.checkpoint {
            tell_undo(cx, id, Some(&self.site.located()?.files.name));
        }
        Ok(deployed)
    }

    async fn without_checkpoint(&self, cx: &Writer, why: Error) -> Result<Deployed> {
        let mut edit = self.edit(cx).await?.filter(|edit| edit.stake().is_some());
        if let Some(edit) = &mut edit {
            edit.write(cx).await?;
        }
        let deployed = rollout::run(
            cx,
            &self.order,
            Backing::None {
                why: why.clone(),
                is_agreed: true,
                edit,
            },
        )
        .await?;
        if deployed.outcome == Some(Outcome::Upgraded) {
            tell_no_undo(cx, &why);
        }
        Ok(deployed)
    }

    /// Another process may have changed the files since the plan.
    async fn edit(&self, cx: &Writer) -> Result<Option<Edit>> {
        match self.wanted.is_empty() {
            true => Ok(None),
            false => Edit::of_images(&cx.planner(), &self.order.project_id, &self.wanted)
                .await
                .map(Some),
        }
    }

    async fn answer(self, cx: &Writer, mut deployed: Deployed) -> Upgraded {
        let status = match deployed.outcome {
            Some(Outcome::Upgraded) => "upgraded",
            _ if deployed.not_upgraded.is_empty() && self.not_checked.is_empty() => {
                "already up to date"
            }
            _ => "nothing was changed",
        };
        let mut release_notes = IndexMap::new();
        for change in &deployed.changes {
            release_notes.extend(
                notes_on(cx, change)
                    .await
                    .ok()
                    .map(|notes| (change.service.clone(), notes)),
            );
        }
        Upgraded {
            status,
            services: deployed
                .changes
                .iter()
                .map(|change| change.service.clone())
                .collect(),
            verified: deployed.verified.take(),
            deployed,
            not_checked: self.not_checked,
            hint: (!self.newer_tags.is_empty())
                .then_some("Pass `newerTags` as `tags` to move to them."),
            newer_tags: self.newer_tags,
            release_notes,
        }
    }
}

fn refuse_without_way_back(lineup: &Lineup, slots: &[Slot], named: &[String]) -> Result<()> {
    if lineup.running().next().is_none() {
        return Err(Error::refused(
            "Nothing of this project runs, so there is no version to go back to.",
        )
        .hint("Use `project.redeploy {projectId}`, which pulls and starts it."));
    }
    if lineup.holds_arcane() {
        return Err(Error::refused(
            "This project holds Arcane itself, which could not roll itself back.",
        )
        .hint("Use `server.upgrade`."));
    }
    for slot in slots.iter().filter(|slot| slot.ran.is_some()) {
        let differs = |other: &&Slot| {
            other.ran_as.is_some() && other.ran_as == slot.ran_as && other.ran != slot.ran
        };
        if let Some(other) = slots.iter().find(differs) {
            return Err(Error::refused(format!(
                "Refused, for lack of a way back: {} and {} run different images under one tag.",
                slot.service, other.service
            ))
            .hint("`project.up` puts both on the image that the tag has now."));
        }
        if !slot.is_as_deployed() && !named.is_empty() && !named.contains(&slot.service) {
            return Err(Error::refused(format!("Refused: the files give {} another image than it runs, and the deploy would bring that too.", slot.service))
                .hint(format!("Add {} to `services`, or take that edit back.", slot.service)));
        }
    }
    Ok(())
}

fn wanted_images(
    lineup: &Lineup,
    slots: &[Slot],
    tags: &IndexMap<String, String>,
) -> Result<IndexMap<String, String>> {
    let wanted = |(service, tag): (&String, &String)| {
        let slot = slots
            .iter()
            .find(|slot| slot.service == *service && !slot.is_built);
        let slot = slot.ok_or_else(|| {
            Error::bad_call(format!(
                "{service} names no image from a registry, so it has no tag to change."
            ))
        })?;
        let image = with_tag(&slot.reference, tag).ok_or_else(|| {
            Error::bad_call(format!("`tags.{service}` is not a tag.")).hint("Give only what follows the colon, such as 1.27. `project.configure` sets another image.")
        })?;
        refuse_new_postgres_by_tag(lineup, service, &slot.reference, &image)?;
        Ok((service.clone(), image))
    };
    tags.iter().map(wanted).collect()
}

/// From late 2.x on, Arcane's check can find another tag. It keeps that with the project or with the image.
async fn newer_tags(
    cx: &Planner,
    project_id: &str,
    asked: &[&Slot],
    tags: &Tags,
) -> Result<IndexMap<String, String>> {
    let projects = ProjectRow::all(cx).await?;
    let project = projects.iter().find(|project| project.id == project_id);
    let newer = |slot: &&Slot| {
        let of_image = || tags.image_of(&slot.reference)?.newer_tag();
        let tag = project
            .and_then(|project| project.newer_tag_of(&slot.service))
            .or_else(of_image)?;
        (tag != split_tag(&slot.reference).1).then(|| (slot.service.clone(), tag.to_owned()))
    };
    Ok(asked.iter().filter_map(newer).collect())
}

/// Only 3.x has the route, and it knows only images whose source is on a forge.
async fn notes_on(cx: &Writer, change: &Change) -> Result<ReleaseNotes> {
    let request = cx
        .request(
            "image_update.release_notes",
            json!({"imageRef": change.reference}),
        )
        .await?;
    let found: ReleaseNotes = cx.write(&request).await?.decode()?;
    Ok(ReleaseNotes {
        notes: found.notes.at_most(MAX_NOTES_CHARS),
        ..found
    })
}
