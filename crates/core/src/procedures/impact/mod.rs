//! Says what a destructive action would take, for the question or the refusal.

mod prunes;

pub(super) use prunes::reclaimable;
use serde_json::{Value, json};

use super::{OWN_FILES, guards, prune};
use crate::Result;
use crate::catalog::{DROP_ANONYMOUS, Impact};
use crate::docker::{self, PROJECT_LABEL};
use crate::json::{Json, gather};
use crate::output::{bytes, listed, short_id, shorten};
use crate::pipeline::Step;

const MAX_NAMES: usize = 25;
const MAX_DIFF_CHARS: usize = 2_000;
const ARCANE_ITSELF: &str =
    "This is Arcane itself. Without it, nothing here can reach this host to undo the change.";

#[derive(Debug, Default)]
pub(crate) struct Preview {
    pub lines: Vec<String>,
    /// The names of all that would go. A yes holds only while they stay the same.
    pub subjects: Vec<String>,
}

pub(crate) async fn of(step: &Step) -> Result<Preview> {
    let mut preview = Preview::default();
    let entry = step.action.entry();
    let Some(impact) = entry.impact else {
        preview
            .lines
            .extend(Some(entry.notes.clone()).filter(|notes| !notes.is_empty()));
        return Ok(preview);
    };
    if step.args.flag(DROP_ANONYMOUS) {
        preview.lines.push(
            "A recreated container starts on empty anonymous volumes; their data is left behind."
                .to_owned(),
        );
    }
    // Only names, paths and sizes are taken from what is read.
    let step = &step.raw();
    let described = match impact {
        Impact::Container => preview.container(step).await,
        Impact::AllContainers => preview.running_containers(step).await,
        Impact::Project => preview.project(step).await,
        Impact::Volume => preview.volume(step).await,
        Impact::Image => preview.image(step).await,
        Impact::ImagePrune => preview.image_prune(step, step.arg("mode")).await,
        Impact::VolumePrune => preview.volume_prune(step, step.args.flag("all")).await,
        Impact::NetworkPrune => preview.network_prune(step).await,
        Impact::SystemPrune => preview.system_prune(step).await,
    };
    match described {
        Err(error) if error.is_denial() => {
            preview.lines.push(format!(
                "What else it would affect could not be read. {}",
                error.cause()
            ));
        }
        other => other?,
    }
    Ok(preview)
}

impl Preview {
    /// Adds `what: a, b, c`, unless there are none.
    fn add(&mut self, what: &str, names: &[impl AsRef<str>]) {
        if !names.is_empty() {
            self.lines
                .push(format!("{what}: {}", listed(names, MAX_NAMES)));
            self.subjects
                .extend(names.iter().map(|name| name.as_ref().to_owned()));
        }
    }

    async fn container(&mut self, step: &Step) -> Result<()> {
        let container = step
            .call(
                "container.get",
                json!({"containerId": step.arg("containerId")}),
            )
            .await?;
        let project = Some(container.text(PROJECT_LABEL)).filter(|project| !project.is_empty());
        let project = project
            .map(|project| format!(", part of project {project}"))
            .unwrap_or_default();
        self.lines.push(format!(
            "Container {} is {}{project}.",
            docker::name(&container),
            container.text("state.status")
        ));
        if step.action.verb() == "delete" {
            let volumes = container
                .list("mounts")
                .iter()
                .map(|mount| mount.text("name"))
                .filter(|name| !name.is_empty());
            let (lost, kept): (Vec<&str>, Vec<&str>) = volumes
                .partition(|name| step.args.flag("volumes") && docker::is_generated_name(name));
            self.add("Volumes deleted with their data", &lost);
            self.add("Volumes kept", &kept);
        }
        self.lines
            .extend(docker::is_arcane(&container).then(|| ARCANE_ITSELF.to_owned()));
        Ok(())
    }

    async fn running_containers(&mut self, step: &Step) -> Result<()> {
        let containers = step.containers().await?;
        let running = containers
            .iter()
            .filter(|container| container["state"] == "running" && !docker::is_arcane(container));
        self.add(
            "Containers stopped",
            &running.map(docker::name).collect::<Vec<_>>(),
        );
        Ok(())
    }

    async fn project(&mut self, step: &Step) -> Result<()> {
        let project = step
            .call(
                "project.compose",
                json!({"projectId": step.arg("projectId")}),
            )
            .await?;
        let all_containers = step.containers().await?;
        let containers: Vec<&Value> = all_containers
            .iter()
            .filter(|container| guards::owns(&project, container))
            .collect();
        let names: Vec<&str> = containers.iter().copied().map(docker::name).collect();
        match step.action.verb() {
            "update" => self.replaced_files(step, &project),
            verb @ ("down" | "destroy") => {
                self.add("Containers removed", &names);
                self.project_volumes(step, &project, &containers).await?;
                if verb == "destroy" {
                    self.project_folder(step, &project, &containers);
                }
            }
            _ => {
                self.add(
                    "Containers that may be recreated, with any edits not yet deployed",
                    &names,
                );
                if step.args.flag("recreateVolumes") {
                    self.project_volumes(step, &project, &containers).await?;
                }
            }
        }
        self.lines.extend(
            containers
                .into_iter()
                .any(docker::is_arcane)
                .then(|| ARCANE_ITSELF.to_owned()),
        );
        Ok(())
    }

