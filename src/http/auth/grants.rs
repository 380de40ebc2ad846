//! What Arcane has given for each of the issuer's tokens.
//!
//! Arcane trades a token once, and only ten a minute for this whole server, so each result is kept. A request
//! runs with the role that its own token was given. Jobs, limits and confirmations go by the person.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arcane_common::{Fault, lock};
use arcane_engine::{Arcane, Credential, Lease, Principal, Session};
use axum::http::StatusCode;
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use super::issuer::{Claims, EXPIRED, Issuer};
use crate::http::refusal::Refusal;

/// Well over the hour that a token of Arcane's can last.
const KEPT_FOR: Duration = Duration::from_secs(7_200);
const TOKENS_FOR_EACH_PERSON: u64 = 4;
/// Someone who has no role must not use up the trades of everyone else.
const MAX_REFUSALS: usize = 3;
const REFUSALS_COUNT_FOR: Duration = Duration::from_secs(60);
const CHECK_PATIENCE: Duration = Duration::from_secs(5);

const NOT_TRADED: &str = "Arcane will not trade this token. Either it has been traded before and a new one will \
                          do, or no federated credential in Arcane matches its issuer, audience and subject.";
const WITHDRAWN: &str = "Arcane no longer accepts this sign-in.";
const DUE: &str = "What Arcane gave for this token is running out. Refresh the token.";

pub struct Grants {
    arcane: Arc<Arcane>,
    issuer: Arc<Issuer>,
    /// How long the issuer's and Arcane's yes to a token hold.
    recheck: Duration,
    /// By the hash of a token that has been verified.
    grants: Cache<[u8; 32], Arc<Grant>>,
    /// By subject.
    people: Cache<String, Arc<Person>>,
}

struct Grant {
    claims: Claims,
    /// Held during a trade or a check, so that requests that arrive together share it.
    state: Arc<tokio::sync::Mutex<State>>,
}

enum State {
    Untraded,
    Traded {
        session: Session,
        lease: Lease,
        next_check: Instant,
    },
    Refused(&'static str),
}

struct Person {
    /// It has no credential. The sessions of all the person's tokens share its limits.
    session: Session,
    /// The newest lease of each client. Another client's may have another role.
    leases: Mutex<HashMap<String, Lease>>,
    /// Those since the last trade that worked.
    refusals: Mutex<Vec<Instant>>,
}

impl Grants {
    pub fn new(
        arcane: &Arc<Arcane>,
        issuer: Arc<Issuer>,
        max_people: usize,
        recheck: Duration,
    ) -> Self {
        Self {
            arcane: Arc::clone(arcane),
            issuer,
            recheck,
            grants: cache((max_people as u64).saturating_mul(TOKENS_FOR_EACH_PERSON)),
            people: cache((max_people as u64).saturating_mul(2)),
        }
    }

    /// The session in which a request with this token runs.
    pub async fn admit(self: &Arc<Self>, token: &str) -> Result<Session, Refusal> {
        let hash = Sha256::digest(token).into();
        let grant = match self.grants.get(&hash).await {
            Some(grant) => grant,
            None => {
                let grant = Grant {
                    claims: self.issuer.verify(token).await?,
                    state: Arc::new(State::Untraded.into()),
                };
                self.grants.get_with(hash, async { Arc::new(grant) }).await
            }
        };
        if grant.claims.has_expired() {
            return Err(Refusal::of_token(EXPIRED));
        }
        // A caller that leaves stops waiting here. In a task of its own, a trade that has begun is not lost.
        let (arrived, mut state) = (Instant::now(), Arc::clone(&grant.state).lock_owned().await);
        let (grants, token) = (Arc::clone(self), SecretString::from(token));
        let admitting = async move {
            grants
                .session_of(&grant.claims, &mut state, &token, arrived)
                .await
        };
        let admitted = tokio::spawn(admitting).await;
        admitted.unwrap_or_else(|_| {
            Err(Refusal::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "The sign-in failed.",
            ))
        })
    }

