//! The modelled operations, and the checks that come before any of them.

mod activities;
mod auth;
mod backups;
mod call;
mod containers;
mod federation;
mod helper;
mod images;
mod logs;
mod networks;
mod paging;
mod projects;
mod stats;
mod swarm;
mod system;
mod terminal;
mod time;
mod updates;
mod uploads;
mod volumes;
mod workspace;

use serde_json::json;

use self::Handler::{Docker, Getter, Manager, Records, Swarm};
use self::call::{Answer, data, done, progress, socket};
pub use self::call::{Call, Fault, Job, Part, Reply, Socket};
pub use self::federation::Federation;
use crate::host::Host;
use crate::world::World;

/// What Arcane types into a terminal whose client has gone.
pub const END_OF_INPUT: &str = "\x04";
/// Arcane leaves what has this label out of its lists, unless it is asked not to.
const INTERNAL_LABEL: &str = "com.getarcaneapp.internal.resource";
/// In place of a permission: needs no credential.
const PUBLIC: &str = "public";
/// In place of a permission: any valid credential will do.
const SIGNED_IN: &str = "signed in";

type OnHost = fn(&mut Host, &Call) -> Answer;

enum Handler {
    /// Answered by the manager, even for a host that is offline.
    Manager(fn(&mut World, &Call) -> Answer),
    /// Needs the host but not its Docker daemon, or reports a dead one in its own way.
    Records(OnHost),
    /// Needs the daemon. A failure is a 500 that starts "Failed to" and these words.
    Docker(&'static str, OnHost),
    /// Needs the daemon. Any failure, a dead daemon too, is a 404 that starts with these words.
    Getter(&'static str, OnHost),
    /// Needs a swarm.
    Swarm(OnHost),
}

/// `validity` is the verdict on the request's form, which counts only once the caller is known.
pub fn answer(world: &mut World, call: &Call, validity: Result<(), Fault>) -> Answer {
    let (permission, handler) =
        operation(&call.operation).unwrap_or((SIGNED_IN, Manager(not_modelled)));
    auth::authorize(world, call, permission)?;
    if call.is_on_host {
        host(world, call)?;
    }
    validity?;
    let (status, opening, run) = match handler {
        Manager(run) => return run(world, call),
        Records(run) => return run(online_host(world, call)?, call),
        Docker(what, run) => (500, format!("Failed to {what}"), run),
        Getter(opening, run) => (404, opening.to_owned(), run),
        Swarm(run) if online_host(world, call)?.in_swarm => {
            (500, "Swarm request failed".to_owned(), run)
        }
        Swarm(_) => return Err(Fault::problem(409, "Swarm mode is not enabled")),
    };
    let host = online_host(world, call)?;
    host.reach_daemon()
        .map_err(Fault::Cause)
        .and_then(|()| run(host, call))
        .map_err(|fault| match fault {
            Fault::Cause(cause) => Fault::Problem(status, format!("{opening}: {cause}")),
            other => other,
        })
}

/// The permission and the handler, by the operation's id in Arcane 2.8.
#[rustfmt::skip]
fn operation(id: &str) -> Option<(&'static str, Handler)> {
    Some(match id {
        "login" => (PUBLIC, Manager(auth::login)),
        "refresh-token" => (PUBLIC, Manager(auth::refresh)),
        "get-current-user" => (SIGNED_IN, Manager(auth::current_user)),

        "health-check" | "health-check-head" => (PUBLIC, Manager(system::health)),
        "getAppVersion" => (PUBLIC, Manager(system::app_version)),
        "getVersion" => (PUBLIC, Manager(system::version_check)),
        "listEnvironments" => ("environments:list", Manager(system::environments)),
        "getEnvironment" => ("environments:read", Manager(system::environment)),
        "getEnvironmentVersion" => ("environments:read", Records(system::host_version)),
        "testConnection" => ("environments:read", Records(system::test_connection)),
        "get-docker-info" => ("system:read", Docker("get Docker info", system::docker_info)),
        "prune-all" => ("system:prune", Docker("prune resources", system::prune)),
        "get-environment-vulnerability-summary" => ("vulnerabilities:read", Records(system::vulnerabilities)),

        "list-containers" => ("containers:list", Docker("list containers", containers::list)),
        "container-status-counts" => ("containers:list", Docker("get container counts", containers::counts)),
        "get-container" => ("containers:read", Getter("Failed to retrieve container: container not found", containers::get)),
        "create-container" => ("containers:create", Docker("create container", containers::create)),
        "start-container" => ("containers:start", Docker("start container", containers::start)),
        "stop-container" => ("containers:stop", Docker("stop container", containers::stop)),
        "restart-container" => ("containers:restart", Docker("restart container", containers::restart)),
        "kill-container" => ("containers:kill", Docker("kill container", containers::kill)),
        "pause-container" => ("containers:pause", Docker("pause container", containers::pause)),
        "unpause-container" => ("containers:pause", Docker("unpause container", containers::unpause)),
        "delete-container" => ("containers:delete", Docker("delete container", containers::delete)),

        "list-projects" => ("projects:list", Records(projects::list)),
        "get-project-status-counts" => ("projects:list", Records(projects::counts)),
        "get-project" => ("projects:read", Records(projects::get)),
        "get-project-runtime" => ("projects:read", Records(projects::get_runtime)),
        "get-project-compose" => ("projects:read", Records(projects::get_compose)),
        "get-project-updates" => ("projects:read", Records(projects::get_updates)),
        "create-project" => ("projects:create", Records(projects::create)),
        "update-project" => ("projects:update", Records(projects::update)),
        "deploy-project" => ("projects:deploy", Records(projects::up)),
        "redeploy-project" => ("projects:deploy", Records(projects::redeploy)),
        "pull-project-images" => ("projects:deploy", Records(projects::pull)),
        "down-project" => ("projects:down", Docker("bring down project", projects::down)),
        "restart-project" => ("projects:restart", Docker("restart project", projects::restart)),
        "destroy-project" => ("projects:delete", Records(projects::destroy)),
        "get-project-workspace" => ("projects:read", Records(workspace::tree)),
        "get-project-workspace-file" => ("projects:read", Records(workspace::file)),
        "download-project-workspace-file" => ("projects:read", Records(workspace::download)),
        "update-project-workspace" => ("projects:update", Records(workspace::update)),

        "list-images" => ("images:list", Docker("list images", images::list)),
        "get-image" => ("images:read", Getter("Image not found: inspect not found", images::get)),
        "pull-image" => ("images:pull", Records(images::pull)),
        "build-image" => ("images:build", Records(images::build)),
        "tag-image" => ("images:tag", Docker("tag image", images::tag)),
        "remove-image" => ("images:delete", Docker("remove image", images::remove)),
        "prune-images" => ("images:prune", Docker("prune images", images::prune)),
        "upload-image" => ("images:upload", Docker("load image", uploads::load_image)),
        "create-upload-session" => ("images:upload", Records(uploads::create)),
        "get-upload-session" => ("images:upload", Records(uploads::get)),
        "upload-chunk" => ("images:upload", Records(uploads::put_chunk)),
        "delete-upload-session" => ("images:upload", Records(uploads::delete)),

        "get-update-info-by-refs" => ("image-updates:read", Records(updates::stored)),
        "get-update-summary" => ("image-updates:read", Docker("get update summary", updates::summary)),
        "check-image-update" | "check-image-update-by-id" | "check-image-update-by-id-post" =>
            ("image-updates:check", Docker("check image update", updates::check_one)),
        "check-multiple-images" => ("image-updates:check", Docker("check images", updates::check_batch)),
        "check-all-images" => ("image-updates:check", Docker("check images", updates::check_all)),
        "run-updater" => ("image-updates:check", Docker("run updater", updates::run)),

        "list-volumes" => ("volumes:list", Docker("list volumes", volumes::list)),
        "get-volume" => ("volumes:read", Getter("Volume not found: volume not found", volumes::get)),
        "get-volume-usage" => ("volumes:read", Docker("get volume usage", volumes::usage)),
        "get-volume-sizes" => ("volumes:list", Docker("get volume sizes", volumes::sizes)),
        "create-volume" => ("volumes:create", Docker("create volume", volumes::create)),
        "remove-volume" => ("volumes:delete", Docker("delete volume", volumes::remove)),
        "prune-volumes" => ("volumes:prune", Docker("prune volumes", volumes::prune)),
        "get-volume-workspace" => ("volumes:read", Docker("read volume workspace", workspace::tree)),
        "get-volume-workspace-file" => ("volumes:read", Docker("read volume workspace", workspace::file)),
        "download-volume-workspace-file" => ("volumes:read", Docker("read volume workspace", workspace::download)),
        "update-volume-workspace" => ("volumes:upload", Docker("update volume workspace", workspace::update)),

        "list-volume-backups" => ("volumes:read", Records(backups::list)),
        "list-backup-files" => ("volumes:read", Docker("list backup files", backups::files)),
        "download-volume-backup" => ("volumes:read", Docker("download backup", backups::download)),
        "create-volume-backup" => ("volumes:backup", Docker("create backup", backups::create)),
        "restore-volume-backup" => ("volumes:backup", Docker("restore backup", backups::restore)),
        "restore-volume-backup-files" => ("volumes:backup", Docker("restore files", backups::restore_files)),
        "delete-volume-backup" => ("volumes:backup", Docker("delete backup", backups::delete)),

        "list-networks" => ("networks:list", Docker("list networks", networks::list)),
        "get-network" => ("networks:read", Getter("Network not found: network not found", networks::get)),
        "create-network" => ("networks:create", Docker("create network", networks::create)),
        "delete-network" => ("networks:delete", Docker("remove network", networks::delete)),
        "prune-networks" => ("networks:prune", Docker("prune networks", networks::prune)),

        "get-swarm-status" => ("swarm:read", Records(swarm::status)),
        "list-swarm-services" => ("swarm:read", Swarm(swarm::list)),
        "get-swarm-service" => ("swarm:read", Swarm(swarm::get)),
        "list-swarm-service-tasks" => ("swarm:read", Swarm(swarm::tasks)),
        "update-swarm-service" => ("swarm:services", Swarm(swarm::update)),
        "scale-swarm-service" => ("swarm:services", Swarm(swarm::scale)),
        "rollback-swarm-service" => ("swarm:services", Swarm(swarm::rollback)),

        "list-activities" => ("activities:read", Records(activities::list)),
        "get-activity" => ("activities:read", Records(activities::get)),
        "cancel-activity" => ("activities:cancel", Records(activities::cancel)),
        "listEvents" | "getEventsByEnvironment" => ("events:read", Manager(activities::events)),

        "ws-container-logs" => ("containers:logs", Records(logs::of_container)),
        "ws-service-logs" => ("swarm:services:logs", Records(logs::of_service)),
        "ws-container-stats" => ("containers:read", Records(stats::of_container)),
        "ws-system-stats" => ("system:read", Records(stats::of_system)),
        "ws-container-terminal" => ("containers:exec", Records(terminal::open)),
        _ => return None,
    })
}

fn not_modelled(_: &mut World, call: &Call) -> Answer {
    Err(Fault::problem(
        501,
        format!("{} is not in the demo", call.operation),
    ))
}

fn host<'a>(world: &'a mut World, call: &Call) -> Result<&'a mut Host, Fault> {
    world
        .host(call.path("id"))
        .ok_or_else(|| proxy_fault(404, "Environment not found"))
}

fn online_host<'a>(world: &'a mut World, call: &Call) -> Result<&'a mut Host, Fault> {
    match host(world, call)? {
        host if host.online => Ok(host),
        host if host.version.is_before([3, 0, 0]) => {
            let address = host.url.rsplit(['@', '/']).next().unwrap_or_default();
            Err(proxy_fault(
                502,
                &format!("Proxy request failed: dial tcp {address}: connect: connection refused"),
            ))
        }
        _ => Err(proxy_fault(503, "Agent is not connected")),
    }
}

/// The shape of errors from the part of Arcane that forwards to other hosts.
fn proxy_fault(status: u16, error: &str) -> Fault {
    Fault::Bare(
        status,
        json!({ "success": false, "data": { "error": error } }),
    )
}
