//! Which parameters take a name in place of an ID, and which object a name means. See `data/names.toml`.

use std::sync::LazyLock;

use arcane_common::json::{Json, Object, gather};
use arcane_common::text::{closest, shorten};
use arcane_common::{Error, Fault, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::action::Action;
use crate::entry::Effect;
use crate::{LIST_HOSTS, MANAGER_HOST, table};

/// Docker's short IDs have this many characters. Fewer could be a name, or hit another object.
const SHORT_ID: usize = 12;
const MAX_CANDIDATES: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// The action that lists the objects.
    pub list: String,
    /// The arguments that make the list whole, on the versions that have them.
    #[serde(default)]
    pub with: Object,
    /// Its names may hold a slash.
    #[serde(default)]
    pub slashes: bool,
    /// Where an item holds its names.
    #[serde(default = "just_name")]
    names: Vec<String>,
    /// When Arcane can be left to find the name itself. Docker also takes any start of an ID, so a
    /// write to `db` could hit the container whose ID is `db04…`.
    native: Option<Native>,
    /// Its IDs are Docker's hashes, and not Arcane's UUIDs.
    #[serde(default)]
    docker: bool,
    /// Some routes find nothing under a short ID.
    #[serde(default)]
    full_id: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Native {
    Reads,
    Always,
}

/// How closely a name must match.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Exact,
    Alike,
}

fn just_name() -> Vec<String> {
    vec!["name".to_owned()]
}

impl Lookup {
    /// How to look up the parameter `name` in a call of `action`.
    pub fn of(action: &Action, arguments: &Object, name: &str) -> Option<&'static Self> {
        static LOOKUPS: LazyLock<IndexMap<String, Lookup>> =
            LazyLock::new(|| table::embedded("names", include_str!("../data/names.toml")));
        // A list of IDs is looked up like one, and a target's kind is an argument of its own.
        let name = name
            .strip_suffix('s')
            .filter(|name| name.ends_with("Id"))
            .unwrap_or(name);
        let context = if name == "targetId" {
            arguments.text("targetType")
        } else {
            action.domain()
        };
        LOOKUPS
            .get(&[context, name].join("."))
            .or_else(|| LOOKUPS.get(name))
    }

    /// Whether Arcane can be sent `given` as it is.
    pub fn is_usable(&self, given: &str, effect: Effect) -> bool {
        let is_native = self.native == Some(Native::Always)
            || (self.native.is_some() && effect == Effect::Read);
        given.is_empty() || is_native || self.is_id(given)
    }

    pub fn is_id(&self, text: &str) -> bool {
        let is_hex = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit());
        let is_hash = |least: usize| bare_id(text).len() >= least && is_hex(bare_id(text));
        if self.full_id {
            return text.starts_with("sha256:") && is_hash(64);
        }
        let is_swarm_id = text.len() == 25
            && text
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        let is_uuid =
            text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex);
        let is_local_host = self.list == LIST_HOSTS && text == MANAGER_HOST;
        is_local_host || is_uuid || (self.docker && (is_swarm_id || is_hash(SHORT_ID)))
    }

    /// The ID of the one item that `given`, the value of the parameter `name`, means.
    pub fn pick(
        &self,
        items: &[Value],
        name: &str,
        given: &str,
        spelling: Spelling,
    ) -> Result<String> {
        let matching = |test: &dyn Fn(&Value) -> bool| {
            items.iter().filter(|item| test(item)).collect::<Vec<_>>()
        };
        let has_name =
            |item: &Value, test: &dyn Fn(&str) -> bool| self.names_of(item).into_iter().any(test);
        let forms = [given.to_owned(), familiar(given)];

        let mut found = matching(&|item| item["id"] == given);
        if found.is_empty() {
            found = matching(&|item| has_name(item, &|name| forms.iter().any(|form| form == name)));
        }
        if found.is_empty() && bare_id(given).len() >= SHORT_ID {
            found = matching(&|item| bare_id(item.text("id")).starts_with(bare_id(given)));
        }
        if found.is_empty() && spelling == Spelling::Alike {
            found = matching(&|item| {
                has_name(item, &|name| forms.iter().any(|form| is_alike(name, form)))
            });
        }
        match found[..] {
            [only] => Ok(only.text("id").to_owned()),
            [] => Err(self.missing(items, name, given)),
            _ => Err(self.ambiguous(&found, name, given)),
        }
    }

    fn missing(&self, items: &[Value], name: &str, given: &str) -> Error {
        let names = items
            .iter()
            .flat_map(|item| self.names_of(item).into_iter().take(1));
        let hint = match closest(given, names, MAX_CANDIDATES).join(", ") {
            nearest if nearest.is_empty() => format!("`{}` lists none.", self.list),
            nearest => format!(
                "The nearest names are: {nearest}. `{}` lists all.",
                self.list
            ),
        };
        Error::new(
            Fault::NotFound,
            format!("Nothing has the `{name}` {:?}.", shorten(given, 80)),
        )
        .hint(hint)
    }

    fn ambiguous(&self, found: &[&Value], name: &str, given: &str) -> Error {
        let describe = |item: &&Value| {
            let marks: Vec<&str> = self
                .names_of(item)
                .into_iter()
                .chain(item["path"].as_str())
                .collect();
            format!("{} ({})", item.text("id"), marks.join(", "))
        };
        let candidates: Vec<String> = found.iter().take(MAX_CANDIDATES).map(describe).collect();
        let (given, count) = (shorten(given, 80), found.len());
        Error::bad_call(format!(
            "The `{name}` {given:?} is ambiguous: {count} objects match."
        ))
        .hint(format!("Pass one of the IDs: {}.", candidates.join("; ")))
    }

    fn names_of<'i>(&self, item: &'i Value) -> Vec<&'i str> {
        let names = self
            .names
            .iter()
            .flat_map(|path| gather(item, path))
            .filter_map(Value::as_str);
        names.map(|name| name.trim_start_matches('/')).collect()
    }
}

/// An image reference as its repository and its tag, which is empty if it has none.
pub fn split_tag(reference: &str) -> (&str, &str) {
    let reference = reference.split('@').next().unwrap_or(reference);
    reference
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .unwrap_or((reference, ""))
}

/// An image reference as Docker lists it: without Docker Hub's name, and with a tag.
pub fn familiar(reference: &str) -> String {
    let on_hub = ["docker.io/", "index.docker.io/"]
        .iter()
        .find_map(|hub| reference.strip_prefix(hub));
    let short = on_hub.unwrap_or(reference).trim_start_matches("library/");
    if split_tag(short).1.is_empty() && !short.contains('@') {
        format!("{short}:latest")
    } else {
        short.to_owned()
    }
}

fn bare_id(id: &str) -> &str {
    id.strip_prefix("sha256:").unwrap_or(id)
}

/// What a read lets pass: another case, or an image without its registry.
fn is_alike(name: &str, given: &str) -> bool {
    let (name, given) = (name.to_lowercase(), given.to_lowercase());
    name.strip_suffix(&given)
        .is_some_and(|front| front.is_empty() || front.ends_with('/'))
}
