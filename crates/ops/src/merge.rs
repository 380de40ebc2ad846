//! Updates for which Arcane replaces the whole object: read it, merge the caller's changes in, write it back.
//!
//! These follow an entry's `merge` and the action's own schema, so the object stays plain JSON.

use arcane_catalog::{Kind, Merge, Place, Schema};
use arcane_common::{Error, Fault, Json, Result};
use arcane_engine::{Planner, Reader, Reply, Request, Workflow, Writer};
use arcane_secrets::Secret;
use serde_json::{Value, json};

use crate::model::NoArgs;

pub struct Update(Request);

impl Workflow for Update {
    type Args = NoArgs;
    type Output = Reply;

    async fn plan(cx: &Planner, _: NoArgs) -> Result<Self> {
        let given = cx.own_request();
        let whole = match &given.action().entry().merge {
            Some(merge) => merged(cx, &given, merge).await?,
            None => given.clone(),
        };
        if let Some(path) = arcane_secrets::find_placeholder(&whole.args().clone().into()) {
            return Err(Error::refused(format!(
                "Arcane hides `{path}`, so writing the object back would overwrite it."
            ))
            .hint("Give that value again along with your change."));
        }
        // What the caller gave has set the effect. The rest is written back as it was.
        cx.add_harmless(whole).await.map(Self)
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        cx.write(&self.0).await
    }
}

async fn merged(cx: &Reader, given: &Request, merge: &Merge) -> Result<Request> {
    let current = match read(cx, given, merge).await {
        Err(error) if merge.creates && error.fault() == Fault::NotFound => Secret::new(json!({})),
        current => current?,
    };
    let mut whole = given.clone();
    let params = given.action().signature().params.iter();
    for param in params.filter(|param| matches!(param.place, Place::Body | Place::WholeBody)) {
        let mut value = current
            .expose()
            .at(merge.from.get(&param.name).unwrap_or(&param.wire))
            .clone();
        fit_to(&param.schema, &mut value);
        if let Some(change) = given.args().get(&param.name) {
            match merge.keys.get(&param.name) {
                Some(key) => merge_rows(&mut value, change, key),
                None => merge_into(&mut value, change, ""),
            }
        }
        if !value.is_null() {
            whole = whole.with(&param.name, value);
        }
    }
    Ok(whole)
}

async fn read(cx: &Reader, given: &Request, merge: &Merge) -> Result<Secret<Value>> {
    let reader = cx.action(&merge.read).await?;
    let mut args = given.args().clone();
    args.retain(|name, _| {
        reader
            .signature()
            .get(name)
            .is_some_and(|param| param.is_identifier())
    });
    let current: Secret<Value> = cx
        .send(&cx.request(&merge.read, args.into()).await?)
        .await?
        .decode()?;
    let Some(pick) = &merge.pick else {
        return Ok(current);
    };
    let wanted = given.args().at(pick);
    let found = current
        .expose()
        .list("items")
        .iter()
        .find(|item| item["id"] == *wanted || item[pick] == *wanted);
    found.cloned().map(Secret::new).ok_or_else(|| {
        Error::new(Fault::NotFound, format!("Nothing has this `{pick}`."))
            .hint(format!("See `{}`.", merge.read))
    })
}

/// Drops what a read gives but a write refuses.
fn fit_to(schema: &Schema, value: &mut Value) {
    match value {
        Value::Object(members) if schema.kind == Kind::Object => {
            members.retain(|name, member| match schema.properties.get(name) {
                Some(inner) => {
                    fit_to(inner, member);
                    true
                }
                None => !schema.closed,
            })
        }
        Value::Array(items) => schema
            .inner
            .iter()
            .for_each(|inner| items.iter_mut().for_each(|item| fit_to(inner, item))),
        Value::Object(_) if schema.kind != Kind::Any => *value = Value::Null,
        _ => {}
    }
}

/// A JSON merge patch, except that Docker's `Env` lists are merged by variable: the caller cannot see
/// the other values, so it could not repeat them.
fn merge_into(value: &mut Value, change: &Value, name: &str) {
    match (&mut *value, change) {
        (Value::Object(members), Value::Object(changes)) => {
            for (name, change) in changes {
                match change {
                    Value::Null => drop(members.shift_remove(name)),
                    _ => merge_into(members.entry(name).or_insert(Value::Null), change, name),
                }
            }
        }
        (Value::Array(variables), Value::Array(changes)) if name == "Env" => {
            let name_of = |variable: &Value| {
                variable
                    .text("")
                    .split('=')
                    .next()
                    .unwrap_or_default()
                    .to_owned()
            };
            for change in changes {
                upsert(
                    variables,
                    |variable| name_of(variable) == name_of(change),
                    change.text("").contains('=').then_some(change),
                );
            }
        }
        _ => *value = change.clone(),
    }
}

/// Merges rows by their `key`. A row that holds a null is removed.
fn merge_rows(value: &mut Value, changes: &Value, key: &str) {
    let mut rows = value.list("").to_vec();
    for change in changes.list("") {
        let is_removal = change
            .as_object()
            .is_some_and(|row| row.values().any(Value::is_null));
        upsert(
            &mut rows,
            |row| row[key] == change[key],
            (!is_removal).then_some(change),
        );
    }
    *value = rows.into();
}

/// Puts `new` in the place of the item that it replaces, or at the end. Without it the item goes.
fn upsert(items: &mut Vec<Value>, is_same: impl Fn(&Value) -> bool, new: Option<&Value>) {
    let place = items.iter().position(&is_same).unwrap_or(items.len());
    items.retain(|item| !is_same(item));
    if let Some(new) = new {
        items.insert(place, new.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_keeps_what_it_does_not_mention() {
        let mut spec = json!({"Labels": {"a": "1", "b": "2"}, "Task": {"Image": "v1", "Env": ["TOKEN=t", "OLD=1", "MODE=a"], "Args": [1]}});
        merge_into(
            &mut spec,
            &json!({"Labels": {"a": null}, "Task": {"Env": ["MODE=b", "OLD", "NEW=x=y"], "Args": [2]}}),
            "",
        );
        assert_eq!(
            spec,
            json!({"Labels": {"b": "2"}, "Task": {"Image": "v1", "Env": ["TOKEN=t", "MODE=b", "NEW=x=y"], "Args": [2]}})
        );
    }

    #[test]
    fn rows_are_set_and_removed_by_their_key() {
        let mut rows = json!([{"key": "A", "value": "1"}, {"key": "B", "value": "2"}]);
        merge_rows(
            &mut rows,
            &json!([{"key": "A", "value": null}, {"key": "C", "value": "3"}]),
            "key",
        );
        assert_eq!(
            rows,
            json!([{"key": "B", "value": "2"}, {"key": "C", "value": "3"}])
        );
    }
}
