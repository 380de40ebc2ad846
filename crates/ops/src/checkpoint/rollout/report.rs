//! What a rollout answers.

use arcane_common::{Error, Fault, Result, Untrusted};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::deploy::{Change, Ending, Launch, Seen};
use crate::vault::format::CheckpointId;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Upgraded,
    UpToDate,
    RolledBack,
    /// The new images may be running, and nothing shows that they work.
    Unproven,
    /// The new version failed, and the old one does not run again.
    Stuck,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployed {
    /// Only where another image was to run with a way back.
    pub outcome: Option<Outcome>,
    pub changes: Vec<Change>,
    /// Each action has its own name for this.
    #[serde(skip)]
    pub verified: Option<Verified>,
    #[serde(flatten)]
    pub seen: Option<Seen>,
    /// By service, why it stays on its image.
    pub not_upgraded: IndexMap<String, String>,
    pub not_pulled: IndexMap<String, Untrusted>,
    pub not_saved: Vec<String>,
    pub still_stopped: Vec<String>,
    /// Containers of other projects that used the network of one which was replaced, and must be recreated.
    pub lost_their_network: Vec<String>,
    pub activity_id: Option<String>,
    /// The checkpoint that takes it back, if the rollout has made one.
    #[serde(skip)]
    pub checkpoint: Option<CheckpointId>,
}

/// In words, what the watch saw or why there was none.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Verified {
    Said(String),
    Prevented(Untrusted),
}

impl Outcome {
    /// The one that a failed rollout has in its details.
    pub fn of(failure: &Error) -> Option<Self> {
        serde_json::from_value(failure.clone().take_details().remove("outcome")?).ok()
    }
}

impl Deployed {
    pub(super) fn not_at_all(why: &str) -> Self {
        Self {
            verified: Some(Verified::Said(why.to_owned())),
            ..Self::default()
        }
    }

    pub(super) fn verified_by(self, seen: Seen) -> Self {
        Self {
            verified: Some(Verified::Said(seen.sentence())),
            seen: Some(seen),
            activity_id: None,
            ..self
        }
    }

    pub(super) fn add(&mut self, launch: &Launch) {
        let (before, rows) = (launch.watch.before, &launch.watch.rows);
        let riders = before
            .riders_elsewhere(|old| !rows.is_empty() && rows.iter().all(|row| row.id != old.id));
        self.lost_their_network = riders.into_iter().map(str::to_owned).collect();
        self.still_stopped = launch.still_stopped().to_vec();
        self.activity_id.clone_from(&launch.activity_id);
    }

    /// The answer of a deploy that is not rolled back.
    pub(super) fn plainly(self, ending: Ending) -> Result<Self> {
        match ending {
            Ending::Works(Some(seen)) => Ok(self.verified_by(seen)),
            Ending::Works(None) => Ok(Self {
                verified: Some(Verified::Said("no".to_owned())),
                ..self
            }),
            Ending::Fails(failures) => Err(Error::new(
                Fault::Failed,
                "The project was deployed, but a service does not work.",
            )
            .details(json!({"deployed": true, "failed": failures}))
            .hint(
                "Mend it with `project.edit` or `project.set_env`. `project.diagnose` tells more.",
            )),
            Ending::NotDeployed(error) | Ending::Unanswered(error) => Err(error),
            Ending::Unseen(error) if error.is_unavailable() => {
                let verified = Some(Verified::Prevented(
                    error.cause().after("deployed, but not verified: "),
                ));
                Ok(Self { verified, ..self })
            }
            Ending::Unseen(error) => Err(error
                .context("The deploy went through, but the services could not be watched.")
                .details(json!({"deployed": true}))),
        }
    }
}
