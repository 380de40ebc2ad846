//! The job's side of a call: its stages in order, and what ends them early.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arcane_catalog::Effect;
use arcane_common::{Error, Fault, Result, lock};
use futures_util::FutureExt;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::planned::PlannedCall;
use super::terms::Call;
use super::{consent, present};
use crate::gate::Outcome;
use crate::jobs::Interruption;
use crate::workflow::{Context, Scope};

/// How long an interrupted workflow gets to say what it has done.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Runs the call to its end, and leaves its outcome in the job and in the audit log.
pub(super) async fn supervise(context: Arc<Context>, call: Call, caller_left: CancellationToken) {
    let (job, options) = (&context.job, call.options);
    let scope = Scope::new(&context, context.access.record(&call.origin, &call.action));
    let was_preview = AtomicBool::new(false);
    let internal_error = |_| {
        Err(Error::new(
            Fault::OutcomeUnknown,
            "The call ended by an internal error.",
        ))
    };
    let stages = AssertUnwindSafe(run(&scope, call, &was_preview)).catch_unwind();
    let mut work = Box::pin(stages.map(|ended| ended.unwrap_or_else(internal_error)));

    let stop = job.stop();
    // A client's timeout arrives as a cancellation, and must not leave a change half-made.
    let abandoned = async {
        caller_left.cancelled().await;
        if job.has_written() {
            std::future::pending::<()>().await;
        }
    };
    let interrupted = async {
        tokio::select! {
            () = abandoned => Interruption::Cancelled,
            why = stop.interrupted() => why,
            () = context.access.shared.jobs.stopping.cancelled() => Interruption::Stopping,
            () = sleep(options.deadline) => Interruption::Deadline(options.deadline),
        }
    };
    let ended = tokio::select! {
        biased;
        why = interrupted => Err(why),
        ended = &mut work => Ok(ended),
    };
    let ended = match ended {
        Ok(ended) => ended,
        Err(why) if !job.has_written() => Err(why.error()),
        Err(why) => {
            job.end(why);
            loop {
                match timeout(LAST_WORDS, &mut work).await {
                    Ok(ended) => break ended,
                    Err(_) if job.is_protected() => {}
                    Err(_) => break Err(why.error_of_write()),
                }
            }
        }
    };
    // Its locks are free before anyone hears of its end.
    drop(work);

    let outcome = present::conclude(&scope, ended, options, was_preview.load(Ordering::Relaxed));
    job.status
        .send_modify(|status| status.outcome = Some(outcome));
}

async fn run(scope: &Arc<Scope>, call: Call, was_preview: &AtomicBool) -> Result<Outcome> {
    let Context { access, listed, .. } = &*scope.context;
    let host = &access.config().default_environment;
    let planned = PlannedCall::plan(scope, call, host).await?;
    let is_held_back = access.policy.safe_mode && planned.effect() != Effect::Read;
    let was_asked = consent::obtain(&planned, is_held_back).await?;
    if is_held_back {
        was_preview.store(true, Ordering::Relaxed);
        return present::plan(&planned).await.map(Ok);
    }
    if planned.effect() == Effect::Destructive {
        access.account.shown.forget(&lock(listed));
    }
    planned.apply(was_asked).await
}
