//! Runs one command in a container. Arcane offers only a terminal, so the command is typed into a
//! shell, between two markers that fence its output and carry its exit code.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use reqwest_websocket::Message;
use serde_json::{Value, json};

use crate::client::failure::{reported, unknown_outcome};
use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

/// The most output that is kept. A command that prints more is cut off.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Line editors drop what goes beyond a limit, which is 1,024 characters in BusyBox.
const MAX_TYPED_LINE: usize = 500;

pub(super) async fn run(step: &Step) -> Result<Value> {
    // Reading the container also learns its secrets, which the output must not repeat.
    let container = step
        .call(
            "container.get",
            json!({"containerId": step.arg("containerId")}),
        )
        .await?;
    if container["state"]["status"] != "running" {
        return Err(Error::new(
            Fault::Failed,
            format!("The container is {}.", container.text("state.status")),
        )
        .hint("A command needs a running container; see `container.start`."));
    }
    let Some(mut socket) = step.socket(&[("shell", step.arg("shell"))]).await? else {
        step.plan(format!(
            "Run: {}",
            step.with_known(|known| known.scrubber())
                .text(step.arg("command"))
        ));
        return Ok(json!({}));
    };

    // Each marker is typed in two halves, so that the terminal's echo of the line never holds it whole.
    let nonce = uuid::Uuid::new_v4().simple().to_string();
    let (begin, end) = (format!("BEGIN{nonce}"), format!("END{nonce}:"));
    let command = quoted(step.arg("command"));
    let line = format!(
        "printf '%s%s\\n' BEGIN {nonce}; sh -c {command} </dev/null; printf '\\n%s%s:%d\\n' END {nonce} $?; exit\n"
    );
    socket
        .send(Message::Text(line))
        .await
        .map_err(|_| unknown_outcome("The terminal closed"))?;

    let limit = Duration::from_secs(step.args.number("timeoutSeconds").unsigned_abs());
    let (mut received, mut notices) = (Vec::new(), String::new());
    let reading = async {
        while let Some(Ok(message)) = socket.next().await {
            match message {
                Message::Binary(bytes) => received.extend_from_slice(&bytes),
                Message::Text(text) if notices.len() < MAX_OUTPUT_BYTES => notices += &text,
                _ => {}
            }
            let tail =
                String::from_utf8_lossy(&received[received.len().saturating_sub(4 * end.len())..]);
            if received.len() > MAX_OUTPUT_BYTES || exit_code(&tail, &end).is_some() {
                break;
            }
        }
    };
    let timed_out = tokio::time::timeout(limit, reading).await.is_err();

    let text = String::from_utf8_lossy(&received).replace("\r\n", "\n");
    let Some((_, after)) = text.split_once(&format!("{begin}\n")) else {
        return Err(reported(format!("{notices} {text}").trim())
            .context("The shell did not start.")
            .hint("The image may have no `shell` of that name."));
    };
    let output = step.scrub(after.split(&format!("\n{end}")).next().unwrap_or_default());
    if let Some(code) = exit_code(after, &end) {
        return Ok(json!({"exitCode": code, "output": output}));
    }
    let cause = match timed_out {
        true => format!("The command did not end within {limit:?} (`timeoutSeconds`)"),
        false if received.len() > MAX_OUTPUT_BYTES => {
            format!("The command printed more than the limit of {MAX_OUTPUT_BYTES} bytes")
        }
        false => "The terminal closed before the command ended".to_owned(),
    };
    Err(unknown_outcome(&cause)
        .details(json!({"output": crate::output::shorten(&output, 4_000)}))
        .hint("Check its effect before you run it again."))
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
