//! What the unit tests share: Arcane's objects at their plainest, and a scripted Arcane behind the registry.

mod app;
pub mod contract;
mod probe;

pub use app::{App, running_app, unstarted_app};
use arcane_catalog::{Patterns, Policy};
use arcane_common::{Error, Fault};
use arcane_engine::testing::{FakeArcane, Scripted, Sent};
use serde_json::{Value, json};

pub const PROJECT_ID: &str = "11111111-1111-4111-8111-111111111111";

pub fn arcane(script: impl FnMut(&Sent) -> Scripted + Send + 'static) -> FakeArcane {
    arcane_with(Policy::default(), script)
}

pub fn arcane_with(
    policy: Policy,
    script: impl FnMut(&Sent) -> Scripted + Send + 'static,
) -> FakeArcane {
    FakeArcane::new(crate::registry(), policy, script)
}

/// The quiet host, but with these replies.
pub fn arcane_answering<const N: usize>(replies: [(&'static str, Value); N]) -> FakeArcane {
    arcane(answering(replies))
}

pub fn answering<const N: usize>(
    replies: [(&'static str, Value); N],
) -> impl Fn(&Sent) -> Scripted + Send {
    move |sent| match replies.iter().find(|(action, _)| *action == sent.action) {
        Some((_, reply)) => Scripted::Value(reply.clone()),
        None => quiet_host(sent),
    }
}

/// The script, but each request of the action fails.
pub fn failing(
    action: &'static str,
    fault: Fault,
    script: impl Fn(&Sent) -> Scripted + Send,
) -> impl Fn(&Sent) -> Scripted + Send {
    move |sent| match sent.action == action {
        true => failure(fault),
        false => script(sent),
    }
}

pub fn excluding(patterns: &str) -> Policy {
    Policy {
        exclude: Patterns::parse(patterns).unwrap(),
        ..Policy::default()
    }
}

/// A host with nothing on it but the project `app`, which is down. Every write succeeds.
pub fn quiet_host(sent: &Sent) -> Scripted {
    Scripted::Value(match sent.action.as_str() {
        "project.list" => json!([project()]),
        "project.runtime" => project(),
        "project.compose" => patched(
            project(),
            json!({"composeContent": "services: {}\n", "envContent": "A=1\n"}),
        ),
        action if action.ends_with(".list") => json!([]),
        _ if sent.writes => json!({}),
        _ => return failure(Fault::NotFound),
    })
}

pub fn failure(fault: Fault) -> Scripted {
    Scripted::Fail(Error::new(fault, "It went wrong."))
}

pub fn project() -> Value {
    json!({"id": PROJECT_ID, "name": "app", "path": "/projects/app", "status": "stopped"})
}

/// The arguments of a call about that project.
pub fn on_project(args: Value) -> Value {
    patched(json!({"projectId": PROJECT_ID}), args)
}

pub fn confirmed(args: Value) -> Value {
    patched(args, json!({"confirm": true}))
}

/// A name such as Docker makes up for an anonymous volume.
pub fn generated_name(digit: char) -> String {
    digit.to_string().repeat(64)
}

pub fn volume_mount(name: &str) -> Value {
    json!({"type": "volume", "name": name, "destination": "/data", "rw": true})
}

pub fn volume(name: &str) -> Value {
    json!({"name": name, "driver": "local", "inUse": false, "labels": null})
}

/// An inspected container that runs. Its ID is its name.
pub fn container(name: &str) -> Value {
    let state = json!({"status": "running", "running": true, "startedAt": "2026-01-01T00:00:00Z"});
    patched(container_row(name), json!({"name": name, "state": state}))
}

pub fn container_row(name: &str) -> Value {
    json!({
        "id": name, "names": [name], "image": "app:1", "imageId": "sha256:old", "state": "running", "status": "Up 3 days",
        "labels": {"com.docker.compose.project": "app", "com.docker.compose.service": name},
        "mounts": [], "ports": [], "hostConfig": {},
    })
}

/// `value` with the members of `patch`, at any depth.
pub fn patched(value: Value, patch: Value) -> Value {
    let (Value::Object(mut members), Value::Object(changes)) = (value, patch.clone()) else {
        return patch;
    };
    for (name, change) in changes {
        let member = patched(members.remove(&name).unwrap_or_default(), change);
        members.insert(name, member);
    }
    members.into()
}
