//! Reads JSON by path, for the replies that pass through untyped. Workflows use typed views instead.

use serde_json::{Map, Value};

pub type Object = Map<String, Value>;

/// Go's way to write "never".
const ZERO_TIME: &str = "0001-01-01T00:00:00Z";

/// Reads by dotted path. A key may itself hold dots, as label names do, and a number indexes a list.
pub trait Json {
    /// The value at `path`, or null.
    fn at(&self, path: &str) -> &Value;

    /// The string at `path`, or an empty one.
    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    /// The list at `path`, or an empty one.
    fn list(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    /// The strings in the list at `path`.
    fn texts(&self, path: &str) -> Vec<&str> {
        self.list(path).iter().filter_map(Value::as_str).collect()
    }

    /// The whole number at `path`, or 0.
    fn number(&self, path: &str) -> i64 {
        self.at(path).as_i64().unwrap_or_default()
    }

    /// Whether the value at `path` is `true`.
    fn flag(&self, path: &str) -> bool {
        self.at(path) == true
    }
}

impl Json for Object {
    fn at(&self, path: &str) -> &Value {
        first_step(self, path).map_or(&Value::Null, |(_, value, rest)| value.at(rest))
    }
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        match self {
            _ if path.is_empty() => self,
            Value::Object(object) => object.at(path),
            Value::Array(items) => {
                let (index, rest) = path.split_once('.').unwrap_or((path, ""));
                let item = index.parse().ok().and_then(|index: usize| items.get(index));
                item.map_or(&Value::Null, |item| item.at(rest))
            }
            _ => &Value::Null,
        }
    }
}

/// The member that `path` starts with: its key, its value and the rest of the path.
pub fn first_step<'o, 'p>(
    object: &'o Object,
    path: &'p str,
) -> Option<(&'p str, &'o Value, &'p str)> {
    let splits = path
        .rmatch_indices('.')
        .map(|(dot, _)| (&path[..dot], &path[dot + 1..]));
    std::iter::once((path, ""))
        .chain(splits)
        .find_map(|(key, rest)| Some((key, object.get(key)?, rest)))
}

/// The members of a `json!({...})` literal.
pub fn object(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        _ => Object::new(),
    }
}

/// A string as it is, anything else as JSON.
pub fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Every value at `path`, which passes through lists by itself unless it gives an index.
pub fn gather<'v>(value: &'v Value, path: &str) -> Vec<&'v Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => {
            let (head, rest) = path.split_once('.').unwrap_or((path, ""));
            match head.parse::<usize>() {
                Ok(index) => items
                    .get(index)
                    .map_or_else(Vec::new, |item| gather(item, rest)),
                Err(_) => items.iter().flat_map(|item| gather(item, path)).collect(),
            }
        }
        _ if path.is_empty() => vec![value],
        Value::Object(object) => {
            first_step(object, path).map_or_else(Vec::new, |(_, inner, rest)| gather(inner, rest))
        }
        _ => Vec::new(),
    }
}

/// `true`, `1`, `yes`, `on` and their opposites, and Go's `t` and `f`, in any case.
pub fn parse_boolean(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "t" | "1" | "yes" | "on" => Some(true),
        "false" | "f" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Removes nulls and empty strings, lists and objects. An empty `items` stays, since it is the answer.
pub fn drop_empty(object: &mut Object) {
    fn is_left_empty(value: &mut Value) -> bool {
        match value {
            Value::Null => true,
            Value::String(text) => text.is_empty() || text == ZERO_TIME,
            Value::Array(items) => {
                items.retain_mut(|item| !(is_left_empty(item) && item.is_string()));
                items.is_empty()
            }
            Value::Object(object) => {
                object.retain(|_, member| !is_left_empty(member));
                object.is_empty()
            }
            _ => false,
        }
    }
    object.retain(|name, member| !is_left_empty(member) || name == "items");
}

/// The members of one of our own structs, whose serialising cannot fail.
pub fn to_object(value: impl serde::Serialize) -> Object {
    object(serde_json::to_value(value).unwrap_or_default())
}
