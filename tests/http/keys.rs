//! How a key is taken, judged, remembered and forgotten.

use arcane_demo::{API_KEY, NARROW_KEY};
use arcane_harness::{Act, Ending, Era, Gate};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::client::{LEGACY, Messages, Server, assert_refused, call, served, status, stubbed};
use crate::support::answers::problem;
use crate::support::{eventually, program};

const CHECK: &str = "/auth/me";

#[tokio::test]
async fn a_key_may_come_in_any_of_three_headers() {
    let (_demo, server) = served(&[]).await;
    let stranger = server.stranger(Era::Modern);
    for caller in [
        stranger.with("X-Arcane-API-Key", API_KEY),
        stranger.with("X-API-Key", API_KEY),
        stranger.with("Authorization", &format!("bearer {API_KEY}")),
        stranger
            .with("Authorization", "Bearer of-a-proxy")
            .with("X-API-Key", API_KEY),
    ] {
        assert!(!caller.act("project.list", json!({})).await.is_error());
    }
}

#[tokio::test]
async fn the_servers_own_key_is_never_lent() {
    let (_demo, stub, server) = stubbed(&[]).await;
    let stranger = server.stranger(Era::Modern);
    for caller in [
        &stranger,
        &stranger.with("X-Arcane-API-Key", ""),
        &stranger.with("Authorization", "Basic eDp5"),
    ] {
        assert_refused(caller.listing(), 401, "X-Arcane-API-Key").await;
    }
    assert_refused(server.stranger(LEGACY).hello(), 401, "X-Arcane-API-Key").await;
    assert!(stub.requests().is_empty());

    server
        .modern(NARROW_KEY)
        .act("project.list", json!({}))
        .await
        .fails_with(&["permission"]);
    assert!(
        stub.requests()
            .iter()
            .all(|request| !request.headers.concat().contains(API_KEY))
    );
}

#[tokio::test]
async fn a_missing_key_and_a_rejected_one_each_get_the_challenge_and_their_own_words() {
    let (_demo, server) = served(&[]).await;
    for (caller, phrase) in [
        (server.stranger(Era::Modern), "Send an Arcane API key"),
        (server.modern("arc_wrong"), "Arcane rejected this API key"),
    ] {
        assert_refused(caller.listing(), 401, phrase).await;
        let response = caller.listing().send().await.unwrap();
        assert_eq!(
            response.headers()["www-authenticate"],
            r#"Bearer realm="arcane-mcp""#
        );
    }
}

#[tokio::test]
async fn the_demo_says_which_key_to_send() {
    let server = Server::start(program().arg("--demo"), &[]).await;
    assert!(server.process.stderr().contains(API_KEY));
    assert!(
        !server
            .modern(API_KEY)
            .act("container.list", json!({}))
            .await
            .is_error()
    );
    assert_eq!(status(server.stranger(Era::Modern).listing()).await, 401);
}

#[tokio::test]
async fn many_requests_cost_arcane_one_check_whether_the_key_is_good_or_bad() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_HTTP_KEY_RECHECK", "1h")]).await;
    for (checks, key, expected) in [(1, API_KEY, 200), (2, "arc_wrong", 401)] {
        let caller = server.modern(key);
        for _ in 0..2 {
            assert_eq!(
                join_all((0..20).map(|_| status(caller.listing()))).await,
                [expected; 20]
            );
        }
        assert_eq!(stub.count(CHECK), checks);
    }
}

#[tokio::test]
async fn a_key_that_may_not_read_its_owner_is_accepted() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_HTTP_KEY_RECHECK", "1h")]).await;
    stub.on(
        CHECK,
        Act::json(403, &json!({"detail": "permission denied"})),
    );
    for _ in 0..3 {
        assert!(
            !server
                .modern(NARROW_KEY)
                .act("container.list", json!({}))
                .await
                .is_error()
        );
    }
    assert_eq!(stub.count(CHECK), 1);
}

