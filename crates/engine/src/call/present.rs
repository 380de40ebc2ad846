//! Takes a call's result, plan or error through the gate, in the form that its caller gets.

use arcane_catalog::Effect;
use arcane_common::json::{drop_empty, object, to_object};
use arcane_common::text::strip_escapes;
use arcane_common::{Json, Object, Result, lock};
use serde_json::{Value, json};

use super::planned::PlannedCall;
use super::terms::{CallOptions, Form};
use crate::gate::{self, CallResult, Cleared, Failure, Outcome};
use crate::workflow::{self, Draft, Request, Scope, Step};

pub(super) fn result(call: &PlannedCall, draft: Draft) -> Result<Outcome> {
    let (request, entry) = (&*call.planner.own, call.given.action.entry());
    let value = match (draft, call.options.form) {
        (Draft::Finished(outcome), _) => return Ok(outcome.map(|done| finish(call, done.value, 0))),
        (Draft::Reply(reply), Form::Redacted) => {
            let mut arguments = request.identifiers();
            arguments.extend(
                request
                    .args
                    .get("limit")
                    .map(|limit| ("limit".to_owned(), limit.clone())),
            );
            gate::redacted(&reply.action, reply.value, arguments)
        }
        (Draft::Reply(reply), _) => reply.masked(),
        (Draft::Own(value), _) => call.planner.scope.gate.own_value(value),
        (Draft::Masked(Cleared(value)), _) => value.into(),
    };
    // Arcane ignores `start` when asked for everything.
    let start = match request.args.number("limit") {
        -1 => 0,
        _ => usize::try_from(request.args.number("start")).unwrap_or(0),
    };
    let mut value = object(value);
    // The parts of a composite call have their shapes already.
    if call.options.form == Form::Shaped && !entry.composite {
        value = gate::shape(entry, value, &call.shape, start)?;
    }
    let remarks = std::mem::take(&mut *lock(&call.planner.scope.remarks));
    if !remarks.is_empty() {
        let mut remarks = object(call.planner.scope.gate.own(remarks));
        drop_empty(&mut remarks);
        value.extend(remarks);
    }
    if let Some(hint) = empty_search_hint(request, &value) {
        value.insert("hint".to_owned(), hint.into());
    }
    Ok(Ok(finish(call, value, start + call.shape.skip)))
}

/// Safe mode's answer.
pub(super) async fn plan(call: &PlannedCall) -> Result<CallResult> {
    let (plan, gate) = (call.snapshot(), &call.planner.scope.gate);
    let show = |step: &Step| match step {
        Step::Request(request) => workflow::preview(request, gate),
        Step::Note(note) => Ok(json!({"then": gate.own(note)})),
    };
    let mut steps: Vec<Value> = plan.steps.iter().map(show).collect::<Result<_>>()?;
    let mut value = object(json!({"safeMode": "Nothing was sent (ARCANE_MCP_SAFE_MODE)."}));
    match steps.len() {
        1 => value.insert("request".to_owned(), steps.remove(0)),
        _ => value.insert("steps".to_owned(), steps.into()),
    };
    value.extend(to_object(gate.own(plan.details)));
    if plan.effect == Effect::Destructive {
        let impact = call.impact().await?;
        if !impact.is_empty() {
            value.insert("impact".to_owned(), impact.into());
        }
    }
    Ok(finish(call, value, 0))
}

/// Takes an error through the gate, and writes the call's audit record.
pub(super) fn conclude(
    scope: &Scope,
    ended: Result<Outcome>,
    options: CallOptions,
    was_preview: bool,
) -> Outcome {
    let outcome = ended.unwrap_or_else(|error| Err(scope.gate.failure(error, options.max_chars)));
    lock(&scope.record).write(outcome.as_ref().err().map(Failure::fault), was_preview);
    outcome
}

/// `start` is where the result's list began.
fn finish(call: &PlannedCall, mut value: Object, start: usize) -> CallResult {
    strip_escapes(&mut value);
    gate::make_visible(&mut value);
    if let Some(max_chars) = call.options.max_chars {
        gate::fit(&mut value, max_chars, start);
    }
    CallResult {
        value,
        identifiers: call.planner.own.identifiers(),
    }
}

/// A search that finds nothing may have looked in the wrong place.
fn empty_search_hint(request: &Request, value: &Object) -> Option<String> {
    let action = &request.action;
    let search = action
        .signature()
        .get("search")
        .filter(|_| action.entry().describes("search"))?;
    let found_nothing = request.args.contains_key("search") && value.at("items") == &json!([]);
    found_nothing.then(|| format!("`search` matches only this: {}.", search.schema.description))
}
