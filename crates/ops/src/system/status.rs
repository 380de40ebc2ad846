//! `system.health` and `system.stats`.

use arcane_common::{Result, Untrusted};
use arcane_engine::Reader;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::container::{Share, sample};
use crate::model::{DockerInfo, NoArgs};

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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sample {
    hostname: String,
    cpu_usage: f64,
    cpu_count: i64,
    memory_usage: i64,
    memory_total: i64,
    disk_usage: i64,
    disk_total: i64,
    gpus: Option<Untrusted<Value>>,
}

/// Arcane's own health route answers 500 on a healthy host up to 2.8.0, so Docker is asked instead.
pub async fn health(cx: Reader, _: NoArgs) -> Result<Healthy> {
    Ok(Healthy {
        docker_version: cx.get(DockerInfo::GET, json!({})).await?.server_version,
    })
}

/// What is free on the disk that Arcane watches, which is mostly Docker's too.
pub async fn free_disk(cx: &Reader) -> Option<u64> {
    let request = cx.request("system.stats", json!({})).await.ok()?;
    let seen: Sample = sample(&mut cx.socket(&request, &[("interval", "1")]).await.ok()?)
        .await
        .ok()?;
    u64::try_from(seen.disk_total - seen.disk_usage)
        .ok()
        .filter(|_| seen.disk_total > 0)
}

pub async fn stats(cx: Reader, _: NoArgs) -> Result<Stats> {
    let mut socket = cx.socket(&cx.own_request(), &[("interval", "1")]).await?;
    let seen: Sample = sample(&mut socket).await?;
    Ok(Stats {
        hostname: seen.hostname,
        cpu_percent: (seen.cpu_usage * 10.0).round() / 10.0,
        cpus: seen.cpu_count,
        memory: Share(seen.memory_usage, seen.memory_total).to_string(),
        disk: Share(seen.disk_usage, seen.disk_total).to_string(),
        gpus: seen.gpus,
        bytes: Bytes {
            memory: seen.memory_usage,
            memory_total: seen.memory_total,
            disk: seen.disk_usage,
            disk_total: seen.disk_total,
        },
    })
}
