//! Follows long work to its end: by its progress stream, or by its activity where the stream does not tell.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};

use super::Step;
use crate::catalog::HOST;
use crate::client::failure::{reported, unknown_outcome};
use crate::client::stream::{self, Event};
use crate::json::{Json, object};
use crate::{Fault, Result};

const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// How many polls in a row may find Arcane away, as they do while it restarts.
const MAX_MISSED_POLLS: u32 = 8;

pub(super) async fn follow(step: &Step, response: reqwest::Response) -> Result<Value> {
    // Progress lines can quote the project's files.
    step.try_learn_subject().await;
    let mut events = pin!(stream::events(response));
    let mut activity = None;
    let mut doubt = Some("The progress stream ended early".to_owned());
    while let Some(event) = events.next().await {
        match event {
            Event::Activity(id) => {
                note_activity(step, &id);
                activity = Some(id);
            }
            Event::Progress(message) => {
                doubt.get_or_insert_with(|| "The progress stream ended early".to_owned());
                step.progress(&message);
            }
            Event::PhaseComplete => doubt = None,
            Event::Failed(said) => return Err(reported(&said)),
            Event::Done => {
                doubt = None;
                break;
            }
            Event::Broken(cause) => {
                doubt = Some(cause);
                break;
            }
        }
    }
    match (doubt, &activity) {
        (None, _) => {}
        (Some(cause), None) => return Err(unknown_outcome(&cause)),
        (Some(cause), Some(id)) => match await_activity(step, id).await {
            Err(error)
                if error.status().is_some()
                    || !matches!(error.fault(), Fault::Failed | Fault::DaemonDown) =>
            {
                return Err(unknown_outcome(&cause).details(json!({"activityId": id})));
            }
            ended => drop(ended?),
        },
    }
    Ok(json!({"status": "done", "activityId": activity}))
}

/// Polls an activity until it ends. Gives its record, or its failure.
pub(crate) async fn await_activity(step: &Step, id: &str) -> Result<Value> {
    note_activity(step, id);
    let (mut pause, mut missed) = (FIRST_POLL, 0);
    loop {
        match step.call("activity.get", json!({"activityId": id, "limit": 1})).await {
            Ok(mut reply) => {
                let activity = reply["activity"].take();
                let said = ["error", "latestMessage"]
                    .map(|key| activity.text(key))
                    .into_iter()
                    .find(|text| !text.is_empty());
                match activity.text("status") {
                    "success" => return Ok(activity),
                    "queued" | "running" => step.progress(said.unwrap_or("Waiting for Arcane")),
                    "cancelled" => return Err(reported("cancelled by user")),
                    other => return Err(reported(said.unwrap_or(other))),
                }
                missed = 0;
            }
            Err(error) if error.fault() == Fault::Unreachable && missed < MAX_MISSED_POLLS => missed += 1,
            Err(error) => return Err(error),
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(SLOWEST_POLL);
    }
}

fn note_activity(step: &Step, id: &str) {
    step.set_handle(id);
    step.job.status.send_modify(|status| status.activity = Some((step.host.clone(), id.to_owned())));
    if step.host != step.config().default_environment {
        step.tell_early(object(json!({HOST: step.host})));
    }
}
