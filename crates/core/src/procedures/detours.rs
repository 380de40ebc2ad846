//! Actions whose plain route gives a wrong answer, though it loses nothing.

use std::time::Duration;

use serde_json::{Value, json};

use crate::docker;
use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

/// Arcane scans the projects' folder half a second after it last changed.
const SCAN_PAUSE: Duration = Duration::from_millis(500);
const MAX_SCAN_PAUSES: usize = 20;

/// Arcane's own health route answers 500 on a healthy host up to 2.8.0, so Docker is asked instead.
pub(super) async fn ping(step: &Step) -> Result<Value> {
    let info = step.call("system.info", json!({})).await?;
    Ok(json!({"status": "healthy", "dockerVersion": info["ServerVersion"]}))
}

/// Backups outlive their volume, so Arcane does not look for it, and a misspelt name seems to have none.
pub(super) async fn list_backups(step: &Step) -> Result<Value> {
    let (backups, name) = (step.send().await?, step.arg("volumeName"));
    let has_any = !backups.list("items").is_empty() || backups.number("pagination.totalItems") > 0;
    // An audit asks this of every volume, and has their list already.
    let is_listed = async || {
        step.whole_list("volume.list", json!({}))
            .await
            .is_ok_and(|volumes| volumes.iter().any(|volume| volume["name"] == name))
    };
    if has_any || is_listed().await {
        return Ok(backups);
    }
    match step
        .raw()
        .call("volume.get", json!({"volumeName": name}))
        .await
    {
        Err(error) if error.fault() == Fault::NotFound => Err(error),
        _ => Ok(backups),
    }
}

/// Arcane stores a project's record before its files. A scan of the folder in between deletes the record,
/// and the next scan makes one with another ID.
pub(super) async fn create_project(step: &Step) -> Result<Value> {
    let mut created = step.send().await?;
    let is_gone = |error: Error| error.fault() == Fault::NotFound;
    if step.is_rehearsal()
        || !step
            .call("project.get", json!({"projectId": created["id"]}))
            .await
            .is_err_and(is_gone)
    {
        return Ok(created);
    }
    for _ in 0..MAX_SCAN_PAUSES {
        let projects = step
            .all("project.list", json!({}))
            .await
            .unwrap_or_default();
        if let Some(found) = projects
            .iter()
            .find(|project| project["path"] == created["path"])
        {
            created["id"] = found["id"].clone();
            return Ok(created);
        }
        tokio::time::sleep(SCAN_PAUSE).await;
    }
    Err(Error::new(
        Fault::OutcomeUnknown,
        "The project's files were saved, but Arcane has lost its record of them.",
    )
    .hint(
        "Do not create it again. `project.list` shows it after Arcane's next scan of the folder.",
    ))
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
    let existed = step
        .call("swarm_stack.get", step.identifiers().into())
        .await
        .is_ok();
    step.send().await.map_err(|error| match error.fault() {
        Fault::NotFound if existed => Error::new(
            Fault::Failed,
            "The stack's services were removed, but Arcane stopped before the rest.",
        )
        .hint("Repeat the call to remove its stored files. `network.list` shows any network that is left."),
        _ => error,
    })
}
