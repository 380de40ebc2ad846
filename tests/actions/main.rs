//! What actions do, tested through the real binary against the simulated Arcane.

#![cfg(test)]

mod anonymous_volumes;
mod arguments;
mod batch;
mod batch_consent;
mod checkpoints;
mod cli;
mod consent;
mod data_loss;
mod failures;
mod files;
mod fleet;
mod free_text;
mod lifecycle;
mod long_work;
mod manual;
mod names;
mod policy;
mod results;
mod secrets;
#[path = "../support/mod.rs"]
mod support;
mod transfers;
mod variables;
mod workflows;
