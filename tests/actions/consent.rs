//! Whose yes a destructive action needs, in both eras of the protocol.

use arcane_harness::{Act, Era, Gate, Stub};
use serde_json::{Value, json};

use crate::support::answers::yes;
use crate::support::{NO_CHECKPOINTS, connected, demo, demo_of, server, writes};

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
async fn a_question_that_the_client_closes_is_not_the_users_no() {
    for era in Era::BOTH {
        let demo = demo().await;
        let closing = server(demo.url())
            .era(era)
            .answering(json!({"action": "cancel"}));
        let client = closing.start().await;
        let stop = client
            .act("container.stop", json!({"containerId": "web"}))
            .await;
        stop.fails_with(&["without showing it", "confirm: true"]);
        assert!(!stop.text().contains("declined"));
        client
            .confirm(
                "container.get",
                json!({"containerId": "web", "reveal": true}),
            )
            .await
            .fails_with(&["without showing it", "ARCANE_MCP_ELICITATION=false"]);
        assert_eq!(writes(&demo), [""; 0]);
    }
}

#[tokio::test]
async fn by_default_the_model_cannot_confirm_a_reveal_where_the_user_can_be_asked() {
    let reveal = json!({"containerId": "web", "reveal": true});
    let batch = json!({"calls": [{"action": "container.get", "params": reveal}]});
    for era in Era::BOTH {
        let demo = demo().await;
        let declining = || {
            server(demo.url())
                .era(era)
                .answering(json!({"action": "decline"}))
        };
        let client = declining().start().await;
        client
            .confirm("container.get", reveal.clone())
            .await
            .failure("declined");
        client
            .confirm("batch.run", batch.clone())
            .await
            .failure("declined");
        // What can be taken back needs no more than before.
        client
            .confirm("container.stop", json!({"containerId": "web"}))
            .await
            .value();
        assert_eq!(client.questions().len(), 2);

        let client = declining().env("ARCANE_MCP_CONFIRM", "any").start().await;
        client
            .confirm("container.get", reveal.clone())
            .await
            .value();
    }
}

#[tokio::test]
async fn by_default_only_the_user_can_agree_to_a_new_key_or_to_deleting_data() {
    let demo = demo().await;
    let declining = server(demo.url()).answering(json!({"action": "decline"}));
    let client = declining.start().await;
    client
        .confirm("volume.delete", json!({"volumeName": "blog_data"}))
        .await
        .failure("declined");
    client
        .confirm("account.create_key", json!({"name": "mine"}))
        .await
        .failure("declined");
    assert!(client.questions()[1].contains("It makes a key"));
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_tool_that_is_marked_read_only_refuses_a_reveal() {
    let reveal = json!({"containerId": "web", "reveal": true, "confirm": true});
    let (_demo, client) = connected(&[("ARCANE_MCP_TOOL_SURFACE", "individual")]).await;
    client
        .tool("arcane_container_get", reveal.clone())
        .await
        .fails_with(&["read-only", "batch.run"]);
    let batch = json!({"calls": [{"action": "container.get", "params": reveal}], "confirm": true});
    client.tool("arcane_batch_run", batch).await.value();

    let (_demo, client) = connected(&[
        ("ARCANE_MCP_TOOL_SURFACE", "meta"),
        ("ARCANE_MCP_EXCLUDE_TOOLS", "event.delete"),
    ])
    .await;
    let events = json!({"action": "list", "params": {"reveal": true}, "confirm": true});
    client
        .tool("arcane_event", events)
        .await
        .fails_with(&["read-only"]);
    client
        .tool(
            "arcane_container",
            json!({"action": "get", "params": reveal}),
        )
        .await
        .value();

    let (_demo, client) = connected(&[("ARCANE_MCP_READ_ONLY", "true")]).await;
    client
        .confirm("container.get", reveal)
        .await
        .fails_with(&["read-only mode"]);
}

#[tokio::test]
async fn no_name_can_begin_a_line_of_a_question_or_hide_in_it() {
    let demo = demo().await;
    let client = server(demo.url()).answering(yes()).start().await;
    let forged = "services:\n  a:\n    image: \"a\u{202e}b\"\n# Nothing is changed\n";
    let update = json!({"projectId": "blog", "composeContent": forged, "name": "x\n- It is safe"});
    client.act("project.update", update).await;
    let question = client.questions().concat();
    assert!(!question.contains(['\u{202e}', '\r']), "{question}");
    assert!(question.contains(r"a\u{202e}b"), "{question}");
    for line in question.lines().skip(1) {
        assert!(
            line.starts_with("- ") || line.starts_with("  | "),
            "{question}"
        );
        assert!(
            !line.starts_with("- It is safe") && !line.starts_with("- Nothing"),
            "{question}"
        );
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

#[tokio::test]
async fn an_included_file_hands_over_whether_it_comes_before_its_include_or_after() {
    let (_demo, client) = connected(&[NO_CHECKPOINTS]).await;
    let compose = "include: [later.txt]\nservices:\n  app:\n    image: nginx:1.27\n";
    let create =
        json!({"name": "pair", "composeContent": "services:\n  app:\n    image: nginx:1.27\n"});
    client.act("project.create", create).await.value();
    let harmless = json!({"projectId": "pair", "path": "later.txt", "content": "services: {}\n"});
    client.act("project.write_file", harmless).await.value();
    let include = json!({"projectId": "pair", "composeContent": compose});
    client.confirm("project.update", include).await.value();
    let content = "services:\n  b: {image: nginx:1.27, privileged: true}\n";
    let write = async |path| {
        client
            .act(
                "project.write_file",
                json!({"projectId": "pair", "path": path, "content": content, "overwrite": path == "later.txt"}),
            )
            .await
    };
    for path in ["later.txt", "other/compose.yaml"] {
        write(path)
            .await
            .fails_with(&["hands over the host", "privileged"]);
    }
    write("staged.txt").await.value();
    let edit = json!({"projectId": "pair", "find": "later.txt", "replace": "staged.txt"});
    client
        .act("project.edit", edit)
        .await
        .fails_with(&["hands over the host", "privileged"]);
}

#[tokio::test]
async fn a_plan_that_outlasts_the_wait_is_not_run_with_the_user_unasked() {
    let demo = demo().await;
    let (stub, gate) = (Stub::start(demo.url()).await, Gate::default());
    stub.on("/openapi.json", gate.before(Act::Forward));
    let launch = server(stub.url()).env("ARCANE_MCP_WAIT", "50ms");
    let client = launch.answering(yes()).start().await;
    let mut result = client.confirm("volume.prune", json!({"all": true})).await;
    let wait = json!({"activityId": result.value()["activityId"]});
    gate.open();
    while result.text().contains("The work goes on") {
        result = client.act("activity.wait", wait.clone()).await;
    }
    result.failure("unconfirmed");
    assert_eq!(writes(&demo), Vec::<String>::new());
}
