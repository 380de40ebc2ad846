//! A WebSocket, reduced to the frames that Arcane's sockets use.

use std::future::ready;
use std::pin::Pin;

use futures_util::stream::BoxStream;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use reqwest_websocket::{Message, WebSocket};
use tokio_util::bytes::Bytes;

pub struct Socket {
    incoming: BoxStream<'static, Frame>,
    outgoing: Pin<Box<dyn Sink<Frame, Error = ()> + Send>>,
    /// A sink that has failed panics if it fails again.
    is_broken: bool,
}

#[derive(Debug, Clone)]
pub enum Frame {
    Text(String),
    Binary(Bytes),
    /// A frame was over the limit of 16 MiB, and nothing more can be read.
    TooLarge,
}

impl Socket {
    pub fn new(
        incoming: impl Stream<Item = Frame> + Send + 'static,
        outgoing: impl Sink<Frame, Error = ()> + Send + 'static,
    ) -> Self {
        Self {
            incoming: incoming.boxed(),
            outgoing: Box::pin(outgoing),
            is_broken: false,
        }
    }

    /// The next frame, or nothing at the end. Arcane ends a socket by dropping it, so a break is an end too.
    pub async fn next(&mut self) -> Option<Frame> {
        self.incoming.next().await
    }

    /// Whether the text could be sent.
    pub async fn send(&mut self, text: String) -> bool {
        self.send_frame(Frame::Text(text)).await
    }

    pub async fn send_bytes(&mut self, bytes: Vec<u8>) -> bool {
        self.send_frame(Frame::Binary(bytes.into())).await
    }

    async fn send_frame(&mut self, frame: Frame) -> bool {
        self.is_broken = self.is_broken || self.outgoing.send(frame).await.is_err();
        !self.is_broken
    }
}

impl From<WebSocket> for Socket {
    fn from(socket: WebSocket) -> Self {
        let (outgoing, incoming) = socket.split();
        let frames = incoming
            .filter(|message| ready(!matches!(message, Ok(Message::Ping(_) | Message::Pong(_)))))
            .scan((), |(), message| {
                ready(match message {
                    Ok(Message::Text(text)) => Some(Frame::Text(text)),
                    Ok(Message::Binary(bytes)) => Some(Frame::Binary(bytes)),
                    Err(error) if format!("{error:?}").contains("Capacity") => {
                        Some(Frame::TooLarge)
                    }
                    _ => None,
                })
            });
        Self::new(
            frames,
            outgoing.sink_map_err(drop).with(|frame| {
                ready(match frame {
                    Frame::Text(text) => Ok(Message::Text(text)),
                    Frame::Binary(bytes) => Ok(Message::Binary(bytes)),
                    Frame::TooLarge => Err(()),
                })
            }),
        )
    }
}
