//! Tool calls: from a tool's name and arguments to a [`Call`], and from its outcome to a result.

pub mod dashboard;
mod listing;
mod result;
pub mod tasks;
mod untrusted;

use arcane_catalog::{Catalog, Effect, find};
use arcane_common::json::plain;
use arcane_common::text::shorten;
use arcane_common::{Error, Fault, Object, Result};
use arcane_engine::{Begun, Call, CallOptions, CallResult, Failure, Origin};
use dashboard::PageTool;
pub use listing::{icon, list};
use result::tool_result;
use rmcp::ErrorData;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ProtocolVersion};
use serde_json::Value;
use untrusted::{MARK_CHARS, mark_as_data};

use super::client::Client;
use super::confirmations::Confirmations;
use super::options::Options;
use super::protocol::{Context, Outcome, build};
use super::resources;
use super::surface::{EXECUTE_TOOL, FIND_TOOL, READ_TOOL, Surface};
use super::tenant::Tenant;

pub async fn call(
    options: &Options,
    confirmations: &Confirmations,
    tenant: &Tenant,
    mut request: CallToolRequestParams,
    context: &Context,
) -> Outcome<CallToolResponse> {
    let tool = request.name.to_string();
    let arguments = request.arguments.take().unwrap_or_default();
    let (config, page_tool) = (tenant.session.config(), PageTool::named(&tool, context));
    // The page follows its own work, and a host need not pass a task on to it.
    let takes_tasks = page_tool.is_none() && tasks::are_declared(context);
    let terms = CallOptions {
        wait: Some(config.wait),
        wait_for_writes: takes_tasks.then_some(tasks::WAIT_FOR_WRITES),
        max_chars: Some(config.max_result_chars.saturating_sub(MARK_CHARS)),
        // A client approves the read tool once, because it can neither write nor reveal.
        only_reads: (tool == READ_TOOL || tenant.session.policy().read_only)
            .then_some(EXECUTE_TOOL),
        ..CallOptions::unhurried(config)
    };
    let origin = Origin {
        message: "tool call",
        surface: tenant.surface.name(),
        tool: tool.clone(),
    };
    let unknown =
        || ErrorData::invalid_params(format!("There is no tool {:?}.", shorten(&tool, 80)), None);

    let call = match (page_tool, tenant.surface) {
        (Some(page_tool), _) => page_tool.call(arguments, &origin, terms),
        (_, Surface::Dynamic) if tool == FIND_TOOL => {
            let answer = run_find(tenant, arguments).await;
            tenant
                .session
                .audit(&origin, answer.as_ref().err().map(Failure::fault));
            return Ok(tool_result(answer).into());
        }
        (_, Surface::Dynamic) if tool == READ_TOOL || tool == EXECUTE_TOOL => {
            nested_call(arguments, None, &origin, terms)
        }
        (_, Surface::Dynamic) => return Err(unknown()),
        (_, surface) => {
            let catalog = tenant.session.catalog().await;
            let action = catalog
                .actions()
                .find(|action| surface.tool_for(action, &catalog) == tool)
                .ok_or_else(unknown)?;
            let terms = CallOptions {
                only_reads: is_read_only(tenant, &catalog, &tool)
                    .then_some("`batch.run`, as one of its `calls`"),
                ..terms
            };
            match surface {
                Surface::Meta => nested_call(arguments, Some(action.domain()), &origin, terms),
                _ => Ok(Call {
                    action: action.id().to_owned(),
                    params: arguments,
                    confirm: false,
                    options: terms,
                    origin: origin.clone(),
                }),
            }
        }
    };
    let mut call = match call {
        Ok(call) => call,
        Err(error) => {
            tenant.session.audit(&origin, Some(error.fault()));
            return Ok(tool_result(Err(error.into())).into());
        }
    };
    let action = call.action.clone();
    let client = Client::new(options, confirmations, tenant, request, context);
    call.options.has_user = client.shows_forms();
    // This is the call that a resource stands for, so it answers as the resource does.
    let asks_for_all = call
        .params
        .get("detail")
        .is_some_and(|detail| detail == "full")
        && call.params.contains_key("reveal");
    let planning = page_tool.and_then(|page_tool| page_tool.narrow(&tenant.session));
    let session = planning.as_ref().unwrap_or(&tenant.session);
    let outcome = match takes_tasks {
        false => session.call(call, &client).await,
        true => match Box::pin(session.begin(call, &client)).await {
            Begun::Ended(outcome) => outcome,
            Begun::Running(work) => return Ok(tasks::created(&work).into()),
        },
    };
    match outcome {
        Err(error) if error.fault() == Fault::Deferred => Ok(client.into_question()?.into()),
        Err(error) => Ok(tool_result(Err(error)).into()),
        Ok(CallResult {
            mut value,
            identifiers,
            ..
        }) => {
            let link = resources::link(&action, &identifiers);
            if !asks_for_all || (link.is_none() && !action.ends_with(".list")) {
                mark_as_data(&mut value);
            }
            let mut result = tool_result(Ok(value));
            result.meta = page_tool.and_then(|page_tool| page_tool.meta(tenant.session.policy()));
            if options.resource_links
                && let Some(link) = link
                && client.speaks(ProtocolVersion::V_2025_06_18)
            {
                result.content.push(build(link)?);
            }
            Ok(result.into())
        }
    }
}

