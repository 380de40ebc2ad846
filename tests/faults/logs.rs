//! Logs that never end, lose lines, or are too large to keep.

use arcane_harness::{Act, Client, Ending, Stub, ToolResult};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::stubbed;
use crate::{assert_recovers, read_until_it_works};

const CLOSE_FRAME: [u8; 2] = [0x88, 0];

/// WebSocket frames of 50 lines, as Arcane batches them.
fn frames(numbers: impl IntoIterator<Item = i64>, text: impl Fn(i64) -> String) -> Vec<u8> {
    let entry = |seq| {
        let time = Timestamp::from_second(1_800_000_000 + seq)
            .unwrap()
            .to_string();
        json!({"seq": seq, "level": "stdout", "message": text(seq), "timestamp": time})
    };
    let frame = |batch: &[i64]| {
        let payload = batch
            .iter()
            .copied()
            .map(entry)
            .collect::<Value>()
            .to_string();
        [
            &[0x81, 127],
            &(payload.len() as u64).to_be_bytes()[..],
            payload.as_bytes(),
        ]
        .concat()
    };
    Vec::from_iter(numbers).chunks(50).flat_map(frame).collect()
}

fn numbered(seq: i64) -> String {
    format!("line {seq}.")
}

fn serve(stub: &Stub, act: Act) {
    stub.on("/logs", Act::Upgraded(act.into()));
}

fn closed(frames: Vec<u8>) -> Act {
    Act::Raw([frames, CLOSE_FRAME.into()].concat(), Ending::Stall)
}

async fn logs(client: &Client, mut params: Value) -> ToolResult {
    params["containerId"] = "web".into();
    client.act("container.logs", params).await
}

#[tokio::test]
async fn an_endless_log_ends_at_the_tail_or_at_the_timeout() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_TIMEOUT", "2s")]).await;
    read_until_it_works(&stub, &client).await;
    serve(&stub, Act::Endless(frames(1..=50, numbered)));
    assert!(
        logs(&client, json!({"tail": 50}))
            .await
            .text()
            .contains("line 50.")
    );
    let searched = logs(&client, json!({"grep": "absent"})).await.value();
    assert!(
        searched["note"]
            .as_str()
            .unwrap()
            .contains("ARCANE_MCP_TIMEOUT"),
        "{searched}"
    );
    read_until_it_works(&stub, &client).await;
}

#[tokio::test]
async fn lost_lines_are_counted() {
    let (_demo, stub, client) = stubbed(&[]).await;
    serve(&stub, closed(frames((1..=10).chain(41..=60), numbered)));
    let result = logs(&client, json!({"grep": "line 20"})).await.value();
    assert!(
        result["note"].as_str().unwrap().contains("lost 30 lines"),
        "{result}"
    );
}

#[tokio::test]
async fn a_log_that_is_cut_in_a_burst_says_so() {
    let (_demo, stub, client) = stubbed(&[]).await;
    serve(&stub, Act::Raw(frames(1..=100, numbered), Ending::Close));
    let result = logs(&client, json!({"grep": "absent"})).await.value();
    assert!(
        result["note"].as_str().unwrap().contains("may be lost"),
        "{result}"
    );
}

#[tokio::test]
async fn a_search_gives_context_from_a_log_too_large_to_keep() {
    let (_demo, stub, client) =
        stubbed(&[("ARCANE_MCP_TIMEOUT", "10m"), ("ARCANE_MCP_WAIT", "10m")]).await;
    let padding = "x".repeat(3_000);
    serve(
        &stub,
        closed(frames(1..=4_000, |seq| format!("line {seq}. {padding}"))),
    );
    let result = logs(&client, json!({"grep": r"line 3500\.", "context": 1}))
        .await
        .value();
    let lines = result["lines"].as_array().unwrap();
    assert_eq!(
        (&result["matches"], &result["linesSearched"], lines.len()),
        (&json!(1), &json!(4_000), 3)
    );
    for (line, seq) in lines.iter().zip(3_499..) {
        assert!(line.as_str().unwrap().contains(&numbered(seq)));
    }
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_frame_that_is_too_large_is_refused_by_its_header() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let header = [&[0x81, 127], &((16_u64 << 20) + 1).to_be_bytes()[..]].concat();
    serve(&stub, Act::Raw(header, Ending::Stall));
    logs(&client, json!({}))
        .await
        .fails_with(&["limit of 16 MiB"]);
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_very_long_line_is_cut_but_keeps_its_match() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let padding = "x ".repeat(5_000);
    serve(
        &stub,
        closed(frames([1], |_| format!("start {padding}needle {padding}"))),
    );
    for (params, kept) in [(json!({}), "start"), (json!({"grep": "needle"}), "needle")] {
        let result = logs(&client, params).await.value();
        let (_time, text) = result["lines"][0]
            .as_str()
            .unwrap()
            .split_once(' ')
            .unwrap();
        let text = text.strip_suffix('…').expect("a mark where it was cut");
        assert!(text.contains(kept), "{text}");
        assert!(text.chars().count() <= 4_000, "{text}");
    }
}

