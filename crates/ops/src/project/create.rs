//! `project.create`. Arcane stores a project's record before its files. A scan of the folder in between
//! deletes the record, and the next scan makes one with another ID.

use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Reply, Request, Workflow, Writer};
use arcane_secrets::{FileKind, Secret, set_env};
use serde::Deserialize;
use serde_json::json;

use super::unseen::{Unseen, refuse_exposure};
use crate::model::{OwnFiles, ProjectRow};

/// Arcane scans the projects' folder half a second after it last changed.
const SCAN_PAUSE: Duration = Duration::from_millis(500);
const MAX_SCAN_PAUSES: usize = 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    #[serde(default)]
    env_content: Secret,
    #[serde(flatten)]
    unseen: Unseen,
}

pub struct Create(Request);

#[derive(Deserialize)]
struct Created {
    id: String,
    path: String,
}

impl Create {
    pub async fn of(cx: &Planner, request: Request) -> Result<Self> {
        // Otherwise two calls at once could both find the name free.
        cx.take_turns_at("project names");
        cx.add(request).await.map(Self)
    }
}

impl Workflow for Create {
    type Args = Args;
    type Output = Reply;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let values = args.unseen.values(cx).await?;
        let set: Vec<(String, String)> = values
            .iter()
            .map(|(name, value)| (name.clone(), value.expose().clone()))
            .collect();
        if set.is_empty() {
            return Self::of(cx, cx.own_request()).await;
        }
        let dotenv = set_env(args.env_content.expose(), &set, &[])
            .map_err(|error| Error::bad_call(format!("Nothing was created: {error}")))?;
        let files: OwnFiles = cx.own_request().decode()?;
        let exposed = ["composeContent", "overrideContent"]
            .iter()
            .flat_map(|member| FileKind::Compose.exposed_variables(files.text(member).expose()));
        refuse_exposure(&values, &exposed.collect(), &dotenv)?;
        Self::of(cx, cx.own_request().with("envContent", dotenv)).await
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        let reply = cx.write(&self.0).await?;
        let created: Created = reply
            .decode()
            .map_err(|error| error.context("The project was created."))?;
        match cx
            .get(ProjectRow::GET, json!({"projectId": created.id}))
            .await
        {
            Err(error) if error.fault() == Fault::NotFound => {
                Ok(reply.with("id", lasting_id(cx, &created.path).await?))
            }
            _ => Ok(reply),
        }
    }
}

/// Waits until Arcane has a project at this path.
pub async fn lasting_id(cx: &Reader, path: &str) -> Result<String> {
    for _ in 0..MAX_SCAN_PAUSES {
        let projects = cx
            .list(ProjectRow::LIST, json!({}))
            .await
            .unwrap_or_default();
        if let Some(found) = projects.into_iter().find(|project| project.path == path) {
            return Ok(found.id);
        }
        if cx.sleep(SCAN_PAUSE).await.is_err() {
            break;
        }
    }
    Err(Error::new(
        Fault::OutcomeUnknown,
        "The project's files were saved, but Arcane has lost its record of them.",
    )
    .hint(
        "Do not create it again. `project.list` shows it after Arcane's next scan of the folder.",
    ))
}
