//! Uploads from and downloads to `ARCANE_MCP_FILES_DIR`, which no path or symlink can leave.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use cap_std::fs::{Dir, OpenOptions};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::bytes::Bytes;

use crate::client::{Attachment, Content};
use crate::json::Json;
use crate::output::bytes;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

/// Within Arcane's range of 1 to 50 MiB, and the most of a file that is in memory at once.
const CHUNK_BYTES: u64 = 4 << 20;
/// The largest file whose base64 fits in one reply.
const MAX_ENCODED_BYTES: usize = 40 << 20;

pub(super) async fn upload(step: &Step) -> Result<Value> {
    send_file(step, local_file(step)?).await
}

/// The `file` argument, opened.
pub(super) fn local_file(step: &Step) -> Result<Attachment> {
    let (folder, path) = locate(step, "file")?;
    let opened = folder
        .metadata(&path)
        .and_then(|metadata| match metadata.is_file() {
            true => Ok(Content::File(
                Arc::new(folder.open(&path)?.into_std()),
                metadata.len(),
            )),
            false => Err(io::Error::other("it is not a regular file")),
        });
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Attachment {
        field: "file".to_owned(),
        name,
        content: opened.map_err(|error| unusable("file", &error))?,
    })
}

/// Sends a file the way that the step's operation takes it: in the request, or ahead of it in chunks.
pub(super) async fn send_file(step: &Step, file: Attachment) -> Result<Value> {
    let is_chunked = step
        .action
        .signature()
        .get("uploadId")
        .is_some_and(|param| !param.is_identifier());
    if !is_chunked {
        return step.send_with(vec![file]).await;
    }
    let kind = step
        .action
        .entry()
        .upload
        .as_deref()
        .unwrap_or("build-workspace");
    let size = file.content.size();
    let session = step
        .call(
            "upload.create",
            json!({"kind": kind, "filename": file.name, "size": size, "chunkSize": CHUNK_BYTES}),
        )
        .await?;
    if step.is_rehearsal() {
        step.plan(format!("Send {size} bytes in chunks"));
        return step
            .clone()
            .with("uploadId", "<from upload.create>")
            .send()
            .await;
    }
    let ids = json!({"kind": kind, "uploadId": session["id"]});
    if let Err(error) = send_chunks(
        step,
        &file,
        &ids,
        u64::try_from(session.number("chunkSize")).unwrap_or(0),
    )
    .await
    {
        // If this fails too, Arcane drops the idle session by itself.
        let _ = step.call("upload.delete", ids).await;
        return Err(error.context("The upload failed, and nothing was changed."));
    }
    step.clone()
        .with("uploadId", session.text("id"))
        .send()
        .await
}

async fn send_chunks(step: &Step, file: &Attachment, ids: &Value, chunk_size: u64) -> Result<()> {
    let chunk_size = if chunk_size == 0 {
        CHUNK_BYTES
    } else {
        chunk_size
    };
    let unreadable = |error: io::Error| unusable("file", &error);
    let mut source: Box<dyn tokio::io::AsyncRead + Send + Unpin> = match &file.content {
        Content::Memory(content) => Box::new(io::Cursor::new(content.clone())),
        Content::File(file, _) => Box::new(tokio::fs::File::from_std(
            file.try_clone().map_err(unreadable)?,
        )),
    };
    let count = file.content.size().div_ceil(chunk_size);
    for index in 0..count {
        let mut chunk = Vec::new();
        (&mut source)
            .take(chunk_size)
            .read_to_end(&mut chunk)
            .await
            .map_err(unreadable)?;
        let mut args = ids.clone();
        (args["index"], args["file"]) = (index.into(), file.name.as_str().into());
        let chunk = Attachment {
            content: Content::Memory(chunk.into()),
            ..file.clone()
        };
        step.prepare("upload.send_chunk", args)
            .await?
            .send_with(vec![chunk])
            .await?;
        step.progress(&format!("Sent chunk {} of {count}", index + 1));
    }
    Ok(())
}

