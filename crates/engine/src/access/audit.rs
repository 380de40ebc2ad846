//! The audit log: one JSON line on stderr for each call, and one for each write inside a workflow.

use std::io::Write;
use std::time::Instant;

use serde::Serialize;

use arcane_catalog::{Action, HOST};
use arcane_common::Fault;
use arcane_common::json::{Json, Object};

const MAX_IDENTIFIER_CHARS: usize = 128;
const USUAL_LINE_BYTES: usize = 320;

/// Where a call comes from.
#[derive(Debug, Clone)]
pub struct Origin {
    /// What kind of call it is, such as `tool call`.
    pub message: &'static str,
    pub surface: &'static str,
    pub tool: String,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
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
    pub fn new(
        origin: &Origin,
        action: &str,
        key_fingerprint: Option<String>,
        enabled: bool,
    ) -> Self {
        let (time, outcome, environment, target, steps) = Default::default();
        Self {
            msg: origin.message,
            surface: origin.surface,
            tool: origin.tool.clone(),
            action: identifier(action),
            key_fingerprint,
            started: Instant::now(),
            enabled,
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

    pub fn origin(&self) -> Origin {
        Origin {
            message: self.msg,
            surface: self.surface,
            tool: self.tool.clone(),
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
        if id != self.action && !self.steps.iter().any(|step| step == id) {
            self.steps.push(id.to_owned());
        }
    }

    pub fn write(&mut self, fault: Option<Fault>, was_preview: bool) {
        if !self.enabled {
            return;
        }
        self.fault = fault;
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
