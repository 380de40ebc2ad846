//! Seeded property tests and a mutation fuzzer.

use arcane_harness::fuzz;
use arcane_secrets::FileKind::{self, Compose, Dotenv};
use arcane_secrets::{Known, MASK, mask_reply, mask_request, redact_resource};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::marked::{COMPOSE, DOTENV, real, rewrite};
use crate::set_env::set_env;

const ROUNDS: u64 = 2_000;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\r\n", "\r", " ", "  ", "\t", "#", " # ", "\"", "'", "\\", "=", ":", ": ", "- ", "? ", ",", "[",
    "]", "{", "}", "|", ">-", "&a ", "*a", "*env", "*password", "<<: ", "!!str ", "---\n", "$", "$$", "${",
    "${A:-", "@", "//", "://", "é", "東", "\u{feff}", "\u{85}", "\u{a0}", "\u{2028}", "\0", "export ", "TZ",
    "DB_HOST", "hostname", "environment", "ports", "x-", "Bearer ", "-----BEGIN PRIVATE KEY-----", "a", "0",
];

#[test]
fn url_stripping_never_leaves_a_password() {
    fuzz(ROUNDS, |rng| {
        let password: String = (0..rng.usize(1..8))
            .map(|_| pick(rng, &["§", "/", "?", "#", "@", ":", "//", "%", "'", "1"]))
            .collect();
        let scheme = pick(rng, &["https:", "postgres:", "git+ssh:", ""]);
        let text = format!(
            "{}{scheme}//{}:{password}§@host{}",
            noise(rng),
            pick(rng, &["me", "", "a@b"]),
            noise(rng)
        );
        let mut resource = json!({"a": text});
        redact_resource("getAppVersion", "a", &mut resource);
        assert!(!resource.to_string().contains('§'), "{text:?}");
        assert!(
            !Known::default().scrubber().text(&text).contains('§'),
            "{text:?}"
        );
    });
}

#[test]
fn masking_changes_nothing_outside_the_listed_positions() {
    fuzz(ROUNDS, |rng| {
        let before =
            json!({"id": tree(rng, 3), "mounts": tree(rng, 3), "config": {"user": tree(rng, 3)}});
        let mut value = before.clone();
        value["labels"] = tree(rng, 3);
        value["config"]["env"] = tree(rng, 3);
        value["config"]["cmd"] = tree(rng, 3);
        let mut resource = value.clone();
        mask_request(&mut value.clone(), &mut Known::default());
        mask_reply("get-container", &mut value, &mut Known::default());
        redact_resource("get-container", "a", &mut resource);
        for pointer in ["/id", "/mounts", "/config/user"] {
            assert_eq!(value.pointer(pointer), before.pointer(pointer));
            assert_eq!(resource.pointer(pointer), before.pointer(pointer));
        }
    });
}

#[test]
fn masking_a_damaged_dotenv_only_removes_text() {
    fuzz(ROUNDS, |rng| mask_only_removes(rng, Dotenv, DOTENV));
}

#[test]
fn masking_a_damaged_compose_file_only_removes_text() {
    fuzz(ROUNDS, |rng| mask_only_removes(rng, Compose, COMPOSE));
}

#[test]
fn edits_reveal_nothing_and_do_not_depend_on_the_secrets() {
    // A round makes three edits.
    fuzz(ROUNDS, |rng| {
        let (kind, sample) = if rng.u8(..4) == 0 {
            (Compose, COMPOSE)
        } else {
            (Dotenv, DOTENV)
        };
        // Two files that look the same when masked. Only the first one's secrets could pass for hosts.
        let mut texts = ["qqq", "Q!Q!Q!Q!"].map(|secret| rewrite(sample, |_| secret.to_owned()));
        for _ in 0..3 {
            let shown = kind.mask(&texts[0], &mut Known::default());
            let visible = pick(rng, &shown.split(MASK).collect::<Vec<_>>());
            // What matters is the text just before a secret.
            let start = boundary(rng, visible).max(boundary(rng, visible));
            let find = if rng.bool() {
                &visible[start..]
            } else {
                &visible[start..][..boundary(rng, &visible[start..])]
            };
            let replace = mutate(rng, find);
            let results = texts
                .each_ref()
                .map(|text| kind.edit(text, find, &replace, &Known::default()));
            assert_eq!(
                results[0].as_ref().err(),
                results[1].as_ref().err(),
                "{find:?} to {replace:?}"
            );
            if let [Ok(first), Ok(second)] = results {
                assert_eq!(kind.check(&first), Ok(()));
                assert_eq!(
                    first.matches("qqq").count(),
                    texts[0].matches("qqq").count()
                );
                assert!(
                    !kind.mask(&first, &mut Known::default()).contains("qqq"),
                    "{find:?} to {replace:?}"
                );
                assert!(
                    !kind
                        .diff(&texts[1], &second, &mut Known::default())
                        .contains("Q!Q")
                );
                texts = [first, second];
            }
        }
    });
}

