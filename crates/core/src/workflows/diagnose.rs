//! `container.diagnose` and `project.diagnose`: the evidence, and no cause that it does not show.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::Result;
use crate::docker::{self, PROJECT_LABEL, SERVICE_LABEL};
use crate::json::{Json, object};
use crate::output::shorten;
use crate::pipeline::Step;

/// How far back in the log to look.
const LOG_WINDOW: usize = 300;
const MAX_TROUBLE_LINES: usize = 5;
const LAST_LINES: usize = 3;
const MAX_LINE_CHARS: usize = 300;
const MAX_EVENTS: usize = 3;
/// How many of a project's troubled containers get a diagnosis of their own.
const MAX_DIAGNOSED: usize = 3;
/// A restart longer ago than this is not worth a mention.
const RECENT_SECONDS: i64 = 900;
const TROUBLE_WORDS: [&str; 14] = [
    "fatal",
    "panic",
    "error",
    "exception",
    "traceback",
    "fail",
    "denied",
    "refused",
    "killed",
    "timeout",
    "timed out",
    "out of memory",
    "cannot",
    "unable",
];

pub(crate) async fn container(step: &Step) -> Result<Value> {
    let container = step
        .call(
            "container.get",
            json!({"containerId": step.arg("containerId")}),
        )
        .await?;
    let (id, name) = (container.text("id"), docker::name(&container));
    let (log, resources, events, dependencies) = tokio::join!(
        telling_lines(step, id),
        resources(step, &container),
        events(step, name),
        dependencies(step, &container)
    );

    let mut result = json!({
        "name": name,
        "image": container["image"],
        "project": container.text(PROJECT_LABEL),
        "state": state(&container),
        "restartPolicy": container["hostConfig"]["restartPolicy"],
        "health": health(&container),
    });
    add_parts(
        step,
        &mut result,
        [
            ("log", log.map(Value::from)),
            ("resources", resources),
            ("events", events),
            ("dependsOn", dependencies),
        ],
    );
    Ok(result)
}

pub(crate) async fn project(step: &Step) -> Result<Value> {
    let project = step
        .call(
            "project.runtime",
            json!({"projectId": step.arg("projectId")}),
        )
        .await?;
    // With the daemon down the project still reads as running, but these fail.
    let inspect = async |service: &Value| match service.text("containerId") {
        "" => Ok(Value::Null),
        id => step.call("container.get", json!({"containerId": id})).await,
    };
    let services = project.list("runtimeServices");
    let containers = join_all(services.iter().map(inspect))
        .await
        .into_iter()
        .collect::<Result<Vec<Value>>>()?;
    let row = |(service, container): (&Value, &Value)| match container {
        Value::Null => json!({"service": service["name"], "state": "no container"}),
        _ => {
            json!({"service": service["name"], "container": docker::name(container), "state": state(container), "health": container.at("state.health.status")})
        }
    };

    let troubled: Vec<&Value> = containers
        .iter()
        .filter(|container| is_troubled(container))
        .collect();
    let diagnose = |container: &&Value| {
        step.call(
            "container.diagnose",
            json!({"containerId": container["id"]}),
        )
    };
    let (diagnoses, events) = tokio::join!(
        join_all(troubled.iter().take(MAX_DIAGNOSED).map(diagnose)),
        events(step, project.text("name"))
    );
    let more: Vec<&str> = troubled
        .iter()
        .skip(MAX_DIAGNOSED)
        .copied()
        .map(docker::name)
        .collect();
    let mut result = json!({
        "name": project["name"],
        "status": project["status"],
        "configurationError": project["configurationError"],
        "services": services.iter().zip(&containers).map(row).collect::<Vec<_>>(),
        "hint": (!more.is_empty()).then(|| format!("Also in trouble, for `container.diagnose`: {}.", more.join(", "))),
    });
    add_parts(
        step,
        &mut result,
        [
            ("troubled", diagnoses.into_iter().collect()),
            ("events", events),
        ],
    );
    Ok(result)
}

/// The last lines of a container's log and the last ones that speak of trouble, each once.
pub(super) async fn telling_lines(step: &Step, container: &str) -> Result<Vec<String>> {
    let log = step
        .call(
            "container.logs",
            json!({"containerId": container, "tail": LOG_WINDOW}),
        )
        .await?;
    let (mut picked, mut seen, mut troubles) = (Vec::new(), Vec::new(), 0);
    for (age, line) in log.texts("lines").into_iter().rev().enumerate() {
        let said = line
            .split_once(' ')
            .map_or(line, |(_, said)| said)
            .split(" (×")
            .next()
            .unwrap_or_default();
        let lower = said.to_lowercase();
        let is_trouble =
            troubles < MAX_TROUBLE_LINES && TROUBLE_WORDS.iter().any(|word| lower.contains(word));
        if (age < LAST_LINES || is_trouble) && !seen.contains(&said) {
            troubles += usize::from(is_trouble);
            seen.push(said);
            picked.push(shorten(line, MAX_LINE_CHARS));
        }
    }
    picked.reverse();
    Ok(picked)
}

