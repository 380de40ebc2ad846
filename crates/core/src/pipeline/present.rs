//! Gives a finished call's value the form that its caller gets.

use serde_json::{Value, json};

use super::{Purpose, Reply, Step, lock};
use crate::Result;
use crate::catalog::{Effect, Procedure};
use crate::json::{Json, Object, object};
use crate::output::{self, Shape};
use crate::procedures::impact;

pub(super) async fn reply(
    step: &Step,
    value: Value,
    shape: &Shape,
    purpose: Purpose,
) -> Result<Reply> {
    // Arcane ignores `start` when asked for everything.
    let start = if step.args.number("limit") == -1 {
        0
    } else {
        usize::try_from(step.args.number("start")).unwrap_or(0)
    };
    let mut value = match purpose {
        Purpose::Resource => redacted(step, value),
        Purpose::Completion => object(value),
        _ if step.is_rehearsal() && step.action.effect() != Effect::Read => {
            rehearsed(step, value).await?
        }
        // The result of the awaited call has been given its shape already.
        _ if step.action.entry().procedure == Some(Procedure::WaitForActivity) => object(value),
        _ => output::shape(step.action.entry(), object(value), shape, start)?,
    };
    value.extend(empty_search_hint(step, &value).map(|hint| ("hint".to_owned(), hint.into())));
    output::strip_escapes(&mut value);
    if purpose.is_tool() {
        output::fit(
            &mut value,
            step.config().max_result_chars,
            start + shape.skip,
        );
    }
    Ok(Reply {
        value,
        identifiers: step.identifiers(),
    })
}

/// A search that finds nothing may have looked in the wrong place.
fn empty_search_hint(step: &Step, value: &Object) -> Option<String> {
    let search = step
        .action
        .signature()
        .get("search")
        .filter(|_| step.action.entry().describes("search"))?;
    let found_nothing = step.args.contains_key("search") && value.at("items") == &json!([]);
    found_nothing.then(|| format!("`search` matches only this: {}.", search.schema.description))
}

async fn rehearsed(step: &Step, value: Value) -> Result<Object> {
    let mut result = object(json!({"safeMode": "Nothing was sent (ARCANE_MCP_SAFE_MODE)."}));
    let mut plan = lock(&step.job.plan).clone();
    match plan.len() {
        1 => result.insert("request".to_owned(), plan.remove(0)),
        _ => result.insert("steps".to_owned(), plan.into()),
    };
    result.extend(
        value
            .get("diff")
            .map(|diff| ("diff".to_owned(), diff.clone())),
    );
    if step.action.is_destructive_with(&step.args) {
        let lines = impact::of(step).await?.lines;
        result.extend((!lines.is_empty()).then(|| ("impact".to_owned(), lines.into())));
    }
    Ok(result)
}

fn redacted(step: &Step, mut value: Value) -> Object {
    value
        .as_object_mut()
        .into_iter()
        .for_each(output::strip_escapes);
    let paths =
        arcane_secrets::redact_resource(step.action.operation_id(), step.action.id(), &mut value);
    if !paths.is_empty() {
        let mut arguments = step.identifiers();
        arguments.extend(
            step.args
                .get("limit")
                .map(|limit| ("limit".to_owned(), limit.clone())),
        );
        arguments.extend(object(json!({"detail": "full", "reveal": true})));
        value["_redacted"] =
            json!({"fullValue": step.action.id(), "arguments": arguments, "paths": paths});
    }
    object(value)
}
