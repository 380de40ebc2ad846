//! HTTP and WebSockets to Arcane: credentials, limits on replies, and the meaning of its failures.
//!
//! Only the engine may depend on this crate, so there is no way to Arcane that skips its checks.

mod auth;
mod connection;
mod discreet;
mod envelope;
pub mod failure;
mod http;
mod lean;
mod lease;
mod request;
mod response;
mod socket;
mod stream;
mod transport;

pub use auth::Credential;
pub use connection::{Connection, Link};
pub use discreet::Discreet;
pub use http::Client;
pub use lease::Lease;
pub use request::{Attachment, Body, Content, Request, escape};
pub use socket::{Frame, Socket};
pub use stream::Event;
pub use transport::{Download, Response, Transport};
