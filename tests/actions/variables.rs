//! Variables and Compose keys are set where they count, and secrets are made and copied unseen.

use arcane_demo::Demo;
use arcane_harness::Client;
use serde_json::{Value, json};

use crate::support::{connected, writes};

const DATABASE: &str = "\
services:
  db:
    image: postgres:16
    environment: {POSTGRES_PASSWORD: '${DB_PASSWORD}'}
    volumes: [db:/var/lib/postgresql/data]
volumes:
  db:
";

fn app(mut params: Value) -> Value {
    params["projectId"] = "app".into();
    params
}

async fn project(compose: &str, files: &[(&str, &str)]) -> (Demo, Client) {
    let (demo, client) = connected(&[]).await;
    let empty = json!({"name": "app", "composeContent": "services:\n  a:\n    image: redis:7\n"});
    client.act("project.create", empty).await.value();
    for (path, text) in [("compose.yaml", compose)].iter().chain(files) {
        demo.write_project_file("app", path, text);
    }
    (demo, client)
}

fn value_of(demo: &Demo, project: &str, name: &str) -> String {
    let dotenv = demo.project_file(project, ".env").unwrap();
    let line = dotenv
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    line.unwrap().to_owned()
}

#[tokio::test]
async fn a_variable_is_set_in_the_env_file_that_holds_it_and_one_that_nothing_reads_is_named() {
    let compose = "services:\n  a:\n    image: redis:7\n    env_file: [./stack.env]\n    environment: [TZ, 'PORT=${PORT}']\n";
    let (demo, client) = project(compose, &[("stack.env", "LOG_LEVEL=info\n")]).await;
    let set = json!({"LOG_LEVEL": "debug", "TZ": "UTC", "PORT": "80", "NOBODY": "1"});
    let result = client
        .act("project.set_env", app(json!({"set": set})))
        .await
        .value();
    assert_eq!(
        demo.project_file("app", "stack.env").unwrap(),
        "LOG_LEVEL=debug\n"
    );
    assert_eq!(
        demo.project_file("app", ".env").unwrap(),
        "TZ=UTC\nPORT=80\nNOBODY=1\n"
    );
    assert!(
        result["unread"]
            .as_str()
            .unwrap()
            .starts_with("No service reads NOBODY:")
    );

    client.act("project.undo", app(json!({}))).await.value();
    assert_eq!(
        demo.project_file("app", "stack.env").unwrap(),
        "LOG_LEVEL=info\n"
    );
}

#[tokio::test]
async fn a_variable_that_two_env_files_hold_needs_the_file_to_be_named() {
    let compose = "services:\n  a: {image: 'redis:7', env_file: a.env}\n  b: {image: 'redis:7', env_file: b.env}\n";
    let (demo, client) = project(compose, &[("a.env", "TZ=UTC\n"), ("b.env", "TZ=UTC\n")]).await;
    let set = json!({"TZ": "Asia/Tokyo"});
    client
        .act("project.set_env", app(json!({"set": set})))
        .await
        .fails_with(&["a.env and b.env", "`file`"]);
    client
        .act("project.set_env", app(json!({"set": set, "file": "b.env"})))
        .await
        .value();
    assert_eq!(demo.project_file("app", "a.env").unwrap(), "TZ=UTC\n");
    assert_eq!(
        demo.project_file("app", "b.env").unwrap(),
        "TZ=Asia/Tokyo\n"
    );
}

#[tokio::test]
async fn a_password_is_generated_or_copied_and_no_result_shows_it() {
    let (demo, client) = connected(&[]).await;
    let unseen = json!({"generate": ["DB_PASSWORD", "API_TOKEN"], "copy": {"BLOG_PASSWORD": "blog/DB_PASSWORD"}});
    let mut create = json!({"name": "app", "composeContent": DATABASE, "envContent": "TZ=UTC"});
    create
        .as_object_mut()
        .unwrap()
        .extend(unseen.as_object().unwrap().clone());
    let created = client.act("project.create", create).await;
    let first = value_of(&demo, "app", "DB_PASSWORD");
    let renewed = client.act("project.set_env", app(unseen)).await;
    let second = value_of(&demo, "app", "DB_PASSWORD");

    assert!(first.len() == 32 && first != second && second != value_of(&demo, "app", "API_TOKEN"));
    assert_eq!(
        value_of(&demo, "app", "BLOG_PASSWORD"),
        value_of(&demo, "blog", "DB_PASSWORD")
    );
    let heard = format!("{}{}", created.value(), renewed.value());
    assert!(
        ![&first, &second, "CANARY-"]
            .iter()
            .any(|secret| heard.contains(*secret)),
        "{heard}"
    );
}

#[tokio::test]
async fn a_secret_is_not_copied_to_a_name_whose_value_results_show() {
    let (_demo, client) = project(DATABASE, &[(".env", "DB_PASSWORD=correcthorse\n")]).await;
    let copy = async |name: &str, source: &str| {
        client
            .act("project.set_env", app(json!({"copy": {name: source}})))
            .await
    };
    let refusal = copy("DB_HOST", "app/DB_PASSWORD").await;
    refusal.fails_with(&["results show"]);
    assert!(!refusal.text().contains("correcthorse"));
    copy("A_PASSWORD", "app/MISSING")
        .await
        .fails_with(&["no value for MISSING"]);
    copy("A_PASSWORD", "nowhere/A")
        .await
        .fails_with(&["nowhere"]);
    copy("A_PASSWORD", "app")
        .await
        .fails_with(&["project/NAME"]);
}

