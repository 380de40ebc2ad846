//! The floor of the HTTP benchmark: an rmcp server with its defaults, whose one tool forwards a request.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::http::request::Parts;
use axum::routing::get;
use axum::serve::ListenerExt;
use reqwest::Client;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::simulated::direct_client;

#[derive(Clone)]
struct Forwarder {
    client: Client,
    url: Arc<str>,
}

#[tokio::main]
pub async fn serve(address: SocketAddr, url: &str) -> Result<()> {
    let forwarder = Forwarder {
        client: direct_client()?,
        url: url.into(),
    };
    let mcp = StreamableHttpService::new(
        move || Ok(forwarder.clone()),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default().with_json_response(true),
    );
    let router = Router::new()
        .route_service("/mcp", mcp)
        .route("/health", get(async || ()));
    let listener = TcpListener::bind(address).await?;
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    Ok(axum::serve(listener, router).await?)
}

impl ServerHandler for Forwarder {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let reply = self.forward(context.extensions.get()).await;
        let reply = reply.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(CallToolResult::structured(reply).into())
    }
}

impl Forwarder {
    async fn forward(&self, caller: Option<&Parts>) -> Result<Value> {
        let mut request = self.client.get(&*self.url);
        if let Some(key) = caller.and_then(|caller| caller.headers.get("x-arcane-api-key")) {
            request = request.header("x-api-key", key);
        }
        Ok(serde_json::from_slice(
            &request.send().await?.bytes().await?,
        )?)
    }
}
