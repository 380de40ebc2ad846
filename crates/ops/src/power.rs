//! Stopping containers and starting them again, in the order that Compose would, and removing them.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Request, Writer};
use futures_util::future::join_all;
use serde_json::json;

use crate::model::ContainerRow;

/// The IDs of containers in groups: each group needs only those before it.
pub type Groups = Vec<Vec<String>>;

/// The chosen containers, and those of `all` that would lose their network with them.
pub fn in_start_order(chosen: &[&ContainerRow], all: &[ContainerRow]) -> Groups {
    let is_taken = |container: &&ContainerRow| {
        chosen.iter().any(|other| {
            other.id == container.id || (container.state.is_up() && container.rides_on(other))
        })
    };
    let (mut left, mut groups): (Vec<&ContainerRow>, Groups) =
        (all.iter().filter(is_taken).collect(), Vec::new());
    while !left.is_empty() {
        let waits = |container: &&ContainerRow| {
            left.iter().any(|other| {
                container.rides_on(other)
                    || container
                        .labels
                        .dependencies()
                        .any(|service| service == other.labels.service)
            })
        };
        let (mut later, mut now): (Vec<_>, Vec<_>) = left.iter().copied().partition(waits);
        // Labels that go in a circle give no order.
        if now.is_empty() {
            now = std::mem::take(&mut later);
        }
        groups.push(now.iter().map(|container| container.id.clone()).collect());
        left = later;
    }
    groups
}

pub fn refuse_unstoppable(containers: &[&ContainerRow]) -> Result<()> {
    let cause = |container: &&ContainerRow| match container.name() {
        name if container.is_arcane() => Some(format!(
            "{name} is Arcane itself, and nothing could start it again"
        )),
        name if container.labels.is_swarm_task() => Some(format!(
            "{name} is a swarm task, and would be replaced at once"
        )),
        _ => None,
    };
    containers.iter().find_map(cause).map_or(Ok(()), |cause| {
        Err(Error::refused(format!(
            "Refused: containers must stop for this, but {cause}."
        )))
    })
}

pub async fn request(cx: &Reader, action: &str, id: &str) -> Result<Request> {
    cx.request(action, json!({"containerId": id})).await
}

pub async fn stop(cx: &Writer, groups: &Groups) -> Result<()> {
    for group in groups.iter().rev() {
        cx.progress("Stopping containers");
        join_all(group.iter().map(|id| switch(cx, "container.stop", id)))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
    }
    Ok(())
}

/// One that fails does not keep the others from starting.
pub async fn start(cx: &Writer, groups: &Groups) -> Result<()> {
    let mut results = Vec::new();
    for group in groups {
        cx.progress("Starting containers");
        results.extend(join_all(group.iter().map(|id| switch(cx, "container.start", id))).await);
    }
    results.into_iter().collect()
}

/// Stopping or starting twice is the same as once, so a failure gets a second try. A container that has gone needs neither.
async fn switch(cx: &Writer, action: &str, id: &str) -> Result<()> {
    let request = request(cx, action, id).await?;
    match cx.write(&request).await {
        Err(error) if !is_gone(&error) => match cx.write(&request).await {
            Err(error) if !is_gone(&error) => Err(error),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

/// Removes a container, whether or not it runs. One that is left keeps its volumes in use, so a failure gets a second try.
pub async fn remove(cx: &Writer, id: &str) -> Result<()> {
    match remove_once(cx, id).await {
        Err(_) => remove_once(&cx.to_the_end(), id).await,
        removed => removed,
    }
}

async fn remove_once(cx: &Writer, id: &str) -> Result<()> {
    match cx.write(&removal(cx, id).await?).await {
        Err(error)
            if is_gone(&error) || error.quote().unscrubbed().contains("already in progress") =>
        {
            Ok(())
        }
        removed => removed.map(drop),
    }
}

pub async fn removal(cx: &Reader, id: &str) -> Result<Request> {
    let removal = cx
        .request(
            "container.delete",
            json!({"containerId": id, "force": true}),
        )
        .await?;
    Ok(removal.quick())
}

fn is_gone(error: &Error) -> bool {
    error.fault() == Fault::NotFound || error.quote().unscrubbed().contains("No such container")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its ID, its name and its service are all `name`.
    fn container(name: &str, state: &str, needs: &str, network: &str) -> ContainerRow {
        let labels =
            json!({"com.docker.compose.service": name, "com.docker.compose.depends_on": needs});
        let row = json!({
            "id": name, "names": [name], "image": "", "imageId": "", "state": state, "status": "",
            "labels": labels, "mounts": [], "ports": [], "hostConfig": {"networkMode": network},
        });
        serde_json::from_value(row).unwrap()
    }

    #[test]
    fn a_container_starts_after_those_that_it_needs() {
        let all = [
            container(
                "app",
                "running",
                "db:service_healthy:true,cache:service_started:true",
                "",
            ),
            container("cache", "running", "", ""),
            container("db", "running", "", ""),
            container("web", "running", "app:service_started:true", ""),
        ];
        let order = in_start_order(&Vec::from_iter(&all), &all);
        assert_eq!(order, [vec!["cache", "db"], vec!["app"], vec!["web"]]);
        assert_eq!(in_start_order(&[&all[0]], &all), [["app"]]);
    }

    #[test]
    fn a_running_container_goes_with_the_one_whose_network_it_uses() {
        let all = [
            container("idle", "exited", "", "container:vpn"),
            container("rider", "running", "", "container:vpn"),
            container("vpn", "running", "", "bridge"),
        ];
        assert_eq!(in_start_order(&[&all[2]], &all), [["vpn"], ["rider"]]);
    }

    #[test]
    fn containers_that_need_each_other_start_together() {
        let all = [
            container("one", "running", "other:service_started:true", ""),
            container("other", "running", "one:service_started:true", ""),
        ];
        assert_eq!(
            in_start_order(&Vec::from_iter(&all), &all),
            [["one", "other"]]
        );
    }
}
