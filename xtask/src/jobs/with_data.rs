//! The second ten jobs. `ledger` keeps rows in PostgreSQL and `journal` in SQLite, and the next version of each ruins them.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use arcane_common::Json;
use serde_json::{Value, json};

use super::assistant::Assistant;
use super::checks::{one_mentions, runs_with, same};
use super::truth::Truth;

const QUERY: &str = "SELECT at FROM entries WHERE note IS NOT NULL";

/// The rows that a project had at some moment.
struct Rows {
    project: &'static str,
    rows: BTreeSet<String>,
}

pub async fn survey(assistant: &mut Assistant) -> Result<()> {
    let logs = assistant.read("fleet.logs", json!({})).await?;
    one_mentions(logs.list("items"), &["chatty", "order 7731 lost"])?;
    one_mentions(
        logs.list("items"),
        &["photos-server-1", "authentication failed"],
    )?;
    let top = assistant.read("fleet.top", json!({})).await?;
    one_mentions(top.list("items"), &["cpu", "memory"])?;
    one_mentions(top.list("hosts"), &["disk"])
}

pub async fn upgrade_all(assistant: &mut Assistant, local: &Truth) -> Result<()> {
    let rows = [
        Rows::of(local, "ledger").await?,
        Rows::of(local, "journal").await?,
    ];
    let report = assistant.change("fleet.upgrade", json!({})).await?;
    runs_with(local, "shop-api-1", "APP_VERSION=2").await?;
    runs_with(local, "notes-app-1", "APP_VERSION=1").await?;
    for rows in rows {
        one_mentions(report.list("projects"), &[rows.project, "rolled_back"])?;
        rows.are_kept_and_grow(local).await?;
    }
    Ok(())
}

pub async fn move_tag(assistant: &mut Assistant, local: &Truth) -> Result<()> {
    let mut project = like_ledger(local, "pinned").await?;
    project["envContent"] = "DB_PASSWORD=CANARY-pinned\n".into();
    assistant.prepare("project.create", project).await?;
    assistant
        .prepare("project.up", json!({"projectId": "pinned"}))
        .await?;
    let rows = Rows::of(local, "pinned").await?;
    let file = local.project_file("pinned", "compose.yaml").await?;

    let params = json!({"projectId": "pinned", "tags": {"app": "2.0"}});
    let failed = assistant.attempt("project.upgrade", params).await?;
    ensure!(
        failed.is_error() && failed.text().contains("rolled_back"),
        "{}",
        failed.text()
    );
    ensure!(
        local.project_file("pinned", "compose.yaml").await? == file,
        "its file has changed"
    );
    rows.are_kept_and_grow(local).await
}

pub async fn destroy_and_undo(assistant: &mut Assistant, local: &Truth) -> Result<()> {
    let rows = Rows::of(local, "ledger").await?;
    let params = json!({"projectId": "ledger", "removeFiles": true, "removeVolumes": true});
    assistant.change("project.destroy", params).await?;
    let objects = local.objects().await?;
    ensure!(
        objects.iter().all(|object| !object.contains(" ledger")),
        "it was not destroyed"
    );
    assistant
        .change("project.undo", json!({"projectId": "ledger"}))
        .await?;
    rows.are_kept_and_grow(local).await
}

pub async fn transfer(assistant: &mut Assistant, local: &Truth, edge: &Truth) -> Result<()> {
    let rows = Rows::of(local, "ledger").await?;
    let params = json!({"projectId": "ledger", "targetEnvironmentId": "edge", "mode": "move"});
    assistant.change("project.transfer", params).await?;
    ensure!(
        local.variables_if_running("ledger-app-1").await?.is_none(),
        "it still runs here"
    );
    rows.are_kept_and_grow(edge).await
}

pub async fn rotate(assistant: &mut Assistant, edge: &Truth) -> Result<()> {
    let (rows, old) = (
        Rows::of(edge, "ledger").await?,
        password(edge, "ledger").await?,
    );
    let params = json!({"environmentId": "edge", "projectId": "ledger", "variable": "DB_PASSWORD"});
    assistant.change("project.rotate_password", params).await?;
    let new = password(edge, "ledger").await?;
    ensure!(new != old, "the password is the same");
    ensure!(
        !assistant.has_heard(&old) && !assistant.has_heard(&new),
        "a password was shown"
    );
    rows.are_kept_and_grow(edge).await
}

pub async fn set_up(assistant: &mut Assistant, local: &Truth) -> Result<()> {
    let mut project = like_ledger(local, "fresh").await?;
    project["generate"] = json!(["DB_PASSWORD"]);
    assistant.change("project.create", project).await?;
    assistant
        .change("project.up", json!({"projectId": "fresh"}))
        .await?;
    ensure!(
        !assistant.has_heard(&password(local, "fresh").await?),
        "the password was shown"
    );
    Rows::of(local, "fresh")
        .await?
        .are_kept_and_grow(local)
        .await
}

