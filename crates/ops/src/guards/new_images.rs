//! Arcane's own ways to another image. None of them leaves time for a checkpoint, so the question says that.

use arcane_common::{Error, Result};
use arcane_engine::Planner;

use super::projects::ProjectId;
use crate::model::{NoArgs, PullPolicy, Runtime};

pub async fn have_no_way_back(cx: Planner, _: NoArgs) -> Result<()> {
    let own = cx.own_request();
    let keeps_the_image =
        own.action().id() == "container.edit" && !own.args().contains_key("image");
    if !keeps_the_image && own.args().get("dryRun") != Some(&true.into()) {
        cx.say("This can put another image on existing data. No checkpoint is made, so what that image does to the data cannot be taken back. `project.upgrade` can.");
    }
    Ok(())
}

/// Arcane pulls every image of the project, and so replaces one that was made on the host under the same tag.
pub async fn pull_spares_local_ones(cx: Planner, args: ProjectId) -> Result<()> {
    let project = Runtime::get(&cx, &args.project_id).await?;
    let mut local = project.defined().filter(|service| {
        service.config.build.is_none() && service.config.pull_policy() == PullPolicy::Never
    });
    local.next().map_or(Ok(()), |service| {
        Err(Error::refused(format!("Refused: {} has pull_policy: never, and Arcane would pull over its image all the same.", service.name))
            .hint("`project.upgrade` leaves it alone, and `image.pull` takes single images."))
    })
}