#[test]
fn set_env_can_be_undone_and_never_breaks_a_file() {
    fuzz(ROUNDS, |rng| {
        let text = mutate(rng, &real(DOTENV)) + "\n";
        let value = noise(rng).replace('\0', "");
        let name = pick(
            rng,
            &[
                "TZ",
                "LOG_LEVEL",
                "SMTP_PASS",
                "TLS_KEY",
                "EMPTY",
                "INHERITED",
                "COPY",
            ],
        );
        let results = (
            set_env(&text, &[("NEW", &value)], &[]),
            set_env(&text, &[(name, &value)], &[]),
        );
        if Dotenv.check(&text).is_ok() {
            assert_eq!(set_env(&results.0.unwrap(), &[], &["NEW"]).unwrap(), text);
            // Whatever the value was, it is gone without a trace once the variable is removed.
            let changed = results.1.unwrap();
            assert_eq!(set_env(&changed, &[(name, &value)], &[]).unwrap(), changed);
            assert_eq!(
                set_env(&changed, &[], &[name]).unwrap(),
                set_env(&text, &[], &[name]).unwrap_or(text)
            );
        }
    });
}

fn mask_only_removes(rng: &mut Rng, kind: FileKind, sample: &str) {
    let original = real(sample);
    let text = mutate(rng, &original);
    let shown = kind.mask(&text, &mut Known::default());
    if shown.contains("withheld whole") {
        return assert!(kind.check(&text).is_err());
    }
    let rest = shown.split(MASK).try_fold(text.as_str(), |rest, part| {
        Some(&rest[rest.find(part)? + part.len()..])
    });
    assert!(rest.is_some(), "{text:?}");
    assert_eq!(
        kind.diff(&original, &text, &mut Known::default())
            .is_empty(),
        text == original
    );
}

fn mutate(rng: &mut Rng, text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..rng.usize(1..4) {
        let start = boundary(rng, &text);
        let end = start
            + text[start..]
                .chars()
                .take(rng.usize(..3) * rng.usize(..12))
                .map(char::len_utf8)
                .sum::<usize>();
        let with = match rng.u8(..4) {
            0 => String::new(),
            1 => text[start..end].repeat(2),
            _ => pick(rng, PIECES).to_owned(),
        };
        text.replace_range(start..end, &with);
    }
    text
}

/// Any JSON whose strings hold no URL with a user.
fn tree(rng: &mut Rng, depth: u8) -> Value {
    let text = |rng: &mut Rng| noise(rng).replace('@', "");
    match rng.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => Value::Null,
        1 => rng.i32(..).into(),
        2 | 3 => text(rng).into(),
        4 => (0..rng.usize(..4)).map(|_| tree(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4))
            .map(|_| {
                let listed = pick(
                    rng,
                    &[
                        "env", "labels", "command", "url", "content", "path", "key", "value",
                        "find", "yaml",
                    ],
                );
                (
                    if rng.bool() {
                        listed.to_owned()
                    } else {
                        text(rng)
                    },
                    tree(rng, depth - 1),
                )
            })
            .collect(),
    }
}

fn noise(rng: &mut Rng) -> String {
    (0..rng.usize(..8)).map(|_| pick(rng, PIECES)).collect()
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn boundary(rng: &mut Rng, text: &str) -> usize {
    (0..=rng.usize(..=text.len()))
        .rfind(|&index| text.is_char_boundary(index))
        .unwrap_or(0)
}
