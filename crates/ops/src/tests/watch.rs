//! What the watch after a deploy counts as trouble.

use arcane_secrets::MASK;

use super::*;

/// Deploys and watches for five seconds. From `second` on, the container of `web` is in this state.
async fn deploy_with(second: u64, state: Value) -> Result<Value, Failure> {
    let (arcane, _) = running_app(Policy::default(), move |sent, app| {
        app.in_state(sent, "web", state.clone())
            .filter(|_| app.seconds_since_deploy() >= second)
    });
    arcane
        .call("project.up", on_project(json!({"verifySeconds": 5})))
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
        let facts = failed(deploy_with(5, state).await, Fault::Failed);
        assert_eq!(facts.list("failed").len(), 1, "{facts}");
        assert_eq!(facts.text("failed.0.container"), "web");
        assert_eq!(facts.text("failed.0.kind"), kind);
    }
}

#[tokio::test(start_paused = true)]
async fn a_container_that_has_gone_is_trouble() {
    let (arcane, _) = running_app(Policy::default(), |sent, app| {
        app.in_state(sent, "web", json!({}))
            .map(|_| failure(Fault::NotFound))
    });
    let facts = failed(
        arcane.call("project.up", on_project(json!({}))).await,
        Fault::Failed,
    );
    assert_eq!(facts.text("failed.0.kind"), "removed");
}

#[tokio::test(start_paused = true)]
async fn trouble_after_the_watch_is_not_waited_for() {
    let result = deploy_with(6, crashing()).await.unwrap();
    assert_eq!(result["watchedSeconds"], 5);
    assert_eq!(result["running"], 2);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_ends_well_is_no_trouble() {
    let result = deploy_with(2, json!({"status": "exited", "running": false})).await;
    assert_eq!(result.unwrap()["running"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_health_check_without_a_verdict_is_named_and_not_waited_for() {
    let result = deploy_with(0, health("starting")).await.unwrap();
    assert_eq!(result["starting"], json!(["web"]));
    assert_eq!(result["watchedSeconds"], 5);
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
