//! How arguments are read. Bad ones get a clear error, and nothing is sent.

use serde_json::json;

use crate::support::connected;

#[tokio::test]
async fn an_unknown_action_names_the_nearest_ones() {
    let (_demo, client) = connected(&[]).await;
    client
        .act("container.lsit", json!({}))
        .await
        .fails_with(&["no action", "The nearest are `container.list`"]);
    client
        .act("container.remove", json!({}))
        .await
        .fails_with(&["`container.delete`"]);
}

#[tokio::test]
async fn a_wrong_argument_names_the_right_one_and_shows_the_parameters() {
    let (demo, client) = connected(&[]).await;
    client
        .act("container.restart", json!({"container": "web"}))
        .await
        .fails_with(&["nearest is `containerId`", "{containerId, environmentId?}"]);
    client
        .act("container.restart", json!({"name": "web"}))
        .await
        .fails_with(&["nearest is `containerId`"]);
    client
        .act("container.restart", json!({}))
        .await
        .fails_with(&["`containerId` is missing"]);
    client
        .act("container.list", json!({"limit": "many"}))
        .await
        .fails_with(&["`limit` must be of type integer"]);
    assert!(
        demo.requests()
            .iter()
            .all(|seen| seen.target.ends_with("openapi.json"))
    );
}

#[tokio::test]
async fn numbers_booleans_and_objects_may_come_as_text() {
    let (_demo, client) = connected(&[]).await;
    let arguments = json!({"action": "container.list", "params": r#"{"limit": "2", "includeInternal": "false"}"#});
    assert_eq!(
        client.tool("arcane_read_action", arguments).await.value()["items"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn no_argument_can_change_the_route() {
    let (demo, client) = connected(&[]).await;
    for trick in [
        "..",
        "../../users",
        "web/stop",
        "web?force=true",
        "web#",
        "",
        " ",
        "%2e%2e",
        "web\n",
    ] {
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
            .act(
                "container.restart",
                json!({"environmentId": hosts, "containerId": "web"}),
            )
            .await
            .fails_with(&["one host"]);
    }
    assert!(
        demo.requests()
            .iter()
            .all(|seen| seen.target.ends_with("openapi.json"))
    );
}

#[tokio::test]
async fn text_in_a_query_stays_one_value() {
    let (demo, client) = connected(&[]).await;
    client
        .act("container.list", json!({"search": "a&limit=1 #é"}))
        .await
        .value();
    assert!(
        demo.requests()
            .last()
            .unwrap()
            .target
            .contains("search=a%26limit%3D1%20%23%C3%A9&")
    );
}
