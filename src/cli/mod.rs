//! The command line. With no subcommand it serves MCP; the subcommands use the same pipeline by hand.

mod call;
mod catalog;
mod client_config;
mod doctor;
mod printing;
mod report;
mod serve;

use std::io::IsTerminal;
use std::num::NonZero;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use arcane_catalog::Generation;
use arcane_catalog::find;
use arcane_demo::Demo;
use arcane_engine::{Arcane, Principal};
use clap::{Arg, ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use printing::{print, print_value};
use tokio::runtime::{Builder, Runtime};

use crate::settings::declared::{AUDIT_LOG, Flag, GROUPS};
use crate::settings::{Settings, Source};
use crate::{http, logging};

/// The Arcane that `--demo` simulates: the routes of 2.8, with its restore bug mended.
const DEMO_VERSION: &str = "v2.9.0";
/// A few threads can send more requests than any Arcane can answer.
const MAX_HTTP_THREADS: usize = 4;

#[derive(Parser)]
#[command(version, about)]
#[command(
    after_help = "Credentials have no flags. Set ARCANE_API_KEY or ARCANE_API_KEY_FILE, or ARCANE_USERNAME and ARCANE_PASSWORD."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Find actions by what they do
    Find {
        #[arg(required = true)]
        query: Vec<String>,
        /// How many to show
        #[arg(long, default_value_t = find::DEFAULT_LIMIT)]
        limit: usize,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show an action's effect, route and parameters
    Describe {
        id: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Run an action
    Call(call::Arguments),
    /// Check the connection to Arcane and to each host, and say how to mend what fails
    Doctor {
        /// Print instead where this Arcane differs from the versions that are known, with none of your data
        #[arg(long)]
        report: bool,
    },
    /// Exit with 0 if the HTTP server at ARCANE_MCP_HTTP_ADDR answers, else with 1
    Health,
    /// Print the configuration for an MCP client: one that starts this program, or with --http one that connects to it
    Config { client: client_config::Client },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("arcane-mcp: {error:#}");
        ExitCode::from(2)
    })
}

fn run() -> Result<ExitCode> {
    // A client starts the server with no arguments, and building the parser would be a third of that start.
    let matches = (std::env::args_os().len() > 1).then(|| command().get_matches());
    let subcommand = matches
        .as_ref()
        .map(Cli::from_arg_matches)
        .transpose()?
        .and_then(|cli| cli.command);
    let source = source(matches.as_ref());
    let mut settings = Settings::read(&source)?;
    if subcommand.is_some() && std::io::stderr().is_terminal() && source.given(&AUDIT_LOG).is_none()
    {
        settings.engine.audit_log = false;
    }
    logging::init(settings.log_level);
    source
        .strangers()
        .iter()
        .for_each(|variable| tracing::warn!("{variable} is not a setting, and has no effect"));

    let runtime = runtime(settings.http && subcommand.is_none())?;
    let outcome = runtime.block_on(start(subcommand, settings));
    // A pending read of standard input would block an orderly shutdown.
    runtime.shutdown_background();
    outcome
}

/// Only the HTTP server has several callers. Elsewhere more threads would just cost time and memory.
fn runtime(serves_http: bool) -> std::io::Result<Runtime> {
    if !serves_http {
        return Builder::new_current_thread().enable_all().build();
    }
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    Builder::new_multi_thread()
        .worker_threads(cores.min(MAX_HTTP_THREADS))
        .enable_all()
        .build()
}

async fn start(subcommand: Option<Command>, mut settings: Settings) -> Result<ExitCode> {
    let _demo = if settings.demo {
        Some(start_demo(&mut settings).await?)
    } else {
        None
    };
    if matches!(subcommand, Some(Command::Doctor { .. })) {
        settings.engine.audit_log = false;
    }
    let registry = arcane_ops::registry().with_settings(settings.checkpoints.clone());
    let arcane = match settings.http && subcommand.is_none() {
        true => Arcane::for_strangers(settings.engine.clone(), registry),
        false => Arcane::new(settings.engine.clone(), registry),
    };
    let outcome = match subcommand {
        Some(subcommand) => dispatch(subcommand, &arcane, &settings).await,
        None => serve::run(&arcane, &settings)
            .await
            .map(|()| ExitCode::SUCCESS),
    };
    arcane.shut_down().await;
    outcome
}

async fn dispatch(
    subcommand: Command,
    arcane: &Arc<Arcane>,
    settings: &Settings,
) -> Result<ExitCode> {
    let session = arcane.session(Principal::local(settings.credential.clone()));
    match subcommand {
        Command::Call(arguments) => return call::run(&session, arguments, settings.demo).await,
        Command::Doctor { report: false } => return Ok(doctor::run(&session).await),
        Command::Doctor { report: true } => return Ok(report::run(&session).await),
        Command::Health => {
            if let Err(error) = http::probe(&settings.listener).await {
                eprintln!("arcane-mcp: {error:#}");
                // Docker reserves the status 2.
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::Find { query, limit, json } => {
            let answer =
                session
                    .catalog()
                    .await
                    .search()
                    .answer(session.policy(), &query.join(" "), limit);
            if json {
                print_value(&answer, true)
            } else {
                print(&catalog::found(&answer))
            }
        }
        Command::Describe { id, json } => match session.catalog().await.require(&id) {
            Ok(action) if json => {
                print_value(&crate::mcp::describe(action, session.policy()), true)
            }
            Ok(action) => print(&catalog::described(action, session.policy())),
            Err(error) => return Ok(call::fail(&error.into(), json)),
        },
        Command::Config { client } => client_config::print(client, settings)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "arcane-mcp", &mut script);
            print(&String::from_utf8_lossy(&script));
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn start_demo(settings: &mut Settings) -> Result<Demo> {
    let demo = Demo::start(arcane_demo::Options {
        document: Generation::V2.built_in(),
        version: DEMO_VERSION,
    })
    .await?;
    settings
        .engine
        .connection
        .set_address(demo.url())
        .map_err(anyhow::Error::msg)?;
    Ok(demo)
}

/// The subcommands, with a flag for each setting that has one.
fn command() -> clap::Command {
    let settings = GROUPS
        .iter()
        .flat_map(|(group, settings)| settings.iter().map(move |setting| (*group, setting)));
    let flags = settings.filter_map(|(group, setting)| {
        let default = if ["", "false"].contains(&setting.default) {
            String::new()
        } else {
            format!(", default {}", setting.default)
        };
        let help = format!(
            "{} [{}{default}]",
            setting.help.replace('`', ""),
            setting.variable
        );
        let flag = Arg::new(setting.variable)
            .long(setting.flag_name()?)
            .help(help)
            .help_heading(group)
            .global(true);
        Some(match setting.flag {
            Flag::Value(placeholder) => flag.value_name(placeholder),
            _ => flag
                .value_name("BOOL")
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true"),
        })
    });
    Cli::command().args(flags)
}

fn source(matches: Option<&ArgMatches>) -> Source {
    let settings = GROUPS
        .iter()
        .flat_map(|(_, settings)| *settings)
        .filter(|setting| setting.flag != Flag::Never);
    let flags = settings.filter_map(|setting| {
        Some((
            setting.variable,
            matches?.get_one::<String>(setting.variable)?.clone(),
        ))
    });
    let variables = std::env::vars_os().map(|(name, value)| {
        (
            name.to_string_lossy().into_owned(),
            value.to_string_lossy().into_owned(),
        )
    });
    Source::new(flags.collect(), variables)
}
