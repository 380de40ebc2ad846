//! `container.stats`: one computed sample from the endless statistics socket.

use arcane_common::Result;
use arcane_common::text::bytes;
use arcane_engine::Reader;
use serde::Serialize;

use super::ContainerId;
use crate::model::{Container, Status};
use crate::usage::{Bytes, ContainerUsage};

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
    /// The same sizes as numbers.
    bytes: Bytes,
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
    let usage = ContainerUsage::measure(cx, &container.id).await?;
    let (counted, limits) = (&usage.bytes, &container.host_config);
    let whose = if limits.memory > 0 {
        "limit"
    } else {
        "host, no limit"
    };
    Ok(Usage {
        cpu_percent: usage.cpu_percent,
        cpu_limit: (limits.nano_cpus > 0).then(|| limits.nano_cpus as f64 / 1e9),
        memory: format!("{} ({whose})", usage.memory()),
        processes: usage.processes,
        received: bytes(counted.received),
        sent: bytes(counted.sent),
        disk_read: bytes(counted.disk_read),
        disk_written: bytes(counted.disk_written),
        bytes: usage.bytes,
    })
}
