//! Bounds one question to the whole fleet in time and in open sockets, and keeps what it could not read.

use std::sync::Mutex;
use std::time::Duration;

use arcane_common::text::listed;
use arcane_common::{Error, Fault, Result, Untrusted, lock};
use arcane_engine::{Reader, host_failure};
use futures_util::{StreamExt, stream};
use indexmap::IndexMap;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use crate::logs::Gap;

/// Objects that are read at once, on all hosts together. Each has at most one socket open.
const MAX_AT_ONCE: usize = 64;
/// This leaves time to answer before a tool call is told to come back later.
const TIME: Duration = Duration::from_secs(30);
const MAX_NAMED: usize = 4;
const MAX_GAPS: usize = 12;

pub struct Survey {
    slots: Semaphore,
    deadline: Instant,
    /// The names of what was not read, by its kind and the cause.
    gaps: Mutex<IndexMap<(&'static str, String), Names>>,
}

#[derive(Default)]
struct Names {
    first: Vec<String>,
    count: usize,
}

/// One host's part in a survey.
#[derive(Clone)]
pub struct Visit<'s> {
    pub cx: Reader,
    pub host: String,
    survey: &'s Survey,
}

impl Survey {
    pub fn new() -> Self {
        Self {
            slots: Semaphore::new(MAX_AT_ONCE),
            deadline: Instant::now() + TIME,
            gaps: Mutex::default(),
        }
    }

    /// What `work` makes of each chosen host that answers. One that was switched off on purpose is no gap.
    pub async fn each_host<'s, T, F>(
        &'s self,
        cx: &Reader,
        selection: &str,
        work: impl Fn(Visit<'s>) -> F,
    ) -> Result<Vec<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let mut found = Vec::new();
        for (host, result) in self.try_each_host(cx, selection, work).await? {
            match result {
                Ok(result) => found.push(result),
                Err(error) if error.fault() == Fault::HostDisabled => {}
                Err(error) => self.note("hosts", host_failure(&error).unscrubbed(), host),
            }
        }
        Ok(found)
    }

    /// The name of each chosen host, and what came of it.
    pub async fn try_each_host<'s, T, F>(
        &'s self,
        cx: &Reader,
        selection: &str,
        work: impl Fn(Visit<'s>) -> F,
    ) -> Result<Vec<(String, Result<T>)>>
    where
        F: Future<Output = Result<T>>,
    {
        let visit = |cx: Reader, host: &str| {
            work(Visit {
                cx,
                host: host.to_owned(),
                survey: self,
            })
        };
        let visited = cx.each_named_host(selection, visit).await?;
        Ok(visited
            .into_iter()
            .map(|(host, result)| (host.name, result))
            .collect())
    }

    /// A line for each kind of thing and cause, such as `logs of edge/web: The time ran out.`
    pub fn not_read(self) -> Vec<Untrusted> {
        let line = |((what, cause), Names { first, count }): ((&str, String), Names)| {
            let more = (count > first.len()).then(|| format!(" and {} more", count - first.len()));
            Untrusted::new(cause).after(format_args!(
                "{what} {}{}: ",
                listed(&first, MAX_NAMED),
                more.unwrap_or_default()
            ))
        };
        std::mem::take(&mut *lock(&self.gaps))
            .into_iter()
            .map(line)
            .collect()
    }

    fn note(&self, what: &'static str, cause: &str, name: String) {
        let mut gaps = lock(&self.gaps);
        let key = (what, cause.to_owned());
        let key = if gaps.len() < MAX_GAPS || gaps.contains_key(&key) {
            key
        } else {
            (what, "Other causes.".to_owned())
        };
        let names = gaps.entry(key).or_default();
        names.count += 1;
        if names.first.len() < MAX_NAMED {
            names.first.push(name);
        }
    }
}

impl Visit<'_> {
    /// What `work` makes of each named item. One that fails or comes too late is noted as one of `what`.
    pub async fn each<I, T, F>(
        &self,
        what: &'static str,
        items: Vec<(String, I)>,
        work: impl Fn(I) -> F,
    ) -> Vec<T>
    where
        F: Future<Output = Result<T>>,
    {
        let one = |(name, item): (String, I)| {
            let work = work(item);
            async move {
                let in_turn = async {
                    let _slot = self.survey.slots.acquire().await;
                    work.await
                };
                match self.in_time(in_turn).await {
                    Ok(found) => return Some(found),
                    // It has gone since the list was read.
                    Err(error) if error.fault() == Fault::NotFound => {}
                    // Arcane's own words could quote a secret that only that item's gate has met.
                    Err(error) => self.note(what, error.message(), &name),
                }
                None
            }
        };
        stream::iter(items)
            .map(one)
            .buffered(MAX_AT_ONCE)
            .filter_map(std::future::ready)
            .collect()
            .await
    }

    /// A part of the host that the answer can do without.
    pub async fn part<T>(
        &self,
        what: &'static str,
        work: impl Future<Output = Result<T>>,
    ) -> Option<T> {
        let note = |error: Error| {
            self.survey
                .note(what, host_failure(&error).unscrubbed(), self.host.clone())
        };
        self.in_time(work).await.map_err(note).ok()
    }

    pub fn note(&self, what: &'static str, cause: &str, name: &str) {
        self.survey
            .note(what, cause, format!("{}/{name}", self.host));
    }

    pub fn note_gap(&self, gap: Option<Gap>, container: &str) {
        gap.into_iter()
            .for_each(|gap| self.note("logs of", &gap.to_string(), container));
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let too_late = || {
            Error::new(
                Fault::Timeout,
                "The time ran out. Ask fewer hosts with `environmentId`.",
            )
        };
        if Instant::now() >= self.survey.deadline {
            return Err(too_late());
        }
        timeout_at(self.survey.deadline, work)
            .await
            .unwrap_or_else(|_| Err(too_late()))
    }
}
