//! Saves a reply as a local file, whole or not at all.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use arcane_common::text::bytes;
use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Request, Workflow, Writer};
use cap_std::fs::{Dir, OpenOptions};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use super::local;
use super::root::decoded_content;

/// The largest file whose base64 fits in one reply.
const MAX_ENCODED_BYTES: usize = 40 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    save_as: String,
    #[serde(default)]
    overwrite: bool,
}

pub struct Download {
    request: Request,
    folder: Dir,
    path: PathBuf,
    overwrite: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    saved_as: String,
    bytes: i64,
}

impl Workflow for Download {
    type Args = Args;
    type Output = Saved;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let (folder, path) = local::locate(cx, "saveAs", &args.save_as)?;
        match folder.symlink_metadata(&path) {
            Ok(_) if !args.overwrite => return Err(unwritable(ErrorKind::AlreadyExists.into())),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(unwritable(error)),
            _ => {}
        }
        let request = cx.own_request();
        let request = if is_encoded(&request) {
            request.with("maxBytes", MAX_ENCODED_BYTES + 1)
        } else {
            request
        };
        Ok(Self {
            request: cx.add(request).await?,
            folder,
            path,
            overwrite: args.overwrite,
        })
    }

    async fn apply(self, cx: &Writer) -> Result<Saved> {
        let Self {
            request,
            folder,
            path,
            overwrite,
        } = self;
        let mut chunks = open(cx, &request).await?;
        let partial = Partial {
            path: path.with_file_name(format!(".{}.part", uuid::Uuid::new_v4().simple())),
            folder,
        };
        let mut file =
            tokio::fs::File::from_std(partial.create(&partial.path).map_err(unwritable)?);
        let broken = || {
            Error::new(
                Fault::Unreachable,
                "The download broke off or stalled, and nothing was saved.",
            )
            .hint("Try again.")
        };
        let mut size = 0;
        loop {
            let chunk = tokio::time::timeout(cx.config().connection.timeout, chunks.try_next());
            let Some(chunk) = cx
                .unless_interrupted(chunk)
                .await?
                .map_err(|_| broken())?
                .map_err(|_| broken())?
            else {
                break;
            };
            file.write_all(&chunk).await.map_err(unwritable)?;
            size += chunk.len() as i64;
            cx.progress(&format!("Saved {}", bytes(size)));
        }
        file.flush()
            .await
            .and(file.sync_all().await)
            .map_err(unwritable)?;
        drop(file);
        if !overwrite {
            // Claims the name, in case a file of that name has appeared meanwhile.
            partial.create(&path).map_err(unwritable)?;
        }
        partial
            .folder
            .rename(&partial.path, &partial.folder, &path)
            .map_err(unwritable)?;
        Ok(Saved {
            saved_as: path.to_string_lossy().into_owned(),
            bytes: size,
        })
    }
}

/// The download route of the build folder is broken in 2.x, so there the file comes through its viewer.
fn is_encoded(request: &Request) -> bool {
    request.takes("maxBytes")
}

async fn open(cx: &Writer, request: &Request) -> Result<arcane_engine::Download> {
    if !is_encoded(request) {
        return cx.download(request).await;
    }
    match decoded_content(&cx.write(request).await?)? {
        Some(content) if content.len() <= MAX_ENCODED_BYTES => {
            Ok(stream::iter([Ok(content.into())]).boxed())
        }
        _ => Err(Error::new(
            Fault::Failed,
            format!(
                "On this version such a file must be under the limit of {} MiB.",
                MAX_ENCODED_BYTES >> 20
            ),
        )),
    }
}

fn unwritable(error: io::Error) -> Error {
    local::unusable("saveAs", &error)
}

/// A download's temporary file, which goes however the download ends.
struct Partial {
    folder: Dir,
    path: PathBuf,
}

impl Partial {
    fn create(&self, path: &Path) -> io::Result<std::fs::File> {
        let mut options = OpenOptions::new();
        // Backups and certificate bundles hold secrets.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        Ok(self
            .folder
            .open_with(path, options.write(true).create_new(true))?
            .into_std())
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        let _ = self.folder.remove_file(&self.path);
    }
}
