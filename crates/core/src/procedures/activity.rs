//! Arcane's activities: reading them without their objects' secrets, and waiting for them or for work of our own.

use serde_json::{Value, json};

use crate::json::{Json, object};
use crate::pipeline::{Running, Step, await_activity};
use crate::{Error, Fault, Result};

/// How many objects of a list have their secrets read.
const MAX_LEARNED: usize = 8;

/// An activity's messages can quote the files or build arguments of its object, so those are read first.
pub(super) async fn read(step: &Step) -> Result<Value> {
    let reply = step.raw().send().await?;
    let mut activities: Vec<&Value> = reply
        .list("items")
        .iter()
        .chain(reply.get("activity"))
        .collect();
    // A list's rows show text only for failures.
    activities.sort_by_key(|activity| activity.text("error").is_empty());
    let mut reads = Vec::new();
    for activity in activities {
        let read = match (activity.text("type"), activity.text("resourceType")) {
            ("image_build", _) => ("build.list", json!({"limit": 100})),
            (_, "project") => (
                "project.compose",
                json!({"projectId": activity["resourceId"]}),
            ),
            (_, "container") => (
                "container.get",
                json!({"containerId": activity["resourceId"]}),
            ),
            _ => continue,
        };
        if !reads.contains(&read) && reads.len() < MAX_LEARNED && !step.shows_secrets() {
            reads.push(read);
        }
    }
    // An object that has gone has no secrets left to read.
    futures_util::future::join_all(
        reads
            .into_iter()
            .map(|(id, args)| step.learn_from(id, args)),
    )
    .await;
    Ok(step.masked(reply))
}

pub(super) async fn wait(step: &Step) -> Result<Value> {
    let id = step.arg("activityId");
    step.set_handle(id);
    // Our own job comes first: it may have more to do, such as a verification, after Arcane's part has ended.
    if let Some(mut job) = step.account().running.get(id) {
        loop {
            let status = job.borrow_and_update().clone();
            if status.is_revealed && !step.shows_secrets() {
                return Err(Error::bad_call("That call reveals secrets.")
                    .hint("Wait for it with `reveal` too."));
            }
            if let Some(outcome) = status.outcome {
                return outcome.map(|reply| reply.value.into());
            }
            step.tell_early(status.facts);
            step.progress(&status.message);
            job.changed().await.map_err(|_| {
                Error::new(
                    Fault::OutcomeUnknown,
                    "The work ended by an internal error.",
                )
            })?;
        }
    }
    if Running::is_own_id(id) {
        return Err(Error::new(Fault::NotFound, format!("This server knows no work with the ID {id}."))
            .hint(
                "Such an ID is good only in the process that gave it. `activity.list` shows what Arcane did.",
            ));
    }
    let activity = await_activity(step, id).await?;
    let mut result = object(json!({
        "status": "done",
        "type": activity["type"],
        "resource": activity["resourceName"],
        "message": activity["latestMessage"],
        "durationMs": activity["durationMs"],
    }));
    crate::output::drop_empty(&mut result);
    Ok(result.into())
}
