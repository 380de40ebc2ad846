//! `project.upgrade`: pull, deploy and verify, and put the old images back if the new ones fail.
//!
//! The way back is to move each tag to its old image again and deploy. That leaves the compose file
//! alone, and the update shows as pending again.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::deploy;
use super::pins::{Pinned, pin_images};
use super::tags::{self, Tags};
use super::verify::{Verdict, Watch, trouble};
use crate::catalog::DROP_ANONYMOUS;
use crate::json::{Json, object};
use crate::pipeline::{Running, Step};
use crate::{Error, Fault, Result, docker};

/// How long a health check may stay without a verdict, as it does during a migration.
const HEALTH_PATIENCE: Duration = Duration::from_secs(600);
/// The old version has run before, so a shorter watch tells whether it runs again.
const MAX_ROLLBACK_WATCH: Duration = Duration::from_secs(10);
const DATA_NOTE: &str =
    "Data was not rolled back: what the new version changed in volumes stays changed.";

struct Upgrade<'s> {
    step: &'s Step,
    /// The project's folder, which serves as the context of a build.
    folder: String,
    images: Vec<Pinned>,
    /// Containers that were failing before, and so cannot speak against the new version.
    already_failing: Vec<String>,
    /// Services that were running, and so are no one-off jobs that may end.
    were_running: Vec<String>,
    watch_time: Duration,
}

pub(crate) async fn run(step: &Step) -> Result<Value> {
    step.set_handle(&Running::new_id());
    let upgrade = Upgrade::note_what_runs(step).await?;
    let previous = object(json!({"previous": upgrade.previous()}));
    step.tell_early(previous.clone());
    if let Some(other) = upgrade
        .moved_tags()
        .await?
        .iter()
        .find(|pinned| !pinned.is_chosen)
    {
        return Err(Error::refused(format!(
            "Refused: a newer {} is already on the host, and the deploy would bring it too.",
            other.reference
        ))
        .hint(format!("Add {} to `services`.", other.services.join(", "))));
    }
    step.insist();
    upgrade.prove_way_back().await.map_err(|error| {
        error.context("Refused: the old images could not be put back. Nothing was changed.")
    })?;
    let mut result = upgrade
        .pull_deploy_verify()
        .await
        .map_err(|error| error.details(previous.clone().into()))?;
    if result["status"] == "upgraded" {
        result["previous"] = upgrade.previous();
    }
    Ok(result)
}

impl<'s> Upgrade<'s> {
    async fn note_what_runs(step: &'s Step) -> Result<Self> {
        // Only image references and policies are taken from the resolved configuration.
        let project = step
            .raw()
            .call(
                "project.runtime",
                json!({"projectId": step.arg("projectId")}),
            )
            .await?;
        let chosen = docker::chosen_services(&project, step.args.texts("services"))?;
        let services: Vec<&Value> = docker::deployed_services(&project).collect();
        let inspect = |service: &&Value| {
            step.call(
                "container.get",
                json!({"containerId": service["containerId"]}),
            )
        };
        let containers = try_join_all(services.iter().map(inspect)).await?;
        if !containers
            .iter()
            .any(|container| container.flag("state.running"))
        {
            return Err(Error::refused(
                "Nothing of this project runs, so there is no version to go back to.",
            )
            .hint("Use `project.redeploy {projectId}`, which pulls and starts it."));
        }
        if containers.iter().any(docker::is_arcane) {
            return Err(Error::refused(
                "This project holds Arcane itself, which could not roll itself back.",
            )
            .hint("Use `server.upgrade`."));
        }

        let images = pin_images(
            step,
            &chosen,
            services.iter().copied().zip(&containers).collect(),
        )
        .await?;
        let failing = containers
            .iter()
            .filter(|container| trouble(container, container.text("state.startedAt")).is_some());
        let running = containers
            .iter()
            .filter(|container| container["state"]["status"] == "running");
        Ok(Self {
            step,
            were_running: running
                .map(|container| container.text(docker::SERVICE_LABEL).to_owned())
                .collect(),
            folder: project.text("path").to_owned(),
            images,
            already_failing: failing
                .map(|container| container.text("id").to_owned())
                .collect(),
            watch_time: Duration::from_secs(step.args.number("verifySeconds").unsigned_abs()),
        })
    }

    /// Tags an image with the tag that it already has: that changes nothing, and proves route and permission.
    async fn prove_way_back(&self) -> Result<()> {
        let Some(pinned) = self.images.iter().find(|pinned| pinned.is_chosen) else {
            return Ok(());
        };
        self.step.progress("Proving the way back");
        let tagged = Tags::read(self.step).await?;
        let image_id = tagged
            .image_of(&pinned.reference)
            .unwrap_or(&pinned.image_id);
        tags::point(self.step, &pinned.reference, image_id, &self.folder).await
    }

