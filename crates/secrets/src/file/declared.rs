//! A few facts that a project's files declare, read with the same parsers as the masks.

use std::collections::{HashMap, HashSet};

use super::dotenv::{self, Statement};
use super::variables::merged;
use super::yaml::{Node, NodeId, Yaml};
use super::{SyntaxError, interpolation};
use crate::text::span_of;

/// References nest no deeper than this, and a value that they fill grows no longer.
const DEEPEST_REFERENCE: usize = 16;
const LONGEST_VALUE: usize = 4_096;

/// What a Compose file says of its project, as written and without interpolation.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Declared {
    pub name: Option<String>,
    /// The paths of the files that hold one secret each.
    pub secrets: Vec<String>,
    /// Every value under an `env_file` key.
    pub env_files: Vec<String>,
    /// The key and the name of each volume that does not take its name from the project.
    pub volumes: Vec<(String, String)>,
    /// The further files that Compose reads for this one.
    pub loads: Vec<Load>,
}

/// A file that another makes Compose read. Every path starts where the paths of that other file do.
#[derive(Debug, PartialEq, Eq)]
pub struct Load {
    pub path: String,
    /// Where its own paths start. A file of variables has none, and comes before the includes that it is for.
    pub folder: Option<String>,
    /// All of it counts, as of an include. Of a file that is extended, only a service does.
    pub is_whole: bool,
}

impl Load {
    fn new(path: &str, folder: Option<&str>, is_whole: bool) -> Self {
        let (path, folder) = (path.to_owned(), folder.map(str::to_owned));
        Self {
            path,
            folder,
            is_whole,
        }
    }
}

impl Declared {
    pub fn read(compose: &str) -> Result<Self, SyntaxError> {
        let yaml = Yaml::parse(compose)?;
        let name_in = |&root: &NodeId| scalars(&yaml, members(&yaml, root, "name")).pop();
        let anywhere_under = |key| {
            scalars(
                &yaml,
                (0..yaml.nodes.len()).flat_map(|holder| members(&yaml, holder, key)),
            )
        };
        Ok(Self {
            // A later document overrides an earlier one.
            name: yaml.roots.iter().rev().find_map(name_in),
            secrets: secret_files(&yaml),
            env_files: anywhere_under("env_file"),
            volumes: (yaml
                .roots
                .iter()
                .flat_map(|&root| members(&yaml, root, "volumes")))
            .flat_map(|volumes| pairs(&yaml, volumes))
            .filter_map(|(key, volume)| Some((key.to_owned(), volume_name(&yaml, key, volume)?)))
            .collect(),
            loads: loads(&yaml),
        })
    }
}

fn secret_files(yaml: &Yaml) -> Vec<String> {
    let sections = yaml
        .roots
        .iter()
        .flat_map(|&root| inherited(yaml, root, "secrets"));
    let secrets = sections.flat_map(|section| merged(yaml, section));
    scalars(
        yaml,
        secrets.flat_map(|(_, secret)| inherited(yaml, secret, "file")),
    )
}

fn loads(yaml: &Yaml) -> Vec<Load> {
    let values = |holder, key| {
        let mut values = scalars(yaml, inherited(yaml, holder, key).into_iter());
        values.reverse();
        values
    };
    let folder_of = |path: &str| path.rsplit_once('/').unwrap_or((".", "")).0.to_owned();
    let lists = (yaml.roots.iter()).flat_map(|&root| inherited(yaml, root, "include"));
    let mut loads = Vec::new();
    for include in lists.flat_map(|list| items(yaml, list)) {
        let paths = match yaml.scalar(unaliased(yaml, include)) {
            Some(path) => vec![path.value.clone()],
            None => values(include, "path"),
        };
        let Some(first) = paths.first() else { continue };
        let folder = (values(include, "project_directory").pop()).unwrap_or(folder_of(first));
        let mut env_files = values(include, "env_file");
        if env_files.is_empty() {
            env_files.push(format!("{folder}/.env"));
        }
        loads.extend(env_files.iter().map(|path| Load::new(path, None, true)));
        loads.extend(
            paths
                .iter()
                .map(|path| Load::new(path, Some(&folder), true)),
        );
    }
    let extended = (0..yaml.nodes.len())
        .flat_map(|holder| members(yaml, holder, "extends"))
        .flat_map(|extends| values(extends, "file"));
    loads.extend(extended.map(|path| Load::new(&path, Some(&folder_of(&path)), false)));
    loads
}

