//! Files in `ARCANE_MCP_FILES_DIR`, which no path or symlink can leave.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Attachment, Content, Reader};
use cap_std::fs::Dir;

/// The file that the argument `file` names, opened.
pub fn open_file(cx: &Reader, file: &str) -> Result<Arc<File>> {
    let (folder, path) = locate(cx, "file", file)?;
    let opened = folder
        .metadata(&path)
        .and_then(|metadata| match metadata.is_file() {
            true => Ok(Arc::new(folder.open(&path)?.into_std())),
            false => Err(io::Error::other("it is not a regular file")),
        });
    opened.map_err(|error| unusable("file", &error))
}

/// The same, ready to be sent.
pub(super) fn open(cx: &Reader, file: &str) -> Result<Attachment> {
    let opened = open_file(cx, file)?;
    let bytes = opened
        .metadata()
        .map_err(|error| unusable("file", &error))?
        .len();
    let name = Path::new(file)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Attachment {
        field: "file".to_owned(),
        name,
        content: Content::File(opened, bytes),
    })
}

/// The folder, and the path that the argument `name` gives, relative to it.
pub(super) fn locate(cx: &Reader, name: &str, path: &str) -> Result<(Dir, PathBuf)> {
    let root = cx.config().files_dir.as_deref().ok_or_else(|| {
        Error::new(Fault::Settings, "Local files are off.")
            .hint("The operator can set ARCANE_MCP_FILES_DIR to the one folder that may be used. Over HTTP they stay off.")
    })?;
    let folder = Dir::open_ambient_dir(root, cap_std::ambient_authority())
        .map_err(|error| unusable(name, &error))?;
    let path = Path::new(path);
    match path.file_name() {
        Some(_) => Ok((folder, path.strip_prefix(root).unwrap_or(path).to_owned())),
        None => Err(unusable(name, &io::Error::other("it names no file"))),
    }
}

pub(super) fn unusable(name: &str, error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => Error::bad_call(format!("`{name}` exists already."))
            .hint("Choose another name, or pass `overwrite`."),
        _ => Error::bad_call(format!("`{name}` cannot be used: {error}."))
            .hint("It must be a path inside ARCANE_MCP_FILES_DIR."),
    }
}
