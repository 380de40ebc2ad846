//! What the hosts hold, with the machinery of checkpoints set apart from the projects.

use std::fs;
use std::path::Path;

use arcane_demo::{Demo, Facts};
use serde_json::Value;

/// The second host, which is the target of transfers.
pub const EDGE: &str = "5e1f7c52-3b0a-4d6e-9a41-7c2d8e90b6f3";
const HELPER_IMAGE: &str = "ghcr.io/getarcaneapp/tools";
const INDEX: &str = "index.json";

#[derive(Default)]
pub struct State {
    /// The second host's are under `edge/`, and the server's own files under `local/`. Of the checkpoints,
    /// only those that were asked for are facts.
    pub facts: Facts,
    /// The helper containers, and the vaults that have an intent.
    pub leftovers: Vec<String>,
    /// All archives of the checkpoints that are listed, end to end. An archive has its files' texts in clear.
    pub archives: String,
}

impl State {
    pub fn of(demo: &Demo, folder: &Path) -> Self {
        let mut state = Self::default();
        state.add_host("", &demo.facts());
        state.add_host("edge/", &demo.facts_of(EDGE));
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let path = format!("local/{}", entry.file_name().display());
            state
                .facts
                .insert(path, fs::read_to_string(entry.path()).unwrap());
        }
        state
    }

    fn add_host(&mut self, host: &str, facts: &Facts) {
        for (path, value) in facts {
            if let Some(helper) = path.strip_prefix("container/arcane-mcp-") {
                self.leftovers
                    .extend((!helper.contains('/')).then(|| format!("{host}{path}")));
            } else if path.starts_with("volume/arcane-mcp-") {
                if let Some(store) = path.strip_suffix(INDEX) {
                    self.add_vault(host, store, facts);
                }
            } else if !path.contains(HELPER_IMAGE) {
                self.facts.insert(format!("{host}{path}"), value.clone());
            }
        }
    }

    fn add_vault(&mut self, host: &str, store: &str, facts: &Facts) {
        let index: Value = serde_json::from_str(&facts[&format!("{store}{INDEX}")]).unwrap();
        if let Some(intent) = index.get("intent") {
            self.leftovers.push(format!("{host}intent {intent}"));
        }
        for entry in index["checkpoints"].as_array().unwrap() {
            let folder = format!("{store}{}/", entry["number"]);
            let archives = facts
                .iter()
                .filter(|(path, _)| path.starts_with(&folder) && path.ends_with(".tar"));
            self.archives
                .extend(archives.map(|(_, archive)| archive.as_str()));
            let manifest: Value =
                serde_json::from_str(&facts[&format!("{folder}manifest.json")]).unwrap();
            if entry["cause"] == "checkpoint.create" && entry["purpose"] == "kept" {
                let project = manifest["project"]["name"].as_str().unwrap_or_default();
                self.facts.insert(
                    format!("{host}checkpoint/{project}.{}", entry["number"]),
                    String::new(),
                );
            }
        }
    }
}

/// The paths at which two states differ.
pub fn differences<'f>(one: &'f Facts, other: &'f Facts) -> Vec<&'f str> {
    let added = other.keys().filter(|path| !one.contains_key(*path));
    let paths = one.keys().chain(added);
    paths
        .filter(|path| one.get(*path) != other.get(*path))
        .map(String::as_str)
        .collect()
}
