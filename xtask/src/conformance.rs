//! Runs the official MCP conformance suite against `arcane-mcp --demo --http`, in both eras.
//!
//! Most of its scenarios call tools and prompts that only its own example server has. These are the rest.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use crate::programs;
use crate::simulated::direct_client;

const SUITE: &str = "@modelcontextprotocol/conformance@0.2.0-alpha.12";
const OLDEST_NODE: u32 = 22;
const NPX: &str = if cfg!(windows) { "npx.cmd" } else { "npx" };

const IN_BOTH_ERAS: [&str; 5] = [
    "tools-list",
    "resources-list",
    "prompts-list",
    "dns-rebinding-protection",
    "server-sse-multiple-streams",
];
const IN_ONE_ERA: [(&str, &[&str]); 2] = [
    (
        "2025-11-25",
        &[
            "server-initialize",
            "ping",
            "server-session-lifecycle",
            "server-sse-polling",
        ],
    ),
    (
        "2026-07-28",
        &[
            "caching",
            "sep-2164-resource-not-found",
            "http-header-validation",
            "input-required-result-unsupported-methods",
            "server-stateless",
        ],
    ),
];
/// The checks within those scenarios that need a tool of the example server.
const NEED_FIXTURES: [&str; 5] = [
    "server-sse-disconnect-resume",
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
];

#[derive(clap::Args)]
pub struct Options {
    /// The arcane-mcp to check, in place of a debug build of this checkout
    #[arg(long, value_parser = programs::existing_file)]
    binary: Option<PathBuf>,
}

#[tokio::main]
pub async fn run(options: Options, root: &Path) -> Result<()> {
    require_node().await?;
    let (_server, upstream) = start_server(&programs::server(options.binary, "dev")?).await?;
    let url = start_proxy(upstream).await?;

    let mut out = std::io::stdout();
    let (mut passed, mut failed) = (0, 0);
    for (version, own) in IN_ONE_ERA {
        for scenario in IN_BOTH_ERAS.iter().chain(own) {
            let folder = root.join("target/conformance").join(version).join(scenario);
            let checks = run_scenario(&url, version, scenario, &folder).await?;
            let (good, bad): (Vec<_>, Vec<_>) = checks
                .iter()
                .filter(|check| is_counted(check))
                .partition(|check| check["status"] == "SUCCESS");
            ensure!(
                !good.is_empty() || !bad.is_empty(),
                "{scenario} checked nothing in {version}"
            );
            writeln!(
                out,
                "{version} {scenario}: {} of {} checks",
                good.len(),
                good.len() + bad.len()
            )?;
            for check in &bad {
                writeln!(
                    out,
                    "  {} {}: {}",
                    check["status"], check["id"], check["errorMessage"]
                )?;
            }
            (passed, failed) = (passed + good.len(), failed + bad.len());
        }
    }
    writeln!(
        out,
        "Left out, for want of the example server's tools: {}",
        NEED_FIXTURES.join(", ")
    )?;
    writeln!(out, "{passed} passed, {failed} failed")?;
    ensure!(failed == 0, "the suite's reports are in target/conformance");
    Ok(())
}

/// A warning is a broken SHOULD, and counts as a failure.
fn is_counted(check: &Value) -> bool {
    ["SUCCESS", "FAILURE", "WARNING"]
        .iter()
        .any(|status| check["status"] == *status)
        && !NEED_FIXTURES.iter().any(|id| check["id"] == *id)
}

async fn require_node() -> Result<()> {
    let need = format!("the conformance suite needs Node {OLDEST_NODE} or newer on PATH");
    let output = Command::new("node")
        .arg("--version")
        .output()
        .await
        .context(need.clone())?;
    let version = String::from_utf8_lossy(&output.stdout);
    let major = version
        .trim_start_matches('v')
        .split('.')
        .next()
        .and_then(|major| major.parse::<u32>().ok());
    ensure!(
        major >= Some(OLDEST_NODE),
        "{need}, and found {}",
        version.trim()
    );
    Ok(())
}

/// The server, which ends when it is dropped, and the URL of its endpoint.
async fn start_server(binary: &Path) -> Result<(Child, String)> {
    let mut command = Command::new(binary);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("ARCANE_")) {
        command.env_remove(name);
    }
    command
        .args(["--demo", "--http", "--http-addr", "127.0.0.1:0"])
        .stderr(Stdio::piped());
    let mut server = command
        .kill_on_drop(true)
        .spawn()
        .context("arcane-mcp cannot be run")?;

    let mut log = BufReader::new(server.stderr.take().context("arcane-mcp has no log")?).lines();
    while let Some(line) = log.next_line().await? {
        match serde_json::from_str::<Value>(&line) {
            Ok(Value::Object(record)) => {
                let Some(url) = record.get("url").and_then(Value::as_str) else {
                    continue;
                };
                tokio::spawn(async move {
                    tokio::io::copy(log.get_mut(), &mut tokio::io::sink()).await
                });
                return Ok((server, url.to_owned()));
            }
            _ => eprintln!("{line}"),
        }
    }
    bail!("arcane-mcp ended before it listened")
}

/// The suite cannot send a key, so this adds one. It leaves the rest alone, Host and Origin included.
async fn start_proxy(upstream: String) -> Result<String> {
    let client = direct_client()?;
    let forward = async move |request: Request| {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX)
            .await
            .map_err(|_| StatusCode::BAD_REQUEST)?;
        let request = client
            .request(parts.method, upstream)
            .headers(parts.headers)
            .body(body);
        let response = request
            .header("X-Arcane-API-Key", arcane_demo::API_KEY)
            .send()
            .await;
        response
            .map(|response| Response::<reqwest::Body>::from(response).map(Body::new))
            .map_err(|_| StatusCode::BAD_GATEWAY)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().fallback(forward)).into_future());
    Ok(url)
}

/// The checks that the scenario made.
async fn run_scenario(
    url: &str,
    version: &str,
    scenario: &str,
    folder: &Path,
) -> Result<Vec<Value>> {
    if folder.exists() {
        std::fs::remove_dir_all(folder)?;
    }
    std::fs::create_dir_all(folder)?;
    let output = Command::new(NPX)
        .args(["--yes", "--prefer-offline", SUITE, "server", "--url", url])
        .args([
            "--scenario",
            scenario,
            "--spec-version",
            version,
            "--output-dir",
        ])
        .arg(folder)
        .output()
        .await
        .context("npx cannot be run")?;
    // The suite makes one folder, named for the time.
    let run = std::fs::read_dir(folder)?.flatten().next();
    let report = run.and_then(|run| std::fs::read(run.path().join("checks.json")).ok());
    let said = [output.stdout, output.stderr].concat();
    let report = report.with_context(|| {
        format!(
            "{scenario} left no report:\n{}",
            String::from_utf8_lossy(&said)
        )
    })?;
    Ok(serde_json::from_slice(&report)?)
}
