//! Sets and removes variables in `.env` text.

use std::collections::{HashMap, HashSet};

use super::dotenv::{self, Statement, Variable, is_blank};
use super::{EditError, FileKind, interpolated, interpolation, line_end, without_bom};
use crate::placeholder::holds_placeholder;
use crate::text::{Span, leading, span_of, splice};

/// Sets and removes variables. Every other byte stays.
///
/// A value is quoted so that it reaches a container exactly as given. A name that the file has
/// more than once is changed or removed each time; a new one goes at the end.
pub fn set_env(
    text: &str,
    set: &[(String, String)],
    unset: &[String],
) -> Result<String, EditError> {
    let wanted = wanted(set, unset)?;
    let mut present = HashSet::new();
    let mut changes: Vec<(Span, String)> = Vec::new();
    for statement in dotenv::parse(text).map_err(EditError::Unreadable)? {
        let Statement::Variable(variable) = statement else {
            continue;
        };
        let Some(&value) = wanted.get(variable.name) else {
            continue;
        };
        present.insert(variable.name);
        changes.push(match value {
            Some(value) => assignment(text, &variable, value),
            None => (removal(text, &variable), String::new()),
        });
    }
    if let Some(name) = unset.iter().find(|name| !present.contains(name.as_str())) {
        return Err(EditError::NotSet(name.clone()));
    }

    let mut result = splice(text, changes).into_owned();
    let line_end = line_end(text);
    for (name, value) in set
        .iter()
        .filter(|(name, _)| !present.contains(name.as_str()))
    {
        if !without_bom(&result).is_empty() && !result.ends_with('\n') {
            result.push_str(line_end);
        }
        result.extend([name, "=", &quoted(value, None), line_end]);
    }
    FileKind::Dotenv
        .check(&result)
        .map_err(EditError::WouldNotParse)?;
    Ok(result)
}

/// The names that `.env` text sets.
pub fn variable_names(text: &str) -> HashSet<&str> {
    variables(text).map(|variable| variable.name).collect()
}

/// The value that a container gets for a variable of `.env` text.
pub fn literal_value(text: &str, name: &str) -> Option<String> {
    let value = variables(text)
        .filter(|variable| variable.name == name)
        .last()?
        .value?;
    let has_references =
        value.quote != Some('\'') && refers_to_any(&value.content().replace("\\$", ""));
    Some(match has_references {
        true => interpolated(value.content(), text),
        false => value.unescaped(),
    })
}

/// Whether a Compose or `.env` text takes the value of this variable anywhere.
pub fn refers_to(text: &str, name: &str) -> bool {
    interpolation::names(text).any(|other| other == name)
}

fn refers_to_any(value: &str) -> bool {
    interpolation::names(value).next().is_some()
}

fn variables(text: &str) -> impl Iterator<Item = Variable<'_>> {
    dotenv::parse(text)
        .into_iter()
        .flatten()
        .filter_map(|statement| match statement {
            Statement::Variable(variable) => Some(variable),
            Statement::Comment(_) => None,
        })
}

/// The new value of each name, or `None` to remove it.
fn wanted<'a>(
    set: &'a [(String, String)],
    unset: &'a [String],
) -> Result<HashMap<&'a str, Option<&'a str>>, EditError> {
    let to_set = set
        .iter()
        .enumerate()
        .map(|(index, (name, value))| ("set", index, name, Some(value.as_str())));
    let to_unset = unset
        .iter()
        .enumerate()
        .map(|(index, name)| ("unset", index, name, None));
    let mut wanted = HashMap::new();
    for (list, index, name, value) in to_set.chain(to_unset) {
        if !is_name(name) {
            // It may be a whole `NAME=secret`, so it is not repeated.
            return Err(EditError::BadName {
                list,
                position: index + 1,
            });
        }
        if value.is_some_and(holds_placeholder) {
            return Err(EditError::Placeholder);
        }
        if value.is_some_and(|value| value.contains('\0')) {
            return Err(EditError::NulInValue(name.clone()));
        }
        if wanted.insert(name.as_str(), value).is_some() {
            return Err(EditError::RepeatedName(name.clone()));
        }
    }
    Ok(wanted)
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

fn assignment(text: &str, variable: &Variable<'_>, value: &str) -> (Span, String) {
    let end = span_of(text, variable.whole).end;
    let Some(old) = &variable.value else {
        return (end..end, format!("={}", quoted(value, None)));
    };
    // After a bare `=`, a comment would be read as the value.
    let needs_quotes =
        value.is_empty() && text[end..].trim_start_matches(is_blank).starts_with('#');
    (
        span_of(text, old.written),
        quoted(value, old.quote.or(needs_quotes.then_some('"'))),
    )
}

/// The variable's lines with their comment, or just the variable where it shares a line.
fn removal(text: &str, variable: &Variable<'_>) -> Span {
    let own = span_of(text, variable.whole);
    let before = text[..own.start].trim_end_matches(is_blank);
    if !without_bom(before).is_empty() && !before.ends_with('\n') {
        return own;
    }
    let mut after = text[own.end..].trim_start_matches(is_blank);
    if after.starts_with('#') {
        after = &after[leading(after, |c| c != '\n').len()..];
    }
    match after.strip_prefix('\n') {
        Some(next_line) => before.len()..text.len() - next_line.len(),
        None if after.is_empty() => before.len()..text.len(),
        None => own,
    }
}

/// Writes a value in the preferred quotes if they can hold it. Double quotes can hold anything.
fn quoted(value: &str, preferred: Option<char>) -> String {
    let needs_none = value
        .chars()
        .all(|c| c.is_alphanumeric() || "_-./:@,+=%".contains(c));
    let fits_single = !value.contains(['\'', '\\', '\n', '\r']);
    match preferred {
        None if needs_none => value.to_owned(),
        None | Some('\'') if fits_single => format!("'{value}'"),
        _ => {
            let escapes = [
                ("\\", "\\\\"),
                ("\"", "\\\""),
                ("$", "\\$"),
                ("\n", "\\n"),
                ("\r", "\\r"),
            ];
            format!(
                "\"{}\"",
                escapes
                    .iter()
                    .fold(value.to_owned(), |value, (from, to)| value
                        .replace(from, to))
            )
        }
    }
}
