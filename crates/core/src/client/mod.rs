//! The HTTP client of one credential. Only the pipeline can reach it.

mod auth;
mod connection;
mod envelope;
pub(crate) mod failure;
mod request;
pub(crate) mod stream;

use std::sync::Arc;
use std::time::Duration;

use auth::Auth;
pub use auth::Credential;
pub use connection::Connection;
pub(crate) use connection::Link;
pub(crate) use request::{Attachment, Body, Content, Request, escape};
use reqwest::header::{CONTENT_DISPOSITION, CONTENT_TYPE, HeaderName, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use reqwest_websocket::{Upgrade, WebSocket};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::{Error, Fault, Result};

/// Before 2.8 each request with an API key costs Arcane 60 ms and 64 MB.
const MAX_SHORT_REQUESTS: usize = 4;
/// The largest reply that is held in memory. 5,000 containers take about 11 MB.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// A read waits out a 429 only if that is quicker than reporting it.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);
const MAX_RETRIES: u32 = 2;

#[derive(Debug)]
pub(crate) struct Client {
    link: Arc<Link>,
    auth: Auth,
    slots: Semaphore,
}

/// A successful answer.
pub(crate) enum Reply {
    /// Arcane's value without its envelope, always an object.
    Value(Value),
    /// Progress lines, still to be read.
    Stream(Response),
}

/// What the caller of [`Client::exchange`] wants of a successful response.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Json,
    File,
    Socket,
}

enum Received {
    /// The body, read in full, and the response that it came with.
    Whole(Response, Vec<u8>),
    Open(Response),
    Socket(Box<WebSocket>),
}

impl Client {
    pub fn new(link: Arc<Link>, credential: Credential) -> Self {
        Self { link, auth: Auth::new(credential), slots: Semaphore::new(MAX_SHORT_REQUESTS) }
    }

    pub async fn send(&self, request: &Request) -> Result<Reply> {
        match self.exchange(request, Wanted::Json).await? {
            Received::Open(response) => Ok(Reply::Stream(response)),
            received => interpret(request, received).map(Reply::Value),
        }
    }

    /// The body as it came.
    pub async fn bytes(&self, request: &Request) -> Result<Vec<u8>> {
        match self.exchange(request, Wanted::Json).await? {
            Received::Whole(response, body) if response.status().is_success() && !is_html(&response) => {
                Ok(body)
            }
            received => Err(mismatch(request, received)),
        }
    }

    /// A response whose body is still to be read.
    pub async fn download(&self, request: &Request) -> Result<Response> {
        match self.exchange(request, Wanted::File).await? {
            Received::Open(response) => Ok(response),
            received => Err(mismatch(request, received)),
        }
    }

    pub async fn socket(&self, request: &Request) -> Result<WebSocket> {
        match self.exchange(request, Wanted::Socket).await? {
            Received::Socket(socket) => Ok(*socket),
            received => Err(mismatch(request, received)),
        }
    }

    /// Sends the request, and again only where that cannot do anything twice.
    async fn exchange(&self, request: &Request, wanted: Wanted) -> Result<Received> {
        let mut rejected = None;
        let mut retries = 0;
        loop {
            let credential =
                if request.public { None } else { Some(self.auth.header(self, rejected.as_ref()).await?) };
            let may_retry = !request.writes && retries < MAX_RETRIES;
            let received = self.attempt(request, credential.clone(), wanted).await;
            match &received {
                // A 401 means that nothing was done, so a write may follow the new token too.
                Ok(Received::Whole(response, _))
                    if response.status() == StatusCode::UNAUTHORIZED && credential.is_some() =>
                {
                    if !self.auth.can_renew() || rejected.is_some() {
                        return received;
                    }
                    rejected = credential.map(|(_, value)| value);
                }
                Ok(Received::Whole(response, _))
                    if response.status() == StatusCode::TOO_MANY_REQUESTS && may_retry =>
                {
                    match retry_after(response) {
                        Some(pause) => tokio::time::sleep(pause).await,
                        None => return received,
                    }
                }
                // A kept connection may have been closed by a restart of Arcane.
                Err(error) if error.fault() == Fault::Unreachable && may_retry && retries == 0 => {}
                _ => return received,
            }
            retries += 1;
        }
    }

    /// One request with no credential and no retry, as a login needs it.
    async fn fetch_once(&self, request: &Request) -> Result<Value> {
        interpret(request, self.attempt(request, None, Wanted::Json).await?)
    }