/// The last value that `.env` text gives a variable, without its quotes.
pub fn dotenv_value<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let value =
        dotenv::parse(text)
            .ok()?
            .into_iter()
            .rev()
            .find_map(|statement| match statement {
                Statement::Variable(variable) if variable.name == name => variable.value,
                _ => None,
            })?;
    Some(value.content())
}

/// A value of a Compose file, with its variables filled in from `.env` text.
pub fn interpolated(value: &str, dotenv: &str) -> String {
    if !value.contains('$') {
        return value.to_owned();
    }
    let mut variables = HashMap::new();
    for statement in dotenv::parse(dotenv).unwrap_or_default() {
        if let Statement::Variable(variable) = statement
            && let Some(value) = variable.value
        {
            let value = match value.quote {
                Some('\'') => value.content().to_owned(),
                _ => filled(value.content(), &variables, 0),
            };
            variables.insert(variable.name, value);
        }
    }
    filled(value, &variables, 0)
}

fn filled(value: &str, variables: &HashMap<&str, String>, depth: usize) -> String {
    let (mut text, mut rest) = (String::new(), 0);
    for reference in interpolation::references(value) {
        if depth > DEEPEST_REFERENCE || text.len() > LONGEST_VALUE {
            break;
        }
        let span = span_of(value, reference.whole);
        text += &value[rest..span.start].replace("$$", "$");
        let operator = &value[span_of(value, reference.name).end..span.end];
        // After a colon, an empty variable counts as unset.
        let set = (variables.get(reference.name))
            .filter(|set| !(set.is_empty() && operator.starts_with(':')));
        let is_alternative = operator.trim_start_matches(':').starts_with('+');
        match set {
            Some(set) if !is_alternative => text += set,
            None if is_alternative => {}
            _ => text += &filled(reference.default.unwrap_or_default(), variables, depth + 1),
        }
        rest = span.end;
    }
    text + &value[rest..].replace("$$", "$")
}

/// `name`, the older `external.name`, or the key of an external volume.
fn volume_name(yaml: &Yaml, key: &str, volume: NodeId) -> Option<String> {
    let external = || members(yaml, volume, "external");
    let holders = external().chain([volume]);
    let name = holders
        .filter_map(|holder| scalars(yaml, members(yaml, holder, "name")).pop())
        .last();
    let is_external = scalars(yaml, external())
        .iter()
        .any(|value| value.eq_ignore_ascii_case("true"));
    name.or_else(|| is_external.then(|| key.to_owned()))
}

/// What a mapping holds under `key`.
fn members<'y>(yaml: &'y Yaml, holder: NodeId, key: &'y str) -> impl Iterator<Item = NodeId> {
    pairs(yaml, holder).filter_map(move |(name, value)| (name == key).then_some(value))
}

/// The same through aliases and `<<` merges.
fn inherited(yaml: &Yaml, holder: NodeId, key: &str) -> Vec<NodeId> {
    let (mut pending, mut seen, mut found) = (vec![holder], HashSet::new(), Vec::new());
    while let Some(holder) = pending.pop().map(|holder| unaliased(yaml, holder)) {
        if seen.insert(holder) {
            found.extend(members(yaml, holder, key));
            pending.extend(members(yaml, holder, "<<").flat_map(|merged| items(yaml, merged)));
        }
    }
    found
}

/// The items of a list, or else the node itself.
fn items(yaml: &Yaml, node: NodeId) -> Vec<NodeId> {
    match &yaml.nodes[unaliased(yaml, node)] {
        Node::Sequence(items) => items.clone(),
        _ => vec![node],
    }
}

fn unaliased(yaml: &Yaml, node: NodeId) -> NodeId {
    match yaml.nodes[node] {
        Node::Alias(target) => target,
        _ => node,
    }
}

fn pairs<'y>(yaml: &'y Yaml, holder: NodeId) -> impl Iterator<Item = (&'y str, NodeId)> {
    let pairs = match &yaml.nodes[holder] {
        Node::Mapping(pairs) => pairs.as_slice(),
        _ => &[],
    };
    pairs
        .chunks_exact(2)
        .filter_map(|pair| Some((yaml.scalar(pair[0])?.value.as_str(), pair[1])))
}

