//! Calls a second over HTTP for 100 keys at once, against the rate at which the stub serves them directly.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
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
const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";
const SESSION: &str = "Mcp-Session-Id";

#[derive(Default)]
struct Turns {
    rates: Vec<f64>,
    errors: Vec<anyhow::Error>,
}

pub async fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let client = direct_client()?;
    let keys: Vec<String> = (0..KEYS)
        .map(|number| format!("arc_{number:064x}"))
        .collect();
    let counts = format!("{}{COUNTS}", bench.arcane.url);
    let direct: Vec<_> = keys
        .iter()
        .map(|key| client.get(&counts).header("X-API-Key", key))
        .collect();
    let calls = bench.samples(TURNS) * KEYS * CALLS_PER_KEY;
    let mut rows = Vec::new();
    for protocol in [MODERN, LEGACY] {
        let (server, url) = serve(bench, &client).await?;
        let pid = server.id().context("the server has ended")?;
        let through = try_join_all(
            keys.iter()
                .map(|key| tool_call(&client, &url, key, protocol)),
        )
        .await?;

        // The first call of each key opens its connections.
        let (mut warm_up, mut of_stub, mut ours) = <(Turns, Turns, Turns)>::default();
        warm_up.take(&direct, 1).await;
        warm_up.take(&through, 1).await;
        let cpu_before = cpu_time(pid)?;
        for _ in 0..bench.samples(TURNS) {
            of_stub.take(&direct, CALLS_PER_KEY).await;
            ours.take(&through, CALLS_PER_KEY).await;
        }
        let (stubs_rate, rate) = (median(&of_stub.rates), median(&ours.rates));
        rows.push([
            protocol.to_owned(),
            format!("{stubs_rate:.0}"),
            format!("{rate:.0}"),
            format!("{:.2}", rate / stubs_rate),
            format!("{:.3}", (cpu_time(pid)? - cpu_before) / calls as f64),
            format!("{:.1}", peak_resident(pid)?),
        ]);
        let errors: Vec<_> = [warm_up, of_stub, ours]
            .into_iter()
            .flat_map(|turns| turns.errors)
            .collect();
        errors
            .iter()
            .take(1)
            .for_each(|error| eprintln!("The first error over HTTP: {error:#}"));
        targets.check(
            format!("Errors in {calls} calls in {protocol}: none"),
            errors.len(),
            errors.is_empty(),
        );
    }
    table(
        [
            "HTTP, 100 keys at once",
            "Stub's calls a second",
            "Ours",
            "Share",
            "CPU ms a call",
            "Peak MiB",
        ],
        rows,
    );
    Ok(())
}

/// The request for the counts that a client of this protocol repeats. A legacy one first opens its session.
async fn tool_call(
    client: &Client,
    url: &str,
    key: &str,
    protocol: &str,
) -> Result<RequestBuilder> {
    let post = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        (client
            .post(format!("{url}/mcp"))
            .header("X-Arcane-API-Key", key)
            .body(message.to_string()))
        .header("Content-Type", "application/json")
        .header("Accept", "application/json, text/event-stream")
        .header("MCP-Protocol-Version", protocol)
    };
    let params = json!({"name": READ_TOOL, "arguments": {"action": "container.counts"}});
    let mut call = json!({"id": 1, "method": "tools/call", "params": params});
    if protocol == MODERN {
        call["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": protocol, "io.modelcontextprotocol/clientCapabilities": {}});
        return Ok(post(call)
            .header("Mcp-Method", "tools/call")
            .header("Mcp-Name", READ_TOOL));
    }
    let hello = json!({"protocolVersion": protocol, "capabilities": {}, "clientInfo": {"name": "bench", "version": "0"}});
    let greeted = post(json!({"id": 0, "method": "initialize", "params": hello}))
        .send()
        .await?;
    let session = greeted
        .headers()
        .get(SESSION)
        .context("no session was opened")?;
    post(json!({"method": "notifications/initialized"}))
        .header(SESSION, session)
        .send()
        .await?
        .error_for_status()?;
    Ok(post(call).header(SESSION, session))
}

/// Starts the server on a free loopback port, and gives its address once it is healthy.
async fn serve(bench: &Bench, client: &Client) -> Result<(Child, String)> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
        .local_addr()?
        .to_string();
    let mut server = Command::new(bench.ours.program())
        .args([
            "--http",
            "--http-addr",
            &address,
            "--url",
            &bench.arcane.url,
            "--rate-limit",
            "0",
        ])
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

impl Turns {
    /// Every key repeats its request, one after another, and all keys at once.
    async fn take(&mut self, requests: &[RequestBuilder], repeats: usize) {
        let began = Instant::now();
        let mut callers = JoinSet::new();
        for request in requests {
            let request = request
                .try_clone()
                .map(|request| request.timeout(Duration::from_secs(30)));
            callers.spawn(async move {
                let mut errors = Vec::new();
                for _ in 0..repeats {
                    errors.extend(
                        get_counts(request.as_ref().and_then(RequestBuilder::try_clone))
                            .await
                            .err(),
                    );
                }
                errors
            });
        }
        self.errors
            .extend(callers.join_all().await.into_iter().flatten());
        self.rates
            .push((requests.len() * repeats) as f64 / began.elapsed().as_secs_f64());
    }
}

async fn get_counts(request: Option<RequestBuilder>) -> Result<()> {
    let reply = request
        .context("the request cannot be repeated")?
        .send()
        .await?
        .text()
        .await?;
    ensure!(
        reply.contains("\"totalContainers\""),
        "no counts in: {reply}"
    );
    Ok(())
}
