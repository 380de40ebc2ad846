//! The data in an anonymous volume, which Arcane leaves behind whenever it recreates a container.

use arcane_catalog::table;
use arcane_harness::Client;
use serde_json::{Value, json};

use crate::support::answers::problem;
use crate::support::{VERSIONS, column, connected, stubbed, stubbed_of, writes};

#[tokio::test]
async fn nothing_is_recreated_without_the_data_in_its_anonymous_volume() {
    let (demo, client) = connected(&[]).await;
    client
        .act(
            "project.up",
            json!({"projectId": "blog", "verifySeconds": 0}),
        )
        .await
        .value();
    fill_scratch(&client).await;
    for (action, params) in [
        ("project.up", json!({"projectId": "blog"})),
        ("project.redeploy", json!({"projectId": "blog"})),
        ("project.upgrade", json!({"projectId": "blog"})),
        (
            "project.set_env",
            json!({"projectId": "blog", "set": {"A": "1"}, "apply": true}),
        ),
        (
            "container.redeploy",
            json!({"containerId": "blog-worker-1"}),
        ),
        ("container.update", json!({"containerId": "blog-worker-1"})),
        ("updater.run", json!({"forceUpdate": true})),
    ] {
        client.confirm(action, params).await.fails_with(&[
            "blog-worker-1",
            "/scratch",
            "anonymous volume",
        ]);
    }
    assert_eq!(writes(&demo), ["deploy-project"]);

    let giving_it_up =
        json!({"projectId": "blog", "dropAnonymousVolumes": true, "verifySeconds": 0});
    client
        .act("project.up", giving_it_up.clone())
        .await
        .fails_with(&["is destructive", "left behind"]);
    client.confirm("project.up", giving_it_up).await.value();
}

#[tokio::test]
async fn every_action_that_recreates_is_refused_while_an_anonymous_volume_holds_data() {
    let (blog, worker) = (
        json!({"projectId": "blog"}),
        json!({"containerId": "blog-worker-1"}),
    );
    let cases = json!({
        "container.edit": {"containerId": "blog-worker-1", "user": "nobody"},
        "container.redeploy": worker,
        "container.update": worker,
        "project.edit": {"projectId": "blog", "find": "8080:80", "replace": "8081:80", "apply": true},
        "project.configure": {"projectId": "blog", "set": {"mem_limit": "1g"}, "apply": true},
        "project.redeploy": blog,
        "project.set_env": {"projectId": "blog", "set": {"A": "1"}, "apply": true},
        "project.up": blog,
        "project.update_services": {"projectId": "blog", "services": ["worker"]},
        "project.upgrade": blog,
        "updater.run": {"forceUpdate": true},
    });
    // The simulation has no Git syncs and no database in the blog. Unit tests have the guard of the former.
    let is_simulated = |id: &str| !["gitops.sync", "project.rotate_password"].contains(&id);
    let recreating = || table::entries().filter(|(id, entry)| entry.recreates && is_simulated(id));
    let mut untried: Vec<String> = recreating().map(|(id, _)| id).collect();
    assert_eq!(
        untried.len(),
        cases.as_object().unwrap().len(),
        "{untried:?}"
    );
    for version in VERSIONS {
        let (demo, _stub, client) = stubbed_of(version, &[]).await;
        let name = fill_scratch(&client).await;
        for (action, _) in recreating() {
            assert!(cases[&action].is_object(), "{action} has no case");
            let result = client.confirm(&action, cases[&action].clone()).await;
            if result.0["structuredContent"]["fault"] != "unsupported" {
                let volumes = &result.failure("refused")["volumes"];
                assert_eq!(column(volumes, "volume"), [&*name], "{action}");
                untried.retain(|other| *other != action);
            }
        }
        assert_eq!(writes(&demo), [""; 0]);
    }
    assert_eq!(untried, [""; 0], "no version has these");
}

#[tokio::test]
async fn a_volume_that_the_compose_file_adopts_is_deployed_with_and_not_pruned() {
    for through_variable in [false, true] {
        let (demo, client) = connected(&[]).await;
        let name = fill_scratch(&client).await;
        demo.write_project_file("blog", ".env", &format!("KEPT={name}\n"));
        let written = if through_variable { "${KEPT}" } else { &name };
        demo.write_project_file("blog", "compose.yaml", &adopting(written));

        client.act("project.up", up()).await.value();
        client
            .confirm("project.down", json!({"projectId": "blog"}))
            .await
            .value();
        client.confirm("volume.prune", json!({})).await.value();
        assert_eq!(demo.volume_file(&name, "only").unwrap(), "mine\n");
    }
}

#[tokio::test]
async fn a_volume_that_the_files_name_but_its_service_does_not_mount_is_not_adopted() {
    let (demo, client) = connected(&[]).await;
    let name = fill_scratch(&client).await;
    for compose in [
        format!("{WORKER}# The data is in {name}\n"),
        format!("{WORKER}{}", declaring(&name)),
        format!(
            "{WORKER}  other:\n    image: nginx:1.27\n{MOUNT}{}",
            declaring(&name)
        ),
        format!("{}# Before: {name}\n", adopting("another")),
    ] {
        demo.write_project_file("blog", "compose.yaml", &compose);
        client
            .act("project.up", up())
            .await
            .fails_with(&["anonymous volume", &name]);
    }
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn nothing_is_pruned_while_the_files_that_could_adopt_it_cannot_be_read() {
    let (demo, stub, client) = stubbed(&[]).await;
    let name = fill_scratch(&client).await;
    demo.write_project_file("blog", "compose.yaml", &adopting(&name));
    client
        .confirm("project.down", json!({"projectId": "blog"}))
        .await
        .value();
    stub.on("/compose", problem(500, "database is locked"));
    client
        .confirm("volume.prune", json!({}))
        .await
        .fails_with(&["cannot be read", "database is locked"]);
    assert_eq!(demo.volume_file(&name, "only").unwrap(), "mine\n");
}

const WORKER: &str = "services:\n  worker:\n    image: worker:2.4\n";
const MOUNT: &str = "    volumes: [kept:/scratch]\n";

fn declaring(name: &str) -> String {
    format!("volumes:\n  kept: {{external: true, name: \"{name}\"}}\n")
}

fn adopting(name: &str) -> String {
    format!("{WORKER}{MOUNT}{}", declaring(name))
}

fn up() -> Value {
    json!({"projectId": "blog", "verifySeconds": 0})
}

/// Puts a file in the anonymous volume of the blog's worker, and gives the name that a refusal has for it.
async fn fill_scratch(client: &Client) -> String {
    let write = json!({"containerId": "blog-worker-1", "command": "echo mine > /scratch/only"});
    client.confirm("container.exec", write).await.value();
    client.act("project.up", up()).await.0["structuredContent"]["volumes"][0]["volume"]
        .as_str()
        .unwrap()
        .to_owned()
}
