//! Parses `.env` text in the grammar that Compose reads, and finds the secrets in it.

use super::layout::{Layout, Reader, Reason};
use super::{SyntaxError, interpolation, without_bom};
use crate::Known;
use crate::allow::Names;
use crate::text::{leading, span_of, words};

/// Every `&str` here is a slice of the text that was parsed.
pub(super) enum Statement<'t> {
    Comment(&'t str),
    Variable(Variable<'t>),
}

pub(super) struct Variable<'t> {
    /// From `export` or the name to the end of the value.
    pub(super) whole: &'t str,
    pub(super) name: &'t str,
    /// A name on its own takes its value from the environment.
    pub(super) value: Option<Value<'t>>,
}

pub(super) struct Value<'t> {
    /// With its quotes.
    pub(super) written: &'t str,
    pub(super) quote: Option<char>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Statement<'_>>, SyntaxError> {
    let mut statements = Vec::new();
    let mut rest = without_bom(text).trim_start();
    while !rest.is_empty() {
        let length = if rest.starts_with('#') {
            let comment = line_at(rest).trim_end();
            statements.push(Statement::Comment(comment));
            comment.len()
        } else {
            let variable = variable(rest)
                .map_err(|cause| SyntaxError::at(text, text.len() - rest.len(), cause))?;
            let length = variable.whole.len();
            statements.push(Statement::Variable(variable));
            length
        };
        rest = rest[length..].trim_start();
    }
    Ok(statements)
}

pub(super) fn read(text: &str, known: &mut Known) -> Result<Layout, SyntaxError> {
    let mut reader = Reader::new(text, known);
    for statement in parse(text)? {
        match statement {
            // To Compose, a file with bare CRs that starts with a comment is all comment.
            Statement::Comment(comment) => {
                comment.split('\r').for_each(|line| reader.comment(line))
            }
            Statement::Variable(variable) => read_variable(&mut reader, &variable),
        }
    }
    Ok(reader.layout)
}

fn read_variable<'t>(reader: &mut Reader<'t, '_>, variable: &Variable<'t>) {
    let start = span_of(reader.text, variable.whole).start;
    if is_rest_of_a_value(variable, &reader.text[..start]) {
        reader.hide(variable.whole, Reason::Stray);
        reader.known.learn(variable.whole);
    }
    let Some(value) = &variable.value else { return };
    if reader.guarded(
        value.content(),
        Reason::Position(Names::Variables.shape(variable.name)),
    ) {
        reader.known.learn_value(value.content());
        reader.known.learn_named(variable.name, &value.unescaped());
    }
    if reader.layout.flaw.is_none() && value.has_malformed_reference() {
        let cause = "a `${` does not start a valid reference; put the value in single quotes if it is meant as text";
        reader.layout.flaw = Some(SyntaxError::at(reader.text, start, cause));
    }
}

/// What follows a stray quote in a password, or the second line of wrapped Base64, parses as a name.
fn is_rest_of_a_value(variable: &Variable<'_>, before: &str) -> bool {
    let name = variable.name;
    let is_mixed = name.contains(char::is_lowercase)
        && name.contains(char::is_uppercase)
        && !name.contains('_');
    before.ends_with(['"', '\''])
        || match &variable.value {
            None => !words::is_upper_name(name),
            Some(value) => is_mixed && name.len() >= 8 && matches!(value.written, "" | "="),
        }
}

impl<'t> Value<'t> {
    /// Without its quotes.
    pub(super) fn content(&self) -> &'t str {
        if self.quote.is_some() {
            &self.written[1..self.written.len() - 1]
        } else {
            self.written
        }
    }

    /// The value as a container gets it, but for references.
    pub(super) fn unescaped(&self) -> String {
        match self.quote {
            Some('\'') => self.content().replace("\\'", "'"),
            Some(_) => {
                let escapes = [
                    ("\\n", "\n"),
                    ("\\r", "\r"),
                    ("\\t", "\t"),
                    ("\\\"", "\""),
                    ("$$", "$"),
                    ("\\$", "$"),
                ];
                let unescape = |part: &str| {
                    escapes
                        .iter()
                        .fold(part.to_owned(), |part, (from, to)| part.replace(from, to))
                };
                self.content()
                    .split("\\\\")
                    .map(unescape)
                    .collect::<Vec<_>>()
                    .join("\\")
            }
            None => self.content().replace("$$", "$"),
        }
    }

    fn has_malformed_reference(&self) -> bool {
        let is_malformed = |template: &str| {
            interpolation::references(template)
                .iter()
                .any(|found| !found.is_valid)
        };
        match self.quote {
            Some('\'') => false,
            Some(_) => is_malformed(&self.content().replace("\\\\", "/").replace("\\$", "$$")),
            None => is_malformed(self.content()),
        }
    }
}

/// The variable at the start of `text`.
fn variable(text: &str) -> Result<Variable<'_>, &'static str> {
    let exported = text
        .strip_prefix("export")
        .filter(|rest| rest.starts_with(is_blank));
    let named = exported.map_or(text, |rest| rest.trim_start_matches(is_blank));
    let padded_name = leading(named, |c| {
        c.is_alphanumeric() || is_blank(c) || "_.-[]".contains(c)
    });
    let name = padded_name.trim_end();
    let rest = &named[padded_name.len()..];
    let value = match rest.chars().next() {
        Some('=' | ':' | '\n') | None if name.contains(' ') => {
            return Err("a name holds a space; write NAME=value, or start a comment with #");
        }
        Some('=' | ':') => Some(value(&rest[1..])?),
        Some('\n') | None => None,
        Some(_) => {
            return Err("a name holds a character other than letters, digits, `_`, `.` and `-`");
        }
    };
    let end = span_of(text, value.as_ref().map_or(name, |value| value.written)).end;
    Ok(Variable {
        whole: &text[..end],
        name,
        value,
    })
}

fn value(after_separator: &str) -> Result<Value<'_>, &'static str> {
    let text = after_separator.trim_start_matches(is_blank);
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let line = line_at(text);
        let written = line
            .split_once(" #")
            .map_or(line, |(value, _)| value)
            .trim_end();
        // An empty value sits right after its `=`, not after a CR that follows.
        let written = if written.is_empty() {
            &after_separator[..0]
        } else {
            written
        };
        return Ok(Value {
            written,
            quote: None,
        });
    };
    let mut is_escaped = false;
    let length = text[1..].find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    });
    let length = length.ok_or("a quoted value is never closed")?;
    Ok(Value {
        written: &text[..length + 2],
        quote: Some(quote),
    })
}

fn line_at(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

/// White space within a line.
pub(super) fn is_blank(c: char) -> bool {
    matches!(
        c,
        ' ' | '\t' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{a0}'
    )
}
