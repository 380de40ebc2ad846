//! Keeps text short and harmless, and words sizes, IDs and lists.

use std::borrow::Cow;

use serde_json::Value;

use crate::json::Object;

/// Bounds the work of comparing spellings.
const MAX_COMPARED_CHARS: usize = 300;

/// At most `max` characters, with an ellipsis where it was cut.
pub fn shorten(text: &str, max: usize) -> String {
    match text.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Names joined by commas, with a count in place of those beyond `max`.
pub fn listed(names: &[impl AsRef<str>], max: usize) -> String {
    let shown = names
        .iter()
        .take(max)
        .map(AsRef::as_ref)
        .collect::<Vec<_>>()
        .join(", ");
    if names.len() > max {
        format!("{shown} and {} more", names.len() - max)
    } else {
        shown
    }
}

/// The text without terminal escape sequences and control characters. Tabs and line ends stay.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    let is_unwanted = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    // Most text is printable ASCII. A fold, which never stops early, checks many bytes at a time.
    let is_printable = text
        .bytes()
        .fold(true, |so_far, byte| so_far & (b' '..=b'~').contains(&byte));
    if is_printable || !text.contains(is_unwanted) {
        return text.into();
    }
    let mut clean = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\x1b' && chars.next_if_eq(&'[').is_some() {
            while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
            chars.next_if(|c| ('@'..='~').contains(c));
        } else if c == '\x1b' && chars.next_if_eq(&']').is_some() {
            while chars.next_if(|c| !c.is_control()).is_some() {}
        } else if c == '\x1b' {
            chars.next_if_eq(&'\\');
        } else if !is_unwanted(c) {
            clean.push(c);
        }
    }
    clean.into()
}

/// `without_escapes` on every string and key.
pub fn strip_escapes(object: &mut Object) {
    fn strip(value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(clean) = without_escapes(text) {
                    *text = clean;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            Value::Object(object) => strip_escapes(object),
            _ => {}
        }
    }
    if object
        .keys()
        .any(|key| matches!(without_escapes(key), Cow::Owned(_)))
    {
        *object = std::mem::take(object)
            .into_iter()
            .map(|(key, value)| (without_escapes(&key).into_owned(), value))
            .collect();
    }
    object.values_mut().for_each(strip);
}

/// A size in the decimal units that Docker uses.
pub fn bytes(size: i64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.iter().find(|(unit, _)| size as f64 >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", size as f64 / unit),
        None => format!("{size} B"),
    }
}

/// The same for a size that cannot be negative.
pub fn size(size: u64) -> String {
    bytes(size.try_into().unwrap_or(i64::MAX))
}

/// The first 12 characters of a hash.
pub fn short_id(id: &str) -> &str {
    let id = id.strip_prefix("sha256:").unwrap_or(id);
    id.get(..12).unwrap_or(id)
}

/// The `count` candidates that are spelt most like `given`.
pub fn closest<'c>(
    given: &str,
    candidates: impl Iterator<Item = &'c str>,
    count: usize,
) -> Vec<&'c str> {
    let given = shorten(given, MAX_COMPARED_CHARS).to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        strsim::jaro_winkler(&given, &candidate)
            + if candidate.contains(&given) { 0.5 } else { 0.0 }
    };
    let mut scored: Vec<(f64, &str)> = candidates
        .map(|candidate| (likeness(candidate), candidate))
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored
        .into_iter()
        .take(count)
        .map(|(_, candidate)| candidate)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_go_whole_and_the_text_stays() {
        for (text, expected) in [
            ("\x1b[1;31mred\x1b[0m", "red"),
            ("\x1b]0;title\x07after", "after"),
            ("\x1b]8;;http://x\x1b\\link", "link"),
            ("a\u{9b}b\x00\x08c", "abc"),
            ("東京\tcafé\r\n", "東京\tcafé\r\n"),
        ] {
            assert_eq!(without_escapes(text), expected);
        }
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(
            [shorten("東京都", 2), shorten("東京", 2)],
            ["東京…", "東京"]
        );
    }
}
