//! A batch has one question and one yes, which holds for just the calls that were shown.

use arcane_harness::Era;
use serde_json::{Value, json};

use crate::batch::{batch, new_volume, stop};
use crate::support::answers::yes;
use crate::support::{NO_CHECKPOINTS, connected, demo, server, with, writes};

const IMPACTS: [&str; 6] = [
    "1. `volume.create`",
    "2. `container.stop`",
    "Container web is running",
    "3. `project.destroy`",
    "Volumes deleted with their data: blog_data",
    "4. `volume.delete`",
];

fn destructive() -> Value {
    batch([
        new_volume("fresh"),
        stop("web"),
        (
            "project.destroy",
            json!({"projectId": "blog", "removeVolumes": true}),
        ),
        ("volume.delete", json!({"volumeName": "nas"})),
    ])
}

#[tokio::test]
async fn one_question_names_each_call_with_its_impact() {
    for era in Era::BOTH {
        let demo = demo().await;
        let launch = with(server(demo.url()), &[NO_CHECKPOINTS]);
        let client = launch.era(era).answering(yes()).start().await;
        assert_eq!(
            client.act("batch.run", destructive()).await.value()["done"],
            4
        );
        let [question] = &client.questions()[..] else {
            panic!("not one question: {:?}", client.questions());
        };
        let places = IMPACTS.map(|phrase| question.find(phrase));
        assert!(places.iter().all(Option::is_some), "{question}");
        assert!(places.is_sorted(), "{question}");
        assert_eq!(
            writes(&demo),
            [
                "create-volume",
                "stop-container",
                "destroy-project",
                "remove-volume"
            ]
        );
    }
}

#[tokio::test]
async fn after_a_no_not_even_the_harmless_calls_run() {
    for era in Era::BOTH {
        let demo = demo().await;
        let launch = server(demo.url()).era(era);
        let client = launch.answering(json!({"action": "decline"})).start().await;
        client
            .act("batch.run", destructive())
            .await
            .failure("declined");
        assert_eq!(writes(&demo), [""; 0]);
    }
}

#[tokio::test]
async fn without_a_way_to_ask_the_refusal_names_each_call_with_its_impact() {
    let (demo, client) = connected(&[]).await;
    let result = client.act("batch.run", destructive()).await;
    result.fails_with(&IMPACTS).failure("unconfirmed");
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_batch_of_plain_writes_needs_no_yes() {
    let demo = demo().await;
    let client = server(demo.url()).answering(yes()).start().await;
    let calls = batch([new_volume("one"), new_volume("two")]);
    assert_eq!(client.act("batch.run", calls).await.value()["done"], 2);
    assert_eq!(client.questions(), [""; 0]);
}

#[tokio::test]
async fn a_confirm_inside_a_call_counts_for_nothing() {
    let (demo, client) = connected(&[]).await;
    for call in [
        (
            "container.stop",
            json!({"containerId": "web", "confirm": true}),
        ),
        (
            "container.get",
            json!({"containerId": "web", "reveal": true, "confirm": true}),
        ),
    ] {
        client
            .act("batch.run", batch([call]))
            .await
            .failure("unconfirmed");
    }
    let beside =
        json!({"action": "container.stop", "params": {"containerId": "web"}, "confirm": true});
    client
        .act("batch.run", json!({"calls": [beside]}))
        .await
        .failure("bad_call");
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn in_human_mode_the_callers_yes_to_a_batch_does_not_count() {
    let (demo, client) = connected(&[("ARCANE_MCP_CONFIRM", "human")]).await;
    client
        .confirm("batch.run", destructive())
        .await
        .failure("unconfirmed");
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_modern_yes_does_not_hold_for_a_changed_batch() {
    let demo = demo().await;
    let client = server(demo.url())
        .era(Era::Modern)
        .answering(yes())
        .start()
        .await;
    let send = async |params: Value, state: &Value| {
        let arguments = json!({"action": "batch.run", "params": params});
        let mut call = json!({"name": "arcane_execute_action", "arguments": arguments});
        if !state.is_null() {
            call["requestState"] = state.clone();
            call["inputResponses"] = json!({"confirm": yes()});
        }
        client.request("tools/call", call).await.unwrap()
    };
    let prune = || ("volume.prune", json!({"all": true}));
    let agreed = batch([stop("web"), prune()]);
    let revealing = (
        "container.stop",
        json!({"containerId": "web", "reveal": true}),
    );
    let state = send(agreed.clone(), &Value::Null).await["requestState"].take();
    for changed in [
        batch([stop("wiki"), prune()]),
        batch([prune(), stop("web")]),
        batch([stop("web"), prune(), new_volume("fresh")]),
        batch([stop("web")]),
        batch([revealing, prune()]),
    ] {
        let result = send(changed.clone(), &state).await;
        assert_eq!(result["resultType"], "input_required", "{changed}");
        assert_eq!(writes(&demo), [""; 0], "{changed}");
    }
    assert_eq!(send(agreed.clone(), &state).await["resultType"], "complete");
    assert_eq!(writes(&demo), ["stop-container", "remove-volume"]);

    // The same words would now take a volume that the question did not name.
    let state = send(agreed.clone(), &Value::Null).await["requestState"].take();
    client
        .act("volume.create", json!({"name": "newer"}))
        .await
        .value();
    assert_eq!(send(agreed, &state).await["resultType"], "input_required");
    assert!(demo.facts().contains_key("volume/newer"));
}
