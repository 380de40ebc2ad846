//! The JSON-RPC error of a read that fails.

use arcane_harness::{Act, Ending, Era};
use serde_json::json;

use crate::requests::*;
use crate::support::answers::problem;
use crate::support::*;

const IMAGES: &str = "arcane://environment/0/images";
const INTERNAL_ERROR: i64 = -32603;

#[tokio::test]
async fn what_arcane_does_not_have_is_not_found_in_the_words_of_the_tool_call() {
    for (version, era) in VERSIONS.into_iter().zip(Era::BOTH) {
        let demo = demo_of(version).await;
        let client = server(demo.url()).era(era).start().await;
        for (rest, action, params) in [
            (
                "nowhere",
                "environment.get",
                json!({"environmentId": "nowhere"}),
            ),
            (
                "nowhere/images",
                "image.list",
                json!({"environmentId": "nowhere"}),
            ),
            (
                "0/container/wbe",
                "container.get",
                json!({"containerId": "wbe"}),
            ),
            (
                "0/project/blgo",
                "project.get",
                json!({"projectId": "blgo"}),
            ),
        ] {
            let uri = format!("arcane://environment/{rest}");
            let call = client.act(action, params).await;
            let message = call.fails_with(&["hint"]).text();
            let expected = json!({"code": INVALID_PARAMS, "message": message, "data": {"uri": uri, "status": 404}});
            assert_eq!(try_read(&client, &uri).await.unwrap_err(), expected);
        }
    }
}

#[tokio::test]
async fn a_uri_that_matches_nothing_or_would_change_the_route_never_reaches_a_host() {
    let (demo, client) = connected(&[]).await;
    for uri in [
        "arcane://nothing",
        "arcane://guides/nothing",
        "arcane://tools/no.action",
        "arcane://environments/",
        "arcane://environment//containers",
        "arcane://environment/0/volumes",
        "arcane://environment/0/containers?limit=1",
        "arcane://environment/0/container/..",
        "arcane://environment/0/container/web%2Flogs",
        "arcane://environment/{environmentId}/container/",
        "other://environments",
        "",
    ] {
        let error = try_read(&client, uri).await.unwrap_err();
        assert_eq!(
            (&error["code"], &error["data"]),
            (&json!(INVALID_PARAMS), &json!({"uri": uri}))
        );
    }
    assert!(demo.requests().iter().all(|seen| !seen.credential));
}

#[tokio::test]
async fn an_error_status_other_than_404_is_multiplied_by_minus_100() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for (status, code) in [
        (400, -40000),
        (401, -40100),
        (403, -40300),
        (500, -50000),
        (502, -50200),
    ] {
        stub.on("/images", problem(status, "not today"));
        let call = client.act("image.list", json!({})).await;
        let message = call.fails_with(&["not today"]).text();
        let expected =
            json!({"code": code, "message": message, "data": {"uri": IMAGES, "status": status}});
        assert_eq!(try_read(&client, IMAGES).await.unwrap_err(), expected);
    }
}

#[tokio::test]
async fn an_arcane_that_gives_no_answer_is_an_internal_error_without_a_status() {
    for ending in ["/openapi.json", "/images"] {
        let (_demo, stub, client) = stubbed(&[]).await;
        stub.on(ending, Act::Raw(Vec::new(), Ending::Reset));
        let error = try_read(&client, IMAGES).await.unwrap_err();
        assert_eq!(
            (&error["code"], &error["data"]),
            (&json!(INTERNAL_ERROR), &json!({"uri": IMAGES}))
        );
    }
}

#[tokio::test]
async fn the_deadline_and_the_request_timeout_each_end_a_read() {
    for setting in ["ARCANE_MCP_ACTION_TIMEOUT", "ARCANE_MCP_TIMEOUT"] {
        let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_TIMEOUT", "1h"), (setting, "1s")]).await;
        stub.on("/images", Act::Raw(Vec::new(), Ending::Stall));
        let error = try_read(&client, IMAGES).await.unwrap_err();
        assert_eq!(
            (&error["code"], &error["data"]),
            (&json!(INTERNAL_ERROR), &json!({"uri": IMAGES}))
        );
        assert!(
            error["message"].as_str().unwrap().contains(setting),
            "{error}"
        );
    }
}

#[tokio::test]
async fn the_404_of_a_dead_daemon_does_not_call_the_container_missing() {
    let (demo, client) = connected(&[]).await;
    demo.stop_daemon("0");
    let error = try_read(&client, "arcane://environment/0/container/web")
        .await
        .unwrap_err();
    assert_eq!(
        (&error["code"], &error["data"]["status"]),
        (&json!(INVALID_PARAMS), &json!(404))
    );
    let message = error["message"].as_str().unwrap();
    assert!(message.contains("daemon could not be reached"));
    assert!(!message.contains("Check the name"));
}

#[tokio::test]
async fn a_failure_repeats_no_password_from_a_url() {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.on(
        "/images",
        problem(500, "cannot dial https://me:CANARY-url@host.example/v2"),
    );
    let error = try_read(&client, IMAGES).await.unwrap_err().to_string();
    assert!(error.contains("host.example/v2"), "{error}");
    assert!(!error.contains("CANARY-"), "{error}");
}
