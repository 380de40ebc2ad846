//! `activity.wait`: waits for work of ours that is still running, or for any activity of Arcane's.

use serde_json::{Value, json};

use crate::json::object;
use crate::pipeline::{Running, Step, await_activity};
use crate::{Error, Fault, Result};

pub(super) async fn wait(step: &Step) -> Result<Value> {
    let id = step.arg("activityId");
    step.set_handle(id);
    // Our own job comes first: it may have more to do, such as a verification, after Arcane's part has ended.
    if let Some(mut job) = step.account().running.get(id) {
        loop {
            let status = job.borrow_and_update().clone();
            if let Some(outcome) = status.outcome {
                return outcome.map(|reply| reply.value.into());
            }
            step.tell_early(status.facts);
            step.progress(&status.message);
            job.changed()
                .await
                .map_err(|_| Error::new(Fault::OutcomeUnknown, "The work ended by an internal error."))?;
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
