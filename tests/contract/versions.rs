//! What later versions do differently, each beside the version before.

use std::time::Duration;

use arcane_harness::Act;
use serde_json::json;

use crate::support::{NO_CHECKPOINTS, VERSIONS, column, described, eventually, stubbed_of};

const NEWEST: &str = VERSIONS[1];

#[tokio::test]
async fn a_nested_file_is_listed_replaced_and_deleted_on_every_version() {
    for version in VERSIONS {
        let (demo, _stub, client) = stubbed_of(version, &[]).await;
        demo.write_project_file("blog", "conf/site/app.ini", "old");
        demo.write_volume_file("blog_data", "conf/site/app.ini", "old");
        for (domain, key, name) in [
            ("project", "projectId", "blog"),
            ("volume", "volumeName", "blog_data"),
        ] {
            let stored = || match domain {
                "project" => demo.project_file(name, "conf/site/app.ini"),
                _ => demo.volume_file(name, "conf/site/app.ini"),
            };
            let call = async |verb: &str, mut params: serde_json::Value| {
                params[key] = name.into();
                client.confirm(&format!("{domain}.{verb}"), params).await
            };
            let root = call("list_files", json!({})).await.value();
            assert!(column(&root["items"], "path").contains(&"conf".to_owned()));
            let folder = call("list_files", json!({"path": "conf/site"}))
                .await
                .value();
            assert_eq!(column(&folder["items"], "path"), ["conf/site/app.ini"]);
            call("list_files", json!({"path": "none"}))
                .await
                .failure("not_found");

            let mut write = json!({"path": "conf/site/app.ini", "content": "new"});
            call("write_file", write.clone())
                .await
                .fails_with(&["exists"]);
            write["overwrite"] = true.into();
            call("write_file", write).await.value();
            assert_eq!(stored().as_deref(), Some("new"), "{domain} on {version}");
            call("delete_file", json!({"path": "conf/site/app.ini"}))
                .await
                .value();
            assert_eq!(stored(), None);
        }
    }
}

#[tokio::test]
async fn an_edit_does_not_overwrite_what_somebody_else_has_just_saved() {
    for version in VERSIONS {
        let (demo, stub, client) = stubbed_of(version, &[NO_CHECKPOINTS]).await;
        demo.write_project_file("blog", "notes.txt", "one\n");
        let demo = std::sync::Arc::new(demo);
        let other = std::sync::Arc::clone(&demo);
        stub.set_rule(move |request| {
            if request.method != "GET" && request.path().ends_with("/workspace") {
                other.write_project_file("blog", "notes.txt", "one\ntheirs\n");
            }
            Act::Forward
        });
        let edit =
            json!({"projectId": "blog", "file": "notes.txt", "find": "one", "replace": "two"});
        let result = client.confirm("project.edit", edit).await;
        result.fails_with(&["Somebody else has changed the file"]);
        assert_eq!(
            demo.project_file("blog", "notes.txt").unwrap(),
            "one\ntheirs\n"
        );
    }
}

#[tokio::test]
async fn a_write_to_a_busy_volume_is_offered_again_and_names_the_cause_if_it_never_fits() {
    let (demo, stub, client) = stubbed_of(VERSIONS[0], &[]).await;
    let demo = std::sync::Arc::new(demo);
    for (changes, path) in [(2, "fits.txt"), (usize::MAX, "never.txt")] {
        let (database, mut written) = (std::sync::Arc::clone(&demo), 0);
        stub.set_rule(move |request| {
            if request.method == "PUT" && written < changes {
                written += 1;
                database.write_volume_file("blog_data", "wal", &format!("{path} {written}"));
            }
            Act::Forward
        });
        let write = json!({"volumeName": "blog_data", "path": path, "content": "text"});
        let result = client.act("volume.write_file", write).await;
        assert_eq!(
            result.text().contains("change so often"),
            path == "never.txt"
        );
    }
    assert_eq!(demo.volume_file("blog_data", "fits.txt").unwrap(), "text");
    assert_eq!(demo.volume_file("blog_data", "never.txt"), None);
}

