//! One host among many that hangs, or whose Docker is down.

use arcane_harness::{Act, Ending};
use serde_json::json;

use crate::assert_recovers;
use crate::support::{column, connected, stubbed};

#[tokio::test]
async fn a_host_that_hangs_is_named_and_the_others_answer() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let edge = client
        .act("environment.get", json!({"environmentId": "edge"}))
        .await
        .value()["id"]
        .take();
    stub.set_rule(
        move |request| match request.path().contains(edge.as_str().unwrap()) {
            true => Act::Raw(Vec::new(), Ending::Stall),
            false => Act::Forward,
        },
    );
    let (overview, list) = tokio::join!(
        client.act("fleet.overview", json!({})),
        client.act("container.list", json!({"environmentId": "all"})),
    );
    let (overview, list) = (overview.value(), list.value());
    let hosts = overview["hosts"].as_array().unwrap();
    assert!(
        hosts.iter().any(|host| host["status"] == "online"),
        "{overview}"
    );
    assert!(
        hosts
            .iter()
            .any(|host| host["name"] == "edge" && host["status"] == "unknown"),
        "{overview}"
    );
    assert!(
        overview["problems"].to_string().contains("No answer came"),
        "{overview}"
    );
    assert_eq!(list["items"].as_array().unwrap().len(), 20);
    assert!(
        column(&list["failedEnvironments"], "environment").contains(&"edge".to_owned()),
        "{list}"
    );
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_dead_daemon_is_not_taken_for_a_missing_object() {
    let (demo, client) = connected(&[]).await;
    demo.stop_daemon("0");
    for (action, params) in [
        ("container.get", json!({"containerId": "web"})),
        ("container.logs", json!({"containerId": "web"})),
        ("project.up", json!({"projectId": "blog"})),
    ] {
        client
            .act(action, params)
            .await
            .fails_with(&["Docker is down"]);
    }
    let uri = json!({"uri": "arcane://environment/0/container/web"});
    let error = client.request("resources/read", uri).await.unwrap_err();
    assert_eq!(error["code"], -32602, "{error}");
    assert!(error.to_string().contains("daemon"), "{error}");
}
