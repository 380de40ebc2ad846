//! Fills the hosts from the files in `homelab/`, through the code that serves a caller's deploys.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::compose::{self, Service};
use crate::host::{Change, DeployOptions, Files, Host, Labels, Release};
use crate::version::Version;

/// How long the home lab has been running. The odd seconds put its crash loop in the middle of a run.
const AGE: SignedDuration = SignedDuration::from_secs(3 * 24 * 3600 + 9);

pub fn hosts(version: Version) -> Result<Vec<Host>, String> {
    let registry: Vec<Release> = read(include_str!("../homelab/registry.yaml"))?;
    let plans: Vec<Plan> = read(include_str!("../homelab/hosts.yaml"))?;
    plans
        .into_iter()
        .map(|plan| build(plan, &registry, version))
        .collect()
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Plan {
    id: String,
    name: String,
    url: String,
    online: bool,
    spare_images: Vec<String>,
    checked_images: Vec<String>,
    projects: BTreeMap<String, Files>,
    undeployed: Vec<String>,
    containers: BTreeMap<String, Value>,
    volumes: BTreeMap<String, VolumePlan>,
    swarm: Option<Vec<Vec<Value>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct VolumePlan {
    files: Files,
    options: Labels,
}

fn read<T: DeserializeOwned>(yaml: &str) -> Result<T, String> {
    serde_json::from_value(compose::parse_yaml(yaml)?).map_err(|error| error.to_string())
}

fn build(plan: Plan, registry: &[Release], version: Version) -> Result<Host, String> {
    let mut host = Host {
        id: plan.id,
        name: plan.name,
        url: plan.url,
        online: plan.online,
        ..Host::default()
    };
    host.version = version;
    host.clock_behind = AGE;
    // Back then the registry held only the first release of each tag.
    host.registry = registry
        .iter()
        .filter(|release| release.version == 1)
        .cloned()
        .collect();

    for name in ["bridge", "host", "none"] {
        host.create_network(
            name,
            if name == "none" { "null" } else { name },
            Labels::new(),
        );
    }
    for image in plan.spare_images {
        host.pull(&image)?;
    }
    for (name, files) in plan.projects {
        let project = host.create_project(&name, files)?;
        if !plan.undeployed.contains(&name) {
            host.up(&project, &DeployOptions::default(), &mut Vec::new())?;
            host.add_event("project.deploy", &project.id, &name);
        }
    }
    for (name, service) in plan.containers {
        let id = host.create_container(&name, Service::parse(service, "/")?)?;
        host.start(&id)?;
    }
    for (name, VolumePlan { files, options }) in plan.volumes {
        let volume = host.ensure_volume(&name);
        (volume.files, volume.options) = (files, options);
    }
    host.in_swarm = plan.swarm.is_some();
    for spec in plan.swarm.into_iter().flatten().flatten() {
        host.apply_service(spec, Change::Update)?;
    }

    host.registry = registry.to_vec();
    host.clock_behind = SignedDuration::ZERO;
    host.update_checks = plan
        .checked_images
        .into_iter()
        .map(|image| (image, host.now()))
        .collect();
    Ok(host)
}
