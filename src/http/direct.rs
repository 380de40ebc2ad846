//! The HTTP side of a [`DirectCall`]: the headers that it must come with, and its response.

use axum::body::Body;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{Stream, StreamExt, stream};
use rmcp::model::ServerJsonRpcMessage;

use crate::mcp::DirectCall;

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const OF_SESSIONS: [HeaderName; 2] = [
    HeaderName::from_static("mcp-session-id"),
    HeaderName::from_static("last-event-id"),
];
const JSON: &str = "application/json";

/// The call in a request whose headers agree with its body and leave no doubt.
pub fn recognise(request: &Parts, body: &[u8]) -> Option<DirectCall> {
    let headers = &request.headers;
    let accepted = sole(headers, ACCEPT)?.split(',').map(str::trim);
    let is_plain = request.method == Method::POST
        && sole(headers, METHOD)? == "tools/call"
        && sole(headers, VERSION)? == DirectCall::VERSION.as_str()
        && sole(headers, CONTENT_TYPE)?.split(';').next()? == JSON
        && [JSON, "text/event-stream"]
            .iter()
            .all(|kind| accepted.clone().any(|given| given == *kind))
        && !OF_SESSIONS.iter().any(|name| headers.contains_key(name));
    let tool = sole(headers, NAME).filter(|_| is_plain)?;
    DirectCall::parse(body).filter(|call| call.tool() == tool)
}

/// Plain JSON, unless progress comes first. Nothing if there is no message at all.
pub async fn respond(
    mut messages: impl Stream<Item = ServerJsonRpcMessage> + Unpin + Send + 'static,
) -> Option<Response> {
    let first = messages.next().await?;
    if !matches!(first, ServerJsonRpcMessage::Notification(_)) {
        let mut response = Response::new(Body::from(serde_json::to_vec(&first).ok()?));
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        return Some(response);
    }
    let events = stream::iter([first])
        .chain(messages)
        .map(|message| Event::default().json_data(message));
    Some(
        (
            [("x-accel-buffering", "no")],
            Sse::new(events).keep_alive(KeepAlive::new()),
        )
            .into_response(),
    )
}

fn sole(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values
        .next()
        .filter(|_| values.next().is_none())?
        .to_str()
        .ok()
}
