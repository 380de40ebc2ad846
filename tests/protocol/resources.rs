//! The data resources: what is listed, what a read asks of Arcane, and what it leaves behind.

use arcane_harness::{Client, Era};
use serde_json::{Value, json};

use crate::requests::*;
use crate::support::*;

async fn listed_uris(client: &Client) -> (Vec<String>, Vec<String>) {
    let fixed = list(client, "resources/list", "resources").await;
    let templates = list(client, "resources/templates/list", "resourceTemplates").await;
    (column(&fixed, "uri"), column(&templates, "uriTemplate"))
}

#[tokio::test]
async fn fixed_uris_and_templates_are_listed_apart_without_asking_arcane() {
    let (demo, client) = connected(&[]).await;
    let (fixed, templates) = listed_uris(&client).await;
    let expected = [
        "arcane://environments",
        "arcane://version",
        "arcane://guides/deploy-compose-project",
        "arcane://guides/update-images-safely",
        "arcane://guides/back-up-and-restore-a-volume",
        "arcane://guides/diagnose-an-unhealthy-container",
        "arcane://tools",
    ];
    assert_eq!(fixed, expected);
    let expected = [
        "arcane://environment/{environmentId}",
        "arcane://environment/{environmentId}/containers",
        "arcane://environment/{environmentId}/container/{containerId}",
        "arcane://environment/{environmentId}/projects",
        "arcane://environment/{environmentId}/project/{projectId}",
        "arcane://environment/{environmentId}/images",
        "arcane://tools/{id}",
    ];
    assert_eq!(templates, expected);
    assert!(demo.requests().is_empty());
}

#[tokio::test]
async fn each_resource_shows_the_object_that_its_uri_names() {
    for version in VERSIONS {
        let demo = demo_of(version).await;
        let client = server(demo.url()).start().await;
        let on_host =
            async |rest: &str| read(&client, &format!("arcane://environment/{rest}")).await;

        let hosts = read(&client, "arcane://environments").await;
        assert!(column(&hosts["items"], "id").contains(&"0".to_owned()));
        for name in ["name", "apiUrl", "status"] {
            assert!(
                !column(&hosts["items"], name).contains(&String::new()),
                "{name}"
            );
        }
        let build = read(&client, "arcane://version").await;
        assert_eq!(build["currentVersion"], version);
        assert!(build["updateAvailable"].is_boolean());
        assert_eq!(on_host(EDGE).await["name"], "edge");

        let containers = on_host("0/containers").await;
        let states = column(&containers["items"], "state");
        assert!(states.len() > 20);
        assert!(states.contains(&"exited".to_owned()));
        assert_eq!(containers["counts"]["totalContainers"], states.len());
        let web = on_host("0/container/web").await;
        assert!(web["state"]["health"].is_object());
        assert!(web["mounts"].is_array());
        assert_eq!(
            on_host(&format!("0/container/{}", web["id"].as_str().unwrap())).await["id"],
            web["id"]
        );

        assert_eq!(
            column(&on_host(&format!("{EDGE}/projects")).await["items"], "name"),
            ["blog", "sensors"]
        );
        let blog = on_host(&format!("0/project/{}", project_id(&client, "blog").await)).await;
        assert_eq!(
            (&blog["status"], &blog["serviceCount"]),
            (&json!("running"), &json!(4))
        );
        assert!(
            on_host("0/images").await["items"]
                .to_string()
                .contains("nginx:1.27")
        );
    }
}

#[tokio::test]
async fn a_list_resource_asks_for_everything_while_its_action_keeps_pages_of_20() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_MAX_RESULT_CHARS", "5000")]).await;
    let last_target = || stub.requests().pop().unwrap().target;
    for (uri, action, _) in data_resources("")
        .into_iter()
        .filter(|(_, action, _)| action.ends_with(".list"))
    {
        let whole = read(&client, &uri).await;
        assert!(last_target().contains("limit=-1"), "{uri}");
        assert!(!last_target().contains("archived"), "{uri}");
        assert_eq!(
            whole["pagination"]["totalItems"],
            whole["items"].as_array().unwrap().len()
        );
        client.act(action, json!({})).await.value();
        assert!(last_target().contains("limit=20"), "{action}");
    }
}

#[tokio::test]
async fn reads_carry_the_key_except_that_of_the_version() {
    let (_demo, stub, client) = stubbed(&[]).await;
    read(&client, "arcane://version").await;
    for request in stub.requests() {
        assert_eq!(
            request
                .header("x-api-key")
                .or(request.header("authorization")),
            None
        );
    }
    read(&client, "arcane://environments").await;
    assert_eq!(
        stub.requests().pop().unwrap().header("x-api-key"),
        Some(arcane_demo::API_KEY)
    );
}

#[tokio::test]
async fn a_read_works_with_a_login() {
    let demo = demo().await;
    let login = [
        ("ARCANE_USERNAME", arcane_demo::USERNAME),
        ("ARCANE_PASSWORD", arcane_demo::PASSWORD),
    ];
    let client = with(program().env("ARCANE_URL", demo.url()), &login)
        .start()
        .await;
    assert_eq!(read(&client, "arcane://environment/0").await["id"], "0");
}

#[tokio::test]
async fn a_read_sees_no_more_than_its_key() {
    let (_demo, client) = connected(&[("ARCANE_API_KEY", arcane_demo::NARROW_KEY)]).await;
    assert!(read(&client, "arcane://environment/0/containers").await["items"][0].is_object());
    assert_eq!(
        try_read(&client, "arcane://environment/0/images")
            .await
            .unwrap_err()["code"],
        -40300
    );
}

