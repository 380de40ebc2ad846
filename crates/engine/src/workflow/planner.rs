//! The handle that plans. It reads, and notes what the call would write; it has no way to write.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use arcane_catalog::Effect;
use arcane_common::json::to_object;
use arcane_common::text::listed;
use arcane_common::{Result, lock};
use serde::Serialize;
use serde_json::json;

use super::plan::{Plan, Step};
use super::reader::Reader;
use super::request::Request;

/// How many names a line of a preview shows.
const MAX_NAMES: usize = 25;

#[derive(Clone)]
pub struct Planner {
    reader: Reader,
    pub(crate) plan: Arc<Mutex<Plan>>,
    terms: Terms,
    is_step: bool,
}

/// The caller's terms, as far as they bear on a plan and on any calls that are parts of it.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Terms {
    /// The caller has given a `confirm: true` that counts.
    pub is_confirmed: bool,
    /// It does not count for what cannot be taken back, which is put to the user.
    pub defers_to_user: bool,
    pub only_reads: Option<&'static str>,
    pub max_chars: Option<usize>,
}

impl Terms {
    /// Whether the caller's own yes is enough, so that nobody will see this plan.
    pub fn settle(self, plan: &Plan) -> bool {
        self.is_confirmed && !(self.defers_to_user && (plan.is_irreversible || plan.reveals))
    }
}

impl Planner {
    pub(crate) fn new(reader: &Reader, terms: Terms) -> Self {
        let mut plan = Plan::new(reader.own.effect());
        plan.is_irreversible = reader.own.irreversible().is_some();
        Self {
            plan: Arc::new(Mutex::new(plan)),
            reader: Reader {
                shares_replies: true,
                ..reader.clone()
            },
            terms,
            is_step: false,
        }
    }

    /// The same planner for the host with this ID.
    pub fn on(&self, host: &str) -> Self {
        Self {
            reader: self.reader.on(host),
            ..self.clone()
        }
    }

    /// Lists a write, once its guards have passed. If it is destructive, so is the call.
    pub async fn add(&self, request: Request) -> Result<Request> {
        self.raise_to(request.effect());
        self.add_harmless(request).await
    }

    /// The same for a write that the workflow knows to lose nothing, however its action is classed.
    pub async fn add_harmless(&self, request: Request) -> Result<Request> {
        self.raise_to(Effect::Write);
        // The guards of the call's own request have run before its workflow, but only for its own object.
        if request.action.id() != self.own.action.id()
            || request.identifiers() != self.own.identifiers()
        {
            self.check_step(&request).await?;
        }
        lock(&self.plan).steps.push(Step::Request(request.clone()));
        Ok(request)
    }

    /// Lists a write that only removes what a failed step has left. It is not shown, and raises no effect.
    pub fn reserve(&self, request: Request) -> Request {
        lock(&self.plan).reserve.push(request.clone());
        request
    }

    /// Lists something that is no single request. `what` is a sentence, or untrusted text.
    pub fn add_note(&self, what: impl Serialize) {
        lock(&self.plan).steps.push(Step::Note(json!(what)));
    }

    pub fn raise_to(&self, effect: Effect) {
        let mut plan = lock(&self.plan);
        plan.effect = plan.effect.max(effect);
    }

    /// Makes the call destructive, and one that by default only the user can agree to.
    pub fn cannot_be_undone(&self) {
        self.raise_to(Effect::Destructive);
        lock(&self.plan).is_irreversible = true;
    }

    /// Whether the call's result will show secrets.
    pub fn reveals(&self) -> bool {
        lock(&self.plan).reveals || self.screen().shows_secrets()
    }

    /// In a guard: whether a workflow has made the request, and not the caller.
    pub fn is_step(&self) -> bool {
        self.is_step
    }

    /// Has the call wait for its turn at this object of the host. If it had to wait, it is planned again.
    pub fn take_turns_at(&self, object: &str) {
        lock(&self.plan)
            .locks
            .insert(format!("{}/{object}", self.host()));
    }

    /// Adds a line to the preview. `line` is a sentence, or untrusted text.
    pub fn say(&self, line: impl Serialize) {
        lock(&self.plan).impact.push(json!(line));
    }

    /// Adds a line to the preview, unless it is there. A yes holds only while no other such line comes to be.
    pub fn say_once(&self, line: impl Serialize) {
        let (line, mut plan) = (json!(line), lock(&self.plan));
        if !plan.impact.contains(&line) {
            plan.subjects.push(line.to_string());
            plan.impact.push(line);
        }
    }

    /// Adds `what: a, b, c` to the preview, unless there are none. A yes holds for these names only.
    pub fn say_names(&self, what: &str, names: &[impl AsRef<str>]) {
        if !names.is_empty() {
            let shown: Vec<_> = names
                .iter()
                .map(|name| unmistakable(name.as_ref()))
                .collect();
            self.say(format!("{what}: {}", listed(&shown, MAX_NAMES)));
            lock(&self.plan)
                .subjects
                .extend(names.iter().map(|name| name.as_ref().to_owned()));
        }
    }

    /// Adds members to safe mode's answer.
    pub fn show(&self, details: impl Serialize) {
        lock(&self.plan).details.extend(to_object(details));
    }

    /// Those of `names` that have been agreed to, if a list on this topic has been shown before: in this
    /// call's own question or, for `confirm: true`, in the last preview.
    pub fn within_agreed(&self, topic: &str, mut names: Vec<String>) -> Vec<String> {
        let (context, topic) = (self.context(), format!("{}/{topic}", self.host()));
        let mut listed = lock(&context.listed);
        let previewed = || {
            context
                .access
                .account
                .shown
                .get(&topic)
                .filter(|_| self.terms.is_confirmed)
        };
        if let Some(agreed) = listed.remove(&topic).or_else(previewed) {
            names.retain(|name| agreed.contains(name));
        }
        listed.insert(topic, names.clone());
        names
    }

    pub(crate) fn terms(&self) -> Terms {
        self.terms
    }

    /// Runs the guards of a request that a workflow has made.
    pub(crate) async fn check_step(&self, request: &Request) -> Result<()> {
        let step = Self {
            is_step: true,
            ..self.clone()
        };
        step.check(request).await
    }

    /// Runs the guards of a request.
    pub(crate) async fn check(&self, request: &Request) -> Result<()> {
        for guard in self.context().registry.guards_of(request.action.id()) {
            guard(Self {
                reader: self.reader.about(request.clone()),
                ..self.clone()
            })
            .await?;
        }
        Ok(())
    }
}

/// A name that could pass for several, or for a sentence of ours, goes in quotes.
fn unmistakable(name: &str) -> String {
    match name.contains(['\n', '\r', ',', '"']) || name.contains(". ") || name.contains(": ") {
        true => json!(name).to_string(),
        false => name.to_owned(),
    }
}

impl Deref for Planner {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}
