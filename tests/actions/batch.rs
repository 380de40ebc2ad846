//! `batch.run`: each call meets the checks that it would meet alone, and the answer tells of each.

use arcane_harness::{Act, Gate, ToolResult};
use serde_json::{Value, json};

use crate::support::answers::problem;
use crate::support::{column, connected, eventually, stubbed, writes};

const COMPOSE: &str = "services:\n  web:\n    image: nginx:1.27\n";

/// The arguments of a batch.
pub fn batch(calls: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let call = |(action, params)| json!({"action": action, "params": params});
    json!({"calls": calls.into_iter().map(call).collect::<Value>()})
}

pub fn new_volume(name: &str) -> (&'static str, Value) {
    ("volume.create", json!({"name": name}))
}

pub fn stop(container: &str) -> (&'static str, Value) {
    ("container.stop", json!({"containerId": container}))
}

fn set_variable(name: &str, value: &str) -> (&'static str, Value) {
    (
        "project.set_env",
        json!({"projectId": "blog", "set": {name: value}}),
    )
}

fn two_reads() -> Value {
    batch([("container.list", json!({})), ("volume.list", json!({}))])
}

fn statuses(result: &ToolResult) -> Vec<String> {
    let results = &result.0["structuredContent"]["results"];
    assert!(results.is_array(), "{}", result.text());
    column(results, "status")
}

#[tokio::test]
async fn reads_run_side_by_side_and_answer_in_the_order_of_the_calls() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let gate = Gate::default();
    stub.on("/containers", gate.before(Act::Forward));
    let overtake = async {
        eventually(async || stub.count("/volumes") == 1).await;
        gate.open();
    };
    let (result, ()) = tokio::join!(client.act("batch.run", two_reads()), overtake);
    let results = &result.value()["results"];
    assert_eq!(column(results, "action"), ["container.list", "volume.list"]);
    assert_eq!(statuses(&result), ["done", "done"]);
    assert!(column(&results[1]["result"]["items"], "name").contains(&"blog_data".to_owned()));
}

#[tokio::test]
async fn a_read_that_fails_does_not_sink_the_other_reads() {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.on("/containers", problem(403, "permission denied"));
    let result = client.act("batch.run", two_reads()).await;
    assert_eq!(statuses(&result), ["failed", "done"]);
    assert_eq!(
        result.value()["results"][0]["result"]["fault"],
        "permission"
    );
}