#[tokio::test]
async fn read_only_mode_safe_mode_and_a_choice_of_tools_keep_every_resource() {
    for mode in [
        READ_ONLY,
        SAFE_MODE,
        ("ARCANE_MCP_INCLUDE_TOOLS", "network"),
    ] {
        let (demo, client) = connected(&[mode]).await;
        let (fixed, templates) = listed_uris(&client).await;
        assert_eq!((fixed.len(), templates.len()), (7, 7));
        for (uri, ..) in data_resources(&project_id(&client, "blog").await) {
            let value = read(&client, &uri).await;
            assert!(
                ["items", "id", "currentVersion"]
                    .iter()
                    .any(|name| value.get(name).is_some()),
                "{uri}"
            );
        }
        assert!(writes(&demo).is_empty());
    }
}

#[tokio::test]
async fn an_excluded_action_takes_its_resource_and_no_other() {
    let demo = demo().await;
    let (fixed, templates) = listed_uris(&server(demo.url()).start().await).await;
    let mut in_order = fixed[..2].iter().chain(&templates);
    for (uri, action, _) in data_resources("blog") {
        let client = server(demo.url()).env(EXCLUDE, action).start().await;
        let (fixed_left, templates_left) = listed_uris(&client).await;
        let left = [fixed_left, templates_left].concat();
        assert_eq!(left.len(), 13, "{action}");
        assert!(!left.contains(in_order.next().unwrap()), "{action}");
        assert_eq!(
            try_read(&client, &uri).await.unwrap_err()["code"],
            INVALID_PARAMS
        );
    }
    assert!(demo.requests().is_empty());
}

#[tokio::test]
async fn contents_are_indented_json_that_nobody_may_cache() {
    let demo = demo().await;
    let client = server(demo.url()).era(Era::Modern).start().await;
    for (uri, ..) in data_resources(&project_id(&client, "blog").await) {
        let result = try_read(&client, &uri).await.unwrap();
        assert_eq!(
            (&result["ttlMs"], &result["cacheScope"]),
            (&json!(0), &json!("private"))
        );
        let value: Value =
            serde_json::from_str(result["contents"][0]["text"].as_str().unwrap()).unwrap();
        let expected =
            json!([{"uri": uri, "mimeType": "application/json", "text": format!("{value:#}")}]);
        assert_eq!(result["contents"], expected);
    }
}

#[tokio::test]
async fn each_read_shows_the_state_of_that_moment() {
    let (_demo, client) = connected(&[]).await;
    let uri = "arcane://environment/0/container/web";
    assert_eq!(read(&client, uri).await["state"]["status"], "running");
    client
        .confirm("container.stop", json!({"containerId": "web"}))
        .await
        .value();
    assert_eq!(read(&client, uri).await["state"]["status"], "exited");
}

#[tokio::test]
async fn each_read_leaves_one_audit_record() {
    let (_demo, client) = connected(&[]).await;
    read(&client, "arcane://environment/0/project/blog").await;
    try_read(&client, "arcane://environment/0/container/nothing")
        .await
        .unwrap_err();
    let log = Value::from(client.audit_log().await);
    assert_eq!(column(&log, "msg"), ["resource read"; 2]);
    assert_eq!(column(&log, "surface"), ["resource"; 2]);
    assert_eq!(column(&log, "tool"), ["resources/read"; 2]);
    assert_eq!(column(&log, "action"), ["project.get", "container.get"]);
    assert_eq!(column(&log, "outcome"), ["ok", "error"]);
}

#[tokio::test]
async fn three_get_actions_end_with_a_link_that_can_be_read() {
    let demo = demo().await;
    for era in [
        Era::Legacy("2025-06-18"),
        Era::Legacy("2025-11-25"),
        Era::Modern,
    ] {
        let client = server(demo.url()).era(era).start().await;
        for (uri, action, params) in data_resources(&project_id(&client, "blog").await) {
            let result = client.act(action, params).await;
            let last = result.0["content"].as_array().unwrap().last().unwrap();
            if action.ends_with(".get") {
                assert_eq!(
                    (&last["type"], &last["uri"]),
                    (&json!("resource_link"), &json!(uri))
                );
                assert_eq!(read(&client, &uri).await["name"], result.value()["name"]);
            } else {
                assert_eq!(last["type"], "text", "{action}");
            }
        }
    }
}

#[tokio::test]
async fn a_link_holds_the_host_that_the_call_ran_on() {
    let (_demo, client) = connected(&[("ARCANE_ENVIRONMENT_ID", "edge")]).await;
    let result = client
        .act("project.get", json!({"projectId": "sensors"}))
        .await;
    let expected = format!(
        "arcane://environment/{EDGE}/project/{}",
        result.value()["id"].as_str().unwrap()
    );
    assert_eq!(result.0["content"][1]["uri"], expected);
}

#[tokio::test]
async fn no_link_goes_to_a_client_from_before_links_or_when_they_are_off() {
    let demo = demo().await;
    for launch in [
        server(demo.url()).era(Era::Legacy("2024-11-05")),
        server(demo.url()).era(Era::Legacy("2025-03-26")),
        server(demo.url()).env("ARCANE_MCP_RESOURCE_LINKS", "false"),
    ] {
        let result = launch
            .start()
            .await
            .act("container.get", json!({"containerId": "web"}))
            .await;
        assert!(!result.is_error());
        assert_eq!(column(&result.0["content"], "type"), ["text"]);
    }
}
