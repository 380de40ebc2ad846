//! A modern client's tool call, answered without rmcp's service.
//!
//! Such a call needs no session, yet over HTTP rmcp starts and ends a whole service for each, which costs
//! more than the call. Only a flawless call is taken here, so rmcp stays the one judge of the others.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use arcane_core::Object;
use futures_util::future::{FusedFuture, FutureExt};
use futures_util::stream::{self, Stream};
use rmcp::model::{
    CallToolRequestMethod, CallToolRequestParams, ClientCapabilities, JsonRpcVersion2_0,
    ProgressNotification, ProgressNotificationParam, ProgressToken, ProtocolVersion, RequestId,
    ServerJsonRpcMessage,
};
use serde::Deserialize;

use super::client::Channel;
use super::{Server, Tenant, tools};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DirectCall {
    #[serde(rename = "jsonrpc")]
    _jsonrpc: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: Params,
}

/// A call that is repeated with the user's answer has more members, and is left to rmcp.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    name: String,
    #[serde(default)]
    arguments: Object,
    #[serde(rename = "_meta")]
    meta: Meta,
}

#[derive(Deserialize)]
pub(super) struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: ProtocolVersion,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: ClientCapabilities,
    #[serde(rename = "progressToken")]
    pub progress_token: Option<ProgressToken>,
}

/// The newest progress that has not been sent yet.
#[derive(Default)]
pub(super) struct Outbox(Mutex<Option<ProgressNotificationParam>>);

impl DirectCall {
    pub const VERSION: ProtocolVersion = ProtocolVersion::V_2026_07_28;

    pub fn parse(message: &[u8]) -> Option<Self> {
        serde_json::from_slice(message)
            .ok()
            .filter(|call: &Self| call.params.meta.version == Self::VERSION)
    }

    pub fn tool(&self) -> &str {
        &self.params.name
    }

    /// Any progress, and then the response. Dropping the stream cancels the call.
    pub fn run(
        self,
        server: Server,
        tenant: Tenant,
    ) -> impl Stream<Item = ServerJsonRpcMessage> + Unpin {
        let outbox = Arc::new(Outbox::default());
        let mut response = Box::pin(self.respond(server, tenant, Arc::clone(&outbox))).fuse();
        stream::poll_fn(move |context| {
            if response.is_terminated() {
                return Poll::Ready(None);
            }
            // Only this poll can fill the outbox, so that needs no waker.
            match response.poll_unpin(context) {
                Poll::Pending => outbox.replace(None).map_or(Poll::Pending, |progress| {
                    Poll::Ready(Some(ServerJsonRpcMessage::notification(
                        ProgressNotification::new(progress).into(),
                    )))
                }),
                ready => ready.map(Some),
            }
        })
    }

    async fn respond(
        self,
        server: Server,
        tenant: Tenant,
        outbox: Arc<Outbox>,
    ) -> ServerJsonRpcMessage {
        let Params {
            name,
            arguments,
            meta,
        } = self.params;
        let request = CallToolRequestParams::new(name).with_arguments(arguments);
        match tools::call(&server, &tenant, request, Channel::Direct(&meta, &outbox)).await {
            Ok(response) => ServerJsonRpcMessage::response(response.into(), self.id),
            Err(error) => ServerJsonRpcMessage::error(error, Some(self.id)),
        }
    }
}

impl Outbox {
    pub fn replace(
        &self,
        progress: Option<ProgressNotificationParam>,
    ) -> Option<ProgressNotificationParam> {
        std::mem::replace(
            &mut self.0.lock().unwrap_or_else(PoisonError::into_inner),
            progress,
        )
    }
}
