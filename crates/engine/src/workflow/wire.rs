//! Turns a request into what goes over the wire. Nothing here sends anything.

use arcane_catalog::arguments::check_identifier;
use arcane_catalog::{Action, BodyKind, Effect, Kind, Place};
use arcane_client::{Attachment, Body, Request as Wire, escape};
use arcane_common::json::plain;
use arcane_common::{Error, Object, Result, Untrusted};
use serde_json::{Value, json};

use super::request::Request;
use crate::gate::Gate;

pub(crate) const PAGE_SIZE: i64 = 20;

pub(super) fn build(planned: &Request) -> Result<Wire> {
    let (action, arguments, mut files) = (&*planned.action, &planned.args, planned.files.clone());
    let (entry, signature) = (action.entry(), action.signature());
    let route = action
        .route()
        .ok_or_else(|| Error::bad_call(format!("`{}` has no route.", action.id())))?;
    let mut request = Wire {
        action: action.id().to_owned(),
        method: route.method.to_owned(),
        path: route.path.to_owned(),
        query: route
            .verb
            .map(|verb| ("action".to_owned(), verb.to_owned()))
            .into_iter()
            .collect(),
        writes: action.effect() != Effect::Read,
        public: entry.public,
        slow: entry.slow && !planned.is_quick,
        item_paths: planned.item_paths.clone(),
        enough_values: planned.enough_values,
        ..Wire::default()
    };

    let (mut members, mut part, mut whole) = (Object::new(), Object::new(), None);
    for (name, value) in arguments.iter().chain(&paging(action, arguments)) {
        let (wire, place) = match (signature.get(name), signature.others) {
            (Some(param), _) => (param.wire.clone(), param.place),
            (None, Some(place)) => (name.clone(), place),
            (None, None) => continue,
        };
        match (place, value) {
            (Place::Path, _) => {
                let value = plain(value);
                check_identifier(name, &value, false)?;
                request.path = request
                    .path
                    .replace(&["{", &wire, "}"].concat(), &escape(&value));
            }
            (Place::RepeatedQuery, Value::Array(items)) => request
                .query
                .extend(items.iter().map(|item| (wire.clone(), plain(item)))),
            (Place::Query, Value::Array(items)) => request
                .query
                .push((wire, items.iter().map(plain).collect::<Vec<_>>().join(","))),
            (Place::Query | Place::RepeatedQuery, _) => request.query.push((wire, plain(value))),
            (Place::Body, _) => drop(members.insert(wire, value.clone())),
            (Place::FormPart, _) => drop(part.insert(wire, value.clone())),
            (Place::WholeBody, _) => whole = Some(value.clone()),
            (Place::Subject | Place::Own, _) => {}
        }
    }
    if entry.fill {
        for param in signature
            .params
            .iter()
            .filter(|param| param.demanded && param.place == Place::Body)
        {
            members
                .entry(&param.wire)
                .or_insert_with(|| param.schema.empty_value());
        }
    }

    request.body = match signature.body {
        Some(BodyKind::Form) => {
            members.extend(entry.form_part.clone().map(|name| (name, part.into())));
            if let Some(field) = signature.params.iter().find(|param| param.schema.binary) {
                files
                    .iter_mut()
                    .for_each(|file| file.field.clone_from(&field.wire));
            }
            Body::Form(members.into_iter().collect(), files)
        }
        Some(BodyKind::Bytes) => files.pop().map_or(Body::None, Body::Bytes),
        None if !files.is_empty() => Body::Form(members.into_iter().collect(), files),
        None if members.is_empty() => Body::None,
        Some(_) if members.is_empty() && whole.is_none() && signature.omits_empty_body => {
            Body::None
        }
        Some(BodyKind::Json) | None => Body::Json(whole.unwrap_or(members.into())),
    };
    Ok(request)
}

/// The request as safe mode shows it.
pub(crate) fn preview(planned: &Request, gate: &Gate) -> Result<Value> {
    let request = build(planned)?;
    let describe = |file: &Attachment| json!({"field": file.field, "name": file.name, "bytes": file.content.size()});
    let (body, files) = match &request.body {
        Body::None => (Value::Null, Vec::new()),
        Body::Json(value) => (value.clone(), Vec::new()),
        Body::Form(fields, files) => (
            fields.iter().cloned().collect(),
            files.iter().map(describe).collect(),
        ),
        Body::Bytes(file) => (Value::Null, vec![describe(file)]),
    };
    let body = gate.mask_arguments(body);
    let query = request
        .query
        .iter()
        .map(|(name, value)| (name.clone(), gate.quote(&Untrusted::new(value))))
        .collect();
    let path = Wire {
        path: request.path.clone(),
        query,
        ..Wire::default()
    }
    .target();
    let mut preview = json!({"action": request.action, "method": request.method, "path": path});
    if !body.is_null() {
        preview["body"] = body;
    }
    if !files.is_empty() {
        preview["files"] = files.into();
    }
    Ok(preview)
}

/// A page size, and an order: Arcane's unsorted pages repeat and lose items.
fn paging(action: &Action, arguments: &Object) -> Object {
    let signature = action.signature();
    let lacks = |name: &str| signature.get(name).is_some() && !arguments.contains_key(name);
    let mut added = Object::new();
    if lacks("sort") {
        let listed = signature
            .get("sort")
            .and_then(|param| param.schema.choices.first()?.as_str());
        let sort = action.entry().sort.as_deref().or(listed).unwrap_or("name");
        added.insert("sort".to_owned(), sort.trim_start_matches('-').into());
        if sort.starts_with('-') && lacks("order") {
            added.insert("order".to_owned(), "desc".into());
        }
    }
    let is_paged = signature
        .get("start")
        .is_some_and(|param| param.schema.kind == Kind::Integer);
    if is_paged && lacks("limit") {
        added.insert("limit".to_owned(), PAGE_SIZE.into());
    }
    added
}
