//! A stranger writes the logs, and the rules take them apart.

use arcane_harness::{fuzz, text_of};

use super::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", ":", "\"", "'", "/", "(", ")", "[", "]", ".", "-", "=", "@", "://", "é", "東", "\r", "0", "5432", "99999999999999999999",
    "127.0.0.1", "::1", "db", "localhost", "/data", "/data/a.conf", "ERROR", "FATAL", " port ", "connection refused",
    "connect ECONNREFUSED ", "getaddrinfo ENOTFOUND ", "host not found in upstream ", "permission denied", "listening on ",
    "password authentication failed for user ", "no such file or directory", "read-only file system", "is not set",
    "address already in use", "no space left on device", "2027-01-01T05:00:00Z", "NOAUTH", "exec ",
];

#[test]
fn no_log_breaks_a_rule_or_gets_a_secret_into_a_finding() {
    let lines = [text_of(PIECES, 0..10), text_of(PIECES, 0..10)];
    fuzz(300, lines, |[said, heard]| {
        let settings = [("DB_HOST", "db"), ("DB_PASSWORD", "CANARY-wrong")];
        let web = service("web").env(&settings).bind("data", "/data", true);
        for web in [
            web.clone().crashing(&said),
            web.erring(&said).unhealthy(&said),
        ] {
            let findings = Scene::of([web, postgres().erring(&heard)]).findings();
            assert!(!format!("{findings:?}").contains("CANARY"));
        }
    });
}
