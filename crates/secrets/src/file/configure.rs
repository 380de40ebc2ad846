//! Sets and removes keys of a Compose file by their paths. Every byte that the change does not concern stays.
//!
//! The change is made twice: in the text, and in the value that the text stands for. Only if the new text
//! stands for the new value is it given out.

use serde_json::Value;

use super::tree::{Tree, quoted};
use super::yaml::{Node, NodeId, Yaml};
use super::{EditError, FileKind, line_end, without_bom};
use crate::placeholder::holds_placeholder;
use crate::text::{Span, splice};

/// Under these keys the names are the user's, and may hold dots. Most may also be lists of `NAME=value`.
const OF_NAMES: [&str; 8] = [
    "environment",
    "labels",
    "annotations",
    "sysctls",
    "args",
    "options",
    "driver_opts",
    "extra_hosts",
];

/// A Compose file's value, to look things up in.
pub struct Compose(Tree);

/// A path from the top of the file, with dots between its keys, and the new value or nothing to remove it.
pub type KeyChange = (String, Option<Value>);

impl Compose {
    pub fn read(text: &str) -> Result<Self, EditError> {
        let yaml = Yaml::parse(text).map_err(EditError::Unreadable)?;
        match yaml.roots[..] {
            [] => Ok(Self(Tree::Map(Vec::new()))),
            [root] => Tree::of(&yaml, root).map(Self),
            _ => Err(EditError::SeveralDocuments),
        }
    }

    pub fn services(&self) -> impl Iterator<Item = &str> {
        let services = self.0.get("services").map_or(&[][..], Tree::entries);
        services.iter().map(|(name, _)| name.as_str())
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.at(&self.resolve(path).0).is_some()
    }

    /// The text at a path, as written. That of a `NAME=value` is its value, and a name alone refers to itself.
    pub fn text_at(&self, path: &str) -> Option<String> {
        let (keys, name) = self.resolve(path);
        let (found, last) = (self.0.at(&keys)?, keys.last()?);
        match (name, found.text()?) {
            (None, _) if found.is_null() => Some(format!("${{{last}}}")),
            (None, text) => Some(text.to_owned()),
            (Some(name), item) => Some(
                item.split_once('=')
                    .map_or(format!("${{{name}}}"), |(_, value)| value.to_owned()),
            ),
        }
    }

    /// The `env_file`s of a service, as written.
    pub fn env_files(&self, service: &str) -> Vec<&str> {
        let listed = self
            .0
            .get("services")
            .and_then(|services| services.get(service)?.get("env_file"));
        let files = match listed {
            Some(Tree::List(files)) => files.as_slice(),
            one => one.map_or(&[][..], std::slice::from_ref),
        };
        files
            .iter()
            .filter_map(|file| file.get("path").unwrap_or(file).text())
            .collect()
    }

    /// The keys of a path. If it ends in a list of `NAME=value`, the last is a position, and the name is given too.
    fn resolve(&self, path: &str) -> (Vec<String>, Option<String>) {
        let (mut keys, mut rest, mut holder) = (Vec::<String>::new(), path, Some(&self.0));
        while !rest.is_empty() {
            if keys.len() > 2
                && keys
                    .last()
                    .is_some_and(|key| OF_NAMES.contains(&key.as_str()))
            {
                let Some(Tree::List(items)) = holder else {
                    return ([keys, vec![rest.to_owned()]].concat(), None);
                };
                let is_it = |item: &Tree| {
                    item.text()
                        .is_some_and(|item| item.split('=').next() == Some(rest))
                };
                keys.push(
                    items
                        .iter()
                        .rposition(is_it)
                        .unwrap_or(items.len())
                        .to_string(),
                );
                return (keys, Some(rest.to_owned()));
            }
            // The name of a service or a volume may hold dots too.
            let known = holder
                .map_or(&[][..], Tree::entries)
                .iter()
                .map(|(key, _)| key.as_str());
            let begins = |key: &&str| {
                rest.strip_prefix(key)
                    .is_some_and(|after| after.is_empty() || after.starts_with('.'))
            };
            let key = known
                .filter(begins)
                .max_by_key(|key| key.len())
                .unwrap_or(rest.split('.').next().unwrap_or(rest));
            keys.push(key.to_owned());
            holder = holder.and_then(|holder| holder.get(key));
            rest = rest.get(key.len() + 1..).unwrap_or_default();
        }
        (keys, None)
    }

