//! Variables as a project's files write them, before Compose has filled anything in.

use std::collections::HashSet;

use super::dotenv::{self, Statement};
use super::interpolation;
use super::yaml::{Node, NodeId, Yaml};
use crate::Secret;
use crate::text::span_of;

/// One variable of a `.env` file or of a service's `environment`.
#[derive(Debug, Clone)]
pub struct Written {
    pub name: String,
    /// Without the quotes of its syntax.
    pub value: Secret,
    /// It is in single quotes in a `.env` file, so Compose leaves its `$` alone.
    pub is_literal: bool,
    /// It has no quotes, and what follows it is a comment only because of a ` #` with no space after it.
    pub is_cut_by_comment: bool,
}

/// A `$NAME` or `${NAME}` that has no default. In a password, the name is a piece of that password.
#[derive(Debug)]
pub struct Wanted {
    pub name: Secret,
    /// It is braced or the whole value, so its writer surely meant a variable.
    pub is_meant: bool,
}

impl Written {
    /// Every assignment in `.env` text, in order. Text that does not parse has none.
    pub fn in_dotenv(text: &str) -> Vec<Self> {
        let written = |statement| {
            let Statement::Variable(variable) = statement else {
                return None;
            };
            let value = variable.value?;
            let after = &text[span_of(text, variable.whole).end..];
            let comment = after.trim_start_matches(' ').strip_prefix('#');
            Some(Self {
                name: variable.name.to_owned(),
                value: Secret::new(value.content().to_owned()),
                is_literal: value.quote == Some('\''),
                is_cut_by_comment: value.quote.is_none()
                    && comment.is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace())),
            })
        };
        let statements = dotenv::parse(text).unwrap_or_default();
        statements.into_iter().filter_map(written).collect()
    }

    /// The `environment` of each service of a Compose file, as service and variable. A later one overrides.
    pub fn in_compose(text: &str) -> Vec<(String, Self)> {
        let Ok(yaml) = Yaml::parse(text) else {
            return Vec::new();
        };
        let member = |holder, key| {
            let found = merged(&yaml, holder).into_iter();
            found
                .rev()
                .find(|(name, _)| *name == key)
                .map(|pair| pair.1)
        };
        let all_services = yaml
            .roots
            .iter()
            .filter_map(|&root| member(root, "services"));
        let mut found = Vec::new();
        for (service, node) in all_services.flat_map(|services| merged(&yaml, services)) {
            let environment = member(node, "environment").map(|node| assignments(&yaml, node));
            found.extend(environment.into_iter().flatten().map(|(name, value)| {
                let written = Self {
                    name: name.to_owned(),
                    value: Secret::new(value.to_owned()),
                    is_literal: false,
                    is_cut_by_comment: false,
                };
                (service.to_owned(), written)
            }));
        }
        found
    }

    /// The variables that Compose fills in, and replaces with nothing if they are not set.
    pub fn wanted(&self) -> Vec<Wanted> {
        let value = self.value.expose();
        let references = interpolation::references(value).into_iter();
        references
            .filter(|reference| !self.is_literal && reference.is_valid)
            .filter(|reference| {
                reference
                    .whole
                    .trim_end_matches('}')
                    .ends_with(reference.name)
            })
            .filter(|reference| reference.default.is_none())
            .map(|reference| Wanted {
                name: Secret::new(reference.name.to_owned()),
                is_meant: reference.is_braced() || reference.whole == value,
            })
            .collect()
    }
}

/// The pairs of a mapping, or the `NAME=value` items of a list.
fn assignments<'y>(yaml: &'y Yaml, node: NodeId) -> Vec<(&'y str, &'y str)> {
    let text = |node| Some(yaml.scalar(resolved(yaml, node))?.value.as_str());
    match &yaml.nodes[resolved(yaml, node)] {
        Node::Sequence(items) => (items.iter())
            .filter_map(|&item| text(item)?.split_once('='))
            .collect(),
        _ => (merged(yaml, node).into_iter())
            .filter_map(|(name, value)| Some((name, text(value)?)))
            .collect(),
    }
}

/// The pairs of a mapping, after those that its `<<` keys bring in.
pub(super) fn merged<'y>(yaml: &'y Yaml, mapping: NodeId) -> Vec<(&'y str, NodeId)> {
    let (mut pending, mut seen, mut found) = (vec![mapping], HashSet::new(), Vec::new());
    while let Some(node) = pending.pop() {
        match &yaml.nodes[node] {
            _ if !seen.insert(node) => {}
            Node::Alias(target) => pending.push(*target),
            Node::Sequence(items) => pending.extend(items.iter().rev()),
            Node::Mapping(pairs) => {
                for pair in pairs.chunks_exact(2).rev() {
                    match yaml
                        .scalar(resolved(yaml, pair[0]))
                        .map(|key| key.value.as_str())
                    {
                        Some("<<") => pending.push(pair[1]),
                        key => found.extend(key.map(|key| (key, pair[1]))),
                    }
                }
            }
            Node::Scalar(_) => {}
        }
    }
    found.reverse();
    found
}

fn resolved(yaml: &Yaml, node: NodeId) -> NodeId {
    match yaml.nodes[node] {
        Node::Alias(target) => target,
        _ => node,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_services_variables_are_found_in_a_list_a_mapping_or_a_merge() {
        let compose = "x: &x {A: 1, B: 2}\nservices:\n  a: {environment: [A=\"q\", BARE]}\n  b: {environment: {<<: *x, B: 03}}\n";
        let found: Vec<String> = Written::in_compose(compose)
            .iter()
            .map(|(service, written)| {
                format!("{service} {}={}", written.name, written.value.expose())
            })
            .collect();
        assert_eq!(found, ["a A=\"q\"", "b A=1", "b B=2", "b B=03"]);
    }

    #[test]
    fn only_a_reference_without_a_default_is_wanted() {
        let wanted = |text: &str| -> Vec<(String, bool)> {
            let wanted = Written::in_dotenv(text)[0].wanted().into_iter();
            wanted
                .map(|wanted| (wanted.name.expose().clone(), wanted.is_meant))
                .collect()
        };
        assert_eq!(
            wanted("A=x${B}y$c-${D:-d}$$e"),
            [("B".to_owned(), true), ("c".to_owned(), false)]
        );
        assert_eq!(wanted("A='x$b'"), []);
    }

    #[test]
    fn a_hash_that_cuts_a_value_is_told_from_a_remark() {
        let cut = Written::in_dotenv("A=pass #word\nB=pass # why\nC=\"pass\" #why\n").into_iter();
        assert!(
            cut.map(|written| written.is_cut_by_comment)
                .eq([true, false, false])
        );
    }
}
