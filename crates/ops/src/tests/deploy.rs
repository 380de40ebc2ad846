//! What `project.up` and `project.redeploy` say of a deploy.

use super::*;

async fn up(arcane: &FakeArcane) -> Result<Value, Failure> {
    arcane.call("project.up", on_project(json!({}))).await
}

#[tokio::test(start_paused = true)]
async fn a_deploy_is_sent_once_and_then_watched() {
    for action in ["project.up", "project.redeploy"] {
        let (arcane, _) = running_app(Policy::default(), |_, _| None);
        let result = arcane.call(action, on_project(json!({}))).await.unwrap();
        assert_eq!(result["status"], "deployed");
        assert_eq!(result["watchedSeconds"], 5);
        assert_eq!(arcane.writes(), [action]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deploy_without_a_watch_does_not_claim_to_be_verified() {
    let (arcane, _) = running_app(Policy::default(), |sent, app| {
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
    let (arcane, _) = running_app(Policy::default(), |sent, app| {
        app.in_state(sent, "web", crashing())
    });
    assert_eq!(failed(up(&arcane).await, Fault::Failed)["deployed"], true);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_arcane_gives_up_names_the_container_that_failed() {
    let (arcane, _) = running_app(Policy::default(), |sent, app| match sent.writes {
        true => Some(failure(Fault::Failed)),
        false => app.in_state(sent, "db", crashing()),
    });
    let facts = failed(up(&arcane).await, Fault::Failed);
    assert_eq!(facts.text("failed.0.container"), "db");
    assert_eq!(facts.get("deployed"), None);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_excluded_leaves_the_deploy_done_and_not_verified() {
    let (arcane, _) = running_app(excluding("container.get"), |_, _| None);
    let result = up(&arcane).await.unwrap();
    assert!(result.text("verified").starts_with("no: "), "{result}");
    assert_eq!(result.get("watchedSeconds"), None);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_loses_the_host_is_an_error_which_says_that_it_was_deployed() {
    let (arcane, _) = running_app(Policy::default(), |_, app| {
        (app.deploys > 0).then(|| failure(Fault::HostOffline))
    });
    assert_eq!(
        failed(up(&arcane).await, Fault::HostOffline)["deployed"],
        true
    );
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_is_never_answered_has_an_unknown_outcome_and_is_not_sent_again() {
    let (arcane, _) = running_app(Policy::default(), |sent, _| {
        sent.writes.then_some(Scripted::Silence)
    });
    failed(up(&arcane).await, Fault::OutcomeUnknown);
    assert_eq!(arcane.writes(), ["project.up"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_deploy_that_is_never_answered_frees_the_project() {
    let (arcane, _) = running_app(Policy::default(), |sent, _| {
        (sent.action == "project.redeploy").then_some(Scripted::Silence)
    });
    let (moment, args) = (Duration::from_secs(1), on_project(json!({})));
    let stuck = json!({"activityId": arcane.begin(moment, "project.redeploy", args.clone()).await});
    let next = json!({"activityId": arcane.begin(moment, "project.up", args).await});
    assert_eq!(arcane.writes(), ["project.redeploy"]);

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
