//! `project.transfer`, from the local host to `edge`.

use serde_json::json;

use super::*;
use crate::support::answers::problem;
use crate::support::{connected, demo_of, stubbed, writes};

/// A project with a volume and a bind mount, which `edge` has room for.
pub const DIARY: &str = "services:\n  app:\n    image: nginx:1.27\n    volumes: [data:/data, ./files:/files]\nvolumes:\n  data:\n";

async fn deploy_diary(demo: &Demo, client: &Client) {
    deploy(client, "diary", DIARY).await;
    demo.write_volume_file("diary_data", "day", "1");
    demo.write_project_file("diary", "files/día 1.txt", "dear diary\n");
    demo.write_project_file("diary", ".env", "TOKEN=CANARY-diary\n");
}

fn to_edge(project: &str, mode: &str) -> Value {
    json!({"projectId": project, "targetEnvironmentId": "edge", "mode": mode})
}

fn of_diary(mut facts: Facts) -> Facts {
    facts.retain(|path, _| path.split('/').nth(1).unwrap().starts_with("diary"));
    facts
}

#[tokio::test]
async fn a_move_takes_files_and_data_and_leaves_the_source_stopped_and_whole_on_each_version() {
    let on = async |version| {
        let demo = demo_of(version).await;
        let client = server(demo.url()).start().await;
        deploy_diary(&demo, &client).await;
        let (before, request) = (state(&demo), to_edge("diary", "move"));
        client
            .act("project.transfer", request.clone())
            .await
            .failure("unconfirmed");
        let moved = client.confirm("project.transfer", request).await;
        assert_eq!(moved.value()["status"], "moved");
        assert!(!moved.0.to_string().contains("CANARY"));
        assert_eq!(of_diary(demo.facts_of(EDGE)), of_diary(before.clone()));
        assert!(!is_up(&demo, "diary-app-1"));
        client
            .act("project.start", json!({"projectId": "diary"}))
            .await
            .value();
        assert_state(&demo, &before);
    };
    futures_util::future::join_all(ALL_VERSIONS.map(on)).await;
}

#[tokio::test]
async fn a_move_leaves_no_container_that_would_start_with_the_host_and_an_up_brings_it_back() {
    let (demo, client) = connected(&[]).await;
    let compose = DIARY.replace("    image", "    restart: always\n    image");
    deploy(&client, "diary", &compose).await;
    demo.write_volume_file("diary_data", "day", "1");
    let before = state(&demo);
    let moved = client.confirm("project.transfer", to_edge("diary", "move"));
    assert_eq!(moved.await.value()["status"], "moved");
    let left = state(&demo);
    assert!(!left.contains_key("container/diary-app-1"));
    assert_eq!(left["volume/diary_data/day"], "1");

    let up = json!({"projectId": "diary", "verifySeconds": 0});
    client.act("project.up", up).await.value();
    assert_state(&demo, &before);
}

#[tokio::test]
async fn a_copy_under_another_name_streams_large_data_and_leaves_the_source_running() {
    let (demo, client) = connected(&[]).await;
    deploy_diary(&demo, &client).await;
    let large = "0123456789".repeat(100_000);
    demo.write_volume_file("diary_data", "large", &large);
    let (before, mut request) = (state(&demo), to_edge("diary", "copy"));
    request["name"] = "journal".into();
    assert_eq!(
        client.act("project.transfer", request).await.value()["status"],
        "copied"
    );
    assert_state(&demo, &before);
    let there = demo.facts_of(EDGE);
    assert!(there["volume/journal_data/large"] == large);
    assert_eq!(there["container/journal-app-1"], "nginx:1.27 v1 up");
}

#[tokio::test]
async fn the_target_runs_the_very_image_although_its_tag_has_moved() {
    let (demo, client) = connected(&[]).await;
    client
        .act("project.transfer", to_edge("shop", "copy"))
        .await
        .value();
    assert_eq!(
        demo.facts_of(EDGE)["container/shop-api-1"],
        "shop:stable v1 up"
    );
}

#[tokio::test]
async fn each_obstacle_is_named_before_anything_is_sent() {
    let (demo, stub, client) = stubbed(&[]).await;
    client
        .act("network.create", json!({"name": "lan"}))
        .await
        .value();
    let compose = "services:\n  app:\n    image: nginx:1.27\n    container_name: sensors-mqtt-1\n    ports: [\"8080:80\"]\n    \
                   networks: [lan]\n    volumes: [data:/data]\nvolumes:\n  data:\nnetworks:\n  lan:\n    external: true\n";
    client
        .confirm("project.down", blog(json!({})))
        .await
        .value();
    deploy(&client, "diary", compose).await;
    let edit = json!({"projectId": "diary", "find": "nginx:1.27", "replace": "caddy:2"});
    client.act("project.edit", edit).await.value();
    client
        .act(
            "volume.create",
            json!({"environmentId": "edge", "name": "diary_data"}),
        )
        .await
        .value();
    let is_edges_info = |request: &Request| {
        request.path().ends_with("/docker/info") && !request.path().contains("/0/")
    };
    when(
        &stub,
        is_edges_info,
        Act::Edit(|info| info["Architecture"] = "riscv64".into()),
    );

    let sent = writes(&demo);
    client
        .confirm("project.transfer", to_edge("diary", "move"))
        .await
        .fails_with(&[
            "the target is riscv64",
            "Port 8080 is held there by blog-mirror-1",
            "network lan does not exist there",
            "volume diary_data exists there",
            "called sensors-mqtt-1 there",
            "now asks for caddy:2",
        ]);
    client
        .confirm("project.transfer", to_edge("blog", "move"))
        .await
        .fails_with(&["On the target", "blog"]);
    for (host, phrase) in [("0", "own host"), ("attic", "offline")] {
        let request = json!({"projectId": "shop", "targetEnvironmentId": host, "mode": "move"});
        client
            .confirm("project.transfer", request)
            .await
            .fails_with(&[phrase]);
    }
    assert_eq!(writes(&demo), sent);
}

#[tokio::test]
async fn a_failure_on_the_target_removes_what_was_made_there_and_starts_the_source_again() {
    let (demo, stub, client) = stubbed(&[]).await;
    deploy_diary(&demo, &client).await;
    let before = state(&demo);
    stub.on("/up", problem(400, "no room for it"));
    client
        .confirm("project.transfer", to_edge("diary", "move"))
        .await
        .fails_with(&["The transfer failed", "no room for it"]);
    assert_state(&demo, &before);
    assert_eq!(of_diary(demo.facts_of(EDGE)), Facts::new());

    stub.set_rule(|_| Act::Forward);
    client
        .confirm("project.transfer", to_edge("diary", "move"))
        .await
        .value();
}
