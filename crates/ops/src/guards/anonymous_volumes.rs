//! The guards of a recreated container's anonymous volumes.
//!
//! `docker compose up` hands them on to the new container. Arcane gives it new, empty ones, on every
//! route, and leaves the data behind where the next prune takes it. An image with a `VOLUME` line, as
//! most databases have, gets one whenever nothing is mounted there.

use std::collections::HashMap;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader};
use arcane_secrets::Secret;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::projects::all_projects;
use crate::files::Sources;
use crate::model::{
    Container, ContainerRow, ImageRow, Labels, Mount, ProjectFiles, ProjectRow, Runtime,
    VolumeSize, is_generated_name,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recreate {
    #[serde(alias = "projectId", alias = "containerId")]
    pub(super) id: String,
    #[serde(default)]
    pub(super) drop_anonymous_volumes: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdaterRun {
    drop_anonymous_volumes: bool,
    dry_run: bool,
    force_update: bool,
    resource_ids: Vec<String>,
    #[serde(rename = "type")]
    kind: String,
}

/// An anonymous volume, and where it is mounted.
#[derive(Serialize)]
struct Anonymous<'c> {
    container: &'c str,
    path: &'c str,
    volume: &'c str,
    #[serde(skip)]
    service: &'c str,
}

pub async fn of_container(cx: Planner, args: Recreate) -> Result<()> {
    if args.drop_anonymous_volumes {
        return Ok(());
    }
    let container = Container::get(&cx, &args.id).await?;
    refuse_if_filled(
        &cx,
        anonymous(container.name(), &container.labels, &container.mounts).collect(),
    )
    .await
}

/// Which services a deploy recreates cannot be known beforehand, so all of them count.
pub async fn of_project(cx: Planner, args: Recreate) -> Result<()> {
    if args.drop_anonymous_volumes {
        return Ok(());
    }
    let projects = all_projects(&cx).await?;
    let Some(project) = projects
        .iter()
        .find(|project| project.id == args.id && !project.is_down())
    else {
        return Ok(());
    };
    let containers = ContainerRow::all(&cx).await?;
    let mut volumes = of_rows(
        containers
            .iter()
            .filter(|container| project.owns(&container.labels)),
    );
    if !volumes.is_empty() {
        // What cannot be read counts as not adopted.
        let adopted = adopted_volumes(&cx, &project.id).await.unwrap_or_default();
        volumes.retain(|found| {
            !adopted
                .iter()
                .any(|(service, volume)| found.service == service && found.volume == volume)
        });
    }
    refuse_if_filled(&cx, volumes).await
}

pub async fn of_updater(cx: Planner, run: UpdaterRun) -> Result<()> {
    if run.drop_anonymous_volumes || run.dry_run {
        return Ok(());
    }
    let (containers, images) = tokio::try_join!(ContainerRow::all(&cx), ImageRow::all(&cx))?;
    let targets = &run.resource_ids;
    let is_taken = |container: &&ContainerRow| match run.kind.as_str() {
        "" | "container" if !targets.is_empty() => targets
            .iter()
            .any(|target| container.id.starts_with(target) || container.name() == target),
        // With a project or an image as its target, the updater looks for a new version afresh.
        _ => {
            run.force_update
                || !targets.is_empty()
                || images
                    .iter()
                    .any(|image| image.id == container.image_id && image.has_update())
        }
    };
    refuse_if_filled(&cx, of_rows(containers.iter().filter(is_taken))).await
}

pub async fn preview_loss(cx: Planner, args: Recreate) -> Result<()> {
    if args.drop_anonymous_volumes {
        cx.say(
            "A recreated container starts on empty anonymous volumes; their data is left behind.",
        );
    }
    Ok(())
}

fn of_rows<'c>(containers: impl Iterator<Item = &'c ContainerRow>) -> Vec<Anonymous<'c>> {
    containers
        .flat_map(|container| anonymous(container.name(), &container.labels, &container.mounts))
        .collect()
}

fn anonymous<'c>(
    container: &'c str,
    labels: &'c Labels,
    mounts: &'c [Mount],
) -> impl Iterator<Item = Anonymous<'c>> {
    mounts.iter().filter_map(move |mount| {
        let volume = mount
            .volume
            .as_deref()
            .filter(|name| is_generated_name(name))?;
        Some(Anonymous {
            container,
            path: &mount.destination,
            volume,
            service: &labels.service,
        })
    })
}

async fn refuse_if_filled(cx: &Reader, mut volumes: Vec<Anonymous<'_>>) -> Result<()> {
    if !volumes.is_empty() {
        // A volume whose size is unknown may hold anything.
        let sizes = VolumeSize::by_name(cx).await.unwrap_or_default();
        volumes.retain(|found| sizes.get(found.volume) != Some(&0));
    }
    if volumes.is_empty() {
        return Ok(());
    }
    Err(Error::refused("Refused: a recreated container would get an empty anonymous volume in place of one that holds data.")
        .details(json!({"volumes": volumes}))
        .hint("To keep the data, declare that volume in the Compose file as external with that `name`, mount it there, and then \
               deploy. If it is only a cache, pass `dropAnonymousVolumes`."))
}

/// Each service with a volume that it mounts under a name of its own, as the project's files stand now.
async fn adopted_volumes(cx: &Reader, project_id: &str) -> Result<Vec<(String, String)>> {
    let (files, runtime) = tokio::try_join!(
        ProjectFiles::get(cx, project_id),
        Runtime::get(cx, project_id)
    )?;
    let sources = Sources::read(cx, project_id, &files).await?;
    let names: HashMap<&str, String> = sources.volume_names().into_iter().collect();
    let mut adopted = Vec::new();
    for service in &runtime.services {
        let mounted = service
            .config
            .volumes
            .iter()
            .filter_map(|mount| names.get(mount.source.as_str()));
        adopted.extend(mounted.map(|name| (service.name.clone(), name.clone())));
    }
    Ok(adopted)
}

/// Those of these volumes that no project's files name. One that they do is anonymous no longer.
pub async fn not_adopted(cx: &Reader, mut names: Vec<String>) -> Result<Vec<String>> {
    if !names.is_empty() {
        let projects = ProjectRow::all(cx).await?;
        let texts = try_join_all(projects.iter().map(|project| files_of(cx, project)))
            .await?
            .concat();
        names.retain(|name| !texts.iter().any(|text| text.expose().contains(name)));
    }
    Ok(names)
}

/// Any mention spares a volume, so the files need not parse. If they cannot be read, nothing is safe to take.
async fn files_of(cx: &Reader, project: &ProjectRow) -> Result<Vec<Secret>> {
    let texts: Result<Vec<Secret>> = async {
        let files = ProjectFiles::get(cx, &project.id).await?;
        let sources = Sources::read(cx, &project.id, &files).await?;
        Ok(sources.files().map(|(.., text)| text.clone()).collect())
    }
    .await;
    match texts {
        Err(error) if error.fault() == Fault::NotFound => Ok(Vec::new()),
        Err(error) => Err(error
            .context(format!(
                "The files of project {} may name an unused volume, and cannot be read.",
                project.name
            ))
            .hint("Try again, or delete single volumes with `volume.delete`.")),
        texts => texts,
    }
}
