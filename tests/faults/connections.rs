//! Connections that are refused, reset, stalled or cut.

use arcane_harness::{Act, Ending};
use serde_json::json;

use crate::support::{column, eventually, stubbed};
use crate::{
    JSON, UNKNOWN, assert_recovers, begun, in_turn, on_read_and_write, on_writes, read,
    read_until_it_works, write, writes_sent,
};

fn breakages() -> Vec<Act> {
    let half = r#"{"success":true,"data":[{"id":"a"#;
    let chunk = format!("{:x}\r\n{half}\r\n", half.len());
    let starts = [
        Vec::new(),
        b"HTTP/1.1 200 OK\r\nContent-Ty".to_vec(),
        begun(&[JSON], ""),
        begun(&[JSON], half),
        begun(&[JSON, "Content-Length: 900"], half),
        begun(&[JSON, "Transfer-Encoding: chunked"], &chunk),
    ];
    let endings = |start: Vec<u8>| {
        [Ending::Close, Ending::Reset].map(|ending| Act::Raw(start.clone(), ending))
    };
    starts.into_iter().flat_map(endings).collect()
}

#[tokio::test]
async fn a_refused_connection_says_that_nothing_was_sent() {
    let (_demo, mut stub, client) = stubbed(&[]).await;
    read(&client).await.value();
    stub.stop().await;
    for result in [read(&client).await, write(&client).await] {
        result.fails_with(&["cannot be reached", "Nothing was sent"]);
    }
    stub.resume();
    assert_recovers(&stub, &client).await;
    assert_eq!(writes_sent(&stub), 0);
}

#[tokio::test]
async fn a_write_that_meets_a_restart_of_arcane_has_an_unknown_outcome_and_is_not_sent_again() {
    let (_demo, mut stub, client) = stubbed(&[]).await;
    on_writes(&stub, Act::Raw(Vec::new(), Ending::Stall));
    let restart = async {
        eventually(async || writes_sent(&stub) == 1).await;
        stub.stop().await;
        stub.resume();
    };
    let (written, ()) = tokio::join!(write(&client), restart);
    written.fails_with(&UNKNOWN);
    assert_recovers(&stub, &client).await;
    assert_eq!(writes_sent(&stub), 1);
}

#[tokio::test]
async fn a_read_that_breaks_at_any_point_is_an_error_and_never_an_empty_list() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for act in breakages() {
        stub.on("/containers", act);
        read(&client).await.fails_with(&["Try again"]);
    }
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_read_that_is_reset_once_is_repeated() {
    let (_demo, stub, client) = stubbed(&[]).await;
    in_turn(&stub, "/containers", [Act::Raw(Vec::new(), Ending::Reset)]);
    assert!(read(&client).await.value()["items"].is_array());
    assert_eq!(stub.count("/containers"), 2);
}

#[tokio::test]
async fn a_write_that_breaks_at_any_point_has_an_unknown_outcome_and_is_sent_once() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for (earlier, act) in breakages().into_iter().enumerate() {
        on_writes(&stub, Act::ForwardUnheard(act.into()));
        client
            .act("volume.create", json!({"name": format!("fresh{earlier}")}))
            .await
            .fails_with(&UNKNOWN);
        assert_eq!(writes_sent(&stub), earlier + 1);
    }
    let volumes = async || {
        client
            .act("volume.list", json!({"search": "fresh"}))
            .await
            .value()
    };
    eventually(async || column(&volumes().await["items"], "name").len() == breakages().len()).await;
}

#[tokio::test]
async fn a_stalled_request_ends_at_the_timeout() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_TIMEOUT", "1s")]).await;
    read_until_it_works(&stub, &client).await;
    for start in [Vec::new(), begun(&[JSON], "{")] {
        on_read_and_write(&stub, Act::Raw(start, Ending::Stall));
        let (read, written) = tokio::join!(read(&client), write(&client));
        read.fails_with(&["within 1s", "ARCANE_MCP_TIMEOUT"]);
        written.fails_with(&UNKNOWN);
    }
    read_until_it_works(&stub, &client).await;
    assert_eq!(writes_sent(&stub), 2);
}
