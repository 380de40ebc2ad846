//! Compose projects.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::paging::{Page, Source};
use super::{Answer, Call, Fault, data, done, progress};
use crate::compose::{COMPOSE_FILE, Compose, ENV_FILE, OVERRIDE_FILE, declared_name};
use crate::host::{Container, DeployOptions, Files, Host, Phase, Project, SERVICE_LABEL, full_tag};
use crate::json::{items, text, with, without_nulls};

/// The body fields that each replace one file.
const CONTENTS: [(&str, &str); 3] = [
    ("composeContent", COMPOSE_FILE),
    ("envContent", ENV_FILE),
    ("overrideContent", OVERRIDE_FILE),
];

pub fn list(host: &mut Host, call: &Call) -> Answer {
    let rows = host.projects.iter().map(|project| {
        let compose = project.compose().unwrap_or_default();
        let live = match host.reach_daemon() {
            Ok(()) => {
                json!({ "runtimeServices": host.containers_of(project).map(runtime_row).collect::<Vec<_>>() })
            }
            Err(_) => json!({ "status": "unknown", "runningCount": 0 }),
        };
        with(with(summary(host, project, &compose), live), update_info(host, &compose))
    });
    let rows = rows.filter(|row| {
        call.query("updates").is_empty() || row["updateInfo"]["status"] == call.query("updates")
    });
    Page::of(rows, Source::Database, call).reply()
}

pub fn counts(host: &mut Host, _: &Call) -> Answer {
    let total = host.projects.len();
    let running = host
        .projects
        .iter()
        .filter(|project| host.containers_of(project).any(is_running))
        .count();
    data(
        json!({ "runningProjects": running, "stoppedProjects": total - running, "totalProjects": total, "archivedProjects": 0 }),
    )
}

pub fn get(host: &mut Host, call: &Call) -> Answer {
    describe(host, call, |_, _, _| Value::Null)
}

pub fn get_runtime(host: &mut Host, call: &Call) -> Answer {
    describe(host, call, runtime)
}

pub fn get_compose(host: &mut Host, call: &Call) -> Answer {
    describe(host, call, |_, project, compose| sources(project, compose))
}

pub fn get_updates(host: &mut Host, call: &Call) -> Answer {
    describe(host, call, |host, _, compose| {
        with(update_info(host, compose), service_configs(compose))
    })
}

pub fn create(host: &mut Host, call: &Call) -> Answer {
    let given: Value = call.json_part("project")?;
    if items(&call.json_part::<Value>("manifest")?["fileChanges"])
        .next()
        .is_some()
    {
        return Err(Fault::problem(
            501,
            "a new project with further files is not in the demo",
        ));
    }
    let mut files = Files::from([(ENV_FILE.to_owned(), String::new())]);
    files.extend(contents(&given));
    let name = declared_name(&files).unwrap_or_else(|| text(&given["name"]));
    let project = host
        .create_project(&name, files)
        .map_err(|cause| format!("Failed to create project: {cause}"))?;
    let activity = host.record(
        "project.create",
        &project.id,
        &name,
        "Project created successfully",
    );
    data(with(
        summary(host, &project, &Compose::default()),
        json!({ "activityId": activity }),
    ))
}

/// Only new Compose text is checked: a broken `.env` that comes alone is saved.
pub fn update(host: &mut Host, call: &Call) -> Answer {
    let refuse = |cause| Fault::problem(400, format!("Failed to update project: {cause}"));
    let mut project = host
        .project(call.path("projectId"))
        .map_err(refuse)?
        .clone();
    project.files.extend(contents(&call.body));
    if let Some(name) = declared_name(&project.files).or(call.field("name")) {
        if name != project.name && host.containers_of(&project).any(is_running) {
            let cause = "project must be stopped before renaming (current status: running)";
            return Err(refuse(cause.to_owned()));
        }
        project.name = name;
    }
    project.updated = host.now();
    if call.body["composeContent"].is_string() || call.body["overrideContent"].is_string() {
        project
            .compose()
            .map_err(|cause| refuse(format!("invalid compose file: {cause}")))?;
    }
    let activity = host.record(
        "project.update",
        &project.id,
        &project.name,
        "Project updated successfully",
    );
    *host.project(call.path("projectId"))? = project;
    describe(host, call, |host, project, compose| {
        with(
            with(sources(project, compose), runtime(host, project, compose)),
            json!({ "activityId": activity }),
        )
    })
}

