//! What becomes of a job when its code panics or its caller leaves, and who may follow it.

use std::time::Duration;

use arcane_catalog::WAIT;
use arcane_common::{Error, Fault, Json};
use tokio::time::timeout;

use super::*;
use crate::Draft;
use crate::testing::TESTER;

const MOMENT: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// It waits a minute before each of its two writes.
fn slow() -> Registry {
    async fn follow(cx: Reader, _: NoArgs) -> Result<Draft> {
        let job = cx.other_job(cx.own_request().args().text("activityId"))?;
        job.ok_or_else(|| Error::bad_call("It is no job."))?
            .follow(&cx)
            .await
    }
    let registry = workflow!(WRITE, |_| Ok(()), |cx| {
        for _ in 0..2 {
            cx.sleep(MINUTE).await?;
            write(cx, restart(cx).await).await?;
        }
        Ok(())
    });
    registry.read(&[WAIT], follow)
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_an_unknown_outcome_and_frees_the_locks() {
    let arcane = willing(workflow!(
        WRITE,
        |cx| {
            cx.take_turns_at("one object");
            Ok(())
        },
        |cx| {
            write(cx, restart(cx).await).await?;
            panic!("The workflow is broken.")
        }
    ));
    for _ in 0..2 {
        let failure = arcane.call(WRITE, args()).await.unwrap_err();
        assert_eq!(failure.fault(), Fault::OutcomeUnknown);
    }
    assert_eq!(arcane.writes(), ["project.restart"; 2]);
}

#[tokio::test(start_paused = true)]
async fn work_stops_if_its_caller_leaves_before_the_first_write() {
    let arcane = willing(slow());
    timeout(MOMENT, arcane.call(WRITE, args()))
        .await
        .unwrap_err();
    arcane.arcane().idle().await;
    assert_eq!(arcane.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn work_goes_on_if_its_caller_leaves_after_the_first_write() {
    let arcane = willing(slow());
    timeout(MINUTE + MOMENT, arcane.call(WRITE, args()))
        .await
        .unwrap_err();
    assert_eq!(arcane.writes().len(), 1);
    arcane.arcane().idle().await;
    assert_eq!(arcane.writes().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn another_session_of_the_same_principal_follows_a_job_to_its_end() {
    let arcane = willing(slow());
    let id = arcane.begin(MOMENT, WRITE, args()).await;
    arcane
        .call_as(TESTER, None, WAIT, json!({"activityId": id}))
        .await
        .unwrap();
    assert_eq!(arcane.writes().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn another_principal_finds_a_job_neither_while_it_runs_nor_afterwards() {
    let arcane = willing(slow());
    let id = arcane.begin(MOMENT, WRITE, args()).await;
    let follow = async |principal| {
        let ended = arcane
            .call_as(principal, None, WAIT, json!({"activityId": id}))
            .await;
        ended.err().map(|failure| failure.fault())
    };
    assert_eq!(follow("stranger").await, Some(Fault::NotFound));
    arcane.arcane().idle().await;
    assert_eq!(follow("stranger").await, Some(Fault::NotFound));
    assert_eq!(follow(TESTER).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_ends_work_that_is_not_protected_before_its_next_write() {
    let arcane = willing(slow());
    arcane.begin(MINUTE + MOMENT, WRITE, args()).await;
    arcane.arcane().shut_down().await;
    assert_eq!(arcane.writes().len(), 1);
}
