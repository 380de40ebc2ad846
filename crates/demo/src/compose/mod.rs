//! Reads a project's folder into the services that it declares.

mod service;
mod variables;
mod yaml;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::service::{Mount, Port, Service};
pub use self::variables::{Variables, assignments};
use self::variables::{interpolate, parse_dotenv};
use self::yaml::parse_documents;
pub use self::yaml::parse_yaml;
use crate::json::text;

pub const COMPOSE_FILE: &str = "compose.yaml";
pub const OVERRIDE_FILE: &str = "compose.override.yaml";
pub const ENV_FILE: &str = ".env";

/// Text by relative path. A key that ends in `/` is an empty folder.
pub type Files = BTreeMap<String, String>;
pub type Labels = BTreeMap<String, String>;

#[derive(Default)]
pub struct Compose {
    pub services: BTreeMap<String, Service>,
    /// The top-level `volumes`, as written.
    pub volumes: BTreeMap<String, Value>,
    pub includes: Vec<String>,
}

impl Compose {
    /// `path` is where the folder would be on disk, which relative mounts start from.
    pub fn load(files: &Files, path: &str) -> Result<Compose, String> {
        let variables = if files.contains_key(ENV_FILE) {
            read_env(files, ENV_FILE)?
        } else {
            Variables::new()
        };
        let mut document = read_yaml(files, COMPOSE_FILE, &variables)?;
        let includes: Vec<String> = list(&document["include"])
            .iter()
            .map(|entry| file_name(entry).to_owned())
            .collect();
        let override_file = files
            .get(OVERRIDE_FILE)
            .filter(|text| !text.is_empty())
            .map(|_| OVERRIDE_FILE);
        for name in includes.iter().map(String::as_str).chain(override_file) {
            merge(&mut document, read_yaml(files, name, &variables)?);
        }

        let mut compose = Compose {
            includes,
            ..Compose::default()
        };
        compose
            .volumes
            .extend(document["volumes"].as_object().cloned().unwrap_or_default());
        for (name, written) in document["services"]
            .as_object()
            .ok_or("services must be a mapping")?
        {
            let mut service = Service::parse(written.clone(), path)
                .map_err(|cause| format!("service {name:?}: {cause}"))?;
            for entry in list(&written["env_file"]).iter().rev() {
                for (key, value) in read_env(files, file_name(entry))? {
                    service.environment.entry(key).or_insert(value);
                }
            }
            if let Some(volume) = service
                .named_volumes()
                .find(|&volume| !compose.volumes.contains_key(volume))
            {
                return Err(format!(
                    "service {name:?} refers to undefined volume {volume}: invalid compose project"
                ));
            }
            compose.services.insert(name.clone(), service);
        }
        Ok(compose)
    }
}

/// The top-level `name` of the Compose file, which beats any name that a caller gives the project.
pub fn declared_name(files: &Files) -> Option<String> {
    let name = text(&parse_yaml(files.get(COMPOSE_FILE)?).ok()?["name"]);
    (!name.is_empty() && !name.contains('$')).then_some(name)
}

/// The items of a field that takes one value or a list.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn file_name(entry: &Value) -> &str {
    entry
        .get("path")
        .unwrap_or(entry)
        .as_str()
        .unwrap_or_default()
        .trim_start_matches("./")
}

fn read<'a>(files: &'a Files, name: &str) -> Result<&'a String, String> {
    files
        .get(name)
        .ok_or_else(|| format!("open {name}: no such file or directory"))
}

fn read_env(files: &Files, name: &str) -> Result<Variables, String> {
    parse_dotenv(read(files, name)?).map_err(|cause| format!("failed to read {name}: {cause}"))
}

fn read_yaml(files: &Files, name: &str, variables: &Variables) -> Result<Value, String> {
    let mut document = Value::Null;
    for later in parse_documents(read(files, name)?)? {
        merge(&mut document, later);
    }
    if !document.is_object() {
        return Err("top-level object must be a mapping".to_owned());
    }
    fill_in(&mut document, variables)?;
    Ok(document)
}

fn fill_in(value: &mut Value, variables: &Variables) -> Result<(), String> {
    match value {
        Value::String(text) => interpolate(text, variables).map(|filled| *text = filled),
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| fill_in(item, variables)),
        Value::Object(fields) => fields
            .values_mut()
            .try_for_each(|field| fill_in(field, variables)),
        _ => Ok(()),
    }
}

fn merge(base: &mut Value, other: Value) {
    match (base, other) {
        (Value::Object(base), Value::Object(other)) => {
            other
                .into_iter()
                .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, other) => *base = other,
    }
}
