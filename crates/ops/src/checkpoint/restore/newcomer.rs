//! Restoring as a project that the host has never had. If that fails, all that it made is removed again.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Request, Writer};
use serde_json::json;

use super::revive::PLACEHOLDER;
use super::{Contents, FromCheckpoint, Restored, is_final, run};
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::{ROOT, Turn};
use crate::model::Volume;
use crate::power;
use crate::vault::format::{Part, Shape, Source};

/// Lets the call remove what it has made on this host.
pub async fn reserve_discard(cx: &Planner) -> Result<()> {
    let destroy = json!({"projectId": Request::LATER, "removeFiles": true, "removeVolumes": false});
    cx.reserve(cx.request("project.destroy", destroy).await?);
    cx.reserve(
        cx.request("volume.delete", json!({"volumeName": Request::LATER}))
            .await?,
    );
    Ok(())
}

pub async fn run_as_new(
    cx: &Writer,
    turn: &mut Turn,
    contents: FromCheckpoint,
) -> Result<Restored> {
    let site = contents.site(cx).await?;
    if site.project.is_some() || !site.own.is_empty() {
        return Err(Error::refused(format!(
            "Refused: the name {} has been taken meanwhile.",
            site.vault.subject
        )));
    }
    let is_drill = matches!(contents.shape, Shape::Drill { .. });
    let (targets, older) = (contents.targets(&site), Volume::all(cx).await?);
    let error = match run(cx, turn, contents, site, &[]).await {
        Ok(restored) if is_drill || restored.other_images.is_empty() => return Ok(restored),
        Ok(restored) => Error::new(
            Fault::Failed,
            format!(
                "Service {} did not get its image.",
                restored.other_images.join(", ")
            ),
        ),
        Err(error) => error,
    };
    let is_unwritten = turn
        .lock
        .index()
        .restoration()
        .is_some_and(|restoration| !restoration.is_written);
    // A drill that is whole stays to be looked at, even if a service fails in it.
    if !is_final(&error) || (is_drill && !is_unwritten) {
        return Err(error);
    }
    Err(
        match Box::pin(discard(&cx.to_the_end(), turn, targets, &older)).await {
            Ok(()) => error.details(json!({"then": "All that it had made was removed again."})),
            Err(after) => error.details(
                json!({"then": after.cause().after("What it had made could not be removed: ")}),
            ),
        },
    )
}

async fn discard(
    cx: &Writer,
    turn: &mut Turn,
    mut targets: Vec<Part>,
    older: &[Volume],
) -> Result<()> {
    let site = Site::of_vault(cx, &turn.lock.vault, None).await?;
    // The project is made only after the check that these paths of the host are empty.
    if let Some(project) = &site.project {
        let own = site
            .own
            .iter()
            .filter(|container| container.labels.project == site.vault.subject);
        for container in own {
            power::remove(cx, &container.id).await?;
        }
        targets.retain(|part| matches!(part.source, Source::Host(_)));
        targets.insert(0, Part::new(Source::FOLDER, false));
        let trees = turn.open(cx, &site, &targets, &site.vault, &[]).await?;
        // The files could still name the original, whose containers a destroy would then take.
        let compose = format!("{ROOT}/{}", project.files.compose_file_name());
        turn.shell()
            .overwrite(
                &format!("{}/{compose}", trees[0].base),
                PLACEHOLDER.as_bytes(),
            )
            .await?;
        for (position, tree) in trees.iter().enumerate() {
            tree.clear(
                turn.shell(),
                Vec::from_iter((position == 0).then(|| compose.clone())).as_slice(),
            )
            .await?;
        }
        turn.dismiss(cx).await;
        let destroy = json!({"projectId": project.id, "removeFiles": true, "removeVolumes": false});
        cx.write(&cx.request("project.destroy", destroy).await?)
            .await?;
    }
    let mounted = |name: &str| {
        site.mounts()
            .any(|(mount, _)| mount.volume.as_deref() == Some(name))
    };
    for volume in Volume::all(cx).await? {
        let is_new = older.iter().all(|old| old.name != volume.name);
        if is_new && (volume.project() == Some(&site.vault.subject) || mounted(&volume.name)) {
            cx.write(
                &cx.request("volume.delete", json!({"volumeName": volume.name}))
                    .await?,
            )
            .await?;
        }
    }
    turn.lock.conclude(cx).await
}
