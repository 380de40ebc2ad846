//! The workflows, guards and previews, called through the registry on a scripted Arcane and a paused clock.

mod activity;
mod deploy;
mod edit;
mod files;
mod fleet;
mod guards;
mod includes;
mod previews;
mod prune;
mod registry;
mod upgrade;
mod watch;

use std::time::Duration;

use arcane_catalog::Policy;
use arcane_common::{Fault, Json, lock};
use arcane_engine::testing::{FakeArcane, Scripted, Sent, TESTER, User};
use arcane_engine::{Answer, Failure};
use serde_json::{Value, json};

use crate::testing::*;

const NOTHING: [&str; 0] = [];

/// The facts of a call that has failed with this fault.
#[track_caller]
fn failed(ended: Result<Value, Failure>, fault: Fault) -> Value {
    let failure = ended.unwrap_err();
    assert_eq!(failure.fault(), fault, "{failure}");
    failure.facts().clone().into()
}

fn crashing() -> Value {
    json!({"status": "restarting", "exitCode": 1})
}

fn health(status: &str) -> Value {
    json!({"health": {"status": status, "failingStreak": 0}})
}

/// Arcane has tried, and failed with these words.
fn said(words: &str) -> Scripted {
    Scripted::Fail(arcane_engine::reported(words))
}
