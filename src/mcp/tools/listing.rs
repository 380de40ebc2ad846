//! The tools of each surface, with schemas in the subset that every client takes.

use std::sync::Arc;

use arcane_catalog::{Action, Catalog, Effect, HOST, table};
use arcane_catalog::{Policy, Secrets};
use base64::Engine;
use rmcp::model::{Icon, Tool, ToolAnnotations};
use serde_json::{Value, json};

use crate::mcp::surface::{EXECUTE_TOOL, FIND_TOOL, READ_TOOL, Surface, is_offered};
use crate::mcp::tenant::Tenant;

/// Claude Code silently cuts a longer description.
const MAX_DESCRIPTION_CHARS: usize = 2_048;

/// The commonest calls, named in the descriptions to save a find: ID, then main parameters.
const COMMON_READS: [(&str, &str); 14] = [
    ("fleet.overview", ""),
    ("fleet.logs", "grep"),
    ("fleet.top", ""),
    ("fleet.changes", "since"),
    ("container.list", "search,limit"),
    ("container.diagnose", "containerId"),
    ("container.logs", "containerId,grep,tail,since"),
    ("project.list", ""),
    ("project.diagnose", "projectId"),
    ("project.compose", "projectId"),
    ("volume_backup.list", "volumeName"),
    ("fleet.audit", ""),
    ("activity.wait", "activityId"),
    ("batch.run", "calls:[{action,params}]"),
];
const COMMON_WRITES: [(&str, &str); 10] = [
    ("container.restart", "containerId"),
    ("project.create", "name,composeContent"),
    ("project.up", "projectId"),
    ("project.down", "projectId"),
    ("project.upgrade", "projectId"),
    ("project.set_env", "projectId,set,apply"),
    ("project.edit", "projectId,find,replace,apply"),
    ("project.destroy", "projectId,removeFiles,removeVolumes"),
    ("volume_backup.create", "volumeName"),
    ("volume_backup.restore_files", "volumeName,backupId,paths"),
];

pub async fn list(tenant: &Tenant, icons: bool) -> Vec<Tool> {
    let policy = tenant.session.policy();
    // The default surface is listed without the network and without the catalog.
    if tenant.surface == Surface::Dynamic {
        return dynamic(policy);
    }
    let catalog = tenant.session.catalog().await;
    let mut offered: Vec<&Arc<Action>> = catalog
        .actions()
        .filter(|action| policy.withholds(action).is_none())
        .collect();
    offered.sort_by_key(|action| action.domain());
    let tools: Vec<(Tool, Effect)> = match tenant.surface {
        Surface::Meta => offered
            .chunk_by(|a, b| a.domain() == b.domain())
            .map(|actions| for_domain(actions, &catalog, policy))
            .collect(),
        _ => offered
            .iter()
            .map(|action| for_action(action, &catalog, policy))
            .collect(),
    };
    let with_icon = |(mut tool, effect): (Tool, Effect)| {
        tool.icons = icons.then(|| vec![icon(Some(effect))]);
        tool
    };
    tools.into_iter().map(with_icon).collect()
}

/// A shape and a colour for each effect, or the server's own mark.
pub fn icon(effect: Option<Effect>) -> Icon {
    let (outline, colour) = match effect {
        Some(Effect::Read) => ("M4 1a3 3 0 1 0 .1 0z", "#28a"),
        Some(Effect::Write) => ("M1 1h6v6H1z", "#d80"),
        Some(Effect::Destructive) => ("M4 .5 8 7.5H0z", "#d33"),
        None => ("M4 0 7.5 2v4L4 8 .5 6V2z", "#84d"),
    };
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8"><path d="{outline}" fill="{colour}"/></svg>"#
    );
    Icon::new(format!(
        "data:image/svg+xml;base64,{}",
        base64::engine::general_purpose::STANDARD.encode(svg)
    ))
    .with_mime_type("image/svg+xml")
}

fn dynamic(policy: &Policy) -> Vec<Tool> {
    let find = json!({"query": {"type": "string", "description": "What to do, in plain words"}, "limit": {"type": "integer"}});
    let read = format!(
        "Run a read action{}. Lists take search, sort, start and limit (20; -1 for all). \
         Any action takes environmentId, fields (dotted paths) and detail:\"full\".",
        examples(&COMMON_READS, policy)
    );
    let mut execute = if policy.read_only {
        "Run a read action.".to_owned()
    } else {
        format!(
            "Run any action{}. A destructive one needs confirmation.",
            examples(&COMMON_WRITES, policy)
        )
    };
    if policy.secrets == Secrets::Masked && !policy.read_only {
        execute += " reveal:true in params unmasks secrets, once confirmed.";
    }
    let action = json!({"type": "string"});
    vec![
        tool(
            FIND_TOOL,
            "Search all of Arcane's actions. Gives IDs and parameters, best first.".to_owned(),
            schema(find, "query"),
            Effect::Read,
        ),
        tool(
            READ_TOOL,
            read,
            schema(json!({"action": action, "params": params()}), "action"),
            Effect::Read,
        ),
        tool(
            EXECUTE_TOOL,
            execute,
            schema(
                json!({"action": action, "params": params(), "confirm": confirm()}),
                "action",
            ),
            if policy.read_only {
                Effect::Read
            } else {
                Effect::Destructive
            },
        ),
    ]
}

