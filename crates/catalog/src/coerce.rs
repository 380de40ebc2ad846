//! Brings a value to the type that its schema wants, then checks it.
//!
//! Clients send `"20"`, `"false"` and objects as JSON text. A message never quotes a value, which could be a secret.

use serde_json::{Number, Value};

use crate::{Kind, Schema};
use arcane_common::json::parse_boolean;
use arcane_common::text::closest;

/// The value as the schema wants it, or what is wrong with it, as the end of a sentence about `path`.
/// In a `patch`, required members may be missing and null removes one.
pub(crate) fn coerce(
    value: Value,
    schema: &Schema,
    path: &str,
    patch: bool,
) -> Result<Value, String> {
    if value.is_null() && (schema.nullable || patch || schema.kind == Kind::Any) {
        return Ok(value);
    }
    let mut value = convert(value, schema)
        .ok_or_else(|| format!("`{path}` must be of type {}", schema.sketch()))?;
    match &mut value {
        Value::Array(items) if schema.kind == Kind::Array => {
            if let Some(inner) = &schema.inner {
                for (index, item) in items.iter_mut().enumerate() {
                    *item = coerce(item.take(), inner, &format!("{path}.{index}"), patch)?;
                }
            }
        }
        Value::Object(members) if schema.kind == Kind::Object => {
            members.retain(|name, member| {
                let described = schema.properties.get(name);
                !described.is_some_and(|inner| inner.is_left_blank(member))
            });
            for (name, member) in members.iter_mut() {
                match schema.properties.get(name).or(schema.inner.as_deref()) {
                    Some(inner) => {
                        *member = coerce(member.take(), inner, &format!("{path}.{name}"), patch)?
                    }
                    None if schema.closed => return Err(unknown_member(name, schema, path)),
                    None => {}
                }
            }
            if let Some(missing) = schema
                .required
                .iter()
                .find(|name| !patch && !members.contains_key(*name))
            {
                return Err(format!("`{path}.{missing}` is missing"));
            }
        }
        _ => {}
    }
    check_bounds(&value, schema, path)?;
    pick_choice(value, schema, path)
}

fn convert(value: Value, schema: &Schema) -> Option<Value> {
    let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
    Some(match (schema.kind, value) {
        (Kind::Any, Value::String(text)) => parsed(&text)
            .filter(|v| v.is_object() || v.is_array())
            .unwrap_or(text.into()),
        (Kind::String, scalar @ (Value::Number(_) | Value::Bool(_))) => scalar.to_string().into(),
        (Kind::Integer, Value::Number(number)) => whole(&number)?.into(),
        (Kind::Integer | Kind::Number, Value::String(text)) => {
            convert(text.trim().parse::<Number>().ok()?.into(), schema)?
        }
        (Kind::Boolean, Value::String(text)) => parse_boolean(&text)?.into(),
        (Kind::Boolean, Value::Number(number)) => parse_boolean(&number.to_string())?.into(),
        (Kind::Object, Value::String(text)) => parsed(&text).filter(Value::is_object)?,
        (Kind::Array, Value::String(text)) if text.trim_start().starts_with('[') => {
            parsed(&text).filter(Value::is_array)?
        }
        (Kind::Array, Value::String(text)) if text.trim().is_empty() => Value::Array(Vec::new()),
        (Kind::Array, Value::String(text)) if schema.splits_at_commas => {
            text.split(',').map(str::trim).collect()
        }
        (Kind::Array, single @ (Value::String(_) | Value::Number(_) | Value::Object(_))) => {
            vec![single].into()
        }
        (Kind::Any, value)
        | (Kind::String, value @ Value::String(_))
        | (Kind::Number, value @ Value::Number(_))
        | (Kind::Boolean, value @ Value::Bool(_))
        | (Kind::Array, value @ Value::Array(_))
        | (Kind::Object, value @ Value::Object(_)) => value,
        _ => return None,
    })
}

fn whole(number: &Number) -> Option<i64> {
    const EXACT_UP_TO: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let float = || {
        number
            .as_f64()
            .filter(|float| float.fract() == 0.0 && float.abs() <= EXACT_UP_TO)
    };
    number
        .as_i64()
        .or_else(|| float().map(|float| float as i64))
}

