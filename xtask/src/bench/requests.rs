//! How many requests reads and workflows send to Arcane, counted on the demo's home lab.

use anyhow::{Context, Result, ensure};
use arcane_common::Json;
use arcane_harness::Stub;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::Bench;
use crate::report::{Targets, table};
use crate::simulated;

// These stand for IDs that each demo makes up anew.
const BLOG_ID: &str = "<ID of blog>";
const CACHE_ID: &str = "<ID of blog-cache-1>";

pub async fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let edit = json!({"projectId": "blog", "find": "8080:80", "replace": "8081:80"});
    let set = json!({"LOG_LEVEL": "debug"});
    // What is asked, and for a plain read the most requests that it may take.
    let cases = [
        (
            "container.get",
            "by ID",
            json!({"containerId": CACHE_ID}),
            Some(1),
        ),
        (
            "container.get",
            "by name",
            json!({"containerId": "blog-cache-1"}),
            Some(2),
        ),
        (
            "project.get",
            "by ID",
            json!({"projectId": BLOG_ID}),
            Some(1),
        ),
        (
            "project.get",
            "by name",
            json!({"projectId": "blog"}),
            Some(2),
        ),
        (
            "container.list",
            "on all 3 hosts",
            json!({"environmentId": "all"}),
            None,
        ),
        // What a health check has printed can hold any secret of the project, and so those are read too.
        (
            "container.get",
            "with a health check's output",
            json!({"containerId": "web"}),
            None,
        ),
        ("fleet.overview", "of 3 hosts", json!({}), None),
        ("fleet.audit", "of 3 hosts", json!({}), None),
        (
            "container.diagnose",
            "by name",
            json!({"containerId": "photos-server-1"}),
            None,
        ),
        (
            "project.diagnose",
            "of 3 services",
            json!({"projectId": "photos"}),
            None,
        ),
        ("project.edit", "without `apply`", edit, None),
        (
            "project.set_env",
            "without `apply`",
            json!({"projectId": "blog", "set": set}),
            None,
        ),
        (
            "project.set_env",
            "with `apply`",
            json!({"projectId": "blog", "set": set, "apply": true}),
            None,
        ),
        (
            "project.up",
            "of 1 service",
            json!({"projectId": "old-forum"}),
            None,
        ),
        (
            "project.redeploy",
            "of 1 service",
            json!({"projectId": "shop"}),
            None,
        ),
        (
            "project.upgrade",
            "of 1 service",
            json!({"projectId": "shop"}),
            None,
        ),
    ];
    // The workflows spend their time watching, so they run side by side, each on a demo of its own.
    let counts = try_join_all(
        cases
            .iter()
            .map(|(action, _, params, _)| count(bench, action, params)),
    )
    .await?;

    let mut rows = Vec::new();
    for ((action, how, _, limit), count) in cases.iter().zip(counts) {
        let case = format!("`{action}` {how}");
        match limit {
            Some(limit) => targets.at_most(
                &format!("Requests for {case}"),
                count as f64,
                f64::from(*limit),
                "",
            ),
            None => rows.push([case, count.to_string()]),
        }
    }
    table(["Workflow", "Requests to Arcane"], rows);
    Ok(())
}

/// The requests of one call by a server that has read the document and nothing else.
async fn count(bench: &Bench, action: &str, params: &Value) -> Result<usize> {
    let demo = simulated::start().await?;
    let projects = simulated::read(&demo, "projects?limit=-1").await?;
    let blog = projects
        .list("")
        .iter()
        .find(|project| project["name"] == "blog")
        .context("no blog")?;
    let web = simulated::read(&demo, "containers/blog-cache-1").await?;
    let params = params
        .to_string()
        .replace(BLOG_ID, blog.text("id"))
        .replace(CACHE_ID, web.text("id"));

    let counter = Stub::start(demo.url()).await;
    let client = bench.ours.start(counter.url()).await;
    let result = client.confirm(action, serde_json::from_str(&params)?).await;
    ensure!(!result.is_error(), "{action} failed: {}", result.text());
    ensure!(
        !result.text().contains("activity.wait"),
        "{action} did not end within one call"
    );
    Ok(counter.requests().len() - counter.count("/openapi.json"))
}