#[tokio::test]
async fn a_silent_log_is_not_taken_for_an_empty_one() {
    let (_demo, stub, client) = stubbed(&[]).await;
    serve(&stub, Act::Raw(Vec::new(), Ending::Stall));
    let result = logs(&client, json!({"grep": "ERROR"})).await;
    assert!(result.text().contains("empty or slow"), "{}", result.text());
}

#[tokio::test]
async fn a_source_that_is_silent_or_fails_is_named_and_hides_no_other() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let id = async |name: &str| {
        let container = client.act(
            "container.get",
            json!({"containerId": name, "detail": "full"}),
        );
        container.await.value()["id"].as_str().unwrap().to_owned()
    };
    let (silent, refused) = (id("photos-redis-1").await, id("photos-database-1").await);
    stub.set_rule(move |request| match request.path().strip_suffix("/logs") {
        Some(path) if path.ends_with(&silent) => {
            Act::Upgraded(Act::Raw(Vec::new(), Ending::Stall).into())
        }
        Some(path) if path.ends_with(&refused) => {
            Act::json(403, &json!({"detail": "permission denied"}))
        }
        _ => Act::Forward,
    });
    for params in [
        json!({"projectId": "photos", "grep": "FATAL"}),
        json!({"projectId": "photos"}),
    ] {
        let result = client.act("project.logs", params).await;
        for part in [
            "server| stderr: FATAL",
            "redis: No line came",
            "database: Not read",
        ] {
            assert!(result.text().contains(part), "{}", result.text());
        }
    }
}

#[tokio::test]
async fn an_error_after_a_progress_bar_is_a_line_of_its_own() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let bar: String = (1..=100)
        .map(|done| format!("copying [{:100}] {done}%\r", "#".repeat(done)))
        .collect();
    serve(
        &stub,
        closed(frames([1], |_| {
            format!("{bar}ERROR no space left on device")
        })),
    );
    let lines = logs(&client, json!({})).await.value()["lines"].take();
    let [bar, error] = [0, 1].map(|index| lines[index].as_str().unwrap());
    assert!(
        bar.ends_with("100%") && error.ends_with("on device"),
        "{lines}"
    );
    assert_eq!(
        logs(&client, json!({"grep": " 37%"})).await.value()["matches"],
        1
    );
}

#[tokio::test]
async fn a_line_that_docker_has_cut_up_is_searched_and_scrubbed_whole() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let (padding, stamp) = ("x ".repeat(8_185), "2027-01-15T08:00:01.000000000Z");
    serve(
        &stub,
        closed(frames([1], |_| {
            format!("{padding}needle CANARY-{stamp} inline-env end")
        })),
    );
    let found = logs(&client, json!({"grep": r"needle \[redacted.*\] end"})).await;
    assert_eq!(found.value()["matches"], 1, "{}", found.text());
    assert_eq!(
        logs(&client, json!({"grep": "inline-env"})).await.value()["matches"],
        0
    );
}

#[tokio::test]
async fn a_short_log_takes_one_socket() {
    let (_demo, stub, client) = stubbed(&[]).await;
    for params in [
        json!({}),
        json!({"grep": "x"}),
        json!({"since": "2999-01-01"}),
    ] {
        logs(&client, params).await.value();
    }
    assert_eq!(stub.count("/logs"), 3);
}
