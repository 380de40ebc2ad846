//! The ten jobs. Each starts from the names in its question alone, and ends by checking the truth.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use arcane_common::Json;
use serde_json::{Value, json};

use super::assistant::Assistant;
use super::truth::Truth;

#[derive(Clone, Copy)]
pub enum Job {
    Overview,
    CrashLoop,
    HealthCheck,
    LogSearch,
    Inventory,
    ImageSearch,
    SetVariable,
    Upgrade,
    Restore,
    LifeCycle,
}

use Job::*;

pub const JOBS: [Job; 10] = [
    Overview,
    CrashLoop,
    HealthCheck,
    LogSearch,
    Inventory,
    ImageSearch,
    SetVariable,
    Upgrade,
    Restore,
    LifeCycle,
];

impl Job {
    pub fn question(self) -> &'static str {
        match self {
            Overview => "Is anything broken on any host?",
            CrashLoop => "What makes `photos-server-1` restart?",
            HealthCheck => "What makes `wiki` unhealthy?",
            LogSearch => "Which error did `chatty` log?",
            Inventory => "Show all local containers and their states",
            ImageSearch => "Which containers use `nginx:1.27`, on any host?",
            SetVariable => "Run `blog` with `LOG_LEVEL=debug`",
            Upgrade => "Upgrade `shop` and `notes`",
            Restore => "Back up `blog_data`, then get a lost `posts.db` back",
            LifeCycle => "Deploy a new project, then delete it",
        }
    }

    pub fn changes_things(self) -> bool {
        matches!(self, SetVariable | Upgrade | Restore | LifeCycle)
    }

    pub async fn run(self, assistant: &mut Assistant, truth: &Truth, image: &str) -> Result<()> {
        match self {
            Overview => overview(assistant).await,
            CrashLoop => {
                diagnose(
                    assistant,
                    "photos-server-1",
                    "log",
                    "password authentication failed",
                )
                .await
            }
            HealthCheck => diagnose(assistant, "wiki", "health.output", "404").await,
            LogSearch => search_log(assistant).await,
            Inventory => inventory(assistant, truth).await,
            ImageSearch => search_image(assistant, truth).await,
            SetVariable => set_variable(assistant, truth).await,
            Upgrade => upgrade(assistant, truth).await,
            Restore => restore(assistant, truth).await,
            LifeCycle => life_cycle(assistant, truth, image).await,
        }
    }
}

async fn overview(assistant: &mut Assistant) -> Result<()> {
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

async fn diagnose(
    assistant: &mut Assistant,
    container: &str,
    place: &str,
    evidence: &str,
) -> Result<()> {
    let answer = assistant
        .read("container.diagnose", json!({"containerId": container}))
        .await?;
    ensure!(
        answer.at(place).to_string().contains(evidence),
        "`{place}` lacks {evidence:?}"
    );
    Ok(())
}

async fn search_log(assistant: &mut Assistant) -> Result<()> {
    let answer = assistant
        .read(
            "container.logs",
            json!({"containerId": "chatty", "grep": "error"}),
        )
        .await?;
    one_mentions(answer.list("lines"), &["ERROR order 7731 lost"])
}

async fn inventory(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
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

async fn search_image(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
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

async fn set_variable(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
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

async fn upgrade(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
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

async fn restore(assistant: &mut Assistant, truth: &Truth) -> Result<()> {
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

async fn life_cycle(assistant: &mut Assistant, truth: &Truth, image: &str) -> Result<()> {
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

async fn runs_with(truth: &Truth, container: &str, variable: &str) -> Result<()> {
    let variables = truth
        .variables_if_running(container)
        .await?
        .unwrap_or_default();
    ensure!(
        variables.iter().any(|known| known == variable),
        "{container} does not run with {variable}"
    );
    Ok(())
}

fn one_mentions(items: &[Value], words: &[&str]) -> Result<()> {
    let is_told = items
        .iter()
        .map(Value::to_string)
        .any(|item| words.iter().all(|word| item.contains(word)));
    ensure!(is_told, "nothing mentions {words:?}");
    Ok(())
}

fn same(
    found: impl IntoIterator<Item = String>,
    wanted: impl IntoIterator<Item = String>,
) -> Result<()> {
    let (found, wanted) = (BTreeSet::from_iter(found), BTreeSet::from_iter(wanted));
    ensure!(
        found == wanted,
        "extra: {:?}, missing: {:?}",
        &found - &wanted,
        &wanted - &found
    );
    Ok(())
}
