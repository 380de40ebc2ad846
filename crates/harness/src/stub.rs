//! A loopback server that stands in front of an Arcane, and for chosen requests misbehaves in its place.
//! It works on raw TCP, so that it can break a connection at any byte.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// The header lines, as they came.
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

/// What to do with a request.
#[derive(Debug, Clone)]
pub enum Act {
    /// Pass it on, WebSockets included.
    Forward,
    /// Write these bytes, which may be none, then end the connection that way.
    Raw(Vec<u8>, Ending),
    After(Duration, Box<Act>),
    /// Pass it on so that the work is done, but keep the answer and do this instead.
    ForwardUnheard(Box<Act>),
    /// Pass it on, and change the JSON of a successful answer.
    Edit(fn(&mut Value)),
    /// Pass on a WebSocket's handshake, then do this in the place of its frames.
    Upgraded(Box<Act>),
    /// Write these bytes, then go on.
    Write(Vec<u8>, Box<Act>),
    /// Write these bytes again and again, until the peer leaves.
    Endless(Vec<u8>),
    /// Wait until the gate is open, then go on.
    Behind(Gate, Box<Act>),
}

/// Holds requests back until the test says so, where a pause would depend on the machine's speed.
#[derive(Debug, Clone, Default)]
pub struct Gate(watch::Sender<bool>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Close,
    Reset,
    /// Keep the connection open, and say no more.
    Stall,
}

type Rule = Box<dyn FnMut(&Request) -> Act + Send>;

pub struct Stub {
    url: String,
    state: Arc<Mutex<State>>,
    listener: JoinHandle<()>,
    /// Keeps the port while the stub is stopped.
    parked: Option<TcpSocket>,
}

struct State {
    upstream: String,
    rule: Rule,
    seen: Vec<Request>,
    in_flight: usize,
}

impl Act {
    /// A whole response. `headers` are lines such as `Content-Type: text/html`.
    pub fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Self {
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let head = format!(
            "HTTP/1.1 {status} Stub\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
            body.as_ref().len()
        );
        Self::Raw([head.as_bytes(), body.as_ref()].concat(), Ending::Close)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::reply(
            status,
            &["Content-Type: application/json"],
            body.to_string(),
        )
    }
}

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub fn before(&self, act: Act) -> Act {
        Act::Behind(self.clone(), Box::new(act))
    }
}

impl Request {
    /// The path without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().filter_map(|line| line.split_once(':'));
        headers
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    }
}

