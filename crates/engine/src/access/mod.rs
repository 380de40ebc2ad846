//! One principal's way to Arcane: its transport, catalog, policy, rate limit and audit log.

mod audit;
mod discovery;
mod rate;
mod shown;

use std::sync::Arc;

use arcane_catalog::Policy;
use arcane_client::{Credential, Lease, Transport};
pub use audit::Origin;
pub(crate) use audit::Record;
pub(crate) use discovery::Discovery;
use rate::Bucket;
use shown::Shown;

use crate::config::Config;
use crate::jobs::Jobs;

/// Who a call is made for.
#[derive(Clone)]
pub struct Principal {
    /// What its jobs, limits and confirmations go by. It stays when the credential is renewed.
    pub id: String,
    pub credential: Credential,
    /// Names it in the audit log.
    pub fingerprint: Option<String>,
}

impl Principal {
    /// The one user of stdio or of the command line.
    pub fn local(credential: Credential) -> Self {
        Self {
            id: "local".to_owned(),
            credential,
            fingerprint: None,
        }
    }
}

/// What all principals share.
pub(crate) struct Shared {
    pub config: Config,
    pub discovery: Discovery,
    pub jobs: Arc<Jobs>,
}

/// What belongs to one principal and must never be reachable by another.
pub(crate) struct Account {
    pub id: String,
    pub fingerprint: Option<String>,
    pub transport: Arc<dyn Transport>,
    /// The credential, if it runs out.
    pub lease: Option<Lease>,
    pub rate: Arc<Bucket>,
    pub shown: Arc<Shown>,
}

#[derive(Clone)]
pub(crate) struct Access {
    pub shared: Arc<Shared>,
    pub account: Arc<Account>,
    /// The operator's, or a narrower one.
    pub policy: Arc<Policy>,
    /// Dropped once the last job that was begun with this access has ended.
    pub held: Option<Arc<dyn Send + Sync>>,
}

impl Access {
    /// With `sibling`, it shares the limits of that account of the same principal.
    pub fn new(
        shared: &Arc<Shared>,
        principal: Principal,
        transport: Arc<dyn Transport>,
        sibling: Option<&Account>,
    ) -> Self {
        let (rate, shown) = match sibling {
            Some(sibling) => (Arc::clone(&sibling.rate), Arc::clone(&sibling.shown)),
            None => (Bucket::new(shared.config.rate_limit).into(), Arc::default()),
        };
        let account = Account {
            id: principal.id,
            fingerprint: principal.fingerprint,
            transport,
            lease: match principal.credential {
                Credential::Lease(lease) => Some(lease),
                _ => None,
            },
            rate,
            shown,
        };
        Self {
            shared: Arc::clone(shared),
            account: Arc::new(account),
            policy: Arc::new(shared.config.policy.clone()),
            held: None,
        }
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    pub fn record(&self, origin: &Origin, action: &str) -> Record {
        Record::new(
            origin,
            action,
            self.account.fingerprint.clone(),
            self.config().audit_log,
        )
    }
}
