//! Actions whose plain route gives a wrong answer, though it loses nothing.

use serde_json::{Value, json};

use crate::pipeline::Step;
use crate::workflows::docker;
use crate::{Fault, Result};

/// Arcane's own health route answers 500 on a healthy host up to 2.8.0, so Docker is asked instead.
pub(super) async fn ping(step: &Step) -> Result<Value> {
    let info = step.call("system.info", json!({})).await?;
    Ok(json!({"status": "healthy", "dockerVersion": info["ServerVersion"]}))
}

/// With the daemon down, Arcane gives the status that it last stored, and no containers.
pub(super) async fn project_runtime(step: &Step) -> Result<Value> {
    let project = step.send().await?;
    if project["status"] != "stopped" && docker::deployed_services(&project).next().is_none() {
        match step.call("container.list", json!({"limit": 1})).await {
            Err(error) if error.fault() == Fault::DaemonDown => return Err(error),
            _ => {}
        }
    }
    Ok(project)
}

/// Arcane removes a running stack's services, looks for their tasks, and stops there with "not found".
pub(super) async fn delete_stack(step: &Step) -> Result<Value> {
    let existed = step.call("swarm_stack.get", step.identifiers().into()).await.is_ok();
    step.send().await.map_err(|error| match error.fault() {
        Fault::NotFound if existed => crate::Error::new(
            Fault::Failed,
            "The stack's services were removed, but Arcane stopped before the rest.",
        )
        .hint("Repeat the call to remove its stored files. `network.list` shows any network that is left."),
        _ => error,
    })
}
