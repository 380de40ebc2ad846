//! Prunes volumes by deleting them one by one.
//!
//! Arcane's own volume prune also takes the hidden volume that holds every backup, and the data of
//! any project that happens to be down.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::docker;
use crate::json::{Json, into_items};
use crate::pipeline::{Step, await_activity, lock};
use crate::{Error, Fault, Result};

/// How long a preview binds the prune that follows it.
const PREVIEW_LIFETIME: Duration = Duration::from_secs(3_600);
const KINDS: [&str; 4] = ["containers", "images", "networks", "buildCache"];

/// What each prune was last said to take, by host and reach. The prune then takes no more than that.
#[derive(Debug, Default)]
pub(crate) struct Previews(Mutex<HashMap<(String, bool), Previewed>>);

#[derive(Debug)]
struct Previewed {
    at: Instant,
    names: Vec<String>,
}

pub(super) async fn volumes(step: &Step) -> Result<Value> {
    delete(step, doomed(step, step.args.flag("all")).await?).await
}

pub(super) async fn system(step: &Step) -> Result<Value> {
    let mut rest = step.clone();
    // The volumes are chosen first: those that the container prune sets free were in no preview.
    let volumes = match rest
        .args
        .shift_remove("volumes")
        .unwrap_or_default()
        .text("mode")
    {
        "" | "none" => None,
        mode @ ("anonymous" | "all") => Some(doomed(step, mode == "all").await?),
        _ => {
            return Err(Error::bad_call(
                "`volumes.mode` must be anonymous, all or none.",
            ));
        }
    };

    let mut result = json!({});
    if KINDS.iter().any(|kind| mode_of(step, kind).is_some()) {
        refuse_if_pruning(step).await?;
        let started = rest.send().await?;
        result = match started["activityId"].as_str() {
            Some(id) => {
                let activity = await_activity(step, id).await?;
                json!({"status": "done", "message": activity["latestMessage"], "activityId": id})
            }
            None => started,
        };
    }
    if let Some(volumes) = volumes {
        result["volumes"] = delete(step, volumes).await?;
    }
    Ok(result)
}

/// A system prune takes only the kinds that are named. It must name one, and may not stand in for an excluded prune.
pub(super) async fn check_kinds(step: &Step) -> Result<()> {
    for (kind, action) in [
        ("images", "image.prune"),
        ("networks", "network.prune"),
        ("volumes", "volume.prune"),
    ] {
        if mode_of(step, kind).is_some() {
            step.permitted(action).await?;
        }
    }
    if KINDS
        .iter()
        .chain(&["volumes"])
        .any(|kind| mode_of(step, kind).is_some())
    {
        return Ok(());
    }
    Err(Error::bad_call("Nothing was named to prune.")
        .hint(r#"Give a mode for each kind, such as images: {"mode": "dangling"}."#))
}

/// How much of one kind a system prune is to take, if any.
pub(super) fn mode_of<'s>(step: &'s Step, kind: &str) -> Option<&'s str> {
    Some(step.args.at(kind).text("mode")).filter(|mode| !["", "none"].contains(mode))
}

/// The volumes that a prune would take now, which binds the next one.
pub(super) async fn preview(step: &Step, all: bool) -> Result<Vec<String>> {
    let names = unused(step, all).await?;
    let mut previews = lock(&step.account().previews.0);
    previews.retain(|_, previewed| previewed.at.elapsed() < PREVIEW_LIFETIME);
    previews.insert(
        (step.host.clone(), all),
        Previewed {
            at: Instant::now(),
            names: names.clone(),
        },
    );
    step.previewed().get_or_init(|| names.clone());
    Ok(names)
}

/// The size of each volume, if Docker can tell.
pub(super) async fn sizes(step: &Step) -> Option<HashMap<String, i64>> {
    let sizes = into_items(step.call("volume.sizes", json!({})).await.ok()?);
    // Docker gives -1 where it cannot measure.
    let measured = sizes.iter().filter(|volume| volume["size"].is_u64());
    Some(
        measured
            .map(|volume| (volume.text("name").to_owned(), volume.number("size")))
            .collect(),
    )
}

