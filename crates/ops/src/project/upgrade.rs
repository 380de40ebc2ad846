//! `project.upgrade`: pull, deploy and verify, and put the old images back if the new ones fail.
//!
//! The way back is to move each tag to its old image again and deploy. That leaves the Compose file
//! alone, and the update shows as pending again.

use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Request, Workflow, Writer};
use futures_util::future::try_join_all;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::pins::{Pinned, pin_images};
use super::tags::{Retag, Tags};
use super::watch::{Seen, Trouble, Verdict, Watch};
use crate::model::{Container, Runtime, Service, Status};

/// How long a health check may stay without a verdict, as it does during a migration.
const HEALTH_PATIENCE: Duration = Duration::from_secs(600);
/// The old version has run before, so a shorter watch tells whether it runs again.
const MAX_ROLLBACK_WATCH: Duration = Duration::from_secs(10);
const NO_WAY_BACK: &str = "Refused: the old images could not be put back. Nothing was changed.";
const DATA_NOTE: &str =
    "Data was not rolled back: what the new version changed in volumes stays changed.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    #[serde(default)]
    services: Vec<String>,
    verify_seconds: u64,
}

pub struct Upgrade {
    before: Before,
    watch_time: Duration,
    /// A tag with the image that it has now. Pointing it there changes nothing, and proves the way back.
    proof: Option<(String, String)>,
    pulls: Vec<(String, Request)>,
    deploy: Request,
}

/// The project as it runs now.
struct Before {
    project_id: String,
    folder: String,
    images: Vec<Pinned>,
    /// Containers that are failing already, and so cannot speak against the new version.
    failing: Vec<String>,
    /// Services that are running, and so are no one-off jobs that may end.
    running: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Upgraded,
    UpToDate,
    RolledBack,
    /// The new images may be running, and nothing shows that they work.
    Unproven,
    /// The new version failed, and the old one does not run again.
    Stuck,
}

#[derive(Serialize)]
pub struct Upgraded {
    status: &'static str,
    outcome: Outcome,
    services: Vec<String>,
    verified: Option<String>,
    #[serde(flatten)]
    seen: Option<Seen>,
    /// The digest that each service ran.
    previous: IndexMap<String, String>,
}

/// How a deploy and its watch ended.
enum Attempt {
    Works(Seen),
    Fails(Verdict),
    /// Arcane says that the deploy failed.
    NotDeployed(Error),
    /// It may be running well or badly.
    Unseen(Error),
}

impl Workflow for Upgrade {
    type Args = Args;
    type Output = Upgraded;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let before = Before::read(cx, args.project_id, &args.services).await?;
        let tags = Tags::read(cx).await?;
        if let Some(other) = before.moved(&tags).find(|pinned| !pinned.is_chosen) {
            return Err(Error::refused(format!(
                "Refused: a newer {} is already on the host, and the deploy would bring it too.",
                other.reference
            ))
            .hint(format!("Add {} to `services`.", other.services.join(", "))));
        }
        let proof = before.chosen().next().map(|pinned| {
            (
                pinned.reference.clone(),
                tags.image_of(&pinned.reference)
                    .unwrap_or(&pinned.image_id)
                    .to_owned(),
            )
        });
        if let Some((reference, image_id)) = &proof {
            let request = before.retag(reference, image_id).request(cx).await;
            cx.add(request.map_err(|error| error.context(NO_WAY_BACK))?)
                .await?;
        }
        let mut pulls = Vec::new();
        for pinned in before.images.iter() {
            if pinned.is_chosen {
                let pull = cx
                    .request("image.pull", json!({"imageName": pinned.reference}))
                    .await?;
                pulls.push((pinned.reference.clone(), cx.add(pull).await?));
            }
        }
        let deploy = json!({
            "projectId": before.project_id,
            // The host's default may be to pull, which would undo a rollback.
            "pullPolicy": "missing",
            // The upgrade's own guard has looked. What the new version writes must not block a rollback.
            "dropAnonymousVolumes": true,
        });
        let deploy = cx.add(cx.request("project.up", deploy).await?).await?;
        cx.add_note(format!(
            "Watch for {} s. If a service fails, tag the old images again, deploy and watch",
            args.verify_seconds
        ));
        Ok(Self {
            before,
            watch_time: Duration::from_secs(args.verify_seconds),
            proof,
            pulls,
            deploy,
        })
    }

    async fn apply(self, cx: &Writer) -> Result<Upgraded> {
        let previous = json!({"previous": self.before.digests()});
        cx.note_while_running(&previous);
        let cx = &cx.to_the_end();
        if let Some((reference, image_id)) = &self.proof {
            cx.progress("Proving the way back");
            self.before
                .retag(reference, image_id)
                .run(cx)
                .await
                .map_err(|error| error.context(NO_WAY_BACK))?;
        }
        self.pull_and_deploy(cx)
            .await
            .map_err(|error| error.details(previous))
    }
}

