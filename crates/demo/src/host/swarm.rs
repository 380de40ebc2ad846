//! Swarm services on a swarm of one node.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Container, Host, abbreviates, daemon_error};
use crate::compose::Service;
use crate::json::text;

pub const SWARM_LABEL: &str = "com.docker.swarm.service.id";
/// Further replicas stay pending, as on a node that is full.
const MOST_TASKS: u64 = 50;

#[derive(Clone, Default)]
pub struct SwarmService {
    pub id: String,
    pub version: u64,
    pub spec: Value,
    /// Null until the first update.
    pub previous_spec: Value,
    pub update_status: Value,
    pub created: Timestamp,
    pub updated: Timestamp,
}

/// Why a service gets a new spec.
#[derive(Clone, Copy)]
pub enum Change {
    Update,
    Rollback,
}

impl SwarmService {
    pub fn name(&self) -> String {
        text(&self.spec["Name"])
    }

    pub fn replicas(&self) -> u64 {
        self.spec["Mode"]["Replicated"]["Replicas"]
            .as_u64()
            .unwrap_or(1)
    }

    pub fn container_spec(&self) -> &Value {
        &self.spec["TaskTemplate"]["ContainerSpec"]
    }
}

impl Host {
    pub fn service(&self, reference: &str) -> Result<&SwarmService, String> {
        let found = self
            .services
            .iter()
            .find(|service| service.name() == reference || abbreviates(reference, &service.id));
        found.ok_or_else(|| daemon_error(format!("service {reference} not found")))
    }

    pub fn tasks_of(&self, service: &SwarmService) -> impl Iterator<Item = &Container> {
        self.containers
            .iter()
            .filter(|container| container.label(SWARM_LABEL) == service.id)
    }

    /// Creates or replaces the service that the spec names.
    pub fn apply_service(&mut self, spec: Value, change: Change) -> Result<(), String> {
        let now = self.now();
        let mut service = match self.service(&text(&spec["Name"])).cloned() {
            Ok(service) => {
                let (state, message) = match change {
                    Change::Update => ("completed", "update completed"),
                    Change::Rollback => ("rollback_completed", "rollback completed"),
                };
                let time = now.to_string();
                let update_status = json!({ "State": state, "StartedAt": time, "CompletedAt": time, "Message": message });
                SwarmService {
                    update_status,
                    ..service
                }
            }
            Err(_) => SwarmService {
                id: self.new_id()[..25].to_owned(),
                created: now,
                ..SwarmService::default()
            },
        };
        service.previous_spec = std::mem::replace(&mut service.spec, spec);
        service.version += 1;
        service.updated = now;
        self.replace_tasks(&service)?;
        self.services.retain(|other| other.id != service.id);
        self.services.push(service);
        Ok(())
    }

    fn replace_tasks(&mut self, service: &SwarmService) -> Result<(), String> {
        let spec = service.container_spec();
        let task = json!({
            "image": spec["Image"], "entrypoint": spec["Command"], "command": spec["Args"], "environment": spec["Env"],
            "labels": { SWARM_LABEL: service.id, "com.docker.swarm.service.name": service.name() },
        });
        let task = Service::parse(task, "/")?;
        self.ensure_image(&task.image)?;
        self.containers
            .retain(|container| container.label(SWARM_LABEL) != service.id);
        for slot in 1..=service.replicas().min(MOST_TASKS) {
            let name = format!("{}.{slot}.{}", service.name(), &self.new_id()[..25]);
            let id = self.create_container(&name, task.clone())?;
            self.start(&id)?;
        }
        Ok(())
    }
}
