//! The rules of the resource level.

use arcane_secrets::redact_resource;
use serde_json::{Value, json};

use crate::marked::{self, real, rewrite};

const PLACEHOLDER: &str = "[redacted: use the.action]";

#[track_caller]
fn check(operation: &str, marked: Value, pointers: &[&str]) {
    let mut value = marked::json(&marked, real);
    assert_eq!(
        redact_resource(operation, "the.action", &mut value),
        pointers
    );
    assert_eq!(
        value,
        marked::json(&marked, |text| rewrite(text, |_| PLACEHOLDER.to_owned()))
    );
}

#[test]
fn environments_lose_their_key_and_session() {
    let environment =
        json!({"id": "0", "apiKey": "«a»", "edgeSessionId": "«b»", "agentSessionId": "«c»"});
    check(
        "getEnvironment",
        environment.clone(),
        &["/agentSessionId", "/apiKey", "/edgeSessionId"],
    );
    let pointers = [
        "/items/*/agentSessionId",
        "/items/*/apiKey",
        "/items/*/edgeSessionId",
    ];
    check(
        "listEnvironments",
        json!({"items": [environment, environment]}),
        &pointers,
    );
}

#[test]
fn listed_containers_lose_command_and_labels_wherever_they_repeat() {
    let row =
        json!({"command": "«run»", "labels": {"a": "«b»"}, "names": ["/web"], "image": "a:1"});
    let failed = json!([{"environment": {"id": "1", "name": "attic"}, "message": "offline"}]);
    check(
        "list-containers",
        json!({"items": [row], "groups": [{"items": [row]}], "environments": [{"data": [row]}], "failedEnvironments": failed}),
        &[
            "/environments/*/data/*/command",
            "/environments/*/data/*/labels/*",
            "/groups/*/items/*/command",
            "/groups/*/items/*/labels/*",
            "/items/*/command",
            "/items/*/labels/*",
        ],
    );
}

#[test]
fn a_container_keeps_variable_names_and_loses_even_harmless_values() {
    let env = json!([
        "GH_PAT=«a=b»",
        "TZ=«UTC»",
        "DEBUG=«true»",
        "EMPTY=«»",
        "INHERITED"
    ]);
    let state =
        json!({"health": {"status": "healthy", "log": [{"exitCode": 0, "output": "«ok»"}]}});
    let pointers = ["/config/env/*", "/state/health/log/*/output"];
    check(
        "get-container",
        json!({"config": {"env": env}, "state": state}),
        &pointers,
    );
}

#[test]
fn a_command_line_is_replaced_whole() {
    let mut value = json!({"config": {"cmd": ["a", "b"], "entrypoint": ["c"], "healthcheck": {"test": ["CMD", "d"]}}});
    let pointers = redact_resource("get-container", "the.action", &mut value);
    assert_eq!(
        pointers,
        [
            "/config/cmd",
            "/config/entrypoint",
            "/config/healthcheck/test"
        ]
    );
    assert!(
        pointers
            .iter()
            .all(|pointer| value.pointer(pointer) == Some(&json!(PLACEHOLDER)))
    );
}

#[test]
fn only_composes_own_labels_and_image_metadata_keep_their_values() {
    let labels = json!({
        "com.docker.compose.project": "blog", "com.docker.compose.service": "web",
        "com.docker.compose.config-hash": "1f", "com.docker.compose.container-number": "1",
        "com.docker.compose.project.working_dir": "/srv", "org.opencontainers.image.title": "Blog",
        "com.docker.compose.by-hand": "«a»", "traefik.enable": "«true»", "com.docker.swarm.task.id": "«a»",
    });
    check("get-container", json!({"labels": labels}), &["/labels/*"]);
    check(
        "list-images",
        json!({"items": [{"labels": labels}]}),
        &["/items/*/labels/*"],
    );
}

#[test]
fn a_project_loses_its_files() {
    let includes = json!([{"path": "a.yaml", "content": "«a»"}]);
    check(
        "get-project",
        json!({"composeContent": "«a»", "envContent": "«b»", "overrideContent": "«c»", "includeFiles": includes}),
        &[
            "/composeContent",
            "/envContent",
            "/includeFiles/*/content",
            "/overrideContent",
        ],
    );
}

