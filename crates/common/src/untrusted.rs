//! Free text that we did not write, and that may repeat a secret.

use std::fmt;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The one member of a serialised [`Untrusted`]. It holds the text and its length limit.
pub const UNTRUSTED_KEY: &str = "\0untrusted";

/// A message, a command's output or the like. It has no `Display`, so it cannot slip into a sentence.
/// Put into a result, it is left there under [`UNTRUSTED_KEY`] for the exit gate to scrub.
///
/// ```compile_fail
/// format!("{}", arcane_common::Untrusted::new("the password is hunter2"));
/// ```
#[derive(Clone, Default, PartialEq)]
pub struct Untrusted<T = String> {
    content: T,
    max_chars: Option<usize>,
}

impl Untrusted {
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            content: text.into(),
            max_chars: None,
        }
    }

    /// Has the gate shorten the text. Cut any earlier, half a secret would no longer be recognised.
    pub fn at_most(self, max_chars: usize) -> Self {
        Self {
            max_chars: Some(max_chars),
            ..self
        }
    }

    /// Puts our own words in front.
    pub fn after(self, words: impl fmt::Display) -> Self {
        Self {
            content: format!("{words}{}", self.content),
            ..self
        }
    }

    pub fn trimmed(&self) -> Self {
        Self {
            content: self.content.trim().to_owned(),
            max_chars: self.max_chars,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.content.is_empty()
    }

    /// The text as it came. Whatever is made of it must be wrapped again before it is passed on.
    pub fn unscrubbed(&self) -> &str {
        &self.content
    }
}

impl<T: Serialize> Serialize for Untrusted<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut marked = serializer.serialize_map(Some(1))?;
        marked.serialize_entry(UNTRUSTED_KEY, &(&self.content, self.max_chars))?;
        marked.end()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Untrusted<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(|content| Self {
            content,
            max_chars: None,
        })
    }
}

impl<T> fmt::Debug for Untrusted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Untrusted")
    }
}
