//! The server's side of the dashboard. The page itself is tested in a browser, in `dashboard/test`.

use arcane_demo::API_KEY;
use arcane_harness::{Era, ToolResult};
use serde_json::{Value, json};

use crate::client::{Caller, Server, served};
use crate::support::{column, writes};

const MIME_TYPE: &str = "text/html;profile=mcp-app";
const READ: &str = "arcane_dashboard_read";
const CHANGE: &str = "arcane_dashboard_change";

async fn host(server: &Server, era: Era) -> Caller {
    let caller = server.stranger(era).with("X-API-Key", API_KEY);
    caller
        .declaring("ui", json!({"mimeTypes": [MIME_TYPE]}))
        .greet()
        .await
}

async fn use_tool(caller: &Caller, tool: &str, action: &str, params: Value) -> ToolResult {
    let call = json!({"name": tool, "arguments": {"action": action, "params": params}});
    ToolResult(caller.request("tools/call", call).await)
}

#[tokio::test]
async fn only_a_client_that_shows_apps_gets_the_page_and_its_model_one_more_tool() {
    let (_demo, server) = served(&[]).await;
    for era in Era::BOTH {
        let caller = host(&server, era).await;
        let mut tools = caller.request("tools/list", json!({})).await["tools"].take();
        tools
            .as_array_mut()
            .unwrap()
            .retain(|tool| tool["_meta"]["ui"]["visibility"] != json!(["app"]));
        assert_eq!(column(&tools, "name")[3..], ["arcane_show_dashboard"]);
        let page = caller
            .request(
                "resources/read",
                json!({"uri": tools[3]["_meta"]["ui"]["resourceUri"]}),
            )
            .await;
        assert_eq!(page["contents"][0]["mimeType"], MIME_TYPE);
        let shown = caller
            .request("tools/call", json!({"name": "arcane_show_dashboard"}))
            .await;
        assert!(ToolResult(shown).text().contains("wiki"));

        let plain = server.connect(era, API_KEY).await;
        assert_eq!(plain.tools().await.len(), 3);
        assert!(
            !plain
                .request("resources/list", json!({}))
                .await
                .to_string()
                .contains("ui://")
        );
        assert_eq!(
            plain.exchange("tools/call", json!({"name": CHANGE})).await["error"]["code"],
            -32602
        );
    }
}

#[tokio::test]
async fn the_pages_read_tool_plans_and_can_neither_write_nor_reveal() {
    let (demo, server) = served(&[]).await;
    let caller = host(&server, Era::Modern).await;
    for action in ["project.restart", "project.upgrade", "project.destroy"] {
        let plan = use_tool(
            &caller,
            READ,
            action,
            json!({"projectId": "shop", "confirm": true}),
        )
        .await;
        assert!(plan.value()["safeMode"].is_string(), "{}", plan.text());
    }
    let revealing = json!({"projectId": "blog", "reveal": true, "confirm": true});
    use_tool(&caller, READ, "project.compose", revealing)
        .await
        .fails_with(&["reveal"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn the_page_changes_only_what_it_has_a_button_for_and_the_policy_allows() {
    let (demo, server) = served(&[("ARCANE_MCP_EXCLUDE_TOOLS", "project.upgrade")]).await;
    let (caller, shop) = (
        host(&server, Era::Modern).await,
        json!({"projectId": "shop"}),
    );
    use_tool(&caller, CHANGE, "project.down", shop.clone())
        .await
        .failure("bad_call");
    use_tool(&caller, CHANGE, "project.upgrade", shop.clone())
        .await
        .failure("forbidden");
    let shown = caller
        .request("tools/call", json!({"name": "arcane_show_dashboard"}))
        .await;
    assert_eq!(
        shown["_meta"]["arcane-mcp/dashboard"]["changes"],
        json!(["project.restart", "project.undo"])
    );

    let looking = caller.with("X-Arcane-Read-Only", "true");
    assert!(!looking.tools().await.contains(&CHANGE.to_owned()));
    use_tool(&looking, CHANGE, "project.restart", shop.clone())
        .await
        .failure("forbidden");
    assert_eq!(writes(&demo), [""; 0]);

    use_tool(&caller, CHANGE, "project.restart", shop)
        .await
        .value();
    assert_eq!(server.logged("target").await["tool"], CHANGE);
}
