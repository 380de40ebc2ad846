//! The columns of a summary row, and their formats.

use arcane_common::json::{Json, gather};
use arcane_common::text::{bytes, short_id};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

/// One member of a summary row, written `name=path|format`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Column {
    pub name: String,
    pub path: String,
    format: Option<Format>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Bytes,
    Short,
    Time,
    Given,
    Count,
    Ports,
}

impl Column {
    /// The column's value in one item. What does not fit the format stays as it is.
    pub fn of(&self, item: &Value) -> Option<Value> {
        let found = match item.at(&self.path) {
            Value::Null => Some(gather(item, &self.path))
                .filter(|all| !all.is_empty())?
                .into_iter()
                .cloned()
                .collect(),
            value => value.clone(),
        };
        Some(
            self.format
                .and_then(|format| format.apply(&found))
                .unwrap_or(found),
        )
    }
}

impl TryFrom<String> for Column {
    type Error = serde_json::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (column, format) = text
            .split_once('|')
            .map_or((&*text, None), |(column, format)| (column, Some(format)));
        let (name, path) = column.split_once('=').unwrap_or((column, column));
        Ok(Self {
            name: name.to_owned(),
            path: path.to_owned(),
            format: serde_json::from_value(format.into())?,
        })
    }
}

impl Format {
    fn apply(self, value: &Value) -> Option<Value> {
        match self {
            Self::Bytes => value.as_i64().map(|size| {
                if size < 0 {
                    Value::Null
                } else {
                    bytes(size).into()
                }
            }),
            Self::Short => value.as_str().map(|id| short_id(id).into()),
            Self::Time => {
                time(value).map(|time| time.strftime("%Y-%m-%d %H:%MZ").to_string().into())
            }
            Self::Given => Some((value != "").then_some(true).into()),
            Self::Count => Some(value.list("").len().into()),
            Self::Ports => Some(ports(value.list("")).into()),
        }
    }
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
