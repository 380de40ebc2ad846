//! A resource is its action's whole value less the secrets, and says how to get those.

use std::collections::BTreeSet;

use arcane_harness::{Act, Client};
use serde_json::{Value, json};

use crate::requests::*;
use crate::support::answers::data;
use crate::support::*;

/// Collects where two values of one shape differ, as pointers with `*` for list indexes and label names.
fn differences(shown: &Value, whole: &Value, at: &str, found: &mut BTreeSet<String>) {
    match (shown, whole) {
        _ if shown == whole => {}
        (Value::Array(shown), Value::Array(whole)) => {
            assert_eq!(shown.len(), whole.len(), "{at}");
            shown
                .iter()
                .zip(whole)
                .for_each(|(a, b)| differences(a, b, &format!("{at}/*"), found));
        }
        (Value::Object(shown), Value::Object(whole)) => {
            assert!(shown.keys().eq(whole.keys()), "{at}");
            for (name, member) in shown {
                let step = if at.ends_with("/labels") { "*" } else { name };
                differences(member, &whole[name], &format!("{at}/{step}"), found);
            }
        }
        _ => drop(found.insert(at.to_owned())),
    }
}

/// The resource without its `_redacted`, and that member.
async fn read_apart(client: &Client, uri: &str) -> (Value, Value) {
    let mut shown = read(client, uri).await;
    assert!(!shown.to_string().contains("CANARY-"), "{uri}: {shown}");
    let note = shown.as_object_mut().unwrap().shift_remove("_redacted");
    (shown, note.unwrap_or_default())
}

/// A reply of each action with a secret in every kind of position, and the pointers to them.
fn crafted(action: &str) -> (Value, Vec<&'static str>) {
    let labels = json!({"com.docker.compose.project": "blog", "auth": "CANARY-label"});
    match action {
        "environment.list" | "environment.get" => (
            json!({"id": "0", "apiKey": "CANARY-key", "edgeSessionId": "CANARY-edge", "agentSessionId": "CANARY-agent"}),
            vec!["/agentSessionId", "/apiKey", "/edgeSessionId"],
        ),
        "server.app_version" => (
            json!({"releaseUrl": "https://me:CANARY-url@git.example/v3", "notes": ""}),
            vec!["/releaseUrl"],
        ),
        "container.list" => (
            json!({"names": ["web"], "command": "run CANARY-command", "labels": labels, "ports": []}),
            vec!["/command", "/labels/*"],
        ),
        "container.get" => (
            json!({
                "config": {"env": ["TZ=CANARY-env"], "cmd": ["CANARY-cmd"], "healthcheck": {"test": ["CANARY-test"]}},
                "state": {"health": {"log": [{"exitCode": 1, "output": "CANARY-output"}]}},
                "labels": labels,
            }),
            vec![
                "/config/cmd",
                "/config/env/*",
                "/config/healthcheck/test",
                "/labels/*",
                "/state/health/log/*/output",
            ],
        ),
        "project.list" | "project.get" => (
            json!({
                "composeContent": "CANARY-compose",
                "envContent": "A=CANARY-dotenv",
                "runtimeServices": [{"name": "web", "serviceConfig": {"command": ["CANARY-command"]}}],
                "statusReason": null,
            }),
            vec![
                "/composeContent",
                "/envContent",
                "/runtimeServices/*/serviceConfig/command",
            ],
        ),
        _ => (
            json!({"repoTags": ["nginx:1.27"], "labels": labels}),
            vec!["/labels/*"],
        ),
    }
}

#[tokio::test]
async fn each_resource_differs_from_its_revealed_action_in_the_listed_paths_alone() {
    for version in VERSIONS {
        let (_demo, stub, client) = stubbed_of(version, &[]).await;
        for (uri, action, mut params) in data_resources(&project_id(&client, "blog").await) {
            let (item, paths) = crafted(action);
            let is_list = action.ends_with(".list");
            let reply = data(if is_list { json!([item]) } else { item });
            stub.set_rule(move |_| reply.clone());
            let prefix = if is_list { "/items/*" } else { "" };
            let expected: BTreeSet<String> =
                paths.iter().map(|path| format!("{prefix}{path}")).collect();

            let (shown, note) = read_apart(&client, &uri).await;
            assert_eq!(
                (&note["fullValue"], &note["paths"]),
                (&json!(action), &json!(expected)),
                "{version}"
            );
            let placeholder = format!("[redacted: use {action}]");
            assert_eq!(
                shown.to_string().contains(&placeholder),
                action != "server.app_version"
            );

            (params["detail"], params["reveal"]) = (json!("full"), json!(true));
            let whole = client.confirm(action, params).await.value();
            assert_eq!(
                client
                    .confirm(action, note["arguments"].clone())
                    .await
                    .value(),
                whole
            );
            let mut found = BTreeSet::new();
            differences(&shown, &whole, "", &mut found);
            assert_eq!(found, expected, "{uri} on {version}");
        }
    }
}

