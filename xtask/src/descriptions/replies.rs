//! Writes the schemas of the replies that typed views decode, which their contract tests read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use arcane_catalog::{Action, Catalog, GET_ACTIVITY, LIST_HOSTS};
use serde_json::{Value, json};

use super::{lines, schema_facts, schemas_for};

/// The actions of the views that are declared outside the model.
const OTHER_ACTIONS: [&str; 8] = [
    LIST_HOSTS,
    GET_ACTIVITY,
    "project.list_files",
    "project.read_file",
    "volume.list_files",
    "volume.read_file",
    "build.list_files",
    "build.read_file",
];

pub fn write(documents: &[(&str, &Value)], root: &Path) -> Result<()> {
    let ops = root.join("crates/ops");
    let mut ids = actions_of_views(&ops.join("src/model"))?;
    ids.extend(OTHER_ACTIONS.map(str::to_owned));
    for (version, document) in documents {
        let catalog = Catalog::bind(&serde_json::to_vec(document)?)?;
        let mut replies = BTreeMap::new();
        for id in &ids {
            let action = catalog
                .get(id)
                .with_context(|| format!("there is no action {id}"))?;
            // An action that this version lacks is left out.
            replies.extend(reply_of(action, document).map(|reply| (id, reply)));
        }
        let schemas = lines(schemas_for(replies.values(), document));
        fs::write(
            ops.join(format!("tests/data/replies-{version}.json")),
            format!(
                "{{\"replies\":{{\n{}\n}},\"schemas\":{{\n{schemas}\n}}}}\n",
                lines(replies)
            ),
        )?;
    }
    Ok(())
}

/// The IDs in `Read::new("…")` and `List::new("…")`.
fn actions_of_views(model: &Path) -> Result<BTreeSet<String>> {
    let mut ids = BTreeSet::new();
    for entry in model.read_dir()? {
        let path = entry?.path();
        if path.is_file() {
            let source = fs::read_to_string(path)?;
            for opening in ["Read::new(\"", "List::new(\""] {
                let literals = source.split(opening).skip(1);
                ids.extend(literals.filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())));
            }
        }
    }
    Ok(ids)
}

/// The reply as the client hands it on: without its envelope, and with a list under `items`.
fn reply_of(action: &Action, document: &Value) -> Option<Value> {
    let route = action.route()?;
    let response = &document["paths"][route.path][route.method.to_lowercase()]["responses"]["200"];
    let body = &response["content"]["application/json"]["schema"];
    let target = body["$ref"]
        .as_str()
        .and_then(|target| document.pointer(target.strip_prefix('#')?));
    let members = &target.unwrap_or(body)["properties"];
    let is_envelope = members
        .get("success")
        .or(members.get("pagination"))
        .is_some();
    let data = schema_facts(members.get("data").filter(|_| is_envelope).unwrap_or(body));
    Some(match data.get("items") {
        Some(row) => {
            json!({"type": "object", "required": ["items"], "properties": {"items": {"type": "array", "items": row}}})
        }
        None => data,
    })
}
