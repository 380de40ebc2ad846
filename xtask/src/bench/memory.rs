//! Memory after 200 container lists, and whether it stays flat over a long life.

use anyhow::{Result, ensure};
use arcane_harness::Client;
use serde_json::json;

use super::Bench;
use super::contender::{READ_TOOL, succeed};
use super::measure::resident;
use crate::report::{Targets, table};

const SHORT_LIFE: usize = 200;
const LONG_LIFE: usize = 100_000;
const MOST_MEBIBYTES: f64 = 18.0;

pub async fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let mut sizes = Vec::new();
    for contender in bench.contenders() {
        let client = contender.start(&bench.arcane.url).await;
        for _ in 0..SHORT_LIFE {
            contender.list_containers(&client).await?;
        }
        sizes.push((contender.name.clone(), resident(client.pid())?));
    }
    targets.at_most("Memory after 200 calls", sizes[0].1, MOST_MEBIBYTES, "MiB");
    table(
        ["Memory after 200 calls", "MiB"],
        sizes
            .into_iter()
            .map(|(name, size)| [name, format!("{size:.1}")]),
    );

    let client = bench.ours.start(&bench.arcane.url).await;
    let calls = bench.samples(LONG_LIFE);
    let mut marks = Vec::new();
    for number in 1..=calls {
        mixed_call(bench, &client, number).await?;
        if [calls / 100, calls / 10, calls / 2, calls].contains(&number) {
            marks.push((number, resident(client.pid())?));
        }
    }
    if let [(first, early), .., (last, late)] = marks[..] {
        targets.at_most(
            &format!("Memory after {last} mixed calls"),
            late,
            MOST_MEBIBYTES,
            "MiB",
        );
        targets.at_most(
            &format!("Growth from call {first} to call {last}"),
            late - early,
            1.0,
            "MiB",
        );
    }
    table(
        ["Mixed calls", "MiB"],
        marks
            .iter()
            .map(|(calls, size)| [calls.to_string(), format!("{size:.1}")]),
    );
    Ok(())
}

/// A list, a small read, a find and a refusal in turn. The arguments vary, so a cache without a bound shows.
async fn mixed_call(bench: &Bench, client: &Client, number: usize) -> Result<()> {
    match number % 4 {
        0 => bench.ours.list_containers(client).await?,
        1 => succeed(client, READ_TOOL, json!({"action": "container.counts"})).await?,
        2 => {
            succeed(
                client,
                "arcane_find_action",
                json!({"query": format!("restart web{number}")}),
            )
            .await?
        }
        _ => {
            let refusal = client
                .act("container.get", json!({format!("wrong{number}"): "web"}))
                .await;
            ensure!(refusal.is_error(), "an unknown argument was accepted");
            refusal
        }
    };
    Ok(())
}
