//! Arcane's known ways to lose data, and the checks that keep a call out of them.
//!
//! A guard lets the call pass or refuses it; it never warns. A bug goes by the version of the target
//! host, which can lag its manager, and a host whose version is unknown counts as having it.
//! The bug in Arcane's volume prune needs no guard: `prune` never calls that route.

mod project;
mod recreate;

pub(crate) use project::{compose_name, owns};
use serde_json::json;

use crate::catalog::Guard;
use crate::json::{Json, parse_boolean};
use crate::pipeline::Step;
use crate::version::Version;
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
    let Some(guard) = step.action.entry().guard else {
        return Ok(());
    };
    match guard {
        Guard::ProjectDefinition => project::definition(step).await,
        Guard::ProjectNameIsUnshared => project::name_is_unshared(step).await,
        Guard::ProjectIsUp => project::is_up(step).await,
        Guard::PruneNamesItsKinds => super::prune::check_kinds(step).await,
        Guard::VolumeExists => volume_exists(step).await,
        Guard::VolumeIsNew => {
            match step
                .raw()
                .call("volume.get", json!({"volumeName": step.arg("name")}))
                .await
            {
                Ok(_) => Err(Error::refused(
                    "A volume of that name exists, and Docker would keep it as it is.",
                )),
                Err(_) => Ok(()),
            }
        }
        Guard::ContainerKeepsItsVolumes => recreate::container(step).await,
        Guard::ProjectCanDeploy => {
            project::name_is_unshared(step).await?;
            recreate::project(step).await
        }
        Guard::ScheduledPruneSparesVolumes => scheduled_prune_spares_volumes(step).await,
        // Arcane only logs that it could not reach the host, and reports success.
        Guard::HostAnswers => match step.call("system.info", json!({})).await {
            Err(error) if !error.is_denial() => Err(error),
            _ => Ok(()),
        },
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
            let hint =
                "Put single files back with `volume.write_file`, or upgrade Arcane on that host.";
            require_version(
                step,
                RESTORE_FROM_UPLOAD_FIXED,
                "restoring from an upload empties the volume",
                hint,
            )
            .await
        }
        Guard::UpdaterIsSafe => {
            updater_honours_targets(step).await?;
            recreate::updater(step).await
        }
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
            if matches!(
                error.fault(),
                Fault::HostOffline | Fault::Unreachable | Fault::Credential
            ) =>
        {
            return Err(error);
        }
        Err(_) => String::new(),
    };
    if Version::at_least(&reported).is_some_and(|version| version >= fixed) {
        return Ok(());
    }
    let Version(major, minor, patch) = fixed;
    let host = if Version::at_least(&reported).is_some() {
        &reported
    } else {
        "an unknown version"
    };
    Err(Error::refused(format!(
        "Refused: before Arcane {major}.{minor}.{patch}, {bug}, and this host runs {host}."
    ))
    .hint(hint))
}

async fn updater_honours_targets(step: &Step) -> Result<()> {
    if !step.args.contains_key("resourceIds") && !step.args.contains_key("type") {
        return Ok(());
    }
    if step
        .args
        .texts("resourceIds")
        .iter()
        .all(|id| id.trim().is_empty())
    {
        return Err(Error::refused(
            "Refused: with no `resourceIds` Arcane would update everything.",
        )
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

/// The scheduled prune is Arcane's own, which can delete every backup.
async fn scheduled_prune_spares_volumes(step: &Step) -> Result<()> {
    let starts_it = step.arg("jobId").contains("prune")
        || parse_boolean(step.arg("scheduledPruneEnabled")) == Some(true);
    let mode = match step.args.get("pruneVolumeMode") {
        Some(given) => given.text("").to_owned(),
        None if starts_it => {
            let settings = step.raw().call("settings.get", json!({})).await?;
            let rows = settings
                .list("items")
                .iter()
                .chain(settings.list("settings"));
            let stored = rows
                .filter(|row| row["key"] == "pruneVolumeMode")
                .map(|row| row.text("value"))
                .next();
            stored
                .unwrap_or(settings.text("settings.pruneVolumeMode"))
                .to_owned()
        }
        None => return Ok(()),
    };
    if ["", "none"].contains(&mode.as_str()) {
        return Ok(());
    }
    Err(Error::refused(
        "Refused: Arcane's scheduled prune would take volumes, and it can delete every backup with them.",
    )
    .hint("Keep pruneVolumeMode at none with `settings.update`, and use `volume.prune` instead."))
}

/// Mounting a volume creates it, so work on a misspelt name would succeed on a new, empty one.
async fn volume_exists(step: &Step) -> Result<()> {
    step.raw()
        .call("volume.get", json!({"volumeName": step.arg("volumeName")}))
        .await
        .map(drop)
}
