//! An Arcane that is down, changes its version, or gives an odd description of itself or none.

use arcane_catalog::Generation;
use arcane_harness::{Act, Client, Stub};
use serde_json::{Value, json};

use crate::support::answers::data;
use crate::support::{VERSIONS, demo, demo_of, server, stubbed, writes};
use crate::{assert_recovers, html, read};

const COMPOSE: &str = "services:\n  app:\n    image: nginx:1.27\n";

async fn create(client: &Client, name: &str) {
    let created = client
        .act(
            "project.create",
            json!({"name": name, "composeContent": COMPOSE}),
        )
        .await;
    assert_eq!(created.value()["name"], name);
}

#[tokio::test]
async fn nothing_is_asked_of_arcane_before_the_first_call() {
    let (_demo, stub, client) = stubbed(&[]).await;
    client.request("tools/list", json!({})).await.unwrap();
    assert!(client.finish().await.0.success());
    assert!(stub.requests().is_empty());
}

#[tokio::test]
async fn with_arcane_down_at_the_start_tools_are_listed_and_found_and_later_run() {
    let demo = demo().await;
    let mut stub = Stub::start(demo.url()).await;
    stub.stop().await;
    let client = server(stub.url()).start().await;
    assert_eq!(
        client.request("tools/list", json!({})).await.unwrap()["tools"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    let found = client
        .tool(
            "arcane_find_action",
            json!({"query": "restart a container"}),
        )
        .await;
    assert_eq!(found.value()["results"][0]["id"], "container.restart");
    read(&client)
        .await
        .fails_with(&["cannot be reached", "ARCANE_URL"]);
    client
        .act("container.lisst", json!({}))
        .await
        .fails_with(&["no action", "container.list"]);
    stub.resume();
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_hidden_document_is_replaced_by_the_built_in_one_of_the_right_generation() {
    for version in VERSIONS {
        let demo = demo_of(version).await;
        let hidings = [
            html(404),
            html(403),
            html(200),
            Act::json(200, &json!({"paths": {}})),
        ];
        for (number, hiding) in hidings.into_iter().enumerate() {
            let stub = Stub::start(demo.url()).await;
            stub.on("/openapi.json", hiding);
            let client = server(stub.url()).start().await;
            assert!(read(&client).await.value()["items"].is_array());
            create(&client, &format!("site{number}")).await;
        }
    }
}

#[tokio::test]
async fn each_kind_of_call_survives_an_upgrade_and_a_downgrade() {
    let (old, stub, client) = stubbed(&[]).await;
    let new = demo_of("v3.0.0").await;
    read(&client).await.value();
    let compose = json!({"name": "site", "composeContent": COMPOSE});
    for (action, params, expected_writes) in [
        ("container.list", json!({}), 0),
        (
            "container.logs",
            json!({"containerId": "chatty", "tail": 3}),
            0,
        ),
        ("container.restart", json!({"containerId": "web"}), 1),
        ("volume.create", json!({"name": "fresh"}), 1),
        ("project.create", compose, 1),
        (
            "project.up",
            json!({"projectId": "site", "verifySeconds": 0}),
            1,
        ),
        ("fleet.overview", json!({}), 0),
    ] {
        for arcane in [&new, &old] {
            // A write to a route that is gone reaches no operation.
            let done = || {
                writes(arcane)
                    .iter()
                    .filter(|operation| !operation.is_empty())
                    .count()
            };
            let before = done();
            stub.set_upstream(arcane.url());
            client.act(action, params.clone()).await.value();
            assert_eq!(done() - before, expected_writes, "{action}");
        }
    }
}

/// The 2.8 description, with a route for each of these request schemas.
fn document_with(schemas: &Value) -> Value {
    let mut document: Value = serde_json::from_str(Generation::V2.built_in()).unwrap();
    for (name, schema) in schemas.as_object().unwrap() {
        document["components"]["schemas"][name] = schema.clone();
        let body = json!({"content": {"application/json": {"schema": reference(name)}}});
        document["paths"][format!("/odd/{name}")] =
            json!({"post": {"operationId": name, "tags": ["Odd"], "requestBody": body}});
    }
    document
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

#[tokio::test]
async fn cycles_bombs_and_unknown_constructs_leave_every_action_usable() {
    let (demo, stub, client) = stubbed(&[]).await;
    let elsewhere = Stub::start(demo.url()).await;
    let fan = |name: &str| {
        (0..500)
            .map(|index| (format!("p{index}"), reference(name)))
            .collect::<Value>()
    };
    let schemas = json!({
        "cycle": reference("cycle"),
        "tree": {"type": "object", "properties": {"children": {"type": "array", "items": reference("tree")}}},
        "bomb": {"type": "object", "properties": fan("bomb")},
        "heavy": {"type": "string", "enum": vec!["x"; 200_000]},
        "freight": {"type": "object", "properties": fan("heavy")},
        "dangling": reference("nothing"),
        "remote": {"$ref": format!("{}/schema.json", elsewhere.url())},
        "strange": {"type": ["object", 7], "oneOf": [true], "properties": {"a": false, "b": {"enum": 3}}, "required": "a"},
    });
    let mut document = document_with(&schemas);
    document["paths"]["/null"] = Value::Null;
    document["paths"]["/wrong"] =
        json!({"get": [], "post": {"parameters": [7, null]}, "trace": {}, "x-y": 1});
    stub.set_rule(move |request| match request.path() {
        "/api/openapi.json" => Act::json(200, &document),
        path if path.starts_with("/api/odd/") => data(json!("taken")),
        _ => Act::Forward,
    });

    for name in schemas
        .as_object()
        .unwrap()
        .keys()
        .filter(|name| *name != "heavy")
    {
        let id = format!("odd.{name}");
        let page = client
            .request(
                "resources/read",
                json!({"uri": format!("arcane://tools/{id}")}),
            )
            .await
            .unwrap();
        assert!(page.to_string().len() < 1 << 20, "{id}");
        client.confirm(&id, json!({})).await.value();
        assert_eq!(stub.count(&format!("/odd/{name}")), 1);
    }
    assert!(elsewhere.requests().is_empty());
    assert_recovers(&stub, &client).await;
}
