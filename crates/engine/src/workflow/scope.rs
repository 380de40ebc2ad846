//! The state behind the handles. A batch is one job, with one [`Context`] and a [`Scope`] for each call.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use arcane_catalog::Secrets;
use arcane_common::{Error, Fault, Object, Result, lock};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::registry::Registry;
use crate::access::{Access, Record};
use crate::gate::{Extent, Gate};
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
    pub memory: Memory,
}

/// What belongs to one call.
pub(crate) struct Scope {
    pub context: Arc<Context>,
    pub gate: Gate,
    pub record: Arc<Mutex<Record>>,
    /// The reads that have taught this gate.
    pub lessons: Memory,
    pub extent: OnceLock<Extent>,
    /// What the answer tells besides the output, whether the call succeeds or fails.
    pub remarks: Mutex<Object>,
}

type Cell = Arc<OnceCell<Arc<dyn Any + Send + Sync>>>;

/// Work that is done once, by key. A failure is not kept.
#[derive(Default)]
pub(crate) struct Memory(Mutex<HashMap<String, Cell>>);

impl Memory {
    pub async fn once<T: Any + Send + Sync>(
        &self,
        key: String,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        let cell = Arc::clone(lock(&self.0).entry(key).or_default());
        let erased = async || {
            work.await
                .map(|done| Arc::new(done) as Arc<dyn Any + Send + Sync>)
        };
        let kept = Arc::clone(cell.get_or_try_init(erased).await?);
        kept.downcast()
            .map_err(|_| Error::new(Fault::Failed, "Two kinds of work have one key."))
    }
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
            record: Arc::new(Mutex::new(record)),
            lessons: Memory::default(),
            extent: OnceLock::new(),
            remarks: Mutex::default(),
        })
    }

    /// The same call, with a gate that has learned nothing.
    pub fn apart(&self) -> Arc<Self> {
        let gate = Gate::default();
        if self.gate.shows_secrets() {
            gate.show_secrets();
        }
        Arc::new(Self {
            context: Arc::clone(&self.context),
            gate,
            record: Arc::clone(&self.record),
            lessons: Memory::default(),
            extent: self.extent.clone(),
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
            memory: Memory::default(),
        })
    }
}
