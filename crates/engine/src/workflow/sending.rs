//! Sends one request: followed to its end, checked for failure, and given up when the job is interrupted.

use std::pin::pin;
use std::time::Duration;

use arcane_catalog::{Effect, Entry};
use arcane_client::{Download, Response, Socket, Transport, failure};
use arcane_common::json::{drop_empty, gather, object, plain};
use arcane_common::{Error, Fault, Json, Result, lock};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::reader::Reader;
use super::reply::Reply;
use super::request::Request;
use super::wire;
use crate::gate::Cleared;
use crate::jobs::Interruption;

/// How long an interrupted write may still be answered, so that its outcome is known.
const LAST_ANSWER: Duration = Duration::from_secs(1);

impl Reader {
    pub(super) async fn exchange(&self, request: &Request) -> Result<Reply> {
        let attempt = |request: Request| async move {
            let entry = request.action.entry();
            let mut value = match self.transport().send(&self.wire(&request)?).await? {
                Response::Value(value) if entry.background => self.see_out(&request, value).await?,
                Response::Value(value) => value,
                Response::Stream(events) => self.follow(&request, events).await?,
            };
            let rows = entry.rows_in.as_ref();
            if let Some(rows) = rows.and_then(|name| value.as_object_mut()?.shift_remove(name)) {
                value["items"] = rows;
            }
            let failures = failures(entry, &value);
            let reply = Reply::new(self, &request, value);
            if failures.is_empty() {
                return Ok(reply);
            }
            let mut result = object(reply.masked());
            drop_empty(&mut result);
            Err(failure::reported(&failures.join("; ")).details(json!({"result": Cleared(result)})))
        };
        self.supervise(request, attempt).await
    }

    pub(super) async fn open_socket(
        &self,
        request: &Request,
        query: &[(&str, &str)],
    ) -> Result<Socket> {
        let attempt = |request: Request| async move {
            let mut wire = self.wire(&request)?;
            wire.query.extend(
                query
                    .iter()
                    .map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
            );
            self.transport().socket(&wire).await
        };
        self.supervise(request, attempt).await
    }

    pub(super) async fn open_download(&self, request: &Request) -> Result<Download> {
        let attempt = |request: Request| async move {
            self.transport().download(&self.wire(&request)?).await
        };
        self.supervise(request, attempt).await
    }

    fn transport(&self) -> &dyn Transport {
        &*self.context().access.account.transport
    }

    fn wire(&self, request: &Request) -> Result<arcane_client::Request> {
        let wire = arcane_client::Request {
            patience: self.patience,
            writes: changes_arcane(request),
            ..wire::build(request)?
        };
        if request.action.effect() != Effect::Read {
            self.context().job.note_write();
        }
        tracing::debug!(
            action = request.action.id(),
            method = wire.method,
            "request to Arcane"
        );
        Ok(wire)
    }

    /// Makes the attempt, and once more if Arcane turns out to have been upgraded.
    ///
    /// Every request passes here. Its state is boxed, or each workflow would hold a copy for each of its steps.
    fn supervise<'a, T: Send, F>(
        &'a self,
        request: &'a Request,
        attempt: impl Fn(Request) -> F + Send + Sync + 'a,
    ) -> BoxFuture<'a, Result<T>>
    where
        F: Future<Output = Result<T>> + Send,
    {
        Box::pin(async move {
            self.interruption().map_or(Ok(()), Err)?;
            lock(&self.scope.record).add_step(request.action.id());
            let mut sending = pin!(async {
                match attempt(request.clone()).await {
                    Err(error) => {
                        Box::pin(async { attempt(self.after_upgrade(request, error).await?).await })
                            .await
                    }
                    done => done,
                }
            });
            // The job's own deadline is off for protected work, so there each request has one.
            let limit = self.config().action_timeout;
            let interruption = tokio::select! {
                biased;
                done = &mut sending => return done,
                interruption = self.stop.interrupted() => interruption,
                () = tokio::time::sleep(limit), if self.stop.is_protected() => Interruption::Deadline(limit),
            };
            if !changes_arcane(request) {
                return Err(interruption.error());
            }
            timeout(LAST_ANSWER, sending)
                .await
                .unwrap_or_else(|_| Err(interruption.error_of_write()))
        })
    }

    /// The request on a freshly read catalog, if `error` comes of an upgrade that changed its route or the
    /// form of its body. Such a request was turned away unread, so sending the new one repeats nothing.
    async fn after_upgrade(&self, old: &Request, error: Error) -> Result<Request> {
        let form = |request: &Request| {
            (
                request.action.route().map(|route| route.to_string()),
                request.action.signature().body,
            )
        };
        let has_body = old.action.signature().body.is_some();
        let may_be_outdated = error.fault() == Fault::NoRoute
            || (has_body && matches!(error.status(), Some(415 | 422)));
        // A default may be for a parameter that only the old version has. The new one gives its own.
        let (mut args, defaults) = (old.args.clone(), &old.action.entry().defaults);
        args.retain(|name, value| defaults.get(name) != Some(value));
        if may_be_outdated
            && self
                .context()
                .access
                .shared
                .discovery
                .refresh()
                .await
                .is_ok()
            && let Ok(new) = self
                .on(&old.host)
                .request(old.action.id(), args.into())
                .await
            && form(&new) != form(old)
        {
            return Ok(Request {
                action: new.action,
                args: new.args,
                ..old.clone()
            });
        }
        Err(error)
    }
}

/// A download writes only to our own folder, so it leaves nothing in doubt when it gets no answer.
fn changes_arcane(request: &Request) -> bool {
    request.action.effect() != Effect::Read && !request.action.entry().download
}

/// What the entry's `failures` find in a reply. Arcane also explains a skipped item in its `error`.
fn failures(entry: &Entry, reply: &Value) -> Vec<String> {
    let at = |path: &String| {
        let (holders, name) = path.rsplit_once('.').unwrap_or(("", path));
        let failed = gather(reply, holders)
            .into_iter()
            .filter(|holder| !["skipped", "up_to_date"].contains(&holder.text("status")));
        failed
            .flat_map(|holder| gather(holder, name))
            .flat_map(|failure| match failure {
                Value::Object(by_name) => Vec::from_iter(
                    by_name
                        .iter()
                        .map(|(name, cause)| format!("{name}: {}", plain(cause))),
                ),
                cause => vec![plain(cause)],
            })
            .collect::<Vec<_>>()
    };
    entry
        .failures
        .iter()
        .flat_map(at)
        .filter(|text| !text.is_empty())
        .collect()
}
