//! The real binary as an HTTP server, in front of the simulated Arcane.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "here a failure is a failed test"
)]

mod calls;
mod client;
mod isolation;
mod keys;
mod limits;
mod messages;
mod refusals;
#[cfg(unix)]
mod stopping;
#[path = "../support/mod.rs"]
mod support;
mod tls;
