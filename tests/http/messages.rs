//! The form of a modern client's tool call: what a sound one gets, and that a flawed one never runs.

use arcane_demo::API_KEY;
use reqwest::header::HeaderValue;
use reqwest::{Request, RequestBuilder};
use serde_json::{Value, json};

use crate::client::{Caller, call, served, stop_web};
use crate::support::writes;

#[tokio::test]
async fn each_kind_of_outcome_is_one_json_message_with_or_without_weights_in_accept() {
    let (_demo, server) = served(&[]).await;
    let caller = server.modern(API_KEY).showing_forms();
    let weighing = caller.with("Accept", "application/json;q=1, text/event-stream");
    let success = ("/result/isError", json!(false));
    let failure = ("/result/isError", json!(true));
    for (mut params, (place, expected)) in [
        (call("container.counts", json!({})), success.clone()),
        (
            call(
                "environment.get",
                json!({"environmentId": "0", "fields": ["name"]}),
            ),
            success.clone(),
        ),
        (
            call("container.get", json!({"containerId": "no-such"})),
            failure.clone(),
        ),
        (stop_web(), ("/result/resultType", json!("input_required"))),
        (
            json!({"name": "arcane_find_action", "arguments": {"query": "restart a container"}}),
            success,
        ),
        (json!({"name": "arcane_read_action"}), failure),
        (
            json!({"name": "no_such_tool", "arguments": {}}),
            ("/error/code", json!(-32602)),
        ),
    ] {
        params["id"] = "same".into();
        let outcome = async |caller: &Caller| {
            let (status, mut message) =
                send(caller, request(caller.post("tools/call", params.clone()))).await;
            // Each question has a nonce of its own.
            message.pointer_mut("/result/requestState").map(Value::take);
            (status, message)
        };
        let (status, message) = outcome(&caller).await;
        assert_eq!(status, 200, "{message}");
        assert_eq!(message["id"], "same");
        assert_eq!(message.pointer(place), Some(&expected), "{message}");
        assert_eq!(outcome(&weighing).await, (status, message));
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
