//! Picks what a caller sees of a value: summary rows, chosen `fields`, or all of it.

use serde_json::{Value, json};

use arcane_catalog::arguments::Shape;
use arcane_catalog::{Column, Effect, Entry};
use arcane_common::json::{Json, Object, drop_empty, first_step};
use arcane_common::{Error, Result};

/// The member that names a row's host when a list spans several.
pub(crate) const HOST_COLUMN: &str = "environment";

/// How much of a reply the caller gets to see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// A resource, which hides by position what a program has printed.
    Redacted,
    /// The entry's summary.
    Summary,
    Whole,
}

/// `start` is where Arcane's page began.
pub(crate) fn shape(
    entry: &Entry,
    mut value: Object,
    shape: &Shape,
    start: usize,
) -> Result<Object> {
    let next_start = page(&mut value, shape, start);
    let columns = &entry.row;
    if !shape.fields.is_empty() {
        value = keep_fields(value, &shape.fields, columns, entry.effect)?;
    } else if !shape.full {
        value = summarise(entry, value, columns);
    }
    if !shape.full {
        if let Some(pagination) = value.get_mut("pagination").and_then(Value::as_object_mut) {
            pagination.retain(|name, count| name == "totalItems" && *count != -1);
        }
        let answers: Vec<&String> = entry
            .keep_empty
            .iter()
            .filter(|name| value.contains_key(*name))
            .collect();
        drop_empty(&mut value);
        for name in answers {
            value.entry(name).or_insert(json!([]));
        }
    }
    if let Some(next) = next_start {
        value.insert(
            "hint".to_owned(),
            format!("There are more: pass start={next}, or limit=-1 for all.").into(),
        );
    }
    Ok(value)
}

/// Applies our own paging, and gives the start of the next page if there is one.
fn page(value: &mut Object, shape: &Shape, start: usize) -> Option<usize> {
    let (total, has_next) = (
        value.number("pagination.totalItems"),
        value.flag("pagination.hasNextPage"),
    );
    let items = value.get_mut("items")?.as_array_mut()?;
    let received = items.len();
    items.drain(..shape.skip.min(received));
    items.truncate(shape.take.unwrap_or(usize::MAX));
    let end = start + shape.skip + items.len();
    let has_more = has_next || end < (start + received).max(usize::try_from(total).unwrap_or(0));
    (has_more && !items.is_empty()).then_some(end)
}

fn summarise(entry: &Entry, mut value: Object, columns: &[Column]) -> Object {
    entry
        .omit
        .iter()
        .for_each(|path| remove_from(&mut value, path));
    // A grouped list repeats its items.
    for group in value
        .get_mut("groups")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        if let Some(items) = group.get_mut("items").and_then(Value::as_array_mut) {
            items.iter_mut().for_each(|item| to_row(item, columns));
        }
    }
    for_each_item(value, |item| {
        if let Some(object) = item.as_object_mut() {
            entry.omit.iter().for_each(|path| remove_from(object, path));
        }
        to_row(item, columns);
    })
}

fn to_row(item: &mut Value, columns: &[Column]) {
    let row: Object = columns
        .iter()
        .filter_map(|column| Some((column.name.clone(), column.of(item)?)))
        .collect();
    // A version that names every field differently is better shown whole than not at all.
    if !row.is_empty() {
        *item = with_host(item, row).into();
    }
}

fn keep_fields(
    value: Object,
    fields: &[String],
    columns: &[Column],
    effect: Effect,
) -> Result<Object> {
    let is_list = value.get("items").is_some_and(Value::is_array);
    let (mut is_any_found, mut known) = (false, Vec::new());
    let kept = for_each_item(value, |item| {
        let mut picked = Value::Object(Object::new());
        for field in fields {
            let field = field
                .strip_prefix("items.")
                .filter(|_| is_list)
                .unwrap_or(field);
            let by_column = || columns.iter().find(|column| column.name == field)?.of(item);
            if let Some(found) = pick(item, field).or_else(|| Some(json!({field: by_column()?}))) {
                is_any_found = true;
                join(&mut picked, found);
            }
        }
        if known.is_empty() {
            known.extend(
                item.as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| name.clone()),
            );
        }
        *item = with_host(item, arcane_common::json::object(picked)).into();
    });
    if is_any_found || known.is_empty() {
        return Ok(kept);
    }
    let hint = format!(
        "The result has: {}.",
        arcane_common::text::listed(&known, 40)
    );
    // A write has happened by now, and must not look as if it had failed.
    match effect {
        Effect::Read => {
            Err(Error::bad_call("In the result there is none of the `fields`.").hint(hint))
        }
        _ => Ok(arcane_common::json::object(
            json!({"status": "done", "hint": hint}),
        )),
    }
}

