//! The one path from a call to Arcane and back.
//!
//! [`Session::call`] starts a `Job` and waits for it. The job checks the call, asks for consent and
//! runs it as a `Step`. A procedure or workflow runs further steps, which pass the same checks.

mod arguments;
mod audit;
mod call;
mod coerce;
mod consent;
mod credential;
mod discovery;
mod fan_out;
mod job;
mod masking;
mod names;
mod present;
mod principal;
mod progress;
mod rate;
mod requests;
mod running;
mod sending;
mod step;
mod work;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use call::{Answer, Call, Caller, Origin, Progress, Purpose, Question, Reply, Unattended};
use discovery::Discovery;
pub(crate) use fan_out::{Host, each_host, host_failure};
pub use principal::Principal;
pub(crate) use progress::await_activity;
use rate::Bucket;
pub(crate) use running::Running;
pub(crate) use step::Step;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::catalog::Catalog;
use crate::client::{Client, Link};
use crate::procedures::Previews;
use crate::{Config, Credential, Policy, Result};

/// One Arcane, as all credentials see it. Making one costs nothing: it connects on first use.
#[derive(Debug)]
pub struct Arcane {
    config: Config,
    link: Arc<Link>,
    discovery: Discovery,
    jobs: TaskTracker,
    stopping: CancellationToken,
}

/// One credential's access to Arcane. Clones share its client, limits and running work.
#[derive(Debug, Clone)]
pub struct Session {
    arcane: Arc<Arcane>,
    account: Arc<Account>,
    policy: Arc<Policy>,
}

/// What belongs to one credential and must never be reachable with another.
#[derive(Debug)]
pub(crate) struct Account {
    client: Client,
    principal: Principal,
    rate: Bucket,
    pub running: Running,
    pub previews: Previews,
}

impl Arcane {
    pub fn new(config: Config) -> Arc<Self> {
        let link = Arc::new(Link::new(config.connection.clone()));
        let discovery = Discovery::new(
            Client::new(Arc::clone(&link), Credential::None),
            config.policy.clone(),
        );
        Arc::new(Self {
            config,
            link,
            discovery,
            jobs: TaskTracker::new(),
            stopping: CancellationToken::new(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn session(self: &Arc<Self>, principal: Principal) -> Session {
        let account = Account {
            client: Client::new(Arc::clone(&self.link), principal.credential.clone()),
            principal,
            rate: Bucket::new(self.config.rate_limit),
            running: Running::default(),
            previews: Previews::default(),
        };
        Session {
            arcane: Arc::clone(self),
            account: Arc::new(account),
            policy: Arc::new(self.config.policy.clone()),
        }
    }

    /// Ends all work, but waits for the workflows that must finish or roll back.
    pub async fn shut_down(&self) {
        self.stopping.cancel();
        self.idle().await;
    }

    /// Resolves when no call is running, whether or not its caller still waits. It ends none.
    pub async fn idle(&self) {
        self.jobs.close();
        self.jobs.wait().await;
    }
}

impl Session {
    pub fn config(&self) -> &Config {
        &self.arcane.config
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The same session, with everything but reads withheld.
    pub fn read_only(&self) -> Self {
        Self {
            policy: Arc::new(Policy {
                read_only: true,
                ..Policy::clone(&self.policy)
            }),
            ..self.clone()
        }
    }

    /// The catalog for finding and listing: Arcane's own if it comes quickly, else a built-in one.
    pub async fn catalog(&self) -> Arc<Catalog> {
        self.arcane.discovery.for_listing().await
    }

    /// The catalog that calls use, or why Arcane does not give one.
    pub async fn bound_catalog(&self) -> Result<Arc<Catalog>> {
        self.arcane.discovery.bound().await
    }

    /// Counts a request that runs no action against the rate limit.
    pub fn admit(&self) -> Result<()> {
        self.account.rate.take()
    }

    /// Writes the audit record of a tool call that ran no action: a find, or a malformed call.
    pub fn audit<T>(&self, origin: &Origin, result: &Result<T>) {
        audit::Record::new(self, origin, "").write(result, false);
    }

    /// What all that is kept for this caller goes by. It must not be logged.
    pub fn principal_id(&self) -> &str {
        &self.account.principal.id
    }

    /// Names the credential without giving it away. Only HTTP callers have one.
    pub fn fingerprint(&self) -> Option<&str> {
        self.account.principal.fingerprint.as_deref()
    }

    /// Whether work that answered `status: "running"` is still going on.
    pub fn has_running_work(&self) -> bool {
        self.account.running.is_busy()
    }
}

/// Our locks guard plain data that a panic cannot leave half-made.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
