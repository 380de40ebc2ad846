//! A few facts that a project's files declare, read with the same parsers as the masks.

use std::collections::HashSet;

use super::dotenv::{self, Statement};
use super::yaml::{Node, NodeId, Yaml};
use super::{SyntaxError, interpolation};
use crate::text::span_of;

/// What a Compose file says of its project, as written and without interpolation.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Declared {
    pub name: Option<String>,
    /// Every value under a `secrets` key, the paths of the secret files among them.
    pub secrets: Vec<String>,
    /// Every value under an `env_file` key.
    pub env_files: Vec<String>,
    /// The key and the name of each volume that does not take its name from the project.
    pub volumes: Vec<(String, String)>,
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
            secrets: anywhere_under("secrets"),
            env_files: anywhere_under("env_file"),
            volumes: (yaml
                .roots
                .iter()
                .flat_map(|&root| members(&yaml, root, "volumes")))
            .flat_map(|volumes| pairs(&yaml, volumes))
            .filter_map(|(key, volume)| Some((key.to_owned(), volume_name(&yaml, key, volume)?)))
            .collect(),
        })
    }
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
    let (mut filled, mut rest) = (String::new(), 0);
    for reference in interpolation::references(value) {
        let span = span_of(value, reference.whole);
        let set = dotenv_value(dotenv, reference.name).filter(|set| !set.is_empty());
        filled.extend([
            &value[rest..span.start],
            set.or(reference.default).unwrap_or_default(),
        ]);
        rest = span.end;
    }
    filled + &value[rest..]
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
            volumes: vec![],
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
    fn a_value_loses_only_its_outer_quotes() {
        assert_eq!(
            dotenv_value(r#"N="say \"hi\"""#, "N"),
            Some(r#"say \"hi\""#)
        );
    }
}
