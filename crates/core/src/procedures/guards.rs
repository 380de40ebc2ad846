//! Arcane's known ways to lose data, and the checks that keep a call out of them.
//!
//! A guard lets the call pass or refuses it; it never warns. A bug goes by the version of the target
//! host, which can lag its manager, and a host whose version is unknown counts as having it.
//! The bug in Arcane's volume prune needs no guard: `prune` never calls that route.

use arcane_secrets::FileKind;
use serde_json::{Value, json};

use crate::catalog::Guard;
use crate::json::{Json, gather};
use crate::pipeline::Step;
use crate::version::Version;
use crate::workflows::docker::{self, PROJECT_LABEL};
use crate::{Error, Fault, Result};

/// Before this, a restore deletes its own unpacked copy along with the volume's files.
const RESTORE_FIXED: Version = Version(2, 8, 2);
/// A restore from an upload has the same bug, and kept it after the other was mended.
const RESTORE_FROM_UPLOAD_FIXED: Version = Version(3, 0, 0);
/// Before this, the updater ignores `resourceIds` and updates everything.
const UPDATER_TARGETS_FIXED: Version = Version(2, 4, 0);
/// Before this, switching a notification provider off erases its configuration.
const NOTIFICATION_CONFIG_FIXED: Version = Version(2, 3, 2);

pub(crate) async fn check(step: &Step) -> Result<()> {
    let Some(guard) = step.action.entry().guard else { return Ok(()) };
    match guard {
        Guard::ProjectDefinition => project_definition(step).await,
        Guard::ProjectNameIsUnshared => project_name_is_unshared(step).await,
        Guard::VolumeExists => volume_exists(step).await,
        Guard::RestoreWorks => {
            let hint = "Use `volume_backup.restore_files {volumeName, backupId, paths}`; `volume_backup.files` lists the paths.";
            require_version(
                step,
                RESTORE_FIXED,
                "a whole-volume restore empties the volume and then fails",
                hint,
            )
            .await
        }
        Guard::RestoreFromUploadWorks => {
            let hint = "Put single files back with `volume.write_file`, or upgrade Arcane on that host.";
            require_version(
                step,
                RESTORE_FROM_UPLOAD_FIXED,
                "restoring from an upload empties the volume",
                hint,
            )
            .await
        }
        Guard::UpdaterHonoursTargets => updater_honours_targets(step).await,
        Guard::DisablingKeepsConfig if step.args.at("enabled") == false => {
            let hint = "Switch its events off in `config` instead, or remove it with `notification.delete`.";
            require_version(
                step,
                NOTIFICATION_CONFIG_FIXED,
                "switching a provider off erases its configuration",
                hint,
            )
            .await
        }
        Guard::DisablingKeepsConfig => Ok(()),
    }
}

async fn require_version(step: &Step, fixed: Version, bug: &str, hint: &str) -> Result<()> {
    let reported = match step.call("environment.version", json!({})).await {
        Ok(reply) => reply.text("currentVersion").to_owned(),
        Err(error)
            if matches!(error.fault(), Fault::HostOffline | Fault::Unreachable | Fault::Credential) =>
        {
            return Err(error);
        }
        Err(_) => String::new(),
    };
    if Version::at_least(&reported).is_some_and(|version| version >= fixed) {
        return Ok(());
    }
    let Version(major, minor, patch) = fixed;
    let host = if reported.is_empty() { "an unknown version" } else { &reported };
    Err(Error::refused(format!(
        "Refused: before Arcane {major}.{minor}.{patch}, {bug}, and this host runs {host}."
    ))
    .hint(hint))
}

async fn updater_honours_targets(step: &Step) -> Result<()> {
    if !step.args.contains_key("resourceIds") && !step.args.contains_key("type") {
        return Ok(());
    }
    if step.args.texts("resourceIds").iter().all(|id| id.trim().is_empty()) {
        return Err(Error::refused("Refused: with no `resourceIds` Arcane would update everything.")
            .hint("Name what to update, or leave out `resourceIds` and `type` to update all."));
    }
    let hint = "Use `project.upgrade {projectId}` or `container.update {containerId}`.";
    require_version(
        step,
        UPDATER_TARGETS_FIXED,
        "the updater updates everything when asked for one thing",
        hint,
    )
    .await
}

/// Mounting a volume creates it, so work on a misspelt name would succeed on a new, empty one.
async fn volume_exists(step: &Step) -> Result<()> {
    step.raw().call("volume.get", json!({"volumeName": step.arg("volumeName")})).await.map(drop)
}

