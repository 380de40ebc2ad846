//! How each of the three surfaces takes a call, and that an action behaves the same through all.

use arcane_harness::{Client, Era, ToolResult};
use serde_json::{Value, json};

use crate::requests::*;
use crate::support::answers::yes;
use crate::support::*;

/// Runs an action in the way of the surface. A null `confirm` is what a form sends for none.
async fn run(
    client: &Client,
    surface: &str,
    id: &str,
    mut params: Value,
    confirm: Value,
) -> ToolResult {
    let (domain, verb) = id.split_once('.').unwrap();
    let nested = |action: &str| json!({"action": action, "params": params, "confirm": confirm});
    match surface {
        "dynamic" => client.tool("arcane_execute_action", nested(id)).await,
        "meta" => client.tool(&format!("arcane_{domain}"), nested(verb)).await,
        _ => {
            params["confirm"] = confirm;
            client
                .tool(&format!("arcane_{domain}_{verb}"), params)
                .await
        }
    }
}

async fn stop_web(client: &Client, surface: &str, confirm: Value) -> ToolResult {
    run(
        client,
        surface,
        "container.stop",
        json!({"containerId": "web"}),
        confirm,
    )
    .await
}

#[tokio::test]
async fn a_read_gives_one_result_on_all_surfaces_and_is_audited_with_its_own() {
    let demo = demo().await;
    let mut results = Vec::new();
    let names = [
        "arcane_execute_action",
        "arcane_container",
        "arcane_container_list",
    ];
    for (surface, tool) in SURFACES.into_iter().zip(names) {
        let client = bound(demo.url(), &[(SURFACE, surface)]).await;
        let params = json!({"search": "web", "limit": "1", "fields": "[\"name\"]"});
        results.push(
            run(&client, surface, "container.list", params, Value::Null)
                .await
                .0,
        );
        let record = client.audit_log().await.pop().unwrap();
        assert_eq!(record["surface"], surface);
        assert_eq!(record["tool"], tool);
        assert_eq!(record["action"], "container.list");
    }
    assert_eq!(
        results[0]["structuredContent"]["items"],
        json!([{"name": "db-web"}])
    );
    assert!(results.iter().all(|result| *result == results[0]));
}

#[tokio::test]
async fn a_destructive_action_runs_only_with_a_true_confirm_which_may_come_as_text() {
    for surface in SURFACES {
        for confirm in [json!(true), json!("true")] {
            let demo = demo().await;
            let client = bound(demo.url(), &[(SURFACE, surface)]).await;
            for no in [Value::Null, json!(false), json!("false")] {
                stop_web(&client, surface, no)
                    .await
                    .fails_with(&["needs confirmation"]);
            }
            stop_web(&client, surface, json!("perhaps"))
                .await
                .fails_with(&["`confirm`"]);
            assert!(writes(&demo).is_empty());
            stop_web(&client, surface, confirm).await.value();
            assert_eq!(writes(&demo), ["stop-container"]);
        }
    }
}

#[tokio::test]
async fn the_user_is_asked_on_every_surface_in_both_eras() {
    for (surface, era) in SURFACES
        .into_iter()
        .flat_map(|surface| Era::BOTH.map(|era| (surface, era)))
    {
        for (answer, stops) in [(yes(), 1), (json!({"action": "decline"}), 0)] {
            let demo = demo().await;
            let client = server(demo.url())
                .env(SURFACE, surface)
                .era(era)
                .answering(answer)
                .start()
                .await;
            let result = stop_web(&client, surface, Value::Null).await;
            let seen = (
                client.questions().len(),
                writes(&demo).len(),
                result.is_error(),
            );
            assert_eq!(
                seen,
                (1, stops, stops == 0),
                "{surface} in {era:?}: {}",
                result.text()
            );
        }
    }
}

#[tokio::test]
async fn a_withheld_action_is_refused_with_the_reason_and_safe_mode_sends_nothing() {
    let demo = demo().await;
    for surface in SURFACES {
        for setting in [
            READ_ONLY,
            (EXCLUDE, "container"),
            ("ARCANE_MCP_INCLUDE_TOOLS", "volume"),
        ] {
            let client = bound(demo.url(), &[(SURFACE, surface), setting]).await;
            stop_web(&client, surface, json!(true))
                .await
                .fails_with(&["withheld", setting.0]);
        }
        let client = bound(demo.url(), &[(SURFACE, surface), SAFE_MODE]).await;
        assert_eq!(
            stop_web(&client, surface, json!(true)).await.value()["request"]["method"],
            "POST"
        );
    }
    assert!(writes(&demo).is_empty());
}

