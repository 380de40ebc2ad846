//! The registry and the catalog name the same actions and the same parameters.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arcane_catalog::{Action, table};
use regex::Regex;

use super::*;
use crate::registry;
use crate::testing::contract::CATALOGS;

/// Names in the source that have the shape of an action's ID, and are none.
const NOT_ACTIONS: [&str; 15] = [
    "arcane.content",
    "arcane.path",
    "compose.yaml",
    "config.subnet",
    "containerd.sock",
    "docker.sock",
    "entry.json",
    "image.tar",
    "index.json",
    "manifest.json",
    "podman.sock",
    "project.env",
    "script.sh",
    "terminal.rs",
    "volumes.mode",
];

/// Names that serde lists as arguments, and that no description in the project has as parameters.
const NOT_PARAMETERS: [&str; 2] = [
    // The field behind the aliases `projectId` and `containerId`.
    "id of project.up",
    // The alias that the rows of an import use.
    "syncName of gitops.create",
];

/// The registry cannot see the arguments of code that flattens a struct or wraps other code, so its source is
/// searched for them.
const FLATTENED: [(&[&str], &str); 5] = [
    (EDITS, include_str!("../project/edit.rs")),
    (EDITS, include_str!("../checkpoint/actions/applied.rs")),
    (
        &["project.set_env"],
        include_str!("../project/variables.rs"),
    ),
    (
        &["project.set_env", "project.create"],
        include_str!("../project/unseen.rs"),
    ),
    (&["fleet.upgrade"], include_str!("../fleet/upgrade.rs")),
];
const EDITS: &[&str] = &["project.configure", "project.edit", "project.set_env"];

/// The action on each version.
fn versions(id: &str) -> impl Iterator<Item = &'static Action> {
    CATALOGS
        .iter()
        .filter_map(move |catalog| catalog.get(id))
        .map(|action| &**action)
}

fn entry_ids() -> BTreeSet<String> {
    table::entries().map(|(id, _)| id).collect()
}

/// The text of every file below the folder, apart from the tests.
fn sources(folder: &Path) -> Vec<String> {
    let read = |path: &Path| match path.file_stem().unwrap().to_str().unwrap() {
        "tests" | "testing" | "contract" => Vec::new(),
        _ if path.is_dir() => sources(path),
        _ => vec![std::fs::read_to_string(path).unwrap()],
    };
    folder
        .read_dir()
        .unwrap()
        .flat_map(|entry| read(&entry.unwrap().path()))
        .collect()
}

fn has_field(source: &str, parameter: &str) -> bool {
    let field = Regex::new("[A-Z]")
        .unwrap()
        .replace_all(parameter, "_$0")
        .to_lowercase();
    source.contains(&format!("\n    {field}: "))
}

#[test]
fn every_action_in_the_registry_has_an_entry() {
    let (registry, known) = (registry(), entry_ids());
    let mut ids: Vec<&str> = registry
        .arguments()
        .iter()
        .flat_map(|(ids, _)| *ids)
        .copied()
        .collect();
    assert!(ids.contains(&"project.upgrade"));
    ids.retain(|id| !known.contains(*id));
    assert_eq!(ids, NOTHING);
}

#[test]
fn every_action_that_the_source_names_has_an_entry() {
    // An ID is a string of its own, or stands in backticks in a hint or a comment.
    let pattern = Regex::new(r#"["`]([a-z_]+)\.([a-z_]+)(?:["`]| \{)"#).unwrap();
    let text = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).concat();
    let mut named: BTreeSet<String> = pattern
        .captures_iter(&text)
        .map(|found| format!("{}.{}", &found[1], &found[2]))
        .collect();
    assert!(named.contains("image.tag"));
    named.retain(|id| versions(id).next().is_none());
    assert_eq!(Vec::from_iter(named), NOT_ACTIONS);
}

#[test]
fn every_entry_that_is_more_than_a_plain_request_has_code() {
    let registry = registry();
    let mut lacking = Vec::new();
    for (id, entry) in table::entries() {
        let needs_code = entry.op.is_empty()
            || entry.socket.is_some()
            || entry.merge.is_some()
            || entry.upload.is_some()
            || entry.download;
        if needs_code && !registry.has_code_for(versions(&id).next().unwrap()) {
            lacking.push(id);
        }
    }
    assert_eq!(lacking, NOTHING);
}

#[test]
fn every_argument_that_code_reads_is_a_parameter_of_one_of_its_actions() {
    // One piece of code can be registered more than once.
    let (registry, mut served) = (registry(), BTreeMap::<_, Vec<&str>>::new());
    for (ids, arguments) in registry.arguments() {
        served.entry(*arguments).or_default().extend(*ids);
    }
    let mut unknown = BTreeSet::new();
    for (arguments, ids) in served {
        for argument in arguments {
            let mut actions = ids.iter().flat_map(|id| versions(id));
            if !actions.any(|action| action.signature().get(argument).is_some()) {
                unknown.insert(format!("{argument} of {}", ids[0]));
            }
        }
    }
    assert_eq!(Vec::from_iter(unknown), NOT_PARAMETERS);
}

#[test]
fn every_own_parameter_of_an_entry_is_read_by_some_code() {
    let registry = registry();
    let mut unread = Vec::new();
    for (id, entry) in table::entries() {
        let is_read = |name: &str| {
            let reads = |(ids, arguments): &(&[&str], &[&str])| {
                ids.contains(&id.as_str()) && arguments.contains(&name)
            };
            registry.arguments().iter().any(reads)
                || FLATTENED.iter().any(|(served, source)| {
                    served.contains(&id.as_str()) && has_field(source, name)
                })
        };
        unread.extend(
            entry
                .own
                .keys()
                .filter(|name| !is_read(name))
                .map(|name| format!("{name} of {id}")),
        );
    }
    assert_eq!(unread, NOTHING);
}
