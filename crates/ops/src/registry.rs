//! Which code serves which action. An action that is not named here is one plain request.

use arcane_engine::Registry;

use crate::checkpoint::actions::{self as checkpoint, Checkpointed, Editing};
use crate::guards::{handover, known_secrets};
use crate::{
    activity, batch, compatibility, container, files, fleet, guards, logs, merge, network, project,
    swarm_stack, system, vault, volume,
};

const DEPLOYS: &[&str] = &[
    "project.up",
    "project.redeploy",
    "project.update_services",
    "project.upgrade",
];
const EDITS: &[&str] = &[
    "project.set_env",
    "project.edit",
    "project.configure",
    "project.rotate_password",
];
const TAKE_DOWNS: &[&str] = &["project.down", "project.destroy"];
const CONTAINER_RECREATES: &[&str] = &["container.redeploy", "container.update", "container.edit"];

pub fn registry() -> Registry {
    let registry = Registry::default()
        .check_calls(guards::refuse_placeholders)
        .check_calls(vault::refuse_direct_use)
        .secrets_around("containerId", known_secrets::of_container)
        .secrets_around("projectId", known_secrets::of_project)
        .secrets_around("volumeName", known_secrets::of_volume)
        .secrets_around("activityId", known_secrets::of_activity)
        .secrets_of("serviceId", "swarm_service.get")
        .secrets_of("provider", "notification.get");
    with_previews(with_hand_overs(with_guards(with_workflows(with_reads(
        registry,
    )))))
}

fn with_reads(registry: Registry) -> Registry {
    registry
        .read(&["activity.list", "activity.get"], activity::read)
        .read(
            &["event.list", "event.list_for_environment"],
            activity::read_events,
        )
        .read(&["container.get"], known_secrets::with_container)
        .read(&["activity.wait"], activity::wait)
        .read(&["checkpoint.get"], checkpoint::get)
        .read(&["checkpoint.list"], checkpoint::list)
        .read(&["container.diagnose"], container::diagnose)
        .read(&["container.ports"], network::ports)
        .read(&["container.stats"], container::stats)
        .read(
            &["container.logs", "swarm_service.logs", "project.logs"],
            logs::read,
        )
        .read(
            &[
                "project.list_files",
                "volume.list_files",
                "build.list_files",
            ],
            files::list,
        )
        .read(
            &["project.read_file", "volume.read_file", "build.read_file"],
            files::read,
        )
        .read(&["project.diagnose"], project::diagnose)
        .read(&["project.runtime"], project::runtime)
        .read(&["fleet.audit"], fleet::audit)
        .read(&["fleet.changes"], fleet::changes)
        .read(&["fleet.logs"], fleet::logs)
        .read(&["fleet.overview"], fleet::overview)
        .read(&["fleet.search"], fleet::search)
        .read(&["fleet.top"], fleet::top)
        .read(&["network.get"], network::get)
        .read(&["server.check_replies"], compatibility::check_replies)
        .read(&["system.health"], system::health)
        .read(&["system.reclaimable"], system::reclaimable)
        .read(&["system.stats"], system::stats)
        .read(&["volume_backup.list"], volume::list_backups)
}

fn with_workflows(registry: Registry) -> Registry {
    registry
        .workflow::<activity::Cancel>(&["activity.cancel"])
        .workflow::<batch::Batch>(&["batch.run"])
        .workflow::<checkpoint::Create>(&["checkpoint.create"])
        .workflow::<checkpoint::Delete>(&["checkpoint.delete"])
        .workflow::<checkpoint::Download>(&["checkpoint.download"])
        .workflow::<checkpoint::Restore>(&["checkpoint.restore"])
        .workflow::<checkpoint::Upload>(&["checkpoint.upload"])
        .workflow::<container::Delete>(&["container.delete"])
        .workflow::<container::Exec>(&["container.exec"])
        .workflow::<files::WriteFile>(&["volume.write_file", "build.write_file"])
        .workflow::<files::DeleteFile>(&["volume.delete_file", "build.delete_file"])
        .workflow::<files::CreateFolder>(&[
            "project.create_folder",
            "volume.create_folder",
            "build.create_folder",
        ])
        .workflow::<system::images::Prune>(&["image.prune"])
        .workflow::<project::Create>(&["project.create"])
        .workflow::<checkpoint::Up>(&["project.up", "project.redeploy", "project.update_services"])
        .workflow::<checkpoint::InTurn>(&["project.down", "project.restart"])
        .workflow::<checkpoint::Upgrade>(&["project.upgrade"])
        .workflow::<fleet::Upgrade>(&["fleet.upgrade"])
        .workflow::<Checkpointed<checkpoint::Rotate>>(&["project.rotate_password"])
        .workflow::<Editing<project::Configure>>(&["project.configure"])
        .workflow::<Checkpointed<files::DeleteFile>>(&["project.delete_file"])
        .workflow::<Checkpointed<files::WriteFile>>(&["project.write_file"])
        .workflow::<Editing<project::Replace>>(&["project.edit"])
        .workflow::<Editing<project::SetEnv>>(&["project.set_env"])
        .workflow::<Checkpointed<project::Update>>(&["project.update"])
        .workflow::<checkpoint::Destroy>(&["project.destroy"])
        .workflow::<checkpoint::Start>(&["project.start"])
        .workflow::<checkpoint::Stop>(&["project.stop"])
        .workflow::<checkpoint::Transfer>(&["project.transfer"])
        .workflow::<checkpoint::Undo>(&["project.undo"])
        .workflow::<swarm_stack::Delete>(&["swarm_stack.delete"])
        .workflow::<system::Prune>(&["system.prune"])
        .workflow::<volume::Prune>(&["volume.prune"])
        .workflow::<checkpoint::RestoreBackup>(&[
            "volume_backup.restore",
            "volume_backup.restore_files",
        ])
        .workflow_where::<files::Download>(|entry| entry.download)
        .workflow_where::<files::Upload>(|entry| entry.upload.is_some())
        .workflow_where::<merge::Update>(|entry| entry.merge.is_some())
}

