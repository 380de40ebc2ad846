//! Masking, checking and comparing files.

use arcane_secrets::FileKind::{self, Compose, Dotenv, Other};
use arcane_secrets::{Known, MASK};

use crate::marked::{COMPOSE, DOTENV, masked, real};

#[track_caller]
fn check(kind: FileKind, marked: &str) {
    assert_eq!(
        kind.mask(&real(marked), &mut Known::default()),
        masked(marked)
    );
}

#[test]
fn the_name_gives_the_kind() {
    for path in ["compose.yaml", "a/b.YML", "compose.yaml.bak", ".env.yaml"] {
        assert_eq!(FileKind::of(path), Compose, "{path}");
    }
    for path in [
        ".env",
        "app/db.env",
        ".env.local",
        "stack.env.old",
        r"C:\app\.env",
    ] {
        assert_eq!(FileKind::of(path), Dotenv, "{path}");
    }
    for path in ["env", "a.yaml/notes.txt", ".envrc", ""] {
        assert_eq!(FileKind::of(path), Other, "{path}");
    }
}

#[test]
fn files_keep_their_layout_however_they_are_saved() {
    for (kind, sample) in [(Compose, COMPOSE), (Dotenv, DOTENV)] {
        assert_eq!(kind.check(&real(sample)), Ok(()));
        check(kind, sample);
        check(kind, &sample.replace('\n', "\r\n"));
        check(kind, &format!("\u{feff}{sample}"));
        check(kind, sample.trim_end());
    }
}

#[test]
fn every_document_is_masked() {
    check(Compose, &format!("---\n{COMPOSE}...\n---\n{COMPOSE}"));
}

#[test]
fn yaml_that_is_not_compose_is_masked_cautiously() {
    check(
        Compose,
        "mqtt:\n  host: broker\n  port: 1883\n  password: «1234»\n  topics: [«a», «b»]\n",
    );
    check(Compose, "«just some text»");
    check(Compose, "a: |\n  «a block that ends the file»");
}

#[test]
fn what_holds_no_secret_is_shown_wherever_it_is_written() {
    check(
        Compose,
        "x-arcane:
  icon: https://cdn.example.org/icons/svg/app.svg
services:
  app:
    image: ${REGISTRY:-ghcr.io}/me/app:${APP:-sha-1a2b3c4}
    volumes:
      - ${DATA:-/mnt/volumes}/app:/data #optional
      #- ${DATA:-/mnt/volumes}/logs:/logs
    #networks:
    #  - proxy
    #command:
    #  - «proxy»
    environment:
      - TZ=\"Europe/Berlin\"
      - SMTP_USER=me@example.org
      - TRUSTED_PROXIES=172.16.0.0/12
      - OIDC_TOKEN_URL=https://id.example.org/oauth/token
      - PUSHOVER_USER=«uQiRzpo4DXghDmr9QzzfQu27cmVRsG»
      - DB_USER=${DB_PASSWORD:-«swordfish»}
      #- SMTP_PORT=${SMTP_PORT:-587} # or 465
",
    );
}

#[test]
fn an_anchored_value_is_hidden_if_any_use_hides_it() {
    check(
        Compose,
        "services:\n  a:\n    hostname: &h «name»\n    environment: {KEY: *h}\n",
    );
    check(
        Compose,
        "x-a: &a {cpuset: «u»}\nservices:\n  b:\n    environment: *a\n",
    );
    check(Compose, "x-a: &a «key»\nx-b: {*a : «value»}\n");
    check(
        Compose,
        "x-a: &a # note this\n  '«V»'\nservices: {b: {command: *a}}\n",
    );
}

#[test]
fn slips_of_the_pen_hide_no_less() {
    for slip in [
        "environment:\n      - PASSWORD: «abc»",
        "environment:\n      - PASSWORD=«abc»: «def»",
        "environment:\n      - 'PASSWORD:« abc»'",
        "environment: {PASSWORD:«abc»}",
        "environment: [A=«pass»,«word»]",
        "environment:\n      PASSWORD: #«abc»",
        "environment:\n      PASSWORD: «!abc»",
        "environment:\n      PASSWORD: «&abc»",
        "environment:\n      PASSWORD: «$ecret»",
        "environment:\n    PASSWORD: «abc»",
        "enviroment:\n      - «PASSWORD=abc»",
        "ports:\n      - PASSWORD=«abc»",
        "deploy:\n      PASSWORD: «abc»",
        "command:\n      - «echo token»: «abc»",
        "image: \"«nginx\n    PASSWORD: abc»\"",
    ] {
        check(Compose, &format!("services:\n  app:\n    {slip}\n"));
    }
    check(
        Dotenv,
        "A=\"«ab»\"«cd»\nB=«ab» #«cd»\n«pasted»\nC=«abcd»\n«c2VjcmV0cw==»\n",
    );
}

#[test]
fn comments_lose_settings_and_keep_prose() {
    for comment in [
        "Rotated in March, see the wiki",
        "TODO: move this to the new host",
        "docs: https://example.org/setup/docker",
        "===== Database =====",
        "The password for the database is set in DB_PASSWORD",
        "restart: always",
        "- ./data:/data",
        "TZ=UTC",
        "old password: «abc»",
        "Note: until May we had PIN=«abc»",
        "Password: «correct horse battery»",
        "the password was «swordfish»",
        "token until May was «Old-TOKEN»",
        "was «Tr0ub4dor3» before",
        "command: «redis-server --requirepass abc»",
        "  redis-server --requirepass «abc»",
        "- «argument»",
        "use https://«me:pw»@example.org for this",
    ] {
        check(Dotenv, &format!("# {comment}\n"));
        check(Compose, &format!("name: a # {comment}\n"));
    }
}

