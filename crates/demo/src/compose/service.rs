//! One Compose service in its long form, which is also what every simulated container is made from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Labels, Variables, file_name, list};
use crate::json::text;

/// Serialises to the shape of Arcane's `serviceConfig`.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Service {
    pub image: String,
    pub command: Option<Vec<String>>,
    pub entrypoint: Option<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: Variables,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<Port>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Mount>,
    /// Every other key, for [`Service::get`].
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Port {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host_ip: String,
    pub target: u16,
    pub published: String,
    pub protocol: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Mount {
    /// `bind` or `volume`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Empty for an anonymous volume that does not exist yet.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    pub target: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
}

impl Service {
    /// Takes the short forms too. Relative mounts start from `folder`.
    pub fn parse(written: Value, folder: &str) -> Result<Service, String> {
        let Value::Object(mut fields) = written else {
            return Err("must be a mapping".to_owned());
        };
        fields.retain(|_, value| !value.is_null());
        for (key, value) in &mut fields {
            *value = match (key.as_str(), value.take()) {
                ("command" | "entrypoint", Value::String(line)) => {
                    json!(shlex::split(&line).ok_or("invalid command line string")?)
                }
                ("command" | "entrypoint" | "expose" | "tmpfs", words) => {
                    list(&words).iter().map(text).collect()
                }
                ("environment" | "labels", pairs) => json!(long_pairs(&pairs)),
                ("ports", ports) => json!(
                    list(&ports)
                        .iter()
                        .map(long_port)
                        .collect::<Result<Vec<_>, _>>()?
                ),
                ("volumes", mounts) => list(&mounts)
                    .iter()
                    .map(|mount| long_mount(mount, folder))
                    .collect(),
                ("env_file", files) => list(&files)
                    .iter()
                    .map(|file| json!({ "path": file_name(file) }))
                    .collect(),
                ("secrets" | "configs", files) => list(&files)
                    .iter()
                    .map(|file| match file {
                        Value::String(name) => json!({ "source": name }),
                        long => long.clone(),
                    })
                    .collect(),
                ("depends_on", Value::Array(names)) => {
                    let started = json!({ "condition": "service_started", "required": true });
                    names
                        .iter()
                        .map(|name| (text(name), started.clone()))
                        .collect()
                }
                ("networks", Value::Array(names)) => {
                    names.iter().map(|name| (text(name), Value::Null)).collect()
                }
                ("healthcheck", mut check) if check["test"].is_string() => {
                    check["test"] = json!(["CMD-SHELL", check["test"]]);
                    check
                }
                (_, unchanged) => unchanged,
            };
        }
        let service: Service =
            serde_json::from_value(fields.into()).map_err(|error| error.to_string())?;
        if service.image.is_empty() {
            return Err(
                "has neither an image nor a build context specified: invalid compose project"
                    .to_owned(),
            );
        }
        Ok(service)
    }

    /// A key without a field of its own, or null.
    pub fn get(&self, key: &str) -> &Value {
        self.rest.get(key).unwrap_or(&Value::Null)
    }

    pub fn named_volumes(&self) -> impl Iterator<Item = &String> {
        self.volumes
            .iter()
            .filter(|mount| mount.is_volume() && !mount.source.is_empty())
            .map(|mount| &mount.source)
    }

    pub fn restart_policy(&self) -> &str {
        self.get("restart")
            .as_str()
            .filter(|policy| !policy.is_empty())
            .unwrap_or("no")
    }

    /// In bytes.
    pub fn memory_limit(&self) -> Option<u64> {
        let limit = self
            .get("deploy")
            .pointer("/resources/limits/memory")
            .unwrap_or(self.get("mem_limit"));
        let limit = text(limit).to_lowercase();
        let limit = limit.trim_end_matches('b');
        let shift = ["k", "m", "g"]
            .iter()
            .position(|unit| limit.ends_with(unit))
            .map_or(0, |at| 10 * (at + 1));
        limit
            .trim_end_matches(['k', 'm', 'g'])
            .parse::<u64>()
            .ok()?
            .checked_mul(1 << shift)
    }
}

impl Mount {
    pub fn is_volume(&self) -> bool {
        self.kind == "volume"
    }
}

/// From a mapping, or a list of `KEY=value`.
fn long_pairs(pairs: &Value) -> BTreeMap<String, String> {
    match pairs {
        Value::Object(pairs) => pairs
            .iter()
            .map(|(key, value)| (key.clone(), text(value)))
            .collect(),
        pairs => list(pairs)
            .iter()
            .filter_map(|pair| pair.as_str()?.split_once('='))
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect(),
    }
}

/// From `[[address:]published:]target[/protocol]`.
fn long_port(port: &Value) -> Result<Port, String> {
    let short = match port {
        Value::Object(_) => {
            let [ip, published, target, protocol] =
                ["host_ip", "published", "target", "protocol"].map(|key| text(&port[key]));
            format!("{ip}:{published}:{target}/{protocol}")
        }
        short => text(short),
    };
    let (numbers, protocol) = short.split_once('/').unwrap_or((&short, ""));
    let mut parts = numbers.rsplitn(3, ':').map(str::to_owned);
    Ok(Port {
        target: parts
            .next()
            .and_then(|target| target.parse().ok())
            .ok_or(format!("invalid containerPort: {short}"))?,
        published: parts.next().unwrap_or_default(),
        host_ip: parts.next().unwrap_or_default(),
        protocol: if protocol.is_empty() { "tcp" } else { protocol }.to_owned(),
    })
}

/// From `[source:]target[:mode]`.
fn long_mount(mount: &Value, folder: &str) -> Value {
    let Some(short) = mount.as_str() else {
        return mount.clone();
    };
    let (source, rest) = short.split_once(':').unwrap_or(("", short));
    let (target, mode) = rest.split_once(':').unwrap_or((rest, "rw"));
    let source = match source.strip_prefix("./") {
        Some(relative) => format!("{folder}/{relative}"),
        None if source == "." => folder.to_owned(),
        None => source.to_owned(),
    };
    let kind = if source.contains('/') {
        "bind"
    } else {
        "volume"
    };
    json!({ "type": kind, "source": source, "target": target, "read_only": mode.contains("ro") })
}
