//! `fleet.search`: where a text stands in the names, the settings and the project files of every host.
//! It looks only at what a read would show, so it cannot be used to guess a secret.

use std::collections::HashSet;

use arcane_common::{Error, Result, Untrusted};
use arcane_engine::Reader;
use arcane_secrets::{FileKind, MASK, Secret};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::survey::{Survey, Visit};
use crate::files::Sources;
use crate::model::{Container, ContainerRow, ImageRow, Network, ProjectFiles, ProjectRow, Volume};

const MAX_ROWS: usize = 60;
const MAX_MATCHES_IN_A_FILE: usize = 5;
const MAX_MATCH_CHARS: usize = 160;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    environment_id: String,
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    items: Vec<Row>,
    hint: Option<String>,
    not_read: Vec<Untrusted>,
}

#[derive(Serialize)]
struct Row {
    host: String,
    kind: Kind,
    name: String,
    /// The setting, or the file and its line.
    #[serde(rename = "in")]
    place: String,
    content: Option<Untrusted>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Project,
    Container,
    Volume,
    Network,
    Image,
}

/// The search of one host.
struct Search<'s> {
    visit: Visit<'s>,
    /// In lower case.
    text: &'s str,
}

pub async fn search(cx: Reader, args: Args) -> Result<Found> {
    let text = args.text.trim().to_lowercase();
    if text.is_empty() {
        return Err(Error::bad_call("`text` must hold something to search for."));
    }
    let survey = Survey::new();
    let found = survey
        .each_host(&cx, &args.environment_id, |visit| {
            Search { visit, text: &text }.host()
        })
        .await?;
    let total: usize = found.iter().map(|(_, count)| count).sum();
    let mut items: Vec<Row> = found.into_iter().flat_map(|(rows, _)| rows).collect();
    items.sort_by_key(|row| row.kind);
    items.truncate(MAX_ROWS);
    let hint = (total > items.len()).then(|| {
        format!(
            "{} more are left out. Search for more, or pass one host as `environmentId`.",
            total - items.len()
        )
    });
    Ok(Found {
        items,
        hint,
        not_read: survey.not_read(),
    })
}