/// `, such as: …` with those of the calls that are on offer, if any is.
fn examples(calls: &[(&str, &str)], policy: &Policy) -> String {
    let sketch = |&(id, params): &(&str, &str)| {
        if params.is_empty() {
            id.to_owned()
        } else {
            format!("{id}{{{params}}}")
        }
    };
    let offered: Vec<String> = calls
        .iter()
        .filter(|(id, _)| is_offered(id, policy))
        .map(sketch)
        .collect();
    if offered.is_empty() {
        String::new()
    } else {
        format!(", such as: {}", offered.join(" "))
    }
}

fn for_domain(actions: &[&Arc<Action>], catalog: &Catalog, policy: &Policy) -> (Tool, Effect) {
    let first = actions[0];
    let about = table::domains()
        .get(first.domain())
        .map_or("Operations that are new in this Arcane", |domain| {
            &domain.about
        });
    let sketch = |action: &&Arc<Action>| {
        let required: Vec<&str> = action.signature().required().collect();
        let mark = if policy.effect_of(action) == Effect::Destructive {
            "!"
        } else {
            ""
        };
        if required.is_empty() {
            format!("{}{mark}", action.verb())
        } else {
            format!("{}{mark}{{{}}}", action.verb(), required.join(","))
        }
    };
    let mut description = format!(
        "{about}. The resource arcane://tools/{}.<action> has all parameters.",
        first.domain()
    );
    let sketches = format!(
        " Actions with their required ones (! is destructive): {}",
        actions.iter().map(sketch).collect::<Vec<_>>().join(" "),
    );
    // Half a list would hide actions, whereas the schema names them all.
    if description.len() + sketches.len() <= MAX_DESCRIPTION_CHARS {
        description += &sketches;
    }
    let verbs: Vec<&str> = actions.iter().map(|action| action.verb()).collect();
    let properties = json!({"action": {"type": "string", "enum": verbs}, "params": params(), "confirm": confirm()});
    let effect = actions
        .iter()
        .map(|action| worst_effect(action, policy))
        .max()
        .unwrap_or_default();
    (
        tool(
            &Surface::Meta.tool_for(first, catalog),
            description,
            schema(properties, "action"),
            effect,
        ),
        effect,
    )
}

fn for_action(action: &Action, catalog: &Catalog, policy: &Policy) -> (Tool, Effect) {
    let mut schema = action.signature().portable();
    let properties = &mut schema["properties"];
    if action.signature().is_on_host() {
        properties[HOST]["description"] = "The host's name or ID".into();
    }
    properties["fields"] = json!({"type": "array", "items": {"type": "string"}, "description": "Dotted paths to keep"});
    properties["detail"] = json!({"type": "string", "enum": ["summary", "full"]});
    if policy.secrets == Secrets::Masked && worst_effect(action, policy) != Effect::Read {
        properties["reveal"] =
            json!({"type": "boolean", "description": "Unmask secrets; needs confirmation"});
    }
    properties["confirm"] = confirm();
    let description = format!(
        "{}. {}",
        action.entry().summary.trim_end_matches('.'),
        action.entry().notes
    );
    (
        tool(
            &Surface::Individual.tool_for(action, catalog),
            description,
            schema,
            worst_effect(action, policy),
        ),
        worst_effect(action, policy),
    )
}

pub(super) fn tool(name: &str, description: String, schema: Value, effect: Effect) -> Tool {
    let schema = schema.as_object().cloned().unwrap_or_default();
    let annotations = ToolAnnotations::new()
        .read_only(effect == Effect::Read)
        .destructive(effect == Effect::Destructive);
    Tool::new(name.to_owned(), description.trim_end().to_owned(), schema)
        .with_annotations(annotations)
}

fn schema(properties: Value, required: &str) -> Value {
    json!({"type": "object", "properties": properties, "required": [required]})
}

pub(super) fn params() -> Value {
    json!({"type": "object", "properties": {}, "additionalProperties": true})
}

fn confirm() -> Value {
    json!({"type": "boolean", "description": "True only if the user agreed to this"})
}

/// In read-only mode no arguments can make a call more than a read.
fn worst_effect(action: &Action, policy: &Policy) -> Effect {
    if policy.read_only {
        Effect::Read
    } else {
        action.worst_effect()
    }
}
