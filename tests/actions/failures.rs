//! What counts as a failure, and what it says.

use serde_json::json;

use crate::support::answers::data;
use crate::support::{connected, server, stubbed};

#[tokio::test]
async fn each_kind_of_failure_has_its_own_next_step() {
    let (demo, client) = connected(&[]).await;
    client
        .act("container.get", json!({"containerId": "wikki"}))
        .await
        .fails_with(&["Not found", "The nearest names are: wiki"]);
    client
        .act("container.list", json!({"environmentId": "attic"}))
        .await
        .fails_with(&["host is offline", "agent runs"]);
    client
        .act("swarm_service.list", json!({"environmentId": "edge"}))
        .await
        .fails_with(&["Swarm is off", "swarm manager"]);
    demo.stop_daemon("edge");
    let on_dead_host = json!({"environmentId": "edge", "containerId": "blog-mirror-1"});
    client
        .act("container.get", on_dead_host)
        .await
        .fails_with(&["Docker daemon could not be reached", "may well exist"]);

    let narrow = server(demo.url())
        .env("ARCANE_API_KEY", arcane_demo::NARROW_KEY)
        .start()
        .await;
    narrow.act("image.list", json!({})).await.fails_with(&[
        "lacks a permission",
        "images:list",
        "Grant",
    ]);
    let wrong = server(demo.url())
        .env("ARCANE_API_KEY", "arc_wrong")
        .start()
        .await;
    wrong
        .act("image.list", json!({}))
        .await
        .fails_with(&["rejected the credential", "ARCANE_API_KEY"]);
}

#[tokio::test]
async fn what_the_demo_does_not_model_is_said_plainly() {
    let (_demo, client) = connected(&[]).await;
    client
        .act("registry.list", json!({}))
        .await
        .fails_with(&["not in the demo"]);
}

#[tokio::test]
async fn what_arcane_would_report_as_fine_without_doing_it_is_an_error() {
    let (demo, client) = connected(&[]).await;
    client
        .act("project.restart", json!({"projectId": "old-forum"}))
        .await
        .fails_with(&["no containers", "`project.up"]);
    client
        .act("volume.create", json!({"name": "blog_data"}))
        .await
        .fails_with(&["exists"]);
    demo.stop_daemon("edge");
    client
        .act(
            "project.diagnose",
            json!({"environmentId": "edge", "projectId": "sensors"}),
        )
        .await
        .fails_with(&["Docker is down"]);
}

#[tokio::test]
async fn a_skipped_update_is_no_failure_and_a_failed_one_is() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for (status, fails) in [("skipped", false), ("failed", true)] {
        stub.on(
            "/update",
            data(json!({"items": [{"status": status, "error": "why"}]})),
        );
        assert_eq!(
            client
                .confirm("container.update", json!({"containerId": "web"}))
                .await
                .is_error(),
            fails
        );
    }
}

#[tokio::test]
async fn an_error_keeps_to_the_size_limit_of_a_result() {
    let (_demo, client) = connected(&[("ARCANE_MCP_MAX_RESULT_CHARS", "1000")]).await;
    let refusal = client
        .act(
            "project.logs",
            json!({"projectId": "blog", "services": ["x".repeat(50_000)]}),
        )
        .await;
    assert!(refusal.fails_with(&["has no service"]).text().len() <= 1_000);
    client
        .act("container.list", json!({"fields": ["a.".repeat(5_000)]}))
        .await
        .fails_with(&["at most 200 characters"]);
}
