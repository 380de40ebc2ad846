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
