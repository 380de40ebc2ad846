//! Has a change that makes no checkpoint respect the lock of its project.

use arcane_common::{Error, Result};
use arcane_engine::{Planner, Reader, Reply, Request, Workflow, Writer};

use super::{is_impossible, why_no_turn};
use crate::checkpoint::recovery;
use crate::checkpoint::site::{Site, service_of};
use crate::checkpoint::turn::Turn;
use crate::guards::projects::ProjectId;
use crate::model::{ProjectRow, compose_name};
use crate::vault::Vault;

/// The call's own request, sent once no other change of the project is going on.
pub struct InTurn {
    request: Request,
    project_id: String,
    /// Nothing if no lock can be taken.
    vault: Option<Vault>,
    /// All its services run, as they never do where a restore was cut short.
    is_running: bool,
}

impl Workflow for InTurn {
    type Args = ProjectId;
    type Output = Reply;

    async fn plan(cx: &Planner, args: ProjectId) -> Result<Self> {
        let request = cx.add(cx.own_request()).await?;
        let projects = match why_no_turn(cx).await? {
            Some(_) => Vec::new(),
            None => ProjectRow::all(cx).await?,
        };
        let project = projects
            .iter()
            .find(|project| project.id == args.project_id);
        Ok(Self {
            request,
            is_running: project.is_some_and(|project| project.status == "running"),
            vault: project.map(|project| Vault::of(compose_name(&project.name))),
            project_id: args.project_id,
        })
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        let Some(vault) = &self.vault else {
            return cx.write(&self.request).await;
        };
        let is_down = self.request.action().id() == "project.down";
        let has_images_to_note = is_down && self.site_with_data(cx).await?.is_some();
        if !has_images_to_note && !must_wait(cx, vault, self.is_running).await? {
            return cx.write(&self.request).await;
        }
        let Ok(mut turn) = take_turn(cx, vault, None).await? else {
            return cx.write(&self.request).await;
        };
        let result = async {
            // With the containers goes the only record of which images the data belongs to.
            if is_down && let Some(site) = self.site_with_data(cx).await? {
                let ran = site
                    .own
                    .iter()
                    .map(|row| (service_of(row).to_owned(), row.image_id.clone()));
                turn.lock
                    .update(|index| index.last_ran = ran.collect())
                    .await?;
            }
            cx.write(&self.request).await
        }
        .await;
        recovery::end(cx, turn, result).await
    }
}

impl InTurn {
    async fn site_with_data(&self, cx: &Reader) -> Result<Option<Site>> {
        let site = Site::of_project(cx, &self.project_id).await?;
        let has_data = site.written_by(&site.own).next().is_some();
        Ok(has_data.then_some(site))
    }
}

/// Whether another call has the lock, or may have died with it. If not, a change needs no helper.
pub(super) async fn must_wait(cx: &Reader, vault: &Vault, is_running: bool) -> Result<bool> {
    // A prune of containers can have removed the lock of a change that was cut short.
    let may_be_unfinished = async { Ok(!is_running && vault.exists(cx).await?) };
    let (is_locked, may_be_unfinished) = tokio::join!(vault.is_locked(cx), may_be_unfinished);
    let unless_denied = |found: Result<bool>| {
        found.or_else(|error| {
            if error.is_unavailable() {
                Ok(false)
            } else {
                Err(error)
            }
        })
    };
    Ok(unless_denied(is_locked)? || unless_denied(may_be_unfinished)?)
}

/// Waits for the turn. It gives the reason instead where no helper can ever run, and nobody else holds the lock.
pub(super) async fn take_turn(
    cx: &Writer,
    vault: &Vault,
    folder: Option<&str>,
) -> Result<Result<Turn, Error>> {
    match Turn::take(cx, vault, folder).await {
        Ok(turn) => recovery::resume(cx, turn).await.map(Ok),
        Err(why) if is_impossible(&why) && !vault.is_locked(cx).await.unwrap_or(false) => {
            Ok(Err(why))
        }
        Err(error) => {
            Err(error
                .context("Nothing was changed, because the project's lock could not be taken."))
        }
    }
}
