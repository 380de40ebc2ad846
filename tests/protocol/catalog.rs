//! The catalog as resources: `arcane://tools` and `arcane://tools/{id}`.

use arcane_harness::{Act, Ending};
use serde_json::json;

use crate::requests::*;
use crate::support::*;

#[tokio::test]
async fn each_action_is_listed_with_a_tool_that_exists_and_a_call_that_works() {
    let demo = demo().await;
    let shapes = [
        (
            "arcane_read_action",
            json!({"action": "container.get", "params": {"containerId": "<containerId>"}}),
        ),
        (
            "arcane_container",
            json!({"action": "get", "params": {"containerId": "<containerId>"}}),
        ),
        (
            "arcane_container_get",
            json!({"containerId": "<containerId>"}),
        ),
    ];
    for (surface, (tool, call)) in SURFACES.into_iter().zip(shapes) {
        let client = bound(demo.url(), &[(SURFACE, surface)]).await;
        let actions = read(&client, "arcane://tools").await["actions"].take();
        let names = column(&tools(&client).await, "name");
        assert!(
            column(&actions, "tool")
                .iter()
                .all(|tool| names.contains(tool))
        );

        let entry = actions
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["id"] == "container.get")
            .unwrap();
        assert_eq!(
            (&entry["effect"], &entry["tool"], &entry["call"]),
            (&json!("read"), &json!(tool), &call)
        );
        let filled =
            serde_json::from_str(&call.to_string().replace("<containerId>", "web")).unwrap();
        assert_eq!(client.tool(tool, filled).await.value()["name"], "web");
    }
}

#[tokio::test]
async fn an_entry_has_the_route_of_the_connected_arcane_and_the_whole_schema() {
    for (version, hosts) in VERSIONS.into_iter().zip(["environments", "agents"]) {
        let demo = demo_of(version).await;
        let entry = read(
            &bound(demo.url(), &[]).await,
            "arcane://tools/project.destroy",
        )
        .await;
        assert!(
            entry["route"]
                .as_str()
                .unwrap()
                .starts_with(&format!("DELETE /api/{hosts}/")),
            "{entry}"
        );
        assert!(entry["description"].is_string());
        assert!(entry.get("withheld").is_none());
        assert_eq!(
            (&entry["effect"], &entry["operationId"]),
            (&json!("destructive"), &json!("destroy-project"))
        );
        assert_eq!(entry["required"], json!(["projectId"]));
        assert_eq!(
            entry["inputSchema"]["properties"]["removeVolumes"]["type"],
            "boolean"
        );
    }
}

#[tokio::test]
async fn a_withheld_action_is_not_listed_and_its_entry_says_why() {
    let demo = demo().await;
    for (setting, id, reason) in [
        (READ_ONLY, "project.up", "read-only"),
        ((EXCLUDE, "project.up"), "project.up", EXCLUDE),
        (
            (EXCLUDE, "project.up"),
            "project.upgrade",
            "needs `project.up`",
        ),
        (
            ("ARCANE_MCP_INCLUDE_TOOLS", "volume"),
            "project.up",
            "ARCANE_MCP_INCLUDE_TOOLS",
        ),
        (SAFE_MODE, "podman.list_pods", "this version of Arcane"),
    ] {
        let client = bound(demo.url(), &[setting]).await;
        let ids = column(&read(&client, "arcane://tools").await["actions"], "id");
        assert!(ids.contains(&"volume.list".to_owned()), "{setting:?}");
        assert!(!ids.contains(&id.to_owned()), "{setting:?}");
        let entry = read(&client, &format!("arcane://tools/{id}")).await;
        assert!(
            entry["withheld"].as_str().unwrap().contains(reason),
            "{entry}"
        );
        assert!(entry["tool"].is_null(), "{entry}");
    }
}

#[tokio::test]
async fn the_catalog_can_be_read_while_arcane_is_down() {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.set_rule(|_| Act::Raw(Vec::new(), Ending::Reset));
    assert!(
        column(&read(&client, "arcane://tools").await["actions"], "id")
            .contains(&"project.up".to_owned())
    );
    assert_eq!(
        read(&client, "arcane://tools/project.up").await["effect"],
        "write"
    );
}
