//! The routes, and all that a request to `/mcp` must pass before it is read as MCP.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use hyper::body::Incoming;
use serde_json::json;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Options;
use super::key::Key;
use super::keys::Keys;
use super::refusal::Refusal;
use crate::mcp::{MESSAGE_LIMITS, Surface, Tenant};

const READ_ONLY_HEADER: &str = "X-Arcane-Read-Only";
const SURFACE_HEADER: &str = "X-Arcane-Tool-Surface";
/// Arcane's keys have 68 characters.
const MAX_KEY_CHARS: usize = 512;
/// While Arcane gives no verdicts, anyone can have a body read.
const MAX_UNPROVEN_BODY_BYTES: usize = 64 << 10;

pub struct Endpoint {
    keys: Arc<Keys>,
    options: Options,
    draining: CancellationToken,
}

impl Endpoint {
    pub fn new(keys: Arc<Keys>, options: Options, draining: CancellationToken) -> Self {
        Self {
            keys,
            options,
            draining,
        }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response {
        match request.uri().path() {
            "/mcp" | "/mcp/" => self.answer_mcp(request).await.into_response(),
            // It does not depend on Arcane: restarting this server would not bring Arcane back.
            "/health" => Json(json!({"status": "ok"})).into_response(),
            // OAuth's well-known paths end here too, which tells a client that there is no OAuth.
            _ => Refusal::new(
                StatusCode::NOT_FOUND,
                "This server has /mcp and /health, and no OAuth.",
            )
            .into_response(),
        }
    }

    async fn answer_mcp(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let (parts, body) = request.into_parts();
        self.options.sites.check(&parts.headers)?;
        let read_only = choice(
            &parts.headers,
            READ_ONLY_HEADER,
            "true or false",
            arcane_core::parse_boolean,
        )?;
        let surface = choice(
            &parts.headers,
            SURFACE_HEADER,
            "dynamic, meta or individual",
            surface_named,
        )?;
        let key = self.keys.admit(api_key(&parts.headers)?).await?;
        let body = timeout(self.options.client_timeout, self.read(body, &key))
            .await
            .map_err(|_| {
                Refusal::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "The body came too slowly (ARCANE_MCP_HTTP_CLIENT_TIMEOUT).",
                )
            })??;

        let mut tenant = key.tenant.clone();
        tenant.surface = surface.unwrap_or(tenant.surface);
        if read_only == Some(true) {
            tenant.session = tenant.session.read_only();
        }
        self.pass_to_rmcp(key, tenant, Request::from_parts(parts, body.into()))
            .await
    }

    async fn pass_to_rmcp(
        &self,
        key: Arc<Key>,
        tenant: Tenant,
        mut request: Request<Body>,
    ) -> Result<Response, Refusal> {
        request.extensions_mut().insert(tenant);
        let method = request.method().clone();
        let response = key.serve(request).await?;
        Ok(match (method, response.status()) {
            // A legacy client's listening stream has no end of its own, and would hold up the drain.
            (Method::GET, StatusCode::OK) => response.map(|events| {
                Body::from_stream(
                    events
                        .into_data_stream()
                        .take_until(self.draining.clone().cancelled_owned()),
                )
            }),
            // The Python SDK takes rmcp's 202 for a failure.
            (Method::DELETE, StatusCode::ACCEPTED) => StatusCode::NO_CONTENT.into_response(),
            _ => Refusal::reword(response).await,
        })
    }

    async fn read(&self, body: Incoming, key: &Key) -> Result<Vec<u8>, Refusal> {
        let limit = self.options.max_body_bytes;
        let (mut chunks, mut whole) = (Body::new(body).into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk =
                chunk.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "The body broke off."))?;
            whole.extend_from_slice(&chunk);
            if whole.len() > limit {
                let problem =
                    format!("The body is over {limit} bytes (ARCANE_MCP_HTTP_MAX_BODY_BYTES).");
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, problem));
            }
            if whole.len() > MAX_UNPROVEN_BODY_BYTES && !key.is_proven() {
                let problem =
                    "Arcane has given no verdict on this key, so only small requests are taken.";
                return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem));
            }
        }
        match MESSAGE_LIMITS.exceeded_by(&whole) {
            Some(limit) => Err(Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("The message is over the limit of {limit}."),
            )),
            None => Ok(whole),
        }
    }
}

/// `Authorization` comes last, because an access proxy may use it for a token of its own.
fn api_key(headers: &HeaderMap) -> Result<&str, Refusal> {
    let text =
        |name| Some(headers.get(name)?.to_str().ok()?.trim()).filter(|text| !text.is_empty());
    let bearer = || {
        let (scheme, token) = text("authorization")?.split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then_some(token.trim())
    };
    let key = text("x-arcane-api-key")
        .or_else(|| text("x-api-key"))
        .or_else(bearer);
    key.filter(|key| key.len() <= MAX_KEY_CHARS).ok_or_else(|| {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "Send an Arcane API key in X-Arcane-API-Key, X-API-Key or `Authorization: Bearer`. There is no OAuth.",
        )
    })
}

/// An optional header. Two that disagree are refused, so a caller cannot outvote a proxy that adds one.
fn choice<T: PartialEq>(
    headers: &HeaderMap,
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Refusal> {
    let mut values = headers
        .get_all(name)
        .iter()
        .map(|value| parse(value.to_str().ok()?.trim()));
    match values.next() {
        None => Ok(None),
        Some(first @ Some(_)) if values.all(|other| other == first) => Ok(first),
        Some(_) => Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            format!("{name} takes one value: {expected}."),
        )),
    }
}

fn surface_named(text: &str) -> Option<Surface> {
    Surface::NAMED
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text))
        .map(|(_, surface)| *surface)
}
