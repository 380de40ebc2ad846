//! The everyday jobs, each in one call.

use arcane_harness::{Act, Client};
use serde_json::{Value, json};

use crate::support::{NO_CHECKPOINTS, column, connected, stubbed, writes};

async fn variables(client: &Client, container: &str) -> Vec<Value> {
    let revealed = client
        .confirm(
            "container.get",
            json!({"containerId": container, "reveal": true}),
        )
        .await;
    revealed.value()["config"]["env"]
        .as_array()
        .unwrap()
        .clone()
}

#[tokio::test]
async fn the_overview_lists_the_problems_worst_first_with_the_next_call() {
    let (demo, client) = connected(&[]).await;
    demo.stop_daemon("edge");
    let overview = client.act("fleet.overview", json!({})).await.value();
    assert_eq!(
        column(&overview["hosts"], "status"),
        ["online", "offline", "docker down"]
    );
    let problems = column(&overview["problems"], "problem");
    let place = |start: &str| {
        problems
            .iter()
            .position(|problem| problem.starts_with(start))
            .unwrap_or_else(|| panic!("no {start} in {problems:?}"))
    };
    let order = [
        "offline",
        "Docker daemon unreachable",
        "wiki is unhealthy",
        "legacy-cron exited (137)",
        "update for",
    ]
    .map(place);
    assert!(order.is_sorted());
    assert!(place("photos-server-1") < place("legacy-cron"));
    assert_eq!(
        overview["problems"][place("wiki")]["next"],
        "container.diagnose {containerId: wiki}"
    );
    assert_eq!(
        overview["problems"][0]["next"],
        "environment.test {environmentId: attic}"
    );
}

#[tokio::test]
async fn a_healthy_host_takes_a_few_lines() {
    let (_demo, client) = connected(&[]).await;
    let overview = client
        .act("fleet.overview", json!({"environmentId": "edge"}))
        .await;
    assert_eq!(
        overview.value()["problems"],
        json!([]),
        "{}",
        overview.text()
    );
    assert!(overview.text().ends_with("problems: none"));
    assert!(overview.text().lines().count() <= 7, "{}", overview.text());
}

#[tokio::test]
async fn a_restart_by_hand_is_no_problem() {
    let (_demo, client) = connected(&[]).await;
    client
        .act(
            "container.restart",
            json!({"environmentId": "edge", "containerId": "sensors-mqtt-1"}),
        )
        .await
        .value();
    let overview = client
        .act("fleet.overview", json!({"environmentId": "edge"}))
        .await;
    assert!(!overview.text().contains("mqtt"), "{}", overview.text());
}

#[tokio::test]
async fn a_diagnosis_gives_the_evidence() {
    let (_demo, client) = connected(&[]).await;
    for (container, evidence) in [
        ("photos-server-1", "password authentication failed"),
        ("wiki", "404"),
        ("legacy-cron", "exit 137 (SIGKILL"),
        ("web", "dependsOn: db=Up"),
        ("web", "memory"),
    ] {
        let diagnosis = client
            .act("container.diagnose", json!({"containerId": container}))
            .await;
        assert!(diagnosis.text().contains(evidence), "{}", diagnosis.text());
        // Only its log is empty.
        assert_eq!(
            diagnosis.value()["notRead"].is_null(),
            container != "legacy-cron",
            "{}",
            diagnosis.text()
        );
    }
    let project = client
        .act("project.diagnose", json!({"projectId": "photos"}))
        .await
        .value();
    assert_eq!(column(&project["services"], "service").len(), 3);
    assert_eq!(column(&project["troubled"], "name"), ["photos-server-1"]);
}

#[tokio::test]
async fn a_part_that_cannot_be_read_does_not_sink_a_diagnosis() {
    let (_demo, client) = connected(&[("ARCANE_MCP_EXCLUDE_TOOLS", "container.logs")]).await;
    let diagnosis = client
        .act("container.diagnose", json!({"containerId": "wiki"}))
        .await
        .value();
    assert_eq!(diagnosis["health"]["status"], "unhealthy");
    assert!(
        diagnosis["notRead"]["log"]
            .as_str()
            .unwrap()
            .contains("excluded")
    );
}

