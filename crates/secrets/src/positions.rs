//! The table of positions, `positions.toml`, as one tree for each operation.

use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;

/// Whether the table covers this operation. The reply of any other is masked cautiously.
pub fn is_reviewed(operation: &str) -> bool {
    TABLE.by_operation.contains_key(operation)
}

/// The positions in an operation's reply.
pub(crate) fn of_reply(operation: &str) -> Option<&'static Position> {
    let object = TABLE.objects.get(TABLE.by_operation.get(operation)?)?;
    Some(object.reply.get_or_init(|| TABLE.reply(object)))
}

/// The positions in the text of a Compose file.
pub(crate) fn of_compose_file() -> &'static Position {
    static ROOT: LazyLock<Position> = LazyLock::new(|| TABLE.tree("compose_file"));
    &ROOT
}

/// The positions in one service of a Compose file.
pub(crate) fn of_compose_service() -> Option<&'static Position> {
    of_compose_file().member("services")?.member("*")
}

/// What a position holds. `positions.toml` describes each.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Secret,
    Command,
    Variables,
    Labels,
    Options,
    LogOptions,
    Compose,
    Dotenv,
    File,
    Text,
    Plain,
    Cautious,
}

/// A place in a document. Lists are transparent: their items share the place of the list.
#[derive(Debug, Default)]
pub(crate) struct Position {
    pub(crate) kind: Option<Kind>,
    /// Resources redact it too.
    pub(crate) always: bool,
    members: Vec<(String, Position)>,
}

impl Position {
    pub(crate) fn member(&self, key: &str) -> Option<&Position> {
        self.members
            .iter()
            .find(|(name, _)| name == key || name == "*")
            .map(|(_, member)| member)
    }

    fn at(&mut self, path: &str) -> &mut Position {
        path.split('.')
            .filter(|key| !key.is_empty())
            .fold(self, |position, key| {
                let index = position
                    .members
                    .iter()
                    .position(|(name, _)| name == key)
                    .unwrap_or_else(|| {
                        position.members.push((key.to_owned(), Position::default()));
                        position.members.len() - 1
                    });
                &mut position.members[index].1
            })
    }
}

/// Where a reply can carry its object: 3.x repeats it by group and by environment.
const ENVELOPES: [&str; 3] = ["", "environments.data", "environments.data.data"];
const CARRIERS: [&str; 3] = ["", "items", "groups.items"];

const SOURCE: &str = include_str!("../positions.toml");

// A test parses the same text, so the default is never taken.
static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(SOURCE).unwrap_or_default());

#[derive(Default)]
struct Table {
    objects: BTreeMap<String, Object>,
    by_operation: HashMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Object {
    operations: Vec<String>,
    always: BTreeMap<Kind, Vec<String>>,
    tools: BTreeMap<Kind, Vec<String>>,
    holds: BTreeMap<String, Vec<String>>,
    #[serde(skip)]
    reply: OnceLock<Position>,
}

impl Table {
    fn parse(source: &str) -> Result<Table, toml::de::Error> {
        let objects: BTreeMap<String, Object> = toml::from_str(source)?;
        let by_operation = objects
            .iter()
            .flat_map(|(name, object)| {
                object
                    .operations
                    .iter()
                    .map(|id| (id.clone(), name.clone()))
            })
            .collect();
        Ok(Table {
            objects,
            by_operation,
        })
    }

    fn tree(&self, name: &str) -> Position {
        let mut root = Position::default();
        self.graft_named(name, &mut root);
        root
    }

    fn reply(&self, object: &Object) -> Position {
        let mut root = Position::default();
        for envelope in ENVELOPES {
            for carrier in CARRIERS {
                let position = root.at(envelope).at(carrier);
                self.graft(object, position);
                if position.kind.is_none() {
                    self.graft_named("any_reply", position);
                }
            }
        }
        root
    }

    fn graft_named(&self, name: &str, onto: &mut Position) {
        if let Some(object) = self.objects.get(name) {
            self.graft(object, onto);
        }
    }

    fn graft(&self, object: &Object, onto: &mut Position) {
        for (name, paths) in &object.holds {
            paths
                .iter()
                .for_each(|path| self.graft_named(name, onto.at(path)));
        }
        for (always, kinds) in [(false, &object.tools), (true, &object.always)] {
            for (&kind, paths) in kinds {
                for path in paths {
                    let position = onto.at(path);
                    position.kind = Some(kind);
                    position.always = always;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_held_object_exists_and_every_operation_is_listed_once() {
        let table = Table::parse(SOURCE).unwrap();
        let mut seen = std::collections::HashSet::new();
        for object in table.objects.values() {
            object
                .holds
                .keys()
                .for_each(|name| assert!(table.objects.contains_key(name), "{name}"));
            object
                .operations
                .iter()
                .for_each(|id| assert!(seen.insert(id), "{id} is listed twice"));
        }
    }

    #[test]
    fn a_wildcard_never_shadows_a_named_member() {
        fn check(position: &Position) {
            assert!(
                position.members.len() == 1 || position.members.iter().all(|(name, _)| name != "*")
            );
            position
                .members
                .iter()
                .for_each(|(_, member)| check(member));
        }
        TABLE
            .by_operation
            .keys()
            .for_each(|operation| check(of_reply(operation).unwrap()));
        check(of_compose_file());
    }
}
