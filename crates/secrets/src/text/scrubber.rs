//! Takes secrets out of free text: logs, messages, errors, command output.

use std::borrow::Cow;
use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use super::{Span, patterns, replace, words};
use crate::MASK;

/// Removes credentials of a known form, and the values that were [`Known`](super::Known) when it
/// was made.
pub struct Scrubber {
    values: Values,
    key: KeyState,
}

impl Scrubber {
    /// Free text loses URL credentials, bearer and basic tokens, private keys and the known values.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        replace(text, self.spans(text, &mut KeyState::default()), MASK)
    }

    /// The same on every string in a value.
    pub fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.value(member)),
            _ => {}
        }
    }

    /// One line of a log at a time. A private key is followed across lines.
    pub fn line<'t>(&mut self, line: &'t str) -> Cow<'t, str> {
        let mut key = self.key;
        let spans = self.spans(line, &mut key);
        self.key = key;
        replace(line, spans, MASK)
    }

    pub(crate) fn new(values: &BTreeSet<String>) -> Scrubber {
        let values = if values.is_empty() {
            Values::None
        } else {
            AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(values)
                .map_or(Values::TooMany, Values::Some)
        };
        Scrubber {
            values,
            key: KeyState::default(),
        }
    }

    pub(crate) fn in_place(&self, text: &mut String) {
        if let Cow::Owned(scrubbed) = self.text(text) {
            *text = scrubbed;
        }
    }

    /// What to hide in one or more lines, in order, given where the lines before them left off.
    pub(crate) fn spans(&self, line: &str, key: &mut KeyState) -> Vec<Span> {
        let mut spans = Vec::from_iter(key.continue_over(line));
        if patterns::find(line, &mut spans) {
            *key = KeyState {
                open: true,
                expects_material: true,
            };
        }
        match &self.values {
            Values::None => {}
            // Where two values overlap, both have to go whole.
            Values::Some(values) => spans.extend(
                values
                    .find_overlapping_iter(line)
                    .map(|found| found.range()),
            ),
            Values::TooMany => spans.push(0..line.len()),
        }
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        spans
    }
}

enum Values {
    None,
    Some(AhoCorasick),
    /// More than can be searched for, so no text is safe.
    TooMany,
}

/// Whether the lines so far have opened a private key.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyState {
    open: bool,
    expects_material: bool,
}

impl KeyState {
    /// The part of a line that belongs to an open key. Sentences are let through, because other
    /// services write between a key's lines, and a key that is cut short never closes.
    fn continue_over(&mut self, line: &str) -> Option<Span> {
        if !self.open {
            return None;
        }
        if let Some(end) = patterns::end_of_private_key(line) {
            *self = KeyState::default();
            return Some(0..end);
        }
        let is_material = line
            .split(|c| !words::is_base64(c))
            .any(|run| run.len() >= 40);
        let expected = std::mem::replace(&mut self.expects_material, is_material);
        let content = line.trim();
        (!content.is_empty() && (is_material || expected || !content.contains(' ')))
            .then_some(0..line.len())
    }
}
