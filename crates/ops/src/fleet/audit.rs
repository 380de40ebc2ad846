//! `fleet.audit`: risky settings on every host. What could not be checked is said, never passed as clean.

use std::collections::{BTreeMap, BTreeSet};

use arcane_catalog::names::split_tag;
use arcane_common::text::listed;
use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Reader, host_failure};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::checkpoint::is_system_path;
use crate::model::{Backup, Container, ContainerRow, ImageRow, Status, Volume};

const MAX_NAMES: usize = 12;
const MAX_CAUSES_CHARS: usize = 600;
/// MSSQL, Oracle, etcd, MySQL, PostgreSQL, CouchDB, Redis, Neo4j, InfluxDB, ClickHouse, Cassandra,
/// Elasticsearch, Memcached and MongoDB.
const DATABASE_PORTS: [i64; 14] = [
    1433, 1521, 2379, 3306, 5432, 5984, 6379, 7687, 8086, 8123, 9042, 9200, 11211, 27017,
];
/// Mounting one of these gives away the host or its secrets.
const SENSITIVE_FOLDERS: [&str; 12] = [
    "",
    "/etc",
    "/root",
    "/home",
    "/proc",
    "/sys",
    "/dev",
    "/boot",
    "/run",
    "/var",
    "/var/run",
    "/var/lib/docker",
];
const SENSITIVE_ENDINGS: [&str; 6] = [
    "/.ssh",
    "/.aws",
    "/.kube",
    "/.docker",
    "/etc/shadow",
    "/etc/ssh",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    environment_id: String,
    #[serde(default)]
    all_names: bool,
}

