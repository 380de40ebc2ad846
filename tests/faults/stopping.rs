//! What SIGTERM does to the calls in progress on stdio.

use arcane_harness::{Act, Client, Ending, Era, Stub};
use futures_util::future::join_all;
use serde_json::json;

use crate::support::{column, demo, eventually, program, server, stubbed, terminate};
use crate::{UNKNOWN, on_writes, read, write, writes_sent};

#[tokio::test]
async fn a_stalled_write_answers_that_the_server_is_stopping_and_its_outcome_is_unknown() {
    let demo = demo().await;
    for era in Era::BOTH {
        let stub = Stub::start(demo.url()).await;
        let client = patient_client(&stub, era).await;
        on_writes(&stub, Act::Raw(Vec::new(), Ending::Stall));
        let stop = async {
            eventually(async || writes_sent(&stub) == 1).await;
            terminate(&client).await;
        };
        let (result, ()) = tokio::join!(write(&client), stop);
        result.fails_with(&["stopping"]).fails_with(&UNKNOWN);
        assert!(client.exited().await.0.success());
        assert_eq!(writes_sent(&stub), 1);
    }
}

#[tokio::test]
async fn a_half_done_prune_answers_what_is_deleted_what_is_unknown_and_what_was_not_tried() {
    let demo = demo().await;
    let stub = Stub::start(demo.url()).await;
    let client = patient_client(&stub, Era::Modern).await;
    for name in ["spare-1", "spare-2", "spare-3"] {
        client
            .act("volume.create", json!({"name": name}))
            .await
            .value();
    }
    stub.on("/spare-2", Act::Raw(Vec::new(), Ending::Stall));
    let earlier = stub.count("/spare-2");
    let stop = async {
        eventually(async || stub.count("/spare-2") > earlier).await;
        terminate(&client).await;
    };
    let (result, ()) = tokio::join!(client.confirm("volume.prune", json!({"all": true})), stop);

    let answer = result.failure("cancelled");
    assert_eq!(answer["deleted"], json!(["nas", "spare-1"]));
    assert_eq!(column(&answer["failed"], "volume"), ["spare-2"]);
    assert_eq!(column(&answer["failed"], "fault"), ["outcome_unknown"]);
    assert_eq!(answer["notTried"], json!(["spare-3"]));
    assert!(client.exited().await.0.success());
    let facts = demo.facts();
    let is_there = |name| facts.contains_key(&format!("volume/{name}"));
    assert_eq!(
        ["nas", "spare-1", "spare-3"].map(is_there),
        [false, false, true]
    );
}

#[tokio::test]
async fn a_stalled_read_answers_only_that_the_server_is_stopping() {
    let demo = demo().await;
    let stub = Stub::start(demo.url()).await;
    let client = patient_client(&stub, Era::Modern).await;
    stub.on("/containers", Act::Raw(Vec::new(), Ending::Stall));
    let stop = async {
        eventually(async || stub.count("/containers") == 1).await;
        terminate(&client).await;
    };
    let (result, ()) = tokio::join!(read(&client), stop);
    assert!(!result.fails_with(&["stopping"]).text().contains("unknown"));
    assert!(client.exited().await.0.success());
}

#[tokio::test]
async fn a_client_that_has_stopped_reading_does_not_hold_up_the_stop() {
    let (_demo, _stub, client) = stubbed(&[]).await;
    let _deaf = client.stop_reading().await;
    // Together these are far more than a pipe holds.
    let arguments = json!({"action": "container.list", "params": {"detail": "full"}});
    let call = json!({"name": "arcane_read_action", "arguments": arguments});
    let calls = join_all((0..20).map(|_| client.begin("tools/call", call.clone()))).await;
    eventually(async || client.stderr().matches("container.list").count() >= calls.len()).await;
    terminate(&client).await;
    assert!(client.exited().await.0.success());
}

#[tokio::test]
async fn a_server_whose_client_has_not_begun_stops_too() {
    let client = program().era(Era::Modern).start().await;
    // A ping begins nothing, but its answer shows that the server is up.
    client.request("ping", json!({})).await.unwrap();
    terminate(&client).await;
    assert!(client.exited().await.0.success());
}

/// Its calls end by nothing but the stop.
async fn patient_client(stub: &Stub, era: Era) -> Client {
    server(stub.url())
        .env("ARCANE_MCP_WAIT", "1h")
        .env("ARCANE_MCP_TIMEOUT", "1h")
        .era(era)
        .start()
        .await
}
