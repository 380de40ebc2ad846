//! Gives a service another image, in the place where its present one is written.

use super::tree::MERGE;
use super::yaml::{Node, NodeId, Yaml};
use super::{EditError, interpolated, interpolation};
use crate::text::{span_of, splice};

#[derive(Debug, PartialEq)]
pub enum ImageEdit {
    /// The new text of the Compose file.
    Compose(String),
    /// The tag stands in a variable, which is to get this value.
    Variable { name: String, value: String },
}

/// Nothing if this file does not give the service an image.
pub fn move_image(
    compose: &str,
    dotenv: &str,
    service: &str,
    wanted: &str,
) -> Result<Option<ImageEdit>, EditError> {
    let yaml = Yaml::parse(compose).map_err(EditError::Unreadable)?;
    let image_in = |&root: &NodeId| {
        ["services", service, "image"]
            .into_iter()
            .try_fold(root, |holder, key| member(&yaml, holder, key, 0))
    };
    let Some(written) = yaml
        .roots
        .iter()
        .rev()
        .find_map(image_in)
        .and_then(|node| yaml.scalar(node))
        .map(|scalar| scalar.written)
    else {
        return Ok(None);
    };
    let filled = |part: &str| interpolated(part, dotenv);
    let rewrite = |part: &str, new: &str| {
        ImageEdit::Compose(splice(compose, [(span_of(compose, part), new.to_owned())]).into_owned())
    };

    let references = interpolation::references(written);
    let (head, tail) = written.split_at(
        references
            .last()
            .map_or(0, |last| span_of(written, last.whole).end),
    );
    // The tag follows the last variable, as in `${REGISTRY}/app:1.0`, or only a digest comes or goes.
    if let Some(new_tail) = wanted.strip_prefix(&filled(head))
        && (tail.contains([':', '@']) && new_tail.get(..1) == tail.get(..1)
            || new_tail.is_empty()
            || new_tail.starts_with(['@', ':']))
    {
        return Ok(Some(rewrite(tail, new_tail)));
    }
    let by_variable = references.iter().rev().find_map(|reference| {
        let span = span_of(written, reference.whole);
        let value = wanted
            .strip_prefix(&filled(&written[..span.start]))?
            .strip_suffix(&filled(&written[span.end..]))?;
        (!value.is_empty()).then(|| ImageEdit::Variable {
            name: reference.name.to_owned(),
            value: value.to_owned(),
        })
    });
    Ok(Some(
        by_variable.unwrap_or_else(|| rewrite(written, wanted)),
    ))
}

/// What a map has under a key, itself or through a merge.
fn member(yaml: &Yaml, holder: NodeId, key: &str, depth: usize) -> Option<NodeId> {
    const MAX_MERGES: usize = 8;
    let target = |node: NodeId| match yaml.nodes[node] {
        Node::Alias(target) => target,
        _ => node,
    };
    match &yaml.nodes[target(holder)] {
        _ if depth > MAX_MERGES => None,
        Node::Sequence(merged) if depth > 0 => merged
            .iter()
            .find_map(|&map| member(yaml, map, key, depth + 1)),
        Node::Mapping(pairs) => {
            let under = |key: &str| {
                pairs
                    .chunks_exact(2)
                    .find(|pair| yaml.scalar(pair[0]).is_some_and(|name| name.value == key))
            };
            under(key)
                .map(|pair| target(pair[1]))
                .or_else(|| member(yaml, under(MERGE)?[1], key, depth + 1))
        }
        _ => None,
    }
}
