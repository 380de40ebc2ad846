//! The catalog: our table of actions, bound to the OpenAPI document of one Arcane.

mod action;
mod derive;
mod document;
mod entry;
mod schema;
mod signature;
pub mod table;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, OnceLock};

pub use action::{Action, Route};
pub use document::Generation;
use document::{Document, Operation};
pub use entry::{Domain, Effect, Entry, Guard, Impact, Merge, Procedure};
use indexmap::IndexMap;
pub use schema::{Kind, Schema};
pub(crate) use signature::{BodyKind, DROP_ANONYMOUS, Place};
pub use signature::{HOST, Param, Signature};

use crate::find::Index;
use crate::{Error, Result};

#[derive(Debug)]
pub struct Catalog {
    actions: IndexMap<String, Arc<Action>>,
    version: String,
    generation: Generation,
    built_in: bool,
    pub(crate) index: OnceLock<Index>,
}

impl Catalog {
    /// Binds every entry to an OpenAPI document, and derives actions for the operations left over.
    pub fn bind(document: &[u8]) -> serde_json::Result<Self> {
        let document = Document::parse(document)?;
        let mut binder = Binder {
            document: &document,
            actions: IndexMap::new(),
            known: HashSet::new(),
        };
        table::entries().for_each(|(id, entry)| binder.bind(id, entry));
        binder.derive_the_rest();
        let actions = binder.actions;
        let Document {
            version,
            generation,
            ..
        } = document;
        Ok(Self {
            actions,
            version,
            generation,
            built_in: false,
            index: OnceLock::new(),
        })
    }

    /// The catalog of a built-in description.
    #[expect(
        clippy::expect_used,
        reason = "the text is fixed at build time, and the coverage tests parse it"
    )]
    pub fn built_in(generation: Generation) -> Arc<Self> {
        fn load(generation: Generation) -> Arc<Catalog> {
            let catalog = Catalog::bind(generation.built_in().as_bytes())
                .expect("a valid built-in description");
            Arc::new(Catalog {
                built_in: true,
                ..catalog
            })
        }
        static V2: LazyLock<Arc<Catalog>> = LazyLock::new(|| load(Generation::V2));
        static V3: LazyLock<Arc<Catalog>> = LazyLock::new(|| load(Generation::V3));
        Arc::clone(if generation == Generation::V2 {
            &V2
        } else {
            &V3
        })
    }

    /// Every action, those that this Arcane cannot serve included.
    pub fn actions(&self) -> impl Iterator<Item = &Arc<Action>> {
        self.actions.values()
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Action>> {
        self.actions.get(id)
    }

    pub(crate) fn at(&self, position: usize) -> Option<&Arc<Action>> {
        self.actions.get_index(position).map(|(_, action)| action)
    }

    /// The action, or an error that names the nearest IDs.
    pub fn require(&self, id: &str) -> Result<&Arc<Action>> {
        self.get(id).ok_or_else(|| {
            let id = crate::output::shorten(id, 80);
            let nearest: Vec<String> = crate::find::nearest(self, &id)
                .iter()
                .map(|id| format!("`{id}`"))
                .collect();
            Error::bad_call(format!("There is no action {id:?}."))
                .hint(format!("The nearest are {}.", nearest.join(", ")))
        })
    }

    /// The version that the document states.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// Whether a built-in description stands in for Arcane's own document.
    pub fn is_built_in(&self) -> bool {
        self.built_in
    }
}

struct Binder<'d> {
    document: &'d Document,
    actions: IndexMap<String, Arc<Action>>,
    /// The operations and verbs that some entry names.
    known: HashSet<(&'d str, Option<&'d str>)>,
}

impl<'d> Binder<'d> {
    fn bind(&mut self, id: String, entry: &'static Arc<Entry>) {
        let matches: Vec<_> = entry
            .op
            .iter()
            .filter_map(|reference| self.resolve(reference))
            .collect();
        self.known.extend(
            matches
                .iter()
                .map(|(operation, verb)| (operation.id.as_str(), *verb)),
        );
        let socket = entry
            .socket
            .as_ref()
            .map(|path| format!("{}{path}", self.document.generation.host_path()));
        let bound = match socket {
            Some(path) => Some((Arc::new(Operation::socket(path)), None)),
            None => matches
                .first()
                .map(|(operation, verb)| (Arc::clone(operation), *verb)),
        };
        self.add(id, Arc::clone(entry), bound);
    }

    /// Finds `operation[:verb][@generation]` in the document.
    fn resolve(&self, reference: &'static str) -> Option<(&'d Arc<Operation>, Option<&'d str>)> {
        let ours = if self.document.generation == Generation::V2 {
            "2"
        } else {
            "3"
        };
        let (reference, generation) = reference.split_once('@').unwrap_or((reference, ours));
        let (id, verb) = reference
            .split_once(':')
            .map_or((reference, None), |(id, verb)| (id, Some(verb)));
        let operation = self
            .document
            .operations
            .get(id)
            .filter(|_| generation == ours)?;
        let fits = verb.map_or(operation.verbs.is_empty(), |verb| {
            operation.verbs.iter().any(|known| known == verb)
        });
        fits.then_some((operation, verb))
    }

    fn derive_the_rest(&mut self) {
        for operation in self
            .document
            .operations
            .values()
            .filter(|op| !table::is_skipped(&op.id))
        {
            let verbs = operation.verbs.iter().map(|verb| Some(verb.as_str()));
            for verb in verbs.chain(operation.verbs.is_empty().then_some(None)) {
                if !self.known.contains(&(operation.id.as_str(), verb)) {
                    let (mut id, entry) = derive::derive(operation, verb);
                    while self.actions.contains_key(&id) {
                        id.push_str("_derived");
                    }
                    self.add(id, Arc::new(entry), Some((Arc::clone(operation), verb)));
                }
            }
        }
    }

    fn add(
        &mut self,
        id: String,
        entry: Arc<Entry>,
        bound: Option<(Arc<Operation>, Option<&str>)>,
    ) {
        let unbound = (bound.is_none() && !entry.op.is_empty())
            .then(|| "this version of Arcane has no operation for it".to_owned());
        let (operation, verb) = bound.unzip();
        let action = Action {
            id: id.clone(),
            entry,
            operation,
            verb: verb.flatten().map(str::to_owned),
            unbound,
            components: Arc::clone(&self.document.components),
            signature: OnceLock::new(),
        };
        self.actions.insert(id, Arc::new(action));
    }
}
