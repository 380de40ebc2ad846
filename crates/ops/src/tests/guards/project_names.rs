//! No project gets a Compose name that is in use, and none is changed while it shares one.

use super::*;

const OTHER_ID: &str = "22222222-2222-4222-8222-222222222222";
const CHANGES: [&str; 6] = [
    "project.up",
    "project.redeploy",
    "project.update_services",
    "project.restart",
    "project.down",
    "project.destroy",
];

/// The project `app` runs in `web`, beside one of this name that runs in this container.
fn beside(name: &str, container_id: &str) -> FakeArcane {
    let other = patched(
        running_in(container_id),
        json!({"id": OTHER_ID, "name": name}),
    );
    arcane_answering([("project.list", json!([running_in("web"), other]))])
}

fn creation(name: &str, files: Value) -> Value {
    patched(
        json!({"name": name, "composeContent": "services: {}\n"}),
        files,
    )
}

fn sync(name: &str) -> Value {
    json!({"name": name, "repositoryId": OTHER_ID, "branch": "main", "composePath": "compose.yaml"})
}

#[tokio::test(start_paused = true)]
async fn a_project_that_shares_its_name_or_a_container_is_not_changed() {
    for action in CHANGES {
        assert_refused(beside("App!", "other"), action, on_project(json!({}))).await;
        assert_refused(beside("blog", "web"), action, on_project(json!({}))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_project_with_a_name_of_its_own_is_changed() {
    for action in CHANGES {
        assert_sent(beside("blog", "other"), action, on_project(json!({}))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_project_is_not_changed_if_the_others_cannot_be_listed() {
    let arcane = arcane_with(excluding("project.list"), quiet_host);
    assert_stopped(
        arcane,
        "project.destroy",
        on_project(json!({})),
        Fault::Forbidden,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_name_in_use_is_refused_wherever_it_is_given() {
    for files in [
        json!({"name": "Blog"}),
        json!({"composeContent": "name: blog\nservices: {}\n"}),
        json!({"composeContent": "name: ${N}\nservices: {}\n", "envContent": "N=blog\n"}),
        json!({"envContent": "COMPOSE_PROJECT_NAME=blog\n"}),
    ] {
        assert_refused(
            beside("blog", "other"),
            "project.create",
            creation("new", files.clone()),
        )
        .await;
        assert_refused(beside("blog", "other"), "project.update", on_project(files)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_cannot_bring_in_a_name_in_use() {
    let edit = on_project(json!({"set": {"COMPOSE_PROJECT_NAME": "blog"}}));
    assert_refused(beside("blog", "other"), "project.set_env", edit).await;
}

#[tokio::test(start_paused = true)]
async fn the_name_of_containers_that_arcane_does_not_manage_is_in_use() {
    let arcane = arcane_answering([
        ("project.list", json!([])),
        ("container.list", json!([container_row("web")])),
    ]);
    assert_refused(arcane, "project.create", creation("app", json!({}))).await;
}

#[tokio::test(start_paused = true)]
async fn a_free_name_and_a_projects_own_are_taken() {
    assert_sent(
        beside("blog", "other"),
        "project.create",
        creation("new", json!({})),
    )
    .await;
    for name in ["new", "App"] {
        assert_sent(
            beside("blog", "other"),
            "project.update",
            on_project(json!({"name": name})),
        )
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_creations_of_one_name_at_once_only_one_is_sent() {
    let mut projects = Vec::new();
    let arcane = arcane(move |sent| match sent.action.as_str() {
        "project.list" => Scripted::Value(json!(projects)),
        "project.create" | "project.get" => {
            projects = vec![project()];
            Scripted::Value(project())
        }
        _ => quiet_host(sent),
    });
    let create = || arcane.call("project.create", creation("app", json!({})));
    let (first, second) = tokio::join!(create(), create());
    let faults = [first, second].map(|ended| ended.err().map(|failure| failure.fault()));
    assert!(faults.contains(&Some(Fault::Refused)), "{faults:?}");
    assert_eq!(arcane.writes(), ["project.create"]);
}

#[tokio::test(start_paused = true)]
async fn a_git_sync_may_not_name_its_project_after_another() {
    assert_refused(arcane(quiet_host), "gitops.create", sync("app")).await;
    assert_refused(
        arcane(quiet_host),
        "gitops.create",
        patched(sync("new"), json!({"projectName": "app"})),
    )
    .await;
    assert_refused(arcane(quiet_host), "gitops.import", import("app")).await;
}

#[tokio::test(start_paused = true)]
async fn a_git_sync_with_a_free_name_or_for_a_swarm_stack_is_sent() {
    for change in [
        json!({"projectName": "new"}),
        json!({"targetType": "swarm_stack"}),
    ] {
        assert_sent(
            arcane(quiet_host),
            "gitops.create",
            patched(sync("app"), change),
        )
        .await;
    }
    assert_sent(arcane(quiet_host), "gitops.import", import("new")).await;
}

fn import(name: &str) -> Value {
    let sync = json!({"syncName": name, "gitRepo": "any", "branch": "main", "dockerComposePath": "compose.yaml", "autoSync": false, "syncInterval": 5});
    json!({"items": [sync]})
}
