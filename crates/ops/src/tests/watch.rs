//! What the watch after a deploy counts as trouble.

use arcane_secrets::MASK;

use super::*;

/// Deploys and watches for twenty seconds. From `second` on, the container of `web` is in this state.
async fn deploy_with(second: u64, state: Value) -> Result<Value, Failure> {
    let (arcane, _) = unstarted_app(Policy::default(), move |sent, app| {
        app.in_state(sent, "web", state.clone())
            .filter(|_| app.seconds_since_deploy() >= second)
    });
    arcane
        .call("project.up", on_project(json!({"verifySeconds": 20})))
        .await
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_trouble_is_named_even_in_the_last_second() {
    for (state, kind) in [
        (crashing(), "crash_loop"),
        (json!({"status": "exited", "exitCode": 137}), "exited"),
        (json!({"status": "dead"}), "exited"),
        (health("unhealthy"), "unhealthy"),
        (json!({"startedAt": "2026-01-01T00:00:04Z"}), "restarted"),
        (json!({"status": "hibernating"}), "unknown_state"),
    ] {
        let facts = failed(deploy_with(20, state).await, Fault::Failed);
        assert_eq!(facts.list("failed").len(), 1, "{facts}");
        assert_eq!(facts.text("failed.0.container"), "web");
        assert_eq!(facts.text("failed.0.kind"), kind);
    }
}

#[tokio::test(start_paused = true)]
async fn trouble_after_the_watch_is_not_waited_for() {
    let result = deploy_with(21, crashing()).await.unwrap();
    assert_eq!(result["watchedSeconds"], 20);
    assert_eq!(result["running"], 2);
}

#[tokio::test(start_paused = true)]
async fn the_evidence_of_trouble_is_rid_of_secrets() {
    let run = json!({"exitCode": 1, "output": "wrong: correct-horse"});
    let state = patched(health("unhealthy"), json!({"health": {"log": [run]}}));
    let facts = failed(deploy_with(0, state).await, Fault::Failed);
    assert_eq!(
        facts.text("failed.0.health.output"),
        format!("wrong: {MASK}")
    );
    assert_eq!(
        facts.texts("failed.0.log"),
        [format!("00:00:00 cannot log in with {MASK}")]
    );
}

/// Deploys and watches for five seconds.
async fn deploy(
    twist: impl FnMut(&Sent, &mut App) -> Option<Scripted> + Send + 'static,
) -> Result<Value, Failure> {
    let (arcane, _) = unstarted_app(Policy::default(), twist);
    arcane.call("project.up", on_project(json!({}))).await
}

#[tokio::test(start_paused = true)]
async fn a_container_that_has_gone_is_trouble() {
    let ended = deploy(|_, app| {
        let is_late = app.seconds_since_deploy() >= 2;
        app.running
            .retain(|service, _| !is_late || *service != "web");
        None
    });
    assert_eq!(
        failed(ended.await, Fault::Failed).text("failed.0.kind"),
        "removed"
    );
}

#[tokio::test(start_paused = true)]
async fn a_job_that_ends_well_is_no_trouble() {
    let result = deploy_with(2, json!({"status": "exited", "running": false})).await;
    assert_eq!(
        result.unwrap()["verified"],
        "watched for 20 s: 2 running, no crash; no health check proves db"
    );
}

#[tokio::test(start_paused = true)]
async fn the_watch_ends_as_soon_as_health_checks_prove_the_services() {
    let result = deploy(|sent, app| {
        app.in_state(
            sent,
            "",
            health(if app.seconds_since_deploy() < 2 {
                "starting"
            } else {
                "healthy"
            }),
        )
    });
    assert_eq!(
        result.await.unwrap()["verified"],
        "watched for 2 s: 2 running, no crash"
    );
}

#[tokio::test(start_paused = true)]
async fn a_service_may_crash_until_its_neighbour_is_ready_and_must_then_run_for_the_whole_time() {
    let result = deploy(|sent, app| {
        app.in_state(sent, "web", crashing())
            .filter(|_| app.seconds_since_deploy() < 4)
    });
    assert_eq!(result.await.unwrap()["watchedSeconds"], 8);
}

#[tokio::test(start_paused = true)]
async fn a_look_that_fails_is_taken_again() {
    let result = deploy(|_, app| {
        (app.deploys > 0 && app.seconds_since_deploy() == 2).then(|| failure(Fault::Unreachable))
    });
    assert_eq!(result.await.unwrap()["watchedSeconds"], 5);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_dies_between_two_slow_looks_is_a_failure() {
    let ended = deploy(|sent, app| {
        let started = format!("2026-01-01T00:{:02}:00Z", app.seconds_since_deploy() / 3);
        match app.in_state(sent, "web", json!({"startedAt": started}))? {
            Scripted::Value(container) => Some(Scripted::Slow(Duration::from_secs(10), container)),
            other => Some(other),
        }
    });
    assert_eq!(
        failed(ended.await, Fault::Failed).text("failed.0.kind"),
        "restarted"
    );
}
