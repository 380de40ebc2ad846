//! Progress streams in the shapes of every Arcane, whole and broken.

use arcane_harness::{Act, Ending, Stub};
use serde_json::{Value, json};

use crate::support::answers::data;
use crate::support::stubbed;
use crate::{
    STREAM, UNKNOWN, assert_recovers, begun, deploy, html, is_write, read_until_it_works,
    writes_sent,
};

const ACTIVITY: &str = r#"{"type":"activity","activityId":"a1"}"#;
const LOG: &str = r#"{"log":"Container forum Creating"}"#;
const DONE: &str = r#"{"done":true}"#;

fn stream(lines: &[&str], ending: Ending) -> Act {
    Act::Raw(begun(&[STREAM], &(lines.join("\n") + "\n")), ending)
}

/// A chunked stream that stops in the middle of a line.
fn cut_after(lines: &[&str]) -> Act {
    let text = lines.join("\n") + "\n{\"lo";
    let chunk = format!("{:x}\r\n{text}\r\n", text.len());
    Act::Raw(
        begun(&[STREAM, "Transfer-Encoding: chunked"], &chunk),
        Ending::Close,
    )
}

fn activity(record: Value) -> Act {
    data(json!({"activity": record, "messages": null}))
}

/// Answers a write with `stream`, and the polls of its activity in turn, the last for good.
fn script(stub: &Stub, stream: Act, mut polls: Vec<Act>) {
    stub.set_rule(move |request| match request.path().ends_with("/a1") {
        true if polls.len() > 1 => polls.remove(0),
        true => polls[0].clone(),
        false if is_write(request) => stream.clone(),
        false => Act::Forward,
    });
}

#[tokio::test]
async fn every_good_ending_is_a_success_with_no_further_question() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let (begin, complete) = (
        r#"{"type":"deploy","phase":"begin"}"#,
        r#"{"type":"deploy","phase":"complete"}"#,
    );
    let endings = [
        stream(&[ACTIVITY, LOG, DONE], Ending::Close),
        stream(&[ACTIVITY, LOG, DONE], Ending::Stall),
        stream(&[LOG, DONE], Ending::Close),
        stream(
            &[ACTIVITY, "", "not JSON", "[]", "{\"done\":true}\r"],
            Ending::Close,
        ),
        stream(&[ACTIVITY, begin, complete], Ending::Close),
        stream(&[begin, complete], Ending::Close),
        stream(
            &[
                r#"{"status":"Pulling fs layer","id":"3f"}"#,
                r#"{"status":"complete"}"#,
            ],
            Ending::Close,
        ),
        stream(
            &[r#"{"status":"Status: Image is up to date for forum:1"}"#],
            Ending::Close,
        ),
    ];
    for (earlier, act) in endings.into_iter().enumerate() {
        script(&stub, act, vec![html(500)]);
        assert_eq!(deploy(&client).await.value()["status"], "deployed");
        assert_eq!((writes_sent(&stub), stub.count("/a1")), (earlier + 1, 0));
    }
}

#[tokio::test]
async fn every_kind_of_error_line_is_a_failure_with_its_cause() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for line in [
        r#"{"error":"no space left"}"#,
        r#"{"error":"\x1b[31mno space left\x1b[0m"}"#,
        r#"{"errorDetail":{"message":"no space left"}}"#,
    ] {
        script(
            &stub,
            stream(&[ACTIVITY, r#"{"phase":"complete"}"#, line], Ending::Stall),
            vec![html(500)],
        );
        assert!(
            !deploy(&client)
                .await
                .fails_with(&["no space left"])
                .text()
                .contains("31m")
        );
    }
    assert_eq!(writes_sent(&stub), 3);
}

#[tokio::test]
async fn a_stream_without_a_last_word_is_settled_by_its_activity() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for act in [
        stream(&[ACTIVITY, LOG], Ending::Close),
        cut_after(&[ACTIVITY, r#"{"phase":"complete"}"#]),
    ] {
        let polls = vec![
            html(502),
            activity(json!({"status": "running"})),
            activity(json!({"status": "success"})),
        ];
        script(&stub, act.clone(), polls);
        assert_eq!(deploy(&client).await.value()["activityId"], "a1");
        script(
            &stub,
            act,
            vec![activity(
                json!({"status": "failed", "error": "port is taken"}),
            )],
        );
        deploy(&client).await.fails_with(&["port is taken"]);
    }
    assert_eq!(writes_sent(&stub), 4);
}

#[tokio::test]
async fn a_broken_stream_that_no_activity_settles_has_an_unknown_outcome() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for act in [
        stream(&[LOG], Ending::Close),
        stream(&[], Ending::Close),
        cut_after(&[LOG]),
    ] {
        script(&stub, act, vec![html(500)]);
        deploy(&client).await.fails_with(&UNKNOWN);
    }
    for poll in [
        Act::Forward,
        Act::json(500, &json!({"detail": "database is locked"})),
        activity(Value::Null),
    ] {
        script(&stub, cut_after(&[ACTIVITY]), vec![poll]);
        deploy(&client)
            .await
            .fails_with(&UNKNOWN)
            .fails_with(&["a1"]);
    }
    assert_eq!(writes_sent(&stub), 6);
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_stream_that_falls_silent_is_settled_by_its_activity() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_TIMEOUT", "2s")]).await;
    read_until_it_works(&stub, &client).await;
    script(
        &stub,
        stream(&[ACTIVITY, LOG], Ending::Stall),
        vec![activity(json!({"status": "success"}))],
    );
    assert_eq!(deploy(&client).await.value()["status"], "deployed");
    assert_eq!(writes_sent(&stub), 1);
}
