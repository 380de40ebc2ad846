//! How much a name says that the value beside it is a secret.
//!
//! This only ever hides more. At a listed position, the allow-list decides what is shown.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::words::is_upper_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Secrecy {
    /// `key`, `session`: the value is a secret if it looks like one.
    Possible,
    /// `token`, `api_key`: any value is, though a sentence may only speak of one.
    Certain,
    /// Likewise, and the value may be an everyday word.
    Password,
}

/// Finds the places in a text where a name is worth judging. Each word below holds one of these.
pub(super) static STEMS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    #[rustfmt::skip]
    const STEMS: &[&str] = &[
        "pass", "pw", "psk", "secret", "token", "key", "cred", "auth", "cookie", "sess", "sid", "salt", "pepper",
        "pin", "otp", "sig", "jwt", "dsn", "bearer", "licen", "seed", "mnemonic", "identified", "_pat", "code",
        "kennwort", "senha", "wachtwoord", "login", "community", "encrypt",
    ];
    let mut builder = AhoCorasick::builder();
    builder
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA));
    builder.build(STEMS).ok()
});

/// These count at the end of a longer word too, as in `PGPASSWORD` and `authtoken`.
#[rustfmt::skip]
const ENDINGS: &[(Secrecy, &[&str])] = &[
    (Secrecy::Password, &[
        "password", "passwd", "passphrase", "passcode", "pass", "pwd", "pw", "psk", "masterauth", "passwort",
        "kennwort", "wachtwoord", "senha",
    ]),
    (Secrecy::Certain, &["secret", "token", "credential", "credentials", "authorization", "cookie", "sessid", "salt"]),
    (Secrecy::Possible, &["passwords", "secrets", "tokens", "cookies", "sessionid", "auth"]),
];

#[rustfmt::skip]
const WORDS: &[(Secrecy, &[&str])] = &[
    (Secrecy::Certain, &["pepper", "pin", "otp", "totp", "creds", "mnemonic", "passkey"]),
    (Secrecy::Possible, &[
        "keys", "session", "sid", "sig", "signature", "jwt", "dsn", "bearer", "license", "licence", "seed", "pat",
        "community", "encrypt",
    ]),
];

/// What makes a `key` or a `code` a credential.
#[rustfmt::skip]
const GUARDING: &[&str] = &[
    "access", "account", "activation", "admin", "api", "app", "application", "auth", "authorization", "client",
    "consumer", "crypt", "deploy", "encryption", "hmac", "invite", "jwt", "licence", "license", "master",
    "network", "preshared", "priv", "private", "recovery", "secret", "security", "service", "session", "setup", "shared",
    "sign", "signing", "stream", "subscription", "unlock", "unseal", "verification", "webhook",
];

/// What makes a `key` or a `pass` something else.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "public", "pub", "primary", "foreign", "unique", "duplicate", "sort", "partition", "routing", "cache", "host",
    "proxy", "fastcgi", "uwsgi", "scgi", "grpc", "memcached", "by", "com", "sur", "encom", "low", "high",
];

/// After a secret word, these name a fact about the secret: `PASSWORD_FILE`, `tokenExpiry`.
#[rustfmt::skip]
const FACTS: &[&str] = &[
    "age", "algorithm", "at", "attempts", "auth", "authentication", "command", "cmd", "count", "days", "dir",
    "directory", "disabled", "domain", "duration", "enabled", "encryption", "endpoint", "error", "exception",
    "expiration", "expires", "expiry", "field", "file", "filename", "format", "header", "host", "hostname", "id", "interval",
    "issuer", "length", "lifetime", "limit", "location", "login", "max", "method", "min", "mode", "name", "path",
    "policy", "port", "prefix", "provider", "required", "reset", "rounds", "samesite", "scheme", "seconds",
    "secure", "size", "stdin", "storage", "store", "time", "timeout", "ttl", "type", "uri", "url", "version",
    "c", "conf", "go", "html", "java", "js", "json", "pem", "php", "py", "rb", "rs", "sh", "ts", "txt", "yaml", "yml",
];

