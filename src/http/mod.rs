//! MCP over Streamable HTTP, for many callers who each bring their own credential.
//!
//! A request passes `connections` (TLS, slow clients) and then the layers of `router`. There `auth` says
//! which principal sent it, and `pool` finds that principal's `account`, whose rmcp transport answers.

mod account;
mod auth;
mod body;
mod connections;
mod health;
mod options;
mod pool;
mod preferences;
mod refusal;
mod router;
mod sites;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use arcane_engine::Arcane;
use connections::Connections;
pub use health::probe;
pub use options::Options;
use pool::Pool;
pub use sites::Sites;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::mcp::{self, Server};
use crate::signals;

/// Serves until the process is asked to stop, and then lets the calls in progress end.
pub async fn serve(arcane: &Arc<Arcane>, options: &Options, mcp: &mcp::Options) -> Result<()> {
    let stop = signals::stop_requested()?;
    let listener = TcpListener::bind(options.address)
        .await
        .with_context(|| format!("ARCANE_MCP_HTTP_ADDR: cannot listen on {}", options.address))?;
    announce(options, listener.local_addr()?);

    let draining = CancellationToken::new();
    let pool = Arc::new(Pool::new(arcane, Server::new(arcane, mcp, None), options));
    let router = router::build(Arc::clone(&pool), options, mcp.surface, draining.clone());
    let connections = Connections::new(router, options.clone(), draining.clone());
    tokio::select! {
        () = connections.accept(listener) => {}
        () = pool.forget_idle() => {}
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
