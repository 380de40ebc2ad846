//! What SIGTERM does to connections, calls and running work.

use std::time::Duration;

use arcane_demo::API_KEY;
use arcane_harness::{Act, Ending, Era, Gate, Stub};
use reqwest::Method;
use serde_json::json;
use tokio::net::TcpStream;

use crate::client::{LEGACY, Messages, Server, call, served, stubbed};
use crate::support::{self, eventually, writes};

const PATIENT: (&str, &str) = ("ARCANE_MCP_HTTP_DRAIN_TIMEOUT", "1h");

#[tokio::test]
async fn a_call_in_progress_is_answered_and_new_connections_are_refused() {
    for era in Era::BOTH {
        let (_demo, stub, server) = stubbed(&[PATIENT]).await;
        let gate = Gate::default();
        stub.on("/projects", gate.before(Act::Forward));
        let caller = server.connect(era, API_KEY).await;
        let stop = async {
            eventually(async || stub.count("/projects") == 1).await;
            terminate(&server).await;
            assert!(TcpStream::connect(server.address()).await.is_err());
            gate.open();
        };
        let (projects, ()) = tokio::join!(caller.act("project.list", json!({})), stop);
        assert!(projects.text().contains("blog"));
        assert!(server.process.exited().await.0.success());
    }
}

#[tokio::test]
async fn idle_connections_and_listening_streams_do_not_hold_up_the_stop() {
    let (_demo, server) = served(&[PATIENT, ("ARCANE_MCP_HTTP_CLIENT_TIMEOUT", "1h")]).await;
    let _silent = TcpStream::connect(server.address()).await.unwrap();
    let caller = server.connect(LEGACY, API_KEY).await;
    let mut stream = Messages::of(caller.bare(Method::GET)).await;
    caller.tools().await;
    terminate(&server).await;
    assert_eq!(stream.next().await, None);
    assert!(server.process.exited().await.0.success());
}

#[tokio::test]
async fn work_in_the_background_is_finished_first() {
    let (demo, server) = served(&[PATIENT, ("ARCANE_MCP_WAIT", "10ms")]).await;
    demo.set_deploy_time(Duration::from_secs(2));
    let started = server
        .modern(API_KEY)
        .act("project.up", json!({"projectId": "blog"}))
        .await;
    assert_eq!(started.value()["status"], "running");
    terminate(&server).await;
    let (status, log) = server.process.exited().await;
    assert!(
        status.success() && log.contains(r#""action":"project.up","outcome":"ok""#),
        "{log}"
    );
}

#[tokio::test]
async fn a_prune_whose_client_has_left_is_finished_first() {
    for era in Era::BOTH {
        let (demo, stub, server) = stubbed(&[PATIENT, ("ARCANE_MCP_WAIT", "1h")]).await;
        let caller = server.connect(era, API_KEY).await;
        let spares = ["spare-1", "spare-2", "spare-3"];
        for name in spares {
            caller
                .act("volume.create", json!({"name": name}))
                .await
                .value();
        }
        let gate = Gate::default();
        let held = gate.before(Act::Forward);
        stub.set_rule(move |request| match request.method.as_str() {
            "DELETE" => held.clone(),
            _ => Act::Forward,
        });

        let mut prune = call("volume.prune", json!({"all": true}));
        prune["arguments"]["confirm"] = true.into();
        let request = caller.post("tools/call", prune);
        let waiting = tokio::spawn(async { Messages::of(request).await.next().await });
        eventually(async || !deletions(&stub).is_empty()).await;
        waiting.abort();
        assert!(waiting.await.unwrap_err().is_cancelled());
        // By the time that another connection has been served, the first one's end has arrived.
        server.modern(API_KEY).tools().await;
        terminate(&server).await;
        assert_eq!(writes(&demo).len(), spares.len(), "nothing is deleted yet");
        gate.open();

        let (status, log) = server.process.exited().await;
        assert!(status.success(), "{log}");
        assert!(
            log.contains(r#""action":"volume.prune","outcome":"ok""#),
            "{log}"
        );
        let deleted = deletions(&stub);
        for name in spares {
            assert_eq!(
                deleted.iter().filter(|path| path.ends_with(name)).count(),
                1,
                "{deleted:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_write_that_outlasts_the_drain_is_said_to_have_an_unknown_outcome() {
    let (_demo, stub, server) = stubbed(&[("ARCANE_MCP_HTTP_DRAIN_TIMEOUT", "100ms")]).await;
    stub.on("/restart", Act::Raw(Vec::new(), Ending::Stall));
    let caller = server.modern(API_KEY);
    let stop = async {
        eventually(async || stub.count("/restart") == 1).await;
        terminate(&server).await;
    };
    let (result, ()) = tokio::join!(
        caller.act("container.restart", json!({"containerId": "web"})),
        stop
    );
    result.fails_with(&["stopping", "unknown"]);
    assert!(server.process.exited().await.0.success());
}

/// The paths of the DELETE requests so far.
fn deletions(stub: &Stub) -> Vec<String> {
    stub.requests()
        .iter()
        .filter(|request| request.method == "DELETE")
        .map(|request| request.path().to_owned())
        .collect()
}

async fn terminate(server: &Server) {
    support::terminate(&server.process).await;
    eventually(async || server.process.stderr().contains("draining")).await;
}
