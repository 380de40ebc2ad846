//! What a result holds.

use arcane_catalog::Generation;
use arcane_harness::Act;
use serde_json::{Value, json};

use crate::support::answers::data;
use crate::support::{column, connected, stubbed};

#[tokio::test]
async fn a_list_has_twenty_sorted_summary_rows_and_says_how_to_get_more() {
    let (demo, client) = connected(&[]).await;
    let first = client.act("container.list", json!({})).await;
    assert!(demo.requests().last().unwrap().target.contains("sort=name"));
    assert_eq!(first.value()["pagination"]["totalItems"], 26);
    assert!(first.text().contains("start=20"));
    assert!(first.value()["hint"].as_str().unwrap().contains("start=20"));
    let second = client
        .act("container.list", json!({"start": 20}))
        .await
        .value();
    assert!(second["hint"].is_null());

    let all = client.act("container.list", json!({"limit": -1})).await;
    assert_eq!(
        [
            column(&first.value()["items"], "name"),
            column(&second["items"], "name")
        ]
        .concat(),
        column(&all.value()["items"], "name")
    );
    assert!(all.tokens() <= 1_500, "{}", all.tokens());
}

#[tokio::test]
async fn fields_and_full_detail_reach_what_the_summary_leaves_out() {
    let (_demo, client) = connected(&[]).await;
    let picked = client
        .act(
            "container.get",
            json!({"containerId": "wiki", "fields": "state.health.status, name"}),
        )
        .await
        .value();
    assert_eq!(
        picked,
        json!({"state": {"health": {"status": "unhealthy"}}, "name": "wiki"})
    );
    let full = client
        .act("container.list", json!({"detail": "full", "limit": 1}))
        .await
        .value();
    assert!(full["items"][0]["imageId"].is_string());
    client
        .act("container.list", json!({"fields": ["nope"]}))
        .await
        .fails_with(&["none of the `fields`", "imageId"]);
}

#[tokio::test]
async fn a_result_over_the_budget_is_cut_between_items_and_the_rest_can_be_had() {
    let (_demo, client) = connected(&[("ARCANE_MCP_MAX_RESULT_CHARS", "1200")]).await;
    let mut names = Vec::new();
    while names.len() < 26 {
        let page = client
            .act(
                "container.list",
                json!({"start": names.len(), "limit": 100}),
            )
            .await;
        assert!(page.text().len() <= 1_200);
        assert!(page.value().to_string().len() <= 1_200);
        names.extend(column(&page.value()["items"], "name"));
        assert_eq!(
            page.text().contains(&format!("start={} ", names.len())),
            names.len() < 26
        );
    }
    assert_eq!(names.len(), 26);
    assert!(names.is_sorted_by(|a, b| a < b));
}

#[tokio::test]
async fn a_list_on_all_hosts_names_the_host_of_each_row_and_those_that_failed() {
    let (_demo, client) = connected(&[]).await;
    let found = client
        .act(
            "container.list",
            json!({"environmentId": "all", "search": "nginx:1.27"}),
        )
        .await
        .value();
    assert_eq!(
        column(&found["items"], "environment")
            .iter()
            .filter(|host| *host == "edge")
            .count(),
        1
    );
    assert_eq!(found["pagination"]["totalItems"], 4);
    assert_eq!(
        found["failedEnvironments"],
        json!([{"environment": "attic", "message": "offline"}])
    );

    let last = client
        .act(
            "container.list",
            json!({"environmentId": "0, edge", "start": 25, "limit": 3}),
        )
        .await
        .value();
    assert_eq!(
        column(&last["items"], "name"),
        ["wiki", "blog-mirror-1", "sensors-exporter-1"]
    );
    assert!(last["hint"].as_str().unwrap().contains("start=28"));
}

#[tokio::test]
async fn text_from_arcane_carries_no_escapes_and_stays_in_its_cell() {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.on(
        "/containers",
        data(json!([{"names": ["\x1b[31ma|b"], "state": "running"}])),
    );
    let list = client.act("container.list", json!({})).await;
    assert_eq!(
        (
            list.value()["items"][0]["name"].as_str(),
            list.text().lines().last()
        ),
        (Some("a|b"), Some(r"|a\|b|running|"))
    );
}

#[tokio::test]
async fn an_operation_that_no_entry_knows_is_usable_and_masked_cautiously() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let mut document: Value = serde_json::from_str(Generation::V2.built_in()).unwrap();
    let body = json!({"content": {"application/json": {"schema": {"type": "object", "properties": {"weight": {"type": "integer"}}}}}});
    document["paths"]["/environments/{id}/widgets/{widgetId}"] = json!({
        "get": {"operationId": "get-widget", "tags": ["Widgets"], "summary": "Inspect a widget"},
        "put": {"operationId": "tune-widget", "tags": ["Widgets"], "requestBody": body},
    });
    let widget =
        json!({"success": true, "data": {"name": "w1", "weight": 3, "sauce": "CANARY-new-field"}});
    stub.set_rule(move |request| {
        Act::json(
            200,
            if request.path().ends_with("openapi.json") {
                &document
            } else {
                &widget
            },
        )
    });

    let found = client
        .tool("arcane_find_action", json!({"query": "inspect widget"}))
        .await
        .value();
    assert_eq!(found["results"][0]["id"], "widget.get_widget");
    let read = client
        .act("widget.get_widget", json!({"widgetId": "w1"}))
        .await
        .value();
    assert_eq!(
        read,
        json!({"name": "w1", "weight": 3, "sauce": "[redacted: needs reveal]"})
    );
    client
        .act(
            "widget.tune_widget",
            json!({"widgetId": "w1", "weight": "4"}),
        )
        .await
        .fails_with(&["is destructive"]);
    client
        .confirm(
            "widget.tune_widget",
            json!({"widgetId": "w1", "weight": "4"}),
        )
        .await
        .value();
    let sent = stub.requests().pop().unwrap();
    assert_eq!(
        (sent.method.as_str(), sent.target.as_str(), &sent.body[..]),
        (
            "PUT",
            "/api/environments/0/widgets/w1",
            &br#"{"weight":4}"#[..]
        )
    );
}

#[tokio::test]
async fn an_empty_search_says_what_it_covers() {
    let (_demo, client) = connected(&[]).await;
    assert!(
        client
            .act("container.list", json!({"search": "8096"}))
            .await
            .text()
            .contains("`container.ports`")
    );
}

#[tokio::test]
async fn a_host_named_twice_counts_once_and_no_answer_at_all_is_an_error() {
    let (_demo, client) = connected(&[]).await;
    let twice = client
        .act("container.list", json!({"environmentId": "edge,edge"}))
        .await
        .value();
    assert_eq!(twice["pagination"]["totalItems"], 3);
    client
        .act("container.list", json!({"environmentId": "attic,attic"}))
        .await
        .fails_with(&["No host answered", "attic"]);
}
