//! `config`: prints what a client needs to start this server. The key is never printed.

use anyhow::Result;
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::settings::declared::{API_KEY, DEMO, HTTP, URL};

const KEY_PLACEHOLDER: &str = "YOUR_ARCANE_API_KEY";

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
}

pub fn print(client: Client, settings: &Settings) -> Result<()> {
    // Desktop clients do not search the shell's PATH.
    let command = std::env::current_exe()?.to_string_lossy().into_owned();
    let args = Vec::from_iter(settings.demo.then_some("--demo"));
    let url = settings
        .engine
        .connection
        .address()
        .unwrap_or("https://arcane.example.com");
    let key = if matches!(client, Client::VsCode) {
        "${input:arcane-api-key}"
    } else {
        KEY_PLACEHOLDER
    };
    let mut env = if settings.demo {
        vec![]
    } else {
        vec![(URL.variable, url), (API_KEY.variable, key)]
    };
    // An exclusion or a mode that was dropped here would be a nasty surprise.
    let others = settings.given.iter().filter(|(name, _)| {
        ![URL.variable, DEMO.variable].contains(name) && !name.starts_with(HTTP.variable)
    });
    env.extend(others.map(|(name, value)| (*name, value.as_str())));

    let mut server =
        json!({"command": command, "args": args, "env": env.iter().copied().collect::<Value>()});
    let text = match client {
        Client::VsCode => {
            server["type"] = "stdio".into();
            let input = json!({"type": "promptString", "id": "arcane-api-key", "description": "Arcane API key", "password": true});
            format!(
                "{:#}",
                json!({"inputs": [input], "servers": {"arcane": server}})
            )
        }
        // JSON's strings and lists of strings are valid TOML.
        Client::Codex => {
            let env: Vec<String> = env
                .iter()
                .map(|(name, value)| format!("{name} = {}", json!(value)))
                .collect();
            format!(
                "[mcp_servers.arcane]\ncommand = {}\nargs = {}\nenv = {{ {} }}",
                server["command"],
                server["args"],
                env.join(", ")
            )
        }
        _ => format!("{:#}", json!({"mcpServers": {"arcane": server}})),
    };
    super::printing::print(&text);

    let file = match client {
        Client::ClaudeCode => ".mcp.json in your project",
        Client::ClaudeDesktop => "claude_desktop_config.json (Settings, Developer, Edit Config)",
        Client::VsCode => ".vscode/mcp.json",
        Client::Cursor => "~/.cursor/mcp.json",
        Client::Codex => "~/.codex/config.toml",
        Client::GeminiCli => "~/.gemini/settings.json",
    };
    let then = if text.contains(KEY_PLACEHOLDER) {
        format!(", and put your key in place of {KEY_PLACEHOLDER}")
    } else {
        String::new()
    };
    eprintln!("Add this to {file}{then}.");
    Ok(())
}
