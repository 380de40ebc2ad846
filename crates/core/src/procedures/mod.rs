//! The actions that are more than one plain request, and the checks around those that destroy.

mod activity;
mod detours;
mod exec;
mod files;
pub(crate) mod guards;
pub(crate) mod impact;
mod logs;
mod merge;
mod prune;
mod stats;
mod transfer;

use files::OWN_FILES;
pub(crate) use files::ProjectFile;
pub(crate) use prune::Previews;
use serde_json::Value;

use crate::Result;
use crate::catalog::Procedure;
use crate::pipeline::Step;
use crate::workflows::{audit, deploy, diagnose, edit, overview, upgrade};

/// Runs a step whose arguments are checked and whose consent is given.
pub(crate) async fn run(step: &Step) -> Result<Value> {
    let entry = step.action.entry();
    // Each is boxed, or a plain read would carry a future as large as the largest workflow.
    let work: futures_util::future::BoxFuture<Result<Value>> = match (entry.procedure, &entry.merge)
    {
        (Some(Procedure::ReadActivities), _) => Box::pin(activity::read(step)),
        (Some(Procedure::CreateProject), _) => Box::pin(detours::create_project(step)),
        (Some(Procedure::ProjectRuntime), _) => Box::pin(detours::project_runtime(step)),
        (Some(Procedure::ListBackups), _) => Box::pin(detours::list_backups(step)),
        (Some(Procedure::DeleteStack), _) => Box::pin(detours::delete_stack(step)),
        (Some(Procedure::WaitForActivity), _) => Box::pin(activity::wait(step)),
        (Some(Procedure::Logs), _) => Box::pin(logs::read(step)),
        (Some(Procedure::ContainerStats), _) => Box::pin(stats::of_container(step)),
        (Some(Procedure::SystemStats), _) => Box::pin(stats::of_system(step)),
        (Some(Procedure::Ping), _) => Box::pin(detours::ping(step)),
        (Some(Procedure::Exec), _) => Box::pin(exec::run(step)),
        (Some(Procedure::ListFiles), _) => Box::pin(files::list(step)),
        (Some(Procedure::ReadFile), _) => Box::pin(files::read(step)),
        (Some(Procedure::WriteFile), _) => Box::pin(files::write(step)),
        (Some(Procedure::DeleteFile), _) => Box::pin(files::delete(step)),
        (Some(Procedure::CreateFolder), _) => Box::pin(files::create_folder(step)),
        (Some(Procedure::PruneVolumes), _) => Box::pin(prune::volumes(step)),
        (Some(Procedure::PruneSystem), _) => Box::pin(prune::system(step)),
        (Some(Procedure::Reclaimable), _) => Box::pin(impact::reclaimable(step)),
        (Some(Procedure::Deploy), _) => Box::pin(deploy::run(step)),
        (Some(Procedure::Upgrade), _) => Box::pin(upgrade::run(step)),
        (Some(Procedure::SetEnv), _) => Box::pin(edit::set_env(step)),
        (Some(Procedure::Edit), _) => Box::pin(edit::replace(step)),
        (Some(Procedure::DiagnoseContainer), _) => Box::pin(diagnose::container(step)),
        (Some(Procedure::DiagnoseProject), _) => Box::pin(diagnose::project(step)),
        (Some(Procedure::FleetOverview), _) => Box::pin(overview::run(step)),
        (Some(Procedure::FleetAudit), _) => Box::pin(audit::run(step)),
        (None, Some(merge)) => Box::pin(merge::update(step, merge)),
        (None, None) if entry.upload.is_some() => Box::pin(transfer::upload(step)),
        (None, None) if entry.download => Box::pin(transfer::download(step)),
        (None, None) => Box::pin(step.send()),
    };
    work.await
}
