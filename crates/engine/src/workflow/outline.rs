//! What a yes to a plan holds for. An answer that comes back later, perhaps to another replica, counts only if
//! the call's new plan has the same outline.

use arcane_catalog::Effect;
use arcane_common::lock;
use serde_json::{Value, json};

use super::plan::{Plan, Step};
use super::planner::Planner;

impl Plan {
    /// Its destructive requests, its notes, its subjects and what the user was told. A line with a figure in it
    /// is left out, since an age or a size moves while the user thinks.
    pub fn outline(&self) -> Value {
        let steps = self.steps.iter().filter_map(|step| match step {
            Step::Request(request) => (request.effect() == Effect::Destructive)
                .then(|| json!([request.action.id(), request.host, request.identifiers()])),
            Step::Note(note) => Some(note.clone()),
        });
        let has_figure = |line: &Value| match line {
            Value::String(text) => text.contains(|c: char| c.is_ascii_digit()),
            _ => true,
        };
        let told = self.impact.iter().filter(|line| !has_figure(line));
        json!([
            Value::from_iter(steps),
            self.subjects,
            Vec::from_iter(told),
            self.is_irreversible
        ])
    }
}

impl Planner {
    /// Ties a yes to one object, so that it does not hold for a newer one of the same name. `identity` is an
    /// ID, a time of creation or a hash of its content, and is not shown.
    pub fn holds_only_for(&self, identity: impl ToString) {
        lock(&self.plan).subjects.push(identity.to_string());
    }
}
