//! No secret reaches a result or a log unless the user agrees. The simulation's secrets all begin `CANARY-`.

use std::collections::BTreeSet;

use arcane_catalog::{Catalog, Effect, Generation};
use arcane_harness::{Act, ToolResult};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::answers::data;
use crate::support::{VERSIONS, column, connected, demo_of, server, stubbed, writes};

/// Each read whose required parameters the home lab can fill, in both details.
fn every_read(generation: Generation) -> Vec<(String, Value)> {
    let objects = [
        json!({"containerId": "web", "projectId": "blog", "volumeName": "nas", "imageId": "nginx:1.27", "serviceId": "api", "path": "cache.yaml"}),
        json!({"containerId": "photos-server-1", "projectId": "photos", "volumeName": "blog_data", "path": ".env"}),
    ];
    let mut calls = Vec::new();
    for action in Catalog::built_in(generation)
        .actions()
        .filter(|action| action.effect() == Effect::Read)
    {
        for (object, detail) in objects
            .iter()
            .flat_map(|object| [(object, "summary"), (object, "full")])
        {
            let given = action
                .signature()
                .required()
                .map(|name| Some((name, object.get(name)?.clone())));
            let Some(mut params) = given.collect::<Option<Value>>() else {
                continue;
            };
            params["detail"] = detail.into();
            if action.signature().get("limit").is_some() {
                params["limit"] = 100.into();
            }
            calls.push((action.id().to_owned(), params));
        }
    }
    calls
}

/// How a read ended. A failure with no known reason fails the test.
fn outcome(id: &str, result: &ToolResult) -> &'static str {
    let says = |phrase| result.text().contains(phrase);
    match id {
        _ if !result.is_error() => "answered",
        _ if says("is not in the demo") => "not in the demo",
        _ if says("this version of Arcane has no operation") => "not in this version",
        "volume.read_file" if says("file not found") => "no such file in the demo",
        // These are sent without a credential, and the demo does not know that they need none.
        "account.passkey_availability" | "server.ready" | "sso.get_config" | "sso.status"
            if says("valid authentication required") =>
        {
            "not public in the demo"
        }
        _ => panic!("{id} failed: {}", result.text()),
    }
}

#[tokio::test]
async fn no_read_shows_a_secret_in_either_detail_nor_does_the_log() {
    for (version, generation) in VERSIONS.into_iter().zip([Generation::V2, Generation::V3]) {
        let demo = demo_of(version).await;
        let client = server(demo.url())
            .env("ARCANE_MCP_LOG_LEVEL", "trace")
            .env("ARCANE_MCP_RATE_LIMIT", "0")
            .start()
            .await;
        let calls = every_read(generation);
        let results = join_all(
            calls
                .iter()
                .map(|(id, params)| client.act(id, params.clone())),
        )
        .await;
        let mut outcomes = BTreeSet::new();
        for ((id, params), result) in calls.iter().zip(&results) {
            assert!(
                !result.0.to_string().contains("CANARY-"),
                "{id} {params}: {}",
                result.0
            );
            outcomes.insert(format!("{}: {id}\n", outcome(id, result)));
        }
        // A read that fails proves little, so the list of those that succeed must not shrink unseen.
        insta::assert_snapshot!(format!("reads_{version}"), String::from_iter(outcomes));
        assert!(
            results
                .iter()
                .filter(|result| result.text().contains("[redacted"))
                .count()
                > 20
        );
        assert!(!client.finish().await.1.contains("CANARY-"));
    }
}

#[tokio::test]
async fn a_masked_result_stays_useful() {
    let (_demo, client) = connected(&[]).await;
    let container = client
        .act("container.get", json!({"containerId": "media-sonarr-1"}))
        .await;
    assert!(
        ["TZ=Europe/", "PUID=1000", "Host(`"]
            .iter()
            .all(|text| container.text().contains(text)),
        "{}",
        container.text()
    );
    let project = client
        .act("project.compose", json!({"projectId": "photos"}))
        .await;
    assert!(
        project
            .text()
            .contains("      DB_HOST: database\n      DB_PASSWORD: [redacted: needs reveal]\n"),
        "{}",
        project.text()
    );
}

#[tokio::test]
async fn reveal_needs_a_yes_is_audited_and_is_not_for_the_read_tool() {
    let (_demo, client) = connected(&[]).await;
    let params = json!({"projectId": "blog", "reveal": true});
    client
        .act("project.compose", params.clone())
        .await
        .fails_with(&["reveals secrets", "confirm: true"]);
    let by_read_tool = json!({"action": "project.compose", "params": params, "confirm": true});
    client
        .tool("arcane_read_action", by_read_tool)
        .await
        .fails_with(&["arcane_execute_action"]);
    assert!(
        client
            .confirm("project.compose", params)
            .await
            .text()
            .contains("CANARY-")
    );
    let log = json!(client.audit_log().await);
    assert_eq!(column(&log, "outcome"), ["unconfirmed", "error", "ok"]);
    assert_eq!(log[2]["reveal"], true);
}

