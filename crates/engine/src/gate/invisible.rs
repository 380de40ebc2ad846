//! Characters that a reader cannot see, and that can carry an instruction or turn a name around.

use std::borrow::Cow;

use arcane_common::Object;
use serde_json::Value;

/// The text with each character that has no shape, or turns the direction of others, written as `\u{200b}`.
pub(crate) fn visible(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || !text.contains(is_invisible) {
        return text.into();
    }
    let (mut shown, mut previous) = (String::with_capacity(text.len()), None::<char>);
    for c in text.chars() {
        // Emoji and some scripts are spelt with one of these after a letter, and a file may begin with its mark.
        let is_spelling = match (previous, c) {
            (None, '\u{feff}') | (Some('\u{fe0f}'), '\u{200d}') => true,
            (Some(letter), '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}') => {
                !letter.is_ascii() && !is_invisible(letter)
            }
            _ => false,
        };
        match is_invisible(c) && !is_spelling {
            true => shown.extend(c.escape_unicode()),
            false => shown.push(c),
        }
        previous = Some(c);
    }
    shown.into()
}

/// [`visible`] on every string and key.
pub(crate) fn make_visible(object: &mut Object) {
    fn in_value(value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(shown) = visible(text) {
                    *text = shown;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(in_value),
            Value::Object(members) => make_visible(members),
            _ => {}
        }
    }
    if object
        .keys()
        .any(|key| matches!(visible(key), Cow::Owned(_)))
    {
        let members = std::mem::take(object).into_iter();
        *object = members
            .map(|(key, value)| (visible(&key).into_owned(), value))
            .collect();
    }
    object.values_mut().for_each(in_value);
}

/// A text that was copied from a result, with the characters back that [`visible`] wrote as escapes.
pub(super) fn as_it_was(text: &str) -> String {
    let mut parts = text.split("\\u{");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |mut text, part| {
        let escaped = part.split_once('}').and_then(|(hex, rest)| {
            Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, rest))
        });
        match escaped.filter(|&(c, _)| is_invisible(c)) {
            Some((c, rest)) => text.extend([c.encode_utf8(&mut [0; 4]), rest]),
            None => text.extend(["\\u{", part]),
        }
        text
    })
}

/// Unicode's default-ignorable code points, and its separators of lines and paragraphs.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}'..='\u{1160}' | '\u{17b4}'..='\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}'
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_written_out_and_can_be_read_back() {
        let text = "a\u{200b}b\u{202e}c\u{e0041}\u{200d}\u{2028}";
        let shown = r"a\u{200b}b\u{202e}c\u{e0041}\u{200d}\u{2028}";
        assert_eq!(visible(text), shown);
        assert_eq!(as_it_was(shown), text);
        assert_eq!(as_it_was(r"\u{41} \u{"), r"\u{41} \u{");
    }

    #[test]
    fn emoji_and_scripts_keep_their_joiners() {
        for text in [
            "👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥",
            "می\u{200c}روم",
            "\u{feff}東京",
        ] {
            assert_eq!(visible(text), text);
        }
    }
}
