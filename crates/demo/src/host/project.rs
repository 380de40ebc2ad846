//! Compose projects: up and down.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Container, Files, Host, Labels, Phase, digest};
use crate::compose::{COMPOSE_FILE, Compose, Service};

pub const PROJECT_LABEL: &str = "com.docker.compose.project";
pub const SERVICE_LABEL: &str = "com.docker.compose.service";
pub const FILES_LABEL: &str = "com.docker.compose.project.config_files";
pub const FOLDER_LABEL: &str = "com.docker.compose.project.working_dir";
const HASH_LABEL: &str = "com.docker.compose.config-hash";

#[derive(Clone)]
pub struct Project {
    pub id: String,
    pub name: String,
    pub folder: String,
    pub files: Files,
    pub created: Timestamp,
    pub updated: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeployOptions {
    pub pull_policy: String,
    pub force_recreate: bool,
    pub recreate_volumes: bool,
    pub remove_orphans: bool,
}

impl Project {
    pub fn path(&self) -> String {
        format!("/app/data/projects/{}", self.folder)
    }

    pub fn compose(&self) -> Result<Compose, String> {
        Compose::load(&self.files, &self.path())
    }

    /// The only thing that ties containers to a project, so two projects of one name share them.
    pub fn compose_name(&self) -> String {
        let name = self.name.to_lowercase().replace(
            |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_',
            "",
        );
        name.trim_start_matches(['-', '_']).to_owned()
    }

    pub fn owns(&self, container: &Container) -> bool {
        container.service.labels.get(PROJECT_LABEL) == Some(&self.compose_name())
    }

    fn volume_name(&self, key: &str, declared: &Value) -> String {
        match declared["name"].as_str() {
            Some(name) => name.to_owned(),
            None if declared["external"] == true => key.to_owned(),
            None => format!("{}_{key}", self.compose_name()),
        }
    }

    fn labels<const N: usize>(&self, more: [(&str, &str); N]) -> Labels {
        let more = more.map(|(key, value)| (key.to_owned(), value.to_owned()));
        more.into_iter()
            .chain([(PROJECT_LABEL.to_owned(), self.compose_name())])
            .collect()
    }
}

impl Host {
    /// By ID only.
    pub fn project(&mut self, id: &str) -> Result<&mut Project, String> {
        self.projects
            .iter_mut()
            .find(|project| project.id == id)
            .ok_or_else(|| "project not found".to_owned())
    }

    pub fn containers_of(&self, project: &Project) -> impl Iterator<Item = &Container> {
        self.containers
            .iter()
            .filter(|container| project.owns(container))
    }

    /// A name that is in use gets a folder of its own and is accepted.
    pub fn create_project(&mut self, name: &str, files: Files) -> Result<Project, String> {
        let base = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let numbered = (1..=self.projects.len()).map(|number| format!("{base}-{number}"));
        let is_free = |folder: &String| {
            self.projects
                .iter()
                .all(|project| project.folder != *folder)
        };
        let folder = [base.clone()]
            .into_iter()
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default();
        let now = self.now();
        let project = Project {
            id: self.new_uuid(),
            name: name.to_owned(),
            folder,
            files,
            created: now,
            updated: now,
        };
        project
            .compose()
            .map_err(|cause| format!("invalid compose file: {cause}"))?;
        self.projects.push(project.clone());
        Ok(project)
    }

    /// Recreates only the services whose settings or image changed.
    pub fn up(
        &mut self,
        project: &Project,
        options: &DeployOptions,
        log: &mut Vec<String>,
    ) -> Result<(), String> {
        let compose = project
            .compose()
            .map_err(|cause| format!("failed to load compose project: {cause}"))?;
        for Service { image, .. } in compose.services.values() {
            let prepared = match options.pull_policy.as_str() {
                "always" => self.pull(image).map(drop),
                "never" => self.image(image).map(drop),
                _ => self.ensure_image(image).map(drop),
            };
            prepared
                .map_err(|cause| format!("failed to prepare project images for deploy: {cause}"))?;
        }
        let network = format!("{}_default", project.compose_name());
        if self.network(&network).is_err() {
            self.create_network(
                &network,
                "bridge",
                project.labels([("com.docker.compose.network", "default")]),
            );
            log.push(format!("Network {network} Created"));
        }
        for (key, declared) in &compose.volumes {
            self.provide_volume(project, key, declared, options)?;
        }
        if options.remove_orphans {
            self.containers.retain(|old| {
                !project.owns(old) || compose.services.contains_key(old.label(SERVICE_LABEL))
            });
        }
        for (name, mut service) in compose.services {
            let hash = config_hash(&service);
            // A container has one network here: the first that it names and the host has.
            let mut named = service
                .get("networks")
                .as_object()
                .into_iter()
                .flat_map(|named| named.keys());
            let joined = json!(
                named
                    .find(|name| self.network(name).is_ok())
                    .unwrap_or(&network)
            );
            service.rest.entry("network_mode").or_insert(joined);
            for mount in service.volumes.iter_mut().filter(|mount| mount.is_volume()) {
                if let Some(declared) = compose.volumes.get(&mount.source) {
                    mount.source = project.volume_name(&mount.source, declared);
                }
            }
            log.push(self.converge(project, &name, service, &hash, options.force_recreate)?);
        }
        Ok(())
    }