/// After a secret word, these still name the secret: `SECRET_KEY_BASE`, `passwordHash`.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "b", "base", "confirm", "confirmation", "data", "enc", "encrypted", "hash", "hex", "new", "old", "plain", "raw",
    "str", "string", "text", "value",
];

pub(crate) fn secrecy(name: &str) -> Option<Secrecy> {
    if STEMS.as_ref().is_some_and(|stems| !stems.is_match(name)) {
        return None;
    }
    let words = words(name);
    let is_variable = name.contains('_') && is_upper_name(name);
    let at = |index: usize| {
        let previous = index.checked_sub(1).map_or("", |index| &words[index]);
        let secrecy = of_word(previous, &words[index], is_variable)?;
        let later = &words[index + 1..];
        if later.iter().all(|word| FORMS.contains(&word.as_str())) {
            Some(secrecy)
        } else if later
            .last()
            .is_some_and(|word| FACTS.contains(&word.as_str()))
        {
            // A session's ID is all that it takes to use the session, and Vault's `secret_id` is a password.
            let is_the_secret = words[index] == "session" || name.eq_ignore_ascii_case("secret_id");
            (is_the_secret && later == ["id"]).then_some(secrecy)
        } else if name.contains('_') {
            Some(secrecy)
        } else {
            // Such as a logger called `TokenFilter`.
            Some(Secrecy::Possible)
        }
    };
    (0..words.len()).filter_map(at).max()
}

/// Whether any value under this name is a secret.
pub(crate) fn is_secret(name: &str) -> bool {
    secrecy(name) >= Some(Secrecy::Certain)
}

/// Whether `word` makes a credential of a `key` that follows it after a space.
pub(super) fn guards(word: &str) -> bool {
    GUARDING
        .iter()
        .any(|listed| listed.eq_ignore_ascii_case(word))
}

fn of_word(previous: &str, word: &str, is_variable: bool) -> Option<Secrecy> {
    let owner = |ending| {
        let front = word.strip_suffix(ending)?;
        Some(if front.is_empty() { previous } else { front })
    };
    let is_guarded = |owner: &str| GUARDING.iter().any(|listed| owner.ends_with(listed));
    match (owner("key"), owner("code"), owner("pass")) {
        (Some(owner), ..) | (.., Some(owner)) if HARMLESS.contains(&owner) => return None,
        (Some(owner), ..) | (_, Some(owner), _) if is_guarded(owner) => {
            return Some(Secrecy::Certain);
        }
        (Some(_), ..) if is_variable => return Some(Secrecy::Certain),
        (Some(_), ..) if word == "key" => return Some(Secrecy::Possible),
        _ => {}
    }
    let by_ending = ENDINGS
        .iter()
        .find(|(_, endings)| endings.iter().any(|ending| word.ends_with(ending)));
    by_ending
        .or_else(|| WORDS.iter().find(|(_, words)| words.contains(&word)))
        .map(|&(secrecy, _)| secrecy)
}

/// The last words of `db.rootPassword2`, in lower case.
fn words(name: &str) -> Vec<String> {
    const LONGEST: usize = 100;
    let mut words: Vec<String> = Vec::new();
    let mut previous = b' ';
    for byte in name.bytes().skip(name.len().saturating_sub(LONGEST)) {
        let continues = previous.is_ascii_alphabetic()
            && !(previous.is_ascii_lowercase() && byte.is_ascii_uppercase());
        let letter = char::from(byte.to_ascii_lowercase());
        match words.last_mut() {
            _ if !byte.is_ascii_alphabetic() => {}
            Some(word) if continues => word.push(letter),
            _ => words.push(letter.into()),
        }
        previous = byte;
    }
    words
}
