//! Swarm services.

use serde_json::{Value, json};

use super::paging::{Page, Source};
use super::{Answer, Call, Fault, data};
use crate::host::{Change, Host, Phase, SwarmService, daemon_error};
use crate::json::with;

pub fn status(host: &mut Host, _: &Call) -> Answer {
    data(json!({ "enabled": host.in_swarm }))
}

pub fn list(host: &mut Host, call: &Call) -> Answer {
    let row = |service: &SwarmService| {
        let running = host
            .tasks_of(service)
            .filter(|task| task.phase() == Phase::Running)
            .count();
        let row = json!({
            "name": service.name(), "image": service.container_spec()["Image"], "mode": "replicated",
            "replicas": service.replicas(), "runningReplicas": running, "labels": service.spec["Labels"],
            "ports": [], "networks": [], "mounts": [],
        });
        with(identity(host, service), row)
    };
    Page::of(host.services.iter().map(row), Source::Docker, call).reply()
}

pub fn get(host: &mut Host, call: &Call) -> Answer {
    let service = find(host, call)?;
    let details = json!({
        "version": { "Index": service.version }, "spec": service.spec, "endpoint": { "Spec": {} },
        "updateStatus": service.update_status,
    });
    data(with(identity(host, &service), details))
}

pub fn tasks(host: &mut Host, call: &Call) -> Answer {
    let service = find(host, call)?;
    let rows = host.tasks_of(&service).map(|task| {
        let (name, id) = task.name.rsplit_once('.').unwrap_or_default();
        json!({
            "id": id, "name": name, "serviceId": service.id, "serviceName": service.name(), "nodeName": host.hostname(),
            "desiredState": "running", "currentState": if task.phase().is_up() { "running" } else { "failed" },
            "containerId": task.id, "image": task.service.image, "createdAt": task.created.to_string(),
        })
    });
    Page::of(rows, Source::Docker, call).reply()
}

/// Replaces the whole spec. Version 0 skips the check for a conflict.
pub fn update(host: &mut Host, call: &Call) -> Answer {
    let service = find(host, call)?;
    if ![0, service.version].contains(&call.field("version")) {
        return Err(daemon_error("rpc error: code = Unknown desc = update out of sequence").into());
    }
    if call.body["spec"]["Name"] != service.spec["Name"] {
        return Err(daemon_error(
            "rpc error: code = Unimplemented desc = renaming services is not supported",
        )
        .into());
    }
    apply(host, call.body["spec"].clone(), Change::Update)
}

pub fn scale(host: &mut Host, call: &Call) -> Answer {
    let mode = json!({ "Mode": { "Replicated": { "Replicas": call.body["replicas"] } } });
    apply(host, with(find(host, call)?.spec, mode), Change::Update)
}

pub fn rollback(host: &mut Host, call: &Call) -> Answer {
    match find(host, call)?.previous_spec {
        Value::Null => Err(daemon_error("service does not have a previous spec").into()),
        spec => apply(host, spec, Change::Rollback),
    }
}

fn find(host: &Host, call: &Call) -> Result<SwarmService, Fault> {
    let missing = |cause| {
        Fault::problem(
            404,
            format!("Swarm service not found: failed to inspect swarm service: {cause}"),
        )
    };
    host.service(call.path("serviceId"))
        .cloned()
        .map_err(missing)
}

fn apply(host: &mut Host, spec: Value, change: Change) -> Answer {
    host.apply_service(spec, change)?;
    data(json!({}))
}

fn identity(host: &Host, service: &SwarmService) -> Value {
    json!({
        "id": service.id, "createdAt": service.created.to_string(), "updatedAt": service.updated.to_string(),
        "nodes": [host.hostname()],
    })
}