/// The values at and below some nodes, through aliases too.
fn scalars(yaml: &Yaml, nodes: impl Iterator<Item = NodeId>) -> Vec<String> {
    let mut pending: Vec<_> = nodes.collect();
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while let Some(node) = pending.pop() {
        match &yaml.nodes[node] {
            _ if !seen.insert(node) => {}
            Node::Scalar(scalar) => found.push(scalar.value.clone()),
            Node::Sequence(items) => pending.extend(items),
            Node::Mapping(pairs) => pending.extend(pairs.iter().skip(1).step_by(2)),
            Node::Alias(target) => pending.push(*target),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_are_found_however_they_are_written() {
        let compose = "\u{feff}\"name\": 'blog' # x\r\nx: &key {file: ./pw.txt}\r\n\"secrets\": {db: *key}\r\nservices: {a: {name: no, env_file: [a.conf]}}\r\n";
        let expected = Declared {
            name: Some("blog".into()),
            secrets: vec!["./pw.txt".into()],
            env_files: vec!["a.conf".into()],
            ..Declared::default()
        };
        assert_eq!(Declared::read(compose).unwrap(), expected);
        assert_eq!(
            dotenv_value("N=old\nexport N = \"blog\" # why\r\n", "N"),
            Some("blog")
        );
    }

    #[test]
    fn the_last_document_with_a_name_names_the_project() {
        let declared = Declared::read("name: a\n---\nname: b\n---\nservices: {}\n").unwrap();
        assert_eq!(declared.name.as_deref(), Some("b"));
    }

    #[test]
    fn a_volume_is_named_by_its_name_or_if_external_by_its_key() {
        let compose = "volumes:\n  a: {name: x}\n  b: {external: {name: y}}\n  c: {external: true}\n  d: {external: false}\n  e: # z\n";
        let expected = [("a", "x"), ("b", "y"), ("c", "c")]
            .map(|(key, name)| (key.to_owned(), name.to_owned()));
        assert_eq!(Declared::read(compose).unwrap().volumes, expected);
    }

    #[test]
    fn a_variable_is_filled_in_from_the_env_file_or_its_default() {
        assert_eq!(
            interpolated("$A-${A}-${B:-b}-${C}.", "A=a\nB=\n"),
            "a-a-b-."
        );
    }

    #[test]
    fn each_operator_of_a_reference_means_what_it_does_to_compose() {
        let dotenv = "SET=s\nEMPTY=\nBOTH=${SET}${NONE:-n}\nRAW='$SET'\n";
        for (value, expected) in [
            ("${SET:+x}|${EMPTY:+x}|${NONE:+x}", "x||"),
            ("${SET+x}|${EMPTY+x}|${NONE+x}", "x|x|"),
            ("${SET-x}|${EMPTY-x}|${NONE-x}", "s||x"),
            ("${SET:?why}|${NONE:-${SET:+$BOTH}}", "s|sn"),
            ("$$SET|$RAW", "$SET|$SET"),
        ] {
            assert_eq!(interpolated(value, dotenv), expected, "{value}");
        }
    }

    #[test]
    fn variables_that_multiply_each_other_stay_short() {
        let dotenv = format!("A=x\n{}", "A=$A$A$A$A\n".repeat(60));
        assert!(interpolated("$A", &dotenv).len() < 100 * LONGEST_VALUE);
    }

    #[test]
    fn each_file_that_is_loaded_comes_with_the_folder_of_its_own_paths() {
        let compose = "x-base: &base {file: common/base.yaml}
include:
  - db/db.yaml
  - {path: [a.yaml, b/b.yaml], project_directory: app, env_file: app.conf}
services:
  web: {extends: {<<: *base, service: web}}
  job: {extends: web}
";
        let expected = [
            Load::new("db/.env", None, true),
            Load::new("db/db.yaml", Some("db"), true),
            Load::new("app.conf", None, true),
            Load::new("a.yaml", Some("app"), true),
            Load::new("b/b.yaml", Some("app"), true),
            Load::new("common/base.yaml", Some("common"), false),
        ];
        assert_eq!(Declared::read(compose).unwrap().loads, expected);
    }

    #[test]
    fn a_value_loses_only_its_outer_quotes() {
        assert_eq!(
            dotenv_value(r#"N="say \"hi\"""#, "N"),
            Some(r#"say \"hi\""#)
        );
    }
}
