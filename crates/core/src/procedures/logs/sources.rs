//! The sockets that make up one log.
//!
//! A project's log is read container by container. Arcane's own project socket loses the stream of
//! each line and, on early versions, ignores `since` and stamps every line with the time of sending.

use std::sync::Mutex;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::Line;
use super::socket::{self, Ending, Query};
use crate::Result;
use crate::docker;
use crate::json::Json;
use crate::pipeline::{Step, lock};

/// Each socket's step, and the name that its lines carry.
pub(super) struct Sources(Vec<(Step, String)>);

impl Sources {
    pub async fn of(step: &Step) -> Result<Self> {
        let sources = if step.action.route().is_some() {
            vec![(step.clone(), String::new())]
        } else {
            of_project(step).await?
        };
        try_join_all(sources.iter().map(|(step, _)| learn_secrets(step))).await?;
        Ok(Self(sources))
    }

    /// Hands every line of every source to `take`.
    pub async fn read(&self, query: &Query, take: impl FnMut(Line) + Send) -> Result<Ending> {
        let take = Mutex::new(take);
        let reads = self
            .0
            .iter()
            .map(|(step, name)| socket::read(step, name, query, |line| lock(&take)(line)));
        let endings = try_join_all(reads).await?;
        let count = endings.iter().map(|ending| ending.count).sum();
        let note = endings.into_iter().find_map(|ending| ending.note);
        Ok(Ending {
            count,
            note: note.or((count == 0).then(|| "Arcane sent no lines.".to_owned())),
        })
    }
}

async fn of_project(step: &Step) -> Result<Vec<(Step, String)>> {
    let project = step
        .call(
            "project.runtime",
            json!({"projectId": step.arg("projectId")}),
        )
        .await?;
    let wanted = docker::chosen_services(&project, step.args.texts("services"))?;
    let source = async |service: &Value| {
        let reader = step
            .prepare(
                "container.logs",
                json!({"containerId": service["containerId"]}),
            )
            .await?;
        Ok((reader, service.text("name").to_owned()))
    };
    let services = docker::deployed_services(&project)
        .filter(|service| wanted.contains(&service.text("name")));
    try_join_all(services.map(source).collect::<Vec<_>>()).await
}

/// This also finds a missing object or an offline host, for which the socket would only be silent.
async fn learn_secrets(step: &Step) -> Result<()> {
    match step.learn_subject().await {
        Err(error) if error.is_denial() && step.shows_secrets() => Ok(()),
        Err(error) if error.is_denial() => Err(error
            .context("The log cannot be rid of its object's secrets.")
            .hint("`reveal` shows it as it is.")),
        other => other,
    }
}
