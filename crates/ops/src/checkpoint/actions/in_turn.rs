//! Has a workflow that makes no checkpoint respect the lock of its project.

use arcane_common::{Fault, Result};
use arcane_engine::{Planner, Reply, Request, Workflow, Writer};

use super::why_no_turn;
use crate::checkpoint::recovery;
use crate::checkpoint::turn::Turn;
use crate::guards::projects::ProjectId;
use crate::model::{Container, NoArgs, ProjectRow, compose_name};
use crate::vault::Vault;

/// Holds the lock while it works.
pub type Alone<W> = InTurn<W, true>;
/// Takes the lock only if another has it or may have died with it, and so mostly needs no helper.
pub type AfterOthers<W> = InTurn<W, false>;

pub struct InTurn<W, const ALWAYS: bool> {
    work: W,
    /// Nothing if no lock can be taken.
    vault: Option<Vault>,
    /// All its services run, as they never do where a restore was cut short.
    is_running: bool,
}

/// The call's own request, as it is.
pub struct PassOn(Request);

impl<W: Workflow, const ALWAYS: bool> Workflow for InTurn<W, ALWAYS> {
    type Args = W::Args;
    type Output = W::Output;

    async fn plan(cx: &Planner, args: W::Args) -> Result<Self> {
        let work = W::plan(cx, args).await?;
        if why_no_turn(cx).await?.is_some() {
            return Ok(Self {
                work,
                vault: None,
                is_running: false,
            });
        }
        let id = cx.own_request().decode::<ProjectId>()?.project_id;
        let project = ProjectRow::all(cx)
            .await?
            .into_iter()
            .find(|project| project.id == id);
        Ok(Self {
            work,
            is_running: project
                .as_ref()
                .is_some_and(|project| project.status == "running"),
            vault: project.map(|project| Vault::of(compose_name(&project.name))),
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        self.work.preview(cx).await
    }

    async fn apply(self, cx: &Writer) -> Result<W::Output> {
        let Some(vault) = self.vault else {
            return self.work.apply(cx).await;
        };
        let is_held = match Container::get(cx, &vault.lock_name()).await {
            Err(error) if error.fault() == Fault::NotFound || error.is_unavailable() => false,
            holder => holder.map(|_| true)?,
        };
        // A prune of containers can have removed the lock of a change that was cut short.
        if !ALWAYS
            && !is_held
            && (self.is_running
                || !vault.exists(cx).await.or_else(|error| {
                    if error.is_unavailable() {
                        Ok(false)
                    } else {
                        Err(error)
                    }
                })?)
        {
            return self.work.apply(cx).await;
        }
        let turn = match Turn::take(cx, &vault, None).await {
            Err(_) if !is_held && cx.interruption().is_none() => {
                return self.work.apply(cx).await;
            }
            turn => recovery::resume(cx, turn?).await?,
        };
        let work = match is_held || !ALWAYS {
            true => async { W::plan(&cx.planner(), cx.own_request().decode()?).await }.await,
            false => Ok(self.work),
        };
        let result = async { work?.apply(cx).await }.await;
        recovery::end(cx, turn, result).await
    }
}

impl Workflow for PassOn {
    type Args = NoArgs;
    type Output = Reply;

    async fn plan(cx: &Planner, _: NoArgs) -> Result<Self> {
        cx.add(cx.own_request()).await.map(Self)
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        cx.write(&self.0).await
    }
}