    /// Makes the change in the value, and gives the keys that lead to it.
    fn change(&mut self, (path, value): &KeyChange) -> Result<Vec<String>, EditError> {
        let (keys, name) = self.resolve(path);
        let tree = match (value.as_ref().map(Tree::from), name) {
            (None, _) if self.0.at(&keys).is_none() => return Err(EditError::NotSet(path.clone())),
            (Some(value), Some(name)) if value.is_null() => Some(Tree::Text(name)),
            (Some(value), Some(name)) => {
                let value = value
                    .text()
                    .ok_or_else(|| EditError::BadPath(path.clone()))?;
                Some(Tree::Text(format!("{name}={value}")))
            }
            (value, _) => value,
        };
        match keys.iter().any(String::is_empty) {
            true => None,
            false => self.0.put(&keys, tree),
        }
        .map(|()| keys)
        .ok_or_else(|| EditError::BadPath(path.clone()))
    }
}

pub fn configure(text: &str, changes: &[KeyChange]) -> Result<String, EditError> {
    let has_placeholder = |(_, value): &KeyChange| {
        value
            .as_ref()
            .is_some_and(|value| holds_placeholder(&value.to_string()))
    };
    if changes.iter().any(has_placeholder) {
        return Err(EditError::Placeholder);
    }
    let (mut expected, mut body) = (Compose::read(text)?, without_bom(text).to_owned());
    for change in changes {
        expected.change(change)?;
        let mut now = Compose::read(&body)?;
        // An earlier change may have reached this place through an anchor.
        let before = now.0.clone();
        if let Ok(keys) = now.change(change)
            && now.0 != before
        {
            let yaml = Yaml::parse(&body).map_err(EditError::WouldNotParse)?;
            let edit = Editor {
                text: &body,
                yaml: &yaml,
            }
            .edit(&keys, &now.0, change.1.is_none());
            body = splice(&body, Vec::from_iter(edit)).into_owned();
        }
    }
    let result = format!("{}{body}", &text[..text.len() - without_bom(text).len()]);
    if Compose::read(&result).is_ok_and(|found| found.0 == expected.0) {
        return FileKind::Compose
            .check(&result)
            .map(|()| result)
            .map_err(EditError::WouldNotParse);
    }
    match text.contains('&') {
        true => Err(EditError::Shared),
        false => Err(EditError::OddLayout),
    }
}

struct Editor<'e> {
    text: &'e str,
    yaml: &'e Yaml<'e>,
}

/// An entry of a map with its key, or an item of a list.
#[derive(Clone, Copy)]
struct Child {
    key: Option<NodeId>,
    value: NodeId,
}

