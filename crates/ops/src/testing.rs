//! What the unit tests share: Arcane's objects at their plainest, and a scripted Arcane behind the registry.

use serde_json::{Value, json};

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
