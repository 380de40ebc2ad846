//! One server with its own simulation, which runs case after case.
//!
//! Its timeouts are out of reach, so a slow machine cannot add a failure of its own. A request that hangs
//! is ended with `activity.cancel`.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, fs};

use arcane_demo::{Demo, Facts, Fate, Snapshot};
use arcane_harness::{Act, Client, Gate, Request, Stub, ToolResult};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Notify;

use crate::mishap::{Mishap, Step, Strike, is_write};
use crate::state::{EDGE, State, differences};
use crate::support::{demo_of, eventually, running_id, server, to_the_end, with};
use crate::workflows::Workflow;

/// Turns a call that never ends into a failure.
const MAX_WAITS: usize = 600;

pub struct Bench {
    pub demo: Demo,
    pub folder: TempDir,
    pub version: &'static str,
    stub: Stub,
    client: Client,
}

/// A workflow, with the hosts and the arguments that each of its cases starts from.
pub struct Prepared<'w> {
    pub workflow: &'w Workflow,
    hosts: Snapshot,
    params: Value,
}

/// One call, and all that can be known about it.
pub struct Run {
    /// It is null if the server was killed.
    pub result: ToolResult,
    pub before: Facts,
    pub after: Facts,
    /// The call's own requests, in order.
    pub requests: Vec<Request>,
    /// What it sent to helpers, in order.
    pub commands: Vec<String>,
    /// Which step was to fail, and how.
    strike: Option<Strike>,
    pub next: Option<Next>,
}

/// The next call on each host that needs one, and what is there then.
pub struct Next {
    pub results: Vec<ToolResult>,
    pub state: State,
}

/// The steps of a call as they come.
#[derive(Default)]
struct Trace {
    strike: Option<Strike>,
    requests: Mutex<Vec<Request>>,
    commands: Mutex<Vec<String>>,
    gate: Gate,
    time_to_kill: Notify,
}

impl Bench {
    pub async fn start(version: &'static str) -> Self {
        let (folder, demo) = (tempfile::tempdir().unwrap(), demo_of(version).await);
        let stub = Stub::start(demo.url()).await;
        let client = launch(&stub, &folder).await;
        Self {
            demo,
            folder,
            version,
            stub,
            client,
        }
    }

    /// A call of a set-up, which must succeed.
    pub async fn act(&self, action: &str, params: Value) -> Value {
        self.call(action, params).await.value()
    }

    pub async fn prepare<'w>(&mut self, workflow: &'w Workflow) -> Prepared<'w> {
        self.clear_for(workflow).await;
        self.demo.reset().unwrap();
        let mut params = workflow.params.clone();
        (workflow.preparation)(self, &mut params).await;
        Prepared {
            workflow,
            hosts: self.demo.snapshot(),
            params,
        }
    }

    pub async fn run(&mut self, prepared: &Prepared<'_>, strike: Option<Strike>) -> Run {
        let (workflow, mut params) = (prepared.workflow, prepared.params.clone());
        self.clear_for(workflow).await;
        self.demo.start_over_at(&prepared.hosts);
        self.demo.set_deploy_time(Duration::ZERO);
        (workflow.set_up)(self, &mut params).await;
        let before = self.state().facts;
        let earlier = (self.writes_at_arcane(), self.demo.work_in_progress());

        let trace = self.trace(strike);
        let result = tokio::select! {
            result = self.follow(workflow, params, &trace, earlier) => Some(result),
            () = trace.time_to_kill.notified() => None,
        };
        if result.is_none() {
            self.client.kill().await;
            eventually(async || self.stub.in_flight() == 0).await;
        }
        self.settle(&trace, earlier).await;
        self.stub.set_rule(|_| Act::Forward);
        self.demo.set_command_rule(|_| Fate::Runs);
        let after = self.state().facts;
        if result.is_none() {
            self.client = launch(&self.stub, &self.folder).await;
        }

        let mut requests = trace.requests();
        if workflow.action != "activity.cancel" {
            requests.retain(|request| !request.path().ends_with("/cancel"));
        }
        let commands = trace.commands.lock().unwrap().clone();
        Run {
            result: result.unwrap_or(ToolResult(Value::Null)),
            before,
            after,
            requests,
            commands,
            strike,
            next: self.next_call(workflow).await,
        }
    }

    async fn call(&self, action: &str, params: Value) -> ToolResult {
        to_the_end(&self.client, self.client.confirm(action, params).await).await
    }

    fn trace(&self, strike: Option<Strike>) -> Arc<Trace> {
        let trace = Arc::new(Trace {
            strike,
            ..Trace::default()
        });
        let (of_stub, of_demo) = (Arc::clone(&trace), Arc::clone(&trace));
        self.stub.set_rule(move |request| {
            let mut requests = of_stub.requests.lock().unwrap();
            requests.push(request.clone());
            let mishap = of_stub.reach(Step::Request(requests.len() - 1));
            mishap.map_or(Act::Forward, |mishap| mishap.act(&of_stub.gate))
        });
        self.demo.set_command_rule(move |command| {
            let mut commands = of_demo.commands.lock().unwrap();
            commands.push(command.to_owned());
            let mishap = of_demo.reach(Step::Command(commands.len() - 1));
            mishap.map_or(Fate::Runs, Mishap::fate)
        });
        trace
    }

    /// Makes the call, and sees it through its mishap to its end.
    async fn follow(
        &self,
        workflow: &Workflow,
        params: Value,
        trace: &Trace,
        earlier: (usize, usize),
    ) -> ToolResult {
        let mut result = self.client.confirm(workflow.action, params).await;
        let (mut pending, mut waits) = (trace.strike, 0);
        let has_come = |(step, _): &mut Strike| matches!(*step, Step::Request(index) if index < trace.requests.lock().unwrap().len());
        while let Some(id) = running_id(&result) {
            if let Some((_, mishap)) = pending.take_if(has_come) {
                self.settle(trace, earlier).await;
                trace.gate.open();
                if mishap.hangs() {
                    // It fails if the call has given up on that request by itself, and has ended.
                    self.call("activity.cancel", id.clone()).await;
                }
            }
            waits += 1;
            assert!(
                waits < MAX_WAITS,
                "{} {:?} never ends",
                workflow.name,
                trace.strike
            );
            result = self.client.act("activity.wait", id).await;
        }
        result
    }

    /// A request whose answer is lost may still be on its way, and its work may go on.
    async fn settle(&self, trace: &Trace, (earlier_writes, earlier_work): (usize, usize)) {
        let arrived = |(position, request): &(usize, Request)| {
            let is_held = trace.strike.is_some_and(|(step, mishap)| {
                step == Step::Request(*position) && !mishap.reaches_arcane()
            });
            request.method != "GET" && !is_held
        };
        let sent = trace
            .requests()
            .into_iter()
            .enumerate()
            .filter(arrived)
            .count();
        // What a killed server had just sent may never arrive, and its connections have ended by now.
        if !matches!(trace.strike, Some((_, Mishap::Killed))) {
            eventually(async || self.writes_at_arcane() >= earlier_writes + sent).await;
        }
        eventually(async || self.demo.work_in_progress() <= earlier_work).await;
    }

    /// Makes a call on each host that has a helper or an intent left. On any other it would find nothing to settle.
    async fn next_call(&self, workflow: &Workflow) -> Option<Next> {
        let project = workflow.locks?;
        self.demo.expire_unserved_helpers();
        let (mut results, mut state) = (Vec::new(), self.state());
        for (host, id) in [("", "0"), ("edge/", EDGE)] {
            let is_here = |path: &String| path.starts_with("edge/") != host.is_empty();
            if state.leftovers.iter().any(is_here) {
                // A start takes the lock and should find nothing to start, but it needs containers.
                let containers = format!("{host}container/{project}-");
                let action = match state.facts.keys().any(|path| path.starts_with(&containers)) {
                    true => "project.start",
                    false => "project.undo",
                };
                let params = json!({"environmentId": id, "projectId": project});
                results.push(self.call(action, params).await);
                state = self.state();
            }
        }
        Some(Next { results, state })
    }

    async fn clear_for(&mut self, workflow: &Workflow) {
        if self.version != workflow.version {
            *self = Self::start(workflow.version).await;
        }
        for entry in fs::read_dir(&self.folder).unwrap() {
            fs::remove_file(entry.unwrap().path()).unwrap();
        }
    }

    fn state(&self) -> State {
        State::of(&self.demo, self.folder.path())
    }

    fn writes_at_arcane(&self) -> usize {
        crate::support::writes(&self.demo).len()
    }
}

