//! Test inputs carry their own expectation: what has to be hidden is written `«like this»`.

use arcane_secrets::MASK;
use serde_json::Value;

pub const COMPOSE: &str = include_str!("../data/compose.yaml");
pub const DOTENV: &str = include_str!("../data/dotenv");

/// The input.
pub fn real(marked: &str) -> String {
    rewrite(marked, str::to_owned)
}

/// The expected result.
pub fn masked(marked: &str) -> String {
    rewrite(marked, |_| MASK.to_owned())
}

pub fn rewrite(marked: &str, mut secret: impl FnMut(&str) -> String) -> String {
    let parts = marked.split(['«', '»']).enumerate();
    parts
        .map(|(index, part)| {
            if index % 2 == 1 {
                secret(part)
            } else {
                part.to_owned()
            }
        })
        .collect()
}

/// Rewrites the marks in every string of a value.
pub fn json(marked: &Value, rewrite: impl Fn(&str) -> String) -> Value {
    serde_json::from_str(&rewrite(&marked.to_string())).unwrap()
}
