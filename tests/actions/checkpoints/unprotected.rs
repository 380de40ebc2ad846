//! Where no checkpoint can be made, a change says so, and one that would lose something needs a yes.

use arcane_harness::Stub;
use serde_json::json;

use super::*;
use crate::support::answers::problem;
use crate::support::{NO_CHECKPOINTS, connected, stubbed, writes};

const NO_IMAGE: (&str, &str) = ("ARCANE_MCP_HELPER_IMAGE", "no-such-image:1");

async fn assert_only_a_loss_needs_a_yes(demo: &Demo, client: &Client) {
    let dotenv = || demo.project_file("blog", ".env").unwrap();
    let harmless = set_env(client, "LOG_LEVEL", "debug").await.value();
    assert!(
        harmless["noUndo"].is_string() && harmless["undo"].is_null(),
        "{harmless}"
    );
    assert!(dotenv().contains("LOG_LEVEL=debug"));

    let asked = set_env(client, "DB_PASSWORD", "another").await;
    asked
        .fails_with(&["cannot be taken back"])
        .failure("unconfirmed");
    assert!(dotenv().contains("DB_PASSWORD=CANARY-dotenv\n"));
    let loss = blog(json!({"set": {"DB_PASSWORD": "another"}}));
    assert!(client.confirm("project.set_env", loss).await.value()["noUndo"].is_string());
    assert!(dotenv().contains("DB_PASSWORD=another"));
}

fn forbid_containers(stub: &Stub) {
    let creates =
        |request: &Request| request.method == "POST" && request.path().ends_with("/containers");
    when(
        stub,
        creates,
        problem(403, "permission denied: containers:create"),
    );
}

#[tokio::test]
async fn with_checkpoints_off_only_a_loss_needs_a_yes() {
    let (demo, client) = connected(&[NO_CHECKPOINTS]).await;
    assert_only_a_loss_needs_a_yes(&demo, &client).await;
    assert_eq!(writes(&demo), ["update-project"; 2]);
}

#[tokio::test]
async fn with_a_step_of_the_helper_excluded_only_a_loss_needs_a_yes() {
    for action in [
        "container.exec",
        "container.create",
        "container.delete",
        "volume.create",
    ] {
        let (demo, client) = connected(&[("ARCANE_MCP_EXCLUDE_TOOLS", action)]).await;
        assert_only_a_loss_needs_a_yes(&demo, &client).await;
        assert_eq!(writes(&demo), ["update-project"; 2], "{action}");
    }
}

#[tokio::test]
async fn with_a_key_that_may_not_make_containers_only_a_loss_needs_a_yes() {
    let (demo, stub, client) = stubbed(&[]).await;
    forbid_containers(&stub);
    assert_only_a_loss_needs_a_yes(&demo, &client).await;
}

#[tokio::test]
async fn with_no_helper_image_only_a_loss_needs_a_yes() {
    let (demo, client) = connected(&[NO_IMAGE]).await;
    assert_only_a_loss_needs_a_yes(&demo, &client).await;
}

#[tokio::test]
async fn a_yes_to_a_destroy_with_a_checkpoint_does_not_cover_one_without() {
    let (demo, client) = connected(&[NO_IMAGE]).await;
    let (before, mut destroy) = (state(&demo), blog(json!({"removeVolumes": true})));
    client
        .confirm("project.destroy", destroy.clone())
        .await
        .fails_with(&["Nothing was destroyed", "noCheckpoint"]);
    assert_state(&demo, &before);
    destroy["noCheckpoint"] = true.into();
    client
        .act("project.destroy", destroy.clone())
        .await
        .fails_with(&["cannot be taken back"]);
    assert!(client.confirm("project.destroy", destroy).await.value()["noUndo"].is_string());
}

#[tokio::test]
async fn with_automatic_checkpoints_off_one_can_still_be_asked_for() {
    let (_demo, client) = connected(&[NO_CHECKPOINTS]).await;
    let id = save(&client, "blog").await;
    assert_eq!(listed(&client).await, [id]);
}

#[tokio::test]
async fn safe_mode_sends_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (demo, client) = connected(&[]).await;
    deploy(&client, "diary", super::transfer::DIARY).await;
    let id = save(&client, "blog").await;
    set_env(&client, "A", "1").await.value();
    let launch = server(demo.url()).env("ARCANE_MCP_FILES_DIR", folder.path().to_str().unwrap());
    let (safe, sent) = (
        launch.env("ARCANE_MCP_SAFE_MODE", "true").start().await,
        writes(&demo),
    );
    for (action, params) in [
        ("project.set_env", blog(json!({"set": {"A": "2"}}))),
        ("project.undo", blog(json!({}))),
        ("project.stop", blog(json!({}))),
        ("project.start", blog(json!({}))),
        ("project.destroy", blog(json!({"removeVolumes": true}))),
        (
            "project.transfer",
            json!({"projectId": "diary", "targetEnvironmentId": "edge", "mode": "move"}),
        ),
        ("checkpoint.create", blog(json!({}))),
        ("checkpoint.restore", checkpoint(&id)),
        ("checkpoint.delete", checkpoint(&id)),
        (
            "checkpoint.download",
            json!({"checkpointId": id, "saveAs": "blog.tar"}),
        ),
    ] {
        let plan = safe.confirm(action, params).await;
        assert!(!plan.value().to_string().contains("CANARY"), "{action}");
        assert_eq!(writes(&demo), sent, "{action}");
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}
