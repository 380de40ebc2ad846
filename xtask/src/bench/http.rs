//! Calls a second over HTTP for 100 keys at once, against a bare rmcp server that forwards the same request.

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
pub const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";
const SESSION: &str = "Mcp-Session-Id";

#[derive(Default)]
struct Turns {
    rates: Vec<f64>,
    errors: Vec<anyhow::Error>,
}

/// A running server, the request that each key repeats to it, and what has been measured.
struct Served {
    process: Child,
    requests: Vec<RequestBuilder>,
    turns: Turns,
}

pub(super) async fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let client = direct_client()?;
    let counts = format!("{}{COUNTS}", bench.arcane.url);
    let calls = bench.samples(TURNS) * KEYS * CALLS_PER_KEY;
    let mut rows = Vec::new();
    for protocol in [MODERN, LEGACY] {
        let mut ours = Command::new(bench.ours.program());
        ours.args([
            "--http",
            "--url",
            &bench.arcane.url,
            "--rate-limit",
            "0",
            "--http-addr",
        ]);
        let mut ours = Served::start(ours, None, &client, protocol).await?;
        let mut bare = Command::new(std::env::current_exe()?);
        bare.arg("forward");
        let mut bare = Served::start(bare, Some(&counts), &client, protocol).await?;

        for _ in 0..bench.samples(TURNS) {
            for served in [&mut bare, &mut ours] {
                served.turns.take(&served.requests, CALLS_PER_KEY).await;
            }
        }
        for (name, served) in [("bare rmcp", &bare), ("arcane-mcp", &ours)] {
            rows.push([
                format!("{name}, {protocol}"),
                format!("{:.0}", median(&served.turns.rates)),
                format!("{:.3}", cpu_time(served.pid()?)? / calls as f64),
                format!("{:.1}", peak_resident(served.pid()?)?),
            ]);
        }
        let share = median(&ours.turns.rates) / median(&bare.turns.rates);
        targets.at_least(
            &format!("Calls a second in {protocol}, against bare rmcp"),
            share,
            0.7,
            "×",
        );
        targets.at_most(
            &format!("Peak memory in {protocol}"),
            peak_resident(ours.pid()?)?,
            64.0,
            "MiB",
        );
        let errors: Vec<_> = ours.turns.errors.iter().chain(&bare.turns.errors).collect();
        if let Some(error) = errors.first() {
            eprintln!("The first error over HTTP: {error:#}");
        }
        targets.check(
            format!("Errors in {calls} calls in {protocol}: none"),
            errors.len(),
            errors.is_empty(),
        );
    }
    table(
        [
            "HTTP, 100 keys at once",
            "Calls a second",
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
    let post = |message| post(client, url, key, protocol, message);
    let arguments = json!({"action": "container.counts"});
    if protocol == MODERN {
        return Ok(stateless_call(post, READ_TOOL, arguments));
    }
    let call = json!({"id": 1, "method": "tools/call", "params": {"name": READ_TOOL, "arguments": arguments}});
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

pub fn post(
    client: &Client,
    url: &str,
    key: &str,
    protocol: &str,
    mut message: Value,
) -> RequestBuilder {
    message["jsonrpc"] = "2.0".into();
    client
        .post(format!("{url}/mcp"))
        .header("X-Arcane-API-Key", key)
        .header("Content-Type", "application/json")
        .header("Accept", "application/json, text/event-stream")
        .header("MCP-Protocol-Version", protocol)
        .body(message.to_string())
}

/// A tool call in the protocol that has no sessions.
pub fn stateless_call(
    post: impl Fn(Value) -> RequestBuilder,
    tool: &str,
    arguments: Value,
) -> RequestBuilder {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}});
    let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
    post(json!({"id": 1, "method": "tools/call", "params": params}))
        .header("Mcp-Method", "tools/call")
        .header("Mcp-Name", tool)
}

impl Served {
    /// `command` is given a free loopback address, and then `last_argument`.
    async fn start(
        mut command: Command,
        last_argument: Option<&str>,
        client: &Client,
        protocol: &str,
    ) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        command
            .arg(address.to_string())
            .args(last_argument)
            .env_clear();
        let mut process = command.stderr(Stdio::null()).kill_on_drop(true).spawn()?;
        let url = format!("http://{address}");
        await_health(&mut process, client, &url).await?;

        let keys = Vec::from_iter((0..KEYS).map(|number| format!("arc_{number:064x}")));
        let requests = try_join_all(
            keys.iter()
                .map(|key| tool_call(client, &url, key, protocol)),
        )
        .await?;
        // The first call of each key opens its connections, and its rate does not count.
        let mut turns = Turns::default();
        turns.take(&requests, 1).await;
        turns.rates.clear();
        Ok(Self {
            process,
            requests,
            turns,
        })
    }

    fn pid(&self) -> Result<u32> {
        self.process.id().context("the server has ended")
    }
}

pub async fn await_health(server: &mut Child, client: &Client, url: &str) -> Result<()> {
    for _ in 0..500 {
        if let Some(status) = server.try_wait()? {
            bail!("the server ended with {status}");
        }
        if client.get(format!("{url}/health")).send().await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    bail!("the server never answered at /health")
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
