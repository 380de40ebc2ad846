//! What deleting an image would take, and each kind of prune.

use arcane_common::Result;
use arcane_common::text::bytes;
use arcane_engine::{Planner, Reader};
use serde::Deserialize;
use serde_json::json;

use crate::model::{ContainerRow, ImageRow, Network, NoArgs, Status};
use crate::vault::Holdings;
use crate::volume::preview::Prunable;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageId {
    image_id: String,
}

pub async fn image_delete(cx: Planner, args: ImageId) -> Result<()> {
    if let Some(image) = ImageRow::all(&cx)
        .await?
        .iter()
        .find(|image| image.id == args.image_id)
    {
        cx.say_names(
            &format!("Image deleted ({}), with its tags", bytes(image.size)),
            &image.names(),
        );
        cx.say_names("Used by", &image.user_names());
        if Holdings::read(&cx).await?.images.contains(&image.id) {
            cx.say("A checkpoint needs it. A restore would have to pull it again, if a registry still has it.");
        }
    }
    Ok(())
}

pub async fn network_prune(cx: Planner, _: NoArgs) -> Result<()> {
    networks(&cx).await.map(|networks| networks.say(&cx))
}

pub(super) async fn containers(cx: &Reader, mode: &str) -> Result<Prunable> {
    let containers = ContainerRow::all(cx).await?;
    let stopped = containers.iter().filter(|container| {
        matches!(
            container.state,
            Status::Exited | Status::Created | Status::Dead
        )
    });
    Ok(Prunable {
        kind: if mode == "olderThan" {
            "stopped containers, if old enough"
        } else {
            "stopped containers"
        },
        names: stopped
            .map(|container| container.name().to_owned())
            .collect(),
        bytes: None,
    })
}

pub(super) async fn networks(cx: &Reader) -> Result<Prunable> {
    let mut networks = cx.list(Network::LIST, json!({})).await?;
    // Arcane does not count swarm's gateway as in use, but Docker keeps it.
    networks.retain(|network| {
        !network.in_use && !network.is_default && network.name != "docker_gwbridge"
    });
    Ok(Prunable {
        kind: "networks",
        names: networks.into_iter().map(|network| network.name).collect(),
        bytes: None,
    })
}
