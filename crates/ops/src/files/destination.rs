//! A local file that is written whole or not at all.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use arcane_common::text::bytes;
use arcane_common::{Error, Result};
use arcane_engine::Reader;
use cap_std::fs::{Dir, OpenOptions};
use serde::Serialize;
use tokio::io::AsyncWriteExt;

use super::local;

pub struct Destination {
    folder: Dir,
    path: PathBuf,
    overwrite: bool,
}

/// The file while it is written, under another name.
pub struct Partial {
    file: tokio::fs::File,
    temporary: Temporary,
    bytes: i64,
}

/// Removes the file of that other name, however the writing ends.
struct Temporary {
    destination: Destination,
    path: PathBuf,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    saved_as: String,
    bytes: i64,
}

impl Destination {
    pub fn of(cx: &Reader, save_as: &str, overwrite: bool) -> Result<Self> {
        let (folder, path) = local::locate(cx, "saveAs", save_as)?;
        match folder.symlink_metadata(&path) {
            Ok(_) if !overwrite => Err(unwritable(ErrorKind::AlreadyExists.into())),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unwritable(error)),
            _ => Ok(Self {
                folder,
                path,
                overwrite,
            }),
        }
    }

    pub fn begin(self) -> Result<Partial> {
        let path = self
            .path
            .with_file_name(format!(".{}.part", uuid::Uuid::new_v4().simple()));
        let file = tokio::fs::File::from_std(self.create(&path)?);
        Ok(Partial {
            file,
            temporary: Temporary {
                destination: self,
                path,
            },
            bytes: 0,
        })
    }

    fn create(&self, path: &Path) -> Result<std::fs::File> {
        let mut options = OpenOptions::new();
        // Backups and certificate bundles hold secrets.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = self
            .folder
            .open_with(path, options.write(true).create_new(true));
        Ok(file.map_err(unwritable)?.into_std())
    }
}

impl Partial {
    pub async fn write(&mut self, cx: &Reader, chunk: &[u8]) -> Result<()> {
        self.file.write_all(chunk).await.map_err(unwritable)?;
        self.bytes += chunk.len() as i64;
        cx.progress(&format!("Saved {}", bytes(self.bytes)));
        Ok(())
    }

    pub async fn commit(self) -> Result<Saved> {
        let Self {
            mut file,
            temporary,
            bytes,
        } = self;
        file.flush()
            .await
            .and(file.sync_all().await)
            .map_err(unwritable)?;
        drop(file);
        let Destination {
            folder,
            path,
            overwrite,
        } = &temporary.destination;
        if !overwrite {
            // Claims the name, in case a file of that name has appeared meanwhile.
            temporary.destination.create(path)?;
        }
        folder
            .rename(&temporary.path, folder, path)
            .map_err(unwritable)?;
        Ok(Saved {
            saved_as: path.to_string_lossy().into_owned(),
            bytes,
        })
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = self.destination.folder.remove_file(&self.path);
    }
}

fn unwritable(error: io::Error) -> Error {
    local::unusable("saveAs", &error)
}
