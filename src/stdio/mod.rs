//! MCP on standard input and output, for one client with the server's own credential.

mod bounded;

use std::sync::Arc;

use anyhow::Result;
use arcane_core::{Arcane, Principal};
use rmcp::ServiceExt;

use crate::mcp::{Options, Server, Tenant};
use crate::signals;

pub async fn serve(arcane: &Arc<Arcane>, principal: Principal, options: &Options) -> Result<()> {
    let tenant = Tenant {
        session: arcane.session(principal),
        surface: options.surface,
    };
    let server = Server::new(arcane, options, Some(tenant));
    let serving = async {
        match server.serve(bounded::transport()).await {
            Ok(running) => drop(running.waiting().await),
            // The error would quote the client's message.
            Err(_) => tracing::debug!("the client left before it began"),
        }
    };
    let stop = signals::stop_requested()?;
    tokio::select! {
        () = serving => {}
        () = stop => {}
    }
    Ok(())
}
