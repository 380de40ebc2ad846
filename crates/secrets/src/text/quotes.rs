//! Quoted text, as programs write it: plain, escaped inside other quotes, or encoded.

/// A double or single quote in HTML, a URL, JSON and nginx's log.
const ENCODED: &[&str] = &[
    "&quot;", "&#34;", "&#39;", "&#x27;", "&apos;", "%22", "%27", "\\u0022", "\\u0027", "\\x22",
];

const CURLY: &[(&str, &str)] = &[("“", "”"), ("‘", "’"), ("„", "“")];

pub(super) struct Quoted<'t> {
    pub(super) content: &'t str,
    /// What follows the closing quote. Nothing if there is none.
    pub(super) rest: Option<&'t str>,
}

/// The quote that `text` starts with, and any backslashes before it.
pub(super) fn mark(text: &str) -> Option<&str> {
    let bare = text.trim_start_matches('\\');
    if bare.starts_with(['"', '\'', '`']) {
        return Some(&text[..=text.len() - bare.len()]);
    }
    let curly = CURLY.iter().flat_map(|&(open, close)| [open, close]);
    let found = ENCODED
        .iter()
        .copied()
        .chain(curly)
        .find(|mark| text.starts_with(mark))?;
    Some(&text[..found.len()])
}

pub(super) fn strip(text: &str) -> &str {
    &text[mark(text).map_or(0, str::len)..]
}

/// The quoted text that `text` starts with. A quote that is never closed takes all of it.
pub(super) fn quoted(text: &str) -> Option<Quoted<'_>> {
    let triple = ["\"\"\"", "'''"]
        .into_iter()
        .find(|triple| text.starts_with(triple));
    // Three may also be an opening quote and a doubled one.
    let open = triple
        .filter(|triple| text.len() == 3 || text[3..].contains(triple))
        .or_else(|| mark(text))?;
    let inside = &text[open.len()..];
    let curly = CURLY.iter().find(|(opening, _)| *opening == open);
    let close = match curly {
        Some((_, closing)) => closing,
        None if ENCODED.contains(&open) => open,
        None => open.trim_start_matches('\\'),
    };
    // Each level of quoting doubles the backslashes, so their count tells which level a quote ends.
    let escapes = open.strip_suffix(close).map_or(0, str::len);
    let mut done = 0;
    while let Some(offset) = inside[done..].find(close) {
        let (start, end) = (done + offset, done + offset + close.len());
        let backslashes = offset - inside[done..start].trim_end_matches('\\').len();
        let rest = &inside[end..];
        done = end;
        // A JSON string doubles the backslash before a single quote, and marks the opening one in no way.
        let may_be_escaped =
            backslashes > 0 && close != "\"" && super::extent::near(rest).contains(close);
        if backslashes % (2 * escapes + 2) != escapes || (may_be_escaped && escapes == 0) {
            continue;
        }
        // SQL doubles a quote, a shell writes `'\''`, and a careless program escapes nothing.
        if let Some(again) = ["\\''", "\"'\"'", open]
            .iter()
            .find(|again| rest.starts_with(**again) && (start > 0 || rest.len() > again.len()))
            && !rest[again.len()..].starts_with([',', '}', ' '])
        {
            done += again.len();
        } else if !rest.starts_with(char::is_alphanumeric) {
            return Some(Quoted {
                content: &inside[..start - escapes],
                rest: Some(rest),
            });
        }
    }
    Some(Quoted {
        content: inside,
        rest: None,
    })
}
