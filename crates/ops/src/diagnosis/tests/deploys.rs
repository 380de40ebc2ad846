use serde_json::json;

use super::*;

fn never_started(error: &str) -> Scene {
    let holder = service("holder").elsewhere().port(80, 8096);
    Scene::of([holder])
        .without_container("web", json!({"image": "app:1"}))
        .failed_deploy(60, error)
}

#[test]
fn a_failed_deploy_is_read_for_its_cause() {
    for (error, kind, words) in [
        (
            "Bind for 0.0.0.0:8096 failed: port is already allocated",
            Kind::PortTaken,
            "other-holder-1",
        ),
        (
            "listen tcp4 0.0.0.0:53: bind: address already in use",
            Kind::PortTaken,
            "program of the host",
        ),
        (
            "failed to pull image app:1.1: manifest unknown",
            Kind::ImageUnavailable,
            "app:1.1 does not exist",
        ),
        (
            "pull access denied for me/app, repository does not exist",
            Kind::ImageUnavailable,
            "login",
        ),
        (
            "failed to pull image app:1: toomanyrequests",
            Kind::ImageUnavailable,
            "limits",
        ),
        (
            r#"The container name "/other-holder-1" is already in use"#,
            Kind::NameTaken,
            "project other",
        ),
        (
            "network proxy declared as external, but could not be found",
            Kind::MissingResource,
            "network.create",
        ),
        (
            r#"external volume "data" not found"#,
            Kind::MissingResource,
            "volume.create",
        ),
        (
            "required variable API_KEY is missing a value",
            Kind::UnsetVariable,
            "API_KEY",
        ),
        (
            r#"exec: "python": executable file not found in $PATH"#,
            Kind::CannotExecute,
            "python",
        ),
        (
            r#"adding custom device "/dev/dri": no such file"#,
            Kind::MissingResource,
            "/dev/dri",
        ),
        ("something new", Kind::DeployFailed, "something new"),
    ] {
        never_started(error).finds(kind, Certain, &[words]);
    }
}

#[test]
fn a_port_that_is_free_again_needs_only_another_deploy() {
    never_started("Bind for 0.0.0.0:81 failed: port is already allocated").finds(
        Kind::PortTaken,
        Likely,
        &["project.up"],
    );
}

#[test]
fn a_port_clashes_only_on_the_same_protocol() {
    let web = |protocol| {
        let ports = json!({"ports": [{"published": "8096", "target": 80, "protocol": protocol}]});
        service("web")
            .state(json!({"status": "created", "running": false}))
            .declared(ports)
    };
    let holder = service("holder").elsewhere().port(80, 8096);
    Scene::of([web("tcp"), holder.clone()]).finds(Kind::PortTaken, Certain, &["other-holder-1"]);
    Scene::of([web("udp"), holder]).finds_nothing();
}

#[test]
fn a_port_of_a_shared_network_is_taken_by_another_in_it() {
    let web = service("web").crashing("listen tcp :8096: bind: address already in use");
    let holder = service("holder").elsewhere().port(80, 8096);
    Scene::of([web.clone().network_mode("host"), holder.clone()]).finds(
        Kind::PortTaken,
        Certain,
        &["other-holder-1"],
    );
    Scene::of([web, holder]).finds_nothing();
}

#[test]
fn a_failed_deploy_is_forgotten_once_the_project_works() {
    let scene = |seconds_ago, error| Scene::of([service("web")]).failed_deploy(seconds_ago, error);
    scene(60, "failed to pull image app:2: manifest unknown").finds(
        Kind::ImageUnavailable,
        Certain,
        &[],
    );
    scene(7_200, "failed to pull image app:2: manifest unknown").finds_nothing();
    scene(60, "container app-init-1 exited (0)").finds_nothing();
}

#[test]
fn a_deploy_that_only_waited_yields_to_the_fault_of_its_container() {
    let web = service("web").unhealthy("sh: curl: not found");
    Scene::of([web])
        .failed_deploy(60, "container app-web-1 is unhealthy")
        .finds(Kind::HealthCheck, Certain, &[]);
}

#[test]
fn a_service_is_undeployed_unless_it_has_a_profile_or_the_project_is_down() {
    let added = |scene: Scene, declared| scene.without_container("worker", declared);
    added(Scene::of([service("web")]), json!({"image": "a"})).finds(
        Kind::NotDeployed,
        Likely,
        &["worker"],
    );
    added(
        Scene::of([service("web")]),
        json!({"image": "a", "profiles": ["tools"]}),
    )
    .finds_nothing();
    added(Scene::of([]), json!({"image": "a"})).finds_nothing();
}
