//! What the operator has chosen for the HTTP server.

use std::net::SocketAddr;
use std::time::Duration;

use tokio_rustls::TlsAcceptor;

use super::sites::Sites;

#[derive(Clone)]
pub struct Options {
    pub address: SocketAddr,
    pub tls: Option<TlsAcceptor>,
    pub sites: Sites,
    pub max_body_bytes: usize,
    pub max_connections: usize,
    /// Principals that Arcane has accepted.
    pub max_keys: usize,
    /// Legacy sessions, for each principal.
    pub max_sessions: usize,
    /// How long a client may take to send or to read.
    pub client_timeout: Duration,
    /// How long an unused account or session is kept.
    pub idle_timeout: Duration,
    /// How long Arcane's verdict on a credential holds.
    pub key_recheck: Duration,
    pub drain_timeout: Duration,
}

impl Options {
    pub(super) fn url(&self, address: SocketAddr, path: &str) -> String {
        format!(
            "{}://{address}{path}",
            if self.tls.is_some() { "https" } else { "http" }
        )
    }
}
