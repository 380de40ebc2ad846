//! The HTTP client of one credential.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::auth::{Auth, Credential, FetchOnce};
use crate::connection::Link;
use crate::request::Request;
use crate::response::{Received, Wanted, interpret, is_html, mismatch, receive, retry_after};
use crate::socket::Socket;
use crate::transport::{Download, Response, Transport};
use crate::{failure, stream};

/// Before 2.8 each request with an API key costs Arcane 60 ms and 64 MB.
const MAX_SHORT_REQUESTS: usize = 4;
/// A request that takes longer is past that cost, and is waiting for a host. It gives up its slot.
const SHORT: Duration = Duration::from_secs(2);
/// A read waits out a 429 only if that is quicker than reporting it.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);
const MAX_RETRIES: u32 = 2;

#[derive(Debug)]
pub struct Client {
    link: Arc<Link>,
    auth: Auth,
    slots: Semaphore,
}

impl Client {
    pub fn new(link: Arc<Link>, credential: Credential) -> Self {
        Self {
            link,
            auth: Auth::new(credential),
            slots: Semaphore::new(MAX_SHORT_REQUESTS),
        }
    }

    /// Sends the request, and again only where that cannot do anything twice.
    async fn exchange(&self, request: &Request, wanted: Wanted) -> Result<Received> {
        let mut rejected = None;
        let mut retries = 0;
        loop {
            let credential = if request.public {
                None
            } else {
                Some(self.auth.header(self, rejected.as_ref()).await?)
            };
            let may_retry = !request.writes && retries < MAX_RETRIES;
            let received = self.attempt(request, credential.clone(), wanted).await;
            match &received {
                // A 401 means that nothing was done, so a write may follow the new token too.
                Ok(Received::Whole(response, body))
                    if response.status() == StatusCode::UNAUTHORIZED
                        && credential.is_some()
                        && !failure::is_wrong_password(&String::from_utf8_lossy(body)) =>
                {
                    if rejected.is_some() {
                        self.auth.renewal_did_not_help().await;
                    }
                    if !self.auth.is_worth_renewing().await {
                        return received;
                    }
                    rejected = credential.map(|(_, value)| value);
                }
                Ok(Received::Whole(response, _))
                    if response.status() == StatusCode::TOO_MANY_REQUESTS && may_retry =>
                {
                    match retry_after(response).filter(|pause| *pause <= MAX_RETRY_AFTER) {
                        Some(pause) => tokio::time::sleep(pause).await,
                        None => return received,
                    }
                }
                // A kept connection may have been closed by a restart of Arcane.
                Err(error) if error.fault() == Fault::Unreachable && may_retry && retries == 0 => {}
                _ => return received,
            }
            retries += 1;
        }
    }

    async fn attempt(
        &self,
        request: &Request,
        credential: Option<(HeaderName, HeaderValue)>,
        wanted: Wanted,
    ) -> Result<Received> {
        let address = self.link.address()?;
        let method = Method::try_from(request.method.as_str()).unwrap_or_default();
        let builder = self
            .link
            .http()?
            .request(method, address.to_owned() + &request.target());
        let builder = credential
            .into_iter()
            .fold(builder, |builder, (name, value)| {
                builder.header(name, value)
            });
        let builder = request
            .with_body(builder)
            .map_err(|error| Error::bad_call(format!("The file cannot be read: {error}.")))?;
        let receiving = receive(request, address, builder, wanted);
        if request.slow && request.patience.is_none() {
            return receiving.await;
        }
        // The clock starts once it is this request's turn.
        let slot = self.slots.acquire().await;
        let answered = async {
            let mut receiving = pin!(receiving);
            if let Ok(received) = timeout(SHORT, &mut receiving).await {
                return received;
            }
            drop(slot);
            receiving.await
        };
        let limit = self
            .link
            .connection
            .timeout
            .min(request.patience.unwrap_or(Duration::MAX));
        timeout(limit, answered)
            .await
            .unwrap_or_else(|_| Err(failure::timed_out(request, limit)))
    }
}

impl FetchOnce for Client {
    async fn fetch_once(&self, request: &Request) -> Result<Value> {
        interpret(request, self.attempt(request, None, Wanted::Json).await?)
    }
}

impl Transport for Client {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Response>> {
        Box::pin(async {
            match self.exchange(request, Wanted::Json).await? {
                Received::Open(response) => Ok(Response::Stream(stream::events(response).boxed())),
                received => interpret(request, received).map(Response::Value),
            }
        })
    }

    fn bytes<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async {
            match self.exchange(request, Wanted::Json).await? {
                Received::Whole(response, body)
                    if response.status().is_success() && !is_html(&response) =>
                {
                    Ok(body)
                }
                received => Err(mismatch(request, received)),
            }
        })
    }

    fn download<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Download>> {
        Box::pin(async {
            match self.exchange(request, Wanted::File).await? {
                Received::Open(response) => Ok(response
                    .bytes_stream()
                    .map_err(std::io::Error::other)
                    .boxed()),
                received => Err(mismatch(request, received)),
            }
        })
    }

    fn socket<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Socket>> {
        Box::pin(async {
            match self.exchange(request, Wanted::Socket).await? {
                Received::Socket(socket) => Ok((*socket).into()),
                received => Err(mismatch(request, received)),
            }
        })
    }
}
