//! `project.rotate_password`: a new password in the database and in the files, or in neither.

use std::time::Duration;

use arcane_common::{Error, Fault, Object, Result};
use arcane_engine::{Planner, Workflow, Writer};
use arcane_secrets::Secret;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::protect::Protected;
use super::up::plan_deploy;
use crate::checkpoint::restore::{self, FromCheckpoint};
use crate::checkpoint::rollout::{self, Backing, Deployed, Order, Verified};
use crate::deploy::{Idle, Launch, Lineup, Watch};
use crate::files::{ChangesFiles, Stake};
use crate::project::{Edited, Login, NewPassword, new_password};
use crate::vault::format::Shape;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    variable: String,
    value: Option<Secret>,
    verify_seconds: u64,
    #[serde(default)]
    drop_anonymous_volumes: bool,
}

pub struct Rotate {
    change: NewPassword,
    new: Secret,
    order: Order,
}

#[derive(Serialize)]
pub struct Rotated {
    /// The services whose databases have the new password.
    databases: Vec<String>,
    #[serde(flatten)]
    edited: Edited,
    applied: Option<Verified>,
    #[serde(flatten)]
    deployed: Deployed,
}

impl Workflow for Rotate {
    type Args = Args;
    type Output = Rotated;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let (id, new) = (&args.project_id, args.value.map_or_else(new_password, Ok)?);
        if new.expose().is_empty() || new.expose().contains(char::is_control) {
            return Err(Error::bad_call(
                "`value` is empty, or holds a line end or another control character.",
            )
            .hint("Leave it out to have one made."));
        }
        cx.action("container.exec").await?;
        let change = NewPassword::plan(cx, id, &args.variable, &new).await?;
        if let Some(login) = change.logins.iter().find(|login| {
            login
                .container
                .as_ref()
                .is_none_or(|container| !container.state.running)
        }) {
            return Err(Error::refused(format!(
                "The password of {} can be changed only while it runs.",
                login.service
            ))
            .hint("See `project.start`."));
        }
        for container in change
            .logins
            .iter()
            .filter_map(|login| login.container.as_ref())
        {
            cx.reserve(
                cx.request(
                    "container.exec",
                    json!({"containerId": container.id, "command": "sh"}),
                )
                .await?,
            );
            cx.add_note(format!(
                "Change the password in the database of {}",
                container.name()
            ));
        }
        let request = Launch::request(cx, id, args.drop_anonymous_volumes).await?;
        let mut order = Order::new(id, request, Duration::from_secs(args.verify_seconds));
        order.request = plan_deploy(cx, &order).await?;
        Ok(Self { change, new, order })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        cx.say_names("Databases that get a new password", &self.databases());
        cx.say("The services that use it are recreated. A client outside this project can no longer log in with the old one.");
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Rotated> {
        self.apply_with(cx, Backing::Needless).await
    }
}

impl ChangesFiles for Rotate {
    fn stake(&self) -> Option<Stake> {
        self.change.edit.stake().map(|stake| Stake {
            deploys: true,
            ..stake
        })
    }
}

impl Protected for Rotate {
    /// The files come first. If the call dies, the next one has the databases follow them.
    async fn apply_with(mut self, cx: &Writer, mut backing: Backing<'_>) -> Result<Rotated> {
        let cx = &cx.to_the_end();
        let lineup = Lineup::read(cx, &self.order.project_id).await?;
        let idle = Idle::read(cx, &lineup, &[]).await?;
        let mut changed = Vec::new();
        let rotated = async {
            let edited = self.change.edit.write(cx).await?;
            for login in &self.change.logins {
                let set = login.set_password(cx, &self.new, &[&self.change.old]).await;
                // Only a refusal shows that the database is as it was.
                if !set.as_ref().is_err_and(restore::is_final) {
                    changed.push((login.service.clone(), login.variable));
                }
                set?;
            }
            let mut deployed = rollout::run(cx, &self.order, backing.again()).await?;
            if deployed.seen.as_ref().is_some_and(|seen| seen.has_errors()) {
                return Err(Error::new(
                    Fault::Failed,
                    "A service keeps logging an error since the change.",
                )
                .details(&deployed));
            }
            Ok(Rotated {
                databases: self.databases(),
                edited,
                applied: deployed.verified.take(),
                deployed,
            })
        };
        let mut error = match rotated.await {
            Ok(rotated) => return Ok(rotated),
            Err(error) => error,
        };
        let failed = error
            .take_details()
            .into_iter()
            .filter(|(name, _)| ["failed", "errors"].contains(&name.as_str()));
        let error = error.details(failed.collect::<Object>());
        Err(
            match Box::pin(self.take_back(&cx.to_the_end(), backing, idle, &changed)).await {
                Ok(()) => error
                    .context("The old password is back in the database and the files.")
                    .details(json!({"changed": false}))
                    .hint(""),
                Err(stuck) => error
                    .context("The change failed, and so did taking it back.")
                    .details(json!({"then": stuck.cause()}))
                    .hint("`project.undo` tries that again."),
            },
        )
    }
}

impl Rotate {
    fn databases(&self) -> Vec<String> {
        let mut services: Vec<String> = self
            .change
            .logins
            .iter()
            .map(|login| login.service.clone())
            .collect();
        services.dedup();
        services
    }

    async fn take_back(
        &self,
        cx: &Writer,
        backing: Backing<'_>,
        idle: Idle,
        changed: &[(String, &str)],
    ) -> Result<()> {
        let id = &self.order.project_id;
        // The containers may be new ones by now.
        for login in Login::all(cx, id).await? {
            if changed.contains(&(login.service.clone(), login.variable)) {
                login
                    .set_password(cx, &self.change.old, &[&self.new])
                    .await?;
            }
        }
        match backing {
            Backing::Turn(turn, Some(number)) => {
                let contents =
                    FromCheckpoint::load(cx, turn, turn.lock.vault.id(number), Shape::Same).await?;
                turn.lock.update(|index| index.demote(number)).await?;
                restore::roll_back(cx, turn, contents.those(|part| part.is_at_risk))
                    .await
                    .map(drop)
            }
            _ => {
                self.change.edit.take_back(cx).await?;
                let lineup = Lineup::read(cx, id).await?;
                let watch = Watch::of(&lineup, Duration::ZERO);
                Launch::new(watch, idle)
                    .run(cx, &self.order.request, false)
                    .await
                    .into_result()
                    .map(drop)
            }
        }
    }
}