pub fn up(host: &mut Host, call: &Call) -> Answer {
    let options = DeployOptions::deserialize(&call.body).unwrap_or_default();
    stream(host, call, "project_deploy", move |host, project, log| {
        deploy(host, project, &options, log)
    })
}

pub fn redeploy(host: &mut Host, call: &Call) -> Answer {
    let options = DeployOptions::deserialize(&call.body).unwrap_or_default();
    stream(host, call, "project_redeploy", move |host, project, log| {
        // Arcane carries on after a failed pull.
        let _ = pull_images(host, project, log);
        deploy(host, project, &options, log)
    })
}

pub fn pull(host: &mut Host, call: &Call) -> Answer {
    stream(host, call, "project_pull", pull_images)
}

pub fn down(host: &mut Host, call: &Call) -> Answer {
    let project = host.project(call.path("projectId"))?.clone();
    host.down(&project, false);
    done(
        host,
        "project.stop",
        &project.id,
        &project.name,
        "Project brought down successfully",
    )
}

pub fn restart(host: &mut Host, call: &Call) -> Answer {
    let project = host.project(call.path("projectId"))?.clone();
    let services = call.query("services");
    let is_named =
        |service: &str| services.is_empty() || services.split(',').any(|name| name == service);
    for id in host.container_ids(|container| {
        project.owns(container) && is_named(container.label(SERVICE_LABEL))
    }) {
        host.restart(&id)?;
    }
    done(
        host,
        "project.start",
        &project.id,
        &project.name,
        "Project restarted successfully",
    )
}

/// The folder goes unless the caller says otherwise, and even if the containers could not be removed.
pub fn destroy(host: &mut Host, call: &Call) -> Answer {
    let project = host
        .project(call.path("projectId"))
        .map_err(|cause| format!("Failed to destroy project: {cause}"))?
        .clone();
    if host.reach_daemon().is_ok() {
        host.down(&project, call.field("removeVolumes"));
    }
    host.projects.retain(|other| other.id != project.id);
    host.trash
        .extend((call.body["removeFiles"] == false).then(|| project.clone()));
    done(
        host,
        "project.delete",
        &project.id,
        &project.name,
        "Project destroyed successfully",
    )
}

fn contents(body: &Value) -> impl Iterator<Item = (String, String)> {
    CONTENTS
        .iter()
        .filter_map(|(field, file)| Some(((*file).to_owned(), body[field].as_str()?.to_owned())))
}

fn stream(
    host: &mut Host,
    call: &Call,
    kind: &str,
    work: impl FnOnce(&mut Host, &Project, &mut Vec<String>) -> Result<(), String> + Send + 'static,
) -> Answer {
    let id = call.path("projectId").to_owned();
    progress(host, kind, call.path("projectId"), move |host, log| {
        let project = host
            .project(&id)
            .map_err(|cause| format!("failed to get project: {cause}"))?
            .clone();
        work(host, &project, log)
    })
}

fn deploy(
    host: &mut Host,
    project: &Project,
    options: &DeployOptions,
    log: &mut Vec<String>,
) -> Result<(), String> {
    host.up(project, options, log)?;
    host.await_services(project)
        .map_err(|cause| format!("failed to deploy project: {cause}"))?;
    host.add_event("project.deploy", &project.id, &project.name);
    Ok(())
}

fn pull_images(host: &mut Host, project: &Project, log: &mut Vec<String>) -> Result<(), String> {
    images(&project.compose()?)
        .into_iter()
        .try_for_each(|image| {
            host.pull(image)?;
            log.push(format!("Image {image} Pulled"));
            Ok(())
        })
}