#[tokio::test]
async fn a_search_finds_one_line_of_twenty_thousand_with_its_neighbours() {
    let (_demo, client) = connected(&[]).await;
    let found = client
        .act(
            "container.logs",
            json!({"containerId": "chatty", "grep": "error", "context": 1}),
        )
        .await
        .value();
    assert_eq!(
        (&found["matches"], &found["linesSearched"]),
        (&json!(1), &json!(20_000))
    );
    let lines: Vec<&str> = found["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| line.as_str().unwrap())
        .collect();
    assert_eq!(lines.len(), 3, "{lines:?}");
    assert!(lines[0].contains("136"), "{lines:?}");
    assert!(lines[1].contains("stderr: ERROR"), "{lines:?}");
    assert!(lines[2].contains("138"), "{lines:?}");
}

#[tokio::test]
async fn a_projects_log_names_the_service_of_each_line_and_honours_since() {
    let (_demo, client) = connected(&[]).await;
    let log = client
        .act(
            "project.logs",
            json!({"projectId": "photos", "services": "server", "tail": 4}),
        )
        .await;
    assert!(
        log.text().contains("server| stderr: FATAL"),
        "{}",
        log.text()
    );
    assert!(!log.text().contains("redis|"), "{}", log.text());
    let future = client
        .act(
            "project.logs",
            json!({"projectId": "photos", "since": "2999-01-01"}),
        )
        .await
        .value();
    assert_eq!(future, json!({"note": "Arcane sent no lines."}));
}

#[tokio::test]
async fn setting_a_variable_keeps_every_other_byte_and_reaches_the_container() {
    let (demo, client) = connected(&[]).await;
    let saved_on_windows = "\u{feff}# Keep me\r\nexport LOG_LEVEL = 'info' # why\r\nDB_PASSWORD=CANARY-old\r\n\r\nGONE=1\r\n";
    demo.write_project_file("blog", ".env", saved_on_windows);
    let change = json!({"projectId": "blog", "set": {"LOG_LEVEL": "debug"}, "unset": ["GONE"], "apply": true});
    let result = client.act("project.set_env", change).await;
    assert_eq!(
        demo.project_file("blog", ".env").unwrap(),
        saved_on_windows
            .replace("info", "debug")
            .replace("GONE=1\r\n", "")
    );
    assert!(result.text().contains("+export LOG_LEVEL = 'debug'"));
    assert!(result.text().contains("watched for"));
    assert!(!result.text().contains("CANARY-"));
    assert!(
        variables(&client, "web")
            .await
            .contains(&json!("LOG_LEVEL=debug"))
    );
}

#[tokio::test]
async fn an_edit_changes_one_place_in_the_compose_file_or_an_include() {
    let (demo, client) = connected(&[]).await;
    for (file, find, replace) in [
        ("compose.yaml", "8080:80", "8081:80"),
        ("cache.yaml", "redis:7", "redis:8"),
    ] {
        let before = demo.project_file("blog", file).unwrap();
        let edit = json!({"projectId": "blog", "file": file, "find": find, "replace": replace});
        assert!(
            client.act("project.edit", edit).await.value()["diff"]
                .as_str()
                .unwrap()
                .contains(replace)
        );
        assert_eq!(
            demo.project_file("blog", file).unwrap(),
            before.replace(find, replace)
        );
    }
}

#[tokio::test]
async fn an_edit_that_is_ambiguous_breaks_the_file_or_touches_a_secret_is_refused() {
    let (demo, client) = connected(&[]).await;
    for (file, find, replace) in [
        ("", "image:", "image: "),
        ("", "services:", "services: ["),
        ("", "CANARY", "x"),
        (".env", "DB_PASSWORD", "DB_HOST"),
    ] {
        let refusal = client
            .act(
                "project.edit",
                json!({"projectId": "blog", "file": file, "find": find, "replace": replace}),
            )
            .await;
        assert!(
            !refusal
                .fails_with(&["was not changed"])
                .text()
                .contains("CANARY-")
        );
    }
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_file_that_changed_meanwhile_is_left_as_it_is() {
    let (demo, stub, client) = stubbed(&[NO_CHECKPOINTS]).await;
    let mut reads = 0;
    stub.set_rule(move |request| {
        reads += usize::from(request.path().ends_with("/compose"));
        if reads > 1 {
            Act::Edit(|reply| reply["data"]["envContent"] = "SOMEONE=else\n".into())
        } else {
            Act::Forward
        }
    });
    client
        .act(
            "project.set_env",
            json!({"projectId": "blog", "set": {"A": "1"}}),
        )
        .await
        .fails_with(&["changed meanwhile"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_deploy_whose_service_crashes_later_is_an_error_with_its_log() {
    let (_demo, client) = connected(&[]).await;
    let compose = "services:\n  app:\n    image: busybox\n    restart: always\n    command: sh -c 'echo FATAL no config; sleep 1; exit 4'\n";
    client
        .act(
            "project.create",
            json!({"name": "fragile", "composeContent": compose}),
        )
        .await
        .value();
    client
        .act("project.up", json!({"projectId": "fragile"}))
        .await
        .fails_with(&["does not work", "fragile-app-1", "FATAL no config"]);
}

#[tokio::test]
async fn an_upgrade_that_works_stays_and_one_that_crashes_is_rolled_back() {
    let (demo, client) = connected(&[]).await;
    let upgrade = async |project: &str| {
        client
            .confirm(
                "project.upgrade",
                json!({"projectId": project, "verifySeconds": 1}),
            )
            .await
    };
    assert_eq!(upgrade("shop").await.value()["status"], "upgraded");
    assert!(
        variables(&client, "shop-api-1")
            .await
            .contains(&json!("APP_VERSION=2"))
    );
    assert_eq!(
        upgrade("shop").await.value()["status"],
        "already up to date"
    );

    let compose = demo.project_file("notes", "compose.yaml");
    upgrade("notes").await.fails_with(&[
        "The new version failed",
        "FATAL",
        "the old images run again",
    ]);
    assert!(
        variables(&client, "notes-app-1")
            .await
            .contains(&json!("APP_VERSION=1"))
    );
    assert_eq!(demo.project_file("notes", "compose.yaml"), compose);
}

#[tokio::test]
async fn an_upgrade_without_a_way_back_pulls_nothing() {
    let (demo, client) = connected(&[("ARCANE_MCP_EXCLUDE_TOOLS", "image.tag, image.build")]).await;
    client
        .confirm("project.upgrade", json!({"projectId": "shop"}))
        .await
        .fails_with(&["could not put the old images back", "image.tag"]);
    client
        .confirm("project.upgrade", json!({"projectId": "old-forum"}))
        .await
        .fails_with(&["no version to go back to"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn the_audit_names_risks_and_never_calls_the_unchecked_clean() {
    let (_demo, client) = connected(&[]).await;
    client
        .act("volume_backup.create", json!({"volumeName": "blog_data"}))
        .await
        .value();
    let audit = client.act("fleet.audit", json!({"allNames": true})).await;
    for finding in [
        "Docker socket mounted|toolbox",
        "host networking|toolbox",
        "without a backup",
        "not scanned",
        "attic|not checked",
    ] {
        assert!(audit.text().contains(finding), "{}", audit.text());
    }
    assert!(!audit.text().contains("blog_data"));
}

#[tokio::test]
async fn what_a_prune_would_take_can_be_read_without_asking_for_one() {
    let (demo, client) = connected(&[("ARCANE_MCP_READ_ONLY", "true")]).await;
    let preview = client.act("system.reclaimable", json!({})).await;
    for line in [
        "1 stopped containers: legacy-cron",
        " images (up to ",
        "no anonymous volumes",
        "only if told",
    ] {
        assert!(preview.text().contains(line), "{}", preview.text());
    }
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn parallel_edits_of_one_file_all_take_effect() {
    let (demo, client) = connected(&[]).await;
    let set = |name: &str| {
        client.act(
            "project.set_env",
            json!({"projectId": "blog", "set": {name: "1"}}),
        )
    };
    let (first, second) = tokio::join!(set("FIRST"), set("SECOND"));
    let env = demo.project_file("blog", ".env").unwrap();
    assert!(!first.is_error());
    assert!(!second.is_error());
    assert!(env.contains("FIRST=1"));
    assert!(env.contains("SECOND=1"));
}

#[tokio::test]
async fn a_service_that_quits_cleanly_after_an_upgrade_has_failed() {
    let (demo, client) = connected(&[]).await;
    demo.write_project_file(
        "shop",
        "compose.yaml",
        "services:\n  api:\n    image: shop:stable\n    command: sh -c 'sleep 1; exit 0'\n",
    );
    let upgrade = client
        .confirm(
            "project.upgrade",
            json!({"projectId": "shop", "verifySeconds": 3}),
        )
        .await;
    upgrade.fails_with(&[
        "ran before, and has now exited",
        "THEY FAIL TOO",
        "an edit of its files",
    ]);
}