/// Works on each item of a list, or on the value itself if it is no list.
fn for_each_item(mut value: Object, mut work: impl FnMut(&mut Value)) -> Object {
    if let Some(items) = value.get_mut("items").and_then(Value::as_array_mut) {
        items.iter_mut().for_each(work);
        return value;
    }
    let mut whole = Value::Object(value);
    work(&mut whole);
    arcane_common::json::object(whole)
}

fn with_host(item: &Value, mut row: Object) -> Object {
    if let Some(host) = item.get(HOST_COLUMN).filter(|host| host.is_string()) {
        row.shift_insert(0, HOST_COLUMN.to_owned(), host.clone());
    }
    row
}

/// `value` reduced to what lies on `path`.
fn pick(value: &Value, path: &str) -> Option<Value> {
    match value {
        _ if path.is_empty() => Some(value.clone()),
        Value::Object(object) => {
            let (key, inner, rest) = first_step(object, path)?;
            Some(json!({key: pick(inner, rest)?}))
        }
        Value::Array(items) => {
            let (head, rest) = path.split_once('.').unwrap_or((path, ""));
            if let Ok(index) = head.parse::<usize>() {
                return Some(json!([pick(items.get(index)?, rest)?]));
            }
            let picked: Vec<Option<Value>> = items.iter().map(|item| pick(item, path)).collect();
            picked.iter().any(Option::is_some).then(|| {
                picked
                    .into_iter()
                    .map(|item| item.unwrap_or(json!({})))
                    .collect()
            })
        }
        _ => None,
    }
}

/// Joins two picks of one value.
fn join(into: &mut Value, other: Value) {
    match (into, other) {
        (Value::Object(into), Value::Object(other)) => {
            other
                .into_iter()
                .for_each(|(name, member)| join(into.entry(name).or_insert(Value::Null), member));
        }
        (Value::Array(into), Value::Array(other))
            if into.len() == other.len() && other.iter().all(Value::is_object) =>
        {
            into.iter_mut()
                .zip(other)
                .for_each(|(item, other)| join(item, other));
        }
        (Value::Array(into), Value::Array(other)) if *into != other => into.extend(other),
        (into, other) => *into = other,
    }
}

fn remove_from(object: &mut Object, path: &str) {
    let Some((key, _, rest)) = first_step(object, path) else {
        return;
    };
    match &mut object[key] {
        _ if rest.is_empty() => drop(object.shift_remove(key)),
        Value::Object(inner) => remove_from(inner, rest),
        Value::Array(items) => items
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .for_each(|item| remove_from(item, rest)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use arcane_common::json::object;

    fn shaped(row: &[&str], value: Value, shape: &Shape) -> Value {
        let entry = Entry {
            row: row
                .iter()
                .map(|spec| (*spec).to_owned().try_into().unwrap())
                .collect(),
            ..Entry::default()
        };
        super::shape(&entry, object(value), shape, 0)
            .unwrap()
            .into()
    }

    fn containers() -> Value {
        let ports = json!([{"ip": "::", "publicPort": 80, "privatePort": 8080}, {"ip": "0.0.0.0", "publicPort": 80, "privatePort": 8080}]);
        let web = json!({"names": ["web"], "labels": {"a.b": "blog"}, "ports": ports, "size": 1500, "note": ""});
        json!({"items": [web], "pagination": {"totalItems": 3, "currentPage": 1}})
    }

    #[test]
    fn a_summary_has_rows_without_empty_fields_and_says_where_the_next_page_starts() {
        let row = [
            "name=names.0",
            "project=labels.a.b",
            "ports|ports",
            "size|bytes",
            "note",
            "absent",
        ];
        let expected = json!({
            "items": [{"name": "web", "project": "blog", "ports": "80:8080", "size": "1.5 kB"}],
            "pagination": {"totalItems": 3},
            "hint": "There are more: pass start=1, or limit=-1 for all.",
        });
        assert_eq!(shaped(&row, containers(), &Shape::default()), expected);
    }

    #[test]
    fn fields_take_paths_through_lists_and_the_names_of_summary_columns() {
        let fields = ["name", "ports.ip", "ports.publicPort"]
            .map(str::to_owned)
            .to_vec();
        let expected = json!([{"name": "web", "ports": [{"ip": "::", "publicPort": 80}, {"ip": "0.0.0.0", "publicPort": 80}]}]);
        assert_eq!(
            shaped(
                &["name=names.0"],
                containers(),
                &Shape {
                    fields,
                    ..Shape::default()
                }
            )["items"],
            expected
        );
    }

    #[test]
    fn a_list_that_arcane_gives_whole_is_paged_here() {
        let page = shaped(
            &[],
            json!({"items": [1, 2, 3, 4]}),
            &Shape {
                skip: 1,
                take: Some(2),
                ..Shape::default()
            },
        );
        assert_eq!(
            page,
            json!({"items": [2, 3], "hint": "There are more: pass start=3, or limit=-1 for all."})
        );
    }
}