    async fn session_of(
        &self,
        claims: &Claims,
        state: &mut State,
        token: &SecretString,
        arrived: Instant,
    ) -> Result<Session, Refusal> {
        match state {
            State::Untraded => *state = self.trade(claims, token).await?,
            State::Traded { lease, .. } if lease.is_due() => *state = State::Refused(DUE),
            State::Traded {
                session,
                next_check,
                ..
            } if arrived >= *next_check => {
                self.issuer.verify(token.expose_secret()).await?;
                // With no verdict the last one stands, as it does for a key.
                match timeout(CHECK_PATIENCE, session.is_accepted()).await {
                    Ok(Ok(false)) => *state = State::Refused(WITHDRAWN),
                    _ => *next_check = Instant::now() + self.recheck,
                }
            }
            _ => {}
        }
        match state {
            State::Traded { session, .. } => Ok(session.clone()),
            State::Refused(why) => Err(Refusal::of_token(*why)),
            State::Untraded => Err(Refusal::of_token(NOT_TRADED)),
        }
    }

    async fn trade(&self, claims: &Claims, token: &SecretString) -> Result<State, Refusal> {
        let newcomer = async { Arc::new(self.person(&claims.sub)) };
        let person = self.people.get_with_by_ref(&claims.sub, newcomer).await;
        if person.is_refused_too_often() {
            let problem = "Arcane has refused this person's last tokens. It needs a federated credential that matches them.";
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, problem));
        }
        let traded = self.arcane.trade(token).await.map_err(|failure| {
            let status = match failure.fault() {
                Fault::RateLimited => StatusCode::TOO_MANY_REQUESTS,
                _ => StatusCode::SERVICE_UNAVAILABLE,
            };
            Refusal::new(
                status,
                format!(
                    "The token could not be traded at Arcane. {}",
                    failure.cause()
                ),
            )
        })?;

        let (fingerprint, subject) = (person.session.fingerprint(), &claims.sub);
        let Some(lease) = traded else {
            tracing::warn!(
                keyFingerprint = fingerprint,
                subject,
                "Arcane would not trade a token"
            );
            lock(&person.refusals).push(Instant::now());
            return Ok(State::Refused(NOT_TRADED));
        };
        tracing::info!(keyFingerprint = fingerprint, subject, "signed in");
        person.renew(claims.client(), &lease);
        Ok(State::Traded {
            session: self
                .arcane
                .session_beside(&person.session, Credential::Lease(lease.clone())),
            lease,
            next_check: Instant::now() + self.recheck,
        })
    }

    /// An issuer's URL holds no space, so no two people have one ID.
    fn person(&self, subject: &str) -> Person {
        let hash = Sha256::digest(format!("{} {subject}", self.issuer.url));
        Person {
            session: self.arcane.session(Principal {
                id: format!("oauth:{hash:x}"),
                credential: Credential::None,
                fingerprint: Some(format!("{hash:.16x}")),
            }),
            leases: Mutex::default(),
            refusals: Mutex::default(),
        }
    }
}

impl Person {
    fn is_refused_too_often(&self) -> bool {
        let mut refusals = lock(&self.refusals);
        refusals.retain(|then| then.elapsed() < REFUSALS_COUNT_FOR);
        refusals.len() >= MAX_REFUSALS
    }

    /// Hands the new lease to the work that runs on the client's earlier ones.
    fn renew(&self, client: &str, lease: &Lease) {
        lock(&self.refusals).clear();
        let mut leases = lock(&self.leases);
        if let Some(previous) = leases.insert(client.to_owned(), lease.clone()) {
            previous.pass_to(lease);
        }
        leases.retain(|_, lease| !lease.is_abandoned());
    }
}

fn cache<K, V>(capacity: u64) -> Cache<K, V>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    Cache::builder()
        .max_capacity(capacity)
        .eviction_policy(EvictionPolicy::lru())
        .time_to_idle(KEPT_FOR)
        .build()
}
