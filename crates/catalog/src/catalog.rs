//! The catalog: our table of actions, bound to the OpenAPI document of one Arcane.

use std::sync::{Arc, LazyLock, OnceLock};

use arcane_common::text::shorten;
use arcane_common::{Error, Result};

use crate::action::{Action, Actions};
use crate::binder;
use crate::document::{Document, Generation};
use crate::find::{Index, Search};

#[derive(Debug)]
pub struct Catalog {
    actions: Actions,
    version: String,
    generation: Generation,
    built_in: bool,
    index: OnceLock<Index>,
}

impl Catalog {
    /// Binds every entry to an OpenAPI document, and derives actions for the operations left over.
    pub fn bind(document: &[u8]) -> serde_json::Result<Self> {
        let document = Document::parse(document)?;
        let actions = binder::bind(&document);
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

    /// The action, or an error that names the nearest IDs.
    pub fn require(&self, id: &str) -> Result<&Arc<Action>> {
        self.get(id).ok_or_else(|| {
            let id = shorten(id, 80);
            let nearest: Vec<String> = self
                .search()
                .nearest(&id)
                .iter()
                .map(|id| format!("`{id}`"))
                .collect();
            Error::bad_call(format!("There is no action {id:?}."))
                .hint(format!("The nearest are {}.", nearest.join(", ")))
        })
    }

    /// The search of the actions. Its index is built on first use.
    pub fn search(&self) -> Search<'_> {
        Search::new(
            &self.actions,
            self.index.get_or_init(|| Index::new(&self.actions)),
        )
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
