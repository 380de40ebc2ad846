//! The demo holds what it promises, and is as dangerous as Arcane.
#![cfg(test)]

use std::time::Duration;

use arcane_demo::{API_KEY, Demo, NARROW_KEY, Options, PASSWORD, USERNAME};
use futures_util::{SinkExt, StreamExt};
use reqwest::multipart::{Form, Part};
use reqwest::{Client, RequestBuilder};
use reqwest_websocket::{Message, Upgrade, WebSocket};
use serde_json::{Value, json};

const ROUTES_2: &str = include_str!("../../catalog/data/arcane-2.8.json");
const ROUTES_3: &str = include_str!("../../catalog/data/arcane-3.0.json");

#[tokio::test]
async fn the_home_lab_has_three_broken_containers_among_26() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    let containers = arcane.get("~/containers?limit=-1&sort=name").await;
    let odd = containers
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["status"] != "Up 3 days");
    let odd: Vec<&Value> = odd.map(|row| &row["names"][0]).collect();
    assert_eq!(containers.as_array().unwrap().len(), 26);
    assert_eq!(odd, ["legacy-cron", "photos-server-1", "web", "wiki"]);

    let state = async |name| arcane.get(&format!("~/containers/{name}")).await["state"].take();
    assert_eq!(state("legacy-cron").await["exitCode"], 137);
    assert_eq!(state("web").await["health"]["status"], "healthy");
    assert!(
        state("wiki").await["health"]["log"][0]["output"]
            .to_string()
            .contains("404")
    );
}

#[tokio::test]
async fn a_list_keeps_only_the_rows_that_pass_its_filter() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    arcane
        .send(
            "POST",
            "~/image-updates/check-batch",
            json!({ "imageRefs": ["nginx:1.27"] }),
        )
        .await;
    for (list, count) in [
        ("containers?standalone=true", 4),
        ("containers?standalone=false", 22),
        ("containers?search=unhealthy", 1),
        ("containers?updates=has_update", 2),
        ("containers?updates=up_to_date", 3),
        ("containers?updates=unknown", 21),
        ("containers?updates=error", 0),
        ("images?updates=has_update", 2),
        ("images?updates=up_to_date", 1),
    ] {
        assert_eq!(
            arcane
                .get(&format!("~/{list}&limit=-1"))
                .await
                .as_array()
                .unwrap()
                .len(),
            count,
            "{list}"
        );
    }
}

#[tokio::test]
async fn up_recreates_only_what_an_env_change_reaches() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    let blog = arcane.project("blog").await;
    let database = arcane.get("~/containers/db-web").await["id"].take();
    let env = arcane
        .demo
        .project_file("blog", ".env")
        .unwrap()
        .replace("=info", "=debug");
    arcane
        .send("PUT", &blog, json!({ "envContent": env }))
        .await;
    assert_eq!(
        arcane
            .send("POST", &format!("{blog}/up"), json!({}))
            .await
            .1,
        json!({ "done": true })
    );

    assert!(
        arcane.get("~/containers/web").await["config"]["env"]
            .to_string()
            .contains("LOG_LEVEL=debug")
    );
    assert_eq!(arcane.get("~/containers/db-web").await["id"], database);
}

#[tokio::test]
async fn a_crashing_update_deploys_and_can_be_undone_under_the_routes_of_3_0() {
    let arcane = Arcane::start(ROUTES_3, "v3.0.0").await;
    let notes = arcane.project("notes").await;
    let old = arcane.get("~/containers/notes-app-1").await["imageId"].take();
    let deploy = async |verb| {
        arcane
            .send("POST", &format!("{notes}/deploy?action={verb}"), json!({}))
            .await
            .1
    };
    assert_eq!(deploy("redeploy").await["done"], true);
    assert_eq!(
        arcane.get("~/containers/notes-app-1").await["state"]["status"],
        "restarting"
    );

    let tag = format!("~/images/{}/tag", old.as_str().unwrap());
    arcane
        .send(
            "POST",
            &tag,
            json!({ "repository": "notes", "tag": "stable" }),
        )
        .await;
    deploy("up").await;
    assert_eq!(
        arcane.get("~/containers/notes-app-1").await["state"]["status"],
        "running"
    );
    assert_eq!(
        arcane
            .send("POST", &format!("{notes}/up"), json!({}))
            .await
            .0,
        404
    );
}

#[tokio::test]
async fn a_name_in_the_compose_file_makes_a_namesake_whose_destroy_takes_the_original() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    let project = json!({ "name": "other", "composeContent": "name: blog\nservices:\n  app:\n    image: nowhere:1\n" });
    let form = Form::new()
        .text("project", project.to_string())
        .text("manifest", "{}");
    let created = reply(arcane.request("POST", "~/projects").multipart(form))
        .await
        .1;
    let twin = format!("~/projects/{}", created["data"]["id"].as_str().unwrap());
    let failure = arcane.send("POST", &format!("{twin}/up"), json!({})).await;
    assert_eq!(failure.0, 200);
    assert!(failure.1["error"].to_string().contains("manifest unknown"));

    arcane
        .send(
            "DELETE",
            &format!("{twin}/destroy"),
            json!({ "removeVolumes": true }),
        )
        .await;
    assert_eq!(
        arcane.send("GET", "~/containers/web", Value::Null).await.0,
        404
    );
    assert_eq!(arcane.demo.volume_file("blog_data", "posts.db"), None);
}

