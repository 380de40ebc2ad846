//! Restoring Arcane's volume backups up to 2.8.1, where a helper must do it.

use serde_json::json;

use super::*;
use crate::support::{demo_of, writes};

/// An old Arcane whose `blog_data` has these files too, and the arguments that restore a backup of it.
async fn backed_up(paths: &[&str]) -> (Demo, Client, Value) {
    let demo = demo_of("v2.8.1").await;
    let client = server(demo.url()).start().await;
    for path in paths {
        demo.write_volume_file("blog_data", path, "old");
    }
    let mut restore = json!({"volumeName": "blog_data"});
    let backup = client.act("volume_backup.create", restore.clone()).await;
    restore["backupId"] = backup.value()["id"].clone();
    (demo, client, restore)
}

fn switches(demo: &Demo) -> Vec<String> {
    let mut writes = writes(demo);
    writes.retain(|write| ["stop-container", "start-container"].contains(&write.as_str()));
    writes
}

#[tokio::test]
async fn a_whole_restore_is_exact_stops_and_starts_the_users_and_can_be_taken_back() {
    let (demo, client, restore) = backed_up(&["base/1"]).await;
    let before = state(&demo);
    demo.write_volume_file("blog_data", "posts.db", "post 2\n");
    demo.write_volume_file("blog_data", "base/2", "newer");
    let spoiled = state(&demo);
    let restored = client
        .confirm("volume_backup.restore", restore)
        .await
        .value();
    // That includes the backups, so it has added none that would then be the latest.
    assert_state(&demo, &before);
    assert_eq!(switches(&demo), ["stop-container", "start-container"]);

    client
        .confirm(
            "checkpoint.restore",
            json!({"checkpointId": restored["checkpointId"]}),
        )
        .await
        .value();
    assert_state(&demo, &spoiled);
}

#[tokio::test]
async fn a_restore_of_a_file_removes_its_stale_journal_and_leaves_the_rest() {
    let (demo, client, mut restore) = backed_up(&["other"]).await;
    demo.write_volume_file("blog_data", "other", "newer");
    let expected = state(&demo);
    for path in ["posts.db", "posts.db-wal", "posts.db-shm"] {
        demo.write_volume_file("blog_data", path, "newer");
    }
    restore["paths"] = json!(["posts.db"]);
    client
        .confirm("volume_backup.restore_files", restore)
        .await
        .value();
    assert_state(&demo, &expected);
    assert_eq!(switches(&demo), ["stop-container", "start-container"]);
}

#[tokio::test]
async fn a_part_of_a_postgres_folder_or_a_path_that_the_backup_lacks_is_refused_before_any_stop() {
    let (demo, client, mut restore) = backed_up(&["pg/PG_VERSION", "pg/base/1"]).await;
    demo.write_volume_file("blog_data", "pg/base/1", "newer");
    let before = state(&demo);
    for (path, phrase) in [
        ("pg/base/1", "belongs to a database"),
        ("pg/base", "belongs to a database"),
        ("nothing", "The backup has no nothing"),
    ] {
        restore["paths"] = json!([path]);
        client
            .confirm("volume_backup.restore_files", restore.clone())
            .await
            .fails_with(&[phrase]);
    }
    assert_state(&demo, &before);
    assert_eq!(switches(&demo), [""; 0]);
}

#[tokio::test]
async fn a_damaged_backup_is_refused_before_any_stop() {
    let (demo, client, restore) = backed_up(&[]).await;
    let file = format!("{}.tar.gz", restore["backupId"].as_str().unwrap());
    demo.write_volume_file("arcane-backups", &file, "not an archive");
    let before = state(&demo);
    client
        .confirm("volume_backup.restore", restore)
        .await
        .fails_with(&["The backup is damaged"]);
    assert_state(&demo, &before);
    assert_eq!(switches(&demo), [""; 0]);
}
