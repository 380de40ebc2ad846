//! The routes, and the layers that a request to `/mcp` must pass before it is read as MCP.

use std::sync::Arc;

use arcane_engine::Principal;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::{from_fn, map_request_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Extension, Json, Router};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::account::Account;
use super::options::Options;
use super::pool::Pool;
use super::preferences::{self, Preferences};
use super::refusal::Refusal;
use super::{auth, body, sites};
use crate::mcp::Surface;

pub fn build(
    pool: Arc<Pool>,
    options: &Options,
    default_surface: Surface,
    draining: CancellationToken,
) -> Router {
    let body_limits = body::Limits {
        bytes: options.max_body_bytes,
        time: options.client_timeout,
    };
    // A request passes these from first to last. So only sound headers cost Arcane a check, and only a
    // caller that it has not rejected has its body read.
    let layers = (
        map_request_with_state(Arc::new(options.sites.clone()), sites::check),
        map_request_with_state(default_surface, preferences::read),
        from_fn(auth::identify),
        map_request_with_state(pool, admit),
        map_request_with_state(body_limits, body::read),
    );
    let mcp = any(answer_mcp).with_state(draining).layer(layers);
    Router::new()
        .route("/mcp", mcp.clone())
        .route("/mcp/", mcp)
        .route("/health", any(answer_health))
        .merge(auth::discovery_routes())
}

/// Adds its principal's [`Account`] to a request.
async fn admit(
    State(pool): State<Arc<Pool>>,
    Extension(principal): Extension<Principal>,
    mut request: Request,
) -> Result<Request, Refusal> {
    // rmcp hands the extensions to its handler, so this keeps the account in use until the call ends.
    request
        .extensions_mut()
        .insert(pool.admit(principal).await?);
    Ok(request)
}

async fn answer_mcp(
    State(draining): State<CancellationToken>,
    Extension(account): Extension<Arc<Account>>,
    Extension(preferences): Extension<Preferences>,
    mut request: Request,
) -> Result<Response, Refusal> {
    let tenant = preferences.apply_to(&account.session);
    request.extensions_mut().insert(tenant);
    let method = request.method().clone();
    let response = account.serve(request).await?;
    Ok(match (method, response.status()) {
        // A legacy client's listening stream has no end of its own, and would hold up the drain.
        (Method::GET, StatusCode::OK) => response.map(|events| {
            let events = events.into_data_stream();
            Body::from_stream(events.take_until(draining.cancelled_owned()))
        }),
        // The Python SDK takes rmcp's 202 for a failure.
        (Method::DELETE, StatusCode::ACCEPTED) => StatusCode::NO_CONTENT.into_response(),
        _ => Refusal::reword(response).await,
    })
}

/// It does not depend on Arcane: restarting this server would not bring Arcane back.
async fn answer_health() -> Json<Value> {
    Json(json!({"status": "ok"}))
}
