//! What a caller gets. Only the gate can make these, so holding one proves that it has been passed.

use std::fmt;

use arcane_common::json::drop_empty;
use arcane_common::text::{shorten, strip_escapes};
use arcane_common::{Error, Fault, Json, Object};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::json;

use super::budget::fit;
use super::invisible::make_visible;
use super::render::markdown;

pub(super) const CLEARED_KEY: &str = "\0cleared";

pub type Outcome = Result<CallResult, Failure>;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallResult {
    pub value: Object,
    /// The identifiers that the action ran with, names replaced by IDs.
    pub identifiers: Object,
}

#[derive(Debug, Clone)]
pub struct Failure {
    fault: Fault,
    status: Option<u16>,
    /// `error`, any details, and `hint`.
    facts: Box<Object>,
}

/// A value that has passed a gate. Inside another result it is left as it is.
#[derive(Debug, Clone)]
pub struct Cleared(pub(crate) Object);

impl Cleared {
    pub fn facts(&self) -> &Object {
        &self.0
    }

    /// Leaves out all members but these.
    pub fn keeping(mut self, names: &[&str]) -> Self {
        self.0.retain(|name, _| names.contains(&name.as_str()));
        self
    }
}

impl Failure {
    pub(super) fn new(
        error: &Error,
        texts: [String; 3],
        mut details: Object,
        max_chars: usize,
    ) -> Self {
        let assemble = |[message, quote, hint]: &[String; 3], details: &Object| {
            let cause = match quote.as_str() {
                "" => message.clone(),
                quote => format!("{}: {quote}", message.trim_end_matches('.')),
            };
            let mut facts = Object::from_iter([("error".to_owned(), cause.into())]);
            facts.extend(details.clone());
            facts.insert("hint".to_owned(), hint.as_str().into());
            drop_empty(&mut facts);
            strip_escapes(&mut facts);
            make_visible(&mut facts);
            Self {
                fault: error.fault(),
                status: error.status(),
                facts: Box::new(facts),
            }
        };
        let whole = assemble(&texts, &details);
        if whole.to_string().len() <= max_chars / 2 {
            return whole;
        }
        // Each part is cut to its share of the limit.
        fit(&mut details, max_chars / 3, 0);
        assemble(&texts.map(|text| shorten(&text, max_chars / 5)), &details)
    }

    pub fn fault(&self) -> Fault {
        self.fault
    }

    /// The HTTP status, if Arcane answered with an error.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    pub fn cause(&self) -> &str {
        self.facts.text("error")
    }

    pub fn next_step(&self) -> &str {
        self.facts.text("hint")
    }

    /// Puts another next step in place of ours, for a caller that has other means.
    pub fn with_hint(mut self, hint: &'static str) -> Self {
        self.facts.insert("hint".to_owned(), hint.into());
        self
    }

    /// What a reader needs: `error`, any details, and `hint`.
    pub fn facts(&self) -> &Object {
        &self.facts
    }

    /// The same with the `fault`, for a program.
    pub fn to_object(&self) -> Object {
        let mut facts = Object::clone(&self.facts);
        facts.insert("fault".to_owned(), json!(self.fault));
        facts
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = markdown(&self.facts);
        f.write_str(text.strip_prefix("error: ").unwrap_or(&text))
    }
}

impl std::error::Error for Failure {}

impl From<Outcome> for Cleared {
    fn from(outcome: Outcome) -> Self {
        Self(outcome.map_or_else(|failure| failure.to_object(), |result| result.value))
    }
}

impl Serialize for Cleared {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut marked = serializer.serialize_map(Some(1))?;
        marked.serialize_entry(CLEARED_KEY, &self.0)?;
        marked.end()
    }
}
