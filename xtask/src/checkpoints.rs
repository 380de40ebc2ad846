//! `cargo xtask checkpoints`: what a checkpoint costs on a real Arcane, beside the same work done by hand.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use arcane_harness::{Client, Launch};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::bench::measure::median;
use crate::programs::{self, CommandLine};
use crate::report::{Targets, table};

const PROJECT: &str = "arcane-mcp-bench";
const CONTAINER: &str = "arcane-mcp-bench-app-1";
const VOLUME: &str = "arcane-mcp-bench_data";
/// The name of the container and of the volume that stand in for ours when the work is done by hand.
const BY_HAND: &str = "arcane-mcp-bench-by-hand";
const COPY_TURNS: usize = 3;
const EDIT_TURNS: usize = 9;
/// 20,000 files of 50 kB, in 200 folders.
const FILL: &str = "cd /data && mkdir 0 && for f in $(seq 100); do head -c 50000 /dev/urandom >0/$f; done && for d in $(seq 199); do cp -r 0 $d; done";

#[derive(clap::Args)]
pub struct Options {
    /// The server to run, in place of a fresh release build
    #[arg(long, value_parser = programs::existing_file)]
    binary: Option<PathBuf>,
    /// A disposable Arcane. Its key comes from ARCANE_API_KEY
    #[arg(long)]
    url: String,
    /// The Docker CLI for that Arcane's environment 0, such as 'docker --context lab'
    #[arg(long, value_name = "COMMAND")]
    docker: CommandLine,
    /// The image of the project that is saved. It needs `sh`, `seq`, `head` and `cp`
    #[arg(long, default_value = "busybox:1.37")]
    image: String,
    #[arg(long, default_value = "ghcr.io/getarcaneapp/tools:latest")]
    helper_image: String,
}

struct Bench {
    client: Client,
    options: Options,
}

#[tokio::main]
pub async fn run(options: Options) -> Result<()> {
    let launch = Launch::new(programs::server(options.binary.clone(), "release")?)
        .env("ARCANE_URL", &options.url)
        .env(
            "ARCANE_API_KEY",
            &std::env::var("ARCANE_API_KEY").context("it needs a key in ARCANE_API_KEY")?,
        )
        .env("ARCANE_MCP_HELPER_IMAGE", &options.helper_image)
        .env("ARCANE_MCP_WAIT", "10m");
    let bench = Bench {
        client: launch.start().await,
        options,
    };
    let service = json!({"image": bench.options.image, "command": ["sh", "-c", "trap exit TERM; sleep 86400 & wait"], "volumes": ["data:/data"]});
    let compose = json!({"services": {"app": service}, "volumes": {"data": {}}}).to_string();
    // This fails if the name is in use, so all that is removed afterwards is the benchmark's own.
    bench
        .call(
            "project.create",
            json!({"name": PROJECT, "composeContent": compose, "envContent": "A=0\n"}),
        )
        .await?;
    let measured = bench.measure().await;
    bench.clean_up().await;
    measured?.conclude()
}