impl Stub {
    /// Forwards everything to `upstream`, an `http://host:port` address, until it is given a rule.
    pub async fn start(upstream: &str) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}", socket.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State {
            upstream: upstream.to_owned(),
            rule: Box::new(|_| Act::Forward),
            seen: Vec::new(),
            in_flight: 0,
        }));
        let listener = tokio::spawn(listen(socket, Arc::clone(&state)));
        Self {
            url,
            state,
            listener,
            parked: None,
        }
    }

    /// Drops every connection, and refuses new ones until `resume`.
    pub async fn stop(&mut self) {
        self.listener.abort();
        let _ = (&mut self.listener).await;
        self.state.lock().unwrap().in_flight = 0;
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket
            .bind(self.url.trim_start_matches("http://").parse().unwrap())
            .expect("the same port");
        self.parked = Some(socket);
    }

    pub fn resume(&mut self) {
        let socket = self
            .parked
            .take()
            .expect("a stopped stub")
            .listen(1_024)
            .unwrap();
        self.listener = tokio::spawn(listen(socket, Arc::clone(&self.state)));
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn set_rule(&self, rule: impl FnMut(&Request) -> Act + Send + 'static) {
        self.state.lock().unwrap().rule = Box::new(rule);
    }

    /// Does `act` for every path that ends in `ending`, and forwards the rest.
    pub fn on(&self, ending: &'static str, act: Act) {
        self.set_rule(move |request| {
            if request.path().ends_with(ending) {
                act.clone()
            } else {
                Act::Forward
            }
        });
    }

    pub fn set_upstream(&self, upstream: &str) {
        upstream.clone_into(&mut self.state.lock().unwrap().upstream);
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().seen.clone()
    }

    /// How many requests had a path that ends in `ending`.
    pub fn count(&self, ending: &str) -> usize {
        self.requests()
            .iter()
            .filter(|request| request.path().ends_with(ending))
            .count()
    }

    /// How many connections are open.
    pub fn in_flight(&self) -> usize {
        self.state.lock().unwrap().in_flight
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn listen(socket: TcpListener, state: Arc<Mutex<State>>) {
    let mut connections = JoinSet::new();
    while let Ok((connection, _)) = socket.accept().await {
        let state = Arc::clone(&state);
        state.lock().unwrap().in_flight += 1;
        connections.spawn(async move {
            serve(connection, &state).await;
            let mut state = state.lock().unwrap();
            state.in_flight = state.in_flight.saturating_sub(1);
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn serve(connection: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut connection = BufReader::new(connection);
    let request = read_request(&mut connection).await?;
    let (mut act, upstream) = {
        let mut state = state.lock().unwrap();
        state.seen.push(request.clone());
        ((state.rule)(&request), state.upstream.clone())
    };
    loop {
        act = match act {
            Act::After(pause, then) => {
                tokio::time::sleep(pause).await;
                *then
            }
            Act::ForwardUnheard(then) => {
                let mut upstream = pass_on(&request, &upstream).await?;
                tokio::spawn(async move {
                    tokio::io::copy(&mut upstream, &mut tokio::io::sink()).await
                });
                *then
            }
            Act::Behind(gate, then) => {
                gate.0.subscribe().wait_for(|is_open| *is_open).await.ok()?;
                *then
            }
            Act::Write(bytes, then) => {
                connection.write_all(&bytes).await.ok()?;
                *then
            }
            Act::Endless(bytes) => loop {
                connection.write_all(&bytes).await.ok()?;
            },
            Act::Upgraded(then) => {
                let mut upstream = BufReader::new(pass_on(&request, &upstream).await?);
                let head = read_head(&mut upstream).await?.join("\r\n");
                Act::Write(format!("{head}\r\n\r\n").into(), then)
            }
            Act::Edit(edit) => {
                let mut answer = Vec::new();
                pass_on(&request, &upstream)
                    .await?
                    .read_to_end(&mut answer)
                    .await
                    .ok()?;
                edited(&answer, edit).unwrap_or(Act::Raw(answer, Ending::Close))
            }
            Act::Forward => {
                let mut upstream = pass_on(&request, &upstream).await?;
                return tokio::io::copy_bidirectional(&mut connection, &mut upstream)
                    .await
                    .ok()
                    .map(drop);
            }
            Act::Raw(bytes, ending) => {
                connection.write_all(&bytes).await.ok()?;
                return match ending {
                    Ending::Close => connection.shutdown().await.ok(),
                    Ending::Reset => connection.get_ref().set_zero_linger().ok(),
                    Ending::Stall => connection.read_to_end(&mut Vec::new()).await.ok().map(drop),
                };
            }
        };
    }
}

fn edited(answer: &[u8], edit: fn(&mut Value)) -> Option<Act> {
    let (_, body) = str::from_utf8(answer.strip_prefix(b"HTTP/1.1 200")?)
        .ok()?
        .split_once("\r\n\r\n")?;
    let mut body = serde_json::from_str(body).ok()?;
    edit(&mut body);
    Some(Act::json(200, &body))
}

/// The first line and the header lines.
async fn read_head(connection: &mut BufReader<TcpStream>) -> Option<Vec<String>> {
    let (mut lines, mut head) = (connection.lines(), Vec::new());
    while let Some(line) = lines
        .next_line()
        .await
        .ok()?
        .filter(|line| !line.is_empty())
    {
        head.push(line);
    }
    Some(head)
}

async fn read_request(connection: &mut BufReader<TcpStream>) -> Option<Request> {
    let head = read_head(connection).await?;
    let (first, headers) = head.split_first()?;
    let mut words = first.split(' ').map(str::to_owned);
    let mut request = Request {
        method: words.next()?,
        target: words.next()?,
        headers: headers.to_vec(),
        body: Vec::new(),
    };
    request.body = vec![
        0;
        request
            .header("content-length")
            .map_or(Some(0), |length| length.parse().ok())?
    ];
    connection.read_exact(&mut request.body).await.ok()?;
    Some(request)
}

/// One request for each connection, so that every request meets the rule.
async fn pass_on(request: &Request, upstream: &str) -> Option<TcpStream> {
    let mut upstream = TcpStream::connect(upstream.trim_start_matches("http://"))
        .await
        .ok()?;
    let close = if request.header("upgrade").is_some() {
        ""
    } else {
        "Connection: close\r\n"
    };
    let head = format!(
        "{} {} HTTP/1.1\r\n{}\r\n{close}\r\n",
        request.method,
        request.target,
        request.headers.join("\r\n")
    );
    upstream
        .write_all(&[head.as_bytes(), &request.body].concat())
        .await
        .ok()?;
    Some(upstream)
}
