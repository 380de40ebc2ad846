//! Chores of the project: `cargo xtask --help`.

mod descriptions;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Write the built-in descriptions of Arcane
    Descriptions {
        /// The folder that holds arcane-2.0-pre.json, arcane-2.8.0.json and arcane-3.0.0-routes.tsv
        source: PathBuf,
    },
}

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    match Task::parse() {
        Task::Descriptions { source } => descriptions::write(&source, &root),
    }
}
