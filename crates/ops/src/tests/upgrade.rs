//! Every ending of `project.upgrade`, and the state in which it leaves the host.

use super::*;

const UPGRADE: &str = "project.upgrade";
/// A time at which the new version has been deployed, and is being watched.
const DURING_THE_WATCH: Duration = Duration::from_secs(5);

fn args() -> Value {
    confirmed(on_project(json!({})))
}

fn previous() -> Value {
    json!({"db": "sha256:db-old", "web": "sha256:web-old"})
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
    assert_eq!(result["previous"], previous());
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
async fn a_container_that_was_failing_before_does_not_speak_against_the_upgrade() {
    let (arcane, _) = running_app(Policy::default(), |sent, app| {
        app.in_state(sent, "db-old", crashing())
    });
    let result = arcane
        .call(UPGRADE, patched(args(), json!({"services": ["web"]})))
        .await
        .unwrap();
    assert_eq!(result["outcome"], "upgraded");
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
async fn a_rollback_that_fails_leaves_it_stuck_and_names_the_old_digests() {
    for step in ["image.tag", "project.up"] {
        let (arcane, app) = running_app(Policy::default(), move |sent, app| {
            let refusal = fails(sent, step, Fault::Failed).filter(|_| app.deploys > 0);
            refusal.or_else(|| app.in_state(sent, "web-new", crashing()))
        });
        let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
        assert_eq!(facts["outcome"], "stuck", "{step}");
        assert_eq!(facts["previous"], previous());
        assert_eq!(lock(&app).running["web"], "web-new");
        assert!(
            facts.text("rolledBack").starts_with("NO"),
            "{step}: {facts}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_whose_deploy_is_not_answered_is_unproven() {
    let (arcane, _) = running_app(Policy::default(), |sent, app| {
        let lost = fails(sent, "project.up", Fault::OutcomeUnknown).filter(|_| app.deploys > 0);
        lost.or_else(|| app.in_state(sent, "web-new", crashing()))
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts["outcome"], "unproven");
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
async fn a_health_check_without_a_verdict_after_ten_minutes_is_unproven_and_not_rolled_back() {
    let (arcane, app) = running_app(Policy::default(), slow_to_start(11 * 60, "healthy"));
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::OutcomeUnknown);
    assert_eq!(facts["outcome"], "unproven");
    assert_eq!(facts["previous"], previous());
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
async fn a_deploy_that_is_never_answered_is_unproven_and_not_sent_again() {
    let (arcane, _) = running_app(Policy::default(), |sent, _| {
        (sent.action == "project.up").then_some(Scripted::Silence)
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::OutcomeUnknown);
    assert_eq!(facts["outcome"], "unproven");
    assert_eq!(
        arcane.writes(),
        ["image.tag", "image.pull", "image.pull", "project.up"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_pull_that_fails_puts_back_the_tags_of_those_before_it() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        fails(sent, "image.pull", Fault::Failed).filter(|_| app.tags["db"] == "db-new")
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Failed);
    assert_eq!(facts.get("tagsNotPutBack"), None);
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
    assert_eq!(facts["tagsNotPutBack"], "It went wrong.");
    assert_eq!(lock(&app).deploys, 0);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_the_key_may_not_make_puts_the_tags_back() {
    let (arcane, app) = running_app(Policy::default(), |sent, _| {
        fails(sent, "project.up", Fault::Permission)
    });
    let facts = failed(arcane.call(UPGRADE, args()).await, Fault::Permission);
    assert_eq!(facts.get("rolledBack"), None);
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
async fn a_project_without_a_way_back_is_refused() {
    for config in [
        json!({"pull_policy": "always"}),
        json!({"image": "other:2"}),
    ] {
        let (arcane, _) = running_app(Policy::default(), move |sent, app| {
            (sent.action == "project.runtime").then(|| Scripted::Value(app.runtime(&config)))
        });
        failed(arcane.call(UPGRADE, args()).await, Fault::Refused);
        assert_eq!(arcane.writes(), NOTHING);
    }
}

#[tokio::test(start_paused = true)]
async fn a_newer_image_that_would_come_along_unasked_is_refused() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    lock(&app).tags.insert("db", "db-new".to_owned());
    let only_web = patched(args(), json!({"services": ["web"]}));
    failed(arcane.call(UPGRADE, only_web).await, Fault::Refused);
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
