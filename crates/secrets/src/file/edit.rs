//! Find and replace for someone who sees only the masked text.
//!
//! Whether an edit succeeds, and how it fails, must not depend on what is masked. So the search
//! never looks at a hidden range, syntax is first checked with stand-ins in their place, and each
//! range must come through with the same bounds, hidden for the same reason.

use std::collections::HashSet;

use super::layout::{Hidden, Layout, Reason};
use super::{EditError, FileKind, line_end};
use crate::Known;
use crate::allow::Names;
use crate::placeholder::{holds_own_placeholder, holds_placeholder};
use crate::text::{Span, replace as replace_spans};

pub(super) fn edit(
    kind: FileKind,
    text: &str,
    find: &str,
    replace: &str,
    known: &Known,
) -> Result<String, EditError> {
    if find.is_empty() {
        return Err(EditError::EmptyFind);
    }
    // Arcane's own mask is also what people type into a template, so it may be searched for.
    if holds_own_placeholder(find) || holds_placeholder(replace) {
        return Err(EditError::Placeholder);
    }
    let find = find.replace("\r\n", "\n");
    let mut known = known.clone();
    let before = match kind.syntax().read(text, &mut known) {
        Ok(layout) => layout,
        Err(error) => {
            return repair(kind, text, &find, replace, &mut known)
                .ok_or(EditError::Unreadable(error));
        }
    };
    let scrubber = known.scrubber();
    let hidden = before.hidden(text, &scrubber);
    let change = Change::new(text, only_match(text, &hidden, &find)?, replace);
    let edited = change.apply(text);

    let kept: Vec<Span> = hidden
        .iter()
        .map(|hidden| change.moved(&hidden.span))
        .collect();
    kind.check(&replace_spans(&edited, kept.iter().cloned(), "x"))
        .map_err(EditError::WouldNotParse)?;

    let after = kind
        .syntax()
        .read(&edited, &mut known)
        .map_err(|_| EditError::WouldReveal)?;
    let still_hidden = after.hidden(&edited, &scrubber);
    // What hides a value in a comment is the rest of that comment.
    let keeps_its_comment = |old: &Span, new: &Span| {
        before.comment_around(old).map(|span| change.moved(&span)) == after.comment_around(new)
            && before
                .comment_around(old)
                .is_some_and(|span| !overlap(&span, &change.span))
    };
    let stays_hidden = |(old, new): (&Hidden, &Span)| {
        is_hidden_as(&still_hidden, new, old.reason)
            && (old.reason != Reason::Comment || keeps_its_comment(&old.span, new))
    };
    if !hidden.iter().zip(&kept).all(stays_hidden)
        || aliases_a_secret(&before, &after, &change, &kept)
    {
        return Err(EditError::WouldReveal);
    }
    // A listed name can have a masked value too, as a `HOOK_URL` has.
    let is_masked = |name: &&String| {
        Names::Variables.shape(name).is_none() || (kind == FileKind::Compose && known.masks(name))
    };
    let mut newly_exposed = after
        .exposed_variables
        .difference(&before.exposed_variables);
    if let Some(name) = newly_exposed.find(is_masked) {
        // A name from inside a masked value is part of that value.
        let error = if replace.contains(name) {
            EditError::WouldExpose(name.clone())
        } else {
            EditError::WouldReveal
        };
        return Err(error);
    }
    after
        .flaw
        .map_or(Ok(edited), |flaw| Err(EditError::WouldNotParse(flaw)))
}

/// Mends a file that does not parse. Nobody knows where its secrets are, so only punctuation may
/// change, the place must turn out to be visible, and every failure looks the same.
fn repair(
    kind: FileKind,
    text: &str,
    find: &str,
    replace: &str,
    known: &mut Known,
) -> Option<String> {
    let wording =
        |text: &str| text.replace([' ', '\t', '\r', '"', '\'', '[', ']', '{', '}', ':'], "");
    if wording(find) != wording(replace) || replace.matches(':').count() < find.matches(':').count()
    {
        return None;
    }
    let change = Change::new(text, only_match(text, &[], find).ok()?, replace);
    let edited = change.apply(text);
    let layout = kind
        .syntax()
        .read(&edited, known)
        .ok()
        .filter(|layout| layout.flaw.is_none())?;
    let written = change.span.start..change.span.start + change.with.len();
    let hidden = layout.hidden(&edited, &known.scrubber());
    (!hidden.iter().any(|hidden| overlap(&hidden.span, &written))).then_some(edited)
}

