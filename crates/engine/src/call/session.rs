//! The way in: one [`Arcane`] for the process, and a [`Session`] for each principal.

use std::sync::Arc;

use arcane_catalog::{Catalog, Policy, Secrets};
use arcane_client::{Client, Credential, Discreet, Lease, Link, Request, Transport};
use arcane_common::{Error, Fault};
use secrecy::SecretString;

use crate::access::{Access, Account, Discovery, Origin, Principal, Shared};
use crate::config::Config;
use crate::gate::Failure;
use crate::workflow::Registry;

type Connect = Box<dyn Fn(Credential) -> Arc<dyn Transport> + Send + Sync>;

/// One Arcane, as all principals see it. Making one costs next to nothing: it connects on first use.
pub struct Arcane {
    shared: Arc<Shared>,
    registry: Arc<Registry>,
    connect: Connect,
}

/// One principal's access to Arcane. Clones share its transport and limits.
#[derive(Clone)]
pub struct Session {
    pub(super) access: Access,
    pub(super) registry: Arc<Registry>,
}

impl Arcane {
    pub fn new(config: Config, registry: Registry) -> Arc<Self> {
        let link = Arc::new(Link::new(config.connection.clone()));
        Self::through(
            Box::new(move |credential| Arc::new(Client::new(Arc::clone(&link), credential))),
            config,
            registry,
        )
    }

    /// The same for callers who may be strangers. Only one whose credential Arcane has accepted is told
    /// where Arcane is.
    pub fn for_strangers(config: Config, registry: Registry) -> Arc<Self> {
        let link = Arc::new(Link::new(config.connection.clone()));
        let log = |error: &Error| tracing::warn!("{}", Failure::from(error.clone()));
        let connect = move |credential| -> Arc<dyn Transport> {
            Arc::new(Discreet::new(
                Client::new(Arc::clone(&link), credential),
                log,
            ))
        };
        Self::through(Box::new(connect), config, registry)
    }

    pub(crate) fn through(connect: Connect, config: Config, registry: Registry) -> Arc<Self> {
        let discovery = Discovery::new(connect(Credential::None), config.policy.clone());
        let shared = Arc::new(Shared {
            config,
            discovery,
            jobs: Arc::default(),
        });
        Arc::new(Self {
            shared,
            registry: Arc::new(registry),
            connect,
        })
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// Sessions of one principal see the same jobs, whatever their credentials.
    pub fn session(&self, principal: Principal) -> Session {
        self.open(principal, None)
    }

    /// A session of the same principal and under the same limits as `sibling`, with another credential.
    pub fn session_beside(&self, sibling: &Session, credential: Credential) -> Session {
        let account = &*sibling.access.account;
        let principal = Principal {
            id: account.id.clone(),
            credential,
            fingerprint: account.fingerprint.clone(),
        };
        self.open(principal, Some(account))
    }

    /// Trades a token of the operator's OpenID provider for one of Arcane's. Nothing if Arcane refuses it.
    pub async fn trade(&self, token: &SecretString) -> Result<Option<Lease>, Failure> {
        Ok(Lease::trade(&*(self.connect)(Credential::None), token).await?)
    }

    /// Resolves when no job runs, whether or not anyone waits for it.
    pub async fn idle(&self) {
        self.shared.jobs.idle().await;
    }

    /// Interrupts all jobs, and waits for them to say what they have done, to finish or to roll back.
    pub async fn shut_down(&self) {
        self.shared.jobs.stopping.cancel();
        self.idle().await;
    }

    fn open(&self, principal: Principal, sibling: Option<&Account>) -> Session {
        let transport = (self.connect)(principal.credential.clone());
        Session {
            access: Access::new(&self.shared, principal, transport, sibling),
            registry: Arc::clone(&self.registry),
        }
    }
}

impl Session {
    pub fn config(&self) -> &Config {
        self.access.config()
    }

    pub fn policy(&self) -> &Policy {
        &self.access.policy
    }

    pub fn principal_id(&self) -> &str {
        &self.access.account.id
    }

    /// Names the principal in logs. Only HTTP callers have one.
    pub fn fingerprint(&self) -> Option<&str> {
        self.access.account.fingerprint.as_deref()
    }

    /// The same session, with everything but reads withheld.
    pub fn read_only(&self) -> Self {
        self.narrowed(|policy| policy.read_only = true)
    }

    /// The same session, in which a write gives only its plan and nothing can be revealed.
    pub fn planning(&self) -> Self {
        self.narrowed(|policy| {
            policy.safe_mode = true;
            if policy.secrets == Secrets::Masked {
                policy.secrets = Secrets::Never;
            }
        })
    }

    /// The same session, which keeps `value` until the last job that it begins has ended.
    pub fn holding(mut self, value: Arc<dyn Send + Sync>) -> Self {
        self.access.held = Some(value);
        self
    }

    /// The catalog for finding and listing: Arcane's own if it comes quickly, else a built-in one.
    pub async fn catalog(&self) -> Arc<Catalog> {
        self.access.shared.discovery.for_listing().await
    }

    /// The catalog that calls use, or why Arcane does not give one.
    pub async fn bound_catalog(&self) -> Result<Arc<Catalog>, Failure> {
        Ok(self.access.shared.discovery.bound().await?)
    }

    /// Counts a request that runs no action against the rate limit.
    pub fn admit(&self) -> Result<(), Failure> {
        Ok(self.access.account.rate.take()?)
    }

    /// Writes the audit record of a tool call that ran no action: a find, or a malformed call.
    pub fn audit(&self, origin: &Origin, fault: Option<Fault>) {
        self.access.record(origin, "").write(fault, false);
    }

    /// Whether any job of the principal is going on.
    pub fn has_running_work(&self) -> bool {
        self.access.shared.jobs.is_busy_for(self.principal_id())
    }

    /// Whether Arcane accepts the credential. A failure means that Arcane gave no verdict.
    ///
    /// It does not queue behind the principal's other requests, and has no deadline of its own.
    pub async fn is_accepted(&self) -> Result<bool, Failure> {
        // Every version has this route, and it needs no permission.
        let request = Request {
            public: false,
            slow: true,
            ..Request::public_get("/auth/me")
        };
        match self.access.account.transport.send(&request).await {
            Ok(_) => Ok(true),
            Err(error) if error.fault() == Fault::Permission => Ok(true),
            Err(error) if error.fault() == Fault::Credential => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    fn narrowed(&self, narrow: impl FnOnce(&mut Policy)) -> Self {
        let mut narrowed = self.clone();
        narrow(Arc::make_mut(&mut narrowed.access.policy));
        narrowed
    }
}
