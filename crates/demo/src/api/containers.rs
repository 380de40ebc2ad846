//! Containers.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::paging::{Page, Source};
use super::time::since;
use super::{Answer, Call, INTERNAL_LABEL, data, done, updates, volumes};
use crate::compose::{Mount, Port, Service, assignments};
use crate::host::{
    Container, FILES_LABEL, FOLDER_LABEL, Health, Host, PROJECT_LABEL, Phase, SERVICE_LABEL,
    daemon_error,
};
use crate::json::{text, with, without_nulls};

const HIDDEN_LABEL: &str = "com.getarcaneapp.arcane.hidden";

pub fn list(host: &mut Host, call: &Call) -> Answer {
    let standalone = call.query("standalone").parse::<bool>().ok();
    let wanted = host.containers.iter().rev().filter(|container| {
        (container.label(INTERNAL_LABEL).is_empty() || call.flag("includeInternal"))
            && (!is_hidden(host, container) || call.flag("includeHidden"))
            && standalone
                .is_none_or(|standalone| standalone == container.label(PROJECT_LABEL).is_empty())
    });
    let rows = wanted.map(|container| summary(host, container));
    let page = Page::of(
        rows.filter(|row| updates::passes_filter(row, call)),
        Source::Docker,
        call,
    );
    let groups = (call.query("groupBy") == "project").then(|| groups(&page.rows));
    page.reply_with(json!({ "counts": status_counts(host), "groups": groups }))
}

pub fn counts(host: &mut Host, _: &Call) -> Answer {
    data(status_counts(host))
}

pub fn get(host: &mut Host, call: &Call) -> Answer {
    data(details(host, host.container(call.path("containerId"))?))
}

/// Also starts it.
pub fn create(host: &mut Host, call: &Call) -> Answer {
    let (body, config) = (&call.body, &call.body["hostConfig"]);
    let either =
        |first: &Value, second: &Value| if first.is_null() { second } else { first }.clone();
    let short_ports = call
        .field::<BTreeMap<String, String>>("ports")
        .into_iter()
        .map(|(inner, outer)| format!("{outer}:{inner}"));
    let bindings = config["portBindings"].as_object().into_iter().flatten();
    let bindings = bindings.map(|(inner, outer)| {
        format!(
            "{}:{}:{inner}",
            text(&outer[0]["hostIp"]),
            text(&outer[0]["hostPort"])
        )
    });
    let service = json!({
        "image": body["image"], "entrypoint": body["entrypoint"], "labels": body["labels"],
        "ports": short_ports.chain(bindings).collect::<Vec<_>>(),
        "command": either(&body["command"], &body["cmd"]),
        "environment": either(&body["environment"], &body["env"]),
        "volumes": either(&body["volumes"], &config["binds"]),
        "restart": either(&body["restartPolicy"], &config["restartPolicy"]["name"]),
        "network_mode": either(&config["networkMode"], &body["networks"][0]),
        "privileged": either(&body["privileged"], &config["privileged"]),
        "mem_limit": either(&body["memory"], &config["memory"]),
    });
    let name: String = call.field("name");
    let id = host.create_container(&name, Service::parse(service, "/")?)?;
    if let Err(cause) = host.start(&id) {
        host.remove_container(&id)?;
        return Err(cause.into());
    }
    host.add_event("container.create", &id, &name);
    let status = host.container(&id)?.phase().name();
    data(
        json!({ "id": id, "name": name, "image": body["image"], "status": status, "created": host.now().to_string() }),
    )
}

pub fn start(host: &mut Host, call: &Call) -> Answer {
    act(host, call, "start", "started", Host::start)
}

pub fn stop(host: &mut Host, call: &Call) -> Answer {
    act(host, call, "stop", "stopped", |host, id| host.stop(id, 0))
}

pub fn restart(host: &mut Host, call: &Call) -> Answer {
    act(host, call, "restart", "restarted", Host::restart)
}