async fn doomed(step: &Step, all: bool) -> Result<Vec<String>> {
    step.permitted("volume.delete").await?;
    // The user may have taken long to answer, so the list of the preview is not reused.
    let mut names = select(step, &step.raw().all("volume.list", json!({})).await?, all).await?;
    // A yes is to this call's own question. A `confirm` is to the last refusal.
    let previews = lock(&step.account().previews.0);
    let last = previews
        .get(&(step.host.clone(), all))
        .filter(|previewed| previewed.at.elapsed() < PREVIEW_LIFETIME);
    if let Some(previewed) = step
        .previewed()
        .get()
        .or(last.map(|previewed| &previewed.names))
    {
        names.retain(|name| previewed.contains(name));
    }
    Ok(names)
}

pub(super) async fn unused(step: &Step, all: bool) -> Result<Vec<String>> {
    select(step, &step.whole_list("volume.list", json!({})).await?, all).await
}

/// Like Docker's own prune, this leaves the volumes of other drivers, whose data may lie elsewhere.
async fn select(step: &Step, volumes: &[Value], all: bool) -> Result<Vec<String>> {
    let is_free = |volume: &&Value| {
        volume["inUse"] == false
            && volume["driver"] == "local"
            && !docker::is_arcanes_volume(volume)
    };
    let free = volumes
        .iter()
        .filter(is_free)
        .filter(|volume| all || docker::is_anonymous(volume));
    let mut names: Vec<String> = free.map(|volume| volume.text("name").to_owned()).collect();
    if !all && !names.is_empty() {
        // A volume that a project's files name is anonymous no longer.
        let projects = step
            .whole_list("project.list", json!({"archived": "all"}))
            .await?;
        let text = try_join_all(projects.iter().map(|project| text_of_files(step, project)))
            .await?
            .concat();
        names.retain(|name| !text.contains(name));
    }
    Ok(names)
}

/// Any mention spares a volume, so the files need not parse. If they cannot be read, nothing is safe to take.
async fn text_of_files(step: &Step, project: &Value) -> Result<String> {
    match step
        .raw()
        .call("project.compose", json!({"projectId": project["id"]}))
        .await
    {
        Ok(files) => Ok(docker::compose_texts(&files)
            .chain([files.text("envContent")])
            .collect()),
        Err(error) if error.fault() == Fault::NotFound => Ok(String::new()),
        Err(error) => Err(error
            .context(format!(
                "The files of project {} may name an unused volume, and cannot be read.",
                project.text("name")
            ))
            .hint("Try again, or delete single volumes with `volume.delete`.")),
    }
}

async fn delete(step: &Step, names: Vec<String>) -> Result<Value> {
    lock(&step.account().previews.0).retain(|(host, _), _| *host != step.host);
    let (mut deleted, mut failed) = (Vec::new(), Vec::new());
    for name in names {
        step.progress(&format!("Deleting volume {name}"));
        match step
            .call("volume.delete", json!({"volumeName": name}))
            .await
        {
            Ok(_) => deleted.push(name),
            Err(error) => failed.push(json!({"volume": name, "error": step.scrub(&error.cause())})),
        }
    }
    let result = json!({"count": deleted.len(), "deleted": deleted, "failed": failed});
    if failed.is_empty() {
        Ok(result)
    } else {
        Err(Error::new(Fault::Failed, "Some volumes could not be deleted.").details(result))
    }
}

/// While a prune runs, Arcane answers a second with the first one's ID and drops the new options.
async fn refuse_if_pruning(step: &Step) -> Result<()> {
    let recent = step
        .call("activity.list", json!({"type": "system_prune", "limit": 5}))
        .await
        .unwrap_or_default();
    let is_going = |activity: &&Value| {
        activity["type"] == "system_prune"
            && ["queued", "running"].contains(&activity.text("status"))
    };
    match recent.list("items").iter().find(is_going) {
        None => Ok(()),
        Some(activity) => Err(Error::refused("Another prune is running on this host.")
            .details(json!({"activityId": activity["id"]}))
            .hint("Wait for it with `activity.wait {activityId}`, then try again.")),
    }
}
