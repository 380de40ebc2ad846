//! One action with its arguments, inside a job. Procedures reach Arcane through a step and nothing else.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::arguments::{self, Author};
use super::job::Job;
use super::{Account, lock};
use crate::catalog::{Action, Effect, HOST};
use crate::json::{Json, Object, into_items, object, plain};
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
    /// If any, all that is wanted of each item in the reply.
    pub(super) item_paths: Vec<String>,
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
        Self {
            job,
            action,
            args,
            host,
            view,
            patience: None,
            item_paths: Vec::new(),
        }
    }

    /// Runs another action on this step's host. The policy, the guards, masking and the audit log all apply.
    pub fn call<'s>(&'s self, id: &'s str, args: Value) -> BoxFuture<'s, Result<Value>> {
        Box::pin(async move {
            let step = self.prepare(id, args).await?;
            lock(&self.job.record).add_step(id);
            if step.action.effect() == Effect::Read {
                return step.perform().await;
            }
            let mut record = lock(&self.job.record).for_step(&step.action, &step.args);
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

    /// Every item of a list, unmasked, with only these paths: far less to parse and to hold.
    pub async fn all_reduced_to(&self, paths: &[&str], id: &str) -> Result<Vec<Value>> {
        let mut step = self.raw().prepare(id, json!({"limit": -1})).await?;
        step.item_paths = paths.iter().map(|path| (*path).to_owned()).collect();
        lock(&self.job.record).add_step(id);
        step.perform().await.map(into_items)
    }

    /// Every item of a list, unmasked, asked for at most once before the job's first write.
    pub async fn whole_list(&self, id: &str, args: Value) -> Result<Arc<Vec<Value>>> {
        let key = format!(
            "{id} {} {args}",
            if id == "environment.list" {
                ""
            } else {
                &self.host
            }
        );
        if let Some(items) = lock(&self.job.lists).get(&key) {
            return Ok(Arc::clone(items));
        }
        let items = Arc::new(self.raw().all(id, args).await?);
        lock(&self.job.lists).insert(key, Arc::clone(&items));
        Ok(items)
    }

    /// Every container on the host, hidden ones included, as a whole list.
    pub async fn containers(&self) -> Result<Arc<Vec<Value>>> {
        self.whole_list(
            "container.list",
            json!({"includeInternal": true, "includeHidden": true}),
        )
        .await
    }

    /// The step that `call` would run, or why it may not. A workflow asks this before its first write.
    pub async fn prepare(&self, id: &str, args: Value) -> Result<Self> {
        let action = self.permitted(id).await?;
        let mut args = object(args);
        if action.signature().is_on_host() {
            args.insert(HOST.to_owned(), self.host.as_str().into());
        }
        let args = arguments::validate(&action, args, Author::Procedure)?;
        Ok(Self {
            action,
            args,
            ..self.without_args()
        })
    }

    /// The action, if the policy allows it and this Arcane has it.
    pub async fn permitted(&self, id: &str) -> Result<Arc<Action>> {
        let catalog = self.job.session.bound_catalog().await?;
        let action = catalog.require(id)?;
        match self.job.session.policy().forbids(action) {
            Some(reason) => Err(Error::new(
                Fault::Withheld,
                format!("It needs `{id}`, which is withheld: {reason}."),
            )),
            None => Ok(Arc::clone(action)),
        }
    }

    /// The same step with unmasked results. The procedure must mask whatever it passes on.
    pub fn raw(&self) -> Self {
        Self {
            view: View::Raw,
            ..self.clone()
        }
    }

    /// The same step with one more argument.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.args.insert(name.to_owned(), value.into());
        self
    }

    pub(super) fn without_args(&self) -> Self {
        let (job, action, host) = (
            Arc::clone(&self.job),
            Arc::clone(&self.action),
            self.host.clone(),
        );
        Self {
            job,
            action,
            args: Object::new(),
            host,
            view: self.view,
            patience: self.patience,
            item_paths: Vec::new(),
        }
    }

    pub(super) fn perform(&self) -> BoxFuture<'_, Result<Value>> {
        Box::pin(procedures::run(self))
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

    /// The volumes that this call's own question said a prune would take.
    pub fn previewed(&self) -> &OnceLock<Vec<String>> {
        &self.job.previewed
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
        self.job
            .status
            .send_modify(|status| status.handle = status.handle.take().or(Some(id.to_owned())));
    }

    /// Sets what a `status: "running"` answer tells besides the ID.
    pub fn tell_early(&self, facts: Object) {
        self.job
            .status
            .send_modify(|status| status.facts.extend(facts));
    }

    /// From here on the job runs to its end, whatever becomes of its caller or of the server.
    pub fn insist(&self) {
        self.job.must_finish.store(true, Ordering::Relaxed);
    }

    /// The arguments that say which object the step is about, its host included.
    pub fn identifiers(&self) -> Object {
        let identifiers = self
            .action
            .signature()
            .params
            .iter()
            .filter(|param| param.is_identifier());
        identifiers
            .filter_map(|param| Some((param.name.clone(), self.args.get(&param.name)?.clone())))
            .collect()
    }

    /// The string argument `name`, or an empty one.
    pub fn arg(&self, name: &str) -> &str {
        self.args.text(name)
    }
}
