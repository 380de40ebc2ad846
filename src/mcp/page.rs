//! The dashboard's page, for clients that declare MCP Apps (`io.modelcontextprotocol/ui`).

use rmcp::model::ReadResourceResult;
use serde_json::{Value, json};

use super::protocol::{Context, Outcome, STATIC_TTL_MS, build};

pub const EXTENSION: &str = "io.modelcontextprotocol/ui";
pub const URI: &str = "ui://arcane/dashboard";
const MIME_TYPE: &str = "text/html;profile=mcp-app";
/// It is built from `dashboard/src` and committed, so that Cargo alone builds the binary.
const HTML: &str = include_str!("page.html");

pub fn can_be_shown(context: &Context) -> bool {
    let extensions = context
        .client_capabilities()
        .and_then(|declared| declared.extensions);
    let types = extensions.and_then(|mut declared| declared.remove(EXTENSION)?.remove("mimeTypes"));
    matches!(types, Some(Value::Array(types)) if types.iter().any(|kind| kind == MIME_TYPE))
}

pub fn listed() -> Value {
    json!({"uri": URI, "name": "dashboard", "description": "The page that arcane_show_dashboard opens", "mimeType": MIME_TYPE})
}

/// With no `csp`, a host gives the page no network.
pub fn read() -> Outcome<ReadResourceResult> {
    let content = json!({"uri": URI, "mimeType": MIME_TYPE, "text": HTML, "_meta": {"ui": {"prefersBorder": true}}});
    build(json!({"contents": [content], "ttlMs": STATIC_TTL_MS, "cacheScope": "public"}))
}