pub(super) async fn download(step: &Step) -> Result<Value> {
    let (folder, path) = locate(step, "saveAs")?;
    let overwrite = step.args.flag("overwrite");
    let unwritable = |error: io::Error| unusable("saveAs", &error);
    match folder.symlink_metadata(&path) {
        Ok(_) if !overwrite => return Err(unwritable(ErrorKind::AlreadyExists.into())),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(unwritable(error)),
        _ => {}
    }
    let Some(mut chunks) = open_download(step).await? else {
        return Ok(json!({}));
    };

    let partial = Partial {
        path: path.with_file_name(format!(".{}.part", uuid::Uuid::new_v4().simple())),
        folder,
    };
    let mut file = tokio::fs::File::from_std(partial.create(&partial.path).map_err(unwritable)?);
    let broken = || {
        Error::new(
            Fault::Unreachable,
            "The download broke off or stalled, and nothing was saved.",
        )
        .hint("Try again.")
    };
    let mut size = 0;
    loop {
        let chunk = tokio::time::timeout(step.config().connection.timeout, chunks.try_next()).await;
        let Some(chunk) = chunk.map_err(|_| broken())?.map_err(|_| broken())? else {
            break;
        };
        file.write_all(&chunk).await.map_err(unwritable)?;
        size += chunk.len() as i64;
        step.progress(&format!("Saved {}", bytes(size)));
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
    Ok(json!({"savedAs": path.to_string_lossy(), "bytes": size}))
}

async fn open_download(step: &Step) -> Result<Option<BoxStream<'static, reqwest::Result<Bytes>>>> {
    if step.action.signature().get("maxBytes").is_none() {
        return Ok(step
            .download()
            .await?
            .map(|response| response.bytes_stream().boxed()));
    }
    // The download route of the build folder is broken in 2.x, so the file comes through its viewer.
    let content = encoded_content(&step.raw(), MAX_ENCODED_BYTES + 1)
        .await?
        .filter(|content| content.len() <= MAX_ENCODED_BYTES);
    let content = content.ok_or_else(|| {
        Error::new(
            Fault::Failed,
            format!(
                "On this version such a file must be under the limit of {} MiB.",
                MAX_ENCODED_BYTES >> 20
            ),
        )
    })?;
    Ok((!step.is_rehearsal()).then(|| futures_util::stream::iter([Ok(content.into())]).boxed()))
}

/// At most `limit` bytes of a file that the step's route gives as base64.
pub(super) async fn encoded_content(step: &Step, limit: usize) -> Result<Option<Vec<u8>>> {
    let reply = step.clone().with("maxBytes", limit).send().await?;
    Ok(base64::engine::general_purpose::STANDARD
        .decode(reply.text("content"))
        .ok())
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

/// The folder, and the path of an argument relative to it.
fn locate(step: &Step, name: &str) -> Result<(Dir, PathBuf)> {
    let root = step.config().files_dir.as_deref().ok_or_else(|| {
        Error::new(Fault::Settings, "Local files are off.")
            .hint("The operator can set ARCANE_MCP_FILES_DIR to the one folder that may be used. Over HTTP they stay off.")
    })?;
    let folder = Dir::open_ambient_dir(root, cap_std::ambient_authority())
        .map_err(|error| unusable(name, &error))?;
    let path = Path::new(step.arg(name));
    match path.file_name() {
        Some(_) => Ok((folder, path.strip_prefix(root).unwrap_or(path).to_owned())),
        None => Err(unusable(name, &io::Error::other("it names no file"))),
    }
}

fn unusable(name: &str, error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => Error::bad_call(format!("`{name}` exists already."))
            .hint("Choose another name, or pass `overwrite`."),
        _ => Error::bad_call(format!("`{name}` cannot be used: {error}."))
            .hint("It must be a path inside ARCANE_MCP_FILES_DIR."),
    }
}