impl Editor<'_> {
    /// Goes down the keys as far as the text spells them out, and writes there what `wanted` has.
    fn edit(&self, keys: &[String], wanted: &Tree, removes: bool) -> Option<(Span, String)> {
        let (mut holder, mut own) = (*self.yaml.roots.first()?, None);
        for (depth, key) in keys.iter().enumerate() {
            let (children, path) = (self.children(holder), &keys[..=depth]);
            let is_it = |(position, child): &(usize, &Child)| match child.key {
                Some(node) => self
                    .yaml
                    .scalar(node)
                    .is_some_and(|scalar| scalar.value == *key),
                None => position.to_string() == *key,
            };
            let edit = match children.iter().enumerate().find(is_it) {
                Some((position, _)) if removes && path == keys => {
                    self.removal(holder, &children, position)
                }
                Some((_, child)) if path == keys || self.children(child.value).is_empty() => {
                    Some(self.replacement(holder, *child, wanted.at(path)?))
                }
                Some((_, child)) => {
                    (own, holder) = (Some((holder, *child)), child.value);
                    continue;
                }
                None if removes && path == keys => None,
                None => self.insertion(holder, &children, key, wanted.at(path)?),
            };
            // Where the layout allows no smaller edit, all of the holder is written anew.
            return edit.or_else(|| {
                own.and_then(|(outer, own)| {
                    Some(self.replacement(outer, own, wanted.at(&keys[..depth])?))
                })
            });
        }
        None
    }

    fn replacement(&self, holder: NodeId, child: Child, value: &Tree) -> (Span, String) {
        let (is_flow, end) = (self.yaml.places[holder].is_flow, self.end(child));
        match child.key {
            Some(key) if !is_flow => {
                let line_start = self.line_start_like(self.start(child));
                (
                    self.yaml.places[key].span.end..end,
                    format!(":{}", value.after_colon(&line_start)),
                )
            }
            Some(key) => (
                self.yaml.places[key].span.end..end,
                format!(": {}", value.inline(true)),
            ),
            None => (self.start(child)..end, value.inline(is_flow)),
        }
    }

    fn insertion(
        &self,
        holder: NodeId,
        children: &[Child],
        key: &str,
        value: &Tree,
    ) -> Option<(Span, String)> {
        let (first, last) = (*children.first()?, *children.last()?);
        let (before, line_start) = (
            self.before_in_line(self.start(first)),
            self.line_start_like(self.start(first)),
        );
        if self.yaml.places[holder].is_flow {
            let gap = if before.trim().is_empty() {
                &line_start
            } else {
                " "
            };
            let name = first
                .key
                .map(|_| format!("{}: ", quoted(key, true)))
                .unwrap_or_default();
            return Some((
                self.end(last)..self.end(last),
                format!(",{gap}{name}{}", value.inline(true)),
            ));
        }
        let line = match first.key {
            Some(_) => format!(
                "{line_start}{}:{}",
                quoted(key, false),
                value.after_colon(&line_start)
            ),
            None if before.trim() == "-" => {
                format!("{}{before}{}", line_end(self.text), value.inline(false))
            }
            None => return None,
        };
        let end = self.end_of_line(self.end(last));
        Some((end..end, line))
    }

    fn removal(
        &self,
        holder: NodeId,
        children: &[Child],
        position: usize,
    ) -> Option<(Span, String)> {
        let (child, next) = (children[position], children.get(position + 1));
        let earlier = position.checked_sub(1).map(|earlier| children[earlier]);
        let span = match (self.yaml.places[holder].is_flow, earlier, next) {
            (_, None, None) => return None,
            (true, _, Some(next)) => self.start(child)..self.start(*next),
            (true, Some(earlier), None) => self.end(earlier)..self.end(child),
            (false, ..) => {
                let before = self.before_in_line(self.start(child));
                if before.trim() != if child.key.is_some() { "" } else { "-" } {
                    return None;
                }
                let line = self.text[..self.start(child) - before.len()].strip_suffix('\n')?;
                line.trim_end_matches('\r').len()..self.end_of_line(self.end(child))
            }
        };
        Some((span, String::new()))
    }

    fn children(&self, holder: NodeId) -> Vec<Child> {
        match &self.yaml.nodes[holder] {
            Node::Mapping(pairs) => pairs
                .chunks_exact(2)
                .map(|pair| Child {
                    key: Some(pair[0]),
                    value: pair[1],
                })
                .collect(),
            Node::Sequence(items) => items
                .iter()
                .map(|&value| Child { key: None, value })
                .collect(),
            _ => Vec::new(),
        }
    }

    fn start(&self, child: Child) -> usize {
        self.yaml.places[child.key.unwrap_or(child.value)]
            .span
            .start
    }

    /// The parser has a block end where the next thing begins, after any comments.
    fn end(&self, mut child: Child) -> usize {
        while let Some(last) = self
            .children(child.value)
            .pop()
            .filter(|_| !self.yaml.places[child.value].is_flow)
        {
            child = last;
        }
        self.text[..self.yaml.places[child.value].span.end]
            .trim_end()
            .len()
    }

    fn before_in_line(&self, offset: usize) -> &str {
        self.text[..offset].rsplit('\n').next().unwrap_or_default()
    }

    /// A line end, and the spaces that bring the next line to this column.
    fn line_start_like(&self, offset: usize) -> String {
        line_end(self.text).to_owned() + &" ".repeat(self.before_in_line(offset).chars().count())
    }

    fn end_of_line(&self, offset: usize) -> usize {
        self.text[offset..]
            .find(['\r', '\n'])
            .map_or(self.text.len(), |length| offset + length)
    }
}
