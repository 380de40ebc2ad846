//! The three ways into the server.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use arcane_harness::{Client, Launch};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::bench::http::{MODERN, await_health, post, stateless_call};
use crate::simulated::direct_client;

/// No call of the benchmark is told to come back later.
const WAIT: &str = "10m";

#[derive(Clone, Copy)]
pub enum Door {
    Stdio,
    Http,
    CommandLine,
}

pub struct Doors {
    binary: PathBuf,
    url: String,
    key: String,
    stdio: Client,
    http: reqwest::Client,
    http_url: String,
    _http_server: Child,
}

impl Doors {
    pub async fn open(binary: &Path, url: &str, key: &str) -> Result<Self> {
        let launch = Launch::new(binary)
            .env("ARCANE_URL", url)
            .env("ARCANE_API_KEY", key);
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut server = Command::new(binary);
        server.args([
            "--http",
            "--url",
            url,
            "--wait",
            WAIT,
            "--http-addr",
            &address.to_string(),
        ]);
        let mut server = server
            .env_clear()
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let (http, http_url) = (direct_client()?, format!("http://{address}"));
        await_health(&mut server, &http, &http_url).await?;
        Ok(Self {
            binary: binary.to_owned(),
            url: url.to_owned(),
            key: key.to_owned(),
            stdio: launch.env("ARCANE_MCP_WAIT", WAIT).start().await,
            http,
            http_url,
            _http_server: server,
        })
    }

    /// Makes a confirmed call, which must succeed.
    pub async fn call(&self, door: Door, action: &str, params: &Value) -> Result<()> {
        let (has_failed, words) = match door {
            Door::Stdio => {
                let result = self.stdio.confirm(action, params.clone()).await;
                (result.is_error(), result.text().to_owned())
            }
            Door::Http => {
                let arguments = json!({"action": action, "params": params, "confirm": true});
                let post = |message| post(&self.http, &self.http_url, &self.key, MODERN, message);
                let reply = stateless_call(post, "arcane_execute_action", arguments)
                    .send()
                    .await?;
                let reply = reply.error_for_status()?.text().await?;
                (
                    !reply.contains("structuredContent") || reply.contains(r#""isError":true"#),
                    reply,
                )
            }
            Door::CommandLine => {
                let mut launch = Launch::new(&self.binary)
                    .arg("call")
                    .arg(action)
                    .arg("--confirm");
                for (name, value) in params.as_object().into_iter().flatten() {
                    let text = value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned);
                    launch = launch.arg(&format!("{name}={text}"));
                }
                let launch = launch
                    .env("ARCANE_URL", &self.url)
                    .env("ARCANE_API_KEY", &self.key);
                let output = launch.output().await;
                (
                    !output.status.success(),
                    String::from_utf8([output.stdout, output.stderr].concat())?,
                )
            }
        };
        ensure!(!has_failed, "{action}: {words}");
        Ok(())
    }
}
