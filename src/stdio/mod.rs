//! MCP on standard input and output, for one client with the server's own credential.

mod bounded;

use std::sync::Arc;

use anyhow::Result;
use arcane_core::{Arcane, Principal};
use rmcp::ServiceExt;

use crate::mcp::{Server, Tenant};
use crate::settings::Settings;
use crate::signals;

pub async fn serve(arcane: &Arc<Arcane>, settings: &Settings) -> Result<()> {
    if arcane.config().connection.address().is_none() {
        tracing::warn!("ARCANE_URL is not set, so actions can be found but not run");
    }
    let tenant = Tenant {
        session: arcane.session(Principal::local(settings.credential.clone())),
        surface: settings.mcp.surface,
    };
    let server = Server::new(arcane, &settings.mcp, Some(tenant));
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
