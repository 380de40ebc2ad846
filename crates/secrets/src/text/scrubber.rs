//! Takes secrets out of free text: logs, messages, errors, command output.

use std::borrow::Cow;
use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use super::beside::{self, Awaited};
use super::columns::{self, Table};
use super::{Span, flags, lines, patterns, prose, replace, span_of, words};
use crate::MASK;

/// A known value with fewer characters is removed only where it is a whole word.
pub(crate) const WHOLE_WORD_BELOW: usize = 8;

/// Removes credentials of a known form, values beside a secret-like name, and the values that were
/// [`Known`](crate::Known) when it was made.
pub struct Scrubber {
    values: Values,
    /// Some secret could not be read, so every word that could be it goes.
    is_wary: bool,
    carried: Carried,
}

/// What the lines so far have left open.
#[derive(Clone, Copy, Default)]
pub(crate) struct Carried {
    key: KeyState,
    value: Awaited,
    table: Option<Table>,
}

impl Scrubber {
    /// A text that stands by itself.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        replace(text, self.spans(text, &mut Carried::default()), MASK)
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

    /// One line of a log at a time. A private key, or a name's value, is followed across lines.
    pub fn line<'t>(&mut self, line: &'t str) -> Cow<'t, str> {
        let mut carried = self.carried;
        let spans = self.spans(line, &mut carried);
        self.carried = carried;
        replace(line, spans, MASK)
    }

    pub(crate) fn new(values: &BTreeSet<String>, is_wary: bool) -> Scrubber {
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
            is_wary,
            carried: Carried::default(),
        }
    }

    pub(crate) fn in_place(&self, text: &mut String) {
        if let Cow::Owned(scrubbed) = self.text(text) {
            *text = scrubbed;
        }
    }

    /// What to hide in one or more lines, in order, given where the lines before them left off.
    pub(crate) fn spans(&self, line: &str, carried: &mut Carried) -> Vec<Span> {
        let Carried { key, value, table } = carried;
        let mut spans = Vec::from_iter(key.continue_over(line));
        if patterns::find(line, &mut spans) {
            *key = KeyState {
                open: true,
                expects_material: true,
            };
        }
        beside::find(line, value, &mut spans);
        flags::find(line, &mut spans);
        columns::find(line, table, &mut spans);
        lines::find(line, &mut spans);
        if self.is_wary {
            let words = line.split(|c: char| c.is_whitespace() || "\"'`=,;()[]{}<>".contains(c));
            let odd = words
                .map(|word| word.trim_end_matches([':', '.']))
                .filter(|word| prose::is_odd(word));
            spans.extend(odd.map(|word| span_of(line, word)));
        }
        match &self.values {
            Values::None => {}
            // Where two values overlap, both have to go whole.
            Values::Some(values) => spans.extend(
                values
                    .find_overlapping_iter(line)
                    .map(|found| found.range())
                    .filter(|span| span.len() >= WHOLE_WORD_BELOW || is_whole_word(line, span)),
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

fn is_whole_word(text: &str, span: &Span) -> bool {
    !text[..span.start].ends_with(char::is_alphanumeric)
        && !text[span.end..].starts_with(char::is_alphanumeric)
}

enum Values {
    None,
    Some(AhoCorasick),
    /// More than can be searched for, so no text is safe.
    TooMany,
}

/// Whether the lines so far have opened a private key.
#[derive(Clone, Copy, Default)]
struct KeyState {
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
