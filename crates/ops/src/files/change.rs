//! `write_file`, `delete_file` and `create_folder`.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Content, Planner, Workflow, Writer};
use arcane_secrets::Secret;
use serde::{Deserialize, Serialize};

use super::browse::Folder;
use super::local;
use super::project_file::ProjectFile;
use super::root::{Kind, Root, file_path};
use super::stake::{ChangesFiles, Stake};
use super::store::{Change, Store};

#[derive(Deserialize)]
pub struct WriteArgs {
    path: String,
    content: Option<Secret>,
    file: Option<String>,
    #[serde(default)]
    overwrite: bool,
}

#[derive(Deserialize)]
pub struct DeleteArgs {
    path: String,
    #[serde(default)]
    recursive: bool,
}

pub struct WriteFile {
    store: Store,
    written: Written,
    /// In a project: the file, and the text to find there afterwards.
    expected: Option<(ProjectFile, Secret)>,
    replaces: bool,
}

pub struct DeleteFile(Store, String);
pub struct CreateFolder(Store, String);

#[derive(Serialize)]
pub struct Written {
    path: String,
    bytes: u64,
}

/// What became of a path.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Changed {
    Deleted(String),
    Created(String),
}

impl Workflow for WriteFile {
    type Args = WriteArgs;
    type Output = Written;

    async fn plan(cx: &Planner, args: WriteArgs) -> Result<Self> {
        let (root, path) = (Root::of(&cx.own_request()), file_path(&args.path)?);
        let content = match (&args.content, &args.file) {
            (Some(text), None) => Content::Memory(text.expose().clone().into()),
            (None, Some(file)) => local::open(cx, file)?.content,
            _ => return Err(Error::bad_call("Give either `content` or `file`.")),
        };
        let written = Written {
            path: path.clone(),
            bytes: content.size(),
        };
        let refuse_if = |exists: bool| match exists && !args.overwrite {
            true => Err(Error::refused(format!("{path} exists."))
                .hint("Pass `overwrite` to replace it whole.")),
            false => Ok(()),
        };
        let mut expected = None;
        if let (Some(project_id), Some(text)) = (root.project_id(), args.content.clone()) {
            let file = ProjectFile::find(cx, project_id, &path).await?;
            file.check(&text)?;
            if let Some(replaces) = file.own_text().map(|old| !old.expose().is_empty()) {
                refuse_if(replaces)?;
                let store = file.plan_to_replace(cx, &text).await?;
                return Ok(Self {
                    store,
                    written,
                    expected: Some((file, text)),
                    replaces,
                });
            }
            // Arcane would not give it back as text.
            expected = (!text.expose().contains('\0')).then_some((file, text));
        }
        let found = root.look_up(cx, &path).await?;
        let replaces = found.kind.is_some();
        refuse_if(replaces)?;
        // Only a project's workspace compares a baseline.
        let baseline = match (found.kind, root.project_id()) {
            (Some(Kind::File), Some(_)) if root.is_workspace(cx).await? => {
                root.text_if_any(cx, &path).await?
            }
            _ => None,
        };
        let store = Store::plan(cx, &root, &path, content, found, baseline.as_ref()).await?;
        Ok(Self {
            store,
            written,
            expected,
            replaces,
        })
    }

    async fn apply(self, cx: &Writer) -> Result<Written> {
        self.store.apply(cx).await?;
        if let Some((file, text)) = &self.expected {
            file.read_back(cx, text).await?;
        }
        Ok(self.written)
    }
}

impl ChangesFiles for WriteFile {
    fn stake(&self) -> Option<Stake> {
        Some(Stake::of_write(&self.written.path, self.replaces))
    }
}

impl ChangesFiles for DeleteFile {
    fn stake(&self) -> Option<Stake> {
        Some(Stake {
            follows_links: false,
            ..Stake::of_write(&self.1, true)
        })
    }
}

impl Workflow for DeleteFile {
    type Args = DeleteArgs;
    type Output = Changed;

    async fn plan(cx: &Planner, args: DeleteArgs) -> Result<Self> {
        let (root, path) = (Root::of(&cx.own_request()), file_path(&args.path)?);
        let found = root.look_up(cx, &path).await?;
        match found.kind {
            None => Err(
                Error::new(Fault::NotFound, format!("There is no file {path}."))
                    .hint(format!("See `{}`.", root.action("list_files"))),
            ),
            Some(Kind::Folder) if !args.recursive => {
                Err(Error::refused(format!("{path} is a folder."))
                    .hint("Pass `recursive` to delete it with all that it holds."))
            }
            Some(_) => {
                let request = Change::Delete {
                    recursive: args.recursive,
                }
                .of(cx.own_request(), &path, found.revision);
                Ok(Self(Store::by_request(cx.add(request).await?), path))
            }
        }
    }

    async fn apply(self, cx: &Writer) -> Result<Changed> {
        self.0.apply(cx).await.map(|()| Changed::Deleted(self.1))
    }
}

impl Workflow for CreateFolder {
    type Args = Folder;
    type Output = Changed;

    async fn plan(cx: &Planner, args: Self::Args) -> Result<Self> {
        let path = file_path(&args.path)?;
        let found = Root::of(&cx.own_request()).look_up(cx, &path).await?;
        let request = Change::CreateFolder.of(cx.own_request(), &path, found.revision);
        Ok(Self(Store::by_request(cx.add(request).await?), path))
    }

    async fn apply(self, cx: &Writer) -> Result<Changed> {
        self.0.apply(cx).await.map(|()| Changed::Created(self.1))
    }
}
