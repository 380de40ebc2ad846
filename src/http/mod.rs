//! MCP over Streamable HTTP, for many callers who each bring their own Arcane key.
//!
//! A request passes `connections` (TLS, slow clients), then `endpoint` (routes,
//! headers, size), which asks `keys` whose it is. Each `key` has an rmcp transport of its own, so no
//! session is shared.

mod connections;
mod endpoint;
mod health;
mod key;
mod keys;
mod refusal;
mod sites;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use arcane_core::{Arcane, Credential};
use connections::Connections;
use endpoint::Endpoint;
pub use health::probe;
use keys::Keys;
pub use sites::Sites;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::settings::Settings;
use crate::signals;

/// How long the calls that a stop has cut short get to say so.
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Options {
    pub address: SocketAddr,
    pub tls: Option<TlsAcceptor>,
    pub sites: Sites,
    pub max_body_bytes: usize,
    pub max_connections: usize,
    pub max_keys: usize,
    /// Legacy sessions, for each key.
    pub max_sessions: usize,
    /// How long a client may take to send or to read.
    pub client_timeout: Duration,
    /// How long an unused key or session is kept.
    pub idle_timeout: Duration,
    /// How long Arcane's verdict on a key holds.
    pub key_recheck: Duration,
    pub drain_timeout: Duration,
}

impl Options {
    fn url(&self, address: SocketAddr, path: &str) -> String {
        format!(
            "{}://{address}{path}",
            if self.tls.is_some() { "https" } else { "http" }
        )
    }
}

/// Serves until the process is asked to stop, and then lets the calls in progress end.
pub async fn serve(arcane: &Arc<Arcane>, settings: &Settings) -> Result<()> {
    let options = &settings.listener;
    let stop = signals::stop_requested()?;
    let listener = TcpListener::bind(options.address)
        .await
        .with_context(|| format!("ARCANE_MCP_HTTP_ADDR: cannot listen on {}", options.address))?;
    announce(settings, listener.local_addr()?);

    let draining = CancellationToken::new();
    let keys = Arc::new(Keys::new(arcane, settings));
    let endpoint = Endpoint::new(Arc::clone(&keys), options.clone(), draining.clone());
    let connections = Connections::new(endpoint, options.clone(), draining.clone());
    tokio::select! {
        () = connections.accept(listener) => {}
        () = keys.forget_idle() => {}
        () = stop => {}
    }

    tracing::info!("draining");
    draining.cancel();
    let drained = async {
        connections.closed().await;
        keys.work_finished().await;
    };
    if timeout(options.drain_timeout, drained).await.is_err() {
        tracing::warn!("ARCANE_MCP_HTTP_DRAIN_TIMEOUT has passed; ending the calls that are left");
        arcane.shut_down().await;
        let _ = timeout(LAST_WORDS, connections.closed()).await;
    }
    Ok(())
}

fn announce(settings: &Settings, address: SocketAddr) {
    if settings.demo {
        tracing::info!(
            "the demo takes the header X-Arcane-API-Key: {}",
            arcane_demo::API_KEY
        );
    } else if !matches!(settings.credential, Credential::None) {
        tracing::warn!(
            "the server's own credential is not used over HTTP: each caller sends its own key"
        );
    }
    if settings.core.connection.address().is_none() {
        tracing::warn!("ARCANE_URL is not set, so actions can be found but not run");
    }
    if settings.listener.tls.is_none() && !address.ip().is_loopback() {
        tracing::warn!(
            "TLS is off, so keys cross the network in the clear unless a proxy in front adds it"
        );
    }
    tracing::info!(url = settings.listener.url(address, "/mcp"), "listening");
}