impl Upgrade {
    async fn pull_and_deploy(&self, cx: &Writer) -> Result<Upgraded> {
        let services = match self.pull(cx).await {
            Ok(services) => services,
            Err(error) => return Err(self.abandon(cx, error).await),
        };
        if services.is_empty() {
            let (verified, seen, previous) = Default::default();
            return Ok(Upgraded {
                status: "already up to date",
                outcome: Outcome::UpToDate,
                services,
                verified,
                seen,
                previous,
            });
        }
        cx.progress("Deploying the new images");
        let failure = match self.deploy_and_watch(cx, self.watch_time).await {
            Attempt::Works(seen) if seen.starting.is_empty() => {
                let (verified, previous) = (Some(seen.sentence()), self.before.digests());
                return Ok(Upgraded {
                    status: "upgraded",
                    outcome: Outcome::Upgraded,
                    services,
                    verified,
                    seen: Some(seen),
                    previous,
                });
            }
            Attempt::Works(seen) => {
                return Err(Error::new(Fault::OutcomeUnknown, format!("The new version runs, but is not proven ({}).", seen.sentence()))
                    .details(json!({"outcome": Outcome::Unproven}))
                    .hint("It was not rolled back, because a migration may be going on. See `project.diagnose {projectId}`."));
            }
            Attempt::Unseen(error) if error.fault() == Fault::Cancelled => error,
            // Without sight of the host, a rollback could as well undo an upgrade that works.
            Attempt::Unseen(error) => {
                return Err(error
                    .context("The upgrade was neither verified nor rolled back.")
                    .details(json!({"outcome": Outcome::Unproven})));
            }
            Attempt::NotDeployed(error) if error.is_unavailable() => {
                return Err(self.abandon(cx, error).await);
            }
            Attempt::NotDeployed(error) => error.context("The new version could not be deployed."),
            Attempt::Fails(verdict) => Error::new(Fault::Failed, "The new version failed.")
                .details(json!({"failed": verdict.failures})),
        };
        Err(self.roll_back(&cx.to_the_end(), failure).await)
    }

    /// Gives the services for which there is now a newer image.
    async fn pull(&self, cx: &Writer) -> Result<Vec<String>> {
        for (reference, pull) in &self.pulls {
            cx.progress(&format!("Pulling {reference}"));
            cx.write(pull).await?;
        }
        let tags = Tags::read(cx).await?;
        Ok(self
            .before
            .moved(&tags)
            .flat_map(|pinned| pinned.services.clone())
            .collect())
    }

    /// Takes back what was pulled, or the next plain deploy would bring a part of the upgrade, unwatched.
    async fn abandon(&self, cx: &Writer, error: Error) -> Error {
        match self.restore_tags(&cx.to_the_end()).await {
            Ok(()) => error.context("Nothing was deployed."),
            Err(stuck) => error
                .context("Nothing was deployed, but the tags could not be put back, so the next deploy may bring the new images.")
                .details(json!({"tagsNotPutBack": stuck.cause()})),
        }
    }

