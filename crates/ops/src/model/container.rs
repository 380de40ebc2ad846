//! Containers, inspected and listed.

use std::collections::BTreeMap;
use std::fmt;

use std::time::Duration;

use arcane_catalog::names::split_tag;
use arcane_common::{Result, Untrusted};
use arcane_engine::{List, Read, Reader};
use arcane_secrets::Secret;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::or_empty;
use super::time::{or_never, seconds_since};

/// Docker waits at most a minute before it restarts a container.
const LONGEST_RESTART_GAP_SECONDS: i64 = 70;
const RECENT_MINUTES: u32 = 5;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    pub id: String,
    name: String,
    pub image: String,
    pub state: State,
    #[serde(default, deserialize_with = "or_empty")]
    pub labels: Labels,
    #[serde(deserialize_with = "or_empty")]
    pub mounts: Vec<Mount>,
    pub host_config: HostConfig,
    #[serde(default, deserialize_with = "or_never")]
    pub created: Option<Timestamp>,
    #[serde(default)]
    pub config: Config,
    network_settings: Option<NetworkSettings>,
}

/// What a container was made to run, with what its image adds.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// Each is `NAME=value`.
    #[serde(deserialize_with = "or_empty")]
    env: Vec<Secret>,
    #[serde(deserialize_with = "or_empty")]
    pub entrypoint: Vec<Secret>,
    #[serde(deserialize_with = "or_empty")]
    pub cmd: Vec<Secret>,
    pub user: String,
    pub working_dir: String,
    healthcheck: Option<HealthCheck>,
}

#[derive(Debug, Clone, Deserialize)]
struct HealthCheck {
    #[serde(default, deserialize_with = "or_empty")]
    test: Vec<Secret>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerRow {
    pub id: String,
    #[serde(deserialize_with = "or_empty")]
    names: Vec<String>,
    pub image: String,
    pub image_id: String,
    pub state: Status,
    /// Docker's own words, such as `Up 3 days (healthy)`.
    pub status: String,
    #[serde(deserialize_with = "or_empty")]
    pub labels: Labels,
    #[serde(deserialize_with = "or_empty")]
    pub mounts: Vec<Mount>,
    #[serde(deserialize_with = "or_empty")]
    pub ports: Vec<Port>,
    pub host_config: HostConfig,
    network_settings: Option<NetworkSettings>,
}

#[derive(Debug, Clone, Deserialize)]
struct NetworkSettings {
    #[serde(default, deserialize_with = "or_empty")]
    networks: BTreeMap<String, Option<Endpoint>>,
}

/// A container's place in one network.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Endpoint {
    /// Only an inspection has them.
    #[serde(deserialize_with = "or_empty")]
    aliases: Vec<String>,
    ip_address: String,
}

/// The least that tells how a listed container is doing, for a survey of thousands.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerBrief {
    pub id: String,
    #[serde(deserialize_with = "or_empty")]
    names: Vec<String>,
    pub state: Status,
    pub status: String,
    #[serde(deserialize_with = "or_empty")]
    pub labels: Labels,
    /// Docker gives the image's ID here once its tag has moved to another.
    #[serde(default)]
    pub image: String,
    #[serde(default)]
    pub image_id: String,
    /// In seconds since 1970.
    #[serde(default)]
    pub created: i64,
    #[serde(default)]
    pub host_config: HostConfig,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub status: Status,
    pub running: bool,
    /// Arcane leaves it out when it is 0.
    #[serde(default)]
    pub exit_code: i64,
    #[serde(deserialize_with = "or_never")]
    pub started_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_never")]
    pub finished_at: Option<Timestamp>,
    pub health: Option<Health>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Created,
    Running,
    Paused,
    Restarting,
    Removing,
    Exited,
    Dead,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub status: HealthStatus,
    pub failing_streak: i64,
    /// Oldest first.
    #[serde(default, deserialize_with = "or_empty")]
    pub log: Vec<HealthCheckRun>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HealthStatus {
    Starting,
    Healthy,
    Unhealthy,
    #[serde(other)]
    None,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheckRun {
    pub exit_code: Option<i64>,
    #[serde(default)]
    pub output: Untrusted,
}

/// The labels that Compose, swarm and Arcane write. Any other can hold a secret, and is not read.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Labels {
    #[serde(rename = "com.docker.compose.project")]
    pub project: String,
    #[serde(rename = "com.docker.compose.service")]
    pub service: String,
    #[serde(rename = "com.docker.compose.project.working_dir")]
    pub working_dir: Option<String>,
    #[serde(rename = "com.docker.compose.depends_on")]
    depends_on: String,
    #[serde(rename = "com.docker.compose.config-hash")]
    pub config_hash: String,
    #[serde(rename = "com.docker.compose.oneoff")]
    one_off: String,
    #[serde(rename = "com.docker.swarm.task.id")]
    task: String,
    #[serde(rename = "com.getarcaneapp.arcane")]
    arcane: String,
    #[serde(rename = "com.getarcaneapp.arcane.agent")]
    agent: String,
    #[serde(rename = "com.getarcaneapp.internal.resource")]
    internal: String,
    /// On one of our helpers: the project that it works for.
    #[serde(rename = "arcane-mcp.subject")]
    pub subject: String,
    /// On one of our helpers: the call that made it.
    #[serde(rename = "arcane-mcp.holder")]
    pub holder: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "ReportedMount")]
