use serde_json::json;

use super::*;

fn limited() -> Service {
    service("web")
        .restart("on-failure")
        .with(json!({"hostConfig": {"memory": 24_000_000}}))
}

#[test]
fn a_kill_is_for_memory_only_with_a_limit_or_an_event() {
    Scene::of([limited().exited(137)]).finds(Kind::OutOfMemory, Likely, &["24.0 MB"]);
    let unlimited = service("web").restart("no").exited(137);
    Scene::of([unlimited.clone()])
        .event(20, "oom", "app-web-1")
        .finds(Kind::OutOfMemory, Certain, &["no limit"]);
    Scene::of([unlimited])
        .event(900, "oom", "app-web-1")
        .finds_nothing();
    Scene::of([limited().exited(137)])
        .event(20, "stop", "app-web-1")
        .finds_nothing();
}

#[test]
fn between_two_kills_the_repeated_starts_tell() {
    let starts = limited()
        .restarted()
        .logged(40, "INFO starting")
        .logged(24, "INFO starting")
        .logged(8, "INFO starting");
    Scene::of([starts.clone()]).finds(Kind::OutOfMemory, Likely, &[]);
    Scene::of([starts.clone()])
        .event(9, "restart", "app-web-1")
        .finds_nothing();
    Scene::of([starts.logged(11, "Received SIGTERM, shutting down")]).finds_nothing();
}

#[test]
fn a_stopped_service_matters_only_while_others_run() {
    Scene::of([service("web").exited(0), postgres()]).finds(
        Kind::Stopped,
        Certain,
        &["container.start"],
    );
    Scene::of([service("web").exited(0), postgres().exited(143)]).finds_nothing();
}

#[test]
fn a_restart_policy_can_be_the_cause() {
    let job = service("job")
        .crashing("done")
        .state(json!({"exitCode": 0}));
    Scene::of([job]).finds(Kind::RestartPolicy, Likely, &["restart: always"]);
    let cut_off = service("web").restart("no").exited(255);
    Scene::of([cut_off.clone()]).finds(Kind::RestartPolicy, Likely, &["unless-stopped"]);
    Scene::of([cut_off.logged(21, "FATAL no")]).finds_nothing();
}

#[test]
fn a_process_limit_is_blamed_only_if_there_is_one() {
    let web = service("web").erring("sh: can't fork: Resource temporarily unavailable");
    Scene::of([web.clone().declared(json!({"pids_limit": 8}))]).finds(
        Kind::Limit,
        Likely,
        &["8 processes"],
    );
    Scene::of([web]).finds_nothing();
}

#[test]
fn a_health_check_can_be_at_fault_itself() {
    let web = service("web").logged(900, "listening on :8000");
    let scene = |output| Scene::of([web.clone().unhealthy(output)]);
    scene(r#"exec: "curl": executable file not found in $PATH"#).finds(
        Kind::HealthCheck,
        Certain,
        &["runs curl"],
    );
    scene("curl: (22) The requested URL returned error: 404").finds(
        Kind::HealthCheck,
        Likely,
        &["path"],
    );
    scene("curl: (7) Failed to connect to localhost port 80").finds(
        Kind::HealthCheck,
        Likely,
        &["port 80", "8000"],
    );
    scene("curl: (7) Failed to connect to localhost port 8000").finds_nothing();
    scene("wget: server returned error: HTTP/1.1 503 Service Unavailable").finds_nothing();
}

#[test]
fn an_exit_code_is_read_only_where_no_error_tells_more() {
    let web = service("web").exited(126);
    Scene::of([web.clone()]).finds(Kind::CannotExecute, Likely, &["not executable"]);
    Scene::of([web.logged(21, "FATAL no")]).finds_nothing();
}

#[test]
fn an_error_that_was_got_over_does_not_make_a_restart_a_crash() {
    let web = service("web")
        .restarted()
        .logged(12, "getaddrinfo ENOTFOUND api");
    Scene::of([web.clone()]).finds(Kind::UnknownHost, Certain, &[]);
    Scene::of([web.logged(11, "INFO ready")]).finds_nothing();
}
