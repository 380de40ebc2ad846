//! `project.stop` and `project.start`.

use serde_json::json;

use super::*;
use crate::support::{NO_CHECKPOINTS, connected};

async fn start_anew(demo: &Demo, params: Value) -> Value {
    let client = server(demo.url()).start().await;
    client.act("project.start", blog(params)).await.value()
}

#[tokio::test]
async fn a_start_by_a_new_process_brings_back_what_the_stop_stopped_and_no_more() {
    let (demo, client) = connected(&[]).await;
    client
        .confirm("container.stop", json!({"containerId": "blog-cache-1"}))
        .await
        .value();
    let before = state(&demo);
    client
        .act("project.stop", blog(json!({})))
        .await
        .fails_with(&["Containers stopped", "db-web"]);
    let stopped = client
        .confirm("project.stop", blog(json!({})))
        .await
        .value();
    assert_eq!(stopped["stopped"], json!(["db", "web", "worker"]));
    assert!(!is_up(&demo, "web"));
    assert_eq!(
        start_anew(&demo, json!({})).await["stillStopped"],
        json!(["cache"])
    );
    assert_state(&demo, &before);
    assert_eq!(start_anew(&demo, json!({})).await["started"], json!([]));
    assert_eq!(
        start_anew(&demo, json!({"services": ["cache"]})).await["started"],
        json!(["cache"])
    );
}

#[tokio::test]
async fn each_start_takes_back_one_stop() {
    let (demo, client) = connected(&[]).await;
    for params in [json!({"services": ["worker"]}), json!({})] {
        client.confirm("project.stop", blog(params)).await.value();
    }
    assert_eq!(
        start_anew(&demo, json!({})).await["started"],
        json!(["cache", "db", "web"])
    );
    assert_eq!(
        start_anew(&demo, json!({})).await["started"],
        json!(["worker"])
    );
}

#[tokio::test]
async fn with_no_helper_a_project_still_stops_and_starts() {
    for setting in [
        NO_CHECKPOINTS,
        ("ARCANE_MCP_HELPER_IMAGE", "no-such-image:1"),
    ] {
        let (demo, client) = connected(&[setting]).await;
        let before = state(&demo);
        assert_says(
            &client.confirm("project.stop", blog(json!({}))).await,
            "Nothing remembers this stop",
        );
        client.act("project.start", blog(json!({}))).await.value();
        assert_state(&demo, &before);
    }
}

#[tokio::test]
async fn an_unknown_service_or_a_project_without_containers_is_named() {
    let (_demo, client) = connected(&[]).await;
    for action in ["project.stop", "project.start"] {
        client
            .confirm(action, blog(json!({"services": ["wbe"]})))
            .await
            .fails_with(&["wbe", "cache, db, web, worker"]);
        client
            .confirm(action, json!({"projectId": "old-forum"}))
            .await
            .fails_with(&["no containers", "project.up"]);
    }
}
