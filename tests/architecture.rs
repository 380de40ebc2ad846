//! The shape of the code: what may depend on what, and what the engine and the workflows may not know.
//!
//! The source is read line by line, which rustfmt makes reliable enough.

#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// The product's crates from the top down. Each may depend only on those in later rows.
const LAYERS: [&[&str]; 6] = [
    &["arcane-mcp"],
    &["arcane-ops"],
    &["arcane-engine"],
    &["arcane-catalog", "arcane-client"],
    &["arcane-secrets"],
    &["arcane-common"],
];

/// These stand beside the product.
const AIDS: [&str; 3] = ["arcane-demo", "arcane-harness", "xtask"];

const NONE: [&str; 0] = [];

struct Package {
    name: String,
    folder: PathBuf,
    /// Those of every kind and for every target.
    dependencies: BTreeSet<String>,
}

/// A file without its comments and its tests.
struct Source {
    /// Its module's path from the root of the crate.
    module: Vec<String>,
    code: String,
}

type Graph = BTreeMap<String, BTreeSet<String>>;

fn packages() -> Vec<Package> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let crates = root
        .join("crates")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = |folder: PathBuf| {
        let manifest: toml::Table = fs::read_to_string(folder.join("Cargo.toml"))
            .unwrap()
            .parse()
            .unwrap();
        Package {
            name: manifest["package"]["name"].as_str().unwrap().to_owned(),
            dependencies: dependencies(&manifest),
            folder,
        }
    };
    crates
        .chain([root.to_owned(), root.join("xtask")])
        .map(read)
        .collect()
}

fn dependencies(table: &toml::Table) -> BTreeSet<String> {
    let members = |name: &str| {
        table
            .get(name)
            .and_then(toml::Value::as_table)
            .into_iter()
            .flatten()
    };
    let direct = ["dependencies", "dev-dependencies", "build-dependencies"]
        .into_iter()
        .flat_map(members);
    let names = direct.map(|(name, about)| {
        about
            .get("package")
            .and_then(toml::Value::as_str)
            .unwrap_or(name)
            .to_owned()
    });
    names
        .chain(members("target").flat_map(|(_, target)| dependencies(target.as_table().unwrap())))
        .collect()
}

fn users_of(dependency: &str) -> Vec<String> {
    let users = packages()
        .into_iter()
        .filter(|package| package.dependencies.contains(dependency));
    users.map(|package| package.name).collect()
}

fn layer(name: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&name))
}

/// The files of a package's library, its root first.
fn sources(name: &str) -> Vec<Source> {
    let package = packages()
        .into_iter()
        .find(|package| package.name == name)
        .unwrap();
    let folder = package.folder.join("src");
    module_tree(&folder.join("lib.rs"), &folder, &[])
}

/// Follows the `mod` lines, so that a module which only tests use is never reached.
fn module_tree(file: &Path, folder: &Path, module: &[String]) -> Vec<Source> {
    let code = product_code(&fs::read_to_string(file).unwrap());
    let mut tree = Vec::new();
    for found in Regex::new(r"(?m)^(?:pub\S* )?mod (\w+);")
        .unwrap()
        .captures_iter(&code)
    {
        let folder = folder.join(&found[1]);
        let file = Some(folder.with_extension("rs"))
            .filter(|file| file.exists())
            .unwrap_or(folder.join("mod.rs"));
        tree.extend(module_tree(
            &file,
            &folder,
            &[module, &[found[1].to_owned()]].concat(),
        ));
    }
    tree.insert(
        0,
        Source {
            module: module.to_vec(),
            code,
        },
    );
    tree
}

fn product_code(text: &str) -> String {
    let mut lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let mut code = String::new();
    while let Some(line) = lines.next() {
        let (indent, words) = line.split_at(line.len() - line.trim_start().len());
        if ["#[cfg(test)]", "#[cfg(all(test,", "#[cfg(any(test,"]
            .iter()
            .any(|gate| words.starts_with(gate))
        {
            // The item ends on the first line at its own depth that closes it.
            lines.find(|line| {
                line.strip_prefix(indent)
                    .is_some_and(|rest| !rest.starts_with(' ') && rest.ends_with([';', '}']))
            });
        } else {
            code.extend([line, "\n"]);
        }
    }
    code
}

