//! A call's outcome in the two forms of a tool result.

use arcane_common::Object;
use arcane_common::json::plain;
use arcane_engine::{Failure, markdown};
use rmcp::model::{CallToolResult, ContentBlock};

use super::untrusted::{MARK, mark_as_data};

/// Clients show a model either the text or the structured value, so each is complete alone.
pub fn tool_result(outcome: Result<Object, Failure>) -> CallToolResult {
    let is_error = outcome.is_err();
    let (text, value) = match outcome {
        Ok(value) => (markdown(&value), value),
        Err(error) => {
            let (mut text, mut value) = (error.to_string(), error.to_object());
            mark_as_data(&mut value);
            text.extend(
                value
                    .get(MARK)
                    .map(|names| format!("\n{MARK}: {}", plain(names))),
            );
            (text, value)
        }
    };
    let content = vec![ContentBlock::text(if text.is_empty() {
        "Done.".to_owned()
    } else {
        text
    })];
    let mut result = if is_error {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    };
    result.structured_content = Some(value.into());
    result
}
