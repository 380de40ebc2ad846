//! `project.up`, `project.redeploy` and `project.update_services`: deploy, then watch, so that "done" means
//! more than "started". One that would put another image on the project's data has a way back.

use std::time::Duration;

use arcane_catalog::Effect;
use arcane_common::{Error, Result};
use arcane_engine::{Planner, Reader, Request, Workflow, Writer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::in_turn::{must_wait, take_turn};
use super::{tell_no_undo, tell_undo, why_no_turn};
use crate::checkpoint::recovery;
use crate::checkpoint::rollout::{self, Backing, Deployed, Order, Scope, Verified, has_data};
use crate::checkpoint::site::Site;
use crate::deploy::{Choice, Idle, Launch, Lineup, Slot, Tags};
use crate::model::Settings;

/// The options that a redeploy shares with a plain deploy.
const DEPLOY_OPTIONS: [&str; 4] = ["forceRecreate", "removeOrphans", "recreateVolumes", "build"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    verify_seconds: u64,
    #[serde(default)]
    skip_data: Vec<String>,
    #[serde(default)]
    drop_anonymous_volumes: bool,
}

pub struct Up(Deployment);

/// A rollout that no edit of the same call comes before.
pub(super) struct Deployment {
    pub order: Order,
    site: Site,
    /// An image may change, or a tag must be held.
    needs_turn: bool,
    /// Another image may meet the project's data.
    is_risky: bool,
    no_turn: Option<Error>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "deployed")]
pub struct Done {
    verified: Option<Verified>,
    #[serde(flatten)]
    deployed: Deployed,
}

impl Workflow for Up {
    type Args = Args;
    type Output = Done;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let (own, lineup) = (cx.own_request(), Lineup::read(cx, &args.project_id).await?);
        let order = Order {
            skipped: args.skip_data.clone(),
            ..Order::new(
                &args.project_id,
                own.clone(),
                Duration::from_secs(args.verify_seconds),
            )
        };
        let everything = Order {
            moves: Scope::All,
            wakes: Scope::All,
            ..order
        };
        let order = match own.action().id() {
            "project.update_services" => {
                let services: Vec<String> =
                    serde_json::from_value(own.args().get("services").cloned().unwrap_or_default())
                        .unwrap_or_default();
                lineup.runtime.chosen(&services)?;
                let chosen = Scope::of(&services);
                // Arcane pulls for these itself, so none of them can be kept from its newest image.
                Order {
                    pulls: chosen.clone(),
                    moves: chosen.clone(),
                    wakes: chosen,
                    insists: true,
                    ..everything
                }
            }
            "project.redeploy" if lineup.holds_arcane() => {
                return Err(Error::refused(
                    "This project holds Arcane itself, which cannot replace its own container.",
                )
                .hint("Use `server.upgrade`."));
            }
            // Arcane's own redeploy pulls over an image with `pull_policy: never`, and leaves no time for a checkpoint.
            "project.redeploy" => Order {
                request: plain_deploy(cx, &args).await?,
                pulls: Scope::All,
                goes_on_without_pull: true,
                ..everything
            },
            _ if pulls_always(cx, &own).await => Order {
                request: plain_deploy(cx, &args).await?,
                pulls: Scope::All,
                ..everything
            },
            _ => everything,
        };
        Deployment::plan(cx, order, &lineup).await.map(Self)
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        self.0.preview(cx);
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Done> {
        let mut deployed = self.0.apply(cx).await?;
        Ok(Done {
            verified: deployed.verified.take(),
            deployed,
        })
    }
}

