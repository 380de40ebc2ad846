//! Turns a request's headers into a [`Principal`].
//!
//! Only this part knows how a caller signs in and what an ID is made of. Whoever is given an ID gets all
//! that is kept under it, so each scheme has a prefix of its own, and gives an ID only to its owner.
//!
//! [`Principal`]: arcane_engine::Principal

mod api_key;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::refusal::Refusal;

const CHALLENGE: &str = r#"Bearer realm="arcane-mcp""#;

/// Adds its principal to a request. It also words every 401, since the remedy depends on the scheme.
pub async fn identify(mut request: Request, next: Next) -> Response {
    let Some(principal) = api_key::principal(request.headers()) else {
        return unauthorized(api_key::MISSING);
    };
    request.extensions_mut().insert(principal);
    let response = next.run(request).await;
    match response.status() {
        StatusCode::UNAUTHORIZED => unauthorized(api_key::REJECTED),
        _ => response,
    }
}

/// Where a client looks for a way to sign in. A 404 on OAuth's well-known paths says that there is none.
pub fn discovery_routes() -> Router {
    Router::new().fallback(async || {
        let problem = "This server has /mcp and /health, and no OAuth.";
        Refusal::new(StatusCode::NOT_FOUND, problem)
    })
}

fn unauthorized(problem: &str) -> Response {
    let refusal = Refusal::new(StatusCode::UNAUTHORIZED, problem);
    ([(WWW_AUTHENTICATE, CHALLENGE)], refusal).into_response()
}
