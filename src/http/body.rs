//! Reads a request's body whole, within the limits on its size, its shape, its time and the server's memory.

use axum::body::Body;
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::time::timeout;

use super::account::Account;
use super::memory::{BYTES_FOR_EACH_BYTE, CALL_BYTES, Share, cost_of_values};
use super::options::Options;
use super::refusal::Refusal;
use crate::mcp::MESSAGE_LIMITS;

/// While Arcane gives no verdicts, anyone can have a body read.
const MAX_UNPROVEN_BYTES: usize = 64 << 10;

/// The body, and the share of the memory that its call takes.
pub async fn read(
    body: Body,
    account: &Account,
    options: &Options,
) -> Result<(Body, Share), Refusal> {
    let mut share = account.memory().calls.take(CALL_BYTES)?;
    let collecting = collect(body, options.max_body_bytes, account, &mut share);
    let whole = timeout(options.client_timeout, collecting)
        .await
        .map_err(|_| {
            let problem = "The body came too slowly (ARCANE_MCP_HTTP_CLIENT_TIMEOUT).";
            Refusal::new(StatusCode::REQUEST_TIMEOUT, problem)
        })??;
    if let Some(limit) = MESSAGE_LIMITS.exceeded_by(&whole) {
        let problem = format!("The message is over the limit of {limit}.");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, problem));
    }
    share.grow(cost_of_values(&whole))?;
    Ok((whole.into(), share))
}

async fn collect(
    body: Body,
    limit: usize,
    account: &Account,
    share: &mut Share,
) -> Result<Vec<u8>, Refusal> {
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
        share.grow(chunk.len() * BYTES_FOR_EACH_BYTE)?;
    }
    Ok(whole)
}
