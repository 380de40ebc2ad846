//! A guard fails closed when Arcane renames a member that it relies on.

use arcane_harness::Act;
use serde_json::{Value, json};

use crate::support::stubbed;
use crate::writes_sent;

type Edit = fn(&mut Value);

const MOUNTS: [Edit; 3] = [
    |reply| rename(reply, "mounts", "mounts"),
    |reply| rename(reply, "destination", "name"),
    |reply| rename(reply, "destination", "type"),
];
const LABELS: Edit = |reply| rename(reply, "labels", "labels");
const STATE: Edit = |reply| rename(reply, "state", "state");

#[tokio::test]
async fn nothing_is_recreated_when_the_list_of_containers_has_changed_its_form() {
    let edits = [&MOUNTS[..], &[LABELS, STATE]].concat();
    for (action, params) in [
        ("project.up", json!({"projectId": "blog"})),
        ("updater.run", json!({"forceUpdate": true})),
    ] {
        assert_fails_closed(action, params, "/containers", &edits).await;
    }
}

#[tokio::test]
async fn a_container_is_not_recreated_when_its_details_have_changed_their_form() {
    let worker = json!({"containerId": "blog-worker-1"});
    assert_fails_closed("container.redeploy", worker, "/containers/", &MOUNTS).await;
}

#[tokio::test]
async fn no_command_runs_when_the_state_of_its_container_cannot_be_read() {
    let edits = [STATE, |reply| rename(reply, "running", "status")];
    let params = json!({"containerId": "db-web", "command": "true"});
    assert_fails_closed("container.exec", params, "/containers/", &edits).await;
}

#[tokio::test]
async fn nothing_is_pruned_when_the_list_of_volumes_has_changed_its_form() {
    let edits: [Edit; 2] = [
        |reply| rename(reply, "inUse", "inUse"),
        |reply| rename(reply, "inUse", "driver"),
    ];
    for (action, params) in [
        ("volume.prune", json!({"all": true})),
        ("system.prune", json!({"volumes": {"mode": "all"}})),
    ] {
        assert_fails_closed(action, params, "/volumes", &edits).await;
    }
}

#[tokio::test]
async fn no_project_is_created_when_the_names_in_use_cannot_be_read() {
    let compose = "services:\n  web:\n    image: nginx:1.27\n";
    let params = json!({"name": "fresh", "composeContent": compose});
    let name: Edit = |reply| rename(reply, "path", "name");
    assert_fails_closed("project.create", params.clone(), "/projects", &[name]).await;
    assert_fails_closed("project.create", params, "/containers", &[LABELS]).await;
}

/// Makes the call once for each edit of the replies whose path has this `part`.
async fn assert_fails_closed(action: &str, params: Value, part: &'static str, edits: &[Edit]) {
    let (_demo, stub, client) = stubbed(&[]).await;
    for (index, edit) in edits.iter().enumerate() {
        let edit = *edit;
        stub.set_rule(move |request| match request.path().contains(part) {
            true => Act::Edit(edit),
            false => Act::Forward,
        });
        let result = client.confirm(action, params.clone()).await;
        let fault = &result.0["structuredContent"]["fault"];
        assert_eq!(
            fault,
            "unreadable",
            "{action}, edit {index}: {}",
            result.text()
        );
        assert_eq!(writes_sent(&stub), 0);
        assert_eq!(stub.count("/terminal"), 0);
    }
}

/// Renames `name` in every object that has the member `beside`.
fn rename(value: &mut Value, beside: &str, name: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, beside, name)),
        Value::Object(members) => {
            members
                .values_mut()
                .for_each(|member| rename(member, beside, name));
            if members.contains_key(beside)
                && let Some(member) = members.shift_remove(name)
            {
                members.insert(format!("{name}V2"), member);
            }
        }
        _ => {}
    }
}
