//! The audit log: one JSON line on stderr for each call, and one for each write inside a workflow.

use std::io::Write;
use std::time::Instant;

use serde::Serialize;

use super::{Origin, Purpose, Session};
use crate::catalog::{Action, HOST};
use crate::json::{Json, Object};
use crate::{Fault, Result};

const MAX_IDENTIFIER_CHARS: usize = 128;
const USUAL_LINE_BYTES: usize = 320;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    time: String,
    msg: &'static str,
    surface: &'static str,
    tool: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    action: String,
    outcome: &'static str,
    duration_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<Fault>,
    #[serde(skip_serializing_if = "String::is_empty")]
    environment: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    target: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reveal: bool,
    /// The other actions that the call ran, each once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_fingerprint: Option<String>,
    #[serde(skip)]
    started: Instant,
    #[serde(skip)]
    enabled: bool,
}

impl Record {
    pub fn new(session: &Session, origin: &Origin, action: &str) -> Self {
        let (time, outcome, environment, target, steps) = Default::default();
        Self {
            msg: match origin.purpose {
                Purpose::Tool | Purpose::ReadTool | Purpose::Command => "tool call",
                Purpose::Resource => "resource read",
                Purpose::Completion => "completion",
            },
            surface: origin.surface,
            tool: origin.tool.clone(),
            action: identifier(action),
            key_fingerprint: session.account.principal.fingerprint.clone(),
            started: Instant::now(),
            enabled: session.config().audit_log,
            duration_ms: 0,
            fault: None,
            reveal: false,
            time,
            outcome,
            environment,
            target,
            steps,
        }
    }

    /// The record of one write that this call makes on its way.
    pub fn for_step(&self, action: &Action, arguments: &Object) -> Self {
        let (action_id, started) = (action.id().to_owned(), Instant::now());
        let mut record = Self {
            msg: "workflow step",
            action: action_id,
            steps: Vec::new(),
            started,
            ..self.clone()
        };
        record.set_subject(action, arguments);
        record
    }

    /// Notes the host and the object. No other argument is ever logged.
    pub fn set_subject(&mut self, action: &Action, arguments: &Object) {
        let objects = action
            .signature()
            .params
            .iter()
            .filter(|param| param.is_identifier() && param.name != HOST);
        let target: Vec<String> = objects
            .map(|param| identifier(arguments.text(&param.name)))
            .collect();
        self.environment = identifier(arguments.text(HOST));
        self.target = target.join("/");
    }

    pub fn add_step(&mut self, id: &str) {
        if !self.steps.iter().any(|step| step == id) {
            self.steps.push(id.to_owned());
        }
    }

    pub fn write<T>(&mut self, result: &Result<T>, was_preview: bool) {
        if !self.enabled {
            return;
        }
        self.fault = result.as_ref().err().map(crate::Error::fault);
        self.outcome = match self.fault {
            None if was_preview => "preview",
            None => "ok",
            Some(Fault::Unconfirmed | Fault::Deferred) => "unconfirmed",
            Some(Fault::Declined) => "declined",
            Some(Fault::Cancelled) => "cancelled",
            Some(_) => "error",
        };
        self.time = format!("{:.3}", jiff::Timestamp::now());
        self.duration_ms = self
            .started
            .elapsed()
            .as_millis()
            .try_into()
            .unwrap_or(u64::MAX);
        let mut line = Vec::with_capacity(USUAL_LINE_BYTES);
        if serde_json::to_writer(&mut line, self).is_ok() {
            line.push(b'\n');
            // With stderr gone there is nowhere to report that it is gone.
            let _ = std::io::stderr().write_all(&line);
        }
    }
}

/// Text that does not look like an identifier could be anything, a secret included.
fn identifier(text: &str) -> String {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-:/,".contains(c));
    if is_plain && text.len() <= MAX_IDENTIFIER_CHARS {
        text.to_owned()
    } else {
        "?".to_owned()
    }
}
