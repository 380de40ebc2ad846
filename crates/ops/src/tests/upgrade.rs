//! Every ending of `project.upgrade`, and the state in which it leaves the host.

use super::*;

const UPGRADE: &str = "project.upgrade";
/// A time at which the new version has been deployed, and is being watched.
const DURING_THE_WATCH: Duration = Duration::from_secs(5);

fn args() -> Value {
    confirmed(on_project(json!({})))
}

fn fails(sent: &Sent, action: &str, fault: Fault) -> Option<Scripted> {
    (sent.action == action).then(|| failure(fault))
}

#[tokio::test(start_paused = true)]
async fn new_images_that_stay_up_are_an_upgrade() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    let result = arcane.call(UPGRADE, args()).await.unwrap();
    assert_eq!(result["outcome"], "upgraded");
    assert_eq!(result["services"], json!(["db", "web"]));
    assert_eq!(result["watchedSeconds"], 30);
    assert_eq!(
        arcane.writes(),
        ["image.tag", "image.pull", "image.pull", "project.up"]
    );
    lock(&app).assert_wholly("new");
}

#[tokio::test(start_paused = true)]
async fn only_the_chosen_services_are_pulled() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    let result = arcane
        .call(UPGRADE, patched(args(), json!({"services": ["web"]})))
        .await
        .unwrap();
    assert_eq!(result["services"], json!(["web"]));
    assert_eq!(
        json!(lock(&app).running),
        json!({"db": "db-old", "web": "web-new"})
    );
}

#[tokio::test(start_paused = true)]
async fn a_pull_that_brings_nothing_new_deploys_nothing() {
    let (arcane, app) = running_app(Policy::default(), |sent, _| {
        (sent.action == "image.pull").then(|| Scripted::Value(json!({})))
    });
    let result = arcane.call(UPGRADE, args()).await.unwrap();
    assert_eq!(result["outcome"], "up_to_date");
    assert_eq!(lock(&app).deploys, 0);
}

#[tokio::test(start_paused = true)]
async fn a_crash_of_the_new_version_is_rolled_back() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        app.in_state(sent, "web-new", crashing())
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts["outcome"], "rolled_back");
    assert_eq!(facts.text("failed.0.container"), "web");
    assert_eq!(facts.text("failed.0.kind"), "crash_loop");
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn a_service_that_ran_before_and_now_exits_cleanly_is_rolled_back() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        app.in_state(
            sent,
            "web-new",
            json!({"status": "exited", "running": false}),
        )
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts.text("failed.0.kind"), "quit");
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_leaves_a_service_on_its_old_image_is_rolled_back() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        app.running.insert("db", "db-old".to_owned());
        Some(app.answer(sent))
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts["outcome"], "rolled_back");
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn old_images_that_fail_too_leave_it_stuck() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        app.in_state(sent, "web", crashing())
            .filter(|_| app.deploys > 0)
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts["outcome"], "stuck");
    assert_eq!(facts.text("failedAfterRollback.0.kind"), "crash_loop");
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_fails_leaves_it_stuck() {
    for step in ["image.tag", "project.up"] {
        let (arcane, app) = running_app(Policy::default(), move |sent, app| {
            let refusal = fails(sent, step, Fault::Failed).filter(|_| app.deploys > 0);
            refusal.or_else(|| app.in_state(sent, "web-new", crashing()))
        });
        let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
        assert_eq!(facts["outcome"], "stuck", "{step}");
        assert_eq!(lock(&app).running["web"], "web-new");
        assert!(
            facts.text("rolledBack").starts_with("NO"),
            "{step}: {facts}"
        );
    }
}

/// The new version's health check has no verdict for so many seconds, and then this one.
fn slow_to_start(
    seconds: u64,
    verdict: &'static str,
) -> impl Fn(&Sent, &mut App) -> Option<Scripted> {
    move |sent, app| {
        let status = if app.seconds_since_deploy() < seconds {
            "starting"
        } else {
            verdict
        };
        app.in_state(sent, "db-new", health(status))
    }
}

#[tokio::test(start_paused = true)]
async fn a_health_check_without_a_verdict_after_half_an_hour_is_unproven_and_not_rolled_back() {
    let (arcane, app) = running_app(Policy::default(), slow_to_start(31 * 60, "healthy"));
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::OutcomeUnknown);
    assert_eq!(facts["outcome"], "unproven");
    lock(&app).assert_wholly("new");
}