#[tokio::test]
async fn a_revoked_key_loses_its_streams_and_a_rejection_expires() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_HTTP_KEY_RECHECK", "50ms")]).await;
    let caller = server.connect(LEGACY, API_KEY).await;
    let mut stream = Messages::of(caller.bare(Method::GET)).await;

    stub.on(
        CHECK,
        Act::json(401, &json!({"detail": "Unauthorized: invalid API key"})),
    );
    eventually(async || status(caller.listing()).await == 401).await;
    assert_eq!(stream.next().await, None);

    stub.set_rule(|_| Act::Forward);
    eventually(async || status(server.modern(API_KEY).listing()).await == 200).await;
    assert_eq!(status(caller.listing()).await, 404);
}

#[tokio::test]
async fn a_revoked_key_loses_its_call_in_progress() {
    let (_demo, stub, server) = stubbed(&[
        ("ARCANE_MCP_HTTP_KEY_RECHECK", "50ms"),
        ("ARCANE_MCP_WAIT", "1h"),
    ])
    .await;
    stub.on("/projects", Gate::default().before(Act::Forward));
    let caller = server.modern(API_KEY);
    let revoke = async {
        eventually(async || stub.count("/projects") == 1).await;
        stub.on("/auth/me", problem(401, "Unauthorized: invalid API key"));
        eventually(async || status(caller.listing()).await == 401).await;
    };
    tokio::join!(
        assert_refused(
            caller.post("tools/call", call("project.list", json!({}))),
            401,
            "rejected"
        ),
        revoke
    );
}

#[tokio::test]
async fn a_busy_key_is_still_checked() {
    let (_demo, stub, server) = stubbed(&[
        ("ARCANE_MCP_HTTP_KEY_RECHECK", "50ms"),
        ("ARCANE_MCP_WAIT", "10ms"),
        ("ARCANE_MCP_TIMEOUT", "1h"),
    ])
    .await;
    stub.on("/projects", Act::Raw(Vec::new(), Ending::Stall));
    let caller = server.modern(API_KEY);
    join_all((0..8).map(|_| caller.act("project.list", json!({})))).await;
    eventually(async || stub.count("/projects") == 4).await;
    stub.on(
        CHECK,
        Act::json(401, &json!({"detail": "Unauthorized: invalid API key"})),
    );
    eventually(async || status(caller.listing()).await == 401).await;
}

#[tokio::test]
async fn without_a_verdict_tools_are_listed_and_nothing_is_remembered() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_HTTP_KEY_RECHECK", "1h")]).await;
    let outages = [
        Act::Raw(Vec::new(), Ending::Reset),
        Act::json(500, &json!({"detail": "database is locked"})),
        Act::reply(
            401,
            &["Content-Type: text/html"],
            "<h1>Sign in to the proxy</h1>",
        ),
    ];
    for (index, outage) in outages.into_iter().enumerate() {
        stub.set_rule(move |_| outage.clone());
        let guesser = server.connect(LEGACY, &format!("arc_guess{index}")).await;
        assert_eq!(guesser.tools().await.len(), 3);
        assert!(guesser.act("container.list", json!({})).await.is_error());
        assert_refused(
            guesser.bare(Method::POST).body(" ".repeat((64 << 10) + 1)),
            503,
            "no verdict",
        )
        .await;

        stub.set_rule(|_| Act::Forward);
        eventually(async || status(guesser.listing()).await == 401).await;
    }
}

