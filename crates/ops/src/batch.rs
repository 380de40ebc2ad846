//! `batch.run`: several calls with one plan, one preview and one yes.

use arcane_catalog::Effect;
use arcane_common::{Error, Fault, Object, Result};
use arcane_engine::{Cleared, PlannedCall, Planner, Workflow, Writer};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub struct Args {
    calls: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    action: String,
    #[serde(default)]
    params: Object,
}

pub struct Batch(Vec<PlannedCall>);

#[derive(Default, Serialize)]
pub struct Report {
    done: usize,
    failed: usize,
    skipped: usize,
    /// One for each call, in the order of the calls.
    results: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    action: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Cleared>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Done,
    Failed,
    Skipped,
}

impl Workflow for Batch {
    type Args = Args;
    type Output = Report;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let count = args.calls.len();
        let plan = |call: Call| async move {
            PlannedCall::within(cx, call.action.trim(), call.params, count).await
        };
        let mut calls = Vec::new();
        for (index, planned) in join_all(args.calls.into_iter().map(plan))
            .await
            .into_iter()
            .enumerate()
        {
            let call = planned.map_err(|error| {
                error.context(format!(
                    "Nothing was run, because call {} cannot be:",
                    index + 1
                ))
            })?;
            call.join(cx);
            calls.push(call);
        }
        Ok(Self(calls))
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        for (index, call) in self.0.iter().enumerate() {
            call.describe(cx, &format!("{}.", index + 1)).await?;
        }
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Report> {
        let is_read = |call: &PlannedCall| call.effect() == Effect::Read;
        let (count, only_reads) = (self.0.len(), self.0.iter().all(is_read));
        let (mut report, mut first_fault) = (Report::default(), None);
        let mut calls = self.0.into_iter().peekable();
        while let Some(first) = calls.next() {
            if first_fault.is_some() {
                report.add(first.action().to_owned(), Status::Skipped, None);
                continue;
            }
            // Reads that follow one another run side by side. A write runs alone.
            let mut group = vec![first];
            if is_read(&group[0]) {
                group.extend(std::iter::from_fn(|| calls.next_if(is_read)));
            }
            cx.progress(&format!(
                "Call {} of {count}: {}",
                report.results.len() + 1,
                group[0].action()
            ));
            let run = async |call: PlannedCall| (call.action().to_owned(), call.run(cx).await);
            for (action, outcome) in join_all(group.into_iter().map(run)).await {
                match outcome {
                    Ok(result) => report.add(action, Status::Done, Some(result)),
                    Err((fault, failure)) => {
                        first_fault.get_or_insert((report.results.len() + 1, fault));
                        report.add(action, Status::Failed, Some(failure));
                    }
                }
            }
        }
        match first_fault {
            // A read that fails does not sink the others.
            Some((position, fault)) if !only_reads || report.done == 0 => {
                Err(stopped_at(position, fault).details(report))
            }
            _ => Ok(report),
        }
    }
}

impl Report {
    fn add(&mut self, action: String, status: Status, result: Option<Cleared>) {
        *match status {
            Status::Done => &mut self.done,
            Status::Failed => &mut self.failed,
            Status::Skipped => &mut self.skipped,
        } += 1;
        self.results.push(Entry {
            action,
            status,
            result,
        });
    }
}

fn stopped_at(position: usize, fault: Fault) -> Error {
    Error::new(fault, format!("Call {position} failed."))
        .hint("What is done stays done. Repeat only the other calls.")
}
