//! `cargo xtask pace`: the time of each workflow on a real Arcane, against the time that Arcane itself takes.

mod doors;
mod upgrade;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use self::doors::{Door, Doors};
use crate::meter::{Meter, plain_address};
use crate::programs::{self, CommandLine};
use crate::report::{Targets, table};

const PROJECT: &str = "arcane-mcp-pace";
const DOORS: [Door; 3] = [Door::Stdio, Door::Http, Door::CommandLine];
/// A call may take this many times as long as Arcane does, and this many seconds more.
const ALLOWED: (f64, f64) = (1.2, 0.05);

#[derive(clap::Args)]
pub struct Options {
    /// The server to run, in place of a fresh release build
    #[arg(long, value_parser = programs::existing_file)]
    binary: Option<PathBuf>,
    /// A disposable Arcane, as http://host:port. Its key comes from ARCANE_API_KEY
    #[arg(long, value_parser = plain_address)]
    url: String,
    /// The Docker CLI for that Arcane's environment 0, such as 'docker --context lab'
    #[arg(long, value_name = "COMMAND")]
    docker: CommandLine,
    /// The image of the project that is made. It needs `sh` and `seq`
    #[arg(long, default_value = "busybox:1.37")]
    image: String,
    /// Compose for the same host. With it an upgrade is timed too, which pushes a tag beside --image
    #[arg(long, value_name = "COMMAND")]
    compose: Option<CommandLine>,
    /// The sizes, as multiples of 2 services, 500 variables and 2,000 lines of log
    #[arg(long, value_delimiter = ',', default_value = "1,10")]
    sizes: Vec<usize>,
}

struct Pace {
    doors: Doors,
    meter: Meter,
    options: Options,
}

/// In seconds.
#[derive(Clone, Copy)]
struct Timing {
    wall: f64,
    arcane: f64,
    requests: usize,
}

#[tokio::main]
pub async fn run(options: Options) -> Result<()> {
    let key = std::env::var("ARCANE_API_KEY").context("it needs a key in ARCANE_API_KEY")?;
    let binary = programs::server(options.binary.clone(), "release")?;
    let meter = Meter::start(&options.url).await?;
    let pace = Pace {
        doors: Doors::open(&binary, &meter.url, &key).await?,
        meter,
        options,
    };
    let mut targets = Targets::default();
    for &size in &pace.options.sizes {
        pace.create(
            &compose(&pace.options.image, 2 * size, 2_000 * size),
            500 * size,
        )
        .await?;
        let measured = pace.measure(size, &mut targets).await;
        pace.clean_up().await;
        measured?;
    }
    if let Some(compose) = &pace.options.compose {
        upgrade::measure(&pace, compose, &mut targets).await?;
    }
    targets.conclude()
}

/// Services with a health check each. The first has a volume, and logs this many lines.
fn compose(image: &str, services: usize, lines: usize) -> Value {
    let service = |number| {
        let lines = if number == 0 { lines } else { 1 };
        let service = json!({
            "image": image,
            "command": ["sh", "-c", format!("trap exit TERM; seq {lines}; sleep 86400 & wait")],
            "healthcheck": {"test": ["CMD", "sh", "-c", ":"], "interval": "5s"},
            "volumes": Vec::from_iter((number == 0).then_some("data:/data")),
        });
        (format!("app{number}"), service)
    };
    json!({"services": Map::from_iter((0..services).map(service)), "volumes": {"data": {}}})
}

