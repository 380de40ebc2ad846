//! A deploy that may put another image on a project's data. Its order is strict:
//!
//! 1. Pull, while the old version still runs.
//! 2. Stop what writes, and save the data.
//! 3. Deploy, and watch.
//! 4. If that fails, bring back the images, the files and the data, and watch again.
//!
//! `order` says what the caller wants, `pull` is the first step, `verdict` ends the third and `back` is the last. The intent has all
//! that `resume` needs to end a rollout whose call has died.

mod back;
mod order;
mod pull;
mod report;
mod resume;
mod verdict;

use std::collections::BTreeMap;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Writer};
pub use back::drop_untried_edit;
use futures_util::future::join_all;
pub use order::{Order, Scope};
pub use pull::refuse_new_postgres_by_tag;
pub use report::{Deployed, Outcome, Verified};
pub use resume::{keeping_images, settle};
use serde_json::json;

use super::coverage::{Coverage, Reason, reason_against};
use super::save::{Saved, Saving};
use super::site::Site;
use super::turn::Turn;
use crate::deploy::{
    Change, Choice, Ending, Idle, Launch, Lineup, Slot, TagMap, Tags, Watch, point_tags,
};
use crate::logs::error_patterns;
use crate::model::{ContainerRow, Status};

use crate::project::Edit;
use crate::vault::format::{Entry, Index, Rejected, Stage, Upgrading};

/// What stands behind a rollout if it fails.
pub enum Backing<'t> {
    /// The project's turn, and the checkpoint of its files if the call has just edited them.
    Turn(&'t mut Turn, Option<u32>),
    /// No checkpoint can be made, for this reason. With `is_agreed`, the caller has said yes to that.
    None {
        why: Error,
        is_agreed: bool,
        edit: Option<Edit>,
    },
    /// The plan has found nothing at stake.
    Needless,
}

struct Rollout<'r> {
    cx: &'r Writer,
    order: &'r Order,
    backing: Backing<'r>,
    before: &'r Lineup,
    /// What the intent says, if there is one.
    state: Upgrading,
    /// The tags that are pointed at other images for the length of the deploy, each with its own.
    borrowed: TagMap,
    report: Deployed,
}

impl Backing<'_> {
    /// The same backing, for a caller that needs it again afterwards and takes its edit back itself.
    pub fn again(&mut self) -> Backing<'_> {
        match self {
            Self::Turn(turn, files) => Backing::Turn(turn, *files),
            Self::None { why, is_agreed, .. } => Backing::None {
                why: why.clone(),
                is_agreed: *is_agreed,
                edit: None,
            },
            Self::Needless => Backing::Needless,
        }
    }
}

pub async fn run(cx: &Writer, order: &Order, backing: Backing<'_>) -> Result<Deployed> {
    let before = &Lineup::read(cx, &order.project_id).await?;
    let checkpoint = match backing {
        Backing::Turn(_, files) => files,
        _ => None,
    };
    let state = Upgrading {
        project_id: order.project_id.clone(),
        checkpoint,
        ..Upgrading::default()
    };
    let (borrowed, report) = Default::default();
    Box::pin(
        Rollout {
            cx,
            order,
            backing,
            before,
            state,
            borrowed,
            report,
        }
        .run(),
    )
    .await
}

/// Whether containers of the project write anywhere that a checkpoint could save, or will once they exist.
pub fn has_data(site: &Site, lineup: &Lineup) -> bool {
    let is_data = |source| reason_against(site, &source) != Some(Reason::System);
    let mut unmade = lineup
        .services()
        .into_iter()
        .filter(|(name, _)| lineup.containers_of(name).next().is_none());
    site.written_by(&site.own)
        .any(|(_, source)| is_data(source))
        || unmade.any(|(_, config)| {
            let mut writable = config
                .volumes
                .iter()
                .filter(|mount| !mount.read_only && !mount.source.is_empty());
            writable.any(|mount| mount.kind == "volume" || is_data(site.source_at(&mount.source)))
        })
}

