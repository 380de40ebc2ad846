//! Confirmation, progress and cancellation over HTTP, in both eras and across replicas.

use std::time::Duration;

use arcane_demo::API_KEY;
use arcane_harness::{Act, Ending, Era, Gate, ToolResult};
use reqwest::Method;
use serde_json::json;

use crate::client::{LEGACY, Messages, Server, answered, call, served, status, stop_web, stubbed};
use crate::support::answers::yes;
use crate::support::{self, eventually, writes};

#[tokio::test]
async fn a_modern_client_gets_plain_json_and_no_session() {
    let (_demo, server) = served(&[]).await;
    let request = server
        .modern(API_KEY)
        .post("tools/call", call("container.list", json!({})));
    let response = request.send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/json");
    assert!(!response.headers().contains_key("mcp-session-id"));
}

#[tokio::test]
async fn a_legacy_client_is_asked_on_the_calls_own_stream() {
    let (demo, server) = served(&[]).await;
    let caller = server
        .stranger(LEGACY)
        .with("X-API-Key", API_KEY)
        .showing_forms()
        .greet()
        .await;
    for (answer, stops) in [(json!({"action": "accept", "content": {}}), 0), (yes(), 1)] {
        let mut stream = Messages::of(caller.post("tools/call", stop_web())).await;
        let question = stream.next().await.unwrap();
        assert_eq!(question["method"], "elicitation/create");
        caller
            .tell(json!({"id": question["id"], "result": answer}))
            .await;
        assert_eq!(
            ToolResult(stream.next().await.unwrap()["result"].take()).is_error(),
            stops == 0
        );
        assert_eq!(writes(&demo).len(), stops);
    }
}

#[tokio::test]
async fn a_client_that_shows_no_forms_is_sent_none() {
    let (demo, server) = served(&[]).await;
    for era in Era::BOTH {
        let caller = server.connect(era, API_KEY).await;
        ToolResult(caller.request("tools/call", stop_web()).await).fails_with(&["confirm"]);
    }
    assert!(writes(&demo).is_empty());
}

#[tokio::test]
async fn replicas_that_share_the_signing_key_share_a_confirmation() {
    let shared = [(
        "ARCANE_MCP_SIGNING_KEY",
        "the same thirty-two characters, or more",
    )];
    let (demo, first) = served(&shared).await;
    let second = Server::start(support::server(demo.url()), &shared).await;
    let unrelated = Server::start(support::server(demo.url()), &[]).await;
    let send = async |server: &Server, params| {
        server
            .modern(API_KEY)
            .showing_forms()
            .request("tools/call", params)
            .await
    };

    let repeat = answered(stop_web(), &send(&first, stop_web()).await);
    assert_eq!(
        send(&unrelated, repeat.clone()).await["resultType"],
        "input_required"
    );
    assert!(writes(&demo).is_empty());
    assert!(!ToolResult(send(&second, repeat).await).is_error());
    assert_eq!(writes(&demo), ["stop-container"]);
}

