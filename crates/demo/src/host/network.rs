//! Networks.

use jiff::Timestamp;

use super::{Container, Host, Labels, abbreviates, daemon_error};

#[derive(Clone)]
pub struct Network {
    pub id: String,
    pub name: String,
    pub driver: String,
    pub created: Timestamp,
    pub labels: Labels,
}

impl Network {
    pub fn is_predefined(&self) -> bool {
        ["bridge", "host", "none"].contains(&self.name.as_str())
    }
}

impl Host {
    pub fn network(&self, reference: &str) -> Result<&Network, String> {
        let found = self
            .networks
            .iter()
            .find(|network| network.name == reference || abbreviates(reference, &network.id));
        found.ok_or_else(|| daemon_error(format!("network {reference} not found")))
    }

    pub fn create_network(&mut self, name: &str, driver: &str, labels: Labels) -> String {
        let (id, created) = (self.new_id(), self.now());
        self.networks.push(Network {
            id: id.clone(),
            name: name.into(),
            driver: driver.into(),
            created,
            labels,
        });
        id
    }

    /// A container's address on its network, while it has one.
    pub fn address(&self, container: &Container) -> Option<String> {
        let subnet = self.networks.iter().position(|network| {
            network.name == container.network() && network.driver == "bridge"
        })?;
        let number = u8::from_str_radix(&container.id[..2], 16)
            .ok()?
            .clamp(2, 254);
        container
            .phase()
            .is_up()
            .then(|| format!("172.{}.0.{number}", 17 + subnet))
    }

    /// Removes the unused networks that pass a test, and returns their names.
    pub fn prune_networks(&mut self, test: impl Fn(&Network) -> bool) -> Vec<String> {
        let used = |network: &Network| {
            self.containers
                .iter()
                .any(|container| container.is_on(network))
        };
        let pruned = self.networks.extract_if(.., |network| {
            !network.is_predefined() && !used(network) && test(network)
        });
        pruned.map(|network| network.name).collect()
    }
}
