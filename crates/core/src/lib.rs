//! Everything that arcane-mcp knows about Arcane, and nothing about MCP.
//!
//! A [`Session`] is the only way in. It runs a [`Call`] through one pipeline: policy, arguments, names,
//! confirmation, request, masking, trimming and audit. The HTTP client is private, so no other path to
//! Arcane can compile.

pub mod catalog;
mod client;
mod config;
mod docker;
mod error;
pub mod find;
mod json;
mod json_limits;
pub mod output;
mod pipeline;
mod policy;
mod procedures;
mod version;
mod workflows;

pub use client::{Connection, Credential};
pub use config::Config;
pub use error::{Error, Fault, Result};
pub use json::{Json, Object, parse_boolean, plain};
pub use json_limits::JsonLimits;
pub use pipeline::{
    Answer, Arcane, Call, Caller, Origin, Principal, Progress, Purpose, Question, Reply, Session,
    Unattended,
};
pub use policy::{Confirm, Patterns, Policy, Secrets};
