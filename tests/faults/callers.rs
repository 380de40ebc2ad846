//! A client that cancels, vanishes or stops reading.

use arcane_harness::{Act, Client, Ending, Era, Gate, Stub};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::oneshot::Receiver;

use crate::support::{cancel, demo, eventually, server, stubbed};
use crate::{STREAM, assert_recovers, begun, deploy, forum, on_writes, read, writes_sent};

/// Starts a call that asks for progress.
async fn begin(client: &Client, action: &str, params: Value) -> (u64, Receiver<Value>) {
    let arguments = json!({"action": action, "params": params});
    let call = json!({"name": "arcane_execute_action", "arguments": arguments, "_meta": {"progressToken": "p"}});
    client.begin("tools/call", call).await
}

/// A deploy that reports once, and goes on only when the gate opens.
fn held_deploy(gate: &Gate) -> Act {
    let rest = Act::Raw(
        b"{\"log\":\"later\"}\n{\"done\":true}\n".into(),
        Ending::Close,
    );
    let start = begun(&[STREAM], "{\"log\":\"first\"}\n");
    Act::Write(start, gate.before(rest).into())
}

#[tokio::test]
async fn a_cancelled_read_hangs_up_and_gets_no_response() {
    let demo = demo().await;
    for era in Era::BOTH {
        let stub = Stub::start(demo.url()).await;
        let client = server(stub.url()).era(era).start().await;
        stub.on("/containers", Act::Raw(Vec::new(), Ending::Stall));
        let (id, response) = begin(&client, "container.list", json!({})).await;
        eventually(async || stub.count("/containers") == 1).await;
        cancel(&client, id).await;
        eventually(async || stub.in_flight() == 0).await;
        assert_recovers(&stub, &client).await;
        assert_eq!(client.audit_log().await[0]["outcome"], "cancelled");
        assert!(response.await.is_err());
    }
}

#[tokio::test]
async fn a_cancelled_write_goes_on_in_silence() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let gate = Gate::default();
    on_writes(&stub, held_deploy(&gate));
    let (id, response) = begin(&client, "project.up", forum()).await;
    eventually(async || !client.notifications().is_empty()).await;
    cancel(&client, id).await;
    let heard = client.notifications();
    gate.open();
    eventually(async || client.stderr().contains("project.up")).await;
    assert_recovers(&stub, &client).await;
    assert_eq!((client.notifications(), writes_sent(&stub)), (heard, 1));
    assert_eq!(client.audit_log().await[0]["outcome"], "ok");
    assert!(response.await.is_err());
}

#[tokio::test]
async fn a_write_that_outlasts_the_wait_is_collected_later() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_WAIT", "200ms")]).await;
    let gate = Gate::default();
    on_writes(&stub, held_deploy(&gate));
    let running = deploy(&client).await.value();
    assert_eq!(running["status"], "running");
    gate.open();
    let wait = async || {
        client
            .act(
                "activity.wait",
                json!({"activityId": running["activityId"]}),
            )
            .await
            .value()
    };
    eventually(async || wait().await["status"] == "deployed").await;
    assert_eq!(writes_sent(&stub), 1);
}

#[tokio::test]
async fn when_the_client_vanishes_the_server_ends_and_records_what_was_left_open() {
    let (_demo, stub, client) = stubbed(&[]).await;
    on_writes(&stub, held_deploy(&Gate::default()));
    begin(&client, "project.up", forum()).await;
    eventually(async || writes_sent(&stub) == 1).await;
    let _deaf = client.stop_reading().await;
    let (status, log) = client.finish().await;
    assert!(status.success(), "{log}");
    assert!(log.contains("unknown"), "{log}");
    assert_eq!(writes_sent(&stub), 1);
}

#[tokio::test]
async fn a_client_that_stops_reading_holds_up_no_work_and_loses_no_answer() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let deaf = client.stop_reading().await;
    // Together these are far more than a pipe holds.
    let calls =
        join_all((0..20).map(|_| begin(&client, "container.list", json!({"detail": "full"}))))
            .await;
    eventually(async || client.stderr().matches("container.list").count() >= calls.len()).await;
    let (_, deployed) = begin(&client, "project.up", forum()).await;
    eventually(async || client.stderr().contains("project.up")).await;
    drop(deaf);
    for (_, response) in calls {
        assert!(response.await.unwrap()["result"]["structuredContent"]["items"].is_array());
    }
    assert_eq!(
        deployed.await.unwrap()["result"]["structuredContent"]["status"],
        "deployed"
    );
    assert_eq!(writes_sent(&stub), 1);
    read(&client).await.value();
}