/// One replacement, at a place in the real text.
struct Change {
    span: Span,
    with: String,
}

impl Change {
    /// The replacement takes the line end of the line that it goes into.
    fn new(text: &str, span: Span, replace: &str) -> Change {
        let line = text[..span.start].rfind('\n').map_or(0, |end| end + 1);
        let line_end = line_end(if text[line..].contains('\n') {
            &text[line..]
        } else {
            text
        });
        Change {
            span,
            with: replace.replace("\r\n", "\n").replace('\n', line_end),
        }
    }

    fn apply(&self, text: &str) -> String {
        [&text[..self.span.start], &self.with, &text[self.span.end..]].concat()
    }

    /// Where a span that the change does not touch ends up.
    fn moved(&self, span: &Span) -> Span {
        if span.start < self.span.end {
            return span.clone();
        }
        let start = span.start - self.span.len() + self.with.len();
        start..start + span.len()
    }
}

/// The one match between the hidden ranges. A `\n` in `find` matches either line end.
fn only_match(text: &str, hidden: &[Hidden], find: &str) -> Result<Span, EditError> {
    let starts = std::iter::once(0).chain(hidden.iter().map(|hidden| hidden.span.end));
    let ends = hidden
        .iter()
        .map(|hidden| hidden.span.start)
        .chain([text.len()]);
    let mut found = None;
    for (start, end) in starts
        .zip(ends)
        .filter(|(start, end)| end - start >= find.len())
    {
        let visible = &text[start..end];
        let unified = visible.replace("\r\n", "\n");
        let Some(first) = unified.find(find) else {
            continue;
        };
        if found.is_some() || unified.rfind(find) != Some(first) {
            return Err(EditError::NotUnique);
        }
        found = Some(
            start + with_returns(visible, first)..start + with_returns(visible, first + find.len()),
        );
    }
    found.ok_or(EditError::NotFound)
}

/// The offset in `text` that corresponds to one in its copy without the CR of each CRLF.
fn with_returns(text: &str, offset: usize) -> usize {
    text.match_indices("\r\n")
        .fold(offset, |offset, (index, _)| {
            offset + usize::from(index < offset)
        })
}

/// Whether exactly this span is hidden, and for this reason or a firmer one.
fn is_hidden_as(hidden: &[Hidden], span: &Span, reason: Reason) -> bool {
    let found = hidden
        .binary_search_by_key(&span.start, |hidden| hidden.span.start)
        .map(|index| &hidden[index]);
    // Nothing hides a value more firmly than a secret position under an unlisted name.
    let may_firm_up = matches!(reason, Reason::Position(_) | Reason::UnknownKey(_));
    found.is_ok_and(|found| {
        found.span == *span
            && (found.reason == reason || (may_firm_up && found.reason == Reason::Position(None)))
    })
}

/// Whether an alias now repeats a hidden value where it was not repeated before.
fn aliases_a_secret(before: &Layout, after: &Layout, change: &Change, kept: &[Span]) -> bool {
    let as_before: HashSet<Span> = before
        .exposed_values
        .iter()
        .map(|span| change.moved(span))
        .collect();
    after
        .exposed_values
        .iter()
        .filter(|span| !as_before.contains(span))
        .any(|span| {
            let next = kept.partition_point(|kept| kept.end <= span.start);
            kept.get(next).is_some_and(|kept| overlap(kept, span))
        })
}

fn overlap(a: &Span, b: &Span) -> bool {
    a.start < b.end && b.start < a.end
}
