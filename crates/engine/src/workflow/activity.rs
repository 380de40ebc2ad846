//! Follows Arcane's long work to its end: by its progress stream, or by its record where that does not tell.

use std::time::Duration;

use arcane_catalog::{GET_ACTIVITY, HOST};
use arcane_client::Event;
use arcane_client::failure::{reported, unknown_outcome};
use arcane_common::{Fault, Json, Result, Untrusted};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::reader::Reader;
use super::request::Request;
use super::view::Read;

const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// How many polls in a row may find Arcane or the host away, as they do during a restart.
const MAX_MISSED_POLLS: u32 = 8;
const AWAY: [Fault; 3] = [Fault::Unreachable, Fault::HostOffline, Fault::RateLimited];
/// A record says `running` for ever if Arcane is killed. These are the silences after which it is no
/// longer believed: once Arcane has been seen to be away, and in any case.
const SILENCE_AFTER_ABSENCE: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(15);

/// What the record of a backup, a scan or a patch says while its work goes on.
const UNFINISHED: [&str; 5] = ["queued", "pending", "running", "scanning", "patching"];

const RECORD: Read<Record> = Read::new(GET_ACTIVITY);
const PROCESS: Read<Process> = Read::new(arcane_catalog::GET_UPTIME);

#[derive(Deserialize)]
struct Record {
    activity: Activity,
}

/// Arcane's record of one piece of long work.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    pub status: ActivityStatus,
    #[serde(default, rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub resource_name: String,
    #[serde(default)]
    pub latest_message: Untrusted,
    #[serde(default)]
    error: Untrusted,
    pub duration_ms: Option<u64>,
    started_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActivityStatus {
    Queued,
    Running,
    Success,
    Cancelled,
    #[serde(other)]
    Failed,
}

#[derive(Deserialize)]
struct Process {
    timestamp: Timestamp,
    runtime: Runtime,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Runtime {
    uptime_seconds: i64,
}

impl ActivityStatus {
    pub fn is_going(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

impl Activity {
    fn last_words(&self) -> &Untrusted {
        if self.error.is_empty() {
            &self.latest_message
        } else {
            &self.error
        }
    }

    fn last_change(&self) -> Option<Timestamp> {
        self.updated_at.or(self.started_at)
    }

    fn verdict(self) -> Result<Self> {
        match self.status {
            ActivityStatus::Success => Ok(self),
            ActivityStatus::Cancelled => Err(reported("cancelled by user")),
            _ => Err(reported(self.last_words().unscrubbed())),
        }
    }
}

impl Reader {
    /// Polls an activity until it ends. Gives its record, or its failure.
    pub async fn await_activity(&self, id: &str) -> Result<Activity> {
        self.note_activity(id, false);
        self.poll_to_end(id).await?.verdict()
    }

    /// It is boxed, because following one request makes others.
    pub(super) fn follow<'a>(
        &'a self,
        request: &'a Request,
        events: BoxStream<'static, Event>,
    ) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async { self.on(&request.host).follow_stream(request, events).await })
    }

