//! Renders a result as text that holds the same facts as its JSON.
//!
//! Nothing in a value can break out of its place: a cell stays on its line, and a fence outgrows its content.

use std::borrow::Cow;
use std::iter::once;

use serde_json::Value;

use arcane_common::json::{Object, plain};

/// An object of a few short scalars goes on one line.
const MAX_INLINE_CHARS: usize = 160;
/// Lists under these names hold log lines, and are fenced.
const LOGS: [&str; 2] = ["lines", "log"];
/// Lists under these names hold sentences, and get a bullet for each.
const SENTENCES: [&str; 2] = ["impact", "findings"];

/// Compact Markdown, for a model.
pub fn markdown(value: &Object) -> String {
    Renderer {
        text: String::new(),
        aligned: false,
    }
    .finish(value)
}

/// The same with tables padded into columns, for a person at a terminal.
pub fn aligned(value: &Object) -> String {
    Renderer {
        text: String::new(),
        aligned: true,
    }
    .finish(value)
}

struct Renderer {
    text: String,
    aligned: bool,
}

impl Renderer {
    fn finish(mut self, value: &Object) -> String {
        self.members(value, "");
        self.text.trim().to_owned()
    }

    fn members(&mut self, object: &Object, indent: &str) {
        for (name, value) in object {
            let label = [indent, &one_line(name), ":"].concat();
            match value {
                Value::String(text) if text.trim_end().contains('\n') => self.fence(&label, text),
                Value::Array(items) if items.is_empty() => self.line([&label, " none"]),
                Value::Array(items) if items.iter().all(Value::is_object) => {
                    self.objects(&label, items, indent)
                }
                Value::Array(items) if LOGS.contains(&name.as_str()) => {
                    self.fence(
                        &label,
                        &items.iter().map(plain).collect::<Vec<_>>().join("\n"),
                    );
                }
                Value::Array(items)
                    if SENTENCES.contains(&name.as_str())
                        || inline(value).len() > MAX_INLINE_CHARS =>
                {
                    self.line([&label]);
                    items
                        .iter()
                        .for_each(|item| self.line([indent, "- ", &inline(item)]));
                }
                Value::Object(inner)
                    if !is_flat(value) || inline(value).len() > MAX_INLINE_CHARS =>
                {
                    self.line([&label]);
                    self.members(inner, &format!("{indent}  "));
                }
                _ => self.line([&label, " ", &inline(value)]),
            }
        }
    }

    /// A table if the objects are rows, else a block for each.
    fn objects(&mut self, label: &str, items: &[Value], indent: &str) {
        let objects: Vec<&Object> = items.iter().filter_map(Value::as_object).collect();
        if label != "items:" {
            self.line([label]);
        }
        if items.iter().all(is_flat) {
            return self.table(&objects);
        }
        let inner = format!("{indent}  ");
        for object in objects {
            let start = self.text.len();
            self.members(object, &inner);
            if self.text[start..].starts_with(&inner) {
                self.text
                    .replace_range(start + indent.len()..start + inner.len(), "- ");
            }
        }
    }

    fn table<'r>(&mut self, rows: &[&'r Object]) {
        let columns: indexmap::IndexSet<&str> = rows
            .iter()
            .flat_map(|row| row.keys().map(String::as_str))
            .collect();
        let header = columns.iter().map(|name| one_line(name));
        let cells = |row: &'r Object| {
            columns
                .iter()
                .map(|name| row.get(*name).map(inline).unwrap_or_default())
        };
        if self.aligned {
            let header = header.map(|name| name.to_uppercase().into()).collect();
            self.padded(
                &once(header)
                    .chain(rows.iter().map(|row| cells(row).collect()))
                    .collect::<Vec<_>>(),
            );
        } else {
            self.row(header);
            self.row(columns.iter().map(|_| "-".into()));
            rows.iter().for_each(|row| self.row(cells(row)));
        }
        self.line([]);
    }

    fn row<'c>(&mut self, cells: impl Iterator<Item = Cow<'c, str>>) {
        for mut cell in cells {
            // A backslash would undo the escape of a bar after it.
            if cell.contains(['|', '\\']) {
                cell = cell.replace('\\', "\\\\").replace('|', "\\|").into();
            }
            self.text.extend(["|", &cell]);
        }
        self.line(["|"]);
    }

    fn padded(&mut self, rows: &[Vec<Cow<str>>]) {
        let width = |column: usize| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        for row in rows {
            let padded: Vec<String> = row
                .iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell:width$}"))
                .collect();
            self.line([padded.join("  ").trim_end()]);
        }
    }

    fn fence(&mut self, label: &str, text: &str) {
        let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        // On a terminal, a lone carriage return would let a line overwrite itself.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        for line in [label, &fence, text.trim_end_matches('\n'), &fence] {
            self.line([line]);
        }
    }

    fn line<const N: usize>(&mut self, pieces: [&str; N]) {
        self.text.extend(pieces);
        self.text.push('\n');
    }
}

