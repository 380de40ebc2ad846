//! Holds a view against what a real Arcane has sent, and against what three versions say that they send.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use arcane_catalog::{Catalog, Generation};
use arcane_harness::described::DESCRIPTIONS;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::probe::{Notes, Probe};

/// The actions as each of [`DESCRIPTIONS`] binds them.
pub static CATALOGS: LazyLock<[Catalog; 3]> = LazyLock::new(|| {
    let oldest = include_str!("../../../catalog/tests/data/arcane-2.0.json");
    [oldest, Generation::V2.built_in(), Generation::V3.built_in()]
        .map(|document| Catalog::bind(document.as_bytes()).unwrap())
});

/// The reply to a list.
#[derive(Deserialize)]
pub struct Rows<T> {
    pub items: Vec<T>,
}

/// Where views and descriptions differ: the versions, by action and member.
#[derive(Default)]
pub struct Differences {
    lacking: BTreeMap<String, Vec<&'static str>>,
    not_promised: BTreeMap<String, Vec<&'static str>>,
}

impl Differences {
    /// Panics if a version has a member in another type, or lacks one that the view requires.
    pub fn add<T: DeserializeOwned>(&mut self, action: &str) {
        for (description, catalog) in DESCRIPTIONS.iter().zip(&*CATALOGS) {
            let (version, bound) = (description.version, catalog.require(action).unwrap());
            if bound.unbound().is_some() {
                continue;
            }
            let schema = &description.reply(bound.operation_id()).unwrap();
            let decode = |withheld| {
                let notes = RefCell::<Notes>::default();
                let probe = Probe {
                    schemas: &description.document["components"]["schemas"],
                    schema,
                    path: String::new(),
                    withheld: Option::as_deref(&withheld),
                    notes: &notes,
                    takes_null: false,
                };
                T::deserialize(probe).map(|_| notes.take())
            };
            let notes = decode(None::<String>)
                .unwrap_or_else(|error| panic!("{action} on {version}: {error}"));
            let needed = notes
                .optional
                .into_iter()
                .filter(|path| decode(Some(path.clone())).is_err());
            note(&mut self.not_promised, version, action, needed);
            note(&mut self.lacking, version, action, notes.lacking);
        }
    }

    /// The members that are read and that a version does not have, as `action member: versions`.
    pub fn lacking(&self) -> Vec<String> {
        lines(&self.lacking)
    }

    /// The members that are required and that a version has as optional, in the same form.
    pub fn not_promised(&self) -> Vec<String> {
        lines(&self.not_promised)
    }
}

/// The reply of a 2.0 pre-release to the action, as the client hands it on.
pub fn recorded<T: DeserializeOwned>(action: &str) -> T {
    let body = data(&format!("recordings/{action}.json"));
    let reply = match body.get("data").unwrap_or(&body) {
        items @ Value::Array(_) => json!({"items": items}),
        object => object.clone(),
    };
    serde_json::from_value(reply).unwrap_or_else(|error| panic!("{action}: {error}"))
}

fn data(name: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(name);
    let text = std::fs::read(path).unwrap_or_else(|error| panic!("{name}: {error}"));
    serde_json::from_slice(&text).unwrap()
}

fn note(
    found: &mut BTreeMap<String, Vec<&'static str>>,
    version: &'static str,
    action: &str,
    paths: impl IntoIterator<Item = String>,
) {
    for path in paths {
        let versions = found.entry(format!("{action} {path}")).or_default();
        if !versions.contains(&version) {
            versions.push(version);
        }
    }
}

fn lines(found: &BTreeMap<String, Vec<&str>>) -> Vec<String> {
    found
        .iter()
        .map(|(member, versions)| format!("{member}: {}", versions.join(" ")))
        .collect()
}
