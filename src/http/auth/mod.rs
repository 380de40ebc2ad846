//! Tells from a request's headers who sent it.
//!
//! Only this part knows how a caller signs in and what an ID is made of. Whoever is given an ID gets all
//! that is kept under it, so each scheme has a prefix of its own, and gives an ID only to its owner.

mod api_key;
mod grants;
mod issuer;
mod resource;

use std::sync::Arc;
use std::time::Duration;

use arcane_engine::{Arcane, Principal, Session};
use axum::Router;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use grants::Grants;
use issuer::Issuer;
pub use resource::OAuthOptions;

use super::refusal::Refusal;

const CHALLENGE: &str = r#"Bearer realm="arcane-mcp""#;
const KEY_HEADERS: &str = "X-Arcane-API-Key, X-API-Key or `Authorization: Bearer`";

pub enum Caller {
    /// Arcane has still to be asked about it.
    Key(Principal),
    /// Someone whose token the issuer has signed and Arcane has traded.
    Person(Session),
}

pub struct Auth {
    oauth: Option<(OAuthOptions, Arc<Grants>)>,
}

impl Auth {
    pub fn new(
        arcane: &Arc<Arcane>,
        oauth: Option<&OAuthOptions>,
        max_people: usize,
        recheck: Duration,
    ) -> anyhow::Result<Self> {
        let Some(oauth) = oauth else {
            return Ok(Self { oauth: None });
        };
        let grants = Grants::new(arcane, Issuer::start(oauth)?, max_people, recheck);
        Ok(Self {
            oauth: Some((oauth.clone(), Arc::new(grants))),
        })
    }

    /// `Authorization` comes last, because an access proxy may use it for a token of its own.
    pub async fn identify(&self, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let key = text(headers, "x-arcane-api-key").or_else(|| text(headers, "x-api-key"));
        let key = match (key, bearer(headers), &self.oauth) {
            (None, Some(token), Some((_, grants))) if !token.starts_with(api_key::PREFIX) => {
                return Box::pin(grants.admit(token)).await.map(Caller::Person);
            }
            (key, bearer, _) => key.or(bearer),
        };
        key.and_then(api_key::principal)
            .map(Caller::Key)
            .ok_or_else(|| {
                let problem = match self.oauth {
                    Some(_) => {
                        format!("Sign in with OAuth, or send an Arcane API key in {KEY_HEADERS}.")
                    }
                    None => format!(
                        "Send an Arcane API key in {KEY_HEADERS}. This server has no OAuth."
                    ),
                };
                Refusal::new(StatusCode::UNAUTHORIZED, problem)
            })
    }

    /// The refusal's response. A 401 also says how to sign in.
    pub fn with_challenge(&self, refusal: Refusal) -> Response {
        let is_about_token = refusal.is_about_token();
        let response = refusal.into_response();
        if response.status() != StatusCode::UNAUTHORIZED {
            return response;
        }
        let mut challenge = CHALLENGE.to_owned();
        challenge.extend(self.oauth.as_ref().map(|(oauth, _)| oauth.challenge()));
        challenge.extend(is_about_token.then_some(r#", error="invalid_token""#));
        ([(WWW_AUTHENTICATE, challenge)], response).into_response()
    }

    /// Where a client looks for a way to sign in. A 404 on OAuth's well-known paths says that there is none.
    pub fn discovery_routes(&self) -> Router {
        let (routes, problem) = match &self.oauth {
            Some((oauth, _)) => (oauth.metadata_routes(), "This server has /mcp and /health."),
            None => (
                Router::new(),
                "This server has /mcp and /health, and no OAuth.",
            ),
        };
        routes.fallback(async move || Refusal::new(StatusCode::NOT_FOUND, problem))
    }
}

fn text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    Some(headers.get(name)?.to_str().ok()?.trim()).filter(|text| !text.is_empty())
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, "authorization")?.split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some(token.trim())
}