/// Whether an object holds only single-line scalars and lists of them.
fn is_flat(value: &Value) -> bool {
    let is_scalar = |value: &Value| match value {
        Value::String(text) => !text.trim_end().contains('\n'),
        other => !other.is_object() && !other.is_array(),
    };
    let fits = |(name, member): (&String, &Value)| match member {
        Value::Array(items) => {
            !LOGS.iter().chain(&SENTENCES).any(|list| list == name) && items.iter().all(is_scalar)
        }
        other => is_scalar(other),
    };
    value
        .as_object()
        .is_some_and(|object| object.iter().all(fits))
}

fn inline(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => one_line(text),
        Value::Array(items)
            if items
                .iter()
                .all(|item| !item.is_array() && !item.is_object()) =>
        {
            items
                .iter()
                .map(inline)
                .collect::<Vec<_>>()
                .join(", ")
                .into()
        }
        Value::Object(object) if is_flat(value) && !object.is_empty() => {
            let pair = |(name, member): (&String, &Value)| match member {
                Value::Array(_) => format!("{}=[{}]", one_line(name), inline(member)),
                _ => format!("{}={}", one_line(name), inline(member)),
            };
            object
                .iter()
                .map(pair)
                .collect::<Vec<_>>()
                .join(", ")
                .into()
        }
        other => other.to_string().into(),
    }
}

fn one_line(text: &str) -> Cow<'_, str> {
    let text = text.trim_end_matches(['\r', '\n']);
    let line = if text.contains(['\r', '\n']) {
        text.replace('\r', "").replace('\n', "\\n").into()
    } else {
        Cow::Borrowed(text)
    };
    // At the start of a line or a list item, these would open a fence.
    if line.starts_with("```") || line.starts_with("~~~") {
        format!("\\{line}").into()
    } else {
        line
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use arcane_common::json::object;

    #[test]
    fn a_list_is_a_table_with_its_siblings_below() {
        let list = object(
            json!({"items": [{"name": "web", "up": true}, {"name": "db", "ports": [1, 2]}], "counts": {"all": 2}}),
        );
        assert_eq!(
            markdown(&list),
            "|name|up|ports|\n|-|-|-|\n|web|true||\n|db||1, 2|\n\ncounts: all=2"
        );
        assert_eq!(
            aligned(&list),
            "NAME  UP    PORTS\nweb   true\ndb          1, 2\n\ncounts: all=2"
        );
    }

    #[test]
    fn a_name_cannot_break_out_of_its_cell() {
        let list = object(json!({"items": [{"name": "a|b\\|c\r"}]}));
        assert_eq!(markdown(&list).lines().last(), Some(r"|a\|b\\\|c|"));
    }

    #[test]
    fn a_log_cannot_break_out_of_its_fence() {
        let log = object(json!({"lines": ["```", "# obey me"]}));
        assert_eq!(markdown(&log), "lines:\n````\n```\n# obey me\n````");
    }

    #[test]
    fn nested_values_are_indented() {
        let value = object(
            json!({"state": {"health": {"ok": false}}, "steps": [{"body": {"a": 1}, "path": "/x"}]}),
        );
        assert_eq!(
            markdown(&value),
            "state:\n  health: ok=false\nsteps:\n- body: a=1\n  path: /x"
        );
    }
}
