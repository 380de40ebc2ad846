//! `cargo xtask jobs`: what twenty everyday jobs cost an assistant, and whether they really get done.

mod assistant;
mod checks;
mod home_lab;
mod script;
mod truth;
mod with_data;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use arcane_harness::Launch;

use self::assistant::Assistant;
use self::script::{Hosts, LAST_READ, LAST_SIMULATED, QUESTIONS};
use self::truth::Truth;
use crate::meter::{Meter, plain_address};
use crate::programs::{self, CommandLine};
use crate::report::{Targets, table};
use crate::simulated;

const MAX_CALLS: f64 = 36.0;
const MAX_RESULT_TOKENS: f64 = 7_000.0;
const MAX_STANDING_TOKENS: f64 = 600.0;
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
    /// The Docker CLI for its environment `edge`. With it, jobs 11 to 20 are done too
    #[arg(long, requires = "url", value_name = "COMMAND")]
    edge_docker: Option<CommandLine>,
    /// Do only the jobs with these numbers
    #[arg(long, value_name = "NUMBER", value_delimiter = ',')]
    only: Vec<usize>,
    /// Print each result
    #[arg(long)]
    verbose: bool,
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
    let meter = Meter::start(&url).await?;
    let launch = Launch::new(binary)
        .env("ARCANE_URL", &meter.url)
        .env("ARCANE_API_KEY", &key);
    let mut assistant = Assistant::new(launch.start().await, meter, options.verbose);
    let standing_tokens = assistant.standing_tokens().await?;
    let hosts = Hosts {
        local: truth,
        edge: options
            .edge_docker
            .map(|command| Truth::docker(command, &options.image)),
    };
    let last = if hosts.edge.is_some() {
        QUESTIONS.len()
    } else {
        LAST_SIMULATED
    };
    let is_chosen = |number: &usize| options.only.is_empty() || options.only.contains(number);

    let (mut rows, mut done, mut calls, mut tokens) = (Vec::new(), 0, 0, 0);
    // A host that answers the reads wrongly may be someone's real one, so nothing is changed there.
    let mut is_home_lab = true;
    for number in (1..=last).filter(is_chosen) {
        let job = format!("{number}. {}", QUESTIONS[number - 1]);
        eprintln!("{job}");
        let outcome = match is_home_lab || number <= LAST_READ {
            true => script::run(number, &mut assistant, &hosts, &options.image).await,
            false => Err(anyhow!(
                "not tried: the answers so far do not show the home lab"
            )),
        };
        is_home_lab &= outcome.is_ok() || number > LAST_READ;
        let cost = std::mem::take(&mut assistant.spent);
        done += usize::from(outcome.is_ok());
        calls += cost.calls;
        tokens += cost.tokens;
        let verdict = outcome.map_or_else(
            |error| format!("**no**: {error:#}").replace('\n', " "),
            |()| "yes".into(),
        );
        rows.push([
            job,
            cost.calls.to_string(),
            cost.tokens.to_string(),
            cost.requests.to_string(),
            format!("{:.1}", cost.time.as_secs_f64()),
            format!("{:.1}", cost.arcanes_time.as_secs_f64()),
            verdict,
        ]);
    }
    let tried = rows.len();
    table(
        [
            "Job",
            "Calls",
            "Result tokens",
            "Requests",
            "Seconds",
            "Arcane's seconds",
            "Done",
        ],
        rows,
    );

    let mut targets = Targets::default();
    targets.at_least("Jobs done", done as f64, tried as f64, "");
    targets.at_most("Calls", calls as f64, MAX_CALLS, "");
    targets.at_most("Result tokens", tokens as f64, MAX_RESULT_TOKENS, "");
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
