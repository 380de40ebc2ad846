//! A job's future, which runs to its end whatever becomes of its caller.
//!
//! Most calls end with nothing said on the way, and are cheapest inside their caller's task. So the work
//! gets a task of its own only when the caller turns to something else, or leaves.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

use super::Reply;
use crate::{Error, Fault, Result};

pub(super) struct Work {
    outcome: BoxFuture<'static, Result<Reply>>,
    /// It is unfinished, and only its caller drives it.
    is_attached: bool,
}

impl Work {
    pub fn new(work: impl Future<Output = Result<Reply>> + Send + 'static) -> Self {
        Self {
            outcome: AssertUnwindSafe(work)
                .catch_unwind()
                .map(or_internal_error)
                .boxed(),
            is_attached: true,
        }
    }

    /// From now on the work goes on while nobody awaits it.
    pub fn detach(&mut self) {
        if std::mem::take(&mut self.is_attached)
            && let Ok(runtime) = Handle::try_current()
        {
            let work = std::mem::replace(&mut self.outcome, pending().boxed());
            self.outcome = runtime.spawn(work).map(or_internal_error).boxed();
        }
    }
}

impl Future for Work {
    type Output = Result<Reply>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let outcome = self.outcome.poll_unpin(context);
        self.is_attached &= outcome.is_pending();
        outcome
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.detach();
    }
}

fn or_internal_error<Panic>(ended: Result<Result<Reply>, Panic>) -> Result<Reply> {
    ended.unwrap_or_else(|_| {
        Err(Error::new(
            Fault::OutcomeUnknown,
            "The call ended by an internal error.",
        ))
    })
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn work_that_its_caller_drops_half_way_runs_to_its_end() {
        let ((go_on, told), (finish, finished)) = (oneshot::channel(), oneshot::channel());
        let mut work = Work::new(async {
            finish.send(told.await.unwrap()).unwrap();
            Err(Error::bad_call("Nobody reads this."))
        });
        assert!((&mut work).now_or_never().is_none());
        drop(work);
        go_on.send("second half").unwrap();
        assert_eq!(finished.await.unwrap(), "second half");
    }

    #[tokio::test]
    async fn a_panic_is_an_unknown_outcome_attached_or_not() {
        for is_detached in [false, true] {
            let mut work = Work::new(async { panic!("a bug") });
            if is_detached {
                work.detach();
            }
            assert_eq!(work.await.unwrap_err().fault(), Fault::OutcomeUnknown);
        }
    }
}
