//! Keys of a Compose file are set by path, and images moved where they are written.

use arcane_secrets::{Compose, EditError, ImageEdit, configure, move_image};
use serde_json::{Value, json};

const FILE: &str = "\
# Kept.
services:
  web:
    image: web:1 # why
    command: |
      run --token abc

    environment:
      - A=1
      - B=2 # second

  # The database.
  db:
    image: db:1
    environment: {C: '3'}
volumes:
  data:
";

fn set(text: &str, path: &str, value: Value) -> Result<String, EditError> {
    configure(text, &[(path.to_owned(), Some(value))])
}

fn unset(text: &str, path: &str) -> Result<String, EditError> {
    configure(text, &[(path.to_owned(), None)])
}

#[test]
fn a_change_touches_only_its_own_text_whatever_the_line_ends() {
    let cases = [
        ("web.image", Some(json!("web:2")), "web:1 #", "\"web:2\" #"),
        (
            "web.command",
            Some(json!(["run", "-v"])),
            " |\n      run --token abc",
            " [run, \"-v\"]",
        ),
        (
            "web.environment.B",
            Some(json!("a: #b")),
            "B=2",
            "\"B=a: #b\"",
        ),
        (
            "web.environment.a.b",
            Some(json!(1)),
            "# second",
            "# second\n      - \"a.b=1\"",
        ),
        ("web.environment.A", None, "\n      - A=1", ""),
        (
            "web.mem_limit",
            Some(json!("64m")),
            "# second",
            "# second\n    mem_limit: 64m",
        ),
        (
            "web.command",
            None,
            "\n    command: |\n      run --token abc",
            "",
        ),
        (
            "db.environment.D",
            Some(json!("no")),
            "'3'}",
            "'3', \"D\": \"no\"}",
        ),
        ("db.environment.C", None, "{C: '3'}", "{}"),
        (
            "db.labels.a.b",
            Some(json!("true")),
            "'3'}",
            "'3'}\n    labels:\n      a.b: \"true\"",
        ),
        (
            "db.deploy.resources.limits.cpus",
            Some(json!(0.5)),
            "'3'}",
            "'3'}\n    deploy:\n      resources:\n        limits:\n          cpus: 0.5",
        ),
    ];
    for (path, value, old, new) in cases {
        for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let saved = |text: &str| format!("{start}{}", text.replace('\n', line_end));
            let changed = configure(&saved(FILE), &[(format!("services.{path}"), value.clone())]);
            assert_eq!(
                changed.unwrap(),
                saved(&FILE.replacen(old, new, 1)),
                "{path}"
            );
        }
    }
}

#[test]
fn a_key_with_no_value_becomes_a_map() {
    let changed = set(FILE, "volumes.data.external", json!(true)).unwrap();
    assert!(
        changed.ends_with("  data:\n    external: true\n"),
        "{changed}"
    );
}

#[test]
fn a_file_of_json_stays_json() {
    let text =
        serde_json::to_string_pretty(&json!({"services": {"a.b": {"image": "x", "user": "1"}}}))
            .unwrap();
    let changed = unset(
        &set(&text, "services.a.b.mem_limit", json!("64m")).unwrap(),
        "services.a.b.user",
    )
    .unwrap();
    let expected = json!({"services": {"a.b": {"image": "x", "mem_limit": "64m"}}});
    assert_eq!(changed, serde_json::to_string_pretty(&expected).unwrap());
}

#[test]
fn any_text_arrives_as_it_was_given() {
    for text in [
        "",
        " a ",
        "a\nb\tc",
        "\"'\\",
        "0755",
        "~",
        "*a",
        "東京\u{2028}\u{85}\u{7f}",
        "a, b]",
    ] {
        for path in [
            "services.web.environment.A",
            "services.db.environment.C",
            "services.db.user",
        ] {
            let changed = Compose::read(&set(FILE, path, json!(text)).unwrap()).unwrap();
            assert_eq!(changed.text_at(path).unwrap(), text, "{path}");
        }
    }
}

