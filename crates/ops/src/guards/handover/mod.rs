//! A hand-over newly gives a container its host. It is destructive, and by default only the user can agree to it.
//!
//! The guards sit on the requests that define containers, so every workflow meets them. What a service has had
//! before needs no new yes. Actions that make a key or a user say so in their entries.

mod compose;
mod grant;
mod places;
mod projects;

use arcane_common::{Json, Result, Untrusted};
use arcane_engine::Planner;
use arcane_secrets::Secret;
use compose::holder;
use grant::{Grant, Grants, newly};
use places::Places;
pub use projects::{of_file, of_new_project, of_stack, of_transfer, of_update};
use serde_json::{Value, json};

use crate::model::{Container, NoArgs};

/// `container.create` and `container.edit`.
pub async fn of_container(cx: Planner, _: NoArgs) -> Result<()> {
    // Our helpers mount what a checkpoint covers, and run nothing of the caller's.
    if cx.is_step() {
        return Ok(());
    }
    let request = cx.own_request();
    let args = request.args();
    let mut given = Vec::new();
    given.extend(
        (args.flag("privileged") || args.flag("hostConfig.privileged"))
            .then_some(Grant::Privileged),
    );
    given.extend(
        ["volumes", "hostConfig.binds"]
            .iter()
            .flat_map(|list| args.texts(list))
            .filter_map(|mount| {
                Grant::of_mount(mount).or_else(|| of_volume_name(mount.split_once(':')?.0))
            }),
    );
    given.extend(
        args.texts("hostConfig.capAdd")
            .into_iter()
            .filter_map(Grant::of_capability),
    );
    given.extend(
        args.list("hostConfig.mounts")
            .iter()
            .flat_map(|mount| of_mount(&in_lower_case(mount))),
    );
    given.extend(
        args.list("hostConfig.devices")
            .iter()
            .filter_map(|device| Grant::of_path(in_lower_case(device).text("pathonhost"), true)),
    );
    given.extend(
        (args.text("hostConfig.pidMode") == "host").then(|| Grant::Setting("pid: host".to_owned())),
    );

    let (id, mut had) = (args.text("containerId"), Vec::new());
    if !id.is_empty() && !given.is_empty() {
        let now = Container::get(&cx, id).await?;
        had.extend(now.host_config.privileged.then_some(Grant::Privileged));
        had.extend(now.mounts.iter().filter_map(|mount| match &mount.volume {
            Some(name) => of_volume_name(name),
            None => Grant::of_source(mount.host_path.as_ref()?, mount.is_writable),
        }));
    }
    declare(
        &cx,
        newly(
            &held_by("the container", had),
            held_by("the container", given),
        ),
    )
    .await
}

/// A local volume can be a folder or a disk of the host under another name.
pub async fn of_volume(cx: Planner, _: NoArgs) -> Result<()> {
    let options = cx.own_request().args().at("driverOpts").clone();
    declare(
        &cx,
        held_by(
            "whatever mounts the volume",
            Grant::of_volume(options.text("device"), options.text("o")),
        ),
    )
    .await
}

pub async fn of_swarm_service(cx: Planner, _: NoArgs) -> Result<()> {
    let request = cx.own_request();
    let (given, mut had) = (of_spec(request.args().at("spec")), Vec::new());
    if let Some(id) = request
        .args()
        .get("serviceId")
        .filter(|_| !given.is_empty())
    {
        let read = cx
            .request("swarm_service.get", json!({"serviceId": id}))
            .await?;
        let now: Secret<Value> = cx.send(&read).await?.decode()?;
        had = of_spec(now.expose().at("spec"));
    }
    declare(
        &cx,
        newly(&held_by("the service", had), held_by("the service", given)),
    )
    .await
}

/// A global variable fills in the mounts of every project that names it.
pub async fn of_variable(cx: Planner, _: NoArgs) -> Result<()> {
    let args = Value::from(cx.own_request().args().clone());
    let mut grants = Grants::new();
    for row in args.list("variables").iter().chain([&args]) {
        let path = row
            .text("value")
            .trim()
            .split(':')
            .next()
            .unwrap_or_default();
        let climbs = path.split('/').any(|segment| segment == "..");
        let grant = Grant::of_path(path, true)
            .or_else(|| climbs.then(|| Grant::Path(path.to_owned(), true)))
            .or_else(|| Grant::of_source(path, true));
        grants.extend(grant.map(|grant| {
            (
                holder("whatever mounts the variable", row.text("key")),
                grant,
            )
        }));
    }
    declare(&cx, grants).await
}

fn of_spec(spec: &Value) -> Vec<Grant> {
    let spec = in_lower_case(spec);
    let task = spec.at("tasktemplate");
    let container = task.at("containerspec");
    let mut grants: Vec<_> = container.list("mounts").iter().flat_map(of_mount).collect();
    grants.extend(
        container
            .texts("capabilityadd")
            .into_iter()
            .filter_map(Grant::of_capability),
    );
    let is_unconfined = ["unconfined", "disabled"]
        .iter()
        .any(|mode| container.at("privileges").to_string().contains(mode));
    grants
        .extend(is_unconfined.then(|| Grant::Setting("no seccomp or AppArmor profile".to_owned())));
    grants.extend(
        task.at("pluginspec")
            .is_object()
            .then(|| Grant::Unseen("it installs a plugin".to_owned())),
    );
    grants
}

/// A mount of Docker's API, with its keys in lower case.
fn of_mount(mount: &Value) -> Vec<Grant> {
    let options = mount.at("volumeoptions.driverconfig.options");
    let mut grants = Grant::of_volume(options.text("device"), options.text("o"));
    let source = mount.text("source");
    grants.extend(
        Grant::of_source(source, !mount.flag("readonly")).or_else(|| of_volume_name(source)),
    );
    grants
}

fn of_volume_name(name: &str) -> Option<Grant> {
    (!name.is_empty() && !name.contains('/')).then(|| Grant::Place(name.to_owned()))
}

/// Go reads a key in any case. Of two spellings the later one holds, as it does here.
fn in_lower_case(value: &Value) -> Value {
    match value {
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| (key.to_uppercase().to_lowercase(), in_lower_case(member)))
            .collect(),
        Value::Array(items) => items.iter().map(in_lower_case).collect(),
        other => other.clone(),
    }
}

fn held_by(holder: &str, grants: Vec<Grant>) -> Grants {
    grants
        .into_iter()
        .map(|grant| (holder.to_owned(), grant))
        .collect()
}

async fn declare(cx: &Planner, mut grants: Grants) -> Result<()> {
    if grants
        .iter()
        .any(|(_, grant)| matches!(grant, Grant::Place(_)))
    {
        let places = Places::read(cx).await?;
        grants.retain(
            |(_, grant)| !matches!(grant, Grant::Place(place) if !places.are_reached_by(place)),
        );
    }
    for (holder, grant) in grants {
        cx.cannot_be_undone();
        let line = format!("This hands over the host: {holder} gets {grant}");
        match grant {
            Grant::Privileged | Grant::Capability(_) => cx.say_once(line),
            // A path is filled in from variables, and so may repeat a secret.
            _ => cx.say_once(Untrusted::new(line)),
        }
    }
    Ok(())
}