/// Whether the tool of a `meta` or `individual` surface is marked read-only.
fn is_read_only(tenant: &Tenant, catalog: &Catalog, tool: &str) -> bool {
    let policy = tenant.session.policy();
    let mut writes = catalog
        .actions()
        .filter(|action| action.worst_effect() != Effect::Read);
    policy.read_only
        || !writes.any(|action| {
            tenant.surface.tool_for(action, catalog) == tool && policy.withholds(action).is_none()
        })
}

async fn run_find(tenant: &Tenant, mut arguments: Object) -> Result<Object, Failure> {
    tenant.session.admit()?;
    let (query, limit) = (take(&mut arguments, "query"), take(&mut arguments, "limit"));
    let wrong =
        |problem: &str| Failure::from(Error::bad_call(problem).hint("It takes {query, limit?}."));
    let Some(Value::String(query)) = query else {
        return Err(wrong("`query` must be given, as text."));
    };
    let limit = match limit {
        None => Some(find::DEFAULT_LIMIT),
        Some(limit) => plain(&limit).trim().parse().ok(),
    };
    let limit = limit.ok_or_else(|| wrong("`limit` must be a whole number."))?;
    Ok(tenant
        .session
        .catalog()
        .await
        .search()
        .answer(tenant.session.policy(), &query, limit))
}

/// Reads `{action, params?, confirm?}`. A domain's tool takes the verb alone or the whole ID.
fn nested_call(
    mut arguments: Object,
    domain: Option<&str>,
    origin: &Origin,
    options: CallOptions,
) -> Result<Call> {
    let wrong = |problem: String| {
        Error::bad_call(problem).hint(
            "The tool takes {action, params?}, with the action's own arguments inside `params`.",
        )
    };
    let Some(Value::String(action)) = take(&mut arguments, "action") else {
        return Err(wrong("`action` must be given, as text.".to_owned()));
    };
    let action = match (domain, action.trim()) {
        (Some(domain), action) => {
            format!(
                "{domain}.{}",
                action.strip_prefix(&format!("{domain}.")).unwrap_or(action)
            )
        }
        (None, action) => action.to_owned(),
    };
    let params = match take(&mut arguments, "params") {
        None => Some(Object::new()),
        Some(Value::Object(params)) => Some(params),
        Some(Value::String(text)) if text.trim().is_empty() => Some(Object::new()),
        Some(other) => other
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok()),
    };
    let params = params.ok_or_else(|| wrong("`params` must be an object.".to_owned()))?;
    let confirm = take(&mut arguments, "confirm").map_or(Some(false), |confirm| {
        arcane_common::json::parse_boolean(&plain(&confirm))
    });
    let confirm = confirm.ok_or_else(|| wrong("`confirm` must be true or false.".to_owned()))?;
    match arguments.keys().next() {
        Some(stray) => Err(wrong(format!(
            "The tool has no argument {:?}.",
            shorten(stray, 60)
        ))),
        None => Ok(Call {
            action,
            params,
            confirm,
            options,
            origin: origin.clone(),
        }),
    }
}

fn take(arguments: &mut Object, name: &str) -> Option<Value> {
    arguments
        .shift_remove(name)
        .filter(|value| !value.is_null())
}
