//! Find and replace on files whose secrets stay out of sight.

use arcane_secrets::EditError::{self, *};
use arcane_secrets::FileKind::{self, Compose, Dotenv, Other};
use arcane_secrets::{Known, MASK};

use crate::marked::{COMPOSE, DOTENV, real};

fn edit(kind: FileKind, marked: &str, find: &str, replace: &str) -> Result<String, EditError> {
    kind.edit(&real(marked), find, replace, &Known::default())
}

#[test]
fn only_the_match_changes() {
    for (kind, sample, find, replace) in [
        (
            Compose,
            COMPOSE,
            "interval: 30s",
            "interval: 1m\n      retries: 3",
        ),
        (Compose, COMPOSE, "      - PUID=1000\n", ""),
        (
            Compose,
            COMPOSE,
            "DB_HOST: db",
            "DB_HOST: ${DB_HOST}\n      NEW_TOKEN: ${NEW_TOKEN}",
        ),
        (
            Compose,
            COMPOSE,
            "DB_HOST: db",
            "OTHER_URL: mysql://me:${PASSWORD}@db/app",
        ),
        (Compose, COMPOSE, "SMTP_PASSWORD=", "MAIL_PASSWORD="),
        (
            Compose,
            COMPOSE,
            "1.3 breaks the login",
            "see the changelog",
        ),
        (Dotenv, DOTENV, "=info", "=warn"),
        (Other, "listen 80;\n", "80", "8080"),
    ] {
        assert_eq!(
            edit(kind, sample, find, replace),
            Ok(real(sample).replacen(find, replace, 1)),
            "{find}"
        );
    }
}

#[test]
fn text_typed_with_lf_works_on_a_crlf_file() {
    let edited = edit(
        Dotenv,
        "\u{feff}TZ=UTC\r\nPUID=5\r\nA=b\r\n",
        "UTC\nPUID=5\n",
        "UTC\nPGID=6\nPUID=7\n",
    );
    assert_eq!(
        edited.unwrap(),
        "\u{feff}TZ=UTC\r\nPGID=6\r\nPUID=7\r\nA=b\r\n"
    );
    assert_eq!(
        edit(Other, "a\nb\r\nc\n", "b", "b\nd").unwrap(),
        "a\nb\r\nd\r\nc\n"
    );
}

#[test]
fn a_right_guess_at_a_secret_fails_like_a_wrong_one() {
    for find in [
        "plain#",
        "DB_PASSWORD=p",
        "DB_PASSWORD=q",
        "value\nexport",
        "commented",
        "url-pass",
    ] {
        assert_eq!(edit(Dotenv, DOTENV, find, "x"), Err(NotFound), "{find}");
    }
}

#[test]
fn a_match_inside_a_secret_does_not_count_against_uniqueness() {
    assert_eq!(
        edit(Dotenv, "A=info\nLOG_LEVEL=info\n", "info", "warn").unwrap(),
        "A=info\nLOG_LEVEL=warn\n"
    );
}

#[test]
fn a_known_value_is_out_of_reach_in_free_text() {
    let mut known = Known::default();
    known.learn("swordfish");
    assert_eq!(
        Other.edit("login swordfish now", "sword", "x", &known),
        Err(NotFound)
    );
}

#[test]
fn find_must_match_exactly_once() {
    assert_eq!(edit(Compose, COMPOSE, "environment:", "x"), Err(NotUnique));
    assert_eq!(edit(Other, "a aaa", "aa", "b"), Err(NotUnique));
    assert_eq!(edit(Other, "a", "", "b"), Err(EmptyFind));
}

#[test]
fn a_placeholder_is_never_written_and_only_arcanes_can_be_found() {
    assert_eq!(
        edit(Dotenv, DOTENV, &format!("TITLE={MASK}"), ""),
        Err(Placeholder)
    );
    assert_eq!(
        edit(Dotenv, DOTENV, "EMPTY=", &format!("EMPTY={MASK}")),
        Err(Placeholder)
    );
    assert_eq!(edit(Other, "user me", "me", "XXXXXXXXXX"), Err(Placeholder));
    assert_eq!(
        edit(Other, "user XXXXXXXXXX", "XXXXXXXXXX", "me").unwrap(),
        "user me"
    );
}

#[test]
fn a_result_that_does_not_parse_is_refused() {
    for (kind, sample, find, replace) in [
        (Dotenv, DOTENV, "ENABLED=true", "ENABLED='true"),
        (Dotenv, DOTENV, "ENABLED=true", "ENABLED=${"),
        (Compose, COMPOSE, "  worker:", "\tworker:"),
        (Compose, COMPOSE, "  worker:", "  app:"),
    ] {
        assert!(
            matches!(edit(kind, sample, find, replace), Err(WouldNotParse(_))),
            "{replace}"
        );
    }
}

