//! The terminal of one of arcane-mcp's helper containers, which speaks in commands and not in shell.

use std::time::Duration;

use axum::extract::ws::Message;

use super::{Answer, END_OF_INPUT, socket};
use crate::host::helper::{Fate, Helper};
use crate::host::{Container, Host};

pub fn open(host: &mut Host, container: &Container) -> Answer {
    let (id, mut helper, mut words) = (
        container.id.clone(),
        Helper::new(container.service.volumes.clone()),
        String::new(),
    );
    socket(host, Duration::from_millis(20), move |host, input| {
        if input == END_OF_INPUT || !host.container(&id).ok()?.phase().is_up() {
            // The container lives only as long as its caller.
            host.stop(&id, 0).ok();
            return None;
        }
        let mut printed = String::new();
        for line in input.lines() {
            if line.starts_with("exec ") {
                host.served_helpers.push(id.clone());
                printed += "\n>ready 0\n";
            } else if let Some(more) = line.strip_suffix('+') {
                words += more;
            } else if let Some(last) = line.strip_suffix(';') {
                let command = std::mem::take(&mut words) + last;
                let Some(answer) = answer(host, &mut helper, &command) else {
                    host.stop(&id, 0).ok();
                    return None;
                };
                printed += &answer;
            }
        }
        Some(Vec::from_iter(
            (!printed.is_empty()).then(|| Message::binary(printed.replace('\n', "\r\n"))),
        ))
    })
}

/// Nothing if the terminal breaks.
fn answer(host: &mut Host, helper: &mut Helper, command: &str) -> Option<String> {
    let mut words = command.split_whitespace();
    let (tag, verb) = (words.next()?, words.next()?);
    let summary = format!("{verb} {}", words.clone().next().unwrap_or_default());
    let rule = host.command_rule.as_ref();
    let fate = rule.map_or(Fate::Runs, |rule| rule(&summary));
    let mut run = || helper.run(host, verb, &words.clone().map(decoded).collect::<Vec<_>>());
    let result = match fate {
        Fate::Runs => run(),
        Fate::Fails => Err("No space left on device".to_owned()),
        Fate::Hangs => return Some(String::new()),
        Fate::BreaksTerminal => return None,
        Fate::RunsAndBreaksTerminal => {
            run().ok();
            return None;
        }
    };
    let (status, output) = match result {
        Ok(output) => (0, output),
        Err(cause) => (1, cause),
    };
    Some(format!("\n<{tag}\n{output}\n>{tag} {status}\n"))
}

/// A backslash is followed by a byte in four octal digits.
fn decoded(word: &str) -> Vec<u8> {
    let mut pieces = word.split('\\');
    let plain = pieces.next().unwrap_or_default().bytes();
    let escaped = pieces.filter_map(|piece| piece.split_at_checked(4));
    plain
        .chain(
            escaped.flat_map(|(octal, rest)| {
                u8::from_str_radix(octal, 8).into_iter().chain(rest.bytes())
            }),
        )
        .collect()
}
