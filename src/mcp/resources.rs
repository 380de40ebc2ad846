//! Resources: Docker state as views of read actions, the guides, the catalog, and the dashboard's page.

use arcane_catalog::Action;
use arcane_catalog::Policy;
use arcane_common::text::shorten;
use arcane_common::{Error, Fault, Json, Object};
use arcane_engine::{Call, CallOptions, Failure, Form, Origin, Unattended};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ReadResourceResult};
use serde_json::{Value, json};

use super::guides::{self, GUIDES};
use super::protocol::{Outcome, STATIC_TTL_MS, build, status_code};
use super::tenant::Tenant;
use super::{page, skills, uri};

const JSON: &str = "application/json";
const CATALOG_URI: &str = "arcane://tools";
const ACTION_TEMPLATE: &str = "arcane://tools/{id}";

/// A resource that shows the value of one action.
pub struct View {
    pub uri: &'static str,
    name: &'static str,
    action: &'static str,
    description: &'static str,
}

const VIEWS: [View; 8] = [
    View {
        uri: "arcane://environments",
        name: "environments",
        action: "environment.list",
        description: "The Docker hosts, each with its ID and status",
    },
    View {
        uri: "arcane://version",
        name: "version",
        action: "server.app_version",
        description: "Which Arcane this is, and whether a newer one exists",
    },
    View {
        uri: "arcane://environment/{environmentId}",
        name: "environment",
        action: "environment.get",
        description: "All that Arcane records of one host",
    },
    View {
        uri: "arcane://environment/{environmentId}/containers",
        name: "containers",
        action: "container.list",
        description: "A host's containers, running or not, with their counts",
    },
    View {
        uri: "arcane://environment/{environmentId}/container/{containerId}",
        name: "container",
        action: "container.get",
        description: "State, health, settings, mounts and networks of a container, by name or ID",
    },
    View {
        uri: "arcane://environment/{environmentId}/projects",
        name: "projects",
        action: "project.list",
        description: "A host's Compose projects, apart from archived ones",
    },
    View {
        uri: "arcane://environment/{environmentId}/project/{projectId}",
        name: "project",
        action: "project.get",
        description: "How one Compose project is doing",
    },
    View {
        uri: "arcane://environment/{environmentId}/images",
        name: "images",
        action: "image.list",
        description: "A host's images, with what is known of their updates and vulnerabilities",
    },
];

/// The views whose action is not excluded.
pub fn views(policy: &Policy) -> impl Iterator<Item = &'static View> {
    VIEWS.iter().filter(|view| !policy.excludes(view.action))
}

pub fn list_fixed(policy: &Policy, with_page: bool) -> Value {
    let views = views(policy)
        .filter(|view| !view.uri.contains('{'))
        .map(|view| listed("uri", view.uri, view.name, view.description, JSON));
    let guides = GUIDES.iter().map(|guide| {
        listed(
            "uri",
            &guide.uri(),
            guide.name,
            guide.title(),
            guides::MIME_TYPE,
        )
    });
    views
        .chain(guides)
        .chain([listed(
            "uri",
            CATALOG_URI,
            "tools",
            "Every action on offer, and how to call it",
            JSON,
        )])
        .chain(with_page.then(page::listed))
        .collect()
}

pub fn list_templates(policy: &Policy) -> Value {
    let views = views(policy)
        .filter(|view| view.uri.contains('{'))
        .map(|view| listed("uriTemplate", view.uri, view.name, view.description, JSON));
    views
        .chain([listed(
            "uriTemplate",
            ACTION_TEMPLATE,
            "tool",
            "One action's effect, route and input schema",
            JSON,
        )])
        .collect()
}