    async fn project_volumes(
        &mut self,
        step: &Step,
        project: &Value,
        containers: &[&Value],
    ) -> Result<()> {
        let volumes = step.whole_list("volume.list", json!({})).await?;
        let name = guards::compose_name(project.text("name"));
        let labels: Vec<&str> = containers
            .iter()
            .map(|container| container.text(PROJECT_LABEL))
            .chain([&*name])
            .collect();
        let named = volumes
            .iter()
            .filter(|volume| labels.contains(&volume.text(PROJECT_LABEL)))
            .map(|volume| volume.text("name"));
        let anonymous = mounts(containers)
            .map(|mount| mount.text("name"))
            .filter(|name| docker::is_generated_name(name));

        let left_behind = "left behind, which no new container gets";
        let (of_named, of_anonymous) = match (
            step.args.flag("removeVolumes"),
            step.args.flag("recreateVolumes"),
        ) {
            (true, _) => ("deleted with their data", "deleted with their data"),
            (_, true) => ("emptied if their definition changed", left_behind),
            _ => ("kept", left_behind),
        };
        self.add(&format!("Volumes {of_named}"), &named.collect::<Vec<_>>());
        self.add(
            &format!("Anonymous volumes {of_anonymous}"),
            &anonymous.map(short_id).collect::<Vec<_>>(),
        );
        Ok(())
    }

    fn project_folder(&mut self, step: &Step, project: &Value, containers: &[&Value]) {
        if !step.args.flag("removeFiles") {
            return self.add("Folder kept", &[project.text("path")]);
        }
        let folder = format!("{}/", project.text("path"));
        let mounted =
            mounts(containers).filter_map(|mount| mount.text("source").strip_prefix(&folder));
        self.add(
            "Folder deleted with everything in it",
            &[project.text("path")],
        );
        self.add("Mounted data in that folder", &mounted.collect::<Vec<_>>());
    }

    fn replaced_files(&mut self, step: &Step, project: &Value) {
        if step.args.contains_key("name") {
            self.lines.push("Volumes are named after their project. Where Arcane does not move them, the next deploy starts on empty ones.".to_owned());
        }
        for (name, kind) in OWN_FILES {
            if step.args.contains_key(name) {
                let diff =
                    step.with_known(|known| kind.diff(project.text(name), step.arg(name), known));
                self.lines.push(format!(
                    "`{name}` is replaced whole:\n{}",
                    shorten(&diff, MAX_DIFF_CHARS)
                ));
            }
        }
    }

    async fn volume(&mut self, step: &Step) -> Result<()> {
        let name = step.arg("volumeName");
        if name == docker::BACKUP_VOLUME {
            self.lines.push(
                "This is Arcane's own volume, and it holds every volume backup on this host."
                    .to_owned(),
            );
        }
        let containers = step.containers().await?;
        let mounts_it = |container: &&Value| {
            gather(container, "mounts.name")
                .iter()
                .any(|mounted| *mounted == name)
        };
        let users: Vec<&Value> = containers.iter().filter(mounts_it).collect();
        self.add(
            &format!("Volume {name} is used by"),
            &users.iter().copied().map(docker::name).collect::<Vec<_>>(),
        );
        self.lines.extend(
            users
                .is_empty()
                .then(|| format!("No container uses volume {name}.")),
        );
        self.lines.extend(
            users
                .iter()
                .any(|user| docker::is_arcane(user))
                .then(|| ARCANE_ITSELF.to_owned()),
        );
        if step.action.id() == "volume.delete" && name != docker::BACKUP_VOLUME {
            step.call("volume.get", json!({"volumeName": name})).await?;
            let backups = step
                .all("volume_backup.list", json!({"volumeName": name}))
                .await?;
            let size = prune::sizes(step)
                .await
                .and_then(|sizes| sizes.get(name).copied());
            self.lines.push(format!(
                "It holds {} and has {} backups.",
                size.map_or("data of unknown size".to_owned(), bytes),
                backups.len()
            ));
        }
        Ok(())
    }

    async fn image(&mut self, step: &Step) -> Result<()> {
        let images = step.whole_list("image.list", json!({})).await?;
        for image in images
            .iter()
            .filter(|image| image["id"] == step.arg("imageId"))
        {
            self.add(
                &format!(
                    "Image deleted ({}), with its tags",
                    bytes(image.number("size"))
                ),
                &image_names(image),
            );
            self.add(
                "Used by",
                &gather(image, "usedBy.name")
                    .into_iter()
                    .filter_map(Value::as_str)
                    .collect::<Vec<_>>(),
            );
        }
        Ok(())
    }
}

fn mounts<'c>(containers: &[&'c Value]) -> impl Iterator<Item = &'c Value> {
    containers
        .iter()
        .flat_map(|container| container.list("mounts"))
}

fn image_names(image: &Value) -> Vec<&str> {
    let tags: Vec<&str> = image
        .texts("repoTags")
        .into_iter()
        .filter(|tag| !tag.starts_with("<none>"))
        .collect();
    if tags.is_empty() {
        vec![short_id(image.text("id"))]
    } else {
        tags
    }
}
