//! The state behind the handles. A batch is one job, with one [`Context`] and a [`Scope`] for each call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arcane_catalog::Secrets;
use arcane_common::Object;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::registry::Registry;
use crate::access::{Access, Record};
use crate::gate::Gate;
use crate::jobs::Job;

/// What all parts of a job share.
pub(crate) struct Context {
    pub access: Access,
    pub registry: Arc<Registry>,
    pub job: Arc<Job>,
    /// The replies that planning has had, by request. Look-ups, guards and previews ask for the same ones.
    pub replies: Mutex<HashMap<String, Arc<OnceCell<Arc<Value>>>>>,
    /// The lists that the job's plans have named, by topic. A later plan may only shorten them.
    pub listed: Mutex<HashMap<String, Vec<String>>>,
}

/// What belongs to one call.
pub(crate) struct Scope {
    pub context: Arc<Context>,
    pub gate: Gate,
    pub record: Mutex<Record>,
    /// What the answer tells besides the output, whether the call succeeds or fails.
    pub remarks: Mutex<Object>,
}

impl Scope {
    pub fn new(context: &Arc<Context>, record: Record) -> Arc<Self> {
        let gate = Gate::default();
        if context.access.policy.secrets == Secrets::Shown {
            gate.show_secrets();
        }
        Arc::new(Self {
            context: Arc::clone(context),
            gate,
            record: Mutex::new(record),
            remarks: Mutex::default(),
        })
    }
}

impl Context {
    pub fn new(access: Access, registry: Arc<Registry>, job: Arc<Job>) -> Arc<Self> {
        Arc::new(Self {
            access,
            registry,
            job,
            replies: Mutex::default(),
            listed: Mutex::default(),
        })
    }
}
