//! `project.stop` and `project.start`. The containers stay, and the vault remembers what each stop stopped.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Workflow, Writer};
use serde::{Deserialize, Serialize};

use super::why_no_turn;
use crate::checkpoint::recovery;
use crate::checkpoint::site::{Site, service_of};
use crate::checkpoint::turn::Turn;
use crate::container::preview::warn_if_arcane;
use crate::model::ContainerRow;
use crate::power;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    #[serde(default)]
    services: Vec<String>,
}

pub struct Stop(Switch);
pub struct Start(Switch);

struct Switch {
    args: Args,
    site: Site,
    can_remember: bool,
}

#[derive(Serialize)]
pub struct Stopped {
    stopped: Vec<String>,
    hint: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Started {
    started: Vec<String>,
    still_stopped: Vec<String>,
    hint: Option<&'static str>,
}

impl Workflow for Stop {
    type Args = Args;
    type Output = Stopped;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let switch = Switch::plan(cx, args).await?;
        for id in
            power::in_start_order(&switch.args.chosen(switch.site.running()), &switch.site.own)
                .concat()
                .iter()
                .rev()
        {
            cx.add(power::request(cx, "container.stop", id).await?)
                .await?;
        }
        Ok(Self(switch))
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        let Switch { args, site, .. } = &self.0;
        let ids = power::in_start_order(&args.chosen(site.running()), &site.own).concat();
        let stopped: Vec<&ContainerRow> = site
            .own
            .iter()
            .filter(|container| ids.contains(&container.id))
            .collect();
        cx.say_names(
            "Containers stopped",
            &stopped
                .iter()
                .map(|container| container.name())
                .collect::<Vec<_>>(),
        );
        warn_if_arcane(cx, stopped.iter().any(|container| container.is_arcane()));
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Stopped> {
        let mut turn = self.0.take_turn(cx).await?;
        let result = self.0.args.stop(cx, turn.as_mut()).await;
        end(cx, turn, result).await
    }
}

impl Workflow for Start {
    type Args = Args;
    type Output = Started;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let switch = Switch::plan(cx, args).await?;
        cx.action("container.start").await?;
        cx.add_note(
            "Start the services that are named, or else those that the last `project.stop` stopped",
        );
        Ok(Self(switch))
    }

    async fn apply(self, cx: &Writer) -> Result<Started> {
        let mut turn = self.0.take_turn(cx).await?;
        let result = self.0.args.start(cx, turn.as_mut()).await;
        end(cx, turn, result).await
    }
}

impl Switch {
    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let site = Site::of_project(cx, &args.project_id).await?;
        if site.own.is_empty() {
            return Err(Error::refused("The project has no containers.")
                .hint("`project.up {projectId}` makes and starts them."));
        }
        let all = services(site.own.iter());
        if let Some(unknown) = args.services.iter().find(|name| !all.contains(name)) {
            return Err(Error::bad_call(format!(
                "The project has no container of a service {unknown:?}."
            ))
            .hint(format!("It has: {}.", all.join(", "))));
        }
        Ok(Self {
            args,
            site,
            can_remember: why_no_turn(cx).await?.is_none(),
        })
    }

    /// Stopping and starting must work without a helper or a readable index too, if need be.
    async fn take_turn(&self, cx: &Writer) -> Result<Option<Turn>> {
        if !self.can_remember {
            return Ok(None);
        }
        match Turn::take(cx, &self.site.vault, None).await {
            Err(error) if super::is_impossible(&error) || error.fault() == Fault::Unreadable => {
                Ok(None)
            }
            turn => recovery::resume(cx, turn?).await.map(Some),
        }
    }
}

impl Args {
    fn chosen<'c>(
        &self,
        containers: impl Iterator<Item = &'c ContainerRow>,
    ) -> Vec<&'c ContainerRow> {
        containers
            .filter(|container| {
                self.services.is_empty()
                    || self
                        .services
                        .iter()
                        .any(|name| name == service_of(container))
            })
            .collect()
    }

    async fn site(&self, cx: &Reader) -> Result<Site> {
        Site::of_project(cx, &self.project_id).await
    }

    async fn stop(&self, cx: &Writer, turn: Option<&mut Turn>) -> Result<Stopped> {
        let site = self.site(cx).await?;
        let groups = power::in_start_order(&self.chosen(site.running()), &site.own);
        let stopped = services(
            site.own
                .iter()
                .filter(|container| groups.concat().contains(&container.id)),
        );
        let hint = match turn {
            _ if stopped.is_empty() => "Nothing of that was running.",
            Some(turn) => {
                turn.lock
                    .update(|index| index.note_stop(&stopped, &services(site.running())))
                    .await?;
                "`project.start` starts these again."
            }
            None => "Nothing remembers this stop, so give these to `project.start` as `services`.",
        };
        power::stop(cx, &groups)
            .await
            .map_err(|error| error.context("Not all may have stopped."))?;
        Ok(Stopped { stopped, hint })
    }

    async fn start(&self, cx: &Writer, turn: Option<&mut Turn>) -> Result<Started> {
        let site = self.site(cx).await?;
        let idle = || site.own.iter().filter(|container| !container.state.is_up());
        let stops = turn
            .as_ref()
            .map_or(&[][..], |turn| &turn.lock.index().stops);
        let last_stop = stops
            .iter()
            .rfind(|stop| services(idle()).iter().any(|name| stop.contains(name)));
        let chosen: Vec<&ContainerRow> = match last_stop {
            _ if !self.services.is_empty() => self.chosen(idle()),
            Some(stop) => idle()
                .filter(|container| stop.iter().any(|name| name == service_of(container)))
                .collect(),
            // With nothing remembered, a service that is stopped beside running ones is taken to be so on purpose.
            None => idle().filter(|_| site.running().next().is_none()).collect(),
        };
        power::start(cx, &power::in_start_order(&chosen, &site.own))
            .await
            .map_err(|error| error.context("Not all have started."))?;
        let started = services(chosen.into_iter());
        if let Some(turn) = turn {
            // A stop that stays remembered does no harm while its services run.
            let _ = turn
                .lock
                .update(|index| {
                    index.note_stop(&[], &[started.clone(), services(site.running())].concat())
                })
                .await;
        }
        let mut still_stopped = services(idle());
        still_stopped.retain(|name| !started.contains(name));
        let hint = (started.is_empty() && !still_stopped.is_empty())
            .then_some("No `project.stop` stopped these. To start them, name them in `services`.");
        Ok(Started {
            started,
            still_stopped,
            hint,
        })
    }
}

fn services<'c>(containers: impl Iterator<Item = &'c ContainerRow>) -> Vec<String> {
    let mut names: Vec<String> = containers
        .map(|container| service_of(container).to_owned())
        .collect();
    names.sort();
    names.dedup();
    names
}

async fn end<T>(cx: &Writer, turn: Option<Turn>, result: Result<T>) -> Result<T> {
    match turn {
        Some(turn) => recovery::end(cx, turn, result).await,
        None => result,
    }
}
