//! A call that a version of Arcane gets wrong is refused on that version, and on an unknown one.

use super::*;

fn running(version: &str) -> FakeArcane {
    arcane_answering([("environment.version", json!({"currentVersion": version}))])
}

/// Each call, with the last version that has its bug and the first that does not.
fn bugs() -> [(&'static str, Value, &'static str, &'static str); 2] {
    [
        (
            "updater.run",
            json!({"resourceIds": ["web"]}),
            "v2.3.9",
            "v2.4.0",
        ),
        ("notification.set", provider(false), "v2.3.1", "v2.3.2"),
    ]
}

fn restore() -> Value {
    json!({"volumeName": "data", "backupId": "b1"})
}

fn provider(enabled: bool) -> Value {
    json!({"provider": "discord", "enabled": enabled, "config": {"webhookId": "1"}})
}

#[tokio::test(start_paused = true)]
async fn a_call_is_refused_up_to_the_version_that_mends_it() {
    for (action, args, last_broken, mended) in bugs() {
        assert_refused(running(last_broken), action, args.clone()).await;
        assert_refused(running(&format!("{mended}-rc.1")), action, args.clone()).await;
        assert_sent(running(mended), action, args).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_version_counts_as_having_the_bug() {
    for (action, args, ..) in bugs() {
        for arcane in [
            running("next-abc123"),
            arcane(quiet_host),
            arcane_answering([("environment.version", json!({"version": "v9.0.0"}))]),
        ] {
            assert_refused(arcane, action, args.clone()).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_version_is_that_of_the_target_host() {
    const AGENT: &str = "33333333-3333-4333-8333-333333333333";
    let arcane = arcane(|sent| {
        let version = if sent.path.contains(AGENT) {
            "v2.3.1"
        } else {
            "v2.9.0"
        };
        Scripted::Value(json!({"currentVersion": version}))
    });
    assert_refused(
        arcane,
        "notification.set",
        patched(provider(false), json!({"environmentId": AGENT})),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_whole_restore_is_left_to_arcane_only_from_the_version_that_mends_it() {
    // The other way, through a helper, begins by looking for the backup.
    for version in ["v2.8.1", "v2.8.2-rc.1", "next-abc123"] {
        assert_stopped(
            running(version),
            "volume_backup.restore",
            restore(),
            Fault::NotFound,
        )
        .await;
    }
    assert_sent(running("v2.8.2"), "volume_backup.restore", restore()).await;
}

#[tokio::test(start_paused = true)]
async fn a_host_that_is_offline_is_not_blamed_for_its_version() {
    let arcane = arcane(failing(
        "environment.version",
        Fault::HostOffline,
        quiet_host,
    ));
    assert_stopped(
        arcane,
        "volume_backup.restore",
        restore(),
        Fault::HostOffline,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_restore_from_an_upload_is_refused_before_version_3() {
    let upload = json!({"volumeName": "data", "file": "data.tar.gz"});
    assert_refused(running("v2.99.0"), "volume_backup.upload", upload.clone()).await;
    // Past the guard, it fails for lack of a folder for local files.
    assert_stopped(
        running("v3.0.0"),
        "volume_backup.upload",
        upload,
        Fault::Settings,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_updater_run_whose_targets_are_empty_is_refused_on_any_version() {
    for targets in [
        json!({"resourceIds": []}),
        json!({"resourceIds": [" "]}),
        json!({"type": "project"}),
    ] {
        assert_refused(running("v3.0.0"), "updater.run", targets).await;
    }
}

#[tokio::test(start_paused = true)]
async fn arguments_that_miss_the_bug_are_sent_to_an_old_version() {
    assert_sent(running("v2.0.0"), "updater.run", json!({})).await;
    assert_sent(running("v2.0.0"), "notification.set", provider(true)).await;
}