pub fn kill(host: &mut Host, call: &Call) -> Answer {
    act(host, call, "kill", "killed", |host, id| {
        match call.query("signal").trim_start_matches("SIG") {
            _ if !host.container(id)?.phase().is_up() => {
                Err(daemon_error(format!("container {id} is not running")))
            }
            "" | "KILL" | "9" => host.stop(id, 137),
            "TERM" | "15" | "INT" | "2" | "QUIT" | "3" => host.stop(id, 0),
            _ => Ok(()),
        }
    })
}

pub fn pause(host: &mut Host, call: &Call) -> Answer {
    act(host, call, "pause", "paused", |host, id| {
        toggle_pause(host, id, Phase::Running)
    })
}

pub fn unpause(host: &mut Host, call: &Call) -> Answer {
    act(host, call, "unpause", "unpaused", |host, id| {
        toggle_pause(host, id, Phase::Paused)
    })
}

pub fn delete(host: &mut Host, call: &Call) -> Answer {
    act(host, call, "delete", "deleted", |host, id| {
        if host.container(id)?.phase().is_up() && !call.flag("force") {
            let advice = "stop the container before removing or force remove";
            return Err(daemon_error(format!(
                "cannot remove container {id}: container is running: {advice}"
            )));
        }
        let service = host.remove_container(id)?.service;
        if call.flag("volumes") {
            // Unlike `docker rm --volumes`, Arcane takes the named ones too.
            host.prune_volumes(|name, _| service.named_volumes().any(|own| own == name));
        }
        Ok(())
    })
}

/// 3.x lets a label keep a container out of its lists.
fn is_hidden(host: &Host, container: &Container) -> bool {
    container.label(HIDDEN_LABEL) == "true" && !host.version.is_before([3, 0, 0])
}

fn act(
    host: &mut Host,
    call: &Call,
    verb: &str,
    participle: &str,
    action: impl FnOnce(&mut Host, &str) -> Result<(), String>,
) -> Answer {
    let container = host.container(call.path("containerId"))?;
    let (id, name) = (container.id.clone(), container.name.clone());
    action(host, &id)?;
    done(
        host,
        &format!("container.{verb}"),
        &id,
        &name,
        &format!("Container {participle} successfully"),
    )
}

fn toggle_pause(host: &mut Host, id: &str, from: Phase) -> Result<(), String> {
    let process = host
        .container_mut(id)?
        .process
        .as_mut()
        .filter(|process| process.state().phase == from);
    process
        .ok_or_else(|| daemon_error(format!("container {id} is not {}", from.name())))?
        .paused ^= true;
    Ok(())
}

fn status_counts(host: &Host) -> Value {
    let (running, total) = (
        host.container_ids(|container| container.phase() == Phase::Running)
            .len(),
        host.containers.len(),
    );
    json!({ "runningContainers": running, "stoppedContainers": total - running, "totalContainers": total })
}

fn groups(rows: &[Value]) -> Vec<Value> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        groups
            .entry(
                row["labels"][PROJECT_LABEL]
                    .as_str()
                    .unwrap_or("No Project"),
            )
            .or_default()
            .push(row);
    }
    groups
        .into_iter()
        .map(|(name, items)| json!({ "groupName": name, "items": items }))
        .collect()
}

fn summary(host: &Host, container: &Container) -> Value {
    // Once the tag has moved on, Docker lists the image by its ID.
    let image = &container.service.image;
    let is_current = host
        .image(image)
        .is_ok_and(|current| current.id == container.image_id);
    let row = json!({
        "id": container.id, "names": [container.name], "image": if is_current { image } else { &container.image_id },
        "command": container.argv().join(" "), "created": container.created.as_second(),
        "state": container.phase().name(), "status": status(container), "hostConfig": { "networkMode": container.network() },
        "updateInfo": updates::info(host, image).filter(|_| is_current),
    });
    with(without_nulls(row), common(host, container))
}

