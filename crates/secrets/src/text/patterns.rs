//! Credentials that are known by their form: in URLs, in HTTP headers, tokens and private keys.

use memchr::{memchr_iter, memchr2_iter, memmem};

use super::extent::just_before;
use super::{Span, leading, span_of, tokens, url, words};

/// Adds the span of every credential in the text, in no order. Returns whether the text ends
/// inside a private key.
pub(crate) fn find(text: &str, spans: &mut Vec<Span>) -> bool {
    spans.extend(url::user_information(text));
    query_credentials(text, spans);
    header_tokens(text, spans);
    web_tokens(text, spans);
    tokens::find(text, spans);
    webhook_paths(text, spans);
    build_variables(text, spans);
    private_keys(text, spans)
}

/// The index after the line that closes a private key.
pub(super) fn end_of_private_key(text: &str) -> Option<usize> {
    key_marker(text, "-----END ").map(|marker| marker.end)
}

/// `?token=…` and its like.
fn query_credentials(text: &str, spans: &mut Vec<Span>) {
    let mut done = 0;
    for mark in memchr2_iter(b'?', b'&', text.as_bytes()) {
        if mark < done {
            continue;
        }
        let name = leading(&text[mark + 1..], |c| {
            c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
        });
        // InfluxDB and Subsonic send the user as `u`, and a password or a token as `p` or `t`.
        let follows_user = || {
            let url = just_before(&text[..mark]).rsplit(' ').next();
            url.is_some_and(|url| url.contains("?u=") || url.contains("&u="))
        };
        if let Some(rest) = text[mark + 1 + name.len()..].strip_prefix('=')
            && (words::mentions_a_secret(name) || (["p", "t"].contains(&name) && follows_user()))
            && !rest.starts_with('[')
        {
            let value = span_of(
                text,
                leading(rest, |c| {
                    !c.is_whitespace() && !matches!(c, '&' | '"' | '\'')
                }),
            );
            done = value.end;
            spans.extend((!value.is_empty()).then_some(value));
        }
    }
}

/// Go's error for a failed delivery quotes the URL, and a webhook's path is its secret.
fn webhook_paths(text: &str, spans: &mut Vec<Span>) {
    const OPENING: &str = "Post \"http";
    for start in memmem::find_iter(text.as_bytes(), OPENING) {
        let url = leading(&text[start + OPENING.len()..], |c| {
            c != '"' && !c.is_whitespace()
        });
        let path = url.splitn(4, '/').nth(3).unwrap_or_default();
        // Calls to an agent, to Docker and to a registry name no secret.
        let is_known_api = ["api/environments/", "api/agents/", "v1.", "v2/", "["]
            .iter()
            .any(|api| path.starts_with(api));
        spans.extend((!path.is_empty() && !is_known_api).then(|| span_of(text, path)));
    }
}

/// A build's output repeats each step of the Dockerfile, `ENV` and `ARG` with their values.
fn build_variables(text: &str, spans: &mut Vec<Span>) {
    let mut done = 0;
    for colon in memmem::find_iter(text.as_bytes(), " : ") {
        let step = text[colon + 3..]
            .strip_prefix("ENV ")
            .or_else(|| text[colon + 3..].strip_prefix("ARG "));
        let Some(step) = step.filter(|_| colon >= done) else {
            continue;
        };
        let line = leading(step, |c| c != '\n' && c != '\r');
        done = span_of(text, line).end;
        let value = line.split_once(['=', ' ']).map_or("", |(_, value)| value);
        spans.extend((!value.is_empty()).then(|| span_of(text, value)));
    }
}

/// What follows `Bearer`, `Basic` or a mail client's `AUTH PLAIN`, unless these are words of a sentence.
fn header_tokens(text: &str, spans: &mut Vec<Span>) {
    for space in memchr_iter(b' ', text.as_bytes()) {
        let before = &text[..space];
        let Some(scheme) = ["bearer", "basic", "token", "auth plain"]
            .into_iter()
            .find(|s| ends_with_ignoring_case(before, s))
        else {
            continue;
        };
        let rest = text[space..].trim_start_matches(' ');
        let token = leading(rest, |c| {
            words::is_base64(c) || matches!(c, '-' | '_' | '.' | '~' | ':' | '|' | '%')
        });
        let header =
            before[..space - scheme.len()].trim_end_matches([' ', ':', '=', '"', '\'', '[', '\\']);
        let is_token = match scheme {
            _ if ends_with_ignoring_case(header, "authorization") => !token.is_empty(),
            "bearer" => token.len() >= 8 && !follows_bearer_in_prose(token),
            "basic" | "auth plain" => {
                token.len() >= 8
                    && token.chars().all(words::is_base64)
                    && !words::is_ordinary(token)
            }
            _ => false,
        };
        spans.extend(is_token.then(|| span_of(text, token)));
    }
}

fn ends_with_ignoring_case(text: &str, end: &str) -> bool {
    text.len() >= end.len()
        && text.as_bytes()[text.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
}

fn follows_bearer_in_prose(word: &str) -> bool {
    [
        "auth",
        "credential",
        "error=",
        "realm=",
        "required",
        "token",
    ]
    .iter()
    .any(|start| {
        word.get(..start.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(start))
            && words::is_ordinary(word.trim_end_matches('='))
    })
}

/// JSON Web Tokens, which are bearer tokens under any name.
fn web_tokens(text: &str, spans: &mut Vec<Span>) {
    let mut done = 0;
    while let Some(offset) = memmem::find(&text.as_bytes()[done..], b"eyJ") {
        let token = leading(&text[done + offset..], |c| {
            c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
        });
        let span = span_of(text, token);
        done = span.end;
        spans.extend(token.contains(".eyJ").then_some(span));
    }
}

/// Returns whether the last key is never closed.
fn private_keys(text: &str, spans: &mut Vec<Span>) -> bool {
    let mut done = 0;
    while let Some(begin) = key_marker(&text[done..], "-----BEGIN ") {
        let start = done + begin.start;
        let Some(length) = end_of_private_key(&text[start..]) else {
            spans.push(start..text.len());
            return true;
        };
        done = start + length;
        spans.push(start..done);
    }
    false
}

/// The first `-----BEGIN … PRIVATE KEY-----`, or the first such `END`.
fn key_marker(text: &str, opening: &str) -> Option<Span> {
    let mut done = 0;
    loop {
        let start = done + memmem::find(&text.as_bytes()[done..], opening.as_bytes())?;
        let label = leading(&text[start + opening.len()..], |c| {
            c.is_ascii_alphanumeric() || c == ' '
        });
        done = span_of(text, label).end;
        if label.contains("PRIVATE KEY") {
            return Some(
                start
                    ..done
                        + text[done..]
                            .bytes()
                            .take(5)
                            .take_while(|&byte| byte == b'-')
                            .count(),
            );
        }
    }
}
