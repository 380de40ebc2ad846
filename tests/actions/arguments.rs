//! Bad input gets a clear error, and nothing is sent.

use arcane_harness::Act;
use serde_json::json;

use crate::support::{connected, stubbed, writes};

#[tokio::test]
async fn an_unknown_action_names_the_nearest_ones() {
    let (_demo, client) = connected(&[]).await;
    client
        .act("container.lsit", json!({}))
        .await
        .fails_with(&["no action", "The nearest are `container.list`"]);
    client.act("container.remove", json!({})).await.fails_with(&["`container.delete`"]);
}

#[tokio::test]
async fn a_wrong_argument_names_the_right_one_and_shows_the_parameters() {
    let (demo, client) = connected(&[]).await;
    client
        .act("container.restart", json!({"container": "web"}))
        .await
        .fails_with(&["nearest is `containerId`", "{containerId, environmentId?}"]);
    client.act("container.restart", json!({"name": "web"})).await.fails_with(&["nearest is `containerId`"]);
    client.act("container.restart", json!({})).await.fails_with(&["`containerId` is missing"]);
    client
        .act("container.list", json!({"limit": "many"}))
        .await
        .fails_with(&["`limit` must be of type integer"]);
    assert!(demo.requests().iter().all(|seen| seen.target.ends_with("openapi.json")));
}

#[tokio::test]
async fn numbers_booleans_and_objects_may_come_as_text() {
    let (_demo, client) = connected(&[]).await;
    let arguments =
        json!({"action": "container.list", "params": r#"{"limit": "2", "includeInternal": "false"}"#});
    assert_eq!(
        client.tool("arcane_read_action", arguments).await.value()["items"].as_array().unwrap().len(),
        2
    );
}

#[tokio::test]
async fn no_argument_can_change_the_route() {
    let (demo, client) = connected(&[]).await;
    for trick in ["..", "../../users", "web/stop", "web?force=true", "web#", "", " ", "%2e%2e", "web\n"] {
        client
            .confirm("container.delete", json!({"containerId": trick}))
            .await
            .fails_with(&["`containerId` must not"]);
        client
            .act("container.list", json!({"environmentId": trick}))
            .await
            .fails_with(&["`environmentId` must not"]);
    }
    for hosts in ["all", "ALL", "0,edge"] {
        client
            .act("container.restart", json!({"environmentId": hosts, "containerId": "web"}))
            .await
            .fails_with(&["one host"]);
    }
    assert!(demo.requests().iter().all(|seen| seen.target.ends_with("openapi.json")));
}

#[tokio::test]
async fn text_in_a_query_stays_one_value() {
    let (demo, client) = connected(&[]).await;
    client.act("container.list", json!({"search": "a&limit=1 #é"})).await.value();
    assert!(demo.requests().last().unwrap().target.contains("search=a%26limit%3D1%20%23%C3%A9&"));
}

#[tokio::test]
async fn a_read_takes_one_request_by_id_and_two_by_name() {
    let (demo, client) = connected(&[]).await;
    let id = client.act("project.get", json!({"projectId": "blog"})).await.value()["id"].clone();
    client.act("project.get", json!({"projectId": id})).await.value();
    let operations: Vec<String> = demo.requests().into_iter().skip(1).map(|seen| seen.operation).collect();
    assert_eq!(operations, ["list-projects", "get-project", "get-project"]);
}

#[tokio::test]
async fn hosts_and_images_are_found_by_name() {
    let (_demo, client) = connected(&[]).await;
    let on_edge =
        client.act("project.runtime", json!({"environmentId": "edge", "projectId": "blog"})).await.value();
    assert_eq!(on_edge["runtimeServices"][0]["name"], "mirror");
    let image = client.act("image.get", json!({"imageId": "docker.io/library/nginx:1.27"})).await.value();
    assert_eq!(image["repoTags"], json!(["nginx:1.27"]));
}

#[tokio::test]
async fn a_write_needs_an_exact_name() {
    let (demo, client) = connected(&[]).await;
    let start_of_id = client.act("container.get", json!({"containerId": "wiki"})).await.value()["id"]
        .as_str()
        .unwrap()[..4]
        .to_owned();
    for inexact in ["WIKI", "wik", &start_of_id] {
        client
            .confirm("container.delete", json!({"containerId": inexact, "force": true}))
            .await
            .fails_with(&["Nothing has the `containerId`"]);
    }
    client
        .confirm("project.down", json!({"projectId": "blgo"}))
        .await
        .fails_with(&["The nearest names are: blog"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn an_ambiguous_name_lists_the_candidates() {
    let (demo, stub, client) = stubbed(&[]).await;
    let twins =
        json!({"success": true, "data": [{"id": "first", "name": "nas"}, {"id": "second", "name": "nas"}]});
    stub.on("/api/environments", Act::json(200, &twins));
    let call = client.act("container.restart", json!({"environmentId": "nas", "containerId": "web"})).await;
    call.fails_with(&["ambiguous", "first (nas); second (nas)"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_name_works_inside_a_list_of_objects_too() {
    let (demo, client) = connected(&[]).await;
    let edge = client.act("environment.get", json!({"environmentId": "edge"})).await.value()["id"].clone();
    let grant = json!({"permission": "containers:list", "environmentId": "edge"});
    client.confirm("api_key.create", json!({"name": "ci", "permissions": [grant]})).await;
    let sent: serde_json::Value = serde_json::from_str(&demo.requests().pop().unwrap().body).unwrap();
    assert_eq!(sent["permissions"][0]["environmentId"], edge);
}

#[tokio::test]
async fn a_name_that_looks_like_one_of_dockers_ids_is_still_a_projects_name() {
    let (_demo, client) = connected(&[]).await;
    for name in ["homeassistantcoreservices", "deadbeefcafe"] {
        client
            .act("project.create", json!({"name": name, "composeContent": "services: {a: {image: busybox}}"}))
            .await
            .value();
        assert_eq!(client.act("project.get", json!({"projectId": name})).await.value()["name"], name);
    }
}
