//! A few facts that a project's files declare, read with the same parsers as the masks.

use std::collections::HashSet;

use super::SyntaxError;
use super::dotenv::{self, Statement};
use super::yaml::{Node, NodeId, Yaml};

/// What a Compose file says of its project, as written and without interpolation.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Declared {
    pub name: Option<String>,
    /// Every value under a `secrets` key, the paths of the secret files among them.
    pub secrets: Vec<String>,
    /// Every value under an `env_file` key.
    pub env_files: Vec<String>,
}

impl Declared {
    pub fn read(compose: &str) -> Result<Self, SyntaxError> {
        let yaml = Yaml::parse(compose)?;
        let name_in = |&root: &NodeId| scalars(&yaml, members(&yaml, root, "name")).pop();
        let anywhere_under =
            |key| scalars(&yaml, (0..yaml.nodes.len()).flat_map(|holder| members(&yaml, holder, key)));
        Ok(Self {
            // A later document overrides an earlier one.
            name: yaml.roots.iter().rev().find_map(name_in),
            secrets: anywhere_under("secrets"),
            env_files: anywhere_under("env_file"),
        })
    }
}

/// The last value that `.env` text gives a variable, without its quotes.
pub fn dotenv_value<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let value = dotenv::parse(text).ok()?.into_iter().rev().find_map(|statement| match statement {
        Statement::Variable(variable) if variable.name == name => variable.value,
        _ => None,
    })?;
    Some(value.content())
}

/// What a mapping holds under `key`.
fn members<'y>(yaml: &'y Yaml, holder: NodeId, key: &'y str) -> impl Iterator<Item = NodeId> {
    let pairs = match &yaml.nodes[holder] {
        Node::Mapping(pairs) => pairs.as_slice(),
        _ => &[],
    };
    let has_key = move |pair: &&[NodeId]| yaml.scalar(pair[0]).is_some_and(|name| name.value == key);
    pairs.chunks_exact(2).filter(has_key).map(|pair| pair[1])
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
        };
        assert_eq!(Declared::read(compose).unwrap(), expected);
        assert_eq!(dotenv_value("N=old\nexport N = \"blog\" # why\r\n", "N"), Some("blog"));
    }

    #[test]
    fn the_last_document_with_a_name_names_the_project() {
        let declared = Declared::read("name: a\n---\nname: b\n---\nservices: {}\n").unwrap();
        assert_eq!(declared.name.as_deref(), Some("b"));
    }

    #[test]
    fn a_value_loses_only_its_outer_quotes() {
        assert_eq!(dotenv_value(r#"N="say \"hi\"""#, "N"), Some(r#"say \"hi\""#));
    }
}
