//! A project's services and their containers at one moment.

use arcane_common::Result;
use arcane_engine::Reader;
use indexmap::IndexMap;

use crate::model::{ContainerRow, Runtime, ServiceConfig};

pub struct Lineup {
    pub project_id: String,
    pub runtime: Runtime,
    /// Those that a deploy owns. It leaves alone what `compose run` has made, and what the files no longer name.
    pub containers: Vec<ContainerRow>,
    pub others: Vec<ContainerRow>,
}

impl Lineup {
    pub async fn read(cx: &Reader, project_id: &str) -> Result<Self> {
        let (runtime, all) = tokio::try_join!(Runtime::get(cx, project_id), ContainerRow::all(cx))?;
        let mut lineup = Self {
            project_id: project_id.to_owned(),
            runtime,
            containers: Vec::new(),
            others: Vec::new(),
        };
        (lineup.containers, lineup.others) = all.into_iter().partition(|row| lineup.owns(row));
        lineup
            .containers
            .sort_by(|one, other| one.name().cmp(other.name()));
        Ok(lineup)
    }

    pub fn owns(&self, container: &ContainerRow) -> bool {
        let (labels, mut defined) = (&container.labels, self.runtime.defined().peekable());
        // Where the files do not load, no service is known, and every container counts.
        let is_defined =
            defined.peek().is_none() || defined.any(|service| service.name == labels.service);
        is_defined && !labels.is_one_off() && self.runtime.owns(labels)
    }

    /// Each service that the files define, once.
    pub fn services(&self) -> IndexMap<&str, &ServiceConfig> {
        let defined = self.runtime.defined();
        defined
            .map(|service| (service.name.as_str(), &service.config))
            .collect()
    }

    pub fn containers_of<'s>(&'s self, service: &'s str) -> impl Iterator<Item = &'s ContainerRow> {
        self.containers
            .iter()
            .filter(move |container| container.labels.service == service)
    }

    pub fn running(&self) -> impl Iterator<Item = &ContainerRow> {
        self.containers
            .iter()
            .filter(|container| container.state.is_up())
    }

    pub fn holds_arcane(&self) -> bool {
        self.containers.iter().any(ContainerRow::is_arcane)
    }

    /// The containers of other projects that use the network of one of ours, if that one passes the test.
    pub fn riders_elsewhere(&self, test: impl Fn(&ContainerRow) -> bool) -> Vec<&str> {
        let rides = |rider: &&ContainerRow| {
            rider.state.is_up()
                && self
                    .containers
                    .iter()
                    .any(|host| rider.rides_on(host) && test(host))
        };
        self.others
            .iter()
            .filter(rides)
            .map(ContainerRow::name)
            .collect()
    }
}