#[test]
fn a_harmless_setting_in_a_comment_does_not_vouch_for_the_words_after_it() {
    for comment in [
        "user: admin / «Tr0ub4dor3»",
        "user: admin, password «Sw0rd!x»",
        "hostname: nas (the password is «swordfish»)",
        "image: app:1a2b3c4d5e # until the login works",
    ] {
        check(Dotenv, &format!("# {comment}\n"));
        check(Compose, &format!("# {comment}\nname: a\n"));
    }
}

#[test]
fn bare_carriage_returns_do_not_turn_settings_into_prose() {
    check(Dotenv, "# Note: see the wiki\rPIN «12345678a»\rPIN=«abc»\r");
    check(Compose, &COMPOSE.replace('\n', "\r"));
}

#[test]
fn an_invisible_mistake_is_named() {
    assert!(
        Compose
            .check("a:\n\tb: c\n")
            .unwrap_err()
            .to_string()
            .starts_with("line 2: a tab")
    );
    assert!(
        Compose
            .check("a:\u{a0}b\nc: d\n")
            .unwrap_err()
            .to_string()
            .starts_with("line 1: a no-break space")
    );
}

#[test]
fn a_comment_loses_the_values_of_its_own_file() {
    check(
        Dotenv,
        "# «swordfish» also opens the wiki\nPASSWORD=«swordfish»\n",
    );
}

#[test]
fn a_weak_password_does_not_take_the_image_with_it() {
    check(
        Compose,
        "services:\n  postgres:\n    image: postgres\n    environment: [POSTGRES_PASSWORD=«postgres»]\n",
    );
}

#[test]
fn other_files_are_free_text() {
    check(Other, "proxy_pass http://«me:pw»@app;\nlisten 80;\n");
    check(Other, "«s3cr3t-Value»\n");
    check(Other, "1.2.3\n");
}

#[test]
fn values_are_learned_as_the_container_gets_them() {
    let mut known = Known::default();
    Dotenv.mask(
        "A=\"pa\\$\\\"word one\"\nB='line number one\nline number two'",
        &mut known,
    );
    Compose.mask(
        "services: {a: {environment: ['C=it''s $$ a secret']}}",
        &mut known,
    );
    for log in [
        "«pa$\"word one»!",
        "got «line number two»",
        "«it's $ a secret»",
    ] {
        assert_eq!(known.scrubber().text(&real(log)), masked(log));
    }
}

#[test]
fn text_that_does_not_parse_is_withheld_with_the_reason() {
    for (kind, text, line) in [
        (Dotenv, "A=1\nB=\"swordfish\n", 2),
        (Dotenv, "A=swordfish\nmy name=1\n", 2),
        (Dotenv, "A=swordfish\n\nB!=1\n", 3),
        (Compose, "a: swordfish\n\tb: 1\n", 2),
        (Compose, "a: swordfish\nb: *missing\n", 2),
        (Compose, "a: swordfish\nb: &b [*b]\n", 2),
        (Compose, "a: swordfish\n\0b: 1\n", 2),
        (Compose, "a: swordfish\nb: [!tag, c]\n", 1),
    ] {
        let error = kind.check(text).unwrap_err();
        let mut known = Known::default();
        assert_eq!(error.line, line, "{text}");
        assert!(!error.cause.contains("swordfish"));
        assert_eq!(
            kind.mask(text, &mut known),
            format!("{MASK} (withheld whole because it does not parse: {error})")
        );
        assert_eq!(known.scrubber().text("swordfish"), MASK, "{text}");
    }
}

#[test]
fn what_compose_would_refuse_fails_the_check_but_is_still_shown() {
    for (kind, marked) in [
        (Compose, "name: a\nname: b\n"),
        (Dotenv, "TZ=UTC\nA=«pa${ss»\n"),
    ] {
        assert_eq!(kind.check(&real(marked)).unwrap_err().line, 2);
        check(kind, marked);
    }
    assert!(Dotenv.check("A=${B:-${C:-d}").is_err());
    assert_eq!(
        Dotenv.check("A='pa${ss'\nB=\"pa\\${ss\"\nC=pa$${ss\nD=5$"),
        Ok(())
    );
}

#[test]
fn a_diff_is_masked_and_shows_a_changed_secret_as_changed() {
    let old = "TZ=UTC\r\nPUID=5\r\nKEY=\"a\r\nb\"\r\nPGID=5\r\nDB_PORT=1\r\nWEB_PORT=2\r\n";
    let diff = Dotenv.diff(old, &old.replace("b\"", "c\""), &mut Known::default());
    assert_eq!(
        diff,
        masked("@@ -2,3 +2,3 @@\n PUID=5\n-KEY=\"«»\"\n+KEY=\"«»\"\n PGID=5\n")
    );
}

#[test]
fn a_diff_says_when_little_or_nothing_changed() {
    let diff = |old, new| Dotenv.diff(old, new, &mut Known::default());
    assert_eq!(diff("A=b\n", "A=b\n"), "");
    assert_eq!(
        diff("A=b", "A=b\nTZ=UTC\n"),
        masked("@@ -1 +1,2 @@\n A=«»\n+TZ=UTC\n")
    );
    assert_eq!(
        diff("A=b\n", "A=b\r\n"),
        "(only line ends or a byte-order mark differ)\n"
    );
    assert!(!diff("A=\"swordfish\n", "A=swordfish\n").contains("swordfish"));
}
