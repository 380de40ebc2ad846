//! Reads an OpenAPI document: the routes at once, their schemas only when an action is used.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use arcane_common::json::Json;

/// Each parameter's schema is read on a budget of its own, so their number needs a bound too.
const MAX_PARAMETERS: usize = 100;

/// The URL space of an Arcane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    V2,
    V3,
}

impl Generation {
    /// The path of one host, under which its Docker routes lie.
    pub fn host_path(self) -> &'static str {
        match self {
            Self::V2 => "/environments/{id}",
            Self::V3 => "/agents/{id}",
        }
    }

    /// The built-in description, as an OpenAPI document.
    pub fn built_in(self) -> &'static str {
        match self {
            Self::V2 => include_str!("../data/arcane-2.8.json"),
            Self::V3 => include_str!("../data/arcane-3.0.json"),
        }
    }

    /// Whether the built-in description has the operation. This takes a search of its text, and no parsing.
    pub(crate) fn has(self, operation: &str) -> bool {
        static IDS: LazyLock<[HashSet<&str>; 2]> = LazyLock::new(|| {
            [Generation::V2, Generation::V3].map(|generation| {
                let after_keys = generation.built_in().split(r#""operationId":""#).skip(1);
                after_keys
                    .filter_map(|rest| rest.split('"').next())
                    .collect()
            })
        });
        IDS[self as usize].contains(operation)
    }
}

#[derive(Debug)]
pub(crate) struct Document {
    pub version: String,
    pub generation: Generation,
    pub operations: IndexMap<String, Arc<Operation>>,
    pub components: Arc<Components>,
}

#[derive(Debug)]
pub(crate) struct Operation {
    pub id: String,
    pub method: String,
    pub path: String,
    pub tag: String,
    pub summary: String,
    /// The values of `?action=`, if the operation picks its verb that way.
    pub verbs: Vec<String>,
    parameters: [Option<Box<RawValue>>; 2],
    body: Option<Box<RawValue>>,
}

/// The targets of `$ref`, by reference, still unparsed: few of them are ever needed.
#[derive(Debug, Default)]
pub(crate) struct Components(HashMap<String, Box<RawValue>>);

impl Document {
    pub fn parse(text: &[u8]) -> serde_json::Result<Self> {
        let raw: RawDocument = serde_json::from_slice(text)?;
        let mut operations = IndexMap::new();
        for (path, item) in &raw.paths {
            // What we cannot read is left out, so that one odd route does not cost all the others.
            let Ok(item) = serde_json::from_str::<IndexMap<String, &RawValue>>(item.get()) else {
                continue;
            };
            let shared = item.get("parameters").copied();
            let read = item
                .iter()
                .filter_map(|(method, raw)| Operation::parse(method, path, raw, shared));
            operations.extend(read.map(|operation| (operation.id.clone(), Arc::new(operation))));
        }
        let mut components = Components::default();
        for (section, members) in &raw.components {
            let members: HashMap<String, Box<RawValue>> =
                serde_json::from_str(members.get()).unwrap_or_default();
            components.0.extend(
                members
                    .into_iter()
                    .map(|(name, raw)| (format!("#/components/{section}/{name}"), raw)),
            );
        }
        let is_v3 = operations
            .values()
            .any(|operation| operation.path.starts_with("/agents/{"));
        Ok(Self {
            version: raw.info.text("version").to_owned(),
            generation: if is_v3 {
                Generation::V3
            } else {
                Generation::V2
            },
            operations,
            components: Arc::new(components),
        })
    }
}

impl Operation {
    /// A WebSocket route, which no document lists.
    pub fn socket(path: String) -> Self {
        let (id, tag, summary, verbs, parameters) = Default::default();
        Self {
            id,
            method: "GET".to_owned(),
            path,
            tag,
            summary,
            verbs,
            parameters,
            body: None,
        }
    }

    fn parse(method: &str, path: &str, raw: &RawValue, shared: Option<&RawValue>) -> Option<Self> {
        if !["get", "head", "post", "put", "patch", "delete"].contains(&method)
            || !path.starts_with('/')
        {
            return None;
        }
        let raw: RawOperation = serde_json::from_str(raw.get()).ok()?;
        let mut operation = Self {
            id: raw
                .operation_id
                .unwrap_or_else(|| format!("{method}{path}")),
            method: method.to_uppercase(),
            path: path.to_owned(),
            tag: raw.tags.text("0").to_owned(),
            summary: raw.summary.or(raw.description).unwrap_or_default(),
            verbs: Vec::new(),
            parameters: [shared, raw.parameters].map(|list| list.map(RawValue::to_owned)),
            body: raw.request_body.map(RawValue::to_owned),
        };
        if raw
            .parameters
            .is_some_and(|list| list.get().contains("\"action\""))
        {
            let parameters = operation.parameters();
            let selector = parameters
                .iter()
                .find(|p| p["name"] == "action" && p["in"] == "query");
            // On a read, an optional `action` filters the result and picks no verb.
            let selector = selector.filter(|selector| method != "get" || selector.flag("required"));
            operation.verbs = selector
                .iter()
                .flat_map(|p| p.texts("schema.enum"))
                .map(str::to_owned)
                .collect();
        }
        Some(operation)
    }

    pub fn parameters(&self) -> Vec<Value> {
        let lists = self.parameters.iter().flatten();
        lists
            .flat_map(|list| serde_json::from_str::<Vec<Value>>(list.get()).unwrap_or_default())
            .take(MAX_PARAMETERS)
            .collect()
    }

    pub fn body(&self) -> Option<Value> {
        serde_json::from_str(self.body.as_ref()?.get()).ok()
    }
}

impl Components {
    /// What `value` refers to, if it is a reference into this document. Nothing is ever fetched.
    pub fn target(&self, value: &Value) -> Option<Value> {
        serde_json::from_str(self.text_of(value)?).ok()
    }

    /// The same, unparsed.
    pub fn text_of(&self, value: &Value) -> Option<&str> {
        Some(self.0.get(value.get("$ref")?.as_str()?)?.get())
    }
}

#[derive(Deserialize)]
struct RawDocument<'t> {
    #[serde(default)]
    info: Value,
    #[serde(borrow)]
    paths: IndexMap<String, &'t RawValue>,
    #[serde(borrow, default)]
    components: HashMap<String, &'t RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawOperation<'t> {
    operation_id: Option<String>,
    #[serde(default)]
    tags: Value,
    summary: Option<String>,
    description: Option<String>,
    #[serde(borrow)]
    parameters: Option<&'t RawValue>,
    #[serde(borrow)]
    request_body: Option<&'t RawValue>,
}
