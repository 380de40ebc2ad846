//! Lets a name stand wherever an ID does. `data/names.toml` says where to look each one up.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::arguments::check_identifier;
use super::{Running, Step};
use crate::catalog::{Effect, HOST, Place, Schema, table};
use crate::docker;
use crate::find::closest;
use crate::json::{Json, Object, gather, plain};
use crate::{Error, Fault, Result};

/// Docker's short IDs have this many characters. Fewer could be a name, or hit another object.
const SHORT_ID: usize = 12;
const MAX_CANDIDATES: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lookup {
    /// The action that lists the objects.
    list: String,
    /// Where an item holds its names.
    #[serde(default = "just_name")]
    names: Vec<String>,
    /// The arguments that make the list whole.
    #[serde(default)]
    with: Object,
    /// When Arcane can be left to find the name itself. Docker also takes any start of an ID, so a
    /// write to `db` could hit the container whose ID is `db04…`.
    native: Option<Native>,
    /// Its names may hold a slash.
    #[serde(default)]
    slashes: bool,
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
enum Spelling {
    Exact,
    Alike,
}

fn just_name() -> Vec<String> {
    vec!["name".to_owned()]
}

impl Step {
    /// Refuses path tricks before anything is sent, look-ups included.
    pub(super) fn check_identifiers(&self) -> Result<()> {
        for param in self
            .action
            .signature()
            .params
            .iter()
            .filter(|param| param.is_identifier())
        {
            let slashes = self
                .lookup(&param.name)
                .is_some_and(|lookup| lookup.slashes);
            self.args.get(&param.name).map_or(Ok(()), |value| {
                check_identifier(&param.name, &plain(value), slashes)
            })?;
        }
        Ok(())
    }

    /// Replaces names by IDs. The host comes first in a signature, so the others are looked up on it.
    pub(super) async fn resolve_names(&mut self) -> Result<()> {
        self.resolve_own_activity()?;
        let action = std::sync::Arc::clone(&self.action);
        for param in action
            .signature()
            .params
            .iter()
            .filter(|param| param.place != Place::Own)
        {
            let Some(mut value) = self.args.get_mut(&param.name).map(Value::take) else {
                continue;
            };
            let mut places = Vec::new();
            strings_by_name(&param.name, &param.schema, &mut value, &mut places);
            for (name, given) in places {
                if let Some(id) = self.id_for(name, given, param.is_identifier()).await? {
                    *given = id;
                }
            }
            self.args.insert(param.name.clone(), value);
            if param.name == HOST && param.is_identifier() {
                self.host = self.args.text(HOST).to_owned();
            }
        }
        Ok(())
    }

    /// Adds the nearest names to Arcane's "not found".
    pub(super) async fn with_candidates(&self, error: Error) -> Error {
        for param in self
            .action
            .signature()
            .params
            .iter()
            .filter(|param| param.is_identifier())
        {
            let given = self.args.text(&param.name);
            let Some(lookup) = self
                .lookup(&param.name)
                .filter(|lookup| !lookup.is_id(given))
            else {
                continue;
            };
            match self
                .find_by_name(&param.name, lookup, given, Spelling::Exact)
                .await
            {
                Err(missing) if missing.fault() == Fault::NotFound => {
                    return error.hint(missing.next_step());
                }
                _ => {}
            }
        }
        error
    }

    fn lookup(&self, name: &str) -> Option<&'static Lookup> {
        static LOOKUPS: LazyLock<IndexMap<String, Lookup>> =
            LazyLock::new(|| table::embedded("names", include_str!("../../data/names.toml")));
        // A list of IDs is looked up like one, and a target's kind is an argument of its own.
        let name = name
            .strip_suffix('s')
            .filter(|name| name.ends_with("Id"))
            .unwrap_or(name);
        let context = if name == "targetId" {
            self.arg("targetType")
        } else {
            self.action.domain()
        };
        LOOKUPS
            .get(&[context, name].join("."))
            .or_else(|| LOOKUPS.get(name))
    }

    /// The ID to send in place of `given`, unless that will do as it is.
    async fn id_for(&self, name: &str, given: &str, is_in_path: bool) -> Result<Option<String>> {
        let Some(lookup) = self.lookup(name) else {
            return Ok(None);
        };
        let is_read = self.action.effect() == Effect::Read;
        let is_native =
            lookup.native == Some(Native::Always) || (lookup.native.is_some() && is_read);
        if given.is_empty() || is_native || lookup.is_id(given) {
            return Ok(None);
        }
        // It may be an ID of a shape that we do not know. In the path of a read, Arcane can safely be asked.
        let may_ask_arcane = is_read && is_in_path && !given.contains('/');
        let spelling = if is_read {
            Spelling::Alike
        } else {
            Spelling::Exact
        };
        match self.find_by_name(name, lookup, given, spelling).await {
            Err(error) if may_ask_arcane && error.fault() == Fault::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    async fn find_by_name(
        &self,
        name: &str,
        lookup: &Lookup,
        given: &str,
        spelling: Spelling,
    ) -> Result<String> {
        let items = match self
            .whole_list(&lookup.list, lookup.with.clone().into())
            .await
        {
            Err(error) if error.is_denial() => {
                return Err(error
                    .context(format!("`{name}` cannot be looked up by name."))
                    .hint(format!("Pass the ID as `{name}`.")));
            }
            items => items?,
        };
        let matching = |test: &dyn Fn(&Value) -> bool| {
            items.iter().filter(|item| test(item)).collect::<Vec<_>>()
        };
        let has_name =
            |item: &Value, test: &dyn Fn(&str) -> bool| lookup.names_of(item).into_iter().any(test);
        let forms = [given.to_owned(), docker::familiar(given)];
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
        let shown = crate::output::shorten(given, 80);
        match found[..] {
            [only] => Ok(only.text("id").to_owned()),
            [] => {
                let names = items
                    .iter()
                    .flat_map(|item| lookup.names_of(item).into_iter().take(1));
                let hint = match closest(given, names, MAX_CANDIDATES).join(", ") {
                    nearest if nearest.is_empty() => format!("`{}` lists none.", lookup.list),
                    nearest => format!(
                        "The nearest names are: {nearest}. `{}` lists all.",
                        lookup.list
                    ),
                };
                Err(Error::new(
                    Fault::NotFound,
                    format!("Nothing has the `{name}` {shown:?}."),
                )
                .hint(self.scrub(&hint)))
            }
            _ => {
                let describe = |item: &&Value| {
                    let marks: Vec<&str> = lookup
                        .names_of(item)
                        .into_iter()
                        .chain(item["path"].as_str())
                        .collect();
                    format!("{} ({})", item.text("id"), marks.join(", "))
                };
                let candidates: Vec<String> =
                    found.iter().take(MAX_CANDIDATES).map(describe).collect();
                Err(Error::bad_call(format!(
                    "The `{name}` {shown:?} is ambiguous: {} objects match.",
                    found.len()
                ))
                .hint(self.scrub(&format!("Pass one of the IDs: {}.", candidates.join("; ")))))
            }
        }
    }

    /// Lets `activity.get` and `activity.cancel` take the ID that a running call gave.
    fn resolve_own_activity(&mut self) -> Result<()> {
        let id = self.args.text("activityId");
        if self.action.route().is_none() || id.is_empty() {
            return Ok(());
        }
        match self
            .account()
            .running
            .get(id)
            .and_then(|job| job.borrow().activity.clone())
        {
            Some((host, id)) => self.args.extend([
                (HOST.to_owned(), host.into()),
                ("activityId".to_owned(), id.into()),
            ]),
            None if Running::is_own_id(id) => {
                return Err(Error::bad_call("Arcane has no activity for this work.")
                    .hint("Use `activity.wait {activityId}`."));
            }
            None => {}
        }
        Ok(())
    }
}

impl Lookup {
    fn is_id(&self, text: &str) -> bool {
        let is_hash = |least: usize| {
            bare_id(text).len() >= least && bare_id(text).chars().all(|c| c.is_ascii_hexdigit())
        };
        if self.full_id {
            return text.starts_with("sha256:") && is_hash(64);
        }
        let is_swarm_id = text.len() == 25
            && text
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        let is_local_host = self.list == "environment.list" && text == "0";
        is_local_host
            || (self.docker && (is_swarm_id || is_hash(SHORT_ID)))
            || (text.len() == 36 && uuid::Uuid::try_parse(text).is_ok())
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

/// Every string in an argument, with the name that its schema gives it. Free-form maps are the user's own.
fn strings_by_name<'a>(
    name: &'a str,
    schema: &'a Schema,
    value: &'a mut Value,
    found: &mut Vec<(&'a str, &'a mut String)>,
) {
    match value {
        Value::String(text) => found.push((name, text)),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| {
                strings_by_name(name, schema.inner.as_deref().unwrap_or(schema), item, found)
            });
        }
        Value::Object(members) => {
            for (key, member) in members {
                if let Some((name, inner)) = schema.properties.get_key_value(key) {
                    strings_by_name(name, inner, member, found);
                }
            }
        }
        _ => {}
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
