//! Lets a name stand wherever an ID does. The catalog says where to look each one up.

use arcane_catalog::arguments::check_identifier;
use arcane_catalog::names::{Lookup, Spelling};
use arcane_catalog::{Effect, HOST, Param, Place, Schema};
use arcane_common::json::plain;
use arcane_common::{Error, Fault, Json, Result};
use serde_json::Value;

use super::reader::Reader;
use super::request::Request;

impl Request {
    /// Refuses path tricks before anything is sent, look-ups included.
    pub(crate) fn check_identifiers(&self) -> Result<()> {
        self.identifiers().iter().try_for_each(|(name, value)| {
            check_identifier(
                name,
                &plain(value),
                self.lookup(name).is_some_and(|lookup| lookup.slashes),
            )
        })
    }

    fn lookup(&self, name: &str) -> Option<&'static Lookup> {
        Lookup::of(&self.action, &self.args, name)
    }
}

impl Reader {
    /// The call's own request with IDs in place of names. The host comes first in a signature, so the
    /// others are looked up on it.
    pub(crate) async fn resolve_names(&self) -> Result<Request> {
        let mut request = self.own_request();
        for param in self
            .own
            .action
            .signature()
            .params
            .iter()
            .filter(|param| param.place != Place::Own)
        {
            let Some(mut value) = request.args.get(&param.name).cloned() else {
                continue;
            };
            let mut places = Vec::new();
            strings_by_name(&param.name, &param.schema, &mut value, &mut places);
            for (name, given) in places {
                if let Some(id) = self.id_for(&request, param, name, given).await? {
                    *given = id;
                }
            }
            request = request.with(&param.name, value);
        }
        Ok(request)
    }

    /// Adds the nearest names to Arcane's "not found".
    pub(crate) async fn with_candidates(&self, error: Error) -> Error {
        for (name, given) in self.own.identifiers() {
            let given = given.text("");
            if let Some(lookup) = self.own.lookup(&name).filter(|lookup| !lookup.is_id(given))
                && let Err(missing) = self
                    .find_by_name(lookup, &name, given, Spelling::Exact)
                    .await
                && missing.fault() == Fault::NotFound
            {
                return error.hint(missing.next_step());
            }
        }
        error
    }

    /// The ID to send in place of `given`, unless that will do as it is.
    async fn id_for(
        &self,
        request: &Request,
        param: &Param,
        name: &str,
        given: &str,
    ) -> Result<Option<String>> {
        let effect = request.action.effect();
        let Some(lookup) = request
            .lookup(name)
            .filter(|lookup| !lookup.is_usable(given, effect))
        else {
            return Ok(None);
        };
        // It may be an ID of a shape that we do not know. In the path of a read, Arcane can safely be asked.
        let may_ask_arcane =
            effect == Effect::Read && param.is_identifier() && !given.contains('/');
        let may_be_gone = request.action.entry().may_be_gone && name != HOST;
        let spelling = if effect == Effect::Read {
            Spelling::Alike
        } else {
            Spelling::Exact
        };
        match self
            .on(&request.host)
            .find_by_name(lookup, name, given, spelling)
            .await
        {
            Err(error) if (may_ask_arcane || may_be_gone) && error.fault() == Fault::NotFound => {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    async fn find_by_name(
        &self,
        lookup: &Lookup,
        name: &str,
        given: &str,
        spelling: Spelling,
    ) -> Result<String> {
        match self
            .whole_list(&lookup.list, lookup.with.clone().into(), &[])
            .await
        {
            Ok(reply) => lookup.pick(reply.list("items"), name, given, spelling),
            Err(error) if error.is_unavailable() => Err(error
                .context(format!("`{name}` cannot be looked up by name."))
                .hint(format!("Pass the ID as `{name}`."))),
            Err(error) => Err(error),
        }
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
