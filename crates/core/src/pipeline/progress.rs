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
/// How many polls in a row may find Arcane or the host away, as they do during a restart.
const MAX_MISSED_POLLS: u32 = 8;
const AWAY: [Fault; 3] = [Fault::Unreachable, Fault::HostOffline, Fault::RateLimited];

pub(super) async fn follow(step: &Step, response: reqwest::Response) -> Result<Value> {
    // Progress lines can quote the project's files.
    step.try_learn_subject().await;
    let mut events = pin!(stream::events(response));
    let (mut activity, mut is_complete) = (None::<String>, false);
    let doubt = loop {
        let event = tokio::select! {
            biased;
            event = events.next() => event,
            Some(ended) = end_behind_silence(step, activity.as_deref()) => break verdict(ended).map(|_| None)?,
        };
        match event {
            Some(Event::Activity(id)) => {
                note_activity(step, &id);
                activity = Some(id);
            }
            Some(Event::Progress(message)) => {
                is_complete = false;
                step.progress(&message);
            }
            Some(Event::PhaseComplete) => is_complete = true,
            Some(Event::Failed(said)) => return Err(reported(&said)),
            Some(Event::Done) => break None,
            Some(Event::Broken(cause)) => break Some(cause),
            None => break (!is_complete).then(|| "The progress stream ended early".to_owned()),
        }
    };
    if let Some(cause) = doubt {
        let unknown = || unknown_outcome(&cause).details(json!({"activityId": activity}));
        let id = activity.as_deref().ok_or_else(unknown)?;
        verdict(poll_to_end(step, id).await.map_err(|_| unknown())?)?;
    }
    Ok(json!({"status": "done", "activityId": activity}))
}

/// Polls an activity until it ends. Gives its record, or its failure.
pub(crate) async fn await_activity(step: &Step, id: &str) -> Result<Value> {
    note_activity(step, id);
    verdict(poll_to_end(step, id).await?)
}

/// A stream has no keepalives, so only its activity tells a quiet one from one that a proxy has lost.
async fn end_behind_silence(step: &Step, activity: Option<&str>) -> Option<Value> {
    let id = activity?;
    tokio::time::sleep(step.config().connection.timeout).await;
    poll_to_end(step, id).await.ok()
}

/// The record of an activity that has ended, well or not. An error means that it could not be read.
async fn poll_to_end(step: &Step, id: &str) -> Result<Value> {
    let (mut pause, mut missed) = (FIRST_POLL, 0);
    loop {
        match step
            .call("activity.get", json!({"activityId": id, "limit": 1}))
            .await
        {
            Ok(mut reply) => {
                let activity = reply["activity"].take();
                match activity.text("status") {
                    "" => {
                        return Err(unknown_outcome(
                            "Arcane's record of the activity has no status",
                        ));
                    }
                    "queued" | "running" => {
                        step.progress(last_words(&activity).unwrap_or("Waiting for Arcane"))
                    }
                    _ => return Ok(activity),
                }
                missed = 0;
            }
            Err(error) if AWAY.contains(&error.fault()) && missed < MAX_MISSED_POLLS => missed += 1,
            Err(error) => return Err(error),
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(SLOWEST_POLL);
    }
}

fn verdict(activity: Value) -> Result<Value> {
    match activity.text("status") {
        "success" => Ok(activity),
        "cancelled" => Err(reported("cancelled by user")),
        other => Err(reported(last_words(&activity).unwrap_or(other))),
    }
}

fn last_words(activity: &Value) -> Option<&str> {
    ["error", "latestMessage"]
        .map(|key| activity.text(key))
        .into_iter()
        .find(|text| !text.is_empty())
}

fn note_activity(step: &Step, id: &str) {
    step.set_handle(id);
    step.job
        .status
        .send_modify(|status| status.activity = Some((step.host.clone(), id.to_owned())));
    if step.host != step.config().default_environment {
        step.tell_early(object(json!({HOST: step.host})));
    }
}
