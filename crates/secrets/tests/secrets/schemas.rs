//! The table of positions against the built-in descriptions of Arcane.
//!
//! When a snapshot differs, review `positions.toml` before accepting the new one.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;

use arcane_secrets::{Known, is_reviewed, mask_reply, redact_resource};
use serde_json::{Map, Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const RESOURCE_OPERATIONS: [&str; 8] = [
    "getAppVersion",
    "listEnvironments",
    "getEnvironment",
    "list-containers",
    "get-container",
    "list-projects",
    "get-project",
    "list-images",
];

/// Known to the scrubber, so that free text can be told from what is shown.
const FILLER: &str = "Filler1234";

#[test]
fn every_string_field_of_the_resources_has_been_reviewed() -> Outcome {
    let document = description("2.8")?;
    let mut report =
        String::from("# field, then what happens to it in a resource and in a tool result\n");
    for id in RESOURCE_OPERATIONS {
        let operation = operations(&document)
            .find(|operation| operation["operationId"] == id)
            .ok_or(id)?;
        let mut reply = reply(&document, operation);
        let fields = string_pointers(&reply, "");
        for field in &fields {
            *reply.pointer_mut(field).ok_or(id)? = format!("A={FILLER}{field}!").into();
        }
        let (mut resource, mut result) = (reply.clone(), reply.clone());
        let mut known = Known::default();
        known.learn(FILLER);
        redact_resource(id, "x", &mut resource);
        mask_reply(id, &mut result, &mut known);

        assert!(!fields.is_empty(), "{id} has no response schema");
        report.push_str(&format!("\n[{id}]\n"));
        let fates: BTreeMap<_, _> = fields
            .iter()
            .map(|field| {
                (
                    field.replace("/0", "[]"),
                    (fate(&resource, field), fate(&result, field)),
                )
            })
            .collect();
        fates
            .iter()
            .for_each(|(field, (a, b))| report.push_str(&format!("{field} {a} {b}\n")));
    }
    insta::assert_snapshot!("fields", report);
    Ok(())
}

#[test]
fn every_operation_is_in_the_table_or_left_to_cautious_masking() -> Outcome {
    let documents = [description("2.8")?, description("3.0")?];
    let ids = documents
        .iter()
        .flat_map(operations)
        .filter_map(|operation| operation["operationId"].as_str());
    let cautious: BTreeSet<_> = ids
        .filter(|id| !is_reviewed(id))
        .map(|id| format!("{id}\n"))
        .collect();
    let heading =
        "# Operations that no published schema describes. Their replies are masked cautiously.\n";
    let report = heading.to_owned() + &String::from_iter(cautious);
    insta::assert_snapshot!("cautious", report);
    Ok(())
}

fn description(version: &str) -> Outcome<Value> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("../catalog/data/arcane-{version}.json"));
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

fn operations(document: &Value) -> impl Iterator<Item = &Value> {
    fn members(value: &Value) -> impl Iterator<Item = &Value> {
        value.as_object().into_iter().flat_map(Map::values)
    }
    members(&document["paths"]).flat_map(members)
}

/// A reply with every declared field present and the envelope removed.
fn reply(document: &Value, operation: &Value) -> Value {
    let mut body = fill(
        document,
        &operation["responses"]["200"]["content"]["application/json"]["schema"],
    );
    match body
        .as_object_mut()
        .and_then(|members| members.shift_remove("data"))
    {
        Some(items @ Value::Array(_)) => {
            body["items"] = items;
            body
        }
        data => data.unwrap_or(body),
    }
}

fn fill(document: &Value, schema: &Value) -> Value {
    if let Some(target) = schema["$ref"]
        .as_str()
        .and_then(|reference| document.pointer(&reference[1..]))
    {
        return fill(document, target);
    }
    match (
        schema["type"].as_str().or(schema["type"][0].as_str()),
        schema["properties"].as_object(),
    ) {
        (_, Some(properties)) => properties
            .iter()
            .map(|(name, member)| (name, fill(document, member)))
            .collect(),
        (Some("object"), None) if schema["additionalProperties"] == false => json!({}),
        (Some("object"), None) => json!({"*": fill(document, &schema["additionalProperties"])}),
        (Some("array"), _) => json!([fill(document, &schema["items"])]),
        (Some("string") | None, _) => "".into(),
        _ => Value::Null,
    }
}

fn string_pointers(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::String(_) => vec![at.to_owned()],
        Value::Array(items) => items
            .iter()
            .flat_map(|item| string_pointers(item, &format!("{at}/0")))
            .collect(),
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, member)| string_pointers(member, &format!("{at}/{key}")))
            .collect(),
        _ => Vec::new(),
    }
}

fn fate(value: &Value, pointer: &str) -> &'static str {
    match value.pointer(pointer).and_then(Value::as_str) {
        Some(text) if text.contains(FILLER) => "shown",
        Some(text) if text.ends_with('!') => "scrubbed",
        Some(text) if text.starts_with("A=") => "name-only",
        _ => "hidden",
    }
}