    async fn attempt(
        &self,
        request: &Request,
        credential: Option<(HeaderName, HeaderValue)>,
        wanted: Wanted,
    ) -> Result<Received> {
        let address = self.link.address()?;
        let method = Method::try_from(request.method.as_str()).unwrap_or_default();
        let builder = self.link.http()?.request(method, format!("{address}{}", request.target()));
        let builder =
            credential.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        let builder = request
            .with_body(builder)
            .map_err(|error| Error::bad_call(format!("The file cannot be read: {error}.")))?;
        let receiving = receive(request, address, builder, wanted);
        if request.slow && request.patience.is_none() {
            return receiving.await;
        }
        // The clock starts once it is this request's turn.
        let _slot = self.slots.acquire().await;
        let timeout = self.link.connection.timeout.min(request.patience.unwrap_or(Duration::MAX));
        tokio::time::timeout(timeout, receiving)
            .await
            .unwrap_or_else(|_| Err(failure::timed_out(request, timeout)))
    }
}

async fn receive(
    request: &Request,
    address: &str,
    builder: RequestBuilder,
    wanted: Wanted,
) -> Result<Received> {
    let broken = |error| failure::from_transport(request, address, error);
    let mut response = if wanted == Wanted::Socket {
        let refused = |error| match error {
            reqwest_websocket::Error::Reqwest(error) => broken(error),
            other => Error::new(Fault::NotArcane, "The WebSocket handshake failed")
                .said(failure::chain(&other))
                .hint("A proxy in front of Arcane must pass WebSocket upgrades."),
        };
        let upgrade = builder.upgrade().send().await.map_err(refused)?;
        if upgrade.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(Received::Socket(Box::new(upgrade.into_websocket().await.map_err(refused)?)));
        }
        upgrade.into_inner()
    } else {
        builder.send().await.map_err(broken)?
    };

    let is_open = match wanted {
        Wanted::Json => {
            ["json-stream", "ndjson"].iter().any(|kind| header(&response, CONTENT_TYPE).contains(kind))
        }
        Wanted::File => !is_html(&response) || response.headers().contains_key(CONTENT_DISPOSITION),
        Wanted::Socket => false,
    };
    if is_open && response.status().is_success() {
        return Ok(Received::Open(response));
    }
    let announced = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    let mut body = Vec::with_capacity(if announced <= MAX_REPLY_BYTES {
        announced
    } else {
        return Err(too_large(request));
    });
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(too_large(request));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Received::Whole(response, body))
}

fn interpret(request: &Request, received: Received) -> Result<Value> {
    let Received::Whole(response, body) = received else { return Err(failure::cut_off(request)) };
    let status = response.status();
    let content_type = header(&response, CONTENT_TYPE);
    match serde_json::from_slice::<Value>(&body) {
        _ if status.is_redirection() => Err(foreign(request, &response)),
        Ok(value) if status.is_success() => envelope::unwrap(value),
        Ok(value) => Err(failure::from_reply(request, status.as_u16(), &value)),
        Err(_) if body.is_empty() && status.is_success() => Ok(json!({"status": "done"})),
        Err(_) if body.is_empty() && request.method == "HEAD" => {
            Err(failure::from_reply(request, status.as_u16(), &json!({})))
        }
        Err(error) if error.to_string().starts_with("recursion limit") => {
            Err(Error::new(Fault::Failed, "Arcane's reply is nested deeper than the limit of 128 levels."))
        }
        Err(_) if status.is_success() && content_type.contains("json") => Err(failure::cut_off(request)),
        Err(_)
            if status.is_success()
                && ["text/plain", "yaml"].iter().any(|kind| content_type.contains(kind)) =>
        {
            Ok(json!({"value": String::from_utf8_lossy(&body)}))
        }
        Err(_) => Err(foreign(request, &response)),
    }
}

/// The error for an answer that is not of the wanted kind.
fn mismatch(request: &Request, received: Received) -> Error {
    interpret(request, received).err().unwrap_or_else(|| {
        Error::new(Fault::NotArcane, "Arcane's answer is not of the kind that this route gives.")
            .hint("A proxy in front of Arcane must pass WebSocket upgrades and downloads.")
    })
}

fn foreign(request: &Request, response: &Response) -> Error {
    let location = Some(header(response, LOCATION)).filter(|location| !location.is_empty());
    failure::from_foreign(request, response.status().as_u16(), is_html(response), location)
}

fn too_large(request: &Request) -> Error {
    let cause = format!("Arcane's reply is over the limit of {} MiB", MAX_REPLY_BYTES >> 20);
    if request.writes {
        return failure::unknown_outcome(&cause);
    }
    Error::new(Fault::Failed, format!("{cause}.")).hint("Ask for less, with `limit` or `search`.")
}

fn retry_after(response: &Response) -> Option<Duration> {
    header(response, RETRY_AFTER)
        .parse()
        .ok()
        .map(Duration::from_secs)
        .filter(|pause| *pause <= MAX_RETRY_AFTER)
}

fn is_html(response: &Response) -> bool {
    header(response, CONTENT_TYPE).contains("text/html")
}

fn header(response: &Response, name: HeaderName) -> &str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
