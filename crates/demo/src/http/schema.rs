//! Checks a request against the document, as Arcane's framework does, and fits a reply to its description.

use serde_json::{Value, json};

use crate::api::{Call, Fault};
use crate::json::{items, text};

pub fn validate(document: &Value, operation: &Value, call: &Call) -> Result<(), Fault> {
    let mut checker = Checker::new(document, Direction::Request);
    for parameter in query_parameters(operation) {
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

/// What is wrong with a request although Arcane's framework lets it pass.
pub fn oversights(document: &Value, operation: &Value, call: &Call) -> Vec<String> {
    let is_described = |name: &&String| query_parameters(operation).any(|it| it["name"] == **name);
    let unknown = call.query.keys().filter(|name| !is_described(name));
    let mut found: Vec<String> = unknown
        .map(|name| format!("unknown query.{name}"))
        .collect();
    let content = &operation["requestBody"]["content"];
    let form = resolve(document, &content["multipart/form-data"]["schema"]);
    let sent = || call.parts.iter().map(|part| &part.name);
    let missing = items(&form["required"]).filter(|name| !sent().any(|sent| *name == sent));
    found.extend(missing.map(|name| format!("no part {name}")));
    let unknown = sent().filter(|name| form["properties"].get(name).is_none());
    found.extend(unknown.map(|name| format!("unknown part {name}")));
    if content.is_null() && !call.bytes.is_empty() {
        found.push("a body where none is taken".to_owned());
    }
    found
}

/// Leaves a reply with the members that its version has, and gives what is still wrong with it.
pub fn fit(document: &Value, schema: &Value, reply: &mut Value) -> Vec<String> {
    complete(document, schema, reply);
    let mut checker = Checker::new(document, Direction::Reply);
    checker.check(schema, reply, "reply");
    checker.errors.iter().map(wording).collect()
}

/// One of the errors of a 422.
pub fn wording(error: &Value) -> String {
    format!("{}: {}", text(&error["location"]), text(&error["message"]))
}

/// As in Go, a required member that is not modelled has the zero value of its type.
fn complete(document: &Value, schema: &Value, value: &mut Value) {
    let schema = resolve(document, schema);
    match value {
        Value::Array(rows) => rows
            .iter_mut()
            .for_each(|row| complete(document, &schema["items"], row)),
        Value::Object(fields) => {
            for name in items(&schema["required"]).map(text) {
                let member = resolve(document, &schema["properties"][&name]);
                let field = fields.entry(name).or_insert(Value::Null);
                if field.is_null() && member["type"][1] != "null" {
                    *field = zero(member);
                }
            }
            fields.retain(|name, field| {
                let member = member_of(schema, name);
                complete(document, member, field);
                *member != false
            });
        }
        _ => {}
    }
}

fn zero(schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        _ if schema["format"] == "date-time" => json!("0001-01-01T00:00:00Z"),
        Some("object") => json!({}),
        Some("array") => json!([]),
        Some("string") => json!(""),
        Some("boolean") => json!(false),
        Some(_) => json!(0),
        None => Value::Null,
    }
}

fn query_parameters(operation: &Value) -> impl Iterator<Item = &Value> {
    items(&operation["parameters"]).filter(|parameter| parameter["in"] == "query")
}

fn resolve<'d>(document: &'d Value, schema: &'d Value) -> &'d Value {
    let target = schema["$ref"].as_str();
    target
        .and_then(|to| document.pointer(to.trim_start_matches('#')))
        .unwrap_or(schema)
}

fn member_of<'s>(schema: &'s Value, name: &str) -> &'s Value {
    let named = schema["properties"].get(name);
    named.unwrap_or(&schema["additionalProperties"])
}

#[derive(PartialEq)]
enum Direction {
    Request,
    Reply,
}

struct Checker<'a> {
    document: &'a Value,
    direction: Direction,
    errors: Vec<Value>,
}

impl<'a> Checker<'a> {
    fn new(document: &'a Value, direction: Direction) -> Self {
        Self {
            document,
            direction,
            errors: Vec::new(),
        }
    }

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
        let schema = resolve(self.document, schema);
        let expected = schema["type"].get(0).unwrap_or(&schema["type"]);
        let is_nullable = schema["type"][1] == "null";
        // Compose writes a service's durations and sizes as text, where the description has numbers.
        let is_of_service = [".services[", ".serviceConfig."]
            .iter()
            .any(|step| location.contains(step))
            && self.direction == Direction::Reply;
        let is_written_out = is_of_service && expected == "integer" && value.is_string();
        if !(has_type(value, expected) || is_written_out || (value.is_null() && is_nullable)) {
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
        let size = (value.as_f64())
            .or(value.as_str().map(|text| text.chars().count() as f64))
            .or(value.as_array().map(|items| items.len() as f64));
        let bound = |keys: [&str; 3]| keys.iter().find_map(|key| schema[key].as_f64());
        let least = bound(["minimum", "minLength", "minItems"]).unwrap_or(f64::MIN);
        let most = bound(["maximum", "maxLength", "maxItems"]).unwrap_or(f64::MAX);
        if self.direction == Direction::Request
            && size.is_some_and(|size| size < least || size > most)
        {
            self.reject("expected a value within its bounds", value, location);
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
            if self.direction == Direction::Request
                && schema["properties"][&name]["readOnly"] == true
            {
                continue;
            }
            self.reject(
                &format!("expected required property {name} to be present"),
                value,
                location,
            );
        }
        for (name, field) in fields {
            let location = format!("{location}.{name}");
            match member_of(schema, name) {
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
