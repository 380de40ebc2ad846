//! What is offered for each argument, and in which order.

use arcane_harness::{Client, Era};
use serde_json::{Value, json};

use crate::requests::*;
use crate::support::answers::data;
use crate::support::*;

const CONTAINER_TEMPLATE: &str = "arcane://environment/{environmentId}/container/{containerId}";
const PROJECT_TEMPLATE: &str = "arcane://environment/{environmentId}/project/{projectId}";
const NOTHING: [&str; 0] = [];

async fn offered(client: &Client, of: &str, argument: &str, typed: &str) -> Vec<String> {
    complete(client, completion(of, argument, typed, json!({}))).await
}

/// Checks what is offered for each typed text while Arcane lists `items` at the path that ends in `ending`.
async fn assert_offers(
    ending: &'static str,
    items: Value,
    of: (&str, &str),
    cases: &[(&str, &[&str])],
) {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.on(ending, data(items));
    for (typed, expected) in cases {
        assert_eq!(
            offered(&client, of.0, of.1, typed).await,
            *expected,
            "for {typed:?}"
        );
    }
}

#[tokio::test]
async fn all_eight_arguments_complete_on_every_surface_in_every_mode() {
    let [v2, v3] = VERSIONS;
    for (version, surface, mode) in [
        (v2, "dynamic", READ_ONLY),
        (v3, "meta", SAFE_MODE),
        (v3, "individual", READ_ONLY),
    ] {
        let demo = demo_of(version).await;
        let client = with(server(demo.url()), &[(SURFACE, surface), mode])
            .start()
            .await;
        assert!(client.greeting["capabilities"]["completions"].is_object());
        let blog = project_id(&client, "blog").await;
        let images = read(&client, "arcane://environment/0/images").await["items"].take();
        let nginx = images
            .as_array()
            .unwrap()
            .iter()
            .find(|image| image["repoTags"][0] == "nginx:1.27");
        for (of, argument, typed, expected) in [
            ("backup_volume", "environmentId", "edg", &[EDGE][..]),
            (
                "diagnose_container",
                "containerId",
                "we",
                &["web", "db-web"],
            ),
            (CONTAINER_TEMPLATE, "containerId", "we", &["web", "db-web"]),
            ("update_project_images", "projectId", "blo", &[&blog]),
            (PROJECT_TEMPLATE, "projectId", "blo", &[&blog]),
            (
                "update_project_images",
                "services",
                "web, w",
                &["web,worker"],
            ),
            (
                "security_report",
                "imageId",
                "nginx:1.27",
                &[nginx.unwrap()["id"].as_str().unwrap()],
            ),
            ("security_report", "severity", "h", &["HIGH"]),
            ("backup_volume", "volumeName", "blog_", &["blog_data"]),
            ("rollback_service", "serviceId", "ap", &["api"]),
        ] {
            let values = complete(
                &client,
                completion(of, argument, typed, json!({"projectId": blog})),
            )
            .await;
            assert_eq!(values, expected, "{argument} on {surface}");
        }
    }
}

#[tokio::test]
async fn the_host_completes_in_every_prompt_and_every_template_that_has_one() {
    let (_demo, client) = connected(&[]).await;
    let prompts = column(&list(&client, "prompts/list", "prompts").await, "name");
    let templates = column(
        &list(&client, "resources/templates/list", "resourceTemplates").await,
        "uriTemplate",
    );
    for of in prompts.iter().chain(
        templates
            .iter()
            .filter(|uri| uri.contains("{environmentId}")),
    ) {
        assert_eq!(
            offered(&client, of, "environmentId", "local").await,
            ["0"],
            "{of}"
        );
    }
}

#[tokio::test]
async fn the_start_of_a_value_ranks_above_the_start_of_a_name_and_that_above_the_middle() {
    let named = [
        ("x-lab", "a"),
        ("1", "my Lab"),
        ("3", "LAB two"),
        ("2", "lab one"),
        ("Lab9", "b"),
        ("lab1", "c"),
        ("4", "d"),
    ];
    let items: Value = named
        .iter()
        .map(|(id, name)| json!({"id": id, "name": name}))
        .collect();
    let cases: [(&str, &[&str]); 3] = [
        ("lAb", &["Lab9", "lab1", "3", "2", "x-lab", "1"]),
        ("", &["x-lab", "1", "3", "2", "Lab9", "lab1", "4"]),
        ("zz", &[]),
    ];
    assert_offers(
        "/environments",
        items.clone(),
        ("backup_volume", "environmentId"),
        &cases,
    )
    .await;
    assert_offers(
        "/projects",
        items,
        ("update_project_images", "projectId"),
        &cases,
    )
    .await;
}

