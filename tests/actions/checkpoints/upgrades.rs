//! Another image never meets a project's data without a way back, whichever action brings it.

use serde_json::json;

use super::*;
use crate::support::answers::problem;
use crate::support::{NO_CHECKPOINTS, connected, stubbed, with};

const GOOD: &str = "echo migrated > /data/rows; sleep infinity";
const BAD: &str = "echo spoilt > /data/rows; echo 'FATAL migration failed' >&2; exit 1";
const STORE: &str = "\
services:
  app:
    image: redis:${TAG:-7}
    restart: unless-stopped
    environment: {MODE: '${MODE:-old}'}
    volumes: [data:/data]
  game:
    image: mqtt:2
    restart: unless-stopped
volumes:
  data:
";

fn store(mut params: Value) -> Value {
    params["projectId"] = "store".into();
    params
}

fn quickly(params: Value) -> Value {
    let mut params = store(params);
    params["verifySeconds"] = 0.into();
    params
}

/// A running project with one row, and the state that it is in.
async fn running_store(demo: &Demo, client: &Client) -> Facts {
    demo.empty();
    deploy(client, "store", STORE).await;
    demo.write_volume_file("store_data", "rows", "precious");
    state(demo)
}

fn facts(result: &ToolResult) -> &Value {
    &result.0["structuredContent"]
}

fn version_of(demo: &Demo, container: &str) -> String {
    demo.facts()[&format!("container/{container}")].clone()
}

#[tokio::test]
async fn a_version_that_spoils_the_data_is_rolled_back_with_it_by_every_action_that_deploys() {
    let roll_back = async |action: &str, params: Value| {
        let (demo, client) = connected(&[]).await;
        let mut before = running_store(&demo, &client).await;
        demo.publish("redis:7", BAD);
        demo.publish("redis:8", BAD);
        let result = client.confirm(action, params).await;
        result.fails_with(&["store-app-1", "FATAL migration failed"]);
        assert_eq!(facts(&result)["outcome"], "rolled_back", "{action}");
        before.extend(state(&demo).remove_entry("tag/redis:8"));
        assert_state(&demo, &before);
        undo_anew(&demo, "store").await.fails_with(&["No change"]);
    };
    tokio::join!(
        roll_back("project.upgrade", quickly(json!({}))),
        roll_back("project.upgrade", quickly(json!({"tags": {"app": "8"}}))),
        roll_back("project.redeploy", quickly(json!({}))),
        roll_back("project.up", quickly(json!({"pullPolicy": "always"}))),
        roll_back(
            "project.set_env",
            store(json!({"set": {"TAG": "8"}, "apply": true}))
        ),
        roll_back(
            "project.configure",
            store(json!({"services": ["app"], "set": {"image": "redis:8"}, "apply": true}))
        ),
    );
}

#[tokio::test]
async fn an_image_that_an_earlier_edit_has_named_is_taken_out_of_the_file_again() {
    let (demo, client) = connected(&[]).await;
    running_store(&demo, &client).await;
    demo.publish("redis:8", BAD);
    demo.write_project_file("store", ".env", "TAG=8\nMODE=new\n");
    client
        .act("project.up", quickly(json!({})))
        .await
        .fails_with(&["rolled_back", "now name the one that ran"]);
    assert_eq!(
        demo.project_file("store", ".env").unwrap(),
        "TAG=7\nMODE=new\n"
    );
    assert_eq!(demo.volume_file("store_data", "rows").unwrap(), "precious");
    assert_eq!(version_of(&demo, "store-app-1"), "redis:7 v1 up");
}

#[tokio::test]
async fn an_undo_of_an_upgrade_brings_back_the_file_the_image_and_the_data() {
    let (demo, client) = connected(&[]).await;
    let mut before = running_store(&demo, &client).await;
    demo.publish("redis:8", GOOD);
    let upgraded = client
        .confirm("project.upgrade", quickly(json!({"tags": {"app": "8"}})))
        .await
        .value();
    assert_eq!(column(&upgraded["changes"], "service"), ["app"]);
    assert_eq!(demo.project_file("store", ".env").unwrap(), "TAG=8\n");
    assert_eq!(
        demo.volume_file("store_data", "rows").unwrap(),
        "migrated\n"
    );
    undo_anew(&demo, "store").await.value();
    before.extend(state(&demo).remove_entry("tag/redis:8"));
    assert_state(&demo, &before);
}