#[tokio::test]
async fn destroy_removes_files_unless_told_not_to() {
    for (body, kept) in [(json!({}), false), (json!({ "removeFiles": false }), true)] {
        let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
        arcane
            .send("DELETE", &(arcane.project("blog").await + "/destroy"), body)
            .await;
        assert_eq!(
            arcane
                .demo
                .project_file("blog", "uploads/photo.txt")
                .is_some(),
            kept
        );
    }
}

#[tokio::test]
async fn a_whole_restore_empties_the_volume_up_to_2_8_1_and_a_prune_takes_the_backups() {
    for (version, status) in [("v2.8.1", 500), ("v2.9.0", 200)] {
        let arcane = Arcane::start(ROUTES_2, version).await;
        let backup = arcane
            .send("POST", "~/volumes/blog_data/backups", Value::Null)
            .await
            .1;
        let restore = format!(
            "~/volumes/blog_data/backups/{}/restore",
            backup["data"]["id"].as_str().unwrap()
        );
        arcane
            .send(
                "POST",
                &(arcane.project("blog").await + "/down"),
                Value::Null,
            )
            .await;
        assert_eq!(arcane.send("POST", &restore, Value::Null).await.0, status);
        assert_eq!(
            arcane.demo.volume_file("blog_data", "posts.db").is_some(),
            status == 200
        );

        arcane.send("POST", "~/volumes/prune", Value::Null).await;
        assert_eq!(
            arcane
                .send(
                    "POST",
                    &(restore + "-files"),
                    json!({ "paths": ["posts.db"] })
                )
                .await
                .0,
            500
        );
    }
}

#[tokio::test]
async fn a_workspace_write_fails_on_a_file_that_changed_meanwhile() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    let workspace = arcane.project("blog").await + "/workspace";
    let manifest = json!({
        "fileTreeRevision": arcane.get(&workspace).await["fileTreeRevision"],
        "fileChanges": [{ "operation": "update_file", "relativePath": "cache.yaml", "uploadIndex": 0, "baselineIndex": 1 }],
    });
    let baseline = arcane.demo.project_file("blog", "cache.yaml").unwrap();
    for status in [200, 409] {
        let file = |text: &str| Part::text(text.to_owned()).file_name("cache.yaml");
        let form = Form::new().text("manifest", manifest.to_string());
        let form = form
            .part("files", file("broken: ["))
            .part("files", file(&baseline));
        assert_eq!(
            reply(arcane.request("PUT", &workspace).multipart(form))
                .await
                .0,
            status
        );
    }
}

#[tokio::test]
async fn each_kind_of_failure_has_arcanes_status_and_words() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    let environments = arcane.get("/environments").await;
    let on = |index: usize, path| {
        format!(
            "/environments/{}/{path}",
            environments[index]["id"].as_str().unwrap()
        )
    };
    arcane.demo.stop_daemon("edge");
    let narrow = arcane
        .client
        .get(arcane.url("~/images"))
        .header("X-API-Key", NARROW_KEY);
    for (request, status, words) in [
        (
            arcane.client.get(arcane.url("~/images")),
            401,
            "valid authentication required",
        ),
        (narrow, 403, "permission denied: images:list"),
        (
            arcane.request("GET", "/nowhere"),
            404,
            "API endpoint not found",
        ),
        (
            arcane.request("GET", "/environments/7/images"),
            404,
            "Environment not found",
        ),
        (
            arcane.request("GET", &on(1, "containers/any")),
            404,
            "failed to connect to the docker API",
        ),
        (
            arcane.request("GET", &on(1, "swarm/services")),
            409,
            "Swarm mode is not enabled",
        ),
        (
            arcane
                .request("POST", "~/volumes")
                .body(r#"{"name":"a","colour":1}"#),
            422,
            "unexpected property",
        ),
        (
            arcane
                .request("PUT", &arcane.project("shop").await)
                .body(r#"{"name":"a"}"#),
            400,
            "must be stopped",
        ),
        (arcane.request("GET", "/users"), 501, "not in the demo"),
        (
            arcane.request("GET", "~/ws/containers/web/logs"),
            501,
            "without follow=false",
        ),
        (
            arcane.request("GET", &on(2, "images")),
            502,
            "connection refused",
        ),
    ] {
        let (got, body) = reply(request).await;
        assert_eq!(got, status, "{words}: {body}");
        assert!(body.to_string().contains(words), "{words}: {got} {body}");
    }
}

#[tokio::test]
async fn a_refresh_token_works_once_and_the_sixth_login_is_refused() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    let login = async || {
        arcane
            .send(
                "POST",
                "/auth/login",
                json!({ "username": USERNAME, "password": PASSWORD }),
            )
            .await
    };
    let token = json!({ "refreshToken": login().await.1["data"]["refreshToken"] });
    for status in [200, 401] {
        assert_eq!(
            arcane.send("POST", "/auth/refresh", token.clone()).await.0,
            status
        );
    }
    for status in [200, 200, 200, 200, 429] {
        assert_eq!(login().await.0, status);
    }
}

