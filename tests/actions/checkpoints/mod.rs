//! Every change can be taken back. The simulation plays the helper container, on files that are only text.

mod backups;
mod coverage;
mod damage;
mod destroy;
mod kept;
mod prunes;
mod stopping;
mod stored;
mod transfer;
mod turns;
mod undo;
mod unprotected;
mod upgrades;

use arcane_demo::{Demo, Facts};
use arcane_harness::{Act, Client, Request, Stub, ToolResult};
use serde_json::{Value, json};

use crate::support::{column, server};

/// An Arcane whose own restore loses data, and one of each generation whose restore does not.
const ALL_VERSIONS: [&str; 3] = ["v2.8.1", "v2.9.0", "v3.0.0"];
const EDGE: &str = "5e1f7c52-3b0a-4d6e-9a41-7c2d8e90b6f3";
const VAULT_PREFIX: &str = "arcane-mcp-checkpoints-";
const INDEX: &str = "checkpoints/index.json";

/// What a user would miss: no checkpoints or images, and no anonymous volume that no container has.
fn state(demo: &Demo) -> Facts {
    let is_incidental = |path: &str| match path.split('/').collect::<Vec<_>>()[..] {
        ["volume", name, ..] => name.starts_with(VAULT_PREFIX) || name.len() == 64,
        ["image", ..] | ["tag", "ghcr.io", ..] => true,
        _ => false,
    };
    let mut facts = demo.facts();
    facts.retain(|path, _| !is_incidental(path));
    facts
}

/// Fails with only the facts that differ, since the home lab has hundreds.
#[track_caller]
fn assert_state(demo: &Demo, expected: &Facts) {
    let now = state(demo);
    let paths: std::collections::BTreeSet<&String> = now.keys().chain(expected.keys()).collect();
    let differences: Vec<String> = paths
        .into_iter()
        .filter(|path| now.get(*path) != expected.get(*path))
        .map(|path| format!("{path}: {:?}, not {:?}", now.get(path), expected.get(path)))
        .collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[track_caller]
fn assert_says(result: &ToolResult, phrase: &str) {
    result.value();
    assert!(
        result.text().contains(phrase),
        "no {phrase:?} in: {}",
        result.text()
    );
}

/// The name of the one volume that holds checkpoints.
fn vault(demo: &Demo) -> String {
    let facts = demo.facts();
    let mut volumes = facts.keys().filter_map(|path| path.strip_prefix("volume/"));
    volumes
        .find(|name| name.starts_with(VAULT_PREFIX))
        .unwrap()
        .to_owned()
}

fn is_up(demo: &Demo, container: &str) -> bool {
    demo.facts()[&format!("container/{container}")].ends_with(" up")
}

/// The arguments of a call on the project `blog`.
fn blog(mut params: Value) -> Value {
    params["projectId"] = "blog".into();
    params
}

fn checkpoint(id: &str) -> Value {
    json!({"checkpointId": id})
}

async fn set_env(client: &Client, name: &str, value: &str) -> ToolResult {
    client
        .act("project.set_env", blog(json!({"set": {name: value}})))
        .await
}

/// Gives the ID of the checkpoint.
async fn save(client: &Client, project: &str) -> String {
    let created = client
        .act("checkpoint.create", json!({"projectId": project}))
        .await;
    created.value()["id"].as_str().unwrap().to_owned()
}

async fn listed(client: &Client) -> Vec<String> {
    column(
        &client.act("checkpoint.list", json!({})).await.value()["items"],
        "id",
    )
}

/// A new process has only what is stored on the host to go by.
async fn undo_anew(demo: &Demo, project: &str) -> ToolResult {
    let client = server(demo.url()).start().await;
    client
        .confirm("project.undo", json!({"projectId": project}))
        .await
}

async fn deploy(client: &Client, name: &str, compose: &str) {
    client
        .act(
            "project.create",
            json!({"name": name, "composeContent": compose}),
        )
        .await
        .value();
    client
        .act("project.up", json!({"projectId": name, "verifySeconds": 0}))
        .await
        .value();
}

/// Does `act` for the requests that pass a test, and forwards the rest.
fn when(stub: &Stub, test: impl Fn(&Request) -> bool + Send + 'static, act: Act) {
    stub.set_rule(move |request| {
        if test(request) {
            act.clone()
        } else {
            Act::Forward
        }
    });
}

fn saves_a_project(request: &Request) -> bool {
    request.method == "PUT" && request.path().contains("/projects/")
}

/// Changes an index or a manifest behind the server's back.
fn edit_json(demo: &Demo, path: &str, change: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_str(&demo.volume_file(&vault(demo), path).unwrap()).unwrap();
    change(&mut json);
    demo.write_volume_file(&vault(demo), path, &json.to_string());
}

/// The anonymous volume that the blog's worker has now.
async fn scratch(client: &Client) -> String {
    let worker = client
        .act("container.get", json!({"containerId": "blog-worker-1"}))
        .await;
    worker.value()["mounts"][0]["name"]
        .as_str()
        .unwrap()
        .to_owned()
}
