//! One principal's way to Arcane: its transport, catalog, policy, rate limit and audit log.

mod audit;
mod discovery;
mod rate;
mod shown;

use std::sync::Arc;

use arcane_catalog::Policy;
use arcane_client::{Credential, Transport};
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
    pub rate: Bucket,
    pub shown: Shown,
}

#[derive(Clone)]
pub(crate) struct Access {
    pub shared: Arc<Shared>,
    pub account: Arc<Account>,
    /// The operator's, or a narrower one.
    pub policy: Arc<Policy>,
}

impl Access {
    pub fn new(shared: &Arc<Shared>, principal: Principal, transport: Arc<dyn Transport>) -> Self {
        let account = Account {
            id: principal.id,
            fingerprint: principal.fingerprint,
            transport,
            rate: Bucket::new(shared.config.rate_limit),
            shown: Shown::default(),
        };
        Self {
            shared: Arc::clone(shared),
            account: Arc::new(account),
            policy: Arc::new(shared.config.policy.clone()),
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
