//! The code that the engine is handed: workflows, guards and previews, by action ID.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use arcane_catalog::{Action, Effect, Entry};
use arcane_common::Result;
use arcane_common::json::plain;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::planner::Planner;
use super::reader::Reader;
use super::reply::{Draft, Output};
use super::request::Request;
use super::view::members;
use super::writer::Writer;

/// A change that is more than one plain request. A value of the type is the change, planned.
pub trait Workflow: Sized + Send + Sync + 'static {
    type Args: DeserializeOwned + Send;
    type Output: Output;

    /// Reads what it needs, refuses what is unsafe, and lists its writes. It may be called more than once.
    fn plan(cx: &Planner, args: Self::Args) -> impl Future<Output = Result<Self>> + Send;

    /// Says what the change would take. It is called only if someone will read that.
    fn preview(&self, _cx: &Planner) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn apply(self, cx: &Writer) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// A planned call, whatever its type.
pub(crate) trait Prepared: Send + Sync {
    fn preview<'a>(&'a self, _cx: &'a Planner) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    fn apply(self: Box<Self>, cx: Writer) -> BoxFuture<'static, Result<Draft>>;
}

type Hook<T> = Arc<dyn Fn(Planner) -> BoxFuture<'static, Result<T>> + Send + Sync>;
type Handler = Hook<Box<dyn Prepared>>;
type Learner = Box<dyn Fn(Reader, String) -> BoxFuture<'static, Result<()>> + Send + Sync>;
type EntryTest = fn(&Entry) -> bool;

/// An action that nothing is registered for is one plain request.
#[derive(Default)]
pub struct Registry {
    handlers: HashMap<&'static str, Handler>,
    by_entry: Vec<(EntryTest, Handler)>,
    guards: HashMap<&'static str, Vec<Hook<()>>>,
    previews: HashMap<&'static str, Vec<Hook<()>>>,
    settings: Option<Box<dyn Any + Send + Sync>>,
    call_checks: Vec<fn(&Request) -> Result<()>>,
    secret_bearers: Vec<(&'static str, Learner)>,
    /// The arguments that each piece of code reads, with the actions that it serves.
    arguments: Vec<(&'static [&'static str], &'static [&'static str])>,
}

