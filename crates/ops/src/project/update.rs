//! `project.update`, which reads back what it wrote: Arcane answers 200 for files that it did not store.

use arcane_common::Result;
use arcane_engine::{Planner, Reply, Request, Workflow, Writer};
use arcane_secrets::Secret;
use serde::Deserialize;

use crate::files::{ChangesFiles, ProjectFile, Stake};
use crate::model::{OWN_FILES, OwnFiles, ProjectFiles};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    #[serde(flatten)]
    files: OwnFiles,
}

pub struct Update {
    request: Request,
    /// Each file that it replaces, with its new text.
    files: Vec<(ProjectFile, Secret)>,
}

impl Workflow for Update {
    type Args = Args;
    type Output = Reply;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let mut files = Vec::new();
        for (member, kind) in OWN_FILES {
            if let Some(text) = args.files.get(member) {
                let project = ProjectFiles::get(cx, &args.project_id).await?;
                files.push((
                    ProjectFile::own(&args.project_id, &project, member, kind),
                    text.clone(),
                ));
            }
        }
        Ok(Self {
            request: cx.add(cx.own_request()).await?,
            files,
        })
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        let reply = cx.write(&self.request).await?;
        for (file, text) in &self.files {
            file.read_back(cx, text).await?;
        }
        Ok(reply)
    }
}

impl ChangesFiles for Update {
    fn stake(&self) -> Option<Stake> {
        let paths = self
            .files
            .iter()
            .flat_map(|(file, _)| Stake::of_write(&file.path, true).paths);
        Some(Stake {
            paths: paths.collect(),
            loses: !self.files.is_empty(),
            deploys: false,
            follows_links: true,
        })
    }
}
