//! `list_files` and `read_file`.

use arcane_common::{Error, Fault, Result};
use arcane_engine::Reader;
use arcane_secrets::FileKind;
use serde::{Deserialize, Serialize};

use super::project_file::ProjectFile;
use super::root::{Entry, Kind, Root, file_path, relative};

#[derive(Deserialize)]
pub struct Folder {
    #[serde(default)]
    pub path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadArgs {
    path: String,
    start_line: Option<usize>,
}

#[derive(Serialize)]
pub struct Files {
    items: Vec<Entry>,
    revision: Option<String>,
    note: Option<&'static str>,
}

#[derive(Serialize)]
pub struct File {
    path: String,
    content: String,
}

pub async fn list(cx: Reader, args: Folder) -> Result<Files> {
    let (root, folder) = (Root::of(&cx.own_request()), relative(&args.path)?);
    let listing = root.list(&cx, &folder).await?;
    // A mistyped path must not look like a folder with nothing in it.
    if listing.items.is_empty() && !folder.is_empty() {
        match root.look_up(&cx, &folder).await?.kind {
            Some(Kind::Folder) => {}
            Some(kind) => {
                return Err(Error::bad_call(format!(
                    "{folder} is a {kind}, not a folder."
                )));
            }
            None => {
                return Err(Error::new(
                    Fault::NotFound,
                    format!("Arcane lists no folder {folder}."),
                )
                .hint("Leave out `path` to start from the root."));
            }
        }
    }
    let note = listing.is_truncated.then_some(
        "Arcane left some files out of this list. They can still be read by their paths.",
    );
    Ok(Files {
        items: listing.items,
        revision: listing.revision,
        note,
    })
}

pub async fn read(cx: Reader, args: ReadArgs) -> Result<File> {
    let (root, path) = (Root::of(&cx.own_request()), file_path(&args.path)?);
    let (kind, text) = match root.project_id() {
        Some(project_id) => {
            let file = ProjectFile::find(&cx, project_id, &path).await?;
            (
                (!file.is_secret).then_some(file.kind),
                file.text(&cx).await?,
            )
        }
        None => (Some(FileKind::of(&path)), root.text(&cx, &path).await?),
    };
    let skipped = args.start_line.unwrap_or(1).saturating_sub(1);
    let content = cx
        .screen()
        .file(kind, &text)
        .split_inclusive('\n')
        .skip(skipped)
        .collect();
    Ok(File { path, content })
}