#[derive(Serialize)]
pub struct Audit {
    items: Vec<Row>,
    audited: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    severity: &'static str,
    host: String,
    finding: &'static str,
    #[serde(rename = "where")]
    subjects: Subjects,
    count: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Subjects {
    Names(String),
    Causes(Untrusted),
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    Privileged,
    DockerSocket,
    SensitiveMount,
    OpenDatabase,
    CriticalVulnerabilities,
    HostNetwork,
    NoBackup,
    FloatingTag,
    NoRestartPolicy,
    NoHealthCheck,
    NotScanned,
    NotChecked,
}

impl Risk {
    fn severity_and_title(self) -> (&'static str, &'static str) {
        match self {
            Self::Privileged => ("high", "privileged"),
            Self::DockerSocket => ("high", "Docker socket mounted"),
            Self::SensitiveMount => ("high", "sensitive host path mounted"),
            Self::OpenDatabase => ("high", "database port open to all addresses"),
            Self::CriticalVulnerabilities => ("high", "critical vulnerabilities"),
            Self::HostNetwork => ("medium", "host networking"),
            Self::NoBackup => ("medium", "data without a backup in Arcane"),
            Self::FloatingTag => ("low", "floating image tag"),
            Self::NoRestartPolicy => ("low", "no restart policy"),
            Self::NoHealthCheck => ("low", "no health check"),
            Self::NotScanned => ("unknown", "not scanned for vulnerabilities"),
            Self::NotChecked => ("unknown", "not checked"),
        }
    }
}

/// A risk and where it is. For `NotChecked` that is a cause, which can quote Arcane.
type Finding = (Risk, String);

pub async fn audit(cx: Reader, args: Args) -> Result<Audit> {
    let mut grouped: BTreeMap<(Risk, String), BTreeSet<String>> = BTreeMap::new();
    let mut audited = Vec::new();
    for (host, findings) in cx.each_host(&args.environment_id, of_host).await? {
        if findings.is_ok() {
            audited.push(host.name.clone());
        }
        for (risk, subject) in findings.unwrap_or_else(|error| vec![unchecked("the host", &error)])
        {
            grouped
                .entry((risk, host.name.clone()))
                .or_default()
                .insert(subject);
        }
    }
    let max_names = if args.all_names {
        usize::MAX
    } else {
        MAX_NAMES
    };
    let row = |((risk, host), subjects): ((Risk, String), BTreeSet<String>)| {
        let (severity, finding) = risk.severity_and_title();
        let (count, text) = (subjects.len(), listed(&Vec::from_iter(subjects), max_names));
        let subjects = match risk {
            Risk::NotChecked => Subjects::Causes(Untrusted::new(text).at_most(MAX_CAUSES_CHARS)),
            _ => Subjects::Names(text),
        };
        Row {
            severity,
            host,
            finding,
            subjects,
            count,
        }
    };
    Ok(Audit {
        items: grouped.into_iter().map(row).collect(),
        audited,
    })
}

async fn of_host(cx: Reader) -> Result<Vec<Finding>> {
    let mut containers = ContainerRow::all(&cx).await?;
    containers.retain(|container| !container.labels.is_internal());
    let (of_containers, backups, images) = tokio::join!(
        join_all(containers.iter().map(|listed| inspect(&cx, listed))),
        backups(&cx),
        vulnerabilities(&cx)
    );
    Ok([
        of_containers.concat(),
        or_unchecked("backups", backups),
        or_unchecked("vulnerabilities", images),
    ]
    .concat())
}

async fn inspect(cx: &Reader, listed: &ContainerRow) -> Vec<Finding> {
    let inspected = Container::get(cx, &listed.id).await;
    or_unchecked(
        "some containers",
        inspected.map(|inspected| of_container(listed, &inspected)),
    )
}

fn or_unchecked(what: &str, findings: Result<Vec<Finding>>) -> Vec<Finding> {
    match findings {
        // It has gone since the list was read.
        Err(error) if error.fault() == Fault::NotFound => Vec::new(),
        other => other.unwrap_or_else(|error| vec![unchecked(what, &error)]),
    }
}

fn unchecked(what: &str, error: &Error) -> Finding {
    (
        Risk::NotChecked,
        format!("{what}: {}", host_failure(error).unscrubbed()),
    )
}

fn of_container(listed: &ContainerRow, inspected: &Container) -> Vec<Finding> {
    let (name, image, is_running) = (
        listed.name(),
        &inspected.image,
        listed.state == Status::Running,
    );
    let flags = [
        (Risk::Privileged, inspected.host_config.privileged),
        (Risk::HostNetwork, listed.host_config.network_mode == "host"),
        // Swarm restarts its tasks itself.
        (
            Risk::NoRestartPolicy,
            is_running && !listed.labels.is_swarm_task() && !inspected.host_config.restarts(),
        ),
        (
            Risk::NoHealthCheck,
            is_running && inspected.state.health.is_none(),
        ),
    ];
    let mut findings: Vec<Finding> = flags
        .into_iter()
        .filter(|(_, holds)| *holds)
        .map(|(risk, _)| (risk, name.to_owned()))
        .collect();
    if !image.contains("sha256:") && !split_tag(image).1.contains(|c: char| c.is_ascii_digit()) {
        findings.push((Risk::FloatingTag, image.clone()));
    }
    for mount in &inspected.mounts {
        let Some(path) = &mount.host_path else {
            continue;
        };
        let source = path.trim_end_matches('/');
        if ["docker.sock", "podman.sock", "containerd.sock"]
            .iter()
            .any(|socket| source.ends_with(socket))
        {
            findings.push((Risk::DockerSocket, name.to_owned()));
        } else if SENSITIVE_FOLDERS.contains(&source)
            || SENSITIVE_ENDINGS
                .iter()
                .any(|ending| source.ends_with(ending))
        {
            findings.push((
                Risk::SensitiveMount,
                format!(
                    "{name} ({path}{})",
                    if mount.is_writable { "" } else { ", ro" }
                ),
            ));
        } else if mount.is_writable && !is_system_path(source) && !listed.is_arcane() {
            // Arcane backs up only volumes.
            findings.push((Risk::NoBackup, source.to_owned()));
        }
    }
    for port in &listed.ports {
        let is_open = port.public_port > 0 && ["", "0.0.0.0", "::"].contains(&port.ip.as_str());
        if is_open && DATABASE_PORTS.contains(&port.private_port) {
            findings.push((Risk::OpenDatabase, format!("{name} ({})", port.public_port)));
        }
    }
    findings
}

async fn backups(cx: &Reader) -> Result<Vec<Finding>> {
    let mut volumes = cx.list(Volume::LIST, json!({})).await?;
    volumes.retain(|volume| !volume.is_anonymous() && !volume.is_arcanes());
    let check = async |Volume { name, .. }: Volume| {
        let backups = cx.list(Backup::LIST, json!({"volumeName": name})).await;
        let finding = |backups: Vec<Backup>| {
            Vec::from_iter(
                backups
                    .iter()
                    .all(Backup::has_failed)
                    .then_some((Risk::NoBackup, name)),
            )
        };
        or_unchecked("some backups", backups.map(finding))
    };
    Ok(join_all(volumes.into_iter().map(check)).await.concat())
}

async fn vulnerabilities(cx: &Reader) -> Result<Vec<Finding>> {
    let mut images = ImageRow::all(cx).await?;
    images.retain(|image| image.in_use);
    let critical = images
        .iter()
        .filter(|image| image.critical_vulnerabilities() > 0);
    let mut findings: Vec<Finding> = critical
        .map(|image| {
            (
                Risk::CriticalVulnerabilities,
                format!(
                    "{} ({})",
                    image.names()[0],
                    image.critical_vulnerabilities()
                ),
            )
        })
        .collect();
    let unscanned = images.iter().filter(|image| !image.is_scanned()).count();
    if unscanned > 0 {
        findings.push((
            Risk::NotScanned,
            format!("{unscanned} of {} images in use", images.len()),
        ));
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::testing::{container, container_row, patched};

    fn risks(mode: &str, ip: &str, inspected: Value) -> Vec<Risk> {
        let ports = json!([{"ip": ip, "privatePort": 5432, "publicPort": 15432}]);
        let listed = patched(
            container_row("db"),
            json!({"hostConfig": {"networkMode": mode}, "ports": ports}),
        );
        let inspected = patched(container("db"), inspected);
        let findings = of_container(
            &serde_json::from_value(listed).unwrap(),
            &serde_json::from_value(inspected).unwrap(),
        );
        BTreeSet::from_iter(findings.into_iter().map(|(risk, _)| risk))
            .into_iter()
            .collect()
    }

    fn bind(source: &str) -> Value {
        json!({"type": "bind", "source": source, "destination": "/x", "rw": true})
    }

    #[test]
    fn a_risky_container_fails_every_check_and_a_careful_one_none() {
        use Risk::*;
        let risky = json!({"image": "localhost:5000/db", "hostConfig": {"privileged": true}, "mounts": [bind("/"), bind("/run/docker.sock")]});
        let all = [
            Privileged,
            DockerSocket,
            SensitiveMount,
            OpenDatabase,
            HostNetwork,
            FloatingTag,
            NoRestartPolicy,
            NoHealthCheck,
        ];
        assert_eq!(risks("host", "0.0.0.0", risky), all);

        let health = json!({"status": "healthy", "failingStreak": 0});
        let careful = json!({"image": "db:16", "state": {"health": health}, "hostConfig": {"restartPolicy": "always"}, "mounts": [bind("/etc/localtime")]});
        assert_eq!(risks("bridge", "127.0.0.1", careful), []);
    }
}
