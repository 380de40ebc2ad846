//! Reads a log socket to its end, which old servers never announce.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use jiff::Timestamp;
use reqwest_websocket::Message;
use serde::Deserialize;
use tokio::time::{Instant, timeout};

use super::Line;
use crate::Result;
use crate::client::failure::reported;
use crate::output::{shorten, without_escapes};
use crate::pipeline::Step;

/// Arcane sends a batch when it has this many lines, and otherwise every 400 ms.
const FULL_BATCH: usize = 50;
/// The silences that count as the end: before any line, after a full batch, and after a part of one.
const SILENCE_AT_START: Duration = Duration::from_millis(2_000);
const SILENCE_AFTER_FULL_BATCH: Duration = Duration::from_millis(900);
const SILENCE_AFTER_LAST_BATCH: Duration = Duration::from_millis(500);
const MAX_LINE_CHARS: usize = 4_000;

pub(super) struct Query {
    /// Without it, the whole log.
    pub tail: Option<usize>,
    pub since: Option<Timestamp>,
}

pub(super) struct Ending {
    pub count: usize,
    /// Why the lines may not be all.
    pub note: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Entry {
    seq: i64,
    level: String,
    message: String,
    timestamp: String,
    service: String,
}

/// Hands each line, scrubbed, to `take`.
pub(super) async fn read(
    step: &Step,
    source: &str,
    query: &Query,
    mut take: impl FnMut(Line),
) -> Result<Ending> {
    let tail = query.tail.map_or("all".to_owned(), |tail| tail.to_string());
    let since = distinct(query.since);
    // Unbatched, a burst of 1,000 lines ends in a dropped connection.
    let fixed = [("follow", "false"), ("format", "json"), ("batched", "true"), ("timestamps", "true")];
    let started = Instant::now();
    let socket = step.socket(&[&fixed[..], &[("tail", &tail), ("since", &since)]].concat()).await?;
    let Some(mut socket) = socket else { return Ok(Ending { count: 0, note: None }) };
    // A slow link stretches every pause.
    let lag = started.elapsed();

    let is_one_container = step.args.contains_key("containerId");
    // A private key spans lines, and the other stream's lines can come between them.
    let mut scrubbers = [step.scrubber(), step.scrubber()];
    let (mut count, mut last_sequence, mut silence) = (0, 0, SILENCE_AT_START);
    let interruption = loop {
        if is_one_container && query.tail.is_some_and(|tail| count >= tail) {
            break None;
        }
        if started.elapsed() > step.config().connection.timeout {
            break Some(
                "The log did not end within ARCANE_MCP_TIMEOUT, so later lines are missing. Narrow it with `since`.",
            );
        }
        let text = match timeout(silence + lag, socket.next()).await {
            Ok(Some(Ok(Message::Text(text)))) => text,
            Err(_) | Ok(Some(Ok(Message::Close { .. }))) => break None,
            Ok(Some(Ok(_))) => continue,
            Ok(_) if silence == SILENCE_AFTER_FULL_BATCH => {
                break Some("Arcane dropped the connection, so later lines may be lost.");
            }
            Ok(_) => break None,
        };
        let entries = parse(&text);
        silence =
            if entries.len() >= FULL_BATCH { SILENCE_AFTER_FULL_BATCH } else { SILENCE_AFTER_LAST_BATCH };
        for entry in entries {
            if entry.level == "error" && entry.service == "arcane" {
                return Err(reported(&entry.message));
            }
            count += 1;
            last_sequence = last_sequence.max(entry.seq);
            let is_stderr = entry.level == "stderr";
            let text = without_escapes(without_swarm_labels(&entry.message));
            let scrubber = &mut scrubbers[usize::from(is_stderr)];
            let text = shorten(
                &scrubber.as_mut().map_or((*text).into(), |scrubber| scrubber.line(&text)),
                MAX_LINE_CHARS,
            );
            take(Line {
                time: entry.timestamp.parse().unwrap_or_default(),
                sequence: entry.seq,
                is_stderr,
                source: source.to_owned(),
                text,
            });
        }
    };
    let lost = usize::try_from(last_sequence).unwrap_or(0).saturating_sub(count);
    let gap = (lost > 0)
        .then(|| format!("Arcane lost {lost} lines in a burst. Try again, or narrow it with `since`."));
    Ok(Ending { count, note: interruption.map(str::to_owned).or(gap) })
}

/// A batch, a single entry, or text from a server that ignores `format`.
fn parse(frame: &str) -> Vec<Entry> {
    let single = || {
        serde_json::from_str(frame)
            .unwrap_or_else(|_| Entry { message: frame.to_owned(), ..Entry::default() })
    };
    serde_json::from_str(frame).unwrap_or_else(|_| vec![single()])
}

/// `since` for Docker, with nanoseconds of its own: Arcane serves identical requests from one source,
/// and whoever joins late misses the first lines.
fn distinct(since: Option<Timestamp>) -> String {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    let nanoseconds =
        std::process::id().wrapping_mul(1_000).wrapping_add(REQUESTS.fetch_add(1, Ordering::Relaxed))
            % 1_000_000;
    format!("{}.{nanoseconds:09}", since.map_or(1, |since| since.as_second().max(1)))
}

fn without_swarm_labels(message: &str) -> &str {
    if message.starts_with("com.docker.swarm.") {
        message.split_once(' ').map_or("", |(_, text)| text)
    } else {
        message
    }
}