#[tokio::test]
async fn an_image_that_was_rolled_back_is_left_until_a_newer_one_comes_or_the_caller_insists() {
    let (demo, client) = connected(&[]).await;
    let before = running_store(&demo, &client).await;
    demo.publish("redis:7", BAD);
    let upgrade = async |params| client.confirm("project.upgrade", quickly(params)).await;
    let is_recommended = async || {
        client
            .act("image_update.check_all", json!({}))
            .await
            .value();
        let overview = client.act("fleet.overview", json!({})).await;
        overview
            .text()
            .contains("project.upgrade {projectId: store}")
    };
    assert!(is_recommended().await);
    upgrade(json!({})).await.fails_with(&["rolled_back"]);
    assert!(!is_recommended().await);
    assert_says(&upgrade(json!({})).await, "rolled back before");
    assert_says(
        &client.act("project.redeploy", quickly(json!({}))).await,
        "rolled back before",
    );
    assert_state(&demo, &before);
    upgrade(json!({"retry": true}))
        .await
        .fails_with(&["rolled_back"]);
    demo.publish("redis:7", GOOD);
    assert!(is_recommended().await);
    assert_eq!(upgrade(json!({})).await.value()["outcome"], "upgraded");
}

#[tokio::test]
async fn a_young_image_is_left_if_the_caller_wants_an_older_one() {
    let (demo, client) = connected(&[]).await;
    let before = running_store(&demo, &client).await;
    demo.publish("redis:7", GOOD);
    assert_says(
        &client
            .confirm("project.upgrade", quickly(json!({"minAgeDays": 3})))
            .await,
        "is only",
    );
    assert_state(&demo, &before);
}

#[tokio::test]
async fn an_applied_edit_keeps_each_project_on_its_image_wherever_their_shared_tag_points() {
    let (demo, client) = connected(&[]).await;
    running_store(&demo, &client).await;
    deploy(&client, "twin", STORE).await;
    demo.publish("redis:7", GOOD);
    let upgrade = json!({"projectId": "twin", "verifySeconds": 0});
    client.confirm("project.upgrade", upgrade).await.value();
    for (project, version) in [("store", "redis:7 v1 up"), ("twin", "redis:7 v2 up")] {
        let edit = json!({"projectId": project, "set": {"MODE": "new"}, "apply": true});
        client.act("project.set_env", edit).await.value();
        assert_eq!(version_of(&demo, &format!("{project}-app-1")), version);
        assert_eq!(demo.facts()["tag/redis:7"], "redis:7 v2");
    }
}

#[tokio::test]
async fn a_deploy_that_is_denied_leaves_the_project_running_and_the_new_image_untagged() {
    let (demo, stub, client) = stubbed(&[]).await;
    let before = running_store(&demo, &client).await;
    demo.publish("redis:7", GOOD);
    when(
        &stub,
        |request| request.path().ends_with("/up"),
        problem(403, "permission denied"),
    );
    client
        .confirm("project.upgrade", quickly(json!({})))
        .await
        .fails_with(&["could not be deployed", "never replaced"]);
    assert_state(&demo, &before);
}

#[tokio::test]
async fn a_stopped_service_stays_stopped_through_an_upgrade_and_an_applied_edit() {
    let (demo, client) = connected(&[]).await;
    running_store(&demo, &client).await;
    client
        .confirm("container.stop", json!({"containerId": "store-game-1"}))
        .await
        .value();
    demo.publish("redis:7", GOOD);
    demo.publish("mqtt:2", GOOD);
    for (action, params) in [
        ("project.upgrade", quickly(json!({}))),
        (
            "project.configure",
            store(json!({"set": {"mem_limit": "64m"}, "apply": true})),
        ),
    ] {
        assert_eq!(
            client.confirm(action, params).await.value()["stillStopped"],
            json!(["game"])
        );
        assert_eq!(version_of(&demo, "store-game-1"), "mqtt:2 v1 down");
        assert_eq!(version_of(&demo, "store-app-1"), "redis:7 v2 up");
    }
}

#[tokio::test]
async fn a_project_that_was_taken_down_is_protected_when_it_comes_up_on_another_image() {
    let (demo, client) = connected(&[]).await;
    running_store(&demo, &client).await;
    client
        .confirm("project.down", store(json!({})))
        .await
        .value();
    demo.publish("redis:7", BAD);
    client.act("project.pull", store(json!({}))).await.value();
    client
        .act("project.up", quickly(json!({})))
        .await
        .fails_with(&["rolled_back"]);
    assert_eq!(demo.volume_file("store_data", "rows").unwrap(), "precious");
}

