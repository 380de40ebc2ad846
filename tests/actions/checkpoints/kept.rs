//! The `checkpoint.*` actions, on a checkpoint that was asked for.

use serde_json::json;

use super::*;
use crate::support::{connected, writes};

const FOLDER: &str = "ARCANE_MCP_FILES_DIR";

/// Changes a file, a bind mount and a volume of the blog.
fn spoil(demo: &Demo) {
    demo.write_project_file(
        "blog",
        ".env",
        "LOG_LEVEL=debug\nDB_PASSWORD=CANARY-newer\n",
    );
    demo.write_project_file("blog", "uploads/newer.txt", "newer\n");
    demo.write_volume_file("blog_data", "posts.db", "post 2\n");
    demo.write_volume_file("blog_data", "posts.db-wal", "newer\n");
}

#[tokio::test]
async fn a_checkpoint_stops_only_the_writers_and_leaves_all_as_it_was() {
    let (demo, client) = connected(&[]).await;
    let before = state(&demo);
    let created = client
        .act(
            "checkpoint.create",
            blog(json!({"note": "before the move"})),
        )
        .await
        .value();
    for part in ["./", "./uploads", "blog_data"] {
        assert!(
            created["saved"].as_array().unwrap().contains(&json!(part)),
            "{created}"
        );
    }
    assert_state(&demo, &before);
    let stops = writes(&demo)
        .into_iter()
        .filter(|write| write == "stop-container");
    assert_eq!(stops.count(), 3);

    let list = client.act("checkpoint.list", blog(json!({}))).await.value();
    for (name, value) in [
        ("id", json!("blog.1")),
        ("note", json!("before the move")),
        ("kept", json!(true)),
        ("data", json!(true)),
    ] {
        assert_eq!(list["items"][0][name], value);
    }
    let other = client
        .act("checkpoint.list", json!({"projectId": "wiki"}))
        .await;
    assert_eq!(other.value()["items"], json!([]));
}

#[tokio::test]
async fn a_checkpoint_shows_a_masked_diff_against_now_and_writes_nothing() {
    let (demo, client) = connected(&[]).await;
    let id = save(&client, "blog").await;
    spoil(&demo);
    let compose = demo.project_file("blog", "compose.yaml").unwrap();
    demo.write_project_file(
        "blog",
        "compose.yaml",
        &compose.replace("CANARY-inline-env", "CANARY-newer-env"),
    );
    let sent = writes(&demo);
    let shown = client.act("checkpoint.get", checkpoint(&id)).await;
    assert_says(&shown, "-LOG_LEVEL=info");
    assert_says(&shown, "+LOG_LEVEL=debug");
    let mut files = column(&shown.value()["changes"], "file");
    files.sort();
    assert_eq!(files, [".env", "compose.yaml"]);
    assert!(!shown.0.to_string().contains("CANARY"), "{}", shown.text());
    assert_eq!(writes(&demo), sent);
    assert!(!client.finish().await.1.contains("CANARY"));
}

#[tokio::test]
async fn a_restore_in_place_needs_a_yes_is_exact_and_can_be_undone() {
    let (demo, client) = connected(&[]).await;
    let (id, before) = (save(&client, "blog").await, state(&demo));
    spoil(&demo);
    let spoiled = state(&demo);
    let asked = client.act("checkpoint.restore", checkpoint(&id)).await;
    asked
        .fails_with(&["blog_data", "set aside"])
        .failure("unconfirmed");
    assert_state(&demo, &spoiled);

    let restored = client.confirm("checkpoint.restore", checkpoint(&id)).await;
    assert!(restored.value()["setAside"].is_string());
    assert!(!format!("{}{}", asked.0, restored.0).contains("CANARY"));
    assert_state(&demo, &before);
    undo_anew(&demo, "blog").await.value();
    assert_state(&demo, &spoiled);
}

#[tokio::test]
async fn a_restore_without_data_needs_a_yes_too_and_leaves_the_mounts_alone() {
    let (demo, client) = connected(&[]).await;
    let (id, dotenv) = (
        save(&client, "blog").await,
        demo.project_file("blog", ".env").unwrap(),
    );
    spoil(&demo);
    let mut expected = state(&demo);
    expected.insert("project/blog/.env".to_owned(), dotenv);
    let restore = json!({"checkpointId": id, "data": false});
    client
        .act("checkpoint.restore", restore.clone())
        .await
        .failure("unconfirmed");
    client.confirm("checkpoint.restore", restore).await.value();
    assert_state(&demo, &expected);
}

