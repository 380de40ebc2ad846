//! One change at a time for a project, across processes.

use arcane_harness::{Ending, Gate};
use serde_json::json;

use super::*;
use crate::support::{connected, eventually, running_id, stubbed, to_the_end};

#[tokio::test]
async fn two_processes_that_edit_one_file_for_twenty_rounds_lose_no_write() {
    let (demo, one) = connected(&[]).await;
    let other = server(demo.url()).start().await;
    for round in 0..20 {
        let names = [format!("ONE_{round}"), format!("OTHER_{round}")];
        let results = tokio::join!(
            set_env(&one, &names[0], "1"),
            set_env(&other, &names[1], "1")
        );
        assert_ne!(
            results.0.value()["checkpointId"],
            results.1.value()["checkpointId"]
        );
    }
    let dotenv = demo.project_file("blog", ".env").unwrap();
    assert_eq!(
        dotenv.lines().filter(|line| line.ends_with("=1")).count(),
        40,
        "{dotenv}"
    );
}

#[tokio::test]
async fn a_waiting_caller_is_told_who_holds_the_project_and_goes_on_after_it() {
    let (demo, stub, holder) = stubbed(&[]).await;
    let waiter = server(demo.url())
        .env("ARCANE_MCP_WAIT", "300ms")
        .start()
        .await;
    let gate = Gate::default();
    when(&stub, saves_a_project, gate.before(Act::Forward));
    let waits = async {
        eventually(async || stub.requests().iter().any(saves_a_project)).await;
        let waiting = set_env(&waiter, "SECOND", "1").await;
        let id = running_id(&waiting).unwrap();
        eventually(async || {
            let answer = waiter.act("activity.wait", id.clone()).await;
            answer
                .text()
                .contains("blog is held by `project.set_env` since")
        })
        .await;
        gate.open();
        to_the_end(&waiter, waiting).await.value();
    };
    tokio::join!(set_env(&holder, "FIRST", "1"), waits)
        .0
        .value();
    assert!(
        demo.project_file("blog", ".env")
            .unwrap()
            .ends_with("FIRST=1\nSECOND=1\n")
    );
}

#[tokio::test]
async fn a_write_that_is_never_answered_frees_the_lock_when_it_is_cancelled() {
    let (demo, stub, client) = stubbed(&[("ARCANE_MCP_WAIT", "300ms")]).await;
    when(&stub, saves_a_project, Act::Raw(Vec::new(), Ending::Stall));
    let first = set_env(&client, "FIRST", "1").await;
    eventually(async || stub.requests().iter().any(saves_a_project)).await;
    client
        .confirm("activity.cancel", running_id(&first).unwrap())
        .await
        .value();
    to_the_end(&client, first).await.failure("outcome_unknown");
    set_env(&server(demo.url()).start().await, "SECOND", "1")
        .await
        .value();
}

#[tokio::test]
async fn a_change_that_was_cut_short_shows_in_the_overview_until_the_next_one_settles_it() {
    let (demo, stub, doomed) = stubbed(&[("ARCANE_MCP_WAIT", "300ms")]).await;
    stub.on("/start", Act::Raw(Vec::new(), Ending::Stall));
    doomed
        .act("checkpoint.create", blog(json!({})))
        .await
        .value();
    eventually(async || stub.count("/start") > 0).await;
    drop(doomed);
    assert!(!is_up(&demo, "db-web"));

    let client = server(demo.url()).start().await;
    let is_shown = async || {
        let overview = client.act("fleet.overview", json!({})).await;
        overview.text().contains("blog: `checkpoint.create` since")
    };
    eventually(is_shown).await;
    let list = client.act("checkpoint.list", json!({})).await.value();
    assert_eq!(list["unfinished"], json!(["`checkpoint.create` of blog"]));

    assert_says(&set_env(&client, "A", "1").await, "had been cut short");
    assert!(
        ["web", "db-web", "blog-worker-1"]
            .iter()
            .all(|name| is_up(&demo, name))
    );
    assert!(!is_shown().await);
}