    /// Compose's wait after an up. A crash loop passes it, because the container keeps coming back.
    pub fn await_services(&self, project: &Project) -> Result<(), String> {
        for container in self.containers_of(project) {
            let state = container.state();
            if state.phase == Phase::Exited {
                return Err(format!(
                    "container {} exited ({})",
                    container.name, state.exit_code
                ));
            }
            if container
                .health()
                .is_some_and(|health| health.exit_code != 0)
            {
                return Err(format!("container {} is unhealthy", container.name));
            }
        }
        Ok(())
    }

    pub fn down(&mut self, project: &Project, remove_volumes: bool) {
        let removed: Vec<Container> = self
            .containers
            .extract_if(.., |container| project.owns(container))
            .collect();
        let owned = |labels: &Labels| labels.get(PROJECT_LABEL) == Some(&project.compose_name());
        self.prune_networks(|network| owned(&network.labels));
        if remove_volumes {
            let mounted: Vec<&String> = removed
                .iter()
                .flat_map(|container| container.service.named_volumes())
                .collect();
            self.prune_volumes(|name, volume| {
                owned(&volume.labels)
                    || (volume.is_anonymous() && mounted.iter().any(|other| *other == name))
            });
        }
    }

    fn provide_volume(
        &mut self,
        project: &Project,
        key: &str,
        declared: &Value,
        options: &DeployOptions,
    ) -> Result<(), String> {
        let name = project.volume_name(key, declared);
        if declared["external"] == true {
            return self
                .volume(&name)
                .map(drop)
                .map_err(|_| format!("external volume {name:?} not found"));
        }
        let labels = project.labels([
            ("com.docker.compose.volume", key),
            (HASH_LABEL, &digest(declared.to_string())),
        ]);
        if self
            .volumes
            .get(&name)
            .is_none_or(|volume| options.recreate_volumes && volume.labels != labels)
        {
            self.volumes.remove(&name);
            let volume = self.ensure_volume(&name);
            volume.labels = labels;
            volume.options = Labels::deserialize(&declared["driver_opts"]).unwrap_or_default();
        }
        Ok(())
    }

    /// Brings one service's container in line with its settings, and says what that took.
    fn converge(
        &mut self,
        project: &Project,
        name: &str,
        mut service: Service,
        hash: &str,
        force: bool,
    ) -> Result<String, String> {
        let image_id = self.image(&service.image)?.id.clone();

        let old = self
            .containers_of(project)
            .find(|old| old.label(SERVICE_LABEL) == name)
            .cloned();
        if let Some(old) = &old {
            if old.label(HASH_LABEL) == hash && old.image_id == image_id && !force {
                self.start(&old.id)?;
                return Ok(format!("Container {} Running", old.name));
            }
            self.remove_container(&old.id)?;
            // Anonymous volumes pass to the new container.
            for mount in service
                .volumes
                .iter_mut()
                .filter(|mount| mount.source.is_empty())
            {
                let earlier = old
                    .service
                    .volumes
                    .iter()
                    .find(|other| other.is_volume() && other.target == mount.target);
                mount.source = earlier
                    .map(|earlier| earlier.source.clone())
                    .unwrap_or_default();
            }
        }
        let needs = service.get("depends_on").as_object().into_iter().flatten();
        let needs: Vec<String> = needs
            .map(|(other, _)| format!("{other}:service_started:false"))
            .collect();
        service.labels.extend(project.labels([
            (SERVICE_LABEL, name),
            (HASH_LABEL, hash),
            ("com.docker.compose.container-number", "1"),
            ("com.docker.compose.depends_on", &needs.join(",")),
            ("com.docker.compose.image", &image_id),
            ("com.docker.compose.oneoff", "False"),
            (FILES_LABEL, &format!("{}/{COMPOSE_FILE}", project.path())),
            (FOLDER_LABEL, &project.path()),
        ]));
        let given_name = service.get("container_name").as_str().map(str::to_owned);
        let container =
            given_name.unwrap_or_else(|| format!("{}-{name}-1", project.compose_name()));
        let id = self.create_container(&container, service)?;
        self.start(&id)?;
        Ok(format!(
            "Container {container} {}",
            if old.is_some() {
                "Recreated"
            } else {
                "Started"
            }
        ))
    }
}

/// As Compose takes it: of the JSON that Go writes, less the keys that need no new container.
fn config_hash(service: &Service) -> String {
    let mut service = service.clone();
    service.rest.retain(|key, _| {
        !["build", "pull_policy", "depends_on", "profiles"].contains(&key.as_str())
    });
    digest(
        json!(service)
            .to_string()
            .replace('<', "\\u003c")
            .replace('>', "\\u003e")
            .replace('&', "\\u0026"),
    )
}
