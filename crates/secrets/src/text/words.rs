//! Telling ordinary words from ones that could be a credential.
//!
//! A guess at what is a credential only ever adds to what the positions hide.

/// A word as found in prose or a program's name: `failed`, `Connection`, `FATAL`, `redis-server`,
/// or a number such as `127.0.0.1:80`.
pub(crate) fn is_ordinary(word: &str) -> bool {
    let parts = || word.split(['-', '_', '.', ',', ':', '/', '\'']);
    let in_prose = |part: &str| {
        part.chars()
            .enumerate()
            .all(|(i, c)| c.is_alphabetic() && (i == 0 || !c.is_uppercase()))
    };
    parts().all(in_prose)
        || parts().all(|part| part.chars().all(char::is_uppercase))
        || parts().all(|part| part.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether the text has an unbroken run of letters mixed with digits that is at least this long.
pub(crate) fn has_mixed_run(text: &str, length: usize) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() >= length
            && run.bytes().any(|byte| byte.is_ascii_digit())
            && run.bytes().any(|byte| byte.is_ascii_alphabetic())
    })
}

/// Whether some part of the text looks generated: a key, a hash or a UUID.
pub(crate) fn has_token(text: &str) -> bool {
    text.len() >= 20
        && (has_mixed_run(text, 20)
            || text
                .split(|c: char| !c.is_ascii_hexdigit() && c != '-')
                .any(|run| run.len() >= 32))
}

pub(crate) fn mentions_a_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    [
        "pass",
        "pwd",
        "secret",
        "token",
        "key",
        "credential",
        "signature",
    ]
    .iter()
    .any(|hint| text.contains(hint))
}

pub(crate) fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}

/// A variable's name as it is usually written: `DB_HOST`.
pub(crate) fn is_upper_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}
