//! The tool level: masks a reply by the table of positions, and anything else cautiously.

use serde_json::{Map, Value};

use super::described::Described;
use super::{clean_urls, clean_urls_in_keys, is_blank};
use crate::allow::fields::{self, Field};
use crate::allow::{self, Command, Names, Shape};
use crate::file::{self, Reading, Syntax};
use crate::positions::{self, Kind, Position};
use crate::text::{replace, span_of, url, words};
use crate::{Known, MASK};

/// Masks the reply of an Arcane operation, with its envelope removed, for a tool result.
pub fn mask_reply(operation: &str, value: &mut Value, known: &mut Known) {
    walk(value, review(operation), known).finish();
}

/// Masks the flat arguments or the JSON body of any request. What is masked goes into `known`, so
/// that an error which echoes the request can be scrubbed.
pub fn mask_request(value: &mut Value, known: &mut Known) {
    walk(value, None, known).finish();
}

/// Only learns the secrets of a reply. That spares the search of its text for them, which is most of the work.
pub fn learn_reply(operation: &str, mut value: Value, known: &mut Known) {
    walk(&mut value, review(operation), known);
}

/// The same for a request.
pub fn learn_request(mut value: Value, known: &mut Known) {
    walk(&mut value, None, known);
}

fn review(operation: &str) -> Option<(&'static Position, Described)> {
    positions::of_reply(operation).map(|root| (root, Described::reply(operation)))
}

fn walk<'v, 'k>(
    value: &'v mut Value,
    review: Option<(&Position, Described)>,
    known: &'k mut Known,
) -> Masker<'v, 'k> {
    let (root, described) = review.unzip();
    let around = root.map_or(Kind::Cautious, |_| Kind::Plain);
    let mut masker = Masker {
        known,
        described,
        texts: Vec::new(),
        files: Vec::new(),
    };
    masker.walk(value, root, around, "");
    masker
}

struct Masker<'v, 'k> {
    known: &'k mut Known,
    /// What the descriptions say of the value at hand, if they have it.
    described: Option<Described>,
    /// Free text and files wait until every masked value of the reply is known.
    texts: Vec<&'v mut String>,
    files: Vec<(&'v mut String, Reading)>,
}

impl<'v> Masker<'v, '_> {
    /// `around` is the kind of the enclosing value, which holds for what the table does not list.
    fn walk(&mut self, value: &'v mut Value, position: Option<&Position>, around: Kind, key: &str) {
        let kind = match position.and_then(|position| position.kind) {
            Some(kind) => kind,
            None if around == Kind::Cautious => recognise(key, value).unwrap_or(around),
            None => around,
        };
        match (kind, value) {
            (Kind::Plain, Value::String(text)) => self.plain(text),
            (_, Value::Null | Value::Bool(_)) => {}
            (Kind::Cautious, Value::Object(members)) if fields::of_members(key).is_some() => {
                for member in members.values_mut() {
                    match member {
                        Value::String(text) => self.value(text, 0, fields::of_members(key)),
                        other => self.secret(other),
                    }
                }
            }
            (Kind::Plain | Kind::Text | Kind::Cautious, Value::Number(_)) => {}
            (Kind::Plain | Kind::Text | Kind::Cautious, Value::Object(members)) => {
                self.object(members, position, kind)
            }
            (Kind::Plain | Kind::Text | Kind::Cautious, Value::Array(items)) => {
                items
                    .iter_mut()
                    .for_each(|item| self.walk(item, position, kind, key));
            }
            (Kind::Text, Value::String(text)) => {
                self.texts.extend((!text.is_empty()).then_some(text))
            }
            (Kind::Cautious, Value::String(text)) => self.field(fields::field(key), text),
            (Kind::Compose, Value::String(text)) => self.file(Syntax::Compose, text),
            (Kind::Dotenv | Kind::Variables, Value::String(text)) => {
                self.file(Syntax::Dotenv, text)
            }
            (Kind::Command, value) => self.command(value),
            (_, value) => match kind.names() {
                Some(names) => self.named(value, names),
                None => self.secret(value),
            },
        }
    }