/// The first name of each path in what follows a `::`, which is one path or a group in braces.
fn first_names(text: &str) -> Vec<&str> {
    fn first_word(text: &str) -> &str {
        let mut words = text
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().unwrap_or_default()
    }
    if !text.starts_with('{') {
        return vec![first_word(text)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (place, mark) in text.match_indices(['{', '}', ',']) {
        depth += i32::from(mark == "{") - i32::from(mark == "}");
        match depth {
            0 => break,
            1 if mark != "}" => names.push(first_word(&text[place + 1..])),
            _ => {}
        }
    }
    names
}

/// The top-level modules that each one uses.
fn uses(sources: &[Source]) -> Graph {
    let mut homes = BTreeMap::new();
    let word = Regex::new(r"\w+").unwrap();
    for found in Regex::new(r"use (?:crate::|self::)?(\w+)::([^;]+);")
        .unwrap()
        .captures_iter(&sources[0].code)
    {
        homes.extend(
            word.find_iter(&found[2])
                .map(|name| (name.as_str().to_owned(), found[1].to_owned())),
        );
    }
    homes.extend(
        sources[1..]
            .iter()
            .map(|source| (source.module[0].clone(), source.module[0].clone())),
    );

    let start_of_path = Regex::new(r"\bcrate::|\b(?:super::)+").unwrap();
    let mut graph = Graph::new();
    for Source { module, code } in &sources[1..] {
        let from_root = start_of_path.find_iter(code).filter(|start| {
            start.as_str() == "crate::" || start.as_str().matches("super").count() == module.len()
        });
        let names = from_root.flat_map(|start| first_names(&code[start.end()..]));
        let used = names
            .filter_map(|name| homes.get(name))
            .filter(|home| **home != module[0]);
        graph
            .entry(module[0].clone())
            .or_default()
            .extend(used.cloned());
    }
    graph
}

/// The edges that lie on a circle.
fn circles(graph: &Graph) -> Vec<String> {
    let reaches = |from: &String, to: &String| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(next) = pending.pop() {
            pending.extend(
                graph
                    .get(next)
                    .into_iter()
                    .flatten()
                    .filter(|used| seen.insert(*used)),
            );
        }
        seen.contains(to)
    };
    let edges = graph
        .iter()
        .flat_map(|(user, used)| used.iter().map(move |used| (user, used)));
    edges
        .filter(|(user, used)| reaches(used, user))
        .map(|(user, used)| format!("{user} uses {used}"))
        .collect()
}

/// The lines of a package's product code that match.
fn mentions(package: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let mut found = Vec::new();
    for Source { module, code } in sources(package) {
        let lines = code.lines().filter(|line| pattern.is_match(line));
        found.extend(lines.map(|line| format!("{}: {}", module.join("::"), line.trim())));
    }
    found
}

#[test]
fn the_crates_depend_one_way() {
    let mut upward = Vec::new();
    for Package {
        name, dependencies, ..
    } in packages()
    {
        let Some(own) = layer(&name) else {
            assert!(AIDS.contains(&name.as_str()), "{name} has no layer");
            continue;
        };
        let wrong = dependencies
            .iter()
            .filter(|used| layer(used).is_some_and(|other| other <= own));
        upward.extend(wrong.map(|used| format!("{name} uses {used}")));
    }
    assert_eq!(upward, NONE);
}

#[test]
fn only_the_engine_has_the_client() {
    assert_eq!(users_of("arcane-client"), ["arcane-engine"]);
}

#[test]
fn only_the_binary_and_xtask_have_rmcp_and_clap() {
    for library in ["rmcp", "clap"] {
        assert_eq!(users_of(library), ["arcane-mcp", "xtask"], "{library}");
    }
}

#[test]
fn the_modules_of_a_crate_form_no_circle() {
    let mut found = Vec::new();
    for name in LAYERS.concat() {
        let graph = uses(&sources(name));
        assert!(
            graph.values().any(|used| !used.is_empty()),
            "no use was found in {name}"
        );
        found.extend(circles(&graph).iter().map(|edge| format!("{name}: {edge}")));
    }
    assert_eq!(found, NONE);
}

#[test]
fn a_circle_is_found_through_groups_and_reexports_but_not_through_tests() {
    let source = |module: &[&str], text: &str| Source {
        module: module.iter().map(|name| (*name).to_owned()).collect(),
        code: product_code(text),
    };
    let sources = [
        source(&[], "pub use a::{Other, Thing};"),
        source(&["a"], "use crate::{\n    b::{One, d},\n    MAX,\n};"),
        source(
            &["b", "inner"],
            "use super::d;\nfn f() { super::super::c::g() }",
        ),
        source(
            &["c"],
            "#[cfg(test)]\nmod tests {\n    use crate::d;\n}\nuse crate::Thing;",
        ),
        source(&["d"], "use crate::a;"),
    ];
    assert_eq!(
        circles(&uses(&sources)),
        ["a uses b", "b uses c", "c uses a"]
    );
}

#[test]
fn the_engine_names_nothing_of_docker() {
    let concepts = "(?i)container|project|volume|image|docker|podman|daemon|compose|swarm";
    assert_eq!(mentions("arcane-engine", concepts), NONE);
}

#[test]
fn the_engine_names_no_action() {
    // The few that it needs are constants of the catalog.
    let ids: Vec<String> = arcane_catalog::table::entries()
        .map(|(id, _)| regex::escape(&id))
        .collect();
    assert_eq!(
        mentions("arcane-engine", &format!(r#"["`]({})["` ]"#, ids.join("|"))),
        NONE
    );
}

#[test]
fn only_the_engine_acts_on_safe_mode() {
    assert_eq!(mentions("arcane-ops", "(?i)safe.?mode"), NONE);
    assert_ne!(mentions("arcane-engine", "(?i)safe.?mode"), NONE);
}
