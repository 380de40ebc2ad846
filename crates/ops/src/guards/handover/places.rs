//! Where a host keeps its projects and Arcane's data, which no fixed list of paths can know.

use arcane_common::{Json, Result};
use arcane_engine::Reader;

use crate::model::{ContainerRow, ProjectRow, VAULT_PREFIX, below, host_path};

/// Where Arcane's image keeps its database.
const ARCANES_DATA: &str = "/app/data";

#[derive(Default)]
pub struct Places {
    /// Paths and volumes that nothing may mount, whether by themselves or with a folder above them.
    guarded: Vec<String>,
}

impl Places {
    pub async fn read(cx: &Reader) -> Result<Self> {
        let (projects, containers) =
            match tokio::try_join!(ProjectRow::all(cx), ContainerRow::all(cx)) {
                Err(error) if error.is_unavailable() => return Ok(Self::default()),
                lists => lists?,
            };
        let (request, mut guarded) = (cx.own_request(), Vec::new());
        for project in &projects {
            let Some((all_projects, name)) = project.path.rsplit_once('/') else {
                continue;
            };
            let is_own = project.id == request.args().text("projectId");
            let path = match is_own {
                true => all_projects.to_owned(),
                false => format!("{}/.env", project.path),
            };
            guarded.extend(host_path(&path, &containers));
            guarded.push(path);
            guarded.extend((!is_own).then(|| format!("../{name}/.env")));
        }
        let arcanes = containers.iter().filter(|container| container.is_arcane());
        // Arcane's own project may of course mount what it has.
        let is_elsewhere = |container: &&ContainerRow| {
            let own = projects
                .iter()
                .find(|project| project.id == request.args().text("projectId"));
            own.is_none_or(|own| own.name != container.labels.project)
        };
        let mounts = arcanes
            .filter(is_elsewhere)
            .flat_map(|container| &container.mounts);
        for mount in mounts.filter(|mount| mount.destination == ARCANES_DATA) {
            guarded.extend(mount.volume.clone());
            guarded.extend(
                mount
                    .source
                    .as_ref()
                    .map(|folder| format!("{folder}/arcane.db")),
            );
        }
        Ok(Self { guarded })
    }

    /// `place` is a path or the name of a volume.
    pub fn are_reached_by(&self, place: &str) -> bool {
        place.starts_with(VAULT_PREFIX)
            || place.ends_with("/arcane.db")
            || self
                .guarded
                .iter()
                .any(|guarded| below(place, guarded).is_some())
    }
}