    /// Adds the rollback's outcome to `failure`.
    async fn roll_back(&self, cx: &Writer, failure: Error) -> Error {
        cx.progress("Rolling back");
        let attempt = match self.restore_tags(cx).await {
            Ok(()) => self.deploy_old_images(cx).await,
            Err(error) => Attempt::NotDeployed(error),
        };
        let (details, hint) = match attempt {
            Attempt::Works(seen) => (
                json!({"outcome": Outcome::RolledBack, "rolledBack": format!("the old images run again, {}", seen.sentence())}),
                "",
            ),
            Attempt::Fails(verdict) => (
                json!({"outcome": Outcome::Stuck, "rolledBack": "the old images are back, but THEY FAIL TOO", "failedAfterRollback": verdict.failures}),
                " The cause may be in the data, or in an edit of its files that had not been deployed before.",
            ),
            Attempt::NotDeployed(error) => (
                json!({"outcome": Outcome::Stuck, "rolledBack": error.cause().after("NO, the rollback failed: ")}),
                " Pin each `previous` digest as image@digest with `project.edit`, and apply it.",
            ),
            Attempt::Unseen(error) => (
                json!({"outcome": Outcome::Unproven, "rolledBack": error.cause().after("the rollback was begun, but not verified: ")}),
                " See `project.diagnose {projectId}`.",
            ),
        };
        failure.details(details).hint(format!("{DATA_NOTE}{hint}"))
    }

    /// If this deploy fails early, the containers that fail are still those of the new version.
    async fn deploy_old_images(&self, cx: &Writer) -> Attempt {
        let duration = self.watch_time.min(MAX_ROLLBACK_WATCH);
        let verdict = match self.deploy_and_watch(cx, duration).await {
            Attempt::Fails(verdict) => verdict,
            other => return other,
        };
        let is_on_another = |container: &Container, wanted: &str| container.image_id != wanted;
        match self.before.service_where(cx, is_on_another).await {
            Ok(None) => Attempt::Fails(verdict),
            Ok(Some(service)) => Attempt::NotDeployed(Error::new(
                Fault::Failed,
                format!("The deploy did not put {service} back on its old image."),
            )),
            Err(error) => Attempt::Unseen(error),
        }
    }

    async fn restore_tags(&self, cx: &Writer) -> Result<()> {
        let tags = Tags::read(cx).await?;
        for pinned in self.before.moved(&tags).collect::<Vec<_>>() {
            self.before
                .retag(&pinned.reference, &pinned.image_id)
                .run(cx)
                .await?;
        }
        Ok(())
    }

    async fn deploy_and_watch(&self, cx: &Writer, duration: Duration) -> Attempt {
        let Before {
            project_id,
            failing,
            running,
            ..
        } = &self.before;
        let look = Watch {
            ignored: failing,
            must_run: running,
            ..Watch::of(project_id)
        };
        let refusal = match cx.write(&self.deploy).await {
            Ok(_) => None,
            Err(error) if error.fault() == Fault::OutcomeUnknown => return Attempt::Unseen(error),
            Err(error) if error.fault() != Fault::Failed => return Attempt::NotDeployed(error),
            // Arcane may have given up over a container that was failing before, which the watch will tell.
            Err(error) if !failing.is_empty() => Some(error),
            Err(error) => {
                return match look.run(cx).await {
                    Ok(verdict) if !verdict.failures.is_empty() => Attempt::Fails(verdict),
                    _ => Attempt::NotDeployed(error),
                };
            }
        };
        let seen = match (Watch {
            duration,
            health_patience: HEALTH_PATIENCE,
            ..look
        })
        .run(cx)
        .await
        {
            Ok(verdict) if verdict.failures.is_empty() => verdict.seen,
            Ok(verdict) => return Attempt::Fails(verdict),
            Err(error) => return Attempt::Unseen(error),
        };
        match self.before.service_on_wrong_image(cx).await {
            Ok(None) => Attempt::Works(seen),
            Ok(Some(service)) => Attempt::NotDeployed(refusal.unwrap_or_else(|| {
                Error::new(
                    Fault::Failed,
                    format!("The deploy did not start {service} on its image."),
                )
            })),
            Err(error) => Attempt::Unseen(error),
        }
    }
}

