//! Works out from what was masked which strings to search free text for.

use std::collections::BTreeSet;

use crate::allow;
use crate::placeholder::holds_placeholder;
use crate::text::{patterns, words};

/// A shorter value would match ordinary text too often.
pub(super) const SHORTEST: usize = 8;

/// A longer value is kept in pieces, which bounds how many can match at one place.
const LONGEST: usize = 256;

/// How many levels of quoting are opened in a command: `sh -c "curl -H '…'"` has two.
const QUOTING_DEPTH: u8 = 3;

#[derive(Default)]
pub(super) struct Needles {
    pub(super) values: BTreeSet<String>,
}

impl Needles {
    /// A secret, also line by line and as a JSON string would spell it.
    pub(super) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.len() < SHORTEST || holds_placeholder(secret) {
            return;
        }
        self.insert(secret);
        if secret.contains('\n') {
            secret.lines().for_each(|line| self.insert(line.trim()));
        }
        if secret.contains(['"', '\\', '\n', '\t'])
            && let Ok(quoted) = serde_json::to_string(secret)
        {
            self.insert(&quoted[1..quoted.len() - 1]);
        }
    }

    /// A masked value and the credentials inside it, which a program may print alone.
    pub(super) fn add_value(&mut self, value: &str) {
        if value.len() < SHORTEST {
            return;
        }
        self.add(value);
        if !value.contains([':', '=', ' ']) {
            return;
        }
        self.add_credentials(value);
        // `user=nas,password=…`, `Server=db;Password=…`, `{"token": "…"}`, `admin:…@tcp(db)`
        for part in value
            .split([',', ';', '&', '\n'])
            .filter(|part| !part.contains("://"))
        {
            let Some((name, inner)) = part.split_once(['=', ':']) else {
                continue;
            };
            let inner = inner.trim_matches([' ', '"', '\'', '}', '\r']);
            let inner = inner
                .rsplit_once("@tcp(")
                .map_or(inner, |(password, _)| password);
            if words::mentions_a_secret(name) || could_be_secret(inner) {
                self.add(inner);
            }
        }
    }

    /// What could be a secret among a command's arguments. Its ordinary words are left,
    /// or a script's own messages would vanish from the log.
    pub(super) fn add_command<'a>(&mut self, arguments: impl IntoIterator<Item = &'a str>) {
        self.add_arguments(&mut arguments.into_iter(), QUOTING_DEPTH);
    }

    fn add_arguments(&mut self, arguments: &mut dyn Iterator<Item = &str>, depth: u8) {
        let mut previous = "";
        for argument in arguments {
            let flag = std::mem::replace(&mut previous, argument);
            if argument.len() < SHORTEST {
                continue;
            }
            if takes_a_value(flag) && !argument.starts_with('-') {
                self.add_setting(flag, argument);
            }
            if depth > 0 && argument.bytes().any(|byte| byte.is_ascii_whitespace()) {
                self.add_arguments(&mut shell_words(argument), depth - 1);
            }
            match argument.split_once('=') {
                Some((name, value))
                    if !name.contains([' ', '/']) && !value.trim_matches('=').is_empty() =>
                {
                    self.add_setting(name, value.trim_matches(['"', '\'']));
                }
                _ if could_be_secret(argument) => self.add_value(argument),
                // As MySQL takes it: `-psecret`.
                _ => match argument
                    .strip_prefix("-p")
                    .filter(|password| !password.contains(' '))
                {
                    Some(password) => self.add(password),
                    None => self.add_credentials(argument),
                },
            }
        }
    }

    fn add_setting(&mut self, name: &str, value: &str) {
        if value.starts_with(['$', '/'])
            || allow::is_harmless_argument(name.trim_start_matches('-'), value)
        {
            self.add_credentials(value);
        } else {
            self.add_value(value);
        }
    }

    /// The tokens in a text and the passwords of its URLs.
    pub(super) fn add_credentials(&mut self, text: &str) {
        let mut spans = Vec::new();
        patterns::find(text, &mut spans);
        for span in spans {
            let is_user = text[span.end..].starts_with('@');
            let found = &text[span];
            let secret = found
                .split_once(':')
                .filter(|_| is_user)
                .map_or(found, |(_, password)| password);
            if !secret.starts_with('$') {
                self.add(secret);
            }
        }
    }

    fn insert(&mut self, mut value: &str) {
        while value.len() > LONGEST {
            let cut = (0..=LONGEST / 2)
                .rfind(|&i| value.is_char_boundary(i))
                .unwrap_or(value.len());
            let (piece, rest) = value.split_at(cut);
            self.insert(piece);
            value = rest;
        }
        if !self.values.contains(value) && value.chars().nth(SHORTEST - 1).is_some() {
            self.values.insert(value.to_owned());
        }
    }
}

/// Most short flags take names (`-U postgres`) or scripts (`-c`); the ones here take passwords.
fn takes_a_value(flag: &str) -> bool {
    matches!(flag, "-a" | "-p" | "-P" | "-w")
        || (flag.len() > 2 && flag.starts_with("--") && !flag.contains('='))
}

fn could_be_secret(word: &str) -> bool {
    !word.starts_with(['-', '$', '/', '.', '<', '>'])
        && !word.contains(char::is_whitespace)
        && !word.contains("://")
        && !word.contains(">/")
        && !words::is_ordinary(word.trim_end_matches(['!', '?']))
}

/// Splits as a shell roughly would. A word that is quoted whole loses its quotes.
fn shell_words(mut script: &str) -> impl Iterator<Item = &str> {
    let separates = |byte: u8| byte.is_ascii_whitespace() || matches!(byte, b';' | b'|');
    std::iter::from_fn(move || {
        script = &script[script.bytes().position(|byte| !separates(byte))?..];
        let mut quote = None;
        let end = script.bytes().position(|byte| {
            match quote {
                None if matches!(byte, b'"' | b'\'') => quote = Some(byte),
                Some(open) if open == byte => quote = None,
                _ => {}
            }
            quote.is_none() && separates(byte)
        });
        let (word, rest) = script.split_at(end.unwrap_or(script.len()));
        script = rest;
        let unquoted = ['"', '\'']
            .iter()
            .find_map(|&mark| word.strip_prefix(mark)?.strip_suffix(mark));
        Some(unquoted.unwrap_or(word))
    })
}
