//! The bound on what all callers together can make the server hold.

use arcane_demo::{API_KEY, NARROW_KEY};
use arcane_harness::{Act, Gate};
use reqwest::Method;
use serde_json::json;

use crate::client::{Caller, LEGACY, Messages, assert_refused, call, served, status, stubbed};
use crate::support::eventually;

/// One caller can have half of each half: 7 calls, or 15 sessions.
const LITTLE: (&str, &str) = ("ARCANE_MCP_HTTP_MAX_MEMORY", "4MiB");

#[tokio::test]
async fn sessions_are_bounded_for_all_keys_together_and_one_key_leaves_room() {
    let (_demo, server) = served(&[LITTLE]).await;
    let open_all = async |key| {
        let (caller, mut sessions) = (
            server.stranger(LEGACY).with("X-API-Key", key),
            Vec::<Caller>::new(),
        );
        loop {
            let response = caller.hello().send().await.unwrap();
            match response.headers().get("mcp-session-id") {
                Some(id) => sessions.push(caller.with("Mcp-Session-Id", id.to_str().unwrap())),
                None => break assert_refused(caller.hello(), 503, "MAX_MEMORY").await,
            }
        }
        sessions
    };
    let (first, second) = (open_all(API_KEY).await, open_all(NARROW_KEY).await);
    assert_eq!((first.len(), second.len()), (15, 7));
    assert_eq!(status(first[0].listing()).await, 200);

    for session in first.iter().chain(&second) {
        assert_eq!(status(session.bare(Method::DELETE)).await, 204);
    }
    assert_eq!(open_all(NARROW_KEY).await.len(), 15);
}

#[tokio::test]
async fn work_in_the_background_holds_its_memory_until_it_ends() {
    let (_demo, stub, server) = stubbed(&[LITTLE, ("ARCANE_MCP_WAIT", "10ms")]).await;
    let gate = Gate::default();
    stub.on("/projects", gate.before(Act::Forward));
    let (caller, mut running) = (server.modern(API_KEY), 0);
    while status(caller.post("tools/call", call("project.list", json!({})))).await == 200 {
        running += 1;
        assert!(running < 8);
    }
    assert_refused(caller.listing(), 503, "MAX_MEMORY").await;
    assert_eq!(status(server.modern(NARROW_KEY).listing()).await, 200);
    gate.open();
    eventually(async || status(caller.listing()).await == 200).await;
}

#[tokio::test]
async fn a_message_counts_for_what_it_takes_once_parsed() {
    let (_demo, server) = served(&[LITTLE]).await;
    let find = |query| json!({"name": "arcane_find_action", "arguments": {"query": query}});
    let caller = server.modern(API_KEY);
    assert_eq!(
        status(caller.post("tools/call", find(json!("0".repeat(20_000))))).await,
        200
    );
    assert_refused(
        caller.post("tools/call", find(json!(vec![0; 10_000]))),
        503,
        "MAX_MEMORY",
    )
    .await;
}

#[tokio::test]
async fn a_result_that_has_been_delivered_is_not_kept() {
    let (_demo, server) = served(&[]).await;
    let caller = server.connect(LEGACY, API_KEY).await;
    let stream = caller.listing().send().await.unwrap().text().await.unwrap();
    let first_event = stream
        .lines()
        .find_map(|line| line.strip_prefix("id: "))
        .unwrap();
    let resuming = caller.with("Last-Event-ID", first_event);
    // The session takes what happens in order, so after another call it has heard of the delivery.
    caller.tools().await;
    caller.tools().await;
    assert_eq!(
        Messages::of(resuming.bare(Method::GET)).await.next().await,
        None
    );
}
