//! Tasks: long work, for a client that follows it by itself.

use arcane_demo::{API_KEY, NARROW_KEY};
use arcane_harness::{Act, Gate, ToolResult};
use serde_json::{Value, json};

use crate::client::{Caller, LEGACY, Server, answered, call, served, stop_web, stubbed};
use crate::support::{eventually, writes};

const PATIENT: (&str, &str) = ("ARCANE_MCP_WAIT", "1h");

fn with_tasks(server: &Server, key: &str) -> Caller {
    server.modern(key).declaring("tasks", json!({}))
}

/// The parameters that name the task which the call becomes.
async fn begin(caller: &Caller, call: Value) -> Value {
    let created = caller.request("tools/call", call).await;
    assert_eq!(
        (&created["resultType"], &created["status"]),
        (&json!("task"), &json!("working")),
        "{created}"
    );
    json!({"taskId": created["taskId"]})
}

async fn ended(caller: &Caller, task: &Value) -> Value {
    eventually(async || caller.request("tasks/get", task.clone()).await["status"] != "working")
        .await;
    caller.request("tasks/get", task.clone()).await
}

#[tokio::test]
async fn an_upgrade_becomes_a_task_that_only_its_caller_can_reach() {
    let (_demo, stub, server) = stubbed(&[PATIENT]).await;
    let gate = Gate::default();
    stub.on("/pull", gate.before(Act::Forward));
    let caller = with_tasks(&server, API_KEY);
    let task = begin(
        &caller,
        call(
            "project.upgrade",
            json!({"projectId": "shop", "verifySeconds": 1, "confirm": true}),
        ),
    )
    .await;
    eventually(async || stub.count("/pull") == 1).await;
    let working = caller.request("tasks/get", task.clone()).await;
    assert!(
        working["statusMessage"]
            .as_str()
            .unwrap()
            .contains("Pulling"),
        "{working}"
    );

    let other = with_tasks(&server, NARROW_KEY);
    for method in ["tasks/get", "tasks/cancel", "tasks/update"] {
        let params = json!({"taskId": task["taskId"], "inputResponses": {}});
        assert_eq!(
            other.exchange(method, params).await["error"]["code"],
            -32602
        );
    }

    gate.open();
    let done = ended(&caller, &task).await;
    assert_eq!(
        (&done["status"], &done["createdAt"]),
        (&json!("completed"), &working["createdAt"])
    );
    assert!(done["lastUpdatedAt"].as_str() > working["lastUpdatedAt"].as_str());
    assert!(
        ToolResult(done["result"].clone())
            .text()
            .contains("upgraded"),
        "{done}"
    );
}

#[tokio::test]
async fn a_quick_call_is_answered_at_once() {
    let (_demo, server) = served(&[PATIENT]).await;
    let result = with_tasks(&server, API_KEY)
        .act("project.list", json!({}))
        .await;
    assert!(result.text().contains("blog"));
}

#[tokio::test]
async fn other_clients_are_told_to_wait_as_before() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_WAIT", "50ms")]).await;
    stub.on("/projects", Gate::default().before(Act::Forward));
    let legacy = server
        .stranger(LEGACY)
        .with("X-API-Key", API_KEY)
        .declaring("tasks", json!({}));
    for caller in [server.modern(API_KEY), legacy.greet().await] {
        assert_eq!(
            caller.act("project.list", json!({})).await.value()["status"],
            "running"
        );
    }
}

#[tokio::test]
async fn a_call_that_is_slow_to_plan_still_asks_before_it_becomes_a_task() {
    let (demo, stub, server) = stubbed(&[PATIENT]).await;
    stub.on(
        "/containers/web",
        Act::After(std::time::Duration::from_secs(3), Act::Forward.into()),
    );
    let caller = with_tasks(&server, API_KEY)
        .showing_forms()
        .declaring("tasks", json!({}));
    let question = caller.request("tools/call", stop_web()).await;
    assert!(writes(&demo).is_empty());

    let gate = Gate::default();
    stub.on("/stop", gate.before(Act::Forward));
    let task = begin(&caller, answered(stop_web(), &question)).await;
    gate.open();
    assert_eq!(ended(&caller, &task).await["result"]["isError"], false);
}

#[tokio::test]
async fn a_failure_is_a_completed_task_with_its_cause() {
    let (_demo, stub, server) = stubbed(&[PATIENT]).await;
    let gate = Gate::default();
    stub.on(
        "/restart",
        gate.before(Act::json(500, &json!({"detail": "the disk is full"}))),
    );
    let caller = with_tasks(&server, API_KEY);
    let task = begin(
        &caller,
        call("container.restart", json!({"containerId": "web"})),
    )
    .await;
    gate.open();
    let done = ended(&caller, &task).await;
    assert_eq!(done["status"], "completed");
    ToolResult(done["result"].clone()).fails_with(&["the disk is full"]);
}

#[tokio::test]
async fn a_cancelled_read_is_gone_and_a_cancelled_write_says_what_it_has_done() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_WAIT", "50ms")]).await;
    let caller = with_tasks(&server, API_KEY);
    let cancel_at = async |path, call| {
        stub.on(path, Gate::default().before(Act::Forward));
        let task = begin(&caller, call).await;
        eventually(async || stub.count(path) == 1).await;
        caller.request("tasks/cancel", task.clone()).await;
        ended(&caller, &task).await
    };
    assert_eq!(
        cancel_at("/projects", call("project.list", json!({}))).await["status"],
        "cancelled"
    );
    let write = cancel_at(
        "/restart",
        call("container.restart", json!({"containerId": "web"})),
    )
    .await;
    ToolResult(write["result"].clone()).fails_with(&["cancelled", "unknown"]);
}
