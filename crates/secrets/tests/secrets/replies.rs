//! Replies and requests at the tool level.

use arcane_secrets::{Known, mask_reply, mask_request};
use serde_json::{Value, json};

use crate::marked::{self, masked, real};

#[track_caller]
fn check(operation: &str, marked: Value) {
    let mut value = marked::json(&marked, real);
    mask_reply(operation, &mut value, &mut Known::default());
    assert_eq!(value, marked::json(&marked, masked), "{operation}");
}

#[track_caller]
fn check_request(marked: Value) -> Known {
    let (mut value, mut known) = (marked::json(&marked, real), Known::default());
    mask_request(&mut value, &mut known);
    assert_eq!(value, marked::json(&marked, masked));
    known
}

#[test]
fn a_variable_is_shown_when_name_and_shape_are_both_listed() {
    let env = json!([
        "TZ=America/Argentina/Salta",
        "PUID=1000",
        "HTTP_PORT=8080",
        "LOG_LEVEL=DEBUG",
        "DB_HOST=db-1.lan:5432",
        "PATH=/usr/bin:/bin",
        "PG_VERSION=16.4-1.pgdg120+1",
        "LANG=en_US.UTF-8",
        "NODE_ENV=production",
        "POSTGRES_DB=nextcloud",
        "PASSWORD_FILE=/run/secrets/db",
        "APP_URL=https://app.example.org",
        "DATABASE_URL=postgres://«me:pw»@db:5432/app",
        "ANY=true",
        "ANY=${OTHER}",
        "ANY=",
        "INHERITED",
    ]);
    check("get-container", json!({"config": {"env": env}}));
}

#[test]
fn a_variable_is_masked_when_its_name_or_its_shape_is_not_listed() {
    let env = json!([
        "HARMLESS=«hello»",
        "PIN=«1234»",
        "PASSWORD_DB=«swordfish»",
        "TZ=«swordfish»",
        "PUID=«abc»",
        "DB_PORT=«123456789»",
        "LOG_LEVEL=«swordfish»",
        "DB_HOST=«me:pw@db»",
        "DB_HOST=«Sw0rdFish»",
        "KEY_VERSION=«swordfish»",
        "HOOK_URL=«https://example.org/topic»",
        "HOOK_URL=«https://example.org?k=1»",
        "NOTIFY_URL=«pushbullet://token»",
        "HOOK_PATH=«/hook/550e8400-e29b-41d4-a716-446655440000»",
        "A=«${B:-c}»",
        "A=«b=c»",
    ]);
    check("get-container", json!({"config": {"env": env}}));
}

#[test]
fn structural_and_routing_labels_are_shown() {
    let labels = json!({
        "com.docker.compose.project": "blog",
        "com.docker.compose.depends_on": "db:service_started:false",
        "com.docker.compose.project.config_files": "/srv/my blog/compose.yaml",
        "com.docker.compose.custom": "«x»",
        "com.docker.volume.anonymous": "",
        "com.docker.swarm.task.name": "api.1.1mm4hgwpltpfs4xq1l5ugqoc1",
        "com.docker.stack.namespace": "shop",
        "com.getarcaneapp.arcane": "true",
        "com.getarcaneapp.internal.resource": "true",
        "org.opencontainers.image.source": "https://«me:pw»@example.org/app",
        "traefik.http.routers.a.rule": "Host(`a.example.org`) && PathPrefix(`/api`)",
        "traefik.http.routers.a.middlewares": "auth@file,gzip",
        "traefik.http.routers.b.rule": "«Host(`b`) && Header(`X-Key`, `abc`)»",
        "traefik.http.services.a.loadbalancer.server.port": "8080",
        "traefik.http.middlewares.auth.basicauth.users": "«me:hash»",
        "homepage.widget.key": "«abc»",
    });
    check("list-containers", json!({"items": [{"labels": labels}]}));
}

#[test]
fn data_is_masked_wherever_a_reply_repeats_it() {
    let row = json!({"names": ["/web"], "command": "run «it»"});
    check(
        "list-containers",
        json!({
            "items": [row], "groups": [{"items": [row]}],
            "environments": [{"data": [row]}, {"data": {"items": [row]}}, {"data": {"data": [row]}}],
            "failedEnvironments": [{"environment": {"name": "attic"}, "message": "dial http://«a:b»@attic"}],
        }),
    );
    check(
        "get-dashboard",
        json!({"containers": {"data": [row]}, "images": {"data": [{"labels": {"a": "«b»"}}]}}),
    );
}

