//! All that is kept for one principal: its access to Arcane, and an MCP transport with its legacy sessions.
//!
//! rmcp does not tie a session to a caller. With a transport for each principal, another's session is
//! simply not there.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arcane_engine::Session;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use axum::response::Response;
use rmcp::transport::streamable_http_server::{
    SessionManager, StreamableHttpServerConfig, StreamableHttpService,
};
use tokio::sync::Mutex;

use super::memory::{CALL_BYTES, Memory, SESSION_BYTES, Share};
use super::options::Options;
use super::refusal::Refusal;
use super::sessions::Sessions;
use crate::mcp::Server;

/// While Arcane gives no verdicts, anyone can open sessions.
const MAX_UNPROVEN_SESSIONS: usize = 16;

pub struct Account {
    pub session: Session,
    /// When Arcane is next to be asked, if it has been. Held during a check, so that requests that arrive
    /// together share it.
    pub next_check: Mutex<Option<Instant>>,
    /// All unproven accounts count as one holder.
    common_memory: Memory,
    /// It is there once Arcane has accepted the credential.
    own_memory: OnceLock<Memory>,
    transport: StreamableHttpService<Server, Sessions>,
    sessions: Arc<Sessions>,
    max_sessions: usize,
}

impl Account {
    pub fn new(session: Session, server: Server, common_memory: Memory, options: &Options) -> Self {
        let sessions = Arc::new(Sessions::new(options.idle_timeout));
        // The router has checked Host and Origin, before the caller could cost Arcane a request.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(options.max_body_bytes)
            .with_json_response(true);
        Self {
            session,
            next_check: Mutex::default(),
            common_memory,
            own_memory: OnceLock::new(),
            transport: StreamableHttpService::new(
                move || Ok(server.clone()),
                Arc::clone(&sessions),
                config,
            ),
            sessions,
            max_sessions: options.max_sessions,
        }
    }

    /// `share` is what the request has taken of the memory.
    pub async fn serve(
        &self,
        mut request: Request<Body>,
        share: Arc<Share>,
    ) -> Result<Response, Refusal> {
        let message_bytes = share.bytes() - CALL_BYTES;
        request.extensions_mut().insert(share);
        let response = self.transport.handle(request).await;
        // rmcp reports a call that `close` has cut short as an error of its own.
        if response.status().is_server_error() && self.is_closed() {
            return Err(Refusal::of_rejected_key());
        }

        // Only the response tells that a request has opened a session.
        let opened = response.headers().get("mcp-session-id");
        if let Some(id) = opened.and_then(|id| id.to_str().ok()) {
            match self.room_for_session(message_bytes).await {
                Ok(share) => self.sessions.charge(id.into(), share).await,
                Err(refusal) => {
                    let _ = self.sessions.close_session(&id.into()).await;
                    return Err(refusal);
                }
            }
        }
        Ok(response.map(Body::new))
    }

    pub fn memory(&self) -> &Memory {
        self.own_memory.get().unwrap_or(&self.common_memory)
    }

    /// Whether Arcane has accepted the credential.
    pub fn is_proven(&self) -> bool {
        self.own_memory.get().is_some()
    }

    pub fn prove(&self) {
        self.own_memory
            .get_or_init(|| self.common_memory.for_another());
    }

    /// Whether a request is being served, or work goes on in the background.
    pub fn is_working(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1 || self.session.has_running_work()
    }

    /// Whether forgetting the account would take anything from a client.
    pub fn is_in_use(self: &Arc<Self>) -> bool {
        self.is_working() || !self.sessions.is_surely_empty()
    }

    /// Ends its sessions and streams.
    pub fn close(&self) {
        self.transport.config.cancellation_token.cancel();
    }

    pub fn is_closed(&self) -> bool {
        self.transport.config.cancellation_token.is_cancelled()
    }

    /// A session keeps the message that opened it.
    async fn room_for_session(&self, message_bytes: usize) -> Result<Share, Refusal> {
        let limit = match self.is_proven() {
            true => self.max_sessions,
            false => self.max_sessions.min(MAX_UNPROVEN_SESSIONS),
        };
        if self.sessions.count().await > limit {
            let problem = format!(
                "This caller has its {limit} sessions (ARCANE_MCP_HTTP_MAX_SESSIONS). End one, or let one expire."
            );
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, problem));
        }
        self.memory().sessions.take(SESSION_BYTES + message_bytes)
    }
}