#[tokio::test]
async fn a_backup_is_reported_only_once_it_is_made() {
    for version in VERSIONS {
        let (demo, _stub, client) = stubbed_of(version, &[]).await;
        demo.set_deploy_time(Duration::from_millis(400));
        let volume = json!({"volumeName": "blog_data"});
        let made = client.act("volume_backup.create", volume).await.value();
        let archive = format!("{}.tar.gz", made["id"].as_str().unwrap());
        assert!(demo.volume_file("arcane-backups", &archive).is_some());
        assert!(
            made["status"] != "running" && made["size"] != "0 B",
            "{made}"
        );
    }
}

#[tokio::test]
async fn a_backup_that_fails_in_the_background_is_a_failure() {
    let (demo, _stub, client) = stubbed_of(NEWEST, &[]).await;
    demo.set_deploy_time(Duration::from_secs(2));
    let backing_up = client.act("volume_backup.create", json!({"volumeName": "blog_data"}));
    let (result, ()) = tokio::join!(backing_up, async {
        eventually(async || demo.work_in_progress() == 1).await;
        demo.stop_daemon("0");
    });
    assert!(result.failure("daemon_down")["activityId"].is_string());
}

#[tokio::test]
async fn the_preview_of_restoring_a_folder_says_that_containers_stop_and_newer_files_go() {
    let (demo, _stub, client) = stubbed_of(NEWEST, &[]).await;
    demo.write_volume_file("blog_data", "posts/old.txt", "old");
    let volume = json!({"volumeName": "blog_data"});
    let made = client.act("volume_backup.create", volume).await.value();

    let restore = json!({"volumeName": "blog_data", "backupId": made["id"], "paths": ["posts"]});
    let asked = client.act("volume_backup.restore_files", restore).await;
    for phrase in [
        "stops its containers",
        "lose the files that the backup lacks",
    ] {
        assert!(asked.text().contains(phrase), "{}", asked.text());
    }
}

#[tokio::test]
async fn a_hidden_container_is_listed_and_counts_for_a_guard() {
    let (_demo, _stub, client) = stubbed_of(NEWEST, &[]).await;
    let labels =
        json!({"com.getarcaneapp.arcane.hidden": "true", "com.docker.compose.project": "shy"});
    let container = json!({"name": "shy-1", "image": "nginx:1.27", "labels": labels});
    client.confirm("container.create", container).await.value();

    let listed = client.act("container.list", json!({"search": "shy"})).await;
    assert_eq!(column(&listed.value()["items"], "name"), ["shy-1"]);
    let twin = json!({"name": "shy", "composeContent": "services: {}\n"});
    let refused = client.act("project.create", twin).await;
    refused.fails_with(&["in use on this host by container shy-1"]);
}

#[tokio::test]
async fn settings_are_rows_on_every_version() {
    for version in VERSIONS {
        let ((demo, _stub, client), (_, description)) =
            (stubbed_of(version, &[]).await, described(version));
        let rows = json!([{"key": "pruneVolumeMode", "value": "none"}, {"key": "oidcClientSecret", "value": "tulip-meadow"}]);
        let body = if version == NEWEST {
            json!({"settings": rows})
        } else {
            rows
        };
        demo.set_stand_in(move |operation| {
            (operation.ends_with("-settings") && description.body(operation).is_some())
                .then(|| body.clone())
        });
        let settings = client.act("settings.get", json!({})).await.value();
        assert_eq!(
            settings["items"][0],
            json!({"key": "pruneVolumeMode", "value": "none"})
        );
        assert!(!settings.to_string().contains("tulip-meadow"));
    }
}

#[tokio::test]
async fn a_list_that_does_not_count_its_rows_still_says_that_there_are_more() {
    let (_demo, _stub, client) = stubbed_of(NEWEST, &[]).await;
    for _ in 0..2 {
        let web = json!({"containerId": "web"});
        client.act("container.restart", web).await.value();
    }
    let page = client.act("event.list", json!({"limit": 1})).await.value();
    assert_eq!(page.get("pagination"), None);
    assert!(page["hint"].as_str().unwrap().contains("start=1"));
}
