//! Secrets in text that has no structure to go by.
//!
//! The `scrubber` joins what three searches find: the values that a call knows, credentials of a known form
//! (`patterns`, `tokens`, `url`, `lines`), and values that stand `beside` a secret-like name, under one in
//! `columns`, or behind one of the `flags`.

mod beside;
mod columns;
mod extent;
pub(crate) mod flags;
mod lines;
pub(crate) mod names;
pub(crate) mod patterns;
mod prose;
mod quotes;
mod scrubber;
mod tokens;
pub(crate) mod url;
pub(crate) mod words;

use std::borrow::Cow;
use std::ops::Range;

pub use scrubber::Scrubber;
pub(crate) use scrubber::{Carried, WHOLE_WORD_BELOW};

/// A range of bytes in a text.
pub(crate) type Span = Range<usize>;

/// Writes `with` in place of each span. The spans are in order and do not overlap.
pub(crate) fn replace<'t>(
    text: &'t str,
    spans: impl IntoIterator<Item = Span>,
    with: &str,
) -> Cow<'t, str> {
    splice(text, spans.into_iter().map(|span| (span, with)))
}

/// Writes each text in place of its span. The spans are in order and do not overlap.
pub(crate) fn splice(
    text: &str,
    changes: impl IntoIterator<Item = (Span, impl AsRef<str>)>,
) -> Cow<'_, str> {
    let mut changes = changes.into_iter().peekable();
    if changes.peek().is_none() {
        return Cow::Borrowed(text);
    }
    let mut result = String::with_capacity(text.len());
    let mut done = 0;
    for (span, with) in changes {
        result.push_str(&text[done..span.start]);
        result.push_str(with.as_ref());
        done = span.end;
    }
    result.push_str(&text[done..]);
    Cow::Owned(result)
}

/// Where `part`, which is a slice of `text`, lies in it.
pub(crate) fn span_of(text: &str, part: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The longest start of `text` whose characters all pass.
pub(crate) fn leading(text: &str, passes: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !passes(c)).unwrap_or(text.len())]
}
