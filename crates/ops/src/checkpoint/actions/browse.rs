//! `checkpoint.list` and `checkpoint.get`. They are reads, so they make no helper of ours.

use arcane_common::text::size;
use arcane_common::{Result, Untrusted};
use arcane_engine::Reader;
use arcane_secrets::{FileKind, Secret};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Found, History, OfCheckpoint, vaults_of};
use crate::checkpoint::save::copy_name;
use crate::checkpoint::site::{Located, Site};
use crate::files::ProjectFile;
use crate::model::ENV_FILES;
use crate::vault::Vault;
use crate::vault::format::{CheckpointId, Entry, Manifest, Purpose, Service, Source, names_of};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListArgs {
    project_id: Option<String>,
}

#[derive(Serialize)]
pub struct Checkpoints {
    items: Vec<Row>,
    /// The changes that are going on or were cut short.
    unfinished: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    id: CheckpointId,
    time: Timestamp,
    cause: String,
    size: String,
    data: bool,
    /// It never expires.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    kept: bool,
    note: Option<Untrusted>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(flatten)]
    row: Row,
    bytes: u64,
    saved: Vec<String>,
    services: Vec<ServiceRow>,
    /// From the checkpoint to now, for each file that differs.
    changes: Vec<Change>,
    hint: Option<&'static str>,
}

#[derive(Serialize)]
struct ServiceRow {
    name: String,
    image: String,
    running: bool,
}

#[derive(Serialize)]
struct Change {
    file: String,
    diff: String,
}

pub async fn list(cx: Reader, args: ListArgs) -> Result<Checkpoints> {
    let vaults = match &args.project_id {
        Some(project) => {
            let History { own, others, .. } = vaults_of(&cx, project, |_| false).await?;
            [vec![own], others].concat()
        }
        None => Vault::all_indexes(&cx).await?,
    };
    let mut entries: Vec<(&Vault, &Entry)> = vaults
        .iter()
        .flat_map(|(vault, index)| index.checkpoints.iter().map(move |entry| (vault, entry)))
        .collect();
    entries.sort_by_key(|(_, entry)| std::cmp::Reverse((entry.time, entry.number)));
    let items = entries
        .into_iter()
        .map(|(vault, entry)| Row::of(vault, entry))
        .collect();
    let unfinished = vaults.iter().filter_map(|(vault, index)| {
        Some(format!(
            "`{}` of {}",
            index.intent.as_ref()?.action,
            vault.subject
        ))
    });
    Ok(Checkpoints {
        items,
        unfinished: unfinished.collect(),
    })
}

pub async fn get(cx: Reader, args: OfCheckpoint) -> Result<Details> {
    let Found { id, vault, entry } = Found::by_id(&cx, &args.checkpoint_id).await?;
    let manifest = vault.manifest(&cx, id.number).await?;
    let (changes, hint) = match &manifest.project {
        None => (Vec::new(), None),
        Some(saved) => match Site::of_vault(&cx, &vault, Some(&saved.id)).await?.project {
            Some(project) => (changes(&cx, &id, &manifest, &project).await?, None),
            None => (
                Vec::new(),
                Some("The project does not exist now. `checkpoint.restore` makes it again."),
            ),
        },
    };
    let service = |service: &Service| ServiceRow {
        name: service.name.clone(),
        image: service.image.clone(),
        running: service.was_running,
    };
    Ok(Details {
        row: Row::of(&vault, &entry),
        bytes: entry.bytes,
        saved: names_of(&manifest.parts),
        services: manifest.services().iter().map(service).collect(),
        changes,
        hint,
    })
}

impl Row {
    fn of(vault: &Vault, entry: &Entry) -> Self {
        Self {
            id: vault.id(entry.number),
            time: Timestamp::from_second(entry.time.as_second()).unwrap_or(entry.time),
            cause: entry.cause.clone(),
            size: size(entry.bytes),
            data: entry.has_data,
            kept: entry.purpose == Purpose::Kept,
            note: entry.note.as_ref().map(Untrusted::new),
        }
    }
}

async fn changes(
    cx: &Reader,
    id: &CheckpointId,
    manifest: &Manifest,
    project: &Located,
) -> Result<Vec<Change>> {
    let (vault, mut changed) = (Vault::of(&id.subject), Vec::new());
    for (position, part) in manifest.parts.iter().enumerate() {
        let Source::Project(path) = &part.source else {
            continue;
        };
        let is_side_file = !part.is_at_risk || ENV_FILES[1..].contains(&path.as_str());
        let old = match part.root {
            Some(_) if part.has_copy() => vault.text(cx, id.number, &copy_name(position)).await?,
            None if !is_side_file || project.files.member_of(path).is_some() => {
                Some(Secret::default())
            }
            _ => continue,
        };
        let file = ProjectFile::find(cx, &project.id, path).await?;
        let new = file.text_or_empty(cx).await?;
        if old != new {
            changed.push((file, old, new));
        }
    }
    // What other files are is told by the Compose file, and the old one may have named any of them as a secret.
    let is_compose_the_same = changed
        .iter()
        .all(|(file, ..)| file.kind != FileKind::Compose);
    let (screen, mut changes) = (cx.screen(), Vec::new());
    // Masking teaches the gate, so the secrets of `.env` and the Compose file are known before any free text.
    changed.sort_by_key(|(file, ..)| file.kind == FileKind::Other);
    for (file, old, new) in changed {
        let diff = match (old, new) {
            (Some(old), Some(new))
                if !file.is_secret && (file.kind != FileKind::Other || is_compose_the_same) =>
            {
                screen.diff(file.kind, &old, &new)
            }
            _ => "differs; its text is not shown".to_owned(),
        };
        changes.push(Change {
            file: file.path,
            diff,
        });
    }
    Ok(changes)
}
