//! `find` and `describe`, as text for a person.

use arcane_catalog::Policy;
use arcane_catalog::{Action, Param};
use arcane_common::{Json, Object};
use arcane_engine::aligned;
use serde_json::{Value, json};

pub fn found(answer: &Object) -> String {
    let hits = answer.list("results").iter().map(|hit| {
        let details = [hit.text("summary"), hit.text("params"), hit.text("notes")]
            .into_iter()
            .filter(|text| !text.is_empty());
        format!(
            "{} ({})\n    {}\n",
            hit.text("id"),
            hit.text("effect"),
            details.collect::<Vec<_>>().join("\n    ")
        )
    });
    let notes = ["withheld", "hint", "domains"]
        .into_iter()
        .filter_map(|name| answer.get(name)?.as_str().map(str::to_owned));
    hits.chain(notes).collect::<Vec<_>>().join("\n")
}

pub fn described(action: &Action, policy: &Policy) -> String {
    let mut description = crate::mcp::describe(action, policy);
    description.retain(|name, _| !["required", "inputSchema"].contains(&name.as_str()));
    let row = |param: &Param| {
        let default = param.default.clone().unwrap_or(json!(""));
        let default = if param.required {
            json!("required")
        } else {
            default
        };
        json!({"name": param.name, "type": param.schema.sketch(), "default": default, "description": param.schema.description})
    };
    let parameters = Object::from_iter([(
        "items".to_owned(),
        action.signature().visible().map(row).collect::<Value>(),
    )]);
    let table = if parameters.list("items").is_empty() {
        String::new()
    } else {
        aligned(&parameters)
    };
    format!("{}\n\n{table}", aligned(&description))
}
