//! The rows that time one thing. The servers take turns, so that a busy moment hits them all alike.

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use arcane_harness::Client;
use serde_json::json;

use super::Bench;
use super::contender::{Contender, succeed};
use super::measure::{cpu_time, median, milliseconds_since, time};
use super::replay::{CONTAINERS, Replay};
use crate::report::{Targets, table};
use crate::simulated::direct_client;

const SPAWNS: usize = 31;
/// Enough for a JavaScript engine to have compiled the path.
const WARM_UP_CALLS: usize = 300;
const TURNS: usize = 20;
const CALLS_PER_TURN: usize = 50;
const QUERIES: [&str; 5] = [
    "restart a container",
    "why is my site down",
    "free up disk space",
    "get a deleted file back from a volume backup",
    "list imgaes",
];

/// Milliseconds on the clock, and of the server's CPU time.
#[derive(Default, Clone)]
struct Samples {
    wall: Vec<f64>,
    cpu: Vec<f64>,
}

pub async fn start(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let list_tools = async |_: &Contender, client: &Client| {
        client
            .request("tools/list", json!({}))
            .await
            .map(drop)
            .map_err(|error| anyhow!("{error}"))
    };
    let contenders = bench.contenders();
    let samples = spawn_until(bench, &contenders, list_tools).await?;
    table(
        ["Spawn to `tools/list`", "ms", "CPU ms"],
        contenders.iter().zip(&samples).map(spawn_row),
    );

    let times: Vec<f64> = samples
        .iter()
        .map(|samples| median(&samples.wall))
        .collect();
    targets.at_most(
        "Spawn to `tools/list`, against the floor",
        times[0] / times[1],
        2.0,
        "×",
    );
    if let Some(fastest) = least(&times[2..]) {
        targets.at_least(
            "The fastest peer's, against ours",
            fastest / times[0],
            50.0,
            "×",
        );
    }
    Ok(())
}

pub async fn first_result(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let list = async |contender: &Contender, client: &Client| {
        contender.list_containers(client).await.map(drop)
    };
    let contenders: Vec<_> = [&bench.ours].into_iter().chain(&bench.peers).collect();
    let samples = spawn_until(bench, &contenders, list).await?;

    let requests = bench.ours.first_requests(&bench.arcane.url).await?;
    let mut direct = Vec::new();
    for _ in 0..bench.samples(SPAWNS) {
        direct.push(time_on_new_connection(&bench.arcane, &requests).await?);
    }
    let direct = median(&direct);
    let label = format!(
        "Our {} requests alone ({} kB document)",
        requests.len(),
        bench.document.len() / 1000
    );
    let rows = contenders.iter().zip(&samples).map(spawn_row);
    let alone = [label, format!("{direct:.1}"), String::new()];
    table(
        ["Spawn to the first container list", "ms", "CPU ms"],
        rows.chain([alone]),
    );
    targets.at_most(
        "Spawn to the first result, beyond its requests",
        median(&samples[0].wall) - direct,
        25.0,
        "ms",
    );
    Ok(())
}

pub async fn list(bench: &Bench, targets: &mut Targets) -> Result<()> {
    // Some servers report a failed request as a success.
    for peer in &bench.peers {
        let requests = peer.first_requests(&bench.arcane.url).await?;
        ensure!(
            requests.iter().any(|target| target.starts_with(CONTAINERS)),
            "{} lists no containers",
            peer.name
        );
    }
    let mut running = Vec::new();
    for contender in bench.contenders() {
        let client = contender.start(&bench.arcane.url).await;
        for _ in 0..WARM_UP_CALLS {
            contender.list_containers(&client).await?;
        }
        running.push((contender, client, Samples::default()));
    }
    let mut direct = Vec::new();
    for _ in 0..bench.samples(TURNS) {
        for _ in 0..CALLS_PER_TURN {
            direct.push(time(bench.arcane.get(CONTAINERS)).await?);
        }
        for (contender, client, samples) in &mut running {
            samples
                .take_turn(client, async |_| contender.list_containers(client).await)
                .await?;
        }
    }

    let direct = median(&direct);
    let added: Vec<f64> = running
        .iter()
        .map(|(_, _, samples)| median(&samples.wall) - direct)
        .collect();
    let rows = running
        .iter()
        .zip(&added)
        .map(|((contender, _, samples), added)| {
            let is_floor = std::ptr::eq(*contender, &bench.floor);
            let added = if is_floor {
                "(makes no request)".to_owned()
            } else {
                format!("{added:.2}")
            };
            let [wall, cpu] = samples.medians(2);
            [contender.name.clone(), wall, added, cpu]
        });
    let alone = [
        "The request alone".to_owned(),
        format!("{direct:.2}"),
        String::new(),
        String::new(),
    ];
    let title = format!(
        "A {} kB container list",
        bench.arcane.get(CONTAINERS).await?.len() / 1000
    );
    table([&title, "ms", "Added ms", "CPU ms"], rows.chain([alone]));
    if let Some(best) = least(&added[2..]) {
        targets.at_most(
            "Time added to the list, against the best peer's",
            added[0] / best,
            0.5,
            "×",
        );
    }
    Ok(())
}

