//! A call as one part of a composite call, such as a batch: planned, shown and agreed to with the others.

use std::sync::Arc;

use arcane_catalog::Effect;
use arcane_common::{Error, Fault, Object, Result, lock};
use serde_json::json;

use super::planned::PlannedCall;
use super::terms::{Call, CallOptions};
use super::{consent, present};
use crate::access::Origin;
use crate::gate::Cleared;
use crate::workflow::{Planner, Scope, Step, Writer};

impl PlannedCall {
    /// Plans a call as a part of the one that `outer` plans. `share` is the part of the result's room that it gets.
    ///
    /// It meets every check that a call of its own would meet.
    pub async fn within(
        outer: &Planner,
        action: &str,
        mut params: Object,
        share: usize,
    ) -> Result<Self> {
        let (context, terms) = (outer.context(), outer.terms());
        let origin = Origin {
            message: "batch call",
            ..lock(&outer.scope.record).origin()
        };
        let scope = Scope::new(context, context.access.record(&origin, action));
        // A yes is to the whole, so no part can give one.
        params.shift_remove("confirm");
        if lock(&outer.plan).reveals {
            params.insert("reveal".to_owned(), true.into());
        }
        let options = CallOptions {
            max_chars: terms.max_chars.map(|room| room / share.max(1)),
            only_reads: terms.only_reads,
            has_user: terms.defers_to_user,
            ..CallOptions::unhurried(outer.config())
        };
        let call = Call {
            action: action.to_owned(),
            params,
            confirm: terms.is_confirmed,
            origin,
            options,
        };
        let is_nested = async || {
            outer
                .action(action)
                .await
                .is_ok_and(|action| action.entry().composite)
        };
        let planned = match is_nested().await {
            true => Err(Error::bad_call(format!(
                "`{action}` cannot be a part of another call."
            ))),
            false => Box::pin(Self::plan(&scope, call, outer.host())).await,
        };
        planned.map_err(|error| {
            // Only its own gate knows the secrets that its error can quote.
            let failure = scope.gate.failure(error, options.max_chars);
            let mut details = failure.facts().clone();
            details.retain(|name, _| name != "error" && name != "hint");
            Error::new(failure.fault(), failure.cause())
                .details(details)
                .hint(failure.next_step())
        })
    }

    /// Adds its steps and its effect to the plan of the call that it is a part of.
    pub fn join(&self, outer: &Planner) {
        let (own, gate) = (self.snapshot(), &self.planner.scope.gate);
        let steps = own.steps.into_iter().map(|step| match step {
            Step::Note(note) => Step::Note(gate.own(note)),
            request => request,
        });
        let mut plan = lock(&outer.plan);
        plan.steps.extend(steps);
        plan.effect = plan.effect.max(own.effect);
        plan.reveals |= own.reveals;
        plan.is_irreversible |= own.is_irreversible;
        plan.subjects
            .push(json!([self.action(), self.planner.own.args]).to_string());
    }

    /// Adds the call, and what it would take, to the preview of the call that it is a part of.
    pub async fn describe(&self, outer: &Planner, label: &str) -> Result<()> {
        let reveal = if self.reveals {
            ", with its secrets revealed"
        } else {
            ""
        };
        outer.say(format!("{label} {}{reveal}", consent::in_a_line(self)));
        if self.effect() == Effect::Destructive {
            self.impact()
                .await?
                .into_iter()
                .for_each(|line| outer.say(line));
            let subjects = self.snapshot().subjects;
            lock(&outer.plan).subjects.extend(subjects);
        }
        Ok(())
    }

    /// Runs a part, with an audit record of its own. The writer is the proof that the whole has its consent.
    pub async fn run(self, _: &Writer) -> Result<Cleared, (Fault, Cleared)> {
        let (scope, options) = (Arc::clone(&self.planner.scope), self.options);
        let was_asked =
            !self.planner.terms().settle(&self.snapshot()) && self.effect() == Effect::Destructive;
        match present::conclude(
            &scope,
            Box::pin(self.apply(was_asked)).await,
            options,
            false,
        ) {
            Err(failure) => Err((failure.fault(), Err(failure).into())),
            done => Ok(done.into()),
        }
    }
}
