//! `project.runtime` and `project.diagnose`: how a project's services are doing.

use arcane_common::{Result, Untrusted};
use arcane_engine::{Reader, Reply};
use futures_util::future::{join_all, try_join_all};
use serde::Serialize;
use serde_json::Value;

use crate::container::{self, Diagnosis, NotRead};
use crate::guards::projects::ProjectId;
use crate::model::{Container, HealthStatus, NoArgs, Runtime, Service};

/// How many of a project's troubled containers get a diagnosis of their own.
const MAX_DIAGNOSED: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectDiagnosis {
    name: String,
    status: String,
    configuration_error: Option<Untrusted<Value>>,
    services: Vec<ServiceRow>,
    hint: Option<String>,
    troubled: Vec<Diagnosis>,
    events: Option<Vec<String>>,
    not_read: NotRead,
}

#[derive(Serialize)]
struct ServiceRow {
    service: String,
    container: Option<String>,
    state: String,
    health: Option<HealthStatus>,
}

/// Arcane's own reply, unless it is stale because the daemon is down.
pub async fn runtime(cx: Reader, _: NoArgs) -> Result<Reply> {
    let reply = cx.send(&cx.own_request()).await?;
    reply.decode::<Runtime>()?.check_daemon(&cx).await?;
    Ok(reply)
}

pub async fn diagnose(cx: Reader, args: ProjectId) -> Result<ProjectDiagnosis> {
    let project = Runtime::get(&cx, &args.project_id).await?;
    let containers = try_join_all(
        project
            .services
            .iter()
            .map(|service| container_of(&cx, service)),
    )
    .await?;
    let troubled: Vec<&Container> = containers
        .iter()
        .flatten()
        .filter(|container| container::is_troubled(container))
        .collect();
    let (first, others) = troubled.split_at(troubled.len().min(MAX_DIAGNOSED));
    let (diagnoses, events) = tokio::join!(
        join_all(first.iter().map(|container| Diagnosis::of(&cx, container))),
        container::events(&cx, &project.name)
    );

    let row = |(service, container): (&Service, &Option<Container>)| ServiceRow {
        service: service.name.clone(),
        container: container
            .as_ref()
            .map(|container| container.name().to_owned()),
        state: container
            .as_ref()
            .map_or("no container".to_owned(), container::state_in_words),
        health: container.as_ref().and_then(Container::health_status),
    };
    let others: Vec<&str> = others.iter().map(|container| container.name()).collect();
    let mut not_read = NotRead::default();
    Ok(ProjectDiagnosis {
        services: project.services.iter().zip(&containers).map(row).collect(),
        name: project.name,
        status: project.status,
        configuration_error: project.configuration_error,
        hint: (!others.is_empty()).then(|| {
            format!(
                "Also in trouble, for `container.diagnose`: {}.",
                others.join(", ")
            )
        }),
        troubled: diagnoses,
        events: not_read.part("events", events),
        not_read,
    })
}

async fn container_of(cx: &Reader, service: &Service) -> Result<Option<Container>> {
    match service.container_id.as_str() {
        "" => Ok(None),
        id => Container::get(cx, id).await.map(Some),
    }
}
