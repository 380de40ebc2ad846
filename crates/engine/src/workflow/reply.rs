//! What a workflow can answer with.

use std::sync::Arc;

use arcane_catalog::{Action, Effect};
use arcane_common::Result;
use arcane_common::json::object;
use arcane_secrets::{MASK, Secret};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::reader::Reader;
use super::request::Request;
use super::scope::Scope;
use super::view::decode;
use crate::gate::{Cleared, Outcome};

/// One of Arcane's replies, unmasked. It can be decoded into a view, or passed on for the gate to mask.
pub struct Reply {
    scope: Arc<Scope>,
    pub(crate) action: Arc<Action>,
    pub(crate) value: Value,
}

/// An answer of any kind, on its way to the gate.
pub enum Draft {
    Reply(Reply),
    Own(Value),
    /// Already masked, and still to be shaped.
    Masked(Cleared),
    /// That of another job, which has passed its own gate.
    Finished(Outcome),
}

/// A struct of our own, or a [`Reply`] that is passed on.
pub trait Output: Send + 'static {
    fn into_draft(self) -> Draft;
}

impl<T: Serialize + Send + 'static> Output for T {
    fn into_draft(self) -> Draft {
        Draft::Own(serde_json::to_value(self).unwrap_or_default())
    }
}

impl Output for Reply {
    fn into_draft(self) -> Draft {
        Draft::Reply(self)
    }
}

impl Output for Draft {
    fn into_draft(self) -> Draft {
        self
    }
}

impl Reply {
    pub(crate) fn new(cx: &Reader, request: &Request, value: Value) -> Self {
        Self {
            scope: Arc::clone(&cx.scope),
            action: Arc::clone(&request.action),
            value,
        }
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        self.scope.gate.learn_reply(&self.action, &self.value);
        decode(self.action.id(), &self.value)
    }

    /// For a reply that is one large secret, such as a file. The gate learns from it when it is screened.
    pub fn decode_secret<T: DeserializeOwned>(&self) -> Result<Secret<T>> {
        decode(self.action.id(), &self.value)
    }

    /// Corrects one member that Arcane got wrong.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.value[name] = value.into();
        self
    }

    /// Puts a notice in place of the free text in the members with these names, anywhere below a JSON pointer.
    pub fn withhold(&mut self, pointer: &str, names: &[&str]) {
        fn within(value: &mut Value, names: &[&str], is_named: bool) {
            match value {
                Value::String(text) if is_named && !text.is_empty() => {
                    *text = format!("{MASK} (the secrets that it may repeat cannot be read)");
                }
                Value::Array(items) => items
                    .iter_mut()
                    .for_each(|item| within(item, names, is_named)),
                Value::Object(members) => members.iter_mut().for_each(|(name, member)| {
                    within(member, names, is_named || names.contains(&name.as_str()))
                }),
                _ => {}
            }
        }
        if let Some(value) = self.value.pointer_mut(pointer) {
            within(value, names, false);
        }
    }

    /// The reply as the caller may see it, with a map of objects as a list.
    pub(crate) fn masked(self) -> Value {
        let value = self.scope.gate.reply(&self.action, self.value);
        if let Some(name) = &self.action.entry().keyed_by {
            let row = |(key, member): (String, Value)| {
                let mut row = object(json!({name: key}));
                row.extend(object(member));
                row
            };
            let members = object(value)
                .into_iter()
                .filter(|(_, member)| member.is_object());
            return json!({"items": members.map(row).collect::<Vec<_>>()});
        }
        // A null is an empty list on a read, and no news on a write.
        if self.action.effect() != Effect::Read && value == json!({"items": []}) {
            return json!({"status": "done"});
        }
        value
    }
}
