//! `project.destroy`, after a checkpoint of all that it removes.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Reply, Request, Workflow, Writer};
use serde::Deserialize;
use serde_json::json;

use super::{is_impossible, tell_no_undo, tell_undo, why_no_turn};
use crate::checkpoint::coverage::Coverage;
use crate::checkpoint::recovery;
use crate::checkpoint::save::Saving;
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::model::Volume;
use crate::vault::format::{Source, Stage};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    remove_files: bool,
    remove_volumes: bool,
    #[serde(default)]
    skip_data: Vec<String>,
}

pub struct Destroy {
    request: Request,
    args: Args,
    /// What would be saved, or why nothing can be.
    protection: Result<(Site, Coverage)>,
}

impl Workflow for Destroy {
    type Args = Args;
    type Output = Reply;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let request = cx.add(cx.own_request()).await?;
        let protection = match why_no_turn(cx).await? {
            Some(why) => Err(why),
            None => {
                async {
                    cx.action("container.stop")
                        .await
                        .and(cx.action("container.start").await)
                        .and(args.survey(cx).await)
                }
                .await
            }
        };
        match &protection {
            Ok((_, coverage)) => coverage.refuse_gaps()?,
            Err(why) if why.is_unavailable() => {}
            Err(error) => return Err(error.clone()),
        }
        if (args.remove_files || args.remove_volumes)
            && (protection.is_err() || !args.skip_data.is_empty())
        {
            cx.cannot_be_undone();
        }
        Ok(Self {
            request,
            args,
            protection,
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        match &self.protection {
            Ok((_, coverage)) => coverage.describe(cx),
            Err(why) => cx.say(why.cause().after("It cannot be taken back: ")),
        }
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        let site = match &self.protection {
            Ok((site, _)) => site,
            Err(why) => return self.unsaved(cx, why).await,
        };
        let mut turn = match Turn::take(cx, &site.vault, site.folder()).await {
            Ok(turn) => recovery::resume_or_replace(cx, turn).await?,
            Err(why) => return self.without_checkpoint(cx, why).await,
        };
        let result = Box::pin(self.in_turn(cx, &mut turn)).await;
        recovery::end(cx, turn, result).await
    }
}

impl Destroy {
    async fn in_turn(&self, cx: &Writer, turn: &mut Turn) -> Result<Reply> {
        let Args {
            project_id,
            remove_files,
            remove_volumes,
            ..
        } = &self.args;
        let (site, coverage) = self.args.survey(cx).await?;
        let stops_all = coverage.data().next().is_some();
        let saved = match (Saving {
            stops_all,
            keeps_images: true,
            ..Saving::before_change(coverage)
        })
        .run(cx, turn, &site)
        .await
        {
            Err(why) if why.fault() == Fault::Unsupported => {
                return self.without_checkpoint(cx, why).await;
            }
            saved => saved?,
        };
        let id = site.vault.id(saved.entry.number);
        turn.dismiss(cx).await;
        let stage = Stage::Destroying {
            project_id: project_id.clone(),
            remove_files: *remove_files,
            remove_volumes: *remove_volumes,
        };
        turn.advance(cx, Some(saved.entry), stage).await?;
        let reply = cx.write(&self.request).await;
        let reply = reply.map_err(|error| error.details(json!({"checkpointId": id})))?;
        tell_undo(cx, &id, Some(&site.located()?.files.name));
        cx.remark(json!({"notSaved": saved.gaps}));
        // The project is gone. If this is not noted, the next call finds that out.
        let _ = turn.lock.conclude(cx).await;
        Ok(reply)
    }

    /// The yes was given to a plan with a checkpoint, so without one it covers no loss of data.
    async fn without_checkpoint(&self, cx: &Writer, why: Error) -> Result<Reply> {
        if is_impossible(&why) && !self.args.remove_files && !self.args.remove_volumes {
            return self.unsaved(cx, &why).await;
        }
        Err(why
            .context("Nothing was destroyed, because no checkpoint could be made.")
            .hint("`noCheckpoint` goes ahead with no way back."))
    }

    async fn unsaved(&self, cx: &Writer, why: &Error) -> Result<Reply> {
        tell_no_undo(cx, why);
        cx.write(&self.request).await
    }
}

impl Args {
    /// No new container would get an anonymous volume that is left behind, so those are always saved.
    async fn survey(&self, cx: &Reader) -> Result<(Site, Coverage)> {
        let site = Site::of_project(cx, &self.project_id).await?;
        let (mut coverage, volumes) = tokio::try_join!(
            Coverage::of_all(cx, &site, &self.skip_data),
            Volume::all(cx)
        )?;
        // Compose deletes a volume that the files declare, whoever made it. Only another project's is safe.
        let is_deleted = |name: &str| {
            volumes.iter().any(|volume| {
                volume.name == name && volume.project().is_none_or(|owner| site.is_called(owner))
            })
        };
        coverage.retain(|source| match source {
            Source::Project(_) => self.remove_files,
            Source::Volume(name) => self.remove_volumes && is_deleted(name),
            Source::Anonymous(_) => true,
            Source::Host(_) => false,
        });
        // Docker keeps a volume that another container has.
        coverage.left_out.iter_mut().for_each(|left| {
            left.part.is_at_risk &= matches!(left.part.source, Source::Project(_))
        });
        coverage.is_strict = self.remove_files || self.remove_volumes;
        Ok((site, coverage))
    }
}
