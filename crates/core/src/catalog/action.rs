//! An entry bound to an operation of one Arcane.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::document::{Components, Operation};
use super::entry::{Effect, Entry};
use super::signature::{DROP_ANONYMOUS, Signature};
use crate::json::{Json, Object, object, parse_boolean, plain};

#[derive(Debug)]
pub struct Action {
    pub(super) id: String,
    pub(super) entry: Arc<Entry>,
    /// A workflow has none.
    pub(super) operation: Option<Arc<Operation>>,
    pub(super) verb: Option<String>,
    pub(super) unbound: Option<String>,
    pub(super) components: Arc<Components>,
    pub(super) signature: OnceLock<Signature>,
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
        if self.destructive_if().next().is_none() {
            self.effect()
        } else {
            Effect::Destructive
        }
    }

    /// The arguments that make it destructive, each as `name` or `name=value`.
    pub fn destructive_if(&self) -> impl Iterator<Item = &str> {
        let implied = [
            (self.entry.download, "overwrite"),
            (self.entry.recreates, DROP_ANONYMOUS),
        ];
        let implied = implied
            .into_iter()
            .filter_map(|(applies, name)| applies.then_some(name));
        self.entry
            .destructive_if
            .iter()
            .map(String::as_str)
            .chain(implied)
            .filter(|_| self.effect() != Effect::Destructive)
    }

    /// Whether these arguments make the call destructive.
    pub(crate) fn is_destructive_with(&self, arguments: &Object) -> bool {
        let holds = |condition: &str| match condition.split_once('=') {
            Some((name, value)) => {
                // Arcane's settings are text, in which `0` and `false` mean the same.
                let given = plain(arguments.at(name));
                given.eq_ignore_ascii_case(value)
                    || parse_boolean(&given).is_some_and(|given| given.to_string() == value)
            }
            None => !matches!(arguments.at(condition), Value::Null | Value::Bool(false)),
        };
        self.effect() == Effect::Destructive || self.destructive_if().any(holds)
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
            "destructiveIf": self.destructive_if().collect::<Vec<_>>(),
            "operationId": self.operation_id(),
            "route": self.route().map(|route| route.to_string()),
        }));
        crate::output::drop_empty(&mut description);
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