#[tokio::test]
async fn a_container_or_a_swarm_service_is_offered_by_name_and_by_id_once_its_start_is_typed() {
    let cases: [(&str, &[&str]); 4] = [
        ("", &["cache", "mydb", "db"]),
        ("db", &["db", "db04f1", "mydb"]),
        ("DB0", &["db04f1"]),
        ("4f1", &[]),
    ];
    let named = [("db04f1", "cache"), ("77aa00", "mydb"), ("99bb00", "db")];
    let container =
        |(id, name): &(&str, &str)| json!({"id": id, "names": ["/app/link", format!("/{name}")]});
    assert_offers(
        "/containers",
        named.iter().map(container).collect(),
        ("diagnose_container", "containerId"),
        &cases,
    )
    .await;
    let services = named
        .iter()
        .map(|(id, name)| json!({"id": id, "name": name}))
        .collect();
    assert_offers(
        "/services",
        services,
        ("rollback_service", "serviceId"),
        &cases,
    )
    .await;
}

#[tokio::test]
async fn an_image_is_found_by_any_tag_or_its_bare_id_and_offered_once_by_id() {
    let items = json!([
        {"id": "sha256:11", "repoTags": ["my/nginx:1"]},
        {"id": "sha256:22", "repoTags": ["web:1", "nginx:1.27", "nginx:latest"]},
        {"id": "sha256:ab33", "repoTags": ["<none>:<none>"]},
        {"id": "sha256:44", "repoTags": null},
    ]);
    let cases: [(&str, &[&str]); 4] = [
        ("nginx", &["sha256:22", "sha256:11"]),
        ("ab3", &["sha256:ab33"]),
        ("sha256:4", &["sha256:44"]),
        ("none", &[]),
    ];
    assert_offers("/images", items, ("security_report", "imageId"), &cases).await;
}

#[tokio::test]
async fn anonymous_volumes_come_after_named_ones() {
    let items = json!([
        {"name": "da7a01", "labels": {"com.docker.volume.anonymous": ""}},
        {"name": "data", "labels": null},
        {"name": "my_data", "labels": {}},
    ]);
    let cases: [(&str, &[&str]); 2] = [
        ("", &["data", "my_data", "da7a01"]),
        ("da", &["data", "my_data", "da7a01"]),
    ];
    assert_offers("/volumes", items, ("backup_volume", "volumeName"), &cases).await;
}

#[tokio::test]
async fn only_what_a_prompt_accepts_is_offered() {
    let items = ["two words", "a,b", "é", "", "a.b_c-d:e/f@1"]
        .iter()
        .map(|name| json!({"name": name}))
        .collect();
    assert_offers(
        "/volumes",
        items,
        ("backup_volume", "volumeName"),
        &[("", &["a.b_c-d:e/f@1"])],
    )
    .await;
}

#[tokio::test]
async fn at_most_100_values_come_with_the_count_of_all_matches() {
    let (_demo, stub, client) = stubbed(&[]).await;
    stub.on(
        "/volumes",
        data(
            (0..250)
                .map(|number| json!({"name": format!("v{number:03}")}))
                .collect(),
        ),
    );
    for (typed, count, total) in [("v", 100, 250), ("v1", 100, 100), ("v24", 10, 10)] {
        let params = completion("backup_volume", "volumeName", typed, json!({}));
        let answer =
            client.request("completion/complete", params).await.unwrap()["completion"].take();
        assert_eq!(answer["values"].as_array().unwrap().len(), count);
        assert_eq!(
            (&answer["total"], &answer["hasMore"]),
            (&json!(total), &json!(total > count))
        );
    }
    assert!(stub.requests().pop().unwrap().target.contains("limit=-1"));
}

#[tokio::test]
async fn severities_complete_the_last_item_without_asking_arcane() {
    let (demo, client) = connected(&[]).await;
    for (typed, expected) in [
        ("", &["CRITICAL", "HIGH", "MEDIUM", "LOW", "UNKNOWN"][..]),
        ("l", &["LOW", "CRITICAL"]),
        ("CRITICAL, l", &["CRITICAL,LOW"]),
        (
            "high,LOW,MEDIUM,",
            &["high,LOW,MEDIUM,CRITICAL", "high,LOW,MEDIUM,UNKNOWN"],
        ),
        ("not valid,h", &[]),
    ] {
        assert_eq!(
            offered(&client, "security_report", "severity", typed).await,
            expected
        );
    }
    assert!(demo.requests().is_empty());
}

