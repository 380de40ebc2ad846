//! A server that is measured: how to start it, and how to ask it for the container list.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use arcane_harness::{Client, Launch, Stub, ToolResult};
use serde_json::{Value, json};

use crate::programs::CommandLine;

pub const READ_TOOL: &str = "arcane_read_action";
const URL_MARK: &str = "{url}";

pub struct Contender {
    pub name: String,
    command: CommandLine,
    tool: String,
    arguments: Value,
}

impl Contender {
    /// Default settings, the audit log included, apart from the limit on calls a second.
    pub fn ours(program: PathBuf) -> Self {
        let variables = [
            ("ARCANE_URL", URL_MARK),
            ("ARCANE_API_KEY", arcane_demo::API_KEY),
            ("ARCANE_MCP_RATE_LIMIT", "0"),
        ];
        let variables = variables
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        Self {
            name: "arcane-mcp".to_owned(),
            command: CommandLine {
                variables,
                program,
                arguments: Vec::new(),
            },
            tool: READ_TOOL.to_owned(),
            arguments: json!({"action": "container.list", "params": {"limit": -1}}),
        }
    }

    /// Its one tool does nothing, so a call shows what the protocol alone costs.
    pub fn floor(program: PathBuf) -> Self {
        Self {
            name: "bare rmcp".to_owned(),
            command: CommandLine {
                variables: Vec::new(),
                program,
                arguments: Vec::new(),
            },
            tool: "nothing".to_owned(),
            arguments: json!({}),
        }
    }

    pub fn peer([name, command, tool, arguments]: &[String; 4]) -> Result<Self> {
        // Without it the peer would call its default address, which may be a real Arcane.
        ensure!(
            command.contains(URL_MARK),
            "the command of {name} needs {URL_MARK} for Arcane's address"
        );
        Ok(Self {
            name: name.clone(),
            command: command
                .parse()
                .with_context(|| format!("the command of {name}"))?,
            tool: tool.clone(),
            arguments: serde_json::from_str(arguments)
                .with_context(|| format!("the arguments of {name}"))?,
        })
    }

    pub fn program(&self) -> &Path {
        &self.command.program
    }

    /// Spawns it for the Arcane at `url`, and makes the handshake.
    pub async fn start(&self, url: &str) -> Client {
        let mut launch = Launch::new(self.program());
        for (name, value) in &self.command.variables {
            launch = launch.env(name, &value.replace(URL_MARK, url));
        }
        for argument in &self.command.arguments {
            launch = launch.arg(&argument.replace(URL_MARK, url));
        }
        launch.start().await
    }

    pub async fn list_containers(&self, client: &Client) -> Result<ToolResult> {
        succeed(client, &self.tool, self.arguments.clone())
            .await
            .with_context(|| self.name.clone())
    }

    /// The paths and queries that a fresh process requests for its first container list.
    pub async fn first_requests(&self, url: &str) -> Result<Vec<String>> {
        let witness = Stub::start(url).await;
        self.list_containers(&self.start(witness.url()).await)
            .await?;
        Ok(witness
            .requests()
            .into_iter()
            .map(|request| request.target)
            .collect())
    }
}

/// Calls a tool. An error is quick, so it must not pass for a result.
pub async fn succeed(client: &Client, tool: &str, arguments: Value) -> Result<ToolResult> {
    let result = client.tool(tool, arguments).await;
    ensure!(!result.is_error(), "{tool} failed: {}", result.text());
    Ok(result)
}
