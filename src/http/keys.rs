//! The pool of keys, and Arcane's verdict on each.
//!
//! A key is proven once Arcane has accepted it. While Arcane gives no verdict, an unproven key is served
//! all the same: it can list tools and guides, and whatever else it asks goes to Arcane with that very key.
//! Proven, unproven and rejected keys each have a limit of their own, so guesses displace only guesses.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use arcane_core::{Arcane, Credential, Principal};
use axum::http::StatusCode;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::Options;
use super::key::Key;
use super::refusal::Refusal;
use crate::mcp::{Server, Surface, Tenant};
use crate::settings::Settings;

const MAX_UNPROVEN: usize = 64;
const MAX_REJECTED: usize = 4096;
/// How many unproven keys are at Arcane at once, which bounds what guessing can cost it.
const MAX_FIRST_CHECKS: usize = 4;
/// How long an unproven key waits for its turn.
const TURN_PATIENCE: Duration = Duration::from_secs(30);
const CHECK_PATIENCE: Duration = Duration::from_secs(5);

type Hash = [u8; 32];

pub struct Keys {
    arcane: Arc<Arcane>,
    server: Server,
    surface: Surface,
    options: Options,
    pool: Mutex<Pool>,
    first_checks: Semaphore,
}

#[derive(Default)]
struct Pool {
    /// Each key, and when it was last used.
    keys: HashMap<Hash, (Arc<Key>, Instant)>,
    /// When Arcane rejected each of these.
    rejected: HashMap<Hash, Instant>,
}

impl Keys {
    pub fn new(arcane: &Arc<Arcane>, settings: &Settings) -> Self {
        Self {
            arcane: Arc::clone(arcane),
            server: Server::new(arcane, &settings.mcp, None),
            surface: settings.mcp.surface,
            options: settings.listener.clone(),
            pool: Mutex::default(),
            first_checks: Semaphore::new(MAX_FIRST_CHECKS),
        }
    }

    /// What belongs to this key, unless Arcane rejects it.
    pub async fn admit(&self, secret: &str) -> Result<Arc<Key>, Refusal> {
        let (hash, arrived) = (Sha256::digest(secret).into(), Instant::now());
        let key = self.find_or_add(hash, secret, arrived)?;
        let mut next_check = key.next_check.lock().await;
        // The request ahead of this one may have brought a rejection.
        if key.is_closed() {
            return Err(Refusal::of_rejected_key());
        }
        if next_check.is_none_or(|due| arrived >= due) {
            *next_check = Some(Box::pin(self.check(hash, &key)).await?);
        }
        drop(next_check);
        Ok(key)
    }

    /// Runs until it is dropped.
    pub async fn forget_idle(&self) {
        let idle_timeout = self.options.idle_timeout;
        loop {
            sleep(idle_timeout / 4).await;
            self.pool().keys.retain(|_, (key, used)| {
                if key.is_in_use() {
                    *used = Instant::now();
                }
                used.elapsed() < idle_timeout
            });
        }
    }

    /// Resolves when no key has work going on in the background.
    pub async fn work_finished(&self) {
        while self
            .pool()
            .keys
            .values()
            .any(|(key, _)| key.tenant.session.has_running_work())
        {
            sleep(Duration::from_millis(100)).await;
        }
    }

    fn find_or_add(&self, hash: Hash, secret: &str, now: Instant) -> Result<Arc<Key>, Refusal> {
        let mut pool = self.pool();
        if let Some((key, used)) = pool.keys.get_mut(&hash) {
            *used = now;
            return Ok(Arc::clone(key));
        }
        if pool
            .rejected
            .get(&hash)
            .is_some_and(|when| when.elapsed() < self.options.key_recheck)
        {
            return Err(Refusal::of_rejected_key());
        }
        // If all are working the limit is passed, but by no more than there are requests.
        pool.make_room(MAX_UNPROVEN, |key| !key.is_proven(), Key::is_working);
        let fingerprint = hash[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        let session = self.arcane.session(Principal {
            id: format!("api-key:{:x}", Sha256::digest(secret)),
            credential: Credential::ApiKey(secret.into()),
            fingerprint: Some(fingerprint),
        });
        let key = Arc::new(Key::new(
            Tenant {
                session,
                surface: self.surface,
            },
            self.server.clone(),
            &self.options,
        ));
        pool.keys.insert(hash, (Arc::clone(&key), now));
        Ok(key)
    }

    /// Asks Arcane, and gives the time at which to ask again.
    async fn check(&self, hash: Hash, key: &Key) -> Result<Instant, Refusal> {
        let _turn = match key.is_proven() {
            true => None,
            false => Some(
                timeout(TURN_PATIENCE, self.first_checks.acquire())
                    .await
                    .map_err(|_| {
                        Refusal::new(
                            StatusCode::TOO_MANY_REQUESTS,
                            "Too many new keys are waiting to be checked.",
                        )
                    })?,
            ),
        };
        let began = Instant::now();
        match timeout(CHECK_PATIENCE, key.tenant.session.is_accepted()).await {
            Ok(Ok(true)) => self
                .accept(key)
                .map(|()| Instant::now() + self.options.key_recheck),
            Ok(Ok(false)) => {
                tracing::warn!(
                    keyFingerprint = key.tenant.session.fingerprint(),
                    "Arcane rejected a key"
                );
                self.pool().reject(hash);
                Err(Refusal::of_rejected_key())
            }
            // A refused connection is tried again at once; an Arcane that hangs must not delay every request.
            Ok(Err(_)) | Err(_) => Ok(Instant::now() + began.elapsed() * 3),
        }
    }

    fn accept(&self, key: &Key) -> Result<(), Refusal> {
        let mut pool = self.pool();
        if !key.is_proven()
            && !pool.make_room(self.options.max_keys, Key::is_proven, Key::is_in_use)
        {
            let problem =
                "As many keys are in use as this server takes (ARCANE_MCP_HTTP_MAX_KEYS).";
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem));
        }
        key.prove();
        Ok(())
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pool {
    /// Forgets keys of one kind, the longest unused first, until another fits. False if too many must stay.
    fn make_room(
        &mut self,
        limit: usize,
        is_kind: fn(&Key) -> bool,
        must_stay: fn(&Arc<Key>) -> bool,
    ) -> bool {
        loop {
            let of_kind = || self.keys.iter().filter(|(_, (key, _))| is_kind(key));
            if of_kind().count() < limit {
                return true;
            }
            let oldest = of_kind()
                .filter(|(_, (key, _))| !must_stay(key))
                .min_by_key(|(_, (_, used))| *used);
            let Some((&hash, _)) = oldest else {
                return false;
            };
            self.forget(&hash);
        }
    }

    fn reject(&mut self, hash: Hash) {
        self.forget(&hash);
        // Forgetting a rejection costs only one more request to Arcane.
        if self.rejected.len() >= MAX_REJECTED {
            self.rejected.clear();
        }
        self.rejected.insert(hash, Instant::now());
    }

    fn forget(&mut self, hash: &Hash) {
        if let Some((key, _)) = self.keys.remove(hash) {
            key.close();
        }
    }
}
