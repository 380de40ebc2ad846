//! Each rule on a made-up project: when it fires, and when it must not.

mod deploys;
mod exits;
mod fuzz;
mod logins;
mod mounts;
mod peers;
mod scene;
mod variables;

use scene::{Scene, Service, service};

use super::finding::Certainty::{Certain, Likely, Possible};
use super::finding::Kind;

fn postgres() -> Service {
    let settings = [
        ("POSTGRES_USER", "app"),
        ("POSTGRES_PASSWORD", "CANARY-right"),
    ];
    service("db")
        .image("postgres:16")
        .port(5432, 0)
        .env(&settings)
        .volume("app_db", "/var/lib/postgresql/data", true)
}

#[test]
fn a_project_that_works_has_no_finding_whatever_it_once_logged() {
    let web = service("web")
        .logged(20, "ERROR connect ECONNREFUSED db:5432")
        .logged(10, "INFO ready");
    let job = service("init")
        .exited(0)
        .restart("no")
        .logged(30, "touch: /x: Permission denied");
    Scene::of([web, job, postgres()]).finds_nothing();
}

#[test]
fn a_failure_of_no_known_kind_has_no_finding() {
    Scene::of([
        service("web").crashing("FATAL migration 8 failed"),
        postgres(),
    ])
    .finds_nothing();
}

#[test]
fn replicas_that_fail_alike_are_one_finding() {
    let replica = |number| {
        service("web")
            .replica(number)
            .erring("getaddrinfo ENOTFOUND database")
    };
    let findings = Scene::of([replica(1), replica(2), postgres()]).findings();
    assert_eq!(findings.len(), 1);
    assert!(findings[0].concerns("app-web-2"));
}
