//! Teaches the gate the secrets that free text can repeat, before that text is shown.
//!
//! A service can print any secret of its project: a sibling's password, or the content of a `secrets:` file.
//! Where those may not be read, the text is withheld. Where one is out of Arcane's reach for good, the text
//! loses every word that could be it.

mod records;

use std::sync::Arc;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Extent, Planner, Reader, Reply};
use arcane_secrets::FileKind;
use futures_util::future::try_join_all;
pub use records::{of_activity, with_records};
use serde_json::json;

use crate::files::{Root, Sources};
use crate::model::{
    Container, ContainerRow, Labels, NoArgs, ProjectFiles, ProjectRow, Volume, compose_name,
};

/// A project whose own files have none of these words keeps its secrets in no other file.
const SIGNS_OF_MORE_FILES: [&str; 5] = ["secrets", "env_file", "include", "extends", "COMPOSE_"];

/// The guard of an action whose answer is free text about its object.
pub async fn are_read(cx: Planner, _: NoArgs) -> Result<()> {
    if cx.reveals() {
        return Ok(());
    }
    match cx.learn_secrets_of(&cx.own_request()).await {
        Err(error) if error.is_unavailable() => Err(error
            .context("The text cannot be rid of the secrets that it may repeat.")
            .hint("`reveal` shows it as it is.")),
        learned => learned,
    }
}

/// `container.get`, whose reply has what the health check printed.
pub async fn with_container(cx: Reader, _: NoArgs) -> Result<Reply> {
    let mut reply = cx.send(&cx.own_request()).await?;
    if cx.extent() == Extent::Redacted || cx.screen().shows_secrets() {
        return Ok(reply);
    }
    let has_output = |container: &Container| {
        let mut runs = container.state.health.iter().flat_map(|health| &health.log);
        runs.any(|run| !run.output.is_empty())
    };
    if let Some(container) = reply.decode::<Container>().ok().filter(has_output)
        && of_company(&cx, &container.labels).await.is_err()
    {
        reply.withhold("/state", &["output"]);
    }
    Ok(reply)
}

pub async fn of_container(cx: Reader, id: String) -> Result<()> {
    let container = inspected(&cx, &id).await?;
    match cx.screen().shows_secrets() {
        true => Ok(()),
        false => of_company(&cx, &container.labels).await,
    }
}

/// The secrets in a project's files, with every variable as Compose has resolved it.
pub async fn of_project(cx: Reader, id: String) -> Result<()> {
    let reads = async {
        let project = ProjectFiles::get(&cx, &id).await?;
        let has_more = |own: Sources| {
            own.files().any(|(.., text)| {
                SIGNS_OF_MORE_FILES
                    .iter()
                    .any(|sign| text.expose().contains(sign))
            })
        };
        match Sources::own(&project).is_ok_and(has_more) {
            true => or_gap(&cx, of_further_files(&cx, &id, &project).await),
            false => Ok(()),
        }
    };
    cx.learn_once(&format!("project {id}"), reads)
        .await
        .map(drop)
}

/// The secrets of whatever can have written to a volume: the containers that mount it, or the project that made it.
pub async fn of_volume(cx: Reader, name: String) -> Result<()> {
    let containers = containers(&cx).await?;
    let mounts_it = |row: &&ContainerRow| {
        row.mounts
            .iter()
            .any(|mount| mount.volume.as_ref() == Some(&name))
    };
    let users: Vec<_> = containers
        .iter()
        .filter(mounts_it)
        .map(|row| row.id.clone())
        .collect();
    let is_unused = users.is_empty();
    try_join_all(
        users
            .into_iter()
            .map(|id| async { unless_gone(of_container(cx.clone(), id).await) }),
    )
    .await?;
    if is_unused && let Some(maker) = Volume::get(&cx, &name).await?.project() {
        let projects = projects(&cx).await?;
        if let Some(project) = projects
            .iter()
            .find(|project| compose_name(&project.name) == maker)
        {
            unless_gone(of_project(cx.clone(), project.id.clone()).await)?;
        }
    }
    Ok(())
}

