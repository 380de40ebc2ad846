//! What SIGTERM does to connections, calls and running work.

use std::time::Duration;

use arcane_demo::API_KEY;
use arcane_harness::{Act, Ending, Era, Gate};
use reqwest::Method;
use serde_json::json;
use tokio::net::TcpStream;

use crate::client::{LEGACY, Messages, Server, served, stubbed};
use crate::support::eventually;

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

async fn terminate(server: &Server) {
    let kill = format!("kill -TERM {}", server.process.pid());
    assert!(
        tokio::process::Command::new("sh")
            .args(["-c", &kill])
            .status()
            .await
            .unwrap()
            .success()
    );
    eventually(async || server.process.stderr().contains("draining")).await;
}
