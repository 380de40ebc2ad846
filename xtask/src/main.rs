//! Chores of the project: `cargo xtask --help`.

mod bench;
mod checkpoints;
mod conformance;
mod descriptions;
mod docs;
mod jobs;
mod meter;
mod pace;
mod programs;
mod report;
mod simulated;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Measure speed and memory beside a bare rmcp server and any peers
    Bench(bench::Options),
    /// The benchmark's bare HTTP server
    #[command(hide = true)]
    Forward { address: SocketAddr, url: String },
    /// Measure what a checkpoint costs on a real Arcane
    Checkpoints(checkpoints::Options),
    /// Do twenty everyday jobs, count what they cost and check that they are done
    Jobs(jobs::Options),
    /// Time each workflow on a real Arcane, against the time that Arcane itself takes
    Pace(pace::Options),
    /// Run the official MCP conformance suite against the HTTP server; needs Node 22
    Conformance(conformance::Options),
    /// Write the configuration page and the action reference
    Docs,
    /// Write the built-in descriptions of Arcane, and the reply schemas that the typed views are tested against
    Descriptions {
        /// The folder that holds arcane-2.0-pre.json, arcane-2.8.0.json, arcane-3.0.0-routes.tsv and arcane-3.0.1.json
        source: PathBuf,
    },
}

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    match Task::parse() {
        Task::Bench(options) => bench::run(options),
        Task::Forward { address, url } => bench::forwarder::serve(address, &url),
        Task::Checkpoints(options) => checkpoints::run(options),
        Task::Jobs(options) => jobs::run(options),
        Task::Pace(options) => pace::run(options),
        Task::Conformance(options) => conformance::run(options, &root),
        Task::Docs => docs::write(&root),
        Task::Descriptions { source } => descriptions::write(&source, &root),
    }
}
