//! Small helpers for JSON values.

use serde_json::Value;

/// A string without its quotes. Null is empty, and anything else is its JSON.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The items of an array; none for any other value.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Leaves out the null fields of an object, as Go's `omitempty` does.
pub fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    value
}

/// An object with the fields of `more` added, but for its nulls.
pub fn with(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), without_nulls(more)) {
        base.extend(more);
    }
    base
}
