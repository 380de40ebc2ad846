//! One computed sample from the endless statistics sockets.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest_websocket::{Message, WebSocket};
use serde_json::{Value, json};

use crate::client::failure::reported;
use crate::json::Json;
use crate::output::bytes;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

/// Frames come every second or two.
const FRAME_TIMEOUT: Duration = Duration::from_secs(6);

pub(super) async fn of_container(step: &Step) -> Result<Value> {
    // The socket is silent for a missing container, and gives zeros for a stopped one.
    let container = step
        .raw()
        .call(
            "container.get",
            json!({"containerId": step.arg("containerId")}),
        )
        .await?;
    if container["state"]["status"] != "running" {
        return Ok(
            json!({"state": container["state"]["status"], "note": "It is not running, so it uses nothing."}),
        );
    }
    let Some(mut socket) = step
        .clone()
        .with("containerId", container.text("id"))
        .socket(&[])
        .await?
    else {
        return Ok(json!({}));
    };
    let (first, second) = (frame(&mut socket).await?, frame(&mut socket).await?);

    let spent = |path: &str| (second.number(path) - first.number(path)).max(0) as f64;
    let cpus = second.number("cpu_stats.online_cpus").max(1) as f64;
    let cpu = spent("cpu_stats.cpu_usage.total_usage")
        / spent("cpu_stats.system_cpu_usage").max(1.0)
        * cpus;
    // As in `docker stats`, cache that the kernel can take back is not counted.
    let cache = second
        .number("memory_stats.stats.inactive_file")
        .max(second.number("memory_stats.stats.total_inactive_file"));
    let memory = (second.number("memory_stats.usage") - cache).max(0);
    let networks = || {
        second["networks"]
            .as_object()
            .into_iter()
            .flat_map(|networks| networks.values())
    };
    let disk = |operation: &str| {
        let entries = second.list("blkio_stats.io_service_bytes_recursive").iter();
        bytes(
            entries
                .filter(|entry| entry.text("op").eq_ignore_ascii_case(operation))
                .map(|entry| entry.number("value"))
                .sum(),
        )
    };
    let cpu_limit = container.number("hostConfig.nanoCpus") as f64 / 1e9;
    let whose = if container.number("hostConfig.memory") > 0 {
        "limit"
    } else {
        "host, no limit"
    };
    Ok(json!({
        "cpuPercent": (cpu * 1_000.0).round() / 10.0,
        "cpuLimit": (cpu_limit > 0.0).then_some(cpu_limit),
        "memory": format!("{} ({whose})", share(memory, second.number("memory_stats.limit"))),
        "processes": second["pids_stats"]["current"],
        "received": bytes(networks().map(|network| network.number("rx_bytes")).sum()),
        "sent": bytes(networks().map(|network| network.number("tx_bytes")).sum()),
        "diskRead": disk("read"),
        "diskWritten": disk("write"),
    }))
}

pub(super) async fn of_system(step: &Step) -> Result<Value> {
    let Some(mut socket) = step.socket(&[("interval", "1")]).await? else {
        return Ok(json!({}));
    };
    let sample = frame(&mut socket).await?;
    Ok(json!({
        "hostname": sample["hostname"],
        "cpuPercent": (sample["cpuUsage"].as_f64().unwrap_or_default() * 10.0).round() / 10.0,
        "cpus": sample["cpuCount"],
        "memory": share(sample.number("memoryUsage"), sample.number("memoryTotal")),
        "disk": share(sample.number("diskUsage"), sample.number("diskTotal")),
        "gpus": sample["gpus"],
    }))
}

fn share(used: i64, total: i64) -> String {
    format!(
        "{} of {}, {}%",
        bytes(used),
        bytes(total),
        (used as f64 / total.max(1) as f64 * 100.0).round()
    )
}

async fn frame(socket: &mut WebSocket) -> Result<Value> {
    loop {
        let text = match tokio::time::timeout(FRAME_TIMEOUT, socket.next()).await {
            Err(_) => {
                return Err(
                    Error::new(Fault::Timeout, "Arcane sent no statistics.").hint("Try again.")
                );
            }
            Ok(Some(Ok(Message::Text(text)))) => text,
            Ok(Some(Ok(Message::Ping(_) | Message::Pong(_)))) => continue,
            Ok(_) => {
                return Err(Error::new(
                    Fault::HostOffline,
                    "The statistics socket closed with no sample.",
                )
                .hint("The host may be offline; `environment.list` shows its status."));
            }
        };
        let frame: Value = serde_json::from_str(&text).map_err(|_| reported(&text))?;
        return frame["error"].as_str().map(reported).map_or(Ok(frame), Err);
    }
}