pub struct Mount {
    /// The name of the volume, if it is one.
    pub volume: Option<String>,
    /// The path on the host, if it is a bind mount.
    pub host_path: Option<String>,
    /// Where its files lie on the host, whichever kind it is.
    pub source: Option<String>,
    pub destination: String,
    pub is_writable: bool,
}

#[derive(Deserialize)]
struct ReportedMount {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    source: Option<String>,
    destination: String,
    #[serde(default)]
    rw: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostConfig {
    pub memory: i64,
    pub nano_cpus: i64,
    pub network_mode: String,
    pub privileged: bool,
    pub restart_policy: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    #[serde(default)]
    pub ip: String,
    pub private_port: i64,
    #[serde(default)]
    pub public_port: i64,
    #[serde(default, rename = "type")]
    pub protocol: String,
}

impl Container {
    pub const GET: Read<Self> = Read::new("container.get");

    pub async fn get(cx: &Reader, id: &str) -> Result<Self> {
        cx.get(Self::GET, json!({"containerId": id})).await
    }

    pub fn name(&self) -> &str {
        self.name.trim_start_matches('/')
    }

    pub fn is_arcane(&self) -> bool {
        is_arcane(&self.labels, &self.image)
    }

    pub fn health_status(&self) -> Option<HealthStatus> {
        self.state.health.as_ref().map(|health| health.status)
    }

    /// The further names by which it is found in its networks.
    pub fn aliases(&self) -> impl Iterator<Item = &str> {
        endpoints(&self.network_settings)
            .flat_map(|endpoint| &endpoint.aliases)
            .map(String::as_str)
    }

    /// How many seconds ago a running container was started again right after it had ended.
    /// Arcane gives no restart count, and a restart by hand looks the same as one after a crash.
    pub fn seconds_since_restart(&self) -> Option<i64> {
        let (started, finished) = (self.state.started_at?, self.state.finished_at?);
        let is_restart = self.state.status == Status::Running
            && started.as_second() - finished.as_second() <= LONGEST_RESTART_GAP_SECONDS;
        is_restart.then(|| seconds_since(started))
    }
}

impl Config {
    /// The name and the real value of each variable. No value may go into a result.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env
            .iter()
            .filter_map(|pair| pair.expose().split_once('='))
    }

    /// The real words of the health check's command.
    pub fn health_check(&self) -> impl Iterator<Item = &str> {
        self.healthcheck
            .iter()
            .flat_map(|check| &check.test)
            .map(|word| word.expose().as_str())
    }

    /// The real value of one variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables()
            .find_map(|(other, value)| (other == name).then_some(value))
    }
}

impl ContainerRow {
    pub const LIST: List<Self> = List::new("container.list");

    /// Every container on the host, hidden ones included.
    pub async fn all(cx: &Reader) -> Result<Vec<Self>> {
        cx.list(Self::LIST, everything()).await
    }

    pub fn name(&self) -> &str {
        first_name(&self.names)
    }

    pub fn is_arcane(&self) -> bool {
        is_arcane(&self.labels, &self.image)
    }

    pub fn is_unhealthy(&self) -> bool {
        says_unhealthy(&self.status)
    }

    /// Whether it has surely run without a restart for longer than this.
    pub fn has_been_up_for(&self, time: Duration) -> bool {
        let seconds = recent_uptime(&self.status).unwrap_or(RECENT_MINUTES * 60);
        self.state == Status::Running
            && self.status.starts_with("Up ")
            && f64::from(seconds) > time.as_secs_f64()
    }

    pub fn health_status(&self) -> Option<HealthStatus> {
        match self.status.rsplit_once('(')?.1 {
            "healthy)" => Some(HealthStatus::Healthy),
            "unhealthy)" => Some(HealthStatus::Unhealthy),
            "health: starting)" => Some(HealthStatus::Starting),
            _ => None,
        }
    }

    /// As far as a list can tell. It shows a slow crash loop as running.
    pub fn is_failing(&self) -> bool {
        self.state == Status::Restarting || self.is_unhealthy()
    }

    /// Whether it uses the network of that container.
    pub fn rides_on(&self, owner: &Self) -> bool {
        self.host_config
            .network_owner()
            .is_some_and(|id| id == owner.id || id == owner.name())
    }

    pub fn network_names(&self) -> impl Iterator<Item = &str> {
        self.network_settings
            .iter()
            .flat_map(|settings| settings.networks.keys())
            .map(String::as_str)
    }

