//! Shell syntax: words, quotes, variables, redirects and separators.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Default)]
pub struct Command {
    pub words: Vec<String>,
    /// The operator and its target, such as `>` and `&2`.
    pub redirects: Vec<(String, String)>,
    /// What ends it: `;`, `&&` and the like.
    pub separator: String,
}

/// Splits a command line into words, leaving variables as they are.
pub fn words(line: &str) -> Vec<String> {
    let mut chars = line.chars().peekable();
    std::iter::from_fn(|| {
        while chars.next_if(|c| c.is_whitespace()).is_some() {}
        chars.peek().is_some().then(|| read_word(&mut chars, "", &|name| format!("${name}")))
    })
    .collect()
}

/// The script that runs exactly these words.
pub fn quote(words: &[String]) -> String {
    words.iter().map(|word| format!("'{}' ", word.replace('\'', r"'\''"))).collect()
}

/// Gives the value of `$NAME`, `${NAME}` or `$?`, from what follows the `$`.
type Lookup<'a> = &'a dyn Fn(&str) -> String;

pub fn read_command(chars: &mut Peekable<Chars>, lookup: Lookup) -> Command {
    const SPECIAL: &str = ";&|<>";
    let mut command = Command::default();
    let mut descriptor = String::new();
    while let Some(&c) = chars.peek() {
        match c {
            ';' | '\n' | '&' | '|' => {
                command.separator = read_while(chars, |next| next == c);
                break;
            }
            '<' | '>' => {
                let operator = std::mem::take(&mut descriptor) + &read_while(chars, |next| next == c);
                read_while(chars, |next| next == ' ');
                let target = read_while(chars, |next| next == '&') + &read_word(chars, SPECIAL, lookup);
                command.redirects.push((operator, target));
            }
            _ if c.is_whitespace() => drop(chars.next()),
            _ => match read_word(chars, SPECIAL, lookup) {
                word if ["1", "2"].contains(&word.as_str()) && chars.peek() == Some(&'>') => {
                    descriptor = word
                }
                word => command.words.push(word),
            },
        }
    }
    command
}

fn read_word(chars: &mut Peekable<Chars>, ends: &str, lookup: Lookup) -> String {
    let mut word = String::new();
    let mut quote = None;
    while let Some(c) = chars.next_if(|&c| quote.is_some() || !(c.is_whitespace() || ends.contains(c))) {
        match (c, quote) {
            _ if quote == Some(c) => quote = None,
            (_, Some('\'')) => word.push(c),
            ('\'' | '"', None) => quote = Some(c),
            ('\\', None) => word.extend(chars.next()),
            ('\\', _) => word.push(chars.next_if(|&next| "\"\\$`".contains(next)).unwrap_or(c)),
            ('$', _) => {
                let name = read_variable(chars);
                word.push_str(&if name.is_empty() { "$".to_owned() } else { lookup(&name) });
            }
            _ => word.push(c),
        }
    }
    word
}

fn read_variable(chars: &mut Peekable<Chars>) -> String {
    match chars.next_if(|&c| c == '?' || c == '{') {
        Some('?') => "?".to_owned(),
        Some(_) => format!("{{{}}}", chars.take_while(|&c| c != '}').collect::<String>()),
        None => read_while(chars, |c| c.is_ascii_alphanumeric() || c == '_'),
    }
}

fn read_while(chars: &mut Peekable<Chars>, accept: impl Fn(char) -> bool) -> String {
    std::iter::from_fn(|| chars.next_if(|&c| accept(c))).collect()
}
