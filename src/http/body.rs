//! Reads a request's body whole, within the limits on its size, its shape and the time that it takes.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::time::timeout;

use super::account::Account;
use super::refusal::Refusal;
use crate::mcp::MESSAGE_LIMITS;

/// While Arcane gives no verdicts, anyone can have a body read.
const MAX_UNPROVEN_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    pub time: Duration,
}

/// Passes a request on once its whole body has come.
pub async fn read(
    State(limits): State<Limits>,
    Extension(account): Extension<Arc<Account>>,
    request: Request,
) -> Result<Request, Refusal> {
    let (parts, body) = request.into_parts();
    let whole = timeout(limits.time, collect(body, limits.bytes, &account))
        .await
        .map_err(|_| {
            let problem = "The body came too slowly (ARCANE_MCP_HTTP_CLIENT_TIMEOUT).";
            Refusal::new(StatusCode::REQUEST_TIMEOUT, problem)
        })??;
    if let Some(limit) = MESSAGE_LIMITS.exceeded_by(&whole) {
        let problem = format!("The message is over the limit of {limit}.");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, problem));
    }
    Ok(Request::from_parts(parts, whole.into()))
}

async fn collect(body: Body, limit: usize, account: &Account) -> Result<Vec<u8>, Refusal> {
    let (mut chunks, mut whole) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk =
            chunk.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "The body broke off."))?;
        whole.extend_from_slice(&chunk);
        if whole.len() > limit {
            let problem =
                format!("The body is over {limit} bytes (ARCANE_MCP_HTTP_MAX_BODY_BYTES).");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, problem));
        }
        if whole.len() > MAX_UNPROVEN_BYTES && !account.is_proven() {
            let problem =
                "Arcane has given no verdict on this key, so only small requests are taken.";
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem));
        }
    }
    Ok(whole)
}
