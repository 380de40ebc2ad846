//! One action with its arguments, inside a job. Procedures reach Arcane through a step and nothing else.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use arcane_secrets::{Known, Scrubber};
use futures_util::future::BoxFuture;
use reqwest_websocket::WebSocket;
use serde_json::{Value, json};

use super::arguments::{self, Author};
use super::job::Job;
use super::{Account, Purpose, lock, progress, requests};
use crate::catalog::{Action, Effect, HOST};
use crate::client::{Attachment, Reply, Request, failure};
use crate::json::{Json, Object, gather, into_items, object, plain};
use crate::procedures::{self, guards};
use crate::{Config, Error, Fault, Result};

#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(super) job: Arc<Job>,
    pub action: Arc<Action>,
    pub args: Object,
    /// The host of this step and of those that it starts.
    pub host: String,
    pub(super) view: View,
    pub(super) patience: Option<Duration>,
}

/// What a step's results show of secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    Masked,
    /// The caller may see everything.
    Revealed,
    /// Our own code needs the real values, and passes none of them on.
    Raw,
}

/// Running other actions.
impl Step {
    pub(super) fn first(job: Arc<Job>, action: Arc<Action>, mut args: Object, view: View) -> Self {
        let mut host = job.session.config().default_environment.clone();
        if action.signature().is_on_host() {
            host = plain(args.entry(HOST).or_insert(host.into()));
        }
        Self { job, action, args, host, view, patience: None }
    }

    /// Runs another action on this step's host. The policy, the guards, masking and the audit log all apply.
    pub fn call<'s>(&'s self, id: &'s str, args: Value) -> BoxFuture<'s, Result<Value>> {
        Box::pin(async move {
            let step = self.prepare(id, args).await?;
            lock(&self.job.record).add_step(id);
            if step.action.effect() == Effect::Read {
                return step.perform().await;
            }
            let record = lock(&self.job.record).for_step(&step.action, &step.args);
            let result = match guards::check(&step).await {
                Ok(()) => step.perform().await,
                Err(refusal) => Err(refusal),
            };
            record.write(&result, self.is_rehearsal());
            result
        })
    }

    /// Every item of a list.
    pub async fn all(&self, id: &str, mut args: Value) -> Result<Vec<Value>> {
        args["limit"] = (-1).into();
        self.call(id, args).await.map(into_items)
    }

    /// Every item of a list, unmasked, asked for at most once before the job's first write.
    pub async fn whole_list(&self, id: &str, args: Value) -> Result<Arc<Vec<Value>>> {
        let key = format!("{id} {} {args}", if id == "environment.list" { "" } else { &self.host });
        if let Some(items) = lock(&self.job.lists).get(&key) {
            return Ok(Arc::clone(items));
        }
        let items = Arc::new(self.raw().all(id, args).await?);
        lock(&self.job.lists).insert(key, Arc::clone(&items));
        Ok(items)
    }

    /// The step that `call` would run, or why it may not. A workflow asks this before its first write.
    pub async fn prepare(&self, id: &str, args: Value) -> Result<Self> {
        let action = self.permitted(id).await?;
        let mut args = object(args);
        if action.signature().is_on_host() {
            args.insert(HOST.to_owned(), self.host.as_str().into());
        }
        let args = arguments::validate(&action, args, Author::Procedure)?;
        Ok(Self { action, args, ..self.without_args() })
    }

    /// The action, if the policy allows it and this Arcane has it.
    pub async fn permitted(&self, id: &str) -> Result<Arc<Action>> {
        let catalog = self.job.session.bound_catalog().await?;
        let action = catalog.require(id)?;
        match self.job.session.policy().forbids(action) {
            Some(reason) => {
                Err(Error::new(Fault::Withheld, format!("It needs `{id}`, which is withheld: {reason}.")))
            }
            None => Ok(Arc::clone(action)),
        }
    }

    /// The same step with unmasked results. The procedure must mask whatever it passes on.
    pub fn raw(&self) -> Self {
        Self { view: View::Raw, ..self.clone() }
    }

