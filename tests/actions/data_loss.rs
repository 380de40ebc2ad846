//! Each of Arcane's dangerous defaults and bugs, which the simulation has too, loses nothing through us.

use arcane_demo::Demo;
use arcane_harness::{Act, Client};
use serde_json::{Value, json};

use crate::support::answers::{data, yes};
use crate::support::{VERSIONS, column, connected, demo_of, server, stubbed, writes};

const ONE_SERVICE: &str = "services:\n  app:\n    image: nginx:1.27\n";

async fn volumes(client: &Client) -> Vec<String> {
    column(
        &client
            .act("volume.list", json!({"limit": -1, "includeInternal": true}))
            .await
            .value()["items"],
        "name",
    )
}

async fn back_up_blog(client: &Client) -> Value {
    client
        .act("volume_backup.create", json!({"volumeName": "blog_data"}))
        .await
        .value()["id"]
        .clone()
}

fn has_arcane_restored(demo: &Demo) -> bool {
    writes(demo)
        .iter()
        .any(|operation| operation.contains("restore"))
}

fn version(text: &str) -> Act {
    data(json!({"currentVersion": text}))
}

#[tokio::test]
async fn destroying_a_project_keeps_its_files_and_volumes() {
    for version in VERSIONS {
        let demo = demo_of(version).await;
        let client = server(demo.url()).start().await;
        client
            .confirm("project.destroy", json!({"projectId": "blog"}))
            .await
            .value();
        assert!(demo.project_file("blog", "uploads/photo.txt").is_some());
        assert!(demo.volume_file("blog_data", "posts.db").is_some());
    }
}

#[tokio::test]
async fn an_image_prune_takes_no_tagged_image() {
    let (_demo, client) = connected(&[]).await;
    let count = async || {
        client.act("image.list", json!({})).await.value()["pagination"]["totalItems"]
            .as_u64()
            .unwrap()
    };
    let before = count().await;
    client.confirm("image.prune", json!({})).await.value();
    assert_eq!(count().await, before);
    client
        .confirm("image.prune", json!({"mode": "all"}))
        .await
        .value();
    assert!(count().await < before);
}

#[tokio::test]
async fn a_whole_restore_works_on_every_version_and_is_arcanes_own_only_after_2_8_1() {
    for (version, is_arcanes) in [
        ("v2.8.1", false),
        ("v2.9.0-next.1", false),
        ("dev", false),
        ("v2.9.0", true),
        ("v3.0.0", true),
    ] {
        let demo = demo_of(version).await;
        let client = server(demo.url()).start().await;
        let restore = json!({"volumeName": "blog_data", "backupId": back_up_blog(&client).await});
        client
            .confirm("project.down", json!({"projectId": "blog"}))
            .await
            .value();
        demo.remove_volume_file("blog_data", "posts.db");
        client
            .confirm("volume_backup.restore", restore)
            .await
            .value();
        assert_eq!(
            demo.volume_file("blog_data", "posts.db").unwrap(),
            "post 1\n",
            "{version}"
        );
        assert_eq!(has_arcane_restored(&demo), is_arcanes, "{version}");
    }
}

#[tokio::test]
async fn a_bug_goes_by_the_version_of_the_target_host_and_an_unknown_one_has_it() {
    let (demo, stub, client) = stubbed(&[]).await;
    let mut restore = json!({"environmentId": "edge", "volumeName": "blog_mirror-config"});
    restore["backupId"] = client
        .act("volume_backup.create", restore.clone())
        .await
        .value()["id"]
        .clone();
    for answer in [version("v2.8.0"), Act::json(500, &json!({"detail": "no"}))] {
        stub.set_rule(move |request| {
            if request.path().ends_with("/version") && !request.path().contains("/0/") {
                answer.clone()
            } else {
                Act::Forward
            }
        });
        client
            .confirm("volume_backup.restore", restore.clone())
            .await
            .value();
    }
    assert!(!has_arcane_restored(&demo));
}

