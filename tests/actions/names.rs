//! A name works wherever an ID does.

use serde_json::{Value, json};

use crate::support::answers::data;
use crate::support::{connected, stubbed, writes};

#[tokio::test]
async fn a_container_asked_for_in_the_wrong_case_is_named_in_the_error() {
    let (_demo, client) = connected(&[]).await;
    client
        .act("container.get", json!({"containerId": "WIKI"}))
        .await
        .fails_with(&["The nearest names are: wiki"]);
}

#[tokio::test]
async fn a_read_takes_one_request_by_id_and_two_by_name() {
    let (demo, client) = connected(&[]).await;
    let id = client
        .act("project.get", json!({"projectId": "blog"}))
        .await
        .value()["id"]
        .clone();
    client
        .act("project.get", json!({"projectId": id}))
        .await
        .value();
    let operations: Vec<String> = demo
        .requests()
        .into_iter()
        .skip(1)
        .map(|seen| seen.operation)
        .collect();
    assert_eq!(operations, ["list-projects", "get-project", "get-project"]);
}

#[tokio::test]
async fn hosts_and_images_are_found_by_name() {
    let (_demo, client) = connected(&[]).await;
    let on_edge = client
        .act(
            "project.runtime",
            json!({"environmentId": "edge", "projectId": "blog"}),
        )
        .await
        .value();
    assert_eq!(on_edge["runtimeServices"][0]["name"], "mirror");
    let image = client
        .act(
            "image.get",
            json!({"imageId": "docker.io/library/nginx:1.27"}),
        )
        .await
        .value();
    assert_eq!(image["repoTags"], json!(["nginx:1.27"]));
}

#[tokio::test]
async fn a_write_needs_an_exact_name() {
    let (demo, client) = connected(&[]).await;
    let wiki = client
        .act("container.get", json!({"containerId": "wiki"}))
        .await
        .value();
    let start_of_id = &wiki["id"].as_str().unwrap()[..4];
    for inexact in ["WIKI", "wik", start_of_id] {
        client
            .confirm(
                "container.delete",
                json!({"containerId": inexact, "force": true}),
            )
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
    let twins = json!([{"id": "first", "name": "nas"}, {"id": "second", "name": "nas"}]);
    stub.on("/api/environments", data(twins));
    let call = client
        .act(
            "container.restart",
            json!({"environmentId": "nas", "containerId": "web"}),
        )
        .await;
    call.fails_with(&["ambiguous", "first (nas); second (nas)"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_name_works_inside_a_list_of_objects_too() {
    let (demo, client) = connected(&[]).await;
    let edge = client
        .act("environment.get", json!({"environmentId": "edge"}))
        .await
        .value()["id"]
        .clone();
    let grant = json!({"permission": "containers:list", "environmentId": "edge"});
    // The simulation has no API keys, so only the request counts.
    client
        .confirm(
            "api_key.create",
            json!({"name": "ci", "permissions": [grant]}),
        )
        .await;
    let sent: Value = serde_json::from_str(&demo.requests().pop().unwrap().body).unwrap();
    assert_eq!(sent["permissions"][0]["environmentId"], edge);
}

#[tokio::test]
async fn a_name_that_looks_like_one_of_dockers_ids_is_still_a_projects_name() {
    let (_demo, client) = connected(&[]).await;
    for name in ["homeassistantcoreservices", "deadbeefcafe"] {
        client
            .act(
                "project.create",
                json!({"name": name, "composeContent": "services: {a: {image: busybox}}"}),
            )
            .await
            .value();
        assert_eq!(
            client
                .act("project.get", json!({"projectId": name}))
                .await
                .value()["name"],
            name
        );
    }
}