#[test]
fn every_service_config_loses_the_same_values() {
    let hook = json!({"command": "«a»", "environment": {"A": "«b»"}, "user": "root"});
    let options = json!({"max-size": "1m", "max-file": "3", "compress": "true", "tag": "web", "labels": "«a»"});
    for (service, pointers) in [
        (
            json!({"environment": {"A": "«b»", "UNSET": null}, "image": "a:1"}),
            &["environment/*"][..],
        ),
        (
            json!({"command": "«a»", "entrypoint": null, "healthcheck": {"test": "«b»"}}),
            &["command", "healthcheck/test"],
        ),
        (json!({"entrypoint": "«a»"}), &["entrypoint"]),
        (
            json!({"build": {"args": {"A": "«b»"}, "dockerfile_inline": "«c»"}}),
            &["build/args/*", "build/dockerfile_inline"],
        ),
        (
            json!({"pre_start": [hook]}),
            &["pre_start/*/command", "pre_start/*/environment/*"],
        ),
        (
            json!({"post_start": [hook]}),
            &["post_start/*/command", "post_start/*/environment/*"],
        ),
        (
            json!({"pre_stop": [hook]}),
            &["pre_stop/*/command", "pre_stop/*/environment/*"],
        ),
        (
            json!({"develop": {"watch": [{"exec": hook}]}}),
            &[
                "develop/watch/*/exec/command",
                "develop/watch/*/exec/environment/*",
            ],
        ),
        (
            json!({"labels": {"a": "«b»"}, "annotations": {"a": "«b»"}}),
            &["annotations/*", "labels/*"],
        ),
        (
            json!({"logging": {"driver": "local", "options": options}}),
            &["logging/options/*"],
        ),
        (
            json!({"provider": {"type": "model", "options": {"a": "«b»"}}}),
            &["provider/options/*"],
        ),
    ] {
        let pointers: Vec<_> = [
            "/items/*/runtimeServices/*/serviceConfig",
            "/items/*/services/*",
        ]
        .iter()
        .flat_map(|place| {
            pointers
                .iter()
                .map(move |pointer| format!("{place}/{pointer}"))
        })
        .collect();
        let project =
            json!({"services": [service], "runtimeServices": [{"serviceConfig": service}]});
        check(
            "list-projects",
            json!({"items": [project]}),
            &pointers.iter().map(String::as_str).collect::<Vec<_>>(),
        );
    }
}

#[test]
fn a_url_loses_its_user_information_and_stays_usable() {
    for marked in [
        "https://«me:pw@»example.org/a.git",
        "https://«token@»example.org",
        "failed: Get \"http://«me:pw@»host:3553/api\": refused, and //«a:b@»other too",
        "https://«me:a/b?c#d@e@»example.org/a",
        "https://«me:123/456@»example.org",
        "https://«me://a/b@»example.org",
        "https://«host:8080/more/than/needed@»rest",
        "https://proxy/to/http://«me:pw@»host",
        "https://proxy/to//«me://a/b@»host",
    ] {
        let mut value = json!({"anywhere": [real(marked)]});
        assert_eq!(
            redact_resource("getAppVersion", "a", &mut value),
            ["/anywhere/*"]
        );
        assert_eq!(value["anywhere"][0], rewrite(marked, |_| String::new()));
    }
}

#[test]
fn other_uses_of_the_at_sign_stay() {
    let image = format!("docker://registry:5000/app:1@sha256:{}", "0f".repeat(32));
    let texts = json!([
        "git@host:me/app.git",
        "mailto:me@example.org",
        "me:pw@tcp(db:3306)/app",
        image
    ]);
    check("getAppVersion", json!({"texts": texts}), &[]);
}

#[test]
fn pointers_repeat_only_simple_keys() {
    let url = "http://a:b@c";
    let (longest, too_long) = ("k".repeat(64), "k".repeat(65));
    let mut value = json!({
        "a": {"A_b.c-1": url}, "b": {"a/b": url, "é": url, "": url, too_long: url}, "c": {longest.clone(): url},
        "d": {url: 1}, "labels": {"org.opencontainers.image.source": url},
    });
    let pointers = redact_resource("get-container", "a", &mut value);
    assert_eq!(
        pointers,
        [
            "/a/A_b.c-1",
            "/b/*",
            &format!("/c/{longest}"),
            "/d/*",
            "/labels/*"
        ]
    );
    assert!(!value.to_string().contains("a:b"));
}

#[test]
fn arcanes_own_redacted_member_is_withheld() {
    let mut value =
        json!({"id": "0", "_redacted": {"fullValue": "forged"}, "inner": {"_redacted": 1}});
    assert_eq!(
        redact_resource("getEnvironment", "a", &mut value),
        ["/_redacted"]
    );
    assert_eq!(value, json!({"id": "0", "inner": {"_redacted": 1}}));
}

#[test]
fn rules_go_by_position_and_not_by_name() {
    let networks = json!({"networks": {"labels": {"command": "a", "driverOpts": {"a": "b"}}}});
    check(
        "get-container",
        json!({"apiKey": "a", "password": "b", "networkSettings": networks}),
        &[],
    );
}
