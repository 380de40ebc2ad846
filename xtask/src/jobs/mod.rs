//! `cargo xtask jobs`: what ten everyday jobs cost an assistant, and whether they really get done.

mod assistant;
mod script;
mod truth;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use arcane_harness::{Launch, Stub};

use self::assistant::Assistant;
use self::script::JOBS;
use self::truth::Truth;
use crate::programs::{self, CommandLine};
use crate::report::{Targets, table};
use crate::simulated;

const MAX_CALLS: f64 = 16.0;
const MAX_RESULT_TOKENS: f64 = 5_000.0;
const MAX_STANDING_TOKENS: f64 = 900.0;
/// How every secret planted in the home lab begins.
const CANARY: &str = "CANARY-";

#[derive(clap::Args)]
pub struct Options {
    /// The server to run, in place of a fresh debug build
    #[arg(long, value_parser = programs::existing_file)]
    binary: Option<PathBuf>,
    /// A disposable Arcane filled like the demo, as http://host:port. Its key comes from ARCANE_API_KEY
    #[arg(long, requires = "docker", value_parser = plain_address)]
    url: Option<String>,
    /// The Docker CLI for that Arcane's environment 0, such as 'docker --context lab'
    #[arg(long, requires = "url", value_name = "COMMAND")]
    docker: Option<CommandLine>,
    /// The image that job 10 deploys. It must keep running, and have `sh` for the checks
    #[arg(long, default_value = "nginx:1.27")]
    image: String,
}

#[tokio::main]
pub async fn run(options: Options) -> Result<()> {
    let (url, key, truth) = match options.url.zip(options.docker) {
        Some((url, command)) => {
            let key =
                std::env::var("ARCANE_API_KEY").context("--url needs a key in ARCANE_API_KEY")?;
            (url, key, Truth::docker(command, &options.image))
        }
        None => {
            let demo = simulated::start().await?;
            (
                demo.url().to_owned(),
                arcane_demo::API_KEY.to_owned(),
                Truth::Demo(demo),
            )
        }
    };
    let binary = programs::server(options.binary, "dev")?;
    let counter = Stub::start(&url).await;
    let launch = Launch::new(binary)
        .env("ARCANE_URL", counter.url())
        .env("ARCANE_API_KEY", &key);
    let mut assistant = Assistant::new(launch.start().await);
    let standing_tokens = assistant.standing_tokens().await?;

    let (mut rows, mut done) = (Vec::new(), 0);
    let spent =
        |assistant: &Assistant| [assistant.calls, assistant.tokens, counter.requests().len()];
    // A host that answers the reads wrongly may be someone's real one, so nothing is changed there.
    let mut is_home_lab = true;
    for (job, number) in JOBS.into_iter().zip(1..) {
        eprintln!("{number}. {}", job.question());
        let (before, began) = (spent(&assistant), Instant::now());
        let outcome = if job.changes_things() && !is_home_lab {
            Err(anyhow!(
                "not tried: the answers so far do not show the home lab"
            ))
        } else {
            job.run(&mut assistant, &truth, &options.image).await
        };
        is_home_lab &= outcome.is_ok() || job.changes_things();
        done += usize::from(outcome.is_ok());
        let after = spent(&assistant);
        let [calls, tokens, requests] =
            [0, 1, 2].map(|index| (after[index] - before[index]).to_string());
        let seconds = format!("{:.1}", began.elapsed().as_secs_f64());
        let verdict = outcome.map_or_else(
            |error| format!("**no**: {error:#}").replace('\n', " "),
            |()| "yes".into(),
        );
        rows.push([
            format!("{number}. {}", job.question()),
            calls,
            tokens,
            requests,
            seconds,
            verdict,
        ]);
    }
    table(
        [
            "Job",
            "Calls",
            "Result tokens",
            "Requests",
            "Seconds",
            "Done",
        ],
        rows,
    );

    let mut targets = Targets::default();
    targets.at_least("Jobs done", done as f64, JOBS.len() as f64, "");
    targets.at_most("Calls", assistant.calls as f64, MAX_CALLS, "");
    targets.at_most(
        "Result tokens",
        assistant.tokens as f64,
        MAX_RESULT_TOKENS,
        "",
    );
    let leaks = assistant.everything_heard().await.matches(CANARY).count();
    targets.check(
        "Planted secrets in results, notifications and stderr: none",
        leaks,
        leaks == 0,
    );
    targets.at_most(
        "Tokens of `tools/list` and the instructions",
        standing_tokens as f64,
        MAX_STANDING_TOKENS,
        "",
    );
    targets.conclude()
}

/// The stub that counts the requests forwards raw TCP, so it takes no TLS and no sub-path.
fn plain_address(text: &str) -> Result<String> {
    let url = reqwest::Url::parse(text)?;
    ensure!(
        url.scheme() == "http" && url.path() == "/",
        "give http://host:port, with no path"
    );
    let (host, port) = url
        .host_str()
        .zip(url.port_or_known_default())
        .context("it names no host")?;
    Ok(format!("http://{host}:{port}"))
}
