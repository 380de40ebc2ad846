//! Receives a response within the limits, and reads it as a value or a failure.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{CONTENT_DISPOSITION, CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode};
use reqwest_websocket::{Upgrade, WebSocket};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::{Request, envelope, failure, lean};
use arcane_common::{Error, Fault, JsonLimits, Result};

/// The largest reply that is held in memory. 5,000 containers take about 11 MB.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// The parser itself stops at 128 levels.
const REPLY_LIMITS: JsonLimits = JsonLimits {
    values: 2_000_000,
    depth: usize::MAX,
};

/// A larger reply waits for one of a few places, so that many callers cannot fill the memory at once.
const LARGE_REPLY_BYTES: usize = 256 << 10;
static PLACES_FOR_LARGE_REPLIES: Semaphore = Semaphore::const_new(8);

/// What the sender of a request wants of a successful response.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    Json,
    File,
    Socket,
}

pub(crate) enum Received {
    /// The body, read in full, and the response that it came with.
    Whole(Response, Vec<u8>),
    Open(Response),
    Socket(Box<WebSocket>),
}

pub(crate) async fn receive(
    request: &Request,
    address: &str,
    builder: RequestBuilder,
    wanted: Wanted,
) -> Result<Received> {
    let broken = |error| failure::from_transport(request, address, error);
    let mut response = if wanted == Wanted::Socket {
        match Box::pin(upgrade(builder, broken)).await? {
            Ok(socket) => return Ok(Received::Socket(Box::new(socket))),
            Err(refusal) => refusal,
        }
    } else {
        builder.send().await.map_err(broken)?
    };

    let is_open = match wanted {
        Wanted::Json => ["json-stream", "ndjson"]
            .iter()
            .any(|kind| header(&response, CONTENT_TYPE).contains(kind)),
        Wanted::File => !is_html(&response) || response.headers().contains_key(CONTENT_DISPOSITION),
        Wanted::Socket => false,
    };
    if is_open && response.status().is_success() {
        return Ok(Received::Open(response));
    }
    let announced = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    let too_large = || over_limit(request, format_args!("{} MiB", MAX_REPLY_BYTES >> 20));
    if announced > MAX_REPLY_BYTES {
        return Err(too_large());
    }
    let mut body = Vec::with_capacity(announced.min(LARGE_REPLY_BYTES));
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(too_large());
        }
        if body.len() <= LARGE_REPLY_BYTES && body.len() + chunk.len() > LARGE_REPLY_BYTES {
            // The place goes with the response, which is kept until the body has been parsed.
            let place = PLACES_FOR_LARGE_REPLIES.acquire().await;
            response.extensions_mut().insert(Arc::new(place));
            body.reserve_exact(announced.saturating_sub(body.len()));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Received::Whole(response, body))
}

/// The socket, or the response that came in its place.
async fn upgrade(
    builder: RequestBuilder,
    broken: impl Fn(reqwest::Error) -> Error,
) -> Result<Result<WebSocket, Response>> {
    let refused = |error| match error {
        reqwest_websocket::Error::Reqwest(error) => broken(error),
        other => Error::new(Fault::NotArcane, "The WebSocket handshake failed")
            .said(failure::chain(&other))
            .hint("A proxy in front of Arcane must pass WebSocket upgrades."),
    };
    let response = builder.upgrade().send().await.map_err(refused)?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Ok(Err(response.into_inner()));
    }
    response.into_websocket().await.map(Ok).map_err(refused)
}

pub(crate) fn interpret(request: &Request, received: Received) -> Result<Value> {
    let Received::Whole(response, body) = received else {
        return Err(failure::cut_off(request));
    };
    let status = response.status();
    let content_type = header(&response, CONTENT_TYPE);
    let done = || json!({"status": "done"});
    let wants_less = !request.item_paths.is_empty() || request.enough_values.is_some();
    let parsed = if status.is_success() && wants_less {
        lean::parse(&body, request, REPLY_LIMITS.values)
    } else if let Some(limit) = REPLY_LIMITS.exceeded_by(&body) {
        return Err(over_limit(request, limit));
    } else {
        serde_json::from_slice(&body)
    };
    match parsed {
        _ if status.is_redirection() => Err(foreign(request, &response)),
        _ if status == StatusCode::TOO_MANY_REQUESTS => {
            Err(failure::throttled(retry_after(&response)))
        }
        Ok(value) if status.is_success() => envelope::unwrap(value),
        Ok(value) => Err(failure::from_reply(request, status.as_u16(), &value)),
        Err(_) if request.method == "HEAD" && !status.is_success() => {
            Err(failure::from_reply(request, status.as_u16(), &json!({})))
        }
        Err(_) if request.method == "HEAD" || status == StatusCode::NO_CONTENT => Ok(done()),
        Err(error) if error.is_data() => Err(over_limit(
            request,
            format_args!("{} values", REPLY_LIMITS.values),
        )),
        Err(error) if error.to_string().starts_with("recursion limit") => {
            Err(over_limit(request, "128 levels of nesting"))
        }
        Err(_) if status.is_success() && content_type.contains("json") => {
            Err(failure::cut_off(request))
        }
        Err(_) if status.is_success() && body.is_empty() && !is_html(&response) => Ok(done()),
        Err(_)
            if status.is_success()
                && ["text/plain", "yaml"]
                    .iter()
                    .any(|kind| content_type.contains(kind)) =>
        {
            Ok(json!({"value": String::from_utf8_lossy(&body)}))
        }
        Err(_) => Err(foreign(request, &response)),
    }
}

/// The error for an answer that is not of the wanted kind.
pub(crate) fn mismatch(request: &Request, received: Received) -> Error {
    interpret(request, received).err().unwrap_or_else(|| {
        Error::new(
            Fault::NotArcane,
            "Arcane's answer is not of the kind that this route gives.",
        )
        .hint("A proxy in front of Arcane must pass WebSocket upgrades and downloads.")
    })
}

fn foreign(request: &Request, response: &Response) -> Error {
    let location = Some(header(response, LOCATION)).filter(|location| !location.is_empty());
    failure::from_foreign(
        request,
        response.status().as_u16(),
        is_html(response),
        location,
    )
}

fn over_limit(request: &Request, limit: impl std::fmt::Display) -> Error {
    let cause = format!("Arcane's reply is over the limit of {limit}");
    if request.writes {
        return failure::unknown_outcome(&cause);
    }
    Error::new(Fault::Failed, format!("{cause}.")).hint("Ask for less, with `limit` or `search`.")
}

pub(crate) fn retry_after(response: &Response) -> Option<Duration> {
    header(response, RETRY_AFTER)
        .parse()
        .ok()
        .map(Duration::from_secs)
}

pub(crate) fn is_html(response: &Response) -> bool {
    header(response, CONTENT_TYPE).contains("text/html")
}

fn header(response: &Response, name: HeaderName) -> &str {
    response
        .headers()
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}