#[tokio::test]
async fn a_restore_from_an_upload_is_refused_before_3_0() {
    let (demo, client) = connected(&[]).await;
    client
        .confirm(
            "volume_backup.upload",
            json!({"volumeName": "blog_data", "file": "a.tar.gz"}),
        )
        .await
        .fails_with(&["empties the volume"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_volume_prune_spares_backups_always_and_named_volumes_unless_told() {
    let (demo, client) = connected(&[]).await;
    back_up_blog(&client).await;
    client
        .confirm("project.down", json!({"projectId": "blog"}))
        .await
        .value();
    let anonymous: Vec<String> = volumes(&client)
        .await
        .into_iter()
        .filter(|name| name.len() == 64)
        .collect();

    assert_eq!(
        client.confirm("volume.prune", json!({})).await.value()["deleted"],
        json!(anonymous)
    );
    client
        .confirm(
            "system.prune",
            json!({"volumes": {"mode": "anonymous"}, "networks": {"mode": "unused"}}),
        )
        .await
        .value();
    assert!(demo.volume_file("blog_data", "posts.db").is_some());

    client
        .confirm("system.prune", json!({"volumes": {"mode": "all"}}))
        .await
        .value();
    let left = volumes(&client).await;
    assert!(left.contains(&"arcane-backups".to_owned()));
    assert!(!left.contains(&"blog_data".to_owned()));
    for seen in demo.requests() {
        assert_ne!(seen.operation, "prune-volumes");
        assert!(!seen.body.contains("volumes"), "{}", seen.body);
    }
}

#[tokio::test]
async fn a_volume_prune_takes_no_more_than_it_previewed() {
    let (demo, client) = connected(&[]).await;
    client
        .act("volume.create", json!({"name": "scratch"}))
        .await
        .value();
    let preview = client.act("volume.prune", json!({"all": true})).await;
    assert!(
        !preview
            .fails_with(&["scratch"])
            .text()
            .contains("blog_data")
    );
    client
        .confirm("project.down", json!({"projectId": "blog"}))
        .await
        .value();
    client
        .confirm("volume.prune", json!({"all": true}))
        .await
        .value();
    assert!(demo.volume_file("blog_data", "posts.db").is_some());
    assert!(!volumes(&client).await.contains(&"scratch".to_owned()));
}

#[tokio::test]
async fn a_project_name_in_use_is_refused_however_it_is_given() {
    let (demo, client) = connected(&[]).await;
    for (name, compose, env) in [
        ("blog", ONE_SERVICE.to_owned(), ""),
        ("Blog!", ONE_SERVICE.to_owned(), ""),
        (
            "other",
            format!("\"name\": ${{N:-x}}og\n{ONE_SERVICE}"),
            "N = bl",
        ),
        (
            "other",
            format!("\u{feff}name: \"blog\" # same\r\n{ONE_SERVICE}"),
            "",
        ),
        (
            "other",
            ONE_SERVICE.to_owned(),
            "export COMPOSE_PROJECT_NAME=blog\r\n",
        ),
    ] {
        client
            .act(
                "project.create",
                json!({"name": name, "composeContent": compose, "envContent": env}),
            )
            .await
            .fails_with(&["in use", "project blog"]);
    }
    client
        .confirm(
            "project.update",
            json!({"projectId": "old-forum", "name": "blog"}),
        )
        .await
        .fails_with(&["in use"]);
    client
        .act(
            "project.set_env",
            json!({"projectId": "shop", "set": {"COMPOSE_PROJECT_NAME": "blog"}}),
        )
        .await
        .fails_with(&["in use"]);
    let sync = json!({"syncName": "blog", "gitRepo": "r", "branch": "main", "dockerComposePath": "c.yaml", "autoSync": false, "syncInterval": 5});
    client
        .confirm("gitops.import", json!({"items": [sync]}))
        .await
        .fails_with(&["in use"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_project_whose_name_is_shared_is_left_alone() {
    let (demo, stub, client) = stubbed(&[]).await;
    let duplicate = "11111111-1111-4111-8111-111111111111";
    let project = |id: &str, name: &str, services: &Value| json!({"id": id, "name": name, "path": format!("/{id}"), "status": "running", "runtimeServices": services});
    let (none, shared) = (json!([]), json!([{"containerId": "c1"}]));
    let by_name = json!([
        project("original", "blog", &none),
        project(duplicate, "Blog", &none)
    ]);
    let by_container = json!([
        project("original", "blog", &shared),
        project(duplicate, "copy", &shared)
    ]);
    for projects in [by_name, by_container] {
        stub.on("/projects", data(projects));
        for action in [
            "project.up",
            "project.redeploy",
            "project.upgrade",
            "project.down",
            "project.destroy",
        ] {
            client
                .confirm(action, json!({"projectId": duplicate}))
                .await
                .fails_with(&["same Compose name", "original"]);
        }
    }
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_misspelt_volume_is_neither_taken_for_an_empty_one_nor_brought_into_being() {
    let (_demo, client) = connected(&[]).await;
    for action in [
        "volume_backup.create",
        "volume_backup.list",
        "volume.list_files",
    ] {
        client
            .act(action, json!({"volumeName": "blog-data"}))
            .await
            .fails_with(&["Not found", "blog_data"]);
    }
    assert!(!volumes(&client).await.contains(&"blog-data".to_owned()));
}

#[tokio::test]
async fn a_volume_may_have_no_backups_and_backups_may_have_no_volume() {
    let (_demo, client) = connected(&[]).await;
    let volume = json!({"volumeName": "blog_data"});
    let backups = async || {
        column(
            &client
                .act("volume_backup.list", volume.clone())
                .await
                .value()["items"],
            "id",
        )
    };
    assert_eq!(backups().await, [""; 0]);
    let id = back_up_blog(&client).await;
    client
        .confirm("project.down", json!({"projectId": "blog"}))
        .await
        .value();
    client
        .confirm("volume.delete", volume.clone())
        .await
        .value();
    assert_eq!(json!(backups().await), json!([id]));
}

#[tokio::test]
async fn the_updater_is_never_asked_for_one_thing_where_it_would_update_all() {
    let demo = demo_of("v2.0.0").await;
    let client = server(demo.url()).start().await;
    client
        .confirm(
            "updater.run",
            json!({"resourceIds": ["shop"], "type": "project"}),
        )
        .await
        .fails_with(&["updates everything", "`project.upgrade"]);
    client
        .confirm("updater.run", json!({"resourceIds": []}))
        .await
        .fails_with(&["update everything"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_notification_provider_is_not_switched_off_where_that_erases_it() {
    let demo = demo_of("v2.0.0").await;
    let client = server(demo.url()).start().await;
    client
        .confirm(
            "notification.set",
            json!({"provider": "discord", "enabled": false}),
        )
        .await
        .fails_with(&["erases its configuration"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_broken_env_file_is_not_saved() {
    let (demo, client) = connected(&[]).await;
    client
        .confirm(
            "project.update",
            json!({"projectId": "blog", "envContent": "A='unclosed\n"}),
        )
        .await
        .fails_with(&["does not parse", "line 1"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn an_update_of_a_swarm_service_keeps_what_it_does_not_mention() {
    let (_demo, client) = connected(&[]).await;
    let spec = async || {
        client
            .confirm(
                "swarm_service.get",
                json!({"serviceId": "api", "reveal": true, "detail": "full"}),
            )
            .await
            .value()["spec"]
            .clone()
    };
    let mut expected = spec().await;
    expected["TaskTemplate"]["ContainerSpec"]["Env"]
        .as_array_mut()
        .unwrap()
        .push("ADDED=1".into());
    let change = json!({"TaskTemplate": {"ContainerSpec": {"Env": ["ADDED=1"]}}});
    client
        .act(
            "swarm_service.update",
            json!({"serviceId": "api", "spec": change}),
        )
        .await
        .value();
    assert_eq!(spec().await, expected);
    client
        .act(
            "swarm_service.update",
            json!({"serviceId": "api", "spec": change, "version": 1}),
        )
        .await
        .fails_with(&["out of sequence"]);
}

#[tokio::test]
async fn the_scheduled_prune_is_neither_set_nor_run_to_take_volumes() {
    let (demo, stub, client) = stubbed(&[]).await;
    stub.on(
        "/settings",
        Act::json(200, &json!([{"key": "pruneVolumeMode", "value": "all"}])),
    );
    for (action, params) in [
        ("settings.update", json!({"pruneVolumeMode": "anonymous"})),
        ("settings.update", json!({"scheduledPruneEnabled": true})),
        ("settings.update", json!({"scheduledPruneEnabled": "1"})),
        ("job.run", json!({"jobId": "scheduled-prune"})),
    ] {
        client
            .confirm(action, params)
            .await
            .fails_with(&["every backup"]);
    }
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_file_that_the_listing_leaves_out_is_not_overwritten_unasked() {
    let (demo, stub, client) = stubbed(&[]).await;
    stub.on(
        "/workspace",
        data(json!({"files": [], "fileTreeRevision": "1"})),
    );
    client
        .act(
            "project.write_file",
            json!({"projectId": "blog", "path": "uploads/photo.txt", "content": ""}),
        )
        .await
        .fails_with(&["exists"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_yes_to_a_prune_covers_only_the_volumes_of_its_own_question() {
    let demo = demo_of("v2.9.0").await;
    let stub = arcane_harness::Stub::start(demo.url()).await;
    let client = server(stub.url()).answering(yes()).start().await;
    let mut names = Vec::new();
    stub.set_rule(
        move |request| match (request.method.as_str(), request.path()) {
            ("DELETE", _) => Act::json(200, &json!({"success": true})),
            // A further volume has fallen out of use each time that the list is read.
            (_, path) if path.ends_with("/volumes") => {
                names.push(
                    json!({"name": format!("v{}", names.len()), "inUse": false, "driver": "local"}),
                );
                data(json!(names))
            }
            _ => Act::Forward,
        },
    );
    assert_eq!(
        client
            .act("volume.prune", json!({"all": true}))
            .await
            .value()["deleted"],
        json!(["v0"])
    );
}

#[tokio::test]
async fn deleting_a_container_with_its_volumes_takes_only_the_anonymous_ones() {
    let (demo, client) = connected(&[]).await;
    let before = volumes(&client).await;
    let delete = |name| json!({"containerId": name, "force": true, "volumes": true});

    client
        .confirm("container.delete", delete("db-web"))
        .await
        .value();
    assert_eq!(volumes(&client).await, before);
    assert!(demo.volume_file("blog_data", "posts.db").is_some());

    client
        .confirm("container.delete", delete("blog-worker-1"))
        .await
        .value();
    let after = volumes(&client).await;
    let gone: Vec<_> = before.iter().filter(|name| !after.contains(name)).collect();
    assert!(matches!(gone[..], [name] if name.len() == 64), "{gone:?}");
}
