//! The operator's OpenID provider: its signing keys, and the check of a token against them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use arcane_common::lock;
use axum::http::StatusCode;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use reqwest::{Client, Url, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::resource::{OAuthOptions, is_loopback, is_private};
use crate::http::refusal::Refusal;

/// How long keys are trusted without asking again, and so how long a withdrawn key still works.
const KEYS_LIFETIME: Duration = Duration::from_secs(300);
/// Anyone can cause a fetch, with a token that no known key has signed.
const FETCH_INTERVAL: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
/// How far the issuer's clock may be ahead of ours, in seconds.
const CLOCK_LEEWAY: u64 = 30;

pub const EXPIRED: &str = "The token has expired.";

pub struct Issuer {
    pub url: String,
    audience: String,
    http: Client,
    /// The keys, and when they were asked for.
    keys: Mutex<Option<(Arc<[Key]>, Instant)>>,
    /// When the last fetch began, and whether it ran to its end.
    /// Held during a fetch, so that tokens that arrive together share it.
    fetching: tokio::sync::Mutex<Option<(Instant, bool)>>,
}

#[derive(Deserialize)]
pub struct Claims {
    pub sub: String,
    exp: f64,
    client_id: Option<String>,
    azp: Option<String>,
    typ: Option<Value>,
    at_hash: Option<Value>,
}

struct Key {
    id: Option<String>,
    key: DecodingKey,
}

#[derive(Deserialize)]
struct Configuration {
    issuer: String,
    jwks_uri: String,
}

/// Its keys are read one by one, so that one of an unknown kind does not spoil the rest.
#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Claims {
    pub fn has_expired(&self) -> bool {
        jsonwebtoken::get_current_timestamp() as f64 >= self.exp
    }

    /// Such a token tells an application who has signed in, and is not meant to open anything.
    fn is_an_id_token(&self) -> bool {
        self.at_hash.is_some() || self.typ.as_ref().is_some_and(|kind| kind == "ID")
    }

    /// The application that the person signed in to.
    pub fn client(&self) -> &str {
        self.client_id
            .as_deref()
            .or(self.azp.as_deref())
            .unwrap_or_default()
    }
}

impl Issuer {
    /// It asks for the keys at once, so that a wrong setting is in the log before anyone signs in.
    pub fn start(options: &OAuthOptions) -> anyhow::Result<Arc<Self>> {
        let url = Url::parse(&options.issuer)?;
        let mut http = Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(FETCH_TIMEOUT);
        http = match url.scheme() {
            "https" => http.tls_certs_merge(options.authorities.clone()),
            _ => http.tls_certs_only(options.authorities.clone()),
        };
        if is_loopback(&url) {
            http = http.no_proxy();
        }
        let issuer = Arc::new(Self {
            url: options.issuer.clone(),
            audience: options
                .audience
                .clone()
                .unwrap_or_else(|| options.resource()),
            http: http
                .build()
                .context("ARCANE_MCP_OAUTH_ISSUER: TLS could not be set up")?,
            keys: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
        });
        let early = Arc::clone(&issuer);
        tokio::spawn(async move { early.keys_as_of(Instant::now()).await.is_ok() });
        Ok(issuer)
    }

    /// The claims of a token that the issuer has signed for this server, and that is good now.
    pub async fn verify(&self, token: &str) -> Result<Claims, Refusal> {
        let arrived = Instant::now();
        let header = jsonwebtoken::decode_header(token)
            .ok()
            .filter(|header| header.alg.family() != AlgorithmFamily::Hmac)
            .ok_or_else(|| {
                Refusal::of_token("The token is not a JWT that is signed with a private key.")
            })?;
        let known = lock(&self.keys).clone();
        if let Some((keys, _)) = known.filter(|(_, asked)| asked.elapsed() < KEYS_LIFETIME)
            && let Some(verdict) = self.judge(token, &header, &keys)
        {
            return verdict;
        }
        // The issuer may have a new key.
        let keys = self.keys_as_of(arrived).await?;
        self.judge(token, &header, &keys).unwrap_or_else(|| {
            Err(Refusal::of_token(
                "None of the issuer's keys has signed the token.",
            ))
        })
    }

