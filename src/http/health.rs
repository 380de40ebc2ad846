//! `arcane-mcp health`: the health check of a container image that has no shell and no curl.

use std::time::Duration;

use anyhow::{Context, Result};

use super::options::Options;

const PATIENCE: Duration = Duration::from_secs(10);

/// Succeeds if a server with these options answers `/health`.
pub async fn probe(options: &Options) -> Result<()> {
    let url = options.url(options.local_address(), "/health");
    // The certificate is for the server's public name, and this request carries nothing to protect.
    let client = reqwest::Client::builder()
        .tls_danger_accept_invalid_certs(true)
        .no_proxy()
        .build()?;
    let response = client.get(&url).timeout(PATIENCE).send().await;
    response
        .and_then(reqwest::Response::error_for_status)
        .map(drop)
        .map_err(reqwest::Error::without_url)
        .with_context(|| format!("{url} is not healthy"))
}
