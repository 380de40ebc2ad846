//! The subcommands.

use arcane_harness::Launch;
use serde_json::Value;

use crate::support::{demo, program, server, writes};

/// The exit code, stdout and stderr.
async fn run(launch: Launch, arguments: &[&str]) -> (i32, String, String) {
    let output = arguments
        .iter()
        .fold(launch, |launch, argument| launch.arg(argument))
        .output()
        .await;
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[tokio::test]
async fn the_demo_needs_no_settings_and_ignores_real_ones() {
    let (code, stdout, _) = run(
        program().env("ARCANE_URL", "not a URL"),
        &["--demo", "call", "fleet.overview"],
    )
    .await;
    assert_eq!(code, 0, "{stdout}");
    assert!(stdout.contains("simulated"), "{stdout}");
    assert!(stdout.contains("wiki is unhealthy"), "{stdout}");
}

#[tokio::test]
async fn call_exits_non_zero_until_a_destructive_action_is_confirmed() {
    let demo = demo().await;
    let (code, stdout, stderr) = run(
        server(demo.url()),
        &["call", "container.stop", "containerId=web"],
    )
    .await;
    assert_eq!(code, 1, "{stderr}");
    assert!(stdout.is_empty(), "{stderr}");
    assert!(stderr.contains("--confirm"), "{stderr}");
    let (code, stdout, _) = run(
        server(demo.url()),
        &[
            "call",
            "container.stop",
            "containerId=web",
            "--confirm",
            "--json",
        ],
    )
    .await;
    assert_eq!(code, 0);
    assert!(serde_json::from_str::<Value>(&stdout).unwrap().is_object());
    assert_eq!(writes(&demo), ["stop-container"]);
}

#[tokio::test]
async fn call_waits_to_the_end_shows_progress_and_takes_members_of_an_object() {
    let demo = demo().await;
    let arguments = [
        "call",
        "project.set_env",
        "projectId=blog",
        "set.TZ=a=b",
        "apply=yes",
        "--wait",
        "100ms",
    ];
    let (code, stdout, stderr) = run(server(demo.url()), &arguments).await;
    assert_eq!(code, 0, "{stdout}{stderr}");
    assert!(stdout.contains("watched for"), "{stdout}{stderr}");
    assert!(stderr.contains("Watching the services"), "{stdout}{stderr}");
    assert!(demo.project_file("blog", ".env").unwrap().contains("a=b"));
}

#[tokio::test]
async fn find_and_describe_work_without_an_arcane() {
    assert!(
        run(program(), &["find", "restart", "container"])
            .await
            .1
            .starts_with("container.restart (write)")
    );
    let (code, stdout, _) = run(program(), &["describe", "project.destroy"]).await;
    assert_eq!(code, 0, "{stdout}");
    assert!(stdout.contains("effect: destructive"), "{stdout}");
    assert!(stdout.contains("removeFiles"), "{stdout}");
    assert_eq!(run(program(), &["describe", "project.destory"]).await.0, 1);
    assert!(
        run(program(), &["call", "container.list"])
            .await
            .2
            .contains("ARCANE_URL is not set")
    );
}

#[tokio::test]
async fn a_malformed_setting_stops_the_start() {
    let (code, _, stderr) = run(program().env("ARCANE_URL", "nas:3552"), &[]).await;
    assert_eq!(code, 2, "{stderr}");
    assert!(stderr.contains("ARCANE_URL"), "{stderr}");
    assert!(stderr.contains("https://nas:3552"), "{stderr}");
}

#[tokio::test]
async fn doctor_checks_every_link_and_says_how_to_mend_what_fails() {
    let demo = demo().await;
    demo.stop_daemon("edge");
    let (code, report, _) = run(
        server(demo.url()),
        &["doctor", "--exclude-tools", "contianer"],
    )
    .await;
    assert_eq!(code, 1, "{report}");
    for expected in [
        "address",
        "TLS",
        "v2.9.0",
        "own OpenAPI document",
        "accepted",
        "agent runs",
        "Start Docker",
        "\"contianer\"",
    ] {
        assert!(report.contains(expected), "no {expected} in {report}");
    }
    let (_, report, _) = run(
        server(demo.url()).env("ARCANE_API_KEY", "arc_wrong"),
        &["doctor"],
    )
    .await;
    assert!(report.contains("FAIL  credential"), "{report}");
}

#[tokio::test]
async fn config_prints_each_clients_settings_without_the_key() {
    for (client, root) in [
        ("claude-code", "mcpServers"),
        ("claude-desktop", "mcpServers"),
        ("vscode", "servers"),
        ("cursor", "mcpServers"),
        ("gemini-cli", "mcpServers"),
    ] {
        let (_, stdout, _) = run(
            server("https://nas.example/api/"),
            &["config", client, "--exclude-tools", "volume"],
        )
        .await;
        assert!(stdout.contains(r#""ARCANE_MCP_EXCLUDE_TOOLS": "volume""#));
        assert_eq!(
            serde_json::from_str::<Value>(&stdout).unwrap()[root]["arcane"]["env"]["ARCANE_URL"],
            "https://nas.example"
        );
        assert!(!stdout.contains(arcane_demo::API_KEY));
    }
    assert!(
        run(program(), &["config", "codex", "--demo"])
            .await
            .1
            .contains("[mcp_servers.arcane]\ncommand = \"")
    );
}
