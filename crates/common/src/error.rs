//! A failure, worded for whoever must act on it: the cause, then the next step.

use std::fmt;

use serde::Serialize;

use crate::Untrusted;
use crate::json::{Object, to_object};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The call itself is wrong, and nothing was sent.
    BadCall,
    /// A mode or an exclusion keeps the action from the caller. No other way may be tried.
    Forbidden,
    /// This version of Arcane has no operation for the action. Another way may be tried.
    Unsupported,
    /// Going on could lose data or leak a secret.
    Refused,
    /// The action needs a yes that it does not have.
    Unconfirmed,
    /// The user said no.
    Declined,
    /// The question is on its way to the user, and the call will come again.
    Deferred,
    /// The work was stopped, by a person or because the server is stopping.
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
    /// A reply lacks a member that we rely on, or has it in another form.
    Unreadable,
    Timeout,
    /// A write was sent, and no answer says what became of it.
    OutcomeUnknown,
    Credential,
    Permission,
    NotFound,
    /// Arcane, or the host's own older Arcane, lacks the route.
    NoRoute,
    HostOffline,
    /// The host is switched off in Arcane.
    HostDisabled,
    DaemonDown,
    SwarmOff,
    /// Arcane tried, and failed.
    Failed,
}

/// It has no `Display`: only the exit gate, which scrubs it, turns it into text.
#[derive(Debug, Clone)]
pub struct Error(Box<Parts>);

#[derive(Debug, Clone)]
struct Parts {
    fault: Fault,
    message: String,
    /// Arcane's own words, kept apart because they can echo a secret.
    said: Untrusted,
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

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Fault::Refused, message)
    }

    /// Sets the next step.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = hint.into();
        self
    }

    /// Adds Arcane's own words.
    pub fn said(mut self, said: impl Into<String>) -> Self {
        self.0.said = Untrusted::new(said);
        self
    }

    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Puts a sentence before the cause.
    pub fn context(mut self, sentence: impl fmt::Display) -> Self {
        self.0.message = format!("{sentence} {}", self.0.message);
        self
    }

    pub fn fault(&self) -> Fault {
        self.0.fault
    }

    /// The HTTP status, if Arcane answered with an error.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    pub fn next_step(&self) -> &str {
        &self.0.hint
    }

    /// Adds the members of `details`, which pass the exit gate as those of a result do.
    pub fn details(mut self, details: impl Serialize) -> Self {
        self.0.details.extend(to_object(details));
        self
    }

    /// Whether the action could not be tried at all, by our policy, Arcane's permissions or its version.
    pub fn is_unavailable(&self) -> bool {
        matches!(
            self.0.fault,
            Fault::Forbidden | Fault::Unsupported | Fault::Permission
        )
    }

    /// Whether this version of Arcane, or that of a host which lags behind it, has no such operation.
    pub fn lacks_the_route(&self) -> bool {
        matches!(self.0.fault, Fault::Unsupported | Fault::NoRoute) || self.0.status == Some(501)
    }

    /// Our own words for what went wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Arcane's words for it, if it gave any.
    pub fn quote(&self) -> &Untrusted {
        &self.0.said
    }

    /// Both together, without the next step.
    pub fn cause(&self) -> Untrusted {
        let Parts { message, said, .. } = &*self.0;
        if said.is_empty() {
            return Untrusted::new(message);
        }
        said.clone()
            .after(format_args!("{}: ", message.trim_end_matches('.')))
    }

    pub fn take_details(&mut self) -> Object {
        std::mem::take(&mut self.0.details)
    }
}