fn details(host: &Host, container: &Container) -> Value {
    let (service, state, health) = (&container.service, container.state(), container.health());
    let time = |time: Option<Timestamp>| {
        time.map_or("0001-01-01T00:00:00Z".to_owned(), |time| time.to_string())
    };
    let check = service.get("healthcheck");
    let interval = text(&check["interval"])
        .parse::<SignedDuration>()
        .ok()
        .map(|interval| interval.as_nanos() as i64);
    let compose_info = json!({
        "projectName": container.label(PROJECT_LABEL), "serviceName": container.label(SERVICE_LABEL),
        "workingDir": container.label(FOLDER_LABEL),
        "configFiles": container.label(FILES_LABEL),
    });
    let details = json!({
        "id": container.id, "name": container.name, "image": service.image, "created": container.created.to_string(),
        "state": without_nulls(json!({
            "status": state.phase.name(), "running": state.phase.is_up(),
            "exitCode": (state.exit_code != 0).then_some(state.exit_code),
            "startedAt": time(state.started), "finishedAt": time(state.finished), "health": health.map(health_report),
        })),
        "config": without_nulls(json!({
            "env": assignments(&service.environment),
            "cmd": service.command, "entrypoint": service.entrypoint, "user": service.get("user"),
            "healthcheck": check.is_object().then(|| {
                without_nulls(json!({ "test": check["test"], "interval": interval, "retries": check["retries"] }))
            }),
        })),
        "hostConfig": without_nulls(json!({
            "restartPolicy": service.restart_policy(), "privileged": service.get("privileged"), "memory": service.memory_limit(),
        })),
        "composeInfo": (!container.label(PROJECT_LABEL).is_empty()).then_some(compose_info),
    });
    with(without_nulls(details), common(host, container))
}

/// The fields that a row and the details share.
fn common(host: &Host, container: &Container) -> Value {
    let network_id = host
        .network(container.network())
        .ok()
        .map(|network| &network.id);
    let endpoint =
        without_nulls(json!({ "networkId": network_id, "ipAddress": host.address(container) }));
    json!({
        "imageId": container.image_id, "labels": container.service.labels,
        "ports": container.published_ports().map(port).collect::<Vec<_>>(),
        "mounts": container.service.volumes.iter().map(mount).collect::<Vec<_>>(),
        "networkSettings": { "networks": { container.network(): endpoint } },
    })
}

fn port(port: &Port) -> Value {
    let ip = if port.host_ip.is_empty() {
        "0.0.0.0"
    } else {
        &port.host_ip
    };
    json!({ "ip": ip, "privatePort": port.target, "publicPort": port.published.parse::<u16>().ok(), "type": port.protocol })
}

fn mount(mount: &Mount) -> Value {
    let row = json!({ "type": mount.kind, "source": mount.source, "destination": mount.target, "rw": !mount.read_only });
    let volume = json!({ "name": mount.source, "source": volumes::mountpoint(&mount.source), "driver": "local" });
    if mount.is_volume() {
        with(row, volume)
    } else {
        row
    }
}

fn health_report(health: Health) -> Value {
    let now = Timestamp::now();
    let log = (0..5).rev().map(|checks_ago| {
        let time = health
            .interval
            .checked_mul(checks_ago)
            .and_then(|ago| now.checked_sub(ago).ok())
            .unwrap_or(now)
            .to_string();
        json!({ "start": time, "end": time, "exitCode": health.exit_code, "output": health.output })
    });
    json!({ "status": health.status(), "failingStreak": health.failing_streak, "log": log.collect::<Vec<_>>() })
}

/// The line that `docker ps` shows.
fn status(container: &Container) -> String {
    let state = container.state();
    let (uptime, downtime) = (since(state.started), since(state.finished));
    match (state.phase, container.health()) {
        (Phase::Created, _) => "Created".to_owned(),
        (Phase::Running, None) => format!("Up {uptime}"),
        (Phase::Running, Some(health)) => format!("Up {uptime} ({})", health.status()),
        (Phase::Paused, _) => format!("Up {uptime} (Paused)"),
        (Phase::Restarting, _) => format!("Restarting ({}) {downtime} ago", state.exit_code),
        (Phase::Exited, _) => format!("Exited ({}) {downtime} ago", state.exit_code),
    }
}
