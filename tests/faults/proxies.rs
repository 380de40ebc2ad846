//! What stands in front of Arcane: gateways, rate limiters, login pages.

use arcane_harness::{Act, Stub};
use serde_json::json;

use crate::support::{eventually, stubbed};
use crate::{UNKNOWN, assert_recovers, deploy, html, in_turn, on_writes, read, write, writes_sent};

fn gateway_failures() -> [Act; 5] {
    [
        html(502),
        html(504),
        html(524),
        Act::reply(502, &[], ""),
        Act::json(502, &json!({"message": "no answer from upstream"})),
    ]
}

#[tokio::test]
async fn a_gateway_failure_during_a_deploy_that_carries_on_is_an_unknown_outcome() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for (earlier, act) in gateway_failures().into_iter().enumerate() {
        on_writes(&stub, Act::ForwardUnheard(act.into()));
        deploy(&client)
            .await
            .fails_with(&UNKNOWN)
            .fails_with(&["A proxy answered 5"]);
        assert_eq!(writes_sent(&stub), earlier + 1);
    }
    let project = async || {
        client
            .act("project.get", json!({"projectId": "old-forum"}))
            .await
            .value()
    };
    eventually(async || project().await["status"] == "running").await;
}

#[tokio::test]
async fn a_gateway_failure_on_a_read_names_the_proxy() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for act in gateway_failures() {
        stub.on("/containers", act);
        read(&client)
            .await
            .fails_with(&["A proxy answered 5", "restarting"]);
    }
    assert_recovers(&stub, &client).await;
}

fn throttle(retry_after: &str) -> Act {
    Act::reply(
        429,
        &[
            "Content-Type: text/html",
            &format!("Retry-After: {retry_after}"),
        ],
        "<html>Slow down</html>",
    )
}

#[tokio::test]
async fn a_read_waits_out_a_short_retry_after() {
    let (_demo, stub, client) = stubbed(&[]).await;
    in_turn(&stub, "/containers", [throttle("1"), throttle("0")]);
    assert!(read(&client).await.value()["items"].is_array());
    assert_eq!(stub.count("/containers"), 3);
}

#[tokio::test]
async fn a_long_or_lasting_429_is_reported_with_its_wait() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for (retry_after, wait, attempts) in [
        ("600", "Wait 600s", 1),
        ("soon", "Wait a minute", 1),
        ("0", "Wait", 3),
    ] {
        let before = stub.count("/containers");
        stub.on("/containers", throttle(retry_after));
        read(&client).await.fails_with(&["limiting requests", wait]);
        assert_eq!(stub.count("/containers") - before, attempts);
    }
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_throttled_write_is_not_repeated() {
    let (_demo, stub, client) = stubbed(&[]).await;
    on_writes(&stub, throttle("0"));
    write(&client).await.fails_with(&["limiting requests"]);
    assert_eq!(writes_sent(&stub), 1);
}

#[tokio::test]
async fn no_redirect_is_followed() {
    let (demo, stub, client) = stubbed(&[]).await;
    let elsewhere = Stub::start(demo.url()).await;
    read(&client).await.value();
    for status in [301, 302, 303, 307, 308] {
        let act = Act::reply(
            status,
            &[&format!("Location: {}/api/environments", elsewhere.url())],
            "",
        );
        stub.set_rule(move |request| {
            if request.path().ends_with("/web") {
                Act::Forward
            } else {
                act.clone()
            }
        });
        let logs = client
            .act("container.logs", json!({"containerId": "web"}))
            .await;
        for result in [read(&client).await, write(&client).await, logs] {
            result.fails_with(&["redirects", elsewhere.url()]);
        }
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_page_or_a_login_redirect_at_the_address_says_so() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let login = Act::reply(302, &["Location: /sign-in?state=CANARY"], "");
    for (act, cause) in [
        (html(200), "HTML page"),
        (html(403), "HTML page"),
        (html(404), "HTML page"),
        (login, "/sign-in"),
    ] {
        stub.set_rule(move |_| act.clone());
        let result = read(&client).await;
        assert!(
            !result
                .fails_with(&["ARCANE_URL", cause, "ARCANE_HEADERS"])
                .text()
                .contains("CANARY")
        );
    }
    assert!(
        stub.requests()
            .iter()
            .all(|request| request.header("x-api-key").is_none())
    );
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn extra_headers_go_with_every_request() {
    let (_demo, stub, client) =
        stubbed(&[("ARCANE_HEADERS", "Access-Id: one, Access-Secret: two")]).await;
    write(&client).await.value();
    client
        .act("container.logs", json!({"containerId": "chatty"}))
        .await
        .value();
    assert!(stub.count("/openapi.json") > 0);
    assert!(stub.count("/logs") > 0);
    for request in stub.requests() {
        assert_eq!(
            (request.header("access-id"), request.header("access-secret")),
            (Some("one"), Some("two"))
        );
    }
}
