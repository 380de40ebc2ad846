//! What one call has masked, so that it can be taken out of free text as well.

mod needles;

use std::collections::HashSet;
use std::fmt;

use needles::{Needles, SHORTEST};

use crate::text::Scrubber;

/// The values masked so far in one call. Those with 8 or more characters are removed from free text.
#[derive(Default, Clone)]
pub struct Known {
    /// Kept as they came, because most calls have no free text and never ask for a scrubber.
    /// A watch meets the same ones at every look, so each is kept once.
    masked: HashSet<Masked>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Masked {
    Secret(String),
    Value(String),
    Credentials(String),
    Command(Vec<String>),
}

impl Known {
    /// A scrubber for what is known now. Keep it for as long as nothing more is learned.
    pub fn scrubber(&self) -> Scrubber {
        let mut needles = Needles::default();
        for masked in &self.masked {
            match masked {
                Masked::Secret(secret) => needles.add(secret),
                Masked::Value(value) => needles.add_value(value),
                Masked::Credentials(text) => needles.add_credentials(text),
                Masked::Command(arguments) => {
                    needles.add_command(arguments.iter().map(String::as_str))
                }
            }
        }
        Scrubber::new(&needles.values)
    }

    /// Remembers a secret.
    pub fn learn(&mut self, secret: &str) {
        self.keep(secret, Masked::Secret);
    }

    /// Remembers a masked value and the credentials inside it.
    pub(crate) fn learn_value(&mut self, value: &str) {
        self.keep(value, Masked::Value);
    }

    /// Remembers the credentials in a text that is otherwise shown.
    pub(crate) fn learn_credentials(&mut self, text: &str) {
        self.keep(text, Masked::Credentials);
    }

    /// Remembers what could be a secret among a command's arguments.
    pub(crate) fn learn_command<'a>(&mut self, arguments: impl IntoIterator<Item = &'a str>) {
        self.masked.insert(Masked::Command(
            arguments.into_iter().map(str::to_owned).collect(),
        ));
    }

    fn keep(&mut self, text: &str, as_what: fn(String) -> Masked) {
        if text.len() >= SHORTEST {
            self.masked.insert(as_what(text.to_owned()));
        }
    }
}

impl fmt::Debug for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Known")
            .field("count", &self.masked.len())
            .finish()
    }
}
