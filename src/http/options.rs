//! What the operator has chosen for the HTTP server.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tokio_rustls::TlsAcceptor;

use super::auth::OAuthOptions;
use super::sites::Sites;

#[derive(Clone)]
pub struct Options {
    pub address: SocketAddr,
    pub tls: Option<TlsAcceptor>,
    pub sites: Sites,
    /// Where callers reach this server, without `/mcp`, if the operator has said so.
    pub public_url: Option<String>,
    pub oauth: Option<OAuthOptions>,
    /// For the calls and the legacy sessions of all callers together.
    pub max_memory: usize,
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
    /// The URL that a client is given.
    pub fn endpoint(&self) -> String {
        match &self.public_url {
            Some(base) => format!("{base}/mcp"),
            None => self.url(self.local_address(), "/mcp"),
        }
    }

    /// Where a client on this machine connects.
    pub(super) fn local_address(&self) -> SocketAddr {
        let ip = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            specific => specific,
        };
        SocketAddr::new(ip, self.address.port())
    }

    pub(super) fn url(&self, address: SocketAddr, path: &str) -> String {
        format!(
            "{}://{address}{path}",
            if self.tls.is_some() { "https" } else { "http" }
        )
    }
}
