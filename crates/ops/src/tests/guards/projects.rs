//! A project is restarted only if it has containers, and its files are saved only if they parse.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_project_that_is_down_is_not_restarted() {
    assert_refused(arcane(quiet_host), "project.restart", on_project(json!({}))).await;
}

#[tokio::test(start_paused = true)]
async fn a_stopped_project_that_has_containers_is_restarted() {
    let stopped = patched(running_in("web"), json!({"status": "stopped"}));
    assert_sent(
        arcane_answering([("project.list", json!([stopped]))]),
        "project.restart",
        on_project(json!({})),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_file_that_does_not_parse_is_not_saved() {
    for files in [
        json!({"envContent": "A=\"open\n"}),
        json!({"composeContent": "services: [\n"}),
    ] {
        let creation = patched(
            json!({"name": "new", "composeContent": "services: {}\n"}),
            files.clone(),
        );
        assert_stopped(
            arcane(quiet_host),
            "project.create",
            creation,
            Fault::BadCall,
        )
        .await;
        assert_stopped(
            arcane(quiet_host),
            "project.update",
            on_project(files),
            Fault::BadCall,
        )
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn files_that_parse_are_saved() {
    let files = json!({"envContent": "A=\"closed\"\n", "composeContent": "services: {}\n"});
    assert_sent(arcane(quiet_host), "project.update", on_project(files)).await;
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_would_remove_orphans_unasked_needs_a_yes() {
    for (dotenv, sync, needs_a_yes) in [
        ("COMPOSE_REMOVE_ORPHANS=True", "", true),
        ("", "a-sync", true),
        ("COMPOSE_REMOVE_ORPHANS=0", "", false),
    ] {
        let services = json!([{"name": "web", "image": "web:1", "serviceConfig": {"image": "web:1"}}, {"name": "old", "image": "old:1", "containerId": "old"}]);
        let arcane = arcane_answering([
            (
                "project.runtime",
                patched(
                    project(),
                    json!({"runtimeServices": services, "gitOpsManagedBy": sync}),
                ),
            ),
            (
                "project.compose",
                patched(
                    project(),
                    json!({"composeContent": "services: {}", "envContent": dotenv}),
                ),
            ),
        ]);
        let ended = arcane
            .call("project.up", on_project(json!({"verifySeconds": 0})))
            .await;
        assert_eq!(
            ended.is_err_and(|failure| failure.fault() == Fault::Unconfirmed),
            needs_a_yes,
            "{dotenv}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_git_sync_of_a_project_whose_name_is_shared_is_refused() {
    let twin = patched(project(), json!({"id": "twin"}));
    let arcane = arcane_answering([
        ("gitops.get", json!({"projectId": PROJECT_ID})),
        ("project.list", json!([project(), twin])),
    ]);
    assert_refused(arcane, "gitops.sync", json!({"syncId": PROJECT_ID})).await;
}