#[tokio::test]
async fn the_password_of_a_database_with_data_is_not_changed_in_the_files_alone() {
    let (demo, client) = project(DATABASE, &[(".env", "DB_PASSWORD=CANARY-old\n")]).await;
    client
        .act("project.up", app(json!({"verifySeconds": 0})))
        .await
        .value();
    let edits = [
        (
            "project.set_env",
            json!({"set": {"DB_PASSWORD": "another"}}),
        ),
        ("project.set_env", json!({"generate": ["DB_PASSWORD"]})),
        (
            "project.configure",
            json!({"set": {"environment.POSTGRES_PASSWORD": "another"}}),
        ),
    ];
    for is_down in [false, true] {
        if is_down {
            client.confirm("project.down", app(json!({}))).await.value();
        }
        for (action, params) in edits.clone() {
            client
                .act(action, app(params))
                .await
                .fails_with(&["POSTGRES_PASSWORD", "project.rotate_password"]);
        }
    }
    let known = json!({"set": {"DB_PASSWORD": "another"}, "databaseHasIt": true});
    client.act("project.set_env", app(known)).await.value();
    assert_eq!(value_of(&demo, "app", "DB_PASSWORD"), "another");
}

#[tokio::test]
async fn a_rotation_that_the_database_refuses_leaves_the_files_as_they_were() {
    let (demo, client) = project(DATABASE, &[(".env", "DB_PASSWORD=CANARY-old\nTZ=UTC\n")]).await;
    client
        .act("project.up", app(json!({"verifySeconds": 0})))
        .await
        .value();
    let rotate = async |variable| {
        client
            .confirm(
                "project.rotate_password",
                app(json!({"variable": variable})),
            )
            .await
    };
    rotate("TZ")
        .await
        .fails_with(&["not the password", "POSTGRES_PASSWORD of db"]);
    // The simulated database has no `psql`.
    let refused = rotate("DB_PASSWORD").await;
    refused.fails_with(&["did not take the password"]);
    assert!(!refused.text().contains("CANARY-"));
    assert_eq!(value_of(&demo, "app", "DB_PASSWORD"), "CANARY-old");
}

#[tokio::test]
async fn a_key_is_set_for_each_service_in_the_file_that_defines_it() {
    let (demo, client) = connected(&[]).await;
    let limit = json!({"projectId": "blog", "set": {"mem_limit": "64m"}});
    let result = client.act("project.configure", limit).await;
    assert!(!result.text().contains("CANARY-"));
    assert_eq!(result.value()["file"], "cache.yaml, compose.yaml");
    let count = |path| {
        demo.project_file("blog", path)
            .unwrap()
            .matches("    mem_limit: 64m\n")
            .count()
    };
    assert_eq!([count("compose.yaml"), count("cache.yaml")], [3, 1]);

    let configure = async |params: Value| client.act("project.configure", params).await;
    configure(json!({"projectId": "blog", "services": ["wbe"], "unset": ["user"]}))
        .await
        .fails_with(&["wbe", "web"]);
    configure(json!({"projectId": "blog", "unset": ["user"]}))
        .await
        .fails_with(&["user is not set"]);
}

#[tokio::test]
async fn an_edit_that_renames_the_project_needs_a_yes() {
    let (_demo, client) = project(DATABASE, &[]).await;
    for (action, params) in [
        (
            "project.edit",
            json!({"find": "services:", "replace": "name: other\nservices:"}),
        ),
        ("project.configure", json!({"set": {"/name": "other"}})),
        (
            "project.set_env",
            json!({"set": {"COMPOSE_PROJECT_NAME": "other"}}),
        ),
    ] {
        client
            .act(action, app(params))
            .await
            .fails_with(&["needs confirmation", "renames the project"]);
    }
}

#[tokio::test]
async fn an_applied_edit_of_a_mounted_file_restarts_only_the_service_that_has_it() {
    let compose = "services:\n  a:\n    image: redis:7\n    volumes: ['./site.conf:/etc/site.conf:ro']\n  b:\n    image: redis:7\n";
    let (demo, client) = project(compose, &[("site.conf", "listen 80\n")]).await;
    client
        .act("project.up", app(json!({"verifySeconds": 0})))
        .await
        .value();
    let edit = async |find, replace, apply| {
        let params = json!({"file": "site.conf", "find": find, "replace": replace, "apply": apply});
        client.act("project.edit", app(params)).await
    };
    assert!(
        edit("80", "81", false)
            .await
            .text()
            .contains("`project.restart`")
    );
    assert!(
        edit("81", "82", true)
            .await
            .text()
            .contains("no health check proves a\n")
    );
    let restarts = writes(&demo)
        .into_iter()
        .filter(|write| write.contains("restart"));
    assert_eq!(restarts.count(), 1);
    let undone = client.act("project.undo", app(json!({}))).await;
    assert!(undone.text().contains("`project.restart`"));
}

#[tokio::test]
async fn no_action_puts_a_secret_where_results_show_it() {
    let (_demo, client) = crate::support::connected(&[]).await;
    let compose = "services:\n  app:\n    image: nginx:1.27\n    hostname: ${SHOWN}\n";
    let copy = json!({"SHOWN": "blog/DB_PASSWORD"});
    let plain = json!({"name": "plain", "composeContent": compose});
    client.act("project.create", plain).await.value();
    for (action, params) in [
        (
            "project.create",
            json!({"name": "new", "composeContent": compose, "copy": copy}),
        ),
        (
            "project.set_env",
            json!({"projectId": "plain", "copy": copy}),
        ),
        (
            "project.configure",
            json!({"projectId": "blog", "services": ["web"], "set": {"hostname": "${DB_PASSWORD}"}}),
        ),
    ] {
        client
            .act(action, params)
            .await
            .fails_with(&["where results show it"]);
    }
}
