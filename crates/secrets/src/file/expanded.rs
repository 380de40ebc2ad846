//! A Compose file as plain data, for a check that must see all that it says, however that is written.

use serde_json::Value;

use super::SyntaxError;
use super::variables::merged;
use super::yaml::{Node, NodeId, Yaml};
use crate::Secret;

/// Aliases can multiply a short text without end, so what they add is bounded.
const MOST_REPEATED_BYTES: usize = 4 << 20;
const DEEPEST: usize = 100;

/// Each document, with its aliases and merges filled in. Every scalar is a string, and no variable is filled in.
pub fn expanded(compose: &str) -> Result<Secret<Vec<Value>>, SyntaxError> {
    let yaml = Yaml::parse(compose)?;
    let mut room = 16 * compose.len() + MOST_REPEATED_BYTES;
    let documents = yaml
        .roots
        .iter()
        .map(|&root| value(&yaml, root, 0, &mut room));
    let documents: Option<Vec<Value>> = documents.collect();
    documents
        .map(Secret::new)
        .ok_or_else(|| SyntaxError::at(compose, 0, "its aliases repeat too much"))
}

fn value(yaml: &Yaml, node: NodeId, depth: usize, room: &mut usize) -> Option<Value> {
    let size = yaml.scalar(node).map_or(0, |scalar| scalar.value.len());
    *room = room.checked_sub(size + 8).filter(|_| depth <= DEEPEST)?;
    match &yaml.nodes[node] {
        Node::Scalar(scalar) => Some(scalar.value.as_str().into()),
        Node::Alias(target) => value(yaml, *target, depth, room),
        Node::Sequence(items) => items
            .iter()
            .map(|&item| value(yaml, item, depth + 1, room))
            .collect(),
        Node::Mapping(_) => (merged(yaml, node).into_iter())
            .map(|(key, member)| {
                *room = room.checked_sub(key.len())?;
                Some((key.to_owned(), value(yaml, member, depth + 1, room)?))
            })
            .collect(),
    }
}