    /// The same step with one more argument.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.args.insert(name.to_owned(), value.into());
        self
    }

    fn without_args(&self) -> Self {
        let (job, action, host) = (Arc::clone(&self.job), Arc::clone(&self.action), self.host.clone());
        Self { job, action, args: Object::new(), host, view: self.view, patience: self.patience }
    }

    pub(super) fn perform(&self) -> BoxFuture<'_, Result<Value>> {
        Box::pin(procedures::run(self))
    }
}

/// Sending the step's own request.
impl Step {
    pub async fn send(&self) -> Result<Value> {
        self.send_with(Vec::new()).await
    }

    pub async fn send_with(&self, files: Vec<Attachment>) -> Result<Value> {
        match self.exchange(files.clone()).await {
            // The route was not found, so nothing was done, and an upgraded Arcane may have it elsewhere.
            Err(error) if error.fault() == Fault::NoRoute => {
                self.rebound().await.ok_or(error)?.exchange(files).await
            }
            result => result,
        }
    }

    /// Opens the action's WebSocket. In safe mode a write has none.
    pub async fn socket(&self, query: &[(&str, &str)]) -> Result<Option<WebSocket>> {
        let open = async |step: &Self| {
            let Some(mut request) = step.request(Vec::new())? else { return Ok(None) };
            request.query.extend(query.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())));
            step.account().client.socket(&request).await.map(Some)
        };
        match open(self).await {
            Err(error) if Error::fault(&error) == Fault::NoRoute => {
                open(&self.rebound().await.ok_or(error)?).await
            }
            result => result,
        }
    }

    /// The response whose body is the file. In safe mode there is none.
    pub async fn download(&self) -> Result<Option<reqwest::Response>> {
        let Some(request) = self.request(Vec::new())? else { return Ok(None) };
        // Only our own folder is written to, so a broken connection leaves nothing in doubt.
        self.account().client.download(&Request { writes: false, ..request }).await.map(Some)
    }

    /// The request to send, or nothing if safe mode has noted it instead.
    fn request(&self, files: Vec<Attachment>) -> Result<Option<Request>> {
        let request =
            Request { patience: self.patience, ..requests::build(&self.action, &self.args, files)? };
        if request.writes && self.is_rehearsal() {
            let preview = self.with_known(|known| requests::preview(&self.action, &request, known));
            lock(&self.job.plan).push(preview);
            return Ok(None);
        }
        if request.writes {
            self.job.has_written.store(true, Ordering::Relaxed);
            lock(&self.job.lists).clear();
        }
        tracing::debug!(action = self.action.id(), method = request.method, "request to Arcane");
        Ok(Some(request))
    }

    async fn exchange(&self, files: Vec<Attachment>) -> Result<Value> {
        let Some(request) = self.request(files)? else { return Ok(json!({})) };
        let answered = async {
            match self.account().client.send(&request).await? {
                Reply::Value(value) => Ok(value),
                Reply::Stream(response) => progress::follow(self, response).await,
            }
        };
        // The job has the same deadline, except while it must finish; then this one bounds each step.
        let deadline = self.config().action_timeout;
        let value = tokio::time::timeout(deadline, answered)
            .await
            .map_err(|_| failure::timed_out(&request, deadline))??;
        let failures = self.action.entry().failures.iter().flat_map(|path| gather(&value, path));
        let failures: Vec<String> = failures.map(plain).filter(|text| !text.is_empty()).collect();
        let value = self.masked(value);
        if failures.is_empty() {
            return Ok(value);
        }
        let mut result = object(value);
        crate::output::drop_empty(&mut result);
        Err(failure::reported(&failures.join("; ")).details(json!({"result": result})))
    }

    /// This step on a freshly read catalog, if its route has moved.
    async fn rebound(&self) -> Option<Self> {
        self.job.session.arcane.discovery.refresh().await.ok()?;
        let step = self.prepare(self.action.id(), self.args.clone().into()).await.ok()?;
        (step.action.route() != self.action.route()).then_some(step)
    }
}

/// Secrets.
impl Step {
    pub fn shows_secrets(&self) -> bool {
        self.view != View::Masked
    }

