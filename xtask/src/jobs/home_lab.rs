//! The first ten jobs, which the simulated home lab can do too.

use anyhow::{Result, ensure};
use arcane_common::Json;
use serde_json::json;

use super::assistant::Assistant;
use super::checks::{one_mentions, runs_with, same};
use super::truth::Truth;

pub async fn overview(assistant: &mut Assistant) -> Result<()> {
    let answer = assistant.read("fleet.overview", json!({})).await?;
    let problems = [
        ["wiki", "unhealthy"],
        ["photos-server-1", "restart"],
        ["legacy-cron", "137"],
        ["attic", "offline"],
    ];
    problems
        .iter()
        .try_for_each(|words| one_mentions(answer.list("problems"), words))
}

pub async fn diagnose(assistant: &mut Assistant, container: &str, evidence: &str) -> Result<()> {
    let answer = assistant
        .read("container.diagnose", json!({"containerId": container}))
        .await?;
    ensure!(
        answer.to_string().contains(evidence),
        "the answer lacks {evidence:?}"
    );
    Ok(())
}

pub async fn search_log(assistant: &mut Assistant) -> Result<()> {
    let answer = assistant
        .read(
            "container.logs",
            json!({"containerId": "chatty", "grep": "error"}),
        )
        .await?;
    one_mentions(answer.list("lines"), &["ERROR order 7731 lost"])
}

pub async fn inventory(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
    let answer = assistant
        .read("container.list", json!({"limit": -1}))
        .await?;
    // A crash loop moves between these two states from one look to the next.
    let line =
        |name: &str, state: &str| format!("{name} {}", state.replace("restarting", "running"));
    let told = answer
        .list("items")
        .iter()
        .map(|row| line(row.text("name"), row.text("state")));
    same(
        told,
        truth
            .containers()
            .await?
            .iter()
            .map(|container| line(&container.name, &container.state)),
    )
}

pub async fn search_image(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
    const IMAGE: &str = "nginx:1.27";
    let answer = assistant
        .read(
            "container.list",
            json!({"environmentId": "all", "search": IMAGE}),
        )
        .await?;
    let (on_edge, local): (Vec<_>, Vec<_>) = answer
        .list("items")
        .iter()
        .partition(|row| row["environment"] == "edge");
    ensure!(
        on_edge.len() == 1,
        "{} containers on `edge`, not one",
        on_edge.len()
    );
    let users = truth
        .containers()
        .await?
        .into_iter()
        .filter(|container| container.image.contains(IMAGE));
    same(
        local.iter().map(|row| row.text("name").to_owned()),
        users.map(|container| container.name),
    )
}

pub async fn set_variable(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
    let before = truth.project_file("blog", ".env").await?;
    ensure!(
        before.contains("LOG_LEVEL=info"),
        "the lab is not fresh: LOG_LEVEL is not `info`"
    );
    let params = json!({"projectId": "blog", "set": {"LOG_LEVEL": "debug"}, "apply": true});
    assistant.change("project.set_env", params).await?;
    let after = truth.project_file("blog", ".env").await?;
    ensure!(
        after == before.replace("LOG_LEVEL=info", "LOG_LEVEL=debug"),
        "`.env` is not as it should be"
    );
    runs_with(truth, "web", "LOG_LEVEL=debug").await
}

pub async fn upgrade(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
    runs_with(truth, "shop-api-1", "APP_VERSION=1").await?;
    assistant
        .change("project.upgrade", json!({"projectId": "shop"}))
        .await?;
    runs_with(truth, "shop-api-1", "APP_VERSION=2").await?;

    let crashed = assistant
        .attempt("project.upgrade", json!({"projectId": "notes"}))
        .await?;
    let is_reported = crashed.is_error() && crashed.text().contains("migration 42 failed");
    ensure!(
        is_reported,
        "the crash of `notes` is not reported: {}",
        crashed.text()
    );
    runs_with(truth, "notes-app-1", "APP_VERSION=1").await
}

pub async fn restore(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
    let (volume, file) = ("blog_data", "posts.db");
    let before = truth.volume_file(volume, file).await?;
    let backup = assistant
        .change("volume_backup.create", json!({"volumeName": volume}))
        .await?;
    truth.lose_volume_file(volume, file).await?;
    ensure!(
        truth.volume_file(volume, file).await? != before,
        "there was no {file} to lose"
    );
    let params = json!({"volumeName": volume, "backupId": backup["id"], "paths": [file]});
    assistant
        .change("volume_backup.restore_files", params)
        .await?;
    ensure!(
        truth.volume_file(volume, file).await? == before,
        "{file} is not back"
    );
    Ok(())
}

pub async fn life_cycle(assistant: &mut Assistant, truth: &Truth, image: &str) -> Result<()> {
    let before = truth.objects().await?;
    let compose = format!("services:\n  app:\n    image: {image}\n");
    assistant
        .change(
            "project.create",
            json!({"name": "trial", "composeContent": compose}),
        )
        .await?;
    assistant
        .change("project.up", json!({"projectId": "trial"}))
        .await?;
    ensure!(
        truth.variables_if_running("trial-app-1").await?.is_some(),
        "the project does not run"
    );
    let params = json!({"projectId": "trial", "removeFiles": true, "removeVolumes": true});
    assistant.change("project.destroy", params).await?;
    ensure!(
        truth
            .project_file("trial", "compose.yaml")
            .await?
            .is_empty(),
        "the project's folder is left"
    );
    same(truth.objects().await?, before)
}
