//! What becomes of a new version once its deploy has ended.

use arcane_common::{Error, Fault, Result};
use serde_json::json;

use super::{Backing, Deployed, Outcome, Rollout};
use crate::deploy::{Ending, Seen};
use crate::model::ContainerRow;
use crate::vault::format::Rejected;

impl Rollout<'_> {
    /// Keeps the new version, takes it back, or says that neither could be done.
    pub(super) async fn conclude(mut self, ending: Ending) -> Result<Deployed> {
        let (failure, is_the_images_fault) = match ending {
            Ending::Works(seen) => match self.service_on_another_image().await {
                Ok(None) => return self.keep(seen.unwrap_or_default()).await,
                Ok(Some(service)) => (
                    Error::new(
                        Fault::Failed,
                        format!("The deploy did not start {service} on its new image."),
                    ),
                    false,
                ),
                Err(error) => return Err(self.leave_unproven(error).await),
            },
            Ending::Fails(failures) => (
                Error::new(Fault::Failed, "The new version failed.")
                    .details(json!({"failed": failures})),
                true,
            ),
            Ending::NotDeployed(error) | Ending::Unanswered(error) => {
                let has_culprit = error
                    .clone()
                    .take_details()
                    .get("failed")
                    .is_some_and(|failed| *failed != json!([]));
                (
                    error.context("The new version could not be deployed."),
                    has_culprit,
                )
            }
            Ending::Unseen(error) if error.fault() == Fault::Cancelled => (error, false),
            Ending::Unseen(error) => return Err(self.leave_unproven(error).await),
        };
        if !is_the_images_fault {
            self.state.candidates.clear();
        }
        Err(self.roll_back(failure).await)
    }

    pub(super) async fn keep(mut self, seen: Seen) -> Result<Deployed> {
        let (cx, candidates) = (
            &self.cx.to_the_end(),
            std::mem::take(&mut self.state.candidates),
        );
        self.give_back().await?;
        if let Backing::Turn(turn, _) = &mut self.backing {
            // If this is not noted, the next call looks at the services once more.
            let _ = async {
                turn.renew(cx).await?;
                let is_proven = |rejected: &Rejected| {
                    candidates
                        .iter()
                        .any(|new| new.image_id == rejected.image_id)
                };
                turn.lock
                    .conclude_with(cx, |index| {
                        index.rejected.retain(|rejected| !is_proven(rejected))
                    })
                    .await
            }
            .await;
            self.report.checkpoint = self
                .state
                .checkpoint
                .map(|number| turn.lock.vault.id(number));
        }
        if !seen.starting.is_empty() {
            return Err(Error::new(Fault::OutcomeUnknown, format!("The new version runs, but is not proven ({}).", seen.sentence()))
                .details(json!({"outcome": Outcome::Unproven, "changes": self.report.changes, "checkpointId": self.report.checkpoint}))
                .hint("It was not rolled back, because a migration may be going on. See `project.diagnose {projectId}`."));
        }
        Ok(Deployed {
            outcome: Some(Outcome::Upgraded),
            ..self.report.verified_by(seen)
        })
    }

    /// Without sight of the host, a rollback could as well undo an upgrade that works.
    pub(super) async fn leave_unproven(mut self, error: Error) -> Error {
        let _ = self.give_back().await;
        // Otherwise every later call would fail in the same way.
        if let (Backing::Turn(turn, _), true) = (&mut self.backing, error.is_unavailable()) {
            let _ = turn.lock.conclude(self.cx).await;
        }
        error
            .context("The new version is deployed, but was neither verified nor rolled back.")
            .details(json!({"outcome": Outcome::Unproven, "deployed": true, "changes": self.report.changes}))
    }

    /// A deploy that stopped half-way leaves containers that run well, but not on their new image.
    pub(super) async fn service_on_another_image(&self) -> Result<Option<String>> {
        let rows = match ContainerRow::all(self.cx).await {
            Err(_) => ContainerRow::all(self.cx).await?,
            Ok(rows) => rows,
        };
        let is_behind = |row: &ContainerRow| {
            self.before.owns(row)
                && self
                    .state
                    .new_images
                    .get(&row.labels.service)
                    .is_some_and(|new| *new != row.image_id)
        };
        Ok(rows
            .into_iter()
            .find(is_behind)
            .map(|row| row.labels.service))
    }
}
