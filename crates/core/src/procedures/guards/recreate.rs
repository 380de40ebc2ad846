//! The guards of a recreated container's anonymous volumes.
//!
//! `docker compose up` hands them on to the new container. Arcane gives it new, empty ones, on every
//! route, and leaves the data behind where the next prune takes it. An image with a `VOLUME` line, as
//! most databases have, gets one whenever nothing is mounted there.

use std::collections::HashMap;

use arcane_secrets::{Declared, interpolated};
use serde_json::{Value, json};

use super::project::{all_projects, owns};
use crate::catalog::DROP_ANONYMOUS;
use crate::docker::{self, SERVICE_LABEL};
use crate::json::Json;
use crate::pipeline::Step;
use crate::procedures::prune;
use crate::{Error, Result};

pub(super) async fn container(step: &Step) -> Result<()> {
    if step.args.flag(DROP_ANONYMOUS) {
        return Ok(());
    }
    let container = step
        .raw()
        .call(
            "container.get",
            json!({"containerId": step.arg("containerId")}),
        )
        .await?;
    refuse_if_data_is_left(step, [&container], None).await
}

/// Which services a deploy recreates cannot be known beforehand, so all of them count.
pub(super) async fn project(step: &Step) -> Result<()> {
    if step.args.flag(DROP_ANONYMOUS) {
        return Ok(());
    }
    let projects = all_projects(step).await?;
    let project = projects
        .iter()
        .find(|project| project["id"] == step.arg("projectId"));
    let Some(project) =
        project.filter(|project| docker::deployed_services(project).next().is_some())
    else {
        return Ok(());
    };
    let containers = step.containers().await?;
    refuse_if_data_is_left(
        step,
        containers
            .iter()
            .filter(|container| owns(project, container)),
        Some(project),
    )
    .await
}

pub(super) async fn updater(step: &Step) -> Result<()> {
    if step.args.flag(DROP_ANONYMOUS) || step.args.flag("dryRun") {
        return Ok(());
    }
    let containers = step.containers().await?;
    let images = step.whole_list("image.list", json!({})).await?;
    let targets = step.args.texts("resourceIds");
    let is_named = |container: &Value| {
        targets.iter().any(|target| {
            container.text("id").starts_with(target) || docker::name(container) == *target
        })
    };
    let is_outdated = |container: &Value| {
        images
            .iter()
            .any(|image| image["id"] == container["imageId"] && image.flag("updateInfo.hasUpdate"))
    };
    let is_taken = |container: &&Value| match step.arg("type") {
        "" | "container" if !targets.is_empty() => is_named(container),
        // With a project or an image as its target, the updater looks for a new version afresh.
        _ => step.args.flag("forceUpdate") || !targets.is_empty() || is_outdated(container),
    };
    refuse_if_data_is_left(step, containers.iter().filter(is_taken), None).await
}

async fn refuse_if_data_is_left<'c>(
    step: &Step,
    containers: impl IntoIterator<Item = &'c Value>,
    project: Option<&Value>,
) -> Result<()> {
    let mounts = containers.into_iter().flat_map(|container| {
        container
            .list("mounts")
            .iter()
            .map(move |mount| (container, mount))
    });
    let mut anonymous: Vec<(&Value, &Value)> = mounts
        .filter(|(_, mount)| docker::is_generated_name(mount.text("name")))
        .collect();
    if let Some(project) = project.filter(|_| !anonymous.is_empty()) {
        // What cannot be read counts as not adopted.
        let adopted = adopted_volumes(step, project).await.unwrap_or_default();
        anonymous.retain(|(container, mount)| {
            let is_it = |(service, volume): &(String, String)| {
                container.at(SERVICE_LABEL) == service && mount["name"] == *volume
            };
            !adopted.iter().any(is_it)
        });
    }
    if anonymous.is_empty() {
        return Ok(());
    }
    // A volume whose size is unknown may hold anything.
    let sizes = prune::sizes(step).await.unwrap_or_default();
    let filled = anonymous
        .into_iter()
        .filter(|(_, mount)| sizes.get(mount.text("name")) != Some(&0));
    let at_risk: Vec<Value> = filled
        .map(|(container, mount)| json!({"container": docker::name(container), "path": mount["destination"], "volume": mount["name"]}))
        .collect();
    if at_risk.is_empty() {
        return Ok(());
    }
    Err(Error::refused("Refused: a recreated container would get an empty anonymous volume in place of one that holds data.")
        .details(json!({"volumes": at_risk}))
        .hint("To keep the data, declare that volume in the Compose file as external with that `name`, mount it there, and then \
               deploy. If it is only a cache, pass `dropAnonymousVolumes`."))
}

/// Each service with a volume that it mounts under a name of its own, as the project's files stand now.
async fn adopted_volumes(step: &Step, project: &Value) -> Result<Vec<(String, String)>> {
    let (step, id) = (step.raw(), json!({"projectId": project["id"]}));
    let (files, runtime) = tokio::try_join!(
        step.call("project.compose", id.clone()),
        step.call("project.runtime", id)
    )?;
    // Of two files that name one volume, the later wins.
    let names: HashMap<String, String> = docker::compose_texts(&files)
        .flat_map(|text| Declared::read(text).unwrap_or_default().volumes)
        .collect();
    let mut adopted = Vec::new();
    for service in runtime.list("runtimeServices") {
        let mounted = service
            .list("serviceConfig.volumes")
            .iter()
            .filter_map(|mount| names.get(mount.text("source")));
        adopted.extend(mounted.map(|name| {
            (
                service.text("name").to_owned(),
                interpolated(name, files.text("envContent")),
            )
        }));
    }
    Ok(adopted)
}
