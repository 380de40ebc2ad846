//! The value of a YAML document, with its aliases and merges expanded, and how to write such a value.

use serde_json::Value;

use super::EditError;
use super::yaml::{Node, NodeId, Yaml};

/// Aliases can make a small file stand for a huge value.
const MAX_NODES: usize = 1_000_000;
const MAX_DEPTH: usize = 200;
pub(super) const MERGE: &str = "<<";

#[derive(Clone)]
pub(super) enum Tree {
    Text(String),
    /// A number, a boolean or a null, as it is written.
    Literal(String),
    List(Vec<Tree>),
    Map(Vec<(String, Tree)>),
}

impl Tree {
    pub(super) fn of(yaml: &Yaml, node: NodeId) -> Result<Self, EditError> {
        Self::expand(yaml, node, 0, &mut 0).ok_or(EditError::TooManyAliases)
    }

    fn expand(yaml: &Yaml, node: NodeId, depth: usize, count: &mut usize) -> Option<Self> {
        *count += 1;
        if *count > MAX_NODES || depth > MAX_DEPTH {
            return None;
        }
        let mut expand = |node: &NodeId| Self::expand(yaml, *node, depth + 1, count);
        Some(match &yaml.nodes[node] {
            Node::Alias(target) => expand(target)?,
            Node::Scalar(scalar) if yaml.places[node].is_plain && is_literal(&scalar.value) => {
                Self::Literal(scalar.value.clone())
            }
            Node::Scalar(scalar) => Self::Text(scalar.value.clone()),
            Node::Sequence(items) => Self::List(items.iter().map(expand).collect::<Option<_>>()?),
            Node::Mapping(pairs) => {
                let (mut entries, mut merged) = (Vec::new(), Vec::new());
                for pair in pairs.chunks_exact(2) {
                    match (
                        expand(&pair[0])?.text().unwrap_or_default(),
                        expand(&pair[1])?,
                    ) {
                        (MERGE, Self::List(maps)) => merged.extend(maps),
                        (MERGE, map) => merged.push(map),
                        (key, value) => entries.push((key.to_owned(), value)),
                    }
                }
                for (key, value) in merged.iter().flat_map(Self::entries) {
                    if entries.iter().all(|(own, _)| own != key) {
                        entries.push((key.clone(), value.clone()));
                    }
                }
                Self::Map(entries)
            }
        })
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Literal(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn entries(&self) -> &[(String, Self)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A member by its key, or an item by its position.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => self
                .entries()
                .iter()
                .find_map(|(other, value)| (other == key).then_some(value)),
        }
    }

    pub(super) fn at(&self, path: &[String]) -> Option<&Self> {
        path.iter().try_fold(self, |tree, key| tree.get(key))
    }

    /// Puts a value at a path, or removes the one that is there. It fails where the path leads through a text,
    /// or past the end of a list.
    pub(super) fn put(&mut self, path: &[String], value: Option<Self>) -> Option<()> {
        let (key, rest) = path.split_first()?;
        if self.is_null() {
            *self = Self::Map(Vec::new());
        }
        let null = || Self::Literal(String::new());
        let place = match self {
            Self::Map(entries) => {
                let position = entries
                    .iter()
                    .position(|(other, _)| other == key)
                    .unwrap_or_else(|| {
                        entries.push((key.clone(), null()));
                        entries.len() - 1
                    });
                if rest.is_empty() && value.is_none() {
                    entries.remove(position);
                    return Some(());
                }
                &mut entries[position].1
            }
            Self::List(items) => {
                let position = key
                    .parse()
                    .ok()
                    .filter(|position| *position <= items.len())?;
                items.resize_with(items.len().max(position + 1), null);
                if rest.is_empty() && value.is_none() {
                    items.remove(position);
                    return Some(());
                }
                &mut items[position]
            }
            _ => return None,
        };
        match rest.is_empty() {
            true => value.map(|value| *place = value),
            false => place.put(rest, value),
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Literal(word) if ["", "~", "null"].contains(&word.as_str()))
    }

    /// On one line. With `as_json`, every text is quoted, so that a file of JSON stays JSON.
    pub(super) fn inline(&self, as_json: bool) -> String {
        match self {
            _ if self.is_null() => "null".to_owned(),
            Self::Literal(word) => word.clone(),
            Self::Text(text) => quoted(text, as_json),
            Self::List(items) => {
                let items: Vec<String> = items.iter().map(|item| item.inline(as_json)).collect();
                format!("[{}]", items.join(", "))
            }
            Self::Map(entries) => {
                let entry = |(key, value): &(String, Self)| {
                    format!("{}: {}", quoted(key, as_json), value.inline(as_json))
                };
                format!(
                    "{{{}}}",
                    entries.iter().map(entry).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }

    /// What follows a key's colon. `line_start` is a line end and the indentation of that key.
    pub(super) fn after_colon(&self, line_start: &str) -> String {
        if self.entries().is_empty() {
            return format!(" {}", self.inline(false));
        }
        let deeper = format!("{line_start}  ");
        let line = |(key, value): &(String, Self)| {
            format!(
                "{deeper}{}:{}",
                quoted(key, false),
                value.after_colon(&deeper)
            )
        };
        self.entries().iter().map(line).collect()
    }
}

impl From<&Value> for Tree {
    fn from(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text.clone()),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(members) => Self::Map(
                members
                    .iter()
                    .map(|(key, value)| (key.clone(), value.into()))
                    .collect(),
            ),
            literal => Self::Literal(literal.to_string()),
        }
    }
}

/// The order of a map's keys means nothing.
impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::Literal(one), Self::Literal(word)) => {
                one == word || (self.is_null() && other.is_null())
            }
            (Self::List(one), Self::List(other)) => one == other,
            (Self::Map(one), Self::Map(other)) => sorted(one) == sorted(other),
            _ => false,
        }
    }
}

fn sorted(entries: &[(String, Tree)]) -> Vec<&(String, Tree)> {
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|(key, _)| key);
    entries
}

/// Whether some version of YAML reads it as something other than text.
fn is_literal(word: &str) -> bool {
    const WORDS: [&str; 13] = [
        "", "~", "null", "true", "false", "yes", "no", "on", "off", "y", "n", ".inf", ".nan",
    ];
    let is_numeric = word.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
        && word
            .chars()
            .all(|c| c.is_ascii_hexdigit() || "+-._xo".contains(c));
    is_numeric || WORDS.contains(&word.to_ascii_lowercase().as_str())
}

/// Bare where no reader could take it for anything else.
pub(super) fn quoted(text: &str, as_json: bool) -> String {
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !is_literal(text);
    if is_bare && !as_json {
        return text.to_owned();
    }
    // YAML takes these for line ends or refuses them, where JSON lets them stand.
    let escape = |c: char| match c.is_control()
        || ['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'].contains(&c)
    {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}
