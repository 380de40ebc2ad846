//! A good upgrade of services with health checks and no data, beside `docker compose pull` and `up --wait`.

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::json;

use super::doors::Door;
use super::{PROJECT, Pace, compose};
use crate::bench::measure::median;
use crate::programs::CommandLine;
use crate::report::{Targets, table};

const BY_HAND: &str = "arcane-mcp-pace-by-hand";
const TURNS: usize = 3;

pub async fn measure(pace: &Pace, by_hand: &CommandLine, targets: &mut Targets) -> Result<()> {
    let (repository, _) = pace
        .options
        .image
        .rsplit_once(':')
        .context("--image needs a tag")?;
    let image = format!("{repository}:{PROJECT}");
    pace.options
        .docker
        .output(&["tag", &pace.options.image, &image])
        .await?;
    let mut project = compose(&image, 2, 1);
    project["services"]["app0"]["volumes"] = json!([]);
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, project.to_string())?;
    let mut by_hand = by_hand.clone();
    by_hand.arguments.extend([
        format!("--project-name={BY_HAND}"),
        format!("--file={}", file.path().display()),
    ]);

    pace.create(&project, 0).await?;
    let measured = take_turns(pace, &by_hand, &image).await;
    pace.clean_up().await;
    by_hand.output(&["down"]).await?;
    let [ours, theirs] = measured?;
    let rows = [
        ("`project.upgrade`", ours),
        ("`docker compose pull` and `up --wait`", theirs),
    ];
    table(
        ["A good upgrade", "Seconds"],
        rows.map(|(how, time)| [how.to_owned(), format!("{time:.2}")]),
    );
    targets.at_most("An upgrade, against Compose's", ours / theirs, 1.3, "×");
    Ok(())
}

async fn take_turns(pace: &Pace, by_hand: &CommandLine, image: &str) -> Result<[f64; 2]> {
    let project = json!({"projectId": PROJECT});
    pace.doors.call(Door::Stdio, "project.up", &project).await?;
    by_hand.output(&["up", "--wait"]).await?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        publish(&pace.options.docker, image).await?;
        ours.push(
            pace.time(Door::Stdio, "project.upgrade", &project)
                .await?
                .wall,
        );
        publish(&pace.options.docker, image).await?;
        let began = Instant::now();
        by_hand.output(&["pull"]).await?;
        by_hand.output(&["up", "--wait"]).await?;
        theirs.push(began.elapsed().as_secs_f64());
    }
    Ok([median(&ours), median(&theirs)])
}

/// Gives the tag another image in the registry, and leaves it the old one on the host.
async fn publish(docker: &CommandLine, image: &str) -> Result<()> {
    let old = docker
        .output(&["inspect", "--format={{.Id}}", image])
        .await?;
    let container = docker.output(&["create", image]).await?;
    let new = docker.output(&["commit", container.trim(), image]).await?;
    docker.output(&["rm", container.trim()]).await?;
    docker.output(&["push", image]).await?;
    docker.output(&["tag", old.trim(), image]).await?;
    docker
        .output(&["rmi", "--force", new.trim()])
        .await
        .map(drop)
}
