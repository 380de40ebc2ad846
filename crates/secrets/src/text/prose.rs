//! Tells what stands beside a secret-like name from a secret: the rest of a message, or a stand-in.

use super::words::{is_ordinary, is_upper_name};

/// Words with which a message goes on after `password`, `token:` or `secret is`.
#[rustfmt::skip]
const MESSAGE_WORDS: &[&str] = &[
    "a", "absent", "access", "after", "already", "an", "and", "are", "argument", "as", "at", "auth",
    "authentication", "available", "bad", "be", "because", "before", "blank", "but", "by", "can", "can't", "cannot",
    "change", "check", "connect", "connection", "context", "correct", "could", "couldn't", "dial", "did", "do",
    "does", "doesn't", "done", "empty", "eof", "error", "exec", "exists", "exit", "expired", "expires", "failure", "fatal",
    "field", "file", "flag", "for", "forbidden", "found", "from", "get", "given", "has", "hash", "have", "http",
    "i/o", "if", "illegal", "in", "incorrect", "instead", "invalid", "is", "it", "length", "login", "lookup", "may",
    "md5", "mismatch", "must", "needs", "no", "not", "of", "ok", "on", "open", "option", "optional", "or", "parse",
    "permission", "please", "policy", "post", "present", "read", "refresh", "request", "requires", "reset",
    "scram-sha-256", "see", "sent", "server", "set", "should", "signature", "stat", "status", "success", "successful",
    "successfully", "that", "the", "this", "timeout", "to", "too", "unable", "unavailable", "unbound", "unknown", "unset", "use",
    "user", "valid", "via", "was", "weak", "were", "when", "will", "with", "without", "write", "wrong", "you", "your",
];

/// The same, but only where nothing else follows: alone, `foobared` is a password.
#[rustfmt::skip]
const OUTCOMES: &[&str] = &[
    "accepted", "changed", "configured", "created", "deleted", "denied", "disabled", "enabled", "failed",
    "generated", "hidden", "issued", "loaded", "malformed", "masked", "missing", "needed", "protected", "provided",
    "received", "redacted", "refreshed", "refused", "rejected", "removed", "renewed", "required", "revoked",
    "rotated", "saved", "specified", "stored", "supplied", "unauthorized", "updated", "used", "validated", "verified",
];

const NOTHINGS: &[&str] = &[
    "",
    "0",
    "1",
    "true",
    "false",
    "yes",
    "no",
    "on",
    "off",
    "null",
    "nil",
    "none",
    "undefined",
    "empty",
    "redacted",
    "filtered",
    "hidden",
    "masked",
    "%s",
    "?",
];

const FOLDERS: &[&str] = &[
    "/app/",
    "/certs/",
    "/config/",
    "/data/",
    "/etc/",
    "/home/",
    "/mnt/",
    "/opt/",
    "/root/",
    "/run/",
    "/secrets/",
    "/srv/",
    "/tmp/",
    "/usr/",
    "/var/",
    "./",
    "../",
    "~/",
];

/// Whether `text` starts as the rest of a message would.
pub(super) fn goes_on(text: &str) -> bool {
    let mut words = text.split_whitespace();
    let word = words
        .next()
        .unwrap_or_default()
        .trim_end_matches(['.', ',', ':', ';', '!', ')', '"']);
    let is_listed = |list: &[&str]| list.iter().any(|listed| listed.eq_ignore_ascii_case(word));
    let is_participle = (word.ends_with("ed") || word.ends_with("ing")) && is_ordinary(word);
    is_listed(MESSAGE_WORDS)
        || is_listed(OUTCOMES)
        || (is_participle
            && words
                .next()
                .is_some_and(|next| is_ordinary(next.trim_end_matches(':'))))
}

/// Whether a value only says that there is none, or where the secret is kept.
pub(super) fn is_stand_in(value: &str) -> bool {
    let bare = value.trim_matches(['<', '>', '(', ')', '[', ']', '{', '}', '*', ' ']);
    let is_reference = match value
        .strip_prefix('$')
        .map(|name| name.trim_start_matches('$'))
    {
        Some(name) if name.starts_with('{') => {
            name.ends_with('}') && is_upper_name(&name[1..name.len() - 1].to_ascii_uppercase())
        }
        Some(name) => name.starts_with("(cat") || (name.contains('_') && is_upper_name(name)),
        None => ["{{ ", "[redacted:", "!secret ", "!env_var "]
            .iter()
            .any(|mark| value.starts_with(mark)),
    };
    is_reference || is_place(value) || NOTHINGS.iter().any(|word| word.eq_ignore_ascii_case(bare))
}

/// Whether a word is unlike anything that a sentence holds.
pub(super) fn is_odd(word: &str) -> bool {
    let is_time = word.starts_with(|c: char| c.is_ascii_digit())
        && word.contains([':', '.', '-'])
        && word
            .chars()
            .all(|c| c.is_ascii_digit() || "-:.+/TZmsµ".contains(c));
    let is_address = word.contains("://")
        || word.split_once('@').is_some_and(|(user, host)| {
            is_ordinary(user) && is_ordinary(host) && (host.contains('.') || host == "localhost")
        });
    let is_long = word.len() >= 20 && !word.contains(['.', '_', '/']);
    let is_pin = word.bytes().all(|byte| byte.is_ascii_digit());
    word.len() >= 6
        && !(is_time
            || is_address
            || is_stand_in(word)
            || word.starts_with("HTTP/")
            || word.ends_with("Exception")
            || word.ends_with("Error"))
        && (is_long || is_pin || !is_ordinary(word))
}

/// Whether a word is odd, and no number, path or programmer's name such as `maxIdleTime` either.
pub(super) fn looks_generated(word: &str) -> bool {
    let is_name = || {
        let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
        word.bytes()
            .all(|byte| byte.is_ascii_alphabetic() || byte == b'.')
            && (1..=word.len() / 4).contains(&capitals)
    };
    is_odd(word)
        && !word.contains(char::is_whitespace)
        && !word.bytes().all(|byte| byte.is_ascii_digit())
        && !is_name()
}

fn is_place(value: &str) -> bool {
    FOLDERS.iter().any(|folder| value.starts_with(folder))
        && value
            .chars()
            .all(|c| c.is_alphanumeric() || "/._-:~".contains(c))
}