fn check_bounds(value: &Value, schema: &Schema, path: &str) -> Result<(), String> {
    let (measure, unit) = match value {
        _ if schema.least.is_none() && schema.most.is_none() => return Ok(()),
        Value::Number(number) => (number.as_f64().unwrap_or_default(), ""),
        Value::String(text) => (text.chars().count() as f64, " characters long"),
        Value::Array(items) => (items.len() as f64, " items long"),
        _ => return Ok(()),
    };
    match (schema.least, schema.most) {
        (Some(least), _) if measure < least => {
            Err(format!("`{path}` must be at least {least}{unit}"))
        }
        (_, Some(most)) if measure > most => Err(format!("`{path}` must be at most {most}{unit}")),
        _ => Ok(()),
    }
}

fn pick_choice(value: Value, schema: &Schema, path: &str) -> Result<Value, String> {
    if schema.choices.is_empty() || schema.choices.contains(&value) {
        return Ok(value);
    }
    let is_same = |choice: &&Value| {
        choice
            .as_str()
            .zip(value.as_str())
            .is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    schema
        .choices
        .iter()
        .find(is_same)
        .cloned()
        .ok_or_else(|| format!("`{path}` must be one of {}", schema.sketch()))
}

fn unknown_member(name: &str, schema: &Schema, path: &str) -> String {
    let known: Vec<&str> = schema.properties.keys().map(String::as_str).collect();
    let nearest = closest(name, known.iter().copied(), 1).join("");
    let name = arcane_common::text::shorten(name, 60);
    format!(
        "`{path}` has no member {name:?}; the nearest is `{nearest}`, of {}",
        known.join(", ")
    )
}

#[cfg(test)]
mod tests {
    use arcane_harness::{fuzz, text_of};
    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::json;

    use super::*;

    fn list_of(kind: Kind) -> Schema {
        Schema {
            inner: Some(Box::new(Schema::of(kind))),
            ..Schema::of(Kind::Array)
        }
    }

    #[test]
    fn values_as_clients_send_them_get_the_wanted_type() {
        for (schema, given, expected) in [
            (Schema::of(Kind::Integer), json!(" 20 "), json!(20)),
            (Schema::of(Kind::Integer), json!(20.0), json!(20)),
            (Schema::of(Kind::Boolean), json!("False"), json!(false)),
            (Schema::of(Kind::String), json!(0), json!("0")),
            (
                Schema::of(Kind::String),
                json!("{\"stays\": 1}"),
                json!("{\"stays\": 1}"),
            ),
            (
                Schema::of(Kind::Object),
                json!("{\"a\": 1}"),
                json!({"a": 1}),
            ),
            (list_of(Kind::Integer), json!("[\"1\", 2]"), json!([1, 2])),
            (
                list_of(Kind::String),
                json!("a, b.txt"),
                json!(["a, b.txt"]),
            ),
            (
                Schema {
                    splits_at_commas: true,
                    ..list_of(Kind::String)
                },
                json!("web, db"),
                json!(["web", "db"]),
            ),
        ] {
            assert_eq!(coerce(given, &schema, "x", false), Ok(expected));
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_named_but_not_quoted() {
        for (kind, given) in [
            (Kind::Integer, json!("hunter2")),
            (Kind::Integer, json!(1.5)),
            (Kind::Boolean, json!("hunter2")),
        ] {
            let message = coerce(given, &Schema::of(kind), "limit", false).unwrap_err();
            assert_eq!(message, format!("`limit` must be of type {}", kind.name()));
        }
    }

    #[test]
    fn whatever_is_accepted_has_the_wanted_type_and_is_accepted_unchanged_again() {
        const PIECES: [&str; 16] = [
            "{", "}", "[", "]", "\"a\"", ":", ",", "1", "-", ".", "e", "99999", "true", "null",
            " ", "é",
        ];
        const KINDS: [Kind; 6] = [
            Kind::Any,
            Kind::String,
            Kind::Integer,
            Kind::Number,
            Kind::Boolean,
            Kind::Object,
        ];
        let values = prop_oneof![
            text_of(&PIECES, 0..8).prop_map(Value::from),
            text_of(&PIECES, 0..8).prop_map(|text| serde_json::from_str(&text).unwrap_or_default()),
        ];
        let schemas = prop_oneof![
            select(&KINDS).prop_map(Schema::of),
            (select(&KINDS), any::<bool>()).prop_map(|(kind, splits_at_commas)| Schema {
                splits_at_commas,
                ..list_of(kind)
            }),
        ];
        fuzz(5_000, (values, schemas), |(given, schema)| {
            if let Ok(value) = coerce(given, &schema, "x", false) {
                assert!(schema.kind != Kind::Integer || value.is_i64(), "{value}");
                assert!(schema.kind != Kind::Array || value.is_array(), "{value}");
                assert_eq!(coerce(value.clone(), &schema, "x", false), Ok(value));
            }
        });
    }
}
