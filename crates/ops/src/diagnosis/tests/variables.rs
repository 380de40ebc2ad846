use serde_json::json;

use super::*;

/// A service that has `value`, where its Compose file writes `written`.
fn scene(web: Service, written: &str, value: &str, dotenv: &str) -> Scene {
    Scene::of([web.env(&[("RELAY", value)])]).files(
        &format!("services:\n  web:\n    environment:\n      {written}\n"),
        dotenv,
    )
}

fn failing() -> Service {
    service("web").crashing("FATAL invalid configuration")
}

#[test]
fn an_unset_variable_is_a_cause_only_where_something_fails() {
    let written = "RELAY: ${SMTP_RELAY}";
    scene(failing(), written, "", "SMTP_HOST=a\n").finds(
        Kind::UnsetVariable,
        Likely,
        &["SMTP_RELAY", "does set SMTP_HOST"],
    );
    scene(
        service("web").crashing("FATAL migration failed"),
        written,
        "",
        "",
    )
    .finds(Kind::UnsetVariable, Possible, &[]);
    scene(service("web"), written, "", "").finds_nothing();
}

#[test]
fn a_variable_with_a_default_or_a_global_value_is_not_unset() {
    scene(failing(), "RELAY: ${SMTP_RELAY:-}", "", "").finds_nothing();
    scene(failing(), "RELAY: ${SMTP_RELAY}", "global", "").finds_nothing();
}

#[test]
fn composes_own_rules_can_change_a_value() {
    for (written, value, dotenv, words) in [
        ("RELAY: pa$CANARY", "pa", "", "$$"),
        ("RELAY: $CANARY", "", "", "$$"),
        ("- RELAY=\"CANARY\"", "\"CANARY\"", "", "quotes around"),
        ("RELAY: 0123", "83", "", "as a number"),
        ("RELAY: ${A}", "pa", "A=pa #CANARY\n", "as a comment"),
    ] {
        scene(failing(), written, value, dotenv).finds(Kind::ChangedValue, Likely, &[words]);
    }
    scene(failing(), "RELAY: ${A}", "pa$s", "A='pa$s' # why\n").finds_nothing();
    scene(failing(), "RELAY: pa$$s", "pa$s", "").finds_nothing();
}

#[test]
fn a_value_can_be_shadowed_by_another() {
    scene(failing(), "RELAY: a", "a", "RELAY=b\n").finds(
        Kind::ShadowedVariable,
        Likely,
        &["its own RELAY"],
    );
    scene(failing(), "RELAY: ${A}", "b", "A=a\nA=b\n").finds(
        Kind::ShadowedVariable,
        Likely,
        &["twice"],
    );
    scene(failing(), "RELAY: a", "a", "RELAY=a\n").finds_nothing();
}

#[test]
fn an_edit_that_was_never_deployed_is_a_cause_only_where_something_fails() {
    let edited = |web: Service| {
        Scene::of([web
            .env(&[("MODE", "CANARY-old")])
            .declared(json!({"environment": {"MODE": "CANARY-new"}}))])
    };
    edited(failing()).finds(Kind::NotDeployed, Likely, &["MODE", "project.up"]);
    edited(service("web")).finds_nothing();
}

#[test]
fn a_program_that_names_a_variable_lacks_it_only_if_it_is_not_there() {
    let web = service("web").crashing("Error: SMTP_HOST is not set");
    Scene::of([web.clone()]).files("", "SMTP_HOST=a\n").finds(
        Kind::UnsetVariable,
        Certain,
        &["does not pass on"],
    );
    Scene::of([web.clone().env(&[("SMTP_HOTS", "a")])]).finds(
        Kind::UnsetVariable,
        Likely,
        &["it has SMTP_HOTS"],
    );
    Scene::of([web.env(&[("SMTP_HOST", "a")])]).finds_nothing();
}
