//! What one call has masked, so that it can be taken out of free text as well.

mod needles;

use std::collections::HashSet;
use std::fmt;

use needles::{Needles, SHORTEST_PASSWORD};

use crate::text::{Scrubber, WHOLE_WORD_BELOW, names};

/// The values masked so far in one call. Those with 8 or more characters are removed from free text, and
/// passwords with 4 or more.
#[derive(Default, Clone)]
pub struct Known {
    /// Kept as they came, because most calls have no free text and never ask for a scrubber.
    /// A watch meets the same ones at every look, so each is kept once.
    masked: HashSet<Masked>,
    /// The names of the variables whose values were masked.
    variables: HashSet<String>,
    has_gap: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Masked {
    Secret(String),
    Password(String),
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
                Masked::Password(password) => needles.add_password(password),
                Masked::Value(value) => needles.add_value(value),
                Masked::Credentials(text) => needles.add_credentials(text),
                Masked::Command(arguments) => {
                    needles.add_command(arguments.iter().map(String::as_str))
                }
            }
        }
        Scrubber::new(&needles.values, self.has_gap)
    }

    /// Remembers a secret.
    pub fn learn(&mut self, secret: &str) {
        self.keep(secret, Masked::Secret);
    }

    /// Remembers the content of a file that is all secret.
    pub fn learn_secret_file(&mut self, content: &str) {
        let content = content.trim_start_matches('\u{feff}').trim();
        self.masked.insert(Masked::Password(content.to_owned()));
        self.learn_value(content);
    }

    /// Notes that some secret cannot be read. Free text then loses every word that looks like one.
    pub fn note_gap(&mut self) {
        self.has_gap = true;
    }

    /// Remembers the masked value of a variable, a label or an option.
    pub(crate) fn learn_named(&mut self, name: &str, value: &str) {
        self.learn_value(value);
        if !self.variables.contains(name) {
            self.variables.insert(name.to_owned());
        }
        if value.len() >= SHORTEST_PASSWORD && names::is_secret(name) {
            self.masked.insert(Masked::Password(value.to_owned()));
        }
    }

    /// Whether a variable of this name has had its value masked.
    pub(crate) fn masks(&self, name: &str) -> bool {
        self.variables.contains(name)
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
        if text.len() >= WHOLE_WORD_BELOW {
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