impl<'r> Rollout<'r> {
    async fn run(mut self) -> Result<Deployed> {
        let (cx, order, before) = (self.cx, self.order, self.before);
        let index = self.index().cloned().unwrap_or_default();
        let (mut slots, idle, old_tags) = tokio::try_join!(
            Slot::all(cx, before, &index.last_ran),
            order.idle(cx, before, &index),
            Tags::read(cx)
        )?;
        let is_all_stopped = before
            .services()
            .keys()
            .all(|name| idle.stopped.iter().any(|stopped| stopped == name));
        if is_all_stopped && !idle.stopped.is_empty() {
            return Ok(Deployed::not_at_all(
                "no: the project is stopped, and `project.up` starts it with the change",
            ));
        }
        let prepared = self.prepare(&mut slots, &idle, &old_tags).await;
        let (changes, is_protected) = match prepared {
            Ok(Some(prepared)) => prepared,
            Ok(None) => return Ok(self.report),
            Err(error) => return Err(self.abandon(error).await),
        };
        match is_protected {
            true => self.with_way_back(changes, idle).await,
            false => self.plainly(idle).await,
        }
    }

    /// All that comes before the first container stops. It gives nothing if an upgrade finds nothing to do.
    async fn prepare(
        &mut self,
        slots: &mut [Slot],
        idle: &Idle,
        old_tags: &Tags,
    ) -> Result<Option<(Vec<Change>, bool)>> {
        let (cx, order) = (self.cx, self.order);
        let new_tags = self.pull(slots, idle, old_tags).await?;
        // A pull can take long, and what follows must not be left half-done.
        cx.require_lasting_credential().await?;
        let tags = new_tags.as_ref().unwrap_or(old_tags);
        let unwanted = self.unwanted(slots, tags);
        let Choice { mut changes, held } = Choice::of(slots, tags, |slot| {
            order.follows(slot, idle) && !unwanted.contains_key(&slot.service)
        });
        changes.extend(order.rebuilds(slots, &changes, tags));
        self.report.not_upgraded.extend(
            unwanted
                .clone()
                .into_iter()
                .filter(|(service, _)| changes.iter().all(|change| change.service != *service)),
        );
        for slot in slots
            .iter()
            .filter(|slot| held.contains_key(&slot.reference))
        {
            // What our own pull has brought and nobody wants goes from the tag for good.
            let was_pulled = self.state.pulled_tags.remove(&slot.reference);
            let own = was_pulled.filter(|_| unwanted.contains_key(&slot.service));
            let own = own.or(tags.image_of(&slot.reference).map(|image| image.id.clone()));
            if let Some(own) = own {
                self.borrowed.entry(slot.reference.clone()).or_insert(own);
            }
        }
        self.report.changes.clone_from(&changes);
        cx.note_while_running(json!({"changes": changes}));
        if order.is_upgrade && changes.is_empty() && !self.has_edited() {
            self.give_back().await?;
            self.report.outcome = Some(Outcome::UpToDate);
            return self.note_done().await.map(|()| None);
        }
        let is_protected = order.is_upgrade
            || (!changes.is_empty()
                && has_data(&Site::of_project(cx, &order.project_id).await?, self.before));
        if is_protected && !order.is_upgrade {
            self.refuse_without_backing(&changes)?;
            self.prove_the_way_back(slots, tags).await?;
        }
        if order.is_upgrade {
            pull::refuse_new_postgres(cx, self.before, &changes).await?;
        }
        self.state.new_images = changes
            .iter()
            .filter_map(|change| Some((change.service.clone(), change.ids.1.clone()?)))
            .collect();
        self.state.candidates = changes
            .iter()
            .filter_map(|change| rejection_of(change, tags))
            .collect();
        if !is_protected {
            self.state.pulled_tags.clear();
        }
        if is_protected || !self.borrowed.is_empty() || !idle.stopped.is_empty() || self.is_noted()
        {
            self.note(&idle.stopped, is_protected).await?;
        }
        point_tags(cx, &self.before.runtime.path, &held).await?;
        Ok(Some((changes, is_protected)))
    }