impl Search<'_> {
    /// The first rows, and how many there are.
    async fn host(self) -> Result<(Vec<Row>, usize)> {
        let (visit, cx) = (&self.visit, &self.visit.cx);
        let mut containers = ContainerRow::all(cx).await?;
        containers.retain(|container| !container.labels.is_internal());
        let (projects, images, volumes, networks) = tokio::join!(
            visit.part("projects of", ProjectRow::all(cx)),
            visit.part("images of", ImageRow::all(cx)),
            visit.part("volumes of", cx.list(Volume::LIST, json!({}))),
            visit.part("networks of", cx.list(Network::LIST, json!({}))),
        );
        let projects = projects.unwrap_or_default();
        let managed: HashSet<&str> = projects
            .iter()
            .flat_map(ProjectRow::container_ids)
            .collect();
        // The variables of the others stand in their project's files.
        let loose = containers
            .iter()
            .filter(|container| !managed.contains(container.id.as_str()));
        let loose = loose
            .map(|container| (container.name().to_owned(), container))
            .collect();
        let named = projects
            .iter()
            .map(|project| (project.name.clone(), project))
            .collect();
        let (in_files, in_variables) = tokio::join!(
            visit.each("files of", named, |project| self.files(project)),
            visit.each("variables of", loose, |container| self.variables(container)),
        );

        let names = (projects
            .iter()
            .map(|project| (Kind::Project, project.name.as_str())))
        .chain(
            volumes
                .iter()
                .flatten()
                .map(|volume| (Kind::Volume, volume.name.as_str())),
        )
        .chain(
            networks
                .iter()
                .flatten()
                .map(|network| (Kind::Network, network.name.as_str())),
        )
        .chain(
            images
                .iter()
                .flatten()
                .flat_map(ImageRow::tags)
                .map(|tag| (Kind::Image, tag)),
        );
        let by_name = names
            .filter(|(_, name)| self.is_in(name))
            .map(|(kind, name)| self.row(kind, name, "name", None));
        let by_setting = containers
            .iter()
            .filter_map(|container| self.settings(container));
        let mut rows: Vec<Row> = by_name
            .chain(by_setting)
            .chain(in_files.into_iter().chain(in_variables).flatten())
            .collect();
        let count = rows.len();
        rows.sort_by_key(|row| row.kind);
        rows.truncate(MAX_ROWS);
        Ok((rows, count))
    }

    /// The first of the things that a list tells of a container.
    fn settings(&self, container: &ContainerRow) -> Option<Row> {
        let name = container.name();
        if self.is_in(name) {
            return Some(self.row(Kind::Container, name, "name", None));
        }
        let ports = container.ports.iter().map(|port| match port.public_port {
            0 => ("port", port.private_port.to_string()),
            public => ("port", format!("{public}:{}", port.private_port)),
        });
        let mounts = container.mounts.iter().map(|mount| {
            let source = mount.volume.as_ref().or(mount.host_path.as_ref());
            (
                "mount",
                format!(
                    "{}:{}",
                    source.map_or("", String::as_str),
                    mount.destination
                ),
            )
        });
        let networks = container
            .network_names()
            .map(|network| ("network", network.to_owned()));
        let addresses = container
            .has_address(self.text)
            .then(|| ("address", self.text.to_owned()));
        let mut all = [("image", container.image.clone())]
            .into_iter()
            .chain(ports)
            .chain(mounts)
            .chain(networks)
            .chain(addresses);
        let (place, text) = all.find(|(_, text)| self.is_in(text))?;
        Some(self.row(Kind::Container, name, place, Some(&text)))
    }

    async fn files(&self, project: &ProjectRow) -> Result<Vec<Row>> {
        let cx = self.visit.cx.apart();
        let files = ProjectFiles::get(&cx, &project.id).await?;
        let sources = Sources::read(&cx, &project.id, &files).await?;
        let mut rows = Vec::new();
        for (path, kind, text) in sources.files() {
            let masked = cx.screen().file(Some(kind), text);
            let lines = (1..)
                .zip(masked.lines())
                .filter(|(_, line)| self.is_in(line));
            let row = |(number, line)| {
                self.row(
                    Kind::Project,
                    &project.name,
                    &format!("{path}:{number}"),
                    Some(line),
                )
            };
            rows.extend(lines.take(MAX_MATCHES_IN_A_FILE).map(row));
        }
        Ok(rows)
    }

    async fn variables(&self, container: &ContainerRow) -> Result<Vec<Row>> {
        let cx = self.visit.cx.apart();
        let config = Container::get(&cx, &container.id).await?.config;
        // Each is masked as the line of a `.env` file would be.
        let lines = config
            .variables()
            .filter(|(_, value)| !value.contains(['\'', '\n']))
            .map(|(name, value)| format!("{name}='{value}'\n"));
        let masked = cx
            .screen()
            .file(Some(FileKind::Dotenv), &Secret::new(lines.collect()));
        let found = masked
            .lines()
            .filter(|line| self.is_in(line))
            .take(MAX_MATCHES_IN_A_FILE);
        Ok(found
            .map(|line| self.row(Kind::Container, container.name(), "variable", Some(line)))
            .collect())
    }

    /// The words of a mask are ours, and no match.
    fn is_in(&self, text: &str) -> bool {
        text.split(MASK)
            .any(|part| part.to_lowercase().contains(self.text))
    }

    fn row(&self, kind: Kind, name: &str, place: &str, text: Option<&str>) -> Row {
        Row {
            host: self.visit.host.clone(),
            kind,
            name: name.to_owned(),
            place: place.to_owned(),
            content: text.map(|text| Untrusted::new(text.trim()).at_most(MAX_MATCH_CHARS)),
        }
    }
}
