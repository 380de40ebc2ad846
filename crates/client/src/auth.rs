//! Credentials, and the tokens of a login.

use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::lease::Lease;
use crate::request::{Body, Request};
use arcane_common::json::Json;
use arcane_common::{Error, Fault, Result};

/// Arcane allows five logins a minute for each address, and the user's browser may share ours.
const LOGIN_INTERVAL: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub enum Credential {
    None,
    ApiKey(SecretString),
    Login {
        username: String,
        password: SecretString,
    },
    Lease(Lease),
}

/// What a login needs of a client.
pub(crate) trait FetchOnce {
    /// One request with no credential and no retry.
    async fn fetch_once(&self, request: &Request) -> Result<Value>;
}

#[derive(Debug)]
pub(crate) struct Auth {
    credential: Credential,
    /// Held across a refresh, because a refresh token works only once.
    login: Mutex<LoginState>,
}

#[derive(Debug, Default)]
struct LoginState {
    bearer: Option<HeaderValue>,
    refresh_token: Option<SecretString>,
    /// When Arcane last answered a login, and what to say until the next may be tried.
    last_login: Option<(Instant, Error)>,
    /// When a new token last got the same 401 as the old one, which shows that the token was not the cause.
    renewed_in_vain: Option<Instant>,
}

impl Auth {
    pub fn new(credential: Credential) -> Self {
        Self {
            credential,
            login: Mutex::default(),
        }
    }

    /// Whether a new token might end a 401. Refreshes are as scarce as logins.
    pub async fn is_worth_renewing(&self) -> bool {
        matches!(self.credential, Credential::Login { .. })
            && self
                .login
                .lock()
                .await
                .renewed_in_vain
                .is_none_or(|then| then.elapsed() > LOGIN_INTERVAL)
    }

    pub async fn renewal_did_not_help(&self) {
        self.login.lock().await.renewed_in_vain = Some(Instant::now());
    }

    /// The header that proves who we are. `rejected` is one that Arcane has just answered with 401.
    pub async fn header(
        &self,
        client: &impl FetchOnce,
        rejected: Option<&HeaderValue>,
    ) -> Result<(HeaderName, HeaderValue)> {
        match &self.credential {
            Credential::None => Err(Error::new(Fault::Settings, "No credential is set.")
                .hint("Set ARCANE_API_KEY or ARCANE_API_KEY_FILE, or ARCANE_USERNAME and ARCANE_PASSWORD.")),
            Credential::ApiKey(key) => {
                Ok((HeaderName::from_static("x-api-key"), sensitive(key.expose_secret())?))
            }
            Credential::Lease(lease) => {
                Ok((AUTHORIZATION, sensitive(&Box::pin(lease.bearer()).await?)?))
            }
            Credential::Login { username, password } => {
                let mut state = self.login.lock().await;
                // If another call has renewed the token meanwhile, that one is tried first.
                let bearer = match state.bearer.take().filter(|bearer| Some(bearer) != rejected) {
                    Some(bearer) => bearer,
                    None => Box::pin(state.renew(client, username, password)).await?,
                };
                state.bearer = Some(bearer.clone());
                Ok((AUTHORIZATION, bearer))
            }
        }
    }
}

impl LoginState {
    async fn renew(
        &mut self,
        client: &impl FetchOnce,
        username: &str,
        password: &SecretString,
    ) -> Result<HeaderValue> {
        if let Some(token) = &self.refresh_token {
            match post(
                client,
                "/auth/refresh",
                json!({"refreshToken": token.expose_secret()}),
            )
            .await
            {
                Ok(tokens) => return self.accept(&tokens),
                // The token was not judged, so it is still good.
                Err(error) if error.status().is_none() || error.fault() == Fault::Unreachable => {
                    return Err(error);
                }
                Err(_) => self.refresh_token = None,
            }
        }
        if let Some((_, error)) = self
            .last_login
            .as_ref()
            .filter(|(when, _)| when.elapsed() < LOGIN_INTERVAL)
        {
            return Err(error.clone());
        }
        let reply = post(
            client,
            "/auth/login",
            json!({"username": username, "password": password.expose_secret()}),
        )
        .await;
        let outcome = reply.and_then(|tokens| self.accept(&tokens));
        let too_soon = Error::new(
            Fault::Credential,
            "Arcane rejected a login that it had only just granted.",
        )
        .hint(format!(
            "The next login is tried within {LOGIN_INTERVAL:?}. An API key avoids logins."
        ));
        match &outcome {
            Err(error) if matches!(error.fault(), Fault::Unreachable | Fault::Tls) => {}
            _ => {
                self.last_login = Some((Instant::now(), outcome.clone().err().unwrap_or(too_soon)))
            }
        }
        outcome
    }

    fn accept(&mut self, tokens: &Value) -> Result<HeaderValue> {
        if tokens["status"] == "mfa_required" {
            return Err(Error::new(
                Fault::Credential,
                "This account has MFA, which a server cannot complete.",
            )
            .hint("Create an API key in Arcane and set ARCANE_API_KEY in place of the login."));
        }
        if tokens.text("token").is_empty() {
            return Err(Error::new(
                Fault::Credential,
                "Arcane's answer to the login holds no token.",
            )
            .hint("Use an API key."));
        }
        self.refresh_token = tokens["refreshToken"].as_str().map(SecretString::from);
        sensitive(&format!("Bearer {}", tokens.text("token")))
    }
}

async fn post(client: &impl FetchOnce, path: &str, body: Value) -> Result<Value> {
    let mut known = arcane_secrets::Known::default();
    ["password", "refreshToken"]
        .iter()
        .for_each(|name| known.learn(body.text(name)));
    let request = Request {
        method: "POST".to_owned(),
        body: Body::Json(body),
        ..Request::public_get(path)
    };
    client.fetch_once(&request).await.map_err(|error| {
        let said = known
            .scrubber()
            .text(error.quote().unscrubbed())
            .into_owned();
        error.said(said).context("The login failed.")
    })
}

fn sensitive(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(text).map_err(|_| {
        Error::new(
            Fault::Settings,
            "The credential holds characters that no header can carry.",
        )
        .hint("Copy it again.")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
