//! How to read Docker's containers, projects and volumes as Arcane reports them.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;
use crate::{Error, Result};

pub const PROJECT_LABEL: &str = "labels.com.docker.compose.project";
pub const SERVICE_LABEL: &str = "labels.com.docker.compose.service";
pub const TASK_LABEL: &str = "labels.com.docker.swarm.task.id";
/// Where Arcane keeps volume backups unless it is told otherwise.
pub const BACKUP_VOLUME: &str = "arcane-backups";

/// Docker waits at most a minute before it restarts a container.
const LONGEST_RESTART_GAP_SECONDS: i64 = 70;

/// Those services in a project's runtime view that have a container, once for each container.
pub fn deployed_services(project: &Value) -> impl Iterator<Item = &Value> {
    project
        .list("runtimeServices")
        .iter()
        .filter(|service| !service.text("containerId").is_empty())
}

/// The chosen services, checked against the project, or all of its services if none is chosen.
pub fn chosen_services<'v>(project: &'v Value, chosen: Vec<&'v str>) -> Result<Vec<&'v str>> {
    let all: Vec<&str> = project
        .list("runtimeServices")
        .iter()
        .map(|service| service.text("name"))
        .collect();
    match chosen.iter().find(|name| !all.contains(name)) {
        Some(unknown) => Err(
            Error::bad_call(format!("The project has no service {unknown:?}."))
                .hint(format!("It has: {}.", all.join(", "))),
        ),
        None => Ok(if chosen.is_empty() { all } else { chosen }),
    }
}

/// The Compose files in a reply of `project.compose`, each overriding those before it.
pub fn compose_texts(files: &Value) -> impl Iterator<Item = &str> {
    let includes = files
        .list("includeFiles")
        .iter()
        .map(|file| file.text("content"));
    includes.chain([files.text("composeContent"), files.text("overrideContent")])
}

/// The name of a listed or an inspected container.
pub fn name(container: &Value) -> &str {
    container["name"]
        .as_str()
        .unwrap_or(container.text("names.0"))
        .trim_start_matches('/')
}

/// Whether the container is an Arcane manager or agent.
pub fn is_arcane(container: &Value) -> bool {
    let is_labelled = ["com.getarcaneapp.arcane", "com.getarcaneapp.arcane.agent"]
        .iter()
        .any(|label| container["labels"][*label] == "true");
    let repository = split_tag(container.text("image")).0;
    is_labelled
        || repository
            .split_once("getarcaneapp/")
            .is_some_and(|(_, name)| name != "tools")
}

pub fn is_arcanes_volume(volume: &Value) -> bool {
    let labels = volume["labels"].as_object();
    volume["name"] == BACKUP_VOLUME
        || labels.is_some_and(|labels| {
            labels
                .keys()
                .any(|label| label.starts_with("com.getarcaneapp."))
        })
}

/// Docker labels anonymous volumes only from version 23 on, so before that their names must tell.
pub fn is_anonymous(volume: &Value) -> bool {
    let is_labelled = volume["labels"]
        .get("com.docker.volume.anonymous")
        .is_some();
    is_labelled || (is_generated_name(volume.text("name")) && volume.text(PROJECT_LABEL).is_empty())
}

pub fn is_generated_name(name: &str) -> bool {
    name.len() == 64 && name.chars().all(|c| c.is_ascii_hexdigit())
}

/// An image reference as its repository and its tag, which is empty if it has none.
pub fn split_tag(reference: &str) -> (&str, &str) {
    let reference = reference.split('@').next().unwrap_or(reference);
    reference
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .unwrap_or((reference, ""))
}

/// An image reference as Docker lists it: without Docker Hub's name, and with a tag.
pub fn familiar(reference: &str) -> String {
    let on_hub = ["docker.io/", "index.docker.io/"]
        .iter()
        .find_map(|hub| reference.strip_prefix(hub));
    let short = on_hub.unwrap_or(reference).trim_start_matches("library/");
    if split_tag(short).1.is_empty() && !short.contains('@') {
        format!("{short}:latest")
    } else {
        short.to_owned()
    }
}

/// The exit code in a listed container's status, such as `Exited (137) 2 hours ago`.
pub fn listed_exit_code(container: &Value) -> Option<i64> {
    container
        .text("status")
        .split_once('(')?
        .1
        .split_once(')')?
        .0
        .parse()
        .ok()
}

pub fn is_listed_unhealthy(container: &Value) -> bool {
    container.text("status").contains("(unhealthy)")
}

/// What an exit code says by convention, and no more.
pub fn exit_meaning(code: i64) -> &'static str {
    match code {
        0 => "ended normally",
        125 => "Docker could not run it",
        126 => "its command is not executable",
        127 => "its command was not found",
        130 => "interrupted by SIGINT",
        134 => "aborted by SIGABRT",
        137 => "SIGKILL: out of memory, a kill, or a stop that timed out",
        139 => "segmentation fault",
        143 => "stopped by SIGTERM",
        129..=192 => "ended by a signal",
        _ => "the program reported an error",
    }
}

/// How many seconds ago an inspected, running container was started again right after it had ended.
/// Arcane gives no restart count, and a restart by hand looks the same as one after a crash.
pub fn seconds_since_restart(container: &Value) -> Option<i64> {
    let (started, finished) = (
        time(container, "state.startedAt")?,
        time(container, "state.finishedAt")?,
    );
    let is_restart = container["state"]["status"] == "running"
        && started.as_second() - finished.as_second() <= LONGEST_RESTART_GAP_SECONDS;
    is_restart.then(|| seconds_since(started))
}

/// The time at `path`, unless it is Go's "never".
pub fn time(value: &Value, path: &str) -> Option<Timestamp> {
    value
        .text(path)
        .parse()
        .ok()
        .filter(|time| *time > Timestamp::UNIX_EPOCH)
}

/// The host's clock may be ahead of ours.
pub fn seconds_since(time: Timestamp) -> i64 {
    (Timestamp::now().as_second() - time.as_second()).max(0)
}

pub fn age(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}
