//! Writes the built-in descriptions of Arcane: its OpenAPI documents reduced to facts.

mod replies;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use arcane_catalog::table;
use arcane_common::Json;
use serde_json::{Map, Value, json};

/// The operations behind the data resources. Their response schemas drive the redaction test.
const WITH_RESPONSE: [&str; 8] = [
    "listEnvironments",
    "getEnvironment",
    "getAppVersion",
    "list-containers",
    "get-container",
    "list-projects",
    "get-project",
    "list-images",
];

/// The schema keywords that are facts. The rest is prose.
const FACTS: [&str; 12] = [
    "$ref",
    "type",
    "format",
    "enum",
    "default",
    "required",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// Operations by path, then by method.
type Paths = BTreeMap<String, Map<String, Value>>;

/// Reads the four files that describe Arcane from `source`.
pub fn write(source: &Path, root: &Path) -> Result<()> {
    let read = |name: &str| {
        fs::read_to_string(source.join(name)).with_context(|| format!("reading {name}"))
    };
    let v2_0: Value = serde_json::from_str(&read("arcane-2.0-pre.json")?)?;
    let v2_8: Value = serde_json::from_str(&read("arcane-2.8.0.json")?)?;
    let routes = read("arcane-3.0.0-routes.tsv")?;

    let catalog = root.join("crates/catalog");
    let paths = reduce(&v2_8);
    fs::create_dir_all(catalog.join("tests/data"))?;
    fs::write(
        catalog.join("data/arcane-2.8.json"),
        document("2.8.0", &paths, &v2_8),
    )?;
    fs::write(
        catalog.join("data/arcane-3.0.json"),
        document("3.0.0", &from_routes(&routes, &paths, &v2_8)?, &v2_8),
    )?;
    fs::write(
        catalog.join("tests/data/arcane-2.0.json"),
        document("2.0.0", &reduce(&v2_0), &v2_0),
    )?;

    let v3_0: Value = serde_json::from_str(&read("arcane-3.0.1.json")?)?;
    replies::write(&[("2.0", &v2_0), ("2.8", &v2_8), ("3.0", &v3_0)], root)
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
    if WITH_RESPONSE.iter().any(|wanted| id == wanted) {
        facts["responses"] = json!({"200": {"content": content(&operation["responses"]["200"])}});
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
    }
    facts
}

/// 3.0 is known by its routes alone, so each borrows the parameters of its twins in 2.8.
fn from_routes(routes: &str, old: &Paths, original: &Value) -> Result<Paths> {
    let old: BTreeMap<&str, &Value> = old
        .values()
        .flat_map(Map::values)
        .filter_map(|op| Some((op["operationId"].as_str()?, op)))
        .collect();
    let mut paths = Paths::new();
    for line in routes.lines().skip(1) {
        let [method, path, id, selector, _] = line
            .split('\t')
            .collect::<Vec<_>>()
            .try_into()
            .ok()
            .with_context(|| format!("bad route: {line}"))?;
        let twins = twins(id, selector.starts_with("action="), &old);
        let parameters = joint_parameters(path, selector, &twins);
        let mut operation = json!({"operationId": id, "parameters": parameters});
        if let Some(body) = joint_body(&twins, original) {
            operation["requestBody"] = body;
        }
        match twins.first() {
            // With no twin its parameters are not known, so it takes any.
            None => operation["x-open"] = true.into(),
            Some(twin) if twin.get("responses").is_some() => {
                operation["responses"] = twin["responses"].clone()
            }
            Some(_) => {}
        }
        paths
            .entry(path.to_owned())
            .or_default()
            .insert(method.to_lowercase(), operation);
    }
    Ok(paths)
}

/// The 2.8 operations that do the same job: the one with the same ID, or else those that share an entry.
fn twins<'d>(id: &str, has_verbs: bool, old: &BTreeMap<&str, &'d Value>) -> Vec<&'d Value> {
    // 2.8 has no workspace routes for builds, so those for volumes stand in.
    let for_volumes = id.replace("build-workspace", "volume-workspace");
    if !has_verbs && let Some(same) = old.get(id).or_else(|| old.get(for_volumes.as_str())) {
        return vec![same];
    }
    let sharing = table::entries().filter(|(_, entry)| entry.op.iter().any(|name| name.id == id));
    sharing
        .filter_map(|(_, entry)| {
            entry
                .op
                .iter()
                .find_map(|name| old.get(name.id.as_str()).copied())
        })
        .collect()
}

/// Those in the path, the query parameters of all twins, and the one of a selector such as `action=start|stop`.
fn joint_parameters(path: &str, selector: &str, twins: &[&Value]) -> Vec<Value> {
    let names = path
        .split('/')
        .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> = names
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
        .collect();
    for parameter in twins.iter().flat_map(|twin| twin.list("parameters")) {
        if parameter["in"] == "query"
            && !parameters
                .iter()
                .any(|known| known["name"] == parameter["name"])
        {
            parameters.push(parameter.clone());
        }
    }
    if let Some((name, values)) = selector.split_once('=') {
        let schema = json!({"type": "string", "enum": values.split('|').collect::<Vec<_>>()});
        parameters.push(
            json!({"name": name, "in": "query", "required": name == "action", "schema": schema}),
        );
    }
    parameters
}

/// One body that holds the fields of all twins. None is required, since each belongs to one verb.
fn joint_body(twins: &[&Value], original: &Value) -> Option<Value> {
    let bodies: Vec<&Value> = twins
        .iter()
        .filter_map(|twin| twin.get("requestBody"))
        .collect();
    if twins.len() == 1 || bodies.is_empty() {
        return bodies.first().copied().cloned();
    }
    let mut properties = Map::new();
    for body in bodies {
        let schema = &body["content"]["application/json"]["schema"];
        let target = schema["$ref"]
            .as_str()
            .and_then(|target| original.pointer(target.strip_prefix('#')?));
        let schema = schema_facts(target.unwrap_or(schema));
        properties.extend(
            members(&schema["properties"]).map(|(name, inner)| (name.clone(), inner.clone())),
        );
    }
    let schema = json!({"type": "object", "properties": properties, "additionalProperties": false});
    Some(json!({"content": {"application/json": {"schema": schema}}}))
}

/// The document's text, with a line for each path and each schema so that diffs stay readable.
fn document(version: &str, paths: &Paths, original: &Value) -> String {
    let schemas = schemas_for(paths.values().flat_map(Map::values), original);
    format!(
        "{{\"openapi\":\"3.1.0\",\"info\":{{\"version\":\"{version}\"}},\"paths\":{{\n{}\n}},\"components\":{{\"schemas\":{{\n{}\n}}}}}}\n",
        lines(paths.iter().map(|(path, item)| (path, json!(item)))),
        lines(schemas),
    )
}

/// The facts of every schema that `users` refer to, directly or through another.
fn schemas_for<'v>(
    users: impl Iterator<Item = &'v Value>,
    original: &Value,
) -> BTreeMap<String, Value> {
    let mut schemas = BTreeMap::new();
    let mut pending = BTreeSet::new();
    users.for_each(|user| references(user, &mut pending));
    while let Some(name) = pending.pop_first() {
        if let Entry::Vacant(place) = schemas.entry(name) {
            let schema = schema_facts(&original["components"]["schemas"][place.key()]);
            references(place.insert(schema), &mut pending);
        }
    }
    schemas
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
