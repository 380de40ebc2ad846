//! The members that Arcane's replies had when `positions.toml` was reviewed. Any other may hold anything.

use std::collections::{BTreeSet, HashMap};
use std::sync::{LazyLock, OnceLock};

use serde_json::Value;

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("described.txt")));

/// What the descriptions say of one place in a reply. Lists are transparent, as they are for positions.
#[derive(Clone, Copy)]
pub(super) enum Described {
    /// They leave it open, and the review has taken that into account.
    Anything,
    Scalar,
    Object(&'static Shape),
}

pub(super) struct Shape {
    /// A line of the table, which is parsed when a reply first needs it.
    line: &'static str,
    members: OnceLock<HashMap<&'static str, Described>>,
}

#[derive(Default)]
struct Table {
    replies: HashMap<&'static str, &'static str>,
    shapes: HashMap<&'static str, Shape>,
}

/// The dotted paths of the members that no reviewed description gives this operation's reply. They hold only
/// names of Arcane's: a key of a map is written `*`.
pub fn undescribed_members(operation: &str, reply: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    Described::reply(operation).compare(reply, "", &mut found);
    found
}

/// Whether any description has a member of this name, which is then no word of the user's.
pub fn is_described_name(name: &str) -> bool {
    let mut words = TABLE.shapes.values().flat_map(|it| it.line.split(' '));
    words.any(|word| word.split('=').next() == Some(name))
}

impl Described {
    pub(super) fn reply(operation: &str) -> Self {
        let name = TABLE.replies.get(operation);
        name.map_or(Self::Scalar, |name| Self::named(name))
    }

    /// Nothing for a member that is not described.
    pub(super) fn member(self, key: &str) -> Option<Self> {
        match self {
            Self::Anything => Some(self),
            Self::Scalar => None,
            Self::Object(shape) => {
                let members = shape.members();
                members.get(key).or_else(|| members.get("*")).copied()
            }
        }
    }

    fn named(name: &str) -> Self {
        match TABLE.shapes.get(name) {
            Some(shape) => Self::Object(shape),
            None if name == "?" => Self::Anything,
            None => Self::Scalar,
        }
    }

    fn compare(self, value: &Value, path: &str, found: &mut BTreeSet<String>) {
        match (self, value) {
            (Self::Anything, _) => {}
            (_, Value::Array(items)) => {
                items
                    .iter()
                    .for_each(|item| self.compare(item, path, found));
            }
            // What has become an object may be a map, so its keys are not repeated.
            (Self::Scalar, Value::Object(members)) if !members.is_empty() => {
                found.insert(format!("{path}*"));
            }
            (Self::Object(shape), Value::Object(members)) => {
                for (key, member) in members {
                    let is_named = shape.members().contains_key(key.as_str());
                    let name = if is_named { key } else { "*" };
                    match self.member(key) {
                        Some(inner) => inner.compare(member, &format!("{path}{name}."), found),
                        None => drop(found.insert(format!("{path}{key}"))),
                    }
                }
            }
            _ => {}
        }
    }
}

impl Shape {
    fn members(&self) -> &HashMap<&'static str, Described> {
        let member = |word: &'static str| {
            let (name, shape) = word.split_once('=').unwrap_or((word, ""));
            (name, Described::named(shape))
        };
        self.members
            .get_or_init(|| self.line.split(' ').map(member).collect())
    }
}

impl Table {
    fn parse(text: &'static str) -> Self {
        let mut table = Self::default();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            if let Some((name, line)) = line.split_once(": ") {
                let members = OnceLock::new();
                table.shapes.insert(name, Shape { line, members });
            } else if let Some((operation, shape)) = line.split_once(" = ") {
                table.replies.insert(operation, shape);
            }
        }
        table
    }
}
