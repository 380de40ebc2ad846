//! Suggestions for the arguments of prompts and the variables of resource templates.
//!
//! A suggestion is only a hint, so whatever goes wrong at Arcane gives an empty list.

mod cache;
mod candidates;

use std::collections::HashMap;

use arcane_catalog::HOST;
use arcane_catalog::Policy;
use arcane_common::Object;
pub use cache::Cache;
use candidates::{Candidate, Source};
use rmcp::ErrorData;
use rmcp::model::{CompleteRequestMethod, CompleteRequestParams, Reference};
use serde_json::{Value, json};

use super::prompts::{self, Kind, is_identifier};
use super::protocol::Outcome;
use super::tenant::Tenant;
use super::{resources, uri};

/// The most that MCP allows in one answer.
const MAX_VALUES: usize = 100;

/// Whether any argument of any offered prompt or template can be completed.
pub fn are_offered(policy: &Policy) -> bool {
    let of_prompts = prompts::offered(policy)
        .flat_map(|prompt| prompt.arguments().map(|argument| argument.name));
    let of_templates = resources::views(policy).flat_map(|view| uri::variables(view.uri));
    of_prompts
        .chain(of_templates)
        .any(|name| Source::of(name, policy).is_some())
}

pub async fn complete(
    cache: &Cache,
    tenant: &Tenant,
    request: CompleteRequestParams,
) -> Outcome<Value> {
    let policy = tenant.session.policy();
    if !are_offered(policy) {
        return Err(ErrorData::method_not_found::<CompleteRequestMethod>());
    }
    tenant.admit()?;
    let (name, typed) = (
        request.argument.name.as_str(),
        request.argument.value.as_str(),
    );
    let kind = match &request.r#ref {
        Reference::Prompt(prompt) => prompts::find(policy, &prompt.name)?
            .arguments()
            .find(|argument| argument.name == name)
            .map(|argument| argument.kind),
        Reference::Resource(template) => {
            let has_it = |view: &resources::View| {
                view.uri == template.uri
                    && uri::variables(view.uri).any(|variable| variable == name)
            };
            resources::views(policy)
                .any(has_it)
                .then_some(Kind::Identifier)
        }
        _ => None,
    };

    let mut values = Vec::new();
    if let Some((kind, source)) = kind.zip(Source::of(name, policy)) {
        let chosen = request
            .context
            .and_then(|context| context.arguments)
            .unwrap_or_default();
        let candidates = match scope(tenant, source, &chosen) {
            Some(params) => cache.get(&tenant.session, source, params).await,
            None => [].into(),
        };
        values = if kind == Kind::List {
            complete_list(&candidates, typed)
        } else {
            candidates::matching(&candidates, typed.trim())
        };
    }
    let total = values.len();
    values.truncate(MAX_VALUES);
    Ok(json!({"completion": {"values": values, "total": total, "hasMore": total > MAX_VALUES}}))
}

/// The arguments of the source's action, from what the user has already chosen. Nothing if one is missing.
fn scope(tenant: &Tenant, source: Source, chosen: &HashMap<String, String>) -> Option<Object> {
    let value = |name: &str| {
        let default =
            (name == HOST).then_some(tenant.session.config().default_environment.as_str());
        chosen
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
            .or(default)
    };
    source
        .scope()
        .iter()
        .map(|name| Some(((*name).to_owned(), value(name)?.into())))
        .collect()
}

/// Completes the last item, and keeps those before it.
fn complete_list(candidates: &[Candidate], typed: &str) -> Vec<String> {
    let (front, last) = typed.rsplit_once(',').unwrap_or(("", typed));
    let kept: Vec<&str> = front
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .collect();
    if !kept.iter().all(|item| is_identifier(item)) {
        return Vec::new();
    }
    let fresh = candidates::matching(candidates, last.trim())
        .into_iter()
        .filter(|value| !kept.iter().any(|item| item.eq_ignore_ascii_case(value)));
    fresh
        .map(|value| [&kept[..], &[value.as_str()]].concat().join(","))
        .collect()
}
