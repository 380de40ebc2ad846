//! Commands show what they do, and none of their own words.

use arcane_secrets::FileKind::Compose;
use arcane_secrets::{EditError, Known, mask_reply};
use serde_json::{Value, json};

use crate::marked::{self, masked, real};

fn service(command: &str) -> String {
    format!("services:\n  app:\n    command: {command}\n")
}

#[track_caller]
fn check(command: Value) {
    let marked = json!({"config": {"cmd": command}});
    let mut reply = marked::json(&marked, real);
    mask_reply("get-container", &mut reply, &mut Known::default());
    assert_eq!(reply, marked::json(&marked, masked));
    let file = service(&command.to_string());
    assert_eq!(
        Compose.mask(&real(&file), &mut Known::default()),
        masked(&file)
    );
}

#[test]
fn programs_flags_numbers_and_paths_are_shown() {
    for command in [
        "pg_isready -U app -d shop -h localhost",
        "redis-server --save 60 1 --loglevel warning",
        "wget -qO- http://127.0.0.1:80/health >/dev/null 2>&1 || exit 1",
        "sh -c 'sleep 10 && /entrypoint.sh migrate; exec node server.js'",
        "--entrypoints.web.address=:80 --api.dashboard=true -config.file=/etc/app.yml",
    ] {
        check(command.into());
    }
    check(json!(["CMD-SHELL", "pg_isready -U app"]));
    check(json!(["CMD", "curl", "-f", "http://localhost:8000"]));
    check(json!(["NONE"]));
}

#[test]
fn every_other_word_is_masked() {
    for command in [
        "app «swordfish» --novel «swordfish» --other=«swordfish and two words»",
        "redis-server --requirepass «1234» --port 6379",
        "app --token «/a/path» --api-key=«80» run «123456»",
        "mysqladmin ping -uroot -p«1234»",
        "app -p«abc» -a «server» -x«Sw0rdfish»",
        "redis-cli -a «1234» ping",
        "PGPASSWORD=«1234» psql -U app",
        "curl -u «me:1234» -H '«X-Key: abc»' «https://example.org/topic»",
        "sh -c 'app --password «a;ls» run'",
        "«Sw0rdfish»",
        "app postgres://«me:pw»@db/app",
    ] {
        check(command.into());
    }
    check(json!([
        "app",
        "--password",
        "«start»",
        "--secret",
        "«a b»",
        "run"
    ]));
}

#[test]
fn a_command_can_be_edited_around_its_masked_words() {
    let text = service("redis-server --requirepass swordfish --maxmemory 256mb");
    let edited = Compose.edit(&text, "256mb", "1gb --appendonly yes", &Known::default());
    assert_eq!(edited, Ok(text.replace("256mb", "1gb --appendonly yes")));
}

#[test]
fn no_edit_turns_a_masked_word_into_one_that_is_shown() {
    for secret in ["swordfish", "1234", "Sw0rd!"] {
        let text = service(&format!("app --password {secret}"));
        for replace in ["--user", "--port", "&&", "", "-c"] {
            let edited = Compose.edit(&text, "--password", replace, &Known::default());
            assert_eq!(edited, Err(EditError::WouldReveal), "{replace} {secret}");
        }
    }
}

#[test]
fn a_masked_variable_may_go_only_where_a_command_masks_it() {
    let edit = |replace| Compose.edit(&service("app run"), "app run", replace, &Known::default());
    assert!(edit("app --password ${DB_PASSWORD}").is_ok());
    for replace in [
        "${DB_PASSWORD}",
        "app --user ${DB_PASSWORD}",
        "app /x/${DB_PASSWORD}",
    ] {
        assert_eq!(
            edit(replace),
            Err(EditError::WouldExpose("DB_PASSWORD".to_owned()))
        );
    }
}
