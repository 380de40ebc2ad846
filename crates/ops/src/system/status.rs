//! `system.health` and `system.stats`.

use arcane_common::{Result, Untrusted};
use arcane_engine::Reader;
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{DockerInfo, NoArgs};
use crate::usage::{HostUsage, Share};

#[derive(Serialize)]
#[serde(tag = "status", rename = "healthy", rename_all = "camelCase")]
pub struct Healthy {
    docker_version: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    hostname: String,
    cpu_percent: f64,
    cpus: i64,
    memory: String,
    disk: String,
    gpus: Option<Untrusted<Value>>,
    bytes: Bytes,
}

/// The sizes of [`Stats`] as numbers.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bytes {
    memory: i64,
    memory_total: i64,
    disk: i64,
    disk_total: i64,
}

/// Arcane's own health route answers 500 on a healthy host up to 2.8.0, so Docker is asked instead.
pub async fn health(cx: Reader, _: NoArgs) -> Result<Healthy> {
    Ok(Healthy {
        docker_version: cx.get(DockerInfo::GET, json!({})).await?.server_version,
    })
}

/// What is free on the disk that Arcane watches, which is mostly Docker's too.
pub async fn free_disk(cx: &Reader) -> Option<u64> {
    let Share(used, total) = HostUsage::measure(cx).await.ok()?.disk();
    u64::try_from(total - used).ok().filter(|_| total > 0)
}

pub async fn stats(cx: Reader, _: NoArgs) -> Result<Stats> {
    let seen = HostUsage::measure(&cx).await?;
    let (memory, disk) = (seen.memory(), seen.disk());
    Ok(Stats {
        cpu_percent: seen.cpu_percent(),
        hostname: seen.hostname,
        cpus: seen.cpu_count,
        memory: memory.to_string(),
        disk: disk.to_string(),
        gpus: seen.gpus,
        bytes: Bytes {
            memory: memory.0,
            memory_total: memory.1,
            disk: disk.0,
            disk_total: disk.1,
        },
    })
}