#[tokio::test]
async fn the_operator_can_show_secrets_always_or_never() {
    let (_demo, shown) = connected(&[("ARCANE_MCP_SECRETS", "shown")]).await;
    assert!(
        shown
            .act("container.get", json!({"containerId": "web"}))
            .await
            .text()
            .contains("CANARY-")
    );
    let (_demo, never) = connected(&[("ARCANE_MCP_SECRETS", "never")]).await;
    never
        .confirm(
            "container.get",
            json!({"containerId": "web", "reveal": true}),
        )
        .await
        .fails_with(&["ARCANE_MCP_SECRETS=never"]);
}

#[tokio::test]
async fn writing_back_what_was_read_cannot_destroy_a_password() {
    let (demo, client) = connected(&[]).await;
    let masked = client
        .act("project.compose", json!({"projectId": "blog"}))
        .await
        .value()["envContent"]
        .clone();
    for text in [
        masked,
        json!("A=[redacted: use project.get]"),
        json!("A=XXXXXXXXXX"),
    ] {
        client
            .confirm(
                "project.update",
                json!({"projectId": "blog", "envContent": text}),
            )
            .await
            .fails_with(&["placeholder", "`project.set_env`"]);
    }
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn questions_replies_progress_and_errors_of_writes_repeat_no_secret() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let update = json!({"projectId": "blog", "envContent": "DB_PASSWORD=CANARY-just-typed\nLOG_LEVEL=info\n", "detail": "full"});
    let mut said = vec![
        client.act("project.update", update.clone()).await.0,
        client.confirm("project.update", update.clone()).await.0,
    ];

    let echo = json!({"detail": "invalid line CANARY-just-typed", "errors": [{"message": "bad", "value": "CANARY-echoed"}]});
    stub.set_rule(move |request| {
        if request.method == "PUT" {
            Act::json(422, &echo)
        } else {
            Act::Forward
        }
    });
    said.push(
        client
            .confirm("project.update", update)
            .await
            .fails_with(&["invalid line [redacted"])
            .0
            .clone(),
    );

    // This secret is the project's own, and the call never held it.
    let stream =
        "{\"log\":\"using CANARY-just-typed\"}\n{\"error\":\"cannot parse CANARY-just-typed\"}\n";
    stub.on(
        "/up",
        Act::reply(200, &["Content-Type: application/x-json-stream"], stream),
    );
    let up = json!({"name": "arcane_execute_action", "arguments": {"action": "project.up", "params": {"projectId": "blog"}}, "_meta": {"progressToken": 1}});
    said.push(client.request("tools/call", up).await.unwrap());
    assert!(said[3].to_string().contains("cannot parse [redacted"));
    said.extend(client.notifications());
    assert!(!json!(said).to_string().contains("CANARY-"), "{said:?}");
}

#[tokio::test]
async fn a_search_of_a_log_cannot_probe_a_secret() {
    let (_demo, client) = connected(&[]).await;
    let matches = async |grep: &str| {
        let search = json!({"containerId": "photos-server-1", "grep": grep});
        client.act("container.logs", search).await.value()["matches"].take()
    };
    assert_eq!(matches("CANARY").await, 0);
    // The simulation keeps the present run of a crash loop and the hundred before it.
    assert_eq!(matches("postgres://").await, 101);
}

#[tokio::test]
async fn a_log_is_refused_where_its_secrets_cannot_be_learned() {
    let (_demo, client) = connected(&[("ARCANE_MCP_EXCLUDE_TOOLS", "container.get")]).await;
    client
        .act("container.logs", json!({"containerId": "web"}))
        .await
        .fails_with(&["secrets", "`reveal`"]);
}

#[tokio::test]
async fn the_secret_that_an_action_exists_to_create_is_returned() {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.on(
        "/me/api-keys",
        data(json!({"id": "1", "name": "ci", "key": "arc_brand_new_key"})),
    );
    assert_eq!(
        client
            .confirm("account.create_key", json!({"name": "ci"}))
            .await
            .value()["key"],
        "arc_brand_new_key"
    );
}

#[tokio::test]
async fn an_activity_repeats_no_secret_of_its_object_and_a_link_no_token() {
    let (demo, stub, client) = stubbed(&[]).await;
    demo.write_project_file("blog", ".env", "DB_PASSWORD=CANARY-quoted\n");
    let blog = client
        .act("project.get", json!({"projectId": "blog"}))
        .await
        .value()["id"]
        .clone();
    let activity =
        json!({"resourceType": "project", "resourceId": blog, "error": "cannot use CANARY-quoted"});
    stub.on("/activities", data(json!([activity])));
    assert_eq!(
        client.act("activity.list", json!({})).await.value()["items"][0]["error"],
        "cannot use [redacted: needs reveal]"
    );

    stub.on(
        "/registries",
        data(json!([{"url": "https://h/list.json?token=CANARY-link"}])),
    );
    assert_eq!(
        client
            .act("template.list_registries", json!({}))
            .await
            .value()["items"][0]["url"],
        "https://h/list.json?token=[redacted: needs reveal]"
    );
}
