//! `activity.wait` on a record that says `running`, as one does for ever after Arcane is killed.

use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use super::*;

/// An Arcane that gives the record by the seconds since the wait began. It tells its uptime only if it is given one.
fn recording(
    uptime_seconds: Option<i64>,
    record: impl Fn(i64) -> Scripted + Send + 'static,
) -> FakeArcane {
    let began = Instant::now();
    arcane(move |sent| match (sent.action.as_str(), uptime_seconds) {
        ("activity.get", _) => record(began.elapsed().as_secs().cast_signed()),
        ("server.diagnostics", Some(seconds)) => Scripted::Value(
            json!({"timestamp": Timestamp::now(), "runtime": {"uptimeSeconds": seconds}}),
        ),
        _ => failure(Fault::Permission),
    })
}

/// The paused clock is not the wall clock, so a record's age is set by its own time.
fn ago(seconds: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_secs(seconds)
}

fn record(status: &str, changed: Timestamp) -> Scripted {
    Scripted::Value(
        json!({"activity": {"status": status, "type": "project_deploy", "updatedAt": changed}}),
    )
}

/// It stays as it is for so many seconds, and then succeeds.
fn untouched(status: &'static str, changed: Timestamp, until: i64) -> impl Fn(i64) -> Scripted {
    move |second| record(if second < until { status } else { "success" }, changed)
}

async fn wait(arcane: &FakeArcane) -> Result<Value, Failure> {
    arcane
        .call("activity.wait", json!({"activityId": "a1"}))
        .await
}

async fn assert_given_up(arcane: &FakeArcane, cause: &str) {
    let facts = failed(wait(arcane).await, Fault::OutcomeUnknown);
    assert_eq!(facts["activityId"], "a1");
    assert!(facts.text("error").contains(cause), "{facts}");
}

async fn assert_done(arcane: &FakeArcane) {
    assert_eq!(
        wait(arcane).await.unwrap(),
        json!({"status": "done", "type": "project_deploy"})
    );
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_older_than_arcanes_process_is_given_up() {
    assert_given_up(
        &recording(Some(30), untouched("running", ago(120), 60)),
        "restarted",
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_younger_than_arcanes_process_is_waited_for() {
    assert_done(&recording(Some(3_600), untouched("running", ago(120), 60))).await;
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_silent_after_arcane_was_away_is_given_up() {
    let stale = untouched("running", ago(0), 60);
    let arcane = recording(None, move |second| match second {
        5..10 => failure(Fault::Unreachable),
        _ => stale(second),
    });
    assert_given_up(&arcane, "was away").await;
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_silent_for_15_minutes_is_given_up() {
    assert_given_up(
        &recording(None, untouched("running", ago(16 * 60), 60)),
        "15 minutes",
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_silent_for_less_is_waited_for() {
    assert_done(&recording(None, untouched("running", ago(10 * 60), 60))).await;
}

#[tokio::test(start_paused = true)]
async fn work_that_is_still_queued_may_be_silent_for_longer() {
    assert_done(&recording(None, untouched("queued", ago(16 * 60), 60))).await;
}

#[tokio::test(start_paused = true)]
async fn a_record_that_keeps_changing_is_followed_for_half_an_hour_and_through_an_absence() {
    let arcane = recording(None, |second| match second {
        5..10 => failure(Fault::Unreachable),
        ..1_800 => record("running", ago(-second)),
        _ => record("success", ago(-second)),
    });
    assert_done(&arcane).await;
}

#[tokio::test(start_paused = true)]
async fn an_arcane_that_stays_away_ends_the_wait() {
    let arcane = recording(None, |_| failure(Fault::Unreachable));
    failed(wait(&arcane).await, Fault::Unreachable);
}

#[tokio::test(start_paused = true)]
async fn a_record_that_ends_badly_is_a_failure() {
    for (status, fault) in [
        ("failed", Fault::Failed),
        ("cancelled", Fault::Cancelled),
        ("vanished", Fault::Failed),
    ] {
        failed(
            wait(&recording(None, move |_| record(status, ago(0)))).await,
            fault,
        );
    }
}
