//! Progress streams: one JSON object a line, in the shapes of every Arcane since 2.0.

use futures_util::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use tokio_util::io::StreamReader;

use arcane_common::json::Json;

/// The longest line of a stream.
pub const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Activity(String),
    Progress(String),
    /// Before 2.8 a stream has no last word. It ends well if this is the last that it says.
    PhaseComplete,
    Done,
    Failed(String),
    /// The stream cannot be read further, for this reason.
    Broken(String),
}

pub fn events(response: reqwest::Response) -> impl futures_util::Stream<Item = Event> + Send {
    let bytes = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other));
    let lines = FramedRead::new(
        bytes,
        AnyDelimiterCodec::new_with_max_length(vec![b'\n'], vec![], MAX_LINE_BYTES),
    );
    lines.filter_map(|line| {
        std::future::ready(match line {
            Ok(line) => parse(&String::from_utf8_lossy(&line)),
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => Some(Event::Broken(format!(
                "A line of the progress stream is over the limit of {MAX_LINE_BYTES} bytes"
            ))),
            Err(_) => Some(Event::Broken("The progress stream broke off".to_owned())),
        })
    })
}

fn parse(line: &str) -> Option<Event> {
    let Ok(object) = serde_json::from_str::<Value>(line) else {
        // 2.8 quotes its error as Go does, which is not JSON when the text holds colour codes.
        let error = line.trim().strip_prefix("{\"error\"")?;
        return Some(Event::Failed(
            error
                .trim_matches([':', ' ', '"', '}'])
                .replace("\\x1b", "\x1b"),
        ));
    };
    let error = ["error", "errorDetail.message", "error.message"].map(|path| object.text(path));
    Some(
        if let Some(error) = error.iter().find(|text| !text.is_empty()) {
            Event::Failed((*error).to_owned())
        } else if object.flag("done") {
            Event::Done
        } else if object["type"] == "activity" {
            Event::Activity(object.text("activityId").to_owned())
        } else if object["phase"] == "complete"
            || object["status"] == "complete"
            || object.text("status").starts_with("Status: ")
        {
            Event::PhaseComplete
        } else {
            let parts =
                ["log", "stream", "service", "id", "status"].map(|key| object.text(key).trim());
            let text = parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(" ");
            Event::Progress(if text.is_empty() {
                object.text("phase").to_owned()
            } else {
                text
            })
        },
    )
}

#[cfg(test)]
mod tests {
    use arcane_harness::{fuzz, text_of};

    use super::*;

    #[test]
    fn lines_of_old_and_new_servers_are_understood() {
        for (line, expected) in [
            (
                r#"{"type":"activity","activityId":"a1"}"#,
                Event::Activity("a1".into()),
            ),
            (
                r#"{"log":"Container web Started\n"}"#,
                Event::Progress("Container web Started".into()),
            ),
            (
                r#"{"phase":"service_status","service":"app","status":"Up"}"#,
                Event::Progress("app Up".into()),
            ),
            (
                r#"{"type":"deploy","phase":"complete"}"#,
                Event::PhaseComplete,
            ),
            (r#"{"status":"complete"}"#, Event::PhaseComplete),
            (
                r#"{"status":"Download complete","id":"3f"}"#,
                Event::Progress("3f Download complete".into()),
            ),
            (r#"{"done":true}"#, Event::Done),
            (r#"{"error":"no space"}"#, Event::Failed("no space".into())),
            (
                r#"{"errorDetail":{"message":"no space"}}"#,
                Event::Failed("no space".into()),
            ),
            (
                r#"{"error":"\x1b[31mno space"}"#,
                Event::Failed("\x1b[31mno space".into()),
            ),
        ] {
            assert_eq!(parse(line), Some(expected));
        }
        assert_eq!(parse("\r"), None);
    }

    #[test]
    fn no_line_panics_and_an_error_line_is_a_failure_however_it_goes_on() {
        const PIECES: [&str; 12] = [
            "{", "}", "\"", ":", ",", "\\", "\"log\"", "\"done\"", "true", "é", "\\x1b", "[",
        ];
        fuzz(5_000, text_of(&PIECES, 0..12), |tail| {
            parse(&tail);
            assert!(
                matches!(
                    parse(&format!("{{\"error\":\"x{tail}")),
                    Some(Event::Failed(_))
                ),
                "{tail}"
            );
        });
    }
}