    /// No image changes, or there is no data for it to harm.
    async fn plainly(mut self, idle: Idle) -> Result<Deployed> {
        let (cx, order, before) = (self.cx, self.order, self.before);
        let mut watch = Watch::of(before, order.watch_time);
        watch.untouched = before.running().map(|row| row.id.as_str()).collect();
        for (id, restart) in &order.restarts {
            watch.untouched.remove(id.as_str());
            if let Err(error) = cx.write(restart).await {
                return self.give_back().await.and(Err(error));
            }
        }
        let mut launch = Launch::new(watch, idle);
        launch.has_its_images = before
            .services()
            .values()
            .all(|config| config.build.is_none());
        let ending = launch.run(cx, &order.request, false).await;
        self.report.add(&launch);
        let given_back = self.give_back().await;
        self.report
            .plainly(ending)
            .and_then(|deployed| given_back.map(|()| deployed))
    }

    async fn with_way_back(mut self, changes: Vec<Change>, idle: Idle) -> Result<Deployed> {
        let (cx, order, before) = (self.cx, self.order, self.before);
        let is_changed = |row: &&ContainerRow| {
            changes
                .iter()
                .any(|change| change.service == row.labels.service)
        };
        let replaced: Vec<&ContainerRow> = before.running().filter(is_changed).collect();
        // A service with a health check is judged by that, whatever it logs.
        let unchecked: Vec<&ContainerRow> = before
            .running()
            .filter(|row| row.health_status().is_none())
            .collect();
        let (usual_errors, saved) = tokio::join!(errors_of(cx, &unchecked), self.save(&replaced));
        if let Err(error) = saved {
            return Err(self.abandon(error).await);
        }

        let stopped = self
            .turn()
            .map(|turn| turn.stopped().concat())
            .unwrap_or_default();
        let mut watch = Watch::of(before, order.watch_time);
        watch.untouched = before
            .running()
            .map(|row| row.id.as_str())
            .filter(|id| !stopped.iter().any(|other| other == id))
            .collect();
        // What was failing already cannot speak against the new version.
        watch.ignored = before
            .containers
            .iter()
            .filter(|row| row.is_failing())
            .map(|row| row.id.clone())
            .collect();
        watch.must_run = before
            .containers
            .iter()
            .filter(|row| row.state == Status::Running)
            .map(|row| row.labels.service.clone())
            .collect();
        watch.usual_errors = usual_errors;
        let mut launch = Launch::new(watch, idle);
        cx.progress("Deploying the new images");
        let ending = match launch.run(cx, &order.request, true).await {
            Ending::Unanswered(error) => self.find_out(&mut launch, error).await,
            ending => ending,
        };
        self.report.add(&launch);
        self.conclude(ending).await
    }

    /// Stops what writes, saves the data, and has the intent say that the deploy is on its way.
    async fn save(&mut self, replaced: &[&ContainerRow]) -> Result<()> {
        let (cx, order) = (self.cx, self.order);
        let Backing::Turn(turn, files) = &mut self.backing else {
            return Ok(());
        };
        let site = Site::of_project(cx, &order.project_id).await?;
        let mut coverage = Coverage::of_all(cx, &site, &order.skipped).await?;
        coverage.keep_only_data();
        let earlier = match *files {
            Some(number) => Some((number, turn.lock.manifest(number).await?)),
            None => None,
        };
        let has_data = coverage.data().next().is_some();
        let saving = Saving {
            also_stops: replaced
                .iter()
                .filter(|_| has_data)
                .map(|row| row.id.clone())
                .collect(),
            keeps_images: true,
            // A rollback saves what it replaces.
            copies: 2,
            earlier,
            ..Saving::before_change(coverage)
        };
        let Saved { entry, gaps, .. } = saving.run(cx, turn, &site).await?;
        turn.dismiss(cx).await;
        let state = Upgrading {
            checkpoint: Some(entry.number),
            is_deploying: true,
            watch_seconds: order.watch_time.as_secs(),
            ..self.state.clone()
        };
        let (entry, files) = (
            Entry {
                changes_images: true,
                ..entry
            },
            *files,
        );
        turn.advance_with(cx, Stage::Upgrading(state.clone()), |index| {
            index
                .checkpoints
                .retain(|entry| Some(entry.number) != files);
            index.checkpoints.push(entry);
        })
        .await?;
        (self.state, self.report.not_saved) = (state, gaps);
        Ok(())
    }

