//! A checkpoint that is missing, damaged or too new gets a clear error, and the project goes on as it is.

use std::sync::atomic::{AtomicBool, Ordering};

use arcane_demo::Fate;
use serde_json::json;

use super::*;
use crate::support::{connected, writes};

const MANIFEST: &str = "checkpoints/1/manifest.json";

async fn assert_restore_fails(damage: impl FnOnce(&Demo), phrases: &[&str]) {
    let (demo, client) = connected(&[]).await;
    let id = save(&client, "blog").await;
    demo.write_volume_file("blog_data", "posts.db", "post 2\n");
    damage(&demo);
    let (before, sent) = (state(&demo), writes(&demo).len());
    let result = client.confirm("checkpoint.restore", checkpoint(&id)).await;
    result.fails_with(phrases);
    assert!(!result.0.to_string().contains("CANARY"));
    assert_state(&demo, &before);
    assert!(!writes(&demo)[sent..].contains(&"stop-container".to_owned()));
}

/// The path of the archive of `blog_data`.
fn archive(demo: &Demo) -> String {
    let facts = demo.facts();
    let found = facts
        .iter()
        .find(|(path, text)| path.ends_with(".tar") && text.contains("post 1"));
    found.unwrap().0.splitn(3, '/').last().unwrap().to_owned()
}

#[tokio::test]
async fn an_id_that_no_checkpoint_has_is_not_found() {
    let (demo, client) = connected(&[]).await;
    save(&client, "blog").await;
    let sent = writes(&demo);
    for id in [
        "blog.2",
        "wiki.1",
        "blog",
        "it's \"odd\".1",
        "blog.99999999999",
    ] {
        for action in ["checkpoint.get", "checkpoint.restore", "checkpoint.delete"] {
            client
                .confirm(action, checkpoint(id))
                .await
                .fails_with(&["There is no checkpoint"])
                .failure("not_found");
        }
    }
    assert_eq!(writes(&demo), sent);
}

#[tokio::test]
async fn a_missing_archive_is_named() {
    let remove = |demo: &Demo| demo.remove_volume_file(&vault(demo), &archive(demo));
    assert_restore_fails(
        remove,
        &["Nothing was changed", "blog.1 is damaged", "is missing"],
    )
    .await;
}

#[tokio::test]
async fn an_archive_that_was_cut_short_is_named() {
    let cut = |demo: &Demo| {
        let whole = demo.volume_file(&vault(demo), &archive(demo)).unwrap();
        demo.write_volume_file(&vault(demo), &archive(demo), &whole[..700]);
    };
    assert_restore_fails(cut, &["Nothing was changed", "blog.1 is damaged"]).await;
}

#[tokio::test]
async fn a_manifest_that_is_missing_or_damaged_is_named() {
    let remove = |demo: &Demo| demo.remove_volume_file(&vault(demo), MANIFEST);
    assert_restore_fails(remove, &["blog.1 cannot be read"]).await;
    let spoil = |demo: &Demo| {
        demo.write_volume_file(
            &vault(demo),
            MANIFEST,
            r#"{"format": 1, "parts": "CANARY"}"#,
        )
    };
    assert_restore_fails(spoil, &["blog.1 is damaged"]).await;
}

#[tokio::test]
async fn a_newer_format_asks_for_an_update() {
    for path in [MANIFEST, INDEX] {
        let renew = |demo: &Demo| edit_json(demo, path, |json| json["format"] = 2.into());
        assert_restore_fails(renew, &["has format 2", "Update arcane-mcp"]).await;
    }
}

#[tokio::test]
async fn under_an_index_that_is_lost_damaged_or_too_new_no_edit_is_made_and_no_checkpoint_removed()
{
    for index in [None, Some(""), Some("{"), Some(r#"{"format": 2}"#)] {
        let (demo, client) = connected(&[]).await;
        set_env(&client, "A", "1").await.value();
        match index {
            Some(text) => demo.write_volume_file(&vault(&demo), INDEX, text),
            None => demo.remove_volume_file(&vault(&demo), INDEX),
        }
        let before = demo.facts();
        set_env(&client, "A", "2")
            .await
            .fails_with(&["The list of the checkpoints of blog"]);
        assert!(demo.facts() == before, "{index:?}");
    }
}

#[tokio::test]
async fn a_damaged_index_does_not_keep_a_project_from_stopping_and_starting() {
    let (demo, client) = connected(&[]).await;
    set_env(&client, "A", "1").await.value();
    demo.write_volume_file(&vault(&demo), INDEX, "{");
    client
        .confirm("project.stop", blog(json!({})))
        .await
        .value();
    assert!(!is_up(&demo, "web"));
    client.act("project.start", blog(json!({}))).await.value();
    assert!(is_up(&demo, "web"));
}

#[tokio::test]
async fn a_copy_that_fills_the_disk_is_removed_before_anything_else_is_written() {
    let (demo, client) = connected(&[]).await;
    let (before, is_full) = (state(&demo), AtomicBool::new(false));
    demo.set_command_rule(move |command| {
        let verb = command.split(' ').next().unwrap();
        if ["pack", "remove"].contains(&verb) {
            is_full.store(verb == "pack", Ordering::Relaxed);
        }
        match ["pack", "write"].contains(&verb) && is_full.load(Ordering::Relaxed) {
            true => Fate::Fails,
            false => Fate::Runs,
        }
    });
    let result = client.act("checkpoint.create", blog(json!({}))).await;
    result.fails_with(&["Nothing was changed", "No space left"]);
    assert!(!result.text().contains("unfinished"), "{}", result.text());
    assert_state(&demo, &before);
}
