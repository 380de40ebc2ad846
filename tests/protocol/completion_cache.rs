//! How seldom completions ask Arcane, and what they do when it fails.
//!
//! A slow machine can let a list expire, so a count of calls is held against the time that has passed.

use std::time::{Duration, Instant};

use arcane_harness::{Act, Client, Ending, Gate};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::requests::*;
use crate::support::answers::{data, problem};
use crate::support::*;

const LIFETIME: Duration = Duration::from_secs(5);

fn volume(typed: &str) -> Value {
    completion("backup_volume", "volumeName", typed, json!({}))
}

async fn offers_nothing(client: &Client, params: Value) -> bool {
    complete(client, params).await.is_empty()
}

/// The most calls that one list may have needed since then.
fn calls_allowed(since: Instant) -> usize {
    1 + (since.elapsed().as_secs() / LIFETIME.as_secs()) as usize
}

#[tokio::test]
async fn a_list_or_a_failure_is_kept_for_five_seconds_and_only_calls_are_audited() {
    let keeps = async |reply: Act, outcome: &str| {
        let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_LOG_LEVEL", "trace")]).await;
        stub.on("/volumes", reply);
        let started = Instant::now();
        for typed in ["n", "na", "nas", "typed-by-the-user"] {
            complete(&client, volume(typed)).await;
            assert!(stub.count("/volumes") <= calls_allowed(started));
            sleep(LIFETIME / 5).await;
        }
        let before = stub.count("/volumes");
        sleep(LIFETIME).await;
        assert_eq!(
            offers_nothing(&client, volume("nas")).await,
            outcome == "error"
        );
        assert_eq!(stub.count("/volumes"), before + 1);

        let (_, stderr) = client.finish().await;
        assert!(!stderr.contains("typed-by"));
        let lines = stderr
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let log: Value = lines.filter(|line| line["msg"] == "completion").collect();
        let members = [
            ("surface", "completion"),
            ("tool", "completion/complete"),
            ("action", "volume.list"),
            ("outcome", outcome),
        ];
        for (name, value) in members {
            assert_eq!(column(&log, name), vec![value; before + 1]);
        }
    };
    tokio::join!(
        keeps(Act::Forward, "ok"),
        keeps(problem(500, "not today"), "error")
    );
}

#[tokio::test]
async fn requests_that_arrive_together_share_one_call() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let gate = Gate::default();
    stub.on("/volumes", gate.before(Act::Forward));
    let started = Instant::now();
    let release = async {
        eventually(async || stub.count("/volumes") > 0).await;
        catch_up(&client).await;
        gate.open();
    };
    let (answers, ()) = tokio::join!(
        join_all((0..8).map(|_| complete(&client, volume("nas")))),
        release
    );
    assert_eq!(answers, [["nas"]; 8]);
    assert!(stub.count("/volumes") <= calls_allowed(started));
}

#[tokio::test]
async fn the_call_of_a_cancelled_request_finishes_and_serves_the_next() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let gate = Gate::default();
    stub.on("/volumes", gate.before(Act::Forward));
    let started = Instant::now();
    let (id, _response) = client.begin("completion/complete", volume("n")).await;
    eventually(async || stub.count("/volumes") == 1).await;
    cancel(&client, id).await;
    gate.open();
    eventually(async || client.stderr().contains("\"outcome\"")).await;
    assert!(
        client.stderr().contains("\"outcome\":\"ok\""),
        "{}",
        client.stderr()
    );
    assert_eq!(complete(&client, volume("nas")).await, ["nas"]);
    assert!(stub.count("/volumes") <= calls_allowed(started));
}

#[tokio::test]
async fn a_call_is_given_up_after_ten_seconds_or_a_shorter_action_timeout() {
    let gives_up = async |action_timeout: &str, answer_after: u64, waits_ms: u64| {
        let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_ACTION_TIMEOUT", action_timeout)]).await;
        stub.on(
            "/volumes",
            Act::After(Duration::from_secs(answer_after), Act::Forward.into()),
        );
        assert!(offers_nothing(&client, volume("")).await);
        let record = client.audit_log().await.remove(0);
        assert_eq!(record["outcome"], "error", "{record}");
        assert!(record["durationMs"].as_u64() >= Some(waits_ms), "{record}");
    };
    tokio::join!(gives_up("1h", 12, 10_000), gives_up("1s", 3, 1_000));
}

#[tokio::test]
async fn whatever_fails_at_arcane_gives_an_empty_list() {
    let reset = Act::Raw(Vec::new(), Ending::Reset);
    for (ending, reply) in [
        ("/openapi.json", reset.clone()),
        ("/volumes", reset),
        ("/volumes", problem(401, "invalid API key")),
        ("/volumes", problem(403, "permission denied: volumes:list")),
        (
            "/volumes",
            Act::reply(200, &["Content-Type: text/html"], "<p>Sign in"),
        ),
        ("/volumes", data(json!([null, 1, {"name": {}}]))),
    ] {
        let (_demo, stub, client) = stubbed(&[]).await;
        stub.on(ending, reply.clone());
        assert!(offers_nothing(&client, volume("")).await, "{reply:?}");
        assert!(stub.count(ending) > 0);
    }
}

#[tokio::test]
async fn a_host_that_is_unknown_offline_or_without_swarm_gives_an_empty_list() {
    let (_demo, client) = connected(&[]).await;
    for host in ["nowhere", "attic", "edge", "../0"] {
        let params = completion(
            "rollback_service",
            "serviceId",
            "",
            json!({"environmentId": host}),
        );
        assert!(offers_nothing(&client, params).await, "{host}");
    }
    assert_eq!(
        column(&client.audit_log().await.into(), "outcome"),
        ["error"; 4]
    );
}
