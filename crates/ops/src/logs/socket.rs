//! Reads a log socket to its end, which old servers never announce.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Frame, Reader, Request, Socket, reported};
use jiff::Timestamp;
use serde::Deserialize;
use tokio::time::{Instant, timeout};

use super::pieces::joined;

/// Arcane sends a batch when it has this many lines, when the log has ended, and every 400 ms.
pub const FULL_BATCH: usize = 50;
/// A smaller batch that comes this soon was not sent by that clock, so it is the last.
const BEFORE_THE_CLOCK: Duration = Duration::from_millis(200);
/// Enough to find what has arrived already, in case we were late in seeing the socket open.
const GRACE: Duration = Duration::from_millis(10);
/// Otherwise the end is a silence that outlasts the clock.
const SILENCE_AT_THE_END: Duration = Duration::from_millis(500);
/// An empty log sends nothing. Arcane 3 then closes the socket after 2 s, and older versions never do.
const SILENCE_AT_THE_START: Duration = Duration::from_millis(2_200);
/// While lines are known to be missing, a pause is only a pause, unless it lasts this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A slow link stretches every silence by the time that the socket took to open, up to this.
const LONGEST_LAG: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub struct Query {
    /// How many of Docker's pieces to ask for. Without it, the whole log.
    pub tail: Option<usize>,
    pub since: Option<Timestamp>,
    /// How far the log is known to go.
    pub reach: Option<Reach>,
}

/// The time of the newest line of stdout, and that of stderr.
#[derive(Clone, Copy, Default)]
pub struct Reach([Option<Timestamp>; 2]);

/// One line as it came, its pieces joined.
pub struct Entry {
    pub sequence: i64,
    pub time: Timestamp,
    pub is_stderr: bool,
    pub message: Untrusted,
}

#[derive(Clone, Copy, Default)]
pub struct Ending {
    pub count: usize,
    /// The log has older lines than `tail` let through, and the oldest that came may lack its start.
    pub is_cut: bool,
    /// Nothing but a silence after a full batch says that this was all.
    pub is_doubtful: bool,
    pub gap: Option<Gap>,
}

/// Why the lines may not be all.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gap {
    Silent,
    Timeout,
    Stopped,
    Lost(usize),
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Sent {
    seq: i64,
    level: String,
    message: String,
    timestamp: String,
    service: String,
}

/// What came next on a socket.
enum Next {
    Batch(Vec<Sent>),
    /// From a server that does not batch.
    Single(Sent),
    Silence,
    Closed,
}

/// Hands each line to `take`, all of stdout before stderr.
pub async fn drain(
    cx: &Reader,
    request: &Request,
    query: Query,
    mut take: impl FnMut(Entry),
) -> Result<Ending> {
    let started = Instant::now();
    let mut socket = open(cx, request, query).await?;
    let (opened, lag) = (Instant::now(), started.elapsed().min(LONGEST_LAG));
    let deadline = cx.config().connection.timeout;
    let is_cut = |pieces| query.tail.is_some_and(|tail| pieces >= tail);

    let (mut count, mut pieces, mut last_sequence) = (0, 0, 0);
    let (mut seen, mut was_full, mut is_at_known_end) = (Reach::default(), false, false);
    let mut patience = query.reach.map_or(SILENCE_AT_THE_START + lag, |_| deadline);
    let gap = loop {
        let has_all = query.reach.is_none_or(|reach| seen.covers(reach));
        let (sent, is_batch) = match next(&mut socket, patience).await? {
            Next::Batch(sent) => (sent, true),
            Next::Single(sent) => (vec![sent], false),
            Next::Silence if has_all => break (count == 0).then_some(Gap::Silent),
            // Arcane also drops a client that falls behind in a burst.
            Next::Closed if has_all && (!was_full || is_at_known_end || query.reach.is_none()) => {
                break None;
            }
            Next::Silence | Next::Closed => break Some(Gap::Stopped),
        };
        was_full = sent.len() >= FULL_BATCH;
        let is_last = is_batch && !was_full && opened.elapsed() < BEFORE_THE_CLOCK;
        for sent in sent {
            let (entry, its_pieces) = Entry::of(sent);
            (count, pieces) = (count + 1, pieces + its_pieces);
            last_sequence = last_sequence.max(entry.sequence);
            is_at_known_end = query.reach.is_some_and(|reach| reach.ends_with(&entry));
            seen.extend(&entry);
            take(entry);
        }
        // A swarm service has a tail for each of its tasks.
        if is_cut(pieces) && request.takes("containerId") {
            break None;
        }
        if started.elapsed() > deadline {
            break Some(Gap::Timeout);
        }
        patience = match query.reach {
            Some(reach) if !seen.covers(reach) => LONGEST_PAUSE.min(deadline),
            // Nothing comes after stderr.
            Some(reach) if reach.has_stderr() && request.takes("containerId") => GRACE,
            _ if is_last => GRACE,
            _ => SILENCE_AT_THE_END + lag,
        };
    };
    let lost = usize::try_from(last_sequence)
        .unwrap_or(0)
        .saturating_sub(count);
    Ok(Ending {
        count,
        is_cut: is_cut(pieces),
        is_doubtful: was_full && !is_cut(pieces) && query.reach.is_none(),
        gap: (lost > 0).then_some(Gap::Lost(lost)).or(gap),
    })
}

