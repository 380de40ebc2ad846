//! Whose yes a destructive action needs, in both eras of the protocol.

use arcane_harness::Era;
use serde_json::{Value, json};

use crate::support::answers::yes;
use crate::support::{connected, demo, demo_of, server, writes};

#[tokio::test]
async fn without_a_way_to_ask_the_refusal_says_what_would_go() {
    let (demo, client) = connected(&[]).await;
    let destroy = json!({"projectId": "blog", "removeFiles": true, "removeVolumes": true});
    client.act("project.destroy", destroy).await.fails_with(&[
        "db-web",
        "Volumes deleted with their data: blog_data",
        "Folder deleted",
        "uploads",
        "confirm: true",
    ]);
    client
        .act("project.destroy", json!({"projectId": "blog"}))
        .await
        .fails_with(&["Volumes kept: blog_data", "Folder kept"]);
    client
        .act("volume.delete", json!({"volumeName": "blog_data"}))
        .await
        .fails_with(&["used by: db-web", "0 backups"]);
    client
        .act("image.prune", json!({"mode": "all"}))
        .await
        .fails_with(&["Would delete", " images (up to "]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn the_preview_says_when_the_target_is_arcane_itself() {
    let (_demo, client) = connected(&[]).await;
    let labelled = json!({"name": "manager", "image": "nginx:1.27", "labels": {"com.getarcaneapp.arcane": "true"}});
    client.act("container.create", labelled).await.value();
    client
        .act("container.stop", json!({"containerId": "manager"}))
        .await
        .fails_with(&["This is Arcane itself"]);
}

#[tokio::test]
async fn the_users_yes_runs_the_action_once() {
    for era in Era::BOTH {
        let demo = demo().await;
        let client = server(demo.url()).era(era).answering(yes()).start().await;
        client
            .act("container.stop", json!({"containerId": "web"}))
            .await
            .value();
        assert!(
            matches!(&client.questions()[..], [question] if question.contains("Container web is running"))
        );
        assert_eq!(writes(&demo), ["stop-container"]);
    }
}

#[tokio::test]
async fn anything_but_a_ticked_box_is_a_no() {
    let unticked = json!({"action": "accept", "content": {"confirm": false}});
    for answer in [
        json!({"action": "decline"}),
        json!({"action": "cancel"}),
        json!({"action": "accept", "content": {}}),
        unticked,
    ] {
        for era in Era::BOTH {
            let demo = demo().await;
            let client = server(demo.url())
                .era(era)
                .answering(answer.clone())
                .start()
                .await;
            client
                .act("container.stop", json!({"containerId": "web"}))
                .await
                .fails_with(&["declined", "Do not retry"]);
            assert_eq!(writes(&demo), [""; 0]);
        }
    }
}

#[tokio::test]
async fn in_human_mode_the_callers_own_confirm_does_not_count() {
    let (demo, client) = connected(&[("ARCANE_MCP_CONFIRM", "human")]).await;
    client
        .confirm("container.stop", json!({"containerId": "web"}))
        .await
        .fails_with(&["ARCANE_MCP_CONFIRM=human"]);
    assert_eq!(writes(&demo), [""; 0]);

    let client = server(demo.url())
        .env("ARCANE_MCP_CONFIRM", "human")
        .answering(yes())
        .start()
        .await;
    client
        .confirm("container.stop", json!({"containerId": "web"}))
        .await
        .value();
    assert_eq!(client.questions().len(), 1);
}

#[tokio::test]
async fn with_elicitation_off_nobody_is_asked() {
    let demo = demo().await;
    let client = server(demo.url())
        .env("ARCANE_MCP_ELICITATION", "false")
        .answering(yes())
        .start()
        .await;
    client
        .act("container.stop", json!({"containerId": "web"}))
        .await
        .fails_with(&["confirm: true"]);
    assert_eq!(client.questions(), [""; 0]);
}

#[tokio::test]
async fn a_modern_answer_is_good_once_and_only_for_the_question_that_was_asked() {
    let demo = demo().await;
    let client = server(demo.url())
        .era(Era::Modern)
        .answering(yes())
        .start()
        .await;
    let stop = async |container: &str, state: &Value| {
        let mut call = json!({"name": "arcane_execute_action", "arguments": {"action": "container.stop", "params": {"containerId": container}}});
        if !state.is_null() {
            (call["requestState"], call["inputResponses"]) =
                (state.clone(), json!({"confirm": yes()}));
        }
        client.request("tools/call", call).await.unwrap()
    };
    let state = stop("web", &Value::Null).await["requestState"].clone();
    assert_eq!(stop("wiki", &state).await["resultType"], "input_required");
    assert_eq!(
        stop("web", &json!("forged")).await["resultType"],
        "input_required"
    );
    assert_eq!(stop("web", &state).await["resultType"], "complete");
    assert_eq!(stop("web", &state).await["resultType"], "input_required");
    assert_eq!(writes(&demo), ["stop-container"]);
}

#[tokio::test]
async fn arguments_can_make_a_write_destructive() {
    let (demo, client) = connected(&[]).await;
    client
        .act(
            "project.up",
            json!({"projectId": "blog", "recreateVolumes": "true"}),
        )
        .await
        .fails_with(&["is destructive", "blog_data"]);
    client
        .act(
            "project.update",
            json!({"projectId": "blog", "envContent": ""}),
        )
        .await
        .fails_with(&["replaced whole", "-LOG_LEVEL=info"]);
    client
        .act(
            "swarm_service.scale",
            json!({"serviceId": "api", "replicas": "0"}),
        )
        .await
        .fails_with(&["is destructive"]);
    assert_eq!(writes(&demo), [""; 0]);
    client
        .act(
            "swarm_service.scale",
            json!({"serviceId": "api", "replicas": 2}),
        )
        .await
        .value();
}

#[tokio::test]
async fn the_question_names_its_object_even_if_that_is_a_key() {
    let (_demo, client) = connected(&[]).await;
    let id = "11111111-1111-4111-8111-111111111111";
    client
        .act("api_key.delete", json!({"keyId": id}))
        .await
        .fails_with(&["is destructive", id]);
}

#[tokio::test]
async fn another_spelling_does_not_make_a_destructive_call_harmless() {
    let demo = demo_of("v3.0.0").await;
    let client = server(demo.url()).start().await;
    for action in ["settings.update", "settings.update_global"] {
        client
            .act(action, json!({"authLocalEnabled": "0"}))
            .await
            .fails_with(&["is destructive"]);
    }
    client
        .act("podman.play_kube", json!({"Replace": true}))
        .await
        .fails_with(&["no parameter", "`replace`"]);
    assert_eq!(writes(&demo), [""; 0]);
}
