//! The routes, and the checks that a request to `/mcp` must pass before it is read as MCP.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::auth::{Auth, Caller};
use super::body;
use super::options::Options;
use super::pool::Pool;
use super::preferences::Preferences;
use super::refusal::Refusal;
use crate::mcp::Surface;

pub struct Endpoint {
    pub options: Options,
    pub default_surface: Surface,
    pub auth: Auth,
    pub pool: Pool,
    pub draining: CancellationToken,
}

pub fn build(endpoint: &Arc<Endpoint>) -> Router {
    let mcp = any(answer_mcp).with_state(Arc::clone(endpoint));
    Router::new()
        .route("/mcp", mcp.clone())
        .route("/mcp/", mcp)
        .route("/health", any(answer_health))
        .merge(endpoint.auth.discovery_routes())
        .with_state(())
}

async fn answer_mcp(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let answer = endpoint.answer(request).await;
    answer.unwrap_or_else(|refusal| endpoint.auth.with_challenge(refusal))
}

/// It does not depend on Arcane: restarting this server would not bring Arcane back.
async fn answer_health() -> Json<Value> {
    Json(json!({"status": "ok"}))
}

impl Endpoint {
    /// In this order, only sound headers cost Arcane a check, and only a caller that it has not rejected has
    /// its body read.
    async fn answer(&self, request: Request) -> Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        self.options.sites.check(&head.headers)?;
        let preferences = Preferences::read(&head.headers, self.default_surface)?;
        let (account, session) = match self.auth.identify(&head.headers).await? {
            Caller::Key(principal) => {
                let account = self.pool.admit_key(principal).await?;
                let session = account.session.clone();
                (account, session)
            }
            Caller::Person(session) => (self.pool.admit_person(&session)?, session),
        };
        let (body, share) = body::read(body, &account, &self.options).await?;

        // Work that outlives its request keeps the request's share of the memory.
        let share = Arc::new(share);
        let tenant = preferences.apply_to(session.holding(share.clone()));
        head.extensions.insert(tenant);
        // rmcp hands the extensions to its handler, so this keeps the account in use until the call ends.
        head.extensions.insert(Arc::clone(&account));
        let method = head.method.clone();
        let response = account
            .serve(Request::from_parts(head, body), share)
            .await?;
        Ok(match (method, response.status()) {
            // A legacy client's listening stream has no end of its own, and would hold up the drain.
            (Method::GET, StatusCode::OK) => response.map(|events| {
                let events = events.into_data_stream();
                Body::from_stream(events.take_until(self.draining.clone().cancelled_owned()))
            }),
            // The Python SDK takes rmcp's 202 for a failure.
            (Method::DELETE, StatusCode::ACCEPTED) => StatusCode::NO_CONTENT.into_response(),
            _ => Refusal::reword(response).await,
        })
    }
}
