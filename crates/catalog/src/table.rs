//! The entries of all domains, and the operations that are left out on purpose.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use crate::entry::{Domain, Entry};

/// Every domain by name.
pub fn domains() -> &'static IndexMap<&'static str, Domain> {
    const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/domains.rs"));
    static DOMAINS: LazyLock<IndexMap<&str, Domain>> = LazyLock::new(|| {
        FILES
            .iter()
            .map(|(name, text)| (*name, embedded(name, text)))
            .collect()
    });
    &DOMAINS
}

/// Every entry with its action ID.
pub fn entries() -> impl Iterator<Item = (String, &'static Arc<Entry>)> {
    domains().iter().flat_map(|(name, domain)| {
        domain
            .actions
            .iter()
            .map(move |(verb, entry)| (format!("{name}.{verb}"), entry))
    })
}

/// The operations that have no action on purpose, by reason.
pub fn skipped() -> &'static IndexMap<String, Vec<String>> {
    static SKIPPED: LazyLock<IndexMap<String, Vec<String>>> =
        LazyLock::new(|| embedded("skipped", include_str!("../data/skipped.toml")));
    &SKIPPED
}

pub fn is_skipped(operation: &str) -> bool {
    skipped().values().flatten().any(|id| id == operation)
}

/// Parses a data file that is compiled in.
#[expect(
    clippy::panic,
    reason = "the text is fixed at build time, and any test that loads it fails on a fault"
)]
pub fn embedded<T: DeserializeOwned>(name: &str, text: &str) -> T {
    toml::from_str(text).unwrap_or_else(|error| panic!("{name}.toml: {error}"))
}
