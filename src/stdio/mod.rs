//! MCP on standard input and output, for one client with the server's own credential.

mod bounded;

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use arcane_engine::{Arcane, Principal};
use rmcp::ServiceExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::mcp::{Options, Server, Tenant};
use crate::signals;

/// Serves until the input ends or the process is asked to stop. On a stop, the calls in progress answer.
pub async fn serve(arcane: &Arc<Arcane>, principal: Principal, options: &Options) -> Result<()> {
    let tenant = Tenant {
        session: arcane.session(principal),
        surface: options.surface,
    };
    let server = Server::new(arcane, options, Some(tenant));
    let end_of_input = CancellationToken::new();
    let mut serving = pin!(async {
        match server.serve(bounded::transport(end_of_input.clone())).await {
            Ok(running) => drop(running.waiting().await),
            // The error would quote the client's message.
            Err(_) => tracing::debug!("the client left before it began"),
        }
    });
    let stop = signals::stop_requested()?;
    let stopped = async {
        stop.await;
        arcane.shut_down().await;
    };
    tokio::select! {
        () = &mut serving => return Ok(()),
        () = stopped => {}
    }
    // At the end of its input rmcp writes the answers that are left. Cancelling it would cancel them too.
    end_of_input.cancel();
    let _ = timeout(signals::LAST_ANSWERS_TIMEOUT, serving).await;
    Ok(())
}
