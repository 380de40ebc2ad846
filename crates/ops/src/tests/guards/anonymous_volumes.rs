//! A container is not recreated away from an anonymous volume that holds data.

use super::*;

const CONTAINER_ID: &str = "0123456789abcdef";

/// The project's `db` mounts the volume, of which Docker gives this size. Its image has an update.
fn host(volume: &str, size: i64) -> impl Fn(&Sent) -> Scripted + Send + use<> {
    let mounted = json!({"id": CONTAINER_ID, "mounts": [volume_mount(volume)]});
    let image = json!({"id": "sha256:old", "repoTags": [], "size": 1, "inUse": true, "updateInfo": {"hasUpdate": true}});
    answering([
        ("project.list", json!([running_in(CONTAINER_ID)])),
        (
            "container.list",
            json!([patched(container_row("db"), mounted.clone())]),
        ),
        ("container.get", patched(container("db"), mounted)),
        ("volume.sizes", json!([{"name": volume, "size": size}])),
        ("image.list", json!([image])),
        ("environment.version", json!({"currentVersion": "v2.8.0"})),
    ])
}

fn filled() -> impl Fn(&Sent) -> Scripted + Send {
    host(&generated_name('a'), 4_096)
}

fn recreates() -> [(&'static str, Value); 6] {
    let container = json!({"containerId": CONTAINER_ID});
    [
        ("project.up", on_project(json!({}))),
        ("project.redeploy", on_project(json!({}))),
        ("project.update_services", on_project(json!({}))),
        ("container.redeploy", container.clone()),
        ("container.update", container),
        ("updater.run", json!({})),
    ]
}

#[tokio::test(start_paused = true)]
async fn every_way_to_recreate_is_refused_and_names_the_volume() {
    let others = [
        ("project.upgrade", on_project(json!({}))),
        (
            "project.set_env",
            on_project(json!({"set": {"A": "2"}, "apply": true})),
        ),
        ("updater.run", json!({"resourceIds": ["db"]})),
    ];
    for (action, args) in recreates().into_iter().chain(others) {
        let facts = assert_refused(arcane(filled()), action, args).await;
        assert_eq!(
            facts["volumes"],
            json!([{"container": "db", "path": "/data", "volume": generated_name('a')}])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_volume_of_unknown_size_counts_as_filled() {
    let anonymous = generated_name('a');
    let unmeasured = arcane(host(&anonymous, -1));
    let unread = arcane(failing(
        "volume.sizes",
        Fault::Permission,
        host(&anonymous, 0),
    ));
    for arcane in [unmeasured, unread] {
        assert_refused(arcane, "project.up", on_project(json!({}))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_without_mounts_proves_nothing() {
    let mut row = container_row("db");
    row.as_object_mut().unwrap().remove("mounts");
    let arcane = arcane_answering([
        ("project.list", json!([running_in("db")])),
        ("container.list", json!([row])),
    ]);
    assert_stopped(
        arcane,
        "project.up",
        on_project(json!({})),
        Fault::Unreadable,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_empty_volume_or_a_named_one_stops_nothing() {
    for (action, args) in recreates() {
        assert_sent(arcane(host(&generated_name('a'), 0)), action, args.clone()).await;
        assert_sent(arcane(host("app_data", 4_096)), action, args).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_data_can_be_given_up_but_only_with_a_yes() {
    for (action, args) in recreates() {
        let args = patched(args, json!({"dropAnonymousVolumes": true}));
        failed(
            arcane(filled()).call(action, args.clone()).await,
            Fault::Unconfirmed,
        );
        assert_sent(arcane(filled()), action, args).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_the_compose_file_has_adopted_stops_nothing() {
    let compose = format!(
        "volumes:\n  data:\n    external: true\n    name: {}\n",
        generated_name('a')
    );
    let service = json!({"name": "db", "image": "app:1", "containerId": CONTAINER_ID, "serviceConfig": {"volumes": [{"source": "data"}]}});
    let details = patched(
        project(),
        json!({"composeContent": compose, "runtimeServices": [service]}),
    );
    let host = filled();
    let arcane = arcane(move |sent| match sent.action.as_str() {
        "project.compose" | "project.runtime" => Scripted::Value(details.clone()),
        _ => host(sent),
    });
    assert_sent(arcane, "project.up", on_project(json!({}))).await;
}

#[tokio::test(start_paused = true)]
async fn an_updater_run_that_leaves_the_container_alone_is_sent() {
    for args in [json!({"dryRun": true}), json!({"resourceIds": ["another"]})] {
        assert_sent(arcane(filled()), "updater.run", args).await;
    }
}
