//! Fails each step of each writing workflow in each way, and checks the answer against the state. A workflow
//! that takes a project's lock is also killed at each step, and the next call must leave the project whole.
//!
//! - `workflows` describes what is swept. A new workflow needs only an entry there.
//! - `promises` says what an answer claims about the state.
//! - `bench` runs one case, and `mishap` lists the ways in which a step fails.
//! - `state` reads what the hosts hold.
//!
//! `SWEEP=upgrade cargo test --test sweep` runs only the workflows with that text in their name.
//! `SWEEP_ALL=1` runs every case, and not only a fixed share of the slow ones.

#![cfg(test)]

mod bench;
mod mishap;
mod promises;
mod state;
#[path = "../support/mod.rs"]
mod support;
mod workflows;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;
use futures_util::future::join_all;

use crate::bench::{Bench, Run};
use crate::mishap::{Mishap, Step, Strike, changes_files, is_write};
use crate::support::VERSIONS;
use crate::workflows::Workflow;

/// Most of a case is waiting, so there are more benches than cores.
const BENCHES: usize = 32;
/// Unless all cases are asked for, a workflow that takes a lock meets one in this many of its mishaps,
/// beside a kill at every write. It is a prime, so that the kinds of mishap take turns.
const SHARE: usize = 23;

/// The simulation holds each request to that version's description meanwhile.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_workflow_does_the_same_on_3_0() {
    let mut workflows = workflows::all();
    workflows.retain(|workflow| workflow.version == VERSIONS[0]);
    for workflow in &mut workflows {
        workflow.version = VERSIONS[1];
    }
    let mut benches = join_all((0..BENCHES / 4).map(|_| Bench::start(VERSIONS[1]))).await;
    share_out(&mut benches, &workflows, async |bench, workflow| {
        let prepared = bench.prepare(workflow).await;
        promises::of_clean_run(workflow, &bench.run(&prepared, None).await);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_answer_is_true_of_the_state_whichever_step_fails() {
    let wanted = std::env::var("SWEEP").unwrap_or_default();
    let mut workflows = workflows::all();
    workflows.retain(|workflow| workflow.name.contains(&wanted));
    assert!(!workflows.is_empty(), "no workflow matches SWEEP");
    let mut benches = join_all((0..BENCHES).map(|_| Bench::start(VERSIONS[0]))).await;

    let clean_runs = share_out(&mut benches, &workflows, async |bench, workflow| {
        let prepared = bench.prepare(workflow).await;
        let clean = bench.run(&prepared, None).await;
        (prepared, clean)
    })
    .await;
    let mut cases = Vec::new();
    for (prepared, clean) in &clean_runs {
        promises::of_clean_run(prepared.workflow, clean);
        if let Some(complaint) = complaint(prepared.workflow, clean, clean) {
            panic!("with no mishap, {complaint}");
        }
        let strikes = strikes(prepared.workflow, clean);
        eprintln!("{}: {} cases", prepared.workflow.name, strikes.len());
        cases.extend(strikes.into_iter().map(|strike| (prepared, clean, strike)));
    }

    let verdicts = share_out(&mut benches, &cases, async |bench, case| {
        let &(prepared, clean, strike) = case;
        let Ok(run) = AssertUnwindSafe(bench.run(prepared, Some(strike)))
            .catch_unwind()
            .await
        else {
            *bench = Bench::start(VERSIONS[0]).await;
            return (
                true,
                Some(format!(
                    "{}: {strike:?} never comes to rest",
                    prepared.workflow.name
                )),
            );
        };
        (
            run.mishap().is_some(),
            complaint(prepared.workflow, &run, clean),
        )
    })
    .await;
    // A watch makes fewer requests on a busy machine, so its last ones may not come.
    let struck = verdicts.iter().filter(|(struck, _)| *struck).count();
    eprintln!("{} cases, of which {struck} met their mishap", cases.len());
    assert!(struck > cases.len() / 2, "the mishaps miss their steps");
    let complaints: Vec<String> = verdicts.into_iter().filter_map(|(_, text)| text).collect();
    assert!(
        complaints.is_empty(),
        "{} broken promises:\n\n{}",
        complaints.len(),
        complaints.join("\n\n")
    );
}

/// The cases of a workflow, from the steps of its clean run.
fn strikes(workflow: &Workflow, clean: &Run) -> Vec<Strike> {
    let (mut strikes, mut steps) = (Vec::new(), Vec::new());
    for (step, request) in (0..).map(Step::Request).zip(&clean.requests) {
        strikes.extend(Mishap::for_request(request).map(|mishap| (step, mishap)));
        steps.push((step, is_write(request)));
    }
    for (step, command) in (0..).map(Step::Command).zip(&clean.commands) {
        strikes.extend(Mishap::for_command(command).map(|mishap| (step, mishap)));
        steps.push((step, changes_files(command)));
    }
    if workflow.locks.is_some() {
        if std::env::var_os("SWEEP_ALL").is_none() {
            strikes = strikes.into_iter().step_by(SHARE).collect();
            // A kill at a read leaves the very state that a kill at the next write does.
            steps.retain(|(_, writes)| *writes);
        }
        strikes.extend(steps.into_iter().map(|(step, _)| (step, Mishap::Killed)));
    }
    strikes
}

/// One broken promise must not hide the others, so its panic becomes a text.
fn complaint(workflow: &Workflow, run: &Run, clean: &Run) -> Option<String> {
    let check = || promises::of_any_run(workflow, run, &clean.after);
    let panic = catch_unwind(AssertUnwindSafe(check)).err()?;
    let reason = panic.downcast_ref::<String>().map(String::as_str);
    let reason = reason.or(panic.downcast_ref::<&str>().copied());
    let reason = reason.unwrap_or("a panic");
    Some(format!("{}: {reason}\n{run}", workflow.name))
}

/// Gives each item to the next bench that is free. The results come in any order.
async fn share_out<'i, I, T>(
    benches: &mut [Bench],
    items: &'i [I],
    work: impl AsyncFn(&mut Bench, &'i I) -> T,
) -> Vec<T> {
    let queue = RefCell::new(items.iter());
    let next = || queue.borrow_mut().next();
    let drain = async |bench: &mut Bench| {
        let mut results = Vec::new();
        while let Some(item) = next() {
            results.push(work(bench, item).await);
        }
        results
    };
    let results = join_all(benches.iter_mut().map(drain)).await;
    results.into_iter().flatten().collect()
}
