//! `fleet.audit`: risky settings on every host. What could not be checked is said, never passed as clean.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::docker;
use crate::json::Json;
use crate::output::listed;
use crate::pipeline::{Step, each_host, host_failure};
use crate::{Fault, Result};

const MAX_NAMES: usize = 12;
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
            Self::NoBackup => ("medium", "volume without a backup in Arcane"),
            Self::FloatingTag => ("low", "floating image tag"),
            Self::NoRestartPolicy => ("low", "no restart policy"),
            Self::NoHealthCheck => ("low", "no health check"),
            Self::NotScanned => ("unknown", "not scanned for vulnerabilities"),
            Self::NotChecked => ("unknown", "not checked"),
        }
    }
}

type Finding = (Risk, String);

pub(crate) async fn run(step: &Step) -> Result<Value> {
    let mut grouped: BTreeMap<(Risk, String), Vec<String>> = BTreeMap::new();
    let mut hosts = Vec::new();
    for (host, findings) in each_host(step, step.arg("environmentId"), audit).await? {
        hosts.extend(findings.is_ok().then(|| host.name.clone()));
        for (check, subject) in findings.unwrap_or_else(|error| {
            vec![(
                Risk::NotChecked,
                format!("the host: {}", host_failure(&error)),
            )]
        }) {
            let subjects = grouped.entry((check, host.name.clone())).or_default();
            subjects.push(if check == Risk::NotChecked {
                step.scrub(&subject)
            } else {
                subject
            });
        }
    }
    let max_names = if step.args.flag("allNames") {
        usize::MAX
    } else {
        MAX_NAMES
    };
    let rows = grouped.into_iter().map(|((check, host), mut subjects)| {
        subjects.sort();
        subjects.dedup();
        let (severity, title) = check.severity_and_title();
        json!({"severity": severity, "host": host, "finding": title, "where": listed(&subjects, max_names)})
    });
    Ok(json!({"items": rows.collect::<Vec<_>>(), "audited": hosts}))
}

async fn audit(step: Step) -> Result<Vec<Finding>> {
    // Only names, paths and ports are passed on.
    let step = &step.raw();
    let containers = step.all("container.list", json!({})).await?;
    let inspect = async |listed: &Value| {
        let inspected = step
            .call("container.get", json!({"containerId": listed["id"]}))
            .await;
        or_unchecked(
            "some containers",
            inspected.map(|inspected| of_container(listed, &inspected)),
        )
    };
    let (of_containers, backups, images) = tokio::join!(
        join_all(containers.iter().map(inspect)),
        backups(step),
        vulnerabilities(step)
    );
    Ok([
        of_containers.concat(),
        or_unchecked("backups", backups),
        or_unchecked("vulnerabilities", images),
    ]
    .concat())
}

fn or_unchecked(what: &str, findings: Result<Vec<Finding>>) -> Vec<Finding> {
    match findings {
        // It has gone since the list was read.
        Err(error) if error.fault() == Fault::NotFound => Vec::new(),
        other => other.unwrap_or_else(|error| {
            vec![(
                Risk::NotChecked,
                format!("{what}: {}", host_failure(&error)),
            )]
        }),
    }
}

