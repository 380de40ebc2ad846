//! A host's state as a flat list. It has no new IDs and no times, so the same change gives the same list.

use std::collections::BTreeMap;

use crate::host::{Files, Host, Release, SWARM_LABEL};

/// Values by path, such as `container/web`, `tag/shop:stable` or `project/blog/.env`.
pub type Facts = BTreeMap<String, String>;

pub fn of(host: &Host) -> Facts {
    let mut facts = Facts::new();
    let mut add = |path: String, value: String, parts: &Files| {
        for (name, part) in parts {
            facts.insert(format!("{path}/{name}"), part.clone());
        }
        facts.insert(path, value);
    };
    let none = &Files::new();
    for project in &host.projects {
        let path = format!("project/{}", project.folder);
        add(path, project.name.clone(), &project.files);
    }
    for (name, volume) in &host.volumes {
        let place = volume.is_anonymous().then(|| mount_point(host, name));
        let name = place.flatten().unwrap_or_else(|| name.clone());
        add(format!("volume/{name}"), String::new(), &volume.files);
    }
    // A swarm task has an ID in its name, and its service stands for it.
    for container in &host.containers {
        if container.label(SWARM_LABEL).is_empty() {
            let is_up = container.phase().is_up();
            let state = if is_up { "up" } else { "down" };
            add(
                format!("container/{}", container.name),
                format!("{} {state}", versioned(&container.release)),
                &container.service.environment,
            );
        }
    }
    for image in &host.images {
        let release = versioned(&image.release);
        for tag in &image.tags {
            add(format!("tag/{tag}"), release.clone(), none);
        }
        add(format!("image/{release}"), String::new(), none);
    }
    for network in &host.networks {
        add(format!("network/{}", network.name), String::new(), none);
    }
    for service in &host.services {
        let path = format!("service/{}", service.name());
        add(path, service.spec.to_string(), none);
    }
    for activity in &host.activities {
        if activity.cancellation.is_cancelled() {
            add(format!("cancelled/{}", activity.kind), String::new(), none);
        }
    }
    facts
}

/// An anonymous volume has a new name each time, so it goes by where it is mounted, as in `web:/cache`.
fn mount_point(host: &Host, volume: &str) -> Option<String> {
    host.containers.iter().find_map(|container| {
        let mut mounts = container.service.volumes.iter();
        let mount = mounts.find(|mount| mount.source == volume)?;
        Some(format!("{}:{}", container.name, mount.target))
    })
}

fn versioned(release: &Release) -> String {
    format!("{} v{}", release.tag, release.version)
}