impl Registry {
    pub fn workflow<W: Workflow>(self, ids: &'static [&'static str]) -> Self {
        self.handler::<W::Args>(ids, handler_of::<W>())
    }

    /// A workflow for every action whose entry passes the test.
    pub fn workflow_where<W: Workflow>(mut self, test: EntryTest) -> Self {
        self.by_entry.push((test, handler_of::<W>()));
        self
    }

    /// A read that is more than one plain request. It has nothing to plan.
    pub fn read<A, F, O>(self, ids: &'static [&'static str], run: fn(Reader, A) -> F) -> Self
    where
        A: DeserializeOwned + Send + Sync + 'static,
        F: Future<Output = Result<O>> + Send + 'static,
        O: Output,
    {
        self.handler::<A>(ids, hook(move |_, args: A| async move { Ok(Box::new(Query(run, args)) as Box<dyn Prepared>) }))
    }

    /// A check that lets a request pass or refuses it, whether a caller or a workflow makes it.
    pub fn guard<A, F>(mut self, ids: &'static [&'static str], check: fn(Planner, A) -> F) -> Self
    where
        A: DeserializeOwned + Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.arguments.push((ids, members::<A>()));
        ids.iter()
            .for_each(|id| self.guards.entry(id).or_default().push(hook(check)));
        self
    }

    /// Says what a destructive call would take.
    pub fn preview<A, F>(
        mut self,
        ids: &'static [&'static str],
        describe: fn(Planner, A) -> F,
    ) -> Self
    where
        A: DeserializeOwned + Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.arguments.push((ids, members::<A>()));
        ids.iter()
            .for_each(|id| self.previews.entry(id).or_default().push(hook(describe)));
        self
    }

    /// A check of every request as its caller wrote it, before anything is sent.
    pub fn check_calls(mut self, check: fn(&Request) -> Result<()>) -> Self {
        self.call_checks.push(check);
        self
    }

    /// The read that shows the secrets of whatever the parameter names.
    pub fn secrets_of(self, param: &'static str, read: &'static str) -> Self {
        self.secrets_around(param, move |cx, id| async move {
            match cx.own.action.id() == read {
                true => Ok(()),
                false => cx.learn_from(read, json!({param: id})).await,
            }
        })
    }

    /// The same where that takes more than one read.
    pub fn secrets_around<F>(
        mut self,
        param: &'static str,
        learn: impl Fn(Reader, String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.secret_bearers
            .push((param, Box::new(move |cx, id| learn(cx, id).boxed())));
        self
    }

    /// The operator's choices for the workflows, which the engine only hands on.
    pub fn with_settings(mut self, settings: impl Any + Send + Sync) -> Self {
        self.settings = Some(Box::new(settings));
        self
    }

    pub(super) fn settings<T: Any>(&self) -> Option<&T> {
        self.settings.as_ref()?.downcast_ref()
    }

    /// Whether the action is served by code, and not by one plain request.
    pub fn has_code_for(&self, action: &Action) -> bool {
        self.handler_for(action).is_some()
    }

    /// The arguments that each piece of code reads, with the actions that it serves.
    pub fn arguments(&self) -> &[(&'static [&'static str], &'static [&'static str])] {
        &self.arguments
    }

    /// Runs the guards of the planner's own request, and then plans it.
    pub(crate) async fn prepare(&self, cx: &Planner) -> Result<Box<dyn Prepared>> {
        cx.check(&cx.own).await?;
        match self.handler_for(&cx.own.action) {
            Some(handler) => handler(cx.clone()).await,
            None if cx.own.effect() == Effect::Read => Ok(Box::new(Plain)),
            None => cx
                .add(cx.own_request())
                .await
                .map(|_| Box::new(Plain) as Box<dyn Prepared>),
        }
    }

    pub(crate) async fn describe(&self, cx: &Planner, prepared: &dyn Prepared) -> Result<()> {
        for describe in self.previews.get(cx.own.action.id()).into_iter().flatten() {
            describe(cx.clone()).await?;
        }
        prepared.preview(cx).await
    }

    pub(crate) fn check_call(&self, request: &Request) -> Result<()> {
        self.call_checks.iter().try_for_each(|check| check(request))
    }

    pub(super) fn guards_of(&self, id: &str) -> &[Hook<()>] {
        self.guards.get(id).map_or(&[], Vec::as_slice)
    }

    /// The ID of the request's object, and how its secrets are learned.
    pub(super) fn secret_bearer(&self, request: &Request) -> Option<(String, &Learner)> {
        let mut bearers = self.secret_bearers.iter();
        bearers.find_map(|(param, learn)| Some((plain(request.args.get(*param)?), learn)))
    }

    fn handler<A: DeserializeOwned>(
        mut self,
        ids: &'static [&'static str],
        handler: Handler,
    ) -> Self {
        self.arguments.push((ids, members::<A>()));
        self.handlers
            .extend(ids.iter().map(|id| (*id, Arc::clone(&handler))));
        self
    }

    fn handler_for(&self, action: &Action) -> Option<&Handler> {
        let by_entry = || {
            self.by_entry
                .iter()
                .find(|(test, _)| test(action.entry()))
                .map(|(_, handler)| handler)
        };
        self.handlers.get(action.id()).or_else(by_entry)
    }
}

fn handler_of<W: Workflow>() -> Handler {
    hook(|cx: Planner, args| async move {
        Ok(Box::new(Planned(W::plan(&cx, args).await?)) as Box<dyn Prepared>)
    })
}

/// Hands `run` the arguments of the planner's own request, in its own type.
fn hook<A, F, T>(run: impl Fn(Planner, A) -> F + Send + Sync + 'static) -> Hook<T>
where
    A: DeserializeOwned,
    F: Future<Output = Result<T>> + Send + 'static,
    T: Send + 'static,
{
    Arc::new(move |cx| match cx.own.decode() {
        Ok(args) => run(cx, args).boxed(),
        Err(error) => std::future::ready(Err(error)).boxed(),
    })
}

struct Planned<W>(W);

impl<W: Workflow> Prepared for Planned<W> {
    fn preview<'a>(&'a self, cx: &'a Planner) -> BoxFuture<'a, Result<()>> {
        self.0.preview(cx).boxed()
    }

    fn apply(self: Box<Self>, cx: Writer) -> BoxFuture<'static, Result<Draft>> {
        Box::pin(async move { self.0.apply(&cx).await.map(Output::into_draft) })
    }
}

struct Query<A, F>(fn(Reader, A) -> F, A);

impl<A, F, O> Prepared for Query<A, F>
where
    A: Send + Sync + 'static,
    F: Future<Output = Result<O>> + Send + 'static,
    O: Output,
{
    fn apply(self: Box<Self>, cx: Writer) -> BoxFuture<'static, Result<Draft>> {
        let Self(run, args) = *self;
        run(Reader::clone(&cx), args)
            .map(|output| output.map(Output::into_draft))
            .boxed()
    }
}

struct Plain;

impl Prepared for Plain {
    fn apply(self: Box<Self>, cx: Writer) -> BoxFuture<'static, Result<Draft>> {
        Box::pin(async move {
            let reply = match cx.own.effect() {
                Effect::Read => cx.send(&cx.own).await,
                _ => cx.write(&cx.own).await,
            };
            reply.map(Draft::Reply)
        })
    }
}