/// A part that cannot be read is named, and does not sink the rest.
fn add_parts<const N: usize>(step: &Step, result: &mut Value, parts: [(&str, Result<Value>); N]) {
    let mut unread = object(json!({}));
    for (name, part) in parts {
        match part {
            Ok(part) => result[name] = part,
            Err(error) => drop(unread.insert(
                name.to_owned(),
                shorten(&step.scrub(&error.cause()), MAX_LINE_CHARS).into(),
            )),
        }
    }
    result["notRead"] = unread.into();
}

fn is_troubled(container: &Value) -> bool {
    let has_failed = match container.text("state.status") {
        "exited" => container.number("state.exitCode") != 0,
        status => ["restarting", "dead"].contains(&status),
    };
    let has_restarted =
        docker::seconds_since_restart(container).is_some_and(|seconds| seconds < RECENT_SECONDS);
    has_failed || has_restarted || container.at("state.health.status") == "unhealthy"
}

fn state(container: &Value) -> String {
    let ago = |path: &str| docker::time(container, path).map_or(0, docker::seconds_since);
    let code = container.number("state.exitCode");
    let exit = format!(
        "exit {code} ({})",
        if container.flag("state.oomKilled") {
            "out of memory"
        } else {
            docker::exit_meaning(code)
        }
    );
    match (
        container.text("state.status"),
        docker::seconds_since_restart(container),
    ) {
        ("running", Some(seconds)) if seconds < RECENT_SECONDS => {
            format!("running, restarted {} ago", docker::age(seconds))
        }
        ("running", _) => format!("running for {}", docker::age(ago("state.startedAt"))),
        ("restarting", _) => format!("crash loop: Docker is restarting it after {exit}"),
        ("exited", _) => format!(
            "ended {} ago with {exit}",
            docker::age(ago("state.finishedAt"))
        ),
        (other, _) => other.to_owned(),
    }
}

/// The health check's verdict and its last run. Null if there is no check.
pub(super) fn health(container: &Value) -> Value {
    let health = container.at("state.health");
    if health.is_null() || health["status"] == "healthy" {
        return health["status"].clone();
    }
    let last = health.list("log").last().unwrap_or(&Value::Null);
    json!({
        "status": health["status"],
        "failuresInARow": health["failingStreak"],
        "exitCode": last["exitCode"],
        "output": shorten(last.text("output").trim(), MAX_LINE_CHARS),
    })
}

async fn resources(step: &Step, container: &Value) -> Result<Value> {
    if container["state"]["status"] != "running" {
        let limit = container.number("hostConfig.memory");
        return Ok((limit > 0)
            .then(|| format!("memory limit {}", crate::output::bytes(limit)))
            .into());
    }
    let stats = step
        .call("container.stats", json!({"containerId": container["id"]}))
        .await?;
    let limit = stats["cpuLimit"]
        .as_f64()
        .map(|cpus| format!(" of {}%", cpus * 100.0))
        .unwrap_or_default();
    Ok(stats["memory"]
        .as_str()
        .map(|memory| format!("CPU {}%{limit}, memory {memory}", stats["cpuPercent"]))
        .into())
}

async fn events(step: &Step, name: &str) -> Result<Value> {
    let found = step
        .call("event.list_for_environment", json!({"search": name}))
        .await?;
    let about_it = found
        .list("items")
        .iter()
        .filter(|event| event["resourceName"] == name)
        .take(MAX_EVENTS);
    let describe = |event: &Value| {
        let when = docker::time(event, "timestamp")
            .map(docker::seconds_since)
            .map(docker::age);
        let by = event["username"]
            .as_str()
            .map(|user| format!(" by {user}"))
            .unwrap_or_default();
        format!(
            "{}{by} {} ago",
            event.text("type"),
            when.unwrap_or_default()
        )
    };
    Ok(about_it.map(describe).collect())
}

/// The state of the services that the container depends on or, if it names none, of the rest of its project.
async fn dependencies(step: &Step, container: &Value) -> Result<Value> {
    let project = container.text(PROJECT_LABEL);
    let declared = container
        .text("labels.com.docker.compose.depends_on")
        .split(',');
    let wanted: Vec<&str> = declared
        .filter_map(|dependency| dependency.split(':').next())
        .filter(|name| !name.is_empty())
        .collect();
    if project.is_empty() {
        return Ok(Value::Null);
    }
    let all = step.containers().await?;
    let siblings = || {
        all.iter()
            .filter(|other| other.text(PROJECT_LABEL) == project && other["id"] != container["id"])
    };
    let status = |service: &str| {
        siblings()
            .find(|other| other.text(SERVICE_LABEL) == service)
            .map_or("no container", |other| other.text("status"))
    };
    if !wanted.is_empty() {
        return Ok(wanted
            .into_iter()
            .map(|service| (service, status(service)))
            .collect());
    }
    let is_well =
        |other: &Value| other["state"] == "running" && !docker::is_listed_unhealthy(other);
    let unwell: Vec<String> = siblings()
        .filter(|other| !is_well(other))
        .map(|other| format!("{} is {}", docker::name(other), other.text("status")))
        .collect();
    Ok(match (siblings().count(), unwell.is_empty()) {
        (0, _) => Value::Null,
        (count, true) => {
            format!("none declared; the project's {count} other containers are up").into()
        }
        (_, false) => format!("none declared; in its project {}", unwell.join(", ")).into(),
    })
}
