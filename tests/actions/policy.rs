//! Read-only mode, safe mode, exclusions and the audit log hold on every path.

use serde_json::json;

use crate::support::{column, connected, writes};

#[tokio::test]
async fn read_only_mode_withholds_everything_but_reads_and_beats_safe_mode() {
    let (demo, client) = connected(&[
        ("ARCANE_MCP_READ_ONLY", "true"),
        ("ARCANE_MCP_SAFE_MODE", "true"),
    ])
    .await;
    client
        .confirm("container.restart", json!({"containerId": "web"}))
        .await
        .fails_with(&["read-only"]);
    client
        .confirm("project.upgrade", json!({"projectId": "shop"}))
        .await
        .fails_with(&["read-only"]);
    let found = client
        .tool("arcane_find_action", json!({"query": "restart container"}))
        .await
        .value();
    assert!(
        column(&found["results"], "effect")
            .iter()
            .all(|effect| effect == "read")
    );
    assert!(
        found["withheld"]
            .as_str()
            .unwrap()
            .contains("container.restart")
    );
    client.act("fleet.overview", json!({})).await.value();
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn the_read_tool_runs_no_write() {
    let (_demo, client) = connected(&[]).await;
    let restart = json!({"action": "container.restart", "params": {"containerId": "web"}});
    client
        .tool("arcane_read_action", restart)
        .await
        .fails_with(&["not a read", "arcane_execute_action"]);
}

#[tokio::test]
async fn safe_mode_answers_a_write_with_its_exact_request() {
    let (demo, client) = connected(&[("ARCANE_MCP_SAFE_MODE", "true")]).await;
    let blog = client
        .act("project.get", json!({"projectId": "blog"}))
        .await
        .value();
    let id = blog["id"].as_str().unwrap();
    let request = client
        .act("project.destroy", json!({"projectId": "blog"}))
        .await
        .value()["request"]
        .clone();
    let body = json!({"removeFiles": false, "removeVolumes": false});
    assert_eq!(
        request,
        json!({"action": "project.destroy", "method": "DELETE", "path": format!("/api/environments/0/projects/{id}/destroy"), "body": body})
    );
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn safe_mode_shows_the_planned_steps_of_a_workflow() {
    let (demo, client) = connected(&[("ARCANE_MCP_SAFE_MODE", "true")]).await;
    let plan = client
        .act(
            "project.set_env",
            json!({"projectId": "blog", "set": {"TOKEN": "CANARY-new"}, "apply": true}),
        )
        .await
        .value();
    assert_eq!(
        column(&plan["steps"], "action"),
        ["project.update", "project.up", ""]
    );
    assert!(!plan.to_string().contains("CANARY-"), "{plan}");
    let plan = client
        .act("project.upgrade", json!({"projectId": "shop"}))
        .await
        .value();
    assert_eq!(
        column(&plan["steps"], "action"),
        ["image.pull", "", "project.up", "", ""]
    );
    client
        .act(
            "container.exec",
            json!({"containerId": "db-web", "command": "rm /data/posts.db"}),
        )
        .await
        .value();
    client
        .act("volume.prune", json!({"all": true}))
        .await
        .value();
    assert_eq!(writes(&demo), [""; 0]);
    assert!(demo.volume_file("blog_data", "posts.db").is_some());
}

#[tokio::test]
async fn an_excluded_action_runs_on_no_path() {
    let (demo, client) = connected(&[(
        "ARCANE_MCP_EXCLUDE_TOOLS",
        "*.delete, project.up, environment",
    )])
    .await;
    client
        .confirm("container.delete", json!({"containerId": "legacy-cron"}))
        .await
        .fails_with(&["ARCANE_MCP_EXCLUDE_TOOLS"]);
    client
        .confirm("volume.prune", json!({}))
        .await
        .fails_with(&["`volume.delete`", "excluded"]);
    client
        .confirm("system.prune", json!({"volumes": {"mode": "all"}}))
        .await
        .fails_with(&["`volume.prune`", "excluded"]);
    client
        .act(
            "project.set_env",
            json!({"projectId": "blog", "set": {"A": "1"}, "apply": true}),
        )
        .await
        .fails_with(&["`project.up`"]);
    client
        .act("container.list", json!({"environmentId": "edge"}))
        .await
        .fails_with(&["Pass the ID"]);
    client
        .act("container.list", json!({"environmentId": "all"}))
        .await
        .fails_with(&["`environment.list`"]);
    assert_eq!(writes(&demo), [""; 0]);
    assert!(
        demo.requests()
            .iter()
            .all(|seen| seen.operation != "listEnvironments")
    );
}

#[tokio::test]
async fn an_inclusion_narrows_the_tools_but_not_their_steps_and_loses_to_an_exclusion() {
    let (_demo, client) = connected(&[
        ("ARCANE_MCP_INCLUDE_TOOLS", "project"),
        ("ARCANE_MCP_EXCLUDE_TOOLS", "project.down"),
    ])
    .await;
    client
        .act("container.list", json!({}))
        .await
        .fails_with(&["ARCANE_MCP_INCLUDE_TOOLS"]);
    client
        .confirm("project.down", json!({"projectId": "shop"}))
        .await
        .fails_with(&["ARCANE_MCP_EXCLUDE_TOOLS"]);
    let diagnosis = client
        .act(
            "project.diagnose",
            json!({"environmentId": "edge", "projectId": "blog"}),
        )
        .await
        .value();
    assert_eq!(diagnosis["services"][0]["container"], "blog-mirror-1");
}

#[tokio::test]
async fn each_call_leaves_one_record_with_identifiers_and_no_other_argument() {
    let (_demo, client) = connected(&[]).await;
    client
        .act("container.get", json!({"containerId": "web"}))
        .await
        .value();
    client
        .act("container.list", json!({"search": "typed-text"}))
        .await
        .value();
    client
        .act("container.stop", json!({"containerId": "web"}))
        .await
        .fails_with(&["needs confirmation"]);
    client
        .act("no such action", json!({}))
        .await
        .fails_with(&["no action"]);
    client
        .act(
            "project.set_env",
            json!({"projectId": "blog", "set": {"A": "typed-text"}}),
        )
        .await
        .value();
    let log = json!(client.audit_log().await);

    assert_eq!(
        column(&log, "action"),
        [
            "container.get",
            "container.list",
            "container.stop",
            "?",
            "volume.create",
            "container.create",
            "container.exec",
            "project.update",
            "container.delete",
            "project.set_env"
        ]
    );
    assert_eq!(
        column(&log, "outcome"),
        [
            "ok",
            "ok",
            "unconfirmed",
            "error",
            "ok",
            "ok",
            "ok",
            "ok",
            "ok",
            "ok"
        ]
    );
    for (name, value) in [
        ("msg", "tool call"),
        ("surface", "dynamic"),
        ("tool", "arcane_execute_action"),
        ("environment", "0"),
        ("target", "web"),
    ] {
        assert_eq!(log[0][name], value);
    }
    assert!(log[0]["durationMs"].is_u64());
    assert_eq!(column(&log, "msg")[4..9], ["workflow step"; 5]);
    assert!(
        log[9]["steps"]
            .as_array()
            .unwrap()
            .contains(&json!("project.compose"))
    );
    assert!(!log.to_string().contains("typed-text"));
}

#[tokio::test]
async fn the_audit_log_can_be_switched_off() {
    let (_demo, client) = connected(&[("ARCANE_MCP_AUDIT_LOG", "no")]).await;
    client.act("container.list", json!({})).await.value();
    assert_eq!(client.finish().await.1, "");
}