    fn refuse_without_backing(&self, changes: &[Change]) -> Result<()> {
        let why = match &self.backing {
            Backing::Turn(..)
            | Backing::None {
                is_agreed: true, ..
            } => return Ok(()),
            Backing::None { why, .. } => why.cause(),
            Backing::Needless => {
                return Err(
                    Error::refused("A tag has moved since this call was planned.")
                        .hint("Make the call again."),
                );
            }
        };
        Err(Error::new(Fault::Unconfirmed, "Another image would run on the project's data with no checkpoint, which needs confirmation.")
            .details(json!({"changes": changes, "impact": [why.after("Its data cannot be brought back: ")]}))
            .hint("Tell the user. If they agree, repeat the call with noCheckpoint: true and confirm: true."))
    }

    /// Writes down what must be put right if the call dies. A plain deploy stays at the stage of its edit.
    async fn note(&mut self, idle: &[String], is_protected: bool) -> Result<()> {
        let Backing::Turn(turn, files) = &mut self.backing else {
            return Ok(());
        };
        let stage = match (is_protected, *files) {
            (true, _) => Stage::Upgrading(self.state.clone()),
            (false, Some(number)) => Stage::Editing {
                number,
                deploys: true,
            },
            (false, None) => Stage::Saving,
        };
        turn.advance_with(self.cx, stage, |index| {
            if let Some(intent) = &mut index.intent {
                intent.borrowed_tags.clone_from(&self.borrowed);
                intent.idle = idle.to_vec();
            }
        })
        .await
    }

    async fn note_done(&mut self) -> Result<()> {
        match &mut self.backing {
            Backing::Turn(turn, _) if turn.lock.index().intent.is_some() => {
                turn.lock.conclude(self.cx).await
            }
            _ => Ok(()),
        }
    }

    /// Otherwise the next deploy of another project would put an older image on its data.
    async fn give_back(&mut self) -> Result<()> {
        point_tags(
            &self.cx.to_the_end(),
            &self.before.runtime.path,
            &self.borrowed,
        )
        .await?;
        self.borrowed.clear();
        Ok(())
    }

    fn is_noted(&self) -> bool {
        self.index().and_then(Index::upgrading).is_some()
    }

    fn has_edited(&self) -> bool {
        matches!(
            self.backing,
            Backing::Turn(_, Some(_)) | Backing::None { edit: Some(_), .. }
        )
    }

    fn turn(&self) -> Option<&Turn> {
        match &self.backing {
            Backing::Turn(turn, _) => Some(turn),
            _ => None,
        }
    }

    fn index(&self) -> Option<&Index> {
        self.turn().map(|turn| turn.lock.index())
    }
}

/// What the index would remember if this change failed.
fn rejection_of(change: &Change, tags: &Tags) -> Option<Rejected> {
    let image = tags.by_id(change.ids.1.as_ref()?)?;
    Some(Rejected {
        image_id: image.id.clone(),
        digests: image.digests().map(str::to_owned).collect(),
    })
}

/// The errors in the log of each service. One whose log cannot be read is left out.
async fn errors_of(cx: &Reader, containers: &[&ContainerRow]) -> BTreeMap<String, Vec<String>> {
    let reads: Vec<_> = containers
        .iter()
        .map(|row| error_patterns(cx, &row.id, None))
        .collect();
    let mut errors: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (row, patterns) in containers.iter().zip(join_all(reads).await) {
        if let Ok(patterns) = patterns {
            let known = errors.entry(row.labels.service.clone()).or_default();
            known.extend(patterns.into_iter().map(|error| error.pattern));
        }
    }
    errors
}