    /// What removes secrets from free text, unless the caller may see them.
    pub fn scrubber(&self) -> Option<Scrubber> {
        (!self.shows_secrets()).then(|| lock(&self.job.known).scrubber())
    }

    /// Free text without terminal escapes, and without secrets unless the caller may see them.
    pub fn scrub(&self, text: &str) -> String {
        let text = crate::output::without_escapes(text);
        self.scrubber().map_or(Cow::Borrowed(&*text), |scrubber| scrubber.text(&text)).into_owned()
    }

    pub fn with_known<T>(&self, work: impl FnOnce(&mut Known) -> T) -> T {
        work(&mut lock(&self.job.known))
    }

    /// Reads the step's object for its secrets, so that free text about it can be rid of them.
    pub async fn learn_subject(&self) -> Result<()> {
        let sources = [
            ("containerId", "container.get"),
            ("projectId", "project.compose"),
            ("serviceId", "swarm_service.get"),
        ];
        let source =
            sources.into_iter().find(|(name, id)| self.args.contains_key(*name) && *id != self.action.id());
        let Some((name, id)) = source else { return Ok(()) };
        let masking = Self { view: View::Masked, ..self.without_args() };
        masking.call(id, json!({name: self.args[name]})).await.map(drop)
    }

    /// `learn_subject` once for the job, and only if it can be done.
    pub(super) async fn try_learn_subject(&self) {
        self.job.subject_learned.get_or_init(async || drop(self.learn_subject().await)).await;
    }

    /// Prepares a failure for the caller.
    pub(super) async fn explain(&self, error: Error, purpose: Purpose) -> Error {
        match error.fault() {
            // Arcane's message can quote the project's files.
            Fault::Failed => self.try_learn_subject().await,
            Fault::NotFound if purpose != Purpose::Completion => return self.with_candidates(error).await,
            _ => {}
        }
        error
    }

    fn masked(&self, mut value: Value) -> Value {
        if self.view == View::Masked {
            let pointers =
                self.action.entry().creates.iter().map(|path| format!("/{}", path.replace('.', "/")));
            let created: Vec<_> =
                pointers.filter_map(|pointer| Some((value.pointer(&pointer)?.clone(), pointer))).collect();
            self.with_known(|known| {
                arcane_secrets::mask_reply(self.action.operation_id(), &mut value, known)
            });
            for (secret, pointer) in created {
                value.pointer_mut(&pointer).into_iter().for_each(|place| *place = secret.clone());
            }
        }
        value
    }
}

/// The job around the step.
impl Step {
    pub fn config(&self) -> &Config {
        self.job.session.config()
    }

    pub fn account(&self) -> &Account {
        &self.job.session.account
    }

    /// Whether safe mode holds writes back.
    pub fn is_rehearsal(&self) -> bool {
        self.job.session.policy().safe_mode
    }

    /// Adds to safe mode's plan a step that is no request.
    pub fn plan(&self, what: impl Into<String>) {
        lock(&self.job.plan).push(json!({"then": what.into()}));
    }

    pub fn progress(&self, message: &str) {
        const MAX_CHARS: usize = 200;
        let message = crate::output::shorten(&self.scrub(message), MAX_CHARS);
        self.job
            .status
            .send_modify(|status| (status.reports, status.message) = (status.reports + 1, message));
    }

    /// Sets the ID under which the job can be followed, unless it has one.
    pub fn set_handle(&self, id: &str) {
        self.job.status.send_modify(|status| status.handle = status.handle.take().or(Some(id.to_owned())));
    }

    /// Sets what a `status: "running"` answer tells besides the ID.
    pub fn tell_early(&self, facts: Object) {
        self.job.status.send_modify(|status| status.facts.extend(facts));
    }

    /// From here on the job runs to its end, whatever becomes of its caller or of the server.
    pub fn insist(&self) {
        self.job.must_finish.store(true, Ordering::Relaxed);
    }

    /// The string argument `name`, or an empty one.
    pub fn arg(&self, name: &str) -> &str {
        self.args.text(name)
    }
}
