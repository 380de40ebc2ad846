//! The resource level: fixed rules that go by position alone.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{clean_urls, clean_urls_in_keys, is_blank};
use crate::allow::{is_public_label, is_public_log_option};
use crate::positions::{self, Kind, Position};
use crate::text::url;

/// Redacts the reply of `operation` for a resource whose full value `action` returns.
///
/// Returns the redacted positions as sorted, distinct JSON Pointers, with `*` for list indexes,
/// for the names of labels, variables and options, and for any key that is not a simple word.
pub fn redact_resource(operation: &str, action: &str, value: &mut Value) -> Vec<String> {
    let mut redactor = Redactor {
        placeholder: format!("[redacted: use {action}]"),
        pointer: String::new(),
        redacted: BTreeSet::new(),
    };
    // The caller is about to add a member of this name, which must not be forgeable.
    if value
        .as_object_mut()
        .and_then(|members| members.shift_remove("_redacted"))
        .is_some()
    {
        redactor.below("_redacted", Redactor::record);
    }
    redactor.walk(value, positions::of_reply(operation));
    redactor.redacted.into_iter().collect()
}

struct Redactor {
    placeholder: String,
    /// Where the walk is now.
    pointer: String,
    redacted: BTreeSet<String>,
}

impl Redactor {
    fn walk(&mut self, value: &mut Value, position: Option<&Position>) {
        match position
            .filter(|position| position.always)
            .and_then(|position| position.kind)
        {
            Some(Kind::Labels) => self.named(value, is_public_label),
            Some(Kind::LogOptions) => self.named(value, is_public_log_option),
            Some(Kind::Variables | Kind::Options) => self.named(value, |_| false),
            Some(_) if is_blank(value) => {}
            Some(_) => self.whole(value),
            None => self.descend(value, position),
        }
    }

    fn descend(&mut self, value: &mut Value, position: Option<&Position>) {
        match value {
            Value::String(text) => self.strip_urls(text),
            Value::Array(items) => self.below("*", |this| {
                items.iter_mut().for_each(|item| this.walk(item, position))
            }),
            Value::Object(members) => {
                if clean_urls_in_keys(members, url::strip) {
                    self.below("*", Redactor::record);
                }
                for (key, member) in members {
                    let position = position.and_then(|position| position.member(key));
                    self.below(pointer_step(key), |this| this.walk(member, position));
                }
            }
            _ => {}
        }
    }

    /// A map of names to values, or a list of `NAME=value`.
    fn named(&mut self, value: &mut Value, keeps: fn(&str) -> bool) {
        match value {
            Value::Object(members) => self.below("*", |this| {
                if clean_urls_in_keys(members, url::strip) {
                    this.record();
                }
                for (name, member) in members {
                    if keeps(name) {
                        this.descend(member, None)
                    } else {
                        this.whole(member)
                    }
                }
            }),
            Value::Array(entries) => self.below("*", |this| {
                entries
                    .iter_mut()
                    .for_each(|entry| this.entry(entry, keeps))
            }),
            _ if is_blank(value) => {}
            _ => self.whole(value),
        }
    }

    fn entry(&mut self, entry: &mut Value, keeps: fn(&str) -> bool) {
        let Value::String(text) = entry else {
            return self.whole(entry);
        };
        self.strip_urls(text);
        if let Some(end) = text.find('=').filter(|&end| !keeps(&text[..end])) {
            text.replace_range(end + 1.., &self.placeholder);
            self.record();
        }
    }

    fn strip_urls(&mut self, text: &mut String) {
        if clean_urls(text, url::strip) {
            self.record();
        }
    }

    fn whole(&mut self, value: &mut Value) {
        if !value.is_null() {
            *value = self.placeholder.as_str().into();
            self.record();
        }
    }

    fn below(&mut self, step: &str, visit: impl FnOnce(&mut Redactor)) {
        let length = self.pointer.len();
        self.pointer.push('/');
        self.pointer.push_str(step);
        visit(self);
        self.pointer.truncate(length);
    }

    fn record(&mut self) {
        if !self.redacted.contains(&self.pointer) {
            self.redacted.insert(self.pointer.clone());
        }
    }
}

/// A key can be somebody's data, so only a simple one is repeated in a pointer.
fn pointer_step(key: &str) -> &str {
    let is_simple = (1..=64).contains(&key.len())
        && key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'));
    if is_simple { key } else { "*" }
}
