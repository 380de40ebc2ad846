//! `project.runtime` and `project.diagnose`: how a project's services are doing, and why.

use arcane_common::{Result, Untrusted};
use arcane_engine::{Reader, Reply};
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;

use crate::container::{Evidence, events_in_words};
use crate::diagnosis::{self, Facts, Finding, Member, NotRead, state_in_words};
use crate::guards::projects::ProjectId;
use crate::model::{HealthStatus, NoArgs, Runtime};

/// How many of a project's troubled containers have their evidence shown.
const MAX_SHOWN: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectDiagnosis {
    findings: Vec<Finding>,
    name: String,
    status: String,
    configuration_error: Option<Untrusted<Value>>,
    services: Vec<ServiceRow>,
    hint: Option<String>,
    troubled: Vec<Evidence>,
    events: Vec<String>,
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
    let cx = cx.sharing_replies();
    let (facts, mut not_read) = Facts::of_project(&cx, &args.project_id).await?;
    let findings = diagnosis::findings(&cx, &facts);
    let troubled: Vec<&Member> = facts
        .own()
        .filter(|member| facts.is_troubled(member))
        .collect();
    let (shown, others) = troubled.split_at(troubled.len().min(MAX_SHOWN));
    let resources = join_all(
        shown
            .iter()
            .map(|member| Evidence::resources(&cx, &member.container)),
    )
    .await;
    let evidence = |(member, resources): (&&Member, _)| {
        Evidence::of(
            &facts,
            member,
            not_read.part("resources", resources).flatten(),
        )
    };
    let evidence = shown.iter().zip(resources).map(evidence).collect();

    let others: Vec<&str> = others.iter().map(|member| member.name()).collect();
    let hints = [
        (findings.is_empty() && !troubled.is_empty()).then(|| diagnosis::NO_CAUSE.to_owned()),
        (!others.is_empty()).then(|| {
            format!(
                "Also in trouble, for `container.diagnose`: {}.",
                others.join(", ")
            )
        }),
    ];
    let services = services(&facts);
    let project = facts.project.unwrap_or_default();
    Ok(ProjectDiagnosis {
        findings,
        services,
        events: events_in_words(facts.history.of_project(&project.name)),
        name: project.name,
        status: project.status,
        configuration_error: project.configuration_error,
        hint: hints
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first} {second}")),
        troubled: evidence,
        not_read,
    })
}

fn services(facts: &Facts) -> Vec<ServiceRow> {
    let deployed = facts.own().map(|Member { container, .. }| ServiceRow {
        service: container.labels.service.clone(),
        container: Some(container.name().to_owned()),
        state: state_in_words(container),
        health: container.health_status(),
    });
    let absent = facts
        .services_without_container()
        .map(|(service, _)| ServiceRow {
            service: service.clone(),
            container: None,
            state: "no container".to_owned(),
            health: None,
        });
    deployed.chain(absent).collect()
}
