//! Keeps secrets out of a step's results, and out of the free text around them.

use std::borrow::Cow;

use arcane_secrets::{Known, Scrubber};
use serde_json::{Value, json};

use super::step::View;
use super::{Purpose, Step, lock};
use crate::{Error, Fault, Result};

/// For each kind of object, the read that shows its secrets.
const SECRET_BEARERS: [(&str, &str); 4] = [
    ("containerId", "container.get"),
    ("projectId", "project.compose"),
    ("serviceId", "swarm_service.get"),
    ("provider", "notification.get"),
];

impl Step {
    pub fn shows_secrets(&self) -> bool {
        self.view != View::Masked
    }

    /// What removes secrets from free text, unless the caller may see them.
    pub fn scrubber(&self) -> Option<Scrubber> {
        (!self.shows_secrets()).then(|| lock(&self.job.known).scrubber())
    }

    /// Free text without terminal escapes, and without secrets unless the caller may see them.
    pub fn scrub(&self, text: &str) -> String {
        let text = crate::output::without_escapes(text);
        self.scrubber()
            .map_or(Cow::Borrowed(&*text), |scrubber| scrubber.text(&text))
            .into_owned()
    }

    pub fn with_known<T>(&self, work: impl FnOnce(&mut Known) -> T) -> T {
        work(&mut lock(&self.job.known))
    }

    /// Reads the step's object for its secrets, so that free text about it can be rid of them.
    pub async fn learn_subject(&self) -> Result<()> {
        let bears =
            |(name, id): &(&str, &str)| self.args.contains_key(*name) && *id != self.action.id();
        match SECRET_BEARERS.into_iter().find(bears) {
            Some((name, id)) => self.learn_from(id, json!({name: self.args[name]})).await,
            None => Ok(()),
        }
    }

    /// Runs a read only for the secrets in its result.
    pub async fn learn_from(&self, id: &str, args: Value) -> Result<()> {
        Self {
            view: View::Masked,
            ..self.without_args()
        }
        .call(id, args)
        .await
        .map(drop)
    }

    /// `learn_subject` once for the job, and only if it can be done.
    pub async fn try_learn_subject(&self) {
        self.job
            .subject_learned
            .get_or_init(async || drop(self.learn_subject().await))
            .await;
    }

    /// Prepares a failure for the caller.
    pub(super) async fn explain(&self, error: Error, purpose: Purpose) -> Error {
        match error.fault() {
            // Arcane's message can quote the project's files.
            Fault::Failed => self.try_learn_subject().await,
            Fault::NotFound if purpose != Purpose::Completion => {
                return self.with_candidates(error).await;
            }
            _ => {}
        }
        error
    }

    /// A reply of the step's own operation, as the caller may see it.
    pub fn masked(&self, mut value: Value) -> Value {
        if self.view == View::Masked {
            // An escape in the middle of a secret would hide it from the masks, and be stripped later.
            value
                .as_object_mut()
                .into_iter()
                .for_each(crate::output::strip_escapes);
            let pointers = self
                .action
                .entry()
                .creates
                .iter()
                .map(|path| format!("/{}", path.replace('.', "/")));
            let created: Vec<_> = pointers
                .filter_map(|pointer| Some((value.pointer(&pointer)?.clone(), pointer)))
                .collect();
            self.with_known(|known| {
                arcane_secrets::mask_reply(self.action.operation_id(), &mut value, known)
            });
            for (secret, pointer) in created {
                value
                    .pointer_mut(&pointer)
                    .into_iter()
                    .for_each(|place| *place = secret.clone());
            }
        }
        value
    }
}
