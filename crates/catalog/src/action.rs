//! An entry bound to an operation of one Arcane.

use std::sync::{Arc, OnceLock};

use serde_json::json;

use crate::document::{Components, Operation};
use crate::entry::{Condition, Effect, Entry};
use crate::signature::{DROP_ANONYMOUS, Signature};
use arcane_common::json::{Object, object};

/// The actions of one catalog, by ID.
pub(crate) type Actions = indexmap::IndexMap<String, Arc<Action>>;

#[derive(Debug)]
pub struct Action {
    pub(crate) id: String,
    pub(crate) entry: Arc<Entry>,
    /// A workflow has none.
    pub(crate) operation: Option<Arc<Operation>>,
    pub(crate) verb: Option<String>,
    pub(crate) unbound: Option<String>,
    pub(crate) components: Arc<Components>,
    pub(crate) signature: OnceLock<Signature>,
}

/// Where an action's request goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Route<'a> {
    pub method: &'a str,
    /// The path under `/api`, with its placeholders.
    pub path: &'a str,
    /// The value of `?action=`.
    pub verb: Option<&'a str>,
}

impl Action {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn domain(&self) -> &str {
        self.id
            .split_once('.')
            .map_or(&self.id, |(domain, _)| domain)
    }

    /// The part of the ID after the domain.
    pub fn verb(&self) -> &str {
        self.id.split_once('.').map_or("", |(_, verb)| verb)
    }

    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// The effect when no argument raises it.
    pub fn effect(&self) -> Effect {
        self.entry.effect
    }

    /// The worst effect that any arguments can give it.
    pub fn worst_effect(&self) -> Effect {
        if self.destructive_if().next().is_none()
            && !self.entry.may_replace
            && !self.entry.may_hand_over
        {
            self.effect()
        } else {
            Effect::Destructive
        }
    }

    /// The arguments that make it destructive, unless it is so anyway.
    pub fn destructive_if(&self) -> impl Iterator<Item = Condition> {
        self.conditions()
            .filter(|_| self.effect() != Effect::Destructive)
    }

    /// The arguments that make it take more than it otherwise would.
    pub fn conditions(&self) -> impl Iterator<Item = Condition> {
        let implied = [
            (self.entry.download, "overwrite"),
            (self.entry.recreates, DROP_ANONYMOUS),
        ];
        let implied = implied
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, name)| name.to_owned().into());
        let listed = &self.entry.destructive_if;
        let others = self.entry.irreversible_if.iter();
        let others = others.filter(move |condition| !listed.contains(condition));
        listed.iter().chain(others).cloned().chain(implied)
    }

    /// What a call with these arguments does that nothing can take back, as the end of "It …".
    pub fn irreversible_with(&self, arguments: &Object) -> Option<&str> {
        let conditions = &self.entry.irreversible_if;
        let holds = |condition: &Condition| condition.holds(arguments);
        let drops_data = self.entry.recreates && holds(&DROP_ANONYMOUS.to_owned().into());
        let listed = self.entry.irreversible.as_deref();
        listed
            .filter(|_| conditions.is_empty() || conditions.iter().any(holds))
            .or(drops_data.then_some("drops the data of anonymous volumes"))
            .filter(|_| !self.is_harmless_with(arguments))
    }

    /// An argument that this version does not take would be ignored, so it makes nothing harmless.
    fn is_harmless_with(&self, arguments: &Object) -> bool {
        self.entry.harmless_if.iter().any(|condition| {
            condition.holds(arguments) && self.signature().get(condition.param()).is_some()
        })
    }

    /// The effect of a call with these arguments. That of a composite action comes from its calls.
    pub fn effect_with(&self, arguments: &Object) -> Effect {
        if self.runs_any_call() {
            Effect::Read
        } else if self.is_harmless_with(arguments) {
            Effect::Write
        } else if self
            .destructive_if()
            .any(|condition| condition.holds(arguments))
        {
            Effect::Destructive
        } else {
            self.effect()
        }
    }

    /// Whether the caller chooses its parts, so that it has no effect of its own. Any other composite names them.
    fn runs_any_call(&self) -> bool {
        self.entry.composite && self.entry.needs.is_empty()
    }

    /// Whether a call can be a mere read.
    pub fn can_be_read(&self) -> bool {
        self.effect() == Effect::Read || self.runs_any_call()
    }

    /// Why this Arcane cannot serve the action.
    pub fn unbound(&self) -> Option<&str> {
        self.unbound.as_deref()
    }

    /// Arcane's ID for the operation; empty for a workflow or a WebSocket.
    pub fn operation_id(&self) -> &str {
        self.operation
            .as_ref()
            .map_or("", |operation| &operation.id)
    }

    pub fn route(&self) -> Option<Route<'_>> {
        let operation = self.operation.as_ref()?;
        Some(Route {
            method: &operation.method,
            path: &operation.path,
            verb: self.verb.as_deref(),
        })
    }

    pub fn signature(&self) -> &Signature {
        self.signature.get_or_init(|| {
            Signature::new(&self.entry, self.operation.as_deref(), &self.components)
        })
    }

    /// Everything that a caller can know about the action.
    pub fn describe(&self) -> Object {
        let mut description = object(json!({
            "id": self.id,
            "description": self.entry.summary,
            "notes": self.entry.notes,
            "effect": self.effect(),
            "destructiveIf": self.destructive_if().map(|condition| condition.to_string()).collect::<Vec<_>>(),
            "operationId": self.operation_id(),
            "route": self.route().map(|route| route.to_string()),
        }));
        arcane_common::json::drop_empty(&mut description);
        description.insert("required".to_owned(), self.signature().required().collect());
        description.insert("inputSchema".to_owned(), self.signature().portable());
        description
    }
}

impl std::fmt::Display for Route<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} /api{}", self.method, self.path)?;
        self.verb.map_or(Ok(()), |verb| write!(f, "?action={verb}"))
    }
}