#[test]
fn free_text_loses_values_that_come_later_in_the_reply() {
    let state = json!({"health": {"log": [{"output": "404 for «swordfish»"}]}});
    check(
        "get-container",
        json!({"state": state, "config": {"env": ["A=«swordfish»"]}}),
    );
    check(
        "update-project",
        json!({"composeContent": "# use «swordfish» here\n", "envContent": "A=«swordfish»"}),
    );
}

#[test]
fn each_secret_bearing_object_is_masked() {
    let snippet = json!({"dockerRun": "docker run «a»", "dockerCompose": "services: {a: {environment: [T=«t»]}}"});
    let spec = json!({"TaskTemplate": {"ContainerSpec": {"Image": "a:1", "Env": ["A=«b»"], "Args": "«C»"}}});
    let service = json!({"image": "a:1", "environment": {"A": "«b»", "TZ": "UTC", "C": null}});
    for (operation, marked) in [
        (
            "createEnvironment",
            json!({"apiKey": "«k»", "agentSessionId": "«s»", "apiUrl": "http://«a:b»@h"}),
        ),
        ("getDeploymentSnippets", snippet.clone()),
        (
            "get-swarm-node-agent-deployment",
            json!({"mtls": snippet, "environmentId": "e"}),
        ),
        (
            "get-image",
            json!({"config": {"env": ["A=«b»"], "cmd": "«C»"}}),
        ),
        (
            "get-image-history",
            json!({"items": [{"createdBy": "RUN x «y»", "size": 1}]}),
        ),
        (
            "get-image-build",
            json!({"buildArgs": {"A": "«swordfish»"}, "output": "got «swordfish»"}),
        ),
        (
            "get-project-updates",
            json!({"services": [service], "runtimeServices": [{"serviceConfig": service}]}),
        ),
        (
            "get-volume",
            json!({"options": {"type": "cifs", "device": "//nas/share", "o": "«password=a»"}}),
        ),
        (
            "get-swarm-service",
            json!({"spec": spec, "previousSpec": spec}),
        ),
        (
            "list-swarm-configs",
            json!({"items": [{"spec": {"Name": "site", "Data": "«YQ==»"}}]}),
        ),
        (
            "get-swarm-join-tokens",
            json!({"worker": "«a»", "manager": "«b»"}),
        ),
        ("get-swarm-unlock-key", json!({"unlockKey": "«a»"})),
        (
            "getGitOpsSync",
            json!({"preDeployEnv": "A=«b»\nTZ=UTC", "repository": {"url": "https://«t»@h/r"}}),
        ),
        (
            "get-docker-info",
            json!({"HttpProxy": "http://«a:b»@proxy:3128", "Name": "host"}),
        ),
        (
            "get-notification-settings",
            json!({"config": {"webhookUrl": "«https://h/x»", "customHeaders": {"A": "«b»"}}}),
        ),
        (
            "get-notification-settings",
            json!({"config": {"smtpHost": "mail.lan", "smtpPort": 587, "topic": "«t»"}}),
        ),
        (
            "listVariables",
            json!({"items": [{"key": "A", "value": "«b»"}, {"key": "TZ", "value": "UTC"}]}),
        ),
        (
            "getTemplateContent",
            json!({"envVariables": [{"key": "A", "value": "«b»"}], "template": {"envContent": "A=«b»"}}),
        ),
        (
            "convert-docker-run",
            json!({"envVars": "A=«b»", "serviceName": "web"}),
        ),
        (
            "listEvents",
            json!({"items": [{"metadata": {"projectID": "p", "new": "«x»"}}]}),
        ),
        (
            "login",
            json!({"token": "«a»", "refreshToken": "«b»", "user": {"username": "me"}}),
        ),
        (
            "create-api-key",
            json!({"key": "«arc_1»", "keyPrefix": "arc", "name": "ci"}),
        ),
        (
            "list-ports",
            json!({"items": [{"http://«a:b»@h": 1, "hostIp": "//«c:d»@h", "protocol": "stays"}]}),
        ),
    ] {
        check(operation, marked);
    }
}

#[test]
fn settings_stay_unless_sensitive_or_unknown() {
    let rows = [
        ("pollingInterval", "0 0 * * * *"),
        ("projectsDirectory", "/srv/projects"),
        ("dockerApiTimeout", "30"),
        ("oidcIssuerUrl", "https://id.example.org/realms/home"),
        ("oidcClientSecret", "«abc»"),
        ("trivyConfig", "«token: abc»"),
        ("somethingNew", "«abc»"),
    ];
    check(
        "get-settings",
        json!({"items": rows.map(|(key, value)| json!({"key": key, "value": value}))}),
    );
}

