//! Compose's references to variables: `$NAME`, `${NAME}`, `${NAME:-default}`, `${NAME:?message}`.

use crate::allow::Shape;
use crate::text::{leading, replace, span_of};

/// All three are slices of the value that was searched.
pub(super) struct Reference<'t> {
    pub(super) whole: &'t str,
    pub(super) name: &'t str,
    /// What follows `-` or `+`. In a malformed reference, whatever follows the name.
    pub(super) default: Option<&'t str>,
    pub(super) is_valid: bool,
}

impl Reference<'_> {
    pub(super) fn is_braced(&self) -> bool {
        self.is_valid && self.whole.ends_with('}')
    }
}

/// The outermost references in a value.
pub(super) fn references(value: &str) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    let mut rest = value;
    while let Some(dollar) = rest.find('$') {
        rest = &rest[dollar..];
        let reference = match rest.as_bytes().get(1) {
            Some(b'{') => Some(braced(rest)),
            _ => Some(name_at(&rest[1..]))
                .filter(|name| !name.is_empty())
                .map(|name| Reference {
                    whole: &rest[..=name.len()],
                    name,
                    default: None,
                    is_valid: true,
                }),
        };
        let escape = if rest.starts_with("$$") { 2 } else { 1 };
        rest = &rest[reference
            .as_ref()
            .map_or(escape, |reference| reference.whole.len())..];
        found.extend(reference);
    }
    found
}

/// The name in every reference, nested ones included.
pub(super) fn names(value: &str) -> impl Iterator<Item = &str> {
    value
        .split("$$")
        .flat_map(|part| part.split('$').skip(1))
        .map(|after| name_at(after.strip_prefix('{').unwrap_or(after)))
        .filter(|name| !name.is_empty())
}

/// Whether the text around the references has the shape, as `app.${DOMAIN}` has that of a host.
pub(super) fn could_fit(value: &str, references: &[Reference<'_>], shape: Shape) -> bool {
    let spans = || {
        references
            .iter()
            .map(|reference| span_of(value, reference.whole))
    };
    !references.is_empty()
        && references.iter().all(Reference::is_braced)
        && ["0", "/0"]
            .iter()
            .any(|stand_in| shape.fits(&replace(value, spans(), stand_in)))
}

/// The reference at the start of `text`, which begins with `${`.
fn braced(text: &str) -> Reference<'_> {
    let mut depth = 0_usize;
    let close = text.bytes().position(|byte| {
        depth = depth + usize::from(byte == b'{') - usize::from(byte == b'}');
        byte == b'}' && depth == 0
    });
    let inside = &text[2..close.unwrap_or(text.len())];
    let name = name_at(inside);
    let rest = &inside[name.len()..];
    let operation = rest.strip_prefix(':').unwrap_or(rest);
    let (default, is_valid) = match operation.as_bytes().first() {
        None if rest.is_empty() => (None, true),
        Some(b'?') => (None, true),
        Some(b'-' | b'+') => (Some(&operation[1..]), true),
        _ => (Some(rest), false),
    };
    let whole = &text[..close.map_or(text.len(), |close| close + 1)];
    Reference {
        whole,
        name,
        default,
        is_valid: is_valid && close.is_some() && !name.is_empty(),
    }
}

fn name_at(text: &str) -> &str {
    let name = leading(text, |c| c.is_ascii_alphanumeric() || c == '_');
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        &name[..0]
    } else {
        name
    }
}
