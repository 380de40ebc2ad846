//! The log sockets. None of them ever closes by itself, and a failure comes as a line.

use std::time::Duration;

use axum::extract::ws::Message;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::time::parse_time;
use super::{Answer, Call, Reply, Socket};
use crate::host::{Container, Host, Line, SWARM_LABEL};
use crate::json::without_nulls;

const BATCH: usize = 50;

pub fn of_container(host: &mut Host, call: &Call) -> Answer {
    let found = host.container(call.path("containerId"));
    let sources = found.map(|container| vec![Source::of(container)]);
    open(
        host,
        call,
        "container",
        sources.map_err(|cause| format!("failed to inspect container for logs: {cause}")),
    )
}

pub fn of_project(host: &mut Host, call: &Call) -> Answer {
    let sources = host.project(call.path("projectId")).cloned().map(|project| {
        let prefix = project.compose_name() + "-";
        let source = |container: &Container| {
            let service = container.name.strip_prefix(&prefix).unwrap_or(&container.name);
            Source { service: Some(service.to_owned()), ..Source::of(container) }
        };
        host.containers_of(&project).map(source).collect()
    });
    open(host, call, "project", sources)
}

pub fn of_service(host: &mut Host, call: &Call) -> Answer {
    let sources = host.service(call.path("serviceId")).map(|service| {
        let source = |task: &Container| {
            let task_id = task.name.rsplit('.').next().unwrap_or_default();
            Source {
                prefix: format!("{SWARM_LABEL}={},com.docker.swarm.task.id={task_id} ", service.id),
                ..Source::of(task)
            }
        };
        host.tasks_of(service).map(source).collect()
    });
    open(host, call, "service", sources)
}

struct Source {
    container_id: String,
    service: Option<String>,
    prefix: String,
    /// The time of the last line that was sent or skipped.
    read_to: Option<Timestamp>,
}

struct Reader {
    json: bool,
    batched: bool,
    timestamps: bool,
    follow: bool,
    tail: usize,
    since: Timestamp,
    sequence: u64,
}

fn open(host: &Host, call: &Call, kind: &str, sources: Result<Vec<Source>, String>) -> Answer {
    let since =
        if call.query("since").is_empty() { Ok(Timestamp::MIN) } else { parse_time(call.query("since")) };
    let mut reader = Reader {
        json: call.query("format") == "json",
        batched: call.flag("batched"),
        timestamps: call.flag("timestamps"),
        follow: call.query("follow").is_empty() || call.flag("follow"),
        tail: if call.query("tail").is_empty() {
            100
        } else {
            call.query("tail").parse().unwrap_or(usize::MAX)
        },
        since: since.clone().unwrap_or_default(),
        sequence: 0,
    };
    let (mut sources, mut failure) = match host.reach_daemon().and(since).and(sources) {
        Ok(sources) => (sources, None),
        Err(cause) => (Vec::new(), Some(reader.failure(format!("Failed to stream {kind} logs: {cause}")))),
    };
    let turn = move |host: &mut Host, _: &str| {
        Some(failure.take().into_iter().chain(reader.read(host, &mut sources)).map(Message::text).collect())
    };
    Ok(Reply::Socket(Socket {
        host_id: host.id.clone(),
        interval: Duration::from_millis(400),
        turn: Box::new(turn),
    }))
}

impl Source {
    fn of(container: &Container) -> Source {
        Source { container_id: container.id.clone(), service: None, prefix: String::new(), read_to: None }
    }
}

impl Reader {
    /// The frames for what has been logged since the last turn.
    fn read(&mut self, host: &Host, sources: &mut Vec<Source>) -> Vec<String> {
        let mut entries = Vec::new();
        for source in sources.iter_mut() {
            let mut lines = host.container(&source.container_id).map(Container::log).unwrap_or_default();
            let newest = lines.last().map(|line| line.at);
            lines.drain(..lines.len().saturating_sub(self.tail));
            lines.retain(|line| line.at >= self.since && Some(line.at) > source.read_to);
            source.read_to = newest;
            if !self.follow {
                lines.sort_by_key(|line| line.stderr);
            }
            entries.extend(lines.iter().map(|line| self.render(source, line)));
        }
        self.tail = usize::MAX;
        sources.retain(|_| self.follow);
        if self.json && self.batched {
            entries.chunks(BATCH).map(|batch| format!("[{}]", batch.join(","))).collect()
        } else {
            entries
        }
    }

    /// Without `timestamps`, an entry bears the time of sending.
    fn render(&mut self, source: &Source, line: &Line) -> String {
        let message = format!("{}{}", source.prefix, line.text);
        if self.json {
            let at = if self.timestamps { line.at } else { Timestamp::now() };
            let level = if line.stderr { "stderr" } else { "stdout" };
            return self.entry(level, message.trim(), at, source.service.as_deref()).to_string();
        }
        let stream = if line.stderr && source.service.is_none() { "[STDERR] " } else { "" };
        if self.timestamps {
            format!("{stream}{:.9} {message}", line.at)
        } else {
            format!("{stream}{message}")
        }
    }

    /// An object even among batches.
    fn failure(&mut self, message: String) -> String {
        if self.json {
            self.entry("error", &message, Timestamp::now(), Some("arcane")).to_string()
        } else {
            message
        }
    }

    fn entry(&mut self, level: &str, message: &str, at: Timestamp, service: Option<&str>) -> Value {
        self.sequence += 1;
        without_nulls(
            json!({ "seq": self.sequence, "level": level, "message": message, "timestamp": at.to_string(), "service": service }),
        )
    }
}
