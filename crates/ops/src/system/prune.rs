//! `system.prune`, and `system.reclaimable`, which says what it would take.

use arcane_common::text::listed;
use arcane_common::{Error, Result, Untrusted};
use arcane_engine::{Planner, Reader, Request, Workflow, Writer};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::images::{self, Choice};
use super::preview;
use crate::model::{ActivityRow, ContainerRow, NoArgs, Volume};
use crate::vault::Vault;
use crate::volume::preview::Prunable;
use crate::volume::{self, Pruned};

const MAX_NAMES: usize = 25;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Args {
    containers: Kind,
    images: Kind,
    networks: Kind,
    volumes: Kind,
    build_cache: Kind,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kind {
    mode: String,
    until: String,
}

pub struct Prune {
    args: Args,
    /// Arcane's own prune, of all that is not deleted by name.
    rest: Option<Request>,
    images: Option<Choice>,
    volumes: Option<volume::Prune>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Started {
    activity_id: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(tag = "status", rename = "done", rename_all = "camelCase")]
pub struct Done {
    message: Untrusted,
    activity_id: Option<String>,
    images: Option<images::Pruned>,
    volumes: Option<Pruned>,
}

#[derive(Serialize)]
pub struct Reclaimable {
    impact: Vec<String>,
    counts: IndexMap<&'static str, usize>,
    bytes: IndexMap<&'static str, Option<i64>>,
    hint: &'static str,
}

impl Kind {
    /// How much of it to take, if any.
    fn mode(&self) -> Option<&str> {
        Some(self.mode.as_str()).filter(|mode| !["", "none"].contains(mode))
    }
}

impl Workflow for Prune {
    type Args = Args;
    type Output = Done;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        // It may not stand in for a prune that is excluded.
        for (kind, action) in [
            (&args.images, "image.prune"),
            (&args.networks, "network.prune"),
            (&args.volumes, "volume.prune"),
        ] {
            if kind.mode().is_some() {
                cx.action(action).await?;
            }
        }
        if args.containers.mode().is_some() {
            refuse_if_unfinished(cx).await?;
        }
        let (mut rest, mut images) = (None, None);
        if args.images.mode().is_some() {
            let Kind { mode, until } = &args.images;
            images = Some(
                Choice::of(
                    cx,
                    &images::Args {
                        mode: mode.clone(),
                        until: until.clone(),
                    },
                )
                .await?,
            );
        }
        let by_name = images.as_ref().filter(|images| images.needs_care);
        let takes_others = [
            &args.containers,
            &args.images,
            &args.networks,
            &args.build_cache,
        ]
        .iter()
        .filter(|kind| kind.mode().is_some())
        .count();
        if takes_others > by_name.iter().len() {
            refuse_if_pruning(cx).await?;
            let request = cx.own_request().without("volumes");
            rest = Some(
                cx.add(if by_name.is_some() {
                    request.without("images")
                } else {
                    request
                })
                .await?,
            );
        }
        if let Some(images) = by_name {
            images.list_deletes(cx).await?;
        }
        // The volumes are chosen now: those that the container prune sets free were in no preview.
        let volumes = match args.volumes.mode() {
            Some(mode @ ("anonymous" | "all")) => Some(volume::Prune::of(cx, mode == "all").await?),
            Some(_) => {
                return Err(Error::bad_call(
                    "`volumes.mode` must be anonymous, all or none.",
                ));
            }
            None if takes_others > 0 => None,
            None => {
                return Err(Error::bad_call("Nothing was named to prune.")
                    .hint(r#"Give a mode for each kind, such as images: {"mode": "dangling"}."#));
            }
        };
        Ok(Self {
            args,
            rest,
            images,
            volumes,
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        let Args {
            containers,
            images,
            networks,
            build_cache,
            ..
        } = &self.args;
        if let Some(volumes) = &self.volumes {
            volumes.preview(cx).await?;
        }
        if let Some(mode) = containers.mode() {
            preview::containers(cx, mode).await?.say(cx);
        }
        self.images.iter().for_each(|images| images.say(cx));
        if networks.mode().is_some() {
            preview::networks(cx).await?.say(cx);
        }
        if containers.mode().is_some() && images.mode().or(networks.mode()).is_some() {
            cx.say("Images and networks that only those containers use may go too.");
        }
        if let Some(mode) = build_cache.mode() {
            cx.say(format!("Would delete build cache: {mode}"));
        }
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Done> {
        let mut done = Done::default();
        if let Some(rest) = &self.rest {
            done.activity_id = cx.write(rest).await?.decode::<Started>()?.activity_id;
            if let Some(id) = &done.activity_id {
                let ended = cx.await_activity(id).await;
                done.message = ended
                    .map_err(|error| {
                        error
                            .context("Arcane began the prune.")
                            .details(json!({"activityId": id}))
                    })?
                    .latest_message;
            }
        }
        if let Some(images) = self.images.as_ref().filter(|images| images.needs_care) {
            done.images = Some(images.delete(cx).await?);
        }
        if let Some(volumes) = self.volumes {
            let context = |error: Error| {
                if self.rest.is_some() {
                    error.context("All but the volumes were pruned.")
                } else {
                    error
                }
            };
            done.volumes = Some(volumes.apply(cx).await.map_err(context)?);
        }
        Ok(done)
    }
}

pub async fn reclaimable(cx: Reader, _: NoArgs) -> Result<Reclaimable> {
    let all = images::Args {
        mode: "all".to_owned(),
        until: String::new(),
    };
    let (containers, images, networks, volumes) = tokio::try_join!(
        preview::containers(&cx, "stopped"),
        Choice::of(&cx, &all),
        preview::networks(&cx),
        cx.list(Volume::LIST, json!({})),
    )?;
    let anonymous = volume::unused(&cx, &volumes, false).await?;
    let mut named = volume::unused(&cx, &volumes, true).await?;
    named.retain(|name| !anonymous.contains(name));
    let kinds = [
        ("containers", containers),
        ("images", images.prunable()),
        ("networks", networks),
        (
            "anonymousVolumes",
            Prunable::volumes(&cx, "anonymous volumes", anonymous).await,
        ),
        (
            "namedVolumes",
            Prunable::volumes(&cx, "named volumes, only if told", named).await,
        ),
    ];
    let sentence = |kind: &Prunable| match kind.names.is_empty() {
        true => kind.heading(),
        false => format!("{}: {}", kind.heading(), listed(&kind.names, MAX_NAMES)),
    };
    Ok(Reclaimable {
        impact: kinds
            .iter()
            .map(|(_, kind)| sentence(kind))
            .chain(images.held())
            .collect(),
        counts: kinds
            .iter()
            .map(|(name, kind)| (*name, kind.names.len()))
            .collect(),
        bytes: kinds
            .iter()
            .map(|(name, kind)| (*name, kind.bytes))
            .collect(),
        hint: "Nothing was deleted; `system.prune` does that. Images that share layers free less, and build cache is not counted.",
    })
}

/// While a prune runs, Arcane answers a second with the first one's ID and drops the new options.
async fn refuse_if_pruning(cx: &Reader) -> Result<()> {
    let recent = cx
        .list(
            ActivityRow::LIST,
            json!({"type": "system_prune", "limit": 5}),
        )
        .await
        .unwrap_or_default();
    match recent
        .iter()
        .find(|activity| activity.kind == "system_prune" && activity.status.is_going())
    {
        None => Ok(()),
        Some(activity) => Err(Error::refused("Another prune is running on this host.")
            .details(json!({"activityId": activity.id}))
            .hint("Wait for it with `activity.wait {activityId}`, then try again.")),
    }
}

/// A change has containers stopped that it will start again, and its stopped lock is how it shows in the overview.
async fn refuse_if_unfinished(cx: &Reader) -> Result<()> {
    match ContainerRow::all(cx)
        .await?
        .iter()
        .find(|container| Vault::is_lock(container.name()))
    {
        None => Ok(()),
        Some(lock) => Err(Error::refused(format!(
            "Refused: a change of {} has not ended, and may need its stopped containers.",
            lock.labels.subject
        ))
        .hint("Wait for it or, if it was cut short, settle it with `project.up`, or `project.undo` if the project is not there.")),
    }
}