impl Deployment {
    pub async fn plan(cx: &Planner, mut order: Order, lineup: &Lineup) -> Result<Self> {
        let (site, tags, slots) = tokio::try_join!(
            Site::of_project(cx, &order.project_id),
            Tags::read(cx),
            Slot::all(cx, lineup, &NOTHING_REMEMBERED)
        )?;
        let pulled: Vec<&Slot> = slots
            .iter()
            .filter(|slot| order.is_pulled(slot, &Idle::default()))
            .collect();
        for slot in &pulled {
            cx.add(
                cx.request("image.pull", json!({"imageName": slot.reference}))
                    .await?,
            )
            .await?;
        }
        order.request = plan_deploy(cx, &order).await?;
        let mut choice = Choice::of(&slots, &tags, |slot| order.follows(slot, &Idle::default()));
        choice
            .changes
            .extend(order.rebuilds(&slots, &choice.changes, &tags));
        cx.show(json!({"changes": choice.changes}));
        // A tag that the host lacks has no old image, so its first pull replaces none.
        let may_change = !choice.changes.is_empty()
            || pulled
                .iter()
                .any(|slot| slot.ran.is_some() || tags.image_of(&slot.reference).is_some());
        let (is_risky, no_turn) = (
            may_change && has_data(&site, lineup),
            why_no_turn(cx).await?,
        );
        if is_risky && no_turn.is_some() {
            cx.raise_to(Effect::Destructive);
        }
        Ok(Self {
            order,
            site,
            needs_turn: may_change || !choice.held.is_empty(),
            is_risky,
            no_turn,
        })
    }

    pub fn preview(&self, cx: &Planner) {
        match &self.no_turn {
            _ if !self.is_risky => {}
            Some(why) => cx.say(why.cause().after("Another image may run on the project's data, which cannot be brought back: ")),
            None => cx.say("If an image changes, the project's data is saved first, and comes back if the new one fails."),
        }
    }

    pub async fn apply(self, cx: &Writer) -> Result<Deployed> {
        let Self {
            order,
            site,
            needs_turn,
            is_risky,
            no_turn,
        } = self;
        let is_running =
            !site.own.is_empty() && site.own.iter().all(|container| container.state.is_up());
        let taken = match no_turn {
            Some(why) => Err((why, is_risky)),
            None if needs_turn || must_wait(cx, &site.vault, is_running).await? => {
                take_turn(cx, &site.vault, site.folder())
                    .await?
                    .map_err(|why| (why, false))
            }
            None => return rollout::run(cx, &order, Backing::Needless).await,
        };
        let mut turn = match taken {
            Ok(turn) => turn,
            Err((why, is_agreed)) => {
                let deployed = rollout::run(
                    cx,
                    &order,
                    Backing::None {
                        why: why.clone(),
                        is_agreed,
                        edit: None,
                    },
                )
                .await?;
                if deployed.outcome.is_some() {
                    tell_no_undo(cx, &why);
                }
                return Ok(deployed);
            }
        };
        let result = rollout::run(cx, &order, Backing::Turn(&mut turn, None)).await;
        if let Ok(Deployed {
            checkpoint: Some(id),
            ..
        }) = &result
        {
            tell_undo(cx, id, Some(&site.located()?.files.name));
        }
        recovery::end(cx, turn, result).await
    }
}

static NOTHING_REMEMBERED: std::collections::BTreeMap<String, String> =
    std::collections::BTreeMap::new();

/// Lists the deploy and its watch, and lets the call do what those may need.
pub(super) async fn plan_deploy(cx: &Planner, order: &Order) -> Result<Request> {
    let request = cx.add(order.request.clone()).await?;
    Launch::reserve(cx, &order.project_id).await;
    if !order.watch_time.is_zero() {
        cx.add_note(format!(
            "Watch the services for up to {} s",
            order.watch_time.as_secs()
        ));
    }
    Ok(request)
}

/// The caller's deploy as a `project.up` that pulls nothing which the host has.
async fn plain_deploy(cx: &Reader, args: &Args) -> Result<Request> {
    let (own, request) = (
        cx.own_request(),
        Launch::request(cx, &args.project_id, args.drop_anonymous_volumes).await?,
    );
    let given = DEPLOY_OPTIONS
        .into_iter()
        .filter_map(|name| Some((name, own.args().get(name)?.clone())));
    Ok(given.fold(request, |request, (name, value)| request.with(name, value)))
}

/// The caller's choice, or else the host's setting.
async fn pulls_always(cx: &Reader, own: &Request) -> bool {
    if let Some(policy) = own.args().get("pullPolicy") {
        return policy == "always";
    }
    let settings = cx
        .get(Settings::GET, json!({}))
        .await
        .map(|settings| settings.items)
        .unwrap_or_default();
    settings.iter().any(|setting| {
        setting.key == "defaultDeployPullPolicy" && setting.value.expose() == "always"
    })
}
