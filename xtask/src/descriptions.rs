//! Writes the built-in descriptions of Arcane: its OpenAPI documents reduced to facts.

mod members;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use arcane_common::Json;
use arcane_harness::described::Description;
use serde_json::{Map, Value, json};

/// Each version's document, and where its requests go. The replies are needed by tests alone.
const SOURCES: [(&str, &str, &str); 3] = [
    ("2.0", "2.0-pre", "catalog/tests/data"),
    ("2.8", "2.8.0", "catalog/data"),
    ("3.0", "3.0.1", "catalog/data"),
];

/// The schema keywords that are facts. The rest is prose.
const FACTS: [&str; 13] = [
    "$ref",
    "type",
    "format",
    "enum",
    "default",
    "required",
    "readOnly",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// Operations by path, then by method.
type Paths = BTreeMap<String, Map<String, Value>>;

/// Reads the documents that describe Arcane from `source`.
pub fn write(source: &Path, root: &Path) -> Result<()> {
    let (crates, mut descriptions) = (root.join("crates"), Vec::new());
    for (version, release, folder) in SOURCES {
        let name = format!("arcane-{release}.json");
        let text = fs::read(source.join(&name)).with_context(|| format!("reading {name}"))?;
        let original: Value = serde_json::from_slice(&text)?;
        fs::write(
            crates.join(format!("{folder}/arcane-{version}.json")),
            requests(release, &original),
        )?;
        let replies = replies(&original);
        let document = serde_json::from_str(&replies)?;
        descriptions.push(Description { version, document });
        fs::write(
            crates.join(format!("harness/data/replies-{version}.json")),
            replies,
        )?;
    }
    let members = members::table(&descriptions);
    Ok(fs::write(
        crates.join("secrets/src/json/described.txt"),
        members,
    )?)
}

/// An OpenAPI document without responses, with a line for each path and each schema so that diffs stay readable.
fn requests(release: &str, original: &Value) -> String {
    let paths = reduce(original);
    format!(
        "{{\"openapi\":\"3.1.0\",\"info\":{{\"version\":\"{release}\"}},\"paths\":{{\n{}\n}},{}}}\n",
        lines(paths.iter().map(|(path, item)| (path, json!(item)))),
        components(paths.values().flat_map(Map::values), original),
    )
}

/// The schema of each operation's first JSON reply on success, in the same form.
fn replies(original: &Value) -> String {
    let reply = |operation: &Value| {
        members(&operation["responses"])
            .filter(|(status, _)| status.starts_with('2'))
            .find_map(|(_, response)| response["content"]["application/json"].get("schema"))
            .map(schema_facts)
    };
    let replies: BTreeMap<&str, Value> = members(&original["paths"])
        .flat_map(|(_, item)| members(item))
        .filter_map(|(_, operation)| Some((operation.text("operationId"), reply(operation)?)))
        .collect();
    let components = components(replies.values(), original);
    format!("{{\"replies\":{{\n{}\n}},{components}}}\n", lines(replies))
}

fn reduce(original: &Value) -> Paths {
    let operations = |item| {
        members(item)
            .map(|(method, op)| (method.clone(), operation_facts(op)))
            .collect()
    };
    members(&original["paths"])
        .map(|(path, item)| (path.clone(), operations(item)))
        .collect()
}

fn operation_facts(operation: &Value) -> Value {
    let id = &operation["operationId"];
    let parameters: Vec<Value> = operation
        .list("parameters")
        .iter()
        .filter(|parameter| parameter["in"] == "path" || parameter["in"] == "query")
        .map(|parameter| {
            let mut facts = pick(parameter, &["name", "in", "required", "explode"]);
            facts["schema"] = schema_facts(&parameter["schema"]);
            facts
        })
        .collect();
    let content = |holder: &Value| -> Value {
        let schemas = members(&holder["content"]);
        schemas
            .map(|(kind, media)| {
                (
                    kind.clone(),
                    json!({"schema": schema_facts(&media["schema"])}),
                )
            })
            .collect()
    };

    let mut facts = json!({"operationId": id, "parameters": parameters});
    if let Some(body) = operation.get("requestBody") {
        facts["requestBody"] = pick(body, &["required"]);
        facts["requestBody"]["content"] = content(body);
    }
    facts
}

fn schema_facts(schema: &Value) -> Value {
    if !schema.is_object() {
        return schema.clone();
    }
    let mut facts = pick(schema, &FACTS);
    for nested in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get(nested) {
            facts[nested] = schema_facts(inner);
        }
    }
    if let Some(properties) = schema.get("properties") {
        let properties = members(properties).filter(|(name, _)| *name != "$schema");
        facts["properties"] = properties
            .map(|(name, inner)| (name.clone(), schema_facts(inner)))
            .collect();
        // Arcane refuses a member that it does not know. The copy of 3.0.1's document leaves that unsaid.
        if schema.get("additionalProperties").is_none() {
            facts["additionalProperties"] = false.into();
        }
    }
    facts
}

/// The member `components`, with the facts of every schema that `users` refer to, directly or through another.
fn components<'v>(users: impl Iterator<Item = &'v Value>, original: &Value) -> String {
    let mut schemas = BTreeMap::new();
    let mut pending = BTreeSet::new();
    users.for_each(|user| references(user, &mut pending));
    while let Some(name) = pending.pop_first() {
        if let Entry::Vacant(place) = schemas.entry(name) {
            let schema = schema_facts(&original["components"]["schemas"][place.key()]);
            references(place.insert(schema), &mut pending);
        }
    }
    format!("\"components\":{{\"schemas\":{{\n{}\n}}}}", lines(schemas))
}

/// The members of a JSON object, one to a line.
fn lines(rows: impl IntoIterator<Item = (impl AsRef<str>, Value)>) -> String {
    rows.into_iter()
        .map(|(key, value)| format!("{}:{value}", json!(key.as_ref())))
        .collect::<Vec<_>>()
        .join(",\n")
}

fn references(value: &Value, names: &mut BTreeSet<String>) {
    names.extend(
        value["$ref"]
            .as_str()
            .and_then(|target| target.rsplit('/').next())
            .map(str::to_owned),
    );
    members(value)
        .map(|(_, inner)| inner)
        .chain(value.list(""))
        .for_each(|inner| references(inner, names));
}

fn pick(object: &Value, keys: &[&str]) -> Value {
    keys.iter()
        .filter_map(|key| Some((*key, object.get(key)?.clone())))
        .collect()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
