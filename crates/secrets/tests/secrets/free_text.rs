//! Logs, messages and errors.

use std::borrow::Cow;

use arcane_secrets::{Known, MASK, Scrubber, find_placeholder, mask_reply};
use serde_json::{Value, json};

use crate::marked::{self, masked, real};

#[track_caller]
fn check(scrubber: &Scrubber, marked: &str) {
    assert_eq!(scrubber.text(&real(marked)), masked(marked));
}

fn after_masking(config: Value) -> Scrubber {
    let mut known = Known::default();
    mask_reply("get-container", &mut json!({"config": config}), &mut known);
    known.scrubber()
}

#[test]
fn credentials_of_a_known_form_go() {
    for text in [
        "dial postgres://«me:p/a?s#s@w»@db/app failed",
        r#"{"url":"http:\/\/«me:pw»@host","mail":"me@example.org"}"#,
        "GET /api?page=2&api_key=«abc»&x=1",
        r#"Post "https://hooks.example.org/«services/T0/B0/abc»": dial tcp: refused"#,
        "Step 2/4 : ENV TOKEN=«abc OTHER=def»\nStep 3/4 : RUN make",
        "authorization: bearer «abc»",
        r#"{"Authorization":"Basic «YTpi»"}"#,
        "Authorization: Token «abc»",
        "sent Bearer «swordfish» and Basic «YWRtaW46cHc=»",
        "jwt=«eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln» end",
        "a «-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----» b",
        "cut short: «-----BEGIN PRIVATE KEY-----\nMIIE»",
    ] {
        check(&Known::default().scrubber(), text);
    }
}

#[test]
fn ordinary_text_is_not_even_copied() {
    for text in [
        "Basic authentication failed; Bearer token missing, Bearer authentication required",
        "WWW-Authenticate: Bearer realm=\"registry\"",
        "https://cdn.example.org/icons@main/a.png, mail me@example.org",
        r#"{"a":"http://host:80/x","b":"me@example.org"}"#,
        "-----BEGIN CERTIFICATE-----\nMIIE\n-----END CERTIFICATE-----",
    ] {
        assert!(
            matches!(Known::default().scrubber().text(text), Cow::Borrowed(_)),
            "{text}"
        );
    }
}

#[test]
fn known_values_of_eight_characters_go_in_every_spelling() {
    let mut known = Known::default();
    let long = "0123456789é".repeat(100);
    [
        "seven77",
        "äöüäöüä",
        "eight888",
        "eight888-and-more",
        "with \"quotes\"",
        &long,
    ]
    .iter()
    .for_each(|s| known.learn(s));
    check(
        &known.scrubber(),
        r#"seven77 äöüäöüä «eight888» «eight888-and-more» "«with \"quotes\"»""#,
    );
    check(&known.scrubber(), &format!("a «{long}» b"));
    known.learn("888-overlap");
    check(&known.scrubber(), "«eight888-overlap»");
}

#[test]
fn debug_output_holds_no_known_value() {
    let mut known = Known::default();
    known.learn("eight888");
    assert_eq!(format!("{known:?}"), "Known { count: 1 }");
}

#[test]
fn every_string_in_a_value_is_scrubbed() {
    let mut known = Known::default();
    known.learn("eight888");
    let marked = json!({"errors": [{"value": "got «eight888»"}], "status": 422});
    let mut value = marked::json(&marked, real);
    known.scrubber().value(&mut value);
    assert_eq!(value, marked::json(&marked, masked));
}

#[test]
fn passwords_inside_masked_values_are_known() {
    let scrubber = after_masking(json!({"env": [
        "DATABASE_URL=postgres://app:in-the-url@db/app",
        "DSN=Server=database;Password=inthedsn",
        "MYSQL=app:Go-Style-1@tcp(db)/app",
    ]}));
    check(
        &scrubber,
        "«in-the-url», «inthedsn», «Go-Style-1», but database stays",
    );
}

#[test]
fn a_short_password_goes_where_it_is_a_whole_word() {
    let scrubber = after_masking(json!({
        "env": ["DB_PASSWORD=hunte2", "URL=redis://:abcd@cache", "COLOUR=green"],
        "cmd": ["app", "--token", "t0k3n"],
    }));
    check(
        &scrubber,
        "tried «hunte2», «abcd» and «t0k3n», but abcdef is green",
    );
}

