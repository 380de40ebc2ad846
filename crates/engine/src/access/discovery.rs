//! Gets the catalog of the connected Arcane, and gets it again when Arcane has changed.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arcane_catalog::{Catalog, Generation, LIST_HOSTS, Policy};
use arcane_client::{Request, Response, Transport};
use arcane_common::json::Json;
use arcane_common::lock;
use arcane_common::{Error, Fault, Result};

/// How long a find or a listing waits for Arcane before a built-in description answers.
const LISTING_PATIENCE: Duration = Duration::from_secs(2);
/// How long listings then leave Arcane alone.
const LISTING_RETRY: Duration = Duration::from_secs(15);
/// At this age, a catalog that lacks an action or is only a stand-in is worth reading again.
const STALE_AFTER: Duration = Duration::from_secs(30);

pub(crate) struct Discovery {
    /// It has no credential: the document is public, and the same for everyone.
    transport: Arc<dyn Transport>,
    policy: Policy,
    state: Mutex<State>,
    /// Held during a fetch, so that calls that arrive together share it.
    fetching: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct State {
    catalog: Option<(Arc<Catalog>, Instant)>,
    failure: Option<(Error, Instant)>,
    listing_gave_up: Option<Instant>,
}

impl Discovery {
    pub fn new(transport: Arc<dyn Transport>, policy: Policy) -> Self {
        Self {
            transport,
            policy,
            state: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
        }
    }

    pub async fn bound(&self) -> Result<Arc<Catalog>> {
        let known = lock(&self.state).catalog.clone();
        match known {
            Some((catalog, _)) => Ok(catalog),
            None => self.refresh().await,
        }
    }

    /// The catalog, read anew if it is old and may not serve the action.
    pub async fn bound_for(&self, id: &str) -> Result<Arc<Catalog>> {
        let catalog = self.bound().await?;
        // The document may have been missing for a moment only, while Arcane started.
        let is_lacking = catalog.is_built_in()
            || catalog
                .get(id)
                .is_none_or(|action| action.unbound().is_some());
        let is_stale = || {
            lock(&self.state)
                .catalog
                .as_ref()
                .is_some_and(|(_, read)| read.elapsed() > STALE_AFTER)
        };
        Ok(if is_lacking && is_stale() {
            self.refresh().await.unwrap_or(catalog)
        } else {
            catalog
        })
    }

    pub async fn for_listing(&self) -> Arc<Catalog> {
        let is_worth_trying = {
            let state = lock(&self.state);
            state.catalog.is_some()
                || state
                    .listing_gave_up
                    .is_none_or(|then| then.elapsed() > LISTING_RETRY)
        };
        if is_worth_trying {
            match tokio::time::timeout(LISTING_PATIENCE, self.bound()).await {
                Ok(Ok(catalog)) => return catalog,
                // A refused connection costs nothing to try again.
                Ok(Err(_)) => {}
                Err(_) => lock(&self.state).listing_gave_up = Some(Instant::now()),
            }
        }
        Catalog::built_in(Generation::V3)
    }

    /// Reads the document again, unless another call does so first.
    pub async fn refresh(&self) -> Result<Arc<Catalog>> {
        let asked = Instant::now();
        let _turn = self.fetching.lock().await;
        match &*lock(&self.state) {
            State {
                catalog: Some((catalog, read)),
                ..
            } if *read > asked => return Ok(Arc::clone(catalog)),
            State {
                failure: Some((error, when)),
                ..
            } if *when > asked => return Err(error.clone()),
            _ => {}
        }
        // Boxed, like other rare paths, so that every call does not carry room for it.
        let fetched = Box::pin(self.fetch()).await;
        let mut state = lock(&self.state);
        match &fetched {
            Ok(catalog) => {
                if state
                    .catalog
                    .replace((Arc::clone(catalog), Instant::now()))
                    .is_none()
                {
                    self.policy
                        .stray_patterns(catalog.actions())
                        .iter()
                        .for_each(|warning| tracing::warn!("{warning}"));
                }
            }
            Err(error) => state.failure = Some((error.clone(), Instant::now())),
        }
        fetched
    }

    async fn fetch(&self) -> Result<Arc<Catalog>> {
        match self
            .transport
            .bytes(&Request::public_get("/openapi.json"))
            .await
        {
            Ok(document) => match Catalog::bind(&document) {
                Ok(catalog)
                    if catalog
                        .get(LIST_HOSTS)
                        .is_some_and(|list| list.unbound().is_none()) =>
                {
                    return Ok(Arc::new(catalog));
                }
                _ => {
                    tracing::warn!(
                        "/api/openapi.json is not a description of Arcane; trying a built-in one"
                    )
                }
            },
            // With no answer at all, the version routes would only fail the same way.
            Err(error) if error.status().is_none() && error.fault() != Fault::Failed => {
                return Err(error);
            }
            Err(_) => {}
        }
        self.built_in_by_version_route().await
    }

    /// A proxy hides the document, but each generation has its own version route.
    async fn built_in_by_version_route(&self) -> Result<Arc<Catalog>> {
        let mut problem = None;
        for (path, generation) in [
            ("/app/version", Generation::V3),
            ("/app-version", Generation::V2),
        ] {
            match self.transport.send(&Request::public_get(path)).await {
                Ok(Response::Value(reply)) if !reply.text("currentVersion").is_empty() => {
                    return Ok(Catalog::built_in(generation));
                }
                Err(error) if !matches!(error.fault(), Fault::NoRoute | Fault::NotFound) => {
                    problem = Some(error)
                }
                _ => {}
            }
        }
        Err(problem.unwrap_or_else(|| {
            Error::new(
                Fault::NotArcane,
                "ARCANE_URL answers, but has neither Arcane's API description nor its version route.",
            )
            .hint("Check the address, its port and any sub-path.")
        }))
    }
}
