//! Work that hangs holds up no other work for ever, and a forbidden step is not taken by another way.

use std::sync::atomic::{AtomicBool, Ordering};

use arcane_demo::{Demo, Options};
use arcane_harness::{Act, Client, Ending, Gate, Stub, ToolResult};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{
    NO_CHECKPOINTS, connected, eventually, running_id, server, stubbed, to_the_end, with, writes,
};
use crate::{is_write, on_writes, read, read_until_it_works, writes_sent};

const SHORT_WAIT: (&str, &str) = ("ARCANE_MCP_WAIT", "300ms");
const NO_TIMEOUT: (&str, &str) = ("ARCANE_MCP_TIMEOUT", "1h");

#[tokio::test]
async fn cancelling_a_write_that_is_never_answered_frees_its_project_for_the_next_edit() {
    let (demo, stub, client) = stubbed(&[SHORT_WAIT, NO_TIMEOUT, NO_CHECKPOINTS]).await;
    on_writes(&stub, stall());
    let first = set_variable(&client, "FIRST").await;
    let holder = running_id(&first).unwrap();
    eventually(async || writes_sent(&stub) == 1).await;
    stub.set_rule(|_| Act::Forward);

    let second = set_variable(&client, "SECOND").await;
    let waiter = running_id(&second).unwrap();
    let holder_id = holder["activityId"].as_str().unwrap();
    eventually(async || {
        let answer = client.act("activity.wait", waiter.clone()).await.value();
        assert_eq!(answer["status"], "running");
        let progress = answer["progress"].as_str().unwrap_or_default();
        ["project.set_env", holder_id]
            .iter()
            .all(|name| progress.contains(name))
    })
    .await;
    assert_eq!(writes_sent(&stub), 1);

    let cancel = client.confirm("activity.cancel", holder).await;
    assert_eq!(
        to_the_end(&client, cancel).await.value()["status"],
        "cancelled"
    );
    to_the_end(&client, first).await.failure("outcome_unknown");
    assert_eq!(to_the_end(&client, second).await.value()["changed"], true);
    let dotenv = demo.project_file("blog", ".env").unwrap();
    assert!(dotenv.contains("SECOND=1"), "{dotenv}");
    assert_eq!(writes_sent(&stub), 2);
}

#[tokio::test]
async fn a_write_that_is_never_answered_frees_its_project_at_the_timeout_of_one_request() {
    let (demo, stub, client) = stubbed(&[("ARCANE_MCP_TIMEOUT", "2s"), NO_CHECKPOINTS]).await;
    read_until_it_works(&stub, &client).await;
    on_writes(&stub, stall());
    // On a busy machine a read may time out first, so each edit is tried until it gets through.
    eventually(async || {
        let result = set_variable(&client, "FIRST").await;
        let was_sent = stub.requests().iter().any(is_write);
        if was_sent {
            result.failure("outcome_unknown");
        }
        was_sent
    })
    .await;
    assert_eq!(writes_sent(&stub), 1);

    stub.set_rule(|_| Act::Forward);
    eventually(async || !set_variable(&client, "SECOND").await.is_error()).await;
    let dotenv = demo.project_file("blog", ".env").unwrap();
    assert!(dotenv.contains("SECOND=1"), "{dotenv}");
}

#[tokio::test]
async fn four_stalled_reads_do_not_block_a_fifth() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_WAIT", "1h"), NO_TIMEOUT]).await;
    let (gate, has_ended) = (Gate::default(), AtomicBool::new(false));
    stub.on("/containers", gate.before(Act::Forward));
    let stalled = async |_| {
        let result = read(&client).await;
        has_ended.store(true, Ordering::Relaxed);
        result
    };
    let fifth = async {
        eventually(async || stub.count("/containers") == 4).await;
        client.act("volume.list", json!({})).await.value();
        assert!(!has_ended.load(Ordering::Relaxed));
        gate.open();
    };
    let (results, ()) = tokio::join!(join_all((0..4).map(stalled)), fifth);
    assert!(results.iter().all(|result| !result.is_error()));
}

#[tokio::test]
async fn with_tagging_excluded_an_upgrade_is_forbidden_and_does_not_tag_by_a_build() {
    let (demo, client) = connected(&[("ARCANE_MCP_EXCLUDE_TOOLS", "image.tag")]).await;
    upgrade(&client, "shop").await.failure("forbidden");
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn where_the_description_has_no_tag_route_an_upgrade_tags_by_a_build() {
    let demo = demo_without_tag_route().await;
    let client = with(server(demo.url()), &[NO_CHECKPOINTS]).start().await;
    assert_upgrades_by_builds(&demo, &client).await;
}

#[tokio::test]
async fn where_the_host_lacks_the_tag_route_an_upgrade_tags_by_a_build() {
    let (demo, stub, client) = stubbed(&[NO_CHECKPOINTS]).await;
    lack_tag_route(&stub);
    assert_upgrades_by_builds(&demo, &client).await;
}

#[tokio::test]
async fn an_exclusion_of_tagging_holds_also_where_there_is_no_tag_route() {
    let demo = demo_without_tag_route().await;
    let launch = server(demo.url()).env("ARCANE_MCP_EXCLUDE_TOOLS", "image.tag");
    upgrade(&launch.start().await, "shop")
        .await
        .failure("forbidden");
    assert_eq!(writes(&demo), [""; 0]);
}

async fn assert_upgrades_by_builds(demo: &Demo, client: &Client) {
    assert_eq!(upgrade(client, "shop").await.value()["outcome"], "upgraded");
    assert_eq!(
        writes(demo),
        ["build-image", "pull-image", "deploy-project"]
    );
    assert_eq!(
        upgrade(client, "notes").await.failure("failed")["outcome"],
        "rolled_back"
    );
    let facts = demo.facts();
    assert_eq!(facts["container/shop-api-1"], "shop:stable v2 up");
    assert_eq!(facts["container/notes-app-1"], "notes:stable v1 up");
}

async fn demo_without_tag_route() -> Demo {
    let mut document: Value =
        serde_json::from_str(arcane_catalog::Generation::V2.built_in()).unwrap();
    let paths = document["paths"].as_object_mut().unwrap();
    let count = paths.len();
    paths.retain(|_, methods| methods["post"]["operationId"] != "tag-image");
    assert_eq!(paths.len(), count - 1);
    let options = Options {
        document: document.to_string().leak(),
        version: "v2.9.0",
    };
    Demo::start(options).await.unwrap()
}

fn lack_tag_route(stub: &Stub) {
    let missing = json!({"success": false, "error": "API endpoint not found"});
    stub.on("/tag", Act::json(404, &missing));
}

async fn upgrade(client: &Client, project: &str) -> ToolResult {
    let params = json!({"projectId": project, "verifySeconds": 0});
    to_the_end(client, client.confirm("project.upgrade", params).await).await
}

async fn set_variable(client: &Client, name: &str) -> ToolResult {
    let params = json!({"projectId": "blog", "set": {name: "1"}});
    client.act("project.set_env", params).await
}

fn stall() -> Act {
    Act::Raw(Vec::new(), Ending::Stall)
}
