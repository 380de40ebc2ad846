//! Accepts connections, up to a limit, and serves HTTP/1.1 on each, with TLS if it is on.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::options::Options;

/// hyper's buffer for one connection, which also bounds a request's headers.
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// Accepting fails when file descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

pub struct Connections {
    router: Router,
    options: Options,
    draining: CancellationToken,
    open: TaskTracker,
}

impl Connections {
    pub fn new(router: Router, options: Options, draining: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            router,
            options,
            draining,
            open: TaskTracker::new(),
        })
    }

    /// Runs until it is dropped. Beyond the limit, connections wait in the system's queue.
    pub async fn accept(self: &Arc<Self>, listener: TcpListener) {
        let places = Arc::new(Semaphore::new(
            self.options.max_connections.min(Semaphore::MAX_PERMITS),
        ));
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            match listener.accept().await {
                Ok((socket, _)) => {
                    let connections = Arc::clone(self);
                    self.open.spawn(async move {
                        connections.greet(socket).await;
                        drop(place);
                    });
                }
                Err(error) => {
                    tracing::warn!("a connection could not be accepted: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Resolves when no connection is open.
    pub async fn closed(&self) {
        self.open.close();
        self.open.wait().await;
    }

    async fn greet(&self, socket: TcpStream) {
        // Without this, each event of a stream waits for the acknowledgement of the one before.
        let _ = socket.set_nodelay(true);
        // hyper has deadlines only for reads, so this one drops a client that has stopped reading.
        let mut socket = TimeoutWriter::new(socket);
        socket.set_timeout(Some(self.options.client_timeout));
        let socket = pin!(socket);
        let Some(tls) = &self.options.tls else {
            return self.converse(socket).await;
        };
        let handshake = timeout(self.options.client_timeout, tls.accept(socket));
        match self.draining.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => self.converse(stream).await,
            Some(Ok(Err(error))) => tracing::debug!("a TLS handshake failed: {error}"),
            Some(Err(_)) | None => {}
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = TowerToHyperService::new(self.router.clone());
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.options.client_timeout)
                .max_buf_size(MAX_BUFFER_BYTES)
                .serve_connection(TokioIo::new(stream), service)
        );
        // Every poll takes the token's lock, so each connection has a token of its own.
        let draining = self.draining.child_token();
        // A connection's errors are the client's: it left, stalled or did not speak HTTP.
        if draining
            .run_until_cancelled(connection.as_mut())
            .await
            .is_none()
        {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}
