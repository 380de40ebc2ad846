use super::scene::ago;
use super::*;
use crate::diagnosis::address::{Attempt, Failure};
use serde_json::json;

#[test]
fn the_peer_is_read_from_the_errors_of_widely_used_clients() {
    use Failure::{NoAnswer, Refused, Unresolved};
    for (line, failure, address) in [
        (
            r#"connection to server at "db" (172.18.0.2), port 5432 failed: Connection refused"#,
            Refused,
            "db:5432",
        ),
        (
            r#"could not translate host name "db" to address"#,
            Unresolved,
            "db",
        ),
        (
            "ERROR 2005 (HY000): Unknown server host 'db' (-3)",
            Unresolved,
            "db",
        ),
        (
            "ERROR 2002 (HY000): Can't connect to server on 'db' (115)",
            Refused,
            "db",
        ),
        (
            "08:00:21 main.go:44: dial tcp: lookup db on 127.0.0.11:53: no such host",
            Unresolved,
            "db",
        ),
        (
            "main.go:44: dial tcp 172.18.0.2:5432: i/o timeout",
            NoAnswer,
            "172.18.0.2:5432",
        ),
        ("Error: connect ECONNREFUSED ::1:6379", Refused, "::1:6379"),
        ("Error: getaddrinfo EAI_AGAIN cache", Unresolved, "cache"),
        (
            "HTTPConnectionPool(host='api', port=8000): [Errno 111] Connection refused",
            Refused,
            "api:8000",
        ),
        (
            "[Errno 111] Connect call failed ('127.0.0.1', 5432)",
            Refused,
            "127.0.0.1:5432",
        ),
        ("java.net.UnknownHostException: kafka", Unresolved, "kafka"),
        (
            "curl: (7) Failed to connect to api port 80 after 0 ms",
            Refused,
            "api:80",
        ),
        (
            "SQLSTATE[HY000] [2002] php_network_getaddresses: getaddrinfo for db failed",
            Unresolved,
            "db",
        ),
        ("wget: bad address 'site:8000'", Unresolved, "site:8000"),
        (
            r#"connect() failed (111: Connection refused), client: 10.0.0.1:4, upstream: "http://172.18.0.3:3000/""#,
            Refused,
            "172.18.0.3:3000",
        ),
    ] {
        let attempt = Attempt::in_line(line).expect(line);
        assert_eq!(
            (
                attempt.failure,
                attempt.address.expect(line).to_string().as_str()
            ),
            (failure, address)
        );
    }
    assert_eq!(Attempt::in_line("ERROR order 7 lost at db:5432"), None);
}

fn client(line: &str) -> Service {
    service("web").erring(line)
}

#[test]
fn a_stopped_peer_is_the_cause_and_its_client_the_consequence() {
    let web = client("getaddrinfo ENOTFOUND db");
    Scene::of([web, postgres().exited(0)]).finds(
        Kind::Stopped,
        Certain,
        &["app-db-1 was stopped", "as a result app-web-1", "ENOTFOUND"],
    );
}

#[test]
fn a_peer_that_crashes_for_no_known_reason_is_quoted() {
    let services = [
        client("connect ECONNREFUSED db:5432"),
        postgres().crashing("PANIC bad checkpoint"),
    ];
    Scene::of(services).finds(Kind::PeerDown, Certain, &["app-db-1", "bad checkpoint"]);
}

#[test]
fn an_error_that_names_nobody_is_put_down_to_a_dependency_only_if_that_is_down() {
    let web = client("ERROR request failed").needs("db");
    Scene::of([web.clone(), postgres().crashing("PANIC bad checkpoint")]).finds(
        Kind::PeerDown,
        Likely,
        &["depends on app-db-1"],
    );
    Scene::of([web, postgres()]).finds_nothing();
}

#[test]
fn a_name_that_only_a_service_of_another_project_has_is_unknown() {
    let web = client("getaddrinfo ENOTFOUND api").env(&[("API_HOST", "api")]);
    let services = [web, service("backend"), service("api").elsewhere()];
    Scene::of(services).finds(Kind::UnknownHost, Certain, &["API_HOST", "are: backend"]);
}

#[test]
fn a_host_on_the_internet_is_not_called_misspelt() {
    Scene::of([client("getaddrinfo EAI_AGAIN smtp.example.org")]).finds(
        Kind::Unreachable,
        Possible,
        &["smtp.example.org"],
    );
}

