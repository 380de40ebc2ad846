//! A transport for a stranger's credential, whose errors tell nothing of where Arcane is.
//!
//! The address is in our own words for a failed connection, and can be in a certificate's error, a redirect or
//! a proxy's message. All of that is left out until Arcane has accepted the credential.

use std::sync::atomic::{AtomicBool, Ordering};

use arcane_common::{Error, Fault, Result};
use futures_util::future::BoxFuture;

use crate::http::Client;
use crate::request::Request;
use crate::socket::Socket;
use crate::transport::{Download, Response, Transport};

pub struct Discreet {
    client: Client,
    /// Hears of an error before anything is left out.
    confide: fn(&Error),
    is_accepted: AtomicBool,
}

impl Discreet {
    pub fn new(client: Client, confide: fn(&Error)) -> Self {
        Self {
            client,
            confide,
            is_accepted: AtomicBool::new(false),
        }
    }

    fn watch<'a, T: 'a>(
        &'a self,
        request: &'a Request,
        sending: BoxFuture<'a, Result<T>>,
        is_arcanes: fn(&T) -> bool,
    ) -> BoxFuture<'a, Result<T>> {
        if self.is_accepted.load(Ordering::Relaxed) {
            return sending;
        }
        Box::pin(async move {
            match sending.await {
                Ok(answer) => {
                    let is_proof = !request.public && is_arcanes(&answer);
                    self.is_accepted.fetch_or(is_proof, Ordering::Relaxed);
                    Ok(answer)
                }
                // A proxy can answer so too, so it proves nothing.
                Err(error) if error.fault() == Fault::Permission && !request.public => Err(error),
                Err(error) => Err(self.veil(error)),
            }
        })
    }

    fn veil(&self, error: Error) -> Error {
        if matches!(
            error.fault(),
            Fault::Unreachable | Fault::Tls | Fault::NotArcane
        ) {
            (self.confide)(&error);
        }
        match (error.fault(), error.status()) {
            (fault @ (Fault::Unreachable | Fault::Tls), None) => {
                Error::new(fault, "Arcane cannot be reached.")
                    .hint("Try again shortly. The log of this server says why.")
            }
            _ => error.said(""),
        }
    }
}

impl Transport for Discreet {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Response>> {
        // A proxy's own page of success is empty or plain text, and so has at most one member here.
        let is_arcanes = |answer: &Response| match answer {
            Response::Value(value) => value.as_object().is_some_and(|members| members.len() > 1),
            Response::Stream(_) => false,
        };
        self.watch(request, self.client.send(request), is_arcanes)
    }

    fn bytes<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Vec<u8>>> {
        self.watch(request, self.client.bytes(request), |_| false)
    }

    fn download<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Download>> {
        self.watch(request, self.client.download(request), |_| false)
    }

    fn socket<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Socket>> {
        self.watch(request, self.client.socket(request), |_| false)
    }
}
