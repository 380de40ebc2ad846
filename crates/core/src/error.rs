//! A failure, worded for whoever must act on it: the cause, then the next step.

use std::fmt;

use arcane_secrets::Scrubber;
use serde::Serialize;
use serde_json::Value;

use crate::json::{Object, object};
use crate::output::{shorten, without_escapes};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The call itself is wrong, and nothing was sent.
    BadCall,
    /// A mode, an exclusion or Arcane's version keeps the action from the caller.
    Withheld,
    /// Going on could lose data or leak a secret.
    Refused,
    /// The action needs a yes that it does not have.
    Unconfirmed,
    /// The user said no.
    Declined,
    /// The question is on its way to the user, and the call will come again.
    Deferred,
    /// The caller gave up, or the server is stopping, before anything was changed.
    Cancelled,
    RateLimited,
    /// A setting is missing or wrong.
    Settings,
    /// No connection to Arcane.
    Unreachable,
    /// The connection failed over its certificate or handshake.
    Tls,
    /// Something answered, but not as Arcane does.
    NotArcane,
    Timeout,
    /// A write was sent, and no answer says what became of it.
    OutcomeUnknown,
    Credential,
    Permission,
    NotFound,
    /// Arcane, or the host's own older Arcane, lacks the route.
    NoRoute,
    HostOffline,
    DaemonDown,
    SwarmOff,
    /// Arcane tried, and failed.
    Failed,
}

#[derive(Debug, Clone)]
pub struct Error(Box<Parts>);

#[derive(Debug, Clone)]
struct Parts {
    fault: Fault,
    message: String,
    /// Arcane's own words, kept apart because they can echo a secret.
    said: String,
    hint: String,
    status: Option<u16>,
    details: Object,
}

impl Error {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        let (said, hint, details) = Default::default();
        Self(Box::new(Parts {
            fault,
            message: message.into(),
            said,
            hint,
            status: None,
            details,
        }))
    }

    pub fn bad_call(message: impl Into<String>) -> Self {
        Self::new(Fault::BadCall, message)
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(Fault::Refused, message)
    }

    /// Sets the next step.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = hint.into();
        self
    }

    /// Adds Arcane's own words.
    pub(crate) fn said(mut self, said: impl Into<String>) -> Self {
        self.0.said = said.into();
        self
    }

    pub(crate) fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Adds the members of `details`, which must already be masked.
    pub(crate) fn details(mut self, details: Value) -> Self {
        self.0.details.extend(object(details));
        self
    }

    /// Puts a sentence before the cause.
    pub(crate) fn context(mut self, sentence: impl fmt::Display) -> Self {
        self.0.message = format!("{sentence} {}", self.0.message);
        self
    }

    pub(crate) fn scrubbed(mut self, scrubber: &Scrubber) -> Self {
        const MAX_QUOTE_CHARS: usize = 2_000;
        // Escapes go first, because one in the middle of a secret would hide it from the scrubber.
        self.0.said = shorten(
            &scrubber.text(&without_escapes(&self.0.said)),
            MAX_QUOTE_CHARS,
        );
        self
    }

    /// Cuts each part to its share of a result's size limit.
    pub(crate) fn within(mut self, max_chars: usize) -> Self {
        if self.to_string().len() > max_chars / 2 {
            let Parts {
                message,
                said,
                hint,
                details,
                ..
            } = &mut *self.0;
            [message, said, hint]
                .into_iter()
                .for_each(|text| *text = shorten(text, max_chars / 5));
            crate::output::fit(details, max_chars / 3, 0);
        }
        self
    }

    pub fn fault(&self) -> Fault {
        self.0.fault
    }

    /// Whether our policy or Arcane's permissions kept the action from running.
    pub(crate) fn is_denial(&self) -> bool {
        matches!(self.0.fault, Fault::Withheld | Fault::Permission)
    }

    /// The HTTP status, if Arcane answered with an error.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    pub fn next_step(&self) -> &str {
        &self.0.hint
    }

    /// What went wrong, without the next step.
    pub fn cause(&self) -> String {
        let Parts { message, said, .. } = &*self.0;
        if said.is_empty() {
            message.clone()
        } else {
            format!("{}: {said}", message.trim_end_matches('.'))
        }
    }

    /// The failure as a result: `error`, its details, and `hint`.
    pub fn to_object(&self) -> Object {
        let mut result = Object::from_iter([("error".to_owned(), self.cause().into())]);
        result.extend(self.0.details.clone());
        result.insert("hint".to_owned(), self.0.hint.clone().into());
        crate::output::drop_empty(&mut result);
        crate::output::strip_escapes(&mut result);
        result
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = crate::output::markdown(&self.to_object());
        f.write_str(text.strip_prefix("error: ").unwrap_or(&text))
    }
}

impl std::error::Error for Error {}
