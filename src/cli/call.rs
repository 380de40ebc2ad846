//! `call`: runs one action from a terminal or a script.

use std::io::{IsTerminal, stderr, stdin};
use std::mem::replace;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use arcane_catalog::Confirm;
use arcane_common::lock;
use arcane_common::text::shorten;
use arcane_common::{Fault, Object};
use arcane_engine::{
    Answer, Call, CallOptions, Caller, Failure, Origin, Progress, Question, Session, aligned,
};
use serde_json::{Value, json};

use super::printing::print_value;
use crate::signals;

/// Work that ends sooner than this shows no progress.
const QUIET_START: Duration = Duration::from_millis(500);
const CLEAR_LINE: &str = "\r\x1b[2K";

#[derive(clap::Args)]
pub struct Arguments {
    /// The action, such as container.list
    id: String,
    /// Its parameters. A list or an object is JSON, and set.NAME=value fills one member of an object
    #[arg(value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// Agree to a destructive action or a reveal
    #[arg(long = "confirm")]
    confirmed: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(session: &Session, arguments: Arguments, simulated: bool) -> Result<ExitCode> {
    let origin = Origin {
        message: "tool call",
        surface: "cli",
        tool: "call".to_owned(),
    };
    let call = Call {
        action: arguments.id,
        params: parse_params(&arguments.params)?,
        confirm: arguments.confirmed,
        options: CallOptions::unhurried(session.config()),
        origin,
    };
    if simulated && stderr().is_terminal() {
        eprintln!("This is a simulated Arcane. It starts afresh for each command.\n");
    }
    let terminal = Terminal {
        began: Instant::now(),
        last_line: Mutex::default(),
    };
    let stop = signals::stop_requested()?;
    let outcome = tokio::select! {
        outcome = session.call(call, &terminal) => outcome,
        () = stop => {
            eprintln!("\nInterrupted. What Arcane has begun goes on, and an upgrade finishes or rolls back first.");
            return Ok(ExitCode::from(130));
        }
    };
    if stderr().is_terminal() {
        eprint!("{CLEAR_LINE}");
    }
    Ok(match outcome {
        Ok(reply) => {
            print_value(&reply.value, arguments.json);
            ExitCode::SUCCESS
        }
        Err(error)
            if error.fault() == Fault::Unconfirmed
                && session.policy().confirm != Confirm::Human =>
        {
            fail(
                &error.with_hint("To go ahead, run it again with --confirm."),
                arguments.json,
            )
        }
        Err(error) => fail(&error, arguments.json),
    })
}

pub fn fail(error: &Failure, json: bool) -> ExitCode {
    if json {
        print_value(&error.to_object(), true)
    } else {
        eprintln!("{}", aligned(error.facts()))
    }
    ExitCode::FAILURE
}

/// Every value goes in as text, and the pipeline gives it the type that its schema wants.
fn parse_params(pairs: &[String]) -> Result<Object> {
    let mut params = Object::new();
    for (position, pair) in pairs.iter().enumerate() {
        let Some((name, value)) = pair.split_once('=') else {
            bail!("parameter {} must read NAME=VALUE", position + 1)
        };
        let (holder, name) = match name.split_once('.') {
            Some((object, member)) => (
                params.entry(object).or_insert(json!({})).as_object_mut(),
                member,
            ),
            None => (Some(&mut params), name),
        };
        match holder {
            Some(holder) if !holder.contains_key(name) => {
                holder.insert(name.to_owned(), Value::from(value))
            }
            _ => bail!("{name} is given twice"),
        };
    }
    Ok(params)
}

struct Terminal {
    began: Instant,
    last_line: Mutex<String>,
}

impl Caller for Terminal {
    async fn ask(&self, question: &Question) -> Answer {
        if !stdin().is_terminal() || !stderr().is_terminal() {
            return Answer::CannotAsk;
        }
        eprint!("{}\nGo ahead? [y/N] ", question.text);
        let typed = tokio::task::spawn_blocking(|| stdin().lines().next()?.ok())
            .await
            .ok()
            .flatten()
            .unwrap_or_default();
        if ["y", "yes"].contains(&typed.trim().to_lowercase().as_str()) {
            Answer::Yes
        } else {
            Answer::No
        }
    }

    async fn progress(&self, progress: Progress) {
        let line = shorten(progress.message.lines().next().unwrap_or_default(), 78);
        match stderr().is_terminal() {
            _ if self.began.elapsed() < QUIET_START => {}
            true => eprint!("{CLEAR_LINE}{line}"),
            // Work that waits says so again and again, which a log needs only once.
            false if replace(&mut *lock(&self.last_line), line.clone()) == line => {}
            false => eprintln!("{line}"),
        }
    }
}
