//! Secrets in JSON: replies, requests and resources.

mod described;
mod mask;
mod redact;

use std::borrow::Cow;

use serde_json::{Map, Value};

pub use described::{is_described_name, undescribed_members};
pub use mask::{learn_reply, learn_request, mask_reply, mask_request};
pub use redact::redact_resource;

use crate::text::url;

/// Applies a URL rule to a string. Returns whether that changed it.
#[inline]
fn clean_urls(text: &mut String, rule: fn(&str) -> Cow<'_, str>) -> bool {
    if url::may_have_user(text)
        && let Cow::Owned(cleaned) = rule(text)
    {
        *text = cleaned;
        return true;
    }
    false
}

/// Applies a URL rule to an object's keys. Returns whether that changed one.
#[inline]
fn clean_urls_in_keys(members: &mut Map<String, Value>, rule: fn(&str) -> Cow<'_, str>) -> bool {
    let changes = members
        .keys()
        .any(|key| url::may_have_user(key) && matches!(rule(key), Cow::Owned(_)));
    if changes {
        *members = std::mem::take(members)
            .into_iter()
            .map(|(key, value)| (rule(&key).into_owned(), value))
            .collect();
    }
    changes
}

/// Whether there is nothing here to hide.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Masks the user information of any URL in a text that is otherwise shown as it is.
pub fn mask_urls(text: &mut String) {
    clean_urls(text, url::mask);
}