pub async fn overwrite_and_undo(assistant: &mut Assistant, local: &Truth) -> Result<()> {
    let file = async || local.project_file("blog", ".env").await;
    let before = file().await?;
    let params = json!({"projectId": "blog", "set": {"DB_PASSWORD": "mistake"}});
    assistant.change("project.set_env", params).await?;
    ensure!(file().await? != before, "nothing was overwritten");
    assistant
        .change("project.undo", json!({"projectId": "blog"}))
        .await?;
    ensure!(file().await? == before, "`.env` is not as it was");
    Ok(())
}

pub async fn limit_and_cycle(assistant: &mut Assistant, local: &Truth) -> Result<()> {
    local.docker_says(&["stop", "media-bazarr-1"]).await?;
    let running = async || {
        let names = local
            .docker_says(&["ps", "--filter=name=^media-", "--format={{.Names}}"])
            .await?;
        anyhow::Ok(Vec::from_iter(names.lines().map(str::to_owned)))
    };
    let before = running().await?;
    let params = json!({"projectId": "media", "set": {"mem_limit": "64m"}, "apply": true});
    assistant.change("project.configure", params).await?;
    assistant
        .change("project.stop", json!({"projectId": "media"}))
        .await?;
    same(running().await?, [])?;
    assistant
        .change("project.start", json!({"projectId": "media"}))
        .await?;
    for name in &before {
        let limit = local
            .docker_says(&["inspect", "--format={{.HostConfig.Memory}}", name])
            .await?;
        ensure!(limit.trim().parse() == Ok(64 << 20), "{name} has no limit");
    }
    same(running().await?, before)
}

pub async fn changes(assistant: &mut Assistant) -> Result<()> {
    let answer = assistant
        .read("fleet.changes", json!({"since": "1h"}))
        .await?;
    let changed: [&[&str]; 6] = [
        &["blog"],
        &["shop"],
        &["journal"],
        &["fresh"],
        &["media"],
        &["edge", "ledger"],
    ];
    changed
        .iter()
        .try_for_each(|words| one_mentions(answer.list("items"), words))
}

/// The arguments that create a project with the images of `ledger`, the application's pinned to its first version.
async fn like_ledger(local: &Truth, name: &str) -> Result<Value> {
    let image = async |container| {
        local
            .docker_says(&["inspect", "--format={{.Config.Image}}", container])
            .await
    };
    let (app, db) = (image("ledger-app-1").await?, image("ledger-db-1").await?);
    let (repository, _) = app.rsplit_once(':').context("the image has no tag")?;
    let compose = format!(
        "\
services:
  app:
    image: {repository}:1.0
    restart: unless-stopped
    depends_on: [db]
    environment: {{DB_HOST: db, DB_USER: app, DB_NAME: app, DB_PASSWORD: '${{DB_PASSWORD}}'}}
  db:
    image: {}
    restart: unless-stopped
    environment: {{POSTGRES_USER: app, POSTGRES_PASSWORD: '${{DB_PASSWORD}}'}}
    volumes: [db:/var/lib/postgresql/data]
volumes:
  db:
",
        db.trim()
    );
    Ok(json!({"name": name, "composeContent": compose}))
}

async fn password(host: &Truth, project: &str) -> Result<String> {
    let variables = host
        .variables_if_running(&format!("{project}-app-1"))
        .await?;
    let mut variables = variables.into_iter().flatten();
    let password = variables.find_map(|pair| Some(pair.strip_prefix("DB_PASSWORD=")?.to_owned()));
    password
        .filter(|password| !password.is_empty())
        .context("the application has no password")
}

impl Rows {
    /// Waits for the first row.
    async fn of(host: &Truth, project: &'static str) -> Result<Self> {
        Self {
            project,
            rows: BTreeSet::new(),
        }
        .once_grown(host)
        .await
    }

    /// Version 1 runs, has each of the rows, and adds another.
    async fn are_kept_and_grow(&self, host: &Truth) -> Result<()> {
        runs_with(host, &format!("{}-app-1", self.project), "APP_VERSION=1").await?;
        let now = Self::of(host, self.project).await?;
        let lost = self.rows.difference(&now.rows).count();
        ensure!(lost == 0, "{} has lost {lost} rows", self.project);
        now.once_grown(host).await.map(drop)
    }

    async fn once_grown(&self, host: &Truth) -> Result<Self> {
        let Self { project, .. } = self;
        let database = format!("{project}-db-1");
        let command: &[&str] = match *project {
            "journal" => &[
                "exec",
                "journal-app-1",
                "sqlite3",
                "/data/journal.db",
                QUERY,
            ],
            _ => &[
                "exec",
                &database,
                "psql",
                "--username=app",
                "-At",
                "--command",
                QUERY,
            ],
        };
        for _ in 0..40 {
            let printed = host.docker_says(command).await.unwrap_or_default();
            let rows = BTreeSet::from_iter(printed.lines().map(str::to_owned));
            if rows.len() > self.rows.len() {
                return Ok(Self { project, rows });
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        bail!("{project} writes no rows")
    }
}
