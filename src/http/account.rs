//! All that is kept for one principal: its access to Arcane, and an MCP transport with its legacy sessions.
//!
//! rmcp does not tie a session to a caller. With a transport for each principal, another's session is
//! simply not there.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arcane_engine::Session;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{
    SessionManager, StreamableHttpServerConfig, StreamableHttpService,
};
use tokio::sync::Mutex;

use super::options::Options;
use super::refusal::Refusal;
use crate::mcp::Server;

/// While Arcane gives no verdicts, anyone can open sessions.
const MAX_UNPROVEN_SESSIONS: usize = 16;
/// How long a delivered result stays in memory for a client whose stream broke. It comes back after 3 s.
const RESUMABLE_FOR: Duration = Duration::from_secs(10);

pub struct Account {
    pub session: Session,
    /// When Arcane is next to be asked, if it has been. Held during a check, so that requests that arrive
    /// together share it.
    pub next_check: Mutex<Option<Instant>>,
    is_proven: AtomicBool,
    transport: StreamableHttpService<Server, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    max_sessions: usize,
}

impl Account {
    pub fn new(session: Session, server: Server, options: &Options) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(options.idle_timeout);
        sessions.session_config.completed_cache_ttl = RESUMABLE_FOR;
        let sessions = Arc::new(sessions);
        // The router has checked Host and Origin, before the caller could cost Arcane a request.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(options.max_body_bytes)
            .with_json_response(true);
        Self {
            session,
            next_check: Mutex::default(),
            is_proven: AtomicBool::new(false),
            transport: StreamableHttpService::new(
                move || Ok(server.clone()),
                Arc::clone(&sessions),
                config,
            ),
            sessions,
            max_sessions: options.max_sessions,
        }
    }

    pub async fn serve(&self, request: Request<Body>) -> Result<Response, Refusal> {
        let response = self.transport.handle(request).await;
        // rmcp reports a call that `close` has cut short as an error of its own.
        if response.status().is_server_error() && self.is_closed() {
            return Err(Refusal::of_rejected_credential());
        }

        // Only the response tells that a request has opened a session.
        let opened = response
            .headers()
            .get("mcp-session-id")
            .and_then(|id| id.to_str().ok());
        let limit = self.max_sessions.min(if self.is_proven() {
            usize::MAX
        } else {
            MAX_UNPROVEN_SESSIONS
        });
        if let Some(id) = opened
            && self.sessions.sessions.read().await.len() > limit
        {
            let _ = self.sessions.close_session(&id.into()).await;
            let problem = format!(
                "This key has its {limit} sessions (ARCANE_MCP_HTTP_MAX_SESSIONS). End one, or let one expire."
            );
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, problem));
        }
        Ok(response.map(Body::new))
    }

    /// Whether Arcane has accepted the credential.
    pub fn is_proven(&self) -> bool {
        self.is_proven.load(Ordering::Relaxed)
    }

    pub fn prove(&self) {
        self.is_proven.store(true, Ordering::Relaxed);
    }

    /// Whether a request is being served, or work goes on in the background.
    pub fn is_working(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1 || self.session.has_running_work()
    }

    /// Whether forgetting the account would take anything from a client.
    pub fn is_in_use(self: &Arc<Self>) -> bool {
        self.is_working()
            || !self
                .sessions
                .sessions
                .try_read()
                .is_ok_and(|sessions| sessions.is_empty())
    }

    /// Ends its sessions and streams.
    pub fn close(&self) {
        self.transport.config.cancellation_token.cancel();
    }

    pub fn is_closed(&self) -> bool {
        self.transport.config.cancellation_token.is_cancelled()
    }
}
