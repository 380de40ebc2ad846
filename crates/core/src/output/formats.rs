//! The formats that a summary row can ask for.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;

/// The value in the named format. What does not fit the format stays as it is.
pub(super) fn apply(format: &str, value: Value) -> Value {
    let formatted = match format {
        "bytes" => value.as_i64().map(|size| {
            if size < 0 {
                Value::Null
            } else {
                bytes(size).into()
            }
        }),
        "short" => value.as_str().map(|id| short_id(id).into()),
        "time" => time(&value).map(|time| time.strftime("%Y-%m-%d %H:%MZ").to_string().into()),
        "given" => Some((value != "").then_some(true).into()),
        "count" => Some(value.list("").len().into()),
        "ports" => Some(ports(value.list("")).into()),
        _ => None,
    };
    formatted.unwrap_or(value)
}

/// A size in the decimal units that Docker uses.
pub(crate) fn bytes(size: i64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.iter().find(|(unit, _)| size as f64 >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", size as f64 / unit),
        None => format!("{size} B"),
    }
}

/// The first 12 characters of a hash.
pub(crate) fn short_id(id: &str) -> &str {
    let id = id.strip_prefix("sha256:").unwrap_or(id);
    id.get(..12).unwrap_or(id)
}

fn time(value: &Value) -> Option<Timestamp> {
    let time = value.as_i64().map_or_else(
        || value.as_str()?.parse().ok(),
        |seconds| Timestamp::from_second(seconds).ok(),
    );
    // Go writes "never" as the year 1.
    time.filter(|time| *time > Timestamp::UNIX_EPOCH)
}

/// The published ports as Compose writes them. Docker lists each once for IPv4 and once for IPv6.
fn ports(ports: &[Value]) -> String {
    let mut published: Vec<String> = Vec::new();
    for port in ports.iter().filter(|port| port.number("publicPort") > 0) {
        let address = match port.text("ip") {
            "" | "0.0.0.0" | "::" => String::new(),
            address => format!("{address}:"),
        };
        let protocol = if port["type"] == "udp" { "/udp" } else { "" };
        let text = format!(
            "{address}{}:{}{protocol}",
            port["publicPort"], port["privatePort"]
        );
        if !published.contains(&text) {
            published.push(text);
        }
    }
    published.join(" ")
}
