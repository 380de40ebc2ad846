//! The terminal of one of arcane-mcp's helper containers, which speaks in commands and not in shell.

use std::time::Duration;

use axum::extract::ws::Message;

use super::{Answer, END_OF_INPUT, socket};
use crate::host::helper::{Fate, Helper};
use crate::host::{Container, Host};

/// A command as far as it has been typed, and the content that follows a `write`.
#[derive(Default)]
struct Typed {
    words: String,
    /// How many bytes of content are expected, once the words are whole.
    expected: Option<usize>,
    content: Vec<u8>,
}

impl Typed {
    /// Gives the command once all of it is there. Its answer begins before any content is read.
    fn take(&mut self, input: &str, printed: &mut String) -> Option<(String, Vec<u8>)> {
        if self.expected.is_some() {
            let mut keys = input.chars().filter_map(|key| u8::try_from(key).ok());
            while let Some(key) = keys.next() {
                // Ctrl-V makes the next key plain data. Any other control key is the terminal's own.
                self.content.extend(if key == 0x16 {
                    keys.next()
                } else {
                    Some(key).filter(|key| !key.is_ascii_control())
                });
            }
        } else if let Some(more) = input.strip_suffix("+\n") {
            self.words += more;
        } else if let Some(last) = input.strip_suffix(";\n") {
            self.words += last;
            *printed += &format!("\n<{}\n", self.words.split_whitespace().next()?);
            self.expected = Some(
                match self.words.split_whitespace().collect::<Vec<_>>()[..] {
                    [_, "write", _, bytes] => bytes.parse().ok()?,
                    _ => 0,
                },
            );
        }
        let whole = (self.expected? <= self.content.len()).then(|| std::mem::take(self))?;
        Some((whole.words, whole.content))
    }
}

pub fn open(host: &mut Host, container: &Container) -> Answer {
    let (id, mut helper, mut typed) = (
        container.id.clone(),
        Helper::new(container.service.volumes.clone()),
        Typed::default(),
    );
    socket(host, Duration::from_millis(500), move |host, input| {
        if input == END_OF_INPUT || !host.container(&id).ok()?.phase().is_up() {
            // The container lives only as long as its caller.
            host.stop(&id, 0).ok();
            return None;
        }
        let mut printed = String::new();
        if input.starts_with("exec ") {
            host.served_helpers.push(id.clone());
            printed += "\n>ready 0\n";
        } else if let Some((command, content)) = typed.take(input, &mut printed) {
            let Some(answer) = answer(host, &mut helper, &command, content) else {
                host.stop(&id, 0).ok();
                return None;
            };
            printed += &answer;
        }
        Some(Vec::from_iter(
            (!printed.is_empty()).then(|| Message::binary(printed.replace('\n', "\r\n"))),
        ))
    })
}

/// Nothing if the terminal breaks.
fn answer(host: &mut Host, helper: &mut Helper, command: &str, content: Vec<u8>) -> Option<String> {
    let mut words = command.split_whitespace();
    let (tag, verb) = (words.next()?, words.next()?);
    let summary = format!("{verb} {}", words.clone().next().unwrap_or_default());
    let rule = host.command_rule.as_ref();
    let fate = rule.map_or(Fate::Runs, |rule| rule(&summary));
    let args: Vec<Vec<u8>> = words
        .map(decoded)
        .chain((verb == "write").then_some(content))
        .collect();
    let mut run = || helper.run(host, verb, &args);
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
    Some(match result {
        Ok(output) => format!("{output}\n>{tag} 0 \n"),
        Err(cause) => format!("\n>{tag} 1 {cause}\n"),
    })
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
