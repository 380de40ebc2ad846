//! Finds placeholders in what is about to be written, where they would replace a real secret.

use memchr::memmem;
use serde_json::Value;

/// What Arcane shows for a sensitive setting.
const ARCANE_MASK: &str = "XXXXXXXXXX";

/// The dotted path of the first string or key that holds one of our placeholders, URL-encoded or
/// not, or Arcane's `XXXXXXXXXX`.
pub fn find_placeholder(value: &Value) -> Option<String> {
    let join = |step: &str, rest: String| {
        if rest.is_empty() {
            step.to_owned()
        } else {
            format!("{step}.{rest}")
        }
    };
    match value {
        Value::String(text) => holds_placeholder(text).then(String::new),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(i, item)| find_placeholder(item).map(|rest| join(&i.to_string(), rest))),
        Value::Object(members) => members.iter().find_map(|(key, member)| {
            if holds_placeholder(key) {
                Some(key.clone())
            } else {
                Some(join(key, find_placeholder(member)?))
            }
        }),
        _ => None,
    }
}

pub(crate) fn holds_placeholder(text: &str) -> bool {
    text.contains(ARCANE_MASK) || holds_own_placeholder(text)
}

pub(crate) fn holds_own_placeholder(text: &str) -> bool {
    const WORD: &str = "redacted";
    text.contains(WORD)
        && memmem::find_iter(text.as_bytes(), WORD).any(|start| {
            let (before, after) = (&text[..start], &text[start + WORD.len()..]);
            let in_brackets = ["[", "%5B", "%5b"]
                .iter()
                .any(|bracket| before.ends_with(bracket));
            // A YAML tool reads the placeholder as a list and may write it back without brackets.
            starts_with_encoded(after, ": needs reveal")
                || (in_brackets && starts_with_encoded(after, ": use "))
        })
}

/// Whether `text` starts with `expected`, any of whose spaces and colons may be URL-encoded.
fn starts_with_encoded(text: &str, expected: &str) -> bool {
    let rest = expected.chars().try_fold(text, |rest, c| {
        let spellings: &[&str] = match c {
            ' ' => &["%20", "+"],
            ':' => &["%3A", "%3a"],
            _ => &[],
        };
        rest.strip_prefix(c).or_else(|| {
            spellings
                .iter()
                .find_map(|spelling| rest.strip_prefix(spelling))
        })
    });
    rest.is_some()
}
