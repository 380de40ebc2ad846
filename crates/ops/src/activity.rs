//! Long work: reading Arcane's records of it, waiting for it, and cancelling it. The work may be one of
//! Arcane's activities, or a job of our own that has answered `status: "running"`.

use arcane_catalog::HOST;
use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Draft, OtherJob, Output, Planner, Reader, Reply, Request, Workflow, Writer};
use serde::{Deserialize, Serialize};

use crate::guards::known_secrets::with_records;
use crate::model::NoArgs;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    /// A list has none.
    #[serde(default)]
    activity_id: String,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "done", rename_all = "camelCase")]
struct Done {
    #[serde(rename = "type")]
    kind: String,
    resource: String,
    message: Untrusted,
    duration_ms: Option<u64>,
}

pub struct Cancel {
    id: String,
    job: Option<OtherJob>,
    /// The request to Arcane, if it has an activity for the work.
    request: Option<Request>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "cancelled")]
struct Cancelled {
    id: String,
    #[serde(rename = "type")]
    action: String,
    note: &'static str,
}

/// An activity's messages can quote the files or build arguments of its object, so those are read first.
pub async fn read(cx: Reader, args: Args) -> Result<Reply> {
    let request = match cx.other_job(&args.activity_id)? {
        None => cx.own_request(),
        Some(job) => about_activity_of(&job, cx.own_request()).ok_or_else(|| {
            Error::bad_call("Arcane has no activity for this work.")
                .hint("Use `activity.wait {activityId}`.")
        })?,
    };
    with_records(&cx, &request).await
}

/// Events can quote the same.
pub async fn read_events(cx: Reader, _: NoArgs) -> Result<Reply> {
    with_records(&cx, &cx.own_request()).await
}

pub async fn wait(cx: Reader, args: Args) -> Result<Draft> {
    cx.only_follows(&args.activity_id);
    // Our own job comes first: it may have more to do, such as a verification, after Arcane's part has ended.
    if let Some(job) = cx.other_job(&args.activity_id)? {
        return job.follow(&cx).await;
    }
    let activity = cx.await_activity(&args.activity_id).await?;
    let done = Done {
        kind: activity.kind,
        resource: activity.resource_name,
        message: activity.latest_message,
        duration_ms: activity.duration_ms,
    };
    Ok(done.into_draft())
}

impl Workflow for Cancel {
    type Args = Args;
    type Output = Draft;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let job = cx.other_job(&args.activity_id)?;
        let request = match &job {
            Some(job) if job.is_finished() => {
                return Err(Error::new(Fault::Failed, "That work has ended already.")
                    .hint("`activity.wait {activityId}` gives its result."));
            }
            Some(job) => about_activity_of(job, cx.own_request()),
            None => Some(cx.own_request()),
        };
        match &request {
            Some(request) => drop(cx.add(request.clone()).await?),
            None => cx.add_note("Stop waiting for Arcane, and send nothing more"),
        }
        Ok(Self {
            id: args.activity_id,
            job,
            request,
        })
    }

    async fn apply(self, cx: &Writer) -> Result<Draft> {
        let Some(job) = self.job else {
            return cx.write(&cx.own_request()).await.map(Output::into_draft);
        };
        // If Arcane ends its part, the job hears of it and ends too. Otherwise the job is stopped here.
        let refusal = match &self.request {
            Some(request) => match cx.write(request).await {
                Ok(reply) => return Ok(reply.into_draft()),
                // These mean that Arcane's part has ended already.
                Err(error) => {
                    Some(error).filter(|error| !matches!(error.status(), Some(404 | 409)))
                }
            },
            None => None,
        };
        job.cancel(cx);
        if let Some(refusal) = refusal {
            return Err(refusal
                .context("This server has stopped its part of the work, but Arcane's may go on."));
        }
        let note = "A write that was already sent may still take effect. `activity.wait` tells what was done.";
        Ok(Cancelled {
            id: self.id,
            action: job.action().to_owned(),
            note,
        }
        .into_draft())
    }
}

fn about_activity_of(job: &OtherJob, request: Request) -> Option<Request> {
    let (host, id) = job.activity()?;
    Some(request.with(HOST, host).with("activityId", id))
}
