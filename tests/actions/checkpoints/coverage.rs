//! What a checkpoint leaves out, and what nothing but a checkpoint action may reach.

use serde_json::json;

use super::*;
use crate::support::{connected, writes};

const SMALL: (&str, &str) = ("ARCANE_MCP_CHECKPOINT_MAX_SIZE", "10KiB");
/// A project that writes to the blog's uploads.
const SHARER: &str = "services:\n  app:\n    image: nginx:1.27\n    volumes: [/app/data/projects/blog/uploads:/in]\n";

fn large() -> String {
    "x".repeat(20_000)
}

#[tokio::test]
async fn a_mount_over_the_limit_is_named_as_not_saved_and_a_restore_leaves_it_alone() {
    let (demo, client) = connected(&[SMALL]).await;
    demo.write_project_file("blog", "uploads/film", &large());
    let created = client.act("checkpoint.create", blog(json!({}))).await;
    assert_says(&created, "./uploads (it is over");
    demo.write_project_file("blog", "uploads/newer.txt", "newer\n");
    let before = state(&demo);
    demo.write_volume_file("blog_data", "posts.db", "post 2\n");
    client
        .confirm("checkpoint.restore", checkpoint("blog.1"))
        .await
        .value();
    assert_state(&demo, &before);
}

#[tokio::test]
async fn a_database_over_the_limit_is_left_out_only_if_skip_data_names_it() {
    let (demo, client) = connected(&[SMALL]).await;
    demo.write_volume_file("blog_data", "posts.db", &large());
    let before = state(&demo);
    client
        .act("checkpoint.create", blog(json!({})))
        .await
        .fails_with(&["blog_data holds a database", r#"skipData: ["blog_data"]"#]);
    assert_state(&demo, &before);
    assert_eq!(listed(&client).await, [""; 0]);
    let created = client
        .act(
            "checkpoint.create",
            blog(json!({"skipData": ["blog_data"]})),
        )
        .await;
    assert_says(&created, "blog_data (`skipData` names it)");
}

#[tokio::test]
async fn a_destroy_loses_a_mount_over_the_limit_only_if_skip_data_names_it() {
    let (demo, client) = connected(&[SMALL]).await;
    demo.write_project_file("blog", "uploads/film", &large());
    let (before, mut destroy) = (state(&demo), blog(json!({"removeFiles": true})));
    client
        .confirm("project.destroy", destroy.clone())
        .await
        .fails_with(&["./uploads would be lost"]);
    assert_state(&demo, &before);
    destroy["skipData"] = json!(["./uploads"]);
    assert_says(
        &client.confirm("project.destroy", destroy).await,
        "./uploads",
    );
}

#[tokio::test]
async fn a_restore_does_not_replace_data_that_has_outgrown_the_limit_unasked() {
    let (demo, client) = connected(&[SMALL]).await;
    let id = save(&client, "blog").await;
    demo.write_volume_file("blog_data", "film", &large());
    let before = state(&demo);
    client
        .confirm("checkpoint.restore", checkpoint(&id))
        .await
        .fails_with(&["blog_data would be lost"]);
    assert_state(&demo, &before);
}

#[tokio::test]
async fn a_mount_that_another_project_writes_is_neither_saved_nor_restored() {
    let (demo, client) = connected(&[]).await;
    deploy(&client, "sharer", SHARER).await;
    let created = client.act("checkpoint.create", blog(json!({}))).await;
    assert_says(&created, "./uploads (sharer-app-1 writes there too)");
    demo.write_project_file("blog", "uploads/photo.txt", "theirs\n");
    demo.write_project_file("blog", "uploads/newer.txt", "theirs\n");
    let before = state(&demo);
    client
        .confirm("checkpoint.restore", checkpoint("blog.1"))
        .await
        .value();
    assert_state(&demo, &before);
}

#[tokio::test]
async fn a_mount_that_another_project_has_come_to_write_refuses_the_restore() {
    let (demo, client) = connected(&[]).await;
    let id = save(&client, "blog").await;
    deploy(&client, "sharer", SHARER).await;
    demo.write_project_file("blog", "uploads/newer.txt", "theirs\n");
    let before = state(&demo);
    client
        .confirm("checkpoint.restore", checkpoint(&id))
        .await
        .fails_with(&["sharer-app-1 writes there too"]);
    assert_state(&demo, &before);
}

#[tokio::test]
async fn the_volume_of_the_checkpoints_is_hidden_and_refuses_callers() {
    let (demo, client) = connected(&[]).await;
    set_env(&client, "A", "1").await.value();
    let (name, sent) = (vault(&demo), writes(&demo));
    for (action, mut params) in [
        ("volume.list_files", json!({})),
        ("volume.read_file", json!({"path": INDEX})),
        (
            "volume.download_file",
            json!({"path": INDEX, "saveAs": "index"}),
        ),
        ("volume.write_file", json!({"path": "new", "content": "x"})),
        ("volume.delete_file", json!({"path": INDEX})),
        ("volume.create_folder", json!({"path": "new"})),
        ("volume.delete", json!({})),
        ("volume_backup.create", json!({})),
    ] {
        params["volumeName"] = name.as_str().into();
        client
            .confirm(action, params.clone())
            .await
            .fails_with(&["holds checkpoints"]);
        let batch = json!({"calls": [{"action": action, "params": params}]});
        client
            .confirm("batch.run", batch)
            .await
            .fails_with(&["holds checkpoints"]);
    }
    assert_eq!(writes(&demo), sent);
    let volumes = client
        .act("volume.list", json!({"limit": -1}))
        .await
        .value();
    assert!(!column(&volumes["items"], "name").contains(&name));
}

#[tokio::test]
async fn an_audit_counts_a_bind_mount_as_data_without_a_backup() {
    let (_demo, client) = connected(&[]).await;
    let audit = client
        .act("fleet.audit", json!({"environmentId": "0"}))
        .await;
    assert_says(&audit, "/app/data/projects/blog/uploads");
}
