//! Starts the real binary against the simulated Arcane, and watches the two.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod answers;

use arcane_catalog::Generation;
use arcane_demo::{Demo, Options};
use arcane_harness::described::{DESCRIPTIONS, Description};
use arcane_harness::{Client, Launch, Stub, ToolResult};
use serde_json::{Value, json};

/// One Arcane of each generation.
pub const VERSIONS: [&str; 2] = ["v2.9.0", "v3.0.0"];

/// The setting for a test that counts requests, to which those of a helper container would add.
pub const NO_CHECKPOINTS: (&str, &str) = ("ARCANE_MCP_CHECKPOINT_KEEP", "0");

/// The simulation with the routes and the bugs that `version` has, held to that version's description.
pub async fn demo_of(version: &'static str) -> Demo {
    let (generation, description) = described(version);
    let document = generation.built_in();
    let demo = Demo::start(Options { document, version }).await.unwrap();
    demo.hold_to(&description.document);
    demo
}

/// What describes the requests of a version, and what its replies.
pub fn described(version: &str) -> (Generation, &'static Description) {
    match version.starts_with("v3") {
        true => (Generation::V3, &DESCRIPTIONS[2]),
        false => (Generation::V2, &DESCRIPTIONS[1]),
    }
}

pub async fn demo() -> Demo {
    demo_of(VERSIONS[0]).await
}

/// The binary with no settings.
pub fn program() -> Launch {
    Launch::new(env!("CARGO_BIN_EXE_arcane-mcp"))
}

/// The binary, set up for the Arcane at `url` with the simulation's admin key.
pub fn server(url: &str) -> Launch {
    program()
        .env("ARCANE_URL", url)
        .env("ARCANE_API_KEY", arcane_demo::API_KEY)
}

/// A simulated Arcane, and a client of a server that has these settings.
pub async fn connected(settings: &[(&str, &str)]) -> (Demo, Client) {
    let demo = demo().await;
    let client = with(server(demo.url()), settings).start().await;
    (demo, client)
}

/// The same, with a stub between the server and the simulation.
pub async fn stubbed(settings: &[(&str, &str)]) -> (Demo, Stub, Client) {
    stubbed_of(VERSIONS[0], settings).await
}

pub async fn stubbed_of(version: &'static str, settings: &[(&str, &str)]) -> (Demo, Stub, Client) {
    let demo = demo_of(version).await;
    let stub = Stub::start(demo.url()).await;
    let client = with(server(stub.url()), settings).start().await;
    (demo, stub, client)
}

pub fn with(launch: Launch, settings: &[(&str, &str)]) -> Launch {
    settings
        .iter()
        .fold(launch, |launch, (name, value)| launch.env(name, value))
}

/// Cancels a request, and waits until the server has read that.
pub async fn cancel(client: &Client, id: u64) {
    client
        .notify("notifications/cancelled", json!({"requestId": id}))
        .await;
    catch_up(client).await;
}

/// Messages are read in order, so once this one is answered the server has read all before it.
pub async fn catch_up(client: &Client) {
    client.request("tools/list", json!({})).await.unwrap();
}

/// The arguments that name the work, if the result says that it goes on.
pub fn running_id(result: &ToolResult) -> Option<Value> {
    let answer = &result.0["structuredContent"];
    let id = answer.get("activityId")?;
    (answer["status"] == "running").then(|| json!({"activityId": id}))
}

/// Follows a result for as long as it says that the work goes on.
pub async fn to_the_end(client: &Client, mut result: ToolResult) -> ToolResult {
    while let Some(id) = running_id(&result) {
        result = client.act("activity.wait", id).await;
    }
    result
}

/// Sends SIGTERM to the client's server.
#[cfg(unix)]
pub async fn terminate(client: &Client) {
    let kill = format!("kill -TERM {}", client.pid());
    let status = tokio::process::Command::new("sh")
        .args(["-c", &kill])
        .status()
        .await;
    assert!(status.unwrap().success());
}

/// The operations of the requests that could have changed something.
pub fn writes(demo: &Demo) -> Vec<String> {
    demo.requests()
        .into_iter()
        .filter(|seen| seen.method != "GET")
        .map(|seen| seen.operation)
        .collect()
}

/// The member `name` of each item of a list.
pub fn column(items: &Value, name: &str) -> Vec<String> {
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item[name].as_str().unwrap_or_default().to_owned())
        .collect()
}

/// Waits until `condition` holds. The bound only turns a hang into a failure.
#[track_caller]
pub fn eventually(mut condition: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    let caller = std::panic::Location::caller();
    async move {
        for _ in 0..1_200 {
            if condition().await {
                return;
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        panic!("the condition at {caller} never held");
    }
}
