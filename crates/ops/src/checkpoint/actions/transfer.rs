//! `project.transfer`: a checkpoint is made on one host, streamed through this server, and restored on another.

use std::sync::Arc;

use arcane_catalog::Effect;
use arcane_common::text::size;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Attachment, Content, Planner, Reader, Workflow, Writer};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::inbox;
use super::preflight::{Route, relocated};
use crate::checkpoint::coverage::Coverage;
use crate::checkpoint::moved::SelfStarting;
use crate::checkpoint::recovery;
use crate::checkpoint::restore::{self, FromCheckpoint, Restored, fetch_missing, local_id};
use crate::checkpoint::save::{Saved, Saving, entry_for, refuse_without_room, services_of};
use crate::checkpoint::site::{Site, service_of};
use crate::checkpoint::turn::{Turn, new_intent};
use crate::files::{Upload, next_chunk};
use crate::guards::project_names::{declared_names, refuse_taken};
use crate::model::{ContainerRow, ImageRow, compose_name};
use crate::vault::Vault;
use crate::vault::format::{Purpose, Service, Shape, Source, Stage, names_of};

const LEFT_STOPPED: &str = "The original is stopped and whole. `project.start` brings it back, and `project.destroy` removes it.";
const LEFT_DOWN: &str = "The original keeps its files and data. `project.up` brings it back, and `project.destroy` removes it.";
const MAY_START: &str = "The original is stopped, but a service with `restart: always` may start with its host. Call `project.destroy` on it before then.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    target_environment_id: String,
    mode: Mode,
    name: Option<String>,
    include_volumes: bool,
    start: bool,
    #[serde(default)]
    skip_data: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Copy,
    Move,
}