#[test]
fn two_services_with_no_network_in_common_cannot_find_each_other() {
    let web = client("getaddrinfo ENOTFOUND db").networks(&["app_front"]);
    Scene::of([web, postgres()]).finds(
        Kind::NoSharedNetwork,
        Certain,
        &["app_front", "app_default"],
    );
}

#[test]
fn localhost_is_wrong_only_where_another_service_has_that_port_and_the_network_is_not_shared() {
    let web = client("connect ECONNREFUSED 127.0.0.1:5432")
        .env(&[("APP_URL", "http://localhost:80"), ("DB_HOST", "localhost")]);
    Scene::of([web.clone(), postgres()]).finds(
        Kind::Localhost,
        Certain,
        &["DB_HOST of app-web-1", "Use db"],
    );
    Scene::of([web.clone(), service("cache").port(6379, 0)]).finds_nothing();
    Scene::of([web.network_mode("host"), postgres()]).finds_nothing();
}

#[test]
fn a_port_is_wrong_if_the_peer_listens_on_another() {
    let web =
        client("connect ECONNREFUSED 172.18.0.3:3000").bind("site.conf", "/etc/site.conf", false);
    let api = |port: &str| {
        service("api")
            .address("172.18.0.3")
            .logged(900, &format!("Listening on http://0.0.0.0:{port}"))
    };
    let scene =
        |api| Scene::of([web.clone(), api]).file("site.conf", "proxy_pass http://api:3000;");
    scene(api("8000")).finds(
        Kind::WrongPort,
        Certain,
        &["site.conf", "3000", "listens on 8000"],
    );
    scene(api("3000")).finds(Kind::Unreachable, Possible, &[]);
}

#[test]
fn a_published_port_does_not_count_between_containers() {
    let web =
        client("connect ECONNREFUSED db:15432").env(&[("DB_HOST", "db"), ("DB_PORT", "15432")]);
    Scene::of([web, postgres().port(5432, 15432)]).finds(
        Kind::WrongPort,
        Certain,
        &["DB_PORT", "published"],
    );
}

#[test]
fn a_peer_that_listens_on_loopback_alone_refuses_others() {
    let web = client("connect ECONNREFUSED api:5000");
    let api = service("api").logged(900, " * Running on http://127.0.0.1:5000");
    Scene::of([web.clone(), api.clone()]).finds(Kind::LoopbackOnly, Likely, &["app-api-1"]);
    Scene::of([
        web,
        api.logged(901, " * Running on all addresses (0.0.0.0)"),
    ])
    .finds(Kind::Unreachable, Possible, &[]);
}

#[test]
fn an_address_is_stale_only_if_its_owner_was_started_later() {
    let web =
        client("connect() failed (113: No route to host), upstream: \"http://172.18.0.9:80/\"")
            .env(&[("UPSTREAM", "api:80")]);
    let api = |started| service("api").state(json!({"startedAt": ago(started)}));
    Scene::of([web.clone(), api(60)]).finds(Kind::StaleAddress, Likely, &["container.restart"]);
    Scene::of([web, api(7_200)]).finds_nothing();
}

#[test]
fn a_shared_network_is_lost_when_its_owner_restarts_or_goes() {
    let torrent = service("torrent").network_mode("container:app-vpn-1");
    let vpn = |started| service("vpn").state(json!({"startedAt": ago(started)}));
    Scene::of([torrent.clone(), vpn(60)]).finds(
        Kind::LostNetwork,
        Certain,
        &["restarted after it"],
    );
    Scene::of([torrent.clone()]).finds(Kind::LostNetwork, Certain, &["forceRecreate"]);
    Scene::of([torrent, vpn(7_200)]).finds_nothing();
}

#[test]
fn a_setting_alone_is_suspect_only_in_a_service_that_fails_or_waits_in_silence() {
    let web = service("web").needs("db").env(&[("DB_HOST", "postgres")]);
    Scene::of([web.clone(), postgres()]).finds(
        Kind::UnknownHost,
        Possible,
        &["DB_HOST", "are: db"],
    );
    Scene::of([web.clone().crashing("giving up"), postgres()]).finds(
        Kind::UnknownHost,
        Likely,
        &[],
    );
    Scene::of([web.logged(60, "INFO ready"), postgres()]).finds_nothing();
}