#[tokio::test]
async fn a_yes_that_is_replayed_on_another_replica_takes_nothing_that_was_not_shown() {
    let shared = [(
        "ARCANE_MCP_SIGNING_KEY",
        "the same thirty-two characters, or more",
    )];
    let (demo, first) = served(&shared).await;
    let second = Server::start(support::server(demo.url()), &shared).await;
    let [here, there] = [&first, &second].map(|server| server.modern(API_KEY).showing_forms());
    let plain = first.modern(API_KEY);
    let confirmed = async |action, mut params: serde_json::Value| {
        params["confirm"] = true.into();
        plain.act(action, params).await.value();
    };
    let replay_after =
        async |call: serde_json::Value, meanwhile: &[(&'static str, serde_json::Value)]| {
            let repeat = answered(call.clone(), &here.request("tools/call", call).await);
            ToolResult(here.request("tools/call", repeat.clone()).await).value();
            for (action, params) in meanwhile {
                confirmed(action, params.clone()).await;
            }
            let writes_before = writes(&demo);
            assert_eq!(
                there.request("tools/call", repeat).await["resultType"],
                "input_required"
            );
            assert_eq!(writes(&demo), writes_before);
        };

    // The file that would be replaced is no longer the one in the diff.
    let replace = call(
        "project.update",
        json!({"projectId": "notes", "envContent": "PORT=1\n"}),
    );
    let edit = json!({"projectId": "notes", "set": {"PORT": "2"}});
    replay_after(replace, &[("project.set_env", edit)]).await;

    // A new container has the name of the one that was shown.
    let blog = json!({"projectId": "blog"});
    let delete = call(
        "container.delete",
        json!({"containerId": "shop-api-1", "force": true}),
    );
    replay_after(delete, &[("project.up", json!({"projectId": "shop"}))]).await;

    // The same words now mean another checkpoint, since the undo has made one.
    confirmed("checkpoint.create", blog.clone()).await;
    confirmed(
        "checkpoint.restore",
        json!({"checkpointId": "blog.1", "data": true}),
    )
    .await;
    replay_after(call("project.undo", blog), &[]).await;
}

#[tokio::test]
async fn progress_arrives_while_the_work_goes_on() {
    let (demo, server) = served(&[("ARCANE_MCP_WAIT", "1h")]).await;
    demo.set_deploy_time(Duration::from_secs(2));
    for era in Era::BOTH {
        let mut params = call("project.up", json!({"projectId": "blog"}));
        params["_meta"] = json!({"progressToken": "mine"});
        let mut stream = Messages::of(
            server
                .connect(era, API_KEY)
                .await
                .post("tools/call", params),
        )
        .await;
        let mut last = stream.next().await.unwrap();
        assert_eq!(last["params"]["progressToken"], "mine", "{last}");
        while let Some(message) = stream.next().await {
            last = message;
        }
        assert_eq!(
            ToolResult(last["result"].take()).value()["status"],
            "deployed"
        );
    }
}

#[tokio::test]
async fn a_legacy_client_whose_stream_broke_gets_its_result_on_coming_back() {
    let (_demo, stub, server) = stubbed(&[]).await;
    let gate = Gate::default();
    stub.on("/projects", gate.before(Act::Forward));
    let caller = server.connect(LEGACY, API_KEY).await;
    let mut broken = caller
        .post("tools/call", call("project.list", json!({})))
        .send()
        .await
        .unwrap();
    let first_event = String::from_utf8(broken.chunk().await.unwrap().unwrap().into()).unwrap();
    drop(broken);
    let id = first_event
        .lines()
        .find_map(|line| line.strip_prefix("id: "))
        .unwrap();
    let mut resumed = Messages::of(caller.with("Last-Event-ID", id).bare(Method::GET)).await;
    gate.open();
    assert!(
        ToolResult(resumed.next().await.unwrap()["result"].take())
            .text()
            .contains("blog")
    );
}

#[tokio::test]
async fn a_modern_client_cancels_by_leaving_and_a_legacy_one_by_saying_so() {
    for era in Era::BOTH {
        let (_demo, stub, server) =
            stubbed(&[("ARCANE_MCP_WAIT", "1h"), ("ARCANE_MCP_TIMEOUT", "1h")]).await;
        stub.on("/projects", Act::Raw(Vec::new(), Ending::Stall));
        let caller = server.connect(era, API_KEY).await;
        let mut params = call("project.list", json!({}));
        params["id"] = "slow".into();
        let request = caller.post("tools/call", params);
        let waiting = tokio::spawn(async { Messages::of(request).await.next().await });
        eventually(async || stub.count("/projects") == 1).await;
        match era {
            Era::Modern => waiting.abort(),
            Era::Legacy(_) => caller
                .tell(json!({"method": "notifications/cancelled", "params": {"requestId": "slow"}}))
                .await,
        }
        assert_eq!(server.logged("outcome").await["outcome"], "cancelled");
    }
}

#[tokio::test]
async fn a_write_is_finished_and_logged_after_its_client_has_left() {
    let (demo, stub, server) = stubbed(&[]).await;
    let gate = Gate::default();
    stub.on("/restart", gate.before(Act::Forward));
    let caller = server.modern(API_KEY);
    let waiting = tokio::spawn(
        caller
            .post(
                "tools/call",
                call("container.restart", json!({"containerId": "web"})),
            )
            .send(),
    );
    eventually(async || stub.count("/restart") == 1).await;
    waiting.abort();
    // By the time that another connection has been served, the first one's end has arrived.
    assert_eq!(status(server.modern(API_KEY).listing()).await, 200);
    gate.open();
    assert_eq!(server.logged("outcome").await["outcome"], "ok");
    assert_eq!(writes(&demo), ["restart-container"]);
}
