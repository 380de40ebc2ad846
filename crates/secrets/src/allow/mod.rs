//! The allow-lists. A value at a secret-bearing position is shown only if its name is listed here
//! and the value has the shape that goes with the name.

mod argument;
mod command;
pub(crate) mod fields;
mod labels;
mod shape;
mod variables;

pub(crate) use command::Command;
pub(crate) use labels::is_public_label;
pub(crate) use shape::Shape;

use crate::positions::Kind;
use crate::text::words::is_upper_name;

/// The families of named values, each with its own list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Names {
    Variables,
    Labels,
    Options,
}

impl Kind {
    /// The allow-list for a kind that is a set of named values.
    pub(crate) fn names(self) -> Option<Names> {
        match self {
            Kind::Variables => Some(Names::Variables),
            Kind::Labels => Some(Names::Labels),
            Kind::Options | Kind::LogOptions => Some(Names::Options),
            _ => None,
        }
    }
}

impl Names {
    /// The shape that a value needs in order to be shown under this name.
    pub(crate) fn shape(self, name: &str) -> Option<Shape> {
        match self {
            Names::Variables => variables::shape(name),
            Names::Labels => labels::shape(name),
            Names::Options => option(name),
        }
    }
}

/// Whether a value may be shown under a name that asks for `shape`, or that is not listed.
pub(crate) fn shows(shape: Option<Shape>, value: &str) -> bool {
    // In a list of variables, quotes are part of the value.
    let value = value
        .strip_prefix('"')
        .and_then(|value| value.strip_suffix('"'))
        .unwrap_or(value);
    shape.is_some_and(|shape| shape.fits(value))
        || value.is_empty()
        || is_one_of(
            value,
            &["true", "false", "yes", "no", "on", "off", "0", "1", "null"],
        )
        || is_bare_reference(value)
}

/// Logging options that set size, rotation or the tag.
pub(crate) fn is_public_log_option(name: &str) -> bool {
    matches!(
        name,
        "max-size" | "max-file" | "max-buffer-size" | "compress" | "tag"
    )
}

/// Whether the value of a command's flag is not worth removing from logs.
pub(crate) fn is_harmless_argument(flag: &str, value: &str) -> bool {
    shows(variables::shape(flag), value)
}

/// Splits `NAME=value`, and also the `NAME: value` and `NAME value` that people write by mistake.
/// A lone word is a variable that is passed through if it looks like one, else a stray value.
pub(crate) fn split_assignment(entry: &str) -> (&str, &str) {
    match entry.find(['=', ':', ' ', '\t', '\n']) {
        Some(end) => (&entry[..end], &entry[end + 1..]),
        None if is_upper_name(entry) => (entry, &entry[entry.len()..]),
        None => (&entry[..0], entry),
    }
}

/// `${NAME}`. Without braces only `$UPPER_CASE` counts, since a password can start with `$`.
fn is_bare_reference(value: &str) -> bool {
    let Some(name) = value.strip_prefix('$') else {
        return false;
    };
    match name
        .strip_prefix('{')
        .and_then(|name| name.strip_suffix('}'))
    {
        Some(name) => is_upper_name(&name.to_ascii_uppercase()),
        None => is_upper_name(name),
    }
}

/// Options of volume, network and logging drivers, and of notification providers.
fn option(name: &str) -> Option<Shape> {
    match name {
        "device" => Some(Shape::Path),
        "o" => Some(Shape::MountOptions),
        "tag" => Some(Shape::Phrase),
        "max-file" => Some(Shape::Number),
        "type" | "parent" => Some(Shape::Names),
        _ if name.starts_with("com.docker.network.") => Some(Shape::Names),
        // To some providers the name of a user or a channel is the credential.
        _ => variables::shape(name).filter(|&shape| shape != Shape::Name),
    }
}

fn look_up<T: Copy>(table: &[(T, &[&str])], word: &str) -> Option<T> {
    table
        .iter()
        .find(|(_, words)| is_one_of(word, words))
        .map(|&(found, _)| found)
}

fn is_one_of(word: &str, words: &[&str]) -> bool {
    words.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The last word of `DB_HOST`, `log-level`, `smtpHost` or `imageID`.
fn last_word(name: &str) -> &str {
    let bytes = name.as_bytes();
    let starts_word = |i: &usize| {
        matches!(bytes[i - 1], b'_' | b'-' | b'.')
            || (bytes[*i].is_ascii_uppercase()
                && (bytes[i - 1].is_ascii_lowercase() || bytes[i - 1].is_ascii_digit()))
    };
    &name[(1..bytes.len()).rfind(starts_word).unwrap_or(0)..]
}
