//! What three versions of Arcane say that they answer. `cargo xtask descriptions` writes the files.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

/// Arcane 2.0, 2.8 and 3.0.
pub static DESCRIPTIONS: LazyLock<[Description; 3]> = LazyLock::new(|| {
    [
        ("2.0", include_str!("../data/replies-2.0.json")),
        ("2.8", include_str!("../data/replies-2.8.json")),
        ("3.0", include_str!("../data/replies-3.0.json")),
    ]
    .map(|(version, text)| Description {
        version,
        document: serde_json::from_str(text).unwrap(),
    })
});

pub struct Description {
    pub version: &'static str,
    /// Under `replies`, the schema of each operation's JSON body. References lead into `components`.
    pub document: Value,
}

impl Description {
    /// The text of every string in a sample.
    pub const TEXT: &str = "sample";

    /// The operations that answer with JSON.
    pub fn operations(&self) -> impl Iterator<Item = &str> {
        let replies = self.document["replies"].as_object().unwrap();
        replies.keys().map(String::as_str)
    }

    /// The schema of the body, as it is sent.
    pub fn body(&self, operation: &str) -> Option<&Value> {
        let schema = self.document["replies"].get(operation)?;
        Some(self.resolve(schema))
    }

    /// The schema of the reply as the client hands it on: an object without the envelope, with a list under
    /// `items` and a scalar under `value`.
    pub fn reply(&self, operation: &str) -> Option<Value> {
        let body = self.body(operation)?;
        let mut siblings = body["properties"].as_object().cloned().unwrap_or_default();
        let is_envelope =
            siblings.shift_remove("success").is_some() || siblings.contains_key("pagination");
        let data = match siblings.shift_remove("data").filter(|_| is_envelope) {
            Some(data) => self.resolve(&data).clone(),
            None => body.clone(),
        };
        let holding = |name: &str, schema: &Value| json!({"type": "object", "required": [name], "properties": {name: schema}});
        let mut reply = match kind(&data) {
            "object" | "" => data,
            "array" => holding("items", &json!({"type": "array", "items": data["items"]})),
            _ => holding("value", &data),
        };
        for (name, schema) in siblings {
            if reply["properties"].get(&name).is_none() {
                reply["properties"][name] = schema;
            }
        }
        Some(reply)
    }

    pub fn resolve<'s>(&'s self, schema: &'s Value) -> &'s Value {
        match schema["$ref"].as_str() {
            Some(target) => self.document.pointer(&target[1..]).unwrap(),
            None => schema,
        }
    }

    /// A value with every member that the schema has, one item in each list, and the key `*` in each map.
    pub fn sample(&self, schema: &Value) -> Value {
        self.sample_within(schema, &mut Vec::new()).unwrap()
    }

    /// Nothing for a schema that is among those around it.
    fn sample_within<'s>(&'s self, schema: &'s Value, around: &mut Vec<&'s str>) -> Option<Value> {
        if let Some(target) = schema["$ref"].as_str() {
            if around.contains(&target) {
                return None;
            }
            around.push(target);
            let sample = self.sample_within(self.resolve(schema), around);
            around.pop();
            return sample;
        }
        Some(match kind(schema) {
            _ if schema["enum"].is_array() => schema["enum"][0].clone(),
            "object" => {
                let named = schema["properties"].as_object().into_iter().flatten();
                let any = Some(&schema["additionalProperties"]).filter(|any| any.is_object());
                named
                    .map(|(name, member)| (name.as_str(), member))
                    .chain(any.map(|any| ("*", any)))
                    .filter_map(|(name, member)| {
                        Some((name.to_owned(), self.sample_within(member, around)?))
                    })
                    .collect::<Map<_, _>>()
                    .into()
            }
            "array" => Value::from_iter(self.sample_within(&schema["items"], around)),
            "boolean" => true.into(),
            "integer" | "number" => 1.into(),
            _ if schema["format"] == "date-time" => "2026-01-01T00:00:00Z".into(),
            _ => Self::TEXT.into(),
        })
    }
}

/// The type, apart from null. It is empty where any value is allowed.
pub fn kind(schema: &Value) -> &str {
    let kind = &schema["type"];
    kind.as_str().or(kind[0].as_str()).unwrap_or_default()
}