#[tokio::test(start_paused = true)]
async fn a_service_that_turns_healthy_after_ten_minutes_is_upgraded() {
    let (arcane, _) = running_app(Policy::default(), slow_to_start(600, "healthy"));
    let result = arcane.call(UPGRADE, args()).await.unwrap();
    assert_eq!(result["outcome"], "upgraded");
    assert_eq!(result["watchedSeconds"], 600);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_turns_unhealthy_late_is_rolled_back() {
    let (arcane, app) = running_app(Policy::default(), slow_to_start(300, "unhealthy"));
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts.text("failed.0.kind"), "unhealthy");
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_that_loses_sight_of_the_host_is_neither_verified_nor_rolled_back() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        fails(sent, "container.get", Fault::HostOffline).filter(|_| app.deploys > 0)
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::HostOffline);
    assert_eq!(facts["outcome"], "unproven");
    assert_eq!(facts.get("rolledBack"), None);
    lock(&app).assert_wholly("new");
}

#[tokio::test(start_paused = true)]
async fn a_pull_that_fails_puts_back_the_tags_of_those_before_it() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        fails(sent, "image.pull", Fault::Failed).filter(|_| app.tags["db"] == "db-new")
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts.get("then"), None);
    assert_eq!(
        arcane.writes(),
        ["image.tag", "image.pull", "image.pull", "image.tag"]
    );
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn tags_that_cannot_be_put_back_are_owned_up_to() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        (sent.writes && app.tags["db"] == "db-new").then(|| failure(Fault::Failed))
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts["then"], "It went wrong.");
    assert_eq!(lock(&app).deploys, 0);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_the_key_may_not_make_puts_the_tags_back() {
    let (arcane, app) = running_app(Policy::default(), |sent, _| {
        fails(sent, "project.up", Fault::Permission)
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Permission);
    assert_eq!(facts["outcome"], "rolled_back");
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn nothing_is_pulled_if_the_way_back_does_not_work() {
    let (arcane, _) = running_app(Policy::default(), |sent, _| {
        fails(sent, "image.tag", Fault::Permission)
    });
    failed(arcane.call(UPGRADE, args()).await, Fault::Permission);
    assert_eq!(arcane.writes(), ["image.tag"]);
}

#[tokio::test(start_paused = true)]
async fn a_host_without_the_tag_route_rolls_back_by_building() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        fails(sent, "image.tag", Fault::NoRoute)
            .or_else(|| app.in_state(sent, "web-new", crashing()))
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts["outcome"], "rolled_back");
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn tagging_that_is_excluded_is_not_done_by_building() {
    let (arcane, _) = running_app(excluding("image.tag"), |_, _| None);
    failed(arcane.call(UPGRADE, args()).await, Fault::Forbidden);
    assert_eq!(arcane.writes(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_during_the_watch_rolls_back() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    let job = json!({"activityId": arcane.begin(DURING_THE_WATCH, UPGRADE, args()).await});
    lock(&app).assert_wholly("new");

    arcane
        .call("activity.cancel", confirmed(job.clone()))
        .await
        .unwrap();
    let facts = failed(arcane.call("activity.wait", job).await, Fault::Cancelled);
    assert_eq!(facts["outcome"], "rolled_back");
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_waits_for_the_watch_and_for_the_rollback() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        app.in_state(sent, "web-new", crashing())
            .filter(|_| app.seconds_since_deploy() >= 20)
    });
    arcane.begin(DURING_THE_WATCH, UPGRADE, args()).await;
    arcane.arcane().shut_down().await;
    assert_eq!(lock(&app).deploys, 2);
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_does_not_roll_back_an_upgrade_that_works() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    let (result, ()) = tokio::join!(arcane.call(UPGRADE, args()), async {
        tokio::time::sleep(DURING_THE_WATCH).await;
        arcane.arcane().shut_down().await;
    });
    assert_eq!(result.unwrap()["outcome"], "upgraded");
    lock(&app).assert_wholly("new");
}

/// An upgrade of a project whose services all have these settings.
async fn upgrade_with(config: Value, args: Value) -> (Result<Value, Failure>, Vec<String>) {
    let (arcane, _) = running_app(Policy::default(), move |sent, app| {
        (sent.action == "project.runtime").then(|| Scripted::Value(app.runtime(&config)))
    });
    (arcane.call(UPGRADE, args).await, arcane.writes())
}

#[tokio::test(start_paused = true)]
async fn what_no_pull_may_replace_is_left_alone_and_the_answer_says_why() {
    for (config, why) in [
        (json!({"pull_policy": "never"}), "pull_policy: never"),
        (json!({"build": {}}), "built on the host"),
    ] {
        let (result, writes) = upgrade_with(config, args()).await;
        let result = result.unwrap();
        assert!(result.text("notChecked.web").contains(why), "{result}");
        assert_eq!(result["status"], "nothing was changed");
        assert_eq!(writes, NOTHING);
    }
}

#[tokio::test(start_paused = true)]
async fn an_edited_image_of_a_service_that_was_not_named_is_refused() {
    let (ended, writes) = upgrade_with(
        json!({"image": "other:2"}),
        patched(args(), json!({"services": ["web"]})),
    )
    .await;
    failed(ended, Fault::Refused);
    assert_eq!(writes, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_newer_image_on_the_host_does_not_come_along_unasked() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    lock(&app).tags.insert("db", "db-new".to_owned());
    arcane
        .call(UPGRADE, patched(args(), json!({"services": ["web"]})))
        .await
        .unwrap();
    assert_eq!(
        json!(lock(&app).running),
        json!({"db": "db-old", "web": "web-new"})
    );
    assert_eq!(lock(&app).tags["db"], "db-new");
}

#[tokio::test(start_paused = true)]
async fn containers_that_were_failing_before_or_that_the_deploy_does_not_own_do_not_speak_against_it()
 {
    let (arcane, _) = running_app(Policy::default(), |sent, app| {
        let Scripted::Value(Value::Array(mut rows)) =
            (sent.action == "container.list").then(|| app.answer(sent))?
        else {
            return None;
        };
        rows[0]["state"] = "restarting".into();
        let labels =
            json!({"com.docker.compose.service": "web", "com.docker.compose.oneoff": "True"});
        rows.push(patched(
            container_row("run"),
            json!({"state": "exited", "labels": labels}),
        ));
        rows.push(patched(container_row("orphan"), json!({"state": "dead"})));
        Some(Scripted::Value(rows.into()))
    });
    let result = arcane
        .call(UPGRADE, patched(args(), json!({"services": ["web"]})))
        .await;
    assert_eq!(result.unwrap()["outcome"], "upgraded");
}

#[tokio::test(start_paused = true)]
async fn a_deploy_whose_answer_is_lost_is_judged_by_its_containers_and_not_sent_again() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        (sent.action == "project.up")
            .then(|| app.obey_but_answer(sent, failure(Fault::OutcomeUnknown)))?
    });
    assert_eq!(
        arcane.call(UPGRADE, args()).await.unwrap()["outcome"],
        "upgraded"
    );
    assert_eq!(lock(&app).deploys, 1);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_only_the_new_version_keeps_logging_is_rolled_back() {
    for (noisy, outcome) in [("web-new", "rolled_back"), ("web", "upgraded")] {
        let (arcane, _) = running_app(Policy::default(), move |sent, _| {
            let line = |second: i64| json!({"seq": second, "message": format!("ERROR cannot save row {second}"), "timestamp": format!("2026-01-01T00:00:{second:02}Z")});
            (sent.action == "container.logs" && sent.path.contains(noisy))
                .then(|| Scripted::Frames((1..30).map(line).collect()))
        });
        let ended = arcane.call(UPGRADE, args()).await;
        assert_eq!(
            ended.unwrap_or_else(|failure| failure.facts().clone().into())["outcome"],
            outcome
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_image_that_reads_the_files_of_another_postgres_is_refused_and_its_tag_put_back() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        match (sent.action.as_str(), app.answer(sent)) {
            ("image.get", _) => {
                let major = if sent.path.contains("-new") { 17 } else { 16 };
                Some(Scripted::Value(
                    json!({"config": {"env": [format!("PG_MAJOR={major}")]}}),
                ))
            }
            ("container.list", Scripted::Value(mut rows)) => {
                rows[0]["mounts"] = json!([volume_mount("data")]);
                Some(Scripted::Value(rows))
            }
            (_, answer) => Some(answer),
        }
    });
    assert!(
        failed(arcane.call(UPGRADE, args()).await, Fault::Refused)
            .text("error")
            .contains("PostgreSQL 16 to 17")
    );
    lock(&app).assert_wholly("old");
}

#[tokio::test(start_paused = true)]
async fn a_newer_tag_that_arcane_knows_of_is_named() {
    let (arcane, _) = running_app(Policy::default(), |sent, app| {
        let known = json!({"updateInfo": {"serviceUpdates": {"web": {"updateInfo": {"hasUpdate": true, "latestVersion": "2"}}}}});
        (sent.action == "project.list")
            .then(|| Scripted::Value(json!([patched(app.runtime(&json!({})), known)])))
    });
    assert_eq!(
        arcane.call(UPGRADE, args()).await.unwrap()["newerTags"],
        json!({"web": "2"})
    );
}
