//! Calls tools as an assistant would, and keeps count of what that costs.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use arcane_common::Json;
use arcane_harness::{Client, ToolResult, tokens};
use serde_json::{Value, json};

use crate::meter::Meter;

/// Ends a job whose work never does.
const MAX_WAITS: usize = 10;

pub struct Assistant {
    client: Client,
    meter: Meter,
    pub spent: Cost,
    heard: String,
    is_verbose: bool,
}

#[derive(Default, Clone, Copy)]
pub struct Cost {
    pub calls: usize,
    /// Of each result, the larger form counts.
    pub tokens: usize,
    pub requests: usize,
    pub time: Duration,
    /// The part of the time in which Arcane was busy.
    pub arcanes_time: Duration,
}

impl Assistant {
    /// The client's server reaches Arcane through the meter.
    pub fn new(client: Client, meter: Meter, is_verbose: bool) -> Self {
        Self {
            client,
            meter,
            spent: Cost::default(),
            heard: String::new(),
            is_verbose,
        }
    }

    /// Makes what a job takes for granted, which is no part of its cost.
    pub async fn prepare(&mut self, action: &str, params: Value) -> Result<()> {
        let before = self.spent;
        self.change(action, params).await?;
        self.spent = before;
        Ok(())
    }

    pub fn has_heard(&self, text: &str) -> bool {
        self.heard.contains(text)
    }

    /// What the server costs in every conversation, before any call.
    pub async fn standing_tokens(&self) -> Result<usize> {
        let listing = self
            .client
            .request("tools/list", json!({}))
            .await
            .map_err(|error| anyhow!("{error}"))?;
        Ok(tokens(&listing["tools"].to_string())
            + tokens(self.client.greeting.text("instructions")))
    }

    pub async fn read(&mut self, action: &str, params: Value) -> Result<Value> {
        succeeded(
            self.follow(
                "arcane_read_action",
                json!({"action": action, "params": params}),
            )
            .await?,
        )
    }

    pub async fn change(&mut self, action: &str, params: Value) -> Result<Value> {
        succeeded(self.attempt(action, params).await?)
    }

    /// A change that may end in an error. The user asked for it, so it is confirmed.
    pub async fn attempt(&mut self, action: &str, params: Value) -> Result<ToolResult> {
        self.follow(
            "arcane_execute_action",
            json!({"action": action, "params": params, "confirm": true}),
        )
        .await
    }

    /// Ends the server, and gives all its results, notifications and stderr.
    pub async fn everything_heard(self) -> String {
        let notifications = Value::from(self.client.notifications());
        let (_, stderr) = self.client.finish().await;
        format!("{}{notifications}{stderr}", self.heard)
    }

    /// Makes a call, and waits for it for as long as it answers `running`.
    async fn follow(&mut self, tool: &str, arguments: Value) -> Result<ToolResult> {
        let mut result = self.call(tool, arguments).await;
        for _ in 0..MAX_WAITS {
            let answer = &result.0["structuredContent"];
            let Some(id) = answer
                .get("activityId")
                .filter(|_| answer["status"] == "running")
            else {
                return Ok(result);
            };
            let wait = json!({"action": "activity.wait", "params": {"activityId": id}});
            result = self.call("arcane_read_action", wait).await;
        }
        Err(anyhow!("still running after {MAX_WAITS} waits"))
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let began = Instant::now();
        let result = self.client.tool(tool, arguments).await;
        self.spent.time += began.elapsed();
        let reading = self.meter.read(began);
        self.spent.arcanes_time += reading.busy;
        self.spent.requests += reading.requests;
        self.spent.calls += 1;
        self.spent.tokens += result.tokens();
        if self.is_verbose {
            eprintln!("{}", result.text());
        }
        self.heard += &result.0.to_string();
        result
    }
}

fn succeeded(result: ToolResult) -> Result<Value> {
    ensure!(!result.is_error(), "{}", result.text());
    Ok(result.value())
}