const ANCHORED: &str = "\
x-common: &common
  image: app:1
  environment: {A: 1}
services:
  one: &one
    <<: *common
  two:
    <<: *one
";

#[test]
fn what_a_service_gets_from_an_anchor_is_kept_and_the_anchor_is_left_alone() {
    let changed = set(ANCHORED, "services.two.environment.B", json!(2)).unwrap();
    assert_eq!(
        changed,
        format!("{ANCHORED}    environment:\n      A: 1\n      B: 2\n")
    );
}

#[test]
fn a_file_with_no_anchor_that_cannot_be_changed_is_not_blamed_on_one() {
    let text = "services:\r  app:\r    image: app\r    ports:\r      - 80\r";
    assert_eq!(
        set(text, "services.app.user", json!("app")),
        Err(EditError::OddLayout)
    );
}

#[test]
fn a_change_that_would_reach_another_service_is_refused_unless_that_one_gets_it_too() {
    assert_eq!(
        set(ANCHORED, "services.one.user", json!("app")),
        Err(EditError::Shared)
    );

    let both = ["one", "two"].map(|name| (format!("services.{name}.user"), Some(json!("app"))));
    assert_eq!(
        configure(ANCHORED, &both)
            .unwrap()
            .matches("user: app")
            .count(),
        1
    );
}

#[test]
fn a_path_that_leads_nowhere_is_named() {
    for path in [
        "services.web.image.tag",
        "services.web..a",
        "services.web.command.3",
    ] {
        assert_eq!(
            set(FILE, path, json!(1)),
            Err(EditError::BadPath(path.to_owned()))
        );
    }
    let path = "services.web.user";
    assert_eq!(unset(FILE, path), Err(EditError::NotSet(path.to_owned())));
}

#[test]
fn aliases_that_stand_for_a_huge_value_are_refused() {
    let levels = (1..12).map(|level| {
        format!(
            "x-{level}: &a{level} [{}]\n",
            format!("*a{}, ", level - 1).repeat(9)
        )
    });
    let text = format!("x-0: &a0 [a]\n{}", levels.collect::<String>());
    assert_eq!(
        set(&text, "name", json!("a")),
        Err(EditError::TooManyAliases)
    );
}

#[test]
fn a_tag_is_changed_where_it_is_written() {
    let file = |image: &str| format!("services:\n  app:\n    image: {image} # pinned\n");
    let in_file = |image: &str| ImageEdit::Compose(file(image));
    let in_variable = |name: &str, value: &str| ImageEdit::Variable {
        name: name.to_owned(),
        value: value.to_owned(),
    };
    let dotenv = "HUB=hub:5000\nTAG=1\nIMAGE=app:1\n";
    for (written, wanted, edit) in [
        ("'app:1'", "app:2", in_file("'app:2'")),
        ("app", "app:2", in_file("app:2")),
        ("${HUB}/app:1", "hub:5000/app:2", in_file("${HUB}/app:2")),
        ("app:${TAG}", "app:1.5", in_variable("TAG", "1.5")),
        (
            "app:${UNSET:-1}-alpine",
            "app:2-alpine",
            in_variable("UNSET", "2"),
        ),
        ("${HUB}/app:$TAG", "hub:5000/app:2", in_variable("TAG", "2")),
        ("${IMAGE}", "app:2", in_variable("IMAGE", "app:2")),
        (
            "app:${TAG}",
            "app:1@sha256:ab",
            in_file("app:${TAG}@sha256:ab"),
        ),
        ("app:${TAG}-alpine", "app:2", in_file("app:2")),
    ] {
        assert_eq!(
            move_image(&file(written), dotenv, "app", wanted).unwrap(),
            Some(edit),
            "{written}"
        );
    }
    let through_anchors = ImageEdit::Compose(ANCHORED.replace("app:1", "app:2"));
    assert_eq!(
        move_image(ANCHORED, "", "two", "app:2").unwrap(),
        Some(through_anchors)
    );
    assert_eq!(move_image(ANCHORED, "", "three", "app:2").unwrap(), None);
}
