//! Getting a project's containers to match its restored files.

use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::Writer;
use serde_json::json;

use super::{Contents, FromCheckpoint, Restored, images, quieten};
use crate::checkpoint::rollout::keeping_images;
use crate::checkpoint::site::{AFTER_A_RESTART, Site, service_of};
use crate::checkpoint::turn::Turn;
use crate::deploy::{Idle, Launch, Lineup, Watch};
use crate::model::{ContainerRow, Storage, Volume};
use crate::power;

use crate::vault::format::{Service, Shape, Source};

const WATCH: Duration = Duration::from_secs(5);
const IMAGES_EDITED: &str = "The files would have brought another image, so they now name the one that ran. See `project.compose`.";
const UNDEPLOYED: &str = "It is not deployed. `project.up` does that.";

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
    match contents.with_services {
        true => as_it_was(cx, turn, contents, &site, &saved).await,
        false => follow_files(cx, turn, contents, &site, &saved).await,
    }
}

/// Only files have come back. They are deployed if the change that they take back was.
async fn follow_files(
    cx: &Writer,
    turn: &mut Turn,
    contents: &FromCheckpoint,
    site: &Site,
    saved: &[Service],
) -> Result<Restored> {
    power::start(cx, &turn.stopped()).await?;
    let by_hand = turn.lock.index().stops.concat();
    let is_running = |name: &str| {
        site.running()
            .any(|container| service_of(container) == name)
    };
    let is_idle = |name: &str| {
        !is_running(name)
            && (was_stopped(saved, name) || by_hand.iter().any(|stopped| stopped == name))
    };
    // One that the change has broken should run, although it does not.
    let should_run = |container: &ContainerRow| {
        !is_idle(service_of(container)) && !container.status.starts_with("Exited (0)")
    };
    if !site.own.is_empty() && site.own.iter().all(|container| is_saved(saved, container)) {
        let files = contents.parts().filter(|part| !part.is_data);
        let readers = site.readers_of(files.map(|part| part.source.clone()));
        return Ok(match readers.is_empty() {
            true => Restored::default(),
            false => hinting(AFTER_A_RESTART),
        });
    }
    if !site.own.iter().any(should_run) && turn.stopped().is_empty() {
        return Ok(hinting(UNDEPLOYED));
    }
    let idle = site.own.iter().map(service_of).filter(|name| is_idle(name));
    if !keeping_images(cx, turn, site, idle.map(str::to_owned).collect()).await? {
        return Ok(hinting(
            "It is not deployed, because another image would then run on data that the present one may have changed. `project.up` does that.",
        ));
    }
    verify(cx, turn, &contents.site(cx).await?, saved, is_idle).await
}

/// The services come back as they were: on their images, and running if they ran.
async fn as_it_was(
    cx: &Writer,
    turn: &mut Turn,
    contents: &mut FromCheckpoint,
    site: &Site,
    saved: &[Service],
) -> Result<Restored> {
    let is_a_copy = matches!(contents.shape, Shape::Drill { .. });
    let is_unchanged = !saved.is_empty()
        && site.own.len() == saved.len()
        && site.own.iter().all(|container| is_saved(saved, container));
    let is_deployed = is_unchanged
        || turn
            .lock
            .index()
            .restoration()
            .is_some_and(|restoration| restoration.is_deployed);
    let mut has_edited = false;
    if !is_deployed {
        let is_wanted = contents.shape != Shape::Undeployed
            && (saved.iter().any(|service| service.was_running) || contents.writes_twice());
        if is_wanted && contents.shape == Shape::Same && !contents.manifest.is_foreign {
            has_edited = images::name_in_files(cx, site, saved).await?;
        }
        images::pin(cx, turn, site, saved, is_a_copy).await?;
        let deployed = if is_wanted {
            recreate(cx, turn, contents, site).await
        } else {
            Ok(())
        };
        turn.give_back_tags(cx, &site.located()?.files.path).await?;
        deployed?;
        if !is_wanted {
            return Ok(hinting(UNDEPLOYED));
        }
    } else {
        turn.give_back_tags(cx, &site.located()?.files.path).await?;
    }
    let site = contents.site(cx).await?;
    refuse_misplaced_data(cx, turn, contents, &site).await?;
    let waiting: Vec<&ContainerRow> = site
        .own
        .iter()
        .filter(|container| !container.state.is_up() && ran(saved, service_of(container)))
        .collect();
    power::start(cx, &power::in_start_order(&waiting, &site.own)).await?;
    let other_images = images::strays(cx, &site, saved).await?;
    Ok(Restored {
        other_images,
        hint: has_edited.then_some(IMAGES_EDITED),
        ..verify(cx, turn, &site, saved, |name| was_stopped(saved, name)).await?
    })
}