/// The summary, with the fields that `more` adds.
fn describe(
    host: &mut Host,
    call: &Call,
    more: impl FnOnce(&Host, &Project, &Compose) -> Value,
) -> Answer {
    let found = host.project(call.path("projectId"));
    let project = found
        .map_err(|cause| Fault::problem(404, format!("Failed to get project details: {cause}")))?
        .clone();
    let compose = project.compose().unwrap_or_default();
    data(with(
        summary(host, &project, &compose),
        more(host, &project, &compose),
    ))
}

fn summary(host: &Host, project: &Project, compose: &Compose) -> Value {
    let running = host
        .containers_of(project)
        .filter(|container| is_running(container))
        .count();
    let services = compose
        .services
        .len()
        .max(host.containers_of(project).count());
    let status = match running {
        0 => "stopped",
        _ if running < services => "partially running",
        _ => "running",
    };
    json!({
        "id": project.id, "name": project.name, "dirName": project.folder, "relativePath": project.folder,
        "path": project.path(), "composeFileName": COMPOSE_FILE, "status": status, "serviceCount": services,
        "runningCount": running, "isArchived": false, "tags": [],
        "createdAt": format!("{:.0}", project.created), "updatedAt": format!("{:.0}", project.updated),
    })
}

fn sources(project: &Project, compose: &Compose) -> Value {
    let includes = compose
        .includes
        .iter()
        .map(|name| json!({ "path": format!("{}/{name}", project.path()), "relativePath": name }));
    let texts = CONTENTS.iter().filter_map(|(field, file)| {
        Some((
            *field,
            project
                .files
                .get(*file)
                .filter(|text| !text.is_empty())?
                .as_str(),
        ))
    });
    with(
        with(texts.collect(), service_configs(compose)),
        json!({ "includeFiles": includes.collect::<Vec<_>>() }),
    )
}

/// Compose leaves a service's name out of its JSON.
fn service_configs(compose: &Compose) -> Value {
    json!({ "services": compose.services.values().collect::<Vec<_>>() })
}

fn runtime(host: &Host, project: &Project, compose: &Compose) -> Value {
    let mut rows: Vec<Value> = host.containers_of(project).map(runtime_row).collect();
    for (name, service) in &compose.services {
        match rows.iter_mut().find(|row| row["name"] == *name) {
            Some(row) => row["serviceConfig"] = json!(service),
            None => rows.push(json!({ "name": name, "image": service.image, "status": "stopped", "serviceConfig": service })),
        }
    }
    json!({ "runtimeServices": rows })
}

fn runtime_row(container: &Container) -> Value {
    let ports = container
        .published_ports()
        .map(|port| format!("{}:{}/{}", port.published, port.target, port.protocol));
    without_nulls(json!({
        "name": container.label(SERVICE_LABEL), "image": container.service.image, "status": container.phase().name(),
        "containerId": container.id, "containerName": container.name, "ports": ports.collect::<Vec<_>>(),
        "health": container.health().map(|health| health.status()),
    }))
}

fn update_info(host: &Host, compose: &Compose) -> Value {
    let images = images(compose);
    let checked = images
        .iter()
        .filter(|image| host.update_checks.contains_key(&full_tag(image)))
        .count();
    let outdated: Vec<_> = images
        .iter()
        .filter(|image| host.has_stored_update(image))
        .collect();
    let status = match outdated.len() {
        0 if checked == images.len() && checked > 0 => "up_to_date",
        0 => "unknown",
        _ => "has_update",
    };
    json!({ "updateInfo": {
        "status": status, "hasUpdate": !outdated.is_empty(), "imageCount": images.len(), "checkedImageCount": checked,
        "imagesWithUpdates": outdated.len(), "errorCount": 0, "imageRefs": images, "updatedImageRefs": outdated,
    } })
}

fn images(compose: &Compose) -> BTreeSet<&str> {
    compose
        .services
        .values()
        .map(|service| service.image.as_str())
        .collect()
}

/// A project counts a crash loop as running.
fn is_running(container: &Container) -> bool {
    matches!(container.phase(), Phase::Running | Phase::Restarting)
}
