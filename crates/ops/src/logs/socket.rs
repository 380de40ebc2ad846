//! Reads a log socket to its end, which old servers never announce.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Frame, Reader, Request, Socket, reported};
use jiff::Timestamp;
use serde::Deserialize;
use tokio::time::{Instant, timeout};

use super::line::Line;

/// Arcane sends a batch when it has this many lines, and otherwise every 400 ms.
const FULL_BATCH: usize = 50;
/// An empty log sends nothing, so only this much silence tells it from a slow one.
const SILENCE_OF_EMPTY_LOG: Duration = Duration::from_secs(2);
/// Once the newest line has come, the silences that count as the end: after a full batch, and after a part of one.
const SILENCE_AFTER_FULL_BATCH: Duration = Duration::from_millis(900);
const SILENCE_AFTER_LAST_BATCH: Duration = Duration::from_millis(500);
/// Until then a pause is only a pause, unless it lasts this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub struct Query {
    /// Without it, the whole log.
    pub tail: Option<usize>,
    pub since: Option<Timestamp>,
}

pub struct Ending {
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

/// What came next on a socket.
enum Next {
    Entries(Vec<Entry>),
    Silence,
    Closed,
}

/// Hands each line, scrubbed, to `take`.
pub async fn read(
    cx: &Reader,
    request: &Request,
    source: &str,
    query: &Query,
    mut take: impl FnMut(Line),
) -> Result<Ending> {
    let Some(newest) = newest_time(cx, request, query).await? else {
        return Ok(Ending {
            count: 0,
            note: None,
        });
    };
    let started = Instant::now();
    // Unbatched, a burst of 1,000 lines ends in a dropped connection.
    let mut socket = open(cx, request, query, true).await?;
    // A slow link stretches every pause.
    let lag = started.elapsed();

    let is_one_container = request.takes("containerId");
    let deadline = cx.config().connection.timeout;
    // A private key spans lines, and the other stream's lines can come between them.
    let mut screens = [cx.screen(), cx.screen()];
    let (mut count, mut last_sequence, mut has_newest, mut was_full) = (0, 0, false, false);
    let interruption = loop {
        if is_one_container && query.tail.is_some_and(|tail| count >= tail) {
            break None;
        }
        if started.elapsed() > deadline {
            break Some(
                "The log did not end within ARCANE_MCP_TIMEOUT, so later lines are missing. Narrow it with `since`.",
            );
        }
        let patience = match (has_newest, was_full) {
            (false, _) => LONGEST_PAUSE.min(deadline),
            (true, true) => SILENCE_AFTER_FULL_BATCH + lag,
            (true, false) => SILENCE_AFTER_LAST_BATCH + lag,
        };
        let entries = match next(&mut socket, patience).await? {
            Next::Entries(entries) => entries,
            Next::Silence if has_newest => break None,
            Next::Closed if has_newest && !was_full => break None,
            Next::Silence | Next::Closed => {
                break Some("Arcane stopped sending, so lines may be lost. Try again.");
            }
        };
        was_full = entries.len() >= FULL_BATCH;
        for entry in entries {
            let (time, is_stderr) = (entry.time(), entry.level == "stderr");
            count += 1;
            last_sequence = last_sequence.max(entry.seq);
            has_newest |= time >= newest;
            let (task, message) = split_swarm_labels(&entry.message);
            let text = screens[usize::from(is_stderr)].line(&Untrusted::new(message));
            take(Line {
                time,
                sequence: entry.seq,
                is_stderr,
                source: task.unwrap_or(source).to_owned(),
                text,
            });
        }
    };
    let lost = usize::try_from(last_sequence)
        .unwrap_or(0)
        .saturating_sub(count);
    let gap = (lost > 0).then(|| {
        format!("Arcane lost {lost} lines in a burst. Try again, or narrow it with `since`.")
    });
    Ok(Ending {
        count,
        note: gap.or(interruption.map(str::to_owned)),
    })
}

/// The time of the log's last line, which Docker finds at once. Nothing if the log is empty.
async fn newest_time(cx: &Reader, request: &Request, query: &Query) -> Result<Option<Timestamp>> {
    let started = Instant::now();
    let mut socket = open(
        cx,
        request,
        &Query {
            tail: Some(1),
            ..*query
        },
        false,
    )
    .await?;
    Ok(
        match next(&mut socket, SILENCE_OF_EMPTY_LOG + started.elapsed()).await? {
            Next::Entries(entries) => entries.first().map(Entry::time),
            Next::Silence | Next::Closed => None,
        },
    )
}

async fn open(cx: &Reader, request: &Request, query: &Query, batched: bool) -> Result<Socket> {
    let tail = query.tail.map_or("all".to_owned(), |tail| tail.to_string());
    let (since, batched) = (distinct(query.since), batched.to_string());
    let fixed = [
        ("follow", "false"),
        ("format", "json"),
        ("timestamps", "true"),
    ];
    cx.socket(
        request,
        &[
            &fixed[..],
            &[("batched", &batched), ("tail", &tail), ("since", &since)],
        ]
        .concat(),
    )
    .await
}

async fn next(socket: &mut Socket, patience: Duration) -> Result<Next> {
    let entries = match timeout(patience, socket.next()).await {
        Err(_) => return Ok(Next::Silence),
        Ok(None) => return Ok(Next::Closed),
        Ok(Some(Frame::Text(frame))) => parse(&frame),
        Ok(Some(Frame::Binary(frame))) => parse(&String::from_utf8_lossy(&frame)),
        Ok(Some(Frame::TooLarge)) => {
            return Err(Error::new(
                Fault::Failed,
                "A frame of the log is over the limit of 16 MiB.",
            )
            .hint("Ask for less with `since` or `tail`."));
        }
    };
    match entries
        .iter()
        .find(|entry| entry.level == "error" && entry.service == "arcane")
    {
        Some(failure) => Err(reported(&failure.message)),
        None => Ok(Next::Entries(entries)),
    }
}

impl Entry {
    fn time(&self) -> Timestamp {
        self.timestamp.parse().unwrap_or_default()
    }
}

/// A batch, a single entry, or text from a server that ignores `format`.
fn parse(frame: &str) -> Vec<Entry> {
    let single = || {
        serde_json::from_str(frame).unwrap_or_else(|_| Entry {
            message: frame.to_owned(),
            ..Entry::default()
        })
    };
    serde_json::from_str(frame).unwrap_or_else(|_| vec![single()])
}

/// `since` for Docker, with nanoseconds of its own: Arcane serves identical requests from one source,
/// and whoever joins late misses the first lines.
fn distinct(since: Option<Timestamp>) -> String {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    let nanoseconds = std::process::id()
        .wrapping_mul(1_000)
        .wrapping_add(REQUESTS.fetch_add(1, Ordering::Relaxed))
        % 1_000_000;
    format!(
        "{}.{nanoseconds:09}",
        since.map_or(1, |since| since.as_second().max(1))
    )
}

/// A swarm service's line begins with labels, of which the start of the task's ID is worth keeping.
fn split_swarm_labels(message: &str) -> (Option<&str>, &str) {
    if !message.starts_with("com.docker.swarm.") {
        return (None, message);
    }
    let (labels, text) = message.split_once(' ').unwrap_or((message, ""));
    (
        labels
            .split_once("task.id=")
            .and_then(|(_, id)| id.get(..6)),
        text,
    )
}
