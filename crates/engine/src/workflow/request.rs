//! An action with its arguments and its host: plain data, until a handle sends it.

use std::sync::Arc;

use arcane_catalog::{Action, Effect, HOST};
use arcane_client::Attachment;
use arcane_common::json::plain;
use arcane_common::{Error, Json, Object, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub(crate) action: Arc<Action>,
    pub(crate) args: Object,
    pub(crate) host: String,
    pub(crate) files: Vec<Attachment>,
    /// The timeout of a plain request bounds it, although its entry says that it can be slow.
    pub(crate) is_quick: bool,
    /// If any, all that is wanted of each item in the reply.
    pub(crate) item_paths: Vec<String>,
    /// The items of the reply that come after this many values are not wanted.
    pub(crate) enough_values: Option<usize>,
}

impl Request {
    /// In a plan, stands for a value that only an earlier step can give.
    pub const LATER: &str = "<from an earlier step>";

    /// `args` have been validated. They may name a host, and otherwise `host` is meant.
    pub(crate) fn new(action: Arc<Action>, mut args: Object, host: &str) -> Self {
        let host = if action.signature().is_on_host() {
            plain(args.entry(HOST).or_insert(host.into()))
        } else {
            host.to_owned()
        };
        Self {
            action,
            args,
            host,
            files: Vec::new(),
            is_quick: false,
            item_paths: Vec::new(),
            enough_values: None,
        }
    }

    pub fn action(&self) -> &Action {
        &self.action
    }

    pub fn args(&self) -> &Object {
        &self.args
    }

    /// The arguments in a type of the workflow's.
    pub fn decode<A: DeserializeOwned>(&self) -> Result<A> {
        // The catalog has checked the types, unless this version's description leaves one open.
        serde_path_to_error::deserialize(&self.args).map_err(|error| {
            Error::bad_call(format!(
                "In `{}`, `{}` is not of the right form.",
                self.action.id(),
                error.path()
            ))
        })
    }

    /// The ID of the host.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn effect(&self) -> Effect {
        self.action.effect_with(&self.args)
    }

    /// What it does that nothing can take back, as the end of "It …".
    pub(crate) fn irreversible(&self) -> Option<&str> {
        let is_unknown = self.action.entry().derived && self.effect() == Effect::Destructive;
        let listed = self.action.irreversible_with(&self.args);
        listed.or(is_unknown.then_some("is new to this server, which cannot tell what it takes"))
    }

    /// Whether the operation that this Arcane has for the action takes the parameter.
    pub fn takes(&self, name: &str) -> bool {
        self.action.signature().get(name).is_some()
    }

    /// The arguments that say which object it is about, its host included.
    pub fn identifiers(&self) -> Object {
        let identifiers = self
            .action
            .signature()
            .params
            .iter()
            .filter(|param| param.is_identifier());
        identifiers
            .filter_map(|param| Some((param.name.clone(), self.args.get(&param.name)?.clone())))
            .collect()
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.args.insert(name.to_owned(), value.into());
        if name == HOST && self.action.signature().is_on_host() {
            self.host = self.args.text(HOST).to_owned();
        }
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.args.shift_remove(name);
        self
    }

    pub fn with_file(mut self, file: Attachment) -> Self {
        self.files.push(file);
        self
    }

    /// The files that go with it.
    pub fn files(&self) -> &[Attachment] {
        &self.files
    }

    /// For arguments with which a slow action is quick, so that an answer that never comes is noticed.
    pub fn quick(self) -> Self {
        Self {
            is_quick: true,
            ..self
        }
    }

    /// The arguments that are not identifiers.
    pub(crate) fn values(&self) -> Value {
        let identifiers = self.identifiers();
        self.args
            .clone()
            .into_iter()
            .filter(|(name, _)| !identifiers.contains_key(name))
            .collect()
    }

    /// Whether a yes to this request covers `other`: the same action on the same object, and no more destructive.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.action.id() == other.action.id()
            && self
                .identifiers()
                .iter()
                .all(|(name, value)| value == Self::LATER || other.args.get(name) == Some(value))
            && other
                .action
                .conditions()
                .all(|condition| !condition.holds(&other.args) || condition.holds(&self.args))
    }
}
