//! A sync is sent only to a host that answers.

use super::*;

const SYNC: &str = "environment.sync";

fn args() -> Value {
    json!({"environmentId": "0"})
}

#[tokio::test(start_paused = true)]
async fn a_host_that_is_offline_is_not_synced() {
    let arcane = arcane(failing("system.info", Fault::HostOffline, quiet_host));
    assert_stopped(arcane, SYNC, args(), Fault::HostOffline).await;
}

#[tokio::test(start_paused = true)]
async fn a_host_that_answers_or_may_not_be_asked_is_synced() {
    assert_sent(
        arcane_answering([("system.info", json!({"ServerVersion": "28.0.0"}))]),
        SYNC,
        args(),
    )
    .await;
    assert_sent(
        arcane_with(excluding("system.info"), quiet_host),
        SYNC,
        args(),
    )
    .await;
}
