//! Sends a file the way that its operation takes it: in the request, or ahead of it in chunks.

use std::io;

use arcane_common::Result;
use arcane_engine::{Attachment, Content, Planner, Reply, Request, Workflow, Writer};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::local;

/// Within Arcane's range of 1 to 50 MiB, and the most of a file that is in memory at once.
const CHUNK_BYTES: u64 = 4 << 20;

#[derive(Deserialize)]
pub struct Args {
    file: String,
}

pub struct Upload {
    request: Request,
    chunks: Option<Chunks>,
}

struct Chunks {
    file: Attachment,
    open: Request,
    send: Request,
    /// Without it, Arcane drops a failed upload by itself after a while.
    discard: Option<Request>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    id: String,
    #[serde(default)]
    chunk_size: u64,
}

impl Upload {
    pub async fn of(cx: &Planner, request: Request, file: Attachment) -> Result<Self> {
        let is_chunked = request
            .action()
            .signature()
            .get("uploadId")
            .is_some_and(|param| !param.is_identifier());
        if !is_chunked {
            return Ok(Self {
                request: cx.add(request.with_file(file)).await?,
                chunks: None,
            });
        }
        let (kind, size) = (
            request
                .action()
                .entry()
                .upload
                .as_deref()
                .unwrap_or("build-workspace"),
            file.content.size(),
        );
        let open =
            json!({"kind": kind, "filename": file.name, "size": size, "chunkSize": CHUNK_BYTES});
        let open = cx.add(cx.request("upload.create", open).await?).await?;
        cx.add_note(format!("Send {size} bytes in chunks"));
        let send = json!({"kind": kind, "uploadId": Request::LATER, "index": 0, "file": file.name});
        let send = cx.request("upload.send_chunk", send).await?;
        let discard = cx
            .request(
                "upload.delete",
                json!({"kind": kind, "uploadId": Request::LATER}),
            )
            .await;
        let discard = discard.ok().map(|discard| cx.reserve(discard));
        let request = cx.add(request.with("uploadId", Request::LATER)).await?;
        Ok(Self {
            request,
            chunks: Some(Chunks {
                file,
                open,
                send,
                discard,
            }),
        })
    }
}

impl Workflow for Upload {
    type Args = Args;
    type Output = Reply;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        Self::of(cx, cx.own_request(), local::open(cx, &args.file)?).await
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        let Some(chunks) = self.chunks else {
            return cx.write(&self.request).await;
        };
        let session: Session = cx.write(&chunks.open).await?.decode()?;
        if let Err(error) = chunks.send_all(cx, &session).await {
            if let Some(discard) = chunks.discard {
                let _ = cx.write(&discard.with("uploadId", session.id)).await;
            }
            return Err(error.context("The upload failed, and nothing was changed."));
        }
        cx.write(&self.request.with("uploadId", session.id)).await
    }
}

impl Chunks {
    async fn send_all(&self, cx: &Writer, session: &Session) -> Result<()> {
        let chunk_size = if session.chunk_size == 0 {
            CHUNK_BYTES
        } else {
            session.chunk_size
        };
        let unreadable = |error: io::Error| local::unusable("file", &error);
        let mut source: Box<dyn AsyncRead + Send + Unpin> = match &self.file.content {
            Content::Memory(content) => Box::new(io::Cursor::new(content.clone())),
            Content::File(file, _) => Box::new(tokio::fs::File::from_std(
                file.try_clone().map_err(unreadable)?,
            )),
        };
        let count = self.file.content.size().div_ceil(chunk_size);
        for index in 0..count {
            let mut chunk = Vec::new();
            (&mut source)
                .take(chunk_size)
                .read_to_end(&mut chunk)
                .await
                .map_err(unreadable)?;
            let chunk = Attachment {
                content: Content::Memory(chunk.into()),
                ..self.file.clone()
            };
            cx.write(
                &self
                    .send
                    .clone()
                    .with("uploadId", &*session.id)
                    .with("index", index)
                    .with_file(chunk),
            )
            .await?;
            cx.progress(&format!("Sent chunk {} of {count}", index + 1));
        }
        Ok(())
    }
}
