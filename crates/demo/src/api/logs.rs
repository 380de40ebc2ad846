//! The log sockets. Neither closes by itself, and a failure comes as an entry.

use std::time::Duration;

use axum::extract::ws::Message;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::time::parse_time;
use super::{Answer, Call, Fault, socket};
use crate::host::{Container, Host, Line, SWARM_LABEL};

/// The only way to read a log that the demo has.
const REQUIRED_QUERY: [(&str, &str); 3] = [
    ("follow", "false"),
    ("format", "json"),
    ("timestamps", "true"),
];
const DEFAULT_TAIL: usize = 100;
const BATCH: usize = 50;

pub fn of_container(host: &mut Host, call: &Call) -> Answer {
    let found = host.container(call.path("containerId"));
    let logs = found.map(|container| {
        vec![Log {
            lines: container.log(),
            prefix: String::new(),
        }]
    });
    open(
        host,
        call,
        "container",
        logs.map_err(|cause| format!("failed to inspect container for logs: {cause}")),
    )
}

pub fn of_service(host: &mut Host, call: &Call) -> Answer {
    let logs = host.service(call.path("serviceId")).map(|service| {
        let log = |task: &Container| {
            let task_id = task.name.rsplit('.').next().unwrap_or_default();
            let prefix = format!(
                "{SWARM_LABEL}={},com.docker.swarm.task.id={task_id} ",
                service.id
            );
            Log {
                lines: task.log(),
                prefix,
            }
        };
        host.tasks_of(service).map(log).collect()
    });
    open(host, call, "service", logs)
}

/// The output of one container.
struct Log {
    lines: Vec<Line>,
    /// What Docker puts before each line.
    prefix: String,
}

struct Query {
    tail: usize,
    since: Timestamp,
    batched: bool,
}

fn open(host: &Host, call: &Call, kind: &'static str, logs: Result<Vec<Log>, String>) -> Answer {
    if let Some((name, value)) = REQUIRED_QUERY
        .iter()
        .find(|(name, value)| call.query(name) != *value)
    {
        return Err(Fault::problem(
            501,
            format!("a log without {name}={value} is not in the demo"),
        ));
    }
    let mut unsent = Some(
        host.reach_daemon()
            .and_then(|()| Ok((Query::of(call)?, logs?))),
    );
    socket(host, Duration::from_secs(1), move |_, _| {
        let frames = match unsent.take() {
            Some(Ok((query, logs))) => query.frames(logs),
            Some(Err(cause)) => vec![failure(&format!("Failed to stream {kind} logs: {cause}"))],
            None => Vec::new(),
        };
        Some(
            frames
                .iter()
                .map(|frame| Message::text(frame.to_string()))
                .collect(),
        )
    })
}

impl Query {
    fn of(call: &Call) -> Result<Query, String> {
        let tail = match call.query("tail") {
            "" => DEFAULT_TAIL,
            number_or_all => number_or_all.parse().unwrap_or(usize::MAX),
        };
        let since = match call.query("since") {
            "" => Timestamp::MIN,
            time => parse_time(time)?,
        };
        Ok(Query {
            tail,
            since,
            batched: call.flag("batched"),
        })
    }

    fn frames(&self, logs: Vec<Log>) -> Vec<Value> {
        let mut entries = Vec::new();
        for Log { mut lines, prefix } in logs {
            lines.drain(..lines.len().saturating_sub(self.tail));
            lines.retain(|line| line.at >= self.since);
            // Arcane sends all of stdout before any of stderr.
            lines.sort_by_key(|line| line.stderr);
            for Line { at, stderr, text } in lines {
                entries.push(json!({
                    "seq": entries.len() + 1, "level": if stderr { "stderr" } else { "stdout" },
                    "message": format!("{prefix}{text}").trim(), "timestamp": at.to_string(),
                }));
            }
        }
        if self.batched {
            entries.chunks(BATCH).map(Value::from).collect()
        } else {
            entries
        }
    }
}

/// An object even among batches.
fn failure(message: &str) -> Value {
    let now = Timestamp::now().to_string();
    json!({ "seq": 1, "level": "error", "message": message, "timestamp": now, "service": "arcane" })
}