impl Before {
    async fn read(cx: &Reader, project_id: String, services: &[String]) -> Result<Self> {
        let project = Runtime::get(cx, &project_id).await?;
        let chosen = project.chosen(services)?;
        let services: Vec<&Service> = project.deployed().collect();
        let containers = containers_of(cx, &services).await?;
        if !containers.iter().any(|container| container.state.running) {
            return Err(Error::refused(
                "Nothing of this project runs, so there is no version to go back to.",
            )
            .hint("Use `project.redeploy {projectId}`, which pulls and starts it."));
        }
        if containers.iter().any(Container::is_arcane) {
            return Err(Error::refused(
                "This project holds Arcane itself, which could not roll itself back.",
            )
            .hint("Use `server.upgrade`."));
        }
        let images = pin_images(cx, &chosen, &services, &containers).await?;
        let failing = containers
            .iter()
            .filter(|container| Trouble::of(container, container.state.started_at).is_some());
        let running = containers
            .iter()
            .filter(|container| container.state.status == Status::Running);
        Ok(Self {
            project_id,
            folder: project.path.clone(),
            images,
            failing: failing.map(|container| container.id.clone()).collect(),
            running: running
                .map(|container| container.labels.service.clone())
                .collect(),
        })
    }

    fn chosen(&self) -> impl Iterator<Item = &Pinned> {
        self.images.iter().filter(|pinned| pinned.is_chosen)
    }

    /// The references whose tag no longer points at the image that ran.
    fn moved<'s>(&'s self, tags: &Tags) -> impl Iterator<Item = &'s Pinned> {
        self.images
            .iter()
            .filter(|pinned| tags.image_of(&pinned.reference) != Some(&pinned.image_id))
    }

    fn retag<'r>(&'r self, reference: &'r str, image_id: &'r str) -> Retag<'r> {
        Retag {
            reference,
            image_id,
            folder: &self.folder,
        }
    }

    fn digests(&self) -> IndexMap<String, String> {
        self.chosen()
            .map(|pinned| {
                (
                    pinned.services.join(","),
                    pinned.digest.as_ref().unwrap_or(&pinned.image_id).clone(),
                )
            })
            .collect()
    }

    /// A deploy that stopped half-way leaves containers that run well, but not on the image of their tag.
    async fn service_on_wrong_image(&self, cx: &Reader) -> Result<Option<String>> {
        self.service_where(cx, |container, wanted| {
            container.image_id != wanted || container.state.status == Status::Created
        })
        .await
    }

    /// The first service whose container passes the test, which is also given the image of its tag.
    async fn service_where(
        &self,
        cx: &Reader,
        test: fn(&Container, &str) -> bool,
    ) -> Result<Option<String>> {
        let (project, tags) = tokio::try_join!(Runtime::get(cx, &self.project_id), Tags::read(cx))?;
        let services: Vec<&Service> = project.deployed().collect();
        let containers = containers_of(cx, &services).await?;
        let is_wrong = |(service, container): &(&&Service, &Container)| {
            let pinned = self
                .images
                .iter()
                .find(|pinned| pinned.services.contains(&service.name));
            let wanted = pinned.and_then(|pinned| tags.image_of(&pinned.reference));
            wanted.is_some_and(|wanted| test(container, wanted))
        };
        Ok(services
            .iter()
            .zip(&containers)
            .find(is_wrong)
            .map(|(service, _)| service.name.clone()))
    }
}

async fn containers_of(cx: &Reader, services: &[&Service]) -> Result<Vec<Container>> {
    try_join_all(
        services
            .iter()
            .map(|service| Container::get(cx, &service.container_id)),
    )
    .await
}
