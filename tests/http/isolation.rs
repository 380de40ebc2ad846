//! Nothing of one key is reachable with another, and a caller can only narrow its own access.

use arcane_demo::{API_KEY, NARROW_KEY};
use arcane_harness::{Act, Ending, Era, ToolResult};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::client::{LEGACY, answered, assert_refused, call, served, status, stop_web, stubbed};
use crate::support::{eventually, writes};

#[tokio::test]
async fn a_session_does_not_exist_for_another_key() {
    let (_demo, server) = served(&[]).await;
    let admin = server.connect(LEGACY, API_KEY).await;
    let other = admin.with("X-Arcane-API-Key", NARROW_KEY);
    for request in [
        other.listing(),
        other.bare(Method::GET),
        other.bare(Method::DELETE),
    ] {
        assert_refused(request, 404, "Session").await;
    }
    assert_eq!(status(admin.listing()).await, 200);
}

#[tokio::test]
async fn keys_used_at_once_each_see_their_own() {
    let (_demo, server) = served(&[]).await;
    let clients = Era::BOTH
        .into_iter()
        .cycle()
        .zip(0..20)
        .map(async |(era, number)| {
            let key = if number % 4 < 2 { API_KEY } else { NARROW_KEY };
            let projects = server
                .connect(era, key)
                .await
                .act("project.list", json!({}))
                .await;
            assert_eq!(
                projects.text().contains("blog"),
                key == API_KEY,
                "{}",
                projects.text()
            );
        });
    join_all(clients).await;
}

#[tokio::test]
async fn a_cached_completion_is_not_offered_to_another_key() {
    let (_demo, server) = served(&[]).await;
    let params = json!({"ref": {"type": "ref/prompt", "name": "backup_volume"}, "argument": {"name": "volumeName", "value": "blog_d"}});
    for (key, expected) in [
        (API_KEY, json!(["blog_data"])),
        (NARROW_KEY, json!([])),
        (API_KEY, json!(["blog_data"])),
    ] {
        let result = server
            .modern(key)
            .request("completion/complete", params.clone())
            .await;
        assert_eq!(result["completion"]["values"], expected);
    }
}

#[tokio::test]
async fn a_yes_counts_once_and_only_for_its_key_and_arguments() {
    let (demo, stub, server) = stubbed(&[]).await;
    let [owner, other] = [API_KEY, NARROW_KEY].map(|key| server.modern(key).showing_forms());
    // Both keys get the same answers from Arcane, so only the state can tell them apart.
    let found = owner
        .http
        .get(format!("{}/api/environments/0/containers/web", demo.url()));
    let container = found
        .header("X-API-Key", API_KEY)
        .send()
        .await
        .unwrap()
        .bytes()
        .await
        .unwrap();
    stub.on(
        "/containers/web",
        Act::reply(200, &["Content-Type: application/json"], container),
    );

    let question = owner.request("tools/call", stop_web()).await;
    let repeat = answered(stop_web(), &question);
    let changed = answered(
        call("container.stop", json!({"containerId": "db-web"})),
        &question,
    );
    for (caller, params) in [(&other, &repeat), (&owner, &changed)] {
        assert_eq!(
            caller.request("tools/call", params.clone()).await["resultType"],
            "input_required"
        );
    }
    assert!(writes(&demo).is_empty());

    assert!(!ToolResult(owner.request("tools/call", repeat.clone()).await).is_error());
    assert_eq!(
        owner.request("tools/call", repeat).await["resultType"],
        "input_required"
    );
    assert_eq!(writes(&demo), ["stop-container"]);
}

#[tokio::test]
async fn a_yes_that_is_sent_many_times_at_once_counts_once() {
    let (_demo, stub, server) = stubbed(&[]).await;
    // The container goes on running, so every repeat meets the same question.
    stub.on("/stop", Act::json(200, &json!({"success": true})));
    let caller = server.modern(API_KEY).showing_forms();
    let repeat = answered(stop_web(), &caller.request("tools/call", stop_web()).await);
    let results = join_all((0..16).map(|_| caller.request("tools/call", repeat.clone()))).await;
    let asked_again = results
        .iter()
        .filter(|result| result["resultType"] == "input_required");
    assert_eq!(asked_again.count(), 15);
    assert_eq!(stub.count("/stop"), 1);
}

#[tokio::test]
async fn running_work_is_found_only_with_its_key_and_outlives_idleness() {
    let (_demo, stub, server) = stubbed(&[
        ("ARCANE_MCP_WAIT", "200ms"),
        ("ARCANE_MCP_TIMEOUT", "1h"),
        ("ARCANE_MCP_HTTP_IDLE_TIMEOUT", "10ms"),
    ])
    .await;
    stub.on("/projects", Act::Raw(Vec::new(), Ending::Stall));
    let owner = server.modern(API_KEY);
    let handle =
        json!({"activityId": owner.act("project.list", json!({})).await.value()["activityId"]});
    let other = server.modern(NARROW_KEY);
    eventually(async || {
        other
            .act("activity.wait", handle.clone())
            .await
            .text()
            .contains("knows no work")
    })
    .await;
    for _ in 0..2 {
        assert_eq!(
            owner.act("activity.wait", handle.clone()).await.value()["status"],
            "running"
        );
    }
}

#[tokio::test]
async fn a_header_narrows_only_its_own_requests() {
    let (demo, server) = served(&[]).await;
    let restart = json!({"containerId": "web"});
    for era in Era::BOTH {
        let caller = server.connect(era, API_KEY).await;
        let narrowed = caller
            .with("X-Arcane-Read-Only", "true")
            .with("X-Arcane-Tool-Surface", "Individual");
        let tools = narrowed.tools().await;
        let has = |name: &str| tools.iter().any(|tool| tool == name);
        assert!(has("arcane_container_list") && !has("arcane_container_restart"));
        caller
            .with("X-Arcane-Read-Only", "1")
            .act("container.restart", restart.clone())
            .await
            .fails_with(&["ead-only"]);
        assert_eq!(caller.tools().await.len(), 3);
    }
    assert!(writes(&demo).is_empty());
    assert!(
        !server
            .modern(API_KEY)
            .act("container.restart", restart)
            .await
            .is_error()
    );
}

#[tokio::test]
async fn a_header_cannot_widen_what_the_operator_set() {
    let (demo, server) = served(&[
        ("ARCANE_MCP_READ_ONLY", "true"),
        ("ARCANE_MCP_EXCLUDE_TOOLS", "volume"),
    ])
    .await;
    let caller = server.modern(API_KEY).with("X-Arcane-Read-Only", "false");
    caller
        .act("container.restart", json!({"containerId": "web"}))
        .await
        .fails_with(&["ead-only"]);
    let tools = caller.with("X-Arcane-Tool-Surface", "meta").tools().await;
    assert!(
        tools.contains(&"arcane_container".to_owned())
            && !tools.contains(&"arcane_volume".to_owned())
    );
    assert!(writes(&demo).is_empty());
}

#[tokio::test]
async fn local_files_are_off_even_with_a_folder_set() {
    let folder = tempfile::tempdir().unwrap();
    let (_demo, server) =
        served(&[("ARCANE_MCP_FILES_DIR", folder.path().to_str().unwrap())]).await;
    let params = json!({"volumeName": "blog_data", "path": "posts.db", "saveAs": "posts.db"});
    server
        .modern(API_KEY)
        .act("volume.download_file", params)
        .await
        .fails_with(&["Local files are off"]);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