    /// Waits for the work that a reply has only begun, and brings the reply up to date. It is boxed for the
    /// same reason.
    pub(super) fn see_out<'a>(
        &'a self,
        request: &'a Request,
        mut reply: Value,
    ) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let id = reply.text("activityId").to_owned();
            let is_going = UNFINISHED.contains(&reply.text("status"));
            // With no status, only the activity can tell.
            if id.is_empty() || (!is_going && reply.get("status").is_some()) {
                return Ok(reply);
            }
            let cx = self.on(&request.host);
            cx.note_activity(&id, request.action.id() == self.context().job.action);
            let details = json!({"activityId": id});
            let ended = match cx.poll_to_end(&id).await {
                Ok(ended) => ended.verdict().map_err(|error| error.details(details))?,
                Err(error) if error.fault() == Fault::OutcomeUnknown => return Err(error),
                Err(error) if !is_going && error.is_unavailable() => return Ok(reply),
                Err(error) => {
                    let unknown =
                        unknown_outcome("Arcane has begun the work, which cannot be followed");
                    return Err(unknown.said(error.cause().unscrubbed()).details(details));
                }
            };
            if is_going && let Some(record) = reply.as_object_mut() {
                // Nothing had been counted when the record was made.
                record.retain(|_, member| *member != 0);
                record.insert("status".to_owned(), "done".into());
                record.extend(
                    ended
                        .duration_ms
                        .map(|time| ("durationMs".to_owned(), time.into())),
                );
            }
            Ok(reply)
        })
    }

    async fn follow_stream(
        &self,
        request: &Request,
        mut events: BoxStream<'static, Event>,
    ) -> Result<Value> {
        // Progress lines can quote the object's files. If those cannot be read, the lines are not passed on.
        let may_quote = self.learn_secrets_of(request).await.is_ok();
        let (mut activity, mut is_complete) = (None::<String>, false);
        let doubt = loop {
            let event = tokio::select! {
                biased;
                event = events.next() => event,
                Some(ended) = self.end_behind_silence(activity.as_deref()) => break ended.verdict().map(|_| None)?,
            };
            match event {
                Some(Event::Activity(id)) => {
                    self.note_activity(&id, request.action.id() == self.context().job.action);
                    activity = Some(id);
                }
                Some(Event::Progress(message)) => {
                    is_complete = false;
                    self.quote_progress(&Untrusted::new(if may_quote {
                        &message
                    } else {
                        "Arcane is at work"
                    }));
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
            match self.poll_to_end(id).await {
                Ok(ended) => drop(ended.verdict()?),
                Err(error) if error.fault() == Fault::OutcomeUnknown => return Err(error),
                Err(_) => return Err(unknown()),
            }
        }
        Ok(json!({"status": "done", "activityId": activity}))
    }

    /// A stream has no keepalives, so only its activity tells a quiet one from one that a proxy has lost.
    async fn end_behind_silence(&self, activity: Option<&str>) -> Option<Activity> {
        let id = activity?;
        tokio::time::sleep(self.config().connection.timeout).await;
        self.poll_to_end(id).await.ok()
    }

    /// The record of an activity that has ended, well or not. An error means that its end cannot be known.
    async fn poll_to_end(&self, id: &str) -> Result<Activity> {
        let (mut pause, mut missed) = (FIRST_POLL, 0);
        // When Arcane came back, and how the record stood then.
        let mut came_back: Option<(Instant, Option<Timestamp>)> = None;
        let mut has_checked_uptime = false;
        loop {
            match self
                .get(RECORD, json!({"activityId": id, "limit": 1}))
                .await
            {
                Ok(Record { activity }) if !activity.status.is_going() => return Ok(activity),
                Ok(Record { activity }) => {
                    let changed = activity.last_change();
                    if missed > 0 {
                        came_back = Some((Instant::now(), changed));
                        has_checked_uptime = false;
                    }
                    let is_stuck = came_back.is_some_and(|(when, then)| {
                        then == changed && when.elapsed() > SILENCE_AFTER_ABSENCE
                    });
                    let is_silent = changed.is_some_and(|time| {
                        Timestamp::now().duration_since(time) > LONGEST_SILENCE
                    });
                    let cause = if !has_checked_uptime && self.has_restarted_since(changed).await {
                        "Arcane was restarted during this work, and its record will never be closed"
                    } else if is_stuck {
                        "Arcane was away during this work, and has not touched its record since"
                    } else if is_silent && activity.status == ActivityStatus::Running {
                        "Arcane's record of this work has not changed for 15 minutes"
                    } else {
                        ""
                    };
                    if !cause.is_empty() {
                        return Err(unknown_outcome(cause).details(json!({"activityId": id})));
                    }
                    match activity.last_words() {
                        words if words.is_empty() => self.progress("Waiting for Arcane"),
                        words => self.quote_progress(words),
                    }
                    (missed, has_checked_uptime) = (0, true);
                }
                Err(error) if AWAY.contains(&error.fault()) && missed < MAX_MISSED_POLLS => {
                    missed += 1
                }
                Err(error) => return Err(error),
            }
            self.sleep(pause).await?;
            pause = (pause * 2).min(SLOWEST_POLL);
        }
    }

    /// Only the manager tells its uptime, only on 2.x, and only to an administrator.
    async fn has_restarted_since(&self, time: Option<Timestamp>) -> bool {
        let Some(time) = time.filter(|_| self.host() == arcane_catalog::MANAGER_HOST) else {
            return false;
        };
        // The uptime is rounded down, so the process may be a second older than it says.
        let is_younger = |process: Process| {
            process.timestamp.duration_since(time).as_secs() > process.runtime.uptime_seconds + 1
        };
        self.get(PROCESS, json!({})).await.is_ok_and(is_younger)
    }

    /// `is_whole_job` lets the caller follow the job under the activity's ID.
    fn note_activity(&self, id: &str, is_whole_job: bool) {
        self.context().job.status.send_modify(|status| {
            status.activity = Some((self.host.clone(), id.to_owned()));
            if is_whole_job {
                status.alias.get_or_insert_with(|| id.to_owned());
            }
        });
        if self.host != self.config().default_environment {
            self.note_while_running(json!({HOST: self.host}));
        }
    }
}
