//! Getting a project's containers to match its restored files.

use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Workflow, Writer};
use serde_json::json;

use super::{Contents, FromCheckpoint, Restored, images, quieten};
use crate::checkpoint::power;
use crate::checkpoint::site::{Site, service_of};
use crate::checkpoint::turn::Turn;
use crate::model::{ContainerRow, Runtime};
use crate::project::{Deploy, Watch};
use crate::vault::format::{Restoration, Service, Shape, Source, Stage};

const WATCH: Duration = Duration::from_secs(5);

pub async fn bring_back(
    cx: &Writer,
    turn: &mut Turn,
    contents: &mut FromCheckpoint,
) -> Result<Restored> {
    let (site, saved) = (
        contents.site(cx).await?,
        contents.manifest.services().to_vec(),
    );
    let Some(project) = &site.project else {
        return power::start(cx, &turn.stopped())
            .await
            .map(|()| Restored::default());
    };
    let undeployed = Restored {
        hint: Some("It is not deployed. `project.up` starts it."),
        ..Restored::default()
    };
    if contents.shape == Shape::Undeployed {
        return images::pin(cx, &site, &saved)
            .await?
            .0
            .give_back(cx, &site)
            .await
            .map(|()| undeployed);
    }
    let old_name = contents.manifest.project.as_ref().map(|saved| &saved.name);
    if let Some(name) =
        old_name.filter(|name| **name != project.files.name && contents.manifest.is_of(&project.id))
    {
        cx.write(
            &cx.request(
                "project.update",
                json!({"projectId": project.id, "name": name}),
            )
            .await?,
        )
        .await?;
    }
    let is_saved = |container: &ContainerRow| {
        saved
            .iter()
            .any(|service| service.container_id == container.id)
    };
    let ran = |name: &str| {
        saved
            .iter()
            .any(|service| service.name == name && service.was_running)
    };
    let was_stopped = |name: &str| saved.iter().any(|service| service.name == name) && !ran(name);

    if !contents.with_services {
        power::start(cx, &turn.stopped()).await?;
        let is_running = site.running().next().is_some() || !turn.stopped().is_empty();
        if site.own.is_empty() {
            return Ok(undeployed);
        }
        if !is_running || site.own.iter().all(is_saved) {
            return Ok(Restored::default());
        }
        // The change has been deployed since. What someone has stopped on purpose stays stopped.
        let by_hand = turn.lock.index().stops.concat();
        let is_idle = |name: &str| {
            site.running()
                .all(|container| service_of(container) != name)
                && (was_stopped(name) || by_hand.iter().any(|stopped| stopped == name))
        };
        deploy(cx, &project.id, false).await?;
        return verify(cx, &contents.site(cx).await?, is_idle).await;
    }

    let is_unchanged = site.own.len() == saved.len() && site.own.iter().all(is_saved);
    let mut other_images = Vec::new();
    if is_unchanged && !saved.is_empty() {
        let running: Vec<&ContainerRow> = site
            .own
            .iter()
            .filter(|container| ran(service_of(container)))
            .collect();
        power::start(cx, &power::in_start_order(&running, &site.own)).await?;
    } else if saved.iter().any(|service| service.was_running) || contents.has_anonymous() {
        other_images = recreate(cx, turn, contents, &site, &saved).await?;
    } else {
        return Ok(undeployed);
    }
    Ok(Restored {
        other_images,
        ..verify(cx, &contents.site(cx).await?, was_stopped).await?
    })
}

/// Deploys on the saved images, and names the services for which that could not be done.
async fn recreate(
    cx: &Writer,
    turn: &mut Turn,
    contents: &mut FromCheckpoint,
    before: &Site,
    saved: &[Service],
) -> Result<Vec<String>> {
    let (borrowed, gone) = images::pin(cx, before, saved).await?;
    let is_restored = |point| {
        contents
            .parts()
            .any(|part| part.mounted_at.contains(&point))
    };
    let mut anonymous = before
        .mounts()
        .filter(|(mount, _)| matches!(before.source_of(mount), Some(Source::Anonymous(_))));
    let is_all_restored = anonymous.all(|(_, point)| is_restored(point));
    let deployed = deploy(cx, &before.located()?.id, is_all_restored).await;
    borrowed.give_back(cx, before).await?;

    // A new container has new anonymous volumes, and has run on them. So all of the data is put back once more.
    let site = contents.site(cx).await?;
    if contents.has_anonymous() && !site.own.is_empty() {
        let again = |is_written| {
            Stage::Restoring(Restoration {
                from: contents.origin(),
                replaced: None,
                is_written,
            })
        };
        let (unwritten, written) = (again(false), again(true));
        quieten(cx, turn, &site).await?;
        turn.advance(cx, None, unwritten).await?;
        contents
            .replace(cx, turn, &site, |part| part.is_data)
            .await?;
        turn.advance(cx, None, written).await?;
        power::start(
            cx,
            &power::in_start_order(&site.own.iter().collect::<Vec<_>>(), &site.own),
        )
        .await?;
        return Ok(gone);
    }
    deployed.map(|()| gone)
}

async fn deploy(cx: &Writer, project_id: &str, drops_anonymous: bool) -> Result<()> {
    Deploy::unwatched(&cx.planner(), project_id, drops_anonymous)
        .await?
        .apply(cx)
        .await
        .map(drop)
}

/// Stops the services that are to be idle, and those that the files no longer have. Then it watches the rest.
async fn verify(cx: &Writer, site: &Site, is_idle: impl Fn(&str) -> bool) -> Result<Restored> {
    let project_id = &site.located()?.id;
    let runtime = Runtime::get(cx, project_id).await?;
    let defined: Vec<&str> = runtime
        .services
        .iter()
        .filter(|service| service.config.is_known())
        .map(|service| service.name.as_str())
        .collect();
    let is_off = |container: &&ContainerRow| {
        is_idle(service_of(container))
            || !(defined.is_empty() || defined.contains(&service_of(container)))
    };
    let off: Vec<&ContainerRow> = site.own.iter().filter(is_off).collect();
    let ignored: Vec<String> = off.iter().map(|container| container.id.clone()).collect();
    let running: Vec<&ContainerRow> = off
        .into_iter()
        .filter(|container| container.state.is_up())
        .collect();
    power::stop(cx, &power::in_start_order(&running, &site.own)).await?;
    if ignored.len() == site.own.len() {
        return Ok(Restored::default());
    }

    let verdict = Watch {
        duration: WATCH,
        ignored: &ignored,
        ..Watch::of(project_id)
    }
    .run(cx)
    .await?;
    match verdict.failures.is_empty() {
        true => Ok(Restored {
            verified: Some(verdict.seen.sentence()),
            seen: Some(verdict.seen),
            ..Restored::default()
        }),
        false => Err(
            Error::new(Fault::Failed, "A service does not work with them.")
                .details(json!({"failed": verdict.failures})),
        ),
    }
}
