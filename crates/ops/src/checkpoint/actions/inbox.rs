//! Moving a checkpoint's archives out of one vault and into another, a piece at a time.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Content, Download, Writer};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::archive::header;
use crate::checkpoint::coverage::size;
use crate::checkpoint::save::{archive_name, seal};
use crate::files::{Store, next_chunk};
use crate::vault::format::Part;
use crate::vault::{Lock, Vault};

/// With what one read can add, still under the 10 MiB that Arcane takes in one upload.
const PIECE_BYTES: usize = 8 << 20;
/// So little goes through the helper's terminal faster than by an upload.
const TYPED_BYTES: usize = 32 << 10;
const PIECE: &str = "piece.tar.gz";

/// The archive of a checkpoint's part, as Arcane sends it.
pub async fn open(cx: &Writer, vault: &Vault, number: u32, position: usize) -> Result<Download> {
    let file = json!({"volumeName": vault.volume(), "path": Vault::path(number, &archive_name(position)), "saveAs": "-"});
    cx.download(&cx.request("volume.download_file", file).await?)
        .await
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
        if piece.len() <= TYPED_BYTES {
            lock.helper
                .write(&Lock::path(number, PIECE), &piece)
                .await?;
        } else {
            Store::new_file(
                &cx.planner(),
                &lock.vault.root(),
                &Vault::path(number, PIECE),
                Content::Memory(piece.into()),
            )
            .await?
            .apply(cx)
            .await?;
        }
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