#[tokio::test]
async fn the_read_tool_runs_a_batch_of_reads_but_none_that_writes_or_reveals() {
    let (demo, client) = connected(&[]).await;
    let read = async |params: Value| {
        let arguments = json!({"action": "batch.run", "params": params});
        client.tool("arcane_read_action", arguments).await
    };
    assert_eq!(statuses(&read(two_reads()).await), ["done", "done"]);

    let list = ("volume.list", json!({}));
    let reveal = json!({"containerId": "web", "reveal": true, "confirm": true});
    let mut revealing_all = batch([("container.get", json!({"containerId": "web"}))]);
    (revealing_all["reveal"], revealing_all["confirm"]) = (true.into(), true.into());
    for params in [
        batch([list.clone(), new_volume("fresh")]),
        batch([list, ("container.get", reveal)]),
        revealing_all,
    ] {
        let result = read(params).await;
        result.failure("bad_call");
        result.fails_with(&["arcane_execute_action"]);
    }
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn read_only_mode_runs_a_batch_of_reads_and_no_other() {
    let (demo, client) = connected(&[("ARCANE_MCP_READ_ONLY", "true")]).await;
    assert_eq!(
        statuses(&client.act("batch.run", two_reads()).await),
        ["done", "done"]
    );
    let writing = batch([("volume.list", json!({})), new_volume("fresh")]);
    client
        .confirm("batch.run", writing)
        .await
        .failure("forbidden");
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn nothing_runs_if_one_call_cannot_be_planned() {
    let (demo, client) =
        connected(&[("ARCANE_MCP_EXCLUDE_TOOLS", "container.restart, project.up")]).await;
    let applied = json!({"projectId": "shop", "set": {"A": "1"}, "apply": true});
    for (call, fault) in [
        (("container.explode", json!({})), "bad_call"),
        (
            (
                "container.start",
                json!({"containerId": "web", "colour": 1}),
            ),
            "bad_call",
        ),
        (("container.start", json!({})), "bad_call"),
        (
            ("project.down", json!({"projectId": "nowhere"})),
            "not_found",
        ),
        (
            (
                "project.create",
                json!({"name": "blog", "composeContent": COMPOSE}),
            ),
            "refused",
        ),
        (
            ("container.restart", json!({"containerId": "web"})),
            "forbidden",
        ),
        (("project.set_env", applied), "forbidden"),
        (
            set_variable("DB_PASSWORD", "[redacted: needs reveal]"),
            "refused",
        ),
        (("batch.run", batch([new_volume("inner")])), "bad_call"),
        ((" batch.run ", batch([new_volume("inner")])), "bad_call"),
    ] {
        let result = client
            .confirm("batch.run", batch([new_volume("fresh"), call]))
            .await;
        result.failure(fault);
        result.fails_with(&["call 2"]);
    }
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_batch_reaches_no_action_outside_the_inclusion_list() {
    let (demo, client) =
        connected(&[("ARCANE_MCP_INCLUDE_TOOLS", "batch.run, volume.create")]).await;
    for outside in [stop("web"), ("container.list", json!({}))] {
        let params = batch([new_volume("fresh"), outside]);
        client
            .confirm("batch.run", params)
            .await
            .failure("forbidden");
    }
    assert_eq!(writes(&demo), [""; 0]);
    client
        .act("batch.run", batch([new_volume("fresh")]))
        .await
        .value();
    assert_eq!(writes(&demo), ["create-volume"]);
}

#[tokio::test]
async fn a_batch_has_from_one_to_fifty_calls() {
    let (demo, client) = connected(&[]).await;
    let creates = |count| batch((0..count).map(|n| new_volume(&format!("fresh-{n}"))));
    for count in [0, 51] {
        client
            .act("batch.run", creates(count))
            .await
            .failure("bad_call");
    }
    assert_eq!(writes(&demo), [""; 0]);
    assert_eq!(
        client.act("batch.run", creates(50)).await.value()["done"],
        50
    );
}

#[tokio::test]
async fn writes_run_in_order_and_stop_at_the_first_failure() {
    let (demo, stub, client) = stubbed(&[]).await;
    stub.on("/stop", problem(500, "it will not stop"));
    let calls = [
        new_volume("first"),
        ("volume.get", json!({"volumeName": "first"})),
        ("container.restart", json!({"containerId": "wiki"})),
        stop("web"),
        ("volume.list", json!({})),
        new_volume("last"),
    ];
    let result = client.confirm("batch.run", batch(calls)).await;
    assert_eq!(
        statuses(&result),
        ["done", "done", "done", "failed", "skipped", "skipped"]
    );
    let answer = result.failure("failed");
    assert_eq!(
        ["done", "failed", "skipped"].map(|name| &answer[name]),
        [3, 1, 2]
    );
    result.fails_with(&["it will not stop"]);
    assert_eq!(writes(&demo), ["create-volume", "restart-container"]);
}

#[tokio::test]
async fn a_name_that_an_earlier_call_took_is_refused() {
    let (demo, client) = connected(&[]).await;
    let project = (
        "project.create",
        json!({"name": "twin", "composeContent": COMPOSE}),
    );
    for call in [project, new_volume("twin")] {
        let result = client.act("batch.run", batch([call.clone(), call])).await;
        result.failure("refused");
        assert_eq!(statuses(&result), ["done", "failed"]);
    }
    assert_eq!(writes(&demo), ["create-project", "create-volume"]);
}

#[tokio::test]
async fn two_edits_of_one_file_both_take_effect() {
    let (demo, client) = connected(&[]).await;
    let before = demo.project_file("blog", ".env").unwrap();
    let edits = batch([set_variable("FIRST", "1"), set_variable("SECOND", "2")]);
    client.act("batch.run", edits).await.value();
    let after = demo.project_file("blog", ".env").unwrap();
    assert_eq!(after, before + "FIRST=1\nSECOND=2\n");
}

#[tokio::test]
async fn a_prune_takes_no_volume_that_an_earlier_call_set_free() {
    let calls = batch([
        ("project.down", json!({"projectId": "blog"})),
        ("volume.prune", json!({"all": true})),
    ]);
    for is_previewed in [true, false] {
        let (demo, client) = connected(&[crate::support::NO_CHECKPOINTS]).await;
        if is_previewed {
            client
                .act("batch.run", calls.clone())
                .await
                .fails_with(&["nas"]);
        }
        let answer = client.confirm("batch.run", calls.clone()).await.value();
        assert_eq!(answer["results"][1]["result"]["deleted"], json!(["nas"]));
        assert_eq!(writes(&demo), ["down-project", "remove-volume"]);
        assert_eq!(
            demo.volume_file("blog_data", "posts.db").unwrap(),
            "post 1\n"
        );
    }
}

#[tokio::test]
async fn data_that_an_earlier_call_put_in_an_anonymous_volume_stops_a_deploy() {
    let (demo, client) = connected(&[]).await;
    let fill = json!({"containerId": "blog-worker-1", "command": "echo mine > /scratch/only"});
    let calls = [
        ("container.exec", fill),
        (
            "project.up",
            json!({"projectId": "blog", "verifySeconds": 0}),
        ),
    ];
    let result = client.confirm("batch.run", batch(calls)).await;
    result.failure("refused");
    assert_eq!(statuses(&result), ["done", "failed"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn safe_mode_shows_every_step_and_sends_none() {
    let (demo, client) = connected(&[("ARCANE_MCP_SAFE_MODE", "true")]).await;
    let calls = [
        new_volume("fresh"),
        set_variable("TOKEN", "CANARY-given"),
        stop("web"),
        ("volume.prune", json!({"all": true})),
    ];
    let result = client.act("batch.run", batch(calls)).await;
    assert_eq!(
        column(&result.value()["steps"], "action"),
        [
            "volume.create",
            "project.update",
            "container.stop",
            "volume.delete"
        ]
    );
    assert!(
        !result.0.to_string().contains("CANARY-"),
        "{}",
        result.text()
    );
    assert_eq!(writes(&demo), [""; 0]);
    assert_eq!(
        statuses(&client.act("batch.run", two_reads()).await),
        ["done", "done"]
    );
}

#[tokio::test]
async fn a_reveal_in_one_call_unmasks_no_other() {
    let (_demo, client) = connected(&[]).await;
    let masked = (
        "container.get",
        json!({"containerId": "web", "detail": "full"}),
    );
    let revealed = json!({"containerId": "web", "detail": "full", "reveal": true});
    let calls = batch([masked.clone(), ("container.get", revealed), masked]);
    let refusal = client.act("batch.run", calls.clone()).await;
    refusal.failure("unconfirmed");
    assert!(!refusal.0.to_string().contains("CANARY-"));

    let answer = client.confirm("batch.run", calls).await.value();
    let shows = |index: usize| answer["results"][index].to_string().contains("CANARY-");
    assert_eq!([0, 1, 2].map(shows), [false, true, false]);
}

#[tokio::test]
async fn a_reveal_in_one_call_unmasks_no_other_when_the_batch_then_fails() {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.on("/stop", problem(500, "it will not stop"));
    let calls = batch([
        (
            "container.get",
            json!({"containerId": "web", "detail": "full", "reveal": true}),
        ),
        ("project.compose", json!({"projectId": "blog"})),
        stop("wiki"),
    ]);
    let answer = client.confirm("batch.run", calls).await.failure("failed");
    let shows = |index: usize| answer["results"][index].to_string().contains("CANARY-");
    assert_eq!([0, 1].map(shows), [true, false]);
}

#[tokio::test]
async fn each_call_has_its_own_fields_and_its_own_host() {
    let (_demo, client) = connected(&[]).await;
    let mut params = batch([
        (
            "container.get",
            json!({"containerId": "web", "fields": "image", "environmentId": "0"}),
        ),
        ("project.list", json!({"fields": "name"})),
    ]);
    params["environmentId"] = "edge".into();
    let results = &client.act("batch.run", params).await.value()["results"];
    assert_eq!(results[0]["result"], json!({"image": "nginx:1.27"}));
    assert_eq!(
        results[1]["result"]["items"],
        json!([{"name": "blog"}, {"name": "sensors"}])
    );
}

#[tokio::test]
async fn a_result_keeps_within_its_limit_and_still_has_the_status_of_every_call() {
    let list = ("container.list", json!({"detail": "full"}));
    for (limit, count) in [(8_000, 5), (8_000, 50), (40_000, 50)] {
        let setting = limit.to_string();
        let (_demo, stub, client) = stubbed(&[("ARCANE_MCP_MAX_RESULT_CHARS", &setting)]).await;
        stub.on("/stop", problem(500, "it will not stop"));
        for (last, status) in [(list.clone(), "done"), (stop("web"), "failed")] {
            let calls = vec![list.clone(); count - 1].into_iter().chain([last]);
            let result = client.confirm("batch.run", batch(calls)).await;
            for form in [result.text(), &result.0["structuredContent"].to_string()] {
                let size = form.chars().count();
                assert!(size <= limit, "{count} calls take {size} of {limit}");
            }
            let mut expected = vec!["done"; count - 1];
            expected.push(status);
            assert_eq!(statuses(&result), expected, "with a limit of {limit}");
            assert_eq!(
                result.text().contains("it will not stop"),
                status == "failed"
            );
        }
    }
}

#[tokio::test]
async fn each_call_has_an_audit_record_without_its_values() {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.on("/stop", problem(500, "it will not stop"));
    let calls = [
        ("container.list", json!({"search": "private-search"})),
        set_variable("PRIVATE_NAME", "private-value"),
        stop("web"),
    ];
    client
        .confirm("batch.run", batch(calls))
        .await
        .failure("failed");
    let log = client.audit_log().await;
    let of_kind = |kind: &str| -> Value {
        log.iter()
            .filter(|record| record["msg"] == kind)
            .cloned()
            .collect()
    };
    let calls = of_kind("batch call");
    assert_eq!(
        column(&calls, "action"),
        ["container.list", "project.set_env", "container.stop"]
    );
    assert_eq!(column(&calls, "outcome"), ["ok", "ok", "error"]);
    assert_eq!(calls[2]["fault"], "failed");
    assert_eq!(column(&of_kind("tool call"), "action"), ["batch.run"]);
    let text = json!(log).to_string().to_lowercase();
    assert!(!text.contains("private"), "{text}");
}

#[tokio::test]
async fn the_meta_and_individual_surfaces_run_a_batch_and_ask_for_its_yes() {
    let params = batch([new_volume("fresh"), stop("web")]);
    for (surface, tool, mut arguments) in [
        (
            "meta",
            "arcane_batch",
            json!({"action": "run", "params": params}),
        ),
        ("individual", "arcane_batch_run", params),
    ] {
        let (demo, client) = connected(&[("ARCANE_MCP_TOOL_SURFACE", surface)]).await;
        client
            .tool(tool, arguments.clone())
            .await
            .failure("unconfirmed");
        assert_eq!(writes(&demo), [""; 0]);
        arguments["confirm"] = true.into();
        assert_eq!(
            statuses(&client.tool(tool, arguments).await),
            ["done", "done"]
        );
        assert_eq!(writes(&demo), ["create-volume", "stop-container"]);
    }
}