#[tokio::test]
async fn the_arguments_bring_back_every_item_of_a_list_too_long_for_one_result() {
    for version in VERSIONS {
        let demo = demo_of(version).await;
        let client = server(demo.url())
            .env("ARCANE_MCP_MAX_RESULT_CHARS", "12000")
            .start()
            .await;
        let (shown, note) = read_apart(&client, "arcane://environment/0/containers").await;
        let (mut arguments, mut items) = (note["arguments"].clone(), Vec::new());
        let first = client
            .confirm("container.list", arguments.clone())
            .await
            .value();
        items.extend(first["items"].as_array().unwrap().clone());
        let kept = items.len();
        assert!(
            first["truncated"]
                .as_str()
                .unwrap()
                .contains(&format!("start={kept} and limit={kept}"))
        );
        while items.len() < shown["items"].as_array().unwrap().len() {
            (arguments["start"], arguments["limit"]) = (items.len().into(), kept.into());
            let page = client
                .confirm("container.list", arguments.clone())
                .await
                .value();
            assert!(page["items"][0].is_object());
            items.extend(page["items"].as_array().unwrap().clone());
        }
        let items = Value::from(items);
        assert_eq!(column(&items, "id"), column(&shown["items"], "id"));
        assert!(items.to_string().contains("CANARY-command"));
        assert!(items.to_string().contains("CANARY-label"));
    }
}

#[tokio::test]
async fn no_setting_and_no_log_level_lets_a_secret_out_of_a_resource() {
    for (version, secrets) in VERSIONS.into_iter().zip(["shown", "never"]) {
        let demo = demo_of(version).await;
        let settings = [
            ("ARCANE_MCP_SECRETS", secrets),
            ("ARCANE_MCP_LOG_LEVEL", "trace"),
        ];
        let client = with(server(demo.url()), &settings).start().await;
        for (uri, ..) in data_resources("blog") {
            read_apart(&client, &uri).await;
        }
        for rest in [
            "attic",
            "all",
            "all/containers",
            "all/projects",
            "all/images",
        ] {
            read_apart(&client, &format!("arcane://environment/{rest}")).await;
        }
        assert!(!client.finish().await.1.contains("CANARY-"));
    }
}

#[tokio::test]
async fn names_and_the_rest_of_a_url_stay() {
    let (_demo, client) = connected(&[]).await;
    let web = read(&client, "arcane://environment/0/container/web").await;
    assert!(
        web["config"]["env"]
            .as_array()
            .unwrap()
            .contains(&json!("GH_PAT=[redacted: use container.get]"))
    );
    assert_eq!(web["labels"]["com.docker.compose.project"], "blog");
    assert_eq!(
        read(&client, "arcane://environment/attic").await["apiUrl"],
        "http://attic.home.arpa:3553"
    );
}

#[tokio::test]
async fn the_note_is_there_only_if_something_was_redacted_and_arcane_cannot_forge_it() {
    let (_demo, stub, client) = stubbed(&[]).await;
    assert_eq!(
        read(&client, "arcane://environment/0")
            .await
            .get("_redacted"),
        None
    );
    stub.on(
        "/environments/0",
        data(json!({"id": "0", "_redacted": {"fullValue": "CANARY-forged"}})),
    );
    let (shown, note) = read_apart(&client, "arcane://environment/0").await;
    assert_eq!(
        (shown, &note["paths"]),
        (json!({"id": "0"}), &json!(["/_redacted"]))
    );
}

#[tokio::test]
async fn containers_are_also_redacted_where_arcane_3_repeats_them() {
    let (_demo, stub, client) = stubbed_of("v3.0.0", &[]).await;
    let items = json!([{"id": "1", "command": "CANARY-command"}]);
    let failed = json!([{"environmentId": "7", "message": "no answer from //me:CANARY-url@attic"}]);
    let reply = json!({"success": true, "data": items, "groups": [{"items": items}], "environments": [{"data": items}], "failedEnvironments": failed});
    stub.on("/containers", Act::json(200, &reply));
    let (shown, note) = read_apart(&client, "arcane://environment/0/containers").await;
    let expected = [
        "/environments/*/data/*/command",
        "/failedEnvironments/*/message",
        "/groups/*/items/*/command",
        "/items/*/command",
    ];
    assert_eq!(note["paths"], json!(expected));
    assert_eq!(shown["failedEnvironments"][0]["environmentId"], "7");
}
