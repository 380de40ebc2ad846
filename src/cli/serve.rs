//! With no subcommand: serves MCP on the transport that the settings name.

use std::sync::Arc;

use anyhow::Result;
use arcane_engine::{Arcane, Credential, Principal};

use crate::settings::Settings;
use crate::{http, stdio};

pub async fn run(arcane: &Arc<Arcane>, settings: &Settings) -> Result<()> {
    if settings.engine.connection.address().is_none() {
        tracing::warn!("ARCANE_URL is not set, so actions can be found but not run");
    }
    if !settings.http {
        let principal = Principal::local(settings.credential.clone());
        return stdio::serve(arcane, principal, &settings.mcp).await;
    }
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
    http::serve(arcane, &settings.listener, &settings.mcp).await
}
