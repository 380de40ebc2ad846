//! Writes the results of commands to standard output.

use std::io::{IsTerminal, Write};

use arcane_common::Object;
use arcane_engine::{aligned, markdown};

pub fn print_value(value: &Object, json: bool) {
    match json {
        true => print(&serde_json::to_string_pretty(value).unwrap_or_default()),
        false if std::io::stdout().is_terminal() => print(&aligned(value)),
        false => print(&markdown(value)),
    }
}

/// A reader that has left, as `head` does, is no error.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}