pub struct Transfer {
    args: Args,
    /// Its name on the target.
    name: String,
    site: Site,
    coverage: Coverage,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Transferred {
    status: &'static str,
    name: String,
    sent: Vec<String>,
    size: String,
    not_sent: Vec<String>,
    verified: Option<String>,
    hint: Option<&'static str>,
}

impl Workflow for Transfer {
    type Args = Args;
    type Output = Transferred;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let target = cx.on(&args.target_environment_id);
        if target.host() == cx.host() {
            return Err(Error::bad_call("The target is the project's own host.").hint("For a copy here, use `checkpoint.create`, and `checkpoint.restore` with `name`."));
        }
        recovery::reserve(cx).await?;
        restore::reserve_discard(&target).await?;
        let (site, coverage) = args.survey(cx).await?;
        coverage.refuse_gaps()?;
        let files = &site.located()?.files;
        let name = args.name.clone().unwrap_or_else(|| files.name.clone());
        if compose_name(&name).is_empty()
            || declared_names(&files.own())
                .iter()
                .any(|declared| compose_name(declared) != compose_name(&name))
        {
            return Err(Error::bad_call(
                "`name` must have a letter or a digit, and agree with any name that the project's files set.",
            ));
        }
        refuse_taken(&target, std::slice::from_ref(&name), None)
            .await
            .map_err(|error| error.context("On the target:"))?;
        let mut obstacles = Route {
            source: cx,
            target: &target,
            site: &site,
            coverage: &coverage,
            name: &name,
        }
        .obstacles()
        .await?;
        let anonymous = coverage
            .data()
            .filter(|part| !args.start && matches!(part.source, Source::Anonymous(_)));
        obstacles.extend(anonymous.map(|part| {
            format!(
                "The anonymous volume {} can be filled only by a deploy, and `start` is off.",
                part.source
            )
        }));
        if !obstacles.is_empty() {
            return Err(Error::refused(
                "Nothing was changed: the project could not run on the target.",
            )
            .details(json!({"obstacles": obstacles})));
        }
        cx.raise_to(if args.mode == Mode::Move {
            Effect::Destructive
        } else {
            Effect::Write
        });
        cx.add_note(format!(
            "Put its images on host {}, stop it, copy its files and data there, and verify it",
            target.host()
        ));
        cx.show(json!({"sent": coverage.data().map(|part| part.source.to_string()).collect::<Vec<_>>(), "notSent": coverage.gaps()}));
        Ok(Self {
            args,
            name,
            site,
            coverage,
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        let running: Vec<&str> = self
            .site
            .running()
            .map(|container| container.name())
            .collect();
        cx.say_names("Stopped here, and not deleted", &running);
        if self.args.mode == Mode::Move {
            let removed = SelfStarting::of(cx, &self.site).await?.removable;
            cx.say_names(
                "Then removed here without their data, as they would start again with the host",
                &Vec::from_iter(removed.into_iter().map(ContainerRow::name)),
            );
        }
        cx.say_names(
            "Data sent with its folder",
            &self
                .coverage
                .data()
                .map(|part| part.source.to_string())
                .collect::<Vec<_>>(),
        );
        cx.say_names("Not sent", &self.not_sent(self.coverage.gaps()));
        cx.say("If it does not work there, it is removed there and started here again.");
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Transferred> {
        let mut turn = recovery::begin(cx, &self.site.vault, self.site.folder()).await?;
        let result = Box::pin(self.in_turn(cx, &mut turn)).await;
        recovery::end(cx, turn, result).await
    }
}

impl Transfer {
    async fn in_turn(&self, cx: &Writer, turn: &mut Turn) -> Result<Transferred> {
        let (target, is_move) = (
            cx.on(&self.args.target_environment_id),
            self.args.mode == Mode::Move,
        );
        let (site, coverage) = self.args.survey(cx).await?;
        bring_images(cx, &target, &site)
            .await
            .map_err(|error| error.context("Nothing was changed."))?;
        turn.advance(
            cx,
            None,
            Stage::Sending {
                host: target.host().to_owned(),
                name: compose_name(&self.name),
            },
        )
        .await?;
        // With the target's lock in hand, nothing else can keep the project waiting once it has stopped.
        let mut arrival =
            recovery::begin(&target, &Vault::of(compose_name(&self.name)), None).await?;
        let sent = async {
            let saving = Saving {
                stops_all: is_move,
                keeps_images: true,
                ..Saving::before_change(coverage)
            };
            let saved = saving.run(cx, turn, &site).await?;
            if !is_move {
                turn.restart(cx).await?;
            }
            let restored = self.land(cx, &target, turn, &mut arrival, &saved).await?;
            Ok((saved, restored))
        };
        let sent = sent.await;
        let is_settled = arrival
            .lock
            .index()
            .intent
            .as_ref()
            .is_none_or(|intent| matches!(intent.stage, Stage::Saving));
        let (saved, restored) = match recovery::end(&target, arrival, sent).await {
            Err(error) if !is_settled => return Err(error.context("The transfer was cut short.")),
            sent => sent.map_err(|error| error.context("The transfer failed."))?,
        };
        let mut hint = None;
        if is_move {
            let running: Vec<String> = site
                .running()
                .map(|container| service_of(container).to_owned())
                .collect();
            // If this or the end is not noted, the next call here finds the project running there.
            let _ = turn
                .lock
                .update(|index| index.note_stop(&running, &running))
                .await;
            let left = async { SelfStarting::of(cx, &site).await?.remove(cx, turn).await };
            hint = Some(match left.await {
                Ok(left) if left.bound.is_empty() && left.removable.is_empty() => LEFT_STOPPED,
                Ok(left) if left.bound.is_empty() => LEFT_DOWN,
                _ => MAY_START,
            });
        }
        let _ = turn.lock.conclude(cx).await;
        Ok(Transferred {
            status: if is_move { "moved" } else { "copied" },
            name: self.name.clone(),
            sent: names_of(&saved.manifest.parts),
            size: size(saved.entry.bytes),
            not_sent: self.not_sent(saved.gaps),
            verified: restored.verified,
            hint,
        })
    }

    /// Sends the checkpoint, and restores it there.
    async fn land(
        &self,
        cx: &Writer,
        target: &Writer,
        here: &mut Turn,
        arrival: &mut Turn,
        saved: &Saved,
    ) -> Result<Restored> {
        let mut manifest = saved.manifest.clone();
        if let Some(file) = manifest.parts.iter().find(|part| {
            matches!(part.source, Source::Host(_)) && part.root.is_some_and(|root| root.is_file())
        }) {
            return Err(Error::refused(format!(
                "{} is a single file outside the project's folder, which cannot be sent.",
                file.source
            ))
            .hint("Put it on the target yourself, and name it in `skipData`."));
        }
        refuse_without_room(target, arrival.shell(), 2 * manifest.bytes()).await?;
        let number = arrival.lock.begin(new_intent(cx)).await?;
        for (position, part) in manifest.parts.iter_mut().enumerate() {
            part.source = relocated(&part.source, &self.site.vault.subject, &self.name);
            let Some(seal) = part.archive else { continue };
            let archive = inbox::open(cx, here, saved.entry.number, position, seal).await?;
            inbox::receive(target, &arrival.lock, number, position, part, archive).await?;
        }
        manifest.is_foreign = true;
        manifest
            .project
            .iter_mut()
            .for_each(|project| project.name.clone_from(&self.name));
        arrival.lock.write_manifest(number, &manifest).await?;
        let mut entry = entry_for(cx, number, &manifest, Purpose::Spare, true);
        entry.project_id = None;
        arrival.advance(target, Some(entry), Stage::Saving).await?;

        here.dismiss(cx).await;
        // Until now nothing could run there, so a transfer that was cut short simply started the project here again.
        if self.args.mode == Mode::Move {
            let stage = Stage::Moving {
                host: target.host().to_owned(),
                name: compose_name(&self.name),
            };
            here.advance(cx, None, stage).await?;
        }
        let shape = if self.args.start {
            Shape::Same
        } else {
            Shape::Undeployed
        };
        let contents = FromCheckpoint::new(arrival.lock.vault.id(number), manifest, shape)
            .those(|_| true)
            .with_services(true);
        restore::run_as_new(target, arrival, contents).await
    }

    /// What a checkpoint leaves out, and the paths of the host that the project only reads.
    fn not_sent(&self, mut gaps: Vec<String>) -> Vec<String> {
        let read_only = self
            .site
            .mounts()
            .filter(|(mount, _)| !mount.is_writable)
            .filter_map(|(mount, _)| self.site.source_of(mount));
        let outside =
            read_only.filter(|source| self.site.within(&Source::FOLDER, source).is_none());
        gaps.extend(outside.map(|source| format!("{source} (it is mounted read-only)")));
        gaps.dedup();
        gaps
    }
}

impl Args {
    async fn survey(&self, cx: &Reader) -> Result<(Site, Coverage)> {
        let site = Site::of_project(cx, &self.project_id).await?;
        let mut coverage = Coverage::of_all(cx, &site, &self.skip_data).await?;
        if !self.include_volumes {
            let all: Vec<String> = coverage
                .data()
                .chain(coverage.left_out.iter().map(|left| &left.part))
                .map(|part| part.source.to_string())
                .collect();
            coverage = coverage.skipping(&all);
        }
        // The project would start there without whatever is left out.
        coverage.is_strict = true;
        Ok((site, coverage))
    }
}

/// Pulls each image on the target by its digest, and sends those that no registry has.
async fn bring_images(source: &Writer, target: &Writer, site: &Site) -> Result<()> {
    let services = services_of(source, site, true).await?;
    fetch_missing(target, &services).await?;
    for service in &services {
        if local_id(&ImageRow::all(target).await?, service).is_none() {
            let sent = send_image(source, target, service).await;
            sent.map_err(|error| error.context(format!("No registry gives the target the very image of service {}, and sending it failed.", service.name)))?;
        }
    }
    Ok(())
}

/// An upload must know its size, so the image waits in a temporary file that has no name.
async fn send_image(source: &Writer, target: &Writer, service: &Service) -> Result<()> {
    let unwritable = |error: std::io::Error| {
        Error::new(
            Fault::Failed,
            format!("The image cannot be kept in a temporary file: {error}."),
        )
    };
    source.progress(&format!("Sending {}", service.image));
    let mut image = source
        .download(
            &source
                .request(
                    "image.download",
                    json!({"imageId": service.image_id, "saveAs": "-"}),
                )
                .await?,
        )
        .await?;
    let (mut file, mut bytes) = (
        tokio::fs::File::from_std(tempfile::tempfile().map_err(unwritable)?),
        0,
    );
    while let Some(chunk) = next_chunk(source, &mut image).await? {
        file.write_all(&chunk).await.map_err(unwritable)?;
        bytes += chunk.len() as u64;
    }
    file.flush().await.map_err(unwritable)?;
    let mut file = file.into_std().await;
    std::io::Seek::rewind(&mut file).map_err(unwritable)?;
    let file = Attachment {
        field: "file".to_owned(),
        name: "image.tar".to_owned(),
        content: Content::File(Arc::new(file), bytes),
    };
    let request = target
        .request("image.upload", json!({"file": file.name}))
        .await?;
    Upload::of(&target.planner(), request, file)
        .await?
        .apply(target)
        .await?;
    match local_id(&ImageRow::all(target).await?, service) {
        Some(_) => Ok(()),
        None => Err(Error::new(
            Fault::Failed,
            "The target gives the image another ID.",
        )),
    }
}
