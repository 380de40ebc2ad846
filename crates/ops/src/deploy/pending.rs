//! Which services a deploy would recreate because their settings have been edited.

use arcane_common::Result;
use arcane_engine::Reader;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Lineup;
use crate::model::Definitions;

/// The keys of a service that Compose can change without a new container.
const UNHASHED: [&str; 5] = ["build", "pull_policy", "scale", "depends_on", "profiles"];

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
                container.labels.config_hash != config_hash(config.expose().clone(), network)
            })
    };
    Ok(lineup
        .services()
        .into_keys()
        .filter(is_pending)
        .map(str::to_owned)
        .collect())
}

/// The hash that Compose puts in a container's label. Arcane passes on the very JSON that it is taken of.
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
}