#[tokio::test]
async fn params_may_come_as_json_text_but_not_beside_the_action() {
    for (surface, tool) in [
        ("dynamic", "arcane_read_action"),
        ("meta", "arcane_container"),
    ] {
        let (_demo, client) = connected(&[(SURFACE, surface)]).await;
        let get = async |name: &str, value: &str| {
            client
                .tool(tool, json!({"action": "container.get", name: value}))
                .await
        };
        assert_eq!(
            get("params", r#"{"containerId": "web"}"#).await.value()["name"],
            "web"
        );
        get("params", "")
            .await
            .fails_with(&["`containerId` is missing"]);
        get("params", "web")
            .await
            .fails_with(&["`params` must be an object"]);
        get("containerId", "web")
            .await
            .fails_with(&["containerId", "inside `params`"]);
        client.tool(tool, json!({})).await.fails_with(&["`action`"]);
    }
}

#[tokio::test]
async fn a_tool_that_was_approved_for_less_runs_nothing_more() {
    let (demo, client) = connected(&[]).await;
    let restart = json!({"action": "container.restart", "params": {"containerId": "web"}});
    client
        .tool("arcane_read_action", restart.clone())
        .await
        .fails_with(&["not a read"]);
    let reveal = json!({"action": "container.list", "params": {"reveal": true}, "confirm": true});
    client
        .tool("arcane_read_action", reveal)
        .await
        .fails_with(&["`reveal`"]);
    let meta = bound(demo.url(), &[(SURFACE, "meta")]).await;
    meta.tool("arcane_fleet", restart)
        .await
        .fails_with(&["no action"]);
    assert!(writes(&demo).is_empty());
}

#[tokio::test]
async fn an_unknown_tool_or_one_of_another_surface_is_invalid_params() {
    let demo = demo().await;
    let names = [
        "arcane_find_action",
        "arcane_container",
        "arcane_container_list",
    ];
    for (surface, own) in SURFACES.into_iter().zip(names) {
        let client = bound(demo.url(), &[(SURFACE, surface)]).await;
        for name in names
            .into_iter()
            .filter(|name| *name != own)
            .chain(["container.list", ""])
        {
            let error = client
                .request("tools/call", json!({"name": name}))
                .await
                .unwrap_err();
            assert_eq!(error["code"], INVALID_PARAMS, "{name} on {surface}");
        }
    }
}

#[tokio::test]
async fn resources_and_prompts_are_the_same_on_all_surfaces() {
    let demo = demo().await;
    let mut seen = Vec::new();
    for surface in SURFACES {
        let client = bound(demo.url(), &[(SURFACE, surface)]).await;
        let mut answers = vec![
            list(&client, "resources/list", "resources").await,
            list(&client, "resources/templates/list", "resourceTemplates").await,
            list(&client, "prompts/list", "prompts").await,
            read(&client, "arcane://environment/0/project/blog").await,
            column(&read(&client, "arcane://tools").await["actions"], "id").into(),
        ];
        for (name, arguments) in prompt_calls() {
            let result = prompt(&client, name, arguments).await.unwrap();
            // The last paragraph tells how this surface calls an action.
            let (steps, _) = result["messages"][0]["content"]["text"]
                .as_str()
                .unwrap()
                .rsplit_once("\n\n")
                .unwrap();
            answers.push(steps.into());
        }
        seen.push(answers);
    }
    assert!(seen.iter().all(|answers| *answers == seen[0]));
}

#[tokio::test]
async fn find_takes_its_limit_as_text_and_names_a_wrong_argument() {
    let (_demo, client) = connected(&[]).await;
    let find = async |arguments| client.tool("arcane_find_action", arguments).await;
    let answer = find(json!({"query": "restart container", "limit": "1"}))
        .await
        .value();
    assert_eq!(column(&answer["results"], "id"), ["container.restart"]);
    find(json!({})).await.fails_with(&["`query`"]);
    find(json!({"query": "logs", "limit": "many"}))
        .await
        .fails_with(&["`limit`"]);
}
