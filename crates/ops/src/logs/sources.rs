//! The sockets that make up one log.
//!
//! A project's log is read container by container. Arcane's own project socket loses the stream of
//! each line and, on early versions, ignores `since` and stamps every line with the time of sending.

use std::sync::Mutex;

use arcane_common::{Result, lock};
use arcane_engine::{Reader, Request};
use futures_util::future::try_join_all;
use serde_json::json;

use super::line::Line;
use super::socket::{self, Ending, Query};
use crate::model::Runtime;

/// Each socket's request, and the name that its lines carry.
pub struct Sources(Vec<(Request, String)>);

impl Sources {
    /// The log of one container or swarm service.
    pub async fn one(cx: &Reader, request: Request) -> Result<Self> {
        learn_secrets(cx, &request).await?;
        Ok(Self(vec![(request, String::new())]))
    }

    pub async fn of_project(cx: &Reader, project_id: &str, services: &[String]) -> Result<Self> {
        let project = Runtime::get(cx, project_id).await?;
        let wanted = project.chosen(services)?;
        let mut sources = Vec::new();
        for service in project.deployed() {
            if wanted.contains(&service.name.as_str()) {
                sources.push((
                    request_for(cx, &service.container_id).await?,
                    service.name.clone(),
                ));
            }
        }
        try_join_all(
            sources
                .iter()
                .map(|(request, _)| learn_secrets(cx, request)),
        )
        .await?;
        Ok(Self(sources))
    }

    /// Hands every line of every source to `take`.
    pub async fn read(
        &self,
        cx: &Reader,
        query: &Query,
        take: impl FnMut(Line) + Send,
    ) -> Result<Ending> {
        let take = Mutex::new(take);
        let reads = self.0.iter().map(|(request, name)| {
            socket::read(cx, request, name, query, |line| lock(&take)(line))
        });
        let endings = try_join_all(reads).await?;
        let count = endings.iter().map(|ending| ending.count).sum();
        let note = endings.into_iter().find_map(|ending| ending.note);
        Ok(Ending {
            count,
            note: note.or((count == 0).then(|| "Arcane sent no lines.".to_owned())),
        })
    }
}

pub async fn request_for(cx: &Reader, container_id: &str) -> Result<Request> {
    cx.request("container.logs", json!({"containerId": container_id}))
        .await
}

/// This also finds a missing object or an offline host, for which the socket would only be silent.
async fn learn_secrets(cx: &Reader, request: &Request) -> Result<()> {
    match cx.learn_secrets_of(request).await {
        Err(error) if error.is_unavailable() && cx.screen().shows_secrets() => Ok(()),
        Err(error) if error.is_unavailable() => Err(error
            .context("The log cannot be rid of its object's secrets.")
            .hint("`reveal` shows it as it is.")),
        other => other,
    }
}
