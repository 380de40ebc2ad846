//! The accounts of all principals, and Arcane's verdict on each.
//!
//! A principal is proven once Arcane has accepted its credential. While Arcane gives no verdict, an unproven
//! one is served all the same: it can list tools and guides, and whatever else it asks goes to Arcane with
//! that very credential. The proven, the unproven and the rejected each have a limit of their own, so
//! guesses displace only guesses.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use arcane_engine::{Arcane, Principal, Session};
use axum::http::StatusCode;
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use super::account::Account;
use super::memory::Memory;
use super::options::Options;
use super::refusal::Refusal;
use crate::mcp::Server;

const MAX_UNPROVEN: usize = 64;
/// Forgetting a rejection costs only one more request to Arcane.
const MAX_REJECTED: u64 = 4096;
/// How many unproven credentials are at Arcane at once, which bounds what guessing can cost it.
const MAX_FIRST_CHECKS: usize = 4;
/// How long an unproven principal waits for its turn.
const TURN_PATIENCE: Duration = Duration::from_secs(30);
const CHECK_PATIENCE: Duration = Duration::from_secs(5);

pub struct Pool {
    arcane: Arc<Arcane>,
    server: Server,
    options: Options,
    /// The unproven take from this, and each proven account gets its own way to the same budgets.
    memory: Memory,
    accounts: Mutex<Accounts>,
    /// The IDs of the principals that Arcane has lately rejected.
    rejected: Cache<String, ()>,
    first_checks: Semaphore,
}

/// Each account by its principal's ID, and when it was last used. A cache would evict one that is in use.
#[derive(Default)]
struct Accounts(HashMap<String, (Arc<Account>, Instant)>);

impl Pool {
    pub fn new(arcane: &Arc<Arcane>, server: Server, options: &Options) -> Self {
        Self {
            arcane: Arc::clone(arcane),
            server,
            options: options.clone(),
            memory: Memory::new(options.max_memory),
            accounts: Mutex::default(),
            rejected: Cache::builder()
                .max_capacity(MAX_REJECTED)
                .eviction_policy(EvictionPolicy::lru())
                .time_to_live(options.key_recheck)
                .build(),
            first_checks: Semaphore::new(MAX_FIRST_CHECKS),
        }
    }

    /// The account of a person whose token Arcane has traded, which is its verdict.
    pub fn admit_person(&self, session: &Session) -> Result<Arc<Account>, Refusal> {
        let account =
            self.find_or_add(session.principal_id(), Instant::now(), || session.clone())?;
        if !account.is_proven() {
            self.accept(&account)?;
        }
        Ok(account)
    }

    /// The account of an API key, unless Arcane rejects it.
    pub async fn admit_key(&self, principal: Principal) -> Result<Arc<Account>, Refusal> {
        let arrived = Instant::now();
        let account = self.find_or_add(&principal.id, arrived, || {
            self.arcane.session(principal.clone())
        })?;
        let mut next_check = account.next_check.lock().await;
        // The request ahead of this one may have brought a rejection.
        if account.is_closed() {
            return Err(Refusal::of_rejected_key());
        }
        if next_check.is_none_or(|due| arrived >= due) {
            *next_check = Some(Box::pin(self.check(&account)).await?);
        }
        drop(next_check);
        Ok(account)
    }

    /// Runs until it is dropped.
    pub async fn forget_idle(&self) {
        let idle_timeout = self.options.idle_timeout;
        loop {
            sleep(idle_timeout / 4).await;
            self.accounts().0.retain(|_, (account, used)| {
                if account.is_in_use() {
                    *used = Instant::now();
                }
                used.elapsed() < idle_timeout
            });
        }
    }

    fn find_or_add(
        &self,
        id: &str,
        now: Instant,
        open: impl FnOnce() -> Session,
    ) -> Result<Arc<Account>, Refusal> {
        let mut accounts = self.accounts();
        if let Some((account, used)) = accounts.0.get_mut(id) {
            *used = now;
            return Ok(Arc::clone(account));
        }
        if self.rejected.contains_key(id) {
            return Err(Refusal::of_rejected_key());
        }
        // If all are working the limit is passed, but by no more than there are requests.
        accounts.make_room(
            MAX_UNPROVEN,
            |account| !account.is_proven(),
            Account::is_working,
        );
        let (server, memory) = (self.server.clone(), self.memory.clone());
        let account = Arc::new(Account::new(open(), server, memory, &self.options));
        accounts
            .0
            .insert(id.to_owned(), (Arc::clone(&account), now));
        Ok(account)
    }

    /// Asks Arcane, and gives the time at which to ask again.
    async fn check(&self, account: &Account) -> Result<Instant, Refusal> {
        let _turn = match account.is_proven() {
            true => None,
            false => Some(self.wait_for_turn().await?),
        };
        let began = Instant::now();
        match timeout(CHECK_PATIENCE, account.session.is_accepted()).await {
            Ok(Ok(true)) => {
                self.accept(account)?;
                Ok(Instant::now() + self.options.key_recheck)
            }
            Ok(Ok(false)) => {
                self.reject(account).await;
                Err(Refusal::of_rejected_key())
            }
            // A refused connection is tried again at once; an Arcane that hangs must not delay every request.
            Ok(Err(_)) | Err(_) => Ok(Instant::now() + began.elapsed() * 3),
        }
    }

    async fn wait_for_turn(&self) -> Result<SemaphorePermit<'_>, Refusal> {
        match timeout(TURN_PATIENCE, self.first_checks.acquire()).await {
            Ok(Ok(turn)) => Ok(turn),
            Ok(Err(_)) | Err(_) => {
                let problem = "Too many new keys are waiting to be checked.";
                Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, problem))
            }
        }
    }

    fn accept(&self, account: &Account) -> Result<(), Refusal> {
        let mut accounts = self.accounts();
        if !account.is_proven()
            && !accounts.make_room(
                self.options.max_keys,
                Account::is_proven,
                Account::is_in_use,
            )
        {
            let problem =
                "This server has as many keys and people as it takes (ARCANE_MCP_HTTP_MAX_KEYS).";
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem));
        }
        account.prove();
        Ok(())
    }

    async fn reject(&self, account: &Account) {
        let session = &account.session;
        tracing::warn!(
            keyFingerprint = session.fingerprint(),
            "Arcane rejected a key"
        );
        // In this order, no request finds the principal in neither place and has it checked again.
        self.rejected
            .insert(session.principal_id().to_owned(), ())
            .await;
        self.accounts().forget(session.principal_id());
    }

    fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Accounts {
    /// Forgets accounts of one kind, the longest unused first, until another fits. False if too many must stay.
    fn make_room(
        &mut self,
        limit: usize,
        is_kind: fn(&Account) -> bool,
        must_stay: fn(&Arc<Account>) -> bool,
    ) -> bool {
        loop {
            let of_kind = || self.0.iter().filter(|(_, (account, _))| is_kind(account));
            if of_kind().count() < limit {
                return true;
            }
            let oldest = of_kind()
                .filter(|(_, (account, _))| !must_stay(account))
                .min_by_key(|(_, (_, used))| *used);
            let Some(id) = oldest.map(|(id, _)| id.clone()) else {
                return false;
            };
            self.forget(&id);
        }
    }

    fn forget(&mut self, id: &str) {
        if let Some((account, _)) = self.0.remove(id) {
            account.close();
        }
    }
}
