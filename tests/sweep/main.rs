//! Fails each request of each writing workflow in each way, and checks the answer against the state.
//!
//! - `workflows` describes what is swept. A new workflow needs only an entry there.
//! - `promises` says what an answer claims about the state.
//! - `bench` runs one case, and `mishap` lists the ways in which a request fails.
//!
//! `SWEEP=upgrade cargo test --test sweep` runs only the workflows with that text in their name.

#![cfg(test)]

mod bench;
mod mishap;
mod promises;
#[path = "../support/mod.rs"]
mod support;
mod workflows;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::future::join_all;

use crate::bench::{Bench, Run};
use crate::mishap::Mishap;
use crate::workflows::Workflow;

/// Most of a case is waiting, so there are more benches than cores.
const BENCHES: usize = 12;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_answer_is_true_of_the_state_whichever_request_fails() {
    let wanted = std::env::var("SWEEP").unwrap_or_default();
    let mut workflows = workflows::all();
    workflows.retain(|workflow| workflow.name.contains(&wanted));
    assert!(!workflows.is_empty(), "no workflow matches SWEEP");
    let benches = join_all((0..BENCHES).map(|_| Bench::start())).await;

    let clean_runs = share_out(&benches, &workflows, async |bench, workflow| {
        (workflow, bench.run(workflow, None).await)
    })
    .await;
    let mut cases = Vec::new();
    for (workflow, clean) in &clean_runs {
        promises::of_clean_run(workflow, clean);
        for (index, request) in clean.requests.iter().enumerate() {
            let mishaps = Mishap::for_request(request);
            cases.extend(mishaps.map(|mishap| (*workflow, clean, index, mishap)));
        }
    }

    let verdicts = share_out(&benches, &cases, async |bench, case| {
        let &(workflow, clean, index, mishap) = case;
        let run = bench.run(workflow, Some((index, mishap))).await;
        (run.struck().is_some(), complaint(workflow, &run, clean))
    })
    .await;
    // A watch makes fewer requests on a busy machine, so its last ones may not come.
    let struck = verdicts.iter().filter(|(struck, _)| *struck).count();
    eprintln!("{} cases, of which {struck} met their mishap", cases.len());
    assert!(struck > cases.len() / 2, "the mishaps miss their requests");
    let complaints: Vec<String> = verdicts.into_iter().filter_map(|(_, text)| text).collect();
    assert!(
        complaints.is_empty(),
        "{} untrue answers:\n\n{}",
        complaints.len(),
        complaints.join("\n\n")
    );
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
    benches: &[Bench],
    items: &'i [I],
    work: impl AsyncFn(&Bench, &'i I) -> T,
) -> Vec<T> {
    let queue = RefCell::new(items.iter());
    let next = || queue.borrow_mut().next();
    let drain = async |bench| {
        let mut results = Vec::new();
        while let Some(item) = next() {
            results.push(work(bench, item).await);
        }
        results
    };
    let results = join_all(benches.iter().map(drain)).await;
    results.into_iter().flatten().collect()
}
