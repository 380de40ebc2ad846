//! What the engine needs of a way to Arcane. Tests put a scripted one in its place.

use arcane_common::Result;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use serde_json::Value;
use tokio_util::bytes::Bytes;

use crate::request::Request;
use crate::socket::Socket;
use crate::stream::Event;

pub trait Transport: Send + Sync {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Response>>;

    /// The body as it came.
    fn bytes<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Vec<u8>>>;

    fn download<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Download>>;

    fn socket<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Socket>>;
}

/// A successful answer.
pub enum Response {
    /// Arcane's value without its envelope, always an object.
    Value(Value),
    /// Progress, still to be read.
    Stream(BoxStream<'static, Event>),
}

/// A file's content, still to be read.
pub type Download = BoxStream<'static, std::io::Result<Bytes>>;
