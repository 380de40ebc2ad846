//! Works out from what was masked which strings to search free text for.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::allow::{self, Shape};
use crate::placeholder::holds_placeholder;
use crate::text::{WHOLE_WORD_BELOW, names, patterns, words};

/// A shorter value would match ordinary text too often.
const SHORTEST: usize = WHOLE_WORD_BELOW;

/// What is surely a password is worth some false matches.
pub(super) const SHORTEST_PASSWORD: usize = 4;

/// What most URL encoders escape.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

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

    /// What is surely a password: also if it is short, and in the encodings that programs print it in.
    pub(super) fn add_password(&mut self, password: &str) {
        self.add(password);
        if !(SHORTEST_PASSWORD..=LONGEST).contains(&password.chars().count())
            || holds_placeholder(password)
            || allow::shows(None, password)
        {
            return;
        }
        let in_url = utf8_percent_encode(password, RESERVED).to_string();
        let replacing = |spellings: &[(&str, &str)]| {
            spellings
                .iter()
                .fold(password.to_owned(), |text, (from, to)| {
                    text.replace(from, to)
                })
        };
        let spellings = [
            password.to_owned(),
            in_url.replace("%20", "+"),
            in_url,
            percent_decode_str(password)
                .decode_utf8_lossy()
                .into_owned(),
            replacing(&[
                ("&", "&amp;"),
                ("<", "&lt;"),
                (">", "&gt;"),
                ("\"", "&quot;"),
            ]),
            // JSON as Go and as PHP write it.
            replacing(&[("&", "\\u0026"), ("<", "\\u003c"), (">", "\\u003e")]),
            replacing(&[("/", "\\/")]),
            password.bytes().map(|byte| format!("{byte:02x}")).collect(),
        ];
        self.values.extend(
            spellings
                .into_iter()
                .filter(|spelling| spelling.len() >= SHORTEST_PASSWORD),
        );
        // Inside a longer text, Base64 spells it in one of three ways, by where it starts.
        for shift in 0..3 {
            let encoded = STANDARD_NO_PAD.encode([&[0; 2][..shift], password.as_bytes()].concat());
            self.insert(&encoded[(shift * 8).div_ceil(6)..(shift + password.len()) * 8 / 6]);
        }
        self.insert(&STANDARD_NO_PAD.encode(password));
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
        value
            .split([' ', ',', '\n'])
            .for_each(|word| self.add_parts_of_url(word));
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
            if names::is_secret(name.trim_matches([' ', '"', '\'', '{'])) {
                self.add_password(inner);
            } else if words::mentions_a_secret(name) || could_be_secret(inner) {
                self.add(inner);
            }
        }
    }

    /// The token in a hook's path or query, or where `gotify://…` and its like have a host.
    fn add_parts_of_url(&mut self, url: &str) {
        let Some((scheme, rest)) = url.split_once("://") else {
            return;
        };
        let parts = rest.split(['/', '?', '&', '#', '@']).skip(usize::from(
            scheme.ends_with("http") || scheme.ends_with("https"),
        ));
        for part in parts.map(|part| part.split_once('=').map_or(part, |(_, value)| value)) {
            let is_token = |part: &&str| {
                (could_be_secret(part) || part.len() >= 16)
                    && !Shape::Argument.fits(part)
                    && !(part.contains('.') && Shape::Host.fits(part))
            };
            // Telegram's is `bot123:token`.
            part.split(':')
                .filter(is_token)
                .for_each(|token| self.add(token));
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
            let (name, value) = argument.split_once('=').unwrap_or((flag, argument));
            if (name != flag || flag.starts_with("--"))
                && !value.starts_with(['-', '$', '/'])
                && !name.contains(' ')
                && names::is_secret(name)
            {
                self.add_password(value.trim_matches(['"', '\'']));
            }
            if argument.len() < SHORTEST || (Shape::Argument.fits(argument) && !takes_a_value(flag))
            {
                self.add_credentials(argument);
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
            match secret.starts_with('$') {
                true => {}
                false if is_user && secret.len() < found.len() => self.add_password(secret),
                false => self.add(secret),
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