    fn object(
        &mut self,
        members: &'v mut Map<String, Value>,
        position: Option<&Position>,
        kind: Kind,
    ) {
        clean_urls_in_keys(members, url::mask);
        let content = position
            .and_then(|position| position.member("content"))
            .and_then(|content| content.kind);
        let syntax = match content {
            Some(Kind::File) => syntax_of_content(members),
            None if kind == Kind::Cautious => {
                syntax_of_content(members).filter(|&syntax| syntax != Syntax::Text)
            }
            _ => None,
        };
        let pair = if kind == Kind::Cautious {
            field_of_pair(members)
        } else {
            None
        };
        let described = self.described;
        for (key, member) in members {
            self.described = described.and_then(|described| described.member(key));
            // Nobody has reviewed a member that a later release has added.
            let kind = self.described.map_or(Kind::Cautious, |_| kind);
            match (key.as_str(), member, syntax, pair) {
                ("content", Value::String(text), Some(syntax), _) => self.file(syntax, text),
                ("key", Value::String(_), _, Some(_)) => {}
                ("value", Value::String(text), _, Some(field)) => self.field(field, text),
                (key, member, ..) => self.walk(
                    member,
                    position.and_then(|position| position.member(key)),
                    kind,
                    key,
                ),
            }
        }
        self.described = described;
    }

    fn plain(&mut self, text: &'v mut String) {
        // The query of a private download link holds its token.
        if text.starts_with("http") && text.contains('?') {
            self.texts.push(text);
        } else {
            clean_urls(text, url::mask);
        }
    }

    /// A string that the table says nothing about.
    fn field(&mut self, field: Option<Field>, text: &'v mut String) {
        match field {
            Some(Field::Text) => self.texts.push(text),
            Some(Field::Status) if Shape::Phrase.fits(text) => self.texts.push(text),
            Some(Field::Snippet) => *text = file::mask_snippet(text),
            Some(Field::Link { public }) => self.link(text, public),
            Some(Field::Shaped(shape)) => self.value(text, 0, Some(shape)),
            Some(Field::Status) | None => self.value(text, 0, None),
        }
    }

    /// The host of a URL is useful, while a webhook's path is its secret.
    fn link(&mut self, text: &mut String, public: bool) {
        self.known.learn_credentials(text);
        let bare = url::strip(text);
        let host = bare.find("://").map_or(0, |scheme| scheme + 3);
        let (origin, path) = bare.split_at(
            bare[host..]
                .find('/')
                .map_or(bare.len(), |slash| host + slash + 1),
        );
        let shows_host = Shape::Host.fits(origin.trim_end_matches('/'));
        let is_public = (public || bare.ends_with(".git")) && Shape::Identifier.fits(&bare);
        if is_public || (shows_host && path.is_empty()) {
            clean_urls(text, url::mask);
        } else {
            // A path that held credentials of its own is no longer the end of the text.
            let shown = text
                .strip_suffix(path)
                .filter(|_| shows_host)
                .map_or(0, str::len);
            self.value(text, shown, None);
        }
    }

    /// A map of names to values, or a list of `NAME=value`.
    fn named(&mut self, value: &'v mut Value, names: Names) {
        match value {
            Value::Object(members) => {
                clean_urls_in_keys(members, url::mask);
                members
                    .iter_mut()
                    .for_each(|(name, member)| self.member(name, member, names));
            }
            Value::Array(entries) => {
                for entry in entries {
                    match entry {
                        Value::String(text) => {
                            let (name, value) = allow::split_assignment(text);
                            let (start, name) = (text.len() - value.len(), name.to_owned());
                            self.named_value(&name, text, start, names);
                        }
                        row if row.get("value").is_some() => {
                            self.walk(row, None, Kind::Cautious, "")
                        }
                        other => self.named(other, names),
                    }
                }
            }
            other => self.secret(other),
        }
    }

