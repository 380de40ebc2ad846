//! What the tests and the benchmarks share: an MCP client that drives a real process, a stub that can
//! misbehave in Arcane's place, the schemas of Arcane's replies, the settings of property tests, and a token count.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "here a failure is a failed test"
)]

mod client;
pub mod described;
mod fuzz;
mod result;
mod stub;

pub use client::{Client, Era, Launch};
pub use fuzz::{fuzz, text_of};
pub use result::ToolResult;
pub use stub::{Act, Ending, Gate, Request, Stub};

/// The length of a text in o200k tokens.
pub fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton()
        .encode_ordinary(text)
        .len()
}
