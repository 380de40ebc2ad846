//! Moving a checkpoint's archives out of one vault and into another, a piece at a time.

use arcane_common::text::size;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Download, Writer};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::archive::header;
use crate::checkpoint::save::{archive_name, seal};
use crate::files::next_chunk;

use crate::checkpoint::turn::Turn;
use crate::helper::Mounted;
use crate::vault::format::{Part, Seal};
use crate::vault::{Lock, VAULT_MOUNT};

/// A piece is typed, and echoed, before anything is read again.
const PIECE_BYTES: usize = 1 << 20;
const PIECE: &str = "piece.tar.gz";

/// An archive in the turn's vault. It comes through a second helper, which can be ended if it is not read to its end.
pub async fn open(
    cx: &Writer,
    turn: &mut Turn,
    number: u32,
    position: usize,
    seal: Seal,
) -> Result<Download> {
    let path = Lock::path(number, &archive_name(position));
    if turn.lock.helper.look(&path).await?.map(Seal::from) != Some(seal) {
        let id = turn.lock.vault.id(number);
        return Err(Error::new(
            Fault::Failed,
            format!(
                "Checkpoint {id} is damaged: {} is missing or has been changed.",
                archive_name(position)
            ),
        ));
    }
    turn.mount(
        cx,
        vec![Mounted::new(&turn.lock.vault.volume(), VAULT_MOUNT, true)],
    )
    .await?;
    turn.shell().stream(&path, seal.bytes).await
}

/// Stores an archive as that of `part`, which gets a new seal. Each piece is compressed, and so has a checksum.
pub async fn receive(
    cx: &Writer,
    lock: &Lock,
    number: u32,
    position: usize,
    part: &mut Part,
    mut archive: Download,
) -> Result<()> {
    let (expected, mut received) = (part.archive.map_or(0, |seal| seal.bytes), 0);
    let unpackable = |error: std::io::Error| {
        Error::new(
            Fault::Failed,
            format!("The archive cannot be compressed: {error}."),
        )
    };
    let mut is_over = false;
    while !is_over {
        // The helper can decompress only an archive, so each chunk becomes an entry of one.
        let mut piece = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        while piece.get_ref().get_ref().len() < PIECE_BYTES && !is_over {
            let chunk = next_chunk(cx, &mut archive).await?;
            is_over = chunk.is_none();
            let chunk = chunk.unwrap_or_default();
            piece
                .append(
                    &header(&format!("{received:020}"), chunk.len() as u64),
                    &chunk[..],
                )
                .map_err(unpackable)?;
            received += chunk.len() as u64;
        }
        let piece = piece
            .into_inner()
            .and_then(GzEncoder::finish)
            .map_err(unpackable)?;
        lock.helper
            .write(&Lock::path(number, PIECE), &piece)
            .await?;
        lock.helper
            .inflate(
                &Lock::path(number, PIECE),
                &Lock::path(number, &archive_name(position)),
            )
            .await?;
        cx.progress(&format!(
            "Sent {} of {} of {}",
            size(received),
            size(expected),
            part.source
        ));
    }
    seal(&lock.helper, part, number, position).await?;
    match part.archive.map(|seal| seal.bytes) == Some(expected) {
        true => Ok(()),
        false => Err(Error::new(
            Fault::Failed,
            format!("The archive of {} did not arrive whole.", part.source),
        )),
    }
}
