//! Calls a second over HTTP for 100 keys at once, against the rate at which the stub serves them directly.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use axum::body::Bytes;
use reqwest::{Client, RequestBuilder};
use serde_json::json;
use tokio::process::{Child, Command};
use tokio::task::JoinSet;

use super::Bench;
use super::contender::READ_TOOL;
use super::measure::{cpu_time, median, peak_resident};
use super::replay::COUNTS;
use crate::report::{Targets, table};
use crate::simulated::direct_client;

const KEYS: usize = 100;
const CALLS_PER_KEY: usize = 100;
const TURNS: usize = 11;
const PROTOCOL: &str = "2026-07-28";

struct Turn {
    per_second: f64,
    errors: Vec<anyhow::Error>,
}

pub async fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let client = direct_client()?;
    let (server, url) = serve(bench, &client).await?;
    let pid = server.id().context("the server has ended")?;
    let meta = json!({"io.modelcontextprotocol/protocolVersion": PROTOCOL, "io.modelcontextprotocol/clientCapabilities": {}});
    let params = json!({"name": READ_TOOL, "arguments": {"action": "container.counts"}, "_meta": meta});
    let body =
        Bytes::from(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string());
    let direct = |key: &str| client.get(format!("{}{COUNTS}", bench.arcane.url)).header("X-API-Key", key);
    let through = |key: &str| {
        (client.post(format!("{url}/mcp")).header("X-Arcane-API-Key", key).body(body.clone()))
            .header("Content-Type", "application/json")
            .header("Accept", "application/json, text/event-stream")
            .header("MCP-Protocol-Version", PROTOCOL)
            .header("Mcp-Method", "tools/call")
            .header("Mcp-Name", READ_TOOL)
    };

    // The first call of each key opens its connections.
    let mut errors = turn(direct, 1).await.errors;
    errors.extend(turn(through, 1).await.errors);
    let (mut rates, cpu_before) = ([Vec::new(), Vec::new()], cpu_time(pid)?);
    for _ in 0..bench.samples(TURNS) {
        let turns = [turn(direct, CALLS_PER_KEY).await, turn(through, CALLS_PER_KEY).await];
        for (turn, rates) in turns.into_iter().zip(&mut rates) {
            rates.push(turn.per_second);
            errors.extend(turn.errors);
        }
    }
    let calls = bench.samples(TURNS) * KEYS * CALLS_PER_KEY;
    let cpu = format!("{:.3}", (cpu_time(pid)? - cpu_before) / calls as f64);
    let [direct, through] = rates.map(|rates| median(&rates));
    let rows = [
        ["The stub directly".to_owned(), format!("{direct:.0}"), String::new(), String::new()],
        [
            "Through arcane-mcp".to_owned(),
            format!("{through:.0}"),
            cpu,
            format!("{:.1}", peak_resident(pid)?),
        ],
    ];
    table(["HTTP, 100 keys at once", "Calls a second", "CPU ms a call", "Peak MiB"], rows);
    targets.at_least("Rate over HTTP, against the stub's", through / direct, 0.25, "×");
    errors.iter().take(1).for_each(|error| eprintln!("The first error over HTTP: {error:#}"));
    targets.check(format!("Errors in {calls} calls over HTTP: none"), errors.len(), errors.is_empty());
    Ok(())
}

/// Starts the server on a free loopback port, and gives its address once it is healthy.
async fn serve(bench: &Bench, client: &Client) -> Result<(Child, String)> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.to_string();
    let mut server = Command::new(bench.ours.program())
        .args(["--http", "--http-addr", &address, "--url", &bench.arcane.url, "--rate-limit", "0"])
        .env_clear()
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let url = format!("http://{address}");
    for _ in 0..500 {
        if let Some(status) = server.try_wait()? {
            bail!("`--http` ended with {status}");
        }
        if client.get(format!("{url}/health")).send().await.is_ok() {
            return Ok((server, url));
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    bail!("`--http` never answered at /health")
}

/// Every key makes its calls one after another, and all keys at once.
async fn turn(request: impl Fn(&str) -> RequestBuilder, calls_per_key: usize) -> Turn {
    let began = Instant::now();
    let mut callers = JoinSet::new();
    for number in 0..KEYS {
        let request = request(&format!("arc_{number:064x}")).timeout(Duration::from_secs(30));
        callers.spawn(async move {
            let mut errors = Vec::new();
            for _ in 0..calls_per_key {
                errors.extend(get_counts(request.try_clone()).await.err());
            }
            errors
        });
    }
    let errors = callers.join_all().await.into_iter().flatten().collect();
    Turn { per_second: (KEYS * calls_per_key) as f64 / began.elapsed().as_secs_f64(), errors }
}

async fn get_counts(request: Option<RequestBuilder>) -> Result<()> {
    let reply = request.context("the request cannot be repeated")?.send().await?.text().await?;
    ensure!(reply.contains("\"totalContainers\""), "no counts in: {reply}");
    Ok(())
}
