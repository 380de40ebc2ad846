//! `container.delete`. Asked for a container's volumes, Arcane deletes the named ones too, so it is never
//! asked: the anonymous ones are deleted by name.

use arcane_common::Result;
use arcane_engine::{Planner, Reply, Request, Workflow, Writer};
use serde::Deserialize;
use serde_json::json;

use super::preview::introduce;
use crate::guards::anonymous_volumes::not_adopted;
use crate::model::{Container, ContainerRow, is_generated_name};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    container_id: String,
    #[serde(default)]
    volumes: bool,
}

pub struct Delete {
    container_id: String,
    request: Request,
    /// Each volume that goes too, with the request that deletes it.
    volumes: Vec<(String, Request)>,
}

impl Workflow for Delete {
    type Args = Args;
    type Output = Reply;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        let request = cx.add(cx.own_request().without("volumes")).await?;
        let mut volumes = Vec::new();
        if args.volumes {
            for name in own_anonymous_volumes(cx, &args.container_id).await? {
                let delete = cx
                    .request("volume.delete", json!({"volumeName": name}))
                    .await?;
                volumes.push((name, cx.add(delete).await?));
            }
        }
        Ok(Self {
            container_id: args.container_id,
            request,
            volumes,
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        let container = Container::get(cx, &self.container_id).await?;
        introduce(cx, &container);
        let (lost, kept): (Vec<&str>, Vec<&str>) = container
            .mounts
            .iter()
            .filter_map(|mount| mount.volume.as_deref())
            .partition(|name| self.volumes.iter().any(|(lost, _)| lost == name));
        cx.say_names("Volumes deleted with their data", &lost);
        cx.say_names("Volumes kept", &kept);
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        // Once the container has gone, nothing else says which anonymous volumes were its own.
        let left = |from: usize| {
            let names: Vec<&String> = self.volumes[from..].iter().map(|(name, _)| name).collect();
            match names.is_empty() {
                true => json!({}),
                false => json!({"volumesNotTried": names}),
            }
        };
        let reply = cx.write(&self.request).await;
        let reply = reply.map_err(|error| error.details(left(0)))?;
        for (position, (name, delete)) in self.volumes.iter().enumerate() {
            cx.write(delete).await.map_err(|error| {
                error.details(left(position + 1)).context(format!(
                    "The container is deleted, but its volume {name} may not be."
                ))
            })?;
        }
        Ok(reply)
    }
}

/// The container's anonymous volumes that no other container mounts.
async fn own_anonymous_volumes(cx: &Planner, id: &str) -> Result<Vec<String>> {
    let (container, all) = tokio::try_join!(Container::get(cx, id), ContainerRow::all(cx))?;
    let is_shared = |name: &str| {
        let others = all.iter().filter(|other| other.id != container.id);
        others
            .flat_map(|other| &other.mounts)
            .any(|mount| mount.volume.as_deref() == Some(name))
    };
    let names = container
        .mounts
        .iter()
        .filter_map(|mount| mount.volume.clone());
    not_adopted(
        cx,
        names
            .filter(|name| is_generated_name(name) && !is_shared(name))
            .collect(),
    )
    .await
}