#[test]
fn a_known_password_goes_however_it_is_encoded() {
    let scrubber = after_masking(json!({"env": ["DB_PASSWORD=p@ss w&rd/1"]}));
    check(
        &scrubber,
        r"«p%40ss%20w%26rd%2F1» «p@ss w&amp;rd/1» «p@ss w\u0026rd/1» «cEBzcyB3JnJkLzE»=",
    );
    check(&scrubber, "bWU6«cEBzcyB3JnJkLzE»= YTp«wQHNzIHcmcmQvM»Q==");
}

#[test]
fn the_token_in_a_variables_url_goes_when_it_is_printed_alone() {
    let scrubber = after_masking(json!({"env": [
        "HOOK=https://chat.example.org/services/T0/Xk29fLq0Zt",
        "FEED=https://example.org/calendar?u=Qm81xTr4Lp",
        "NOTIFY=gotify://Az7Kp2Lm9Q",
    ]}));
    check(
        &scrubber,
        "«Xk29fLq0Zt» «Qm81xTr4Lp» «Az7Kp2Lm9Q» for the services of chat.example.org",
    );
}

#[test]
fn with_a_secret_that_cannot_be_read_every_word_that_could_be_it_goes() {
    let mut known = Known::default();
    known.note_gap();
    check(
        &known.scrubber(),
        "2026-03-01T08:00:00Z FATAL cannot reach 10.0.0.2:5432 with «Sw0rdfish».",
    );
}

#[test]
fn a_commands_secrets_are_known_and_its_words_are_not() {
    let script = "echo 'FATAL password authentication failed for user \"photos\"' >&2; pg_isready -U postgres; \
                  mysql -pattached-one; curl -H 'Authorization: Bearer in-a-header' http://localhost:8080/healthz";
    let scrubber = after_masking(json!({
        "cmd": ["redis-server", "--requirepass", "two words here", "--token=swordfish", "Position4l", "--log-level=critical"],
        "entrypoint": ["/usr/local/bin/docker-entrypoint.sh", "sh", "-c", script],
    }));
    check(
        &scrubber,
        "«two words here» «swordfish» «Position4l» «attached-one» «in-a-header»",
    );
    check(
        &scrubber,
        "FATAL password authentication failed for user \"photos\"",
    );
    check(
        &scrubber,
        "critical: postgres redis-server /usr/local/bin/docker-entrypoint.sh http://localhost:8080/healthz",
    );
}

#[test]
fn a_log_loses_keys_and_values_that_span_lines() {
    let mut known = Known::default();
    known.learn("first half\r\nsecond half");
    let mut scrubber = known.scrubber();
    let material = format!("«12:00 {}»", "MIIEvQIBADAN".repeat(5));
    for line in [
        "loading «-----BEGIN PRIVATE KEY-----»",
        &material,
        "«12:00 Ab==»",
        "another service says hello",
        &material,
        "«-----END PRIVATE KEY-----» loaded",
        "done",
        "got «second half»",
    ] {
        assert_eq!(scrubber.line(&real(line)), masked(line));
    }
}

#[test]
fn what_is_known_can_scrub_on_another_thread() {
    let known = std::sync::Arc::new(Known::default());
    let scrubber = std::thread::spawn(move || known.scrubber()).join().unwrap();
    check(&scrubber, "//«a:b»@c");
}

#[test]
fn placeholders_are_found_by_path() {
    for text in [
        MASK,
        "A=[redacted: use container.get]",
        "http://%5Bredacted%3A%20needs%20reveal%5D@host",
        "%5bredacted:+use+project.get%5d",
        "XXXXXXXXXX",
    ] {
        assert_eq!(
            find_placeholder(&json!({"a": 1, "b": [{}, {"c": text}]})).as_deref(),
            Some("b.1.c"),
            "{text}"
        );
    }
    assert_eq!(
        find_placeholder(&json!({"a": {MASK: 1}})),
        Some(format!("a.{MASK}"))
    );
    assert_eq!(
        find_placeholder(&json!({"a": "[redacted] XXXX, redacted: use care"})),
        None
    );
}
