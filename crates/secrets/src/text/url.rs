//! The user information of URLs, wherever they sit in a string.
//!
//! A URL parser is of no use here: people leave `/`, `?`, `#` and `@` unencoded in passwords, and a
//! parser would end the user information at the first of them.

use std::borrow::Cow;

use memchr::{memchr, memmem};

use super::{Span, replace};
use crate::MASK;

/// Puts the placeholder in place of user information.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    replace(text, user_information(text), MASK)
}

/// Cuts user information out with its `@`, which leaves a usable URL.
pub(crate) fn strip(text: &str) -> Cow<'_, str> {
    replace(
        text,
        user_information(text).map(|span| span.start..span.end + 1),
        "",
    )
}

/// A quick test that lets nearly every string pass untouched.
#[inline]
pub(crate) fn may_have_user(text: &str) -> bool {
    memchr(b'@', text.as_bytes()).is_some()
}

/// Each stretch between a URL's `//` and the last `@` of the same word.
pub(super) fn user_information(text: &str) -> impl Iterator<Item = Span> {
    let bytes = text.as_bytes();
    let mut done = 0;
    std::iter::from_fn(move || {
        loop {
            let at = done + memchr(b'@', &bytes[done..])?;
            let start = (done..at)
                .rfind(|&i| ends_word(bytes, i))
                .map_or(done, |i| i + 1);
            done = (at..bytes.len())
                .find(|&i| ends_word(bytes, i))
                .unwrap_or(bytes.len());
            if let Some(span) = in_word(&bytes[start..done]) {
                return Some(start + span.start..start + span.end);
            }
        }
    })
}

/// Compact JSON has no spaces, so there the next member ends a word.
fn ends_word(bytes: &[u8], index: usize) -> bool {
    bytes[index].is_ascii_whitespace() || bytes[index..].starts_with(b",\"")
}

/// The user information in a word, which may hold several URLs.
fn in_word(word: &[u8]) -> Option<Span> {
    let end = (0..word.len()).rfind(|&i| word[i] == b'@' && !is_digest(&word[i + 1..]))?;
    let mut start = 0;
    loop {
        start += after_slashes(&word[start..end])?;
        let rest = &word[start..end];
        let this_url = &rest[..memmem::find(rest, b"://").unwrap_or(rest.len())];
        let host_ends = this_url.iter().find(|byte| b"/?#@".contains(byte));
        // Without a colon, an `@` after the host is part of a path, as in `/icons@main/`.
        if matches!(host_ends, None | Some(b'@')) || this_url.contains(&b':') {
            return (start < end).then_some(start..end);
        }
        start += memmem::rfind(this_url, b"//").unwrap_or(this_url.len());
    }
}

/// The index after the first `//`, which some JSON writers spell `\/\/`.
fn after_slashes(bytes: &[u8]) -> Option<usize> {
    (0..bytes.len()).find_map(|i| match bytes[i..] {
        [b'/', b'/', ..] => Some(i + 2),
        [b'/', b'\\', b'/', ..] => Some(i + 3),
        _ => None,
    })
}

fn is_digest(bytes: &[u8]) -> bool {
    let hex = bytes
        .strip_prefix(b"sha256:")
        .and_then(|rest| rest.get(..64));
    hex.is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit))
}
