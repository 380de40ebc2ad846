//! Progress, questions and plans pass the gate as results do.

use std::time::Duration;

use arcane_common::{Json, Untrusted};
use arcane_secrets::MASK;

use super::*;
use crate::Answer;
use crate::testing::User;

const PASSWORD: &str = "correct-horse";

fn quote() -> Untrusted {
    Untrusted::new(format!("\x1b[31mrejected {PASSWORD}"))
}

fn scrubbed() -> String {
    format!("rejected {MASK}")
}

/// A workflow that meets the password in a reply, and then quotes it wherever it can.
fn talkative(policy: Policy) -> FakeArcane {
    let registry = workflow!(
        DESTRUCTIVE,
        |cx| {
            cx.learn_from("container.get", json!({"containerId": "db"}))
                .await?;
            cx.say(quote());
            cx.add_note(quote());
            cx.show(json!({"shown": quote()}));
            Ok(())
        },
        |cx| {
            cx.note_while_running(json!({"noted": quote()}));
            cx.quote_progress(&quote());
            cx.sleep(Duration::from_secs(60)).await
        }
    );
    FakeArcane::new(registry, policy, |_| {
        Scripted::Value(json!({"config": {"env": [format!("DB_PASSWORD={PASSWORD}")]}}))
    })
}

#[tokio::test(start_paused = true)]
async fn a_question_and_progress_lose_the_secrets_that_the_call_has_met() {
    let user = User::who(|| Answer::Yes);
    talkative(Policy::default())
        .call_by(&user, DESTRUCTIVE, args())
        .await
        .unwrap();
    assert_eq!(
        user.questions()[0].lines().last().unwrap(),
        format!("- {}", scrubbed())
    );
    assert_eq!(user.reports(), [scrubbed()]);
}

#[tokio::test(start_paused = true)]
async fn a_question_masks_the_secrets_among_the_arguments() {
    let user = User::who(|| Answer::No);
    let params = json!({"projectId": ID, "envContent": format!("DB_PASSWORD={PASSWORD}")});
    willing(Registry::default())
        .call_by(&user, "project.update", params)
        .await
        .unwrap_err();
    let question = &user.questions()[0];
    assert!(
        question.contains(&format!("DB_PASSWORD={MASK}")),
        "{question}"
    );
    assert!(!question.contains(PASSWORD), "{question}");
}

#[tokio::test(start_paused = true)]
async fn the_preview_in_a_refusal_loses_them() {
    let failure = talkative(Policy::default())
        .call(DESTRUCTIVE, args())
        .await
        .unwrap_err();
    assert_eq!(failure.facts().texts("impact"), [scrubbed()]);
}

#[tokio::test(start_paused = true)]
async fn the_answer_that_work_is_still_running_loses_them() {
    let (arcane, wait) = (talkative(Policy::default()), Some(Duration::from_secs(1)));
    let running = arcane
        .call_as("any", wait, DESTRUCTIVE, confirmed())
        .await
        .unwrap();
    assert_eq!(running["progress"], scrubbed());
    assert_eq!(running["noted"], scrubbed());
}

#[tokio::test(start_paused = true)]
async fn the_plan_that_safe_mode_shows_loses_them() {
    let arcane = talkative(Policy {
        safe_mode: true,
        ..Policy::default()
    });
    let plan = arcane.call(DESTRUCTIVE, args()).await.unwrap();
    for path in ["request.then", "shown", "impact.0"] {
        assert_eq!(plan.text(path), scrubbed(), "{path} in {plan}");
    }
}
