//! The HTTP edge: a request becomes a [`Call`], and a [`Reply`] or a [`Fault`] becomes a response.

mod contract;
mod routes;
mod schema;
mod streams;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::{Body, Bytes};
use axum::extract::{
    DefaultBodyLimit, FromRequest, FromRequestParts, Multipart, Query, Request, State,
    WebSocketUpgrade,
};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use percent_encoding::percent_decode_str;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::contract::Contract;
pub use self::routes::Routes;
use crate::Seen;
use crate::api::{self, Call, Fault, Reply};
use crate::json::without_nulls;
use crate::world::World;

/// Above the largest upload chunk that Arcane takes.
const BODY_LIMIT: usize = 64 << 20;
const REMEMBERED_BODY: usize = 1 << 20;

pub struct Server {
    routes: Routes,
    world: Mutex<World>,
    contract: Mutex<Contract>,
    pub stopped: CancellationToken,
}

impl Server {
    pub fn spawn(listener: TcpListener, routes: Routes, world: World) -> Arc<Server> {
        let server = Arc::new(Server {
            routes,
            world: Mutex::new(world),
            contract: Mutex::default(),
            stopped: CancellationToken::new(),
        });
        let router = Router::new()
            .fallback(serve)
            .layer(DefaultBodyLimit::max(BODY_LIMIT))
            .with_state(server.clone());
        // Without this, each line of a stream waits for the acknowledgement of the one before.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let serving = axum::serve(listener, router)
            .with_graceful_shutdown(server.stopped.clone().cancelled_owned());
        tokio::spawn(serving.into_future());
        server
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn contract(&self) -> MutexGuard<'_, Contract> {
        self.contract.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, request: &Parts, mut call: Call) -> Result<Reply, Fault> {
        let mut world = self.world();
        let found = self
            .routes
            .find(request.method.as_str(), request.uri.path());
        call.operation = found
            .as_ref()
            .map(|(route, _)| route.operation(call.query("action")))
            .unwrap_or_default();
        world.remember(Seen {
            method: request.method.to_string(),
            target: request.uri.to_string(),
            operation: call.operation.clone(),
            body: String::from_utf8_lossy(&call.bytes[..call.bytes.len().min(REMEMBERED_BODY)])
                .into_owned(),
            credential: call.api_key.is_some() || call.authorization.is_some(),
        });
        let Some((route, parameters)) = found else {
            return match request.uri.path() {
                "/api/auth/federated/token" => world.sessions.federation.exchange(&call),
                "/api/openapi.json" => Ok(Reply::Bytes(
                    "application/openapi+json",
                    self.routes.source.into(),
                )),
                path => Err(Fault::Bare(
                    404,
                    json!({ "success": false, "error": format!("API endpoint not found: {path}") }),
                )),
            };
        };
        call.path = parameters;
        // Up to 2.8.1 Arcane takes path parameters as they come, so `sha256%3A…` is not found.
        if !world.version.is_before([2, 8, 2]) {
            call.path.values_mut().for_each(|value| {
                *value = percent_decode_str(value).decode_utf8_lossy().into_owned()
            });
        }
        call.is_on_host = route.is_on_host;
        call.takes_include_total = self.routes.takes(route, "includeTotal");
        let mut contract = self.contract();
        contract.check_request(&self.routes, route, &call);
        let stand_in = contract.stand_in.as_ref();
        let mut reply = match stand_in.and_then(|stand_in| stand_in(&route.id)) {
            Some(body) => Reply::Json(body),
            None => api::answer(&mut world, &call, self.routes.validate(route, &call))?,
        };
        contract.fit_reply(route, &mut reply);
        Ok(reply)
    }
}

async fn serve(
    State(server): State<Arc<Server>>,
    mut request: Parts,
    bytes: Bytes,
) -> Result<Response, Fault> {
    let header = |name: &str| Some(request.headers.get(name)?.to_str().ok()?.to_owned());
    let call = Call {
        api_key: header("x-api-key"),
        authorization: header(AUTHORIZATION.as_str()),
        query: Query::try_from_uri(&request.uri)
            .map(|query| query.0)
            .unwrap_or_default(),
        body: serde_json::from_slice(&bytes).unwrap_or_default(),
        parts: read_parts(request.clone(), bytes.clone()).await,
        bytes,
        ..Call::default()
    };
    Ok(match server.answer(&request, call)? {
        Reply::Json(value) => Json(value).into_response(),
        Reply::Bytes(content_type, bytes) => {
            ([(CONTENT_TYPE, content_type)], bytes).into_response()
        }
        Reply::Accepted(value, job) => {
            streams::begin(server, job, drop);
            (StatusCode::ACCEPTED, Json(value)).into_response()
        }
        Reply::Progress(job) => streams::progress(server, job),
        Reply::Socket(socket) => {
            match WebSocketUpgrade::from_request_parts(&mut request, &()).await {
                Ok(upgrade) => {
                    upgrade.on_upgrade(|connection| streams::converse(server, connection, socket))
                }
                Err(rejection) => rejection.into_response(),
            }
        }
    })
}

/// The parts of a multipart body; none for any other.
async fn read_parts(request: Parts, bytes: Bytes) -> Vec<api::Part> {
    let mut parts = Vec::new();
    if let Ok(mut form) =
        Multipart::from_request(Request::from_parts(request, Body::from(bytes)), &()).await
    {
        while let Ok(Some(field)) = form.next_field().await {
            let (name, is_file) = (
                field.name().unwrap_or_default().to_owned(),
                field.file_name().is_some(),
            );
            parts.push(api::Part {
                name,
                is_file,
                text: field.text().await.unwrap_or_default(),
            });
        }
    }
    parts
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        let status = |code| StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let (code, detail, errors) = match self {
            Fault::Bare(code, body) => {
                let mut response = (status(code), Json(body)).into_response();
                if code == 429 {
                    response
                        .headers_mut()
                        .insert(RETRY_AFTER, HeaderValue::from_static("60"));
                }
                return response;
            }
            Fault::Cause(cause) => (500, cause, None),
            Fault::Problem(code, detail) => (code, detail, None),
            Fault::Invalid(errors) => (422, "validation failed".to_owned(), Some(errors)),
        };
        let problem = json!({ "title": status(code).canonical_reason(), "status": code, "detail": detail, "errors": errors });
        (
            status(code),
            [(CONTENT_TYPE, "application/problem+json")],
            without_nulls(problem).to_string(),
        )
            .into_response()
    }
}
