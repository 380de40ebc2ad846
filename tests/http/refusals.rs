//! What is turned away before MCP, and in which words.

use arcane_demo::API_KEY;
use arcane_harness::Era;
use reqwest::Method;
use serde_json::json;

use crate::client::{LEGACY, Messages, assert_refused, served, status};

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_before_arcane_is_asked() {
    let (demo, server) = served(&[]).await;
    let caller = server.modern(API_KEY);
    for host in [
        "evil.example",
        "localhost.evil.example",
        "127.0.0.1.evil.example:80",
        "evil.example@localhost",
    ] {
        assert_refused(caller.with("Host", host).listing(), 403, "ALLOWED_HOSTS").await;
    }
    for origin in [
        "https://evil.example",
        "null",
        "",
        "http://localhost.evil.example",
        "http://192.0.2.7",
    ] {
        assert_refused(
            caller.with("Origin", origin).listing(),
            403,
            "ALLOWED_ORIGINS",
        )
        .await;
    }
    assert!(demo.requests().is_empty());

    for host in [
        "localhost:8080",
        "LOCALHOST",
        "[::1]:8080",
        "192.0.2.7:8080",
    ] {
        assert_eq!(
            status(caller.with("Host", host).listing()).await,
            200,
            "{host}"
        );
    }
    for origin in [
        "http://localhost:6274",
        "http://127.0.0.1",
        "https://[::1]:1",
    ] {
        assert_eq!(
            status(caller.with("Origin", origin).listing()).await,
            200,
            "{origin}"
        );
    }
}

#[tokio::test]
async fn a_proxys_names_can_be_allowed() {
    let (_demo, server) = served(&[
        (
            "ARCANE_MCP_HTTP_ALLOWED_HOSTS",
            "MCP.example.com:443, arcane-mcp",
        ),
        (
            "ARCANE_MCP_HTTP_ALLOWED_ORIGINS",
            "https://Chat.example.com:443/",
        ),
    ])
    .await;
    for (name, value, expected) in [
        ("Host", "mcp.example.com", 200),
        ("Host", "arcane-mcp:8080", 200),
        ("Host", "example.com", 403),
        ("Origin", "https://chat.example.com", 200),
        ("Origin", "http://chat.example.com", 403),
        ("Origin", "https://chat.example.com:8443", 403),
    ] {
        assert_eq!(
            status(server.modern(API_KEY).with(name, value).listing()).await,
            expected,
            "{value}"
        );
    }
}

#[tokio::test]
async fn a_star_allows_every_host_and_no_further_origin() {
    let (_demo, server) = served(&[("ARCANE_MCP_HTTP_ALLOWED_HOSTS", "*")]).await;
    let caller = server.modern(API_KEY).with("Host", "any.example");
    assert_eq!(status(caller.listing()).await, 200);
    assert_eq!(
        status(caller.with("Origin", "http://any.example").listing()).await,
        403
    );
}

#[tokio::test]
async fn the_transports_own_refusals_are_json_rpc_errors_too() {
    let (_demo, server) = served(&[]).await;
    let caller = server.modern(API_KEY);
    assert_refused(
        caller.with("Accept", "*/*").listing(),
        406,
        "text/event-stream",
    )
    .await;
    assert_refused(
        caller.with("Content-Type", "text/plain").listing(),
        415,
        "application/json",
    )
    .await;
    assert_refused(caller.bare(Method::PUT), 405, "Not Allowed").await;
    assert_eq!(
        caller.bare(Method::GET).send().await.unwrap().headers()["allow"],
        "POST"
    );
    let legacy = server.stranger(LEGACY).with("X-API-Key", API_KEY);
    assert_refused(legacy.listing(), 400, "Session").await;
    assert_refused(
        legacy.with("Mcp-Session-Id", "unknown").listing(),
        404,
        "Session",
    )
    .await;
}

#[tokio::test]
async fn the_protocols_own_errors_keep_their_codes() {
    let (_demo, server) = served(&[]).await;
    let caller = server.modern(API_KEY);
    for (request, code) in [
        (caller.bare(Method::POST).body("{"), -32700),
        (caller.bare(Method::POST).body("[]"), -32600),
        (caller.post("no/such", json!({})), -32601),
        (
            caller.with("MCP-Protocol-Version", "2025-11-25").listing(),
            -32020,
        ),
    ] {
        assert_eq!(
            Messages::of(request).await.next().await.unwrap()["error"]["code"],
            code
        );
    }
}

#[tokio::test]
async fn health_needs_no_key_and_oauth_discovery_finds_nothing() {
    let (demo, server) = served(&[]).await;
    let stranger = server.stranger(Era::Modern);
    let get = |path| stranger.http.get(server.url.replace("/mcp", path));
    assert_eq!(
        status(get("/health").header("Host", "probe.internal")).await,
        200
    );
    for path in [
        "/.well-known/oauth-protected-resource/mcp",
        "/.well-known/oauth-authorization-server",
        "/",
    ] {
        assert_refused(get(path), 404, "no OAuth").await;
    }
    assert!(demo.requests().is_empty());
}

#[tokio::test]
async fn the_endpoint_with_a_trailing_slash_has_the_same_checks() {
    let (_demo, mut server) = served(&[]).await;
    server.url.push('/');
    let caller = server.modern(API_KEY);
    assert_eq!(status(caller.listing()).await, 200);
    assert_eq!(
        status(caller.with("Host", "evil.example").listing()).await,
        403
    );
    assert_eq!(status(server.stranger(Era::Modern).listing()).await, 401);
}

#[tokio::test]
async fn a_malformed_or_contradicted_choice_is_refused() {
    let (_demo, server) = served(&[]).await;
    let caller = server.modern(API_KEY);
    for (name, value) in [
        ("X-Arcane-Read-Only", "ture"),
        ("X-Arcane-Read-Only", ""),
        ("X-Arcane-Tool-Surface", "all"),
    ] {
        assert_refused(caller.with(name, value).listing(), 400, name).await;
    }
    let both = caller
        .with("X-Arcane-Read-Only", "false")
        .listing()
        .header("X-Arcane-Read-Only", "true");
    assert_refused(both, 400, "one value").await;
}
