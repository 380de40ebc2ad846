//! A proxy in front of an Arcane that counts its requests, and times how long it is busy with them.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use arcane_common::lock;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

const REQUEST_STARTS: [&str; 5] = ["GET /", "POST /", "PUT /", "PATCH /", "DELETE /"];
/// A WebSocket's ping with no content, which answers nothing.
const PING: &[u8] = &[0x89, 0];

pub struct Meter {
    pub url: String,
    log: Arc<Mutex<Log>>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Log {
    requests: usize,
    /// Each runs from a request, or a message on a socket, to the last byte of its answer.
    exchanges: Vec<Range<Instant>>,
}

pub struct Reading {
    pub requests: usize,
    /// The time in which at least one answer was awaited.
    pub busy: Duration,
}

impl Meter {
    /// `upstream` is `http://host:port`.
    pub async fn start(upstream: &str) -> Result<Self> {
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", socket.local_addr()?);
        let upstream = upstream.trim_start_matches("http://").to_owned();
        let log = Arc::<Mutex<Log>>::default();
        let shared = Arc::clone(&log);
        let listener = tokio::spawn(async move {
            while let Ok((caller, _)) = socket.accept().await {
                tokio::spawn(relay(caller, upstream.clone(), Arc::clone(&shared)));
            }
        });
        Ok(Self {
            url,
            log,
            _listener: AbortOnDropHandle::new(listener),
        })
    }

    /// What has passed since a moment. Requests count from the last reading.
    pub fn read(&self, since: Instant) -> Reading {
        let mut log = lock(&self.log);
        Reading {
            requests: std::mem::take(&mut log.requests),
            busy: covered(log.exchanges.clone(), since),
        }
    }
}

/// How much of the time after `since` lies in at least one of the ranges.
fn covered(mut ranges: Vec<Range<Instant>>, since: Instant) -> Duration {
    ranges.sort_by_key(|range| range.start);
    let (mut total, mut reached) = (Duration::ZERO, since);
    for range in ranges {
        total += range
            .end
            .saturating_duration_since(range.start.max(reached));
        reached = reached.max(range.end);
    }
    total
}

async fn relay(mut caller: TcpStream, upstream: String, log: Arc<Mutex<Log>>) -> Result<()> {
    let mut arcane = TcpStream::connect(upstream).await?;
    caller.set_nodelay(true)?;
    arcane.set_nodelay(true)?;
    let (mut asked, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut exchange, mut has_answer) = (None, true);
    loop {
        tokio::select! {
            length = caller.read(&mut asked) => {
                let bytes = &asked[..length?];
                ensure!(!bytes.is_empty(), "the caller has left");
                {
                    let (mut log, now) = (lock(&log), Instant::now());
                    let is_request = REQUEST_STARTS.iter().any(|start| bytes.starts_with(start.as_bytes()));
                    log.requests += usize::from(is_request);
                    if std::mem::take(&mut has_answer) {
                        exchange = Some(log.exchanges.len());
                        log.exchanges.push(now..now);
                    }
                }
                arcane.write_all(bytes).await?;
            }
            length = arcane.read(&mut answered) => {
                let bytes = &answered[..length?];
                ensure!(!bytes.is_empty(), "Arcane has left");
                if let Some(exchange) = exchange.filter(|_| bytes != PING) {
                    lock(&log).exchanges[exchange].end = Instant::now();
                }
                has_answer = true;
                caller.write_all(bytes).await?;
            }
        }
    }
}

/// Reads an address that a meter can stand in front of. It forwards raw TCP, so it takes no TLS and no sub-path.
pub fn plain_address(text: &str) -> Result<String> {
    let url = reqwest::Url::parse(text)?;
    ensure!(
        url.scheme() == "http" && url.path() == "/",
        "give http://host:port, with no path"
    );
    let (host, port) = url
        .host_str()
        .zip(url.port_or_known_default())
        .context("it names no host")?;
    Ok(format!("http://{host}:{port}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_that_two_answers_share_counts_once_and_earlier_time_not_at_all() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let ranges = vec![at(8)..at(9), at(0)..at(3), at(2)..at(5), at(3)..at(4)];
        assert_eq!(covered(ranges, at(1)), Duration::from_secs(5));
    }
}
