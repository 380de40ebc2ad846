//! `fleet.top`: how full each host is, and what uses the most of it.

use arcane_common::text::bytes;
use arcane_common::{Result, Untrusted};
use arcane_engine::{List, Reader};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::survey::{Survey, Visit};
use crate::model::{Status, VolumeSize};
use crate::usage::{Bytes, ContainerUsage, HostUsage, to_tenths};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    environment_id: String,
    by: Option<Measure>,
    count: usize,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Measure {
    Cpu,
    Memory,
    Network,
    Io,
    Disk,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Top {
    hosts: Vec<HostRow>,
    items: Vec<Row>,
    /// How many containers or volumes were compared.
    measured: usize,
    not_read: Vec<Untrusted>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HostRow {
    name: String,
    cpu_percent: f64,
    memory: String,
    disk: String,
    memory_percent: f64,
    disk_percent: f64,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    host: String,
    name: String,
    cpu_percent: Option<f64>,
    memory: Option<String>,
    /// Received and sent, or read and written, since the container was started.
    transferred: Option<String>,
    size: Option<String>,
    /// What it is ranked by, as a number.
    bytes: i64,
}

/// A listed container. Arcane 3 measures each one itself if the list is sorted by a measure.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Measured {
    id: String,
    names: Vec<String>,
    state: Status,
    resource_sample: Option<Sample>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sample {
    cpu_percent: f64,
    memory_usage_bytes: i64,
    memory_limit_bytes: i64,
    network_rx_bytes: i64,
    network_tx_bytes: i64,
    block_read_bytes: i64,
    block_write_bytes: i64,
}

/// A container with what it uses, or a volume with its size.
struct User {
    host: String,
    name: String,
    usage: ContainerUsage,
    size: i64,
}

pub async fn top(cx: Reader, args: Args) -> Result<Top> {
    let survey = Survey::new();
    let found = survey
        .each_host(&cx, &args.environment_id, |visit| measure(visit, args.by))
        .await?;
    let (hosts, users): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let mut users: Vec<User> = users.into_iter().flatten().collect();
    let (measured, mut items) = (users.len(), Vec::new());
    // With no measure given, those that lead in memory follow those that lead in CPU.
    let mut leaders = indexmap::IndexSet::new();
    for measure in args
        .by
        .map_or(vec![Measure::Cpu, Measure::Memory], |by| vec![by])
    {
        users.sort_by(|a, b| b.amount(measure).total_cmp(&a.amount(measure)));
        let new = users
            .iter()
            .take(args.count)
            .filter(|user| leaders.insert((user.host.clone(), user.name.clone())));
        items.extend(new.map(|user| user.row(measure)));
    }
    Ok(Top {
        hosts: hosts.into_iter().flatten().collect(),
        items,
        measured,
        not_read: survey.not_read(),
    })
}

async fn measure(visit: Visit<'_>, by: Option<Measure>) -> Result<(Option<HostRow>, Vec<User>)> {
    let users = match by {
        Some(Measure::Disk) => volumes(&visit).await?,
        _ => Vec::new(),
    };
    let containers = match by {
        Some(Measure::Disk) => Vec::new(),
        _ => {
            visit
                .cx
                .list(
                    Measured::LIST,
                    json!({"sort": "cpuUsage", "includeHidden": true}),
                )
                .await?
        }
    };
    let running = containers
        .iter()
        .filter(|container| container.state == Status::Running);
    let running = running
        .map(|container| (container.name().to_owned(), container))
        .collect();
    let (host, containers) = tokio::join!(
        visit.part("usage of", HostUsage::measure(&visit.cx)),
        visit.each("usage of", running, |container| user(&visit, container)),
    );
    let host = host.map(|usage| HostRow {
        name: visit.host.clone(),
        cpu_percent: usage.cpu_percent(),
        memory: usage.memory().to_string(),
        disk: usage.disk().to_string(),
        memory_percent: usage.memory().percent(),
        disk_percent: usage.disk().percent(),
    });
    Ok((host, users.into_iter().chain(containers).collect()))
}

async fn user(visit: &Visit<'_>, container: &Measured) -> Result<User> {
    let usage = match &container.resource_sample {
        Some(sample) => ContainerUsage {
            cpu_percent: to_tenths(sample.cpu_percent),
            processes: None,
            bytes: Bytes {
                memory: sample.memory_usage_bytes,
                memory_limit: sample.memory_limit_bytes,
                received: sample.network_rx_bytes,
                sent: sample.network_tx_bytes,
                disk_read: sample.block_read_bytes,
                disk_written: sample.block_write_bytes,
            },
        },
        None => ContainerUsage::measure(&visit.cx, &container.id).await?,
    };
    Ok(User {
        host: visit.host.clone(),
        name: container.name().to_owned(),
        usage,
        size: 0,
    })
}

async fn volumes(visit: &Visit<'_>) -> Result<Vec<User>> {
    let user = |(name, size)| User {
        host: visit.host.clone(),
        name,
        usage: ContainerUsage::default(),
        size,
    };
    Ok(VolumeSize::all(&visit.cx)
        .await?
        .into_iter()
        .map(user)
        .collect())
}

impl Measured {
    const LIST: List<Self> = List::new("container.list");

    fn name(&self) -> &str {
        self.names
            .first()
            .map_or(&self.id, |name| name.trim_start_matches('/'))
    }
}

impl User {
    fn amount(&self, measure: Measure) -> f64 {
        match measure {
            Measure::Cpu => self.usage.cpu_percent,
            _ => self.bytes(measure) as f64,
        }
    }

    fn bytes(&self, measure: Measure) -> i64 {
        let counted = &self.usage.bytes;
        match measure {
            Measure::Cpu | Measure::Memory => counted.memory,
            Measure::Network => counted.received + counted.sent,
            Measure::Io => counted.disk_read + counted.disk_written,
            Measure::Disk => self.size,
        }
    }

    fn row(&self, measure: Measure) -> Row {
        let (amount, memory) = (Some(bytes(self.bytes(measure))), self.usage.memory());
        let row = Row {
            host: self.host.clone(),
            name: self.name.clone(),
            bytes: self.bytes(measure),
            ..Row::default()
        };
        match measure {
            Measure::Cpu | Measure::Memory => Row {
                cpu_percent: Some(self.usage.cpu_percent),
                memory: if memory.is_nearly_full() {
                    Some(memory.to_string())
                } else {
                    amount
                },
                ..row
            },
            Measure::Network | Measure::Io => Row {
                transferred: amount,
                ..row
            },
            Measure::Disk => Row {
                size: amount,
                ..row
            },
        }
    }
}
