//! The statistics sockets. Their figures are invented: a bigger image uses more.

use std::time::Duration;

use axum::extract::ws::Message;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Answer, Call, socket};
use crate::host::{CPUS, Container, Host, MEMORY, Phase};

/// A frame at once and one a second. The first has no earlier CPU reading to compare with.
pub fn of_container(host: &mut Host, call: &Call) -> Answer {
    let reference = call.path("containerId").to_owned();
    let (mut frames, mut failed) = (0, false);
    socket(host, Duration::from_secs(1), move |host, _| {
        frames += 1;
        let frame = match host
            .reach_daemon()
            .and_then(|()| host.container(&reference))
        {
            Ok(container) => sample(container, frames),
            Err(_) if std::mem::replace(&mut failed, true) => return None,
            Err(cause) => {
                json!({ "error": format!("Failed to stream container stats: {cause}"), "timestamp": host.now().to_string() })
            }
        };
        Some(vec![Message::text(frame.to_string())])
    })
}

pub fn of_system(host: &mut Host, call: &Call) -> Answer {
    let seconds = call.query("interval").parse().unwrap_or(2).clamp(1, 3600);
    socket(host, Duration::from_secs(seconds), |host, _| {
        let running = || {
            host.containers
                .iter()
                .filter(|container| container.phase() == Phase::Running)
        };
        let frame = json!({
            "cpuUsage": running().map(cpu_permille).sum::<u64>() as f64 / (10 * CPUS) as f64, "cpuCount": CPUS,
            "memoryUsage": running().map(memory).sum::<u64>(), "memoryTotal": MEMORY,
            "diskUsage": host.images.iter().map(|image| image.release.size()).sum::<u64>(), "diskTotal": 500_u64 << 30,
            "architecture": "amd64", "platform": "linux", "hostname": host.hostname(), "gpuCount": 0,
        });
        Some(vec![Message::text(frame.to_string())])
    })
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
    let (used, limit) = (
        running * memory(container),
        container.service.memory_limit().unwrap_or(MEMORY),
    );
    json!({
        "id": container.id, "name": format!("/{}", container.name), "read": Timestamp::now().to_string(),
        "cpu_stats": cpu(frame), "precpu_stats": cpu(frame - 1), "pids_stats": { "current": running * 3 },
        "memory_stats": { "usage": used, "limit": running * limit, "stats": { "inactive_file": used / 8 } },
        "networks": { "eth0": { "rx_bytes": used / 16 + running * frame * 900, "tx_bytes": used / 32 + running * frame * 400 } },
        "blkio_stats": { "io_service_bytes_recursive": [{ "op": "read", "value": used / 4 }, { "op": "write", "value": used / 64 }] },
    })
}

fn cpu_permille(container: &Container) -> u64 {
    1 + container.release.megabytes / 40
}

fn memory(container: &Container) -> u64 {
    (container.release.size() / 3).min(container.service.memory_limit().unwrap_or(MEMORY))
}
