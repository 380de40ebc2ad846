//! A misspelt volume is not created, an existing one is not passed off as new, and no timer prunes them.

use super::*;

fn with_volume() -> FakeArcane {
    arcane_answering([("volume.get", volume("data"))])
}

fn settings(volume_mode: &str) -> Value {
    json!([{"key": "pruneImageMode", "value": "all"}, {"key": "pruneVolumeMode", "value": volume_mode}])
}

fn starts_of_the_prune() -> [(&'static str, Value); 2] {
    [
        ("job.run", json!({"jobId": "scheduled-prune"})),
        ("settings.update", json!({"scheduledPruneEnabled": "true"})),
    ]
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_does_not_exist_is_never_mounted() {
    for (action, args) in [
        ("volume_backup.create", json!({})),
        ("volume.list_files", json!({})),
        ("volume.read_file", json!({"path": "a"})),
        ("volume.download_file", json!({"path": "a", "saveAs": "a"})),
        ("volume.write_file", json!({"path": "a", "content": "a"})),
        ("volume.delete_file", json!({"path": "a"})),
        ("volume.create_folder", json!({"path": "a"})),
    ] {
        let arcane = arcane(quiet_host);
        let args = confirmed(patched(args, json!({"volumeName": "dta"})));
        failed(arcane.call(action, args).await, Fault::NotFound);
        let mut sent: Vec<String> = arcane.sent().into_iter().map(|sent| sent.action).collect();
        sent.retain(|action| action != "volume.list");
        assert_eq!(sent, ["volume.get"], "{action}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_exists_is_backed_up() {
    assert_sent(
        with_volume(),
        "volume_backup.create",
        json!({"volumeName": "data"}),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_volume_is_created_only_under_a_new_name() {
    assert_refused(with_volume(), "volume.create", json!({"name": "data"})).await;
    assert_sent(arcane(quiet_host), "volume.create", json!({"name": "data"})).await;
}

#[tokio::test(start_paused = true)]
async fn a_look_up_that_fails_does_not_prove_a_name_new() {
    for fault in [Fault::Unreadable, Fault::Timeout] {
        let arcane = arcane(failing("volume.get", fault, quiet_host));
        assert_stopped(arcane, "volume.create", json!({"name": "data"}), fault).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_may_not_look_volumes_up_can_still_create_one() {
    let arcane = arcane(failing("volume.get", Fault::Permission, quiet_host));
    assert_sent(arcane, "volume.create", json!({"name": "data"})).await;
}

#[tokio::test(start_paused = true)]
async fn the_scheduled_prune_cannot_be_told_to_take_volumes() {
    assert_refused(
        arcane(quiet_host),
        "settings.update",
        json!({"pruneVolumeMode": "anonymous"}),
    )
    .await;
    assert_sent(
        arcane(quiet_host),
        "settings.update",
        json!({"pruneVolumeMode": "none"}),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_scheduled_prune_is_started_only_if_it_is_known_to_spare_volumes() {
    for (action, args) in starts_of_the_prune() {
        let with = |settings| arcane_answering([("settings.get", settings)]);
        assert_refused(with(settings("all")), action, args.clone()).await;
        assert_refused(with(json!([])), action, args.clone()).await;
        assert_sent(with(settings("none")), action, args).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_settings_are_also_read_in_the_form_of_version_3() {
    for (action, args) in starts_of_the_prune() {
        let with = |mode| arcane_answering([("settings.get", json!({"settings": settings(mode)}))]);
        assert_refused(with("all"), action, args.clone()).await;
        assert_sent(with("none"), action, args).await;
    }
}

#[tokio::test(start_paused = true)]
async fn another_job_runs_whatever_the_prune_would_take() {
    assert_sent(
        arcane_answering([("settings.get", settings("all"))]),
        "job.run",
        json!({"jobId": "image-polling"}),
    )
    .await;
}
