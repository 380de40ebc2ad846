//! Writes below one root, by whichever kind of route this Arcane has.
//!
//! A workspace is changed through a manifest, which in 2.x carries the tree's revision. Older servers have a
//! route for each kind of change.

use arcane_common::{Error, Result};
use arcane_engine::{Attachment, Content, Planner, Request, Workflow, Writer};
use arcane_secrets::Secret;
use serde::Serialize;
use serde_json::json;

use super::root::{Found, Root, THEIR_PATH};
use super::upload::Upload;

/// How often a change is offered to a workspace whose other files keep changing.
const MAX_ATTEMPTS: usize = 8;

/// Arcane's `content`, which our own parameter of that name hides.
const THEIR_CONTENT: &str = "arcane.content";

/// The planned writes of one file or folder.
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
    CreateFile {
        upload_index: usize,
    },
    UpdateFile {
        upload_index: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        baseline_index: Option<usize>,
    },
    CreateFolder,
    Delete {
        recursive: bool,
    },
}

impl Store {
    pub(super) fn by_request(request: Request) -> Self {
        Self {
            requests: vec![request],
            upload: None,
        }
    }

    /// The caller has settled that a file which was `found` may be replaced. With its text as the `baseline`, a
    /// workspace refuses the write if somebody else has changed the file since.
    pub(super) async fn plan(
        cx: &Planner,
        root: &Root,
        path: &str,
        content: Content,
        found: Found,
        baseline: Option<&Secret>,
    ) -> Result<Self> {
        let request = root.request(cx, "write_file", path).await?;
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let attached = |content| Attachment {
            field: "file".to_owned(),
            name: name.to_owned(),
            content,
        };
        let file = attached(content);
        let request = match &file.content {
            _ if request.takes("manifest") && found.kind.is_none() => {
                let change = Change::CreateFile { upload_index: 0 };
                change.of(request, path, found.revision).with_file(file)
            }
            _ if request.takes("manifest") => {
                let change = Change::UpdateFile {
                    upload_index: 0,
                    baseline_index: baseline.map(|_| 1),
                };
                let request = change.of(request, path, found.revision).with_file(file);
                let old =
                    baseline.map(|old| attached(Content::Memory(old.expose().clone().into())));
                old.into_iter().fold(request, Request::with_file)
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
        for request in self.requests {
            write_at_the_latest_revision(cx, request).await?;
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
        let mut manifest = json!({"fileChanges": [change]});
        if let Some(revision) = revision {
            manifest["fileTreeRevision"] = revision.into();
        }
        request.with("manifest", manifest)
    }
}

/// A volume's revision changes with any of its files. Arcane compares it before it does anything, so a write
/// that it turns away for that reason can be sent again.
async fn write_at_the_latest_revision(cx: &Writer, mut request: Request) -> Result<()> {
    for _ in 0..MAX_ATTEMPTS {
        let Err(error) = cx.write(&request).await else {
            return Ok(());
        };
        let says =
            |words| error.status() == Some(409) && error.quote().unscrubbed().contains(words);
        if says("content changed") {
            return Err(
                Error::refused("Somebody else has changed the file since it was read.")
                    .hint("Nothing was saved. Read it again, and repeat the change."),
            );
        }
        let manifest = request.args().get("manifest").cloned();
        let Some(mut manifest) = manifest.filter(|_| says("workspace changed")) else {
            return Err(error);
        };
        let listing = Root::of(&request).list(&cx.on(request.host()), "").await?;
        manifest["fileTreeRevision"] = listing.revision.into();
        request = request.with("manifest", manifest);
    }
    Err(
        Error::refused("Other files here change so often that this Arcane takes no write.")
            .hint("Nothing was saved. Stop the containers that write here, and try again."),
    )
}