async fn open(cx: &Reader, request: &Request, query: Query) -> Result<Socket> {
    let tail = query.tail.map_or("all".to_owned(), |tail| tail.to_string());
    let query = [
        ("follow", "false"),
        ("format", "json"),
        ("timestamps", "true"),
        // Unbatched, a burst of 1,000 lines ends in a dropped connection.
        ("batched", "true"),
        ("tail", &tail),
        ("since", &distinct(query.since)),
    ];
    cx.socket(request, &query).await
}

async fn next(socket: &mut Socket, patience: Duration) -> Result<Next> {
    let next = match timeout(patience, socket.next()).await {
        Err(_) => Next::Silence,
        Ok(None) => Next::Closed,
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
    let sent = match &next {
        Next::Batch(sent) => sent.as_slice(),
        Next::Single(sent) => std::slice::from_ref(sent),
        Next::Silence | Next::Closed => &[],
    };
    match sent
        .iter()
        .find(|sent| sent.level == "error" && sent.service == "arcane")
    {
        Some(failure) => Err(reported(&failure.message)),
        None => Ok(next),
    }
}

/// A batch, a single entry, or text from a server that ignores `format`.
fn parse(frame: &str) -> Next {
    let single = |_| {
        Next::Single(serde_json::from_str(frame).unwrap_or_else(|_| Sent {
            message: frame.to_owned(),
            ..Sent::default()
        }))
    };
    serde_json::from_str(frame).map_or_else(single, Next::Batch)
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

impl Entry {
    /// The entry, and how many pieces Docker had it in.
    fn of(sent: Sent) -> (Self, usize) {
        let time = sent.timestamp.parse().unwrap_or_default();
        let (message, pieces) = joined(sent.message, time);
        let entry = Self {
            sequence: sent.seq,
            time,
            is_stderr: sent.level == "stderr",
            message: Untrusted::new(message),
        };
        (entry, pieces)
    }
}

impl Reach {
    pub fn of<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Self {
        let mut reach = Self::default();
        entries.into_iter().for_each(|entry| reach.extend(entry));
        reach
    }

    fn extend(&mut self, entry: &Entry) {
        let newest = &mut self.0[usize::from(entry.is_stderr)];
        *newest = (*newest).max(Some(entry.time));
    }

    fn has_stderr(self) -> bool {
        self.0[1].is_some()
    }

    fn covers(self, other: Self) -> bool {
        self.0.iter().zip(other.0).all(|(own, other)| *own >= other)
    }

    fn ends_with(self, entry: &Entry) -> bool {
        self.0[usize::from(entry.is_stderr)] == Some(entry.time)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Silent => f.write_str("No line came in 2 s, so the log is empty or slow to answer."),
            Self::Timeout => f.write_str(
                "The log did not end within ARCANE_MCP_TIMEOUT, so later lines are missing. Narrow it with `since`.",
            ),
            Self::Stopped => f.write_str("Arcane stopped sending, so lines may be lost. Try again."),
            Self::Lost(lines) => write!(f, "Arcane lost {lines} lines in a burst. Try again, or narrow it with `since`."),
        }
    }
}
