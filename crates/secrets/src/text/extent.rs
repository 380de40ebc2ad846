//! Where a value without quotes ends.

use super::{leading, prose, quotes};

/// How far from a name its surroundings are read. It bounds the work for each name.
pub(super) const NEAR: usize = 256;

const SCHEMES: &[&str] = &[
    "bearer",
    "basic",
    "token",
    "digest",
    "negotiate",
    "apikey",
    "bot",
];

/// What is known of the text around a value.
#[derive(Clone, Copy)]
pub(super) struct Place<'t> {
    /// The line up to the value's name.
    pub(super) before: &'t str,
    /// The name begins its line, as in a file of settings.
    pub(super) has_own_line: bool,
    /// A space follows the separator.
    pub(super) is_spaced: bool,
    /// The separator is percent-encoded.
    pub(super) is_encoded: bool,
    pub(super) is_cookie: bool,
}

impl<'t> Place<'t> {
    pub(super) fn within(before: &'t str) -> Self {
        Self {
            before,
            has_own_line: false,
            is_spaced: true,
            is_encoded: false,
            is_cookie: false,
        }
    }

    fn is_query(self) -> bool {
        self.before.ends_with(['?', '&'])
    }
}

/// The value at the start of `text`. A passphrase has several words, so in doubt more is taken.
pub(super) fn bare<'t>(text: &'t str, place: Place<'_>) -> &'t str {
    let first = word(text, place);
    let is_plain = first.chars().all(char::is_alphabetic) && !prose::is_stand_in(first);
    let mut end = first.len();
    while !place.is_query() && text[end..].starts_with(' ') {
        let next = text[end..].trim_start_matches(' ');
        let is_new = starts_pair(next, &['=', ':'])
            || ["- ", "--", "# ", "(", "[", "|", "&&", "\\", "/>"]
                .iter()
                .any(|mark| next.starts_with(mark));
        let goes_on = match text[..end].chars().next_back() {
            Some(';') if place.is_cookie => true,
            // As PHP dumps it: `string(6) "…"`.
            Some(')') if quotes::mark(next).is_some() => true,
            _ if is_new || prose::is_stand_in(first) => false,
            _ if place.has_own_line && place.is_spaced => true,
            Some(',' | ';') => false,
            _ => (is_plain || place.has_own_line) && !prose::goes_on(near(next)),
        };
        let more = word(next, place);
        if !goes_on || more.is_empty() {
            break;
        }
        end = text.len() - next.len() + more.len();
    }
    let value = text[..end].trim_end_matches([',', ';']);
    let is_enclosed = |close: char| {
        [('(', ')'), ('[', ']'), ('{', '}')]
            .iter()
            .any(|&(open, closing)| closing == close && just_before(place.before).contains(open))
    };
    value.trim_end_matches(is_enclosed)
}

/// The value that a line is, if it is no setting or sentence.
pub(super) fn alone(line: &str) -> Option<&str> {
    if let Some(quoted) = quotes::quoted(line) {
        let is_key = quoted
            .rest
            .is_some_and(|rest| rest.trim_start().starts_with([':', '=']));
        return (!is_key).then_some(quoted.content);
    }
    let is_structure = line.ends_with(':')
        || line.starts_with(['<', '[', ']', '{', '}', ')', '#'])
        || line.starts_with("--")
        || starts_pair(line, &['=']);
    match line.strip_prefix("string(") {
        Some(_) => Some(line),
        None => (!is_structure && !line.contains(' ') && !prose::goes_on(line)).then_some(line),
    }
}

/// What follows white space, also such as a JSON string has escaped.
pub(super) fn after_blanks(mut text: &str) -> &str {
    while let Some(rest) = ["\\n", "\\r", "\\t"]
        .iter()
        .find_map(|escape| text.trim_start().strip_prefix(escape))
    {
        text = rest;
    }
    text.trim_start()
}

/// What follows `Bearer` or the like.
pub(super) fn after_scheme(text: &str) -> &str {
    let first = leading(text, |c| c.is_ascii_alphabetic());
    let rest = text[first.len()..].strip_prefix(' ');
    rest.filter(|_| {
        SCHEMES
            .iter()
            .any(|scheme| scheme.eq_ignore_ascii_case(first))
    })
    .unwrap_or(text)
}

/// Whether `text` starts with a name and one of these separators. Base64's padding is none.
pub(super) fn starts_pair(text: &str, separators: &[char]) -> bool {
    let name = leading(near(text), |c| {
        c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
    });
    let value = text[name.len()..].strip_prefix(separators);
    name.len() >= 2
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && value.is_some_and(|value| !value.is_empty() && !value.starts_with('='))
}

/// Whether `text` starts with code that reads a variable.
pub(super) fn is_look_up(text: &str) -> bool {
    [
        "env(",
        "getenv(",
        "os.getenv(",
        "os.environ",
        "process.env.",
        "$_ENV[",
        "ENV[",
    ]
    .iter()
    .any(|call| text.starts_with(call))
}

/// The start of a text.
pub(super) fn near(text: &str) -> &str {
    &text[..(0..=NEAR)
        .rfind(|&end| text.is_char_boundary(end))
        .unwrap_or(0)]
}

/// The end of a text.
pub(super) fn just_before(text: &str) -> &str {
    let start = text.len().saturating_sub(NEAR);
    &text[(start..text.len())
        .find(|&start| text.is_char_boundary(start))
        .unwrap_or(text.len())..]
}

/// Up to white space, the next pair, or the end of the string or element that the value stands in.
pub(super) fn word<'t>(text: &'t str, place: Place<'_>) -> &'t str {
    let mut done = 0;
    while let Some(c) = text[done..].chars().next() {
        let (onward, next) = (&text[done..], &text[done + c.len_utf8()..]);
        let ends = match c {
            '&' if place.is_query() => true,
            '&' | ';' | ',' if !(place.is_cookie || (place.has_own_line && place.is_spaced)) => {
                starts_pair(next, &['='])
                    || (c == ',' && (starts_pair(next, &[':']) || next.starts_with('"')))
            }
            '%' => place.is_encoded && next.starts_with("26"),
            '<' => next.starts_with('/'),
            '"' | '\'' => {
                // As in `Some("…")`, `b'…'` and `s:6:"…"`.
                let is_wrapped = text[..done].ends_with(['(', ':']) || done <= 1;
                if let Some(inner) = is_wrapped
                    .then(|| quotes::quoted(onward))
                    .flatten()
                    .filter(|inner| inner.rest.is_some() || inner.content.len() > NEAR)
                {
                    done = text.len() - inner.rest.map_or(0, str::len);
                    continue;
                }
                !text[..done].ends_with('\\')
                    && (next.is_empty() || next.starts_with([',', '}', ']', ')', ' ', '>']))
                    && just_before(place.before).contains(c)
            }
            _ => c.is_whitespace(),
        };
        if ends {
            break;
        }
        done += c.len_utf8();
    }
    &text[..done]
}

/// The start of a text, within its first line.
pub(super) fn line_near(text: &str) -> &str {
    leading(near(text), |c| c != '\n')
}
