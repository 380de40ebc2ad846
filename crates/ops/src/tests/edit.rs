//! `project.set_env` and `project.edit`, alone and beside other changes of the same project.

use super::*;

const PASSWORD_LINE: &str = "DB_PASSWORD=correct-horse\n";

async fn set_env(arcane: &FakeArcane, args: Value) -> Result<Value, Failure> {
    arcane.call("project.set_env", on_project(args)).await
}

fn port(number: &str) -> Value {
    json!({"set": {"PORT": number}})
}

#[tokio::test(start_paused = true)]
async fn a_variable_changes_without_a_yes_and_the_secret_beside_it_stays_unseen() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    let result = set_env(&arcane, port("81")).await.unwrap();
    assert_eq!(result["changed"], true);
    assert!(!result.to_string().contains("correct-horse"), "{result}");
    assert_eq!(lock(&app).dotenv, format!("PORT=81\n{PASSWORD_LINE}"));
    assert_eq!(arcane.writes(), ["project.update"]);
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_set_already_is_not_saved() {
    let (arcane, _) = running_app(Policy::default(), |_, _| None);
    assert_eq!(
        set_env(&arcane, port("80")).await.unwrap()["changed"],
        false
    );
    assert_eq!(arcane.writes(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn an_edit_replaces_its_match_and_is_deployed_if_asked() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    let edit = on_project(json!({"find": "web:1", "replace": "web:2", "apply": true}));
    let result = arcane.call("project.edit", edit).await.unwrap();
    assert_eq!(result["running"], 2);
    assert_eq!(lock(&app).compose, "services:\n  web:\n    image: web:2\n");
    assert_eq!(arcane.writes(), ["project.update", "project.up"]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_cannot_find_a_secret() {
    let (arcane, _) = running_app(Policy::default(), |_, _| None);
    let guess = async |text| {
        let edit = on_project(json!({"file": ".env", "find": text, "replace": "x"}));
        failed(arcane.call("project.edit", edit).await, Fault::Refused)
    };
    assert_eq!(guess("correct-").await, guess("mistaken").await);
    assert_eq!(arcane.writes(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_fails_after_the_save_says_that_the_file_changed() {
    let (arcane, _) = unstarted_app(Policy::default(), |sent, app| {
        app.in_state(sent, "web", crashing())
    });
    let ended = set_env(&arcane, patched(port("81"), json!({"apply": true}))).await;
    let facts = failed(ended, Fault::Failed);
    assert_eq!(facts["changed"], true);
    assert_eq!(facts["deployed"], true);
}

#[tokio::test(start_paused = true)]
async fn two_edits_at_once_take_turns_and_both_are_kept() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    let (first, second) = tokio::join!(
        set_env(&arcane, port("81")),
        set_env(&arcane, json!({"set": {"TZ": "UTC"}}))
    );
    assert_eq!(first.unwrap()["changed"], true);
    assert_eq!(second.unwrap()["changed"], true);
    assert_eq!(
        lock(&app).dotenv,
        format!("PORT=81\n{PASSWORD_LINE}TZ=UTC\n")
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_waits_until_a_deploy_has_been_watched() {
    let (arcane, _) = unstarted_app(Policy::default(), |_, _| None);
    let moment = Duration::from_secs(1);
    arcane
        .begin(moment, "project.up", on_project(json!({})))
        .await;
    arcane
        .begin(moment, "project.set_env", on_project(port("81")))
        .await;
    assert_eq!(arcane.writes(), ["project.up"]);
    arcane.arcane().idle().await;
    assert_eq!(arcane.writes(), ["project.up", "project.update"]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_had_nothing_to_change_is_saved_if_it_has_by_its_turn() {
    let (arcane, app) = running_app(Policy::default(), |_, _| None);
    let call = |number| json!({"action": "project.set_env", "params": on_project(port(number))});
    let result = arcane
        .call("batch.run", json!({"calls": [call("81"), call("80")]}))
        .await;
    assert_eq!(result.unwrap()["done"], 2);
    assert_eq!(lock(&app).dotenv, format!("PORT=80\n{PASSWORD_LINE}"));
}

#[tokio::test(start_paused = true)]
async fn a_file_that_someone_else_changes_meanwhile_is_left_as_it_is() {
    let (arcane, app) = running_app(Policy::default(), |sent, app| {
        let answer = app.answer(sent);
        if sent.action == "project.compose" {
            "THEIRS=1\n".clone_into(&mut app.dotenv);
        }
        Some(answer)
    });
    failed(set_env(&arcane, port("81")).await, Fault::Refused);
    assert_eq!(lock(&app).dotenv, "THEIRS=1\n");
    assert_eq!(arcane.writes(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_save_that_is_never_answered_holds_up_the_next_edit_for_one_timeout_only() {
    let (arcane, app) = running_app(Policy::default(), |sent, _| {
        sent.body
            .text("envContent")
            .contains("PORT=81")
            .then_some(Scripted::Silence)
    });
    let lost = arcane
        .begin(
            Duration::from_secs(1),
            "project.set_env",
            on_project(port("81")),
        )
        .await;

    let wait = Some(arcane.arcane().config().connection.timeout);
    let next = arcane
        .call_as(TESTER, wait, "project.set_env", on_project(port("82")))
        .await;
    assert_eq!(next.unwrap()["changed"], true);
    assert_eq!(lock(&app).dotenv, format!("PORT=82\n{PASSWORD_LINE}"));
    failed(
        arcane
            .call("activity.wait", json!({"activityId": lost}))
            .await,
        Fault::OutcomeUnknown,
    );
}
