//! `container.stats`: one computed sample from the endless statistics socket.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use arcane_common::text::bytes;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Frame, Reader, Socket, reported};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ContainerId;
use crate::model::{Container, Status};

/// Frames come every second or two.
const FRAME_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Serialize)]
#[serde(untagged)]
pub enum Stats {
    Running(Box<Usage>),
    Idle { state: Status, note: &'static str },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub cpu_percent: f64,
    /// In CPUs.
    pub cpu_limit: Option<f64>,
    pub memory: String,
    processes: Option<i64>,
    received: String,
    sent: String,
    disk_read: String,
    disk_written: String,
    bytes: Bytes,
}

/// The sizes of [`Usage`] as numbers.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bytes {
    memory: i64,
    /// The host's memory, if the container has no limit.
    memory_limit: i64,
    received: i64,
    sent: i64,
    disk_read: i64,
    disk_written: i64,
}

/// So many bytes of so many.
pub struct Share(pub i64, pub i64);

/// Docker's own statistics, which leave out whatever the kernel does not count.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Sample {
    cpu_stats: Cpu,
    memory_stats: Memory,
    pids_stats: Processes,
    blkio_stats: Disks,
    networks: Option<HashMap<String, Traffic>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cpu {
    cpu_usage: CpuUsage,
    system_cpu_usage: i64,
    online_cpus: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CpuUsage {
    total_usage: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Memory {
    usage: i64,
    limit: i64,
    stats: Cache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cache {
    inactive_file: i64,
    total_inactive_file: i64,
}

#[derive(Default, Deserialize)]
struct Processes {
    current: Option<i64>,
}

#[derive(Default, Deserialize)]
struct Disks {
    io_service_bytes_recursive: Option<Vec<DiskCount>>,
}

#[derive(Deserialize)]
struct DiskCount {
    op: String,
    value: i64,
}

#[derive(Deserialize)]
struct Traffic {
    rx_bytes: i64,
    tx_bytes: i64,
}

pub async fn stats(cx: Reader, args: ContainerId) -> Result<Stats> {
    // The socket is silent for a missing container, and gives zeros for a stopped one.
    let container = Container::get(&cx, &args.container_id).await?;
    Ok(match container.state.status {
        Status::Running => Stats::Running(Box::new(usage(&cx, &container).await?)),
        state => Stats::Idle {
            state,
            note: "It is not running, so it uses nothing.",
        },
    })
}

pub async fn usage(cx: &Reader, container: &Container) -> Result<Usage> {
    let request = cx
        .request("container.stats", json!({"containerId": container.id}))
        .await?;
    let mut socket = cx.socket(&request, &[]).await?;
    let (first, second): (Sample, Sample) =
        (sample(&mut socket).await?, sample(&mut socket).await?);
    let spent =
        |time: fn(&Cpu) -> i64| (time(&second.cpu_stats) - time(&first.cpu_stats)).max(0) as f64;
    let cpus = second.cpu_stats.online_cpus.max(1) as f64;
    let cpu =
        spent(|cpu| cpu.cpu_usage.total_usage) / spent(|cpu| cpu.system_cpu_usage).max(1.0) * cpus;

    let (counted, limits) = (second.bytes(), &container.host_config);
    let whose = if limits.memory > 0 {
        "limit"
    } else {
        "host, no limit"
    };
    Ok(Usage {
        cpu_percent: (cpu * 1_000.0).round() / 10.0,
        cpu_limit: (limits.nano_cpus > 0).then(|| limits.nano_cpus as f64 / 1e9),
        memory: format!("{} ({whose})", Share(counted.memory, counted.memory_limit)),
        processes: second.pids_stats.current,
        received: bytes(counted.received),
        sent: bytes(counted.sent),
        disk_read: bytes(counted.disk_read),
        disk_written: bytes(counted.disk_written),
        bytes: counted,
    })
}

/// The next frame of a statistics socket.
pub async fn sample<T: DeserializeOwned>(socket: &mut Socket) -> Result<T> {
    #[derive(Deserialize)]
    struct Failure {
        error: String,
    }
    match tokio::time::timeout(FRAME_TIMEOUT, socket.next()).await {
        Err(_) => Err(Error::new(Fault::Timeout, "Arcane sent no statistics.").hint("Try again.")),
        Ok(Some(Frame::Text(text))) => match serde_json::from_str(&text) {
            Ok(Failure { error }) => Err(reported(&error)),
            Err(_) => serde_json::from_str(&text).map_err(|_| reported(&text)),
        },
        Ok(_) => Err(Error::new(
            Fault::HostOffline,
            "The statistics socket closed with no sample.",
        )
        .hint("The host may be offline; `environment.list` shows its status.")),
    }
}

impl Sample {
    fn bytes(&self) -> Bytes {
        let Memory {
            usage,
            limit,
            stats,
        } = &self.memory_stats;
        let networks = || self.networks.iter().flat_map(HashMap::values);
        let disk = |operation: &str| {
            let counts = self.blkio_stats.io_service_bytes_recursive.iter().flatten();
            counts
                .filter(|count| count.op.eq_ignore_ascii_case(operation))
                .map(|count| count.value)
                .sum()
        };
        Bytes {
            // As in `docker stats`, cache that the kernel can take back is not counted.
            memory: (usage - stats.inactive_file.max(stats.total_inactive_file)).max(0),
            memory_limit: *limit,
            received: networks().map(|network| network.rx_bytes).sum(),
            sent: networks().map(|network| network.tx_bytes).sum(),
            disk_read: disk("read"),
            disk_written: disk("write"),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(used, total) = *self;
        write!(
            f,
            "{} of {}, {}%",
            bytes(used),
            bytes(total),
            (used as f64 / total.max(1) as f64 * 100.0).round()
        )
    }
}