#[test]
fn a_files_path_says_how_to_mask_it() {
    let unit = "[Container]\nImage=a:1\nEnvironment=TZ=UTC\nEnvironment=A=«b C=d»\nExec=«run \\»\n  «Image=x»\n";
    for (path, content) in [
        ("a/compose.yml", "services: {a: {command: a «b»}}"),
        ("a/.env", "A=«b»"),
        ("a/notes.txt", "see http://«a:b»@h"),
        ("a/notes.txt", "«cGFzc3dvcmQ9YWJj»"),
        ("a/.env", "«QT1iY2RlZg==»"),
        ("web.container", unit),
    ] {
        check(
            "get-project-workspace-file",
            json!({"path": path, "content": content}),
        );
    }
    check("get-project-file", json!({"content": "«no path»"}));
    check(
        "get-volume-file-content",
        json!({"content": "«YQ==»", "mimeType": "text/plain"}),
    );
}

#[test]
fn an_unknown_operation_shows_only_what_is_recognised() {
    check(
        "operation-of-a-later-arcane",
        json!({"items": [{
            "id": "a1", "containerId": "b2", "name": "My pod", "status": "Up 9 seconds", "image": "a:1",
            "createdAt": "2026-01-01T00:00:00Z", "count": 3, "ready": true, "environment": {"id": "0", "name": "Local"},
            "sessionId": "«s»", "novel": "«swordfish»", "nested": [{"novel": ["«x»"]}], "type": "«a=b c»",
            "message": "refused «swordfish»", "errors": [{"value": "«x»"}],
            "url": "https://«a:b»@example.org/«hook»", "env": ["A=«b»", "TZ=UTC"], "labels": {"name": "«x»"},
            "createCommand": "podman run «a»", "composeContent": "services: {a: {image: b, command: a «c»}}",
            "path": "a.txt", "content": "«text»",
        }]}),
    );
}

#[test]
fn a_link_whose_path_holds_another_link_shows_none_of_that_path() {
    for path in ["the-hooks-secret", "東京東京"] {
        check_request(
            json!({"webhookUrl": format!("«https://example.org/{path}?next=http://me:pass@app»")}),
        );
    }
}

#[test]
fn a_preview_keeps_what_the_user_needs_to_judge_it() {
    check_request(json!({
        "environmentId": "0", "projectId": "blog", "name": "blog", "imageName": "ghcr.io/me/app:1", "paths": ["/a b"],
        "pullPolicy": "always", "driver": "local", "mode": "dangling", "services": ["web"], "removeFiles": false,
        "url": "https://«me:pw»@example.org/me/app.git", "unset": ["OLD"],
        "composeContent": "services:\n  a:\n    image: b\n", "envContent": "TZ=UTC\nA=«b»\n",
        "environment": ["A=«b»"], "set": {"LOG_LEVEL": "debug", "A": "«b»"}, "driverOpts": {"o": "«password=a»"},
        "password": "«a»", "token": "«a»", "sshKey": "«a»", "config": {"customHeaders": {"Name": "«a»"}},
    }));
    check_request(json!({"tags": {"db": "16-alpine"}, "copy": {"A": "shop/DB_PASSWORD"}}));
    check_request(json!({"key": "DB_HOST", "value": "db"}));
    check_request(json!({"key": "DB_HOST", "value": "«db»", "isSecret": true}));
}

#[test]
fn an_error_that_echoes_the_request_can_be_scrubbed() {
    let known = check_request(json!({"password": "«swordfish»", "envContent": "A=«in-the-file»"}));
    assert_eq!(
        known.scrubber().text("bad swordfish, in-the-file"),
        masked("bad «», «»")
    );
}

#[test]
fn the_text_of_an_edit_is_previewed_but_not_learned() {
    let known = check_request(
        json!({"find": "image: app:1", "replace": "image: app:2\nTOKEN: «swordfish»"}),
    );
    assert_eq!(known.scrubber().text("image: app:1"), "image: app:1");
}

#[test]
fn a_known_secret_is_scrubbed_from_the_status_of_a_progress_line() {
    let mut known = check_request(json!({"buildArgs": {"TOKEN": "«swordfish»"}}));
    let line = json!({"messages": [{"message": "got «swordfish»", "payload": {"status": "got «swordfish»"}}]});
    let mut reply = marked::json(&line, real);
    mask_reply("get-activity", &mut reply, &mut known);
    assert_eq!(reply, marked::json(&line, masked));
}