    pub fn has_address(&self, address: &str) -> bool {
        endpoints(&self.network_settings).any(|endpoint| endpoint.ip_address == address)
    }
}

impl ContainerBrief {
    pub const LIST: List<Self> = List::new("container.list");

    /// Every container on the host, hidden ones included.
    pub async fn all(cx: &Reader) -> Result<Vec<Self>> {
        cx.list(Self::LIST, everything()).await
    }

    pub fn name(&self) -> &str {
        first_name(&self.names)
    }

    pub fn is_unhealthy(&self) -> bool {
        says_unhealthy(&self.status)
    }

    /// The code in a status such as `Exited (137) 2 hours ago`. A list has it nowhere else.
    pub fn exit_code(&self) -> Option<i64> {
        self.status
            .split_once('(')?
            .1
            .split_once(')')?
            .0
            .parse()
            .ok()
    }

    pub fn recent_uptime(&self) -> Option<u32> {
        recent_uptime(&self.status)
    }
}

impl Labels {
    /// The services that Compose starts before this one.
    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.depends_on
            .split(',')
            .filter_map(|dependency| dependency.split(':').next())
            .filter(|name| !name.is_empty())
    }

    /// Whether Compose starts this one only once that service has ended, as a set-up job does.
    pub fn awaits_the_end_of(&self, service: &str) -> bool {
        let wanted = format!("{service}:service_completed_successfully");
        self.depends_on
            .split(',')
            .any(|dependency| dependency.starts_with(&wanted))
    }

    /// Whether Arcane hides it from its lists, as it does its own helpers and ours.
    pub fn is_internal(&self) -> bool {
        self.internal == "true"
    }

    /// Whether `docker compose run` made it, and no deploy.
    pub fn is_one_off(&self) -> bool {
        self.one_off.eq_ignore_ascii_case("true")
    }

    pub fn is_swarm_task(&self) -> bool {
        !self.task.is_empty()
    }
}

impl Status {
    /// Whether it has a process, or will have one again by itself.
    pub fn is_up(self) -> bool {
        matches!(self, Self::Running | Self::Paused | Self::Restarting)
    }
}

impl HostConfig {
    pub fn restarts(&self) -> bool {
        !["", "no"].contains(&self.restart_policy.as_str())
    }

    /// Whether it is restarted even after a clean exit, as a service is and a job is not.
    pub fn is_meant_to_stay(&self) -> bool {
        ["always", "unless-stopped"].contains(&self.restart_policy.as_str())
    }

    /// The ID or name of the container whose network it uses. Only a list is sure to tell.
    pub fn network_owner(&self) -> Option<&str> {
        self.network_mode.strip_prefix("container:")
    }
}

/// Arcane's description has both members as optional, but each kind of mount always has its own.
impl TryFrom<ReportedMount> for Mount {
    type Error = &'static str;

    fn try_from(mount: ReportedMount) -> Result<Self, Self::Error> {
        let (volume, host_path) = match mount.kind.as_str() {
            "volume" => (Some(mount.name.ok_or("missing field `name`")?), None),
            "bind" => (
                None,
                Some(mount.source.clone().ok_or("missing field `source`")?),
            ),
            _ => (None, None),
        };
        Ok(Self {
            volume,
            host_path,
            source: mount.source,
            destination: mount.destination,
            is_writable: mount.rw,
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The filters of a list that leaves out no container.
fn everything() -> serde_json::Value {
    json!({"includeInternal": true, "includeHidden": true})
}

fn endpoints(settings: &Option<NetworkSettings>) -> impl Iterator<Item = &Endpoint> {
    settings
        .iter()
        .flat_map(|settings| settings.networks.values().flatten())
}

fn first_name(names: &[String]) -> &str {
    names
        .first()
        .map_or("", |name| name.trim_start_matches('/'))
}

/// The uptime in a status such as `Up 9 seconds`, if it is five minutes or less. The host's own clock wrote it.
fn recent_uptime(status: &str) -> Option<u32> {
    match status.strip_prefix("Up ")?.split(' ').collect::<Vec<_>>()[..] {
        ["Less", ..] => Some(0),
        ["About", "a", "minute", ..] => Some(60),
        [count, "second" | "seconds", ..] => count.parse().ok(),
        [count, "minutes", ..] => count
            .parse()
            .ok()
            .filter(|minutes| *minutes <= RECENT_MINUTES)
            .map(|minutes: u32| minutes * 60),
        _ => None,
    }
}

fn says_unhealthy(status: &str) -> bool {
    status.contains("(unhealthy)")
}

/// Whether the container is an Arcane manager or agent.
fn is_arcane(labels: &Labels, image: &str) -> bool {
    let is_its_image = split_tag(image)
        .0
        .split_once("getarcaneapp/")
        .is_some_and(|(_, name)| name != "tools");
    labels.arcane == "true" || labels.agent == "true" || is_its_image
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
