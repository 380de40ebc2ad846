//! `checkpoint.upload`: stores a downloaded checkpoint on a host. It restores nothing.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::sync::Arc;

use arcane_common::text::size;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Workflow, Writer};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::archive::{self, Packed};
use super::{inbox, on_this_host};
use crate::checkpoint::recovery;
use crate::checkpoint::save::{archive_name, entry_for, refuse_without_room};
use crate::checkpoint::turn::{Turn, new_intent};
use crate::files::open_local;
use crate::model::compose_name;
use crate::next::Next;
use crate::vault::Vault;
use crate::vault::format::{CheckpointId, Entry, Purpose, Stage};

const READ_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
pub struct Args {
    file: String,
}

pub struct Upload(Arc<File>);

#[derive(Serialize)]
pub struct Uploaded {
    id: CheckpointId,
    size: String,
    bytes: u64,
    next: String,
}

impl Workflow for Upload {
    type Args = Args;
    type Output = Uploaded;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        recovery::reserve(cx).await?;
        cx.add_note(format!("Check {} and store it as a checkpoint", args.file));
        open_local(cx, &args.file).map(Self)
    }

    async fn apply(self, cx: &Writer) -> Result<Uploaded> {
        let file = Arc::clone(&self.0);
        cx.progress("Checking the file");
        let packed = cx
            .unless_interrupted(tokio::task::spawn_blocking(move || archive::read(&file)))
            .await?;
        let packed =
            packed.map_err(|_| Error::new(Fault::Failed, "The file could not be checked."))??;
        let vault = Vault::of(
            match (&packed.manifest.project, packed.manifest.parts.first()) {
                (Some(project), _) => compose_name(&project.name),
                (None, part) => format!(
                    "volume:{}",
                    part.map(|part| compose_name(&part.source.to_string()))
                        .unwrap_or_default()
                ),
            },
        );
        let mut turn = recovery::begin(cx, &vault, None).await?;
        let result = Box::pin(self.store(cx, &mut turn, packed)).await;
        recovery::end(cx, turn, result).await
    }
}

impl Upload {
    async fn store(&self, cx: &Writer, turn: &mut Turn, packed: Packed) -> Result<Uploaded> {
        let Packed {
            entry: original,
            mut manifest,
            places,
        } = packed;
        refuse_without_room(cx, turn.shell(), manifest.bytes()).await?;
        let number = turn.lock.begin(new_intent(cx)).await?;
        for (position, part) in manifest
            .parts
            .iter_mut()
            .enumerate()
            .filter(|(_, part)| part.archive.is_some())
        {
            let (start, bytes) = places
                .get(&archive_name(position))
                .copied()
                .unwrap_or_default();
            let file = self
                .0
                .try_clone()
                .and_then(|mut file| file.seek(SeekFrom::Start(start)).map(|_| file));
            let file = file.map_err(|error| {
                Error::new(Fault::Failed, format!("The file cannot be read: {error}."))
            })?;
            let archive = ReaderStream::with_capacity(
                tokio::fs::File::from_std(file).take(bytes),
                READ_BYTES,
            );
            inbox::receive(cx, &turn.lock, number, position, part, archive.boxed()).await?;
        }
        manifest.is_foreign = true;
        turn.lock.write_manifest(number, &manifest).await?;
        let entry = entry_for(
            cx,
            number,
            &manifest,
            Purpose::Kept,
            !original.images.is_empty(),
        );
        let (id, bytes) = (turn.lock.vault.id(number), entry.bytes);
        turn.advance(
            cx,
            Some(Entry {
                time: original.time,
                note: original.note,
                has_gaps: original.has_gaps,
                project_id: None,
                ..entry
            }),
            Stage::Saving,
        )
        .await?;
        let next = on_this_host(
            cx,
            Next::new("checkpoint.restore").with("checkpointId", id.to_string()),
        );
        Ok(Uploaded {
            id,
            size: size(bytes),
            bytes,
            next,
        })
    }
}