#[tokio::test]
async fn objects_are_looked_up_on_the_chosen_host_or_else_the_default_one() {
    let (_demo, stub, client) = stubbed(&[("ARCANE_ENVIRONMENT_ID", EDGE)]).await;
    for (of, argument, path) in [
        ("diagnose_container", "containerId", "containers"),
        ("update_project_images", "projectId", "projects"),
        ("security_report", "imageId", "images"),
        ("backup_volume", "volumeName", "volumes"),
        ("rollback_service", "serviceId", "swarm/services"),
    ] {
        for (chosen, host) in [(json!({"environmentId": "0"}), "0"), (json!({}), EDGE)] {
            complete(&client, completion(of, argument, "", chosen)).await;
            assert_eq!(
                stub.requests().pop().unwrap().path(),
                format!("/api/environments/{host}/{path}")
            );
        }
    }
}

#[tokio::test]
async fn services_are_those_of_the_chosen_project_and_none_without_one() {
    let (demo, client) = connected(&[]).await;
    let services = async |chosen| {
        let mut names = complete(
            &client,
            completion("update_project_images", "services", "", chosen),
        )
        .await;
        names.sort();
        names
    };
    assert_eq!(
        services(json!({"environmentId": "0", "projectId": ""})).await,
        NOTHING
    );
    assert!(demo.requests().is_empty());
    assert_eq!(
        services(json!({"projectId": "blog"})).await,
        ["cache", "db", "web", "worker"]
    );
    assert_eq!(
        services(json!({"projectId": "blog", "environmentId": "edge"})).await,
        ["mirror"]
    );
    assert_eq!(services(json!({"projectId": "old-forum"})).await, ["forum"]);
}

#[tokio::test]
async fn what_nothing_completes_is_empty_but_an_unknown_prompt_is_an_error() {
    let (demo, client) = connected(&[]).await;
    for (of, argument) in [
        ("diagnose_container", "symptom"),
        ("diagnose_container", "volumeName"),
        (CONTAINER_TEMPLATE, "projectId"),
        ("arcane://tools/{id}", "id"),
        (
            "arcane://environment/{environmentId}/volumes",
            "environmentId",
        ),
    ] {
        assert_eq!(
            offered(&client, of, argument, "").await,
            NOTHING,
            "{argument} of {of}"
        );
    }
    let error = client
        .request(
            "completion/complete",
            completion("nothing", "environmentId", "", json!({})),
        )
        .await;
    assert_eq!(
        error.unwrap_err(),
        prompt(&client, "nothing", json!({})).await.unwrap_err()
    );
    assert!(demo.requests().is_empty());
}

#[tokio::test]
async fn an_excluded_action_is_never_called_and_takes_only_its_own_completions() {
    let (_demo, stub, client) =
        stubbed(&[(EXCLUDE, "container.list,project.get,volume_backup.create")]).await;
    assert_eq!(
        offered(&client, "diagnose_container", "containerId", "").await,
        NOTHING
    );
    assert_eq!(
        offered(&client, PROJECT_TEMPLATE, "environmentId", "").await,
        NOTHING
    );
    let error = client
        .request(
            "completion/complete",
            completion("backup_volume", "volumeName", "", json!({})),
        )
        .await;
    assert_eq!(error.unwrap_err()["code"], INVALID_PARAMS);
    assert!(stub.requests().is_empty());
    assert_eq!(
        offered(&client, "diagnose_container", "environmentId", "edge").await,
        [EDGE]
    );
    assert_eq!(
        column(&client.audit_log().await.into(), "action"),
        ["environment.list"]
    );
}

#[tokio::test]
async fn with_nothing_to_complete_the_capability_and_the_method_are_gone() {
    let demo = demo().await;
    for era in Era::BOTH {
        // Severities need no action, so they stay for as long as their prompt does.
        for (excluded, is_offered) in [
            ("*.list", false),
            ("environment,container,project,image,volume,swarm*", true),
        ] {
            let client = server(demo.url())
                .env(EXCLUDE, excluded)
                .era(era)
                .start()
                .await;
            let greeting = match era {
                Era::Modern => client.request("server/discover", json!({})).await.unwrap(),
                Era::Legacy(_) => client.greeting.clone(),
            };
            assert_eq!(
                greeting["capabilities"].get("completions").is_some(),
                is_offered,
                "{excluded}"
            );
            let answer = client
                .request(
                    "completion/complete",
                    completion("security_report", "severity", "", json!({})),
                )
                .await;
            assert_eq!(
                answer.err().map(|error| error["code"].clone()),
                (!is_offered).then(|| json!(-32601))
            );
        }
    }
}
