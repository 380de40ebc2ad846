//! `container.exec`. Arcane offers only a terminal, so the command is typed into a shell, between two
//! markers that fence its output and carry its exit code.

use std::time::Duration;

use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Frame, Planner, Request, Socket, Workflow, Writer, reported, unknown_outcome};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::model::{Container, Status};

/// The most output that is kept. The rest is read and dropped, since closing the terminal would end the command.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Room for the last marker and the exit code.
const TAIL_BYTES: usize = 200;
const MAX_QUOTED_CHARS: usize = 4_000;
/// Line editors drop what goes beyond a limit, which is 1,024 characters in BusyBox.
const MAX_TYPED_LINE: usize = 500;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    container_id: String,
    command: String,
    shell: String,
    timeout_seconds: u64,
}

pub struct Exec {
    terminal: Request,
    args: Args,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ran {
    exit_code: i64,
    output: Untrusted,
    /// How much more it printed.
    omitted_bytes: Option<usize>,
}

/// What a terminal has sent.
#[derive(Default)]
struct Received {
    /// The start of the output, and its latest bytes.
    output: Vec<u8>,
    /// How many bytes were dropped between the two.
    omitted: usize,
    /// Arcane's own messages.
    notices: String,
}

impl Workflow for Exec {
    type Args = Args;
    type Output = Ran;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        // Reading the container also teaches the gate its secrets, which the output must not repeat.
        let status = Container::get(cx, &args.container_id).await?.state.status;
        if status != Status::Running {
            return Err(
                Error::new(Fault::Failed, format!("The container is {status}."))
                    .hint("A command needs a running container; see `container.start`."),
            );
        }
        let terminal = cx.add(cx.own_request()).await?;
        cx.add_note(Untrusted::new(&args.command).after("Run: "));
        Ok(Self { terminal, args })
    }

    async fn apply(self, cx: &Writer) -> Result<Ran> {
        let mut socket = cx
            .write_socket(&self.terminal, &[("shell", &self.args.shell)])
            .await?;
        // Each marker is typed in two halves, so that the terminal's echo of the line never holds it whole.
        let nonce = uuid::Uuid::new_v4().simple().to_string();
        let (begin, end) = (format!("BEGIN{nonce}"), format!("END{nonce}:"));
        let command = quoted(&self.args.command);
        let line = format!(
            "printf '%s%s\\n' BEGIN {nonce}; sh -c {command} </dev/null; printf '\\n%s%s:%d\\n' END {nonce} $?; exit\n"
        );
        if !socket.send(line).await {
            return Err(unknown_outcome("The terminal closed"));
        }

        let (limit, mut received) = (
            Duration::from_secs(self.args.timeout_seconds),
            Received::default(),
        );
        let reading = tokio::time::timeout(limit, received.read_to(&end, &mut socket));
        let ending = cx.unless_interrupted(reading).await;
        let text = String::from_utf8_lossy(&received.output).replace("\r\n", "\n");
        let after_begin = text
            .split_once(&format!("{begin}\n"))
            .map(|(_, after)| after);
        if after_begin.is_none() && !received.is_silent() {
            let said = format!("{} {text}", received.notices);
            return Err(reported(said.trim())
                .context("The shell did not start.")
                .hint("The image may have no `shell` of that name."));
        }
        let after_begin = after_begin.unwrap_or_default();
        let mut output = after_begin
            .split(&format!("\n{end}"))
            .next()
            .unwrap_or_default();
        let mut omitted_bytes = None;
        if received.omitted > 0 {
            // The cut falls between lines or words, because the scrubber would not know half of a secret.
            let head = &output.as_bytes()[..output.len().saturating_sub(3 * TAIL_BYTES)];
            let last = |wanted| head.iter().rposition(|byte| *byte == wanted);
            let kept = last(b'\n').or(last(b' ')).unwrap_or(0);
            omitted_bytes = Some(received.omitted + output.len() - kept);
            output = &output[..kept];
        }
        let output = Untrusted::new(output);
        if let Some(exit_code) = exit_code(after_begin, &end) {
            return Ok(Ran {
                exit_code,
                output,
                omitted_bytes,
            });
        }
        let cause = match ending {
            Err(interruption) => interruption.message().trim_end_matches('.').to_owned(),
            Ok(Err(_)) => format!("The command did not end within {limit:?} (`timeoutSeconds`)"),
            Ok(Ok(())) => "The terminal closed before the command ended".to_owned(),
        };
        Err(unknown_outcome(&cause)
            .details(json!({"output": output.at_most(MAX_QUOTED_CHARS)}))
            .hint("Check its effect before you run it again."))
    }
}

