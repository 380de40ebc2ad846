//! Sends a step's own request: held back in safe mode, followed to its end, checked for failure, masked.

use std::sync::atomic::Ordering;

use reqwest_websocket::WebSocket;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Step, lock, progress, requests};
use crate::catalog::Entry;
use crate::client::{Attachment, Reply, Request, failure};
use crate::json::{Json, gather, object, plain};
use crate::{Error, Fault, Result};

impl Step {
    pub async fn send(&self) -> Result<Value> {
        self.send_with(Vec::new()).await
    }

    pub async fn send_with(&self, files: Vec<Attachment>) -> Result<Value> {
        self.or_rebound(async |step: Self| step.exchange(files.clone()).await)
            .await
    }

    /// Opens the action's WebSocket. In safe mode a write has none.
    pub async fn socket(&self, query: &[(&str, &str)]) -> Result<Option<WebSocket>> {
        let open = async |step: Self| {
            let Some(mut request) = step.request(Vec::new())? else {
                return Ok(None);
            };
            request.query.extend(
                query
                    .iter()
                    .map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
            );
            step.account().client.socket(&request).await.map(Some)
        };
        self.or_rebound(open).await
    }

    /// The response whose body is the file. In safe mode there is none.
    pub async fn download(&self) -> Result<Option<reqwest::Response>> {
        let open = async |step: Self| {
            let Some(request) = step.request(Vec::new())? else {
                return Ok(None);
            };
            // Only our own folder is written to, so a broken connection leaves nothing in doubt.
            step.account()
                .client
                .download(&Request {
                    writes: false,
                    ..request
                })
                .await
                .map(Some)
        };
        self.or_rebound(open).await
    }

    /// The request to send, or nothing if safe mode has noted it instead.
    fn request(&self, files: Vec<Attachment>) -> Result<Option<Request>> {
        let request = Request {
            patience: self.patience,
            item_paths: self.item_paths.clone(),
            ..requests::build(&self.action, &self.args, files)?
        };
        if request.writes && self.is_rehearsal() {
            let preview = self.with_known(|known| requests::preview(&self.action, &request, known));
            lock(&self.job.plan).push(preview);
            return Ok(None);
        }
        if request.writes {
            self.job.has_written.store(true, Ordering::Relaxed);
            lock(&self.job.lists).clear();
        }
        tracing::debug!(
            action = self.action.id(),
            method = request.method,
            "request to Arcane"
        );
        Ok(Some(request))
    }

    async fn exchange(&self, files: Vec<Attachment>) -> Result<Value> {
        let Some(request) = self.request(files)? else {
            return Ok(json!({}));
        };
        let answered = async {
            match self.account().client.send(&request).await? {
                Reply::Value(value) => Ok(value),
                Reply::Stream(response) => progress::follow(self, response).await,
            }
        };
        // The job's own deadline is off while it must finish, so then each step has one.
        let deadline = self.config().action_timeout;
        let value = if self.job.must_finish.load(Ordering::Relaxed) {
            Box::pin(timeout(deadline, answered))
                .await
                .map_err(|_| failure::timed_out(&request, deadline))??
        } else {
            answered.await?
        };
        let failures = failures(self.action.entry(), &value);
        let value = self.reshaped(self.masked(value), request.writes);
        if failures.is_empty() {
            return Ok(value);
        }
        let mut result = object(value);
        crate::output::drop_empty(&mut result);
        Err(failure::reported(&failures.join("; ")).details(json!({"result": result})))
    }

    fn reshaped(&self, value: Value, was_write: bool) -> Value {
        if let Some(name) = &self.action.entry().keyed_by {
            let row = |(key, member): (String, Value)| {
                let mut row = object(json!({name: key}));
                row.extend(object(member));
                row
            };
            return json!({"items": object(value).into_iter().filter(|(_, member)| member.is_object()).map(row).collect::<Vec<_>>()});
        }
        // A null is an empty list on a read, and no news on a write.
        if was_write && value == json!({"items": []}) {
            json!({"status": "done"})
        } else {
            value
        }
    }

    /// Makes the attempt, and once more if Arcane turns out to have been upgraded.
    async fn or_rebound<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn(Self) -> F,
    ) -> Result<T> {
        match attempt(self.clone()).await {
            Err(error) => attempt(self.rebound(error).await?).await,
            done => done,
        }
    }

    /// This step on a freshly read catalog, if `error` comes of an upgrade that changed its route or the
    /// form of its body. Such a request was turned away unread, so sending the new one repeats nothing.
    async fn rebound(&self, error: Error) -> Result<Self> {
        let has_body = self.action.signature().body.is_some();
        let may_be_outdated = error.fault() == Fault::NoRoute
            || (has_body && matches!(error.status(), Some(415 | 422)));
        if may_be_outdated
            && self.job.session.arcane.discovery.refresh().await.is_ok()
            && let Ok(step) = self
                .prepare(self.action.id(), self.args.clone().into())
                .await
            && (step.action.route(), step.action.signature().body)
                != (self.action.route(), self.action.signature().body)
        {
            return Ok(step);
        }
        Err(error)
    }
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
            .map(plain)
            .collect::<Vec<_>>()
    };
    entry
        .failures
        .iter()
        .flat_map(at)
        .filter(|text| !text.is_empty())
        .collect()
}
