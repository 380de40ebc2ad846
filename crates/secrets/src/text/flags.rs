//! Passwords behind one-letter flags, which mean that only to certain programs.

use super::extent::{self, Place, just_before};
use super::{Span, prose, quotes, span_of};

/// The start of a program's name, and the letters of its flags that take a password.
#[rustfmt::skip]
const PROGRAMS: &[(&str, &str)] = &[
    ("mysql", "p"), ("mariadb", "p"), ("mongo", "p"), ("sshpass", "p"), ("login", "p"), ("7z", "p"), ("cqlsh", "p"),
    ("cypher-shell", "p"), ("useradd", "p"), ("usermod", "p"), ("rabbitmqadmin", "p"), ("redis-", "a"), ("valkey-", "a"),
    ("keydb-", "a"), ("mosquitto_", "P"), ("sqlcmd", "P"), ("ipmitool", "P"), ("zip", "P"), ("unzip", "P"),
    ("ldap", "w"), ("openssl", "kK"),
];

/// The letters of the flags with which this program takes a password.
pub(crate) fn of_program(word: &str) -> &'static str {
    let name = word
        .rsplit(['/', '"', '\'', '(', '[', '='])
        .find(|part| part.contains(char::is_alphabetic))
        .unwrap_or(word);
    let found = PROGRAMS.iter().find(|(start, _)| name.starts_with(start));
    found.map_or("", |(_, letters)| letters)
}

/// Adds the span of each password behind such a flag, and of that in `-u user:password`.
pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    let mut done = 0;
    for dash in memchr::memchr_iter(b'-', text.as_bytes()) {
        let (before, after) = (&text[..dash], &text[dash + 1..]);
        if dash < done
            || !(before.is_empty() || before.ends_with([' ', '\t', '\n', '"', '\'', '[']))
        {
            continue;
        }
        let after = ["-user", "-proxy-user"].iter().find_map(|long| {
            after
                .strip_prefix(long)
                .filter(|rest| rest.starts_with([' ', '=']))
        });
        let (letter, rest) = match (after, text[dash + 1..].chars().next()) {
            (Some(rest), _) => ('u', &rest[1..]),
            (None, Some(letter @ ('p' | 'P' | 'a' | 'w' | 'k' | 'K' | 'u' | 'U'))) => {
                (letter, &text[dash + 2..])
            }
            _ => continue,
        };
        let rest = extent::line_near(rest);
        let line = just_before(before).rsplit('\n').next().unwrap_or_default();
        if let Some(password) =
            password(line, letter, rest).filter(|password| !prose::is_stand_in(password))
        {
            let span = span_of(text, password);
            // What lies beyond the part that was read belongs to it too.
            done = span.end
                + if span.end == span_of(text, rest).end {
                    super::leading(&text[span.end..], |c| !c.is_whitespace()).len()
                } else {
                    0
                };
            spans.push(span.start..done);
        }
    }
}

fn password<'t>(line: &str, letter: char, rest: &'t str) -> Option<&'t str> {
    // In a list of arguments: `"-p", "…"`.
    let listed = quotes::strip(rest)
        .strip_prefix(',')
        .filter(|_| quotes::mark(rest).is_some());
    let start = listed.unwrap_or(rest).trim_start();
    let is_attached = start.len() == rest.len();
    let value = match quotes::quoted(start) {
        Some(quoted) => quoted.content,
        None => extent::word(start, Place::within(line)),
    };
    if matches!(letter, 'u' | 'U') {
        let (_, password) = value.split_once([':', '%'])?;
        // `-u 1000:1000` and `-u www-data:www-data` name a group.
        let is_login = ["curl", "wget", "smbclient", "http"]
            .iter()
            .any(|program| line.contains(program));
        return (!password.starts_with("//") && (is_login || prose::looks_generated(password)))
            .then_some(password);
    }
    let program = line
        .split_whitespace()
        .rfind(|word| of_program(word).contains(letter));
    let is_port = value
        .chars()
        .all(|c| c.is_ascii_digit() || ":.-/tcpud".contains(c));
    let follows_user = line
        .split_whitespace()
        .rev()
        .take(4)
        .any(|word| word.starts_with("-u"));
    let is_password = match program {
        // With a space, MySQL asks for the password and takes the next word for a database.
        Some(program) if program.contains("mysql") || program.contains("mariadb") => {
            is_attached || (prose::looks_generated(value) && !is_port)
        }
        Some(_) => is_attached || !value.starts_with('-'),
        None if letter == 'p' && is_attached => {
            !is_port && (follows_user || prose::is_odd(value)) && !value.contains('=')
        }
        None => {
            letter == 'p'
                && !is_port
                && !value.contains('/')
                && follows_user
                && prose::looks_generated(value)
        }
    };
    is_password.then_some(value)
}
