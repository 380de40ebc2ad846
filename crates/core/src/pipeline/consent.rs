//! The yes that a destructive action or a reveal needs.

use serde_json::{Value, json};

use super::{Answer, Question, Step};
use crate::json::{Json, Object, object};
use crate::output::shorten;
use crate::procedures::impact;
use crate::{Confirm, Error, Fault, Result};

const MAX_ARGUMENTS_CHARS: usize = 600;

impl Step {
    /// Returns once the call may go ahead. `given` holds the arguments with the names that the caller used.
    pub(super) async fn obtain_consent(
        &self,
        given: &Object,
        confirmed: bool,
        reveal: bool,
    ) -> Result<()> {
        let is_destructive = self.action.is_destructive_with(&self.args) && !self.is_rehearsal();
        let mode = self.job.session.policy.confirm;
        if !(is_destructive || reveal) || (confirmed && mode == Confirm::Any) {
            return Ok(());
        }

        let mut impact = if is_destructive {
            impact::of(self).await?
        } else {
            impact::Preview::default()
        };
        if reveal {
            impact.lines.push(
                "Secrets would be shown in clear to the assistant and its provider.".to_owned(),
            );
        }
        let what = format!("`{}` {}", self.action.id(), self.shown(given));
        let question = Question {
            text: crate::output::without_escapes(&format!(
                "{}: {what}\n{}",
                self.action.entry().summary,
                impact.lines.join("\n")
            ))
            .trim_end()
            .to_owned(),
            scope: json!([self.action.id(), self.args, reveal, impact.subjects]).to_string(),
        };
        let kind = if is_destructive {
            "is destructive"
        } else {
            "reveals secrets"
        };
        let unconfirmed = Error::new(
            Fault::Unconfirmed,
            format!("Nothing was done: {what} {kind} and needs confirmation."),
        )
        .details(json!({"impact": impact.lines}));
        match (self.job.ask(question).await, mode) {
            (Answer::Yes, _) => Ok(()),
            (Answer::Deferred, _) => Err(Error::new(Fault::Deferred, "The user is being asked.")),
            (Answer::No, _) => Err(Error::new(Fault::Declined, format!("Nothing was done: the user declined {what}."))
                .hint("Do not retry or look for another way. If no question was shown, the operator can change ARCANE_MCP_ELICITATION.")),
            (Answer::CannotAsk, Confirm::Any) => {
                Err(unconfirmed.hint("Tell the user what it would affect. If they agree, repeat the call with confirm: true."))
            }
            (Answer::CannotAsk, Confirm::Human) => Err(unconfirmed
                .hint("With ARCANE_MCP_CONFIRM=human only the user's own yes counts, and this client cannot ask for it.")),
        }
    }

    /// The arguments on one line, identifiers as they are and the rest masked.
    fn shown(&self, given: &Object) -> String {
        let mut identifiers = self.identifiers();
        let mut rest = given.clone();
        for (name, value) in &mut identifiers {
            *value = self
                .scrub(rest.shift_remove(name).as_ref().unwrap_or(value).text(""))
                .into();
        }
        let mut rest = Value::Object(rest);
        self.with_known(|known| arcane_secrets::mask_request(&mut rest, known));
        let mut shown: Value = identifiers.into_iter().chain(object(rest)).collect();
        // Nobody can agree to a command without reading it.
        if self.action.entry().procedure == Some(crate::catalog::Procedure::Exec) {
            shown["command"] = arcane_secrets::Known::default()
                .scrubber()
                .text(given.text("command"))
                .into();
            return shown.to_string();
        }
        shorten(&shown.to_string(), MAX_ARGUMENTS_CHARS)
    }
}
