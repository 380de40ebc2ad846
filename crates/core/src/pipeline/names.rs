//! Lets a name stand wherever an ID does. `data/names.toml` says where to look each one up.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::arguments::check_identifier;
use super::{Running, Step};
use crate::catalog::{Effect, HOST, Param, Place, table};
use crate::find::closest;
use crate::json::{Json, Object, gather, plain};
use crate::{Error, Fault, Result};

/// Docker's short IDs have this many characters. Fewer could be a name, or hit another object.
const SHORT_ID: usize = 12;
const MAX_CANDIDATES: usize = 8;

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

fn just_name() -> Vec<String> {
    vec!["name".to_owned()]
}

impl Step {
    /// Refuses path tricks before anything is sent, look-ups included.
    pub(super) fn check_identifiers(&self) -> Result<()> {
        for param in self.action.signature().params.iter().filter(|param| param.is_identifier()) {
            let slashes = self.lookup(param).is_some_and(|lookup| lookup.slashes);
            self.args
                .get(&param.name)
                .map_or(Ok(()), |value| check_identifier(&param.name, &plain(value), slashes))?;
        }
        Ok(())
    }

    /// Replaces names by IDs. The host comes first in a signature, so the others are looked up on it.
    pub(super) async fn resolve_names(&mut self) -> Result<()> {
        self.resolve_own_activity()?;
        let action = std::sync::Arc::clone(&self.action);
        for param in &action.signature().params {
            let (Some(lookup), Some(mut value)) = (self.lookup(param), self.args.get(&param.name).cloned())
            else {
                continue;
            };
            let given = match &mut value {
                Value::Array(items) => items.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            for name in given {
                *name = self.id_for(param, lookup, name.text("")).await?.map_or(name.take(), Value::from);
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
        for param in self.action.signature().params.iter().filter(|param| param.is_identifier()) {
            let given = self.args.text(&param.name);
            if let Some(lookup) = self.lookup(param).filter(|lookup| !lookup.is_id(given))
                && let Err(missing) = self.find_by_name(param, lookup, given).await
                && missing.fault() == Fault::NotFound
            {
                return error.hint(missing.next_step());
            }
        }
        error
    }

    fn lookup(&self, param: &Param) -> Option<&'static Lookup> {
        static LOOKUPS: LazyLock<IndexMap<String, Lookup>> =
            LazyLock::new(|| table::embedded("names", include_str!("../../data/names.toml")));
        // A list of IDs is looked up like one, and a target's kind is an argument of its own.
        let name = param.name.strip_suffix("Ids").map_or(param.name.clone(), |kind| format!("{kind}Id"));
        let context = if name == "targetId" { self.arg("targetType") } else { self.action.domain() };
        LOOKUPS
            .get(&format!("{context}.{name}"))
            .or_else(|| LOOKUPS.get(&name))
            .filter(|_| param.place != Place::Own)
    }

    /// The ID to send in place of `given`, unless that will do as it is.
    async fn id_for(&self, param: &Param, lookup: &Lookup, given: &str) -> Result<Option<String>> {
        let is_read = self.action.effect() == Effect::Read;
        let is_native = lookup.native == Some(Native::Always) || (lookup.native.is_some() && is_read);
        if given.is_empty() || is_native || lookup.is_id(given) {
            return Ok(None);
        }
        match self.find_by_name(param, lookup, given).await {
            // It may be an ID of a shape that we do not know. On a read, Arcane can safely be asked.
            Err(error)
                if is_read
                    && param.is_identifier()
                    && !given.contains('/')
                    && error.fault() == Fault::NotFound =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    async fn find_by_name(&self, param: &Param, lookup: &Lookup, given: &str) -> Result<String> {
        let name = &param.name;
        let items = match self.whole_list(&lookup.list, lookup.with.clone().into()).await {
            Err(error) if error.is_denial() => {
                return Err(error
                    .context(format!("`{name}` cannot be looked up by name."))
                    .hint(format!("Pass the ID as `{name}`.")));
            }
            items => items?,
        };
        let matching =
            |test: &dyn Fn(&Value) -> bool| items.iter().filter(|item| test(item)).collect::<Vec<_>>();
        let has_name =
            |item: &Value, test: &dyn Fn(&str) -> bool| lookup.names_of(item).into_iter().any(test);
        let spellings = spellings(given);
        let mut found = matching(&|item| item["id"] == given);
        if found.is_empty() {
            found =
                matching(&|item| has_name(item, &|name| spellings.iter().any(|spelling| spelling == name)));
        }
        if found.is_empty() && bare_id(given).len() >= SHORT_ID {
            found = matching(&|item| bare_id(item.text("id")).starts_with(bare_id(given)));
        }
        if found.is_empty() && self.action.effect() == Effect::Read {
            found = matching(&|item| {
                has_name(item, &|name| spellings.iter().any(|spelling| is_alike(name, spelling)))
            });
        }
        let shown = crate::output::shorten(given, 80);
        match found[..] {
            [only] => Ok(only.text("id").to_owned()),
            [] => {
                let names = items.iter().flat_map(|item| lookup.names_of(item).into_iter().take(1));
                let hint = match closest(given, names, MAX_CANDIDATES).join(", ") {
                    nearest if nearest.is_empty() => format!("`{}` lists none.", lookup.list),
                    nearest => format!("The nearest names are: {nearest}. `{}` lists all.", lookup.list),
                };
                Err(Error::new(Fault::NotFound, format!("Nothing has the `{name}` {shown:?}."))
                    .hint(self.scrub(&hint)))
            }
            _ => {
                let describe =
                    |item: &&Value| format!("{} ({})", item.text("id"), lookup.names_of(item).join(", "));
                let candidates: Vec<String> = found.iter().take(MAX_CANDIDATES).map(describe).collect();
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
        match self.account().running.get(id).and_then(|job| job.borrow().activity.clone()) {
            Some((host, id)) => {
                self.args.extend([(HOST.to_owned(), host.into()), ("activityId".to_owned(), id.into())])
            }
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
        let is_swarm_id =
            text.len() == 25 && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        let is_local_host = self.list == "environment.list" && text == "0";
        is_local_host
            || is_swarm_id
            || is_hash(SHORT_ID)
            || (text.len() == 36 && uuid::Uuid::try_parse(text).is_ok())
    }

    fn names_of<'i>(&self, item: &'i Value) -> Vec<&'i str> {
        let names = self.names.iter().flat_map(|path| gather(item, path)).filter_map(Value::as_str);
        names.map(|name| name.trim_start_matches('/')).collect()
    }
}

fn bare_id(id: &str) -> &str {
    id.strip_prefix("sha256:").unwrap_or(id)
}

/// The name as given, and as Docker would list an image of that name.
fn spellings(given: &str) -> [String; 3] {
    let short =
        given.strip_prefix("docker.io/").map_or(given, |rest| rest.strip_prefix("library/").unwrap_or(rest));
    [given.to_owned(), short.to_owned(), format!("{short}:latest")]
}

/// What a read lets pass: another case, or an image without its registry.
fn is_alike(name: &str, given: &str) -> bool {
    let (name, given) = (name.to_lowercase(), given.to_lowercase());
    name.strip_suffix(&given).is_some_and(|front| front.is_empty() || front.ends_with('/'))
}