    async fn pull_deploy_verify(&self) -> Result<Value> {
        let step = self.step;
        for pinned in self.images.iter().filter(|pinned| pinned.is_chosen) {
            step.progress(&format!("Pulling {}", pinned.reference));
            if let Err(error) = step
                .call("image.pull", json!({"imageName": pinned.reference}))
                .await
            {
                // Otherwise the next plain deploy would bring a part of the upgrade, unwatched.
                self.restore_tags().await.map_err(|stuck| {
                    stuck.context("A pull failed, and the tags could not be put back.")
                })?;
                return Err(error.context("Nothing was deployed."));
            }
        }
        if step.is_rehearsal() {
            self.deploy().await?;
            step.plan(format!(
                "Watch for {} s. If a service fails, tag the old images again, deploy and watch",
                self.watch_time.as_secs()
            ));
            return Ok(json!({}));
        }
        let moved = self.moved_tags().await?;
        if moved.is_empty() {
            return Ok(json!({"status": "already up to date"}));
        }

        step.progress("Deploying the new images");
        let failure = match self.deploy_and_watch(self.watch_time).await {
            Ok(verdict) if verdict.failures.is_empty() && verdict.starting.is_empty() => {
                let services: Vec<&String> =
                    moved.iter().flat_map(|pinned| &pinned.services).collect();
                return Ok(
                    json!({"status": "upgraded", "services": services, "verified": verdict.summary()}),
                );
            }
            Ok(verdict) if verdict.failures.is_empty() => {
                return Err(Error::new(Fault::OutcomeUnknown, format!("The new version runs, but is not proven ({}).", verdict.summary()))
                    .hint("It was not rolled back, because a migration may be going on. See `project.diagnose {projectId}`."));
            }
            Ok(verdict) => Error::new(Fault::Failed, "The new version failed.")
                .details(json!({"failed": verdict.failures})),
            // Without sight of the host, a rollback could as well undo an upgrade that works.
            Err(error) if error.fault() != Fault::Failed => {
                return Err(error.context("The upgrade was neither verified nor rolled back."));
            }
            Err(error) => error.context("The new version could not be deployed."),
        };
        Err(self.roll_back(failure).await)
    }

    /// Adds the rollback's outcome to `failure`.
    async fn roll_back(&self, failure: Error) -> Error {
        self.step.progress("Rolling back");
        let verdict = async {
            self.restore_tags().await?;
            self.deploy_and_watch(self.watch_time.min(MAX_ROLLBACK_WATCH))
                .await
        };
        let (rollback, hint) = match verdict.await {
            Ok(verdict) if verdict.failures.is_empty() => (
                json!({"rolledBack": format!("the old images run again, {}", verdict.summary())}),
                "",
            ),
            Ok(verdict) => (
                json!({"rolledBack": "the old images are back, but THEY FAIL TOO", "failedAfterRollback": verdict.failures}),
                " The cause may be in the data, or in an edit of its files that had not been deployed before.",
            ),
            Err(error) => (
                json!({"rolledBack": format!("NO, the rollback failed: {}", self.step.scrub(&error.cause()))}),
                " Pin each `previous` digest as image@digest with `project.edit`, and apply it.",
            ),
        };
        failure.details(rollback).hint(format!("{DATA_NOTE}{hint}"))
    }

    async fn deploy_and_watch(&self, duration: Duration) -> Result<Verdict> {
        let watch = |duration, health_patience| Watch {
            duration,
            health_patience,
            ignored: &self.already_failing,
            must_run: &self.were_running,
        };
        match self.deploy().await {
            // Arcane gave up over a container. If that one was failing before, the watch will tell.
            Err(error)
                if deploy::blames_a_container(&error) && !self.already_failing.is_empty() => {}
            Err(error) if deploy::blames_a_container(&error) => {
                let verdict = watch(Duration::ZERO, Duration::ZERO).run(self.step).await?;
                return if verdict.failures.is_empty() {
                    Err(error)
                } else {
                    Ok(verdict)
                };
            }
            deployed => drop(deployed?),
        }
        let verdict = watch(duration, HEALTH_PATIENCE).run(self.step).await?;
        if verdict.failures.is_empty() {
            self.check_images_match_tags().await?;
        }
        Ok(verdict)
    }

    /// A deploy that stopped half-way leaves containers that run well, but on the wrong image.
    async fn check_images_match_tags(&self) -> Result<()> {
        let project = self
            .step
            .call(
                "project.runtime",
                json!({"projectId": self.step.arg("projectId")}),
            )
            .await?;
        let tagged = Tags::read(self.step).await?;
        for service in docker::deployed_services(&project) {
            let pinned = self
                .images
                .iter()
                .find(|pinned| pinned.services.iter().any(|name| service["name"] == *name));
            let Some(wanted) = pinned.and_then(|pinned| tagged.image_of(&pinned.reference)) else {
                continue;
            };
            let container = self
                .step
                .call(
                    "container.get",
                    json!({"containerId": service["containerId"]}),
                )
                .await?;
            if container["imageId"] != wanted || container["state"]["status"] == "created" {
                return Err(Error::new(
                    Fault::Failed,
                    format!(
                        "The deploy did not start {} on its image.",
                        service.text("name")
                    ),
                ));
            }
        }
        Ok(())
    }

    async fn deploy(&self) -> Result<Value> {
        let arguments = json!({
            "projectId": self.step.arg("projectId"),
            // The host's default may be to pull, which would undo a rollback.
            "pullPolicy": "missing",
            "verifySeconds": 0,
            // The upgrade's own guard has looked. What the new version wrote since must not block a rollback.
            DROP_ANONYMOUS: true,
        });
        self.step.call("project.up", arguments).await
    }

    /// The references whose tag no longer points at the image that ran.
    async fn moved_tags(&self) -> Result<Vec<&Pinned>> {
        let tagged = Tags::read(self.step).await?;
        Ok(self
            .images
            .iter()
            .filter(|pinned| tagged.image_of(&pinned.reference) != Some(&pinned.image_id))
            .collect())
    }

    async fn restore_tags(&self) -> Result<()> {
        for pinned in self.moved_tags().await? {
            tags::point(self.step, &pinned.reference, &pinned.image_id, &self.folder).await?;
        }
        Ok(())
    }

    fn previous(&self) -> Value {
        let chosen = self.images.iter().filter(|pinned| pinned.is_chosen);
        chosen
            .map(|pinned| {
                (
                    pinned.services.join(","),
                    pinned.digest.as_deref().unwrap_or(&pinned.image_id),
                )
            })
            .collect()
    }
}
