//! Finds the secrets in the text of a Compose file.
//!
//! Only what the table lists as plain is shown freely. A value under any other key is treated as a
//! variable of that name, so YAML that is not Compose at all is safe too. An anchored value is
//! judged at every place where it is used, and hidden if any of them hides it.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use super::SyntaxError;
use super::layout::{Layout, Reader, Reason};
use super::yaml::{Node, NodeId, Scalar, Yaml};
use crate::Known;
use crate::allow::{self, Command, Names};
use crate::positions::{self, Kind, Position};
use crate::text::{span_of, words};

pub(super) fn read(text: &str, known: &mut Known) -> Result<Layout, SyntaxError> {
    let yaml = Yaml::parse(text)?;
    let mut walk = Walk {
        yaml: &yaml,
        reader: Reader::new(text, known),
        pending: Vec::new(),
        seen: HashSet::new(),
    };
    for &root in &yaml.roots {
        walk.visit(
            root,
            Place::Listed {
                position: Listed(positions::of_compose_file()),
                is_plain: false,
            },
            false,
        );
    }
    while let Some(visit) = walk.pending.pop() {
        walk.node(visit);
    }
    let mut reader = walk.reader;
    yaml.comments
        .iter()
        .for_each(|comment| reader.comment(comment));
    reader.layout.flaw = yaml.repeated_key().map(|key| {
        SyntaxError::at(
            text,
            span_of(text, key).start,
            "a key appears twice in the same mapping; merge the two",
        )
    });
    Ok(reader.layout)
}

/// Where a node is, as far as that decides what is hidden.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// On the way to positions in the table.
    Listed {
        position: Listed,
        /// Whether what the table does not list here is shown.
        is_plain: bool,
    },
    Plain,
    /// An `x-` section: a store of anchored values, or part of a service.
    Extension,
    /// A map of names to values, or a list of `NAME=value`.
    Named(Names),
    Command,
    /// Everything here is hidden, keys too.
    Secret,
    /// The value of something named.
    Value(Reason),
}