/// The calls that are timed, in an order that can be repeated.
fn calls() -> Vec<(&'static str, Value)> {
    let on_project = |mut params: Value| {
        params["projectId"] = PROJECT.into();
        params
    };
    let container = format!("{PROJECT}-app0-1");
    vec![
        ("container.list", json!({})),
        (
            "container.logs",
            json!({"containerId": container, "grep": "^137$"}),
        ),
        ("container.diagnose", json!({"containerId": container})),
        ("project.compose", on_project(json!({}))),
        ("project.logs", on_project(json!({}))),
        ("project.diagnose", on_project(json!({}))),
        ("project.up", on_project(json!({}))),
        (
            "project.set_env",
            on_project(json!({"set": {"V1": "changed"}})),
        ),
        ("project.undo", on_project(json!({}))),
        ("checkpoint.create", on_project(json!({}))),
        ("checkpoint.list", on_project(json!({}))),
        ("project.stop", on_project(json!({}))),
        ("project.start", on_project(json!({}))),
        ("fleet.overview", json!({})),
        ("fleet.logs", json!({})),
        ("fleet.top", json!({})),
        ("fleet.changes", json!({})),
        ("fleet.search", json!({"text": "V499"})),
        ("fleet.audit", json!({})),
    ]
}

impl Pace {
    /// This fails if the name is in use, so all that is removed afterwards is the benchmark's own.
    async fn create(&self, compose: &Value, variables: usize) -> Result<()> {
        let variables: String = (0..variables)
            .map(|number| format!("V{number}=value-{number}\n"))
            .collect();
        let project = json!({"name": PROJECT, "composeContent": compose.to_string(), "envContent": variables});
        self.doors
            .call(Door::Stdio, "project.create", &project)
            .await
    }

    async fn measure(&self, size: usize, targets: &mut Targets) -> Result<()> {
        self.doors
            .call(Door::Stdio, "project.up", &json!({"projectId": PROJECT}))
            .await?;
        // A server reads Arcane's document once in its life, and the command line each time.
        self.doors
            .call(Door::Http, "container.counts", &json!({}))
            .await?;
        let calls = calls();
        let mut timings = vec![Vec::new(); calls.len()];
        for door in DOORS {
            for ((action, params), timings) in calls.iter().zip(&mut timings) {
                timings.push(self.time(door, action, params).await?);
            }
        }
        let is_slow = |timing: &Timing| timing.wall > timing.arcane * ALLOWED.0 + ALLOWED.1;
        let cell = |timing: &Timing| {
            let mark = if is_slow(timing) { "**" } else { "" };
            format!("{mark}{:.2} / {:.2}{mark}", timing.wall, timing.arcane)
        };
        let row = |((action, _), timings): (&(&str, Value), &Vec<Timing>)| {
            let [stdio, http, command] = [0, 1, 2].map(|door| cell(&timings[door]));
            [
                format!("`{action}`"),
                timings[0].requests.to_string(),
                stdio,
                http,
                command,
            ]
        };
        let title = format!("Size {size}: seconds / Arcane's seconds");
        table(
            [&title, "Requests", "stdio", "HTTP", "Command line"],
            calls.iter().zip(&timings).map(row),
        );
        let slow = timings
            .iter()
            .flatten()
            .filter(|timing| is_slow(timing))
            .count();
        targets.at_most(
            &format!("Calls at size {size} that take over 1.2 × Arcane's time plus 50 ms"),
            slow as f64,
            0.0,
            "",
        );
        Ok(())
    }

    async fn time(&self, door: Door, action: &str, params: &Value) -> Result<Timing> {
        let began = Instant::now();
        self.meter.read(began);
        self.doors.call(door, action, params).await?;
        let (wall, reading) = (began.elapsed(), self.meter.read(began));
        Ok(Timing {
            wall: wall.as_secs_f64(),
            arcane: reading.busy.as_secs_f64(),
            requests: reading.requests,
        })
    }

    /// Each step may find nothing to remove.
    async fn clean_up(&self) {
        let everything = json!({"projectId": PROJECT, "removeFiles": true, "removeVolumes": true, "noCheckpoint": true});
        let _ = self
            .doors
            .call(Door::Stdio, "project.destroy", &everything)
            .await;
        crate::checkpoints::remove_vault(&self.options.docker, PROJECT).await;
    }
}
