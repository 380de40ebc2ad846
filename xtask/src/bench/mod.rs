//! `cargo xtask bench`: the release build beside a bare rmcp server and any peers, in one run.
//!
//! - `replay` stands in for Arcane, and `document` is the API description that it serves.
//! - `contender` starts a server, and `measure` reads clocks and memory.
//! - `forwarder` is the bare server that the HTTP row compares with.
//! - The other modules are the rows.

mod contender;
mod document;
pub mod forwarder;
pub mod http;
mod large;
mod latency;
pub mod measure;
mod memory;
mod replay;
mod requests;
mod scale;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use clap::ValueEnum;

use self::contender::Contender;
use self::replay::{Fleet, Replay};
use crate::programs;
use crate::report::Targets;

#[derive(clap::Args)]
pub struct Options {
    /// The server to measure, in place of a fresh release build
    #[arg(long, value_parser = programs::existing_file)]
    binary: Option<PathBuf>,
    /// The bare rmcp server, in place of a fresh release build
    #[arg(long, value_parser = programs::existing_file)]
    floor: Option<PathBuf>,
    /// Another server on stdio, with its tool that lists containers and that tool's arguments as JSON.
    /// COMMAND may begin with variables, and must have {url} where Arcane's address goes
    #[arg(long, num_args = 4, value_names = ["NAME", "COMMAND", "TOOL", "ARGUMENTS"])]
    peer: Vec<String>,
    /// The OpenAPI document of an Arcane 2.x, in place of a generated one of the same size
    #[arg(long, value_parser = programs::existing_file)]
    document: Option<PathBuf>,
    /// Measure only these rows
    #[arg(long, value_name = "ROW", value_delimiter = ',')]
    only: Vec<Row>,
    /// Take a tenth of the samples
    #[arg(long)]
    quick: bool,
    /// Do not optimise the benchmark's own client and stub. For work on the benchmark, not for figures
    #[arg(long)]
    unoptimised: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    /// Spawn to the first tools/list
    Start,
    /// Spawn to the first real result
    FirstResult,
    /// Time added to a container list
    List,
    /// A warm find
    Find,
    /// Memory after 200 calls, and over many more
    Memory,
    /// Requests to Arcane for reads and workflows
    Requests,
    /// Calls a second over HTTP
    Http,
    /// Ten times the containers, and ten times the hosts
    Scale,
    /// A reply near the size limit, and an edit of a long file
    Large,
}

/// What the rows share.
struct Bench {
    ours: Contender,
    floor: Contender,
    peers: Vec<Contender>,
    document: Bytes,
    /// One host with a container list of 47 kB.
    arcane: Replay,
    quick: bool,
}

pub fn run(options: Options) -> Result<()> {
    // A slow client and stub would hide the differences between the servers.
    if cfg!(debug_assertions) && !options.unoptimised {
        let optimised = programs::build("xtask", "xtask", "release")?;
        let status = Command::new(optimised)
            .args(std::env::args_os().skip(1))
            .status()?;
        std::process::exit(status.code().unwrap_or(1));
    }
    measure_rows(options)
}

#[tokio::main(flavor = "current_thread")]
async fn measure_rows(options: Options) -> Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "the benchmark reads memory and CPU time from Linux's /proc"
    );
    let rows = if options.only.is_empty() {
        Row::value_variants().to_vec()
    } else {
        options.only.clone()
    };
    let bench = Bench::prepare(options)?;
    let mut targets = Targets::default();
    for row in rows {
        match row {
            Row::Start => latency::start(&bench, &mut targets).await,
            Row::FirstResult => latency::first_result(&bench, &mut targets).await,
            Row::List => latency::list(&bench, &mut targets).await,
            Row::Find => latency::find(&bench, &mut targets).await,
            Row::Memory => memory::run(&bench, &mut targets).await,
            Row::Requests => requests::run(&bench, &mut targets).await,
            Row::Http => http::run(&bench, &mut targets).await,
            Row::Large => large::run(&bench, &mut targets).await,
            Row::Scale => scale::run(&bench, &mut targets).await,
        }?;
    }
    targets.conclude()
}

impl Bench {
    fn prepare(options: Options) -> Result<Self> {
        let peers = options
            .peer
            .as_chunks()
            .0
            .iter()
            .map(Contender::peer)
            .collect::<Result<_>>()?;
        let document = Bytes::from(match options.document {
            Some(path) => {
                std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?
            }
            None => document::inflated()?,
        });
        let binary = programs::server(options.binary, "release")?;
        let floor = options
            .floor
            .map_or_else(|| programs::build("xtask", "floor", "release"), Ok)?;
        Ok(Self {
            ours: Contender::ours(binary),
            floor: Contender::floor(floor),
            peers,
            arcane: Replay::start(Fleet::HOME_LAB, &document)?,
            document,
            quick: options.quick,
        })
    }

    /// Ours, the floor, then the peers.
    fn contenders(&self) -> Vec<&Contender> {
        [&self.ours, &self.floor]
            .into_iter()
            .chain(&self.peers)
            .collect()
    }

    /// How many samples to take, of those that a full run takes.
    fn samples(&self, full: usize) -> usize {
        if self.quick { full.div_ceil(10) } else { full }
    }
}
