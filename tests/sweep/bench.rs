//! One server with its own simulation, which runs case after case.
//!
//! Its timeouts are out of reach, so a slow machine cannot add a failure of its own. A request that hangs
//! is ended with `activity.cancel`.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, fs};

use arcane_demo::{Demo, Facts};
use arcane_harness::{Act, Client, Gate, Request, Stub, ToolResult};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::mishap::{Mishap, is_write};
use crate::support::{eventually, running_id, stubbed, to_the_end};
use crate::workflows::Workflow;

/// Turns a call that never ends into a failure.
const MAX_WAITS: usize = 600;

pub struct Bench {
    pub demo: Demo,
    pub folder: TempDir,
    stub: Stub,
    client: Client,
}

/// One call, and all that can be known about it.
pub struct Run {
    pub result: ToolResult,
    pub before: Facts,
    pub after: Facts,
    /// The call's own requests, in order.
    pub requests: Vec<Request>,
    /// Which request was to fail, and how.
    pub strike: Option<(usize, Mishap)>,
}

impl Bench {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (demo, stub, client) = stubbed(&[
            ("ARCANE_MCP_FILES_DIR", folder.path().to_str().unwrap()),
            ("ARCANE_MCP_WAIT", "300ms"),
            ("ARCANE_MCP_TIMEOUT", "1h"),
            ("ARCANE_MCP_RATE_LIMIT", "0"),
        ])
        .await;
        let bench = Self {
            demo,
            folder,
            stub,
            client,
        };
        // The first call fetches the description, which belongs to no workflow.
        bench.act("environment.list", json!({})).await;
        bench
    }

    /// A call of a set-up, which must succeed.
    pub async fn act(&self, action: &str, params: Value) -> Value {
        let first = self.client.confirm(action, params).await;
        to_the_end(&self.client, first).await.value()
    }

    pub async fn run(&self, workflow: &Workflow, strike: Option<(usize, Mishap)>) -> Run {
        self.reset();
        let mut params = workflow.params.clone();
        (workflow.set_up)(self, &mut params).await;
        let before = self.facts();
        let (earlier_writes, earlier_work) =
            (self.writes_at_arcane(), self.demo.work_in_progress());

        let (seen, gate) = (Arc::new(Mutex::new(Vec::new())), Gate::default());
        let (record, late) = (Arc::clone(&seen), gate.clone());
        self.stub.set_rule(move |request| {
            let mut record = record.lock().unwrap();
            record.push(request.clone());
            match strike {
                Some((index, mishap)) if index + 1 == record.len() => mishap.act(&late),
                _ => Act::Forward,
            }
        });
        let requests = || seen.lock().unwrap().clone();
        // A request whose answer is lost may still be on its way, and its work may go on.
        let settle = async || {
            let arrived = |(position, request): &(usize, Request)| {
                let is_held = strike
                    .is_some_and(|(index, mishap)| index == *position && !mishap.reaches_arcane());
                request.method != "GET" && !is_held
            };
            let sent = requests().into_iter().enumerate().filter(arrived).count();
            eventually(async || self.writes_at_arcane() >= earlier_writes + sent).await;
            eventually(async || self.demo.work_in_progress() <= earlier_work).await;
        };

        let mut result = self.client.confirm(workflow.action, params).await;
        let (mut pending, mut waits) = (strike, 0);
        while let Some(id) = running_id(&result) {
            if let Some((_, mishap)) = pending.take_if(|(index, _)| *index < requests().len()) {
                settle().await;
                gate.open();
                if mishap.hangs() {
                    // It fails if the call has given up on that request by itself, and has ended.
                    let cancel = self.client.confirm("activity.cancel", id.clone()).await;
                    to_the_end(&self.client, cancel).await;
                }
            }
            waits += 1;
            assert!(waits < MAX_WAITS, "{} {strike:?} never ends", workflow.name);
            result = self.client.act("activity.wait", id).await;
        }
        settle().await;

        let mut requests = requests();
        if workflow.action != "activity.cancel" {
            requests.retain(|request| !request.path().ends_with("/cancel"));
        }
        Run {
            result,
            before,
            after: self.facts(),
            requests,
            strike,
        }
    }

    fn reset(&self) {
        self.stub.set_rule(|_| Act::Forward);
        self.demo.reset().unwrap();
        self.demo.set_deploy_time(Duration::ZERO);
        for entry in fs::read_dir(&self.folder).unwrap() {
            fs::remove_file(entry.unwrap().path()).unwrap();
        }
    }

    /// The simulation's facts, and the server's own files under `local/`.
    fn facts(&self) -> Facts {
        let mut facts = self.demo.facts();
        for entry in fs::read_dir(&self.folder).unwrap().map(Result::unwrap) {
            let path = format!("local/{}", entry.file_name().display());
            facts.insert(path, fs::read_to_string(entry.path()).unwrap());
        }
        facts
    }

    fn writes_at_arcane(&self) -> usize {
        crate::support::writes(&self.demo).len()
    }
}

impl Run {
    pub fn answer(&self) -> &Value {
        &self.result.0["structuredContent"]
    }

    /// The request that failed, if the call came that far.
    pub fn struck(&self) -> Option<(&Request, Mishap)> {
        let (index, mishap) = self.strike?;
        Some((self.requests.get(index)?, mishap))
    }

    pub fn left_a_write_unanswered(&self) -> bool {
        self.struck()
            .is_some_and(|(request, mishap)| is_write(request) && !mishap.is_answered())
    }

    /// Whether a read failed after a write to a path with this ending.
    pub fn lost_sight_after(&self, ending: &str) -> bool {
        let index = self.strike.map_or(0, |(index, _)| index);
        let mut earlier = self.requests.iter().take(index);
        self.struck().is_some_and(|(request, _)| !is_write(request))
            && earlier.any(|request| is_write(request) && request.path().ends_with(ending))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((request, mishap)) = self.struck() {
            let number = self.strike.map_or(0, |(index, _)| index + 1);
            let (method, path) = (&request.method, request.path());
            writeln!(f, "  {mishap:?} at request {number}, {method} {path}")?;
        }
        let changed = differences(&self.before, &self.after);
        write!(f, "  answer: {}\n  changed: {changed:?}", self.answer())
    }
}

/// The paths at which two states differ.
pub fn differences<'f>(one: &'f Facts, other: &'f Facts) -> Vec<&'f str> {
    let added = other.keys().filter(|path| !one.contains_key(*path));
    let paths = one.keys().chain(added);
    paths
        .filter(|path| one.get(*path) != other.get(*path))
        .map(String::as_str)
        .collect()
}
