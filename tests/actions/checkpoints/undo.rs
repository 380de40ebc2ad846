//! `project.undo` after a change of files.

use std::sync::atomic::{AtomicBool, Ordering};

use arcane_demo::Fate;
use arcane_harness::Act;
use serde_json::json;

use super::*;
use crate::support::answers::{data, problem};
use crate::support::{connected, demo_of, stubbed, writes};

#[tokio::test]
async fn a_new_process_gives_every_byte_of_an_edit_back_on_each_version() {
    for version in ALL_VERSIONS {
        let demo = demo_of(version).await;
        let client = server(demo.url()).start().await;
        demo.write_project_file(
            "blog",
            ".env",
            "# día\r\nLOG_LEVEL=info  \r\n\r\nDB_PASSWORD='CANARY-dotenv'",
        );
        let before = state(&demo);
        for (action, params) in [
            (
                "project.set_env",
                json!({"set": {"DB_PASSWORD": "another"}}),
            ),
            (
                "project.edit",
                json!({"find": "nginx:1.27", "replace": "nginx:alpine"}),
            ),
            (
                "project.edit",
                json!({"file": "cache.yaml", "find": "redis:7", "replace": "redis:8"}),
            ),
            (
                "project.update",
                json!({"envContent": "LOG_LEVEL=debug\nDB_PASSWORD=x\n"}),
            ),
        ] {
            let changed = client.confirm(action, blog(params)).await.value();
            assert_eq!(changed["undo"], "project.undo {projectId: blog}");
            assert_ne!(state(&demo), before);
            let undone = undo_anew(&demo, "blog").await;
            assert_eq!(undone.value()["undone"], action, "{version}");
            assert!(!undone.0.to_string().contains("CANARY"));
            assert_state(&demo, &before);
        }
    }
}

#[tokio::test]
async fn an_undo_can_be_undone() {
    let (demo, client) = connected(&[]).await;
    set_env(&client, "DB_PASSWORD", "another").await.value();
    let edited = state(&demo);
    undo_anew(&demo, "blog").await.value();
    assert_eq!(
        undo_anew(&demo, "blog").await.value()["undone"],
        "project.undo"
    );
    assert_state(&demo, &edited);
}

#[tokio::test]
async fn an_undo_of_an_edit_that_was_not_deployed_needs_no_yes_and_touches_no_container_or_data() {
    let (demo, client) = connected(&[]).await;
    set_env(&client, "LOG_LEVEL", "debug").await.value();
    demo.write_volume_file("blog_data", "posts.db", "post 2\n");
    demo.write_project_file(
        "blog",
        "cache.yaml",
        "services:\n  cache:\n    image: redis:7\n",
    );
    client.act("project.undo", blog(json!({}))).await.value();
    assert_eq!(
        demo.volume_file("blog_data", "posts.db").unwrap(),
        "post 2\n"
    );
    assert!(
        !demo
            .project_file("blog", "cache.yaml")
            .unwrap()
            .contains("command")
    );
    for operation in ["deploy-project", "stop-container"] {
        assert!(
            !writes(&demo).contains(&operation.to_owned()),
            "{operation}"
        );
    }
}

#[tokio::test]
async fn an_undo_of_a_deployed_edit_deploys_and_keeps_a_stopped_service_stopped() {
    let (demo, client) = connected(&[]).await;
    let compose = "services:\n  app:\n    image: nginx:1.27\n    environment: [MODE=old]\n  idle:\n    image: redis:7\n";
    deploy(&client, "pair", compose).await;
    client
        .confirm("container.stop", json!({"containerId": "pair-idle-1"}))
        .await
        .value();
    let before = state(&demo);
    let edit = json!({"projectId": "pair", "find": "MODE=old", "replace": "MODE=new"});
    client.act("project.edit", edit).await.value();
    client
        .act(
            "project.up",
            json!({"projectId": "pair", "verifySeconds": 0}),
        )
        .await
        .value();
    assert_eq!(demo.facts()["container/pair-app-1/MODE"], "new");
    // A deploy starts every service.
    client
        .confirm("container.stop", json!({"containerId": "pair-idle-1"}))
        .await
        .value();

    assert!(undo_anew(&demo, "pair").await.value()["verified"].is_string());
    assert_state(&demo, &before);
}