    fn member(&mut self, name: &str, member: &'v mut Value, names: Names) {
        match member {
            Value::String(text) => self.named_value(name, text, 0, names),
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.member(name, item, names)),
            Value::Object(_) => self.named(member, names),
            Value::Number(number) if !allow::shows(names.shape(name), &number.to_string()) => {
                self.secret(member)
            }
            _ => {}
        }
    }

    fn named_value(&mut self, name: &str, text: &mut String, start: usize, names: Names) {
        let (value, shape) = (&text[start..], names.shape(name));
        if !allow::shows(shape, value) {
            self.known.learn_named(name, value);
        }
        self.value(text, start, shape);
    }

    /// Masks `text` from `start` on, unless that part may be shown.
    fn value(&mut self, text: &mut String, start: usize, shape: Option<Shape>) {
        let value = &text[start..];
        if !allow::shows(shape, value) {
            self.known.learn_value(value);
            text.truncate(start);
            text.push_str(MASK);
        }
        if url::may_have_user(text) {
            self.known.learn_credentials(text);
            clean_urls(text, url::mask);
        }
    }

    fn command(&mut self, value: &mut Value) {
        self.known.learn_command(strings_in(value));
        let masked = match &*value {
            Value::String(script) => masked_command(&[script], Command::script).pop().into(),
            Value::Array(items) if items.iter().all(Value::is_string) => {
                masked_command(&strings_in(value), Command::argument).into()
            }
            other if is_blank(other) => return,
            _ => MASK.into(),
        };
        *value = masked;
    }

    fn secret(&mut self, value: &mut Value) {
        if !is_blank(value) {
            strings_in(value)
                .into_iter()
                .for_each(|text| self.known.learn_value(text));
            if let Value::Number(number) = value {
                self.known.learn(&number.to_string());
            }
            *value = MASK.into();
        }
    }

    fn file(&mut self, syntax: Syntax, text: &'v mut String) {
        let reading = Reading::new(syntax, text, self.known);
        self.files.push((text, reading));
    }

    fn finish(self) {
        if self.texts.is_empty() && self.files.is_empty() {
            return;
        }
        let scrubber = self.known.scrubber();
        self.texts
            .into_iter()
            .for_each(|text| scrubber.in_place(text));
        self.files
            .into_iter()
            .for_each(|(text, reading)| *text = reading.masked(text, &scrubber));
    }
}

/// The parts of one command, each as `read` takes it. Neighbouring words that are masked go as one.
fn masked_command<'t>(parts: &[&'t str], read: fn(&mut Command<'t>, &'t str)) -> Vec<String> {
    let mut command = Command::default();
    let mask = |part: &&'t str| {
        read(&mut command, part);
        let values = command
            .values
            .drain(..)
            .filter(|(value, shape)| !allow::shows(*shape, value));
        let mut spans: Vec<_> = values.map(|(value, _)| span_of(part, value)).collect();
        spans.dedup_by(|next, kept| {
            let adjoins = &part[kept.end..next.start] == " ";
            if adjoins {
                kept.end = next.end;
            }
            adjoins
        });
        url::mask(&replace(part, spans, MASK)).into_owned()
    };
    parts.iter().map(mask).collect()
}

/// The structure under a key that the table does not list.
fn recognise(key: &str, value: &Value) -> Option<Kind> {
    // On a row of 3.x, `environment` says which host the row is from.
    let names_a_host =
        || value.get("id").is_some() || value.as_str().is_some_and(|text| !text.contains('='));
    if key == "environment" && names_a_host() {
        None
    } else {
        fields::structure(key)
    }
}

/// How to read `content`, going by the path beside it. Encoded content cannot be read.
fn syntax_of_content(members: &Map<String, Value>) -> Option<Syntax> {
    let content = members.get("content")?.as_str()?;
    if content.len() >= 8 && content.len() % 4 == 0 && content.chars().all(words::is_base64) {
        return None;
    }
    let path = ["relativePath", "path", "file", "fileName", "name"]
        .iter()
        .find_map(|key| members.get(*key)?.as_str().filter(|path| !path.is_empty()));
    match path.map(Syntax::of) {
        None | Some(Syntax::Text) if content.lines().any(|line| line == "services:") => {
            Some(Syntax::Compose)
        }
        syntax => syntax,
    }
}

/// For a row such as `{"key": "TZ", "value": "UTC"}`, the treatment of its value, as
/// [`fields::field`] gives it. The outer `None` means that this is no such row.
fn field_of_pair(members: &Map<String, Value>) -> Option<Option<Field>> {
    members.get("value")?;
    let name = members
        .get("key")
        .or_else(|| members.get("name"))?
        .as_str()?;
    if !Shape::Names.fits(name) {
        return None;
    }
    Some(match name {
        _ if members.get("isSecret") == Some(&Value::Bool(true)) => None,
        setting
            if setting.starts_with(|c: char| c.is_ascii_lowercase()) && !setting.contains('_') =>
        {
            fields::field(setting)
        }
        variable => Names::Variables.shape(variable).map(Field::Shaped),
    })
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(members) => members.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
