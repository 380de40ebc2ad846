//! Checks a request's query and JSON body against the document, as Arcane's framework does.

use serde_json::{Value, json};

use crate::api::{Call, Fault};
use crate::json::{items, text};

pub fn validate(document: &Value, operation: &Value, call: &Call) -> Result<(), Fault> {
    let mut checker = Checker {
        document,
        errors: Vec::new(),
    };
    for parameter in items(&operation["parameters"]).filter(|parameter| parameter["in"] == "query")
    {
        checker.check_query(parameter, call.query(&text(&parameter["name"])));
    }
    let body = &operation["requestBody"];
    let schema = &body["content"]["application/json"]["schema"];
    match &call.body {
        _ if schema.is_null() => {}
        Value::Null if !call.bytes.is_empty() => {
            return Err(Fault::problem(400, "request body is not valid JSON"));
        }
        Value::Null if body["required"] == true => {
            return Err(Fault::problem(400, "request body is required"));
        }
        Value::Null => {}
        value => checker.check(schema, value, "body"),
    }
    if checker.errors.is_empty() {
        Ok(())
    } else {
        Err(Fault::Invalid(checker.errors))
    }
}

struct Checker<'a> {
    document: &'a Value,
    errors: Vec<Value>,
}

impl Checker<'_> {
    fn check_query(&mut self, parameter: &Value, given: &str) {
        let location = format!("query.{}", text(&parameter["name"]));
        let (schema, value) = (&parameter["schema"], json!(given));
        match schema["type"].as_str() {
            _ if given.is_empty() && parameter["required"] == true => {
                self.reject("required query parameter is missing", &value, &location);
            }
            _ if given.is_empty() => {}
            Some("integer") if given.parse::<i64>().is_err() => {
                self.reject("invalid integer", &value, &location)
            }
            Some("boolean") if given.parse::<bool>().is_err() => {
                self.reject("invalid boolean", &value, &location)
            }
            Some("string") => self.check(schema, &value, &location),
            _ => {}
        }
    }

    fn check(&mut self, schema: &Value, value: &Value, location: &str) {
        let document = self.document;
        let schema = schema["$ref"]
            .as_str()
            .and_then(|to| document.pointer(to.trim_start_matches('#')))
            .unwrap_or(schema);
        let expected = schema["type"].get(0).unwrap_or(&schema["type"]);
        let is_nullable = schema["type"][1] == "null";
        if !(has_type(value, expected) || (value.is_null() && is_nullable)) {
            return self.reject(&format!("expected {}", text(expected)), value, location);
        }
        if schema["enum"]
            .as_array()
            .is_some_and(|allowed| !allowed.contains(value))
        {
            let allowed: Vec<String> = items(&schema["enum"]).map(text).collect();
            self.reject(
                &format!("expected value to be one of \"{}\"", allowed.join(", ")),
                value,
                location,
            );
        }
        for (index, item) in items(value).enumerate() {
            self.check(&schema["items"], item, &format!("{location}[{index}]"));
        }
        let Some(fields) = value.as_object() else {
            return;
        };
        let required = |name: &String| items(&schema["required"]).any(|other| other == name);
        for name in items(&schema["required"])
            .map(text)
            .filter(|name| !fields.contains_key(name))
        {
            self.reject(
                &format!("expected required property {name} to be present"),
                value,
                location,
            );
        }
        for (name, field) in fields {
            let location = format!("{location}.{name}");
            match schema["properties"]
                .get(name)
                .unwrap_or(&schema["additionalProperties"])
            {
                Value::Bool(false) => self.reject("unexpected property", value, &location),
                _ if field.is_null() && !required(name) => {}
                schema => self.check(schema, field, &location),
            }
        }
    }

    /// The error echoes the request, secrets and all.
    fn reject(&mut self, message: &str, value: &Value, location: &str) {
        self.errors
            .push(json!({ "message": message, "location": location, "value": value }));
    }
}

fn has_type(value: &Value, expected: &Value) -> bool {
    match expected.as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        _ => true,
    }
}