#[tokio::test]
async fn an_undo_takes_a_rename_back_by_either_name() {
    for name in ["board", "old-forum"] {
        let (demo, client) = connected(&[]).await;
        let before = state(&demo);
        let rename = json!({"projectId": "old-forum", "name": "board"});
        let renamed = client.confirm("project.update", rename).await.value();
        assert_eq!(renamed["undo"], "project.undo {projectId: board}");
        undo_anew(&demo, name).await.value();
        assert_state(&demo, &before);
    }
}

#[tokio::test]
async fn an_undo_after_a_rename_and_an_edit_takes_back_the_edit() {
    let (demo, client) = connected(&[]).await;
    let rename = async |from: &str, to: &str| {
        client
            .confirm("project.update", json!({"projectId": from, "name": to}))
            .await
            .value();
    };
    rename("old-forum", "board").await;
    let renamed = state(&demo);
    client
        .act(
            "project.set_env",
            json!({"projectId": "board", "set": {"A": "1"}}),
        )
        .await
        .value();
    assert_eq!(
        undo_anew(&demo, "board").await.value()["undone"],
        "project.set_env"
    );
    assert_state(&demo, &renamed);
}

#[tokio::test]
async fn an_undo_after_a_rename_back_to_an_earlier_name_takes_back_that_rename() {
    let (demo, client) = connected(&[]).await;
    let rename = async |from: &str, to: &str| {
        client
            .confirm("project.update", json!({"projectId": from, "name": to}))
            .await
            .value();
    };
    rename("old-forum", "board").await;
    let before = state(&demo);
    rename("board", "old-forum").await;
    let list = client
        .act("checkpoint.list", json!({"projectId": "old-forum"}))
        .await;
    assert_eq!(
        column(&list.value()["items"], "id"),
        ["board.1", "old-forum.1"]
    );
    undo_anew(&demo, "old-forum").await.value();
    assert_state(&demo, &before);
}

#[tokio::test]
async fn an_undo_takes_back_a_written_a_replaced_and_a_deleted_file() {
    let (demo, client) = connected(&[]).await;
    demo.write_project_file("blog", "conf/it's \"a\" día.txt", "odd\n");
    demo.write_project_file("blog", "conf/site.conf", "old\n");
    let before = state(&demo);
    for (action, params) in [
        (
            "project.write_file",
            json!({"path": "new.txt", "content": "new"}),
        ),
        (
            "project.write_file",
            json!({"path": "conf/site.conf", "content": "new", "overwrite": true}),
        ),
        (
            "project.delete_file",
            json!({"path": "conf/it's \"a\" día.txt"}),
        ),
        (
            "project.delete_file",
            json!({"path": "conf", "recursive": true}),
        ),
        (
            "project.delete_file",
            json!({"path": "uploads", "recursive": true}),
        ),
    ] {
        client.confirm(action, blog(params)).await.value();
        assert_ne!(state(&demo), before);
        undo_anew(&demo, "blog").await.value();
        assert_state(&demo, &before);
    }
}