pub async fn read(tenant: &Tenant, uri: &str) -> Outcome<ReadResourceResult> {
    let policy = tenant.session.policy();
    let as_json = |value: Value| contents(uri, JSON, format!("{value:#}"), 0);
    if let Some((view, params)) =
        views(policy).find_map(|view| Some((view, uri::extract(view.uri, uri)?)))
    {
        let origin = Origin {
            message: "resource read",
            surface: "resource",
            tool: "resources/read".to_owned(),
        };
        let reply = tenant
            .session
            .call(
                Call {
                    action: view.action.to_owned(),
                    params,
                    confirm: false,
                    options: CallOptions {
                        form: Form::Redacted,
                        ..CallOptions::unhurried(tenant.session.config())
                    },
                    origin,
                },
                &Unattended,
            )
            .await;
        return as_json(reply.map_err(|error| failure(uri, error))?.value.into());
    }

    tenant.admit()?;
    let guide = GUIDES.iter().find(|guide| guide.uri() == uri);
    let guide = guide.map(|guide| guide.text(tenant.surface));
    if let Some(text) = guide.or_else(|| skills::read(uri, tenant.surface)) {
        return contents(uri, guides::MIME_TYPE, text, STATIC_TTL_MS);
    }
    if uri == page::URI {
        return page::read();
    }
    if uri == CATALOG_URI {
        let catalog = tenant.session.catalog().await;
        let entry = |action: &Action| {
            let (tool, call) = (
                tenant.surface.tool_for(action, &catalog),
                tenant.surface.call_for(action),
            );
            json!({"id": action.id(), "effect": policy.effect_of(action), "summary": action.entry().summary, "tool": tool, "call": call})
        };
        let offered: Value = catalog
            .actions()
            .filter(|action| policy.withholds(action).is_none())
            .map(|action| entry(action))
            .collect();
        return as_json(
            json!({"surface": tenant.surface.name(), "arcaneVersion": catalog.version(), "actions": offered}),
        );
    }
    let missing = || {
        failure(
            uri,
            Error::new(
                Fault::NotFound,
                format!("Resource not found: {}", shorten(uri, 200)),
            ),
        )
    };
    let values = uri::extract(ACTION_TEMPLATE, uri).ok_or_else(missing)?;
    let catalog = tenant.session.catalog().await;
    let action = catalog
        .require(values.text("id"))
        .map_err(|error| failure(uri, error))?;
    let mut description = describe(action, policy);
    if !description.contains_key("withheld") {
        description.insert(
            "tool".to_owned(),
            tenant.surface.tool_for(action, &catalog).into(),
        );
        description.insert("call".to_owned(), tenant.surface.call_for(action));
    }
    as_json(description.into())
}

/// An action's description, with the reason if it is withheld.
pub fn describe(action: &Action, policy: &Policy) -> Object {
    let mut description = action.describe();
    description["effect"] = json!(policy.effect_of(action));
    description.extend(
        policy
            .withholds(action)
            .map(|reason| ("withheld".to_owned(), reason.to_string().into())),
    );
    description
}

/// The `resource_link` that ends the result of a get whose object has a template.
pub fn link(action: &str, identifiers: &Object) -> Option<Value> {
    let view = VIEWS
        .iter()
        .find(|view| view.action == action && action.ends_with(".get"))?;
    let is_complete = uri::variables(view.uri).all(|name| identifiers.contains_key(name));
    is_complete.then(|| json!({"type": "resource_link", "uri": uri::expand(view.uri, identifiers), "name": view.name, "mimeType": JSON}))
}

fn listed(key: &str, uri: &str, name: &str, description: &str, mime_type: &str) -> Value {
    json!({key: uri, "name": name, "description": description, "mimeType": mime_type})
}

fn contents(uri: &str, mime_type: &str, text: String, ttl_ms: u64) -> Outcome<ReadResourceResult> {
    build(
        json!({"contents": [{"uri": uri, "mimeType": mime_type, "text": text}], "ttlMs": ttl_ms, "cacheScope": "private"}),
    )
}

fn failure(uri: &str, error: impl Into<Failure>) -> ErrorData {
    let error = error.into();
    let code = match (error.status(), error.fault()) {
        (Some(404), _)
        | (None, Fault::NotFound | Fault::BadCall | Fault::Forbidden | Fault::Unsupported) => {
            ErrorCode::INVALID_PARAMS
        }
        (Some(status @ 400..), _) => status_code(status),
        (None, Fault::RateLimited) => status_code(429),
        _ => ErrorCode::INTERNAL_ERROR,
    };
    let mut data = json!({"uri": uri});
    if let Some(status) = error.status() {
        data["status"] = status.into();
    }
    ErrorData::new(code, error.to_string(), Some(data))
}
