//! MCP over Streamable HTTP, for many callers who each bring their own credential.
//!
//! A request passes `connections` (TLS, slow clients) and then the checks of `router`. There `auth` says
//! which principal sent it, and `pool` finds that principal's `account`, whose rmcp transport answers.
//! What each request and session holds is taken from one budget, in `memory`.

mod account;
mod auth;
mod body;
mod connections;
mod health;
mod memory;
mod options;
mod pool;
mod preferences;
mod refusal;
mod router;
mod sessions;
mod sites;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use arcane_engine::Arcane;
use auth::Auth;
pub use auth::OAuthOptions;
use connections::Connections;
pub use health::probe;
pub use options::Options;
use pool::Pool;
use router::Endpoint;
pub use sites::Sites;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::mcp::{self, Server};
use crate::signals;

/// Serves until the process is asked to stop, and then lets the calls in progress end.
pub async fn serve(arcane: &Arc<Arcane>, options: &Options, mcp: &mcp::Options) -> Result<()> {
    let stop = signals::stop_requested()?;
    let auth = Auth::new(
        arcane,
        options.oauth.as_ref(),
        options.max_keys,
        options.key_recheck,
    )?;
    let listener = TcpListener::bind(options.address)
        .await
        .with_context(|| format!("ARCANE_MCP_HTTP_ADDR: cannot listen on {}", options.address))?;
    announce(options, listener.local_addr()?);

    let draining = CancellationToken::new();
    let endpoint = Arc::new(Endpoint {
        options: options.clone(),
        default_surface: mcp.surface,
        auth,
        pool: Pool::new(arcane, Server::new(arcane, mcp, None), options),
        draining: draining.clone(),
    });
    let connections = Connections::new(router::build(&endpoint), options.clone(), draining.clone());
    tokio::select! {
        () = connections.accept(listener) => {}
        () = endpoint.pool.forget_idle() => {}
        () = stop => {}
    }

    tracing::info!("draining");
    draining.cancel();
    let drained = async {
        connections.closed().await;
        // Work can outlive the connection that began it.
        arcane.idle().await;
    };
    if timeout(options.drain_timeout, drained).await.is_err() {
        tracing::warn!("ARCANE_MCP_HTTP_DRAIN_TIMEOUT has passed; ending the calls that are left");
        arcane.shut_down().await;
        let _ = timeout(signals::LAST_ANSWERS_TIMEOUT, connections.closed()).await;
    }
    Ok(())
}

fn announce(options: &Options, address: SocketAddr) {
    if options.tls.is_none() && !address.ip().is_loopback() {
        tracing::warn!(
            "TLS is off, so keys cross the network in the clear unless a proxy in front adds it"
        );
    }
    tracing::info!(url = options.url(address, "/mcp"), "listening");
}