#[tokio::test]
async fn an_unchecked_key_does_not_learn_where_arcane_is() {
    let (_demo, mut stub, server) = stubbed(&[]).await;
    let address = stub.url().trim_start_matches("http://").to_owned();
    let all_that_is_said = async |key| {
        let guesser = server.modern(key);
        let batch = json!({"calls": [{"action": "container.list"}]});
        let answers = [
            guesser.act("container.list", json!({})).await.0,
            guesser.act("fleet.overview", json!({})).await.0,
            guesser.act("server.app_version", json!({})).await.0,
            guesser.act("batch.run", batch).await.0,
            guesser
                .exchange("resources/read", json!({"uri": "arcane://environments"}))
                .await,
        ];
        assert_eq!(answers[0]["isError"], true);
        json!(answers).to_string()
    };
    // First without Arcane's description, and then with it.
    for key in ["arc_first", "arc_second"] {
        for outage in [
            Act::reply(302, &[&format!("Location: http://{address}/login")], ""),
            Act::json(
                500,
                &json!({"message": format!("dial tcp {address}: refused")}),
            ),
        ] {
            stub.set_rule(move |_| outage.clone());
            assert!(!all_that_is_said(key).await.contains(&address));
        }
        // What a proxy says is no verdict on the key.
        for proxys in [
            Act::json(403, &json!({"message": "Forbidden"})),
            Act::reply(200, &["Content-Type: text/plain"], "OK"),
        ] {
            stub.set_rule(move |_| proxys.clone());
            server.modern(key).act("container.list", json!({})).await;
        }
        stub.stop().await;
        assert!(!all_that_is_said(key).await.contains(&address));
        stub.resume();
        stub.set_rule(|_| Act::Forward);
        server
            .modern(API_KEY)
            .act("project.list", json!({}))
            .await
            .value();
    }
    stub.stop().await;
    server
        .modern(API_KEY)
        .act("project.list", json!({}))
        .await
        .fails_with(&[&address]);
    assert!(server.process.stderr().contains(&address));
}

#[tokio::test]
async fn an_arcane_that_hangs_does_not_keep_tools_from_being_listed() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_TIMEOUT", "1h")]).await;
    stub.set_rule(|_| Act::Raw(Vec::new(), Ending::Stall));
    assert_eq!(server.modern(API_KEY).tools().await.len(), 3);
}

#[tokio::test]
async fn guesses_displace_only_guesses() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_HTTP_MAX_KEYS", "1")]).await;
    let (caller, stranger) = (
        server.connect(LEGACY, API_KEY).await,
        server.stranger(LEGACY),
    );
    let guesser = |number: u32| stranger.with("X-API-Key", &format!("arc_{number}"));
    for number in 0..100 {
        assert_refused(guesser(number).hello(), 401, "rejected").await;
    }

    stub.on(CHECK, Act::reply(502, &[], "Bad Gateway"));
    let first = guesser(100).greet().await;
    for number in 101..200 {
        guesser(number).greet().await;
    }
    assert_eq!(status(first.listing()).await, 404);
    assert_eq!(caller.tools().await.len(), 3);
}

#[tokio::test]
async fn a_full_pool_gives_up_an_unused_key_and_never_one_in_use() {
    let (_demo, server) = served(&[("ARCANE_MCP_HTTP_MAX_KEYS", "1")]).await;
    let admin = server.connect(LEGACY, API_KEY).await;
    assert_refused(server.modern(NARROW_KEY).listing(), 503, "MAX_KEYS").await;
    assert_eq!(status(admin.bare(Method::DELETE)).await, 204);
    eventually(async || status(server.modern(NARROW_KEY).listing()).await == 200).await;
}

#[tokio::test]
async fn an_idle_key_is_forgotten() {
    let (_demo, stub, server) = stubbed(&[
        ("ARCANE_MCP_HTTP_IDLE_TIMEOUT", "10ms"),
        ("ARCANE_MCP_HTTP_KEY_RECHECK", "1h"),
    ])
    .await;
    let caller = server.modern(API_KEY);
    eventually(async || status(caller.listing()).await == 200 && stub.count(CHECK) > 1).await;
}

#[tokio::test]
async fn the_log_names_a_key_by_its_fingerprint_and_holds_no_argument() {
    let (_demo, server) = served(&[("ARCANE_MCP_LOG_LEVEL", "trace")]).await;
    server
        .modern(API_KEY)
        .act("container.list", json!({"search": "CANARY-argument"}))
        .await;
    let record = server.logged("msg").await;
    assert_eq!(record["keyFingerprint"], "d094660af4f638f9");
    assert_eq!(
        status(server.modern("arc_CANARY-guess").listing()).await,
        401
    );
    eventually(async || server.process.stderr().contains("rejected a key")).await;
    let log = server.process.stderr();
    assert!(!log.contains(API_KEY) && !log.contains("CANARY"), "{log}");
}