impl Exec {
    /// Runs a command of our own with `sh`, and gives its exit code and its output. The plan must allow it.
    pub async fn run(cx: &Writer, container_id: &str, command: String) -> Result<(i64, Untrusted)> {
        let terminal = cx
            .request(
                "container.exec",
                json!({"containerId": container_id, "command": "sh"}),
            )
            .await?;
        let args = Args {
            command,
            ..terminal.decode()?
        };
        Self { terminal, args }
            .apply(cx)
            .await
            .map(|ran| (ran.exit_code, ran.output))
    }
}

impl Received {
    /// Reads until the exit code has come after the marker `end`, or no more can be had.
    async fn read_to(&mut self, end: &str, socket: &mut Socket) {
        while let Some(frame) = socket.next().await {
            match frame {
                Frame::Binary(bytes) => self.output.extend_from_slice(&bytes),
                Frame::Text(text) if self.notices.len() < MAX_OUTPUT_BYTES => self.notices += &text,
                Frame::Text(_) => {}
                Frame::TooLarge => break,
            }
            let tail_start = self.output.len().saturating_sub(TAIL_BYTES);
            let has_ended =
                exit_code(&String::from_utf8_lossy(&self.output[tail_start..]), end).is_some();
            if tail_start > MAX_OUTPUT_BYTES {
                self.omitted += self.output.drain(MAX_OUTPUT_BYTES..tail_start).len();
            }
            if has_ended {
                break;
            }
        }
    }

    /// With nothing at all, the command may have run and only its output be lost.
    fn is_silent(&self) -> bool {
        self.output.is_empty() && self.notices.is_empty()
    }
}

fn exit_code(text: &str, end: &str) -> Option<i64> {
    text.split_once(end)?
        .1
        .split_once('\n')?
        .0
        .trim()
        .parse()
        .ok()
}

/// One shell word that a terminal passes on unchanged: only printable ASCII and line ends, in short lines.
fn quoted(command: &str) -> String {
    let mut word = String::from("'");
    let mut line_start = 0;
    for byte in command.bytes() {
        match byte {
            b'\'' => word += "'\\''",
            b'\n' | b' '..=b'~' => word.push(char::from(byte)),
            other => word += &format!("'\"$(printf '\\{other:03o}')\"'"),
        }
        if byte == b'\n' {
            line_start = word.len();
        } else if word.len() - line_start > MAX_TYPED_LINE {
            word += "'\\\n'";
            line_start = word.len();
        }
    }
    word + "'"
}

#[cfg(all(test, unix))]
mod tests {
    use super::quoted;

    #[test]
    fn a_shell_reads_back_exactly_the_command_that_was_quoted() {
        let long = "x".repeat(3_000);
        for command in [
            "echo 'it''s' \"$HOME\" `id` !! \\",
            "a\tb\nc\x03\x04\r",
            "東京",
            &long,
        ] {
            let word = quoted(command);
            assert!(
                word.lines().all(|line| line.len() < 600
                    && line.bytes().all(|byte| (b' '..=b'~').contains(&byte)))
            );
            let printed = std::process::Command::new("sh")
                .args(["-c", &format!("printf %s {word}")])
                .output()
                .unwrap();
            assert_eq!(String::from_utf8(printed.stdout).unwrap(), command);
        }
    }
}
