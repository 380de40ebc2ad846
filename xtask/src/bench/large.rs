//! Large inputs: a reply near the size limit, and an edit of a long `.env`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::Bench;
use super::measure::{cpu_time, median, peak_resident};
use super::replay::{CONTAINERS, Fleet, Replay};
use crate::report::{Targets, table};
use crate::simulated;

/// Their list is just under the limit of 64 MiB.
const MOST_CONTAINERS: usize = 36_000;
const EDITS: usize = 5;

pub async fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let fleet = Fleet {
        hosts: 1,
        containers_per_host: MOST_CONTAINERS,
    };
    let arcane = Replay::start(fleet, &bench.document)?;
    let reply = arcane.get(CONTAINERS).await?.len() as f64 / f64::from(1 << 20);
    let mut rows = Vec::new();
    for detail in ["summary", "full"] {
        let client = bench.ours.start(&arcane.url).await;
        let result = client
            .act("container.list", json!({"limit": -1, "detail": detail}))
            .await;
        let peak = peak_resident(client.pid())?;
        let ending = if result.is_error() {
            "refused"
        } else {
            "answered"
        };
        rows.push([detail.to_owned(), ending.to_owned(), format!("{peak:.0}")]);
        targets.at_most(
            &format!("Peak memory for the largest list ({detail}), against the reply"),
            peak / reply,
            3.0,
            "×",
        );
    }
    table(
        [&format!("A list of {reply:.0} MiB"), "Ending", "Peak MiB"],
        rows,
    );

    let [short, long] = [
        edit_cost(bench, 5_000).await?,
        edit_cost(bench, 50_000).await?,
    ];
    let rows = [("5,000", short), ("50,000", long)];
    table(
        ["Lines in `.env`", "CPU ms for `project.set_env`"],
        rows.map(|(lines, cost)| [lines.to_owned(), format!("{cost:.0}")]),
    );
    targets.at_most("CPU for an edit of 10 × the lines", long / short, 10.0, "×");
    Ok(())
}

async fn edit_cost(bench: &Bench, lines: usize) -> Result<f64> {
    let demo = simulated::start().await?;
    let text: String = (0..lines)
        .map(|number| format!("NAME_{number}=value-{number:x}-{}\n", number * 7_919))
        .collect();
    demo.write_project_file("notes", ".env", &text);
    let (client, mut costs) = (bench.ours.start(demo.url()).await, Vec::new());
    for turn in 0..EDITS {
        let before = cpu_time(client.pid())?;
        let result = client
            .act(
                "project.set_env",
                json!({"projectId": "notes", "set": {"NAME_7": format!("turn-{turn}")}}),
            )
            .await;
        ensure!(!result.is_error(), "{}", result.text());
        costs.push(cpu_time(client.pid())? - before);
    }
    Ok(median(&costs))
}
