//! What a container or a host uses right now, from Arcane's endless statistics sockets.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use arcane_common::text::bytes;
use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Frame, Reader, Socket, reported};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Frames come every second or two.
const FRAME_TIMEOUT: Duration = Duration::from_secs(6);
/// A file system keeps its last twentieth for root, so for most programs it is full before it says so.
const NEARLY_FULL_PERCENT: f64 = 90.0;

#[derive(Default)]
pub struct ContainerUsage {
    /// Of one CPU.
    pub cpu_percent: f64,
    pub processes: Option<i64>,
    pub bytes: Bytes,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bytes {
    pub memory: i64,
    /// The host's memory, if the container has no limit.
    pub memory_limit: i64,
    pub received: i64,
    pub sent: i64,
    pub disk_read: i64,
    pub disk_written: i64,
}

/// The disk is the one that Arcane watches, which is mostly Docker's too.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostUsage {
    pub hostname: String,
    cpu_usage: f64,
    pub cpu_count: i64,
    memory_usage: i64,
    memory_total: i64,
    disk_usage: i64,
    disk_total: i64,
    pub gpus: Option<Untrusted<Value>>,
}

/// So many bytes of so many.
#[derive(Clone, Copy)]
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

impl ContainerUsage {
    /// It takes a second, since the use of CPU is the difference between two samples.
    pub async fn measure(cx: &Reader, container_id: &str) -> Result<Self> {
        let request = cx
            .request("container.stats", json!({"containerId": container_id}))
            .await?;
        let mut socket = cx.socket(&request, &[]).await?;
        let (first, second): (Sample, Sample) =
            (sample(&mut socket).await?, sample(&mut socket).await?);
        let spent = |time: fn(&Cpu) -> i64| {
            (time(&second.cpu_stats) - time(&first.cpu_stats)).max(0) as f64
        };
        let cpus = second.cpu_stats.online_cpus.max(1) as f64;
        let cpu = spent(|cpu| cpu.cpu_usage.total_usage)
            / spent(|cpu| cpu.system_cpu_usage).max(1.0)
            * cpus;

        Ok(Self {
            cpu_percent: to_tenths(cpu * 100.0),
            processes: second.pids_stats.current,
            bytes: second.bytes(),
        })
    }

    pub fn memory(&self) -> Share {
        Share(self.bytes.memory, self.bytes.memory_limit)
    }
}

impl HostUsage {
    pub async fn measure(cx: &Reader) -> Result<Self> {
        let request = cx.request("system.stats", json!({})).await?;
        sample(&mut cx.socket(&request, &[("interval", "1")]).await?).await
    }

    /// Of all CPUs together.
    pub fn cpu_percent(&self) -> f64 {
        to_tenths(self.cpu_usage)
    }

    pub fn memory(&self) -> Share {
        Share(self.memory_usage, self.memory_total)
    }

    pub fn disk(&self) -> Share {
        Share(self.disk_usage, self.disk_total)
    }
}

impl Share {
    pub fn percent(self) -> f64 {
        (self.0 as f64 / self.1.max(1) as f64 * 100.0).round()
    }

    pub fn is_nearly_full(self) -> bool {
        self.1 > 0 && self.percent() >= NEARLY_FULL_PERCENT
    }
}

pub fn to_tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}

/// The next frame of a statistics socket.
async fn sample<T: DeserializeOwned>(socket: &mut Socket) -> Result<T> {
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
        write!(
            f,
            "{} of {}, {}%",
            bytes(self.0),
            bytes(self.1),
            self.percent()
        )
    }
}
