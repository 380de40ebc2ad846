//! All that a call would do. It is the preview, the question, safe mode's answer and the limit of `apply`.

use std::collections::BTreeSet;

use arcane_catalog::Effect;
use arcane_common::Object;
use serde_json::Value;

use super::request::Request;

#[derive(Clone)]
pub(crate) struct Plan {
    pub effect: Effect,
    /// Its result shows secrets.
    pub reveals: bool,
    /// It hands over a host or a credential, or deletes data that no checkpoint holds.
    pub is_irreversible: bool,
    pub steps: Vec<Step>,
    /// The writes that only clean up after a failed step.
    pub reserve: Vec<Request>,
    /// What it would take, in sentences that have still to pass the gate.
    pub impact: Vec<Value>,
    /// The names of all that would go. A yes holds only while they stay the same.
    pub subjects: Vec<String>,
    /// What else safe mode shows.
    pub details: Object,
    pub locks: BTreeSet<String>,
}

#[derive(Clone)]
pub(crate) enum Step {
    Request(Request),
    /// Something that is no single request, in a sentence that has still to pass the gate.
    Note(Value),
}

impl Plan {
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            reveals: false,
            is_irreversible: false,
            steps: Vec::new(),
            reserve: Vec::new(),
            impact: Vec::new(),
            subjects: Vec::new(),
            details: Object::new(),
            locks: BTreeSet::new(),
        }
    }

    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.steps.iter().filter_map(|step| match step {
            Step::Request(request) => Some(request),
            Step::Note(_) => None,
        })
    }

    pub fn lists(&self, request: &Request) -> bool {
        self.requests()
            .chain(&self.reserve)
            .any(|listed| listed.covers(request))
    }

    /// Whether the consent to this plan holds for a newer one of the same call.
    pub fn covers(&self, newer: &Self) -> bool {
        let mut destructive = newer
            .requests()
            .filter(|request| request.effect() == Effect::Destructive);
        // In a plan that needs no yes, such requests have been added as harmless.
        let needs_yes = newer.effect == Effect::Destructive;
        newer.effect <= self.effect
            && (self.is_irreversible || !newer.is_irreversible)
            && (!needs_yes || destructive.all(|request| self.lists(request)))
    }
}
