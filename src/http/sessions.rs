//! rmcp's legacy sessions, held to their share of the memory.
//!
//! rmcp keeps every result for a while, in case its stream broke, so its memory would follow the rate of calls.
//! Here a result is forgotten as soon as its stream has delivered it.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use arcane_common::lock;
use axum::http::request::Parts;
use futures_util::Stream;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::local::{
    LocalSessionHandle, LocalSessionManager, LocalSessionManagerError as Error,
    StreamableHttpMessageReceiver,
};
use rmcp::transport::streamable_http_server::session::{
    ServerSseMessage, SessionId, SessionManager,
};

use super::memory::Share;

/// How long a result waits for a client whose stream broke. It comes back after 3 s.
const RESUMABLE_FOR: Duration = Duration::from_secs(10);

pub struct Sessions {
    local: LocalSessionManager,
    shares: Mutex<HashMap<SessionId, Share>>,
}

/// The messages of one call.
struct Delivery {
    session: LocalSessionHandle,
    channel: StreamableHttpMessageReceiver,
    share: Option<Arc<Share>>,
    is_complete: bool,
}

impl Sessions {
    pub fn new(idle_timeout: Duration) -> Self {
        let mut local = LocalSessionManager::default();
        local.session_config.keep_alive = Some(idle_timeout);
        local.session_config.completed_cache_ttl = RESUMABLE_FOR;
        Self {
            local,
            shares: Mutex::default(),
        }
    }

    pub async fn count(&self) -> usize {
        self.local.sessions.read().await.len()
    }

    pub fn is_surely_empty(&self) -> bool {
        let sessions = self.local.sessions.try_read();
        sessions.is_ok_and(|sessions| sessions.is_empty())
    }

    /// Keeps the share until the session ends.
    pub async fn charge(&self, id: SessionId, share: Share) {
        let open = self.local.sessions.read().await;
        if open.contains_key(&id) {
            lock(&self.shares).insert(id, share);
        }
    }
}

impl SessionManager for Sessions {
    type Error = Error;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        let session = self.local.sessions.read().await.get(id).cloned();
        let session = session.ok_or_else(|| Error::SessionNotFound(id.clone()))?;
        let (share, channel) = (
            share_of(&message),
            session.establish_request_wise_channel().await?,
        );
        session
            .push_message(message, channel.http_request_id)
            .await?;
        Ok(Delivery {
            session,
            channel,
            share,
            is_complete: false,
        })
    }

    async fn close_session(&self, id: &SessionId) -> Result<(), Error> {
        let closed = self.local.close_session(id).await;
        lock(&self.shares).remove(id);
        closed
    }

    async fn create_session(&self) -> Result<(SessionId, Self::Transport), Error> {
        self.local.create_session().await
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, Error> {
        self.local.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool, Error> {
        self.local.has_session(id).await
    }

    fn is_session_gone(&self, error: &Error) -> bool {
        self.local.is_session_gone(error)
    }

    async fn accept_message(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<(), Error> {
        self.local.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        self.local.create_standalone_stream(id).await
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        self.local.resume(id, last_event_id).await
    }
}

impl Stream for Delivery {
    type Item = ServerSseMessage;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let event = ready!(self.channel.inner.poll_recv(context));
        // The channel also ends when the client resumes on another, so only the result itself tells.
        self.is_complete |= matches!(
            event.as_ref().and_then(|event| event.message.as_deref()),
            Some(ServerJsonRpcMessage::Response(_) | ServerJsonRpcMessage::Error(_))
        );
        Poll::Ready(event)
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let (session, share) = (self.session.clone(), self.share.take());
        let delivered = self.channel.http_request_id.filter(|_| self.is_complete);
        tokio::spawn(async move {
            match delivered {
                Some(channel) => drop(session.close_request_wise_channel(channel).await),
                None => tokio::time::sleep(RESUMABLE_FOR).await,
            }
            drop(share);
        });
    }
}

fn share_of(message: &ClientJsonRpcMessage) -> Option<Arc<Share>> {
    let ClientJsonRpcMessage::Request(call) = message else {
        return None;
    };
    call.request
        .extensions()
        .get::<Parts>()?
        .extensions
        .get()
        .cloned()
}