#[tokio::test]
async fn with_no_checkpoint_another_image_meets_the_data_only_after_a_yes_that_says_so() {
    let (demo, client) = connected(&[NO_CHECKPOINTS]).await;
    let before = running_store(&demo, &client).await;
    demo.publish("redis:8", GOOD);
    for (action, params) in [
        ("project.redeploy", store(json!({}))),
        ("project.upgrade", store(json!({}))),
        (
            "project.set_env",
            store(json!({"set": {"TAG": "8"}, "apply": true})),
        ),
        ("container.redeploy", json!({"containerId": "store-app-1"})),
    ] {
        client
            .act(action, params)
            .await
            .fails_with(&["confirm", "data"]);
        let mut now = state(&demo);
        now.remove("tag/redis:8");
        assert_eq!(now, before, "{action}");
    }
}

#[tokio::test]
async fn an_upgrade_that_was_promised_a_checkpoint_does_not_go_on_without_one() {
    let (demo, client) = connected(&[]).await;
    let before = running_store(&demo, &client).await;
    demo.publish("redis:7", GOOD);
    let client = with(
        server(demo.url()),
        &[("ARCANE_MCP_HELPER_IMAGE", "no-such-image:1")],
    )
    .start()
    .await;
    client
        .confirm("project.upgrade", quickly(json!({})))
        .await
        .fails_with(&["Nothing was changed", "noCheckpoint"]);
    assert_state(&demo, &before);
}

#[tokio::test]
async fn the_plan_names_the_edits_that_would_come_along() {
    let (demo, client) = connected(&[]).await;
    running_store(&demo, &client).await;
    let plan = async || {
        client
            .act("project.upgrade", store(json!({})))
            .await
            .text()
            .to_owned()
    };
    assert!(!plan().await.contains("come along"));
    demo.write_project_file("store", ".env", "MODE=new\n");
    assert!(plan().await.contains("come along: app"), "{}", plan().await);
}

#[tokio::test]
async fn another_major_version_of_postgres_and_what_is_no_tag_are_refused() {
    let (_demo, client) = connected(&[]).await;
    let upgrade = async |tag| {
        client
            .confirm(
                "project.upgrade",
                blog(json!({"tags": {"db": tag}, "dropAnonymousVolumes": true})),
            )
            .await
    };
    upgrade("17.2-alpine")
        .await
        .fails_with(&["PostgreSQL 16 to 17", "pg_dumpall"]);
    upgrade("16\n    privileged: true")
        .await
        .fails_with(&["is not a tag"]);
}

#[tokio::test]
async fn the_fleet_is_upgraded_with_one_yes_and_one_report() {
    let (demo, client) = connected(&[]).await;
    let everything = json!({"verifySeconds": 0});
    client
        .act("fleet.upgrade", everything.clone())
        .await
        .fails_with(&["needs confirmation", "notes", "shop"]);
    let report = client
        .confirm("fleet.upgrade", everything.clone())
        .await
        .value();
    assert_eq!(column(&report["projects"], "project"), ["notes", "shop"]);
    assert_eq!(
        [
            &report["upgraded"],
            &report["rolledBack"],
            &report["failed"]
        ],
        [1, 1, 0]
    );
    assert!(
        report["projects"][1]["result"]["changes"][0]["to"]
            .as_str()
            .unwrap()
            .starts_with("2 (")
    );
    assert!(report["notReached"]["attic"].is_string());
    assert_eq!(version_of(&demo, "shop-api-1"), "shop:stable v2 up");
    assert_eq!(version_of(&demo, "notes-app-1"), "notes:stable v1 up");

    let again = client.confirm("fleet.upgrade", everything).await.value();
    assert_eq!([&again["upgraded"], &again["rolledBack"]], [0, 0]);
    client
        .confirm("fleet.upgrade", json!({"projects": ["shpo"]}))
        .await
        .fails_with(&["shpo"]);
}

#[tokio::test]
async fn an_image_that_arcane_would_pull_again_is_pinned_by_its_digest_for_the_rollback() {
    let (demo, client) = connected(&[]).await;
    running_store(&demo, &client).await;
    demo.write_project_file(
        "store",
        "compose.yaml",
        &STORE.replacen("    restart:", "    pull_policy: always\n    restart:", 1),
    );
    demo.publish("redis:7", BAD);
    client
        .confirm("project.upgrade", quickly(json!({})))
        .await
        .fails_with(&["rolled_back"]);
    assert!(
        demo.project_file("store", "compose.yaml")
            .unwrap()
            .contains("redis:${TAG:-7}@sha256:")
    );
    assert_eq!(version_of(&demo, "store-app-1"), "redis:7 v1 up");
    assert_eq!(demo.volume_file("store_data", "rows").unwrap(), "precious");
}
