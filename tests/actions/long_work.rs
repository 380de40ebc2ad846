//! Work that takes long: progress, `status: "running"`, and what a shutdown waits for.

use std::time::Duration;

use arcane_harness::{Act, Client, Gate};
use serde_json::{Value, json};

use crate::support::answers::problem;
use crate::support::{connected, eventually, server, stubbed, to_the_end, writes};

const SHORT_WAIT: (&str, &str) = ("ARCANE_MCP_WAIT", "700ms");

async fn image_of(client: &Client, container: &str) -> Value {
    let first = client
        .act("container.get", json!({"containerId": container}))
        .await;
    to_the_end(client, first).await.value()["imageId"].take()
}

#[tokio::test]
async fn a_deploy_reports_rising_progress_to_a_caller_that_asks_for_it() {
    let (_demo, client) = connected(&[]).await;
    let up =
        json!({"action": "project.up", "params": {"projectId": "old-forum", "verifySeconds": 2}});
    client
        .request(
            "tools/call",
            json!({"name": "arcane_execute_action", "arguments": up, "_meta": {"progressToken": "p"}}),
        )
        .await
        .unwrap();
    let reports: Vec<Value> = client
        .notifications()
        .into_iter()
        .map(|notification| notification["params"].clone())
        .collect();
    assert!(!reports.is_empty());
    for report in &reports {
        assert_eq!(report["progressToken"], "p");
        assert!(report["message"].is_string(), "{report}");
    }
    assert!(reports.is_sorted_by(|a, b| a["progress"].as_f64() < b["progress"].as_f64()));

    client.tool("arcane_execute_action", up).await.value();
    assert_eq!(client.notifications().len(), reports.len());
}

#[tokio::test]
async fn slow_work_answers_running_and_its_end_can_be_awaited() {
    let (demo, client) = connected(&[SHORT_WAIT]).await;
    demo.set_deploy_time(Duration::from_secs(2));
    let first = client
        .act(
            "project.up",
            json!({"projectId": "old-forum", "verifySeconds": 1}),
        )
        .await;
    assert_eq!(first.value()["status"], "running");
    assert!(first.text().contains("activity.wait"));
    assert!(
        to_the_end(&client, first).await.value()["verified"]
            .as_str()
            .unwrap()
            .starts_with("watched for")
    );
    assert_eq!(writes(&demo), ["deploy-project"]);
}

#[tokio::test]
async fn any_activity_of_arcanes_can_be_awaited_but_not_the_work_of_another_process() {
    let (_demo, client) = connected(&[]).await;
    let id = client
        .act("image.pull", json!({"imageName": "caddy:2"}))
        .await
        .value()["activityId"]
        .clone();
    assert_eq!(
        client
            .act("activity.wait", json!({"activityId": id}))
            .await
            .value()["status"],
        "done"
    );
    client
        .act("activity.wait", json!({"activityId": "mcp-0123456789ab"}))
        .await
        .fails_with(&["only in the process"]);
}

#[tokio::test]
async fn an_upgrade_is_followed_through_its_rollback() {
    let (demo, client) = connected(&[("ARCANE_MCP_WAIT", "3s")]).await;
    demo.set_deploy_time(Duration::from_secs(3));
    let first = client
        .confirm(
            "project.upgrade",
            json!({"projectId": "notes", "verifySeconds": 1}),
        )
        .await;
    assert_eq!(first.value()["status"], "running");
    to_the_end(&client, first)
        .await
        .fails_with(&["the old images run again"]);
}

#[tokio::test]
async fn an_upgrade_rolls_back_before_the_process_exits() {
    for by_signal in [false, cfg!(unix)] {
        let (demo, client) = connected(&[SHORT_WAIT]).await;
        let old_image = image_of(&client, "notes-app-1").await;
        demo.set_deploy_time(Duration::from_secs(2));
        client
            .confirm(
                "project.upgrade",
                json!({"projectId": "notes", "verifySeconds": 1}),
            )
            .await
            .value();
        eventually(async || writes(&demo).contains(&"pull-image".to_owned())).await;
        let (status, stderr) = if by_signal {
            std::process::Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", client.pid())])
                .status()
                .unwrap();
            client.exited().await
        } else {
            client.finish().await
        };
        assert!(status.success(), "{stderr}");
        assert!(
            stderr.contains(r#""action":"project.upgrade","outcome":"error""#),
            "{stderr}"
        );

        let client = server(demo.url()).start().await;
        assert_eq!(image_of(&client, "notes-app-1").await, old_image);
        assert_eq!(
            writes(&demo)
                .iter()
                .filter(|operation| *operation == "deploy-project")
                .count(),
            2
        );
    }
}

#[tokio::test]
async fn the_result_of_a_slow_reveal_is_not_handed_to_a_plain_wait() {
    let (_demo, stub, client) = stubbed(&[SHORT_WAIT]).await;
    let gate = Gate::default();
    stub.on("/containers/web", gate.before(Act::Forward));
    let running = client
        .confirm(
            "container.get",
            json!({"containerId": "web", "reveal": true}),
        )
        .await;
    eventually(async || stub.count("/containers/web") > 0).await;
    to_the_end(&client, running.clone())
        .await
        .fails_with(&["reveals secrets"]);

    gate.open();
    eventually(async || {
        client
            .stderr()
            .contains(r#""action":"container.get","outcome":"ok""#)
    })
    .await;
    to_the_end(&client, running)
        .await
        .fails_with(&["reveals secrets"]);
}

#[tokio::test]
async fn a_cancel_that_arcane_denies_is_not_reported_as_done() {
    let (demo, stub, client) = stubbed(&[SHORT_WAIT]).await;
    demo.set_deploy_time(Duration::from_secs(3_600));
    let pull = client
        .act("image.pull", json!({"imageName": "caddy:2"}))
        .await
        .value();
    eventually(async || demo.work_in_progress() == 1).await;
    stub.on("/cancel", problem(403, "permission denied"));
    let cancel = client
        .confirm("activity.cancel", json!({"activityId": pull["activityId"]}))
        .await;
    cancel.fails_with(&["Arcane's may go on"]);
    assert_eq!(demo.work_in_progress(), 1);
}
