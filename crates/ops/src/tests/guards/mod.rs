//! Each guard: where it must fire, and where it must not.

mod anonymous_volumes;
mod handover;
mod hosts;
mod project_names;
mod projects;
mod versions;
mod volumes;

use super::*;

/// The call has its yes, and still ends with this fault before anything is written.
async fn assert_stopped(arcane: FakeArcane, action: &str, args: Value, fault: Fault) -> Value {
    let ended = arcane.call(action, confirmed(args.clone())).await;
    assert_eq!(arcane.writes(), NOTHING, "{action} {args}");
    failed(ended, fault)
}

async fn assert_refused(arcane: FakeArcane, action: &str, args: Value) -> Value {
    assert_stopped(arcane, action, args, Fault::Refused).await
}

/// The request reaches Arcane. What a workflow makes of the answer is not the guard's business.
async fn assert_sent(arcane: FakeArcane, action: &str, args: Value) {
    let ended = arcane.call(action, confirmed(args.clone())).await;
    let sent = if action == "project.redeploy" {
        "project.up"
    } else {
        action
    };
    assert_eq!(arcane.writes(), [sent], "{args}: {ended:?}");
}

/// The row of a project that runs in the container with this ID.
fn running_in(container_id: &str) -> Value {
    patched(
        project(),
        json!({"status": "running", "runtimeServices": [{"containerId": container_id}]}),
    )
}

#[tokio::test(start_paused = true)]
async fn a_write_that_holds_a_placeholder_is_refused() {
    for placeholder in [arcane_secrets::MASK, "XXXXXXXXXX"] {
        let update = on_project(json!({"envContent": format!("PASSWORD={placeholder}\n")}));
        assert_refused(arcane(quiet_host), "project.update", update).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_may_hold_a_placeholder() {
    let found = arcane(quiet_host)
        .call("project.list", json!({"search": arcane_secrets::MASK}))
        .await;
    assert_eq!(found.unwrap().text("items.0.name"), "app");
}
