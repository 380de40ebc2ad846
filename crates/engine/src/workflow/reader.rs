//! The handle that reads. The policy holds for each read, and the audit record names it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use arcane_catalog::arguments::{Author, validate};
use arcane_catalog::{Action, Effect};
use arcane_client::Socket;
use arcane_common::json::{object, to_object};
use arcane_common::text::shorten;
use arcane_common::{Error, Json, Result, Untrusted, lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::reply::Reply;
use super::request::Request;
use super::scope::{Context, Scope};
use super::view::{List, Read, decode, members};
use crate::config::Config;
use crate::gate::{Extent, Screen, visible};
use crate::jobs::{Interruption, Stop};

const MAX_PROGRESS_CHARS: usize = 200;

/// Reads from one host. Clones are cheap, and belong to the same call.
#[derive(Clone)]
pub struct Reader {
    pub(crate) scope: Arc<Scope>,
    pub(crate) own: Arc<Request>,
    pub(super) host: String,
    pub(super) stop: Stop,
    /// A deadline for each read that is shorter than the usual one.
    pub(super) patience: Option<Duration>,
    /// While a call is planned, equal reads share one request. Afterwards each is sent.
    pub(super) shares_replies: bool,
}

impl Reader {
    pub(crate) fn new(scope: &Arc<Scope>, own: Request) -> Self {
        Self {
            scope: Arc::clone(scope),
            host: own.host.clone(),
            own: Arc::new(own),
            stop: scope.context.job.stop(),
            patience: None,
            shares_replies: false,
        }
    }

    pub fn config(&self) -> &Config {
        self.context().access.config()
    }

    /// What the registry was given as its settings.
    pub fn settings<T: Clone + Default + 'static>(&self) -> T {
        self.context()
            .registry
            .settings()
            .cloned()
            .unwrap_or_default()
    }

    /// The ID of the host.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The same handle for the host with this ID.
    pub fn on(&self, host: &str) -> Self {
        Self {
            host: host.to_owned(),
            ..self.clone()
        }
    }

    /// The request that the caller made or, in a guard, the one that is being checked.
    pub fn own_request(&self) -> Request {
        Request::clone(&self.own)
    }

    /// The action, if the policy allows it and this Arcane has it.
    pub async fn action(&self, id: &str) -> Result<Arc<Action>> {
        let access = &self.context().access;
        let catalog = Box::pin(access.shared.discovery.bound()).await?;
        let action = catalog.require(id)?;
        match access.policy.forbids(action) {
            Some(refusal) => Err(Error::new(
                refusal.fault,
                format!("It needs `{id}`, which is withheld: {refusal}."),
            )),
            None => Ok(Arc::clone(action)),
        }
    }

    /// A request on this host, checked against the policy and the action's parameters. Nothing is sent.
    pub async fn request(&self, id: &str, args: Value) -> Result<Request> {
        let action = self.action(id).await?;
        let args = validate(&action, object(args), Author::Workflow)?;
        Ok(Request::new(action, args, &self.host))
    }

    pub async fn get<T: DeserializeOwned>(&self, read: Read<T>, args: Value) -> Result<T> {
        let reply = self
            .fetch(self.request(read.action, args).await?, true)
            .await?;
        decode(read.action, &reply)
    }

    /// Every row of a list. A filter that this version lacks is left out, so no caller may rely on one.
    pub async fn list<T: DeserializeOwned>(&self, list: List<T>, filters: Value) -> Result<Vec<T>> {
        #[derive(serde::Deserialize)]
        struct Rows<T> {
            items: Vec<T>,
        }
        let reply = self
            .whole_list(list.action, filters, members::<T>())
            .await?;
        decode::<Rows<T>>(list.action, &reply).map(|rows| rows.items)
    }

    /// Sends a read, for a reply that may be passed on.
    pub async fn send(&self, request: &Request) -> Result<Reply> {
        refuse_write(request)?;
        self.exchange(request).await
    }

    /// Opens the WebSocket of a read.
    pub async fn socket(&self, request: &Request, query: &[(&str, &str)]) -> Result<Socket> {
        refuse_write(request)?;
        self.open_socket(request, query).await
    }

    /// Runs a read only for the secrets in its reply.
    pub async fn learn_from(&self, id: &str, args: Value) -> Result<()> {
        self.fetch(self.request(id, args).await?, true)
            .await
            .map(drop)
    }

    /// Reads the object of a request, and what belongs with it, so that free text about it can be rid of
    /// their secrets.
    pub async fn learn_secrets_of(&self, request: &Request) -> Result<()> {
        match self.context().registry.secret_bearer(request) {
            Some((id, learn)) => learn(self.on(&request.host), id).await,
            None => Ok(()),
        }
    }

    /// Does reads that teach the gate, unless it has had them under this key on this host.
    pub async fn learn_once<T: Any + Send + Sync>(
        &self,
        key: &str,
        reads: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        self.scope
            .lessons
            .once(format!("{}/{key}", self.host), reads)
            .await
    }

    /// Does a read whose first answer is good for the whole job, on this host.
    pub async fn read_once<T: Any + Send + Sync>(
        &self,
        key: &str,
        read: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        self.context()
            .memory
            .once(format!("{}/{key}", self.host), read)
            .await
    }

    /// The same handle with a gate of its own, for one of many objects whose text is screened and then forgotten.
    /// The call's gate does not learn what this one does, so nothing read through it may leave as `Untrusted`.
    pub fn apart(&self) -> Self {
        Self {
            scope: self.scope.apart(),
            ..self.clone()
        }
    }

    /// The same handle, on which equal reads share one request, as they do in a plan. Their replies are kept
    /// until the call ends, so it is for a read of one object that looks at nothing twice.
    pub fn sharing_replies(&self) -> Self {
        Self {
            shares_replies: true,
            ..self.clone()
        }
    }

    pub fn extent(&self) -> Extent {
        self.scope.extent.get().copied().unwrap_or(Extent::Whole)
    }

    pub fn screen(&self) -> Screen<'_> {
        self.scope.gate.screen()
    }

    /// Reports progress in our own words.
    pub fn progress(&self, message: &str) {
        self.report(message);
    }

    /// Reports progress in Arcane's words.
    pub fn quote_progress(&self, message: &Untrusted) {
        self.report(message);
    }

    /// Adds to what a `status: "running"` answer tells besides the ID.
    pub fn note_while_running(&self, facts: impl Serialize) {
        let facts = to_object(self.scope.gate.own(facts));
        self.context()
            .job
            .status
            .send_modify(|status| status.facts.extend(facts));
    }

    /// Why the job should stop, if it should.
    pub fn interruption(&self) -> Option<Error> {
        self.stop.interruption().map(Interruption::error)
    }

    /// Waits, unless the job is interrupted.
    pub async fn sleep(&self, duration: Duration) -> Result<()> {
        self.unless_interrupted(tokio::time::sleep(duration)).await
    }

    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            interruption = self.stop.interrupted() => Err(interruption.error()),
            done = work => Ok(done),
        }
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.scope.context
    }

    /// The same handle, about another request and on its host.
    pub(crate) fn about(&self, request: Request) -> Self {
        Self {
            host: request.host.clone(),
            own: Arc::new(request),
            ..self.clone()
        }
    }

    /// `wanted` are the members of a row that will be read, if they are known.
    pub(super) async fn whole_list(
        &self,
        id: &str,
        filters: Value,
        wanted: &[&str],
    ) -> Result<Arc<Value>> {
        let action = self.action(id).await?;
        let signature = action.signature();
        let mut filters = object(filters);
        filters.entry("limit").or_insert((-1).into());
        filters.retain(|name, _| signature.get(name).is_some() || signature.others.is_some());
        let mut request = self.request(id, filters.into()).await?;
        if !self.shares_replies {
            request.item_paths = wanted.iter().map(|member| (*member).to_owned()).collect();
        }
        self.fetch(request, false).await
    }

    async fn fetch(&self, request: Request, teaches: bool) -> Result<Arc<Value>> {
        let send = async || self.send(&request).await.map(|reply| Arc::new(reply.value));
        let reply = if self.shares_replies {
            let key = json!([request.action.id(), request.args]).to_string();
            let shared = Arc::clone(lock(&self.context().replies).entry(key).or_default());
            Arc::clone(shared.get_or_try_init(send).await?)
        } else {
            send().await?
        };
        if teaches {
            self.scope.gate.learn_reply(&request.action, &reply);
        }
        Ok(reply)
    }

    fn report(&self, message: impl Serialize) {
        self.context().job.report(shorten(
            &visible(self.scope.gate.own(message).text("")),
            MAX_PROGRESS_CHARS,
        ));
    }
}

fn refuse_write(request: &Request) -> Result<()> {
    match request.action.effect() {
        Effect::Read => Ok(()),
        _ => Err(Error::refused(format!(
            "`{}` is a write, and this part of the call may only read.",
            request.action.id()
        ))),
    }
}
