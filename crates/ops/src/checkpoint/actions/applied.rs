//! An edit with `apply`: the files are written and then deployed, in one turn and under one checkpoint.

use std::time::Duration;

use arcane_common::Result;
use arcane_engine::{Planner, Workflow, Writer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::protect::{Checkpointed, Protected};
use super::up::{Deployment, plan_deploy};
use crate::checkpoint::rollout::{self, Backing, Deployed, Order, Verified};
use crate::checkpoint::site::{AFTER_A_RESTART, Site};
use crate::deploy::{Launch, Lineup};
use crate::files::{ChangesFiles, Stake};
use crate::model::ProjectFiles;
use crate::power;
use crate::project::{Edit, Edited, Editor};
use crate::vault::format::Source;

const WATCH: Duration = Duration::from_secs(5);
const AFTER_A_DEPLOY: &str = "It takes effect with `project.up`, not with a restart.";

/// The workflow of an action that edits files.
pub type Editing<E> = Checkpointed<Applied<E>>;

pub struct Applied<E> {
    edit: Edit,
    then: Then,
    editor: std::marker::PhantomData<E>,
}

enum Then {
    /// With what would make the change take effect.
    Nothing(&'static str),
    Deploy(Box<Order>),
    /// The files stay as they are, so what the deploy will do is known now.
    DeployUnchanged(Box<Deployment>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    project_id: String,
    #[serde(default)]
    apply: bool,
    #[serde(default)]
    drop_anonymous_volumes: bool,
    #[serde(default)]
    skip_data: Vec<String>,
}

#[derive(Serialize)]
pub struct Answer {
    #[serde(flatten)]
    edited: Edited,
    applied: Option<Verified>,
    #[serde(flatten)]
    deployed: Option<Deployed>,
    hint: Option<&'static str>,
}

impl<E: Editor> Workflow for Applied<E> {
    type Args = E;
    type Output = Answer;

    async fn plan(cx: &Planner, editor: E) -> Result<Self> {
        let options: Options = cx.own_request().decode()?;
        let id = &options.project_id;
        let edit = editor.plan(cx, id).await?;
        let paths = edit.stake().map(|stake| stake.paths).unwrap_or_default();
        let readers = readers_of(cx, id, paths).await?;
        let then = match options.apply {
            false if readers.is_empty() => Then::Nothing(AFTER_A_DEPLOY),
            false => Then::Nothing(AFTER_A_RESTART),
            true => {
                let request = Launch::request(cx, id, options.drop_anonymous_volumes).await?;
                let mut order = Order {
                    skipped: options.skip_data,
                    ..Order::new(id, request, WATCH)
                };
                for id in readers {
                    let restart = power::request(cx, "container.restart", &id).await?;
                    order.restarts.push((id, cx.add(restart).await?));
                }
                if edit.stake().is_some() {
                    order.request = plan_deploy(cx, &order).await?;
                    Then::Deploy(Box::new(order))
                } else {
                    Then::DeployUnchanged(Box::new(
                        Deployment::plan(cx, order, &Lineup::read(cx, id).await?).await?,
                    ))
                }
            }
        };
        Ok(Self {
            edit,
            then,
            editor: std::marker::PhantomData,
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        if let Then::DeployUnchanged(deployment) = &self.then {
            deployment.preview(cx);
        }
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Answer> {
        self.apply_with(cx, Backing::Needless).await
    }
}

impl<E: Editor> ChangesFiles for Applied<E> {
    fn stake(&self) -> Option<Stake> {
        let deploys = matches!(self.then, Then::Deploy(_));
        self.edit.stake().map(|stake| Stake { deploys, ..stake })
    }
}

impl<E: Editor> Protected for Applied<E> {
    async fn apply_with(mut self, cx: &Writer, mut backing: Backing<'_>) -> Result<Answer> {
        let edited = match &backing {
            Backing::Turn(turn, Some(_)) => self.edit.write_in_sight(cx, &**turn).await?,
            _ => self.edit.write(cx).await?,
        };
        let deployed = match self.then {
            Then::Nothing(hint) => {
                return Ok(Answer {
                    edited,
                    applied: None,
                    deployed: None,
                    hint: Some(hint),
                });
            }
            Then::DeployUnchanged(deployment) => match backing {
                Backing::Turn(..) => rollout::run(cx, &deployment.order, backing).await,
                _ => deployment.apply(cx).await,
            },
            Then::Deploy(order) => {
                if let Backing::None { edit, .. } = &mut backing {
                    *edit = Some(self.edit);
                }
                rollout::run(cx, &order, backing).await
            }
        };
        match deployed {
            Ok(mut deployed) => Ok(Answer {
                edited,
                applied: deployed.verified.take(),
                deployed: Some(deployed),
                hint: None,
            }),
            Err(mut error) => {
                let details = error.take_details();
                let is_taken_back = details.get("changed") == Some(&json!(false));
                let error = if is_taken_back || !edited.changed {
                    error
                } else {
                    error.context("The change is saved.")
                };
                Err(error.details(edited).details(details))
            }
        }
    }
}

/// The IDs of the running containers that have one of the files mounted.
async fn readers_of(cx: &Planner, project_id: &str, paths: Vec<String>) -> Result<Vec<String>> {
    let project = ProjectFiles::get(cx, project_id).await?;
    if paths
        .iter()
        .all(|path| project.own_paths().contains(&path.as_str()))
    {
        return Ok(Vec::new());
    }
    let site = match Site::of_project(cx, project_id).await {
        Err(error) if error.is_unavailable() => return Ok(Vec::new()),
        site => site?,
    };
    let readers = site.readers_of(paths.into_iter().map(Source::Project));
    Ok(readers.iter().map(|row| row.id.clone()).collect())
}
