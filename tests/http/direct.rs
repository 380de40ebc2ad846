//! A modern tool call that goes past rmcp's service fares exactly like one that goes through it.

use arcane_demo::API_KEY;
use arcane_harness::{Act, Gate};
use reqwest::header::HeaderValue;
use reqwest::{Request, RequestBuilder};
use serde_json::{Value, json};

use crate::client::{Caller, assert_refused, call, served, status, stop_web, stubbed};
use crate::support::answers::problem;
use crate::support::{eventually, writes};

#[tokio::test]
async fn both_ways_give_the_same_response() {
    let (_demo, server) = served(&[]).await;
    let caller = server.modern(API_KEY).showing_forms();
    // Only rmcp reads weights.
    let by_rmcp = caller.with("Accept", "application/json;q=1, text/event-stream");
    for mut params in [
        call("container.counts", json!({})),
        call(
            "environment.get",
            json!({"environmentId": "0", "fields": ["name"]}),
        ),
        call("container.get", json!({"containerId": "no-such"})),
        stop_web(),
        json!({"name": "arcane_find_action", "arguments": {"query": "restart a container"}}),
        json!({"name": "arcane_read_action"}),
        json!({"name": "no_such_tool", "arguments": {}}),
    ] {
        params["id"] = "same".into();
        let outcome = async |caller: &Caller| {
            let (status, mut message) =
                send(caller, request(caller.post("tools/call", params.clone()))).await;
            // Each question has a nonce of its own.
            message.pointer_mut("/result/requestState").map(Value::take);
            (status, message)
        };
        assert_eq!(outcome(&caller).await, outcome(&by_rmcp).await);
    }
}

#[tokio::test]
async fn a_call_with_a_missing_repeated_or_wrong_header_does_not_run() {
    let (demo, server) = served(&[]).await;
    let caller = server.modern(API_KEY);
    let restart = || {
        request(caller.post(
            "tools/call",
            call("container.restart", json!({"containerId": "web"})),
        ))
    };
    for (name, other) in [
        ("mcp-method", "tools/list"),
        ("mcp-name", "arcane_read_action"),
        ("mcp-protocol-version", "2025-11-25"),
        ("accept", "application/json"),
        ("content-type", "text/plain"),
    ] {
        let mut flawed = vec![restart(), restart()];
        flawed[0].headers_mut().remove(name);
        flawed[1]
            .headers_mut()
            .insert(name, HeaderValue::from_static(other));
        if name.starts_with("mcp-") {
            let mut repeated = restart();
            repeated
                .headers_mut()
                .append(name, HeaderValue::from_static(other));
            flawed.push(repeated);
        }
        for request in flawed {
            assert!(
                (400..500).contains(&send(&caller, request).await.0),
                "{name}"
            );
        }
    }
    assert!(writes(&demo).is_empty());
    assert_eq!(send(&caller, restart()).await.0, 200);
    assert_eq!(writes(&demo), ["restart-container"]);
}

#[tokio::test]
async fn a_call_with_a_flawed_body_does_not_run() {
    let (demo, server) = served(&[]).await;
    let caller = server.modern(API_KEY);
    for (place, flaw) in [
        ("/jsonrpc", json!("1.0")),
        ("/id", json!(true)),
        ("/method", json!("tools/list")),
        ("/params/arguments", Value::Null),
        (
            "/params/_meta/io.modelcontextprotocol~1protocolVersion",
            json!("2099-01-01"),
        ),
        (
            "/params/_meta/io.modelcontextprotocol~1clientCapabilities",
            Value::Null,
        ),
    ] {
        let mut request = request(caller.post(
            "tools/call",
            call("container.restart", json!({"containerId": "web"})),
        ));
        let mut body: Value =
            serde_json::from_slice(request.body().unwrap().as_bytes().unwrap()).unwrap();
        *body.pointer_mut(place).unwrap() = flaw;
        *request.body_mut() = Some(body.to_string().into());
        assert!(
            send(&caller, request).await.1["error"].is_object(),
            "{place}"
        );
    }
    assert!(writes(&demo).is_empty());
}

#[tokio::test]
async fn a_write_is_finished_and_logged_after_its_client_has_left() {
    let (demo, stub, server) = stubbed(&[]).await;
    let gate = Gate::default();
    stub.on("/restart", gate.before(Act::Forward));
    let caller = server.modern(API_KEY);
    let waiting = tokio::spawn(
        caller
            .post(
                "tools/call",
                call("container.restart", json!({"containerId": "web"})),
            )
            .send(),
    );
    eventually(async || stub.count("/restart") == 1).await;
    waiting.abort();
    // By the time that another connection has been served, the first one's end has arrived.
    assert_eq!(status(server.modern(API_KEY).listing()).await, 200);
    gate.open();
    assert_eq!(server.logged("outcome").await["outcome"], "ok");
    assert_eq!(writes(&demo), ["restart-container"]);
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

fn request(builder: RequestBuilder) -> Request {
    builder.build().unwrap()
}

async fn send(caller: &Caller, request: Request) -> (u16, Value) {
    let response = caller.http.execute(request).await.unwrap();
    (
        response.status().as_u16(),
        serde_json::from_slice(&response.bytes().await.unwrap()).unwrap(),
    )
}
