//! Actions for operations that no entry knows, so that a newer Arcane is usable in full.

use crate::document::Operation;
use crate::entry::{Effect, Entry};
use arcane_common::text::shorten;

const MAX_SUMMARY_CHARS: usize = 90;

/// The ID and a cautious entry for one operation, or for one of its verbs.
pub(crate) fn derive(operation: &Operation, verb: Option<&str>) -> (String, Entry) {
    let tag = snake_case(&operation.tag);
    let domain = if tag.is_empty() {
        "other".to_owned()
    } else {
        singular(&tag)
    };
    let name = snake_case(&format!("{} {}", operation.id, verb.unwrap_or_default()));
    let summary = if operation.summary.is_empty() {
        &operation.id
    } else {
        &operation.summary
    };
    let summary = shorten(
        summary.lines().next().unwrap_or_default(),
        MAX_SUMMARY_CHARS,
    );
    let is_read = operation.method == "GET";
    let entry = Entry {
        summary: verb.map_or(summary.clone(), |verb| format!("{summary} ({verb})")),
        effect: if is_read {
            Effect::Read
        } else {
            Effect::Destructive
        },
        notes: "Derived from Arcane's own description. The ID may change in a later release."
            .to_owned(),
        slow: !is_read,
        background: !is_read,
        derived: true,
        ..Entry::default()
    };
    (format!("{domain}.{name}"), entry)
}

/// `listS3Buckets` and `List S3-buckets` both give `list_s3_buckets`.
fn snake_case(text: &str) -> String {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in text.chars() {
        if c.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit()) {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
        previous = c;
    }
    spaced.split_whitespace().collect::<Vec<_>>().join("_")
}

fn singular(noun: &str) -> String {
    match noun.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None if ["ss", "us", "settings", "ops"]
            .iter()
            .any(|end| noun.ends_with(end)) =>
        {
            noun.to_owned()
        }
        None => noun.strip_suffix('s').unwrap_or(noun).to_owned(),
    }
}
