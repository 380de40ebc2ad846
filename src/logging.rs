//! Diagnostics as JSON lines on stderr, beside the audit records.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn init(level: LevelFilter) {
    // Only our own crates speak: rmcp and the HTTP stack log whole messages, and arguments hold secrets.
    let ours =
        Targets::new().with_targets(["arcane_mcp", "arcane_engine"].map(|target| (target, level)));
    let json = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_writer(std::io::stderr);
    tracing_subscriber::registry().with(json).with(ours).init();
}