async fn launch(stub: &Stub, folder: &TempDir) -> Client {
    let settings = [
        ("ARCANE_MCP_FILES_DIR", folder.path().to_str().unwrap()),
        ("ARCANE_MCP_WAIT", "300ms"),
        ("ARCANE_MCP_TIMEOUT", "1h"),
        ("ARCANE_MCP_RATE_LIMIT", "0"),
    ];
    let client = with(server(stub.url()), &settings).start().await;
    // The first call fetches the description, which belongs to no workflow.
    let first = client.act("environment.list", json!({})).await;
    to_the_end(&client, first).await.value();
    client
}

impl Trace {
    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The mishap of this step, if it has one.
    fn reach(&self, step: Step) -> Option<Mishap> {
        let (_, mishap) = self.strike.filter(|(struck, _)| *struck == step)?;
        if mishap == Mishap::Killed {
            self.time_to_kill.notify_one();
        }
        Some(mishap)
    }
}

impl Run {
    pub fn answer(&self) -> &Value {
        &self.result.0["structuredContent"]
    }

    pub fn was_killed(&self) -> bool {
        self.result.0.is_null()
    }

    /// The mishap in words, if the call came that far.
    pub fn mishap(&self) -> Option<String> {
        let (step, mishap) = self.strike?;
        let what = match step {
            Step::Command(index) => self.commands.get(index)?.clone(),
            Step::Request(index) => {
                let request = self.requests.get(index)?;
                format!("{} {}", request.method, request.path())
            }
        };
        Some(format!("{mishap:?} at {step:?}, {what}"))
    }

    pub fn left_a_write_unanswered(&self) -> bool {
        self.struck_request()
            .is_some_and(|(index, mishap)| is_write(&self.requests[index]) && !mishap.is_answered())
    }

    /// Whether a read failed after a write to a path with this ending.
    pub fn lost_sight_after(&self, ending: &str) -> bool {
        self.struck_request().is_some_and(|(index, _)| {
            let mut earlier = self.requests.iter().take(index);
            !is_write(&self.requests[index])
                && earlier.any(|request| is_write(request) && request.path().ends_with(ending))
        })
    }

    /// The position of the request that failed, if the call came that far.
    fn struck_request(&self) -> Option<(usize, Mishap)> {
        match self.strike? {
            (Step::Request(index), mishap) if index < self.requests.len() => Some((index, mishap)),
            _ => None,
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(mishap) = self.mishap() {
            writeln!(f, "  {mishap}")?;
        }
        let changed = differences(&self.before, &self.after);
        write!(f, "  answer: {}\n  changed: {changed:?}", self.answer())?;
        let mut results = self.next.iter().flat_map(|next| &next.results);
        results.try_for_each(|result| write!(f, "\n  next: {}", result.0["structuredContent"]))
    }
}
