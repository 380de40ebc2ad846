//! The simulated Arcane, as the benchmarks start it and look into it.

use anyhow::Result;
use arcane_catalog::Generation;
use arcane_demo::{API_KEY, Demo, Options};
use serde_json::Value;

pub async fn start() -> Result<Demo> {
    Ok(Demo::start(Options {
        document: Generation::V2.built_in(),
        version: "v2.9.0",
    })
    .await?)
}

/// The `data` of a route under environment `0`, read without the server that is being measured.
pub async fn read(demo: &Demo, route: &str) -> Result<Value> {
    let request = direct_client()?.get(format!("{}/api/environments/0/{route}", demo.url()));
    let reply = request
        .header("X-API-Key", API_KEY)
        .send()
        .await?
        .error_for_status()?;
    Ok(serde_json::from_slice::<Value>(&reply.bytes().await?)?["data"].take())
}

/// A client for plain HTTP on loopback.
pub fn direct_client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()?)
}
