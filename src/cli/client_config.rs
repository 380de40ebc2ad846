//! `config`: prints what a client needs to start this server, or with `--http` to connect to it. The key is
//! never printed.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::mcp::READING_TOOLS;
use crate::settings::Settings;
use crate::settings::declared::{API_KEY, DEMO, HTTP, PUBLIC_URL, URL};

const KEY_PLACEHOLDER: &str = "YOUR_ARCANE_API_KEY";
const KEY_INPUT: &str = "${input:arcane-api-key}";
const KEY_HEADER: &str = "X-Arcane-API-Key";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    #[value(name = "vscode", alias = "vs-code")]
    VsCode,
    Cursor,
    Codex,
    #[value(alias = "gemini")]
    GeminiCli,
    Opencode,
}

/// How the client reaches the server.
enum Way {
    Stdio {
        command: String,
        args: Vec<&'static str>,
        env: Value,
    },
    /// With OAuth there are no headers.
    Http { url: String, headers: Option<Value> },
}

pub fn print(client: Client, settings: &Settings) -> Result<()> {
    let key = match client {
        _ if settings.demo => arcane_demo::API_KEY,
        Client::VsCode => KEY_INPUT,
        _ => KEY_PLACEHOLDER,
    };
    let way = match settings.http {
        false => stdio(settings, key)?,
        true => Way::Http {
            url: settings.listener.endpoint(),
            headers: settings
                .listener
                .oauth
                .is_none()
                .then(|| json!({KEY_HEADER: key})),
        },
    };
    let text = client.configuration(way)?;
    super::printing::print(&text);
    let then = match text.contains(KEY_PLACEHOLDER) {
        true => format!(", and put your key in place of {KEY_PLACEHOLDER}"),
        false => String::new(),
    };
    eprintln!("Add this to {}{then}.", client.file());
    Ok(())
}

fn stdio(settings: &Settings, key: &str) -> Result<Way> {
    let address = settings.engine.connection.address();
    let connection = [
        (
            URL.variable,
            address.unwrap_or("https://arcane.example.com"),
        ),
        (API_KEY.variable, key),
    ];
    // An exclusion or a mode that was dropped here would be a nasty surprise.
    let others = settings.given.iter().filter(|(name, _)| {
        let is_of_http = name.starts_with(HTTP.variable) || name.starts_with("ARCANE_MCP_OAUTH");
        !is_of_http && ![URL.variable, DEMO.variable, PUBLIC_URL.variable].contains(name)
    });
    Ok(Way::Stdio {
        // Desktop clients do not search the shell's PATH.
        command: std::env::current_exe()?.to_string_lossy().into_owned(),
        args: Vec::from_iter(settings.demo.then_some("--demo")),
        env: (connection.into_iter().filter(|_| !settings.demo))
            .chain(others.map(|(name, value)| (*name, value.as_str())))
            .collect(),
    })
}

impl Client {
    fn configuration(self, way: Way) -> Result<String> {
        let server = self.entry(way)?;
        let document = match self {
            Self::ClaudeCode | Self::ClaudeDesktop | Self::Cursor => {
                json!({"mcpServers": {"arcane": server}})
            }
            Self::VsCode => {
                let input = json!({"type": "promptString", "id": "arcane-api-key", "description": "Arcane API key", "password": true});
                let inputs =
                    Vec::from_iter(server.to_string().contains(KEY_INPUT).then_some(input));
                json!({"inputs": inputs, "servers": {"arcane": server}})
            }
            Self::Codex => {
                return Ok(format!(
                    "[mcp_servers.arcane]\n{}",
                    toml_members(&server).join("\n")
                ));
            }
            // With nobody to ask, it hides each tool that is not allowed beforehand.
            Self::GeminiCli => {
                let allowed = READING_TOOLS.map(|tool| format!("mcp_arcane_{tool}"));
                json!({"mcpServers": {"arcane": server}, "tools": {"allowed": allowed}})
            }
            // By itself it asks about no tool, and it cannot show this server's questions.
            Self::Opencode => {
                let allowed = READING_TOOLS.map(|tool| (format!("arcane_{tool}"), "allow"));
                let rules: Value = [("arcane_*".to_owned(), "ask")]
                    .into_iter()
                    .chain(allowed)
                    .collect();
                json!({"mcp": {"arcane": server}, "permission": rules})
            }
        };
        Ok(format!("{document:#}"))
    }

    fn entry(self, way: Way) -> Result<Value> {
        let mut entry = match (self, way) {
            (Self::Opencode, Way::Stdio { command, args, env }) => {
                json!({"type": "local", "command": Value::from_iter([&*command].into_iter().chain(args)), "environment": env})
            }
            (Self::VsCode, Way::Stdio { command, args, env }) => {
                json!({"command": command, "args": args, "env": env, "type": "stdio"})
            }
            (_, Way::Stdio { command, args, env }) => {
                json!({"command": command, "args": args, "env": env})
            }
            (Self::ClaudeDesktop, Way::Http { url, .. }) => {
                bail!(
                    "Claude Desktop's file takes no URL. Add {url} under Settings, Connectors, which needs OAuth"
                )
            }
            (Self::ClaudeCode | Self::VsCode, Way::Http { url, headers }) => {
                json!({"type": "http", "url": url, "headers": headers})
            }
            (Self::Cursor, Way::Http { url, headers }) => json!({"url": url, "headers": headers}),
            (Self::Codex, Way::Http { url, headers }) => {
                json!({"url": url, "http_headers": headers})
            }
            (Self::GeminiCli, Way::Http { url, headers }) => {
                json!({"httpUrl": url, "headers": headers})
            }
            (Self::Opencode, Way::Http { url, headers }) => {
                json!({"type": "remote", "url": url, "headers": headers})
            }
        };
        if let Some(members) = entry.as_object_mut() {
            members.retain(|_, value| !value.is_null());
        }
        Ok(entry)
    }

    fn file(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".mcp.json in your project",
            Self::ClaudeDesktop => "claude_desktop_config.json (Settings, Developer, Edit Config)",
            Self::VsCode => ".vscode/mcp.json",
            Self::Cursor => "~/.cursor/mcp.json",
            Self::Codex => "~/.codex/config.toml",
            Self::GeminiCli => "~/.gemini/settings.json",
            Self::Opencode => "~/.config/opencode/opencode.json",
        }
    }
}

/// JSON's strings and lists of strings are valid TOML, and every name here is a bare key.
fn toml_members(table: &Value) -> Vec<String> {
    let member = |(name, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{name} = {{ {} }}", toml_members(value).join(", ")),
        _ => format!("{name} = {value}"),
    };
    table
        .as_object()
        .into_iter()
        .flatten()
        .map(member)
        .collect()
}
