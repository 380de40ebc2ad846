//! The statistics sockets and the terminal.

use std::collections::VecDeque;
use std::time::Duration;

use axum::extract::ws::Message;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::system::{CPUS, MEMORY, hostname};
use super::{Answer, Call, Reply, Socket};
use crate::compose::Service;
use crate::host::shell::{Shell, Unknown};
use crate::host::{Container, Host, Phase};

const PROMPT: &str = "/ # ";

/// A frame at once and one a second. The first has no earlier CPU reading to compare with.
pub fn container_stats(host: &mut Host, call: &Call) -> Answer {
    let reference = call.path("containerId").to_owned();
    let (mut frames, mut failed) = (0, false);
    socket(host, Duration::from_secs(1), move |host, _| {
        frames += 1;
        let frame = match host.reach_daemon().and_then(|()| host.container(&reference)) {
            Ok(container) => sample(container, frames),
            Err(_) if std::mem::replace(&mut failed, true) => return None,
            Err(cause) => {
                json!({ "error": format!("Failed to stream container stats: {cause}"), "timestamp": host.now().to_string() })
            }
        };
        Some(vec![Message::text(frame.to_string())])
    })
}

pub fn system_stats(host: &mut Host, call: &Call) -> Answer {
    let seconds = call.query("interval").parse().unwrap_or(2).clamp(1, 3600);
    socket(host, Duration::from_secs(seconds), |host, _| {
        let running = || host.containers.iter().filter(|container| container.phase() == Phase::Running);
        let frame = json!({
            "cpuUsage": running().map(cpu_permille).sum::<u64>() as f64 / (10 * CPUS) as f64, "cpuCount": CPUS,
            "memoryUsage": running().map(memory).sum::<u64>(), "memoryTotal": MEMORY,
            "diskUsage": host.images.iter().map(|image| image.release.size()).sum::<u64>(), "diskTotal": 500_u64 << 30,
            "architecture": "amd64", "platform": "linux", "hostname": hostname(host), "gpuCount": 0,
        });
        Some(vec![Message::text(frame.to_string())])
    })
}

/// Output comes in binary frames, and a failure to start in a text frame.
pub fn terminal(host: &mut Host, call: &Call) -> Answer {
    let found = host.reach_daemon().and_then(|()| match host.container(call.path("containerId"))? {
        container if container.phase() == Phase::Running => Ok(container.service.clone()),
        container => Err(format!("Error response from daemon: container {} is not running", container.id)),
    });
    let interval = Duration::from_millis(20);
    match found {
        Ok(service) => {
            let due = VecDeque::from([(Timestamp::now(), PROMPT.to_owned())]);
            let mut terminal =
                Terminal { service, typed: String::new(), due, busy_until: Timestamp::now(), exited: false };
            socket(host, interval, move |host, input| terminal.turn(host, input))
        }
        Err(cause) => {
            let mut failure = Some(vec![Message::text(format!("Error creating exec: {cause}\r\n"))]);
            socket(host, interval, move |_, _| failure.take())
        }
    }
}

fn socket(
    host: &Host,
    interval: Duration,
    turn: impl FnMut(&mut Host, &str) -> Option<Vec<Message>> + Send + 'static,
) -> Answer {
    Ok(Reply::Socket(Socket { host_id: host.id.clone(), interval, turn: Box::new(turn) }))
}

struct Terminal {
    service: Service,
    typed: String,
    /// Output that waits for its time, in order.
    due: VecDeque<(Timestamp, String)>,
    busy_until: Timestamp,
    exited: bool,
}

impl Terminal {
    fn turn(&mut self, host: &mut Host, input: &str) -> Option<Vec<Message>> {
        if self.exited && self.due.is_empty() {
            return None;
        }
        self.typed.push_str(&input.replace('\r', "\n"));
        if self.typed.ends_with('\n') && !self.exited && self.busy_until <= Timestamp::now() {
            self.enter(host);
        }
        let ready = self.due.iter().take_while(|(at, _)| *at <= Timestamp::now()).count();
        let output = self.due.drain(..ready).filter(|(_, text)| !text.is_empty());
        Some(output.map(|(_, text)| Message::binary(text.replace('\n', "\r\n"))).collect())
    }

    fn enter(&mut self, host: &mut Host) {
        let (script, now) = (std::mem::take(&mut self.typed), Timestamp::now());
        let (run, exited) =
            Shell::new(host, &self.service.volumes, &self.service.environment, Unknown::Fails).run(&script);
        self.due.push_back((now, script));
        self.due.extend(run.output.into_iter().map(|output| (now + output.after, output.text)));
        self.busy_until = if run.exit_code.is_some() { now + run.duration } else { Timestamp::MAX };
        self.due.push_back((self.busy_until, if exited { "" } else { PROMPT }.to_owned()));
        self.exited = exited;
    }
}

/// Docker's statistics, as counters that grow with each frame. A stopped container gives zeros.
fn sample(container: &Container, frame: u64) -> Value {
    let running = u64::from(container.phase() == Phase::Running);
    let cpu = |seconds: u64| {
        let nanoseconds = running * seconds * 1_000_000_000;
        json!({
            "cpu_usage": { "total_usage": nanoseconds / 1000 * cpu_permille(container) },
            "system_cpu_usage": nanoseconds * CPUS, "online_cpus": CPUS,
        })
    };
    let (used, limit) = (running * memory(container), container.service.memory_limit().unwrap_or(MEMORY));
    json!({
        "id": container.id, "name": format!("/{}", container.name), "read": Timestamp::now().to_string(),
        "cpu_stats": cpu(frame), "precpu_stats": cpu(frame - 1), "pids_stats": { "current": running * 3 },
        "memory_stats": { "usage": used, "limit": running * limit, "stats": { "inactive_file": used / 8 } },
        "networks": { "eth0": { "rx_bytes": used / 16 + running * frame * 900, "tx_bytes": used / 32 + running * frame * 400 } },
        "blkio_stats": { "io_service_bytes_recursive": [{ "op": "read", "value": used / 4 }, { "op": "write", "value": used / 64 }] },
    })
}

// Invented figures: a bigger image uses more.
fn cpu_permille(container: &Container) -> u64 {
    1 + container.release.megabytes / 40
}

fn memory(container: &Container) -> u64 {
    (container.release.size() / 3).min(container.service.memory_limit().unwrap_or(MEMORY))
}
