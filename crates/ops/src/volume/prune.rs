//! `volume.prune`, which deletes volumes one by one.
//!
//! Arcane's own volume prune also takes the hidden volume that holds every backup, and the data of
//! any project that happens to be down.

use std::collections::HashSet;

use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Planner, Reader, Request, Workflow, Writer};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::preview::{Prunable, hold_only_for};
use crate::guards::anonymous_volumes::not_adopted;
use crate::model::Volume;
use crate::vault::Holdings;

#[derive(Deserialize)]
pub struct Args {
    /// Named volumes go too.
    #[serde(default)]
    pub all: bool,
}

/// Each volume with the request that deletes it.
pub struct Prune(Vec<(String, Request)>);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    count: usize,
    deleted: Vec<String>,
    failed: Vec<Failed>,
    /// Those whose turn had not come when the prune was interrupted.
    not_tried: Vec<String>,
}

#[derive(Serialize)]
struct Failed {
    volume: String,
    error: Untrusted,
    fault: Fault,
}

impl Prune {
    pub async fn of(cx: &Planner, all: bool) -> Result<Self> {
        cx.action("volume.delete").await?;
        let volumes = cx.list(Volume::LIST, json!({})).await?;
        let names = unused(cx, &volumes, all).await?;
        let mut deletes = Vec::new();
        for name in cx.within_agreed(
            if all {
                "unused volumes"
            } else {
                "anonymous volumes"
            },
            names,
        ) {
            let request = cx
                .request("volume.delete", json!({"volumeName": name}))
                .await?;
            deletes.push((name, cx.add(request).await?));
        }
        let going: HashSet<&String> = deletes.iter().map(|(name, _)| name).collect();
        for volume in volumes.iter().filter(|volume| going.contains(&volume.name)) {
            hold_only_for(cx, volume);
        }
        Ok(Self(deletes))
    }
}

impl Workflow for Prune {
    type Args = Args;
    type Output = Pruned;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        Self::of(cx, args.all).await
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        Prunable::volumes(
            cx,
            "volumes",
            self.0.iter().map(|(name, _)| name.clone()).collect(),
        )
        .await
        .say(cx);
        let held = Holdings::read(cx)
            .await
            .ok()
            .and_then(|holdings| holdings.sentence());
        held.into_iter().for_each(|held| cx.say(held));
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        for (volume, request) in self.0 {
            if cx.interruption().is_some() {
                pruned.not_tried.push(volume);
                continue;
            }
            cx.progress(&format!("Deleting volume {volume}"));
            match cx.write(&request).await {
                Ok(_) => pruned.deleted.push(volume),
                Err(error) => pruned.failed.push(Failed {
                    volume,
                    error: error.cause(),
                    fault: error.fault(),
                }),
            }
        }
        pruned.count = pruned.deleted.len();
        let is_unknown = pruned
            .failed
            .iter()
            .any(|failed| failed.fault == Fault::OutcomeUnknown);
        let error = match cx.interruption() {
            _ if pruned.failed.is_empty() && pruned.not_tried.is_empty() => return Ok(pruned),
            Some(interruption) => interruption.context("The prune is only partly done."),
            None if is_unknown => Error::new(
                Fault::OutcomeUnknown,
                "For some volumes the outcome is unknown.",
            ),
            None => Error::new(Fault::Failed, "Some volumes could not be deleted."),
        };
        Err(error.details(pruned))
    }
}

/// The names of those volumes that a prune may take. Like Docker's own prune, it leaves the volumes of
/// other drivers, whose data may lie elsewhere.
pub async fn unused(cx: &Reader, volumes: &[Volume], all: bool) -> Result<Vec<String>> {
    let free = volumes
        .iter()
        .filter(|volume| !volume.in_use && volume.driver == "local" && !volume.is_arcanes());
    let names: Vec<String> = free
        .filter(|volume| all || volume.is_anonymous())
        .map(|volume| volume.name.clone())
        .collect();
    match all {
        true => Ok(names),
        false => not_adopted(cx, names).await,
    }
}
