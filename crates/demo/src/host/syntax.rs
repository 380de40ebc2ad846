//! Shell syntax: words, quotes, variables, redirects and separators.

use std::iter::Peekable;
use std::str::Chars;

const OPERATORS: &str = ";&|<>";

#[derive(Default)]
pub struct Command {
    pub words: Vec<String>,
    /// The operator and its target, such as `>` and `&2`.
    pub redirects: Vec<(String, String)>,
    /// What ends it: `;`, `&&` and the like.
    pub separator: String,
}

/// Gives the value of a variable by its name, or the last exit status for `?`.
type Lookup<'a> = &'a dyn Fn(&str) -> String;

pub fn read_command(chars: &mut Peekable<Chars>, lookup: Lookup) -> Command {
    let mut command = Command::default();
    let mut descriptor = String::new();
    while let Some(&c) = chars.peek() {
        match c {
            ';' | '\n' | '&' | '|' => {
                command.separator = read_while(chars, |next| next == c);
                break;
            }
            '<' | '>' => {
                let operator =
                    std::mem::take(&mut descriptor) + &read_while(chars, |next| next == c);
                read_while(chars, |next| next == ' ');
                let target = read_while(chars, |next| next == '&') + &read_word(chars, lookup);
                command.redirects.push((operator, target));
            }
            _ if c.is_whitespace() => drop(chars.next()),
            _ => match read_word(chars, lookup) {
                word if ["1", "2"].contains(&word.as_str()) && chars.peek() == Some(&'>') => {
                    descriptor = word
                }
                // A line break after a backslash is no word.
                word if word.is_empty() && c == '\\' => {}
                word => command.words.push(word),
            },
        }
    }
    command
}

fn read_word(chars: &mut Peekable<Chars>, lookup: Lookup) -> String {
    // Bytes, because a character can be put together from several substitutions.
    let mut word = Vec::new();
    let mut quote = None;
    while let Some(c) =
        chars.next_if(|&c| quote.is_some() || !(c.is_whitespace() || OPERATORS.contains(c)))
    {
        let literal = match (c, quote) {
            _ if quote == Some(c) => {
                quote = None;
                None
            }
            ('\'' | '"', None) => {
                quote = Some(c);
                None
            }
            (_, Some('\'')) => Some(c),
            ('\\', _) if chars.next_if_eq(&'\n').is_some() => None,
            ('\\', None) => chars.next(),
            ('\\', _) => chars.next_if(|&next| "\"\\$`".contains(next)).or(Some(c)),
            ('$', _) => {
                word.extend(read_substitution(chars, lookup));
                None
            }
            _ => Some(c),
        };
        word.extend(literal.map(String::from).unwrap_or_default().bytes());
    }
    String::from_utf8_lossy(&word).into_owned()
}

/// The value of what follows a `$`. The only command that it runs is `printf '\ooo'`, which is how a
/// client types a byte that a terminal would not pass on; any other stays as it is written.
fn read_substitution(chars: &mut Peekable<Chars>, lookup: Lookup) -> Vec<u8> {
    let name = match chars.next_if(|&c| "?{(".contains(c)) {
        Some('?') => "?".to_owned(),
        Some('{') => chars.take_while(|&c| c != '}').collect(),
        Some(_) => {
            let command: String = chars.take_while(|&c| c != ')').collect();
            return printed_byte(&command)
                .map_or_else(|| format!("$({command})").into(), |byte| vec![byte]);
        }
        None => read_while(chars, |c| c.is_ascii_alphanumeric() || c == '_'),
    };
    if name.is_empty() {
        "$".into()
    } else {
        lookup(&name).into()
    }
}

fn printed_byte(command: &str) -> Option<u8> {
    u8::from_str_radix(command.strip_prefix(r"printf '\")?.strip_suffix('\'')?, 8).ok()
}

fn read_while(chars: &mut Peekable<Chars>, accept: impl Fn(char) -> bool) -> String {
    std::iter::from_fn(|| chars.next_if(|&c| accept(c))).collect()
}
