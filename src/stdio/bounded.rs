//! rmcp's stdio transport, behind limits on what one message may cost.
//!
//! rmcp alone drops a message that is too long or too deep without saying why, often without an answer,
//! and parses a dense one into a hundred times its size.

use std::io::{self, Cursor};

use futures_util::stream;
use rmcp::RoleServer;
use rmcp::model::{ErrorData, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::mpsc;
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;

use crate::mcp::MESSAGE_LIMITS;

const MAX_BYTES: usize = DEFAULT_MAX_LINE_LENGTH;
/// A line up to this length is held whole, so that its refusal can carry an ID that stands at its end.
const MAX_HELD_BYTES: u64 = 64 << 20;

type Outgoing = TxJsonRpcMessage<RoleServer>;

/// Its input ends with the process's own, or when `end_of_input` is cancelled.
pub fn transport(
    end_of_input: CancellationToken,
) -> impl Transport<RoleServer, Error = io::Error> + 'static {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let (refuse, refusals) = mpsc::unbounded_channel();
    let lines = stream::try_unfold(
        (BufReader::new(input), refuse),
        |(mut input, refuse)| async move {
            loop {
                let line = next_line(&mut input).await?;
                match exceeded_limit(&line) {
                    Some(limit) => drop(refuse.send(refusal(&line, &limit))),
                    None => {
                        return io::Result::Ok(
                            (!line.is_empty()).then(|| (Cursor::new(line), (input, refuse))),
                        );
                    }
                }
            }
        },
    );
    Bounded {
        inner: AsyncRwTransport::new(StreamReader::new(Box::pin(lines)), output),
        refusals,
        end_of_input,
    }
}

struct Bounded<T> {
    inner: T,
    refusals: mpsc::UnboundedReceiver<Outgoing>,
    end_of_input: CancellationToken,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Bounded<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: Outgoing,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        loop {
            tokio::select! {
                biased;
                // This future may be dropped at any moment, and the refusal must still go out.
                Some(refusal) = self.refusals.recv() => drop(tokio::spawn(self.inner.send(refusal))),
                () = self.end_of_input.cancelled() => return None,
                message = self.inner.receive() => return message,
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}

/// The next line, or as much of it as is held. It is empty at the end of the input.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input
        .take(MAX_HELD_BYTES)
        .read_until(b'\n', &mut line)
        .await?;
    let mut is_unfinished = !line.ends_with(b"\n") && line.len() > MAX_BYTES;
    while is_unfinished {
        let mut rest = Vec::new();
        is_unfinished =
            input.take(1 << 16).read_until(b'\n', &mut rest).await? > 0 && !rest.ends_with(b"\n");
    }
    Ok(line)
}

fn exceeded_limit(line: &[u8]) -> Option<String> {
    if line.len() > MAX_BYTES {
        return Some(format!("{} MiB", MAX_BYTES >> 20));
    }
    MESSAGE_LIMITS.exceeded_by(line)
}

fn refusal(line: &[u8], limit: &str) -> Outgoing {
    /// Only a request may be answered under its ID. Skipping the other members takes no memory.
    #[derive(Deserialize)]
    struct Request {
        id: RequestId,
        #[serde(rename = "method")]
        _method: IgnoredAny,
    }
    let cause = format!("The message is over the limit of {limit}.");
    tracing::warn!("{cause}");
    let id = serde_json::from_slice::<Request>(line)
        .ok()
        .map(|request| request.id);
    Outgoing::error(ErrorData::invalid_request(cause, None), id)
}
