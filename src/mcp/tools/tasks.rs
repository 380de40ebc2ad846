//! Tasks (`io.modelcontextprotocol/tasks`): a view of the job table, for clients that declare them.
//!
//! A task is a job that its caller no longer waits for. Nothing here owns the work, so no lifetime can end it.

use std::time::Duration;

use arcane_common::Fault;
use arcane_common::json::{object, to_object};
use arcane_common::text::shorten;
use arcane_engine::{Call, CallOptions, Origin, Session, Unattended, Work};
use rmcp::ErrorData;
use rmcp::model::{
    CreateTaskResult, DetailedTask, GetTaskResult, ProtocolVersion, Task, TaskPayload, TaskStatus,
};
use serde_json::json;

use super::result::tool_result;
use super::untrusted::mark_as_data;
use crate::mcp::protocol::{Context, Outcome};

/// A write that takes longer becomes a task.
pub const WAIT_FOR_WRITES: Duration = Duration::from_secs(2);
const POLL_INTERVAL_MS: u64 = 1_000;

/// The extension belongs to the modern protocol. What 2025-11-25 calls tasks is something else.
pub fn are_declared(context: &Context) -> bool {
    let is_modern = context
        .protocol_version()
        .is_some_and(|spoken| spoken.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
    is_modern
        && context
            .client_capabilities()
            .is_some_and(|declared| declared.supports_tasks())
}

pub fn created(work: &Work) -> CreateTaskResult {
    CreateTaskResult::new(describe(work))
}

pub fn get(session: &Session, id: &str) -> Outcome<GetTaskResult> {
    let work = find(session, id)?;
    let payload = match work.outcome() {
        None => TaskPayload::Working,
        // Work that has changed something says what in its result, and a cancelled task has none.
        Some(Err(failure)) if failure.fault() == Fault::Cancelled && !work.has_written() => {
            TaskPayload::Cancelled
        }
        Some(outcome) => {
            let mut outcome = outcome.map(|result| result.value);
            outcome.iter_mut().for_each(mark_as_data);
            TaskPayload::Completed {
                result: to_object(tool_result(outcome)),
            }
        }
    };
    let mut task = describe(&work);
    task.status_message
        .take_if(|_| payload != TaskPayload::Working);
    Ok(GetTaskResult::new(DetailedTask::new(task, payload)))
}

/// A cancellation is only a wish, so a refusal is no error. The audit log has it.
pub async fn cancel(session: &Session, id: &str) -> Outcome<()> {
    let work = find(session, id)?;
    if work.outcome().is_none() && !work.abandon() {
        let call = Call {
            action: "activity.cancel".to_owned(),
            params: object(json!({"activityId": id})),
            confirm: true,
            origin: Origin {
                message: "task cancelled",
                surface: "task",
                tool: "tasks/cancel".to_owned(),
            },
            options: CallOptions::unhurried(session.config()),
        };
        let _ = session.call(call, &Unattended).await;
    }
    Ok(())
}

/// Another caller's task is not there.
pub fn find(session: &Session, id: &str) -> Outcome<Work> {
    session.work(id).ok_or_else(|| {
        let problem = format!(
            "This server knows no task {:?}. A task is good only in the process that gave it.",
            shorten(id, 80)
        );
        ErrorData::invalid_params(problem, None)
    })
}

/// It has no time to live, because the table forgets results by their number and not by their age.
fn describe(work: &Work) -> Task {
    let [created, updated] = [work.handed_over(), work.changed()].map(|time| format!("{time:.3}"));
    let mut task = Task::new(work.id(), TaskStatus::Working, created, updated);
    task.status_message = Some(work.progress()).filter(|message| !message.is_empty());
    task.with_poll_interval_ms(POLL_INTERVAL_MS)
}
