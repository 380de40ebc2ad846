//! Arcane itself, its environments, and what concerns a whole host.

use serde_json::{Value, json};

use super::paging::{Page, Source};
use super::time::prune_cutoff;
use super::{Answer, Call, Fault, Reply, data, images};
use crate::host::{CPUS, Host, MEMORY, Phase};
use crate::json::{text, with};
use crate::version::Version;
use crate::world::World;

pub fn health(_: &mut World, _: &Call) -> Answer {
    Ok(Reply::Json(json!({ "status": "UP" })))
}

pub fn app_version(world: &mut World, _: &Call) -> Answer {
    Ok(Reply::Json(version_info(world.version)))
}

pub fn version_check(world: &mut World, _: &Call) -> Answer {
    Ok(Reply::Json(
        json!({ "currentVersion": world.version.0, "updateAvailable": false }),
    ))
}

pub fn host_version(host: &mut Host, _: &Call) -> Answer {
    data(version_info(host.version))
}

pub fn environments(world: &mut World, call: &Call) -> Answer {
    Page::of(
        world.hosts.iter().map(environment_row),
        Source::Database,
        call,
    )
    .reply()
}

pub fn environment(world: &mut World, call: &Call) -> Answer {
    data(environment_row(
        world
            .host(call.path("id"))
            .ok_or(Fault::problem(404, "Environment not found"))?,
    ))
}

/// Says "online" even when the daemon is dead.
pub fn test_connection(host: &mut Host, _: &Call) -> Answer {
    data(json!({ "id": host.id, "status": "online" }))
}

pub fn docker_info(host: &mut Host, _: &Call) -> Answer {
    let count = |phases: &[Phase]| {
        host.container_ids(|container| phases.contains(&container.phase()))
            .len()
    };
    Ok(Reply::Json(json!({
        "success": true, "Name": host.hostname(), "ServerVersion": "28.3.2", "apiVersion": "1.51",
        "OperatingSystem": "Debian GNU/Linux 12 (simulated)", "OSType": "linux", "Architecture": "x86_64",
        "KernelVersion": "6.1.0-37-amd64", "NCPU": CPUS, "MemTotal": MEMORY, "SystemTime": host.now().to_string(),
        "Driver": "overlay2", "LoggingDriver": "json-file", "DockerRootDir": "/var/lib/docker",
        "Containers": host.containers.len(), "ContainersRunning": count(&[Phase::Running, Phase::Restarting]),
        "ContainersPaused": count(&[Phase::Paused]), "ContainersStopped": count(&[Phase::Created, Phase::Exited]),
        "Images": host.images.len(), "HttpProxy": "", "HttpsProxy": "", "Warnings": null,
        "Swarm": { "LocalNodeState": if host.in_swarm { "active" } else { "inactive" }, "ControlAvailable": host.in_swarm },
    })))
}

/// Like Arcane's, the reply tells nothing of what went.
pub fn prune(host: &mut Host, call: &Call) -> Answer {
    let asked = |what: &str| {
        Some(&call.body[what]).filter(|options| !["", "none"].contains(&&*text(&options["mode"])))
    };
    if let Some(options) = asked("containers") {
        let cutoff = prune_cutoff(options)?;
        host.containers
            .retain(|container| container.phase().is_up() || container.created > cutoff);
    }
    if let Some(options) = asked("images") {
        images::prune_by(host, options)?;
    }
    if asked("volumes").is_some() {
        host.prune_volumes(|_, _| true);
    }
    if let Some(options) = asked("networks") {
        let cutoff = prune_cutoff(options)?;
        host.prune_networks(|network| network.created <= cutoff);
    }
    let activity = host.record("system.prune", "system", "system", "System prune completed");
    data(json!({ "success": true, "spaceReclaimed": 0, "activityId": activity }))
}

pub fn vulnerabilities(host: &mut Host, _: &Call) -> Answer {
    let nothing =
        json!({ "critical": 0, "high": 0, "medium": 0, "low": 0, "unknown": 0, "total": 0 });
    data(json!({ "totalImages": host.images.len(), "scannedImages": 0, "summary": nothing }))
}

fn version_info(Version(version): Version) -> Value {
    json!({
        "currentVersion": version, "displayVersion": format!("{version} (simulated)"), "revision": "demo",
        "shortRevision": "demo", "isSemverVersion": true, "updateAvailable": false,
    })
}

fn environment_row(host: &Host) -> Value {
    let status = if host.online { "online" } else { "offline" };
    let row = json!({ "id": host.id, "name": host.name, "apiUrl": host.url, "status": status, "enabled": true, "isEdge": false });
    with(
        row,
        json!({ "lastSeen": host.online.then(|| host.now().to_string()) }),
    )
}
