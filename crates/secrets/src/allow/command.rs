//! Commands, word by word. Flags and a shell's punctuation are shown. Every other word is a value, which
//! needs the shape that its place asks for.

use super::{Shape, is_one_of, variables};
use crate::text::words::{has_mixed_run, is_upper_name};
use crate::text::{flags, leading, names, span_of};

/// How many levels of `sh -c "…"` are opened.
const DEEPEST: u8 = 3;

/// Reads one command, whose arguments may come one by one.
#[derive(Default)]
pub(crate) struct Command<'t> {
    /// Each value, and the shape with which it may be shown.
    pub(crate) values: Vec<(&'t str, Option<Shape>)>,
    next: Next,
    /// The one-letter flags with which the program takes a password.
    password_flags: &'static str,
    is_database_client: bool,
    depth: u8,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Next {
    #[default]
    Program,
    /// A whole command in one argument.
    Script,
    Value(Shape),
    Secret,
}

const ARGUMENT: Next = Next::Value(Shape::Argument);

/// After these a program follows.
const BEFORE_PROGRAMS: &[&str] = &[
    "&&", "||", "|", ";", "&", "!", "{", "if", "then", "else", "elif", "do", "while", "until",
    "exec", "CMD", "RUN",
];

impl<'t> Command<'t> {
    /// A command in one string.
    pub(crate) fn script(&mut self, script: &'t str) {
        let mut rest = script.trim_start();
        while !rest.is_empty() {
            let word = shell_word(rest);
            rest = rest[word.len()..].trim_start();
            // A secret may end in anything.
            match word.strip_suffix(';').filter(|bare| !bare.is_empty()) {
                Some(bare) if self.next != Next::Secret => {
                    self.argument(unquoted(bare));
                    self.next = Next::Program;
                }
                _ => self.argument(unquoted(word)),
            }
        }
    }

    pub(crate) fn argument(&mut self, word: &'t str) {
        if word == "\\" {
            return;
        }
        let next = std::mem::replace(&mut self.next, ARGUMENT);
        let has_words = word.trim().contains(char::is_whitespace);
        let is_flag_with_value = word.starts_with("--")
            && leading(word, |c| c != ' ' && c != '=').len() < leading(word, |c| c != '=').len();
        match next {
            Next::Secret if !word.starts_with("--") || !is_name(word) => self.value(word, None),
            _ if word == "CMD-SHELL" => self.next = Next::Script,
            _ if BEFORE_PROGRAMS.contains(&word) => self.next = Next::Program,
            _ if has_words
                && self.depth < DEEPEST
                && (is_flag_with_value || matches!(next, Next::Program | Next::Script)) =>
            {
                (self.next, self.depth) = (Next::Program, self.depth + 1);
                self.script(word);
                self.depth -= 1;
            }
            _ if word.starts_with('-') && !Shape::Number.fits(word) => self.flag(word),
            _ => self.word(word, next),
        }
    }

    /// Stands for an argument that is not written here.
    pub(crate) fn skip(&mut self) {
        self.next = ARGUMENT;
    }

    fn value(&mut self, value: &'t str, shape: Option<Shape>) {
        // The container's shell fills in `$${NAME}`, so the command itself never holds that value.
        let name = value
            .strip_prefix("$$")
            .map(|name| name.trim_matches(['{', '}']));
        if !name.is_some_and(|name| is_upper_name(name) && value.contains(['{', '_'])) {
            self.values.push((value, shape));
        }
    }

    fn word(&mut self, word: &'t str, next: Next) {
        if let Some((name, value)) = word.split_once('=')
            && is_name(name)
            && !value.is_empty()
            && !value.starts_with('=')
        {
            self.value(unquoted(value), variables::shape(name));
            if next == Next::Program {
                self.next = next;
            }
            return;
        }
        let shape = match next {
            Next::Value(shape) => shape,
            _ => {
                self.password_flags = "";
                Shape::Program
            }
        };
        // A program may follow another, as in `timeout 5 mysql` and `docker login`.
        if Shape::Program.fits(word) && !flags::of_program(word).is_empty() {
            self.password_flags = flags::of_program(word);
        }
        self.is_database_client |= ["psql", "pg_"]
            .iter()
            .any(|name| word.rsplit('/').next().unwrap_or(word).starts_with(name));
        if is_name(word) && names::secrecy(word).is_some() {
            self.next = Next::Secret;
        }
        self.value(word, Some(shape));
    }

    fn flag(&mut self, word: &'t str) {
        let (flag, value) = word
            .split_once('=')
            .map_or((word, None), |(flag, value)| (flag, Some(unquoted(value))));
        let name = flag.trim_start_matches('-');
        let next = match name.chars().next() {
            None => return self.values.extend(value.map(|value| (value, None))),
            Some(letter)
                if !flag.starts_with("--")
                    && (!is_name(name) || !self.is_long_name(name, value.is_some())) =>
            {
                let attached = &word[span_of(word, name).start + letter.len_utf8()..];
                let is_cluster = attached.len() <= 3
                    && attached
                        .bytes()
                        .all(|byte| byte.is_ascii_alphabetic() || byte == b'-')
                    && !"pPa".contains(letter);
                match self.after_letter(letter) {
                    next if attached.is_empty() => next,
                    next if is_cluster && next != Next::Secret => attached
                        .chars()
                        .next_back()
                        .map_or(ARGUMENT, |last| self.after_letter(last)),
                    next => return self.value(unquoted(attached), next.shape()),
                }
            }
            _ if !is_name(name) => return self.value(word, None),
            _ if names::secrecy(name).is_some() => Next::Secret,
            _ => variables::shape(name).map_or(ARGUMENT, Next::Value),
        };
        match value {
            Some(value) => self.value(value, next.shape()),
            None => self.next = next,
        }
    }

    /// Whether what follows one dash is a name, as in `-config.file=…`, and no letter with its value.
    fn is_long_name(&self, name: &str, has_value: bool) -> bool {
        name.len() > 1
            && !name.starts_with(|letter| self.password_flags.contains(letter))
            && ((has_value && (!name.starts_with('p') || name.contains(['.', '-'])))
                || is_one_of(
                    name,
                    &[
                        "password", "pass", "token", "secret", "key", "jar", "config", "port",
                        "host", "listen", "server",
                    ],
                ))
    }

    fn after_letter(&self, letter: char) -> Next {
        match letter {
            _ if self.password_flags.contains(letter) => Next::Secret,
            'c' => Next::Script,
            'u' | 'U' => Next::Value(Shape::Name),
            'd' if self.is_database_client => Next::Value(Shape::Name),
            'h' => Next::Value(Shape::Host),
            'p' | 'P' | 'a' | 'w' => Next::Value(Shape::Figure),
            _ => ARGUMENT,
        }
    }
}

impl Next {
    fn shape(self) -> Option<Shape> {
        match self {
            Next::Value(shape) => Some(shape),
            Next::Program | Next::Script => Some(Shape::Argument),
            Next::Secret => None,
        }
    }
}

/// Whether a person has named a flag or a variable so.
fn is_name(word: &str) -> bool {
    let name = word.trim_start_matches('-');
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-[]".contains(c));
    let is_random = name
        .split(['.', '-', '_'])
        .any(|part| part.bytes().filter(u8::is_ascii_uppercase).count() * 3 > part.len() + 3);
    is_plain && !has_mixed_run(name, 10) && (is_upper_name(name) || !is_random)
}

/// Up to the first white space outside quotes and `${…}`.
fn shell_word(script: &str) -> &str {
    let (mut closing, mut previous) = (None, ' ');
    let end = script.find(|c: char| {
        let is_escaped = std::mem::replace(&mut previous, c);
        match (closing, c) {
            (None, '"' | '\'') => closing = Some(c),
            (None, '{') if is_escaped == '$' => closing = Some('}'),
            (Some(close), _) if close == c => closing = None,
            _ => {}
        }
        closing.is_none() && c.is_whitespace() && (is_escaped != '\\' || c != ' ')
    });
    &script[..end.unwrap_or(script.len())]
}

/// A word that is quoted whole loses its quotes, also those that YAML has escaped.
fn unquoted(word: &str) -> &str {
    let inside = |mark: &&str| {
        word.strip_prefix(*mark)?
            .strip_suffix(*mark)
            .filter(|inside| !inside.contains(*mark) || mark.len() == 1 && inside.contains('\\'))
    };
    ["\\\"", "''", "\"", "'"]
        .iter()
        .find_map(inside)
        .unwrap_or(word)
}
