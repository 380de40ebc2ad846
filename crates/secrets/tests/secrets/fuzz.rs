//! Properties that hold for any input, damaged files included.

use arcane_harness::{fuzz, text_of};
use arcane_secrets::FileKind::{self, Compose, Dotenv};
use arcane_secrets::{
    Compose as ComposeFile, Declared, ImageEdit, Known, MASK, Written, configure, expanded,
    literal_value, mask_reply, mask_request, move_image, redact_resource,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::marked::{COMPOSE, DOTENV, real, rewrite};
use crate::set_env::set_env;

const CASES: u32 = 2_000;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\r\n", "\r", " ", "  ", "\t", "#", " # ", "\"", "'", "\\", "=", ":", ": ", "- ", "? ", ",", "[",
    "]", "{", "}", "|", ">-", "&a ", "*a", "*env", "*password", "<<: ", "!!str ", "---\n", "$", "$$", "${",
    "${A:-", "@", "//", "://", "é", "東", "\u{feff}", "\u{85}", "\u{a0}", "\u{2028}", "\0", "export ", "TZ",
    "DB_HOST", "hostname", "environment", "ports", "x-", "Bearer ", "-----BEGIN PRIVATE KEY-----", "a", "0",
];

#[test]
fn url_stripping_never_leaves_a_password() {
    let parts = (
        noise(),
        select(&["https:", "postgres:", "git+ssh:", ""]),
        select(&["me", "", "a@b"]),
        text_of(&["§", "/", "?", "#", "@", ":", "//", "%", "'", "1"], 1..8),
        noise(),
    );
    let texts = parts.prop_map(|(before, scheme, user, password, after)| {
        format!("{before}{scheme}//{user}:{password}§@host{after}")
    });
    fuzz(CASES, texts, |text| {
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
    let trees: [_; 3] = std::array::from_fn(|_| tree(3));
    // A URL's credentials go wherever they stand.
    let texts: [_; 3] = std::array::from_fn(|_| noise().prop_map(|text| text.replace('@', "")));
    fuzz(
        CASES,
        (trees, texts),
        |([labels, env, cmd], [id, source, user])| {
            let before =
                json!({"id": id, "mounts": [{"source": source}], "config": {"user": user}});
            let mut value = before.clone();
            value["labels"] = labels;
            value["config"]["env"] = env;
            value["config"]["cmd"] = cmd;
            let mut resource = value.clone();
            mask_request(&mut value.clone(), &mut Known::default());
            mask_reply("get-container", &mut value, &mut Known::default());
            redact_resource("get-container", "a", &mut resource);
            for pointer in ["/id", "/mounts", "/config/user"] {
                assert_eq!(value.pointer(pointer), before.pointer(pointer));
                assert_eq!(resource.pointer(pointer), before.pointer(pointer));
            }
        },
    );
}

#[test]
fn masking_a_damaged_dotenv_only_removes_text() {
    fuzz(CASES, damaged(DOTENV), |text| {
        mask_only_removes(Dotenv, DOTENV, &text)
    });
}

#[test]
fn masking_a_damaged_compose_file_only_removes_text() {
    fuzz(CASES, damaged(COMPOSE), |text| {
        mask_only_removes(Compose, COMPOSE, &text)
    });
}

#[test]
fn edits_reveal_nothing_and_do_not_depend_on_the_secrets() {
    let kinds = prop_oneof![3 => Just(Dotenv), 1 => Just(Compose)];
    fuzz(CASES, (kinds, [edit(), edit(), edit()]), |(kind, edits)| {
        let sample = if kind == Compose { COMPOSE } else { DOTENV };
        // Two files that look the same when masked. Only the first one's secrets could pass for hosts.
        let mut texts = ["qqq", "Q!Q!Q!Q!"].map(|secret| rewrite(sample, |_| secret.to_owned()));
        for edit in edits {
            let shown = kind.mask(&texts[0], &mut Known::default());
            let find = edit.find(&shown);
            let replace = mutate(find, &edit.mutations);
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
    let texts = damaged(DOTENV).prop_map(|text| text + "\n");
    let names = select(&[
        "TZ",
        "LOG_LEVEL",
        "SMTP_PASS",
        "TLS_KEY",
        "EMPTY",
        "INHERITED",
        "COPY",
    ]);
    let values = noise().prop_map(|text| text.replace('\0', ""));
    fuzz(CASES, (texts, names, values), |(text, name, value)| {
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

#[test]
fn a_key_that_is_set_in_a_damaged_file_reads_back_and_leaves_a_file_that_parses() {
    let paths = select(&[
        "image",
        "command",
        "environment.A",
        "labels.a.b",
        "ports.0",
        "deploy.resources.limits.memory",
    ]);
    let values = noise().prop_map(|text| text.replace('\0', ""));
    fuzz(
        CASES / 4,
        (damaged(COMPOSE), paths, values),
        |(text, path, value)| {
            let Some(service) = ComposeFile::read(&text)
                .ok()
                .and_then(|file| file.services().next().map(str::to_owned))
            else {
                return;
            };
            let path = format!("services.{service}.{path}");
            if let Ok(changed) = configure(&text, &[(path.clone(), Some(json!(value)))]) {
                assert_eq!(Compose.check(&changed), Ok(()));
                assert!(ComposeFile::read(&changed).unwrap().has(&path), "{path}");
            }
            if let Ok(Some(ImageEdit::Compose(moved))) = move_image(&text, "", &service, "app:2") {
                assert!(moved.contains(":2"));
            }
        },
    );
}

#[test]
fn every_reader_of_compose_files_agrees_on_whether_a_damaged_one_parses() {
    fuzz(CASES / 4, damaged(COMPOSE), |text| {
        let written = Written::in_compose(&text);
        written
            .iter()
            .for_each(|(_, variable)| drop(variable.wanted()));
        let parses = Declared::read(&text).is_ok();
        assert_eq!(expanded(&text).is_ok(), parses);
        assert!(parses || written.is_empty());
        // The check is stricter: it also refuses a file that parses and that Compose would not take.
        assert!(parses || Compose.check(&text).is_err());
    });
}

#[test]
fn a_value_that_is_set_in_a_dotenv_reads_back_as_it_was_given() {
    fuzz(
        CASES,
        noise().prop_map(|text| text.replace('\0', "")),
        |value| {
            let text = set_env("A=1\n", &[("B", &value)], &[]).unwrap();
            assert_eq!(literal_value(&text, "B").as_ref(), Some(&value), "{text}");
        },
    );
}

fn mask_only_removes(kind: FileKind, sample: &str, text: &str) {
    let original = real(sample);
    let shown = kind.mask(text, &mut Known::default());
    if shown.contains("withheld whole") {
        return assert!(kind.check(text).is_err());
    }
    let rest = shown.split(MASK).try_fold(text, |rest, part| {
        Some(&rest[rest.find(part)? + part.len()..])
    });
    assert!(rest.is_some(), "{text:?}");
    assert_eq!(
        kind.diff(&original, text, &mut Known::default()).is_empty(),
        text == original
    );
}

/// An edit that fits any file, since each edit meets what the one before it left.
#[derive(Debug)]
struct Edit {
    /// Which of the visible parts, between the masks, it changes.
    part: Index,
    /// The later one is used, because what matters is the text just before a secret.
    starts: [Index; 2],
    /// With none, it reaches to the end of the part.
    end: Option<Index>,
    mutations: Vec<Mutation>,
}

impl Edit {
    fn find<'a>(&self, shown: &'a str) -> &'a str {
        let visible = *self.part.get(&shown.split(MASK).collect::<Vec<_>>());
        let [first, second] = self.starts.map(|start| boundary(visible, start));
        let rest = &visible[first.max(second)..];
        self.end.map_or(rest, |end| &rest[..boundary(rest, end)])
    }
}

fn edit() -> impl Strategy<Value = Edit> {
    (any::<(Index, [Index; 2], Option<Index>)>(), mutations()).prop_map(
        |((part, starts, end), mutations)| Edit {
            part,
            starts,
            end,
            mutations,
        },
    )
}

/// A change to a few characters of any text.
#[derive(Debug)]
struct Mutation {
    start: Index,
    chars: usize,
    change: Change,
}

#[derive(Debug, Clone)]
enum Change {
    Remove,
    Repeat,
    Replace(&'static str),
}

fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    // The product is often zero, which makes a replacement an insertion.
    let chars = (0..3_usize, 0..12_usize).prop_map(|(a, b)| a * b);
    let change = prop_oneof![
        1 => Just(Change::Remove),
        1 => Just(Change::Repeat),
        2 => select(PIECES).prop_map(Change::Replace),
    ];
    let mutation = (any::<Index>(), chars, change).prop_map(|(start, chars, change)| Mutation {
        start,
        chars,
        change,
    });
    vec(mutation, 1..4)
}

fn mutate(text: &str, mutations: &[Mutation]) -> String {
    let mut text = text.to_owned();
    for mutation in mutations {
        let start = boundary(&text, mutation.start);
        let old: String = text[start..].chars().take(mutation.chars).collect();
        let new = match mutation.change {
            Change::Remove => "",
            Change::Repeat => &old.repeat(2),
            Change::Replace(piece) => piece,
        };
        text.replace_range(start..start + old.len(), new);
    }
    text
}

fn damaged(sample: &str) -> impl Strategy<Value = String> {
    let original = real(sample);
    mutations().prop_map(move |mutations| mutate(&original, &mutations))
}

/// Any JSON whose strings hold no URL with a user.
fn tree(depth: u8) -> BoxedStrategy<Value> {
    const LISTED_KEYS: &[&str] = &[
        "env", "labels", "command", "url", "content", "path", "key", "value", "find", "yaml",
    ];
    let text = || noise().prop_map(|text| text.replace('@', ""));
    let leaf = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<i32>().prop_map(Value::from),
        2 => text().prop_map(Value::from),
    ];
    if depth == 0 {
        return leaf.boxed();
    }
    let key = prop_oneof![select(LISTED_KEYS).prop_map(str::to_owned), text()];
    let inner = tree(depth - 1);
    prop_oneof![
        4 => leaf,
        1 => vec(inner.clone(), 0..4).prop_map(Value::from),
        1 => vec((key, inner), 0..4).prop_map(Value::from_iter),
    ]
    .boxed()
}

fn noise() -> impl Strategy<Value = String> {
    text_of(PIECES, 0..8)
}

/// The character boundary at or before a place in the text. Its end is a place too.
fn boundary(text: &str, place: Index) -> usize {
    (0..=place.index(text.len() + 1))
        .rfind(|&index| text.is_char_boundary(index))
        .unwrap_or(0)
}
