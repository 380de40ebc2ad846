//! Values in a column whose heading is a secret-like name: CSV, a database client's table, an SQL dump.

use super::names::{self, STEMS};
use super::{Span, prose, quotes, span_of};

/// The table that earlier lines have begun.
#[derive(Clone, Copy)]
pub(super) struct Table {
    layout: Layout,
    width: usize,
    /// One bit for each column that holds secrets.
    secret_columns: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// A row is a line, with this between its cells.
    Lines(char),
    /// A row stands in brackets, as after `INSERT INTO users (name, password) VALUES`.
    Tuples,
}

/// Adds the span of each such value in one or more lines.
pub(super) fn find(text: &str, table: &mut Option<Table>, spans: &mut Vec<Span>) {
    let may_have_heading = STEMS.as_ref().is_none_or(|stems| stems.is_match(text));
    if table.is_none() && !may_have_heading {
        return;
    }
    for line in text.lines().filter(|line| !is_rule(line)) {
        let mut found = Vec::new();
        *table = table.filter(|table| table.read(line, &mut found));
        if table.is_none()
            && let Some((begun, rest)) = Table::begun_by(line)
        {
            *table = Some(begun).filter(|begun| rest.is_empty() || begun.read(rest, &mut found));
        }
        spans.extend(found.into_iter().map(|value| span_of(text, value)));
    }
}

impl Table {
    /// The table whose headings are in this line, and the rest of the line.
    fn begun_by(line: &str) -> Option<(Self, &str)> {
        if let Some((before, rest)) = line.split_once('(') {
            let (headings, rest) = rest.split_once(')')?;
            let (verb, rest) = (before.to_ascii_uppercase(), rest.trim_start());
            let after_values = rest
                .get(..6)
                .filter(|word| word.eq_ignore_ascii_case("values"));
            return match after_values {
                Some(_) => Some((Self::of(Layout::Tuples, headings, ',')?, rest[6..].trim())),
                None if verb.starts_with("COPY ") => {
                    Some((Self::of(Layout::Lines('\t'), headings, ',')?, ""))
                }
                None => None,
            };
        }
        // A sentence that lists names has a space after each comma.
        let separators = ['|', '\t', ',', ';'].into_iter();
        let separator = separators
            .filter(|_| !line.contains(", "))
            .find(|mark| line.contains(*mark))?;
        Some((Self::of(Layout::Lines(separator), line, separator)?, ""))
    }

    fn of(layout: Layout, headings: &str, separator: char) -> Option<Self> {
        let headings: Vec<&str> = headings.split(separator).take(65).map(unquoted).collect();
        let is_heading = |text: &&str| {
            text.split(' ').count() <= 3
                && text
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-. ".contains(c))
        };
        if headings.len() > 64 || !headings.iter().all(is_heading) {
            return None;
        }
        let secret = (0..headings.len()).filter(|&column| names::is_secret(headings[column]));
        let secret_columns = secret.map(|column| 1 << column).sum();
        (secret_columns != 0).then_some(Self {
            layout,
            width: headings.len(),
            secret_columns,
        })
    }

    /// Takes the secrets of the rows in a line, and says whether the table may go on.
    fn read<'t>(self, line: &'t str, found: &mut Vec<&'t str>) -> bool {
        let mut take = |cells: Vec<&'t str>| {
            let secrets = (0..self.width).zip(&cells).filter(|(column, cell)| {
                self.secret_columns & (1 << column) != 0 && !prose::is_stand_in(cell)
            });
            found.extend(secrets.map(|(_, cell)| *cell));
        };
        if let Layout::Lines(separator) = self.layout {
            let (cells, _) = cells(line, separator, None);
            // A secret may hold the separator, so a row that is too wide is still one.
            let is_row = cells.len() >= self.width;
            if is_row {
                take(cells);
            }
            return is_row;
        }
        let mut rest = line.trim();
        while let Some(row) = rest.strip_prefix('(') {
            let (cells, after) = cells(row, ',', Some(')'));
            take(cells);
            match after.trim_start().strip_prefix(',').map(str::trim) {
                Some("") => return true,
                more => rest = more.unwrap_or_default(),
            }
        }
        false
    }
}

/// The cells of a row without their quotes, and what follows the row's `end`.
fn cells(row: &str, separator: char, end: Option<char>) -> (Vec<&str>, &str) {
    let (mut cells, mut rest) = (Vec::new(), row);
    loop {
        let start = rest.trim_start_matches(' ');
        let quoted = quotes::quoted(start);
        let after_quotes = quoted
            .as_ref()
            .map_or(start, |quoted| quoted.rest.unwrap_or_default());
        // A call such as `now()` has brackets of its own.
        let mut depth = 0_usize;
        let length = after_quotes.find(|c| {
            let is_over = depth == 0 && (c == separator || Some(c) == end);
            if end.is_some() {
                depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
            }
            is_over
        });
        let (bare, after) = after_quotes.split_at(length.unwrap_or(after_quotes.len()));
        cells.push(quoted.map_or(bare.trim(), |quoted| quoted.content));
        match after.strip_prefix(separator) {
            Some(more) => rest = more,
            None => return (cells, after.get(1..).unwrap_or_default()),
        }
    }
}

fn unquoted(heading: &str) -> &str {
    heading.trim().trim_matches(['"', '`', '\'', '\u{feff}'])
}

/// A line under the headings, such as `-----+-----`.
fn is_rule(line: &str) -> bool {
    line.contains("--") && line.chars().all(|c| "-+|: ".contains(c))
}
