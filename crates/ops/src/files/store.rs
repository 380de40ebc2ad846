//! Writes below one root, by whichever kind of route this Arcane has.
//!
//! A workspace is changed through a manifest with the tree's revision. Older servers have a route for each
//! kind of change.

use arcane_common::Result;
use arcane_engine::{Attachment, Content, Planner, Request, Workflow, Writer};
use serde::Serialize;
use serde_json::json;

use super::root::{Found, Root, THEIR_PATH};
use super::upload::Upload;

/// Arcane's `content`, which our own parameter of that name hides.
const THEIR_CONTENT: &str = "arcane.content";

/// The planned writes of one file.
pub struct Store {
    requests: Vec<Request>,
    upload: Option<Upload>,
}

#[derive(Serialize)]
#[serde(
    tag = "operation",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub(super) enum Change {
    CreateFile { upload_index: usize },
    UpdateFile { upload_index: usize },
    CreateFolder,
    Delete { recursive: bool },
}

impl Store {
    pub(super) fn by_request(request: Request) -> Self {
        Self {
            requests: vec![request],
            upload: None,
        }
    }

    /// The caller has settled that a file which `exists` may be replaced.
    pub(super) async fn plan(
        cx: &Planner,
        root: &Root,
        path: &str,
        content: Content,
        found: Found,
        exists: bool,
    ) -> Result<Self> {
        let request = root.request(cx, "write_file", path).await?;
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let file = Attachment {
            field: "file".to_owned(),
            name: name.to_owned(),
            content,
        };
        let request = match &file.content {
            _ if request.takes("manifest") => {
                let change = if exists {
                    Change::UpdateFile { upload_index: 0 }
                } else {
                    Change::CreateFile { upload_index: 0 }
                };
                change.of(request, path, found.revision).with_file(file)
            }
            Content::Memory(text) if request.takes(THEIR_CONTENT) => request
                .with(THEIR_PATH, path)
                .with(THEIR_CONTENT, String::from_utf8_lossy(text)),
            _ => {
                let mut requests = Vec::new();
                if !found.has_parent {
                    let create = root.request(cx, "create_folder", folder).await?;
                    requests.push(
                        cx.add(Change::CreateFolder.of(create, folder, None))
                            .await?,
                    );
                }
                let upload =
                    Upload::of(cx, request.with(THEIR_PATH, format!("/{folder}")), file).await?;
                return Ok(Self {
                    requests,
                    upload: Some(upload),
                });
            }
        };
        cx.add(request).await.map(Self::by_request)
    }

    pub async fn apply(self, cx: &Writer) -> Result<()> {
        for request in &self.requests {
            cx.write(request).await?;
        }
        match self.upload {
            Some(upload) => upload.apply(cx).await.map(drop),
            None => Ok(()),
        }
    }
}

impl Change {
    /// The request, filled in to make this change at `path`.
    pub(super) fn of(self, request: Request, path: &str, revision: Option<String>) -> Request {
        if !request.takes("manifest") {
            return request.with(THEIR_PATH, format!("/{path}"));
        }
        let mut change = json!(self);
        change["relativePath"] = path.into();
        request.with(
            "manifest",
            json!({"fileTreeRevision": revision, "fileChanges": [change]}),
        )
    }
}