/// A position in the table, equal only to itself.
#[derive(Clone, Copy)]
struct Listed(&'static Position);

impl PartialEq for Listed {
    fn eq(&self, other: &Listed) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Listed {}

impl Hash for Listed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl Place {
    /// The place of the value under `key`.
    fn below(self, key: &str) -> Place {
        let unknown = || Place::Value(Reason::UnknownKey(Names::Variables.shape(key)));
        let listed = |position: &'static Position, is_plain: bool| match position.kind {
            None => Place::Listed {
                position: Listed(position),
                is_plain,
            },
            Some(Kind::Plain) => Place::Listed {
                position: Listed(position),
                is_plain: true,
            },
            Some(Kind::Command) => Place::Command,
            Some(kind) => kind.names().map_or(Place::Secret, Place::Named),
        };
        // Compose's own keys are lower case, so anything else is a variable that slipped.
        let plain = || {
            if words::is_upper_name(key) {
                unknown()
            } else {
                Place::Plain
            }
        };
        match self {
            _ if key == "<<" => self,
            Place::Listed { .. } | Place::Plain if key.starts_with("x-") => Place::Extension,
            Place::Listed {
                position: Listed(position),
                is_plain,
            } => match position.member(key) {
                Some(member) => listed(member, is_plain && !words::is_upper_name(key)),
                None if is_plain => plain(),
                None => unknown(),
            },
            Place::Plain => plain(),
            Place::Extension => {
                let member =
                    positions::of_compose_service().and_then(|service| service.member(key));
                member.map_or_else(unknown, |member| listed(member, false))
            }
            Place::Named(names) => Place::Value(Reason::Position(names.shape(key))),
            Place::Value(Reason::UnknownKey(_)) => unknown(),
            Place::Command | Place::Secret | Place::Value(_) => Place::Secret,
        }
    }
}

struct Walk<'y, 't, 'k> {
    yaml: &'y Yaml<'t>,
    reader: Reader<'t, 'k>,
    pending: Vec<Visit>,
    /// An anchored node is visited once for each place, however many aliases lead to it.
    seen: HashSet<Visit>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Visit {
    id: NodeId,
    place: Place,
    /// Whether an alias lies on the way to the node.
    by_alias: bool,
}

impl<'t> Walk<'_, 't, '_> {
    fn visit(&mut self, id: NodeId, place: Place, by_alias: bool) {
        let visit = Visit {
            id,
            place,
            by_alias,
        };
        if self.yaml.aliased.contains(&id) {
            let is_only_stored = place == Place::Extension && !by_alias;
            if is_only_stored || !self.seen.insert(visit) {
                return;
            }
        }
        self.pending.push(visit);
    }

    fn node(
        &mut self,
        Visit {
            id,
            place,
            by_alias,
        }: Visit,
    ) {
        let yaml = self.yaml;
        match &yaml.nodes[id] {
            Node::Alias(target) => self.visit(*target, place, true),
            Node::Scalar(scalar) => self.scalar(scalar, place, by_alias),
            Node::Sequence(items) if place == Place::Command => self.arguments(items, by_alias),
            Node::Sequence(items) => {
                items
                    .iter()
                    .for_each(|&item| self.visit(item, place, by_alias));
            }
            Node::Mapping(children) => {
                for pair in children.chunks_exact(2) {
                    let below = self.key(pair[0], place);
                    self.visit(pair[1], below, by_alias);
                }
            }
        }
    }

    /// A command that is written as a list.
    fn arguments(&mut self, items: &[NodeId], by_alias: bool) {
        let (yaml, mut command) = (self.yaml, Command::default());
        for &item in items {
            match yaml.scalar(item) {
                Some(scalar) => command.argument(scalar.written),
                None => {
                    command.skip();
                    self.visit(item, Place::Secret, by_alias);
                }
            }
        }
        let values = items
            .iter()
            .filter_map(|&item| Some(&*yaml.scalar(item)?.value));
        self.reader.known.learn_command(values);
        self.command(command, by_alias);
    }

    fn command(&mut self, command: Command<'t>, by_alias: bool) {
        let shaped = command
            .values
            .iter()
            .filter(|(_, shape)| by_alias && shape.is_some());
        let spans: Vec<_> = shaped
            .map(|(value, _)| span_of(self.reader.text, value))
            .collect();
        self.reader.layout.exposed_values.extend(spans);
        self.reader.command(command);
    }

    /// Judges a key, and returns the place of its value.
    fn key(&mut self, id: NodeId, place: Place) -> Place {
        // `- echo token: abc` in a command is a mapping, as far as YAML is concerned.
        let is_data = matches!(
            place,
            Place::Command | Place::Secret | Place::Value(Reason::Position(_))
        );
        let Some(key) = self.yaml.scalar(id).filter(|_| !is_data) else {
            self.visit(id, Place::Secret, false);
            return Place::Secret;
        };
        // So is `- PASSWORD=abc: def`, and in `{PASSWORD:abc}` it is all one key.
        let (name, rest) = allow::split_assignment(key.written);
        if name.is_empty() || rest.is_empty() || name.contains("${") && !rest.contains('=') {
            self.reader.open(key.written);
            return place.below(&key.value);
        }
        self.reader.hide(rest, Reason::Stray);
        self.reader.known.learn_command([rest]);
        Place::Secret
    }

    fn scalar(&mut self, scalar: &Scalar<'t>, place: Place, by_alias: bool) {
        let Scalar { written, value } = scalar;
        let (name, assigned) = allow::split_assignment(written);
        let is_assignment = words::is_upper_name(name) && written[name.len()..].starts_with('=');
        let (part, reason) = match place {
            _ if matches!(*written, "" | "~" | "null") => return,
            Place::Command => {
                let mut command = Command::default();
                command.script(written);
                self.reader
                    .known
                    .learn_command([value.replace("$$", "$").as_str()]);
                return self.command(command, by_alias);
            }
            Place::Plain | Place::Listed { is_plain: true, .. } if is_assignment => {
                (assigned, Reason::UnknownKey(None))
            }
            // No plain value needs several lines; a stray quote or indent has swallowed something.
            Place::Plain | Place::Listed { is_plain: true, .. }
                if !written.contains(['\n', '\r']) =>
            {
                self.reader
                    .layout
                    .exposed_values
                    .extend(by_alias.then(|| span_of(self.reader.text, written)));
                return self.reader.open(written);
            }
            Place::Plain | Place::Listed { .. } | Place::Extension => {
                (*written, Reason::UnknownKey(None))
            }
            Place::Named(_) if name.is_empty() => (*written, Reason::Position(None)),
            Place::Named(names) => {
                self.reader.open(name);
                (assigned, Reason::Position(names.shape(name)))
            }
            Place::Secret => (*written, Reason::Position(None)),
            Place::Value(reason) => (*written, reason),
        };
        if by_alias && reason.shape().is_some() {
            self.reader
                .layout
                .exposed_values
                .push(span_of(self.reader.text, part));
        }
        if self.reader.guarded(part, reason) {
            let unquoted = value
                .get(written.len() - part.len()..)
                .unwrap_or(value)
                .replace("$$", "$");
            self.reader.known.learn_value(&unquoted);
            self.reader.known.learn(part);
        }
    }
}