#[tokio::test]
async fn a_restore_under_a_new_name_needs_no_yes_and_leaves_the_original_alone() {
    let (demo, client) = connected(&[]).await;
    let compose = "services:\n  app:\n    image: nginx:1.27\n    ports: [\"9000:80\"]\n    volumes: [data:/data]\nvolumes:\n  data:\n";
    deploy(&client, "diary", compose).await;
    demo.write_volume_file("diary_data", "day", "1");
    let id = save(&client, "diary").await;
    demo.write_volume_file("diary_data", "day", "2");
    let before = state(&demo);
    client
        .act(
            "checkpoint.restore",
            json!({"checkpointId": id, "name": "drill"}),
        )
        .await
        .value();
    assert!(is_up(&demo, "drill-app-1"));
    let copy = client
        .act("container.get", json!({"containerId": "drill-app-1"}))
        .await
        .value();
    let volume = copy["mounts"][0]["name"].as_str().unwrap();
    assert_eq!(demo.volume_file(volume, "day").unwrap(), "1");
    let now = state(&demo);
    assert!(
        before
            .iter()
            .all(|(path, value)| now.get(path) == Some(value))
    );
    client
        .act(
            "checkpoint.restore",
            json!({"checkpointId": id, "name": "wiki"}),
        )
        .await
        .failure("refused");
}

#[tokio::test]
async fn a_deleted_checkpoint_leaves_no_file_and_its_number_is_not_used_again() {
    let (demo, client) = connected(&[]).await;
    let id = save(&client, "blog").await;
    client
        .act("checkpoint.delete", checkpoint(&id))
        .await
        .fails_with(&["may be the only copy"]);
    client
        .confirm("checkpoint.delete", checkpoint(&id))
        .await
        .value();
    assert_eq!(listed(&client).await, [""; 0]);
    assert!(
        demo.facts()
            .keys()
            .all(|path| !path.contains("/checkpoints/1/"))
    );
    assert_eq!(save(&client, "blog").await, "blog.2");
}

#[tokio::test]
async fn a_downloaded_checkpoint_is_uploaded_and_restored_on_another_host() {
    let folder = tempfile::tempdir().unwrap();
    let settings = [(FOLDER, folder.path().to_str().unwrap())];
    let (demo, client) = connected(&settings).await;
    deploy(&client, "diary", super::transfer::DIARY).await;
    demo.write_volume_file("diary_data", "day", "1");
    let id = save(&client, "diary").await;
    client
        .act(
            "checkpoint.download",
            json!({"checkpointId": id, "saveAs": "diary.tar"}),
        )
        .await
        .value();

    let upload = json!({"environmentId": "edge", "file": "diary.tar"});
    let uploaded = client.act("checkpoint.upload", upload).await.value();
    assert!(!demo.facts_of(EDGE).contains_key("project/diary"));
    let restore = json!({"environmentId": "edge", "checkpointId": uploaded["id"]});
    client
        .act("checkpoint.restore", restore.clone())
        .await
        .fails_with(&["came from outside this host"]);
    client.confirm("checkpoint.restore", restore).await.value();
    let there = demo.facts_of(EDGE);
    assert_eq!(there["project/diary/compose.yaml"], super::transfer::DIARY);
    assert_eq!(there["volume/diary_data/day"], "1");
    assert_eq!(there["container/diary-app-1"], "nginx:1.27 v1 up");
}

#[tokio::test]
async fn a_file_that_is_cut_short_changed_or_no_checkpoint_is_not_uploaded() {
    let folder = tempfile::tempdir().unwrap();
    let (demo, client) = connected(&[(FOLDER, folder.path().to_str().unwrap())]).await;
    let id = save(&client, "blog").await;
    client
        .act(
            "checkpoint.download",
            json!({"checkpointId": id, "saveAs": "blog.tar"}),
        )
        .await
        .value();
    let (path, sent) = (folder.path().join("blog.tar"), writes(&demo));
    let whole = std::fs::read_to_string(&path).unwrap();
    for bytes in [
        &whole.as_bytes()[..whole.len() / 2],
        whole.replace("post 1", "post 9").as_bytes(),
        b"words",
        b"",
    ] {
        std::fs::write(&path, bytes).unwrap();
        let result = client
            .act("checkpoint.upload", json!({"file": "blog.tar"}))
            .await;
        result.fails_with(&["checkpoint"]);
        assert!(!result.0.to_string().contains("CANARY"));
    }
    assert_eq!(writes(&demo), sent);
}
