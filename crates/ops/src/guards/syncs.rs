//! A Git sync deploys its project, and so meets the guards of a deploy.

use arcane_common::Result;
use arcane_engine::Planner;
use serde::Deserialize;

use super::projects::ProjectId;
use super::{anonymous_volumes, project_names, projects};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    #[serde(default)]
    drop_anonymous_volumes: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sync {
    /// Nothing until its first run has made the project.
    project_id: Option<String>,
}

pub async fn deploy_safely(cx: Planner, args: Args) -> Result<()> {
    let sync = cx
        .request("gitops.get", cx.own_request().identifiers().into())
        .await?;
    let Some(id) = cx
        .send(&sync)
        .await?
        .decode::<Sync>()?
        .project_id
        .filter(|id| !id.is_empty())
    else {
        return Ok(());
    };
    let project = || ProjectId {
        project_id: id.clone(),
    };
    projects::take_turns(cx.clone(), project()).await?;
    project_names::is_unshared(cx.clone(), project()).await?;
    let recreate = anonymous_volumes::Recreate {
        id,
        drop_anonymous_volumes: args.drop_anonymous_volumes,
    };
    anonymous_volumes::of_project(cx, recreate).await
}
