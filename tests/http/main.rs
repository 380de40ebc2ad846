//! The real binary as an HTTP server, in front of the simulated Arcane.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "here a failure is a failed test"
)]

mod calls;
mod client;
mod dashboard;
mod isolation;
mod issuer;
mod keys;
mod limits;
mod memory;
mod messages;
mod oauth;
mod refusals;
mod skills;
#[cfg(unix)]
mod stopping;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod tls;