/// The guards of an action run in this order.
fn with_guards(registry: Registry) -> Registry {
    use guards::{anonymous_volumes, hosts, project_names, projects, versions, volumes};
    registry
        .guard(DEPLOYS, projects::take_turns)
        .guard(EDITS, projects::take_turns)
        .guard(TAKE_DOWNS, projects::take_turns)
        .guard(
            &[
                "project.update",
                "project.write_file",
                "project.delete_file",
                "project.stop",
                "project.start",
                "project.transfer",
                "checkpoint.create",
            ],
            projects::take_turns,
        )
        .guard(DEPLOYS, project_names::is_unshared)
        .guard(TAKE_DOWNS, project_names::is_unshared)
        .guard(
            &[
                "project.restart",
                "project.stop",
                "project.start",
                "project.transfer",
                "checkpoint.create",
            ],
            project_names::is_unshared,
        )
        .guard(&["project.restart"], projects::has_containers)
        .guard(
            &["project.pull"],
            guards::new_images::pull_spares_local_ones,
        )
        .guard(&["project.create", "project.update"], projects::files_parse)
        .guard(
            &["project.create", "project.update"],
            project_names::is_free,
        )
        .guard(&["gitops.create"], project_names::is_free_for_sync)
        .guard(&["gitops.import"], project_names::are_free_for_syncs)
        .guard(DEPLOYS, anonymous_volumes::of_project)
        .guard(&["project.up"], projects::orphans_need_a_yes)
        .guard(&["gitops.sync"], guards::syncs::deploy_safely)
        .guard(CONTAINER_RECREATES, anonymous_volumes::of_container)
        .guard(&["updater.run"], versions::updater_honours_targets)
        .guard(&["updater.run"], anonymous_volumes::of_updater)
        .guard(&["notification.set"], versions::disabling_keeps_config)
        .guard(
            &["volume_backup.upload"],
            versions::restore_from_upload_works,
        )
        .guard(
            &[
                "volume.list_files",
                "volume.read_file",
                "volume.download_file",
            ],
            volumes::exists,
        )
        .guard(
            &[
                "volume.write_file",
                "volume.delete_file",
                "volume.create_folder",
            ],
            volumes::exists,
        )
        .guard(&["volume_backup.create"], volumes::exists)
        .guard(&["volume.create"], volumes::is_new)
        .guard(
            &["job.run", "settings.update", "settings.update_global"],
            volumes::scheduled_prune_spares_them,
        )
        .guard(
            &[
                "container.exec",
                "project.edit",
                "project.read_file",
                "volume.read_file",
            ],
            known_secrets::are_read,
        )
        .guard(&["environment.sync"], hosts::answers)
}

/// These sit on the requests that define containers, so a workflow that makes one needs no line here.
fn with_hand_overs(registry: Registry) -> Registry {
    registry
        .guard(&["project.create"], handover::of_new_project)
        .guard(&["project.update"], handover::of_update)
        .guard(
            &[
                "project.write_file",
                "project.delete_file",
                "volume.write_file",
            ],
            handover::of_file,
        )
        .guard(
            &["project.transfer", "project.start_transfer"],
            handover::of_transfer,
        )
        .guard(
            &["container.create", "container.edit"],
            handover::of_container,
        )
        .guard(&["volume.create"], handover::of_volume)
        .guard(
            &["swarm_service.create", "swarm_service.update"],
            handover::of_swarm_service,
        )
        .guard(
            &["swarm_stack.deploy", "swarm_stack.update_source"],
            handover::of_stack,
        )
        .guard(
            &["variable.create", "variable.update", "variable.set_on_host"],
            handover::of_variable,
        )
}

fn with_previews(registry: Registry) -> Registry {
    registry
        .preview(DEPLOYS, guards::anonymous_volumes::preview_loss)
        .preview(EDITS, guards::anonymous_volumes::preview_loss)
        .preview(CONTAINER_RECREATES, guards::anonymous_volumes::preview_loss)
        .preview(CONTAINER_RECREATES, container::preview::container)
        .preview(CONTAINER_RECREATES, guards::new_images::have_no_way_back)
        .preview(
            &["updater.run", "gitops.sync"],
            guards::new_images::have_no_way_back,
        )
        .preview(
            &[
                "container.stop",
                "container.kill",
                "container.pause",
                "container.exec",
            ],
            container::preview::container,
        )
        .preview(&["system.stop_all"], container::preview::stop_all)
        .preview(DEPLOYS, project::preview::deploy)
        .preview(EDITS, project::preview::deploy)
        .preview(&["project.down"], project::preview::down)
        .preview(&["project.destroy"], project::preview::destroy)
        .preview(&["project.update"], project::preview::update)
        .preview(
            &["volume.rename", "volume_backup.upload"],
            volume::preview::users,
        )
        .preview(
            &["volume_backup.restore", "volume_backup.restore_files"],
            volume::preview::users,
        )
        .preview(&["volume.delete"], volume::preview::delete)
        .preview(&["image.delete"], system::preview::image_delete)
        .preview(&["network.prune"], system::preview::network_prune)
}
