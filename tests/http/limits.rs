//! Limits on size, rate, sessions, connections and slow clients.

use std::time::Duration;

use arcane_demo::{API_KEY, NARROW_KEY};
use arcane_harness::{Act, Era};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::client::{LEGACY, Server, assert_refused, served, status, stubbed};
use crate::support::eventually;

const IMPATIENT: (&str, &str) = ("ARCANE_MCP_HTTP_CLIENT_TIMEOUT", "2s");

#[tokio::test]
async fn a_body_over_the_limit_is_refused_with_or_without_a_length() {
    let (_demo, server) = served(&[("ARCANE_MCP_HTTP_MAX_BODY_BYTES", "2000")]).await;
    let post = || server.modern(API_KEY).bare(Method::POST);
    assert_refused(post().body(" ".repeat(2001)), 413, "MAX_BODY_BYTES").await;
    let chunks =
        futures_util::stream::iter([1500, 501].map(|size| std::io::Result::Ok(" ".repeat(size))));
    assert_refused(
        post().body(reqwest::Body::wrap_stream(chunks)),
        413,
        "MAX_BODY_BYTES",
    )
    .await;
    assert_eq!(status(post().body(" ".repeat(2000))).await, 400);
}

#[tokio::test]
async fn a_small_body_of_too_many_values_or_levels_is_refused_unparsed() {
    let (_demo, server) = served(&[]).await;
    let post = || server.modern(API_KEY).bare(Method::POST);
    assert_refused(
        post().body(format!("[{}0]", "0,".repeat(100_000))),
        413,
        "100000 values",
    )
    .await;
    assert_refused(post().body("[".repeat(101)), 413, "100 levels").await;
}

#[tokio::test]
async fn one_keys_flood_does_not_use_up_anothers_rate() {
    let (_demo, server) = served(&[("ARCANE_MCP_RATE_LIMIT", "1")]).await;
    let params = json!({"ref": {"type": "ref/prompt", "name": "backup_volume"}, "argument": {"name": "none", "value": ""}});
    let flooder = server.modern(API_KEY);
    let mut answers = 0;
    while flooder
        .exchange("completion/complete", params.clone())
        .await["error"]["code"]
        != -42900
    {
        answers += 1;
        assert!(answers < 2000, "the limit never came");
    }
    assert!(
        !server
            .modern(NARROW_KEY)
            .act("container.list", json!({}))
            .await
            .is_error()
    );
}

#[tokio::test]
async fn sessions_are_limited_for_each_key() {
    let (_demo, server) = served(&[("ARCANE_MCP_HTTP_MAX_SESSIONS", "2")]).await;
    let (first, second) = (
        server.connect(LEGACY, API_KEY).await,
        server.connect(LEGACY, API_KEY).await,
    );
    let third = server.stranger(LEGACY).with("X-API-Key", API_KEY);
    assert_refused(third.hello(), 429, "MAX_SESSIONS").await;
    for caller in [
        &first,
        &second,
        &server.connect(LEGACY, NARROW_KEY).await,
        &server.modern(API_KEY),
    ] {
        assert_eq!(status(caller.listing()).await, 200);
    }
    assert_eq!(status(first.bare(Method::DELETE)).await, 204);
    assert_eq!(status(third.hello()).await, 200);
}

#[tokio::test]
async fn an_abandoned_session_gives_up_its_place() {
    let (_demo, server) = served(&[
        ("ARCANE_MCP_HTTP_MAX_SESSIONS", "1"),
        ("ARCANE_MCP_HTTP_IDLE_TIMEOUT", "1s"),
    ])
    .await;
    let caller = server.stranger(LEGACY).with("X-API-Key", API_KEY);
    for _ in 0..2 {
        eventually(async || status(caller.hello()).await == 200).await;
    }
}

#[tokio::test]
async fn a_client_that_stops_sending_is_dropped() {
    let (_demo, server) = served(&[IMPATIENT]).await;
    let half_a_body = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {API_KEY}\r\nContent-Length: 9\r\n\r\n{{"
    );
    let (silent, headless, bodiless) = tokio::join!(
        answer_to(&server, ""),
        answer_to(&server, "POST /mcp HTTP/1.1\r\nHo"),
        answer_to(&server, &half_a_body)
    );
    assert_eq!((silent.as_str(), headless.as_str()), ("", ""));
    assert!(
        bodiless.starts_with("HTTP/1.1 408") && bodiless.contains("-40800"),
        "{bodiless}"
    );
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped() {
    let (_demo, server) = served(&[IMPATIENT]).await;
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut deaf = socket
        .connect(server.address().parse().unwrap())
        .await
        .unwrap();
    // The answers pile up until the server can write no more. From then on only its deadline ends this.
    let requests = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(100);
    while deaf.write_all(requests.as_bytes()).await.is_ok() {}
    assert_eq!(status(server.modern(API_KEY).listing()).await, 200);
}

#[tokio::test]
async fn a_client_that_waits_for_a_slow_arcane_is_not_dropped() {
    let (_demo, stub, server) = stubbed(&[IMPATIENT]).await;
    stub.on(
        "/projects",
        Act::After(Duration::from_secs(3), Act::Forward.into()),
    );
    assert!(
        server
            .modern(API_KEY)
            .act("project.list", json!({}))
            .await
            .text()
            .contains("blog")
    );
}

#[tokio::test]
async fn a_connection_beyond_the_limit_waits_for_a_place() {
    let (_demo, server) = served(&[("ARCANE_MCP_HTTP_MAX_CONNECTIONS", "1"), IMPATIENT]).await;
    let holder = TcpStream::connect(server.address())
        .await
        .unwrap()
        .into_std()
        .unwrap();
    assert_eq!(status(server.stranger(Era::Modern).listing()).await, 401);
    assert_eq!(
        holder.peek(&mut [0]).unwrap(),
        0,
        "the place was held until the first was dropped"
    );
}

/// All that the server says before it closes the connection.
async fn answer_to(server: &Server, sent: &str) -> String {
    let (mut connection, mut answer) = (
        TcpStream::connect(server.address()).await.unwrap(),
        String::new(),
    );
    connection.write_all(sent.as_bytes()).await.unwrap();
    connection.read_to_string(&mut answer).await.unwrap();
    answer
}