impl Bench {
    async fn measure(&self) -> Result<Targets> {
        self.call(
            "project.up",
            json!({"projectId": PROJECT, "verifySeconds": 0}),
        )
        .await?;
        let (mut plain, mut saved, mut helper) = (Vec::new(), Vec::new(), Vec::new());
        for turn in 0..EDIT_TURNS {
            let edit = |value: String, is_plain| json!({"projectId": PROJECT, "set": {"A": value}, "noCheckpoint": is_plain});
            plain
                .push(seconds(self.call("project.set_env", edit(format!("a{turn}"), true))).await?);
            saved.push(
                seconds(self.call("project.set_env", edit(format!("b{turn}"), false))).await?,
            );
            helper.push(seconds(self.helper_lifetime()).await?);
        }

        self.docker(&["exec", CONTAINER, "sh", "-c", FILL]).await?;
        let mounts = [
            format!("--volume={VOLUME}:/data:ro"),
            format!("--volume={BY_HAND}:/out"),
        ];
        self.docker(&[
            "run",
            "--detach",
            "--name",
            BY_HAND,
            &mounts[0],
            &mounts[1],
            &self.options.helper_image,
            "sleep",
            "86400",
        ])
        .await?;
        let (mut ours, mut by_hand) = (Vec::new(), Vec::new());
        for _ in 0..COPY_TURNS {
            self.docker(&["exec", CONTAINER, "sync"]).await?;
            self.docker(&["stop", CONTAINER]).await?;
            self.docker(&[
                "exec",
                BY_HAND,
                "tar",
                "-cf",
                "/out/data.tar",
                "-C",
                "/data",
                ".",
            ])
            .await?;
            self.docker(&["start", CONTAINER]).await?;
            by_hand.push(self.last_stop().await?);
            self.docker(&["exec", BY_HAND, "rm", "/out/data.tar"])
                .await?;

            self.docker(&["exec", CONTAINER, "sync"]).await?;
            let made = self
                .call("checkpoint.create", json!({"projectId": PROJECT}))
                .await?;
            ensure!(
                made["bytes"].as_u64() > Some(1_000_000_000),
                "the checkpoint lacks the data"
            );
            ours.push(self.last_stop().await?);
            self.call("checkpoint.delete", json!({"checkpointId": made["id"]}))
                .await?;
        }

        let [plain, saved, helper, ours, by_hand] =
            [plain, saved, helper, ours, by_hand].map(|samples| median(&samples));
        let rows = [
            ("Stopped for `checkpoint.create`", ours),
            (
                "Stopped for `docker stop`, `tar` and `docker start`",
                by_hand,
            ),
            ("An edit with a checkpoint", saved),
            ("An edit without one", plain),
            (
                "A helper that is made, runs one command and is removed",
                helper,
            ),
        ];
        table(
            ["Measure", "Seconds"],
            rows.map(|(what, time)| [what.to_owned(), format!("{time:.2}")]),
        );
        let mut targets = Targets::default();
        targets.at_most(
            "Time stopped, against the same by hand",
            ours / by_hand,
            1.5,
            "×",
        );
        targets.at_most(
            "Time added to an edit, against a helper's lifetime",
            (saved - plain) / helper,
            1.0,
            "×",
        );
        Ok(targets)
    }

    async fn helper_lifetime(&self) -> Result<Value> {
        let config = json!({"binds": [format!("{VOLUME}:/data")], "networkMode": "none"});
        let helper = json!({"name": BY_HAND, "image": self.options.helper_image, "command": ["sleep", "60"], "hostConfig": config, "fields": ["id"]});
        let id = self.call("container.create", helper).await?["id"].clone();
        self.call("container.exec", json!({"containerId": id, "command": ":"}))
            .await?;
        self.call(
            "container.delete",
            json!({"containerId": id, "force": true}),
        )
        .await
    }

    /// How long the container was down, by Docker's own clock.
    async fn last_stop(&self) -> Result<f64> {
        let times = self
            .docker(&[
                "inspect",
                "--format",
                "{{.State.FinishedAt}} {{.State.StartedAt}}",
                CONTAINER,
            ])
            .await?;
        let (stopped, started) = times
            .trim()
            .split_once(' ')
            .context("Docker gave no times")?;
        Ok(started
            .parse::<Timestamp>()?
            .duration_since(stopped.parse()?)
            .as_secs_f64())
    }

    /// Each step may find nothing to remove.
    async fn clean_up(&self) {
        let _ = self.docker(&["rm", "--force", BY_HAND]).await;
        let _ = self.docker(&["volume", "rm", BY_HAND]).await;
        let _ = self.call("project.destroy", json!({"projectId": PROJECT, "removeFiles": true, "removeVolumes": true, "noCheckpoint": true})).await;
        remove_vault(&self.options.docker, PROJECT).await;
    }

    async fn call(&self, action: &str, params: Value) -> Result<Value> {
        let result = self.client.confirm(action, params).await;
        ensure!(!result.is_error(), "{action}: {}", result.text());
        Ok(result.value())
    }

    async fn docker(&self, arguments: &[&str]) -> Result<String> {
        self.options.docker.output(arguments).await
    }
}

/// Removes a project's checkpoints, if it has any.
pub async fn remove_vault(docker: &CommandLine, project: &str) {
    let filter = format!("--filter=label=arcane-mcp.subject={project}");
    if let Ok(vault) = docker.output(&["volume", "ls", "--quiet", &filter]).await {
        let _ = docker.output(&["volume", "rm", vault.trim()]).await;
    }
}

async fn seconds<T>(work: impl Future<Output = Result<T>>) -> Result<f64> {
    let began = Instant::now();
    work.await.map(|_| began.elapsed().as_secs_f64())
}