pub async fn find(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let client = bench.ours.start(&bench.arcane.url).await;
    let find = async |number: usize| {
        succeed(
            &client,
            "arcane_find_action",
            json!({"query": QUERIES[number % QUERIES.len()]}),
        )
        .await
    };
    let first = time(find(0)).await?;
    let mut samples = Samples::default();
    for _ in 0..bench.samples(TURNS) {
        samples.take_turn(&client, find).await?;
    }
    let [wall, cpu] = samples.medians(2);
    let first = [
        "The first, which reads the document".to_owned(),
        format!("{first:.1}"),
        String::new(),
    ];
    table(
        ["A find", "ms", "CPU ms"],
        [first, ["Warm".to_owned(), wall, cpu]],
    );
    targets.at_most("A warm find", median(&samples.wall), 1.0, "ms");
    Ok(())
}

impl Samples {
    /// Times each call of a turn. CPU time is read once for the whole turn.
    async fn take_turn<T>(
        &mut self,
        server: &Client,
        call: impl AsyncFn(usize) -> Result<T>,
    ) -> Result<()> {
        let cpu_before = cpu_time(server.pid())?;
        for number in 0..CALLS_PER_TURN {
            self.wall.push(time(call(number)).await?);
        }
        self.cpu
            .push((cpu_time(server.pid())? - cpu_before) / CALLS_PER_TURN as f64);
        Ok(())
    }

    fn medians(&self, decimals: usize) -> [String; 2] {
        [&self.wall, &self.cpu].map(|samples| format!("{:.decimals$}", median(samples)))
    }
}

/// Times each server from its spawn, through the handshake, to the end of `goal`.
async fn spawn_until(
    bench: &Bench,
    contenders: &[&Contender],
    goal: impl AsyncFn(&Contender, &Client) -> Result<()>,
) -> Result<Vec<Samples>> {
    let mut all = vec![Samples::default(); contenders.len()];
    for _ in 0..bench.samples(SPAWNS) {
        for (contender, samples) in contenders.iter().zip(&mut all) {
            let began = Instant::now();
            let client = contender.start(&bench.arcane.url).await;
            goal(contender, &client).await?;
            samples.wall.push(milliseconds_since(began));
            samples.cpu.push(cpu_time(client.pid())?);
            // Its exit would otherwise compete with the next one's start.
            client.finish().await;
        }
    }
    Ok(all)
}

async fn time_on_new_connection(arcane: &Replay, targets: &[String]) -> Result<f64> {
    let client = direct_client()?;
    let began = Instant::now();
    for target in targets {
        client
            .get(format!("{}{target}", arcane.url))
            .send()
            .await?
            .error_for_status()?
            .bytes()
            .await?;
    }
    Ok(milliseconds_since(began))
}

fn spawn_row((contender, samples): (&&Contender, &Samples)) -> [String; 3] {
    let [wall, cpu] = samples.medians(1);
    [contender.name.clone(), wall, cpu]
}

fn least(values: &[f64]) -> Option<f64> {
    values.iter().copied().reduce(f64::min)
}