async fn recreate(
    cx: &Writer,
    turn: &mut Turn,
    contents: &mut FromCheckpoint,
    before: &Site,
) -> Result<()> {
    let is_restored = |point| {
        contents
            .parts()
            .any(|part| part.mounted_at.contains(&point))
    };
    let mut anonymous = before
        .mounts()
        .filter(|(mount, _)| matches!(before.source_of(mount), Some(Source::Anonymous(_))));
    // What a failed version has written to new anonymous volumes must not hold up its rollback.
    let drops_anonymous = is_rollback(turn) || anonymous.all(|(_, point)| is_restored(point));
    let saved = contents.manifest.services();
    let idle = saved
        .iter()
        .map(|service| service.name.clone())
        .filter(|name| was_stopped(saved, name));
    let deployed = deploy(
        cx,
        &before.located()?.id,
        drops_anonymous,
        idle.collect(),
        saved,
    )
    .await;
    if !contents.writes_twice() {
        deployed?;
        return turn
            .note(cx, |restoration| restoration.is_deployed = true)
            .await;
    }
    // A service may well fail on its new, empty volume. That counts only if the deploy did not get as far.
    let site = contents.site(cx).await?;
    let is_new = |container: &ContainerRow| before.own.iter().all(|old| old.id != container.id);
    if let Err(error) = deployed
        && (error.fault() != Fault::Failed || !site.own.iter().any(is_new))
    {
        return Err(error);
    }
    // The containers have run on those empty volumes, so all of the data is put back once more.
    quieten(cx, turn, &site).await?;
    turn.note(cx, |restoration| {
        (restoration.is_written, restoration.is_deployed) = (false, true)
    })
    .await?;
    contents
        .replace(cx, turn, &site, |part| part.is_data)
        .await?;
    turn.note(cx, |restoration| restoration.is_written = true)
        .await
}

/// An absolute path, or a volume with a name of its own, can lead elsewhere in another folder or under another name.
async fn refuse_misplaced_data(
    cx: &Writer,
    turn: &mut Turn,
    contents: &FromCheckpoint,
    site: &Site,
) -> Result<()> {
    for part in contents
        .targets(site)
        .iter()
        .filter(|part| part.is_data && !matches!(contents.shape, Shape::Drill { .. }))
    {
        for (mount, point) in site
            .mounts()
            .filter(|(_, point)| part.mounted_at.contains(point))
        {
            let Some(mounted) = site
                .source_of(mount)
                .filter(|mounted| *mounted != part.source)
            else {
                continue;
            };
            if let Source::Volume(name) = &mounted
                && Volume::get(cx, name).await?.storage()
                    == Storage::Folder(&site.address_of(&part.source))
            {
                continue;
            }
            power::stop(
                cx,
                &power::in_start_order(&site.running().collect::<Vec<_>>(), &site.own),
            )
            .await?;
            turn.lock.conclude(cx).await?;
            return Err(Error::new(Fault::Failed, format!("Its data is in {}, but {} mounts {mounted}, so the project was stopped.", site.address_of(&part.source), point.service))
                .hint("Have the Compose file name that place, or write the mount as a path that begins with ./."));
        }
    }
    Ok(())
}

fn is_saved(saved: &[Service], container: &ContainerRow) -> bool {
    saved
        .iter()
        .any(|service| service.container_id == container.id)
}

fn ran(saved: &[Service], name: &str) -> bool {
    saved
        .iter()
        .any(|service| service.name == name && service.was_running)
}

fn was_stopped(saved: &[Service], name: &str) -> bool {
    saved.iter().any(|service| service.name == name) && !ran(saved, name)
}

fn hinting(hint: &'static str) -> Restored {
    Restored {
        hint: Some(hint),
        ..Restored::default()
    }
}

async fn deploy(
    cx: &Writer,
    project_id: &str,
    drops_anonymous: bool,
    idle: Vec<String>,
    saved: &[Service],
) -> Result<()> {
    let (lineup, request) = (
        Lineup::read(cx, project_id).await?,
        Launch::request(cx, project_id, drops_anonymous).await?,
    );
    let mut watch = Watch::of(&lineup, Duration::ZERO);
    watch.ignored = failing(saved);
    let ending = Launch::new(watch, Idle::of(idle))
        .run(cx, &cx.planner().add(request).await?, false)
        .await;
    ending.into_result().map(drop)
}

fn is_rollback(turn: &Turn) -> bool {
    turn.lock
        .index()
        .restoration()
        .is_some_and(|restoration| restoration.is_rollback)
}

fn failing(saved: &[Service]) -> Vec<String> {
    saved
        .iter()
        .filter(|service| service.was_failing)
        .map(|service| service.name.clone())
        .collect()
}

/// Stops the services that are to be idle, and those that the files no longer have. Then it watches the rest.
async fn verify(
    cx: &Writer,
    turn: &mut Turn,
    site: &Site,
    saved: &[Service],
    is_idle: impl Fn(&str) -> bool,
) -> Result<Restored> {
    let project_id = &site.located()?.id;
    let lineup = Lineup::read(cx, project_id).await?;
    let is_off =
        |container: &&ContainerRow| is_idle(service_of(container)) || !lineup.owns(container);
    let off: Vec<&ContainerRow> = site.own.iter().filter(is_off).collect();
    let ignored: Vec<String> = off.iter().map(|container| container.id.clone()).collect();
    let running: Vec<&ContainerRow> = off
        .into_iter()
        .filter(|container| container.state.is_up())
        .collect();
    power::stop(cx, &power::in_start_order(&running, &site.own)).await?;
    let is_rollback = is_rollback(turn);
    // The change is whole, whatever the watch will see. If this is not noted, it is tried again afterwards.
    turn.dismiss(cx).await;
    let _ = turn.lock.conclude(cx).await;
    if ignored.len() == site.own.len() {
        return Ok(Restored::default());
    }

    let mut watch = Watch::of(&lineup, WATCH);
    watch.ignored = [ignored, failing(saved)].concat();
    if is_rollback {
        watch.must_run = saved
            .iter()
            .filter(|service| service.was_running)
            .map(|service| service.name.clone())
            .collect();
    }
    let verdict = match watch.run(cx).await {
        Err(_) if is_rollback => return Ok(Restored::unwatched()),
        verdict => verdict?,
    };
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
