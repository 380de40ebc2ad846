//! Each limit: past it, the refusal names it and the server goes on.

use arcane_harness::{Act, Ending, Gate};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::answers::data;
use crate::support::{eventually, stubbed};
use crate::{
    JSON, STREAM, UNKNOWN, assert_recovers, begun, deploy, is_write, on_read_and_write, on_writes,
    read, read_until_it_works, write, writes_sent,
};

fn endless(start: Vec<u8>) -> Act {
    Act::Write(start, Act::Endless(vec![b'x'; 1 << 16]).into())
}

#[tokio::test]
async fn a_reply_that_is_too_large_too_dense_or_too_deep_is_refused() {
    let (_demo, stub, client) = stubbed(&[]).await;
    read(&client).await.value();
    for (act, limit) in [
        (
            Act::Raw(
                begun(&[JSON, "Content-Length: 99999999999"], "["),
                Ending::Stall,
            ),
            "limit of 64 MiB",
        ),
        (endless(begun(&[JSON], "\"")), "limit of 64 MiB"),
        (
            Act::reply(200, &[JSON], format!("[{}0]", "0,".repeat(2_000_000))),
            "limit of 2000000 values",
        ),
        (
            Act::reply(200, &[JSON], "[".repeat(10_000) + &"]".repeat(10_000)),
            "limit of 128 levels",
        ),
    ] {
        on_read_and_write(&stub, act);
        read(&client).await.fails_with(&[limit]);
        write(&client)
            .await
            .fails_with(&[limit])
            .fails_with(&UNKNOWN);
    }
    assert_eq!(writes_sent(&stub), 4);
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_stream_line_without_an_end_is_refused() {
    let (_demo, stub, client) = stubbed(&[]).await;
    on_writes(&stub, endless(begun(&[STREAM], "{\"log\":\"")));
    deploy(&client)
        .await
        .fails_with(&["limit of 1048576 bytes"])
        .fails_with(&UNKNOWN);
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_message_that_is_too_long_too_dense_or_too_deep_is_refused() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let find = |query: Value| json!({"name": "arcane_find_action", "arguments": {"query": query}});
    for (query, limit) in [
        (json!("x".repeat(16 << 20)), "limit of 16 MiB"),
        (json!(vec![0; 100_000]), "limit of 100000 values"),
        (
            (0..150).fold(json!(0), |inner, _| json!([inner])),
            "limit of 100 levels",
        ),
    ] {
        let error = client.request("tools/call", find(query)).await.unwrap_err();
        assert_eq!(error["code"], -32600, "{error}");
        assert!(error.to_string().contains(limit), "{error}");
    }
    let punctuation = json!("\"[,".repeat(100_000));
    assert!(
        client
            .request("tools/call", find(punctuation))
            .await
            .is_ok()
    );
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_pattern_that_is_too_large_is_refused_before_the_log_is_read() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for (pattern, limit) in [
        ("x".repeat(1_001), "1000"),
        ("((x{100}){100}){100}".to_owned(), "1048576"),
    ] {
        let result = client
            .act(
                "container.logs",
                json!({"containerId": "web", "grep": pattern}),
            )
            .await;
        result.fails_with(&["grep", limit]);
    }
    assert_eq!(stub.count("/logs"), 0);
}

#[tokio::test]
async fn a_command_or_a_tail_that_is_too_long_is_refused_and_not_sent() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let command = json!({"containerId": "web", "command": "x".repeat(16_001)});
    client
        .confirm("container.exec", command)
        .await
        .fails_with(&["`command`", "at most 16000"]);
    let tail = json!({"containerId": "web", "tail": 5_001});
    client
        .act("container.logs", tail)
        .await
        .fails_with(&["`tail`", "at most 5000"]);
    assert_eq!(stub.requests().len(), stub.count("/openapi.json"));
}

#[tokio::test]
async fn a_command_that_prints_too_much_runs_to_its_end_and_loses_only_output() {
    let (_demo, _stub, client) = stubbed(&[("ARCANE_MCP_WAIT", "10m")]).await;
    let command = format!("seq -f '%g {}' 1 3000; exit 7", "x ".repeat(200));
    let result = client
        .confirm(
            "container.exec",
            json!({"containerId": "web", "command": command}),
        )
        .await;
    let ran = result.value();
    assert_eq!(ran["exitCode"], 7);
    assert!(ran["omittedBytes"].as_u64().unwrap() > 100_000);
}

#[tokio::test]
async fn a_file_that_is_too_large_to_read_is_refused_with_the_way_to_download_it() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_WAIT", "10m")]).await;
    stub.on(
        "/workspace/file",
        data(json!({"content": "x".repeat((10 << 20) + 1)})),
    );
    let result = client
        .act(
            "volume.read_file",
            json!({"volumeName": "blog_data", "path": "posts.db"}),
        )
        .await;
    result.fails_with(&["limit of 10 MiB", "`volume.download_file`"]);
}

#[tokio::test]
async fn calls_past_the_rate_limit_are_refused_and_not_sent() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_RATE_LIMIT", "1")]).await;
    let results = join_all((0..400).map(|_| client.act("environment.list", json!({})))).await;
    let (refused, served): (Vec<_>, Vec<_>) = results.iter().partition(|result| result.is_error());
    assert!(served.len() >= 200);
    assert!(!refused.is_empty());
    assert_eq!(stub.count("/environments"), served.len());
    for result in refused {
        result.fails_with(&["1 calls a second", "ARCANE_MCP_RATE_LIMIT"]);
    }
    read_until_it_works(&stub, &client).await;
}

#[tokio::test]
async fn at_most_four_short_requests_are_at_arcane_at_once() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let gate = Gate::default();
    stub.on("/containers", gate.before(Act::Forward));
    let watch = async {
        eventually(async || stub.count("/containers") >= 4).await;
        // Long work needs no slot. By its end, any read that could overtake the four has arrived.
        client.act("system.df", json!({})).await;
        assert_eq!(stub.count("/containers"), 4);
        gate.open();
    };
    let (results, ()) = tokio::join!(join_all((0..12).map(|_| read(&client))), watch);
    assert!(results.iter().all(|result| !result.is_error()));
}

#[tokio::test]
async fn work_that_never_ends_meets_the_deadline_of_its_action() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_ACTION_TIMEOUT", "2s")]).await;
    read_until_it_works(&stub, &client).await;
    stub.set_rule(
        |request| match is_write(request) || request.path().ends_with("/containers") {
            true => Act::Raw(Vec::new(), Ending::Stall),
            false => Act::Forward,
        },
    );
    let (read, written) = tokio::join!(read(&client), write(&client));
    read.fails_with(&["2s", "ARCANE_MCP_ACTION_TIMEOUT"]);
    written
        .fails_with(&["2s", "ARCANE_MCP_ACTION_TIMEOUT"])
        .fails_with(&UNKNOWN);
    read_until_it_works(&stub, &client).await;
    assert_eq!(writes_sent(&stub), 1);
}
