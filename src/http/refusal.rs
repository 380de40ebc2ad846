//! A request turned away before MCP: an HTTP status, and a JSON-RPC error whose code is that status × -100.

use axum::Json;
use axum::body::to_bytes;
use axum::http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::mcp::status_code;

const MAX_REASON_BYTES: usize = 4096;

#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    message: String,
    /// A new OAuth token would help.
    is_about_token: bool,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            is_about_token: false,
        }
    }

    pub fn of_rejected_key() -> Self {
        let problem = "Arcane rejected this API key. It may have expired or been deleted.";
        Self::new(StatusCode::UNAUTHORIZED, problem)
    }

    pub fn of_token(problem: impl Into<String>) -> Self {
        Self {
            is_about_token: true,
            ..Self::new(StatusCode::UNAUTHORIZED, problem)
        }
    }

    pub fn is_about_token(&self) -> bool {
        self.is_about_token
    }

    /// Gives our form to the refusals that rmcp words in plain text, and passes any other response on.
    pub async fn reword(response: Response) -> Response {
        let is_json = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind == "application/json");
        if response.status().is_success() || is_json {
            return response;
        }
        let (original, body) = response.into_parts();
        let reason = to_bytes(body, MAX_REASON_BYTES).await.unwrap_or_default();
        let mut reworded =
            Self::new(original.status, String::from_utf8_lossy(&reason)).into_response();
        if let Some(methods) = original.headers.get(ALLOW) {
            reworded.headers_mut().insert(ALLOW, methods.clone());
        }
        reworded
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self {
            status, message, ..
        } = self;
        tracing::debug!(status = status.as_u16(), "a request was refused");
        let error = json!({"code": status_code(status.as_u16()), "message": message, "data": {"status": status.as_u16()}});
        let mut response =
            (status, Json(json!({"jsonrpc": "2.0", "error": error}))).into_response();
        if matches!(
            status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        ) {
            response
                .headers_mut()
                .insert(RETRY_AFTER, HeaderValue::from_static("5"));
        }
        response
    }
}