#[tokio::test]
async fn a_cancelled_deploy_ends_its_stream_with_an_error() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    arcane.demo.set_deploy_time(Duration::from_secs(3600));
    let stream = arcane
        .request("POST", &(arcane.project("old-forum").await + "/up"))
        .send()
        .await
        .unwrap();
    let id = arcane.get("~/activities?status=running").await[0]["id"].take();
    let activity = format!("~/activities/{}", id.as_str().unwrap());
    arcane
        .send("POST", &format!("{activity}/cancel"), Value::Null)
        .await;
    assert!(stream.text().await.unwrap().contains("cancelled by user"));
    assert_eq!(
        arcane.get(&activity).await["activity"]["status"],
        "cancelled"
    );
}

#[tokio::test]
async fn a_log_puts_stderr_last_and_its_timestamps_restore_the_order() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    let query = "format=json&batched=true&follow=false&tail=all&timestamps=true";
    let mut socket = arcane
        .socket(&format!("~/ws/containers/chatty/logs?{query}"))
        .await;
    let mut lines: Vec<Value> = Vec::new();
    while lines.len() < 20_000 {
        let Message::Text(batch) = socket.next().await.unwrap().unwrap() else {
            continue;
        };
        lines.extend(serde_json::from_str::<Vec<Value>>(&batch).unwrap());
    }
    assert_eq!(lines[19_999]["level"], "stderr");
    lines.sort_by_cached_key(|line| {
        line["timestamp"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    });
    assert_eq!(
        lines[136]["message"],
        "ERROR order 7731 lost: disk quota exceeded"
    );
}

#[tokio::test]
async fn the_terminal_runs_a_command_between_markers() {
    let arcane = Arcane::start(ROUTES_2, "v2.9.0").await;
    let mut socket = arcane.socket("~/ws/containers/db-web/terminal").await;
    let command = r"cat /data/posts.db && rm /data/posts.db; echo '\''a  b'\'' $POSTGRES_USER; top";
    let line = format!(
        r"printf '%s%s\n' BEG IN; sh -c '{command}' </dev/null; printf '\n%s%s:%d\n' E ND $?; exit"
    );
    socket.send(Message::Text(line + "\n")).await.unwrap();
    let mut screen = String::new();
    while let Some(Ok(Message::Binary(bytes))) = socket.next().await {
        screen.push_str(&String::from_utf8_lossy(&bytes));
    }
    let expected = "BEGIN\r\npost 1\r\na  b blog\r\nsh: top: not in the demo\r\n\r\nEND:127\r\n";
    assert!(screen.ends_with(expected), "{screen}");
    assert_eq!(arcane.demo.volume_file("blog_data", "posts.db"), None);
}

struct Arcane {
    demo: Demo,
    client: Client,
    local: &'static str,
}

impl Arcane {
    async fn start(document: &'static str, version: &'static str) -> Arcane {
        let demo = Demo::start(Options { document, version }).await.unwrap();
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        Arcane {
            demo,
            client,
            local: if document == ROUTES_3 {
                "/agents/0"
            } else {
                "/environments/0"
            },
        }
    }

    /// `~` stands for the local environment.
    fn url(&self, path: &str) -> String {
        format!("{}/api{}", self.demo.url(), path.replace('~', self.local))
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.client
            .request(method.parse().unwrap(), self.url(path))
            .header("X-API-Key", API_KEY)
    }

    async fn send(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        reply(self.request(method, path).body(if body.is_null() {
            String::new()
        } else {
            body.to_string()
        }))
        .await
    }

    async fn get(&self, path: &str) -> Value {
        reply(self.request("GET", path)).await.1["data"].take()
    }

    /// The path of the project with this name.
    async fn project(&self, name: &str) -> String {
        format!(
            "~/projects/{}",
            self.get(&format!("~/projects?search={name}")).await[0]["id"]
                .as_str()
                .unwrap()
        )
    }

    async fn socket(&self, path: &str) -> WebSocket {
        self.request("GET", path)
            .upgrade()
            .send()
            .await
            .unwrap()
            .into_websocket()
            .await
            .unwrap()
    }
}

/// The status and the body, or the last line of a stream.
async fn reply(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let (status, body) = (response.status().as_u16(), response.text().await.unwrap());
    (
        status,
        serde_json::from_str(body.lines().last().unwrap()).unwrap(),
    )
}
