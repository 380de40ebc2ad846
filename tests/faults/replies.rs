//! Replies that arrive whole and are not what their status or their schema says.

use arcane_harness::Act;
use serde_json::{Value, json};

use crate::support::answers::{data, problem};
use crate::support::stubbed;
use crate::{JSON, on_writes, read, write, writes_sent};

/// Go writes an empty list as null.
fn null_lists(value: &mut Value) {
    match value {
        Value::Array(_) => *value = Value::Null,
        Value::Object(members) => members.values_mut().for_each(null_lists),
        _ => {}
    }
}

fn null_lists_inside_items(reply: &mut Value) {
    match &mut reply["data"] {
        Value::Array(items) => items.iter_mut().for_each(null_lists),
        object => null_lists(object),
    }
}

#[tokio::test]
async fn null_for_a_list_is_an_empty_list() {
    let (_demo, stub, client) = stubbed(&[]).await;
    read(&client).await.value();
    stub.set_rule(|_| Act::Edit(null_lists));
    for action in [
        "container.list",
        "project.list",
        "image.list",
        "volume.list",
        "environment.list",
    ] {
        assert_eq!(
            client.act(action, json!({})).await.value()["items"],
            json!([]),
            "{action}"
        );
    }
}

#[tokio::test]
async fn null_for_the_lists_of_an_object_breaks_no_read() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let id = client
        .act("container.get", json!({"containerId": "wiki"}))
        .await
        .value()["id"]
        .take();
    stub.set_rule(|request| match request.header("upgrade") {
        Some(_) => Act::Forward,
        None => Act::Edit(null_lists_inside_items),
    });
    for (action, params, fact) in [
        ("container.list", json!({}), "running"),
        ("container.get", json!({"containerId": id}), "wiki"),
        ("container.diagnose", json!({"containerId": id}), "wiki"),
        ("project.get", json!({"projectId": "blog"}), "blog"),
        ("image.list", json!({}), "items"),
        ("fleet.overview", json!({}), "edge"),
    ] {
        assert!(
            client
                .act(action, params)
                .await
                .value()
                .to_string()
                .contains(fact),
            "{action}"
        );
    }
}

#[tokio::test]
async fn a_failure_under_http_200_is_an_error_with_its_cause() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for body in [
        json!({"success": false, "error": "disk is full"}),
        json!({"success": false, "data": {"message": "disk is full"}}),
        json!({"success": true, "data": {"success": false, "errors": ["disk is full"]}}),
    ] {
        on_writes(&stub, Act::json(200, &body));
        write(&client).await.fails_with(&["disk is full"]);
    }
    let item = json!({"resourceName": "web", "status": "failed", "error": "disk is full"});
    on_writes(&stub, data(json!({"failed": 1, "items": [item]})));
    client
        .confirm("container.update", json!({"containerId": "web"}))
        .await
        .fails_with(&["disk is full"]);
    assert_eq!(writes_sent(&stub), 4);
}

#[tokio::test]
async fn a_write_may_answer_with_no_body() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for act in [Act::reply(200, &[], ""), Act::reply(204, &[JSON], "")] {
        on_writes(&stub, act);
        assert_eq!(write(&client).await.value()["status"], "done");
    }
}

#[tokio::test]
async fn a_new_project_whose_record_arcane_replaces_gets_the_lasting_id() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let record =
        |id: &str| json!({"id": id, "name": "new", "path": "/projects/new", "status": "stopped"});
    // Before the write, just after it, and after the next scan.
    let mut lists = [json!([]), json!([]), json!([record("lasting")])].into_iter();
    stub.set_rule(
        move |request| match (request.method.as_str(), request.path()) {
            ("POST", _) => data(record("dropped")),
            (_, path) if path.ends_with("/projects") => data(lists.next().unwrap()),
            (_, path) if path.ends_with("/dropped") => problem(404, "project not found"),
            _ => Act::Forward,
        },
    );
    let project = json!({"name": "new", "composeContent": "services: {app: {image: nginx}}"});
    assert_eq!(
        client.act("project.create", project).await.value()["id"],
        "lasting"
    );
    assert_eq!(writes_sent(&stub), 1);
}
