//! What each kind of prune would take.

use serde_json::{Value, json};

use super::{Preview, image_names};
use crate::json::Json;
use crate::output::bytes;
use crate::pipeline::Step;
use crate::procedures::prune;
use crate::{Result, docker};

/// `system.reclaimable`: what each kind of prune would take, as a read.
pub(crate) async fn reclaimable(step: &Step) -> Result<Value> {
    let (step, mut preview) = (&step.raw(), Preview::default());
    preview.container_prune(step, "stopped").await?;
    preview.image_prune(step, "all").await?;
    preview.network_prune(step).await?;
    let (anonymous, mut named) = (
        prune::unused(step, false).await?,
        prune::unused(step, true).await?,
    );
    named.retain(|name| !anonymous.contains(name));
    preview
        .add_volumes(step, "anonymous volumes", &anonymous)
        .await;
    preview
        .add_volumes(step, "named volumes, only if told", &named)
        .await;
    let hint = "Nothing was deleted; `system.prune` does that. Images that share layers free less, and build cache is not counted.";
    Ok(json!({"impact": preview.lines, "hint": hint}))
}

impl Preview {
    pub(super) async fn image_prune(&mut self, step: &Step, mode: &str) -> Result<()> {
        let images = step.whole_list("image.list", json!({})).await?;
        let is_dangling = |image: &Value| {
            image
                .texts("repoTags")
                .iter()
                .all(|tag| tag.starts_with("<none>"))
        };
        let pruned: Vec<&Value> = images
            .iter()
            .filter(|image| !image.flag("inUse") && (mode != "dangling" || is_dangling(image)))
            .collect();
        let names: Vec<String> = pruned
            .iter()
            .map(|image| image_names(image).join(" = "))
            .collect();
        let kind = if mode == "olderThan" {
            "images, if old enough"
        } else {
            "images"
        };
        self.add_pruned(
            kind,
            &names,
            Some(pruned.iter().map(|image| image.number("size")).sum()),
        );
        Ok(())
    }

    pub(super) async fn volume_prune(&mut self, step: &Step, all: bool) -> Result<()> {
        self.add_volumes(step, "volumes", &prune::preview(step, all).await?)
            .await;
        Ok(())
    }

    async fn add_volumes(&mut self, step: &Step, kind: &str, names: &[String]) {
        let sizes = if names.is_empty() {
            None
        } else {
            prune::sizes(step).await
        };
        self.add_pruned(
            kind,
            names,
            sizes.map(|sizes| names.iter().filter_map(|name| sizes.get(name)).sum()),
        );
    }

    async fn container_prune(&mut self, step: &Step, mode: &str) -> Result<()> {
        let containers = step.containers().await?;
        let stopped = containers
            .iter()
            .filter(|container| ["exited", "created", "dead"].contains(&container.text("state")));
        let kind = if mode == "olderThan" {
            "stopped containers, if old enough"
        } else {
            "stopped containers"
        };
        self.add_pruned(kind, &stopped.map(docker::name).collect::<Vec<_>>(), None);
        Ok(())
    }

    pub(super) async fn network_prune(&mut self, step: &Step) -> Result<()> {
        let networks = step.whole_list("network.list", json!({})).await?;
        // Arcane does not count swarm's gateway as in use, but Docker keeps it.
        let is_unused = |network: &&Value| {
            !network.flag("inUse")
                && !network.flag("isDefault")
                && network["name"] != "docker_gwbridge"
        };
        let unused = networks.iter().filter(is_unused);
        self.add_pruned(
            "networks",
            &unused
                .map(|network| network.text("name"))
                .collect::<Vec<_>>(),
            None,
        );
        Ok(())
    }

    pub(super) async fn system_prune(&mut self, step: &Step) -> Result<()> {
        let mode = |kind| prune::mode_of(step, kind);
        if let Some(mode) = mode("containers") {
            self.container_prune(step, mode).await?;
        }
        if let Some(mode) = mode("images") {
            self.image_prune(step, mode).await?;
        }
        if mode("networks").is_some() {
            self.network_prune(step).await?;
        }
        if mode("containers").is_some() && mode("images").or(mode("networks")).is_some() {
            self.lines
                .push("Images and networks that only those containers use may go too.".to_owned());
        }
        if let Some(mode) = mode("volumes") {
            self.volume_prune(step, mode == "all").await?;
        }
        self.lines
            .extend(mode("buildCache").map(|mode| format!("Would delete build cache: {mode}")));
        Ok(())
    }

    /// Unlike `add`, it also says when there are none.
    fn add_pruned(&mut self, kind: &str, names: &[impl AsRef<str>], size: Option<i64>) {
        let size = size
            .map(|size| format!(" (up to {})", bytes(size)))
            .unwrap_or_default();
        if names.is_empty() {
            self.lines.push(format!("Would delete no {kind}."));
        }
        self.add(&format!("Would delete {} {kind}{size}", names.len()), names);
    }
}