/// Two projects with one Compose name share their containers and volumes.
async fn project_name_is_unshared(step: &Step) -> Result<()> {
    let projects = all_projects(step).await?;
    let Some(project) = projects.iter().find(|project| project["id"] == step.arg("projectId")) else {
        return Ok(());
    };
    // A name set in the files does not show in the list, but the containers that it shares do.
    let containers = |project: &Value| -> Vec<String> {
        gather(project, "runtimeServices.containerId")
            .into_iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()
    };
    let (name, own) = (compose_name(project.text("name")), containers(project));
    let shares = |other: &&Value| {
        compose_name(other.text("name")) == name
            || containers(other).iter().any(|id| !id.is_empty() && own.contains(id))
    };
    match projects.iter().filter(|other| other["id"] != project["id"]).find(shares) {
        None => Ok(()),
        Some(twin) => Err(Error::refused(format!(
            "Refused: project {} ({}) has the same Compose name, so this would hit its containers and volumes too.",
            twin.text("name"),
            twin.text("id"),
        ))
        .hint("First give the duplicate another name with `project.update {projectId, name}`.")),
    }
}

/// Arcane saves a broken `.env` without complaint, and accepts a name that is taken.
async fn project_definition(step: &Step) -> Result<()> {
    for (name, kind) in [
        ("composeContent", FileKind::Compose),
        ("overrideContent", FileKind::Compose),
        ("envContent", FileKind::Dotenv),
    ] {
        let check = kind.check(step.arg(name));
        check.map_err(|error| {
            Error::bad_call(format!("`{name}` does not parse: {error}.")).hint("Nothing was saved.")
        })?;
    }
    let given = ["projectName", "name"].map(|name| step.arg(name)).into_iter().find(|name| !name.is_empty());
    let declared = [(step.arg("composeContent"), "name:"), (step.arg("envContent"), "COMPOSE_PROJECT_NAME=")];
    let mut names: Vec<&str> =
        declared.into_iter().filter_map(|(text, key)| top_level_value(text, key)).collect();
    names.extend(given.filter(|_| step.arg("targetType") != "swarm_stack"));
    if names.is_empty() {
        return Ok(());
    }

    let projects = all_projects(step).await?;
    let (own, others): (Vec<&Value>, Vec<&Value>) =
        projects.iter().partition(|project| project["id"] == step.arg("projectId"));
    let own_containers: Vec<&Value> =
        own.iter().flat_map(|project| gather(project, "runtimeServices.containerId")).collect();
    let containers = docker::containers(step).await?;
    for name in names.into_iter().map(compose_name) {
        let is_own = own.iter().any(|project| compose_name(project.text("name")) == name);
        let is_theirs = |container: &&Value| {
            container.text(PROJECT_LABEL) == name && !own_containers.contains(&&container["id"])
        };
        let project = others.iter().find(|other| compose_name(other.text("name")) == name);
        let user = project.map(|project| format!("project {}", project.text("name")));
        let user = user.or_else(|| {
            containers.iter().find(is_theirs).map(|found| format!("container {}", docker::name(found)))
        });
        if let Some(user) = user.filter(|_| !is_own) {
            return Err(Error::refused(format!(
                "Refused: the Compose name {name:?} is in use on this host by {user}."
            ))
            .hint(
                "Two projects with one name would share their containers and volumes. Choose another name.",
            ));
        }
    }
    Ok(())
}

async fn all_projects(step: &Step) -> Result<std::sync::Arc<Vec<Value>>> {
    let projects = step.whole_list("project.list", json!({"archived": "all"})).await;
    projects.map_err(|error| match error.fault() {
        Fault::Withheld | Fault::Permission => {
            error.context("The check for a shared project name cannot run.")
        }
        _ => error,
    })
}

/// The name as Compose normalises it.
pub(crate) fn compose_name(name: &str) -> String {
    let kept: String =
        name.to_lowercase().chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).collect();
    kept.trim_start_matches(['_', '-']).to_owned()
}

/// The literal after `key` on the last line that starts with it.
fn top_level_value<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let lines =
        text.trim_start_matches('\u{feff}').lines().map(|line| line.strip_prefix("export ").unwrap_or(line));
    let value = lines.filter_map(|line| line.strip_prefix(key)).next_back()?;
    let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
    Some(value).filter(|value| !value.is_empty() && !value.contains('$'))
}
