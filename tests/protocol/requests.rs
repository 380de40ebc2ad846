//! The settings and the requests that these tests share.

use arcane_harness::Client;
use serde_json::{Value, json};

use crate::support::{server, with};

pub const SURFACE: &str = "ARCANE_MCP_TOOL_SURFACE";
pub const SURFACES: [&str; 3] = ["dynamic", "meta", "individual"];
pub const EXCLUDE: &str = "ARCANE_MCP_EXCLUDE_TOOLS";
pub const READ_ONLY: (&str, &str) = ("ARCANE_MCP_READ_ONLY", "true");
pub const SAFE_MODE: (&str, &str) = ("ARCANE_MCP_SAFE_MODE", "true");
pub const NO_RATE_LIMIT: (&str, &str) = ("ARCANE_MCP_RATE_LIMIT", "0");

/// The ID of the simulation's second host.
pub const EDGE: &str = "5e1f7c52-3b0a-4d6e-9a41-7c2d8e90b6f3";
pub const INVALID_PARAMS: i64 = -32602;

/// A server that has read Arcane's document.
pub async fn bound(url: &str, settings: &[(&str, &str)]) -> Client {
    let client = with(server(url), settings).start().await;
    wait_until_bound(&client).await;
    client
}

/// Makes the server read Arcane's document. Before that, a slow machine gets built-in listings.
pub async fn wait_until_bound(client: &Client) {
    read(client, "arcane://version").await;
}

/// The entries that a list method gives under `member`.
pub async fn list(client: &Client, method: &str, member: &str) -> Value {
    let mut result = client.request(method, json!({})).await.unwrap();
    assert!(result["nextCursor"].is_null());
    result[member].take()
}

pub async fn tools(client: &Client) -> Value {
    list(client, "tools/list", "tools").await
}

pub async fn try_read(client: &Client, uri: &str) -> Result<Value, Value> {
    client.request("resources/read", json!({"uri": uri})).await
}

pub async fn read_text(client: &Client, uri: &str) -> String {
    let result = try_read(client, uri)
        .await
        .unwrap_or_else(|error| panic!("{uri}: {error}"));
    result["contents"][0]["text"].as_str().unwrap().to_owned()
}

pub async fn read(client: &Client, uri: &str) -> Value {
    serde_json::from_str(&read_text(client, uri).await).unwrap()
}

pub async fn project_id(client: &Client, name: &str) -> String {
    let projects = read(client, "arcane://environment/0/projects").await;
    let project = projects["items"]
        .as_array()
        .unwrap()
        .iter()
        .find(|project| project["name"] == name);
    project.unwrap()["id"].as_str().unwrap().to_owned()
}

/// Each data resource, filled in, with its action and that action's arguments.
pub fn data_resources(project_id: &str) -> [(String, &'static str, Value); 8] {
    let on_host = |rest: &str| format!("arcane://environment/0{rest}");
    let whole = json!({"environmentId": "0", "limit": -1});
    [
        (
            "arcane://environments".to_owned(),
            "environment.list",
            json!({"limit": -1}),
        ),
        (
            "arcane://version".to_owned(),
            "server.app_version",
            json!({}),
        ),
        (
            on_host(""),
            "environment.get",
            json!({"environmentId": "0"}),
        ),
        (on_host("/containers"), "container.list", whole.clone()),
        (
            on_host("/container/web"),
            "container.get",
            json!({"containerId": "web"}),
        ),
        (on_host("/projects"), "project.list", whole.clone()),
        (
            on_host(&format!("/project/{project_id}")),
            "project.get",
            json!({"projectId": project_id}),
        ),
        (on_host("/images"), "image.list", whole),
    ]
}

pub async fn prompt(client: &Client, name: &str, arguments: Value) -> Result<Value, Value> {
    client
        .request("prompts/get", json!({"name": name, "arguments": arguments}))
        .await
}

/// Each prompt with its required arguments.
pub fn prompt_calls() -> [(&'static str, Value); 5] {
    [
        ("diagnose_container", json!({"containerId": "web"})),
        ("update_project_images", json!({"projectId": "blog"})),
        ("security_report", json!({})),
        ("backup_volume", json!({"volumeName": "blog_data"})),
        ("rollback_service", json!({"serviceId": "api"})),
    ]
}

/// The parameters of a completion. `of` is a template or the name of a prompt.
pub fn completion(of: &str, argument: &str, typed: &str, chosen: Value) -> Value {
    let reference = if of.contains("://") {
        json!({"type": "ref/resource", "uri": of})
    } else {
        json!({"type": "ref/prompt", "name": of})
    };
    json!({"ref": reference, "argument": {"name": argument, "value": typed}, "context": {"arguments": chosen}})
}

/// The values that are offered.
pub async fn complete(client: &Client, params: Value) -> Vec<String> {
    let mut result = client.request("completion/complete", params).await.unwrap();
    serde_json::from_value(result["completion"]["values"].take()).unwrap()
}
