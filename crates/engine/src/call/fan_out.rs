//! A read whose `environmentId` names several hosts: their lists one after another, paged as a whole.

use arcane_catalog::{Effect, HOST, LIST_HOSTS};
use arcane_client::failure::host_failure;
use arcane_common::json::object;
use arcane_common::{Error, Fault, Json, Object, Result, lock};
use serde_json::{Value, json};

use super::terms::Form;
use crate::gate::{Cleared, HOST_COLUMN};
use crate::workflow::{Draft, Host, PAGE_SIZE, Planner, Reader, Reply, Request, Terms, Writer};

/// Arcane silently cuts some lists at this length, but gives all for -1.
const LONGEST_PAGE: usize = 100;

/// Whether the request names several hosts. Only a read that needs no object may.
pub(super) fn is_asked_for(request: &Request) -> Result<bool> {
    let names_several = request.host.eq_ignore_ascii_case("all") || request.host.contains(',');
    if !request.action.signature().is_on_host() || !names_several {
        return Ok(false);
    }
    if request.action.effect() != Effect::Read
        || request.identifiers().keys().any(|name| name != HOST)
    {
        let id = request.action.id();
        return Err(Error::bad_call(format!(
            "`{id}` works on one host, so `{HOST}` cannot be `all` or a list."
        ))
        .hint(format!(
            "Make one call for each host; `{LIST_HOSTS}` names them."
        )));
    }
    Ok(true)
}

pub(super) async fn run(cx: &Reader, terms: Terms, form: Form) -> Result<Draft> {
    let (mut each, args) = (cx.own_request(), &cx.own.args);
    let limit = args
        .get("limit")
        .and_then(Value::as_i64)
        .unwrap_or(PAGE_SIZE);
    let page = (each.takes("start") && limit > 0)
        .then(|| (args.number("start").max(0) as usize, limit as usize));
    if each.takes("start") {
        let needed = page
            .map(|(start, limit)| start + limit)
            .filter(|needed| *needed <= LONGEST_PAGE);
        each = each
            .without("start")
            .with("limit", needed.map_or(-1, |needed| needed as i64));
    }
    let read = |cx: Reader| on_one_host(cx.about(each.clone().with(HOST, cx.host())), terms, form);
    let results = cx.each_host(cx.host(), read).await?;

    let has_answer = results.iter().any(|(_, result)| result.is_ok());
    let (mut items, mut failed, mut total) = (Vec::new(), Vec::new(), 0);
    for (host, result) in results {
        match result {
            Ok(mut value) => {
                let counted = value.number("pagination.totalItems");
                let rows = match value.get_mut("items").and_then(Value::as_array_mut) {
                    Some(rows) => std::mem::take(rows),
                    None => vec![value],
                };
                total += counted.max(rows.len() as i64);
                items.extend(rows.into_iter().map(|row| labelled(&host, row)));
            }
            Err(error) => {
                failed.push(json!({"environment": host.name, "message": host_failure(&error)}))
            }
        }
    }
    if !has_answer {
        return Err(Error::new(Fault::HostOffline, "No host answered.")
            .details(json!({"failedEnvironments": failed})));
    }
    if let Some((start, limit)) = page {
        items = items.into_iter().skip(start).take(limit).collect();
    }
    let failed = cx.scope.gate.own(failed);
    let whole =
        json!({"items": items, "pagination": {"totalItems": total}, "failedEnvironments": failed});
    Ok(match form {
        Form::Redacted => Draft::Reply(Reply::new(cx, &cx.own, whole)),
        Form::Shaped | Form::Whole => Draft::Masked(Cleared(object(whole))),
    })
}

/// One host's answer, masked. That of a resource is left to be redacted with the others.
async fn on_one_host(cx: Reader, terms: Terms, form: Form) -> Result<Value> {
    let planner = Planner::new(&cx, terms);
    let prepared = cx.context().registry.prepare(&planner).await?;
    let plan = lock(&planner.plan).clone();
    Ok(match prepared.apply(Writer::new(&planner, plan)).await? {
        Draft::Reply(reply) if form == Form::Redacted => reply.value,
        Draft::Reply(reply) => reply.masked(),
        Draft::Own(value) => cx.scope.gate.own_value(value),
        Draft::Masked(Cleared(value)) => value.into(),
        Draft::Finished(outcome) => cx.scope.gate.own(Cleared::from(outcome)),
    })
}

fn labelled(host: &Host, row: Value) -> Value {
    let mut row = if row.is_object() {
        object(row)
    } else {
        object(json!({"value": row}))
    };
    row.shift_remove(HOST_COLUMN);
    let mut labelled = Object::from_iter([(HOST_COLUMN.to_owned(), host.name.as_str().into())]);
    labelled.append(&mut row);
    labelled.into()
}
