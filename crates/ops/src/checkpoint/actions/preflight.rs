//! What would keep a project from running on another host. All of it is found before anything stops.

use arcane_catalog::names::familiar;
use arcane_common::Result;
use arcane_engine::Reader;
use serde_json::json;

use crate::checkpoint::coverage::Coverage;
use crate::checkpoint::save::refuse_if_fuller;
use crate::checkpoint::site::{Site, service_of};
use crate::model::{
    Container, ContainerRow, DockerInfo, Network, Runtime, Volume, VolumeSize, compose_name,
};
use crate::system::free_disk;
use crate::vault::format::Source;

/// A project on its way to another host.
pub struct Route<'r> {
    pub source: &'r Reader,
    pub target: &'r Reader,
    pub site: &'r Site,
    pub coverage: &'r Coverage,
    /// Its name there.
    pub name: &'r str,
}

impl Route<'_> {
    /// Each in a sentence.
    pub async fn obstacles(&self) -> Result<Vec<String>> {
        let there = ContainerRow::all(self.target).await?;
        let (machines, networks, volumes, services) = tokio::try_join!(
            self.machines(),
            self.networks(),
            self.volumes(),
            self.services(&there)
        )?;
        Ok([machines, self.ports(&there), networks, volumes, services].concat())
    }

    async fn machines(&self) -> Result<Vec<String>> {
        let (here, there) = tokio::try_join!(
            self.source.get(DockerInfo::GET, json!({})),
            self.target.get(DockerInfo::GET, json!({}))
        )?;
        let differs = here.architecture != there.architecture;
        Ok(Vec::from_iter(differs.then(|| {
            format!(
                "Its images are for {}, and the target is {}.",
                here.architecture, there.architecture
            )
        })))
    }

    fn ports(&self, there: &[ContainerRow]) -> Vec<String> {
        let is_any = |ip: &str| ["", "0.0.0.0", "::"].contains(&ip);
        let mut clashes = Vec::new();
        for port in self
            .site
            .own
            .iter()
            .flat_map(|container| &container.ports)
            .filter(|port| port.public_port > 0)
        {
            let holds = |other: &&ContainerRow| {
                other.ports.iter().any(|held| {
                    (held.public_port, &held.protocol) == (port.public_port, &port.protocol)
                        && (held.ip == port.ip || is_any(&held.ip) || is_any(&port.ip))
                })
            };
            clashes.extend(there.iter().find(holds).map(|holder| {
                format!(
                    "Port {} is held there by {}.",
                    port.public_port,
                    holder.name()
                )
            }));
        }
        clashes.dedup();
        clashes
    }

    /// A network that Compose has not made for this project must be there already.
    async fn networks(&self) -> Result<Vec<String>> {
        let (here, there) = tokio::try_join!(
            self.source.list(Network::LIST, json!({})),
            self.target.list(Network::LIST, json!({}))
        )?;
        let is_used = |network: &&Network| {
            self.site
                .own
                .iter()
                .any(|container| container.network_names().any(|name| name == network.name))
        };
        let external = here
            .iter()
            .filter(is_used)
            .filter(|network| !self.site.is_called(&network.labels.project));
        let missing =
            external.filter(|network| there.iter().all(|other| other.name != network.name));
        Ok(missing
            .map(|network| {
                format!(
                    "The external network {} does not exist there.",
                    network.name
                )
            })
            .collect())
    }

    async fn volumes(&self) -> Result<Vec<String>> {
        let (there, sizes, free) = tokio::join!(
            Volume::all(self.target),
            VolumeSize::by_name(self.source),
            free_disk(self.target)
        );
        let (there, mut obstacles, mut bytes) = (there?, Vec::new(), 0);
        for part in self.coverage.data() {
            let size = sizes
                .as_ref()
                .and_then(|sizes| sizes.get(&self.site.address_of(&part.source)));
            bytes += size.map_or(0, |size| size.unsigned_abs());
        }
        let own = there
            .iter()
            .filter(|volume| volume.project() == Some(&compose_name(self.name)))
            .map(|volume| &volume.name);
        let named = self.coverage.data().filter_map(|part| {
            match relocated(&part.source, &self.site.vault.subject, self.name) {
                Source::Volume(name) => there
                    .iter()
                    .map(|volume| &volume.name)
                    .find(|other| **other == name),
                _ => None,
            }
        });
        let taken: std::collections::BTreeSet<&String> = own.chain(named).collect();
        obstacles.extend(
            taken
                .into_iter()
                .map(|name| format!("A volume {name} exists there already.")),
        );
        // The archives are stored there, and then unpacked.
        obstacles.extend(
            refuse_if_fuller(free, 2 * bytes)
                .err()
                .map(|error| format!("There: {}", error.message())),
        );
        Ok(obstacles)
    }

    async fn services(&self, there: &[ContainerRow]) -> Result<Vec<String>> {
        let mut obstacles = Vec::new();
        for service in Runtime::get(self.source, &self.site.located()?.id)
            .await?
            .services
        {
            let config = &service.config;
            if there
                .iter()
                .any(|container| container.name() == config.container_name)
            {
                obstacles.push(format!(
                    "A container is called {} there already.",
                    config.container_name
                ));
            }
            if let Some(container) = self
                .site
                .own
                .iter()
                .find(|container| service_of(container) == service.name)
                && let Some(wanted) = &config.image
            {
                let running = Container::get(self.source, &container.id).await?.image;
                if familiar(&running) != familiar(wanted) {
                    obstacles.push(format!("Service {} runs {running}, and its file now asks for {wanted}. Deploy or undo that edit first.", service.name));
                }
            }
        }
        Ok(obstacles)
    }
}

/// Compose names a volume after its project, unless the file says otherwise.
pub fn relocated(source: &Source, old_name: &str, new_name: &str) -> Source {
    match source {
        Source::Volume(name) => Source::Volume(
            name.strip_prefix(&format!("{old_name}_"))
                .map_or(name.clone(), |key| {
                    format!("{}_{key}", compose_name(new_name))
                }),
        ),
        other => other.clone(),
    }
}
