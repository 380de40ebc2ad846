//! Which services a deploy would recreate because their settings have been edited.

use arcane_common::Result;
use arcane_engine::Reader;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Lineup;
use crate::model::Definitions;

/// The keys of a service that Compose can change without a new container.
const UNHASHED: [&str; 5] = ["build", "pull_policy", "scale", "depends_on", "profiles"];
/// The keys whose members the user names. Compose hashes those in the order of the alphabet.
const MAPS: [&str; 11] = [
    "annotations",
    "driver_opts",
    "environment",
    "labels",
    "log_opt",
    "models",
    "networks",
    "options",
    "storage_opt",
    "sysctls",
    "ulimits",
];
/// The keys that Compose hashes even if they are zero or false, because that differs from not being set.
const ZERO_COUNTS: [&str; 12] = [
    "attach",
    "create_host_path",
    "init",
    "interval",
    "max_attempts",
    "parallelism",
    "required",
    "retries",
    "start_interval",
    "start_period",
    "stop_grace_period",
    "timeout",
];

/// The services whose settings are not those of their containers, and those that have no container yet.
pub async fn pending_edits(cx: &Reader, lineup: &Lineup) -> Result<Vec<String>> {
    let definitions = cx
        .get(Definitions::GET, json!({"projectId": lineup.project_id}))
        .await?;
    let is_pending = |service: &&str| {
        let Some(config) = definitions.of(service) else {
            return false;
        };
        let mut containers = lineup.containers_of(service).peekable();
        containers.peek().is_none()
            || containers.any(|container| {
                let network = &container.host_config.network_mode;
                let has_hash_of =
                    |config| container.labels.config_hash == config_hash(config, network);
                !has_hash_of(config.expose().clone())
                    && !has_hash_of(as_compose_encodes(config.expose().clone()))
            })
    };
    Ok(lineup
        .services()
        .into_keys()
        .filter(is_pending)
        .map(str::to_owned)
        .collect())
}

/// From 2.8 on, Arcane's encoder writes every zero, gives an unset command as `[]`, and sorts no map.
fn as_compose_encodes(value: Value) -> Value {
    let member = |(name, value): (String, Value)| {
        let is_zero = value == false || value == 0 || value == "0" || value == "0s";
        let value = match value {
            _ if is_zero && !ZERO_COUNTS.contains(&name.as_str()) => return None,
            Value::Array(words) if words.is_empty() => Value::Null,
            Value::Object(mut map) if MAPS.contains(&name.as_str()) => {
                map.sort_keys();
                map.values_mut()
                    .for_each(|value| *value = as_compose_encodes(value.take()));
                Value::Object(map)
            }
            other => as_compose_encodes(other),
        };
        Some((name, value))
    };
    match value {
        Value::Object(members) => members.into_iter().filter_map(member).collect(),
        Value::Array(items) => items.into_iter().map(as_compose_encodes).collect(),
        other => other,
    }
}

/// The hash that Compose puts in a container's label, which it takes of this JSON.
fn config_hash(mut config: Value, network_mode: &str) -> String {
    if let Some(members) = config.as_object_mut() {
        members.retain(|name, _| !UNHASHED.contains(&name.as_str()));
    }
    if let Some(deploy) = config.get_mut("deploy").and_then(Value::as_object_mut) {
        deploy.shift_remove("replicas");
    }
    // Compose hashes the container that another service's network belongs to, and not that service's name.
    if let Some(mode) = config.get_mut("network_mode").filter(|mode| {
        mode.as_str()
            .is_some_and(|mode| mode.starts_with("service:"))
    }) {
        *mode = network_mode.into();
    }
    // Go escapes these characters, and JSON has them only inside strings.
    let escaped = ['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .fold(config.to_string(), |text, special| {
            text.replace(special, &format!("\\u{:04x}", u32::from(special)))
        });
    format!("{:x}", Sha256::digest(escaped))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_compose_gave_a_real_container() {
        let config = json!({
            "command": null, "depends_on": {"db": {}}, "entrypoint": null, "image": "localhost:5000/homelab/shop:stable",
            "networks": {"default": null}, "pull_policy": "never", "restart": "unless-stopped",
        });
        assert_eq!(
            config_hash(config, "shop_default"),
            "af02ec076d4e898e4909f3b86c31c72b1740b59669c6c4f9c1a16ac057a31737"
        );
    }

    #[test]
    fn the_zeros_and_the_order_of_a_later_encoder_are_no_edit() {
        let later = json!({
            "cpus": 0, "command": [], "environment": {"WORKERS": "0", "A": ""}, "init": false, "mem_limit": "0",
            "ports": [{"target": 80}], "privileged": false, "volumes": [{"target": "/data", "read_only": false}],
        });
        assert_eq!(
            as_compose_encodes(later).to_string(),
            r#"{"command":null,"environment":{"A":"","WORKERS":"0"},"init":false,"ports":[{"target":80}],"volumes":[{"target":"/data"}]}"#
        );
    }
}
