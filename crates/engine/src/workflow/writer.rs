//! The handle that writes. Only the engine makes one, for a plan that has its consent.

use std::ops::Deref;
use std::sync::Arc;

use arcane_catalog::Effect;
use arcane_client::{Download, Socket};
use arcane_common::json::to_object;
use arcane_common::{Error, Result, lock};
use serde::Serialize;

use super::plan::Plan;
use super::planner::{Planner, Terms};
use super::reader::Reader;
use super::reply::Reply;
use super::request::Request;

#[derive(Clone)]
pub struct Writer {
    reader: Reader,
    plan: Arc<Plan>,
    terms: Terms,
}

impl Writer {
    pub(crate) fn new(planner: &Planner, plan: Plan) -> Self {
        Self {
            reader: Reader {
                shares_replies: false,
                ..Reader::clone(planner)
            },
            plan: Arc::new(plan),
            terms: planner.terms(),
        }
    }

    /// The same writer for the host with this ID.
    pub fn on(&self, host: &str) -> Self {
        Self {
            reader: self.reader.on(host),
            ..self.clone()
        }
    }

    /// A writer for work that must not be left half-done. While it lives, neither a shutdown nor the
    /// action's deadline ends the job, and only a cancellation that comes later interrupts its requests.
    pub fn to_the_end(&self) -> Self {
        Self {
            reader: Reader {
                stop: self.stop.protected(),
                ..self.reader.clone()
            },
            ..self.clone()
        }
    }

    /// A planner that reads afresh, for what can be planned only now. Its guards hold as usual, and what it
    /// lists widens nothing: a destructive write must still be in the plan that was agreed to.
    pub fn planner(&self) -> Planner {
        lock(&self.context().replies).clear();
        Planner::new(self, Terms::default())
    }

    /// Whether the caller gave a `confirm: true` that counts.
    pub fn is_confirmed(&self) -> bool {
        self.terms.is_confirmed
    }

    /// Whether it also counts for something that cannot be taken back, and that the plan did not foresee.
    pub fn may_be_irreversible(&self) -> bool {
        self.terms.is_confirmed && !self.terms.defers_to_user
    }

    /// Adds members to the answer, whether the call succeeds or fails.
    pub fn remark(&self, facts: impl Serialize) {
        lock(&self.scope.remarks).extend(to_object(facts));
    }

    /// Sends a write and follows it to its end.
    pub async fn write(&self, request: &Request) -> Result<Reply> {
        self.audited(request, self.exchange(request)).await
    }

    /// Opens the WebSocket of a write.
    pub async fn write_socket(&self, request: &Request, query: &[(&str, &str)]) -> Result<Socket> {
        self.audited(request, self.open_socket(request, query))
            .await
    }

    pub async fn download(&self, request: &Request) -> Result<Download> {
        self.audited(request, self.open_download(request)).await
    }

    /// Each write but the call's own gets a record of its own.
    async fn audited<T>(
        &self,
        request: &Request,
        sending: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let is_own = request.action.id() == self.own.action.id();
        let record =
            (!is_own).then(|| lock(&self.scope.record).for_step(&request.action, &request.args));
        let result = match self.admit(request).await {
            Ok(()) => sending.await,
            Err(refusal) => Err(refusal),
        };
        if let Some(mut record) = record {
            record.write(result.as_ref().err().map(Error::fault), false);
        }
        result
    }

    /// A write that the plan does not list meets its guards now, and may not be destructive.
    async fn admit(&self, request: &Request) -> Result<()> {
        let refusal = || {
            Error::refused(format!(
                "Refused: this `{}` is not in the plan that was agreed to.",
                request.action.id()
            ))
        };
        if !self.plan.lists(request) {
            if self.plan.effect == Effect::Read || request.effect() == Effect::Destructive {
                return Err(refusal());
            }
            lock(&self.context().replies).clear();
            let late = Planner::new(&self.about(request.clone()), Terms::default());
            late.check_step(request).await?;
            if lock(&late.plan).effect == Effect::Destructive {
                return Err(refusal());
            }
        }
        // The body may hold secrets that the caller never sent, and an error can quote it.
        self.scope.gate.learn_arguments(request.values());
        Ok(())
    }
}

impl Deref for Writer {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}