#[test]
fn no_edit_brings_a_masked_value_into_view_whatever_that_value_is() {
    for secret in ["swordfish", "5432", "Europe/Rome", "Not a h0st!"] {
        let dotenv = format!("DB_HOST=db\nDB_PASSWORD={secret}\nURL='x'\n");
        for (find, replace) in [
            ("DB_PASSWORD", "OTHER_HOST"),
            ("DB_PASSWORD", "TZ"),
            ("DB_PASSWORD", "DB_PORT"),
            ("DB_PASSWORD=", "# "),
            ("DB_PASSWORD=", "#DB_PASSWORD="),
            ("DB_PASSWORD=", "DB_PASSWORD=x"),
            ("DB_PASSWORD=", "DB_PASSWORD=x # "),
            ("db\n", "db"),
        ] {
            assert_eq!(
                edit(Dotenv, &dotenv, find, replace),
                Err(WouldReveal),
                "{replace} {secret}"
            );
        }
        let compose = format!(
            "x-a: &a {secret}\nservices:\n  app:\n    image: app\n    environment:\n      KEY: {secret}\n      B: *a\n"
        );
        for (find, replace) in [
            ("      KEY", "    hostname"),
            ("      KEY:", "      #"),
            ("environment:", "deploy:"),
            ("environment:", "hostname: |"),
            ("image: app", "image: *a"),
            ("B: *a", "B: *a\n      DB_HOST: *a"),
        ] {
            let result = edit(Compose, &compose, find, replace);
            assert!(
                matches!(result, Err(WouldReveal | WouldNotParse(_))),
                "{replace} {secret} {result:?}"
            );
        }
    }
    assert_eq!(
        edit(Other, "see http://me:pw@host", "http://", ""),
        Err(WouldReveal)
    );
    assert_eq!(
        edit(Other, "Bearer abcdef123456", "Bearer", "Was"),
        Err(WouldReveal)
    );
}

#[test]
fn a_comment_that_holds_a_secret_cannot_be_reworded() {
    for secret in ["swordfish", "Sw0rdfish", "Sw0rd!"] {
        for replace in ["# ", "# DB_PORT=", "# OLD\n", "OLD="] {
            let result = edit(Dotenv, &format!("# OLD={secret}\n"), "# OLD=", replace);
            assert_eq!(result, Err(WouldReveal), "{replace} {secret}");
        }
    }
}

#[test]
fn a_masked_variable_cannot_be_routed_to_a_visible_place() {
    let exposed = Err(WouldExpose("DB_PASSWORD".to_owned()));
    assert_eq!(
        edit(Compose, COMPOSE, "user: root", "user: ${DB_PASSWORD}"),
        exposed
    );
    assert_eq!(
        edit(
            Compose,
            COMPOSE,
            "DB_HOST: db",
            "DB_HOST: ${A_HOST:-$DB_PASSWORD}"
        ),
        exposed
    );
    assert_eq!(edit(Dotenv, DOTENV, "= db", "= ${DB_PASSWORD}"), exposed);
    assert_eq!(edit(Dotenv, DOTENV, "COPY=", "MY_HOST="), Err(WouldReveal));
}

#[test]
fn a_listed_variable_whose_value_is_masked_cannot_be_routed_either() {
    let mut known = Known::default();
    Dotenv.mask(
        "HOOK_URL=https://example.org/topic\nAPP_URL=https://example.org\n",
        &mut known,
    );
    let edit = |replace| Compose.edit(&real(COMPOSE), "user: root", replace, &known);
    assert_eq!(
        edit("user: ${HOOK_URL}"),
        Err(WouldExpose("HOOK_URL".to_owned()))
    );
    assert!(edit("user: ${APP_URL}").is_ok());
}

#[test]
fn a_broken_file_can_be_mended_by_punctuation() {
    let text = "services:\n  app:\n\timage: app\n    environment: [A=b]\n";
    assert_eq!(
        edit(Compose, text, "\timage", "    image"),
        Ok(text.replace('\t', "    "))
    );
    assert_eq!(
        edit(Dotenv, "A=\"swordfish\n", "A=\"", "A=").unwrap(),
        "A=swordfish\n"
    );
    assert_eq!(
        edit(Compose, "name: a\nname: b\n", "name: b\n", "").unwrap(),
        "name: a\n"
    );
}

#[test]
fn a_broken_file_gives_one_answer_to_everything_else() {
    let text = "A=\"swordfish\n";
    let refusal = Err(Unreadable(Dotenv.check(text).unwrap_err()));
    for (find, replace) in [
        ("A=\"s", "A=s"),
        ("A=\"t", "A=t"),
        ("A=\"", "DB_HOST="),
        ("A=\"", "A= #"),
    ] {
        assert_eq!(edit(Dotenv, text, find, replace), refusal, "{find}");
    }
}