#[tokio::test]
async fn with_no_change_to_take_back_an_undo_says_so_and_sends_nothing() {
    let (demo, client) = connected(&[]).await;
    client
        .confirm("project.undo", blog(json!({})))
        .await
        .fails_with(&["No change of blog"]);
    client
        .confirm("project.undo", json!({"projectId": "nothing"}))
        .await
        .failure("not_found");
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn an_edit_that_arcane_refuses_does_not_hide_the_change_before_it() {
    let (demo, stub, client) = stubbed(&[]).await;
    let before = state(&demo);
    set_env(&client, "A", "1").await.value();
    when(&stub, saves_a_project, problem(400, "invalid compose file"));
    set_env(&client, "B", "1")
        .await
        .fails_with(&["invalid compose file"]);
    undo_anew(&demo, "blog").await.value();
    assert_state(&demo, &before);
}

#[tokio::test]
async fn an_edit_that_arcane_accepts_and_does_not_store_is_a_failure() {
    let (demo, stub, client) = stubbed(&[]).await;
    let before = state(&demo);
    when(&stub, saves_a_project, data(json!({})));
    for (action, params) in [
        ("project.set_env", json!({"set": {"A": "1"}})),
        ("project.update", json!({"envContent": "A=1\n"})),
        (
            "project.write_file",
            json!({"path": ".env", "content": "A=1\n", "overwrite": true}),
        ),
    ] {
        let result = client.confirm(action, blog(params)).await;
        result.fails_with(&["Arcane reported success, but .env is as it was"]);
        assert!(!result.0.to_string().contains("CANARY"));
    }
    assert_state(&demo, &before);
    assert_eq!(listed(&client).await, [""; 0]);
}

#[tokio::test]
async fn an_edit_that_cannot_be_read_back_has_an_unknown_outcome_and_an_undo() {
    let (demo, stub, client) = stubbed(&[]).await;
    let (before, mut is_saved, has_copy) = (state(&demo), false, AtomicBool::new(false));
    // Neither the helper nor Arcane can read the file once its copy has been made.
    demo.set_command_rule(move |command| {
        match has_copy.fetch_or(command.starts_with("pack"), Ordering::Relaxed)
            && command.starts_with("show")
        {
            true => Fate::Fails,
            false => Fate::Runs,
        }
    });
    stub.set_rule(move |request| {
        is_saved |= saves_a_project(request);
        match is_saved && request.path().ends_with("/compose") {
            true => problem(500, "database is locked"),
            false => Act::Forward,
        }
    });
    let result = set_env(&client, "A", "1").await;
    result
        .fails_with(&["could not be read back", "project.undo"])
        .failure("outcome_unknown");
    demo.set_command_rule(|_| Fate::Runs);
    undo_anew(&demo, "blog").await.value();
    assert_state(&demo, &before);
}

#[tokio::test]
async fn an_edit_of_a_file_that_is_not_utf_8_is_refused() {
    let (demo, client) = connected(&[]).await;
    demo.write_project_file("blog", ".env", "A=1\nDB_PASSWORD=CANARY-caf\u{fffd}\n");
    let result = set_env(&client, "A", "2").await;
    result.fails_with(&["line 2", "not UTF-8"]);
    assert!(!result.0.to_string().contains("CANARY"));
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn only_the_last_twenty_automatic_checkpoints_and_their_files_stay() {
    let (demo, client) = connected(&[]).await;
    let kept = save(&client, "blog").await;
    for round in 0..21 {
        set_env(&client, "ROUND", &round.to_string()).await.value();
    }
    let expected = (3..=22).rev().map(|number| format!("blog.{number}"));
    assert_eq!(
        listed(&client).await,
        Vec::from_iter(expected.chain([kept]))
    );
    let manifest = |number: u32| {
        demo.volume_file(
            &vault(&demo),
            &format!("checkpoints/{number}/manifest.json"),
        )
    };
    assert_eq!(
        [1, 2, 3].map(|number| manifest(number).is_some()),
        [true, false, true]
    );
}

#[tokio::test]
async fn an_automatic_checkpoint_expires_with_the_next_change_and_one_that_was_asked_for_does_not()
{
    let (demo, client) = connected(&[]).await;
    save(&client, "blog").await;
    set_env(&client, "A", "1").await.value();
    edit_json(&demo, INDEX, |index| {
        for entry in index["checkpoints"].as_array_mut().unwrap() {
            entry["time"] = "2020-01-01T00:00:00Z".into();
        }
    });
    set_env(&client, "A", "2").await.value();
    assert_eq!(listed(&client).await, ["blog.3", "blog.1"]);
}

#[tokio::test]
async fn with_a_key_that_may_not_read_volumes_an_undo_works_and_still_asks_before_it_replaces_data()
{
    let (demo, stub, client) = stubbed(&[]).await;
    let id = save(&client, "blog").await;
    client
        .confirm("checkpoint.restore", checkpoint(&id))
        .await
        .value();
    let is_browsing = |request: &Request| {
        request.path().contains("/volumes/") && request.path().contains("/workspace")
    };
    when(
        &stub,
        is_browsing,
        problem(403, "permission denied: volumes:browse"),
    );
    client
        .act("project.undo", blog(json!({})))
        .await
        .failure("unconfirmed");

    let before = state(&demo);
    set_env(&client, "DB_PASSWORD", "another").await.value();
    client.act("project.undo", blog(json!({}))).await.value();
    assert_state(&demo, &before);
    assert!(stub.requests().iter().any(is_browsing));
}