    /// Nothing, if none of the keys has signed it.
    fn judge(&self, token: &str, header: &Header, keys: &[Key]) -> Option<Result<Claims, Refusal>> {
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        rules.set_issuer(&[&self.url]);
        rules.set_audience(&[&self.audience]);
        (rules.validate_nbf, rules.leeway) = (true, CLOCK_LEEWAY);

        let mut candidates = keys.iter().filter(|Key { id, key }| {
            key.family() == header.alg.family() && (header.kid.is_none() || header.kid == *id)
        });
        candidates.find_map(|Key { key, .. }| {
            let problem = match jsonwebtoken::decode::<Claims>(token, key, &rules) {
                Ok(token) if token.claims.is_an_id_token() => {
                    "The token is an ID token, and not an access token.".to_owned()
                }
                Ok(token) if !token.claims.sub.is_empty() => return Some(Ok(token.claims)),
                Ok(_) => "The token names no subject.".to_owned(),
                Err(error) => match error.kind() {
                    ErrorKind::InvalidSignature => return None,
                    ErrorKind::ExpiredSignature => EXPIRED.to_owned(),
                    ErrorKind::ImmatureSignature => "The token is not valid yet.".to_owned(),
                    ErrorKind::InvalidIssuer => format!("The token's issuer is not {}.", self.url),
                    ErrorKind::InvalidAudience => {
                        format!("The token's audience is not {}.", self.audience)
                    }
                    _ => {
                        "The token is malformed, or lacks one of iss, aud, sub and exp.".to_owned()
                    }
                },
            };
            Some(Err(Refusal::of_token(problem)))
        })
    }

    /// The keys from a fetch that began no earlier than `moment`.
    async fn keys_as_of(&self, moment: Instant) -> Result<Arc<[Key]>, Refusal> {
        let mut last_fetch = self.fetching.lock().await;
        if last_fetch.is_none_or(|(began, has_ended)| began < moment || !has_ended) {
            sleep_until(last_fetch.map_or(moment, |(began, _)| began + FETCH_INTERVAL)).await;
            let began = Instant::now();
            *last_fetch = Some((began, false));
            match self.fetch().await {
                Ok(keys) => *lock(&self.keys) = Some((keys, began)),
                Err(error) => tracing::warn!("ARCANE_MCP_OAUTH_ISSUER gives no keys: {error:#}"),
            }
            *last_fetch = Some((began, true));
        }
        let fresh = lock(&self.keys)
            .clone()
            .filter(|(_, asked)| *asked >= moment);
        fresh.map(|(keys, _)| keys).ok_or_else(|| {
            let problem = "The token cannot be checked, because the issuer gives no keys. The log of this server says why.";
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem)
        })
    }

    async fn fetch(&self) -> anyhow::Result<Arc<[Key]>> {
        let base = self.url.trim_end_matches('/');
        let Configuration { issuer, jwks_uri } = self
            .get(&format!("{base}/.well-known/openid-configuration"))
            .await?;
        ensure!(
            issuer == self.url,
            "it calls itself {issuer:?}, and the setting must be exactly that"
        );
        ensure!(
            is_private(&Url::parse(&jwks_uri)?),
            "its keys are not served over HTTPS"
        );

        let KeySet { keys } = self.get(&jwks_uri).await?;
        let for_signatures = |jwk: Value| {
            let jwk: Jwk = serde_json::from_value(jwk).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            let signs = matches!(
                jwk.common.public_key_use,
                None | Some(PublicKeyUse::Signature)
            );
            signs.then_some(Key {
                id: jwk.common.key_id,
                key,
            })
        };
        Ok(keys.into_iter().filter_map(for_signatures).collect())
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> anyhow::Result<T> {
        let (mut response, mut body) = (self.http.get(url).send().await?, Vec::new());
        ensure!(
            response.status().is_success(),
            "{url} answers {}",
            response.status()
        );
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            ensure!(body.len() <= MAX_DOCUMENT_BYTES, "{url} is over 1 MiB");
        }
        serde_json::from_slice(&body).map_err(|error| anyhow!("{url} cannot be read: {error}"))
    }
}
