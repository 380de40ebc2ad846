//! What a handler is given, and what it can answer.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ws::Message;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::host::{Activity, Host};

#[derive(Default)]
pub struct Call {
    pub operation: String,
    pub is_on_host: bool,
    /// A list with this parameter counts its rows only if it is asked to.
    pub takes_include_total: bool,
    pub api_key: Option<String>,
    pub authorization: Option<String>,
    pub path: HashMap<String, String>,
    pub query: HashMap<String, String>,
    pub bytes: Bytes,
    /// Null unless the body is JSON.
    pub body: Value,
    pub parts: Vec<Part>,
}

pub struct Part {
    pub name: String,
    pub is_file: bool,
    pub text: String,
}

pub type Answer = Result<Reply, Fault>;

pub enum Reply {
    Json(Value),
    Bytes(&'static str, Bytes),
    /// The answer comes at once, and the work goes on.
    Accepted(Value, Job),
    Progress(Job),
    Socket(Socket),
}

pub enum Fault {
    /// Gets the status and the opening words that the operation gives to any failure.
    Cause(String),
    Problem(u16, String),
    Invalid(Vec<Value>),
    /// From outside the handlers, where Arcane does not use `problem+json`.
    Bare(u16, Value),
}

/// Work whose progress is streamed.
pub struct Job {
    pub host_id: String,
    pub activity: Activity,
    pub run: Box<Work>,
}

/// Adds its log lines to the vector.
pub type Work = dyn FnOnce(&mut Host, &mut Vec<String>) -> Result<(), String> + Send;

pub struct Socket {
    pub host_id: String,
    pub interval: Duration,
    pub turn: Box<Turn>,
}

/// From what the client sent, if anything, to the frames to send. `None` hangs up.
pub type Turn = dyn FnMut(&mut Host, &str) -> Option<Vec<Message>> + Send;

// As in Go, whatever is absent reads as empty.
impl Call {
    pub fn path(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    pub fn query(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.query(name) == "true"
    }

    pub fn field<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        T::deserialize(&self.body[name]).unwrap_or_default()
    }

    /// A multipart field that holds JSON. One with a file name does not count.
    pub fn json_part<T: DeserializeOwned>(&self, name: &str) -> Result<T, Fault> {
        match self
            .parts
            .iter()
            .filter(|part| part.name == name && !part.is_file)
            .collect::<Vec<_>>()[..]
        {
            [part] => serde_json::from_str(&part.text)
                .map_err(|_| Fault::problem(400, format!("invalid {name} JSON"))),
            _ => Err(Fault::problem(
                400,
                format!("exactly one {name} part is required"),
            )),
        }
    }
}

impl Fault {
    pub fn problem(status: u16, detail: impl Into<String>) -> Fault {
        Fault::Problem(status, detail.into())
    }
}

impl From<String> for Fault {
    fn from(cause: String) -> Fault {
        Fault::Cause(cause)
    }
}

/// Arcane's usual envelope.
pub fn data(value: Value) -> Answer {
    Ok(Reply::Json(json!({ "success": true, "data": value })))
}

/// Records a finished action under an event type such as `container.start`, and reports it.
pub fn done(host: &mut Host, event: &str, id: &str, name: &str, message: &str) -> Answer {
    data(json!({ "message": message, "activityId": host.record(event, id, name, message) }))
}

/// Starts an activity of a type such as `image_pull`, and streams its work.
pub fn progress(
    host: &mut Host,
    kind: &str,
    resource: &str,
    run: impl FnOnce(&mut Host, &mut Vec<String>) -> Result<(), String> + Send + 'static,
) -> Answer {
    let (resource_type, verb) = kind.split_once('_').unwrap_or_default();
    let activity = host.begin_activity(kind, resource_type, resource, &format!("Starting {verb}"));
    Ok(Reply::Progress(Job {
        host_id: host.id.clone(),
        activity,
        run: Box::new(run),
    }))
}

/// Opens a WebSocket, which gets a turn at each interval and for each message.
pub fn socket(
    host: &Host,
    interval: Duration,
    turn: impl FnMut(&mut Host, &str) -> Option<Vec<Message>> + Send + 'static,
) -> Answer {
    Ok(Reply::Socket(Socket {
        host_id: host.id.clone(),
        interval,
        turn: Box::new(turn),
    }))
}