/// The other containers of a container's project, which may be older than its files, and those files.
async fn of_company(cx: &Reader, labels: &Labels) -> Result<()> {
    if labels.project.is_empty() {
        return Ok(());
    }
    let reads = async {
        let projects = projects(cx).await;
        let project = projects
            .iter()
            .flat_map(|projects| projects.iter())
            .find(|project| project.owns(labels));
        let ids: Vec<String> = match project {
            Some(project) => project.container_ids().map(str::to_owned).collect(),
            None => (containers(cx).await?.iter())
                .filter(|row| row.labels.project == labels.project)
                .map(|row| row.id.clone())
                .collect(),
        };
        let files = async {
            match (project, &projects) {
                (Some(project), _) => of_project(cx.clone(), project.id.clone()).await,
                (None, Err(error)) => Err(error.clone()),
                (None, Ok(_)) => Err(Error::new(
                    Fault::Unreadable,
                    "Arcane does not have its files.",
                )),
            }
        };
        let members = try_join_all(ids.iter().map(|id| mounts_a_secret(cx, id)));
        let (members, files) = tokio::join!(members, files);
        // Whatever else of the files reaches a container is among its variables.
        match members?.contains(&true) {
            true => or_gap(cx, files),
            false => Ok(()),
        }
    };
    cx.learn_once(&format!("containers of {}", labels.project), reads)
        .await
        .map(drop)
}

async fn of_further_files(cx: &Reader, id: &str, project: &ProjectFiles) -> Result<()> {
    let sources = Sources::read(cx, id, project).await?;
    for (_, kind, text) in sources.files() {
        cx.screen().file(Some(kind), text);
    }
    let is_read = |path: &String| sources.files().any(|(read, ..)| read == path);
    let env_files = sources
        .env_files()
        .into_iter()
        .filter_map(|named| named.inside(project));
    let mut files: Vec<_> = env_files
        .filter(|path| !is_read(path))
        .map(|path| (path, false))
        .collect();
    let secret_files = sources
        .secret_files()
        .map(|named| named.iter().map(|named| named.inside(project)).collect());
    for path in secret_files.unwrap_or(vec![None]) {
        match path {
            Some(path) => files.push((path, true)),
            None => cx.screen().note_gap(),
        }
    }
    files.sort();
    files.dedup();
    let root = &Root::of_project(id);
    let learn = |(path, is_secret): (String, bool)| async move {
        match root.text(cx, &path).await {
            Ok(text) if is_secret => cx.screen().learn_secret_file(&text),
            Ok(text) => drop(cx.screen().file(Some(FileKind::Dotenv), &text)),
            Err(error) if is_secret => or_gap(cx, Err(error))?,
            // Arcane has given its variables with the services.
            Err(_) => {}
        }
        Ok::<_, Error>(())
    };
    try_join_all(files.into_iter().map(learn)).await.map(drop)
}

async fn mounts_a_secret(cx: &Reader, id: &str) -> Result<bool> {
    match inspected(cx, id).await {
        Ok(container) => Ok(container
            .mounts
            .iter()
            .any(|mount| mount.destination.starts_with("/run/secrets"))),
        Err(error) => unless_gone(Err(error)).map(|()| false),
    }
}

async fn inspected(cx: &Reader, id: &str) -> Result<Arc<Container>> {
    cx.learn_once(&format!("container {id}"), Container::get(cx, id))
        .await
}

async fn projects(cx: &Reader) -> Result<Arc<Vec<ProjectRow>>> {
    cx.read_once("every project", ProjectRow::all(cx)).await
}

async fn containers(cx: &Reader) -> Result<Arc<Vec<ContainerRow>>> {
    cx.read_once(
        "every container",
        cx.list(ContainerRow::LIST, json!({"includeHidden": true})),
    )
    .await
}

/// An object that has gone has no secrets left to read.
fn unless_gone(read: Result<()>) -> Result<()> {
    match read {
        Err(error) if error.fault() == Fault::NotFound => Ok(()),
        read => read,
    }
}

/// A file that Arcane itself cannot give would otherwise keep a log shut for good.
fn or_gap(cx: &Reader, read: Result<()>) -> Result<()> {
    match read {
        Err(error)
            if matches!(
                error.fault(),
                Fault::Unreadable | Fault::Failed | Fault::NotFound
            ) =>
        {
            cx.screen().note_gap();
            Ok(())
        }
        read => read,
    }
}
