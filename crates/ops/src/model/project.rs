//! Compose projects: their rows in the list, their services, and their files.

use std::collections::BTreeMap;

use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{List, Read, Reader};
use arcane_secrets::{FileKind, Secret};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::container::{ContainerBrief, Labels};
use super::image::UpdateInfo;
use super::or_empty;

/// The files that travel with a project, by their member in its create and update.
pub const OWN_FILES: [(&str, FileKind); 3] = [
    ("composeContent", FileKind::Compose),
    ("overrideContent", FileKind::Compose),
    ("envContent", FileKind::Dotenv),
];

/// A change of `.env` can change all of these: Arcane makes a Git-synced one of the other two.
pub const ENV_FILES: [&str; 3] = [".env", ".env.git", "project.env"];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectRow {
    pub id: String,
    pub name: String,
    pub path: String,
    pub status: String,
    #[serde(default)]
    pub running_count: i64,
    #[serde(default)]
    pub service_count: i64,
    #[serde(default, deserialize_with = "or_empty")]
    runtime_services: Vec<ListedService>,
    update_info: Option<Updates>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Updates {
    #[serde(default, deserialize_with = "or_empty")]
    service_updates: BTreeMap<String, ServiceUpdate>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ServiceUpdate {
    update_info: Option<UpdateInfo>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedService {
    #[serde(default)]
    container_id: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    pub name: String,
    pub path: String,
    pub status: String,
    pub configuration_error: Option<Untrusted<Value>>,
    /// The Git sync that writes its files.
    pub git_ops_managed_by: Option<String>,
    /// One for each container, and for each service that has none.
    #[serde(default, rename = "runtimeServices", deserialize_with = "or_empty")]
    pub services: Vec<Service>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    pub name: String,
    /// Empty if it has no container.
    #[serde(default)]
    pub container_id: String,
    #[serde(default)]
    pub container_name: String,
    #[serde(default, rename = "serviceConfig", deserialize_with = "or_empty")]
    pub config: ServiceConfig,
}

/// The same reply, with all of each service's settings.
#[derive(Debug, Deserialize)]
pub struct Definitions {
    #[serde(default, rename = "runtimeServices", deserialize_with = "or_empty")]
    services: Vec<Definition>,
}

#[derive(Debug, Deserialize)]
struct Definition {
    name: String,
    #[serde(rename = "serviceConfig")]
    config: Option<Secret<Value>>,
}

/// When Arcane's deploy pulls a service's image. The request cannot overrule it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PullPolicy {
    IfMissing,
    Never,
    Always,
}

/// The service as Compose has resolved it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ServiceConfig {
    pub image: Option<String>,
    pub build: Option<IgnoredAny>,
    pull_policy: String,
    #[serde(deserialize_with = "or_empty")]
    pub volumes: Vec<ServiceVolume>,
    pub container_name: String,
    pub network_mode: String,
    #[serde(deserialize_with = "or_empty")]
    pub networks: BTreeMap<String, IgnoredAny>,
    #[serde(deserialize_with = "or_empty")]
    pub ports: Vec<ServicePort>,
    #[serde(deserialize_with = "or_empty")]
    pub expose: Vec<String>,
    /// With its `env_file`s read and its references filled in. A name that nothing sets has no value.
    #[serde(deserialize_with = "or_empty")]
    pub environment: BTreeMap<String, Option<Secret>>,
    pub command: Option<Vec<Secret>>,
    /// Each is a path and, after a colon, its options.
    #[serde(deserialize_with = "or_empty")]
    pub tmpfs: Vec<String>,
    pub read_only: bool,
    pub pids_limit: i64,
    #[serde(deserialize_with = "or_empty")]
    pub profiles: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ServicePort {
    pub host_ip: String,
    /// A port of the host or a range of them. If it is empty, Docker picks one.
    pub published: String,
    pub target: i64,
    pub protocol: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ServiceVolume {
    #[serde(rename = "type")]
    pub kind: String,
    /// A path, or the key of a volume in the Compose file. An anonymous volume has none.
    pub source: String,
    pub target: String,
    pub read_only: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectFiles {
    pub name: String,
    pub path: String,
    compose_file_name: Option<String>,
    override_file_name: Option<String>,
    compose_content: Option<Secret>,
    override_content: Option<Secret>,
    env_content: Option<Secret>,
    #[serde(default, deserialize_with = "or_empty")]
    pub include_files: Vec<IncludeFile>,
    /// From late 2.x, the files that `COMPOSE_FILE` picks.
    #[serde(default, deserialize_with = "or_empty")]
    pub compose_files: Vec<String>,
}

/// Arcane's description gives it a `content` too, but no version fills that.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IncludeFile {
    pub relative_path: String,
}

/// The texts of [`OWN_FILES`], as Arcane has them or as a call would set them.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnFiles {
    compose_content: Option<Secret>,
    override_content: Option<Secret>,
    env_content: Option<Secret>,
}

impl ProjectRow {
    pub const LIST: List<Self> = List::new("project.list");
    pub const GET: Read<Self> = Read::new("project.get");

    /// Every project on the host, archived ones included.
    pub async fn all(cx: &Reader) -> Result<Vec<Self>> {
        cx.list(Self::LIST, json!({"archived": "all"})).await
    }

    pub fn container_ids(&self) -> impl Iterator<Item = &str> {
        self.runtime_services
            .iter()
            .map(|service| service.container_id.as_str())
            .filter(|id| !id.is_empty())
    }

    /// The newest tag that Arcane has found for a service, where it looks for one.
    pub fn newer_tag_of(&self, service: &str) -> Option<&str> {
        self.update_info
            .as_ref()?
            .service_updates
            .get(service)?
            .update_info
            .as_ref()?
            .latest_tag()
    }

    /// Whether it is stopped and has no container left.
    pub fn is_down(&self) -> bool {
        self.status == "stopped" && self.container_ids().next().is_none()
    }

    pub fn owns(&self, container: &Labels) -> bool {
        owns(&self.name, &self.path, container)
    }
}

impl Runtime {
    pub const GET: Read<Self> = Read::new("project.runtime");

    pub async fn get(cx: &Reader, project_id: &str) -> Result<Self> {
        let runtime = cx.get(Self::GET, json!({"projectId": project_id})).await?;
        runtime.check_daemon(cx).await.map(|()| runtime)
    }

    /// With the daemon down, Arcane gives the status that it last stored, and no containers.
    pub async fn check_daemon(&self, cx: &Reader) -> Result<()> {
        if self.status == "stopped" || self.deployed().next().is_some() {
            return Ok(());
        }
        match cx.list(ContainerBrief::LIST, json!({"limit": 1})).await {
            Err(error) if error.fault() == Fault::DaemonDown => Err(error),
            _ => Ok(()),
        }
    }

    pub fn owns(&self, container: &Labels) -> bool {
        owns(&self.name, &self.path, container)
    }

    /// The services that the files define, once for each container.
    pub fn defined(&self) -> impl Iterator<Item = &Service> {
        self.services
            .iter()
            .filter(|service| service.config.is_known())
    }

    /// The services that have a container, once for each container.
    pub fn deployed(&self) -> impl Iterator<Item = &Service> {
        self.services
            .iter()
            .filter(|service| !service.container_id.is_empty())
    }

    /// The chosen services, checked against the project, or all of its services if none is chosen.
    pub fn chosen<'s>(&'s self, chosen: &'s [String]) -> Result<Vec<&'s str>> {
        let all = self.services.iter().map(|service| service.name.as_str());
        chosen_services(all.collect(), chosen)
    }
}

impl Definitions {
    pub const GET: Read<Self> = Read::new("project.runtime");

    pub fn of(&self, service: &str) -> Option<&Secret<Value>> {
        self.services
            .iter()
            .filter(|other| other.name == service)
            .find_map(|other| other.config.as_ref())
    }
}

impl PullPolicy {
    pub fn allows_a_pull(self) -> bool {
        self != Self::Never
    }
}

impl ServiceConfig {
    pub fn pull_policy(&self) -> PullPolicy {
        match self.pull_policy.as_str() {
            "" | "missing" | "if_not_present" => PullPolicy::IfMissing,
            "never" | "build" => PullPolicy::Never,
            // Arcane takes `daily`, `weekly` and `every_12h` for this.
            _ => PullPolicy::Always,
        }
    }

    /// Whether the project's files define the service. Arcane also lists those that only have a container.
    pub fn is_known(&self) -> bool {
        self.image.is_some() || self.build.is_some()
    }
}

impl ProjectFiles {
    pub const GET: Read<Self> = Read::new("project.compose");

    pub async fn get(cx: &Reader, project_id: &str) -> Result<Self> {
        cx.get(Self::GET, json!({"projectId": project_id})).await
    }

    pub fn owns(&self, container: &Labels) -> bool {
        owns(&self.name, &self.path, container)
    }

    pub fn compose_file_name(&self) -> &str {
        self.compose_file_name
            .as_deref()
            .filter(|name| !name.is_empty())
            .unwrap_or("compose.yaml")
    }

    /// The path of one of [`OWN_FILES`], or the one that Arcane would give it.
    pub fn path_of(&self, member: &str) -> &str {
        let overrides = self
            .override_file_name
            .as_deref()
            .filter(|name| !name.is_empty());
        match member {
            "composeContent" => self.compose_file_name(),
            "overrideContent" => overrides.unwrap_or("compose.override.yaml"),
            _ => ".env",
        }
    }

    /// The paths of the files that define it, from its folder.
    pub fn own_paths(&self) -> Vec<&str> {
        let overrides = self
            .override_file_name
            .as_deref()
            .filter(|name| !name.is_empty());
        [self.compose_file_name()]
            .into_iter()
            .chain(overrides)
            .chain(ENV_FILES)
            .collect()
    }

    /// The member of [`OWN_FILES`] that holds the file at `path`.
    pub fn member_of(&self, path: &str) -> Option<&'static str> {
        let names = [
            Some(self.compose_file_name()),
            self.override_file_name.as_deref(),
            Some(".env"),
        ];
        OWN_FILES
            .into_iter()
            .zip(names)
            .find(|(_, name)| *name == Some(path))
            .map(|((member, _), _)| member)
    }

    pub fn own(&self) -> OwnFiles {
        OwnFiles {
            compose_content: self.compose_content.clone(),
            override_content: self.override_content.clone(),
            env_content: self.env_content.clone(),
        }
    }
}

impl OwnFiles {
    /// The text of one of [`OWN_FILES`], if it is there.
    pub fn get(&self, member: &str) -> Option<&Secret> {
        let texts = [
            &self.compose_content,
            &self.override_content,
            &self.env_content,
        ];
        OWN_FILES
            .into_iter()
            .zip(texts)
            .find(|((name, _), _)| *name == member)?
            .1
            .as_ref()
    }

    /// The same, or an empty text.
    pub fn text(&self, member: &str) -> Secret {
        self.get(member).cloned().unwrap_or_default()
    }

    pub fn dotenv(&self) -> Secret {
        self.env_content.clone().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        OWN_FILES
            .iter()
            .all(|(member, _)| self.get(member).is_none())
    }

    /// These files, and those of `stored` where these leave one out.
    pub fn over(&self, stored: Self) -> Self {
        Self {
            compose_content: self.compose_content.clone().or(stored.compose_content),
            override_content: self.override_content.clone().or(stored.override_content),
            env_content: self.env_content.clone().or(stored.env_content),
        }
    }
}

/// The chosen services if `all` has them, or all if none is chosen.
pub fn chosen_services<'s>(all: Vec<&'s str>, chosen: &'s [String]) -> Result<Vec<&'s str>> {
    match chosen.iter().find(|name| !all.contains(&name.as_str())) {
        Some(_) if all.is_empty() => Err(Error::bad_call(
            "The project has no service at all: its Compose file is empty or does not load.",
        )
        .hint("See `project.compose`.")),
        Some(unknown) => Err(
            Error::bad_call(format!("The project has no service {unknown:?}."))
                .hint(format!("It has: {}.", all.join(", "))),
        ),
        None if chosen.is_empty() => Ok(all),
        None => Ok(chosen.iter().map(String::as_str).collect()),
    }
}

/// The name as Compose normalises it.
pub fn compose_name(name: &str) -> String {
    let kept: String = name
        .to_lowercase()
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c))
        .collect();
    kept.trim_start_matches(['_', '-']).to_owned()
}

fn owns(name: &str, path: &str, container: &Labels) -> bool {
    container.project == compose_name(name) || container.working_dir.as_deref() == Some(path)
}
