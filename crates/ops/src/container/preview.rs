//! What a destructive call would do to containers.

use arcane_common::Result;
use arcane_engine::Planner;

use super::ContainerId;
use crate::model::{Container, ContainerRow, NoArgs, Status};

pub async fn container(cx: Planner, args: ContainerId) -> Result<()> {
    introduce(&cx, &Container::get(&cx, &args.container_id).await?);
    Ok(())
}

pub async fn stop_all(cx: Planner, _: NoArgs) -> Result<()> {
    let containers = ContainerRow::all(&cx).await?;
    let running = containers
        .iter()
        .filter(|container| container.state == Status::Running && !container.is_arcane());
    cx.say_names(
        "Containers stopped",
        &running.map(ContainerRow::name).collect::<Vec<_>>(),
    );
    Ok(())
}

pub fn warn_if_arcane(cx: &Planner, is_arcane: bool) {
    if is_arcane {
        cx.say("This is Arcane itself. Without it, nothing here can reach this host to undo the change.");
    }
}

pub(super) fn introduce(cx: &Planner, container: &Container) {
    let project = match container.labels.project.as_str() {
        "" => String::new(),
        project => format!(", part of project {project}"),
    };
    cx.say(format!(
        "Container {} is {}{project}.",
        container.name(),
        container.state.status
    ));
    cx.holds_only_for(&container.id);
    warn_if_arcane(cx, container.is_arcane());
}
