//! The edge of arcane-mcp: its settings, its command line, and MCP over stdio and HTTP.
//!
//! Only this package knows rmcp and clap. All that reaches Arcane goes through `arcane_engine`.

pub mod cli;
mod http;
mod logging;
mod mcp;
pub mod settings;
mod signals;
mod stdio;
