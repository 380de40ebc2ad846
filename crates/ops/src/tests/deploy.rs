//! What `project.up` and `project.redeploy` say of a deploy.

use super::*;

async fn up(arcane: &FakeArcane) -> Result<Value, Failure> {
    arcane.call("project.up", on_project(json!({}))).await
}

#[tokio::test(start_paused = true)]
async fn a_deploy_is_sent_once_and_then_watched() {
    for (action, writes) in [
        ("project.up", &["project.up"][..]),
        (
            "project.redeploy",
            &["image.pull", "image.pull", "project.up"],
        ),
    ] {
        let (arcane, _) = unstarted_app(Policy::default(), |_, _| None);
        let result = arcane.call(action, on_project(json!({}))).await.unwrap();
        assert_eq!(result["status"], "deployed");
        assert_eq!(result["watchedSeconds"], 5);
        assert_eq!(arcane.writes(), writes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deploy_without_a_watch_does_not_claim_to_be_verified() {
    let (arcane, _) = unstarted_app(Policy::default(), |sent, app| {
        app.in_state(sent, "web", crashing())
    });
    let result = arcane
        .call("project.up", on_project(json!({"verifySeconds": 0})))
        .await;
    assert_eq!(
        result.unwrap(),
        json!({"status": "deployed", "verified": "no"})
    );
}

#[tokio::test(start_paused = true)]
async fn a_service_that_fails_is_an_error_which_says_that_it_was_deployed() {
    let (arcane, _) = unstarted_app(Policy::default(), |sent, app| {
        app.in_state(sent, "web", crashing())
    });
    assert_eq!(failed(up(&arcane).await, Fault::Failed)["deployed"], true);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_arcane_gives_up_names_the_container_that_failed() {
    let (arcane, _) = unstarted_app(Policy::default(), |sent, app| match sent.writes {
        true => Some(said("container db exited (1)")),
        false => app.in_state(sent, "db", json!({"status": "exited", "exitCode": 1})),
    });
    let facts = failed(up(&arcane).await, Fault::Failed);
    assert_eq!(facts.text("failed.0.container"), "db");
    assert_eq!(facts.get("deployed"), None);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_excluded_leaves_the_deploy_done_and_not_verified() {
    let (arcane, _) = unstarted_app(excluding("container.get"), |_, _| None);
    let result = up(&arcane).await.unwrap();
    assert!(
        result
            .text("verified")
            .starts_with("deployed, but not verified: "),
        "{result}"
    );
    assert_eq!(result.get("watchedSeconds"), None);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_loses_the_host_is_an_error_which_says_that_it_was_deployed() {
    let (arcane, _) = unstarted_app(Policy::default(), |_, app| {
        (app.deploys > 0).then(|| failure(Fault::HostOffline))
    });
    assert_eq!(
        failed(up(&arcane).await, Fault::HostOffline)["deployed"],
        true
    );
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_is_never_answered_has_an_unknown_outcome_and_is_not_sent_again() {
    let (arcane, _) = unstarted_app(Policy::default(), |sent, _| {
        sent.writes.then_some(Scripted::Silence)
    });
    failed(up(&arcane).await, Fault::OutcomeUnknown);
    assert_eq!(arcane.writes(), ["project.up"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_deploy_that_is_never_answered_frees_the_project() {
    let (arcane, _) = unstarted_app(Policy::default(), |sent, _| {
        (sent.body["forceRecreate"] == true).then_some(Scripted::Silence)
    });
    let (moment, args) = (Duration::from_secs(1), on_project(json!({})));
    let stuck = json!({"activityId": arcane.begin(moment, "project.up", patched(args.clone(), json!({"forceRecreate": true}))).await});
    let next = json!({"activityId": arcane.begin(moment, "project.up", args).await});
    assert_eq!(arcane.writes(), ["project.up"]);

    arcane
        .call("activity.cancel", confirmed(stuck.clone()))
        .await
        .unwrap();
    let wait = async |job| {
        arcane
            .call_as(TESTER, Some(moment * 45), "activity.wait", job)
            .await
    };
    failed(wait(stuck).await, Fault::OutcomeUnknown);
    assert_eq!(wait(next).await.unwrap()["status"], "deployed");
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_recreates_nothing_is_not_watched() {
    let (arcane, _) = running_app(Policy::default(), |_, _| None);
    let began = tokio::time::Instant::now();
    assert_eq!(
        up(&arcane).await.unwrap()["verified"],
        "nothing was recreated: 2 running"
    );
    assert_eq!(began.elapsed().as_secs(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_crash_loop_is_reported_while_arcane_is_still_waiting() {
    let (arcane, _) = unstarted_app(Policy::default(), |sent, app| match sent.writes {
        true => app.obey_but_answer(sent, Scripted::Silence),
        false => app.in_state(sent, "web", crashing()),
    });
    let began = tokio::time::Instant::now();
    assert_eq!(
        failed(up(&arcane).await, Fault::Failed).text("failed.0.container"),
        "web"
    );
    assert!(began.elapsed().as_secs() < 30);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_ends_well_does_not_fail_the_deploy_although_arcane_says_so() {
    let (arcane, _) = unstarted_app(Policy::default(), |sent, app| match sent.writes {
        true => app.obey_but_answer(sent, said("container db exited (0)")),
        false => app.in_state(sent, "db", json!({"status": "exited", "running": false})),
    });
    assert_eq!(up(&arcane).await.unwrap()["status"], "deployed");
}

#[tokio::test(start_paused = true)]
async fn services_that_wait_for_a_slow_one_are_deployed_once_it_is_healthy() {
    let began = tokio::time::Instant::now();
    let is_migrating = move || began.elapsed().as_secs() < 140;
    let (arcane, app) = unstarted_app(Policy::default(), move |sent, app| match sent.writes {
        true => is_migrating()
            .then(|| said("dependency failed to start: timeout waiting for dependencies")),
        false if sent.action == "container.list" && app.deploys == 0 => {
            let rows = [("db", "running"), ("web", "created")];
            let row = |(name, state)| {
                patched(
                    container_row(name),
                    json!({"id": format!("{name}-old"), "image": format!("{name}:1"), "imageId": format!("{name}-old"), "state": state}),
                )
            };
            Some(Scripted::Value(rows.into_iter().map(row).collect()))
        }
        false => app.in_state(
            sent,
            "db",
            health(if is_migrating() {
                "starting"
            } else {
                "healthy"
            }),
        ),
    });
    assert_eq!(up(&arcane).await.unwrap()["running"], 2);
    assert_eq!((arcane.writes().len(), lock(&app).deploys), (2, 1));
}
