//! Lines that hold a secret in a fixed place, with no secret-like name beside it.

use super::{Span, prose, quotes, span_of};

/// No such line is longer, which bounds the work for a log that has long ones.
const LONGEST: usize = 1_024;

/// Adds the span of each such secret in one or more lines.
pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    for line in text
        .lines()
        .map(str::trim)
        .filter(|line| line.len() <= LONGEST)
    {
        let secrets = in_pgpass(line).into_iter().chain(in_directive(line));
        let secrets = secrets.filter(|secret| !prose::is_stand_in(secret));
        spans.extend(secrets.map(|secret| span_of(text, secret)));
    }
}

/// `host:5432:database:user:password`.
fn in_pgpass(line: &str) -> Option<&str> {
    let mut fields = line.splitn(5, ':');
    let mut names = fields.by_ref().take(4).enumerate();
    let fits = names.all(|(index, field)| match index {
        _ if field == "*" => true,
        1 => field.len() >= 4 && field.parse::<u16>().is_ok(),
        2 | 3 if !field.starts_with(char::is_alphabetic) => false,
        _ => {
            !field.is_empty()
                && field
                    .chars()
                    .all(|c| c.is_alphanumeric() || "._-".contains(c))
        }
    });
    let is_entry = fits && line.parse::<std::net::Ipv6Addr>().is_err();
    fields
        .next()
        .filter(|password| is_entry && !password.starts_with(' '))
}

fn in_directive(line: &str) -> Vec<&str> {
    // As a Dockerfile has a command, or a shell that traces.
    let line = line.trim_start_matches("RUN ").trim_start_matches("+ ");
    let mut words = line.split_whitespace();
    let first = words.next().unwrap_or_default();
    let secret = match first {
        // Caddy: the provider, and then its token.
        "dns" | "acme_dns" => words
            .nth(1)
            .filter(|token| !token.starts_with('{') && prose::looks_generated(token)),
        "sentinel" if words.next() == Some("auth-pass") => words.nth(1),
        "rabbitmqctl" if matches!(words.next(), Some("add_user" | "change_password")) => {
            words.nth(1)
        }
        // MinIO: `mc alias set NAME URL USER PASSWORD`.
        "mc" if words.next() == Some("alias") => words.nth(4),
        // Network UPS Tools: `MONITOR UPS COUNT USER PASSWORD ROLE`.
        "MONITOR" if words.next().is_some_and(|ups| ups.contains('@')) => words.nth(2),
        "rocommunity" | "rwcommunity" => words.next(),
        // An access rule of Redis marks each password.
        "user" | "ACL" | "acl" => return words.filter_map(|word| word.strip_prefix('>')).collect(),
        "htpasswd"
            if words
                .next()
                .is_some_and(|flags| flags.starts_with('-') && flags.contains('b')) =>
        {
            words
                .take_while(|word| !["&&", "|", ">"].contains(word))
                .last()
        }
        "echo" if line.contains("chpasswd") => {
            let login = line[first.len()..].trim_start();
            let login = quotes::quoted(login)
                .map(|quoted| quoted.content)
                .or(words.next());
            login.and_then(|login| Some(login.split_once(':')?.1))
        }
        // Postfix: `[relay]:587 user:password`, which a log's `[time] text` must not pass for.
        _ if first.starts_with('[')
            && first.contains('.')
            && first.contains(char::is_alphabetic) =>
        {
            let is_relay = first
                .split_once("]:")
                .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let login = words.next().filter(|_| is_relay && words.next().is_none());
            login.and_then(|login| Some(login.split_once(':')?.1))
        }
        _ => None,
    };
    Vec::from_iter(secret)
}
