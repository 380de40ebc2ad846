//! What a destructive call would do to a project.

use arcane_common::Result;
use arcane_common::text::{short_id, shorten};
use arcane_engine::Planner;
use serde::Deserialize;
use serde_json::json;

use crate::container::preview::warn_if_arcane;
use crate::guards::projects::ProjectId;
use crate::model::{
    ContainerRow, Mount, OWN_FILES, OwnFiles, ProjectFiles, Volume, compose_name, is_generated_name,
};
use crate::vault::short_hash;

const MAX_DIFF_CHARS: usize = 2_000;
const DELETED: &str = "deleted with their data";
const LEFT_BEHIND: &str = "left behind, which no new container gets";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeployArgs {
    project_id: String,
    #[serde(default)]
    recreate_volumes: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DestroyArgs {
    project_id: String,
    remove_files: bool,
    remove_volumes: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdateArgs {
    project_id: String,
    name: Option<String>,
    #[serde(flatten)]
    files: OwnFiles,
}

/// A project with its containers.
struct Subject {
    files: ProjectFiles,
    containers: Vec<ContainerRow>,
}

pub async fn deploy(cx: Planner, args: DeployArgs) -> Result<()> {
    let project = Subject::read(&cx, &args.project_id).await?;
    project.say_containers(
        &cx,
        "Containers that may be recreated, with any edits not yet deployed",
    );
    if args.recreate_volumes {
        project
            .say_volumes(&cx, "emptied if their definition changed", LEFT_BEHIND)
            .await?;
    }
    Ok(())
}

pub async fn down(cx: Planner, args: ProjectId) -> Result<()> {
    let project = Subject::read(&cx, &args.project_id).await?;
    project.say_containers(&cx, "Containers removed");
    project.say_volumes(&cx, "kept", LEFT_BEHIND).await
}

pub async fn destroy(cx: Planner, args: DestroyArgs) -> Result<()> {
    let project = Subject::read(&cx, &args.project_id).await?;
    project.say_containers(&cx, "Containers removed");
    let (of_named, of_anonymous) = if args.remove_volumes {
        (DELETED, DELETED)
    } else {
        ("kept", LEFT_BEHIND)
    };
    project.say_volumes(&cx, of_named, of_anonymous).await?;
    let path = &project.files.path;
    if args.remove_files {
        let folder = format!("{path}/");
        let mounted = project
            .mounts()
            .filter_map(|mount| mount.host_path.as_ref()?.strip_prefix(&folder));
        cx.say_names("Folder deleted with everything in it", &[path]);
        cx.say_names("Mounted data in that folder", &mounted.collect::<Vec<_>>());
    } else {
        cx.say_names("Folder kept", &[path]);
    }
    Ok(())
}

pub async fn update(cx: Planner, args: UpdateArgs) -> Result<()> {
    let project = Subject::read(&cx, &args.project_id).await?;
    if args.name.is_some() {
        cx.say("Volumes are named after their project. Where Arcane does not move them, the next deploy starts on empty ones.");
    }
    let stored = project.files.own();
    for (member, kind) in OWN_FILES {
        if let Some(new) = args.files.get(member) {
            let diff = cx.screen().diff(kind, &stored.text(member), new);
            cx.holds_only_for(short_hash(stored.text(member).expose()));
            cx.say(format!(
                "`{member}` is replaced whole:\n{}",
                shorten(&diff, MAX_DIFF_CHARS)
            ));
        }
    }
    Ok(())
}

impl Subject {
    /// This also warns if the project is Arcane's own.
    async fn read(cx: &Planner, project_id: &str) -> Result<Self> {
        let (files, mut containers) =
            tokio::try_join!(ProjectFiles::get(cx, project_id), ContainerRow::all(cx))?;
        containers.retain(|container| files.owns(&container.labels));
        warn_if_arcane(cx, containers.iter().any(ContainerRow::is_arcane));
        Ok(Self { files, containers })
    }

    fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.containers
            .iter()
            .flat_map(|container| &container.mounts)
    }

    fn say_containers(&self, cx: &Planner, what: &str) {
        cx.say_names(
            what,
            &self
                .containers
                .iter()
                .map(ContainerRow::name)
                .collect::<Vec<_>>(),
        );
    }

    async fn say_volumes(&self, cx: &Planner, of_named: &str, of_anonymous: &str) -> Result<()> {
        let volumes = cx.list(Volume::LIST, json!({})).await?;
        let is_ours = |name: &str| {
            name == compose_name(&self.files.name)
                || self
                    .containers
                    .iter()
                    .any(|container| container.labels.project == name)
        };
        let named = volumes
            .iter()
            .filter(|volume| volume.project().is_some_and(is_ours))
            .map(|volume| &volume.name);
        let anonymous = self
            .mounts()
            .filter_map(|mount| mount.volume.as_deref())
            .filter(|name| is_generated_name(name));
        cx.say_names(&format!("Volumes {of_named}"), &named.collect::<Vec<_>>());
        cx.say_names(
            &format!("Anonymous volumes {of_anonymous}"),
            &anonymous.map(short_id).collect::<Vec<_>>(),
        );
        Ok(())
    }
}
