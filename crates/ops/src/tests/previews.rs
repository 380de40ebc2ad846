//! What a destructive call without a yes says that it would take.

use super::*;

const CONTAINER_ID: &str = "0123456789abcdef";
const NO_UNDO: &str = "It cannot be taken back: Checkpoints are off (ARCANE_MCP_CHECKPOINT_KEEP).";

/// The project's `web` has a named volume, an anonymous one and a folder of the project. `other` has none.
fn host() -> impl Fn(&Sent) -> Scripted + Send {
    let folder =
        json!({"type": "bind", "source": "/projects/app/uploads", "destination": "/uploads"});
    let mounts =
        json!({"mounts": [volume_mount("app_data"), volume_mount(&generated_name('a')), folder]});
    let other = json!({"state": "exited", "labels": {"com.docker.compose.project": "other"}});
    let owned = patched(
        volume("app_data"),
        json!({"inUse": true, "labels": {"com.docker.compose.project": "app"}}),
    );
    let image = |id, tags: Value, in_use| json!({"id": id, "repoTags": tags, "size": 1_000, "inUse": in_use});
    let network =
        |name, in_use, is_default| json!({"name": name, "inUse": in_use, "isDefault": is_default});
    answering([
        (
            "container.list",
            json!([
                patched(container_row("web"), mounts.clone()),
                patched(container_row("other"), other)
            ]),
        ),
        ("container.get", patched(container("web"), mounts)),
        ("volume.get", owned.clone()),
        ("volume.list", json!([owned, volume("spare")])),
        (
            "volume.sizes",
            json!([{"name": "app_data", "size": 2_000}, {"name": "spare", "size": 3_000}]),
        ),
        (
            "image.list",
            json!([
                image("used", json!(["app:1"]), true),
                image("unused", json!(["app:0"]), false),
                image("dangling", Value::Null, false)
            ]),
        ),
        (
            "network.list",
            json!([
                network("bridge", false, true),
                network("used", true, false),
                network("docker_gwbridge", false, false),
                network("unused", false, false)
            ]),
        ),
    ])
}

async fn preview_on(arcane: FakeArcane, action: &str, args: Value) -> Vec<String> {
    let facts = failed(arcane.call(action, args).await, Fault::Unconfirmed);
    assert_eq!(arcane.writes(), NOTHING);
    serde_json::from_value(facts["impact"].clone()).unwrap()
}

async fn preview(action: &str, args: Value) -> Vec<String> {
    preview_on(arcane(host()), action, args).await
}

#[tokio::test(start_paused = true)]
async fn a_plain_destroy_names_what_it_keeps() {
    assert_eq!(
        preview("project.destroy", on_project(json!({}))).await,
        [
            "Containers removed: web",
            "Volumes kept: app_data",
            "Anonymous volumes left behind, which no new container gets: aaaaaaaaaaaa",
            "Folder kept: /projects/app",
            NO_UNDO,
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_full_destroy_names_all_data_that_goes() {
    let everything = on_project(json!({"removeVolumes": true, "removeFiles": true}));
    assert_eq!(
        preview("project.destroy", everything).await,
        [
            "Containers removed: web",
            "Volumes deleted with their data: app_data",
            "Anonymous volumes deleted with their data: aaaaaaaaaaaa",
            "Folder deleted with everything in it: /projects/app",
            "Mounted data in that folder: uploads",
            NO_UNDO,
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_down_warns_of_the_anonymous_volumes_that_it_leaves_behind() {
    let lines = preview("project.down", on_project(json!({}))).await;
    assert_eq!(
        lines[2],
        "Anonymous volumes left behind, which no new container gets: aaaaaaaaaaaa"
    );
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_recreates_volumes_names_them() {
    let lines = preview("project.up", on_project(json!({"recreateVolumes": true}))).await;
    assert_eq!(
        lines[1],
        "Volumes emptied if their definition changed: app_data"
    );
}

#[tokio::test(start_paused = true)]
async fn replacing_a_file_shows_a_diff_without_its_secrets() {
    let update = on_project(json!({"envContent": "PORT=81\nDB_PASSWORD=correct-horse\n"}));
    let diff = preview("project.update", update).await.concat();
    assert!(diff.contains("+PORT=81"), "{diff}");
    assert!(!diff.contains("correct-horse"), "{diff}");
}

#[tokio::test(start_paused = true)]
async fn deleting_a_container_tells_the_volumes_that_go_from_those_that_stay() {
    assert_eq!(
        preview(
            "container.delete",
            json!({"containerId": CONTAINER_ID, "volumes": true})
        )
        .await,
        [
            "Container web is running, part of project app.",
            &format!("Volumes deleted with their data: {}", generated_name('a')),
            "Volumes kept: app_data",
            "It deletes data that no checkpoint holds.",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn stopping_arcane_itself_is_warned_of() {
    let itself = patched(
        container("manager"),
        json!({"image": "ghcr.io/getarcaneapp/arcane:latest"}),
    );
    let arcane = arcane_answering([("container.get", itself)]);
    let lines = preview_on(
        arcane,
        "container.stop",
        json!({"containerId": CONTAINER_ID}),
    )
    .await;
    assert!(lines[1].starts_with("This is Arcane itself."), "{lines:?}");
}

#[tokio::test(start_paused = true)]
async fn stopping_everything_names_only_what_runs() {
    assert_eq!(
        preview("system.stop_all", json!({"environmentId": "0"})).await,
        ["Containers stopped: web"]
    );
}

#[tokio::test(start_paused = true)]
async fn deleting_a_volume_gives_its_users_its_size_and_its_backups() {
    assert_eq!(
        preview("volume.delete", json!({"volumeName": "app_data"})).await,
        [
            "Volume app_data is used by: web",
            "It holds 2.0 kB and has 0 backups.",
            "It deletes data that no checkpoint holds.",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn each_prune_names_what_it_would_take() {
    for (action, args, line) in [
        (
            "image.prune",
            json!({}),
            "Would delete 1 images (up to 1.0 kB): an untagged build (dangling)",
        ),
        (
            "image.prune",
            json!({"mode": "all"}),
            "Would delete 2 images (up to 2.0 kB): app:0, an untagged build (dangling)",
        ),
        (
            "network.prune",
            json!({}),
            "Would delete 1 networks: unused",
        ),
        ("volume.prune", json!({}), "Would delete no volumes."),
        (
            "volume.prune",
            json!({"all": true}),
            "Would delete 1 volumes (up to 3.0 kB): spare",
        ),
        (
            "system.prune",
            json!({"containers": {"mode": "stopped"}}),
            "Would delete 1 stopped containers: other",
        ),
    ] {
        assert_eq!(preview(action, args).await[0], line);
    }
}

#[tokio::test(start_paused = true)]
async fn a_preview_that_the_key_may_not_read_says_so() {
    let arcane = arcane(failing("volume.list", Fault::Permission, host()));
    assert_eq!(
        preview_on(arcane, "project.down", on_project(json!({}))).await,
        [
            "Containers removed: web",
            "What else it would affect could not be read. It went wrong."
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_confirmed_call_reads_nothing_for_a_preview() {
    let arcane = arcane(host());
    arcane
        .call("network.prune", confirmed(json!({})))
        .await
        .unwrap();
    let actions: Vec<String> = arcane.sent().into_iter().map(|sent| sent.action).collect();
    assert_eq!(actions, ["network.prune"]);
}