fn of_container(listed: &Value, inspected: &Value) -> Vec<Finding> {
    let name = docker::name(listed);
    let image = inspected.text("image");
    let is_running = listed["state"] == "running";
    // Swarm restarts its tasks itself.
    let is_task = !listed.text(docker::TASK_LABEL).is_empty();
    let has_health_check = inspected["state"]["health"].is_object();
    let is_pinned = image.contains("sha256:")
        || docker::split_tag(image)
            .1
            .contains(|c: char| c.is_ascii_digit());
    let flags = [
        (Risk::Privileged, inspected.flag("hostConfig.privileged")),
        (
            Risk::HostNetwork,
            listed.at("hostConfig.networkMode") == "host",
        ),
        (
            Risk::NoRestartPolicy,
            is_running
                && !is_task
                && ["", "no"].contains(&inspected.text("hostConfig.restartPolicy")),
        ),
        (Risk::NoHealthCheck, is_running && !has_health_check),
    ];
    let mut findings: Vec<Finding> = flags
        .into_iter()
        .filter(|(_, holds)| *holds)
        .map(|(check, _)| (check, name.to_owned()))
        .collect();
    findings.extend((!is_pinned).then(|| (Risk::FloatingTag, image.to_owned())));

    for mount in inspected
        .list("mounts")
        .iter()
        .filter(|mount| mount["type"] == "bind")
    {
        let source = mount.text("source").trim_end_matches('/');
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
                    "{name} ({}{})",
                    mount.text("source"),
                    if mount.flag("rw") { "" } else { ", ro" }
                ),
            ));
        }
    }
    let is_open = |port: &&Value| {
        port.number("publicPort") > 0 && ["", "0.0.0.0", "::"].contains(&port.text("ip"))
    };
    let open_databases = listed
        .list("ports")
        .iter()
        .filter(is_open)
        .filter(|port| DATABASE_PORTS.contains(&port.number("privatePort")));
    findings.extend(open_databases.map(|port| {
        (
            Risk::OpenDatabase,
            format!("{name} ({})", port["publicPort"]),
        )
    }));
    findings
}

async fn backups(step: &Step) -> Result<Vec<Finding>> {
    let volumes = step.whole_list("volume.list", json!({})).await?;
    let worth_keeping = volumes
        .iter()
        .filter(|volume| !docker::is_anonymous(volume) && !docker::is_arcanes_volume(volume));
    let check = async |volume: &Value| {
        let backups = step
            .call("volume_backup.list", json!({"volumeName": volume["name"]}))
            .await;
        let has_none = |backups: Value| {
            backups
                .list("items")
                .iter()
                .all(|backup| backup["status"] == "failed")
        };
        let finding = |has_none: bool| {
            Vec::from_iter(has_none.then(|| (Risk::NoBackup, volume.text("name").to_owned())))
        };
        or_unchecked("some backups", backups.map(has_none).map(finding))
    };
    Ok(join_all(worth_keeping.map(check)).await.concat())
}

async fn vulnerabilities(step: &Step) -> Result<Vec<Finding>> {
    let images = step.all("image.list", json!({})).await?;
    let in_use: Vec<&Value> = images.iter().filter(|image| image.flag("inUse")).collect();
    let unscanned = in_use
        .iter()
        .filter(|image| image.at("vulnerabilityScan.status") != "completed")
        .count();
    let critical = in_use.iter().filter_map(|image| {
        let count = image.number("vulnerabilityScan.summary.critical");
        let name = image["repoTags"][0]
            .as_str()
            .unwrap_or(crate::output::short_id(image.text("id")));
        (count > 0).then(|| (Risk::CriticalVulnerabilities, format!("{name} ({count})")))
    });
    Ok(critical
        .chain((unscanned > 0).then(|| {
            (
                Risk::NotScanned,
                format!("{unscanned} of {} images in use", in_use.len()),
            )
        }))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_risky_container_fails_every_check_and_a_careful_one_none() {
        let listed = |mode: &str, ip: &str| json!({"names": ["db"], "state": "running", "hostConfig": {"networkMode": mode}, "ports": [{"ip": ip, "privatePort": 5432, "publicPort": 15432}]});
        let bind = |source: &str| json!({"type": "bind", "source": source, "rw": true});
        let risky = json!({"image": "localhost:5000/db", "hostConfig": {"privileged": true}, "mounts": [bind("/"), bind("/run/docker.sock")]});
        let mut failed: Vec<Risk> = of_container(&listed("host", "0.0.0.0"), &risky)
            .into_iter()
            .map(|(check, _)| check)
            .collect();
        failed.sort();
        use Risk::*;
        assert_eq!(
            failed,
            [
                Privileged,
                DockerSocket,
                SensitiveMount,
                OpenDatabase,
                HostNetwork,
                FloatingTag,
                NoRestartPolicy,
                NoHealthCheck
            ]
        );

        let careful = json!({"image": "db:16", "state": {"health": {}}, "hostConfig": {"restartPolicy": "always"}, "mounts": [bind("/etc/localtime")]});
        assert_eq!(of_container(&listed("bridge", "127.0.0.1"), &careful), []);
    }
}
