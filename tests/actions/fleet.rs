//! The questions that are put to every host, and the diagnoses that follow them.

use arcane_harness::Client;
use serde_json::{Value, json};

use crate::support::*;

async fn ask(client: &Client, action: &str, params: Value) -> Value {
    let result = client.act(action, params).await;
    assert!(!result.text().contains("CANARY-"), "{}", result.text());
    result.value()
}

#[tokio::test]
async fn a_diagnosis_leads_with_the_cause_in_read_only_mode_on_each_generation() {
    for version in VERSIONS {
        let (_demo, _stub, client) = stubbed_of(version, &[("ARCANE_MCP_READ_ONLY", "true")]).await;
        for (action, params, kinds) in [
            (
                "project.diagnose",
                json!({"projectId": "photos"}),
                &["passwords_differ"][..],
            ),
            (
                "container.diagnose",
                json!({"containerId": "photos-server-1"}),
                &["passwords_differ"],
            ),
            (
                "container.diagnose",
                json!({"containerId": "wiki"}),
                &["health_check"],
            ),
            (
                "container.diagnose",
                json!({"containerId": "photos-redis-1"}),
                &[],
            ),
            ("project.diagnose", json!({"projectId": "blog"}), &[]),
        ] {
            let diagnosis = ask(&client, action, params).await;
            assert_eq!(column(&diagnosis["findings"], "kind"), kinds, "{diagnosis}");
        }
    }
}

#[tokio::test]
async fn the_errors_of_all_logs_are_grouped_by_pattern() {
    let (_demo, client) = connected(&[]).await;
    let found = ask(&client, "fleet.logs", json!({"since": "30d"})).await;
    let sources = column(&found["items"], "sources");
    assert!(
        sources.len() == 2
            && sources[0].ends_with("/photos-server-1")
            && sources[1].ends_with("/chatty"),
        "{found}"
    );
    assert!(found["items"][0]["count"].as_u64() > Some(2), "{found}");
    assert!(
        found["notRead"].to_string().contains("attic: offline"),
        "{found}"
    );

    let requests = ask(
        &client,
        "fleet.logs",
        json!({"since": "30d", "grep": "GET /item"}),
    )
    .await;
    assert_eq!(
        (
            requests["items"].as_array().unwrap().len(),
            &requests["items"][0]["count"]
        ),
        (1, &json!(19_999))
    );
}

#[tokio::test]
async fn no_search_finds_a_secret() {
    let (_demo, client) = connected(&[]).await;
    for (action, params) in [
        ("fleet.logs", json!({"grep": "CANARY", "since": "30d"})),
        ("fleet.search", json!({"text": "CANARY"})),
        ("fleet.search", json!({"text": "needs reveal"})),
    ] {
        assert_eq!(ask(&client, action, params).await["items"], json!([]));
    }
}

#[tokio::test]
async fn a_search_looks_in_files_includes_settings_and_loose_containers() {
    let (_demo, client) = connected(&[]).await;
    for (text, name, place) in [
        ("log_level=", "blog", ".env:2"),
        ("redis-server", "blog", "cache.yaml:4"),
        ("8096:", "media-jellyfin-1", "port"),
        ("AWS_SECRET", "legacy-cron", "variable"),
        ("sensors_mqtt", "sensors_mqtt-config", "name"),
    ] {
        let found = ask(&client, "fleet.search", json!({"text": text})).await;
        let rows = found["items"].as_array().unwrap();
        assert!(
            rows.iter()
                .any(|row| row["name"] == name && row["in"] == place),
            "{found}"
        );
    }
}

#[tokio::test]
async fn the_ranking_spans_hosts_and_shows_their_disks() {
    let (_demo, client) = connected(&[]).await;
    let top = ask(&client, "fleet.top", json!({"by": "memory", "count": 2})).await;
    assert!(
        column(&top["items"], "name").contains(&"media-jellyfin-1".to_owned()),
        "{top}"
    );
    assert_eq!(
        (
            column(&top["items"], "name").len(),
            column(&top["hosts"], "disk").len()
        ),
        (2, 2)
    );
}

#[tokio::test]
async fn changes_are_told_by_name_with_their_user_and_checkpoint_and_without_helpers() {
    let (_demo, client) = connected(&[]).await;
    ask(
        &client,
        "project.set_env",
        json!({"projectId": "blog", "set": {"LOG_LEVEL": "debug"}}),
    )
    .await;
    ask(
        &client,
        "container.restart",
        json!({"environmentId": "edge", "containerId": "sensors-mqtt-1"}),
    )
    .await;
    let changes = ask(&client, "fleet.changes", json!({"since": "1h"})).await;
    let row = |name: &str| {
        changes["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["name"] == name)
            .expect(name)
    };
    assert_eq!(changes["items"].as_array().unwrap().len(), 2, "{changes}");
    assert_eq!(
        (&row("sensors")["host"], &row("sensors")["what"]),
        (&json!("edge"), &json!("restart mqtt"))
    );
    assert_eq!(
        (&row("blog")["checkpoints"], &row("blog")["by"]),
        (&json!("blog.1"), &json!(arcane_demo::USERNAME))
    );
}
